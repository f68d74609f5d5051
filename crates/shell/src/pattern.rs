//! Shell patterns: `case`, `[[ a == b* ]]`, `${NAME%pattern}` and `${NAME/pattern/text}`.

use std::ops::Range;
use std::sync::Arc;

use regex_lite::{Regex, RegexBuilder, escape};

use crate::expand::Part;
use crate::limits::{Result, STEP};
use crate::pieces::{Quoting, closing};
use crate::shell::Shell;
use crate::state::Truth;
use crate::text::Text;
use crate::unknown::Unknown;

/// A value, or why there is none.
pub(crate) type Known<T> = std::result::Result<T, Arc<Unknown>>;

impl Shell<'_> {
    /// Expands a word into a regular expression: `translate` takes its unquoted parts.
    pub(crate) fn expression(
        &mut self,
        word: &Text,
        translate: impl Fn(&str) -> Option<String>,
    ) -> Result<Known<String>> {
        let mut expression = String::new();
        for part in self.parts(word, Quoting::None)? {
            let (text, translated) = match &part {
                Part::Literal(text) | Part::Loose(text) => (text, text.known().and_then(&translate)),
                Part::Quoted(text) => (text, text.known().map(escape)),
                Part::Gap => (word, Some(" ".to_owned())),
            };
            match translated {
                Some(translated) => expression += &translated,
                None => return Ok(Err(self.unevaluated(text))),
            }
        }
        Ok(Ok(expression))
    }

    /// Compiles an expression and pays for one search of `subject`.
    pub(crate) fn compile(&mut self, expression: &str, subject: &Text) -> Result<Known<Regex>> {
        let repeats = if expression.contains('{') { 64 } else { 1 };
        self.budget.spend(STEP + (subject.len() + 16).saturating_mul(1 + repeats * expression.len() / 4))?;
        let regex = RegexBuilder::new(expression).dot_matches_new_line(true).size_limit(1 << 16).build();
        Ok(regex.map_err(|_| self.unevaluated(&Text::plain(expression))))
    }

    fn glob(&mut self, subject: &Text, word: &Text, star: &str, around: [&str; 2]) -> Result<Known<Regex>> {
        match self.expression(word, |glob| translate(glob, star))? {
            Ok(expression) => self.compile(&format!("{}({expression}){}", around[0], around[1]), subject),
            Err(cause) => Ok(Err(cause)),
        }
    }

    pub(crate) fn matches(&mut self, subject: &Text, pattern: &Text) -> Result<Truth> {
        if pattern.as_str() == "*" {
            return Ok(Truth::Known(true));
        }
        Ok(match self.glob(subject, pattern, ".*", ["^", "$"])? {
            Ok(regex) => Truth::of(&[subject], || regex.is_match(subject.as_str())),
            Err(cause) => Truth::Unknown(cause),
        })
    }

    /// `#pattern`, `##pattern`, `%pattern` and `%%pattern`.
    pub(crate) fn trim(&mut self, text: &Text, operation: &Text) -> Result<Text> {
        let (length, star, around) = match operation.as_str().as_bytes() {
            [b'#', b'#', ..] => (2, ".*", ["^", ""]),
            [b'#', ..] => (1, ".*?", ["^", ""]),
            [b'%', b'%', ..] => (2, ".*", ["^.*?", "$"]),
            _ => (1, ".*", ["^.*", "$"]),
        };
        let regex = self.glob(text, &operation.tail(length), star, around)?;
        let regex = match (&regex, text.cause()) {
            (Ok(regex), None) => regex,
            (Err(cause), _) | (_, Some(cause)) => return Ok(Text::hole(cause.clone())),
        };
        let found = regex.captures(text.as_str()).and_then(|groups| groups.get(1));
        self.spliced(text, found.map(|found| (found.range(), Text::default())))
    }

    /// `pattern/text`, with `/`, `#` or `%` in front.
    pub(crate) fn replace(&mut self, text: &Text, operation: &Text) -> Result<Text> {
        let (length, around, count) = match operation.as_str().bytes().next() {
            Some(b'/') => (1, ["", ""], usize::MAX),
            Some(b'#') => (1, ["^", ""], 1),
            Some(b'%') => (1, ["", "$"], 1),
            _ => (0, ["", ""], 1),
        };
        let slash = length + closing(&operation.as_str()[length..], b'/');
        let replacement = self.expand_text(&operation.tail(slash + 1))?;
        let pattern = operation.slice(length..slash);
        let regex = match self.glob(text, &pattern, ".*", around)? {
            Ok(regex)
                if !text.is_hole() && (text.known().is_some() || !regex.as_str().contains(['.', '['])) =>
            {
                regex
            }
            Ok(_) => return Ok(Text::hole(self.unevaluated(text))),
            Err(cause) => return Ok(Text::hole(cause)),
        };
        let found =
            regex.find_iter(text.as_str()).filter(|found| count == 1 || !found.is_empty()).take(count);
        self.spliced(text, found.map(|found| (found.range(), replacement.clone())))
    }

    /// Replaces ascending ranges of `text`.
    pub(crate) fn spliced(
        &mut self,
        text: &Text,
        edits: impl IntoIterator<Item = (Range<usize>, Text)>,
    ) -> Result<Text> {
        let (mut edited, mut done) = (Text::default(), 0);
        for (range, replacement) in edits {
            // Each search may have run on to the end of the text.
            self.budget.spend(text.len().saturating_sub(done) / 16)?;
            self.budget.append(&mut edited, &text.slice(done..range.start))?;
            self.budget.append(&mut edited, &replacement)?;
            done = range.end;
        }
        self.budget.append(&mut edited, &text.tail(done))?;
        Ok(edited)
    }
}

/// `None` for an extended pattern such as `@(a|b)`.
fn translate(glob: &str, star: &str) -> Option<String> {
    if ["@(", "!(", "?(", "+(", "*("].iter().any(|extended| glob.contains(extended)) {
        return None;
    }
    let mut expression = String::new();
    let mut rest = glob;
    let last_bracket = glob.rfind(']').map_or(usize::MAX, |at| glob.len() - at);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '*' => expression += star,
            '?' => expression += ".",
            '[' if rest.len() > last_bracket => {
                let end = rest.find(']')?;
                let end = end + usize::from(rest[..end].ends_with(':') && rest[end + 1..].starts_with(']'));
                let class = &rest[..end];
                expression +=
                    &class.strip_prefix('!').map_or(format!("[{class}]"), |class| format!("[^{class}]"));
                rest = &rest[end + 1..];
            }
            other => expression += &escape(other.encode_utf8(&mut [0; 4])),
        }
    }
    Some(expression)
}
