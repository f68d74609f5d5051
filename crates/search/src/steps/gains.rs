//! What balancing or reordering the micro-batches would save under the same schedule.

use pipeplan_core::{RunError, Scale, Time};

use super::{Percentiles, Simulator, Step};
use crate::arrangements::Arrangement;

/// Steps that are formed in another way, against those of today.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gain {
    /// The share of the median step that is saved; negative if it is longer.
    pub saved: f64,
    /// The highest peak of activations, as a multiple of today's.
    pub activations: f64,
}

/// Both ways to gain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gains {
    /// With the work dealt evenly.
    pub balanced: Gain,
    /// With the same micro-batches in the best of a few simple orders, if one beats today's.
    pub reordered: Option<(Arrangement, Gain)>,
}

/// `balanced` are the first of `steps` with their work dealt evenly, and only that many are looked at.
pub fn gains(simulator: &Simulator, steps: &[Step], balanced: &[Step]) -> Result<Gains, RunError> {
    let steps = &steps[..balanced.len()];
    let figures = |steps: &[Step]| {
        let peak = simulator.fullest(steps).into_iter().fold(0.0, |most, (peak, _)| peak.max(most));
        Ok::<_, RunError>((Percentiles::of(&simulator.times(steps, None)?).at(50).0, peak))
    };
    let (today, held) = figures(steps)?;
    let gain = |(time, peak): (Time, f64)| Gain {
        saved: 1.0 - time.0 as f64 / today.0.max(1) as f64,
        activations: if held > 0.0 { peak / held } else { 1.0 },
    };
    let mut reordered: Option<(Arrangement, Gain)> = None;
    for arrangement in Arrangement::ALL {
        let arrange = |run: &Vec<Scale>| {
            arrangement.of(&simulator.costs.work(run)).into_iter().map(|index| run[index]).collect()
        };
        let steps: Vec<Step> =
            steps.iter().map(|step| Step { runs: step.runs.iter().map(arrange).collect() }).collect();
        let gain = gain(figures(&steps)?);
        if gain.saved > reordered.map_or(0.0, |(_, best)| best.saved) {
            reordered = Some((arrangement, gain));
        }
    }
    Ok(Gains { balanced: gain(figures(balanced)?), reordered })
}
