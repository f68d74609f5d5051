//! What many steps add to the result of `simulate`.

use pipeplan_evaluate::RealSteps;
use pipeplan_job::Packing;
use pipeplan_search::steps;
use serde::Serialize;

/// The step time over many steps. Each percentile is the shortest time that this share of the steps keep to.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the times are named for their percentiles")]
pub struct Spread {
    pub p5_ms: f64,
    pub median_ms: f64,
    pub p95_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
    pub mean_ms: f64,
    /// How many steps were simulated.
    pub steps: usize,
    /// The data-parallel replicas of each, which all wait for the slowest.
    pub replicas: usize,
    /// The standard deviation of each action's time, as a share of it.
    pub jitter: f64,
    /// What the random numbers came from.
    pub seed: u64,
}

impl From<pipeplan_evaluate::Spread> for Spread {
    fn from(
        pipeplan_evaluate::Spread { times, steps, replicas, jitter, seed }: pipeplan_evaluate::Spread,
    ) -> Self {
        let [p5_ms, median_ms, p95_ms, p99_ms, max_ms] =
            [5, 50, 95, 99, 100].map(|percent| times.at(percent).0.as_ms());
        Self {
            p5_ms,
            median_ms,
            p95_ms,
            p99_ms,
            max_ms,
            mean_ms: times.mean().as_ms(),
            steps,
            replicas,
            jitter,
            seed,
        }
    }
}

/// What became of the samples in `--seq-lengths`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lengths {
    /// The samples in the file.
    pub samples: usize,
    /// Those that are longer than a sequence, and were cut short.
    pub truncated: usize,
    /// How they became micro-batches.
    #[serde(serialize_with = "word")]
    pub packing: Packing,
    /// The share of the computed tokens that are padding.
    pub padding: f64,
    /// The fewest and the most micro-batches in a run of the schedule.
    pub microbatches: [usize; 2],
}

fn word<S: serde::Serializer>(packing: &Packing, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(packing.word())
}

impl Lengths {
    pub(crate) fn of(&RealSteps { packing, samples, truncated, ref packed, .. }: &RealSteps) -> Self {
        let counts = packed.steps.iter().filter_map(|step| Some(step.runs.first()?.len()));
        let microbatches = [counts.clone().min(), counts.max()].map(Option::unwrap_or_default);
        Self {
            samples,
            truncated,
            packing,
            padding: 1.0 - packed.real.tokens / packed.computed_tokens,
            microbatches,
        }
    }
}

/// What other micro-batches would gain under the same schedule, without jitter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gains {
    /// With each step's work dealt evenly over all micro-batches of all replicas, and no padding.
    pub balanced: Gain,
    /// With the same micro-batches in the best of a few simple orders; none if today's order is as good.
    pub reordered: Option<Gain>,
}

/// One way to gain.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Gain {
    /// The share of the median step that is saved; negative if it is longer.
    pub gain: f64,
    /// The highest peak of activations, as a multiple of today's.
    pub activations: f64,
    /// The order of the micro-batches, if that is what changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<&'static str>,
}

impl From<steps::Gains> for Gains {
    fn from(gains: steps::Gains) -> Self {
        let gain = |order, gain: steps::Gain| Gain { gain: gain.saved, activations: gain.activations, order };
        Self {
            balanced: gain(None, gains.balanced),
            reordered: gains.reordered.map(|(order, it)| gain(Some(order.words()), it)),
        }
    }
}
