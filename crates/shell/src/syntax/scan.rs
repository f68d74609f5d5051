//! Finds where blanks, words, quotes, expansions and heredocs end.

use super::parser::{Heredoc, Parsed, Parser, Problem};
use crate::text::Text;

pub(super) fn ends_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}

impl Parser<'_> {
    /// Skips blanks, joined line ends and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
        if self.rest().starts_with(b"#") {
            self.at += self.line_length();
        }
    }

    /// Skips line ends too, with the heredocs that follow them.
    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        while self.take_line_end()? {}
        Ok(())
    }

    pub(super) fn take_line_end(&mut self) -> Parsed<bool> {
        self.skip_blanks();
        let found = self.take("\n");
        if found || self.rest().is_empty() {
            for heredoc in std::mem::take(&mut self.heredocs) {
                self.heredoc_body(&heredoc)?;
            }
        }
        Ok(found)
    }

    fn line_length(&self) -> usize {
        self.rest().iter().position(|byte| *byte == b'\n').unwrap_or(self.rest().len())
    }

    fn heredoc_body(&mut self, heredoc: &Heredoc) -> Parsed<()> {
        let (mut body, mut done, mut is_joined) = (Text::default(), self.at, false);
        while !self.rest().is_empty() {
            while heredoc.strips_tabs && !is_joined && self.rest().starts_with(b"\t") {
                body.push(&self.slice(done..self.at));
                self.at += 1;
                done = self.at;
            }
            let line = &self.rest()[..self.line_length()];
            let after_tag = line.strip_prefix(heredoc.tag.as_bytes()).filter(|_| !is_joined);
            if after_tag.is_some_and(|rest| rest.is_empty() || (self.in_substitution && rest[0] == b')')) {
                body.push(&self.slice(done..self.at));
                heredoc.body.get_or_init(|| body);
                self.at += heredoc.tag.len();
                self.take("\n");
                return Ok(());
            }
            let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
            is_joined = heredoc.joins_lines && backslashes % 2 == 1;
            self.advance(line.len() + 1)?;
        }
        let what = format!("no line holds {} alone, without spaces, to end its heredoc", heredoc.tag);
        Err(Problem::Syntax(what, self.at))
    }

    /// Whether `keyword` comes next as a word of its own.
    pub(super) fn is_at(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let Some(mut after) = self.rest().strip_prefix(keyword.as_bytes()) else { return false };
        while let Some(joined) = after.strip_prefix(b"\\\n") {
            after = joined;
        }
        after.first().is_none_or(|byte| ends_word(*byte))
    }

    pub(super) fn take_keyword(&mut self, keyword: &str) -> bool {
        self.is_at(keyword) && self.take(keyword)
    }

    pub(super) fn expect(&mut self, keyword: &str) -> Parsed<()> {
        let found = if keyword == ")" { self.take(keyword) } else { self.take_keyword(keyword) };
        if found { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn is_at_word(&mut self) -> bool {
        self.skip_blanks();
        matches!(self.rest(), [b'<' | b'>', b'(', ..])
            || self.rest().first().is_some_and(|byte| !ends_word(*byte))
    }

    pub(super) fn word(&mut self) -> Parsed<Text> {
        if !self.is_at_word() {
            return Err(self.unexpected());
        }
        self.scanned(|parser| parser.skip_word(b""))
    }

    /// The text that `skip` passes over, with its lines joined.
    pub(super) fn scanned(&mut self, skip: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<Text> {
        let (mut done, mut text) = (self.at, Text::default());
        self.joins.clear();
        skip(self)?;
        for join in std::mem::take(&mut self.joins) {
            text.push(&self.slice(done..join));
            done = join + 2;
        }
        text.push(&self.slice(done..self.at));
        Ok(text)
    }

    /// `also` are operators that are part of this word.
    pub(super) fn skip_word(&mut self, also: &[u8]) -> Parsed<()> {
        loop {
            match self.rest() {
                [b'<' | b'>', b'(', ..] => drop(self.skip_enclosure()?),
                [b'?' | b'*' | b'+' | b'@' | b'!', b'(', ..] => self.skip_bracket(2, b')')?,
                [b'(', ..] if also.contains(&b'(') => self.skip_bracket(1, b')')?,
                [byte, ..] if also.contains(byte) || !ends_word(*byte) => self.skip_one()?,
                _ => return Ok(()),
            }
        }
    }

    /// Passes one character, or the quote or expansion that it opens.
    fn skip_one(&mut self) -> Parsed<()> {
        match self.rest() {
            [b'\\', b'\n', ..] => {
                self.joins.push(self.at);
                self.advance(2)
            }
            [b'\\', ..] | [b'$', b'$', ..] => self.advance(2),
            [b'<' | b'>', ..] => self.advance(1),
            _ if self.skip_enclosure()? => Ok(()),
            _ => self.advance(1),
        }
    }

    /// Passes the quote or expansion that starts here, if one does.
    pub(super) fn skip_enclosure(&mut self) -> Parsed<bool> {
        match self.rest() {
            [b'\'', ..] => self.skip_quote(1, b'\'', false),
            [b'$', b'\'', ..] => self.skip_quote(2, b'\'', true),
            [b'`', ..] => self.skip_quote(1, b'`', true),
            [b'"', ..] => self.skip_bracket(1, b'"'),
            [b'$', b'(', b'(', ..] => self.skip_bracket(2, b')'),
            [b'$' | b'<' | b'>', b'(', ..] => self.nested(Self::skip_commands),
            [b'$', b'{', ..] => self.skip_bracket(2, b'}'),
            [b'$', b'[', ..] => self.skip_bracket(2, b']'),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn skip_quote(&mut self, open: usize, closer: u8, has_escapes: bool) -> Parsed<()> {
        let start = self.at;
        self.advance(open)?;
        while let Some(&byte) = self.rest().first() {
            self.advance(if byte == b'\\' && has_escapes { 2 } else { 1 })?;
            if byte == closer {
                return Ok(());
            }
        }
        Err(not_closed(closer, start))
    }

    pub(super) fn skip_bracket(&mut self, open: usize, closer: u8) -> Parsed<()> {
        let start = self.at;
        self.advance(open)?;
        self.nested(|parser| parser.skip_to(closer))?;
        if self.rest().is_empty() { Err(not_closed(closer, start)) } else { self.advance(1) }
    }

    /// Stops on `closer`, or at the end.
    pub(super) fn skip_to(&mut self, closer: u8) -> Parsed<()> {
        loop {
            match (self.rest(), closer) {
                ([], _) => return Ok(()),
                ([byte, ..], _) if *byte == closer => return Ok(()),
                ([b'\'', ..] | [b'$', b'\'', ..], b'"') => self.advance(1)?,
                ([b'(', ..], b')' | b':' | b';') => self.skip_bracket(1, b')')?,
                ([b'[', ..], b']') => self.skip_bracket(1, b']')?,
                _ => self.skip_one()?,
            }
        }
    }

    /// Only the grammar can tell which `)` closes a `$(`, because of `case`, comments and heredocs.
    fn skip_commands(&mut self) -> Parsed<()> {
        let start = self.at;
        let (depth, steps_left) = (self.depth, self.steps_left);
        let mut inner =
            Parser { at: start + 2, depth, steps_left, in_substitution: true, ..Parser::new(self.source) };
        inner.list()?;
        (self.at, self.steps_left) = (inner.at, inner.steps_left);
        match self.rest() {
            [] => Err(not_closed(b')', start)),
            _ => self.expect(")"),
        }
    }
}

fn not_closed(closer: u8, at: usize) -> Problem {
    let what = if b"'\"`".contains(&closer) { "quote" } else { "bracket" };
    Problem::Syntax(format!("this {what} is not closed"), at)
}

/// The offset of the first `closer` outside quotes and nested brackets, or the length of the text.
pub(crate) fn closing(text: &str, closer: u8) -> usize {
    let mut parser = Parser::new(text);
    parser.skip_to(closer).map_or(text.len(), |()| parser.at)
}
