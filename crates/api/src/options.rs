//! How a verb works and what it reports, apart from the job itself.

use pipeplan_search::optimize::Watcher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Options of the verbs.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Whether the result lists each rank's actions and the critical path.
    pub actions: bool,
    /// Called with the work done and the work in all, from any thread, as a long search goes.
    pub progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync>>,
    /// Set from any thread to end a search early. Its result is then the best so far.
    pub cancel: Option<Arc<AtomicBool>>,
}

impl Options {
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }

    pub(crate) fn report_progress(&self, done: u64, total: u64) {
        if let Some(progress) = &self.progress {
            progress(done, total);
        }
    }
}

impl Watcher for Options {
    fn progress(&self, spent: f64) {
        const STEPS: u64 = 10_000;
        self.report_progress((spent * STEPS as f64) as u64, STEPS);
    }

    fn interrupted(&self) -> bool {
        self.is_cancelled()
    }
}
