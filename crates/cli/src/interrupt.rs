//! Ctrl-C during a search.

use std::sync::Arc;

use pipeplan_api::Options;
use signal_hook::consts::SIGINT;

/// The same options, under which Ctrl-C ends the search and not the program.
pub(crate) fn cancels(options: &Options) -> Options {
    let mut options = options.clone();
    // If the handler cannot be set, Ctrl-C still does what it always does.
    let _ = signal_hook::flag::register(SIGINT, Arc::clone(options.cancel.get_or_insert_default()));
    options
}
