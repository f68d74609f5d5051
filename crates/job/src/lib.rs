//! What a user asked for, and whether it runs.
//!
//! Readers turn flags and files into [`Document`]s, which make a [`Job`]. [`Review::of`] applies the rules of the job's
//! framework. They report [`Finding`]s and translate the job into [`Facts`], the neutral settings that everything
//! downstream works from. A finding's [`Proposal`]s are edits of the documents, so that a fix is checked by reviewing
//! the [edited](Job::edited) job.

mod document;
mod domain;
mod edit;
mod effects;
mod facts;
mod finding;
mod flaw;
mod frameworks;
mod given;
mod job;
mod key;
pub mod numbers;
mod order;
mod preset;
mod review;
mod rules;
mod searched;
mod secrets;
mod setting;
mod source;
mod unmodelled;
mod value;
mod version;
pub mod words;

pub use document::{Document, Entry, Namespace};
pub use domain::{Domain, MAX_COUNT};
pub use edit::{Change, Edit, shell_word};
pub use effects::Effects;
pub use facts::Facts;
pub use finding::{Finding, Fix, Label, Proposal, Refusal, Rule, Severity, Skipped};
pub use flaw::{Flaw, FlawKind};
pub use frameworks::{Framework, Offer, Target};
pub use given::{GivenOrder, Place, Sheet};
pub use job::{Job, Launch, Launchers};
pub use key::{Key, Table};
pub use order::Order;
pub use preset::Preset;
pub use review::{Reporter, Review};
pub use rules::given::{ACTION_OUT_OF_RANGE, BAD_CELL, CsvLoader, MISSING_ACTION, PYTORCH_LOADER, TRACE};
pub use rules::schedule::find_schedule;
pub use rules::script::{SCRIPT_CUT, SCRIPT_ENV, SCRIPT_LAUNCHES, SCRIPT_LINE_ENDS};
pub use rules::shared_rules;
pub use searched::{Search, Searched};
pub use secrets::{Secrets, is_secret_name};
pub use setting::{Known, Lookup, Origin, Provenance, Setting};
pub use source::{Source, Span};
pub use unmodelled::{Affects, Direction, Unmodelled};
pub use value::{FromValue, Gap, Value};
pub use version::Version;

/// What to do about a framework or a file that pipeplan cannot read.
pub const GIVE_FLAGS: &str =
    "give the layout as flags: --gpus, --tp, --pp, --micro-batch, --global-batch and --schedule";
