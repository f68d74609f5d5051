//! A job in pipeplan's own words, whichever words it was written in.

use std::any::Any;

use crate::choice::{Dtype, Generation, Placement, RankOrder, Recompute};
use crate::settings::with_settings;
use crate::{AnyField, Field, Key};

macro_rules! value_type {
    (Count) => { u64 };
    (Whole) => { u64 };
    (Level $most:literal) => { u64 };
    (Wholes) => { Vec<u64> };
    (Amount) => { f64 };
    (AmountOrZero) => { f64 };
    (Share) => { f64 };
    (Amounts) => { Vec<f64> };
    (AmountsOrZero) => { Vec<f64> };
    (Shares) => { Vec<f64> };
    (Switch) => { bool };
    (Choice $words:ident) => { $words };
    (Name) => { String };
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
}

/// What an engine does that no setting changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EngineTraits {
    /// Whether a bf16 pipeline shards its optimizer's state unasked.
    pub shards_bf16_pipelines: bool,
    /// Whether it can run a schedule that moves recomputation around.
    pub schedules_recomputation: bool,
    /// The formula of ZeRO's own estimator, where ZeRO is what shards the job.
    pub zero_estimator: Option<ZeroEstimator>,
}

impl EngineTraits {
    /// Those of a job that names no framework.
    pub const PLAIN: Self = Self {
        shards_bf16_pipelines: false,
        schedules_recomputation: true,
        zero_estimator: Some(ZeroEstimator::Current),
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
