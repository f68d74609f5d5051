//! Front ends that have a spelling of their own for an engine's settings.
//!
//! A [`Table`] maps the front end's keys and defaults to the engine's. The engine judges the translated settings, which
//! keep the user's places. Its findings, fixes and plans then go back through the same table into the user's words.

mod backend;
mod backward;
mod figures;
mod forward;
mod front;
mod mapping;
mod notes;
mod settings;
mod table;

pub(crate) use backend::Backend;
pub(crate) use figures::{combined, times};
pub(crate) use forward::Translation;
pub(crate) use front::Translator;
pub(crate) use mapping::Mapping;
pub(crate) use notes::note_generation;
pub(crate) use settings::{Settings, Spelling};
pub(crate) use table::Table;
