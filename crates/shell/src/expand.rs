//! Expands a word and splits it into fields. The names that a file pattern would match are unknown.

use crate::flow::Flow;
use crate::limits::Result;
use crate::pieces::{Kind, Quoting, name_length, pieces};
use crate::print::Escapes;
use crate::shell::{Context, Shell};
use crate::span::Span;
use crate::text::Text;
use crate::unknown::Known;

/// A part of an expanded word.
pub(crate) enum Part {
    /// Unquoted text of the word itself.
    Literal(Text),
    Quoted(Text),
    /// The result of an unquoted expansion, which is split.
    Loose(Text),
    /// The gap between two elements of `$@` or `$*`, with what joins them where nothing is split.
    Separator(Text),
}

impl Part {
    pub(crate) fn value(text: Text, quoting: Quoting) -> Self {
        if quoting == Quoting::None { Self::Loose(text) } else { Self::Quoted(text) }
    }

    pub(crate) fn text(&self) -> &Text {
        let (Self::Literal(text) | Self::Quoted(text) | Self::Loose(text) | Self::Separator(text)) = self;
        text
    }
}

#[derive(Default)]
struct Field {
    text: Text,
    /// Its unquoted characters.
    bare: String,
}

impl Shell<'_> {
    pub(crate) fn expand_fields(&mut self, word: &Text) -> Result<Vec<Text>> {
        // Options such as `set +B` and `set -k` change even words that hold no expansion.
        if let Some(cause) = self.unmodelled_option().filter(|_| word.as_str().contains(['{', '='])) {
            return Ok(vec![Text::unknown_words(cause)]);
        }
        let mut fields = vec![];
        for word in self.expand_braces(word)? {
            let parts = self.parts(&word, Quoting::None)?;
            if let Some(edge) = unknown_edge(&parts) {
                fields.push(Text::unknown_words(self.unevaluated(edge)));
                continue;
            }
            for field in self.split(parts)? {
                fields.push(self.file_names(field));
            }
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
            self.budget.fits(text.len() + part.text().len())?;
            text.push(part.text());
        }
        Ok(text.into_field())
    }

    pub(crate) fn separators(&self) -> Known<String> {
        match self.state.variables.get("IFS").and_then(|variable| variable.scalar()) {
            Some(given) => given
                .known()
                .filter(|_| given.len() < 64)
                .map(str::to_owned)
                .ok_or_else(|| self.unevaluated(given)),
            None => Ok(" \t\n".to_owned()),
        }
    }

    /// The fields of a line that `read` has taken.
    pub(crate) fn fields(&mut self, line: Text) -> Result<Vec<Text>> {
        Ok(self.split(vec![Part::Loose(line)])?.into_iter().map(|field| field.text).collect())
    }

    fn split(&mut self, parts: Vec<Part>) -> Result<Vec<Field>> {
        let known = self.separators();
        let separators = known.clone().unwrap_or_default();
        let only_blanks = known.is_ok() && separators.trim().is_empty();
        let is_empty = |part: &Part| matches!(part, Part::Loose(text) if text.is_empty());
        // Under such an `IFS`, bash keeps some empty elements of an unquoted list.
        if !only_blanks
            && parts.iter().any(is_empty)
            && parts.iter().any(|part| matches!(part, Part::Separator(_)))
        {
            return Ok(vec![Field {
                text: Text::unknown_words(self.unsupported("IFS")),
                bare: String::new(),
            }]);
        }
        let (mut fields, mut field, mut after_blank) = (vec![], None::<Field>, false);
        for part in parts {
            let text = match part {
                Part::Separator(_) => {
                    fields.extend(field.take());
                    continue;
                }
                Part::Loose(text) if only_blanks || text.is_empty() => text.into_words(),
                Part::Loose(text) => match known.as_ref().err().or(text.cause()) {
                    Some(cause) if !text.is_hole() => Text::unknown_words(cause.clone()),
                    _ => text.into_words(),
                },
                Part::Literal(ref text) | Part::Quoted(ref text) => {
                    let field = field.get_or_insert_default();
                    field.bare += if matches!(part, Part::Literal(_)) { text.as_str() } else { "" };
                    self.budget.append(&mut field.text, text)?;
                    continue;
                }
            };
            let separates = |c: char| separators.contains(c) && !text.is_hole();
            for chunk in text.as_str().split_inclusive(separates) {
                let word = chunk.trim_end_matches(separates);
                if !word.is_empty() {
                    let field = field.get_or_insert_default();
                    field.bare += word;
                    self.budget.append(&mut field.text, &text.part(word))?;
                }
                if word.len() < chunk.len() {
                    let is_blank = chunk.ends_with([' ', '\t', '\n']);
                    let ends_empty_field = field.is_none() && !is_blank && !after_blank;
                    self.budget.spend(if ends_empty_field { 32 } else { 1 })?;
                    after_blank = is_blank && (after_blank || field.is_some());
                    fields.extend(field.take().or(ends_empty_field.then(Field::default)));
                }
            }
        }
        fields.extend(field);
        Ok(fields)
    }

    /// A pattern that matches no file stays as it is, which formulas such as `[0]*3`, `Et*3|t` and `M-M*-` rely on.
    fn file_names(&self, Field { text, bare }: Field) -> Text {
        let has_wildcard = bare.contains(['*', '?']);
        let has_set = bare.find('[').is_some_and(|open| bare[open..].contains(']'));
        if !(has_wildcard || has_set) || self.option("noglob").is(true) {
            return text;
        }
        let word = text.as_str();
        let is_named = text.known().is_none() || word.contains(|c: char| c.is_lowercase() || c == '_');
        let is_formula =
            word.contains(['|', '+', '=']) || !(is_named || word.chars().all(|c| "*?./".contains(c)));
        let names_files = !is_formula && !word.contains("://") && (has_wildcard || word.contains(['/', '.']));
        match names_files || !self.option("nullglob").or(self.option("failglob")).is(false) {
            true => Text::unknown_words(self.unevaluated(&text)),
            false => text,
        }
    }

    pub(crate) fn parts(&mut self, word: &Text, quoting: Quoting) -> Result<Vec<Part>> {
        self.budget.spend(word.weight() + word.len())?;
        let mut parts = vec![];
        let tilde = word.as_str().strip_prefix('~').filter(|_| quoting == Quoting::None);
        let tilde = tilde
            .map(|rest| 1 + name_length(rest).max(rest.starts_with(['+', '-']).into()))
            .filter(|end| matches!(word.as_str().as_bytes().get(*end), None | Some(b'/')));
        if let Some(end) = tilde {
            let home = if end == 1 {
                self.value_of("HOME")?
            } else {
                Text::hole(self.unevaluated(&word.slice(0..end)))
            };
            parts.push(Part::Quoted(home.used_at(word.slice(0..end).span())));
        }
        let word = &word.tail(tilde.unwrap_or(0));
        for piece in pieces(word.as_str(), quoting) {
            let inner = word.slice(piece.inner);
            match piece.kind {
                Kind::Literal if inner.is_empty() => {}
                Kind::Literal if quoting == Quoting::None => parts.push(Part::Literal(inner)),
                Kind::Literal | Kind::Quoted => parts.push(Part::Quoted(inner)),
                Kind::DoubleQuoted if inner.is_empty() => parts.push(Part::Quoted(inner)),
                Kind::DoubleQuoted => {
                    parts.extend(self.nested(|shell| shell.parts(&inner, Quoting::Double))?)
                }
                kind => {
                    let site = word.slice(piece.whole).span();
                    let expanded = self.nested(|shell| shell.expansion(kind, &inner, site, quoting))?;
                    self.budget.spend(expanded.iter().map(|part| part.text().weight()).sum())?;
                    match self.unmodelled_option() {
                        Some(cause) => parts.push(Part::value(Text::unknown_words(cause), quoting)),
                        None => parts.extend(expanded),
                    }
                }
            }
        }
        Ok(parts)
    }

    fn expansion(
        &mut self,
        kind: Kind,
        inner: &Text,
        site: Option<Span>,
        quoting: Quoting,
    ) -> Result<Vec<Part>> {
        let value = match kind {
            Kind::Parameter => return self.parameter(inner, site, quoting),
            Kind::AnsiQuoted => return Ok(vec![Part::Quoted(self.unescaped(inner, Escapes::Quote)?)]),
            Kind::Process { reads } => return Ok(vec![Part::Quoted(self.process(inner, reads, site)?)]),
            Kind::Arithmetic => self.arithmetic_text(inner, site)?,
            Kind::Command => self.substitute(inner)?.used_at(site),
            Kind::Backquoted => self.substitute(&without_backquote_escapes(inner, quoting))?.used_at(site),
            _ => Text::hole(self.unevaluated(inner)),
        };
        Ok(vec![Part::value(value, quoting)])
    }

    fn substitute(&mut self, command: &Text) -> Result<Text> {
        self.counts.substitutions += 1;
        let reads_file =
            command.as_str().trim_start().strip_prefix('<').is_some_and(|path| !path.starts_with(['<', '(']));
        let printed = match reads_file {
            true => self.output_of(&Text::join(&[Text::plain("cat"), command.clone()], " "))?,
            false => self.output_of(command)?,
        };
        Ok(printed.part(printed.as_str().trim_end_matches('\n')))
    }

    fn output_of(&mut self, command: &Text) -> Result<Text> {
        let (at, context) =
            (self.budget.at, Context { exits_count: true, in_subshell: true, ..self.context });
        let run = |shell: &mut Self| {
            let errexit = shell.option("errexit").and(shell.option("inherit_errexit"));
            shell.state.options.insert("errexit".into(), errexit);
            for line in shell.parse(command)?.unwrap_or_default() {
                if shell.within(context, |shell| shell.list(&line))? != Flow::Next {
                    break;
                }
            }
            Ok(Flow::Next)
        };
        let (_, printed) = self.capture(|shell| shell.subshell(run))?;
        self.budget.at = at;
        Ok(printed)
    }

    /// `<(...)` is a file that holds the output. What `>(...)` does with its input is unknown.
    fn process(&mut self, command: &Text, reads: bool, site: Option<Span>) -> Result<Text> {
        self.counts.processes += 1;
        let path = Text::computed(format!("/dev/fd/{}", 62 + self.counts.processes), site);
        let (status, input) = (self.state.status.clone(), self.state.input.clone());
        if reads {
            self.state.input = Some(Text::hole(self.unsupported(">(...)")).into());
        }
        let printed = self.output_of(command)?;
        (self.state.status, self.state.input) = (status, input);
        if reads {
            self.print(&printed)?
        } else {
            self.write(&path, printed, false)?
        };
        Ok(path)
    }
}

/// In `x"${LIST[@]}"`, a first or last element that may be absent leaves it open which one is joined to the `x`.
fn unknown_edge(parts: &[Part]) -> Option<&Text> {
    parts.windows(3).find_map(|parts| match parts {
        [Part::Separator(_), _, Part::Separator(_)] => None,
        [Part::Separator(_), edge, other] | [other, edge, Part::Separator(_)] => {
            (edge.text().is_uncounted() && !other.text().is_empty()).then(|| edge.text())
        }
        _ => None,
    })
}

fn without_backquote_escapes(command: &Text, quoting: Quoting) -> Text {
    let escaped = if quoting == Quoting::Double { "$`\\\"" } else { "$`\\" };
    let (mut plain, mut done) = (Text::default(), 0);
    for (at, _) in command.as_str().match_indices('\\') {
        if (done == 0 || at > done) && command.as_str()[at + 1..].starts_with(|c| escaped.contains(c)) {
            plain.push(&command.slice(done..at));
            done = at + 1;
        }
    }
    plain.push(&command.tail(done));
    plain
}
