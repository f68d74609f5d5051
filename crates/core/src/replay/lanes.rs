//! The costs that run side by side.

/// How many costs a [`Batch`] runs side by side.
pub const LANES: usize = 8;

/// One number for each lane. The loops over it are vectorised.
pub(super) type Lanes = [f64; LANES];
