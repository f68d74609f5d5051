//! What a parameter holds: a variable, an element, an argument, or one of bash's own.

use std::sync::Arc;

use crate::condition::is_empty;
use crate::limits::Result;
use crate::pieces::is_name;
use crate::shell::Shell;
use crate::span::Span;
use crate::status::Truth;
use crate::text::Text;
use crate::unknown::{Cause, Known, Unknown};
use crate::variable::Key;

/// Bash computes these itself, whatever the script assigns.
#[rustfmt::skip]
const COMPUTED: [&str; 27] = [
    "_", "BASHOPTS", "BASHPID", "BASH_ALIASES", "BASH_ARGC", "BASH_ARGV", "BASH_ARGV0", "BASH_CMDS", "BASH_COMMAND",
    "BASH_LINENO", "BASH_SUBSHELL", "BASH_VERSINFO", "COPROC", "COPROC_PID", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "EUID", "FUNCNAME",
    "GROUPS", "LINENO", "PIPESTATUS", "PPID", "SECONDS", "SHELLOPTS", "SRANDOM", "UID",
];
/// Every run has these, so a default for one would be wrong.
#[rustfmt::skip]
const ALWAYS_SET: [&str; 13] = [
    "BASH", "BASH_VERSION", "HOME", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OPTERR", "OSTYPE", "PATH", "PS4", "SHELL",
    "SHLVL", "TERM",
];

pub(crate) enum Value {
    Unset,
    /// Set by nothing that we have seen. A default replaces it; used as it is, it is unknown.
    Inherited(Arc<Unknown>),
    One(Text),
    /// It has this text or is unset.
    Unsure(Text, Arc<Unknown>),
    /// The elements of `$@`, or of `$*` if they are to be joined.
    Many(Vec<Text>, bool),
}

impl Value {
    pub(crate) fn unknown(cause: Arc<Unknown>) -> Self {
        Self::Unsure(Text::hole(cause.clone()), cause)
    }

    pub(crate) fn texts(self) -> (Vec<Text>, bool) {
        match self {
            Self::Unset => (vec![Text::default()], false),
            Self::Inherited(unknown) => (vec![Text::not_given(unknown)], false),
            Self::One(text) | Self::Unsure(text, _) => (vec![text.into_field()], false),
            Self::Many(texts, joined) => (texts, joined),
        }
    }

    pub(crate) fn text(self) -> Text {
        Text::join(&self.texts().0, " ")
    }

    pub(crate) fn is_set(&self, and_not_empty: bool) -> Truth {
        match self {
            Self::Unset | Self::Inherited(_) => Truth::Known(false),
            Self::One(text) | Self::Unsure(text, _) if and_not_empty => is_empty(text).not(),
            Self::Unsure(_, cause) => Truth::Unknown(cause.clone()),
            Self::One(_) => Truth::Known(true),
            Self::Many(texts, _) if and_not_empty && !texts.iter().any(Text::is_uncounted) => {
                is_empty(&Text::join(texts, " ")).not()
            }
            Self::Many(texts, _) => {
                let counts = |text: &Text| !text.is_uncounted() && (!and_not_empty || text.is_never_empty());
                let unsure = texts.iter().find_map(Text::cause).filter(|_| !texts.iter().any(counts));
                unsure.cloned().map_or(Truth::Known(!texts.is_empty()), Truth::Unknown)
            }
        }
    }
}

/// The number of the fields.
pub(crate) fn count(fields: &[Text]) -> Text {
    match fields.iter().find(|field| field.is_uncounted()).and_then(Text::cause) {
        Some(cause) => Text::unknown_word(cause.clone()),
        None => Text::plain(fields.len().to_string()),
    }
}

impl Shell<'_> {
    pub(crate) fn value_of(&mut self, name: &str) -> Result<Text> {
        Ok(self.lookup(name, None, self.budget.at)?.text())
    }

    pub(crate) fn lookup(
        &mut self,
        name: &str,
        subscript: Option<&Text>,
        site: Option<Span>,
    ) -> Result<Value> {
        let (arguments, is_first) =
            (&self.state.arguments, subscript.is_none_or(|index| index.as_str() == "0"));
        let computed = || Unknown::new(Cause::Unevaluated(format!("${name}")), site);
        let value = match name {
            "@" | "*" => Value::Many(arguments.to_vec(), name == "*"),
            "#" => Value::One(count(arguments)),
            "?" => Value::One(self.state.status.text()),
            "0" => Value::One(self.name.clone()),
            "$" | "RANDOM" => Value::One(Text::unknown_word(computed())),
            "BASH_SOURCE" if is_first => Value::One(self.source.clone()),
            "PWD" if is_first => Value::One(Text::clone(&self.state.directory)),
            _ if COMPUTED.contains(&name) || matches!(name, "BASH_SOURCE" | "PWD") => match subscript {
                Some(all) if matches!(all.as_str(), "@" | "*") => {
                    Value::Many(vec![Text::unknown_words(computed())], false)
                }
                _ => Value::unknown(computed()),
            },
            _ if is_name(name) => self.variable_value(name, subscript, site)?,
            _ => match name.parse::<usize>().ok().and_then(|position| position.checked_sub(1)) {
                Some(index) => self.argument(index, site),
                None => Value::unknown(computed()),
            },
        };
        let work = match &value {
            _ if name == "#" => self.state.arguments.len(),
            Value::Many(texts, _) => texts.iter().map(Text::weight).sum(),
            Value::One(text) | Value::Unsure(text, _) => text.weight() / 4,
            Value::Unset | Value::Inherited(_) => 0,
        };
        self.budget.spend(work)?;
        self.counts.missing_values += usize::from(name == "#" || !value.is_set(true).is(true));
        Ok(value)
    }

    fn argument(&self, index: usize, site: Option<Span>) -> Value {
        let arguments = &self.state.arguments;
        let uncounted = arguments.iter().take(index.saturating_add(1)).position(Text::is_uncounted);
        match (arguments.get(index), uncounted, self.state.shifted) {
            (Some(last), Some(at), _) if at + 1 == arguments.len() && last.is_hole() => {
                Value::Unsure(last.clone(), self.unevaluated(last))
            }
            (_, Some(at), _) => Value::unknown(self.unevaluated(&arguments[at])),
            (Some(argument), ..) => Value::One(argument.clone()),
            (None, _, Some(shifted)) => {
                Value::Inherited(Unknown::new(Cause::Argument(index.saturating_add(shifted + 1)), site))
            }
            (None, _, None) => Value::Unset,
        }
    }

    fn variable_value(&mut self, name: &str, subscript: Option<&Text>, site: Option<Span>) -> Result<Value> {
        let all = subscript.map(Text::as_str).filter(|subscript| matches!(*subscript, "@" | "*"));
        let name = match self.resolve(name) {
            Ok(name) => name,
            Err(cause) if all.is_some() => return Ok(Value::Many(vec![Text::unknown_words(cause)], false)),
            Err(cause) => return Ok(Value::unknown(cause)),
        };
        if let Some(all) = all {
            return Ok(Value::Many(self.find(&name).values(), all == "*"));
        }
        let key = subscript.map_or(Ok(Ok(Key::SCALAR)), |subscript| self.key(&name, subscript))?;
        self.element(&name, key, site)
    }

    pub(crate) fn element(&mut self, name: &str, key: Known<Key>, site: Option<Span>) -> Result<Value> {
        let variable = self.find(name);
        let key = match key {
            Ok(key) => key,
            Err(cause) => return Ok(Value::unknown(cause)),
        };
        if variable.inherited || (variable.unsure.is_some() && !self.state.variables.contains_key(name)) {
            let unknown = self.inherited(name, site);
            return Ok(match key {
                Key::SCALAR if ALWAYS_SET.contains(&name) => Value::One(Text::unknown_word(unknown)),
                _ if !variable.inherited || self.is_set_by_cluster(name) => Value::unknown(unknown),
                Key::SCALAR => Value::Inherited(unknown),
                // The environment holds no arrays.
                _ => Value::Unset,
            });
        }
        self.budget.spend(variable.elements.len())?;
        let mut up_to = variable.elements.range(..=&key).filter(|_| variable.has('a'));
        let uncounted = up_to.find(|(_, text)| text.is_uncounted()).and_then(|(_, text)| text.cause());
        Ok(match (uncounted, variable.elements.get(&key).cloned(), variable.unsure.clone()) {
            (Some(cause), ..) => Value::unknown(cause.clone()),
            (_, Some(text), Some(cause)) if !text.is_never_empty() => Value::Unsure(text, cause),
            (_, Some(text), _) => Value::One(text),
            (_, None, unsure) => unsure.map_or(Value::Unset, Value::unknown),
        })
    }
}
