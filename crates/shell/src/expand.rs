//! Expands a word and splits it into fields. File patterns are never expanded.

use crate::limits::Result;
use crate::pieces::{Kind, Quoting, pieces, unescape};
use crate::shell::Shell;
use crate::text::Text;

/// A part of an expanded word.
pub(crate) enum Part {
    /// Unquoted text of the word itself.
    Literal(Text),
    Quoted(Text),
    /// The result of an unquoted expansion, which is split.
    Loose(Text),
    /// The gap between two elements of `$@`.
    Gap,
}

impl Part {
    pub(crate) fn value(text: Text, quoting: Quoting) -> Self {
        if quoting == Quoting::None { Self::Loose(text) } else { Self::Quoted(text) }
    }
}

impl Shell<'_> {
    pub(crate) fn expand_fields(&mut self, word: &Text) -> Result<Vec<Text>> {
        let mut fields = vec![];
        for word in self.expand_braces(word)? {
            let parts = self.parts(&word, Quoting::None)?;
            self.split(parts, &mut fields)?;
        }
        Ok(fields)
    }

    /// Expands without splitting, as in an assignment.
    pub(crate) fn expand_text(&mut self, word: &Text) -> Result<Text> {
        self.expand_quoted(word, Quoting::None)
    }

    pub(crate) fn expand_quoted(&mut self, word: &Text, quoting: Quoting) -> Result<Text> {
        let mut text = Text::default();
        for part in self.parts(word, quoting)? {
            match part {
                Part::Literal(part) | Part::Quoted(part) | Part::Loose(part) => {
                    self.budget.append(&mut text, &part)?
                }
                Part::Gap => text = text.followed_by(" "),
            }
        }
        Ok(text)
    }

    pub(crate) fn separators(&self) -> String {
        self.get("IFS").and_then(Text::known).unwrap_or(" \t\n").chars().take(16).collect()
    }

    pub(crate) fn split(&mut self, parts: Vec<Part>, fields: &mut Vec<Text>) -> Result<()> {
        let separators = self.separators();
        let mut field: Option<Text> = None;
        for part in parts {
            match part {
                Part::Literal(text) | Part::Quoted(text) => {
                    self.budget.append(field.get_or_insert_default(), &text)?
                }
                Part::Gap => fields.extend(field.take()),
                Part::Loose(text) => {
                    let mut after_blank = false;
                    for chunk in text.as_str().split_inclusive(|c| separators.contains(c)) {
                        let word = chunk.trim_end_matches(|c| separators.contains(c));
                        if !word.is_empty() {
                            self.budget.append(field.get_or_insert_default(), &text.part(word))?;
                        }
                        let is_blank = chunk.ends_with([' ', '\t', '\n']);
                        if word.len() < chunk.len() {
                            let ends_empty_field = field.is_none() && !is_blank && !after_blank;
                            self.budget.spend(if ends_empty_field { 16 } else { 0 })?;
                            after_blank = is_blank && (after_blank || field.is_some());
                            fields.extend(field.take().or(ends_empty_field.then(Text::default)));
                        }
                    }
                }
            }
        }
        fields.extend(field);
        Ok(())
    }

    pub(crate) fn parts(&mut self, word: &Text, quoting: Quoting) -> Result<Vec<Part>> {
        self.budget.spend(word.weight())?;
        let mut parts = vec![];
        for piece in pieces(word.as_str(), quoting) {
            let inner = word.slice(piece.inner);
            let site = || word.slice(piece.whole.clone()).span();
            let first = parts.len();
            match piece.kind {
                Kind::Literal if inner.is_empty() => {}
                Kind::Literal if quoting == Quoting::None => parts.push(Part::Literal(inner)),
                Kind::Literal | Kind::Quoted => parts.push(Part::Quoted(inner)),
                Kind::AnsiQuoted => parts.push(Part::Quoted(inner.map(unescape))),
                Kind::DoubleQuoted if inner.is_empty() => parts.push(Part::Quoted(inner)),
                Kind::DoubleQuoted => {
                    parts.extend(self.nested(|shell| shell.parts(&inner, Quoting::Double))?)
                }
                Kind::Parameter => {
                    parts.extend(self.nested(|shell| shell.parameter(&inner, site(), quoting))?)
                }
                Kind::Arithmetic => parts.push(Part::value(self.arithmetic_text(&inner, site())?, quoting)),
                Kind::Command => parts.push(Part::value(self.substitute(inner)?.used_at(site()), quoting)),
                Kind::Backquoted => {
                    let command = without_backquote_escapes(&inner);
                    parts.push(Part::value(self.substitute(command)?.used_at(site()), quoting));
                }
            }
            for part in &parts[first..] {
                if let Part::Literal(text) | Part::Quoted(text) | Part::Loose(text) = part {
                    self.budget.spend(text.weight())?;
                }
            }
        }
        Ok(parts)
    }

    fn substitute(&mut self, command: Text) -> Result<Text> {
        let reads_file = command.as_str().trim_start().starts_with('<');
        let command = if reads_file { Text::join(&[Text::plain("cat"), command], " ") } else { command };
        let outer = (std::mem::replace(&mut self.exits_count, true), self.budget.at);
        let (_, printed) = self.capture(|shell| shell.subshell(|shell| shell.run_text(command)))?;
        (self.exits_count, self.budget.at) = outer;
        Ok(printed.part(printed.as_str().trim_end_matches('\n')))
    }

    /// Expands `{a,b}` and `{1..4}`.
    fn expand_braces(&mut self, word: &Text) -> Result<Vec<Text>> {
        self.budget.spend(word.weight())?;
        let Some((head, choices, tail)) = first_braces(word) else { return Ok(vec![word.clone()]) };
        let mut words = vec![];
        for choice in choices {
            let chosen = Text::join(&[head.clone(), choice, tail.clone()], "");
            self.budget.spend(64)?;
            words.extend(self.nested(|shell| shell.expand_braces(&chosen))?);
        }
        Ok(words)
    }
}

type Choices = Box<dyn Iterator<Item = Text>>;

/// Cuts a word at its first innermost pair of unquoted braces that holds a list or a range.
fn first_braces(word: &Text) -> Option<(Text, Choices, Text)> {
    let text = word.as_str();
    text.contains('{').then_some(())?;
    let literals = pieces(text, Quoting::None).filter(|piece| piece.kind == Kind::Literal);
    let mut cuts = vec![];
    for at in literals.flat_map(|piece| piece.inner) {
        match text.as_bytes()[at] {
            b'{' => cuts = vec![at],
            b',' if !cuts.is_empty() => cuts.push(at),
            b'}' if !cuts.is_empty() => {
                cuts.push(at);
                let cuts = std::mem::take(&mut cuts);
                let items: Vec<_> = cuts.windows(2).map(|pair| word.slice(pair[0] + 1..pair[1])).collect();
                let choices = if let [only] = &items[..] {
                    range(only)
                } else {
                    Some(Box::new(items.into_iter()) as _)
                };
                if let Some(choices) = choices {
                    return Some((word.slice(0..cuts[0]), choices, word.tail(at + 1)));
                }
            }
            _ => {}
        }
    }
    None
}

fn range(inner: &Text) -> Option<Choices> {
    let bounds: Vec<i64> =
        inner.as_str().split("..").map(|bound| bound.parse().ok()).collect::<Option<_>>()?;
    let (first, last, step) = match bounds[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, usize::try_from(step.unsigned_abs()).ok()?.max(1)),
        _ => return None,
    };
    let padded = inner.as_str().split("..").take(2).filter(|bound| bound.len() > 1 && bound.starts_with('0'));
    let (width, span) = (padded.map(str::len).max().unwrap_or(0).min(32), inner.span());
    let show = move |number: i64| Text::computed(format!("{number:0width$}"), span);
    Some(match first <= last {
        true => Box::new((first..=last).step_by(step).map(show)),
        false => Box::new((last..=first).rev().step_by(step).map(show)),
    })
}

fn without_backquote_escapes(command: &Text) -> Text {
    let (mut plain, mut done) = (Text::default(), 0);
    for (at, _) in command.as_str().match_indices('\\') {
        if (done == 0 || at > done) && command.as_str()[at + 1..].starts_with(['$', '`', '\\']) {
            plain.push(&command.slice(done..at));
            done = at + 1;
        }
    }
    plain.push(&command.tail(done));
    plain
}
