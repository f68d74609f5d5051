//! `check` and `simulate`: does the job run, how long does a step take, and where does each rank idle?

use std::sync::Arc;

use pipeplan_core::Executor;
use pipeplan_cost::Error;
use pipeplan_cost::calibrate::Timed;
use pipeplan_diagnostics::Refusal;
use pipeplan_evaluate::{Evaluation, Forecast, evaluate, gains, with_fixes};
use pipeplan_frameworks::{Inputs, read};
use pipeplan_job::Key;

use crate::asked::answer;
use crate::jobs::{cover_script, judge};
use crate::{Check, Options, Simulation};

/// Says whether a job runs, and if not, why and what would.
pub fn check(inputs: &Inputs) -> Result<Check, Refusal> {
    let (mut check, sources) = answer(inputs, |docs, reader| {
        let mut executor = Executor::new();
        let mut check = judge(docs, true, &mut executor)?;
        cover_script(&mut check, inputs, docs, reader, &mut executor);
        Ok(check)
    })?;
    check.sources = sources;
    Ok(check)
}

/// Checks a job and simulates one step of it.
pub fn simulate(inputs: &Inputs, options: &Options) -> Result<Simulation, Refusal> {
    let (mut simulation, sources) = answer(inputs, |docs, reader| {
        let mut executor = Executor::new();
        let evaluation = evaluate(docs, &mut executor)?;
        let gains = gains(&evaluation)?;
        let mut simulation = simulation(evaluation, options, &mut executor)?;
        simulation.step.iter_mut().for_each(|step| step.gains = gains.map(Into::into));
        cover_script(&mut simulation.check, inputs, docs, reader, &mut executor);
        Ok(simulation)
    })?;
    simulation.check.sources = sources;
    Ok(simulation)
}

pub(crate) fn simulation(
    evaluation: Evaluation<'_>,
    options: &Options,
    executor: &mut Executor,
) -> Result<Simulation, Refusal> {
    let findings = with_fixes(&evaluation, executor);
    Simulation::new(evaluation, findings, options.actions)
}

/// What a job's prediction is made from, for the `fit` example.
pub fn workload(inputs: &Inputs) -> Result<Timed, Refusal> {
    let docs = read(inputs)?;
    let evaluation = evaluate(&docs, &mut Executor::new())?;
    let Forecast { workload, partition, .. } =
        Arc::unwrap_or_clone(evaluation.forecast.map_err(Error::from)?);
    let run = evaluation.run.ok_or_else(|| Error::from(Key::Microbatches.missing()))?;
    Ok(Timed { workload, partition, schedule: run.schedule, passes_only: false })
}
