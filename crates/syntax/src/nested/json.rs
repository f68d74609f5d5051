//! Hjson as Python's `hjson` package reads it, noting where the text first stops being JSON.
//!
//! The Hjson crates keep no positions, and the JSON crates that do lack Hjson's text without quotes, on which
//! DeepSpeed's verdict depends.

use std::ops::Range;
use std::rc::Rc;

use pipeplan_diagnostics::{Flaw, FlawKind, Value};

use super::tree::{Builder, Content, Member, Node, Stop};

pub(super) fn parse(builder: &mut Builder<'_>) -> Result<Rc<Node>, Stop> {
    let text = builder.source.text();
    let mut parser = Parser { builder, text, at: 0, not_json: None, swallowed: None };
    let root = parser.root();
    let Parser { builder, not_json, swallowed, .. } = parser;
    builder.flaws.extend(not_json);
    match (root, swallowed) {
        (Err(Stop::Syntax(flaw)), Some(bytes)) => {
            let text = "without quotes, this is text up to the end of the line";
            Err(Stop::Syntax(flaw.and(builder.source.span(bytes), text)))
        }
        (root, _) => root,
    }
}

struct Parser<'b, 's> {
    builder: &'b mut Builder<'s>,
    text: &'s str,
    at: usize,
    not_json: Option<Flaw>,
    /// The first text without quotes that took a closing bracket with it: the likely cause of a later error.
    swallowed: Option<Range<usize>>,
}

impl<'s> Parser<'_, 's> {
    fn rest(&self) -> &'s str {
        &self.text[self.at..]
    }

    fn line(&self) -> &'s str {
        self.rest().split(['\n', '\r']).next().unwrap_or_default()
    }

    fn error(&self, what: &str) -> Stop {
        let width = self.rest().chars().next().map_or(0, char::len_utf8);
        let start = if width == 0 { self.text.trim_end().len() } else { self.at };
        self.builder.syntax(what, start..start + width)
    }

    fn hjson(&mut self, what: &str, bytes: Range<usize>) {
        if self.not_json.is_none() {
            self.not_json = Some(self.builder.flaw(FlawKind::NotJson, what, bytes, "not JSON"));
        }
    }

    /// Skips blanks and comments, and shows what follows.
    fn peek(&mut self) -> Result<Option<char>, Stop> {
        loop {
            self.at = self.text.len() - self.rest().trim_start_matches([' ', '\t', '\n', '\r']).len();
            let length = match self.rest().as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => self.line().len(),
                [b'/', b'*', ..] => {
                    self.rest()[2..].find("*/").ok_or_else(|| self.error("this comment is never closed"))? + 4
                }
                _ => return Ok(self.rest().chars().next()),
            };
            self.hjson("a comment", self.at..self.at + length);
            self.at += length;
        }
    }

    fn root(&mut self) -> Result<Rc<Node>, Stop> {
        let root = match self.peek()? {
            Some('{' | '[') => self.value(0)?,
            None => {
                self.hjson("no value at all", 0..0);
                self.builder.node(Content::Section(vec![]), 0..0)?
            }
            Some(_) => self.without_braces()?,
        };
        match self.peek()? {
            None => Ok(root),
            Some('}') => Err(self.error("this closing brace has no opening brace")),
            Some(_) => Err(self.error("text follows the last closing brace")),
        }
    }

    fn without_braces(&mut self) -> Result<Rc<Node>, Stop> {
        let start = self.at;
        let members = self.members(0, None)?;
        let first = members.first().map_or(start..start, |member| member.name_bytes.clone());
        if self.peek()? == Some('}') {
            let what = "the opening brace is missing";
            let flaw = self.builder.flaw(FlawKind::Mended, what, first, "put `{` before this");
            let closing = self.builder.source.span(self.at..self.at + 1);
            self.builder.flaws.push(flaw.and(closing, "this brace closes nothing"));
            self.at += 1;
        } else {
            self.hjson("no outer braces", first);
        }
        self.builder.node(Content::Section(members), start..self.at)
    }

    /// Reads up to the closing brace of the section that opens at `opening`.
    fn members(&mut self, depth: usize, opening: Option<usize>) -> Result<Vec<Member>, Stop> {
        let mut members = Vec::new();
        while self.continues('}', opening)? {
            let (name, name_bytes) = self.name()?;
            if self.peek()? != Some(':') {
                return Err(self.error("a colon must follow the key"));
            }
            self.at += 1;
            let node = self.value(depth + 1)?;
            self.separator('}', node.bytes.end)?;
            members.push(Member { name: name.into(), name_bytes, node });
        }
        Ok(members)
    }

    fn continues(&mut self, closing: char, opening: Option<usize>) -> Result<bool, Stop> {
        match (self.peek()?, opening) {
            (None, Some(at)) => {
                let kind = if closing == '}' { "brace" } else { "bracket" };
                Err(self.builder.syntax(&format!("this {kind} is never closed"), at..at + 1))
            }
            (next, _) => Ok(next.is_some_and(|next| next != closing)),
        }
    }

    fn separator(&mut self, closing: char, value_end: usize) -> Result<(), Stop> {
        match self.peek()? {
            Some(',') => {
                let comma = self.at..self.at + 1;
                self.at += 1;
                if self.peek()? == Some(closing) {
                    self.hjson("a trailing comma", comma);
                }
            }
            Some(next) if next != closing => self.hjson("a missing comma", value_end..value_end),
            _ => {}
        }
        Ok(())
    }

    fn name(&mut self) -> Result<(String, Range<usize>), Stop> {
        let start = self.at;
        if self.rest().starts_with(['"', '\'']) {
            return Ok((self.quoted()?, start..self.at));
        }
        let written = self.rest().split([':', '{', '}', '[', ']', ',']).next().unwrap_or_default();
        let name = written.trim_end();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(self.error("a key is expected here"));
        }
        self.at += name.len();
        self.hjson("a key without quotes", start..self.at);
        Ok((name.into(), start..self.at))
    }

    fn value(&mut self, depth: usize) -> Result<Rc<Node>, Stop> {
        let next = self.peek()?;
        let start = self.at;
        self.builder.check_depth(depth, start)?;
        let content = match next {
            Some('{') => {
                self.at += 1;
                let members = self.members(depth, Some(start))?;
                self.at += 1;
                Content::Section(members)
            }
            Some('[') => {
                self.at += 1;
                let mut items = Vec::new();
                while self.continues(']', Some(start))? {
                    let item = self.value(depth + 1)?;
                    self.separator(']', item.bytes.end)?;
                    items.push(item);
                }
                self.at += 1;
                Content::List(items)
            }
            None | Some('}' | ']' | ',' | ':') => return Err(self.error("a value is missing here")),
            Some('"' | '\'') => Content::Scalar(self.quoted()?.into()),
            Some(_) => Content::Scalar(self.bare()),
        };
        self.builder.node(content, start..self.at)
    }

    fn quoted(&mut self) -> Result<String, Stop> {
        let (start, rest) = (self.at, self.rest());
        let unclosed = self.at..self.at + 1;
        if let Some(block) = rest.strip_prefix("'''") {
            let length = block.find("'''").ok_or_else(|| self.error("this text is never closed"))?;
            self.at += length + 6;
            self.hjson("text in triple quotes", start..start + 3);
            return Ok(block[..length].trim().into());
        }
        let mut characters = rest.char_indices();
        let quote = characters.next().map(|(_, quote)| quote);
        // The same text as JSON, whose escapes `serde_json` resolves.
        let mut json = String::from('"');
        let end = loop {
            match characters.next() {
                None | Some((_, '\n' | '\r')) => {
                    return Err(self.builder.syntax("this quote is not closed on its line", unclosed));
                }
                Some((end, closing)) if Some(closing) == quote => break end,
                Some((_, '"')) => json.push_str("\\\""),
                Some((at, '\\')) => match characters.next() {
                    Some((_, '\'')) => {
                        self.hjson("an escaped single quote", start + at..start + at + 2);
                        json.push('\'');
                    }
                    escaped => json.extend(['\\'].into_iter().chain(escaped.map(|(_, escaped)| escaped))),
                },
                Some((_, plain)) => json.push(plain),
            }
        };
        self.at += end + 1;
        if quote == Some('\'') {
            self.hjson("single quotes", start..self.at);
        }
        let what = "this text has a tab, or a backslash that starts no escape (write `\\\\`)";
        serde_json::from_str(&(json + "\"")).map_err(|_| self.builder.syntax(what, start..self.at))
    }

    /// A number or a keyword ends at a delimiter. Anything else is text, up to the end of the line.
    fn bare(&mut self) -> Value {
        let (start, rest) = (self.at, self.rest());
        let end = rest.find([',', '}', ']', '#', '/', '\n', '\r']).unwrap_or(rest.len());
        let divides = matches!(rest.as_bytes()[end..], [b'/', next, ..] if next != b'/' && next != b'*');
        let word = rest[..end].trim_end();
        if let Some(value) = literal(word).filter(|_| !divides) {
            self.at += word.len();
            return value;
        }
        let line = self.line().trim_end();
        self.at += line.len().max(rest.chars().next().map_or(0, char::len_utf8));
        let python = matches!(word, "True" | "False" | "None");
        self.hjson(
            &if python { format!("Python's `{word}`") } else { "text without quotes".into() },
            start..self.at,
        );
        if line.contains(['}', ']']) {
            self.swallowed.get_or_insert(start..self.at);
        }
        line.into()
    }
}

fn literal(word: &str) -> Option<Value> {
    match word {
        "null" => Some(Value::Null),
        "true" | "false" => Some(Value::Bool(word == "true")),
        // Python's `json` writes and reads these.
        "NaN" | "Infinity" | "-Infinity" => word.parse().ok().map(Value::Float),
        _ if !word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => None,
        _ => {
            let number: serde_json::Number = serde_json::from_str(word).ok()?;
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float))
        }
    }
}
