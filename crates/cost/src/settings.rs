//! Reads a job's facts, and says why no prediction can be made from them.

use std::fmt;

use pipeplan_job::{Facts, FromValue, Gap, Key, MAX_COUNT, Preset, Refusal, Setting};

/// Why there is no prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A value is not known.
    Unknown(Gap),
    /// A value makes no sense.
    Refused(Refusal),
}

impl From<Gap> for Error {
    fn from(gap: Gap) -> Self {
        Self::Unknown(gap)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Unknown(gap) => Refusal::new(format!("a prediction needs {}", gap.what))
                .help((!gap.is_blocked()).then(|| format!("give {}", gap.supply))),
            Error::Refused(refusal) => refusal,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Refusal::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for Error {}

/// A value that nothing speaks of may take a default. One that is spoken of but not known never does.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'f>(pub(crate) &'f Facts);

impl Settings<'_> {
    pub(crate) fn optional<T: FromValue>(self, key: Key) -> Result<Option<T>, Gap> {
        self.0.mentions(key).then(|| self.0.need(key).map(|setting| setting.value)).transpose()
    }

    pub(crate) fn or<T: FromValue>(self, key: Key, default: T) -> Result<T, Gap> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    pub(crate) fn size(self, key: Key) -> Result<u32, Error> {
        let size = self.0.need::<u64>(key)?;
        u32::try_from(size.value).map_err(|_| refuse(&size, &format!("is above the limit of {MAX_COUNT}")))
    }

    pub(crate) fn size_or(self, key: Key, default: u32) -> Result<u32, Error> {
        if self.0.mentions(key) { self.size(key) } else { Ok(default) }
    }

    /// The meaning of a word from a list.
    pub(crate) fn choice<T: Copy>(self, key: Key, words: &[(&str, T)]) -> Result<Option<T>, Error> {
        let Some(word) = self.optional::<String>(key)? else { return Ok(None) };
        let found = words.iter().find(|(known, _)| *known == word).map(|&(_, meaning)| Some(meaning));
        found.ok_or_else(|| self.refuse(key, "is beyond the cost model"))
    }

    /// A refusal that starts with the key and its value.
    pub(crate) fn refuse(self, key: Key, problem: &str) -> Error {
        match self.0.need::<String>(key) {
            Ok(setting) => refuse(&setting, problem),
            Err(_) => Refusal::new(format!("{} {problem}", key.name())).into(),
        }
    }
}

fn refuse(setting: &Setting<impl fmt::Display>, problem: &str) -> Error {
    Refusal::new(format!("{setting} {problem}")).at(&setting.origin.span).into()
}

/// A preset's settings as facts.
pub(crate) fn facts_of(preset: &Preset) -> Facts {
    let mut facts = Facts::default();
    preset.settings.iter().for_each(|(key, value)| facts.derive(*key, value.clone()));
    facts
}
