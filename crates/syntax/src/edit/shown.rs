//! An edit in the few words that a report has room for.

use std::sync::Arc;

use pipeplan_diagnostics::Source;

use super::splice::{BLANKS, Splices, line_end, line_start, skip_back};

/// A longer line is cut down to the words around the edit.
const LONGEST_LINE: usize = 72;

/// Where the edit is, in the text before it.
pub fn place(splices: &Splices) -> usize {
    let Some((bytes, _)) = splices.parts.first() else { return 0 };
    let gone = &splices.source.text()[bytes.clone()];
    bytes.start + gone.find(|c: char| !is_layout(c)).unwrap_or(0)
}

/// How the place reads in `edited`, and the text that went. Both have their secrets masked.
pub fn shown(splices: &Splices, edited: &Arc<Source>) -> (Option<String>, Option<String>) {
    let Some(main @ (bytes, new)) = splices.parts.first() else { return (None, None) };
    let earlier = splices.in_order().into_iter().take_while(|part| !std::ptr::eq(*part, main));
    let start = earlier.fold(bytes.start, |start, (bytes, new)| start + new.len() - bytes.len());
    let (text, end) = (edited.shown(), start + new.len());
    let was =
        plain(&splices.source.shown()[bytes.clone()]).map(|was| match was.char_indices().nth(LONGEST_LINE) {
            Some((end, _)) => format!("{}...", &was[..end]),
            None => was,
        });
    if was.is_none() || new.is_empty() {
        return (plain(&text[start..end]), was);
    }
    let line = &text[line_start(text, start)..line_end(text, end)];
    if line.trim().len() <= LONGEST_LINE && line.matches("--").count() <= 1 {
        return (plain(line), was);
    }
    let word_start = |at: usize| text[..at].trim_end_matches(|c: char| !c.is_whitespace()).len();
    let mut from = word_start(start);
    let is_value =
        !new.starts_with("--") && !text[from..start].contains('=') && !text[..start].ends_with(':');
    for _ in 0..usize::from(is_value) + usize::from(text[..from].ends_with("= ")) {
        from = word_start(skip_back(text, from, &BLANKS));
    }
    let to = text[end..].find(char::is_whitespace).map_or(text.len(), |length| end + length);
    (plain(&text[from..to]), was)
}

fn is_layout(c: char) -> bool {
    c.is_whitespace() || c == '\\' || c == ','
}

/// The words on one line.
fn plain(text: &str) -> Option<String> {
    let words = text.trim_matches(is_layout).split_whitespace().filter(|word| *word != "\\");
    Some(words.collect::<Vec<_>>().join(" ")).filter(|words| !words.is_empty())
}
