//! Forms micro-batches from samples of real lengths, as data loaders do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use pipeplan_core::Scale;
use pipeplan_cost::{LengthCosts, Load, Workload};
use pipeplan_job::Packing;

use super::Step;
use crate::arrangements::Arrangement;

/// The fewest steps that are made by default.
const LEAST_STEPS: usize = 100;
/// The most samples in all steps together.
const MOST_SAMPLES: f64 = 5e7;

/// How a job forms its batches.
#[derive(Clone, Debug)]
pub struct Batching {
    /// The way.
    pub packing: Packing,
    /// The tokens of a micro-batch under [`Packing::Budget`].
    pub max_tokens: u64,
    /// What shuffles the samples before each pass over them; none to take them in order.
    pub seed: Option<u64>,
    /// How many steps to make. By default they go through all samples, and are at least a hundred.
    pub steps: Option<usize>,
}

/// Why samples cannot be packed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum PackingError {
    #[error("a sample has {length} tokens, and a micro-batch holds at most {budget}")]
    OverBudget { length: u32, budget: u64 },
    #[error(
        "a step needs {needed} micro-batches to keep to the budget, and this schedule has no order for that many"
    )]
    NoOrder { needed: u32 },
    #[error("{steps} steps take about {samples:.0} samples, and the limit is {MOST_SAMPLES}")]
    TooMany { steps: usize, samples: f64 },
}

/// Steps made of real samples.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    /// Each step.
    pub steps: Vec<Step>,
    /// The first steps again, with their samples dealt evenly over all micro-batches and without padding.
    pub balanced: Vec<Step>,
    /// The samples of all steps, without padding.
    pub real: Load,
    /// The tokens that all steps compute, padding included.
    pub computed_tokens: f64,
}

/// Makes steps for a workload.
pub struct Packer {
    batching: Batching,
    costs: LengthCosts,
    /// Whether attention skips what lies between samples.
    skips_masked: bool,
    seq: u32,
    micro_batch: usize,
    microbatches: usize,
    runs: usize,
}

/// The lengths of the samples in each micro-batch, run after run.
type Microbatches = Vec<Vec<u32>>;

impl Packer {
    /// The workload gives the sizes: a global batch counts samples, or sequences if those are packed.
    pub fn new(workload: &Workload, batching: Batching) -> Self {
        let layout = &workload.layout;
        Self {
            batching,
            costs: LengthCosts::new(workload),
            skips_masked: workload.training.flash_attention,
            seq: workload.model.seq,
            micro_batch: layout.micro_batch as usize,
            microbatches: layout.microbatches as usize,
            runs: layout.dp as usize * layout.repeats as usize,
        }
    }

    /// `lengths` are above 0. Under a budget, `count_for` gives the nearest count of micro-batches, from some
    /// upwards, for which the schedule has an order.
    pub fn pack(
        &self,
        lengths: &[u32],
        mut count_for: impl FnMut(u32) -> Option<u32>,
    ) -> Result<Packed, PackingError> {
        let Batching { packing, max_tokens, seed, .. } = self.batching;
        let longest = if packing == Packing::Concatenate { u32::MAX } else { self.seq };
        let lengths: Vec<u32> = lengths.iter().map(|&length| length.min(longest)).collect();
        if let Some(&length) = lengths
            .iter()
            .max()
            .filter(|&&length| packing == Packing::Budget && u64::from(length) > max_tokens)
        {
            return Err(PackingError::OverBudget { length, budget: max_tokens });
        }
        let (steps, mut packed) = (self.step_count(&lengths)?, Packed::default());
        let mut loader = Loader { next: lengths.len(), lengths, dice: seed.map(Rng::with_seed), left: 0 };
        for step in 0..steps {
            let microbatches = match packing {
                Packing::Budget => self.within_budget(&mut loader, &mut count_for)?,
                _ => (0..self.runs * self.microbatches).map(|_| self.microbatch(&mut loader)).collect(),
            };
            let mut sizes = Vec::with_capacity(microbatches.len());
            for samples in &microbatches {
                let real = self.load(samples);
                let padded = self.padded(samples, real);
                (packed.real, packed.computed_tokens) =
                    (packed.real.plus(real, 1.0), packed.computed_tokens + padded.tokens);
                sizes.push(self.costs.scale(padded));
            }
            packed.steps.push(self.step(&sizes));
            if step < LEAST_STEPS {
                let even = self.balanced(microbatches.concat(), microbatches.len() / self.runs);
                packed.balanced.push(self.step(
                    &even.iter().map(|samples| self.costs.scale(self.load(samples))).collect::<Vec<_>>(),
                ));
            }
        }
        Ok(packed)
    }

    fn step_count(&self, lengths: &[u32]) -> Result<usize, PackingError> {
        let mean = lengths.iter().map(|&length| f64::from(length)).sum::<f64>() / lengths.len() as f64;
        let in_sequence = match self.batching.packing {
            Packing::Pack | Packing::Concatenate => (f64::from(self.seq) / mean).max(1.0),
            _ => 1.0,
        };
        let in_step = self.runs as f64 * self.microbatches as f64 * self.micro_batch as f64 * in_sequence;
        let usual =
            (lengths.len() as f64 / in_step).ceil().max(LEAST_STEPS as f64).min(MOST_SAMPLES / in_step);
        let steps = self.batching.steps.unwrap_or(usual as usize).max(1);
        let samples = steps as f64 * in_step;
        if samples > MOST_SAMPLES { Err(PackingError::TooMany { steps, samples }) } else { Ok(steps) }
    }

    fn step(&self, sizes: &[Scale]) -> Step {
        Step { runs: sizes.chunks(sizes.len() / self.runs).map(<[Scale]>::to_vec).collect() }
    }

    fn microbatch(&self, loader: &mut Loader) -> Vec<u32> {
        let mut samples = Vec::new();
        for _ in 0..self.micro_batch {
            let mut tokens_left = self.seq;
            match self.batching.packing {
                Packing::Pack | Packing::Concatenate => {
                    while tokens_left > 0
                        && (self.batching.packing == Packing::Concatenate || loader.peek() <= tokens_left)
                    {
                        samples.push(loader.take(tokens_left));
                        tokens_left -= samples[samples.len() - 1];
                    }
                }
                _ => samples.push(loader.take(tokens_left)),
            }
        }
        samples
    }

    /// As verl does it: the replicas get equal work, and all run as many micro-batches as the fullest needs. Those
    /// are balanced by work, so that one may still pass the budget.
    fn within_budget(
        &self,
        loader: &mut Loader,
        count_for: impl FnOnce(u32) -> Option<u32>,
    ) -> Result<Microbatches, PackingError> {
        let mut samples: Vec<u32> =
            (0..self.runs * self.microbatches * self.micro_batch).map(|_| loader.take(self.seq)).collect();
        samples.sort_unstable_by_key(|&length| Reverse(length));
        let shares = deal(samples, self.runs);
        let tokens = shares.iter().map(|share| share.iter().map(|&length| u64::from(length)).sum::<u64>());
        let needed = tokens.max().unwrap_or(1).div_ceil(self.batching.max_tokens) as u32;
        let count = count_for(needed).ok_or(PackingError::NoOrder { needed })? as usize;
        Ok(shares.into_iter().flat_map(|share| small_at_the_ends(self.evenly(share, count))).collect())
    }

    fn balanced(&self, samples: Vec<u32>, count: usize) -> Microbatches {
        deal(self.evenly(samples, self.runs * count), self.runs)
            .into_iter()
            .flat_map(small_at_the_ends)
            .collect()
    }

    /// `count` micro-batches, the longest first. Each sample, from the longest, joins the one with the least work.
    fn evenly(&self, mut samples: Vec<u32>, count: usize) -> Microbatches {
        samples.sort_unstable_by_key(|&length| Reverse(length));
        let mut microbatches = vec![Vec::new(); count];
        // The bits of times that are not negative sort as the times do.
        let mut lightest: BinaryHeap<_> = (0..count).map(|index| Reverse((0, index))).collect();
        for length in samples {
            if let Some(Reverse((time, index))) = lightest.peek_mut().as_deref_mut() {
                *time = (f64::from_bits(*time) + self.costs.time(self.costs.sample(length))).to_bits();
                microbatches[*index].push(length);
            }
        }
        lightest
            .into_sorted_vec()
            .into_iter()
            .map(|Reverse((_, index))| std::mem::take(&mut microbatches[index]))
            .collect()
    }

    fn load(&self, samples: &[u32]) -> Load {
        samples.iter().map(|&length| self.costs.sample(length)).sum()
    }

    fn padded(&self, samples: &[u32], real: Load) -> Load {
        let stated = self.costs.stated();
        match self.batching.packing {
            Packing::Pack | Packing::Concatenate if self.skips_masked => {
                Load { attention: real.attention, ..stated }
            }
            Packing::Pad | Packing::Pack | Packing::Concatenate => stated,
            Packing::Longest => Load::default()
                .plus(self.costs.sample(samples.iter().copied().max().unwrap_or(1)), samples.len() as f64),
            Packing::Unpadded | Packing::Budget => real,
        }
    }
}

/// Deals things, the largest first, to and fro over `count` shares.
fn deal<T>(descending: Vec<T>, count: usize) -> Vec<Vec<T>> {
    let mut shares: Vec<Vec<T>> = (0..count).map(|_| Vec::new()).collect();
    let turns = (0..count).chain((0..count).rev()).cycle();
    turns.zip(descending).for_each(|(share, item)| shares[share].push(item));
    shares
}

fn small_at_the_ends(mut descending: Microbatches) -> Microbatches {
    let sizes: Vec<f64> = (0..descending.len()).map(|index| -(index as f64)).collect();
    Arrangement::LargestInTheMiddle
        .of(&sizes)
        .into_iter()
        .map(|index| std::mem::take(&mut descending[index]))
        .collect()
}

/// Goes through the samples again and again.
struct Loader {
    lengths: Vec<u32>,
    dice: Option<Rng>,
    next: usize,
    /// What is left of the current sample.
    left: u32,
}

impl Loader {
    fn peek(&mut self) -> u32 {
        if self.left == 0 {
            if self.next == self.lengths.len() {
                self.next = 0;
                // Drawing 64 bits gives the same order on machines with shorter words.
                for (index, dice) in (1..self.lengths.len())
                    .filter_map(|index| Some((index, self.dice.as_mut()?.u64(..=index as u64))))
                {
                    self.lengths.swap(index, dice as usize);
                }
            }
            (self.left, self.next) = (self.lengths[self.next], self.next + 1);
        }
        self.left
    }

    /// The next sample, or as much of it as there is room for.
    fn take(&mut self, tokens_left: u32) -> u32 {
        let taken = self.peek().min(tokens_left);
        self.left -= taken;
        taken
    }
}
