//! The last column of a table: what a setting does, which may depend on its value and on other settings.
//!
//! An effect is a list of cases joined by `; `, each written `OUTCOME` or `TESTS: OUTCOME`. The first case whose tests
//! all hold decides. If none does, the setting does nothing.
//!
//! | Outcome | The setting |
//! |---|---|
//! | `modelled` | is followed by the prediction |
//! | `assumed` | asks for what the prediction assumes anyway |
//! | `irrelevant` | moves a training step's time and memory by no more than a percent or two |
//! | `detail` | only qualifies another setting, which is listed |
//! | `time-`, `time+`, `time?`, and the same for `memory` | can lower, raise or do either to the predicted figure |
//!
//! | Test | It holds if |
//! |---|---|
//! | `sgd\|*8bit` | the value matches one of these patterns, whatever its letter case |
//! | `off`, `on` | the value is false, 0, none or empty; or it is anything else |
//! | `<=8` | the value is at most this number |
//! | `=seq` | the value equals this setting of pipeplan's |
//! | `NAME=PATTERNS` | that other setting matches: one of pipeplan's, or else a key of the same document |
//! | `--seq=on` | the user gave this flag of pipeplan's |

use pipeplan_diagnostics::{Document, Missing, Role, Value};
use pipeplan_job::{Affects, Direction, Job, Key};
use wildmatch::WildMatch;

/// The effect of a setting about which nothing is known.
pub(super) const UNKNOWN: &str = "time? memory?";

const OFF: [&str; 9] = ["", "false", "f", "no", "n", "off", "none", "null", "[]"];

/// The other settings that a test may ask about.
#[derive(Clone, Copy)]
pub(super) struct Context<'c> {
    pub(super) document: &'c Document,
    pub(super) job: &'c Job,
}

fn cases(effect: &str) -> impl Iterator<Item = (&str, &str)> {
    effect.split("; ").map(|case| case.split_once(": ").unwrap_or(("", case)))
}

/// What a setting of this value can move, if anything. Where a value is not known, every case that may hold counts.
pub(super) fn of(effect: &str, value: &Value, context: Context<'_>) -> Option<Affects> {
    let (mut time, mut memory) = (None, None);
    for (tests, outcome) in cases(effect) {
        let results = || tests.split_whitespace().map(|test| holds(test, value, context));
        if results().any(|result| result == Some(false)) {
            continue;
        }
        for word in outcome.split(' ') {
            widen(&mut time, direction(word, "time"));
            widen(&mut memory, direction(word, "memory"));
        }
        if results().all(|result| result.is_some()) {
            break;
        }
    }
    (time.is_some() || memory.is_some()).then_some(Affects { time, memory })
}

/// What one outcome moves, if anything.
pub(super) fn of_outcome(outcome: &str) -> Option<Affects> {
    let [time, memory] =
        ["time", "memory"].map(|figure| outcome.split(' ').find_map(|word| direction(word, figure)));
    (time.is_some() || memory.is_some()).then_some(Affects { time, memory })
}

fn direction(word: &str, figure: &str) -> Option<Direction> {
    match word.strip_prefix(figure)? {
        "-" => Some(Direction::Lowers),
        "+" => Some(Direction::Raises),
        "?" => Some(Direction::Either),
        _ => None,
    }
}

fn widen(held: &mut Option<Direction>, further: Option<Direction>) {
    if further.is_some() && *held != further {
        *held = if held.is_none() { further } else { Some(Direction::Either) };
    }
}

/// `None` if it depends on a value that is not known.
fn holds(test: &str, value: &Value, context: Context<'_>) -> Option<bool> {
    let Some((name, patterns)) = test.split_once('=').filter(|(name, _)| !name.ends_with('<')) else {
        return Some(matches(test, &text(value)?));
    };
    let Ok(other) = context.get(if name.is_empty() { patterns } else { name }) else {
        // Without this fact nothing is predicted, and the first case is the quietest.
        return Some(true);
    };
    let other = text(&other)?;
    Some(if name.is_empty() { matches(&other, &text(value)?) } else { matches(patterns, &other) })
}

fn text(value: &Value) -> Option<String> {
    let is_known = !value.items().iter().any(|item| matches!(item, Value::Unknown(_)));
    is_known.then(|| value.to_string().to_lowercase())
}

impl Context<'_> {
    /// Another setting's value; empty if it is left out.
    fn get(self, name: &str) -> Result<Value, Missing> {
        let Some(key) = Key::named(&name.trim_start_matches('-').replace('-', "_")) else {
            return Ok(self.document.get(name).map_or("".into(), |entry| entry.value.clone()));
        };
        if name.starts_with('-') {
            let origin = self.job.field(key).origin().filter(|origin| origin.is_given());
            let is_own = |role| matches!(role, Role::Flags | Role::Scenario);
            return Ok(origin.is_some_and(|origin| is_own(origin.role)).into());
        }
        Ok(self.job.field(key).value()?.unwrap_or_else(|| "".into()))
    }
}

pub(crate) fn matches(patterns: &str, value: &str) -> bool {
    let number = value.parse::<f64>().ok();
    let is_off = OFF.contains(&value) || number == Some(0.0);
    patterns.split('|').any(|pattern| match (pattern, pattern.strip_prefix("<=")) {
        ("off", _) => is_off,
        ("on", _) => !is_off,
        (_, Some(most)) => is_off || number.is_some_and(|number| Some(number) <= most.parse().ok()),
        _ if pattern.contains('*') => WildMatch::new(pattern).matches(value),
        _ => pattern == value || (number.is_some() && number == pattern.parse().ok()),
    })
}

#[cfg(test)]
pub(super) fn is_well_formed(effect: &str) -> bool {
    let is_word = |word: &str| direction(word, "time").or(direction(word, "memory")).is_some();
    let is_test = |test: &str| {
        let patterns = test.rsplit('=').next().unwrap_or_default();
        patterns == patterns.to_lowercase()
            && test.strip_prefix('=').is_none_or(|name| Key::named(name).is_some())
    };
    cases(effect).all(|(tests, outcome)| {
        let is_quiet = ["modelled", "assumed", "irrelevant", "detail"].contains(&outcome);
        tests.split_whitespace().all(is_test) && (is_quiet || outcome.split(' ').all(is_word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use pipeplan_diagnostics::Entry;

    fn memory(effect: &str, value: impl Into<Value>) -> Option<Direction> {
        let document = Document::new(Role::Args, vec![Entry::new("--other", "Fast")]);
        let mut job = Job::default();
        job.tp.derive(4_u64);
        of(effect, &value.into(), Context { document: &document, job: &job })?.memory
    }

    #[test]
    fn the_first_case_that_holds_decides() {
        let effect = "adam: modelled; sgd|*8bit: memory-; <=8: irrelevant; =tp: memory?; on: memory+";
        for (value, expected) in [
            ("Adam", None),
            ("paged_8bit", Some(Direction::Lowers)),
            ("8.0", None),
            ("9", Some(Direction::Raises)),
            ("None", None),
        ] {
            assert_eq!(memory(effect, value), expected, "{value}");
        }
        assert_eq!(memory("=tp: modelled; memory+", "4"), None);
        assert_eq!(memory("--other=fast tp=<=4 pp=off: memory-; memory+", true), Some(Direction::Lowers));
        assert_eq!(memory("--tp=on: modelled; memory+", true), Some(Direction::Raises));
    }

    #[test]
    fn an_unknown_value_may_be_any_case() {
        let unknown = || Value::Unknown(Missing::after_error());
        assert_eq!(memory("adam: modelled; sgd: memory-", unknown()), Some(Direction::Lowers));
        assert_eq!(memory("sgd: memory-; memory+", unknown()), Some(Direction::Either));
    }
}
