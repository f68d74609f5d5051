//! Why a value cannot be known, and what would supply it.

use std::fmt;
use std::sync::Arc;

use crate::span::Span;

/// A value, or why there is none.
pub(crate) type Known<T> = Result<T, Arc<Unknown>>;

/// A value that only running the script would give.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unknown {
    /// Where the value would come from.
    pub cause: Cause,
    /// Where the script asks for it.
    pub span: Option<Span>,
    /// The variable through which it can be given.
    pub variable: Option<String>,
}

/// Where an unknown value would come from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A variable that the script does not set.
    Environment(String),
    /// A variable that code which was not read may set: a sourced file, or the text of an `eval`.
    Sourced {
        /// The variable.
        name: String,
        /// Why the code was not read.
        code: Box<Cause>,
    },
    /// The script's own argument, counted from 1.
    Argument(usize),
    /// The output or status of a command.
    Command(String),
    /// A file that is not here.
    File(String),
    /// Text such as `<path to data>` that the user is meant to replace.
    Placeholder(String),
    /// Something that the cluster decides, in words.
    Cluster(&'static str),
    /// Shell that is not evaluated, or that bash would refuse.
    Unevaluated(String),
}

impl Unknown {
    pub(crate) fn new(cause: Cause, span: Option<Span>) -> Arc<Self> {
        let variable = match &cause {
            Cause::Environment(name) | Cause::Sourced { name, .. } => Some(name.clone()),
            _ => None,
        };
        Arc::new(Self { cause, span, variable })
    }

    /// The same cause, to be supplied through `variable` unless it has a way of its own.
    pub(crate) fn through(self: &Arc<Self>, variable: &str) -> Arc<Self> {
        if self.remedy().is_some() {
            return self.clone();
        }
        Arc::new(Self { variable: Some(variable.to_owned()), ..Self::clone(self) })
    }

    /// Why `variable` is unknown, where this is why some code was not read.
    pub(crate) fn setting(&self, variable: &str, span: Option<Span>) -> Arc<Self> {
        let code = match &self.cause {
            Cause::Sourced { code, .. } => code.clone(),
            cause => Box::new(cause.clone()),
        };
        Self::new(Cause::Sourced { name: variable.to_owned(), code }, span)
    }

    /// The command-line words that would supply the value.
    pub fn remedy(&self) -> Option<String> {
        match (&self.cause, &self.variable) {
            (Cause::Argument(position), _) => Some(format!("the script's argument {position}, after `--`")),
            (_, variable) => variable.as_ref().map(|name| format!("--env {name}=VALUE")),
        }
    }

    /// Stands for the value inside text. It is one plain word to bash, so it survives `eval`,
    /// and it is the same wherever the value is used, so a path that holds it is found again.
    pub(crate) fn label(&self) -> String {
        let name = match (&self.variable, &self.cause) {
            (Some(name), _) | (_, Cause::Command(name) | Cause::Placeholder(name)) => name.clone(),
            (_, Cause::Argument(position)) => format!("argument{position}"),
            _ => "unknown".to_owned(),
        };
        let plain = name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        format!("‹{}›", plain.collect::<String>())
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Environment(name) => write!(f, "`${name}` comes from the environment"),
            Cause::Sourced { name, code } => match &**code {
                Cause::File(file) => write!(f, "`${name}` may be set by `{file}`, which is not here"),
                Cause::Command(program) => {
                    write!(f, "`${name}` may be set through `{program}`, which is not run")
                }
                other => write!(f, "`${name}` may be set by code that is not known: {other}"),
            },
            Cause::Argument(position) => write!(f, "`${position}` is an argument of the script"),
            Cause::Command(name) => write!(f, "it depends on `{name}`, which is not run"),
            Cause::File(path) => write!(f, "it depends on `{path}`, which is not here"),
            Cause::Placeholder(text) => write!(f, "`<{text}>` is a placeholder"),
            Cause::Cluster(what) => f.write_str(what),
            Cause::Unevaluated(what) => write!(f, "`{what}` could not be evaluated"),
        }
    }
}
