//! Flags and `key=value` words in a script: on a command line, in a string or an array, or in an `#SBATCH` line.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Source, Span, Value};

use super::splice::{
    BLANKS, Splices, after, before, indent, line_end, line_start, skip, skip_back, starts_line,
};
use super::{brackets, literal, values};

/// The flags beside which a new one is tried.
const MOST_NEIGHBOURS: usize = 4;

/// A flag where it is written.
struct Flag<'e> {
    source: &'e Arc<Source>,
    /// With its values and their quotes.
    whole: Range<usize>,
    /// Its values, inside their quotes. Empty for a switch.
    value: Range<usize>,
}

/// What precedes a launcher's flag in its key, such as `#SBATCH`, and the flag.
fn split(key: &str) -> (&str, &str) {
    key.rsplit_once(' ').unwrap_or(("", key))
}

impl<'e> Flag<'e> {
    /// None if a variable stands here for the flag.
    fn at(span: &'e Span, entry: &Entry) -> Option<Self> {
        let (source, text, name) = (span.source(), span.source().text(), split(&entry.key).1);
        let Range { mut start, mut end } = span.bytes();
        let length = span.text().starts_with(name).then_some(name.len()).or(span.text().find('='))?;
        let mut value = skip(text, start + length, &[' ', '\t', '=', '"', '\'']).min(end)..end;
        if value.is_empty() && entry.value != Value::Bool(true) {
            let next = skip(text, end, &[' ', '\t', '=', '\\', '\r', '\n']);
            end = word_end(text, next);
            value = next..end;
        }
        for quote in ['"', '\''] {
            if text[start + length..end].starts_with(quote) && text[..start].ends_with(quote) {
                start -= 1;
            }
            if text[start..end].matches(quote).count() % 2 == 1 && text[end..].starts_with(quote) {
                end += 1;
            }
        }
        Some(Self { source, whole: as_one_word(text, start..end), value })
    }

    fn removal(&self) -> Splices {
        let (source, text, Range { start, end }) = (self.source, self.source.text(), self.whole.clone());
        let (lead, rest) = (before(text, start).trim(), after(text, end));
        let blanks = skip_back(text, start, &BLANKS);
        match (lead, rest) {
            // The line before must not go on into the next command.
            ("", "") if is_continued(text, start) => {
                let backslash = skip_back(text, line_start(text, start), &['\r', '\n']) - 1;
                Splices::delete(source, skip_back(text, backslash, &BLANKS)..end)
            }
            ("", "" | "\\") => Splices::delete_lines(source, start..end),
            (mark, "") if is_directive(mark) => Splices::delete_lines(source, start..end),
            _ if lead.is_empty() || blanks == start => {
                Splices::delete(source, start..skip(text, end, &BLANKS))
            }
            _ => Splices::delete(source, blanks..end),
        }
    }

    /// Adds words after it, on a line of their own if it has one or ends one.
    fn followed_by(&self, words: &str) -> Splices {
        let (source, text, Range { start, end }) = (self.source, self.source.text(), self.whole.clone());
        let (lead, rest, indent) = (before(text, start).trim(), after(text, end), indent(text, start));
        let is_among_flags = lead.is_empty() || lead.starts_with('-');
        match rest {
            _ if is_directive(lead) => Splices::lines_after(source, end, &format!("{lead} {words}")),
            _ if !is_among_flags => Splices::insert(source, end, format!(" {words}")),
            _ if rest.ends_with('\\')
                && (rest == "\\" || !rest.contains(['"', '\'', ';', '|', ')', '>'])) =>
            {
                Splices::lines_after(source, end, &format!("{indent}{words} \\"))
            }
            _ if rest.starts_with('-') => Splices::insert(source, end, format!(" {words}")),
            _ if is_continued(text, start) => Splices::insert(source, end, format!(" \\\n{indent}{words}")),
            _ if rest.starts_with('#') => Splices::lines_after(source, end, &format!("{indent}{words}")),
            _ => Splices::insert(source, end, format!("\n{indent}{words}")),
        }
    }

    fn has_equals(&self) -> bool {
        self.source.text()[self.whole.start..self.value.start].contains('=')
    }
}

fn is_directive(lead: &str) -> bool {
    lead.starts_with('#') && !lead.contains(BLANKS)
}

/// Whether the line before this one ends in a backslash.
fn is_continued(text: &str, at: usize) -> bool {
    let earlier = &text[..line_start(text, at)];
    earlier.ends_with("\\\n") || earlier.ends_with("\\\r\n")
}

/// The same bytes with their quotes, where those make a word of its own and not the value of a variable.
fn as_one_word(text: &str, bytes: Range<usize>) -> Range<usize> {
    let stands_alone = |quoted: &Range<usize>| text[..quoted.start].ends_with([' ', '\t', '\n', '(']);
    values::with_quotes(text, bytes.clone()).filter(stands_alone).unwrap_or(bytes)
}

fn word_end(text: &str, start: usize) -> usize {
    let mut end = start;
    for token in brackets::tokens(text, start) {
        if token.start > end || matches!(&text[token.clone()], ")" | ";" | "&" | "|" | "\"" | "'" | "\\\n") {
            break;
        }
        end = token.end;
    }
    end
}

/// The spellings of a flag with its value.
fn spelled(key: &str, value: &Value, has_equals: bool) -> Vec<String> {
    let name = split(key).1;
    let is_flag = name.starts_with('-');
    let sign = if !is_flag || (has_equals && name.starts_with("--") && value.items().len() == 1) {
        "="
    } else {
        " "
    };
    let value = match value {
        Value::Bool(true) if is_flag => return vec![name.to_owned()],
        Value::List(_) if !is_flag => &format!("[{value}]").into(),
        value => value,
    };
    literal::in_shell(value, "").iter().map(|words| format!("{name}{sign}{words}")).collect()
}

/// The places where an entry's flag is written: in the variable that holds it, and in the command.
fn places(entry: &Entry) -> impl Iterator<Item = Flag<'_>> {
    let in_variable = entry.assigned.iter().filter(|assigned| assigned.text().starts_with(&entry.key));
    in_variable.chain(&entry.span).filter_map(|span| Flag::at(span, entry))
}

pub(super) fn replace(entry: &Entry, value: &Value) -> Vec<Splices> {
    let is_switch = |value: &Value| *value == Value::Bool(true) && split(&entry.key).1.starts_with('-');
    let mut ways = vec![];
    for flag in places(entry) {
        if !is_switch(value) && !is_switch(&entry.value) {
            let old = flag.source.span(flag.value.clone());
            ways.extend(values::in_variable(entry, value));
            ways.extend(values::in_default(&old, entry, value));
            ways.extend(values::in_words(&old, value));
        }
        let whole = spelled(&entry.key, value, flag.has_equals());
        ways.extend(whole.iter().map(|words| Splices::replace(flag.source, flag.whole.clone(), words)));
    }
    ways
}

pub(super) fn remove(entry: &Entry) -> Vec<Splices> {
    // The variable that holds nothing but this flag can go as well, but not the script's own arguments.
    let variable =
        entry.span.as_ref().filter(|span| span.text().starts_with('$') && entry.assigned.is_some());
    let variable = variable.map(|span| Flag {
        source: span.source(),
        whole: as_one_word(span.source().text(), span.bytes()),
        value: span.bytes(),
    });
    places(entry).chain(variable).map(|flag| flag.removal()).collect()
}

/// Adds a flag beside the one that it `replaces`, or else beside the one most like it that the script always gives.
pub(super) fn add(document: &Document, key: &str, value: &Value, replaces: Option<&str>) -> Vec<Splices> {
    let parts = |key: &'_ str| -> Vec<String> {
        key.split(['-', '_', '.', ' ']).filter(|part| !part.is_empty()).map(str::to_owned).collect()
    };
    let own = parts(key);
    let of_one_command = document.entries.iter().rev().filter(|entry| split(&entry.key).0 == split(key).0);
    let mut neighbours: Vec<_> =
        of_one_command.filter_map(|entry| Some((entry, Flag::at(entry.span.as_ref()?, entry)?))).collect();
    let branches = Branches::of(neighbours.iter().map(|(_, flag)| flag.source));
    neighbours.sort_by_cached_key(|(entry, flag)| {
        let shared = parts(&entry.key).iter().filter(|part| own.contains(part)).count();
        (
            Some(entry.key.as_str()) != replaces,
            split(&entry.key).1.is_empty(),
            branches.around(flag),
            Reverse(shared),
        )
    });
    let has_equals =
        neighbours.iter().find(|(_, flag)| !flag.value.is_empty()).is_some_and(|(_, flag)| flag.has_equals());
    let program = document.span.as_ref().map(|span| Flag {
        source: span.source(),
        whole: as_one_word(span.source().text(), span.bytes()),
        value: 0..0,
    });
    let spellings = spelled(key, value, has_equals);
    let flags = neighbours.into_iter().take(MOST_NEIGHBOURS).map(|(_, flag)| flag).chain(program);
    flags.flat_map(|flag| spellings.iter().map(move |words| flag.followed_by(words))).collect()
}

/// Where a branch opens and closes.
type Extent = (usize, usize);

/// Where each `if` and `case` of some scripts opens and closes, going by the first word of each line.
struct Branches<'s>(Vec<(&'s Arc<Source>, Vec<Extent>)>);

impl<'s> Branches<'s> {
    fn of(sources: impl Iterator<Item = &'s Arc<Source>>) -> Self {
        let mut all = Self(vec![]);
        for source in sources {
            if all.0.iter().any(|(held, _)| Arc::ptr_eq(held, source)) {
                continue;
            }
            let (mut at, mut depth) = (0, 0_usize);
            let depths = source.text().split_inclusive('\n').map(|line| {
                let words: Vec<_> =
                    line.split([' ', '\t', ';', '\r', '\n']).filter(|word| !word.is_empty()).collect();
                let inside = depth + usize::from(matches!(words.first(), Some(&("if" | "case"))));
                depth = inside.saturating_sub(matches!(words.last(), Some(&("fi" | "esac"))).into());
                at += line.len();
                (at, inside + usize::from(line.contains("&&") || line.contains("||")))
            });
            all.0.push((source, depths.collect()));
        }
        all
    }

    /// How many branches lie around a flag.
    fn around(&self, flag: &Flag<'_>) -> usize {
        let lines =
            self.0.iter().find(|(source, _)| Arc::ptr_eq(source, flag.source)).map(|(_, lines)| lines);
        let line =
            lines.and_then(|lines| lines.get(lines.partition_point(|(end, _)| *end <= flag.whole.start)));
        line.map_or(0, |(_, depth)| *depth)
    }
}

/// A new value for an exported variable.
pub(super) fn replace_variable(entry: &Entry, value: &Value) -> Vec<Splices> {
    let value = &value.to_string().into();
    let in_place = entry.span.iter().flat_map(|span| values::in_words(span, value));
    values::in_variable(entry, value).into_iter().chain(in_place).collect()
}

/// Removes `export NAME=value`, or the `NAME=value` before a command.
pub(super) fn remove_variable(entry: &Entry) -> Vec<Splices> {
    let Some(span) = &entry.span else { return vec![] };
    let (source, text) = (span.source(), span.source().text());
    let Some(column) = before(text, span.bytes().start).rfind(&format!("{}=", entry.key)) else {
        return vec![];
    };
    let word = line_start(text, span.bytes().start) + column;
    let end = word_end(text, word);
    let is_alone = matches!(after(text, end).chars().next(), None | Some('#' | ';'));
    let export = text[..word].trim_end_matches(BLANKS).strip_suffix("export").filter(|_| is_alone);
    let whole = export.map_or(word, str::len)..end;
    // A branch cannot be left empty, and an earlier line may export the variable too.
    let unset = Splices::replace(source, whole.clone(), format!("unset {}", entry.key));
    vec![Flag { source, whole, value: end..end }.removal(), unset]
}

/// Exports a variable after the script's other exports, before its command, or else before all its commands.
pub(super) fn add_variable(document: &Document, key: &str, value: &Value, command: &Span) -> Vec<Splices> {
    let (source, text) = (command.source(), command.source().text());
    let words = literal::in_shell(&value.to_string().into(), "");
    let line = format!("export {key}={}", words.first().map_or("", String::as_str));
    let spans = document.entries.iter().filter_map(|entry| entry.span.as_ref());
    let exports = spans.filter(|span| Arc::ptr_eq(span.source(), source)).map(|span| span.bytes().end);
    let is_plain = |&at: &usize| before(text, at).starts_with("export ") && !after(text, at).ends_with('\\');
    let after_exports = exports.filter(is_plain).max().map(|at| Splices::lines_after(source, at, &line));
    let mut start = command.bytes().start;
    while is_continued(text, start) {
        start = line_start(text, start) - 1;
    }
    let mut first = 0;
    while first < text.len() && matches!(after(text, first).chars().next(), None | Some('#')) {
        first = skip(text, line_end(text, first), &['\r', '\n']);
    }
    let starts = [start, first].into_iter().filter(|&at| at == start || starts_line(text, at));
    after_exports.into_iter().chain(starts.map(|at| Splices::line_before(source, at, &line))).collect()
}
