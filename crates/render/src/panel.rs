//! One timeline in a figure, and the words that go with it.

use std::ops::Range;

use pipeplan_core::{Bytes, Graph, Placement, Rank, Sends, Time, Timeline};

use crate::bar::{Bar, Part};
use crate::text::number;

const GIB: f64 = (1_u64 << 30) as f64;

/// A titled timeline.
#[derive(Clone, Debug)]
pub struct Panel<'a> {
    pub(crate) title: String,
    pub(crate) note: String,
    pub(crate) timeline: &'a Timeline,
    /// The memory limits in [`Self::unit`]: none, one for all ranks, or one for each.
    limits: Vec<f64>,
    /// What each rank holds all the time. With it, memory is shown in bytes.
    resident: Option<Vec<Bytes>>,
}

impl<'a> Panel<'a> {
    /// A panel whose title is followed by the timeline's size, step time and bubble, or by its deadlock.
    pub fn new(title: impl Into<String>, timeline: &'a Timeline) -> Self {
        Self { title: title.into(), note: figures(timeline, None), timeline, limits: vec![], resident: None }
    }

    /// Names the whole step that the timeline is a part of, such as one with gradient reduction and the optimizer.
    #[must_use]
    pub fn within_step(mut self, step: Time) -> Self {
        self.note = figures(self.timeline, Some(step));
        self
    }

    /// Replaces the words after the title.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = note.into();
        self
    }

    /// Shows activations in the memory track, with one limit for all ranks or one for each.
    #[must_use]
    pub fn activation_limits(self, limits: Vec<f64>) -> Self {
        Self { limits, resident: None, ..self }
    }

    /// Shows bytes in the memory track: [`Timeline::held_bytes`] on top of what each rank always holds.
    #[must_use]
    pub fn bytes(self, resident: Vec<Bytes>, limits: impl IntoIterator<Item = Bytes>) -> Self {
        Self { limits: limits.into_iter().map(gib).collect(), resident: Some(resident), ..self }
    }

    pub(crate) fn limit(&self, rank: Rank) -> Option<f64> {
        let limit = self.limits.get(if self.limits.len() == 1 { 0 } else { rank.index() });
        limit.copied().filter(|limit| limit.is_finite() && *limit >= 0.0)
    }

    pub(crate) fn unit(&self) -> &'static str {
        if self.resident.is_some() { "GiB" } else { "activations" }
    }

    fn resident_on(&self, rank: Rank) -> Option<Bytes> {
        Some(self.resident.as_ref()?.get(rank.index()).copied().unwrap_or_default())
    }

    /// What `rank` holds, as levels that each last until the next. The first is at time 0.
    pub(crate) fn memory(&self, rank: Rank) -> Vec<(Time, f64)> {
        let (floor, mut levels) = match self.resident_on(rank) {
            None => (0.0, self.timeline.activations(rank)),
            Some(resident) => {
                let held = self.timeline.held_bytes(rank).into_iter();
                (gib(resident), held.map(|(time, bytes)| (time, gib(resident + bytes))).collect())
            }
        };
        if levels.first().is_none_or(|level| level.0 > Time::ZERO) {
            levels.insert(0, (Time::ZERO, floor));
        }
        levels
    }

    /// The levels that hold inside `window`, the first moved to its start.
    pub(crate) fn memory_in(&self, rank: Rank, window: &Range<u64>) -> Vec<(u64, f64)> {
        let levels = self.memory(rank);
        let first = levels.partition_point(|level| level.0.0 <= window.start).saturating_sub(1);
        let inside = levels[first..].iter().take_while(|level| level.0.0 <= window.end);
        inside.map(|&(time, level)| (time.0.max(window.start), level)).collect()
    }

    pub(crate) fn peak(&self, rank: Rank) -> f64 {
        let figures = self.timeline.summary().ranks.get(rank.index()).copied().unwrap_or_default();
        self.resident_on(rank).map_or(figures.peak_activations, |resident| gib(resident + figures.peak_bytes))
    }

    /// Whether a rank holds more than its limit.
    pub(crate) fn is_over_limit(&self) -> bool {
        self.ranks().any(|rank| self.limit(rank).is_some_and(|limit| self.peak(rank) > limit))
    }

    pub(crate) fn is_measured(&self) -> bool {
        self.timeline.costs().stages.is_empty()
    }

    pub(crate) fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.timeline.schedule().ranks()).map(Rank)
    }

    /// When its step ends, in picoseconds. One that hangs never does.
    pub(crate) fn end(&self) -> u64 {
        self.timeline.deadlock().map_or(self.timeline.summary().step_time.0, |_| u64::MAX)
    }

    pub(crate) fn chunks(&self) -> u32 {
        self.timeline.schedule().chunks().max(1)
    }

    pub(crate) fn chunk_name(&self, chunk: u32) -> String {
        match self.timeline.schedule().placement() {
            Placement::Bidirectional if chunk == 0 => "enters at rank 0".into(),
            Placement::Bidirectional => "enters at the last rank".into(),
            _ => format!("chunk {chunk}"),
        }
    }

    /// When `rank` comes to a stop in a deadlock, and what it waits for.
    pub(crate) fn stall(&self, rank: Rank) -> Option<(Time, String)> {
        stall(self.timeline, rank)
    }

    pub(crate) fn critical_path(&self) -> Vec<Bar> {
        self.timeline.critical_path().into_iter().filter_map(|at| Bar::at(self.timeline, at)).collect()
    }

    /// The transfers between ranks. A measured order that is incomplete has none.
    pub(crate) fn transfers(&self) -> Transfers<'a> {
        Transfers {
            timeline: self.timeline,
            graph: Graph::new(self.timeline.schedule(), Sends::Buffered).ok(),
        }
    }
}

pub(crate) struct Transfers<'a> {
    timeline: &'a Timeline,
    graph: Option<Graph<'a>>,
}

impl Transfers<'_> {
    /// The bar on another rank whose result `part` of `bar` works on.
    pub(crate) fn source(&self, bar: &Bar, part: &Part) -> Option<Bar> {
        let graph = self.graph.as_ref()?;
        let mut remote = graph.inputs(bar.at).filter(|input| input.boundary.is_some());
        let sent = remote.find(|input| {
            let forwards = input.action.stage < part.action.stage;
            input.action.microbatch == part.action.microbatch
                && input.action.stage.0.abs_diff(part.action.stage.0) == 1
                && forwards != part.action.kind.is_backward()
        })?;
        Bar::at(self.timeline, sent.at)
            .or_else(|| graph.inputs(sent.at).find_map(|made| Bar::at(self.timeline, made.at)))
    }
}

pub(crate) fn stall(timeline: &Timeline, rank: Rank) -> Option<(Time, String)> {
    let waits = &timeline.deadlock()?.waits;
    let wait = waits[waits.binary_search_by_key(&rank, |wait| wait.at.rank).ok()?];
    let since = timeline.spans(rank).last().map_or(Time::ZERO, |span| span.end);
    Some((since, format!("waits in {} for {} on rank {}", wait.cell, wait.needs, wait.needs_at.rank)))
}

fn gib(bytes: Bytes) -> f64 {
    bytes.0 as f64 / GIB
}

fn figures(timeline: &Timeline, whole_step: Option<Time>) -> String {
    let (schedule, summary) = (timeline.schedule(), timeline.summary());
    let plural = if schedule.microbatches() == 1 { "" } else { "es" };
    let size = format!("pp {}, {} micro-batch{plural}", schedule.ranks(), schedule.microbatches());
    if let Some(deadlock) = timeline.deadlock() {
        let cycle = deadlock.cycle.iter().chain(deadlock.cycle.first());
        let ranks: Vec<_> = cycle.map(|wait| wait.at.rank.to_string()).collect();
        return format!("{size} · deadlock: rank {}", ranks.join(" → "));
    }
    let drawn = number(summary.step_time.as_ms(), 5);
    let step = match whole_step {
        Some(step) => format!("{} ms, {drawn} of them drawn", number(step.as_ms(), 5)),
        None => format!("{drawn} ms"),
    };
    format!(
        "{size} · step {step} · bubble {:.1}% · peak activations {}",
        summary.bubble_ratio() * 100.0,
        number(summary.peak_activations(), 4)
    )
}
