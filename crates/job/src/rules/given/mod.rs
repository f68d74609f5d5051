//! The rules for an order that a file spells out.

mod defects;
mod loader;
mod repair;
mod runtime;
mod waits;

use std::sync::Arc;

pub(super) use defects::rule_of;
pub use defects::{ACTION_OUT_OF_RANGE, MISSING_ACTION};
pub use loader::{CsvLoader, PYTORCH_LOADER};
use pipeplan_core::{Defects, Placement, Schedule};

use super::shape::check_stage_layers;
use crate::words::count;
use crate::{
    Change, Finding, Gap, GivenOrder, Key, Namespace, Order, Origin, Refusal, Review, Rule, Setting, Severity,
};

/// A cell of a schedule file that is no action.
pub static BAD_CELL: Rule = Rule {
    id: "bad-cell",
    summary: "Each cell of a schedule file is empty or holds exactly one action or overlapped pair.",
    why: "PyTorch refuses most other text. But it matches only the start of a cell, so it reads `0F0 0F1` as 0F0 and \
          drops the rest without a word.",
    example: "2F0, 1SEND_B3, 0UNSHARD and (0F3;3B1)OVERLAP_F_B are cells; F0, 2X0 and 0F0junk are not.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _Action.from_str",
};

/// Something to know about how traces were read.
pub static TRACE: Rule = Rule {
    id: "trace",
    summary: "A run's timeline covers all of its GPUs, on clocks that agree, and all of its steps are alike.",
    why: "pipeplan leaves out pipelines that lack a rank and steps that run other actions, and shifts a clock that \
          contradicts the order. A GPU job's trace without kernels shows only when the host launched the work.",
    example: "With pp 2 and dp 2, the traces of ranks 0 and 2 alone cannot show that the GPU of rank 3 is slow.",
    upstream: "",
};

static SCHEDULE_SIZE: Rule = Rule {
    id: "schedule-size",
    summary: "A schedule file has one row for each pipeline rank, and the job's chunks and micro-batches.",
    why: "PyTorch compares the file with the process group, the stages and n_microbatches when it loads it.",
    example: "A file of 2 rows fails with --pp 4.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, _validate_schedule",
};

static FILE_OVERRIDDEN: Rule = Rule {
    id: "file-overridden",
    summary: "A schedule file and --schedule are given together only to compare them.",
    why: "Flags override files, so `check` and `simulate` take only the size from the file and do not judge its order.",
    example: "`pipeplan compare mine.csv --schedule 1f1b` runs both.",
    upstream: "",
};

pub(super) fn rules() -> impl Iterator<Item = &'static Rule> {
    let own = [&BAD_CELL, &SCHEDULE_SIZE, &FILE_OVERRIDDEN, &PYTORCH_LOADER, &TRACE];
    own.into_iter().chain(defects::RULES).chain(runtime::RULES)
}

/// The order that the job's files spell out, if that is the one to run.
pub(super) fn choose(review: &mut Review<'_>) -> Result<Option<Result<Order, Gap>>, Refusal> {
    let Some(given) = review.job.given_order() else {
        for given in review.job.given.iter().filter(|given| !given.is_traced) {
            let message = format!("--schedule overrides {}, whose order was not checked", given.name);
            review.report(&FILE_OVERRIDDEN, Severity::Warning, message).note("`pipeplan compare` runs both");
        }
        return Ok(None);
    };
    if let [first, second, ..] = review.job.given.as_slice() {
        let message = format!("{} and {} are two schedules, and one is needed here", first.name, second.name);
        return Err(Refusal::new(message).help("`pipeplan compare` runs each of them".to_owned()));
    }
    let loader = CsvLoader::of(review.job.target);
    // The reader does not know whether the file is meant for PyTorch.
    let graded = |finding: &Finding| match finding.rule == PYTORCH_LOADER.id {
        true => Finding { severity: loader.severity(), ..finding.clone() },
        false => finding.clone(),
    };
    review.findings.extend(given.findings.iter().map(graded));
    let name = Setting {
        value: given.name.clone(),
        origin: Origin::default_of(Namespace::Implied, Key::Schedule.name()),
    };
    review.facts.set(Key::Schedule, &Ok(name.clone()));
    let Some(schedule) = loader.reading(given) else { return Ok(Some(Err(Gap::blocked()))) };
    if !check_size(review, given, schedule)? {
        return Ok(Some(Err(Gap::blocked())));
    }
    review.facts.set(Key::Chunks, &Ok(name.with(u64::from(schedule.chunks()))));
    check_stage_layers(review, schedule.stages().into());
    Ok(Some(Ok(Order::Given(given.name.clone(), Arc::clone(schedule)))))
}

fn check_size(review: &mut Review<'_>, given: &GivenOrder, schedule: &Schedule) -> Result<bool, Refusal> {
    let sizes = [
        (Key::Pp, schedule.ranks(), "rank"),
        (Key::Microbatches, schedule.microbatches(), "micro-batch"),
        (Key::Chunks, schedule.chunks(), "chunk"),
    ];
    let mut fits = true;
    for (key, found, noun) in sizes {
        let Some(wanted) =
            review.facts.need::<u64>(key).ok().filter(|wanted| wanted.value != u64::from(found))
        else {
            continue;
        };
        // A framework's default of one chunk says nothing, and a bidirectional rank holds two copies.
        if key == Key::Chunks
            && (!wanted.origin.is_given() || schedule.placement() == Placement::Bidirectional)
        {
            continue;
        }
        let found = u64::from(found);
        if given.is_traced {
            let message = format!("the traces have {}, but the job has {wanted}", count(found, noun));
            return Err(Refusal::new(message).help(
                "to predict another size from the measured costs, name a schedule with --schedule".to_owned(),
            ));
        }
        let message = format!("{} has {}, but the job has {wanted}", given.name, count(found, noun));
        let finding = review.report(&SCHEDULE_SIZE, Severity::Error, message);
        finding.at(&wanted.origin, "").fix([Change::set(key, found)], "as in the file");
        fits = false;
    }
    Ok(fits)
}

/// The job's given order, if that is what the review runs.
pub(super) fn running<'j>(review: &Review<'j>) -> Option<(&'j GivenOrder, &'j Schedule)> {
    let given = review.job.given_order()?;
    let schedule = CsvLoader::of(review.job.target).reading(given)?;
    matches!(&review.order, Ok(Order::Given(_, runs)) if Arc::ptr_eq(runs, schedule))
        .then_some((given, schedule))
}

/// Reports what the executor found in a given order, and what only PyTorch's runtime would.
pub(super) fn record_run(
    review: &mut Review<'_>,
    given: &GivenOrder,
    schedule: &Schedule,
    defects: Option<&Defects>,
) {
    if given.is_traced {
        return;
    }
    let first = review.findings.len();
    match defects {
        Some(defects) => review.findings.extend(defects::describe(given, schedule, defects)),
        None => runtime::check(review, given, schedule),
    }
    let fix = repair::find(schedule, review.facts.sends(), defects);
    let only_error = review.findings.iter().filter(|finding| finding.is_error()).count() == 1;
    if let Some(finding) = review.findings[first..].iter_mut().find(|finding| finding.is_error()) {
        finding.fixes.extend(fix.filter(|_| only_error));
    }
    if defects.is_none() {
        loader::check(review, given, schedule);
    }
}

impl Review<'_> {
    /// Whether the order to run is the one in the job's traces.
    pub fn runs_traced_order(&self) -> bool {
        running(self).is_some_and(|(given, _)| given.is_traced)
    }
}
