//! Costs as users give them: milliseconds for 1/pp of the model, or lists.

use crate::costs::check_share;
use crate::{CostError, Costs, Scale, Schedule, Sends, StageCosts, Time};

/// Costs in milliseconds, apart from any schedule. An empty list stands for the default.
///
/// In `forward`, `backward`, `weight` and `overlap`, one entry is the time through 1/pp of the model. One
/// entry for each stage gives each its own time. One for each rank gives the pp slices of the model in
/// order, each shared evenly by the stages that cover it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CostSpec {
    /// Default: 1.
    pub forward: Vec<f64>,
    /// Default: twice `forward`.
    pub backward: Vec<f64>,
    /// The part of `backward` that `W` takes. Default: half.
    pub weight: Vec<f64>,
    /// If set, a list of this length gives the own times of as many equal slices of the model, however many
    /// stages and ranks there are. Times measured under one schedule then serve another.
    pub slices: Option<u32>,
    /// The delay between ranks: one entry, or one for each boundary between stages. Default: 0.
    pub comm: Vec<f64>,
    /// The time of an overlapped pair. Default: the sum of its parts.
    pub overlap: Vec<f64>,
    /// The share that is recomputed: one entry, or one for each stage or rank. Default: the schedule's.
    pub recompute: Vec<f64>,
    /// The share of an activation held between `I` and `W`. Default: 1.
    pub weight_memory: Option<f64>,
    /// Whether a send waits for its receive.
    pub sends: Sends,
    /// Each micro-batch's time and activations, as a multiple of the stated ones. Default: 1.
    pub microbatch_scale: Vec<f64>,
    /// Each rank's time, as a multiple. Default: 1.
    pub rank_scale: Vec<f64>,
}

impl CostSpec {
    /// The costs of each stage of `schedule`.
    pub fn resolve(&self, schedule: &Schedule) -> Result<Costs, CostError> {
        let mut costs = self.resolve_for(schedule.ranks(), schedule.stages())?;
        if self.recompute.is_empty() && schedule.recompute().by_default() {
            costs.stages.iter_mut().for_each(|stage| stage.recompute = 1.0);
        }
        costs.check(schedule)?;
        Ok(costs)
    }

    /// The costs of `stages` stages on `ranks` ranks, before there is a schedule.
    pub fn resolve_for(&self, ranks: u32, stages: u32) -> Result<Costs, CostError> {
        let slices = self.slices.map(|slices| slices as usize);
        let grid = Grid { ranks: ranks.max(1) as usize, stages: stages as usize, slices };
        let forward =
            grid.times("forward", if self.forward.is_empty() { &[1.0] } else { &self.forward }, true)?;
        let backward = grid.times("backward", &self.backward, true)?;
        let weight = grid.times("weight", &self.weight, false)?;
        let overlap = grid.times("overlap", &self.overlap, true)?;
        let (comm, recompute) = (grid.delays(&self.comm)?, grid.shares(&self.recompute)?);
        let stage = |(index, &forward): (usize, &Time)| {
            let backward = backward.get(index).copied().unwrap_or(forward + forward);
            StageCosts {
                recompute: recompute.get(index).copied().unwrap_or(0.0),
                comm: comm.get(index).copied().unwrap_or_default(),
                overlap: overlap.get(index).copied(),
                ..StageCosts::new(
                    forward,
                    backward,
                    weight.get(index).copied().unwrap_or(Time(backward.0 / 2)),
                )
            }
        };
        Ok(Costs {
            stages: forward.iter().enumerate().map(stage).collect(),
            weight_memory: check_share("weight_memory", self.weight_memory.unwrap_or(1.0))?,
            sends: self.sends,
            microbatch_scale: self.microbatch_scale.iter().copied().map(Scale::of).collect(),
            rank_scale: self.rank_scale.clone(),
        })
    }
}

struct Grid {
    ranks: usize,
    stages: usize,
    slices: Option<usize>,
}

impl Grid {
    /// One time for each stage, or none for an empty list.
    fn times(&self, name: &'static str, list: &[f64], positive: bool) -> Result<Vec<Time>, CostError> {
        for &value in list {
            if to_time(name, value)? == Time::ZERO && positive {
                return Err(CostError::OutOfRange {
                    name,
                    value,
                    allowed: "at least a picosecond (1e-9 ms)",
                });
            }
        }
        let is_own = list.len() == self.stages || Some(list.len()) == self.slices;
        let share = if is_own { list.len() } else { self.ranks } as f64 / self.stages as f64;
        self.spread(name, list)?.into_iter().map(|ms| to_time(name, ms * share)).collect()
    }

    fn shares(&self, list: &[f64]) -> Result<Vec<f64>, CostError> {
        list.iter().try_for_each(|&share| check_share("recompute", share).map(drop))?;
        Ok(self.spread("recompute", list)?.into_iter().map(|share| share.min(1.0)).collect())
    }

    fn delays(&self, list: &[f64]) -> Result<Vec<Time>, CostError> {
        let boundaries = self.stages.saturating_sub(1);
        match *list {
            [ms] => Ok(vec![to_time("comm", ms)?; boundaries]),
            _ if list.is_empty() || list.len() == boundaries => {
                list.iter().map(|&ms| to_time("comm", ms)).collect()
            }
            _ => {
                let allowed = format!("1, or one for each boundary between stages ({boundaries})");
                Err(CostError::WrongLength { name: "comm", found: list.len(), allowed })
            }
        }
    }

    /// For each stage, the mean of the list over the part of the model that it covers.
    fn spread(&self, name: &'static str, list: &[f64]) -> Result<Vec<f64>, CostError> {
        match list.len() {
            1 => Ok(vec![list[0]; self.stages]),
            found if found == 0 || found == self.stages => Ok(list.to_vec()),
            found if found == self.ranks || Some(found) == self.slices => {
                Ok((0..self.stages).map(|stage| self.mean_over(stage, list)).collect())
            }
            found => {
                let ranks = if self.ranks == self.stages {
                    String::new()
                } else {
                    format!(" or rank ({})", self.ranks)
                };
                let allowed = format!("1, or one for each stage ({}){ranks}", self.stages);
                Err(CostError::WrongLength { name, found, allowed })
            }
        }
    }

    /// Measures the model in units of 1 / (slices x stages), so that every edge is a whole number.
    fn mean_over(&self, stage: usize, slices: &[f64]) -> f64 {
        let (from, to) = (stage * slices.len(), (stage + 1) * slices.len());
        let covered = |slice: usize| to.min((slice + 1) * self.stages) - from.max(slice * self.stages);
        let touched = from / self.stages..to.div_ceil(self.stages);
        touched.map(|slice| slices[slice] * (covered(slice) as f64 / slices.len() as f64)).sum()
    }
}

fn to_time(name: &'static str, value: f64) -> Result<Time, CostError> {
    Time::from_ms(value).ok_or(CostError::OutOfRange {
        name,
        value,
        allowed: "a time between 0 and 213 days",
    })
}

/// Expands Merak's `activation_checkpoint_ratio` into one recompute share for each stage of `schedule`.
///
/// A list gives one value for each stage, the last repeated if it is short. A single value `a` gives stage
/// `i` of `n` the share `1 - (1 - a)(n - 1)/(n - 1 - i)`, and the last stage none unless it is the only one. 0 or less means none.
pub fn tapered_recompute_shares(ratio: &[f64], schedule: &Schedule) -> Result<Vec<f64>, CostError> {
    const NAME: &str = "recompute_ratio";
    let stages = schedule.stages() as usize;
    if let Some(&value) = ratio.iter().find(|value| !value.is_finite() || **value > 1.0) {
        return Err(CostError::OutOfRange { name: NAME, value, allowed: "a number no greater than 1" });
    }
    let last = stages - 1;
    let share = |stage: usize| match *ratio {
        [only] if stages == 1 => only,
        [_] if stage == last => 0.0,
        [first] => 1.0 - (1.0 - first) * last as f64 / (last - stage) as f64,
        _ => ratio.get(stage).or(ratio.last()).copied().unwrap_or(0.0),
    };
    let mut shares: Vec<f64> = (0..stages).map(|stage| share(stage).max(0.0)).collect();
    if schedule.recompute() == crate::Recompute::Shifted && stages > 2 {
        shares[stages - 2] = shares[stages - 3];
    }
    Ok(shares)
}
