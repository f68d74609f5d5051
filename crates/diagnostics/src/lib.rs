//! Users' texts, the keys and values that readers find in them, and the means to say something about a place in them.

mod document;
mod flaw;
mod label;
mod missing;
mod refusal;
mod rewrite;
mod rule;
mod secrets;
mod source;
mod value;
pub mod words;

pub use document::{Document, Entry, Role, Syntax};
pub use flaw::{Flaw, FlawKind};
pub use label::Label;
pub use missing::Missing;
pub use refusal::{GIVE_FLAGS, Refusal, refuse};
pub use rewrite::{EditedFile, Obstacle, Rewrite, TextEdit};
pub use rule::{Rule, Severity, Topic};
pub use secrets::{Secrets, is_secret_name};
pub use source::{Source, Span};
pub use value::{FromValue, Value};
