//! Shares a search's effort out among its parts.

use std::time::Duration;

use super::Watcher;
use crate::clock::Instant;

/// The clock is read only under a time limit.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Option<(Instant, Duration)>);

impl Deadline {
    pub(super) fn after(time: Option<Duration>) -> Self {
        Self(time.map(|time| (Instant::now(), time)))
    }

    /// The share of the time that has passed, up to 1.
    fn spent(self) -> f64 {
        self.0.map_or(0.0, |(started, time)| started.elapsed().div_duration_f64(time).min(1.0))
    }
}

/// A search, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct Budget<'a> {
    watcher: &'a dyn Watcher,
    deadline: Deadline,
    /// Where it begins in the progress of the whole, and its share of that.
    start: f64,
    share: f64,
}

impl<'a> Budget<'a> {
    pub(super) fn new(watcher: &'a dyn Watcher, time: Option<Duration>) -> Self {
        Self { watcher, deadline: Deadline::after(time), start: 0.0, share: 1.0 }
    }

    /// One of `parts` that run in turn. It begins now, and gets an equal part of the time that is left.
    pub(super) fn part(self, index: usize, parts: usize) -> Self {
        let left = |(started, time): (Instant, Duration)| {
            time.saturating_sub(started.elapsed()) / (parts - index).try_into().unwrap_or(u32::MAX)
        };
        let share = self.share / parts as f64;
        Self {
            deadline: Deadline::after(self.deadline.0.map(left)),
            start: self.start + index as f64 * share,
            share,
            ..self
        }
    }

    pub(super) fn is_interrupted(self) -> bool {
        self.watcher.interrupted() || self.deadline.spent() >= 1.0
    }

    /// Tells the watcher that this share of the part's work is done.
    pub(super) fn report(self, done: f64) {
        self.watcher.progress(self.start + self.share * done.min(1.0).max(self.deadline.spent()));
    }
}
