//! The times and bytes of one stage, and why costs can be refused.

use crate::{Bytes, Kind, Stage, Time};

/// The bytes that one micro-batch holds on one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeldBytes {
    /// Held from `F` until `B` or `I` ends.
    pub stored: Bytes,
    /// Held on top of that from an `R` until its `B` or `I` ends.
    pub rebuilt: Bytes,
    /// Held on top of `stored` only while a `B` or `I` with no `R` of its own runs.
    pub transient: Bytes,
    /// Held from the end of `I` until `W` ends.
    pub until_weight: Bytes,
}

/// The costs of one micro-batch on one stage.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StageCosts {
    /// The time of `F`.
    pub forward: Time,
    /// The time of `B`, without recomputation.
    pub backward: Time,
    /// The part of `backward` that `W` takes; `I` takes the rest.
    pub weight: Time,
    /// The parts of `forward` and of `I` that follow [`Scale::attention`] and not [`Scale::time`].
    pub attention: [Time; 2],
    /// The share of `forward`, from 0 to 1, that is run again in `R` or inside the backward.
    pub recompute: f64,
    /// The delay between this stage and the next, either way, where they are on different ranks.
    pub comm: Time,
    /// The time of an overlapped pair. A pair takes the mean of its two stages' values, or the sum of its
    /// parts if that is less.
    pub overlap: Option<Time>,
    /// The weights behind [`RankSummary::peak_bytes`](crate::RankSummary::peak_bytes).
    pub held: HeldBytes,
}

impl StageCosts {
    /// A stage with these times and no recomputation, delay, overlap or bytes.
    pub fn new(forward: Time, backward: Time, weight: Time) -> Self {
        Self { forward, backward, weight, ..Self::default() }
    }

    /// The time of an action of this kind. `rebuilt` says whether a backward has an `R` of its own.
    #[inline]
    pub fn duration(&self, kind: Kind, rebuilt: bool) -> Time {
        let recomputation = || self.forward.scaled(self.recompute);
        let inside = || if rebuilt { Time::ZERO } else { recomputation() };
        match kind {
            Kind::Forward => self.forward,
            Kind::Backward => self.backward + inside(),
            Kind::Input => self.backward - self.weight + inside(),
            Kind::Weight => self.weight,
            Kind::Recompute => recomputation(),
            _ => Time::ZERO,
        }
    }
}

/// Costs that cannot be simulated. `name` is the field of [`CostSpec`](crate::CostSpec) at fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum CostError {
    #[error("{name} is {value:?}, but it must be {allowed}")]
    OutOfRange { name: &'static str, value: f64, allowed: &'static str },
    #[error("{name} has {found} {}, but it needs {allowed}", if *.found == 1 { "entry" } else { "entries" })]
    WrongLength { name: &'static str, found: usize, allowed: String },
    #[error("weight is part of backward, but stage {stage} has weight {} ms and backward {} ms", .weight.as_ms(), .backward.as_ms())]
    WeightExceedsBackward { stage: Stage, weight: Time, backward: Time },
    #[error("the actions of one step add up to more than 213 days, the longest time that can be simulated")]
    Overflow,
}

impl CostError {
    /// The name of the cost at fault, if it is a single one.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Self::OutOfRange { name, .. } | Self::WrongLength { name, .. } => Some(name),
            Self::WeightExceedsBackward { .. } => Some("weight"),
            Self::Overflow => None,
        }
    }
}
