//! How much a job's steps differ, and what more even micro-batches would gain.

use std::borrow::Cow;

use pipeplan_core::Jitter;
use pipeplan_cost::Estimator;
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_search::steps::{self, Gains, Percentiles, Simulator, Step, mean_scale};

use crate::sampling::{check_size, seed, simulator};
use crate::{Evaluation, Run};

const USUAL_SAMPLES: u64 = 1000;

/// The times of many steps.
#[derive(Clone, Debug)]
pub struct Spread {
    /// The times.
    pub times: Percentiles,
    /// How many steps they are.
    pub steps: usize,
    /// The pipelines of each step, which all wait for the slowest.
    pub replicas: usize,
    /// The standard deviation of each action's time, as a share of it.
    pub jitter: f64,
    /// What the random numbers came from.
    pub seed: u64,
}

/// None if the job's steps are all alike, or it has none that runs.
pub fn spread(evaluation: &Evaluation<'_>) -> Result<Option<Spread>, Refusal> {
    let job = &evaluation.review.job;
    let Some(run) = finished(evaluation).filter(|run| run.real_steps.is_some() || job.jitter.is_mentioned())
    else {
        return Ok(None);
    };
    let (simulator, jitter, seed) =
        (simulator_of(evaluation, run), job.jitter.get().unwrap_or(0.0), seed(job));
    let real = run.real_steps.as_deref();
    let steps =
        real.map_or(job.samples.get().unwrap_or(USUAL_SAMPLES) as usize, |real| real.packed.steps.len());
    check_size(&simulator, steps)?;
    let sample = |steps: &[Step]| {
        let times = simulator.times(steps, Some(&Jitter::new(jitter, seed).map_err(refuse)?));
        times.map(|times| Percentiles::of(&times)).map_err(refuse)
    };
    let times = match real {
        Some(real) if jitter == 0.0 => real.times.clone(),
        Some(real) => sample(&real.packed.steps)?,
        None => sample(&vec![Step::default(); steps])?,
    };
    Ok(Some(Spread { times, steps, replicas: simulator.replicas, jitter, seed }))
}

/// None if the job's micro-batches are all as stated.
pub fn gains(evaluation: &Evaluation<'_>) -> Result<Option<Gains>, Refusal> {
    let Some(run) = finished(evaluation).filter(|run| !run.costs.microbatch_scale.is_empty()) else {
        return Ok(None);
    };
    let mut simulator = simulator_of(evaluation, run);
    let gains = match &run.real_steps {
        Some(real) => steps::gains(&simulator, &real.packed.steps, &real.packed.balanced),
        None => {
            // Every replica runs the same micro-batches.
            simulator.to_mut().replicas = 1;
            let sizes = &run.costs.microbatch_scale;
            let even = vec![mean_scale(sizes.iter()); sizes.len()];
            let [given, even] = [sizes.clone(), even].map(|sizes| [Step { runs: vec![sizes] }]);
            steps::gains(&simulator, &given, &even)
        }
    };
    gains.map(Some).map_err(refuse)
}

fn finished<'a>(evaluation: &'a Evaluation<'_>) -> Option<&'a Run> {
    evaluation.run.as_ref().filter(|run| run.summary.is_some())
}

fn simulator_of<'a>(evaluation: &Evaluation<'_>, run: &'a Run) -> Cow<'a, Simulator> {
    if let Some(real) = &run.real_steps {
        return Cow::Borrowed(&real.simulator);
    }
    let timed = evaluation.forecast.as_deref().ok().filter(|forecast| forecast.timed).map(|forecast| {
        (
            &forecast.workload,
            Estimator::new(&forecast.workload).pipeline(&forecast.partition).after_last_action(),
        )
    });
    Cow::Owned(simulator(&evaluation.review.job, &run.schedule, &run.costs, timed))
}
