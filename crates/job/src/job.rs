//! A job in pipeplan's own words, whichever words it was written in.

use pipeplan_core::{CostError, CostSpec, Schedule, Sends, tapered_recompute_shares};
use pipeplan_diagnostics::Refusal;
use std::any::Any;

use crate::settings::with_settings;
use crate::{AnyField, Field, Key, Packing, Recompute};

macro_rules! value_type {
    (Count) => { u64 };
    (Whole) => { u64 };
    (Level $most:literal) => { u64 };
    (Wholes) => { Vec<u64> };
    (Amount) => { f64 };
    (AmountOrZero) => { f64 };
    (Magnitude) => { f64 };
    (Delays) => { Vec<f64> };
    (Share) => { f64 };
    (Amounts) => { Vec<f64> };
    (AmountsOrZero) => { Vec<f64> };
    (Shares) => { Vec<f64> };
    (Switch) => { bool };
    (Choice $words:ident) => { crate::choice::$words };
    (Choices $words:ident) => { Vec<crate::choice::$words> };
    (Name) => { String };
    (Names) => { Vec<String> };
    (Word) => { String };
}

macro_rules! job {
    ($($table:ident { $($key:ident $name:ident: $domain:ident $(($of:tt))?, $help:literal;)* })*) => {
        /// A training job: its layout, schedule, costs, model, cluster and training. Each value knows its origin.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Job {
            $($(#[doc = $help] pub $name: Field<value_type!($domain $($of)?)>,)*)*
            /// What its engine does that no setting changes.
            pub engine: EngineTraits,
        }

        impl Default for Job {
            fn default() -> Self {
                Self { $($($name: Field::new(Key::$key),)*)* engine: EngineTraits::PLAIN }
            }
        }

        impl Job {
            /// The field of a key, whatever its type.
            pub fn field(&self, key: Key) -> &dyn AnyField {
                match key { $($(Key::$key => &self.$name,)*)* }
            }

            /// The same, to be set.
            pub fn field_mut(&mut self, key: Key) -> &mut dyn AnyField {
                match key { $($(Key::$key => &mut self.$name,)*)* }
            }
        }
    };
}

with_settings!(job);

const IS_A_COUNT: &str = "the caller names a setting that is a whole number";

impl Job {
    /// The field of a whole number, for a rule that treats several degrees or sizes alike.
    pub fn count(&self, key: Key) -> &Field<u64> {
        (self.field(key) as &dyn Any).downcast_ref().expect(IS_A_COUNT)
    }

    /// The same, to be set.
    pub fn count_mut(&mut self, key: Key) -> &mut Field<u64> {
        (self.field_mut(key) as &mut dyn Any).downcast_mut().expect(IS_A_COUNT)
    }

    /// How samples form micro-batches: as stated, else by the token budget if there is one, else as the engine does.
    pub fn packing_in_use(&self) -> Packing {
        let usual = if self.max_tokens.is_mentioned() { Packing::Budget } else { self.engine.packing };
        self.packing.get().unwrap_or(usual)
    }

    /// Whether a send waits for its receive.
    pub fn sends(&self) -> Sends {
        if self.blocking_sends.get() == Some(true) { Sends::Blocking } else { Sends::default() }
    }

    /// The stage times as stated, without recomputation.
    pub fn cost_spec(&self) -> CostSpec {
        let mut spec = CostSpec::default();
        spec.forward = self.forward.get().unwrap_or_default();
        spec.backward = self.backward.get().unwrap_or_default();
        spec.weight = self.weight.get().unwrap_or_default();
        spec.slices = self.slices.get().and_then(|slices| slices.try_into().ok());
        spec.comm = self.comm.get().unwrap_or_default();
        spec.microbatch_scale = self.microbatch_scale.get().unwrap_or_default();
        spec.rank_scale = self.rank_scale.get().unwrap_or_default();
        spec.overlap = Vec::from_iter(self.overlap.get());
        spec.weight_memory = self.weight_memory.get();
        spec.sends = self.sends();
        spec
    }

    /// The share of whole layers that is recomputed, as [`CostSpec::recompute`] takes it.
    pub fn recompute_shares(&self, schedule: &Schedule) -> Result<Vec<f64>, CostError> {
        match (self.recompute.get(), self.recompute_ratio.get()) {
            (None | Some(Recompute::Full), Some(ratio)) => tapered_recompute_shares(&ratio, schedule),
            (Some(Recompute::Full), None) => Ok(vec![1.0]),
            (Some(_), _) => Ok(vec![0.0]),
            (None, None) => Ok(vec![]),
        }
    }

    /// A refusal of the costs that points at the setting at fault.
    pub fn refuse_costs(&self, error: &CostError) -> Refusal {
        let origin = error.name().and_then(Key::named).and_then(|key| self.field(key).origin());
        let message = error.to_string();
        match (origin, error.name()) {
            (Some(origin), Some(name)) => {
                Refusal::new(message.replacen(name, &origin.name(), 1)).at(&origin.span)
            }
            _ => Refusal::new(message),
        }
    }
}

/// What an engine does that no setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EngineTraits {
    /// Whether a bf16 pipeline shards its optimizer's state unasked.
    pub shards_bf16_pipelines: bool,
    /// Whether the weights are only taken to be fp32, and the program may as well load them in 16 bits.
    pub may_load_narrow: bool,
    /// Whether it can run a schedule that moves recomputation around.
    pub schedules_recomputation: bool,
    /// The formula of ZeRO's own estimator, where ZeRO is what shards the job.
    pub zero_estimator: Option<ZeroEstimator>,
    /// How its usual data loader forms micro-batches from samples of different lengths.
    pub packing: Packing,
}

impl EngineTraits {
    /// Those of a job that names no framework.
    pub const PLAIN: Self = Self {
        shards_bf16_pipelines: false,
        may_load_narrow: false,
        schedules_recomputation: true,
        zero_estimator: Some(ZeroEstimator::Current),
        packing: Packing::Pack,
    };
}

/// The formulas that ZeRO's estimator has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZeroEstimator {
    /// The first one for stage 2.
    Early,
    /// Today's.
    Current,
}
