//! Values that are not known, and what would supply them.

/// Something that pipeplan was not told or could not work out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    /// What is missing, as a noun phrase: `the GPU count`.
    pub what: String,
    /// The flag that supplies it: `--gpus`. Empty when a reported error stands in the way.
    pub supply: String,
    /// Where a script works the value out when it runs, the text that stands for it: `$DATA/train`.
    pub written: Option<String>,
    /// Whether the setting itself may be left out, since it stands in a branch that may not be taken.
    pub may_be_absent: bool,
}

impl Missing {
    /// A missing value and the flag that supplies it.
    pub fn new(what: impl Into<String>, supply: impl Into<String>) -> Self {
        Self { what: what.into(), supply: supply.into(), written: None, may_be_absent: false }
    }

    /// The same value, which this flag supplies.
    #[must_use]
    pub fn supplied_by(self, flag: impl Into<String>) -> Self {
        Self { supply: flag.into(), ..self }
    }

    /// The same value, which a script gives as this text.
    #[must_use]
    pub fn written_as(self, text: impl Into<String>) -> Self {
        Self { written: Some(text.into()), ..self }
    }

    /// A value lost to an error that is already reported, so the checks that need it are not listed.
    pub fn after_error() -> Self {
        Self::new("a value that has an error", "")
    }

    /// Whether this is [`Missing::after_error`].
    pub fn is_after_error(&self) -> bool {
        self.supply.is_empty()
    }
}

impl From<&Missing> for Missing {
    fn from(missing: &Missing) -> Self {
        missing.clone()
    }
}
