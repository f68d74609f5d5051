//! The optimiser, held against the executor, the built-in schedules and known optima.

mod control;
mod optima;
mod pipelines;
mod properties;
