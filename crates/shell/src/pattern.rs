//! Matching: `case`, `[[ a == b* ]]`, `=~`, `${NAME%pattern}` and `${NAME/pattern/text}`.

use std::ops::Range;

use regex_lite::{Regex, RegexBuilder};

use crate::assign::Assignment;
use crate::expand::Part;
use crate::limits::{Result, STEP};
use crate::pieces::Quoting;
use crate::regex::{finds_longest, from_glob, from_posix};
use crate::shell::Shell;
use crate::status::Truth;
use crate::syntax::closing;
use crate::text::Text;
use crate::unknown::Known;

impl Shell<'_> {
    /// Expands a word into a pattern, with a backslash before each of the `special` characters that is quoted.
    fn pattern(&mut self, word: &Text, special: &str) -> Result<Known<String>> {
        let mut pattern = String::new();
        for part in self.parts(word, Quoting::None)? {
            let Some(text) = part.text().known() else { return Ok(Err(self.unevaluated(part.text()))) };
            for character in text.chars() {
                pattern
                    .extend((matches!(part, Part::Quoted(_)) && special.contains(character)).then_some('\\'));
                pattern.push(character);
            }
        }
        self.budget.spend(pattern.len().saturating_mul(1 + pattern.len() / 64))?;
        Ok(Ok(pattern))
    }

    /// Compiles an expression and pays for one search of `subject`.
    pub(crate) fn compile(&mut self, expression: &str, subject: &Text) -> Result<Known<Regex>> {
        let repeats = if expression.contains('{') { 64 } else { 1 };
        self.budget.spend(STEP + (subject.len() + 16).saturating_mul(2 + repeats * expression.len() / 2))?;
        let regex = RegexBuilder::new(expression).dot_matches_new_line(true).size_limit(1 << 16).build();
        Ok(regex.map_err(|_| self.unsupported(expression)))
    }

    /// What starts an expression that `nocasematch` applies to.
    fn case_flag(&self) -> Known<&'static str> {
        match self.option("nocasematch") {
            Truth::Known(ignores_case) => Ok(if ignores_case { "(?i)" } else { "" }),
            Truth::Unknown(cause) => Err(cause),
        }
    }

    fn glob(&mut self, word: &Text, star: &str) -> Result<Known<String>> {
        let glob = self.pattern(word, "\\*?[]!^-(")?;
        Ok(glob.and_then(|glob| from_glob(&glob, star).ok_or_else(|| self.unevaluated(word))))
    }

    fn compile_known(&mut self, expression: Known<String>, subject: &Text) -> Result<Known<Regex>> {
        expression.map_or_else(|cause| Ok(Err(cause)), |expression| self.compile(&expression, subject))
    }

    pub(crate) fn matches(&mut self, subject: &Text, pattern: &Text) -> Result<Truth> {
        if pattern.as_str() == "*" {
            return Ok(Truth::Known(true));
        }
        let expression =
            self.glob(pattern, ".*")?.and_then(|glob| Ok(format!("{}^{glob}$", self.case_flag()?)));
        Ok(match self.compile_known(expression, subject)? {
            Ok(regex) => Truth::of(&[subject], || regex.is_match(subject.as_str())),
            Err(cause) => Truth::Unknown(cause),
        })
    }

    /// `=~`, which sets `BASH_REMATCH`.
    pub(crate) fn search(&mut self, subject: &Text, word: &Text) -> Result<Truth> {
        let expression = self.pattern(word, "\\.*+?[](){}|^$")?.and_then(|pattern| {
            let expression = from_posix(&pattern, true).ok_or_else(|| self.unevaluated(word))?;
            Ok(self.case_flag()?.to_owned() + &expression)
        });
        let regex = match (self.compile_known(expression, subject)?, subject.cause().cloned()) {
            (Ok(regex), None) => regex,
            (Err(cause), _) | (_, Some(cause)) => {
                return self.forget("BASH_REMATCH", &cause).map(|()| Truth::Unknown(cause));
            }
        };
        let groups = regex.captures(subject.as_str());
        let texts = groups.iter().flat_map(|groups| groups.iter());
        let texts = texts.map(|group| subject.slice(group.map_or(0..0, |group| group.range())));
        match groups.is_none() || finds_longest(regex.as_str()) {
            true => self.assign(Assignment::list("BASH_REMATCH", texts.collect()))?,
            false => self.forget("BASH_REMATCH", &self.unevaluated(word))?,
        }
        Ok(Truth::Known(groups.is_some()))
    }

    /// `#pattern`, `##pattern`, `%pattern` and `%%pattern`.
    pub(crate) fn trim(&mut self, text: &Text, operation: &Text) -> Result<Text> {
        let (length, star, before, after) = match operation.as_str().as_bytes() {
            [b'#', b'#', ..] => (2, ".*", "^", ""),
            [b'#', ..] => (1, ".*?", "^", ""),
            [b'%', b'%', ..] => (2, ".*", "^.*?", "$"),
            _ => (1, ".*", "^.*", "$"),
        };
        let expression =
            self.glob(&operation.tail(length), star)?.map(|glob| format!("{before}({glob}){after}"));
        let regex = match (self.compile_known(expression, text)?, text.cause().cloned()) {
            (Ok(regex), None) => regex,
            (Err(cause), _) | (_, Some(cause)) => return Ok(Text::hole(cause)),
        };
        let found = regex.captures(text.as_str()).and_then(|groups| groups.get(1));
        self.spliced(text, found.map(|found| (found.range(), Text::default())))
    }

    /// `pattern/text`, with `/`, `#` or `%` in front.
    pub(crate) fn replace(&mut self, text: &Text, operation: &Text) -> Result<Text> {
        let (length, before, after, count) = match operation.as_str().bytes().next() {
            Some(b'/') => (1, "", "", usize::MAX),
            Some(b'#') => (1, "^", "", 1),
            Some(b'%') => (1, "", "$", 1),
            _ => (0, "", "", 1),
        };
        // After `//`, a third slash belongs to the pattern.
        let start = length + usize::from(operation.as_str().starts_with("//"));
        let slash = start + closing(&operation.as_str()[start..], b'/');
        let glob = self.glob(&operation.slice(length..slash), ".*")?;
        let mut replacement = Text::default();
        for part in self.parts(&operation.tail(slash + 1), Quoting::None)? {
            // Since bash 5.2, these stand for the match and protect it.
            let is_special = !matches!(part, Part::Quoted(_)) && part.text().as_str().contains(['&', '\\']);
            let text = if is_special { &Text::hole(self.unevaluated(operation)) } else { part.text() };
            self.budget.append(&mut replacement, text)?;
        }
        if glob.as_deref() == Ok("") && before.is_empty() && after.is_empty() {
            return Ok(text.clone());
        }
        let expression = glob.and_then(|glob| Ok(format!("{}{before}{glob}{after}", self.case_flag()?)));
        let regex = match self.compile_known(expression, text)? {
            Ok(regex)
                if text.known().is_some() || !(text.is_hole() || regex.as_str().contains(['.', '['])) =>
            {
                regex
            }
            Ok(_) => return Ok(Text::hole(self.unevaluated(text))),
            Err(cause) => return Ok(Text::hole(cause)),
        };
        let found =
            regex.find_iter(text.as_str()).filter(|found| !found.is_empty() || count == 1 || text.is_empty());
        self.spliced(text, found.take(count).map(|found| (found.range(), replacement.clone())))
    }

    /// Replaces ascending ranges of `text`. An unknown part is never edited away.
    pub(crate) fn spliced(
        &mut self,
        text: &Text,
        edits: impl IntoIterator<Item = (Range<usize>, Text)>,
    ) -> Result<Text> {
        let (mut edited, mut done) = (Text::default(), 0);
        for (range, replacement) in edits {
            // Each search may have run on to the end of the text.
            self.budget.spend(text.len().saturating_sub(done) / 8)?;
            self.budget.append(&mut edited, &text.slice(done..range.start))?;
            let unknown = text.slice(range.clone()).cause().cloned().map(Text::hole);
            self.budget.append(&mut edited, unknown.as_ref().unwrap_or(&replacement))?;
            done = range.end;
        }
        self.budget.append(&mut edited, &text.tail(done))?;
        Ok(edited)
    }
}
