//! `test`, `[ ]` and `[[ ]]`.

use crate::limits::Result;
use crate::shell::Shell;
use crate::status::{Status, Truth};
use crate::syntax::Test;
use crate::text::Text;

const COMPARISONS: [&str; 14] =
    ["=", "==", "!=", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"];

/// A variable or argument that the user has not given counts as empty here, as it does for `${NAME:-default}`.
pub(crate) fn is_empty(text: &Text) -> Truth {
    match text {
        _ if text.is_never_empty() => Truth::Known(false),
        _ if text.is_not_given() => Truth::Known(true),
        _ => Truth::of(&[text], || true),
    }
}

fn is_unary(operator: &Text) -> bool {
    matches!(operator.as_str().as_bytes(), [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter))
}

impl Shell<'_> {
    pub(crate) fn test_command(&mut self, test: &Test) -> Result<()> {
        self.state.status = self.extended_test(test)?.into();
        Ok(())
    }

    fn extended_test(&mut self, test: &Test) -> Result<Truth> {
        match test {
            Test::Any(tests) => self.first_that(true, tests),
            Test::All(tests) => self.first_that(false, tests).map(Truth::not),
            Test::Not(inner) => self.nested(|shell| shell.extended_test(inner)).map(Truth::not),
            Test::Unary(operator, word) => {
                let operand = self.expand_text(word)?;
                self.unary_test(operator, &operand)
            }
            Test::Binary(left, operator, right) => self.extended_comparison(left, operator, right),
        }
    }

    /// Whether one of the tests is `wanted`. Those after it are not evaluated.
    fn first_that(&mut self, wanted: bool, tests: &[Test]) -> Result<Truth> {
        let mut found = Truth::Known(false);
        for test in tests {
            let evaluate = |shell: &mut Self| shell.nested(|shell| shell.extended_test(test));
            let truth = match &found {
                Truth::Known(true) => break,
                Truth::Known(false) => evaluate(self)?,
                Truth::Unknown(cause) => self.perhaps(cause, evaluate)?,
            };
            found = found.or(if wanted { truth } else { truth.not() });
        }
        Ok(found)
    }

    fn extended_comparison(&mut self, left: &Text, operator: &str, right: &Text) -> Result<Truth> {
        let left = self.expand_text(left)?;
        match operator {
            "=" | "==" => return self.matches(&left, right),
            "!=" => return self.matches(&left, right).map(Truth::not),
            "=~" => return self.search(&left, right),
            _ => {}
        }
        let mut sides = [left, self.expand_text(right)?];
        let fault = self.fault;
        for side in sides.iter_mut().filter(|_| COMPARISONS[5..11].contains(&operator)) {
            *side = Text::of_number(self.calculate(side)?, None);
        }
        let is_refused = std::mem::replace(&mut self.fault, fault) != fault;
        // The locale decides the order, unless the two first differ in digits or in letters of one case.
        let differing = sides[0].as_str().chars().zip(sides[1].as_str().chars()).find(|(a, b)| a != b);
        let is_alike = |(a, b): (char, char)| {
            a.is_ascii_alphanumeric()
                && b.is_ascii_alphanumeric()
                && a.is_ascii_uppercase() == b.is_ascii_uppercase()
        };
        if matches!(operator, "<" | ">") && !differing.is_none_or(is_alike) {
            return Ok(Truth::Unknown(self.unevaluated(&Text::join(&sides, operator))));
        }
        Ok(self
            .comparison(&sides[0], operator, &sides[1])
            .filter(|_| !is_refused)
            .unwrap_or(Truth::Known(false)))
    }

    /// The arguments of `test`.
    pub(crate) fn test(&mut self, words: &[Text]) -> Result<Status> {
        self.budget.spend(words.len())?;
        if let Some(uncounted) = words.iter().find(|word| word.is_uncounted() && !word.is_not_given()) {
            return Ok(Status::Unknown(self.unevaluated(uncounted)));
        }
        let mut truth = self.test_words(words)?;
        // An answer that takes an unquoted variable for empty must also do without its word, as in `[ -n $NAME ]`.
        if !matches!(truth, Some(Truth::Unknown(_))) && words.iter().any(Text::is_uncounted) {
            truth = self
                .test_words(&words.iter().filter(|word| !word.is_uncounted()).cloned().collect::<Vec<_>>())?;
        }
        Ok(truth.map_or(Status::Code(2), Status::from))
    }

    /// `None` where bash complains.
    fn test_words(&mut self, words: &[Text]) -> Result<Option<Truth>> {
        self.budget.spend(words.len())?;
        let is = |index: usize, text: &str| words.get(index).is_some_and(|word| word.as_str() == text);
        let mut inner = |words| self.nested(|shell| shell.test_words(words));
        let connective = ["-o", "-a"].into_iter().find_map(|connective| {
            let mut depth = 0;
            (0..words.len()).find(|&index| {
                depth += i32::from(is(index, "(")) - i32::from(is(index, ")"));
                depth == 0 && index > 0 && index + 1 < words.len() && is(index, connective)
            })
        });
        // With up to four words, their number decides before their meaning does.
        let connective = connective.filter(|_| !(words.len() == 4 && is(0, "!")));
        Ok(match (words, connective) {
            ([], _) => Some(Truth::Known(false)),
            ([only], _) => Some(is_empty(only).not()),
            ([left, operator, right], _) if COMPARISONS.contains(&operator.as_str()) => {
                self.comparison(left, operator.as_str(), right)
            }
            (_, Some(at)) => {
                let sides = [&words[..at], &words[at + 1..]];
                // In `[ -n -a -z ]` and the like, bash takes the connective for an operand.
                if words.len() > 3
                    && sides[0]
                        .last()
                        .is_some_and(|word| is_unary(word) || matches!(word.as_str(), "!" | "=" | "!="))
                {
                    return Ok(Some(Truth::Unknown(self.unevaluated(&Text::join(words, " ")))));
                }
                let join = if is(at, "-o") { Truth::or } else { Truth::and };
                inner(sides[0])?.zip(inner(sides[1])?).map(|(left, right)| join(left, right))
            }
            ([_, rest @ ..], _) if is(0, "!") => inner(rest)?.map(Truth::not),
            ([_, within @ .., _], _) if is(0, "(") && is(words.len() - 1, ")") => inner(within)?,
            ([operator, operand], _) if is_unary(operator) => {
                Some(self.unary_test(operator.as_str(), operand)?)
            }
            _ => words.iter().find_map(Text::cause).cloned().map(Truth::Unknown),
        })
    }

    fn unary_test(&mut self, operator: &str, operand: &Text) -> Result<Truth> {
        Ok(match operator {
            "-z" => is_empty(operand),
            "-n" => is_empty(operand).not(),
            "-v" => self.is_set(operand)?,
            "-o" | "-t" | "-R" => Truth::Unknown(self.unsupported(&format!("test {operator}"))),
            _ if operand.is_empty() || self.is_removed(operand) => Truth::Known(false),
            "-e" | "-f" | "-r" if self.exists(operand) => Truth::Known(true),
            "-e" | "-d" if self.is_directory(operand) => Truth::Known(true),
            "-s" if self.exists(operand) => is_empty(&self.content(operand)?).not(),
            // The cluster's disks are not ours, so a missing file proves nothing.
            _ => Truth::Unknown(self.missing(operand)),
        })
    }

    /// `None` where a number is wanted and something else is given.
    fn comparison(&self, left: &Text, operator: &str, right: &Text) -> Option<Truth> {
        let (a, b) = (left.as_str(), right.as_str());
        let order = || Some(left.number::<i64>()?.cmp(&right.number()?));
        let holds = match operator {
            "=" | "==" | "!=" if a.is_empty() || b.is_empty() => {
                let same = is_empty(left).and(is_empty(right));
                return Some(if operator == "!=" { same.not() } else { same });
            }
            _ if left.cause().or(right.cause()).is_some() => false,
            "=" | "==" => a == b,
            "!=" => a != b,
            "<" => a < b,
            ">" => a > b,
            "-eq" => order()?.is_eq(),
            "-ne" => order()?.is_ne(),
            "-lt" => order()?.is_lt(),
            "-le" => order()?.is_le(),
            "-gt" => order()?.is_gt(),
            "-ge" => order()?.is_ge(),
            _ => return Some(Truth::Unknown(self.unsupported(operator))),
        };
        Some(Truth::of(&[left, right], || holds))
    }
}
