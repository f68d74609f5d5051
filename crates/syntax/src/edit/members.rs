//! The members of a nested file: where one is written, and where a new one belongs.

use std::ops::Range;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Source, Span, Syntax, Value};

use super::splice::{Splices, skip};
use super::{brackets, literal, values};

/// A key with its value, where they are written.
pub(super) struct Member<'e> {
    pub(super) source: &'e Arc<Source>,
    pub(super) start: usize,
    /// Just after the sign between them.
    pub(super) sign: usize,
    pub(super) value: Range<usize>,
    /// Whether it stands in a shell's double quotes, so that its own quotes are escaped.
    is_escaped: bool,
}

impl<'e> Member<'e> {
    pub(super) fn at(span: &'e Span, syntax: Syntax) -> Option<Self> {
        let (source, text) = (span.source(), span.source().text());
        let is_escaped = text[..span.bytes().start].ends_with('\\');
        let start = span.bytes().start - usize::from(is_escaped);
        let wanted = if syntax == Syntax::Toml { "=" } else { ":" };
        let mut on_its_line =
            brackets::tokens(text, start).take_while(|token| !text[start..token.start].contains('\n'));
        let sign = on_its_line.find(|token| &text[token.clone()] == wanted)?.end;
        let blanks: &[char] = if syntax == Syntax::Json { &[' ', '\t', '\r', '\n'] } else { &[' ', '\t'] };
        let first = skip(text, sign, blanks);
        let value = first..brackets::value_end(text, first).max(span.bytes().end);
        Some(Self { source, start, sign, value, is_escaped })
    }

    pub(super) fn whole(&self) -> Range<usize> {
        self.start..self.value.end
    }

    /// Text as it must be written beside this member.
    pub(super) fn escaped(&self, text: &str) -> String {
        if self.is_escaped { text.replace('"', "\\\"") } else { text.to_owned() }
    }

    /// New values, in the script's variable that gives this one or else here.
    pub(super) fn replace(&self, entry: &Entry, value: &Value, syntax: Syntax) -> Vec<Splices> {
        let old = self.source.span(self.value.clone());
        let mut ways = values::in_variable(entry, value);
        ways.extend(values::in_default(&old, entry, value));
        // A template's placeholder must stay for the other scripts that fill it in.
        if entry.assigned.is_none() || old.text().contains(['$', '`']) {
            let gap = if self.value.start == self.sign && syntax == Syntax::Yaml { " " } else { "" };
            let replace = |new: String| {
                Splices::replace(self.source, old.bytes(), self.escaped(&format!("{gap}{new}")))
            };
            ways.extend(literal::in_file(value, syntax, old.text()).into_iter().map(replace));
        }
        ways
    }
}

/// Where a key that is not written belongs.
pub(super) struct Vacancy<'d> {
    /// The innermost section that exists; none for the top.
    pub(super) section: Option<&'d Span>,
    /// That section's members, in the order written.
    pub(super) siblings: Vec<(&'d Entry, &'d Span)>,
    /// The names from there down to the key.
    pub(super) names: Vec<String>,
}

impl<'d> Vacancy<'d> {
    pub(super) fn of(document: &'d Document, key: &str) -> Self {
        let own = || {
            let placed = document.entries.iter().filter_map(|entry| Some((entry, entry.span.as_ref()?)));
            placed.filter(|(entry, _)| !document.inherits(entry))
        };
        let path = names(key);
        let section = (1..path.len()).rev().find_map(|depth| {
            Some((
                depth,
                own().find(|(entry, _)| entry.value == Value::Table && names(&entry.key) == path[..depth])?.1,
            ))
        });
        let depth = section.map_or(0, |(depth, _)| depth);
        let is_sibling =
            |entry: &Entry| names(&entry.key).split_last().is_some_and(|(_, above)| *above == path[..depth]);
        // What YAML merges into a section is written before it.
        let start = section.map_or(0, |(_, span)| span.bytes().start);
        let mut siblings: Vec<_> =
            own().filter(|(entry, span)| is_sibling(entry) && span.bytes().start >= start).collect();
        siblings.sort_by_key(|(_, span)| span.bytes().start);
        Self { section: section.map(|(_, span)| span), siblings, names: path[depth..].to_vec() }
    }

    /// The ways to add the key between its section's brackets.
    pub(super) fn between_brackets(
        &self,
        document: &Document,
        value: &Value,
        syntax: Syntax,
    ) -> Vec<Splices> {
        let nest = |inner: String, name: &String| match syntax {
            Syntax::Toml => format!("{{{name} = {inner}}}"),
            Syntax::Json => format!("{{\"{name}\": {inner}}}"),
            _ => format!("{{{name}: {inner}}}"),
        };
        let nested = self.names.iter().rev().fold(literal::usual(value, syntax), nest);
        let new = &nested[1..nested.len() - 1];
        if let Some(first) = self.siblings.first().and_then(|(_, span)| Member::at(span, syntax)) {
            let (source, new) = (first.source, &first.escaped(new));
            let prepended = brackets::prepend(source, first.start, new);
            return brackets::append(source, first.start, new).into_iter().chain([prepended]).collect();
        }
        let opening = match self.section {
            Some(section) => Member::at(section, syntax)
                .map(|member| (member.source, member.value.start, member.escaped(new))),
            None => document.span.as_ref().map(|span| (span.source(), span.bytes().start, new.to_owned())),
        };
        let opening = opening.filter(|(source, at, _)| source.text()[*at..].starts_with('{'));
        opening.and_then(|(source, at, new)| brackets::append(source, at + 1, &new)).into_iter().collect()
    }
}

/// The names in a dotted key.
fn names(key: &str) -> Vec<String> {
    key.replace("\\.", "\n").split('.').map(|name| name.replace('\n', ".")).collect()
}
