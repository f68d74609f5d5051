//! The outcome of a condition, and the exit status of a command.

use std::sync::Arc;

use crate::text::Text;
use crate::unknown::Unknown;

#[derive(Clone, Debug)]
pub(crate) enum Truth {
    Known(bool),
    Unknown(Arc<Unknown>),
}

impl Truth {
    /// `test` applied to the texts if all are known.
    pub(crate) fn of(texts: &[&Text], test: impl FnOnce() -> bool) -> Self {
        match texts.iter().find_map(|text| text.cause()) {
            Some(cause) => Self::Unknown(cause.clone()),
            None => Self::Known(test()),
        }
    }

    /// Whether it is known to be `value`.
    pub(crate) fn is(&self, value: bool) -> bool {
        matches!(self, Self::Known(holds) if *holds == value)
    }

    pub(crate) fn not(self) -> Self {
        match self {
            Self::Known(holds) => Self::Known(!holds),
            unknown => unknown,
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Known(false), _) | (_, Self::Known(false)) => Self::Known(false),
            (Self::Known(true), either) | (either, _) => either,
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    /// What is known after an unknown condition has chosen between the two.
    pub(crate) fn either(self, other: &Self, cause: &Arc<Unknown>) -> Self {
        match self {
            Self::Known(holds) if !other.is(holds) => Self::Unknown(cause.clone()),
            same => same,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Status {
    Code(u8),
    /// Anything but 0.
    Failed(Arc<Unknown>),
    Unknown(Arc<Unknown>),
}

impl Default for Status {
    fn default() -> Self {
        Self::Code(0)
    }
}

impl From<Truth> for Status {
    fn from(truth: Truth) -> Self {
        match truth {
            Truth::Known(holds) => Self::Code((!holds).into()),
            Truth::Unknown(cause) => Self::Unknown(cause),
        }
    }
}

impl Status {
    pub(crate) fn succeeded(&self) -> Truth {
        match self {
            Self::Code(code) => Truth::Known(*code == 0),
            Self::Failed(_) => Truth::Known(false),
            Self::Unknown(cause) => Truth::Unknown(cause.clone()),
        }
    }

    /// The status on the side of a branch where the command has, or has not, succeeded.
    pub(crate) fn given(&self, succeeded: bool) -> Self {
        match self {
            _ if succeeded => Self::Code(0),
            Self::Code(code) => Self::Code(1.max(*code)),
            Self::Failed(cause) | Self::Unknown(cause) => Self::Failed(cause.clone()),
        }
    }

    pub(crate) fn either(&self, other: &Self, cause: &Arc<Unknown>) -> Self {
        match (self, other) {
            (Self::Code(ours), Self::Code(theirs)) if ours == theirs => self.clone(),
            _ if self.succeeded().is(false) && other.succeeded().is(false) => Self::Failed(cause.clone()),
            _ => Self::Unknown(cause.clone()),
        }
    }

    /// `$?`.
    pub(crate) fn text(&self) -> Text {
        match self {
            Self::Code(code) => Text::plain(code.to_string()),
            Self::Failed(cause) | Self::Unknown(cause) => Text::unknown_word(cause.clone()),
        }
    }
}
