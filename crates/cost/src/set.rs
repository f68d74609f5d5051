//! A set of an enum's variants.

use std::marker::PhantomData;
use std::ops::BitOr;

/// Some of the variants of an enum that has at most 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set<T>(u32, PhantomData<T>);

impl<T: Into<u32>> Set<T> {
    /// The set of these.
    pub fn of(members: impl IntoIterator<Item = T>) -> Self {
        Self(members.into_iter().fold(0, |bits, member| bits | 1 << member.into()), PhantomData)
    }

    /// Whether this is in it.
    pub fn has(self, member: T) -> bool {
        self.meets(Self::of([member]))
    }

    /// Whether the two have a member in common.
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<T> BitOr for Set<T> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0, PhantomData)
    }
}
