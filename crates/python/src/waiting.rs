//! Runs a verb without the GIL, and still lets Ctrl-C through.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use pipeplan_api::Options;
use pyo3::prelude::*;

/// The readers' limits on nesting assume the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;
const POLL: Duration = Duration::from_millis(50);

/// Python handles signals on its main thread only, so the work goes to another and this one watches.
pub(crate) fn interruptible<T: Send>(
    py: Python<'_>,
    mut options: Options,
    work: impl FnOnce(&Options) -> T + Send,
) -> PyResult<T> {
    let cancel = Arc::new(AtomicBool::new(false));
    options.cancel = Some(Arc::clone(&cancel));
    py.detach(|| {
        thread::scope(|scope| {
            let (alive, ended) = channel::<()>();
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                let _alive = alive;
                work(&options)
            })?;
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals())
                    .inspect_err(|_| cancel.store(true, Ordering::Relaxed))?;
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
