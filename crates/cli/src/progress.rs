//! A progress bar for long work, on a terminal only.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// The bar is cleared when this is dropped.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta} left");
        Self(ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    pub(crate) fn callback(&self) -> Arc<dyn Fn(u64, u64) + Send + Sync> {
        let (bar, started) = (self.0.clone(), Instant::now());
        Arc::new(move |done, total| {
            if started.elapsed() > PATIENCE {
                bar.set_length(total);
                bar.set_position(done);
            }
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
