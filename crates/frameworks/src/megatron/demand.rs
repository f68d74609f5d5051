//! What one setting demands of others, as data.

use std::ops::Range;

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::{Change, Edit, Job, Key, Origin, Proposal};

use super::args::Args;
use super::flags::*;
use super::training::recompute;
use crate::Review;
use crate::rules::shape::with_degree;

/// Something that holds of a job or does not.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    On(&'static Flag),
    Off(&'static Flag),
    /// One of these flags; a fix adds the first.
    Any(&'static [&'static Flag]),
    /// The flag has one of these values; a fix sets the first.
    Is(&'static Flag, &'static [&'static str]),
    /// The flag is given, and a fix gives it this value.
    Given(&'static Flag, &'static str),
    Positive(&'static Flag),
    /// A degree or the chunk count is 1.
    One(Key),
    /// A degree or the chunk count is above 1.
    Several(Key),
    Recompute(&'static str),
    NoRecompute(&'static str),
    Either(&'static Condition, &'static Condition),
}

pub(super) struct Demand {
    pub(super) rule: &'static Rule,
    /// When all of these hold, the first being the one to blame,
    pub(super) when: &'static [Condition],
    /// all of these have to.
    pub(super) needs: &'static [Condition],
    pub(super) releases: Range<u32>,
}

struct State {
    holds: bool,
    /// The condition, to follow the word "needs".
    words: String,
    origin: Option<Origin>,
    /// What would make it hold.
    changes: Vec<Change>,
}

impl Condition {
    fn state(self, job: &Job, args: &Args) -> Result<State, Missing> {
        let of_flag = |flag: &Flag, holds, words, edit: Edit| {
            Ok(State { holds, words, origin: args.on(flag)?, changes: vec![edit.into()] })
        };
        match self {
            Self::On(flag) => of_flag(flag, args.has(flag)?, flag.name.into(), flag.set(true)),
            Self::Off(flag) => {
                let edit = args.on(flag)?.map_or(flag.remove(), |origin| Edit::drop(&origin));
                of_flag(flag, !args.has(flag)?, format!("no {}", flag.name), edit)
            }
            Self::Any(flags) => {
                let words = list(flags.iter().map(|flag| flag.name), "or");
                of_flag(flags[0], args.any(flags)?.value, words, flags[0].set(true))
            }
            Self::Is(flag, values) => of_flag(
                flag,
                args.is(flag, values)?,
                format!("{} {}", flag.name, list(values, "or")),
                flag.set(values[0]),
            ),
            Self::Given(flag, value) => of_flag(flag, args.has(flag)?, flag.name.into(), flag.set(value)),
            Self::Positive(flag) => of_flag(
                flag,
                args.or::<i64>(flag, 0)?.value > 0,
                format!("{} above 0", flag.name),
                flag.set(1_u64),
            ),
            Self::One(key) | Self::Several(key) => {
                let (size, one) = (job.count(key).need()?, matches!(self, Self::One(_)));
                let words = match (key, one) {
                    (Key::Chunks, false) => "interleaving".into(),
                    (_, false) => format!("{} above 1", size.origin.name()),
                    (_, true) => format!("{} 1", size.origin.name()),
                };
                let wanted = if one { 1 } else { 2 };
                let changes = if key == Key::Chunks {
                    vec![Change::set(key, wanted)]
                } else {
                    with_degree(job, key, wanted)
                };
                Ok(State { holds: (size.value == 1) == one, words, origin: Some(size.origin), changes })
            }
            Self::Recompute(kind) | Self::NoRecompute(kind) => {
                let (held, wanted) = (recompute(args)?, matches!(self, Self::Recompute(_)));
                let words = match (kind, wanted) {
                    ("none", _) => "no recomputation".into(),
                    (_, true) => format!("{kind} recomputation"),
                    (_, false) => format!("no {kind} recomputation"),
                };
                let changes = vec![Change::set(Key::Recompute, if wanted { kind } else { "none" })];
                Ok(State { holds: (held.value == kind) == wanted, words, origin: Some(held.origin), changes })
            }
            Self::Either(first, second) => {
                let (first, second) = (first.state(job, args)?, second.state(job, args)?);
                let words = format!("{} or {}", first.words, second.words);
                Ok(State { holds: first.holds || second.holds, words, ..first })
            }
        }
    }
}

impl Demand {
    pub(super) fn check(&self, review: &mut Review<'_>, args: &Args) {
        // A feature that no argument asks for is neither a check that ran nor one that was skipped.
        let cause = self.when[0].state(&review.job, args);
        let is_written = |flag: &Flag| review.docs.entry(Role::Args, flag.name).is_some();
        let may_hold = match (&cause, self.when[0]) {
            (Ok(state), _) => state.holds,
            (Err(_), Condition::On(flag) | Condition::Is(flag, _) | Condition::Positive(flag)) => {
                is_written(flag)
            }
            (Err(_), _) => true,
        };
        if !may_hold || !self.releases.contains(&args.release) {
            return;
        }
        review.check(self.rule, |report| {
            let job = report.job;
            let states = |conditions: &[Condition]| -> Result<Vec<State>, Missing> {
                conditions.iter().map(|condition| condition.state(job, args)).collect()
            };
            let when = states(self.when)?;
            if !when.iter().all(|state| state.holds) {
                return Ok(());
            }
            let mut unmet = states(self.needs)?;
            unmet.retain(|state| !state.holds);
            if unmet.is_empty() {
                return Ok(());
            }
            let causes: Vec<&str> = when
                .iter()
                .map(|state| state.words.as_str())
                .filter(|words| !words.starts_with("no "))
                .collect();
            let needs = list(unmet.iter().map(|state| &state.words), "and");
            let finding = report.error(match needs.strip_prefix("no ").filter(|_| unmet.len() == 1) {
                Some(other) => format!("{} cannot go with {other}", causes.join(" with ")),
                None => format!("{} needs {needs}", causes.join(" with ")),
            });
            for origin in when.iter().chain(&unmet).filter_map(|state| state.origin.as_ref()) {
                finding.at(origin, "");
            }
            if self.releases.end < u32::MAX {
                finding.note(format!("this holds before Megatron 0.{}", self.releases.end));
            }
            finding.fix(unmet.into_iter().flat_map(|state| state.changes), "");
            let cause = when[0].origin.iter().filter(|origin| origin.key.starts_with("--"));
            finding.fix_first_of(cause.map(|origin| Proposal::new([Edit::drop(origin)], "")));
            Ok(())
        });
    }
}
