//! Settings that move time or memory in a way that the cost model does not follow.

use pipeplan_diagnostics::Span;
use serde::Serialize;

use crate::Key;

/// The way in which a setting can move a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The real figure is at most the predicted one.
    Lowers,
    /// The real figure is at least the predicted one.
    Raises,
    /// It may lie on either side.
    Either,
}

/// What a setting can move. `None` leaves the figure alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Affects {
    /// The step time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Direction>,
    /// The peak memory of a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Direction>,
}

/// A setting that a prediction leaves out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unmodelled {
    /// Its name, as the user wrote it.
    pub setting: String,
    /// What it can move.
    pub affects: Affects,
    /// Where it is written.
    #[serde(skip)]
    pub span: Option<Span>,
    /// The setting of pipeplan's with which the prediction would follow it.
    #[serde(skip)]
    pub settled_by: Option<Key>,
}

impl Unmodelled {
    /// A setting of this name, written at `span`.
    pub fn new(setting: impl Into<String>, affects: Affects, span: Option<Span>) -> Self {
        Self { setting: setting.into(), affects, span, settled_by: None }
    }

    /// Whether the real peak can lie on this side of the predicted one.
    pub fn can_move_memory(&self, direction: Direction) -> bool {
        self.affects.memory.is_some_and(|moves| moves == direction || moves == Direction::Either)
    }

    /// Whether `name` is this setting's, with or without its dashes.
    pub fn is_named(&self, name: &str) -> bool {
        self.setting.trim_start_matches('-') == name.trim().trim_start_matches('-')
    }
}
