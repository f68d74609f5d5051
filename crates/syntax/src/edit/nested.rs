//! JSON, Hjson, YAML and TOML, in a file of their own or in the script that writes them.

use std::ops::Range;

use pipeplan_diagnostics::{Document, Entry, Span, Syntax, Value};

use super::members::{Member, Vacancy};
use super::splice::{Splices, after, before, indent, line_end, skip, starts_line};
use super::{brackets, literal};

pub(super) fn replace(entry: &Entry, value: &Value, syntax: Syntax) -> Vec<Splices> {
    let Some(mut member) = entry.span.as_ref().and_then(|span| Member::at(span, syntax)) else {
        return vec![];
    };
    if let Some(block) = block(&member, syntax) {
        member.value = block;
    }
    member.replace(entry, value, syntax)
}

pub(super) fn remove(document: &Document, entry: &Entry, syntax: Syntax) -> Vec<Splices> {
    let Some(span) = &entry.span else { return vec![] };
    let (source, text) = (span.source(), span.source().text());
    let Some(member) = Member::at(span, syntax) else {
        // A table of TOML reaches from its heading to its last key.
        let inner = document.entries.iter().filter(|inner| inner.key.starts_with(&format!("{}.", entry.key)));
        let end = inner.filter_map(|inner| Some(inner.span.as_ref()?.bytes().end)).max();
        let whole = span.bytes().start..end.unwrap_or(0).max(span.bytes().end);
        return vec![Splices::delete_lines(source, source.span(whole).bytes())];
    };
    let is_line = syntax != Syntax::Json && !before(text, member.start).contains(['{', ',']);
    let end = block(&member, syntax).map_or(member.value.end, |block| block.end);
    let mut lines = Splices::delete_lines(source, member.start..end);
    // In YAML, a section without members is null.
    let vacancy = Vacancy::of(document, &entry.key);
    if let (Syntax::Yaml, Some(section), [_]) = (syntax, vacancy.section, vacancy.siblings.as_slice())
        && let Some(section) = Member::at(section, syntax)
    {
        lines = lines.and(section.sign..section.sign, " {}");
    }
    is_line.then_some(lines).into_iter().chain([brackets::remove(source, member.whole())]).collect()
}

pub(super) fn add(document: &Document, key: &str, value: &Value, syntax: Syntax) -> Vec<Splices> {
    let vacancy = Vacancy::of(document, key);
    let mut ways = match syntax {
        Syntax::Yaml => yaml_lines(&vacancy, value),
        Syntax::Toml => toml_lines(document, key, &vacancy, value).into_iter().collect(),
        _ => vec![],
    };
    ways.extend(vacancy.between_brackets(document, value, syntax));
    ways
}

/// A value of YAML that goes on in the lines below its key, from the colon on.
fn block(member: &Member<'_>, syntax: Syntax) -> Option<Range<usize>> {
    let text = member.source.text();
    let (column, first) = (before(text, member.start).len(), line_end(text, member.value.end));
    let (mut at, mut end) = (first, first);
    while syntax == Syntax::Yaml && at < text.len() {
        let start = skip(text, at, &['\r', '\n']);
        let (line, depth) = (after(text, start), indent(text, start).len());
        at = line_end(text, start);
        match line.chars().next() {
            None | Some('#') => {}
            _ if depth > column || (depth == column && line.starts_with("- ")) => end = at,
            _ => break,
        }
    }
    (end > first).then_some(member.sign..end)
}

fn yaml_lines(vacancy: &Vacancy<'_>, value: &Value) -> Vec<Splices> {
    let last = vacancy.siblings.last().map(|(_, span)| *span);
    let Some(member) = last.or(vacancy.section).and_then(|span| Member::at(span, Syntax::Yaml)) else {
        return vec![];
    };
    let text = member.source.text();
    if !starts_line(text, member.start) {
        return vec![];
    }
    let outer = indent(text, member.start).to_owned() + if last.is_some() { "" } else { "  " };
    let line = |(depth, name): (usize, &String)| format!("{outer}{}{name}:", "  ".repeat(depth));
    let keys = vacancy.names.iter().enumerate().map(line).collect::<Vec<_>>().join("\n");
    let end = block(&member, Syntax::Yaml).map_or(member.value.end, |block| block.end);
    let lines = |new: String| {
        let lines = Splices::lines_after(member.source, end, &format!("{keys} {new}"));
        match &text[member.value.clone()] {
            "{}" if last.is_none() => lines.and(member.sign..member.value.end, ""),
            _ => lines,
        }
    };
    literal::in_file(value, Syntax::Yaml, "").into_iter().map(lines).collect()
}

fn toml_lines(document: &Document, key: &str, vacancy: &Vacancy<'_>, value: &Value) -> Option<Splices> {
    let new = literal::usual(value, Syntax::Toml);
    let end =
        |span: &Span| Member::at(span, Syntax::Toml).map_or(span.bytes().end, |member| member.value.end);
    let last = vacancy.siblings.iter().rfind(|(entry, _)| entry.value != Value::Table).map(|(_, span)| *span);
    let name = vacancy.names.join(".");
    match (last, vacancy.section, key.rsplit_once('.')) {
        (_, None, Some((table, name))) => {
            let spans = document.entries.iter().filter_map(|entry| entry.span.as_ref());
            let last = spans.max_by_key(|span| span.bytes().end)?;
            Some(Splices::lines_after(last.source(), end(last), &format!("\n[{table}]\n{name} = {new}")))
        }
        // A dotted key repeats what precedes its neighbour's name.
        (Some(last), ..) => {
            let lead =
                Some(before(last.source().text(), last.bytes().start)).filter(|lead| !lead.contains('{'))?;
            Some(Splices::lines_after(last.source(), end(last), &format!("{lead}{name} = {new}")))
        }
        (None, Some(table), _) => {
            Some(Splices::lines_after(table.source(), end(table), &format!("{name} = {new}")))
        }
        (None, None, None) => {
            let (_, first) = vacancy.siblings.first()?;
            Some(Splices::line_before(first.source(), first.bytes().start, &format!("{name} = {new}")))
        }
    }
}
