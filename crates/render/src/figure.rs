//! Timelines on one time axis, checked against the view.

use std::ops::Range;

use pipeplan_core::{Rank, Time};

use crate::answer::Answer;
use crate::bar::Bar;
use crate::{Error, Panel, View};

const MOST_LANES: usize = 4096;
const WIDTHS: Range<u32> = 480..16_001;
const DEFAULT_WIDTH: u32 = 1100;
/// After a deadlock the axis runs on to this many times the stall, which leaves room to say who waits.
const PAST_STALL: f64 = 1.7;

/// One or more timelines, one under the other, on a shared time axis.
#[derive(Clone, Debug)]
pub struct Figure<'a> {
    pub(crate) panels: Vec<Panel<'a>>,
    pub(crate) view: View,
    pub(crate) answer: Answer,
}

impl<'a> Figure<'a> {
    /// A figure that shows all of each panel.
    pub fn new(panels: impl IntoIterator<Item = Panel<'a>>) -> Self {
        Self { panels: panels.into_iter().collect(), view: View::default(), answer: Answer::default() }
    }

    /// Chooses what to show.
    #[must_use]
    pub fn view(self, view: View) -> Self {
        Self { view, ..self }
    }

    /// Gives the interactive page its verdict, findings and tables.
    #[must_use]
    pub fn answer(self, answer: Answer) -> Self {
        Self { answer, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let schedules = || self.panels.iter().map(|panel| panel.timeline.schedule());
        let ranks = schedules().map(|schedule| schedule.ranks()).max().ok_or(Error::Empty)?;
        let microbatches = schedules().map(|schedule| schedule.microbatches()).max().unwrap_or(0);
        if let Some(rank) =
            self.view.ranks.as_ref().map(|chosen| chosen.highest()).filter(|&rank| rank >= ranks)
        {
            return Err(Error::NoSuchRank { rank, last: ranks.saturating_sub(1) });
        }
        if let Some(microbatch) = self.view.follow.filter(|&microbatch| microbatch >= microbatches) {
            return Err(Error::NoSuchMicroBatch { microbatch, last: microbatches.saturating_sub(1) });
        }
        if let Some(width) = self.view.width.filter(|width| !WIDTHS.contains(width)) {
            return Err(Error::Width { width, least: WIDTHS.start, most: WIDTHS.end - 1 });
        }
        let end_ms = Time(self.end()).as_ms();
        if let Some(window) = self.view.window.filter(|window| window.start_ms >= end_ms) {
            return Err(Error::WindowAfterEnd { start_ms: window.start_ms, end_ms });
        }
        match self.lane_count() {
            lanes if lanes > MOST_LANES => Err(Error::TooManyLanes { lanes, most: MOST_LANES }),
            _ => Ok(()),
        }
    }

    pub(crate) fn width(&self) -> f64 {
        self.view.width.unwrap_or(DEFAULT_WIDTH).into()
    }

    /// The end of the whole time axis in picoseconds; never 0.
    pub(crate) fn end(&self) -> u64 {
        let end = |panel: &Panel| {
            let stretch = if panel.timeline.deadlock().is_some() { PAST_STALL } else { 1.0 };
            panel.timeline.summary().step_time.scaled(stretch).0
        };
        self.panels.iter().map(end).max().filter(|&end| end > 0).unwrap_or(1_000_000_000)
    }

    /// The part of the time axis that is shown; never empty.
    pub(crate) fn window(&self) -> Range<u64> {
        let end = self.end();
        let Some(window) = self.view.window else { return 0..end };
        let time = |ms| Time::from_ms(ms).map_or(end, |time| time.0.min(end));
        let start = time(window.start_ms).min(end - 1);
        start..time(window.end_ms).max(start + 1)
    }

    pub(crate) fn shows(&self, rank: Rank) -> bool {
        self.view.ranks.as_ref().is_none_or(|chosen| chosen.contains(rank.0))
    }

    /// The ranks of `panel` that are shown.
    pub(crate) fn ranks(&self, panel: &Panel) -> Vec<Rank> {
        panel.ranks().filter(|&rank| self.shows(rank)).collect()
    }

    pub(crate) fn lane_count(&self) -> usize {
        self.panels.iter().map(|panel| self.ranks(panel).len()).sum()
    }

    /// The bars of a rank that reach into the window.
    pub(crate) fn bars(&self, panel: &Panel<'a>, rank: Rank) -> impl Iterator<Item = Bar> + use<'a> {
        let window = self.window();
        Bar::on(panel.timeline, rank).filter(move |bar| reaches_into(bar, &window))
    }

    /// The level at the top of `panel`'s memory tracks. Panels with one unit share it, so they can be compared.
    pub(crate) fn memory_top(&self, panel: &Panel) -> f64 {
        let alike = self.panels.iter().filter(|other| other.unit() == panel.unit());
        let levels = alike.flat_map(|other| {
            other.ranks().map(|rank| other.peak(rank).max(other.limit(rank).unwrap_or(0.0)))
        });
        levels.fold(f64::MIN_POSITIVE, f64::max)
    }

    /// The view's title, or else the first panels' titles.
    pub(crate) fn name(&self) -> String {
        let titles: Vec<_> = self.panels.iter().map(|panel| panel.title.as_str()).collect();
        self.view.title.clone().unwrap_or_else(|| match titles.len() {
            0..=4 => titles.join(", "),
            count => format!("{} and {} more", titles[..3].join(", "), count - 3),
        })
    }
}

pub(crate) fn reaches_into(bar: &Bar, window: &Range<u64>) -> bool {
    bar.start < window.end && (bar.end > window.start || bar.start >= window.start)
}
