//! Progress and interruption of a search.

/// Follows a search, and may end it early.
pub trait Watcher: Sync {
    /// Called now and then with the share of the effort that is spent, from 0 to 1.
    fn progress(&self, _spent: f64) {}

    /// Whether to stop and keep the best so far. Asked often, from any thread.
    fn interrupted(&self) -> bool {
        false
    }
}

/// A [`Watcher`] that does nothing.
#[derive(Clone, Copy, Debug)]
pub struct Unwatched;

impl Watcher for Unwatched {}
