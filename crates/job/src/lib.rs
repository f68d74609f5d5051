//! One training job, typed. Each of its values knows where it came from, or why it is not known.
//!
//! The frameworks' rules fill a [`Job`] and report [`Finding`]s on it. Everything downstream reads the job alone.

mod choice;
mod domain;
mod edit;
mod field;
mod finding;
mod job;
mod key;
mod levels;
pub mod numbers;
mod order;
mod preset;
mod searched;
mod setting;
mod settings;
mod unmodelled;
mod version;

pub use choice::{
    Activation, AttentionKernel, Dispatcher, Dtype, FeedForward, Fp8Recipe, Generation, GradientStorage,
    LoraTarget, MasterWeights, Mixer, Offloaded, Optimizer, Packing, Placement, RankOrder, Recompute,
    Recomputed,
};
pub use domain::{Domain, MAX_COUNT};
pub use edit::{Change, Edit, shell_word};
pub use field::{AnyField, Field};
pub use finding::{Finding, Fix, Proposal, Skipped};
pub use job::{EngineTraits, Job, ZeroEstimator};
pub use key::{Key, Table};
pub use levels::Levels;
pub use order::Order;
pub use preset::Preset;
pub use searched::{Search, Searched};
pub use setting::{Known, Lookup, Origin, Provenance, RawSetting, Setting, typed};
pub use unmodelled::{Affects, Direction, Unmodelled};
pub use version::Version;

/// The version of scenario files and of the JSON documents.
pub const FORMAT: u32 = 1;

/// The version of a stored calibration, which rises when its factors change their meaning.
pub const CALIBRATION_VERSION: u64 = 1;
