//! The rules for an order that a file spells out.

mod defects;
pub(crate) mod loader;
mod repair;
mod runtime;
mod waits;

use std::sync::Arc;

use pipeplan_core::{Defects, Placement, Schedule};
use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Refusal, Role, Rule};
use pipeplan_job::{Change, Key, Order, Origin, Setting};

use super::shape::check_stage_layers;
use crate::{GivenOrder, Review};

pub(crate) use defects::{ACTION_OUT_OF_RANGE, MISSING_ACTION};
pub(super) use defects::{describe_deadlock, rule_of};
pub use loader::CsvLoader;

/// A cell of a schedule file that is no action.
pub(crate) static BAD_CELL: Rule = Rule::new("bad-cell");
static SCHEDULE_SIZE: Rule = Rule::new("schedule-size");
static FILE_OVERRIDDEN: Rule = Rule::new("file-overridden");

/// The order that the job's files spell out, if that is the one to run.
pub(super) fn choose(review: &mut Review<'_>) -> Result<Option<Result<Order, Missing>>, Refusal> {
    let Some(given) = review.docs.given_order() else {
        for given in review.docs.given.iter().filter(|given| !given.is_traced) {
            let message = format!("--schedule overrides {}, whose order was not checked", given.name);
            review.warning(&FILE_OVERRIDDEN, message).note("`pipeplan compare` runs both");
        }
        return Ok(None);
    };
    if let [first, second, ..] = review.docs.given.as_slice() {
        let message = format!("{} and {} are two schedules, and one is needed here", first.name, second.name);
        return Err(Refusal::new(message).help("`pipeplan compare` runs each of them".to_owned()));
    }
    let loader = CsvLoader::of(review.docs.target);
    review.findings.extend(given.findings.iter().cloned());
    review.findings.extend(given.as_saved.clone().map(|finding| finding.with_severity(loader.severity())));
    let name = Setting {
        value: given.name.clone(),
        origin: Origin::default_of(Role::Implied, Key::Schedule.name()),
    };
    review.job.schedule.set(&Ok(name.clone()));
    let Some(schedule) = loader.reading(given) else { return Ok(Some(Err(Missing::after_error()))) };
    if !check_size(review, given, schedule)? {
        return Ok(Some(Err(Missing::after_error())));
    }
    review.job.chunks.set(&Ok(name.with(u64::from(schedule.chunks()))));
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
            review.job.count(key).need().ok().filter(|wanted| wanted.value != u64::from(found))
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
        let finding = review.error(&SCHEDULE_SIZE, message);
        finding.at(&wanted.origin, "").fix([Change::set(key, found)], "as in the file");
        fits = false;
    }
    Ok(fits)
}

/// The job's given order, if that is what the review runs.
pub(super) fn running<'j>(review: &Review<'j>) -> Option<(&'j GivenOrder, &'j Schedule)> {
    let given = review.docs.given_order()?;
    let schedule = CsvLoader::of(review.docs.target).reading(given)?;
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
    let fix = repair::find(schedule, review.job.sends(), defects);
    let only_error = review.findings.iter().filter(|finding| finding.is_error()).count() == 1;
    if let Some(finding) = review.findings[first..].iter_mut().find(|finding| finding.is_error()) {
        finding.fixes.extend(fix.filter(|_| only_error));
    }
    if defects.is_none() {
        loader::check(review, given, schedule);
    }
}

/// Whether the order to run is the one in the job's traces.
pub fn runs_traced_order(review: &Review<'_>) -> bool {
    running(review).is_some_and(|(given, _)| given.is_traced)
}
