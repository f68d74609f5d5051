//! `compare`: which schedule is fastest, at each point of a sweep?

mod sweep;

use std::sync::atomic::{AtomicU64, Ordering};

use pipeplan_core::Executor;
use pipeplan_diagnostics::{Refusal, Rule, Severity};
use pipeplan_evaluate::{Verdict, evaluate};
use pipeplan_frameworks::{Documents, Inputs};
use pipeplan_job::{FORMAT, Finding};
use pipeplan_report::Sources;
use rayon::prelude::*;

use crate::asked::answer;
use crate::{Check, Comparison, Options, Report, Simulation};
use sweep::{Sweep, Variant};

static NOT_SIMULATED: Rule = Rule::new("not-simulated");

/// Runs every schedule at every combination of the settings that are lists.
pub fn compare(inputs: &Inputs, options: &Options) -> Result<Comparison, Refusal> {
    let (comparison, sources) = answer(inputs, |docs, _| rank(docs, options))?;
    Ok(Comparison { sources, ..comparison })
}

fn rank(docs: &Documents, options: &Options) -> Result<Comparison, Refusal> {
    let mut docs = docs.clone();
    docs.findings.extend(crate::jobs::only_one(&docs));
    let sweep = Sweep::of(&docs)?;
    let (done, total) = (AtomicU64::new(0), sweep.len());
    let simulate = |executor: &mut Executor, index: usize| {
        let (point, variant) = sweep.row(index);
        let outcome = sweep
            .docs(point, variant)
            .and_then(|docs| crate::check::simulation(evaluate(&docs, executor)?, options, executor));
        options.report_progress(done.fetch_add(1, Ordering::Relaxed) + 1, total as u64);
        outcome.map(|simulation| if sweep.points.len() > 1 { without_run(simulation) } else { simulation })
    };
    let outcomes: Vec<_> =
        (0..total).into_par_iter().with_max_len(8).map_init(Executor::new, simulate).collect();
    if let (Some(Err(refusal)), true) = (outcomes.first(), outcomes.iter().all(Result::is_err)) {
        return Err(refusal.clone());
    }
    let keep = |(index, outcome): (usize, Result<_, _>)| {
        let (point, variant) = sweep.row(index);
        let mut row = outcome.unwrap_or_else(|refusal| refused(variant, &refusal));
        row.at = point.iter().map(|(key, value)| (key.name(), value.clone())).collect();
        row
    };
    let results: Vec<Simulation> = outcomes.into_iter().enumerate().map(keep).collect();
    let mut results = without_repeats(results, &sweep.variants);
    let each = results.len() / sweep.points.len();
    results.chunks_mut(each).for_each(|rows| rows.sort_by(order));
    let own = docs.given.iter().map(|given| given.name.clone()).collect();
    let has = |verdict| results.iter().any(|row| row.verdict() == verdict);
    let verdict =
        [Verdict::Runs, Verdict::CannotTell].into_iter().find(|&one| has(one)).unwrap_or(Verdict::Fails);
    Ok(Comparison {
        format: FORMAT,
        valid: verdict == Verdict::Runs,
        verdict,
        results,
        points: sweep.points,
        own,
        sources: Sources::default(),
    })
}

/// Leaves out a variant that the framework has no words for, and so ran as another variant at every point.
fn without_repeats(rows: Vec<Simulation>, variants: &[Variant]) -> Vec<Simulation> {
    let is_another = |index: usize, row: &Simulation| {
        let ran = |variant: &Variant| row.check.schedule.as_ref() == Some(&variant.name);
        !ran(&variants[index]) && variants.iter().any(ran)
    };
    let is_kept = |index: usize| {
        index == 0 || !rows[index..].iter().step_by(variants.len()).all(|row| is_another(index, row))
    };
    let kept: Vec<bool> = (0..variants.len()).map(is_kept).collect();
    rows.into_iter().zip(kept.iter().cycle()).filter(|(_, kept)| **kept).map(|(row, _)| row).collect()
}

/// A sweep draws no timelines, so its memory need not grow with its actions.
fn without_run(mut simulation: Simulation) -> Simulation {
    simulation.check.run = None;
    simulation
}

fn refused(variant: &Variant, refusal: &Refusal) -> Simulation {
    Check::failed(variant.name.clone(), Finding::new(&NOT_SIMULATED, Severity::Error, refusal.to_string()))
        .into()
}

/// The fastest first, then the smaller in memory. Those that may not run follow, and those that do not are last.
fn order(a: &Simulation, b: &Simulation) -> std::cmp::Ordering {
    let certain = b.check.valid.cmp(&a.check.valid);
    match (a.running(), b.running()) {
        (Some(a), Some(b)) => certain
            .then(a.usual_ms().total_cmp(&b.usual_ms()))
            .then(a.peak_activations.total_cmp(&b.peak_activations)),
        (a, b) => b.is_some().cmp(&a.is_some()),
    }
}
