//! Prepares a file's text for the parser.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::disk::File;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// A file's text without its carriage returns.
pub(crate) fn clean(file: &File) -> Text {
    let whole = Text::verbatim(&file.text, file.id, 0);
    let mut text = Text::default();
    for (index, part) in whole.as_str().split("\r\n").enumerate() {
        let part = whole.part(part);
        text = text.followed_by(if index > 0 { "\n" } else { "" });
        text.push(&part);
    }
    text
}

/// Replaces each `<path to data>`, which bash would take for two redirections, with a hole.
pub(crate) fn without_placeholders(text: &Text) -> Text {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^<[A-Za-z/][\w ./,:=+-]*>").expect("a valid pattern"));
    let source = text.as_str();
    let (mut result, mut done) = (Text::default(), 0);
    for (start, _) in source.match_indices('<') {
        let window = source[start..].char_indices().take_while(|(_, c)| *c != '\n').take(120).last();
        let line = &source[start..start + window.map_or(0, |(at, c)| at + c.len_utf8())];
        let Some(found) = PLACEHOLDER.find(line).map(|found| found.as_str()) else { continue };
        let redirects = [" >", " 1>", " 2>"].iter().any(|end| found.ends_with(end));
        let is_sed_pattern = ["'s", "\"s", " s", ";s"].iter().any(|command| {
            source[..start].strip_suffix(['/', '|', '#']).is_some_and(|before| before.ends_with(command))
        });
        if !redirects && !is_sed_pattern && !source[..start].ends_with('<') {
            let cause = Cause::Placeholder(found[1..found.len() - 1].to_owned());
            result.push(&text.slice(done..start));
            result.push(&Text::hole(Unknown::new(cause, text.part(found).span())));
            done = start + found.len();
        }
    }
    result.push(&text.tail(done));
    result
}
