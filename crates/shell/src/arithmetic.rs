//! `$(( ))`: 64-bit integers that wrap, as in bash.
//!
//! Evaluated while it is read, since brush-parser's grammar backtracks exponentially on broken input.

use std::sync::Arc;

use crate::limits::Result;
use crate::pattern::Known;
use crate::pieces::{Quoting, closing, is_name, name_length};
use crate::shell::Shell;
use crate::state::{Key, Truth};
use crate::text::{Span, Text};
use crate::unknown::Unknown;

type Number = Known<i64>;

/// With their precedence, longest spelling first.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 21] = [
    ("**", 14), ("<<", 11), (">>", 11), ("<=", 10), (">=", 10), ("==", 9), ("!=", 9), ("&&", 5), ("||", 4),
    ("*", 13), ("/", 13), ("%", 13), ("+", 12), ("-", 12), ("<", 10), (">", 10), ("&", 8), ("^", 7), ("|", 6),
    ("?", 3), (",", 1),
];
const ASSIGNMENT: u8 = 2;
const UNARY: u8 = 15;

/// Whether the part being read is evaluated.
#[derive(Clone)]
enum Reached {
    Yes,
    No,
    Perhaps(Arc<Unknown>),
}

struct Reader<'s, 'a> {
    shell: &'s mut Shell<'a>,
    text: &'s Text,
    at: usize,
    broken: bool,
}

impl Shell<'_> {
    pub(crate) fn arithmetic(&mut self, expression: &Text) -> Result<Number> {
        let expanded = self.nested(|shell| shell.expand_text_for_arithmetic(expression))?;
        self.calculate(&expanded)
    }

    fn expand_text_for_arithmetic(&mut self, expression: &Text) -> Result<Text> {
        let has_quotes = expression.as_str().contains('"');
        self.expand_quoted(expression, if has_quotes { Quoting::None } else { Quoting::Double })
    }

    pub(crate) fn arithmetic_text(&mut self, expression: &Text, site: Option<Span>) -> Result<Text> {
        Ok(self
            .arithmetic(expression)?
            .map_or_else(Text::hole, |number| Text::computed(number.to_string(), site)))
    }

    pub(crate) fn arithmetic_test(&mut self, expression: &Text) -> Result<Truth> {
        Ok(self.arithmetic(expression)?.map_or_else(Truth::Unknown, |number| Truth::Known(number != 0)))
    }

    /// Evaluates text that is already expanded.
    pub(crate) fn calculate(&mut self, text: &Text) -> Result<Number> {
        if text.as_str().trim().is_empty() {
            return Ok(Ok(0));
        }
        self.budget.spend(4 * text.weight())?;
        let mut reader = Reader { shell: self, text, at: 0, broken: false };
        let number = reader.expression(0, &Reached::Yes)?;
        Ok(if reader.broken || !reader.rest().is_empty() { Err(self.unevaluated(text)) } else { number })
    }
}

impl<'s> Reader<'s, '_> {
    fn rest(&mut self) -> &'s str {
        let rest = self.text.as_str()[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn failure(&self) -> Number {
        Err(self.shell.unevaluated(self.text))
    }

    fn expression(&mut self, least: u8, reached: &Reached) -> Result<Number> {
        let (text, at) = (self.text, self.at);
        let (number, at, broken) = self.shell.nested(|shell| {
            let mut reader = Reader { shell, text, at, broken: false };
            Ok((reader.chain(least, reached)?, reader.at, reader.broken))
        })?;
        (self.at, self.broken) = (at, self.broken || broken);
        Ok(number)
    }

    fn chain(&mut self, least: u8, reached: &Reached) -> Result<Number> {
        let mut left = self.operand(reached)?;
        loop {
            let rest = self.rest();
            let found = OPERATORS.iter().find(|(operator, _)| rest.starts_with(operator));
            let Some(&(operator, precedence)) = found.filter(|(_, precedence)| *precedence >= least) else {
                return Ok(left);
            };
            self.at += operator.len();
            left = match operator {
                "?" => {
                    let yes = self.expression(0, &reached.when(&left, true))?;
                    self.broken |= !self.take(":");
                    let no = self.expression(precedence, &reached.when(&left, false))?;
                    left.and_then(|condition| if condition != 0 { yes } else { no })
                }
                "&&" | "||" => {
                    let goes_on = operator == "&&";
                    let right = self.expression(precedence + 1, &reached.when(&left, goes_on))?;
                    left.and_then(|left| if (left != 0) == goes_on { right } else { Ok(left) })
                        .map(|n| i64::from(n != 0))
                }
                "," => self.expression(precedence + 1, reached)?,
                _ => {
                    let right = self.expression(precedence + u8::from(operator != "**"), reached)?;
                    self.apply(operator, left, right)
                }
            };
        }
    }

    fn apply(&self, operator: &str, left: Number, right: Number) -> Number {
        let (a, b) = (left?, right?);
        Ok(match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" if b != 0 => a.wrapping_div(b),
            "%" if b != 0 => a.wrapping_rem(b),
            "**" if u32::try_from(b).is_ok() => a.wrapping_pow(b as u32),
            "<<" => a.wrapping_shl(b as u32),
            ">>" => a.wrapping_shr(b as u32),
            "&" => a & b,
            "^" => a ^ b,
            "|" => a | b,
            "<" => (a < b).into(),
            ">" => (a > b).into(),
            "<=" => (a <= b).into(),
            ">=" => (a >= b).into(),
            "==" => (a == b).into(),
            "!=" => (a != b).into(),
            _ => return self.failure(),
        })
    }

    fn operand(&mut self, reached: &Reached) -> Result<Number> {
        let rest = self.rest();
        for (operator, step) in [("++", 1), ("--", -1)] {
            if rest.strip_prefix(operator).is_some_and(|name| is_name(&name[..name_length(name)])) {
                self.at += 2;
                return self.variable(Some(step), reached);
            }
        }
        let Some(first) = rest.chars().next() else { return Ok(self.give_up()) };
        match first {
            '(' | '+' | '-' | '!' | '~' => {
                self.at += 1;
                let inner = self.expression(if first == '(' { 0 } else { UNARY }, reached)?;
                self.broken |= first == '(' && !self.take(")");
                Ok(inner.map(|number| match first {
                    '-' => number.wrapping_neg(),
                    '!' => (number == 0).into(),
                    '~' => !number,
                    _ => number,
                }))
            }
            '‹' => {
                let length = rest.find('›').map_or(rest.len(), |end| end + '›'.len_utf8());
                self.at += length;
                Ok(Err(self.shell.unevaluated(&self.text.part(&rest[..length]))))
            }
            '0'..='9' => {
                let length = rest
                    .bytes()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"_#".contains(byte))
                    .count();
                self.at += length;
                Ok(literal(&rest[..length]).map_or_else(|| self.failure(), Ok))
            }
            _ if name_length(rest) > 0 => self.variable(None, reached),
            _ => Ok(self.give_up()),
        }
    }

    fn give_up(&mut self) -> Number {
        self.broken = true;
        self.failure()
    }

    /// Reads a variable, with the assignment or increment that goes with it.
    fn variable(&mut self, step_before: Option<i64>, reached: &Reached) -> Result<Number> {
        let rest = self.rest();
        let name = &rest[..name_length(rest)];
        let mut length = name.len();
        let mut key = Ok(Key::Index(0));
        if let Some(inner) = rest[length..].strip_prefix('[') {
            let end = closing(inner, b']');
            key = self.shell.nested(|shell| shell.key(name, &self.text.part(&inner[..end])))?;
            length = rest.len().min(length + end + 2);
        }
        self.at += length;
        let after = self.rest();
        let compound =
            ["<<", ">>", "*", "/", "%", "+", "-", "&", "^", "|", ""].into_iter().find(|operator| {
                after
                    .strip_prefix(operator)
                    .is_some_and(|rest| rest.starts_with('=') && !rest.starts_with("=="))
            });
        let reference = self.text.part(&rest[..length]);
        let old = if compound == Some("") || matches!(reached, Reached::No) {
            Ok(0)
        } else {
            self.read(&reference)?
        };
        let stepped = |step: i64| old.clone().map(|old| old.wrapping_add(step));
        let (new, result) = match (step_before, compound) {
            (Some(step), _) => (stepped(step), stepped(step)),
            (None, Some(operator)) => {
                self.at += operator.len() + 1;
                let right = self.expression(ASSIGNMENT, reached)?;
                let new = if operator.is_empty() { right } else { self.apply(operator, old, right) };
                (new.clone(), new)
            }
            _ if self.take("++") => (stepped(1), old),
            _ if self.take("--") => (stepped(-1), old),
            _ => return Ok(old),
        };
        match (reached, &key) {
            (Reached::No, _) => {}
            (Reached::Yes, Ok(key)) => {
                let value =
                    new.map_or_else(Text::hole, |new| Text::computed(new.to_string(), self.text.span()));
                self.shell.set_element(name, key.clone(), value)?;
            }
            (Reached::Perhaps(cause), _) | (_, Err(cause)) => self.shell.forget(name, cause)?,
        }
        Ok(result)
    }

    /// A variable's value is itself an expression.
    fn read(&mut self, reference: &Text) -> Result<Number> {
        let mut value = Text::default();
        for part in self.shell.parameter(reference, reference.span(), Quoting::Double)? {
            if let crate::expand::Part::Quoted(text) = part {
                value.push(&text);
            }
        }
        self.shell.calculate(&value)
    }
}

impl Reached {
    /// For a part that is evaluated only if `condition` is `wanted`.
    fn when(&self, condition: &Number, wanted: bool) -> Self {
        match condition {
            Ok(number) if (*number != 0) != wanted => Self::No,
            Err(cause) if !matches!(self, Self::No) => Self::Perhaps(cause.clone()),
            _ => self.clone(),
        }
    }
}

fn literal(text: &str) -> Option<i64> {
    let (radix, digits) = match (text.split_once('#'), text.as_bytes()) {
        (Some((radix, digits)), _) => (radix.parse().ok().filter(|radix| (2..=36).contains(radix))?, digits),
        (None, [b'0', b'x' | b'X', ..]) => (16, &text[2..]),
        (None, [b'0', ..]) => (8, text),
        _ => (10, text),
    };
    i64::from_str_radix(digits, radix).ok()
}
