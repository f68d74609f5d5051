//! The bounds on one evaluation, and the error that ends it.

use crate::span::Span;
use crate::text::Text;

/// The size of a script, a value or a written file.
pub(crate) const TEXT_BYTES: usize = 1 << 20;
/// Nesting of commands, calls, sourced files, expansions and arithmetic, taken together.
/// It keeps the stack under 2 MiB even in a build without optimisation.
pub(crate) const DEPTH: usize = 100;
const STEPS: usize = 100_000;
/// Work is counted in units of a few bytes copied, and one command costs this many.
pub(crate) const STEP: usize = 400;

/// A script that bash would not parse, or that is past a limit.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// Where evaluation stopped.
    pub span: Option<Span>,
    is_syntax: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, span: Option<Span>) -> Self {
        Self { message: message.into(), span, is_syntax: false }
    }

    pub(crate) fn syntax(what: &str, span: Option<Span>) -> Self {
        Self { is_syntax: true, ..Self::new(format!("not valid bash: {what}"), span) }
    }

    pub(crate) fn is_syntax(&self) -> bool {
        self.is_syntax
    }

    pub(crate) fn too_deep(span: Option<Span>) -> Self {
        Self::new(format!("the script nests, calls or sources more than {DEPTH} levels deep"), span)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Default)]
pub(crate) struct Budget {
    pub(crate) spent: usize,
    /// The command being evaluated, which an error points at.
    pub(crate) at: Option<Span>,
}

impl Budget {
    pub(crate) fn spend(&mut self, work: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(work);
        if self.spent > STEPS * STEP {
            let message = format!(
                "the script takes more than {STEPS} steps; is a loop endless, or does a value keep growing?"
            );
            return Err(Error::new(message, self.at));
        }
        Ok(())
    }

    pub(crate) fn fits(&self, bytes: usize) -> Result<()> {
        if bytes > TEXT_BYTES {
            return Err(Error::new(
                "a script, value or written file is larger than the limit of 1 MiB",
                self.at,
            ));
        }
        Ok(())
    }

    pub(crate) fn append(&mut self, text: &mut Text, more: &Text) -> Result<()> {
        self.fits(text.len() + more.len())?;
        self.spend(more.weight())?;
        text.push(more);
        Ok(())
    }
}
