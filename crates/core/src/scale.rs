//! Micro-batches of different sizes, and ranks of different speeds.

use crate::{CostError, HeldBytes, Schedule, StageCosts, Time};

/// The size of one micro-batch, in multiples of the stated costs. Delays between ranks do not follow it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// Its time outside attention, which grows with its tokens.
    pub time: f64,
    /// Its time in [attention](StageCosts::attention), which grows with the squares of its samples' lengths.
    pub attention: f64,
    /// What it holds.
    pub activations: f64,
}

impl Scale {
    /// The stated size.
    pub const ONE: Self = Self::of(1.0);

    /// Everything times `factor`.
    pub const fn of(factor: f64) -> Self {
        Self { time: factor, attention: factor, activations: factor }
    }

    /// The costs of a micro-batch of this size on a rank that takes `slowness` times as long.
    ///
    /// `I` and `W` are rounded apart, so that a whole backward takes exactly as long as the two.
    #[inline]
    pub(crate) fn apply(self, stage: &StageCosts, slowness: f64) -> StageCosts {
        if self == Self::ONE && slowness == 1.0 {
            return *stage;
        }
        let time = |whole: Time, attention: Time| {
            let (rest, attention) = ((whole - attention).0 as f64, attention.min(whole).0 as f64);
            Time(((rest * self.time + attention * self.attention) * slowness + 0.5) as u64)
        };
        let weight = time(stage.weight, Time::ZERO);
        StageCosts {
            forward: time(stage.forward, stage.attention[0]),
            backward: time(stage.backward - stage.weight, stage.attention[1]) + weight,
            weight,
            attention: stage.attention.map(|part| time(part, part)),
            overlap: stage.overlap.map(|pair| time(pair, Time::ZERO)),
            held: self.apply_to_bytes(stage.held),
            ..*stage
        }
    }

    #[inline]
    pub(crate) fn apply_to_bytes(self, held: HeldBytes) -> HeldBytes {
        let [stored, rebuilt, transient, until_weight] =
            [held.stored, held.rebuilt, held.transient, held.until_weight]
                .map(|bytes| bytes.scaled(self.activations));
        HeldBytes { stored, rebuilt, transient, until_weight }
    }
}

/// Refuses scales that do not suit `schedule`.
pub(crate) fn check(sizes: &[Scale], ranks: &[f64], schedule: &Schedule) -> Result<(), CostError> {
    let lists = [
        ("microbatch_scale", sizes.len(), schedule.microbatches(), "micro-batch"),
        ("rank_scale", ranks.len(), schedule.ranks(), "pipeline rank"),
    ];
    for (name, found, wanted, each) in lists {
        if found != 0 && found != wanted as usize {
            return Err(CostError::WrongLength {
                name,
                found,
                allowed: format!("{wanted}, one for each {each}"),
            });
        }
    }
    let factors = sizes.iter().flat_map(|size| [size.time, size.attention, size.activations]);
    let mut named =
        factors.map(|value| (lists[0].0, value)).chain(ranks.iter().map(|&value| (lists[1].0, value)));
    match named.find(|(_, value)| !(1e-6..=1e6).contains(value)) {
        Some((name, value)) => {
            Err(CostError::OutOfRange { name, value, allowed: "between a millionth and a million" })
        }
        None => Ok(()),
    }
}
