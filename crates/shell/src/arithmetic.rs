//! `$(( ))`: 64-bit integers that wrap, as in bash.
//!
//! An expression is evaluated while it is read.

use std::sync::Arc;

use crate::flow::Flow;
use crate::limits::Result;
use crate::lookup::Value;
use crate::pieces::{Quoting, is_name, name_length};
use crate::shell::Shell;
use crate::span::Span;
use crate::status::{Status, Truth};
use crate::syntax::closing;
use crate::text::Text;
use crate::unknown::{Known, Unknown};
use crate::variable::Key;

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
        let expanded = self.nested(|shell| shell.expand_quoted(expression, Quoting::Operand))?;
        self.calculate(&expanded)
    }

    pub(crate) fn arithmetic_text(&mut self, expression: &Text, site: Option<Span>) -> Result<Text> {
        Ok(Text::of_number(self.arithmetic(expression)?, site))
    }

    pub(crate) fn arithmetic_test(&mut self, expression: &Text) -> Result<Truth> {
        Ok(self.arithmetic(expression)?.map_or_else(Truth::Unknown, |number| Truth::Known(number != 0)))
    }

    /// `((...))`, which reports an error through its status alone.
    pub(crate) fn arithmetic_command(&mut self, expression: &Text) -> Result<()> {
        self.budget.at = self.place(expression);
        let holds = self.arithmetic_test(expression)?;
        let is_refused = self.fault.take_if(|fault| *fault == Flow::Abort).is_some();
        self.state.status = if is_refused { Status::Code(1) } else { holds.into() };
        Ok(())
    }

    /// Evaluates text that is already expanded. Where bash would refuse it, that is the shell's fault.
    pub(crate) fn calculate(&mut self, text: &Text) -> Result<Number> {
        if text.as_str().trim().is_empty() {
            return Ok(Ok(0));
        }
        self.budget.spend(16 * text.len())?;
        let mut reader = Reader { shell: self, text, at: 0, broken: false };
        let number = reader.expression(0, &Reached::Yes)?;
        if !reader.broken && reader.rest().is_empty() {
            return Ok(number);
        }
        // How far bash gets in it is not modelled.
        let cause = self.unevaluated(text);
        let assigns = |rest: &str| {
            let after = rest.trim_start().trim_start_matches(['+', '-', '*', '/', '%']);
            (after.starts_with('=') && !after.starts_with("=="))
                || rest.starts_with("++")
                || rest.starts_with("--")
        };
        if text.holes().any(|(hole, _)| assigns(&text.as_str()[hole.end..])) {
            self.forget_all(&cause)?;
        } else if ["=", "++", "--"].iter().any(|operator| text.as_str().contains(operator)) {
            let names = text.as_str().split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            names.filter(|name| is_name(name)).try_for_each(|name| self.forget(name, &cause))?;
        }
        self.fault = self.fault.or(text.known().map(|_| Flow::Abort));
        Ok(Err(cause))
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

    /// An operation that bash refuses if it gets there.
    fn refuse(&mut self, reached: &Reached) -> Number {
        if matches!(reached, Reached::Yes) {
            self.shell.fault.get_or_insert(Flow::Abort);
        }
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
                    self.apply(operator, left, right, reached)
                }
            };
        }
    }

    fn apply(&mut self, operator: &str, left: Number, right: Number, reached: &Reached) -> Number {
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
            "**" if b > 0 => return Err(self.shell.unevaluated(self.text)),
            _ => return self.refuse(reached),
        })
    }

    fn operand(&mut self, reached: &Reached) -> Result<Number> {
        let rest = self.rest();
        for (operator, step) in [("++", 1), ("--", -1)] {
            let name = rest.strip_prefix(operator).map(str::trim_start);
            if name.is_some_and(|name| is_name(&name[..name_length(name)])) {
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
                let number = &rest[..length];
                // Bash refuses `08` and `4k`, wraps a number that is too long, and has bases up to 64.
                let is_refused = length < 16 && !number.contains('#') && !number.eq_ignore_ascii_case("0x");
                Ok(match literal(number) {
                    Some(number) => Ok(number),
                    None if is_refused => self.give_up(),
                    None => Err(self.shell.unevaluated(self.text)),
                })
            }
            _ if name_length(rest) > 0 => self.variable(None, reached),
            _ => Ok(self.give_up()),
        }
    }

    fn give_up(&mut self) -> Number {
        self.broken = true;
        Err(self.shell.unevaluated(self.text))
    }

    /// Reads a variable, with the assignment or increment that goes with it.
    fn variable(&mut self, step_before: Option<i64>, reached: &Reached) -> Result<Number> {
        let rest = self.rest();
        let mut length = name_length(rest);
        let resolved = self.shell.resolve(&rest[..length]);
        let name = resolved.as_deref().unwrap_or(&rest[..length]);
        let mut key = resolved.clone().map(|_| Key::SCALAR);
        if let Some(inner) = rest[length..].strip_prefix('[') {
            let end = closing(inner, b']');
            if !matches!(reached, Reached::No) {
                key = self.shell.nested(|shell| shell.key(name, &self.text.part(&inner[..end])))?;
            }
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
            self.read(name, key.clone(), reference.span(), reached)?
        };
        let stepped = |step: i64| old.clone().map(|old| old.wrapping_add(step));
        let (new, result) = match (step_before, compound) {
            (Some(step), _) => (stepped(step), stepped(step)),
            (None, Some(operator)) => {
                self.at += operator.len() + 1;
                let right = self.expression(ASSIGNMENT, reached)?;
                let new = if operator.is_empty() { right } else { self.apply(operator, old, right, reached) };
                (new.clone(), new)
            }
            _ if self.take("++") => (stepped(1), old),
            _ if self.take("--") => (stepped(-1), old),
            _ => return Ok(old),
        };
        match (reached, &key) {
            (Reached::No, _) => {}
            (Reached::Yes, Ok(key)) => {
                if (*key == Key::SCALAR && !self.shell.find(name).has('a'))
                    || self.shell.has_known_indices(name)?
                {
                    self.shell.set_element(name, key.clone(), Text::of_number(new, self.text.span()))?;
                }
            }
            (Reached::Perhaps(cause), _) | (_, Err(cause)) => self.shell.forget(name, cause)?,
        }
        Ok(result)
    }

    /// A variable's value is itself an expression.
    fn read(&mut self, name: &str, key: Known<Key>, site: Option<Span>, reached: &Reached) -> Result<Number> {
        let value = match key {
            Ok(Key::SCALAR) => self.shell.lookup(name, None, site)?,
            key => self.shell.element(name, key, site)?,
        };
        if matches!((&value, reached), (Value::Unset, Reached::Yes)) && self.shell.option("nounset").is(true)
        {
            self.shell.fault = Some(Flow::Exit);
        }
        let value = value.text();
        match reached {
            Reached::Perhaps(cause) => self.shell.perhaps(cause, |shell| shell.calculate(&value)),
            _ => self.shell.calculate(&value),
        }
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
