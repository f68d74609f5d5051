//! `$NAME` and `${NAME...}` with its operators.

use crate::assign::reference;
use crate::expand::Part;
use crate::flow::Flow;
use crate::limits::Result;
use crate::lookup::{Value, count};
use crate::pieces::{Quoting, is_name};
use crate::print::quoted;
use crate::shell::Shell;
use crate::span::Span;
use crate::status::Truth;
use crate::syntax::closing;
use crate::text::Text;

/// Splits `NAME[subscript]rest`, where the name may also be one of bash's signs.
fn parameter_name(text: &Text) -> (&str, Option<Text>, &str) {
    match text.as_str().starts_with(['@', '*', '#', '?', '$', '!', '-']) {
        true => (&text.as_str()[..1], None, &text.as_str()[1..]),
        false => reference(text),
    }
}

impl Shell<'_> {
    /// Expands the text between `${` and `}`.
    pub(crate) fn parameter(
        &mut self,
        inner: &Text,
        site: Option<Span>,
        quoting: Quoting,
    ) -> Result<Vec<Part>> {
        let prefix = inner.as_str().chars().next().filter(|sign| inner.len() > 1 && "#!".contains(*sign));
        let body = inner.tail(usize::from(prefix.is_some()));
        let (name, subscript, rest) = parameter_name(&body);
        let is_list = |subscript: &Text| matches!(subscript.as_str(), "@" | "*");
        let mut value = match prefix {
            _ if name.is_empty() || (prefix.is_some() && rest.starts_with(['@', '*'])) => {
                Value::Many(vec![Text::unknown_words(self.unevaluated(inner))], false)
            }
            Some('!') if subscript.as_ref().is_some_and(is_list) => self.keys(name, subscript.as_ref())?,
            Some('!') => self.indirect(name, subscript.as_ref(), site)?,
            _ => self.lookup(name, subscript.as_ref(), site)?,
        };
        let operator = rest.strip_prefix(':').unwrap_or(rest);
        if operator.starts_with(['-', '=', '+', '?']) && prefix != Some('#') && !name.is_empty() {
            let (is_set, word) = (value.is_set(rest.starts_with(':')), body.part(&operator[1..]));
            let target =
                if prefix.is_some() { self.value_of(name)? } else { body.slice(0..body.len() - rest.len()) };
            match (operator.as_bytes()[0], is_set) {
                (b'-', Truth::Known(false)) | (b'+', Truth::Known(true)) => {
                    return self.operand(&word, quoting);
                }
                (operator, is_set) => {
                    value = self.default(value, operator, is_set, (&target, &word), quoting)?
                }
            }
        } else {
            if matches!(value, Value::Unset) && self.option("nounset").is(true) {
                self.fault = Some(Flow::Exit);
            }
            value = match (prefix, rest) {
                (Some('#'), "") => Value::One(length(value)),
                (Some('#'), _) => Value::unknown(self.unevaluated(inner)),
                (_, "") => value,
                _ => self.transform(name, value, &body.part(rest))?,
            };
        }
        Ok(self.value_parts(value, !rest.is_empty() || prefix.is_some(), site, quoting))
    }

    /// `-`, `=`, `+` and `?`, where the result is not simply the word.
    fn default(
        &mut self,
        value: Value,
        operator: u8,
        is_set: Truth,
        (target, word): (&Text, &Text),
        quoting: Quoting,
    ) -> Result<Value> {
        let expand = |shell: &mut Self| shell.expand_quoted(word, quoting.of_operand());
        Ok(match (operator, is_set) {
            // The real run will have what the script insists on.
            (b'?', Truth::Known(false)) if !matches!(value, Value::Inherited(_)) => {
                Value::unknown(self.unevaluated(target))
            }
            (b'?', _) => value,
            (b'+', Truth::Known(false)) if matches!(&value, Value::Many(texts, false) if texts.is_empty()) => {
                value
            }
            (b'+', Truth::Known(_)) => Value::Unset,
            (b'+', Truth::Unknown(cause)) => match self.perhaps(&cause, expand)? {
                text if has_plain_words(word, &text) => Value::One(text.doubted(&cause)),
                _ => Value::Many(vec![Text::unknown_words(cause)], false),
            },
            (_, Truth::Known(true)) => value,
            (_, Truth::Known(false)) => {
                let default = expand(self)?;
                self.set_named(target, default)?;
                let (name, subscript, _) = parameter_name(target);
                self.lookup(name, subscript.as_ref(), None)?
            }
            (_, Truth::Unknown(cause)) => {
                self.perhaps(&cause, expand)?;
                if operator == b'=' {
                    self.perhaps(&cause, |shell| shell.set_named(target, Text::hole(cause.clone())))?;
                }
                match value {
                    Value::Many(_, joined) => Value::Many(vec![Text::unknown_words(cause)], joined),
                    _ if word.as_str().contains('@') => Value::Many(vec![Text::unknown_words(cause)], false),
                    _ => Value::unknown(cause),
                }
            }
        })
    }

    /// The word of `${NAME:-word}`.
    fn operand(&mut self, word: &Text, quoting: Quoting) -> Result<Vec<Part>> {
        let parts = self.parts(word, quoting.of_operand())?.into_iter().map(|part| match part {
            Part::Literal(text) => Part::Loose(text),
            other => other,
        });
        Ok(parts.chain([Part::value(Text::default(), quoting)]).collect())
    }

    fn value_parts(&self, value: Value, is_edited: bool, site: Option<Span>, quoting: Quoting) -> Vec<Part> {
        let is_list = matches!(value, Value::Many(..));
        let (texts, joined) = value.texts();
        let separator = match self.separators() {
            // Whether `IFS` joins an edited `${NAME[@]}` depends on the operator.
            Ok(separators) if !joined && is_edited && !separators.starts_with(' ') => {
                Text::hole(self.unsupported("IFS"))
            }
            Err(cause) if is_edited => Text::hole(cause),
            _ if !joined => Text::plain(" "),
            Ok(separators) => Text::plain(separators.chars().take(1).collect::<String>()),
            Err(cause) => Text::hole(cause),
        };
        // An element keeps the place where it is written, unless the whole array is unknown.
        let has_elements = is_list && !matches!(&texts[..], [only] if only.is_hole());
        let placed =
            |text: Text| if has_elements && text.span().is_some() { text } else { text.used_at(site) };
        let parts = texts
            .into_iter()
            .flat_map(|text| [Part::Separator(separator.clone()), Part::value(placed(text), quoting)])
            .skip(1);
        if joined && quoting != Quoting::None {
            let texts: Vec<_> = parts.map(|part| part.text().clone()).collect();
            return vec![Part::Quoted(Text::join(&texts, "").into_field())];
        }
        parts.collect()
    }

    /// `${!NAME[@]}`.
    fn keys(&mut self, name: &str, subscript: Option<&Text>) -> Result<Value> {
        let joined = subscript.is_some_and(|subscript| subscript.as_str() == "*");
        let keys = self.resolve(name).and_then(|name| {
            let variable = self.find(&name);
            variable
                .uncounted()
                .cloned()
                .map_or_else(|| Ok(variable.keys().into_iter().map(|key| key.text()).collect()), Err)
        });
        Ok(Value::Many(keys.unwrap_or_else(|cause| vec![Text::unknown_words(cause)]), joined))
    }

    /// `${!NAME}`.
    fn indirect(&mut self, name: &str, subscript: Option<&Text>, site: Option<Span>) -> Result<Value> {
        if let Some(target) = Some(self.find(name)).filter(|variable| variable.has('n')) {
            return Ok(target.scalar().cloned().map_or(Value::Unset, Value::One));
        }
        let target = self.lookup(name, subscript, site)?.text();
        match parameter_name(&target) {
            (name, subscript, "") if !name.is_empty() => self.lookup(name, subscript.as_ref(), site),
            _ if target.as_str().contains('@') => {
                Ok(Value::Many(vec![Text::unknown_words(self.unevaluated(&target))], false))
            }
            _ => Ok(Value::unknown(self.unevaluated(&target))),
        }
    }

    fn transform(&mut self, name: &str, value: Value, operation: &Text) -> Result<Value> {
        if matches!(value, Value::Unset) && operation.as_str().starts_with([':', '/', '@']) {
            return Ok(value);
        } else if operation.as_str().starts_with(':') {
            return self.substring(name, value, &operation.tail(1));
        }
        let is_list = matches!(value, Value::Many(..));
        let (mut texts, joined) = value.texts();
        for text in &mut texts {
            let edited = self.edit(text, operation)?;
            *text = if is_list && text.is_uncounted() {
                Text::unknown_words(self.unevaluated(text))
            } else {
                edited
            };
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
            "@Q" if !text.as_str().contains(char::is_control) && text.as_str() != "'" => quoted(text),
            other if other.starts_with(['#', '%']) => self.trim(text, operation)?,
            other if other.starts_with('/') => self.replace(text, &operation.tail(1))?,
            _ => Text::hole(self.unevaluated(operation)),
        })
    }

    /// `${NAME:offset:length}`, of characters or of elements.
    fn substring(&mut self, name: &str, value: Value, bounds: &Text) -> Result<Value> {
        let colon = closing(bounds.as_str(), b':');
        let limits = match bounds.as_str()[..colon].contains('?') || bounds.is_empty() {
            true => Err(self.unevaluated(bounds)),
            false => {
                let offset = self.arithmetic(&bounds.slice(0..colon))?;
                let count = if colon < bounds.len() {
                    self.arithmetic(&bounds.tail(colon + 1))?
                } else {
                    Ok(i64::MAX)
                };
                offset.and_then(|offset| Ok((offset, count?)))
            }
        };
        let range = |length: usize, (offset, count): (i64, i64)| {
            let size = |number: i64| usize::try_from(number.unsigned_abs()).unwrap_or(usize::MAX);
            let start = if offset < 0 { length.checked_sub(size(offset)) } else { Some(size(offset)) };
            let Some(start) = start.filter(|start| *start <= length) else { return Some(0..0) };
            let end =
                if count < 0 { length.checked_sub(size(count))? } else { start.saturating_add(size(count)) };
            (start <= end).then_some(start..end.min(length))
        };
        let Value::Many(mut texts, joined) = value else {
            let text = value.text();
            self.budget.spend(text.len())?;
            return Ok(match limits.map(|limits| range(text.as_str().chars().count(), limits)) {
                Ok(Some(range)) => {
                    Value::One(text.map(|text| text.chars().skip(range.start).take(range.len()).collect()))
                }
                Ok(None) => Value::unknown(self.unevaluated(bounds)),
                Err(cause) => Value::unknown(cause),
            });
        };
        if !is_name(name) {
            texts.insert(0, self.name.clone());
        }
        self.budget.spend(texts.iter().map(Text::weight).sum())?;
        let is_plain = self
            .resolve(name)
            .is_ok_and(|name| self.find(&name).is_dense() && (self.find(&name).has('a') || !is_name(&name)));
        let chosen = limits.and_then(|(offset, count)| {
            let range =
                range(texts.len(), (offset, count)).filter(|_| count >= 0 && (is_plain || texts.is_empty()));
            let range = range.ok_or_else(|| self.unevaluated(bounds))?;
            // An unknown number of words may follow the start of a range that runs to the end.
            let counted = if offset < 0 {
                texts.len()
            } else if count == i64::MAX {
                range.start
            } else {
                range.end
            };
            let counted = if range.is_empty() { texts.len() } else { counted };
            texts[..counted]
                .iter()
                .find(|text| text.is_uncounted())
                .map_or(Ok(texts[range].to_vec()), |text| Err(self.unevaluated(text)))
        });
        Ok(Value::Many(chosen.unwrap_or_else(|cause| vec![Text::unknown_words(cause)]), joined))
    }
}

/// Whether `text`, which `word` expands to, has words that can each be marked as perhaps absent.
fn has_plain_words(word: &Text, text: &Text) -> bool {
    let has_quoted_edge = word.as_str().contains(['"', '\'']) && text.as_str().trim() != text.as_str();
    !(text.words().is_empty() || has_quoted_edge || word.as_str().contains('@'))
}

fn length(value: Value) -> Text {
    match value {
        Value::Many(texts, _) => count(&texts),
        one => {
            let text = one.text();
            Text::of_number(
                text.cause().cloned().map_or(Ok(text.as_str().chars().count() as i64), Err),
                text.span(),
            )
        }
    }
}
