//! Cuts long lines down to what lies around their labels. A row of a schedule file may have thousands of cells.

use std::ops::Range;

use pipeplan_diagnostics::Span;

/// Places that are further apart than this many columns do not fit side by side on a screen.
const SPREAD: usize = 100;

/// A longer line is never handed to the renderer, whose time and memory grow with it.
const LONGEST_LINE: usize = 4096;

/// The bytes that are kept on either side of a place.
const MARGIN: usize = 24;

/// The most bytes of one place that are underlined.
const LONGEST_MARK: usize = 48;

const ELLIPSIS: &str = "...";

/// A stretch of one line.
pub(super) struct Excerpt {
    pub(super) line: usize,
    pub(super) text: String,
    /// The index of each span in it, with its bytes in `text`.
    pub(super) marks: Vec<(usize, Range<usize>)>,
}

/// The stretches that show these spans of one source. `None` if their whole lines will do.
pub(super) fn of(spans: &[&Span]) -> Option<Vec<Excerpt>> {
    let source = spans.first()?.source();
    let (text, boundary) = (source.shown(), |at| source.span(at..at).bytes().start);
    let mut places: Vec<_> = spans.iter().map(|span| line_of(text, span.bytes().start)).enumerate().collect();
    let columns = || places.iter().map(|(index, line)| spans[*index].bytes().start - line.start);
    if columns().max()? - columns().min()? <= SPREAD
        && places.iter().all(|(_, line)| line.len() <= LONGEST_LINE)
    {
        return None;
    }
    let start = |index: usize| spans[index].bytes().start;
    places.sort_by_key(|&(index, _)| start(index));
    let (mut excerpts, mut rest) = (Vec::new(), places.as_slice());
    while let Some((first, line)) = rest.first() {
        let is_near = |(index, other): &&(usize, Range<usize>)| {
            other == line && start(*index) - start(*first) <= 2 * MARGIN
        };
        let (near, later) = rest.split_at(rest.iter().take_while(is_near).count());
        let end =
            |index: usize| boundary(spans[index].bytes().end.min(line.end).min(start(index) + LONGEST_MARK));
        let from = boundary(start(*first).saturating_sub(MARGIN).max(line.start));
        let to = boundary((near.iter().map(|&(index, _)| end(index)).max()? + MARGIN).min(line.end));
        let [before, after] =
            [from > line.start, to < line.end].map(|is_cut| if is_cut { ELLIPSIS } else { "" });
        let shown = |at: usize| at - from + before.len();
        excerpts.push(Excerpt {
            line: spans[*first].position().0,
            text: format!("{before}{}{after}", &text[from..to]),
            marks: near.iter().map(|&(index, _)| (index, shown(start(index))..shown(end(index)))).collect(),
        });
        rest = later;
    }
    Some(excerpts)
}

fn line_of(text: &str, at: usize) -> Range<usize> {
    text[..at].rfind('\n').map_or(0, |end| end + 1)..text[at..].find('\n').map_or(text.len(), |end| at + end)
}

/// The source of these spans with only the lines on which they start or end. The renderer would print others between
/// them, which may hold anything. Offsets stay as they are.
pub(super) fn labelled_lines(spans: &[&Span]) -> String {
    let Some(text) = spans.first().map(|span| span.source().shown()) else { return String::new() };
    let ends: Vec<usize> = spans.iter().flat_map(|span| [span.bytes().start, span.bytes().end]).collect();
    let (mut kept, last) = (String::new(), ends.iter().copied().max().unwrap_or(0));
    for line in text.split_inclusive('\n') {
        let (bytes, content) = (kept.len()..kept.len() + line.len(), line.trim_end_matches('\n').len());
        if bytes.start > last {
            break;
        }
        match ends.iter().any(|&end| (bytes.start..=bytes.start + content).contains(&end)) {
            true => kept += line,
            false => kept.extend(ELLIPSIS.chars().chain(std::iter::repeat(' ')).take(content).chain(['\n'])),
        }
    }
    kept
}
