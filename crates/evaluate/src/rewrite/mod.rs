//! Makes a fix or a plan in the user's own text, and reads that text again from the start.

mod draft;
mod editor;
mod effects;
mod places;
mod read;

pub use editor::{Editor, Rewritten};
pub use effects::{differences, is_same_job};
