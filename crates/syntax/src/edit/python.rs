//! Python's arguments and assignments.

use std::ops::Range;

use pipeplan_diagnostics::{Document, Entry, Span, Syntax, Value};

use super::splice::{Splices, before, starts_line};
use super::{brackets, literal, values};

/// The arguments or assignments beside which a new one is tried.
const MOST_NEIGHBOURS: usize = 4;

/// What follows the `=` of an assignment or a keyword argument, or else all of it.
fn value_of(span: &Span) -> Span {
    let (text, Range { start, end }) = (span.source().text(), span.bytes());
    let mut tokens = brackets::tokens(&text[..end], start);
    let is_sign = |token: &Range<usize>| match &text[token.clone()] {
        "=" => !text[..token.start].ends_with(['=', '!', '<', '>']) && !text[token.end..].starts_with('='),
        sign => sign == ":" && span.text().starts_with(['"', '\'']),
    };
    let first = tokens.find(is_sign).and_then(|_| tokens.next());
    span.source().span(first.map_or(start, |first| first.start)..end)
}

/// Whether the file can use a value: a class that it does not import would fail when it runs.
fn can_name(span: &Span, value: &Value) -> bool {
    let Value::Text(call) = value else { return true };
    let class = call.split(['.', '(']).next().unwrap_or_default();
    let code = span.source().text().lines().map(|line| line.split('#').next().unwrap_or_default());
    !call.ends_with("()") || code.flat_map(|line| line.split(is_between_names)).any(|name| name == class)
}

fn is_between_names(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

fn is_statement(span: &Span) -> bool {
    let (text, target) = (span.source().text(), span.text().split('=').next().unwrap_or_default());
    starts_line(text, span.bytes().start) && target.contains(['.', '[']) && target.len() < span.text().len()
}

pub(super) fn replace(entry: &Entry, value: &Value) -> Vec<Splices> {
    let held = literal::usual(&entry.value, Syntax::Python);
    let mut ways = vec![];
    for span in entry.assigned.iter().chain(&entry.span).filter(|span| can_name(span, value)) {
        let old = value_of(span);
        let (source, spellings) = (old.source(), literal::in_file(value, Syntax::Python, old.text()));
        // As in `pp, tp = 4, 2` and `int(os.environ.get("PP", 4))`.
        let is_item = |at: usize| {
            let (lead, rest) = (old.text()[..at].trim_end(), old.text()[at + held.len()..].trim_start());
            (lead.is_empty() || lead.ends_with([',', '(', '"']))
                && (rest.is_empty() || rest.starts_with([',', ')', '"']))
        };
        let items = old.text().match_indices(&held).map(|(at, _)| at).filter(|&at| is_item(at));
        let items =
            items.take(MOST_NEIGHBOURS).map(|at| old.bytes().start + at).map(|at| at..at + held.len());
        let is_input = ["environ", "getenv"].iter().any(|name| old.text().contains(name));
        for bytes in items.chain((!is_input).then(|| old.bytes())) {
            ways.extend(spellings.iter().map(|new| Splices::replace(source, bytes.clone(), new)));
        }
        if is_input {
            break;
        }
    }
    // The variable may be one that the launch script exports.
    ways.extend(
        values::in_variable(entry, value).into_iter().filter(|way| !way.source.name().ends_with(".py")),
    );
    ways
}

pub(super) fn remove(entry: &Entry) -> Vec<Splices> {
    let Some(span) = &entry.span else { return vec![] };
    let source = span.source();
    if !is_statement(span) {
        return vec![brackets::remove(source, span.bytes())];
    }
    // A block cannot be left empty.
    match source.text()[..span.bytes().start].trim_end().ends_with(':') {
        true => vec![Splices::replace(source, span.bytes(), "pass")],
        false => vec![Splices::delete_lines(source, span.bytes())],
    }
}

/// Adds an argument or an assignment beside those of the same section, or else sets it on what the function returns.
pub(super) fn add(document: &Document, key: &str, value: &Value) -> Vec<Splices> {
    let split =
        |key: &'_ str| key.rsplit_once('.').map_or((0, 0), |(section, _)| (section.len(), section.len() + 1));
    let (section, name) = (&key[..split(key).0], &key[split(key).1..]);
    let new = literal::usual(value, Syntax::Python);
    let siblings = document.entries.iter().filter(|entry| &entry.key[..split(&entry.key).0] == section);
    let mut siblings: Vec<_> = siblings.filter_map(|entry| Some((entry, entry.span.as_ref()?))).collect();
    siblings.retain(|(entry, _)| !document.inherits(entry) && (section.is_empty() || entry.key != key));
    // Keys without a section belong to several calls, each with names of its own kind.
    siblings.sort_by_key(|(entry, span)| {
        (entry.key.len() <= 2) != (key.len() <= 2) || !span.text().contains('=') && key.len() > 2
    });
    let mut ways = vec![];
    for (entry, span) in siblings.into_iter().filter(|(_, span)| can_name(span, value)).take(MOST_NEIGHBOURS)
    {
        let (source, Range { start, end }) = (span.source(), span.bytes());
        let owner = span
            .text()
            .split('=')
            .next()
            .and_then(|target| target.trim_end().strip_suffix(&entry.key[split(&entry.key).1..]));
        match owner.filter(|_| is_statement(span)) {
            Some(owner) => {
                let line = format!("{}{owner}{name} = {new}", before(source.text(), start));
                ways.push(Splices::lines_after(source, end, &line));
            }
            None => ways.extend(brackets::append(source, start, &format!("{name}={new}"))),
        }
    }
    ways.extend(document.body.as_ref().filter(|body| can_name(body, value)).and_then(|body| {
        let (lead, returned) = body.text().rsplit_once("return ")?;
        let returned =
            returned.split('#').next().map(str::trim).filter(|name| !name.contains(is_between_names))?;
        Some(Splices::line_before(
            body.source(),
            body.bytes().start + lead.len(),
            &format!("{returned}.{key} = {new}"),
        ))
    }));
    ways
}
