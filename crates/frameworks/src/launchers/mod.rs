//! Launchers: which processes a script starts on which GPUs, and what stops them before any runs.
//!
//! A launch is a chain of commands, such as `sbatch`, `srun`, `torchrun`. Each reads its options by its table, checks
//! them against the site that the outer ones have made, and passes a new site inwards. To add a launcher, describe it
//! in a file of its own and list it in `registry.rs`.

mod accelerate;
mod agent;
mod chain;
mod deepspeed;
mod gpus;
mod launcher;
mod mpirun;
mod options;
mod other;
mod ray;
mod registry;
mod report;
mod request;
mod resize;
mod rules;
mod setting;
mod site;
mod slurm;
mod start;
mod syntax;
mod torchrun;
mod torchtitan;

pub use chain::Launchers;
pub(crate) use registry::is_named_in;
pub use resize::resized;
pub(crate) use start::{Start, framework, has_launcher, options};
