//! Times many steps side by side. The results are the same at any thread count.

use std::collections::BTreeMap;
use std::sync::Arc;

use pipeplan_core::{Costs, Holdings, Jitter, LANES, RankSpan, Replay, RunError, Schedule, Time};
use rayon::prelude::*;

use super::Step;

/// A job's steps: every replica runs the schedule some times, and all wait for the slowest.
#[derive(Clone, Debug)]
pub struct Simulator {
    /// The schedule for each count of micro-batches. The first also serves steps that give no sizes.
    pub schedules: BTreeMap<u32, Arc<Schedule>>,
    /// The costs of a run that gives no sizes.
    pub costs: Costs,
    /// The pipelines that run side by side.
    pub replicas: usize,
    /// The runs of the schedule in one step of one replica.
    pub repeats: usize,
    /// The work of each rank after its last action; empty for none.
    pub after_last_action: Vec<Time>,
    /// Whether a rank starts the next step without waiting for the others, so that only its own span counts.
    pub steps_overlap: bool,
}

/// How long one step takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepTime {
    /// Until the last replica has ended.
    pub time: Time,
    /// That replica's last run.
    pub slowest_run: usize,
}

/// One run of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is an index")]
pub struct RunAt {
    pub step: usize,
    pub run: usize,
}

impl Simulator {
    /// A single run of `schedule` for each step, with nothing after it.
    pub fn new(schedule: Arc<Schedule>, costs: Costs) -> Self {
        let schedules = BTreeMap::from([(schedule.microbatches(), schedule)]);
        Self {
            schedules,
            costs,
            replicas: 1,
            repeats: 1,
            after_last_action: Vec::new(),
            steps_overlap: false,
        }
    }

    /// The actions of this many steps, at the most.
    pub fn actions(&self, steps: usize) -> f64 {
        let most = self.schedules.values().map(|schedule| schedule.action_count()).max().unwrap_or(0);
        most as f64 * self.replicas as f64 * self.repeats as f64 * steps as f64
    }

    /// Each schedule with the indexes of its steps.
    fn by_schedule<'a>(&'a self, steps: &'a [Step]) -> impl Iterator<Item = (&'a Schedule, Vec<usize>)> {
        self.schedules.iter().enumerate().filter_map(move |(place, (&count, schedule))| {
            let is_its = |&index: &usize| {
                steps[index].runs.first().map_or(place == 0, |run| run.len() == count as usize)
            };
            let indexes: Vec<usize> = (0..steps.len()).filter(is_its).collect();
            (!indexes.is_empty()).then_some((&**schedule, indexes))
        })
    }

    /// The time of each step.
    pub fn times(&self, steps: &[Step], jitter: Option<&Jitter>) -> Result<Vec<StepTime>, RunError> {
        let mut times = vec![StepTime::default(); steps.len()];
        for (schedule, indexes) in self.by_schedule(steps) {
            let replay = Replay::new(schedule, self.costs.sends)?;
            let blank = replay.batch(&[&self.costs; LANES])?;
            let chunks = indexes.par_chunks(LANES).map_with(blank, |batch, lanes| {
                let (mut slowest, mut earlier_runs) = ([StepTime::default(); LANES], [Time::ZERO; LANES]);
                for run in 0..self.replicas * self.repeats {
                    for (lane, &step) in lanes.iter().enumerate() {
                        steps[step].runs.get(run).map_or(Ok(()), |sizes| batch.resize(lane, sizes))?;
                    }
                    match jitter {
                        Some(jitter) => batch.run_with(jitter, (lanes[0] as u64) << 32 | run as u64),
                        None => batch.run(),
                    }
                    for (lane, (slowest, earlier)) in slowest.iter_mut().zip(&mut earlier_runs).enumerate() {
                        if (run + 1) % self.repeats != 0 {
                            *earlier += self.length(batch.spans(lane), &[]);
                            continue;
                        }
                        let time =
                            std::mem::take(earlier) + self.length(batch.spans(lane), &self.after_last_action);
                        if time > slowest.time {
                            *slowest = StepTime { time, slowest_run: run };
                        }
                    }
                }
                Ok(slowest)
            });
            let chunks: Vec<_> = chunks.collect::<Result<_, RunError>>()?;
            indexes.iter().zip(chunks.as_flattened()).for_each(|(&index, &time)| times[index] = time);
        }
        Ok(times)
    }

    fn length(&self, spans: impl Iterator<Item = RankSpan>, after: &[Time]) -> Time {
        let ends = spans.enumerate().map(|(rank, span)| {
            let start = if self.steps_overlap { span.first_start } else { Time::ZERO };
            span.last_end - start + after.get(rank).copied().unwrap_or_default()
        });
        ends.max().unwrap_or_default()
    }

    /// For each rank, the most that it holds in any run, as [`Holdings`] counts it, and the first such run.
    pub fn fullest(&self, steps: &[Step]) -> Vec<(f64, RunAt)> {
        let higher = |one: Vec<(f64, RunAt)>, other: Vec<(f64, RunAt)>| {
            one.into_iter().zip(other).map(|(one, other)| if other.0 > one.0 { other } else { one }).collect()
        };
        let of_schedule = |(schedule, indexes): (&Schedule, Vec<usize>)| {
            let holdings = &Holdings::new(schedule, &self.costs);
            let runs = indexes.into_par_iter().flat_map_iter(|step| {
                let runs = steps[step].runs.iter().enumerate();
                runs.map(move |(run, sizes)| {
                    holdings.peaks(sizes).map(|peak| (peak, RunAt { step, run })).collect()
                })
            });
            runs.reduce_with(higher)
        };
        self.by_schedule(steps).filter_map(of_schedule).reduce(higher).unwrap_or_default()
    }
}

/// The times of some steps, in order of length.
#[derive(Clone, Debug)]
pub struct Percentiles(Vec<(Time, usize)>);

impl Percentiles {
    /// There must be at least one step.
    pub fn of(times: &[StepTime]) -> Self {
        let mut sorted: Vec<_> = times.iter().map(|step| step.time).zip(0..).collect();
        sorted.sort_unstable();
        Self(sorted)
    }

    /// The shortest time that this percentage of the steps keep to, and the index of a step that takes it.
    pub fn at(&self, percent: usize) -> (Time, usize) {
        self.0[(self.0.len() * percent).div_ceil(100).saturating_sub(1)]
    }

    /// The mean.
    pub fn mean(&self) -> Time {
        Time((self.0.iter().map(|&(time, _)| u128::from(time.0)).sum::<u128>() / self.0.len() as u128) as u64)
    }
}
