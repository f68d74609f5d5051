//! The time and bytes of every action, from a model, a cluster and a layout.
//!
//! An [`Estimator`] works out one layer of a [`Workload`]. With a [`Partition`] of the layers it makes a
//! [`Pipeline`], which gives lower bounds at once, the executor's costs, and after a run the [`Prediction`].
//!
//! ```
//! use pipeplan_core::{Builtin, Executor, Placement, Shape};
//! use pipeplan_cost::{Backwards, Cluster, Estimator, Fit, Model, Partition, Workload};
//!
//! let mut workload = Workload::new(Model::preset("llama3-8b")?, Cluster::preset("h100")?);
//! (workload.layout.tp, workload.layout.pp, workload.layout.microbatches) = (2, 4, 32);
//! let estimator = Estimator::new(&workload);
//! let pipeline = estimator.pipeline(&Partition::new(&[8, 9, 9, 6], Placement::Linear, 4));
//!
//! let schedule = Builtin::find("1f1b").unwrap().generate(Shape::new(4, 32))?;
//! let prediction = pipeline.predict(&Executor::new().summary(&schedule, &pipeline.costs())?);
//! assert!(pipeline.least_step_time(Backwards::Whole) <= prediction.step_time);
//! assert_eq!(prediction.fit, Fit::Comfortable);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocks;
mod bounds;
pub mod calibrate;
mod calibration;
mod capacity;
mod cluster;
mod constants;
mod counts;
mod device;
mod estimator;
pub mod fit;
mod footprint;
mod held;
mod layout;
mod lengths;
mod model;
mod partition;
mod pipeline;
mod prediction;
mod set;
mod settings;
mod shard;
mod state;
mod traffic;
mod training;
mod uncertainty;
mod work;
mod workload;
mod zero;

pub use bounds::Backwards;
pub use calibration::{Factor, Factors, gpu_name};
pub use cluster::{Cluster, Gpu};
pub use constants::Constants;
pub use estimator::Estimator;
pub use footprint::{Fit, Footprint};
pub use layout::Layout;
pub use lengths::{LengthCosts, Load};
pub use model::Model;
pub use partition::Partition;
pub use partition::Slice;
pub use pipeline::Pipeline;
pub use pipeplan_job::{
    Activation, AttentionKernel, Dispatcher, Dtype, Fp8Recipe, Generation, GradientStorage, LoraTarget,
    MasterWeights, Offloaded, Optimizer, RankOrder, Recompute, Recomputed,
};
pub use prediction::Prediction;
pub use set::Set;
pub use settings::Error;
pub use training::{Loss, Training};
pub use uncertainty::{Accuracy, Kind};
pub use work::Activity;
pub use workload::Workload;
pub use zero::{ZeroEstimate, ZeroJob};
