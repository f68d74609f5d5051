//! Where control goes after a command.

use crate::state::State;
use crate::unknown::Unknown;
use std::sync::Arc;

/// Where control goes after a command, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Continue(usize),
    Break(usize),
    Return,
    /// To the next line of the script, after an error.
    Abort,
    Exit,
}

impl Flow {
    pub(crate) fn distance(self) -> usize {
        match self {
            Self::Next => 0,
            Self::Continue(loops) => 2 * loops - 1,
            Self::Break(loops) => 2 * loops,
            Self::Return => usize::MAX - 2,
            Self::Abort => usize::MAX - 1,
            Self::Exit => usize::MAX,
        }
    }

    /// The same jump, seen from outside the loop that it leaves.
    pub(crate) fn outside_loop(self) -> Self {
        match self {
            Self::Continue(1) | Self::Break(1) => Self::Next,
            Self::Continue(loops) => Self::Continue(loops - 1),
            Self::Break(loops) => Self::Break(loops - 1),
            other => other,
        }
    }
}

pub(crate) struct Jump {
    pub(crate) flow: Flow,
    pub(crate) state: Box<State>,
    pub(crate) cause: Arc<Unknown>,
}
