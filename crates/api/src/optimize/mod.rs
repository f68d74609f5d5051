//! `optimize`: which order is fastest for these stage times, in this much memory?

mod alternatives;

use std::sync::Arc;

use pipeplan_core::{Executor, Placement, Schedule};
use pipeplan_diagnostics::{Refusal, Role, Value, refuse};
use pipeplan_evaluate::{lower_default_limit, ordered, propose_lower_limit, run};
use pipeplan_frameworks::{Documents, Inputs, apply_rules};
use pipeplan_job::{Edit, Job, Key};
use pipeplan_search::optimize::{Optimized, frontier};

use crate::asked::answer;
use crate::check::simulation;
use crate::{FrontierPoint, Optimization, Options};

/// Each limit is a whole search.
const MAX_LIMITS: usize = 64;

/// Searches for the fastest schedule under the job's limit on activations, or under each of a list.
pub fn optimize(inputs: &Inputs, options: &Options) -> Result<Optimization, Refusal> {
    let (mut optimization, sources) = answer(inputs, |docs, _| search_for(docs.clone(), options))?;
    optimization.simulation.check.sources = sources;
    Ok(optimization)
}

fn search_for(mut docs: Documents, options: &Options) -> Result<Optimization, Refusal> {
    docs.findings.extend(crate::jobs::only_one(&docs));
    let as_written = docs.clone();
    start_from_file(&mut docs);
    docs.optimizing = true;
    let mut review = apply_rules(&docs)?;
    let limited_by_gpu = lower_default_limit(&mut review);
    let mut executor = Executor::new();
    let Some(search) = review.search.clone() else {
        let simulation = simulation(run(review, &mut executor)?, options, &mut executor)?;
        let (frontier, alternatives) = (Vec::new(), Vec::new());
        return Ok(Optimization {
            simulation,
            search: None,
            frontier,
            limited_by_gpu,
            interrupted: false,
            order_is_given: false,
            alternatives,
        });
    };
    if search.limits.len() > MAX_LIMITS {
        let count = search.limits.len();
        return Err(Refusal::new(format!("this frontier has {count} limits, and the most is {MAX_LIMITS}")));
    }
    let mut problem = pipeplan_evaluate::problem(&review, &search)?;
    let current = alternatives::current(&as_written, &problem, &mut executor);
    problem.known = current.iter().map(|(schedule, _)| Schedule::clone(schedule)).collect();
    let results = frontier(&problem, &search.limits, options).map_err(refuse)?;
    let interrupted = options.is_cancelled();
    let mut alternatives = alternatives::alternatives(&docs, &problem, &mut executor);
    alternatives.extend(current.map(|(_, alternative)| alternative));

    let listed = review.job.max_activations.get().is_some_and(|limits: Vec<f64>| limits.len() > 1);
    let mut points = Vec::new();
    let mut chosen = None;
    let jobs: Vec<Documents> = results.iter().map(|found| in_order(&docs, &review.job, found)).collect();
    for ((found, &limit), docs) in results.iter().zip(&search.limits).zip(&jobs) {
        let name = found.builtin.filter(|_| !listed).map_or(search.name, |builtin| builtin.name);
        let evaluation = run(ordered(docs, name, Arc::new(found.schedule.clone()))?, &mut executor)?;

        let point = FrontierPoint::new(found, &evaluation, &search, limit, problem.objective, &alternatives);
        if chosen.is_none() || evaluation.forecast.is_err() || point.fits == Some(true) {
            chosen = Some((evaluation, point.search.clone()));
        }
        points.push(point);
    }
    let (mut evaluation, figures) =
        chosen.ok_or_else(|| Refusal::new("there is no limit to search under"))?;
    if let Some(run) = &mut evaluation.run {
        run.activation_limits = vec![figures.max_activations];
    }
    propose_lower_limit(&mut evaluation.review, &search);
    Ok(Optimization {
        simulation: simulation(evaluation, options, &mut executor)?,
        search: Some(figures),
        frontier: if listed { points } else { Vec::new() },
        limited_by_gpu,
        interrupted,
        order_is_given: !problem.is_even() && !problem.reorder,
        alternatives,
    })
}

/// The job with its micro-batches in the order that the search chose.
fn in_order(docs: &Documents, job: &Job, found: &Optimized) -> Documents {
    let chosen = found.microbatch_order.as_ref().zip(job.microbatch_scale.get());
    let sizes = chosen.map(|(order, sizes)| order.iter().map(|&index| sizes[index]).collect::<Vec<_>>());
    docs.edited(sizes.map(|sizes| Edit::flag(Key::MicrobatchScale, sizes)).as_ref())
}

/// A schedule file or a trace lends the search its placement, and is not itself judged.
fn start_from_file(docs: &mut Documents) {
    for given in std::mem::take(&mut docs.given) {
        match given.schedule.as_deref().map(|schedule| (schedule.placement(), schedule.chunks())) {
            None => docs.findings.extend(given.findings.iter().cloned()),
            Some((placement @ (Placement::Looped | Placement::V), chunks))
                if docs.stated(Key::Placement).is_none() =>
            {
                let implied = |key: Key, value: Value| Edit::set(Role::Implied, key.name(), value);
                *docs = docs.edited(&[
                    implied(Key::Placement, placement.name().into()),
                    implied(Key::Chunks, u64::from(chunks).into()),
                ]);
            }
            Some(_) => {}
        }
    }
}
