//! The parts that models are made of. Each lists its matrices once, for parameter counts, FLOPs, time and memory alike.

mod attention;
mod block;
mod ends;
mod experts;
mod linear;
mod mlp;
mod recurrent;
mod tally;

pub(crate) use block::Block;
pub(crate) use ends::Logits;
pub(crate) use linear::{Linear, Split};
pub(crate) use tally::{Cost, Tally};
