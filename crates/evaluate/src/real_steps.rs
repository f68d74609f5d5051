//! The steps of a job that gives its samples' real lengths.

use std::collections::BTreeSet;
use std::sync::Arc;

use pipeplan_core::{Costs, Executor, Scale, Schedule};
use pipeplan_cost::{Estimator, Pipeline, Prediction, Workload};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_frameworks::Review;
use pipeplan_job::{Job, Key, Order, Packing};
use pipeplan_search::steps::{
    Batching, Packed, Packer, PackingError, Percentiles, RunAt, Simulator, mean_scale,
};

use crate::sampling::{check_size, seed, simulator};
use crate::workload::{describe, is_asked_for, states_times};

/// Many steps, packed from the job's samples and timed.
#[derive(Clone, Debug)]
pub struct RealSteps {
    /// How the samples became micro-batches.
    pub packing: Packing,
    /// The samples in the file.
    pub samples: usize,
    /// Those that are longer than a sequence, and were cut short.
    pub truncated: usize,
    /// The steps.
    pub packed: Packed,
    pub(crate) simulator: Simulator,
    pub(crate) times: Percentiles,
    /// The last run of the slowest replica in the median step.
    shown: RunAt,
}

impl RealSteps {
    /// None if the job gives no lengths, or lacks something that is asked for elsewhere.
    pub(crate) fn of(
        review: &Review<'_>,
        schedule: &Arc<Schedule>,
        costs: &Costs,
    ) -> Result<Option<Self>, Refusal> {
        let job = &review.job;
        let Some(lengths) = &review.docs.lengths else { return Ok(None) };
        if job.microbatch_scale.is_mentioned() {
            return Err(Refusal::new(
                "--seq-lengths and --microbatch-scale both give the sizes of the micro-batches",
            )
            .help("leave one of them out".to_owned()));
        }
        let (workload, partition) = match describe(review, schedule)? {
            Ok(described) => described,
            Err(missing) if missing.is_after_error() || is_asked_for(review) => return Ok(None),
            Err(missing) => {
                return Err(Refusal::new(format!(
                    "--seq-lengths needs {}, to price attention",
                    missing.what
                ))
                .help(format!("give {}, or the sizes themselves with --microbatch-scale", missing.supply)));
            }
        };
        let timed = (!states_times(job))
            .then(|| (&workload, Estimator::new(&workload).pipeline(&partition).after_last_action()));
        let mut simulator = simulator(job, schedule, costs, timed);
        // The samples are dealt to every run of a step, whether or not the step's time counts them all.
        (simulator.replicas, simulator.repeats) = match states_times(job) {
            true => (workload.layout.dp as usize * workload.layout.repeats as usize, 1),
            false => (workload.layout.dp as usize, simulator.repeats),
        };
        let count_for = |needed| {
            let schedule = schedule_for(review.order.as_ref().ok()?, needed, &simulator)?;
            let count = schedule.microbatches();
            simulator.schedules.insert(count, schedule);
            Some(count)
        };
        let batching = batching(job, &workload);
        let packing = batching.packing;
        let packed = Packer::new(&workload, batching).pack(lengths, count_for).map_err(refusal)?;
        check_size(&simulator, packed.steps.len())?;
        let times = simulator.times(&packed.steps, None).map_err(refuse)?;
        let percentiles = Percentiles::of(&times);
        let (_, step) = percentiles.at(50);
        let is_cut = |&&length: &&u32| length > workload.model.seq && packing != Packing::Concatenate;
        Ok(Some(Self {
            packing,
            samples: lengths.len(),
            truncated: lengths.iter().filter(is_cut).count(),
            packed,
            simulator,
            times: percentiles,
            shown: RunAt { step, run: times[step].slowest_run },
        }))
    }

    /// The run that stands for all in timelines and in the ranks' figures.
    pub(crate) fn shown(&self) -> (Arc<Schedule>, Costs) {
        self.run(self.shown)
    }

    fn run(&self, RunAt { step, run }: RunAt) -> (Arc<Schedule>, Costs) {
        let mut costs = self.simulator.costs.clone();
        costs.microbatch_scale.clone_from(&self.packed.steps[step].runs[run]);
        (Arc::clone(&self.simulator.schedules[&(costs.microbatch_scale.len() as u32)]), costs)
    }

    /// The sizes to build one schedule for. Several runs share it, so it is made for the time of their mean
    /// micro-batch, and for the memory of a full one.
    pub(crate) fn sizes_to_plan_for(&self, microbatches: u32) -> Vec<Scale> {
        let runs = self.packed.steps.iter().flat_map(|step| &step.runs);
        match runs.clone().nth(1) {
            None => runs.flatten().copied().collect(),
            Some(_) => vec![Scale { activations: 1.0, ..mean_scale(runs.flatten()) }; microbatches as usize],
        }
    }

    /// Turns the prediction of the shown run into that of the job: the median step, the throughput of all steps, and
    /// each rank's memory in its worst.
    pub(crate) fn complete(
        &self,
        workload: &Workload,
        pipeline: &Pipeline<'_>,
        prediction: &mut Prediction,
    ) -> Result<(), Refusal> {
        let mut executor = Executor::new();
        let fullest: BTreeSet<RunAt> =
            self.simulator.fullest(&self.packed.steps).into_iter().map(|(_, at)| at).collect();
        for (schedule, costs) in fullest.into_iter().map(|at| self.run(at)) {
            prediction
                .raise_memory_to(&pipeline.predict(&executor.summary(&schedule, &costs).map_err(refuse)?));
        }
        let each_step =
            pipeplan_cost::Load::default().plus(self.packed.real, 1.0 / self.packed.steps.len() as f64);
        prediction.set_real_work(workload, each_step, self.times.at(50).0, self.times.mean());
        Ok(())
    }
}

fn batching(job: &Job, workload: &Workload) -> Batching {
    let stated_tokens = u64::from(workload.model.seq) * u64::from(workload.layout.micro_batch);
    Batching {
        packing: job.packing_in_use(),
        max_tokens: job.max_tokens.get().unwrap_or(stated_tokens),
        seed: (job.shuffle.get() != Some(false)).then(|| seed(job)),
        steps: job.samples.get().map(|steps| steps as usize),
    }
}

/// The job's schedule for the fewest micro-batches, from `needed`, that it takes. Interleaved ones take whole groups.
fn schedule_for(order: &Order, needed: u32, known: &Simulator) -> Option<Arc<Schedule>> {
    let (builtin, mut shape) = match order {
        Order::Given(_, schedule) => {
            return (needed <= schedule.microbatches()).then(|| Arc::clone(schedule));
        }
        Order::Builtin(builtin, shape) => (builtin, *shape),
    };
    let group = if builtin.grouped { shape.group_size.unwrap_or(shape.ranks) } else { 1 };
    shape.microbatches = needed.checked_next_multiple_of(group)?;
    if builtin.check(shape).is_err() {
        shape.microbatches = builtin.nearest_microbatches(shape).1?;
    }
    known.schedules.get(&shape.microbatches).cloned().or_else(|| builtin.generate(shape).ok().map(Arc::new))
}

fn refusal(error: PackingError) -> Refusal {
    let help = match error {
        PackingError::OverBudget { .. } => {
            format!("raise {}, or lower {}", Key::MaxTokens.flag(), Key::Seq.flag())
        }
        PackingError::NoOrder { .. } => {
            format!("raise {}, or name a built-in schedule", Key::MaxTokens.flag())
        }
        PackingError::TooMany { .. } => format!("lower {}", Key::Samples.flag()),
    };
    refuse(error).help(help)
}
