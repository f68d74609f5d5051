//! Lists, pipelines, simple commands and redirections.

use std::rc::Rc;

use super::parser::{Heredoc, Parsed, Parser};
use super::tree::{Chain, Command, Form, List, Pipeline, Redirect, Target, Word};
use crate::text::Text;

const ENDS_LIST: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Commands that take `NAME=(...)` as an argument.
const TAKE_ARRAYS: [&str; 7] = ["declare", "typeset", "local", "export", "readonly", "eval", "let"];

impl Parser<'_> {
    pub(super) fn lines(&mut self) -> Parsed<Vec<List>> {
        let mut lines = vec![];
        self.skip_lines()?;
        while !self.rest().is_empty() {
            let mut line = vec![self.chain()?];
            while !self.take_line_end()? && !self.rest().is_empty() {
                line.push(self.chain()?);
            }
            lines.push(line);
            self.skip_lines()?;
        }
        Ok(lines)
    }

    /// The commands up to a closing keyword or bracket.
    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = vec![];
        loop {
            self.skip_lines()?;
            if self.is_at_list_end() {
                return Ok(list);
            }
            list.push(self.chain()?);
        }
    }

    fn is_at_list_end(&mut self) -> bool {
        ENDS_LIST.iter().any(|keyword| self.is_at(keyword))
            || matches!(self.rest(), [] | [b')', ..] | [b';', b';' | b'&', ..])
    }

    /// With the `;` or `&` that ends it.
    fn chain(&mut self) -> Parsed<Chain> {
        let (first, mut rest) = (self.pipeline()?, vec![]);
        while let Some(operator) = ["&&", "||"].into_iter().find(|operator| self.take(operator)) {
            self.skip_lines()?;
            rest.push((operator == "&&", self.pipeline()?));
        }
        let in_background = self.take("&");
        if in_background || self.is_at_list_end() || self.take(";") || self.rest().starts_with(b"\n") {
            Ok(Chain { first, rest, in_background })
        } else {
            Err(self.unexpected())
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut negated = false;
        while let Some(keyword) = ["!", "time"].into_iter().find(|keyword| self.take_keyword(keyword)) {
            negated ^= keyword == "!";
            self.take_keyword("-p");
        }
        let mut commands = vec![];
        loop {
            let mut command = self.command()?;
            let goes_on = !self.rest().starts_with(b"||") && self.take("|");
            command.redirects.extend((goes_on && self.take("&")).then(Redirect::errors_to_output));
            commands.push(command);
            if !goes_on {
                return Ok(Pipeline { negated, commands });
            }
            self.skip_lines()?;
        }
    }

    /// Stops at the operator or keyword that follows.
    pub(super) fn command(&mut self) -> Parsed<Command> {
        if self.is_at_list_end() {
            return Err(self.unexpected());
        }
        let Some(form) = self.nested(Self::compound)? else { return self.simple() };
        let mut redirects = vec![];
        while self.redirect(&mut redirects)? {}
        Ok(Command { form, redirects })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (vec![], vec![], vec![]);
        let mut takes_arrays = true;
        loop {
            if self.redirect(&mut redirects)? {
                continue;
            } else if !self.is_at_word() {
                break;
            }
            let assignment = if takes_arrays { self.assignment()? } else { None };
            match assignment {
                Some(word) if words.is_empty() => assignments.push(word),
                Some(word) => words.push(word),
                None => {
                    takes_arrays &= !words.is_empty() || TAKE_ARRAYS.iter().any(|name| self.is_at(name));
                    words.push(Word { text: self.word()?, elements: None });
                }
            }
        }
        let form = match (words.as_mut_slice(), assignments.is_empty() && redirects.is_empty()) {
            ([], true) => return Err(self.unexpected()),
            ([name], true) if self.rest().starts_with(b"(") => {
                self.function(std::mem::take(&mut name.text))?
            }
            _ => Box::new(Form::Simple { assignments, words }),
        };
        Ok(Command { form, redirects })
    }

    /// What follows a function's name.
    pub(super) fn function(&mut self, name: Text) -> Parsed<Box<Form>> {
        self.skip_blanks();
        let start = self.at;
        if self.take("(") {
            self.skip_blanks();
            if !self.take(")") {
                self.at = start;
            }
        }
        self.skip_lines()?;
        let is_simple = |body: &Command| matches!(*body.form, Form::Simple { .. });
        match self.nested(Self::command)? {
            body if is_simple(&body) => Err(super::Problem::Syntax("unexpected text".into(), start)),
            body => Ok(Box::new(Form::Function(name, Rc::new(body)))),
        }
    }

    /// `NAME=value`, `NAME[subscript]+=value` or `NAME=(...)`, if that comes next.
    fn assignment(&mut self) -> Parsed<Option<Word>> {
        let (start, mut found) = (self.at, false);
        let text = self.scanned(|parser| {
            while parser.rest().first().is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_') {
                parser.advance(1)?;
            }
            found = parser.at > start && !parser.source.as_bytes()[start].is_ascii_digit();
            found &= found && parser.skip_subscript()? && (parser.take("=") || parser.take("+="));
            if found { parser.skip_word(b"") } else { Ok(()) }
        })?;
        if !found {
            self.at = start;
            return Ok(None);
        }
        let is_array = self.source[..self.at].trim_end_matches("\\\n").ends_with('=') && self.take("(");
        let elements = if is_array { Some(self.elements()?) } else { None };
        Ok(Some(Word { text, elements }))
    }

    /// Passes a subscript, which may hold blanks. False if one opens and is not closed.
    fn skip_subscript(&mut self) -> Parsed<bool> {
        match self.rest().starts_with(b"[").then(|| self.skip_bracket(1, b']')) {
            Some(Err(super::Problem::Syntax(..))) => Ok(false),
            outcome => outcome.transpose().map(|_| true),
        }
    }

    fn elements(&mut self) -> Parsed<Vec<Text>> {
        let mut elements = vec![];
        self.skip_lines()?;
        while self.is_at_word() {
            elements.push(self.scanned(|parser| {
                if parser.rest().starts_with(b"[") {
                    parser.skip_bracket(1, b']')?;
                }
                parser.skip_word(b"")
            })?);
            self.skip_lines()?;
        }
        self.expect(")").map(|()| elements)
    }

    /// Reads a redirection, if one comes next.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        self.skip_blanks();
        let (start, rest) = (self.at, self.rest());
        let length = |bytes: &[u8], test: fn(&u8) -> bool| bytes.iter().take_while(|byte| test(byte)).count();
        let named =
            rest.strip_prefix(b"{").map(|name| length(name, |c| c.is_ascii_alphanumeric() || *c == b'_'));
        let named = named.filter(|length| rest.get(length + 1) == Some(&b'}')).map(|length| length + 2);
        self.at += named.unwrap_or(length(rest, u8::is_ascii_digit));
        let number = &self.source[start..self.at];
        let is_word = matches!(self.rest(), [b'<' | b'>', b'(', ..]);
        let fits = |operator: &&str| !is_word && (number.is_empty() || !operator.starts_with('&'));
        let Some(operator) = OPERATORS.into_iter().filter(fits).find(|operator| self.take(operator)) else {
            self.at = start;
            return Ok(false);
        };
        let descriptor =
            if number.is_empty() { Some(operator.contains('>').into()) } else { number.parse().ok() };
        let descriptor = descriptor.map(|own| if operator == "<>" && number.is_empty() { 0 } else { own });
        let target = match operator {
            "<<" | "<<-" => self.heredoc(operator == "<<-")?,
            "<<<" => Target::HereString(self.word()?),
            "<&" | ">&" => Target::Duplicate(self.word()?),
            "<>" => Target::ReadWrite(self.word()?),
            "<" => Target::Read(self.word()?),
            _ => Target::Write { path: self.word()?, append: operator.ends_with(">>") },
        };
        redirects.push(Redirect { descriptor, target });
        redirects.extend(operator.starts_with('&').then(Redirect::errors_to_output));
        Ok(true)
    }

    fn heredoc(&mut self, strips_tabs: bool) -> Parsed<Target> {
        self.skip_blanks();
        let start = self.at;
        self.word()?;
        let written = self.source[start..self.at].replace("\\\n", "");
        let tag = written.replace(['\'', '"', '\\'], "");
        let (expands, body) = (tag == written, Rc::default());
        self.heredocs.push(Heredoc { tag, strips_tabs, joins_lines: expands, body: Rc::clone(&body) });
        Ok(Target::Heredoc { body, expands })
    }
}
