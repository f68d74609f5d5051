//! Configurations that are put together from several places, as Hydra, OmegaConf and their like do it: files that
//! inherit from others, `key=value` overrides, and `${...}`. Every entry keeps the place where it is written.

mod environment;
mod inherit;
mod overrides;
mod references;
mod write;

pub use environment::{Variables, fill_variables};
pub use inherit::{Layer, hydra_defaults, inherit, listed_bases, merge, nest};
pub use overrides::{literal, overrides};
pub use references::{Fault, resolve};
pub use write::as_yaml;

#[cfg(test)]
mod tests;
