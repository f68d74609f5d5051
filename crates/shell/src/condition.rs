//! `test`, `[ ]` and `[[ ]]`.

use brush_parser::ast::{BinaryPredicate, ExtendedTestExpr};

use crate::limits::Result;
use crate::parse::Unit;
use crate::shell::Shell;
use crate::state::Truth;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// A variable or argument that the user has not given counts as empty here, as it does for `${NAME:-default}`.
pub(crate) fn is_empty(text: &Text) -> Truth {
    let unknown_bytes: usize = text.unknown_parts().map(|(range, _)| range.len()).sum();
    match text.unknown() {
        Some(_) if unknown_bytes < text.len() => Truth::Known(false),
        Some(_) if text.is_not_given() => Truth::Known(true),
        _ => Truth::of(&[text], || text.is_empty()),
    }
}

impl Shell<'_> {
    pub(crate) fn extended_test(&mut self, unit: &Unit, test: &ExtendedTestExpr) -> Result<Truth> {
        Ok(match test {
            ExtendedTestExpr::And(left, right) => match self.extended_test(unit, left)? {
                Truth::Known(false) => Truth::Known(false),
                left => left.and(self.extended_test(unit, right)?),
            },
            ExtendedTestExpr::Or(left, right) => match self.extended_test(unit, left)? {
                Truth::Known(true) => Truth::Known(true),
                left => left.or(self.extended_test(unit, right)?),
            },
            ExtendedTestExpr::Not(inner) => self.extended_test(unit, inner)?.not(),
            ExtendedTestExpr::Parenthesized(inner) => self.extended_test(unit, inner)?,
            ExtendedTestExpr::UnaryTest(predicate, word) => {
                let operand = self.expand_text(&unit.word(word))?;
                self.unary_test(&predicate.to_string(), &operand)
            }
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                let left = self.expand_text(&unit.word(left))?;
                self.extended_comparison(predicate, &left, &unit.word(right))?
            }
        })
    }

    fn extended_comparison(
        &mut self,
        predicate: &BinaryPredicate,
        left: &Text,
        right: &Text,
    ) -> Result<Truth> {
        use BinaryPredicate as P;
        match predicate {
            P::StringExactlyMatchesPattern => self.matches(left, right),
            P::StringDoesNotExactlyMatchPattern => self.matches(left, right).map(Truth::not),
            P::StringMatchesRegex | P::StringContainsSubstring => self.search(left, right),
            other => {
                let (operator, mut sides) = (other.to_string(), [left.clone(), self.expand_text(right)?]);
                for side in sides.iter_mut().filter(|_| operator.starts_with('-')) {
                    *side = self
                        .calculate(side)?
                        .map_or_else(Text::hole, |number| Text::plain(number.to_string()));
                }
                Ok(self.comparison(&sides[0], &operator, &sides[1]))
            }
        }
    }

    /// `=~`, which sets `BASH_REMATCH`.
    fn search(&mut self, subject: &Text, word: &Text) -> Result<Truth> {
        let regex = match self.expression(word, |expression| Some(expression.to_owned()))? {
            Ok(expression) => self.compile(&expression, subject)?,
            Err(cause) => Err(cause),
        };
        match (&regex, subject.cause()) {
            (Ok(regex), None) => {
                let groups = regex.captures(subject.as_str());
                let texts = groups.iter().flat_map(|groups| groups.iter());
                let texts = texts.map(|group| subject.slice(group.map_or(0..0, |group| group.range())));
                self.variable("BASH_REMATCH")?.set_values(texts.collect());
                Ok(Truth::Known(groups.is_some()))
            }
            (Err(cause), _) | (_, Some(cause)) => {
                self.forget("BASH_REMATCH", cause)?;
                Ok(Truth::Unknown(cause.clone()))
            }
        }
    }

    /// The arguments of `test`.
    pub(crate) fn test(&mut self, words: &[Text]) -> Result<Truth> {
        self.budget.spend(words.len())?;
        let is = |index: usize, text: &str| words.get(index).is_some_and(|word| word.as_str() == text);
        for (connective, join) in [("-o", Truth::or as fn(Truth, Truth) -> Truth), ("-a", Truth::and)] {
            let mut depth = 0;
            let found = (0..words.len()).find(|&index| {
                depth += i32::from(is(index, "(")) - i32::from(is(index, ")"));
                depth == 0 && index > 0 && index + 1 < words.len() && is(index, connective)
            });
            if let Some(at) = found {
                return self
                    .nested(|shell| Ok(join(shell.test(&words[..at])?, shell.test(&words[at + 1..])?)));
            }
        }
        Ok(match words {
            [] => Truth::Known(false),
            [only] => is_empty(only).not(),
            [left, operator, right] if !is(0, "(") && (!is(0, "!") || is(1, "=")) => {
                self.comparison(left, operator.as_str(), right)
            }
            [_, rest @ ..] if is(0, "!") => self.nested(|shell| shell.test(rest))?.not(),
            [_, inner @ .., _] if is(0, "(") => self.nested(|shell| shell.test(inner))?,
            [operator, operand] if operator.as_str().starts_with('-') => {
                self.unary_test(operator.as_str(), operand)
            }
            // Bash complains and takes the test as failed.
            _ => Truth::of(&words.iter().collect::<Vec<_>>(), || false),
        })
    }

    fn unary_test(&mut self, operator: &str, operand: &Text) -> Truth {
        match operator {
            "-z" => is_empty(operand),
            "-n" => is_empty(operand).not(),
            "-v" => match self.get(operand.as_str()) {
                Some(value) if value.is_hole() => is_empty(value).not(),
                value => Truth::of(&[operand], || value.is_some()),
            },
            "-e" | "-f" | "-r" | "-s" if self.exists(operand) => Truth::Known(true),
            // The cluster's disks are not ours, so a missing file proves nothing.
            _ => Truth::Unknown(Unknown::new(Cause::File(operand.as_str().to_owned()), self.place(operand))),
        }
    }

    fn comparison(&self, left: &Text, operator: &str, right: &Text) -> Truth {
        let (a, b) = (left.as_str(), right.as_str());
        let numbers = left.number::<i64>().zip(right.number::<i64>());
        let holds = match operator {
            "=" | "==" if b.is_empty() => return is_empty(left),
            "!=" if b.is_empty() => return is_empty(left).not(),
            "=" | "==" => a == b,
            "!=" => a != b,
            "<" => a < b,
            ">" => a > b,
            "-eq" => numbers.is_some_and(|(a, b)| a == b),
            "-ne" => numbers.is_some_and(|(a, b)| a != b),
            "-lt" => numbers.is_some_and(|(a, b)| a < b),
            "-le" => numbers.is_some_and(|(a, b)| a <= b),
            "-gt" => numbers.is_some_and(|(a, b)| a > b),
            "-ge" => numbers.is_some_and(|(a, b)| a >= b),
            _ => return Truth::Unknown(self.unevaluated(&Text::plain(operator))),
        };
        Truth::of(&[left, right], || holds)
    }
}
