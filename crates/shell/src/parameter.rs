//! `$NAME` and `${NAME...}` with its operators.

use std::sync::Arc;

use crate::expand::Part;
use crate::limits::Result;
use crate::pieces::{Quoting, closing, is_name, name_length};
use crate::shell::Shell;
use crate::state::{Key, Truth};
use crate::text::{Span, Text};
use crate::unknown::{Cause, Unknown};

enum Value {
    Unset,
    /// Set by nothing that we have seen. A default replaces it; used as it is, it is unknown.
    Inherited(Arc<Unknown>),
    One(Text),
    /// The elements of `$@`, or of `$*` if they are to be joined.
    Many(Vec<Text>, bool),
}

impl Value {
    fn texts(self) -> (Vec<Text>, bool) {
        match self {
            Self::Unset => (vec![Text::default()], false),
            Self::Inherited(unknown) => (vec![Text::not_given(unknown)], false),
            Self::One(text) => (vec![text], false),
            Self::Many(texts, joined) => (texts, joined),
        }
    }

    fn is_set(&self, and_not_empty: bool) -> Truth {
        match self {
            Self::Unset | Self::Inherited(_) => Truth::Known(false),
            Self::One(text) if and_not_empty => crate::condition::is_empty(text).not(),
            Self::One(text) if text.is_hole() => Truth::of(&[text], || true),
            Self::One(_) => Truth::Known(true),
            Self::Many(texts, _) => Truth::Known(!texts.is_empty()),
        }
    }
}

/// Splits `NAME[subscript]rest`.
fn reference(text: &str) -> (&str, Option<&str>, &str) {
    let length = if text.starts_with(['@', '*', '#', '?', '$', '!', '-']) { 1 } else { name_length(text) };
    let (name, rest) = text.split_at(length);
    let Some(inner) = rest.strip_prefix('[') else { return (name, None, rest) };
    let end = closing(inner, b']');
    (name, Some(&inner[..end]), inner.get(end + 1..).unwrap_or_default())
}

impl Shell<'_> {
    /// Expands the text between `${` and `}`.
    pub(crate) fn parameter(
        &mut self,
        inner: &Text,
        site: Option<Span>,
        quoting: Quoting,
    ) -> Result<Vec<Part>> {
        let text = inner.as_str();
        let prefix = if text.len() > 1 && text.starts_with(['#', '!']) { &text[..1] } else { "" };
        let (name, subscript, rest) = reference(&text[prefix.len()..]);
        let subscript = subscript.map(|subscript| inner.part(subscript));
        let mut value = self.lookup(name, subscript.as_ref(), site)?;
        match prefix {
            "#" => value = Value::One(length(value)),
            "!" => value = self.indirect(name, value, site)?,
            _ => {}
        }
        let operator = rest.strip_prefix(':').unwrap_or(rest);
        if operator.starts_with(['-', '=', '+', '?']) {
            let (is_set, word) = (value.is_set(rest.starts_with(':')), inner.part(&operator[1..]));
            value = match (operator.as_bytes()[0], is_set) {
                (b'?', _) | (b'-' | b'=', Truth::Known(true)) => value,
                (b'+', Truth::Known(false)) => Value::Unset,
                (b'+', Truth::Unknown(cause)) => Value::One(self.expand_text(&word)?.doubted(&cause)),
                (_, Truth::Unknown(cause)) => Value::One(Text::hole(cause)),
                (b'=', _) => {
                    let default = self.expand_text(&word)?;
                    self.set(name, default.clone())?;
                    Value::One(default)
                }
                _ => return self.operand(&word, quoting),
            };
        } else if !rest.is_empty() {
            value = self.transform(name, value, &inner.part(rest))?;
        }
        Ok(self.value_parts(value, site, quoting))
    }

    /// The word of `${NAME:-word}`.
    fn operand(&mut self, word: &Text, quoting: Quoting) -> Result<Vec<Part>> {
        let keeps_single_quotes = quoting != Quoting::None && !word.as_str().contains('"');
        let parts = self.parts(word, if keeps_single_quotes { Quoting::Double } else { Quoting::None })?;
        let requoted = parts.into_iter().map(|part| match part {
            Part::Literal(text) | Part::Loose(text) => Part::value(text, quoting),
            other => other,
        });
        Ok(requoted.chain([Part::value(Text::default(), quoting)]).collect())
    }

    fn value_parts(&self, value: Value, site: Option<Span>, quoting: Quoting) -> Vec<Part> {
        let is_list = matches!(value, Value::Many(..));
        let (texts, joined) = value.texts();
        if joined && quoting != Quoting::None {
            let separator: String = self.separators().chars().take(1).collect();
            return vec![Part::Quoted(Text::join(&texts, &separator))];
        }
        let placed = |text: Text| if is_list && text.span().is_some() { text } else { text.used_at(site) };
        texts.into_iter().flat_map(|text| [Part::Gap, Part::value(placed(text), quoting)]).skip(1).collect()
    }

    fn lookup(&mut self, name: &str, subscript: Option<&Text>, site: Option<Span>) -> Result<Value> {
        let arguments = &self.state.arguments;
        Ok(match name {
            "@" | "*" => Value::Many(arguments.to_vec(), name == "*"),
            "#" => Value::One(Text::plain(arguments.len().to_string())),
            "?" => Value::One(match &self.state.status {
                Truth::Known(succeeded) => Text::plain(if *succeeded { "0" } else { "1" }),
                Truth::Unknown(cause) => Text::hole(cause.clone()),
            }),
            "0" => Value::One(self.name.clone()),
            "BASH_SOURCE" => Value::One(self.source.clone()),
            "PWD" => Value::One(Text::clone(&self.state.directory)),
            _ if is_name(name) => return self.element(name, subscript, site),
            _ => match name.parse::<usize>().ok().and_then(|position| position.checked_sub(1)) {
                Some(index) => self.argument(index, site),
                None => Value::One(Text::hole(Unknown::new(Cause::Unevaluated(format!("${name}")), site))),
            },
        })
    }

    fn argument(&self, index: usize, site: Option<Span>) -> Value {
        let arguments = &self.state.arguments;
        if let Some(doubtful) = arguments.iter().take(index).find(|argument| argument.doubt().is_some()) {
            return Value::One(Text::hole(self.unevaluated(doubtful)));
        }
        match (arguments.get(index), self.state.shifted) {
            (Some(argument), _) => Value::One(argument.clone()),
            (None, Some(shifted)) => {
                Value::Inherited(Unknown::new(Cause::Argument(index.saturating_add(shifted + 1)), site))
            }
            (None, None) => Value::Unset,
        }
    }

    fn element(&mut self, name: &str, subscript: Option<&Text>, site: Option<Span>) -> Result<Value> {
        let Some(variable) = self.state.variables.get(name).cloned() else {
            let unknown = self.inherited(name, site);
            let is_list = subscript.is_some_and(|subscript| matches!(subscript.as_str(), "@" | "*"));
            return Ok(match unknown.cause {
                // The environment holds no arrays.
                Cause::Environment(_) if is_list => Value::Many(vec![], false),
                Cause::Environment(_) if !self.is_set_by_cluster(name) => Value::Inherited(unknown),
                _ => Value::One(Text::hole(unknown)),
            });
        };
        let key = match subscript {
            None => Key::Index(0),
            Some(all) if matches!(all.as_str(), "@" | "*") => {
                return Ok(Value::Many(variable.values(), all.as_str() == "*"));
            }
            Some(subscript) => match self.key(name, subscript)? {
                Ok(key) => key,
                Err(cause) => return Ok(Value::One(Text::hole(cause))),
            },
        };
        self.budget.spend(variable.elements.len())?;
        let mut before = variable.elements.range(..&key).filter(|(key, _)| matches!(key, Key::Index(_)));
        if let Some((_, uncounted)) = before.find(|(_, text)| text.is_hole() || text.doubt().is_some()) {
            return Ok(Value::One(Text::hole(self.unevaluated(uncounted))));
        }
        Ok(variable.elements.get(&key).cloned().map_or(Value::Unset, Value::One))
    }

    /// `${!NAME}` and `${!NAME[@]}`.
    fn indirect(&mut self, name: &str, value: Value, site: Option<Span>) -> Result<Value> {
        match value {
            Value::Many(texts, joined) if !texts.iter().any(Text::is_hole) => {
                let keys =
                    self.state.variables.get(name).into_iter().flat_map(|variable| variable.elements.keys());
                let show = |key: &Key| match key {
                    Key::Index(index) => Text::plain(index.to_string()),
                    Key::Name(name) => Text::plain(name),
                };
                Ok(Value::Many(keys.map(show).collect(), joined))
            }
            Value::One(target) if target.known().is_some() => {
                let (name, subscript, _) = reference(target.as_str());
                self.lookup(name, subscript.map(|subscript| target.part(subscript)).as_ref(), site)
            }
            other => Ok(Value::One(Text::hole(self.unevaluated(&Text::join(&other.texts().0, " "))))),
        }
    }

    fn transform(&mut self, name: &str, value: Value, operation: &Text) -> Result<Value> {
        if operation.as_str().starts_with(':') {
            return self.substring(name, value, &operation.tail(1));
        }
        let is_list = matches!(value, Value::Many(..));
        let (mut texts, joined) = value.texts();
        for text in &mut texts {
            *text = self.edit(text, operation)?;
        }
        Ok(if is_list { Value::Many(texts, joined) } else { Value::One(texts.pop().unwrap_or_default()) })
    }

    fn edit(&mut self, text: &Text, operation: &Text) -> Result<Text> {
        let first = |change: fn(&str) -> String| {
            text.map(|text| {
                let (head, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
                change(head) + rest
            })
        };
        Ok(match operation.as_str() {
            "^^" | "@U" => text.map(str::to_uppercase),
            ",," | "@L" => text.map(str::to_lowercase),
            "^" | "@u" => first(str::to_uppercase),
            "," => first(str::to_lowercase),
            "@Q" => crate::tools::quoted(text),
            other if other.starts_with(['#', '%']) => self.trim(text, operation)?,
            other if other.starts_with('/') => self.replace(text, &operation.tail(1))?,
            _ => Text::hole(self.unevaluated(operation)),
        })
    }

    /// `${NAME:offset:length}`, of characters or of elements.
    fn substring(&mut self, name: &str, value: Value, bounds: &Text) -> Result<Value> {
        let colon = closing(bounds.as_str(), b':');
        let offset = self.arithmetic(&bounds.slice(0..colon))?;
        let count =
            if colon < bounds.len() { self.arithmetic(&bounds.tail(colon + 1))? } else { Ok(i64::MAX) };
        let (offset, count) = match (offset, count) {
            (Ok(offset), Ok(count)) => (offset, count),
            (Err(cause), _) | (_, Err(cause)) => return Ok(Value::One(Text::hole(cause))),
        };
        let range = |length: usize| {
            let size = |number: i64| usize::try_from(number.unsigned_abs()).unwrap_or(usize::MAX);
            let start =
                if offset < 0 { length.checked_sub(size(offset)).unwrap_or(length) } else { size(offset) };
            let end = if count < 0 {
                length.saturating_sub(size(count))
            } else {
                start.saturating_add(size(count))
            };
            start.min(length)..end.max(start).min(length)
        };
        if let Value::Many(mut texts, joined) = value {
            if !is_name(name) {
                texts.insert(0, self.name.clone());
            }
            self.budget.spend(texts.iter().map(Text::weight).sum())?;
            let uncounted = texts.iter().find(|text| is_name(name) && text.is_hole()).cloned();
            return Ok(
                uncounted.map_or_else(|| Value::Many(texts[range(texts.len())].to_vec(), joined), Value::One)
            );
        }
        let text = value.texts().0.pop().unwrap_or_default();
        self.budget.spend(text.weight())?;
        Ok(Value::One(text.map(|text| {
            let range = range(text.chars().count());
            text.chars().skip(range.start).take(range.len()).collect()
        })))
    }
}

fn length(value: Value) -> Text {
    match value {
        Value::Many(texts, _) => match texts.iter().find(|text| text.is_hole() || text.doubt().is_some()) {
            Some(uncounted) => uncounted.map(str::to_owned),
            None => Text::plain(texts.len().to_string()),
        },
        one => one.texts().0.pop().unwrap_or_default().map(|text| text.chars().count().to_string()),
    }
}
