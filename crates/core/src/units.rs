//! Newtypes for time, bytes and the three kinds of index.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The number as a slice index.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// `+` and `-` saturate, so they never panic or wrap.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            /// None at all.
            pub const ZERO: Self = Self(0);

            /// This much times `factor`, rounded to the nearest whole unit.
            pub fn scaled(self, factor: f64) -> Self {
                match factor {
                    0.0 => Self::ZERO,
                    1.0 => self,
                    _ => Self((self.0 as f64 * factor).round() as u64),
                }
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.fold(Self::ZERO, Add::add)
            }
        }
    };
}

index! {
    /// A position in the pipeline, from 0.
    Rank
}
index! {
    /// A slice of the model, from 0.
    Stage
}
index! {
    /// A micro-batch of one step, from 0.
    MicroBatch
}
quantity! {
    /// An instant or a duration in picoseconds. The range is 213 days.
    Time
}
quantity! {
    /// An amount of memory.
    Bytes
}

const PICOSECONDS_PER_MS: f64 = 1e9;

impl Time {
    /// The nearest time to `ms` milliseconds, or `None` if that is negative, not a number or out of range.
    pub fn from_ms(ms: f64) -> Option<Self> {
        let picoseconds = (ms * PICOSECONDS_PER_MS).round();
        (ms >= 0.0 && picoseconds < u64::MAX as f64).then_some(Self(picoseconds as u64))
    }

    /// The time in milliseconds.
    pub fn as_ms(self) -> f64 {
        self.0 as f64 / PICOSECONDS_PER_MS
    }
}
