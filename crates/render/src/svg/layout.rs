//! Where everything goes, and how much detail there is room for.

use std::ops::Range;

use pipeplan_core::Rank;

use super::merge::Grain;
use crate::canvas::Rect;
use crate::palette::{KINDS, RECOMPUTE};
use crate::{Figure, Panel, text};

/// The most actions that each get their own element and tooltip; that is about 1.5 MB.
const MOST_TOOLTIPS: usize = 6200;
/// With more lanes than this, bars merge sooner, so that the file stops growing.
const FULL_DETAIL_LANES: f64 = 72.0;
/// Room for the peak beside a memory track.
const PEAK_COLUMN: f64 = 44.0;

/// What a panel has inside the window.
#[derive(Default)]
pub(super) struct Census {
    pub bars: usize,
    pub pairs: usize,
    /// The backwards that recompute inside themselves.
    pub recomputing: usize,
    /// For each kind, the number of its actions and their total time.
    pub kinds: [(usize, f64); KINDS.len()],
    pub last_microbatch: u32,
}

impl Census {
    fn take(figure: &Figure, panel: &Panel) -> Self {
        let mut census = Self::default();
        for bar in figure.ranks(panel).into_iter().flat_map(|rank| figure.bars(panel, rank)) {
            census.bars += 1;
            census.pairs += bar.parts().len() - 1;
            census.recomputing += usize::from(bar.recomputes > 0);
            for part in bar.parts() {
                let (count, time) = &mut census.kinds[part.kind];
                (*count, *time) = (*count + 1, *time + bar.length() - bar.recomputes as f64);
                census.last_microbatch = census.last_microbatch.max(part.action.microbatch.0);
            }
        }
        census
    }

    /// Whether any time goes to the kind at this position in [`KINDS`].
    pub(super) fn has(&self, kind: usize) -> bool {
        self.kinds[kind].1 > 0.0 || kind == RECOMPUTE && self.recomputing > 0
    }

    /// The mean length of each kind that takes time.
    pub(super) fn mean_lengths(&self) -> impl Iterator<Item = f64> {
        self.kinds.iter().filter(|kind| kind.1 > 0.0).map(|&(count, time)| time / count as f64)
    }
}

/// The measures that all panels share.
pub(super) struct Frame<'a> {
    pub figure: &'a Figure<'a>,
    pub censuses: Vec<Census>,
    pub window: Range<u64>,
    pub left: f64,
    pub right: f64,
    pub lane_height: f64,
    pub track_height: f64,
    gap: f64,
    /// The smallest width that is drawn, in pixels.
    pub resolution: f64,
    pub tooltips: bool,
}

impl<'a> Frame<'a> {
    pub(super) fn new(figure: &'a Figure<'a>) -> Self {
        let censuses: Vec<_> = figure.panels.iter().map(|panel| Census::take(figure, panel)).collect();
        let lanes = figure.lane_count();
        let (lane_height, gap, track_height) = match lanes {
            0..=8 => (30.0, 4.0, 22.0),
            9..=48 => (22.0, 3.0, 16.0),
            49..=160 if figure.panels.len() > 2 => (18.0, 2.0, 12.0),
            49..=160 => (10.0, 1.0, 9.0),
            161..=512 => (4.0, 1.0, 5.0),
            _ => (2.0, 0.0, 3.0),
        };
        let last_rank =
            figure.panels.iter().filter_map(|panel| figure.ranks(panel).pop()).max().unwrap_or_default();
        let memory = figure.view.memory;
        Self {
            figure,
            window: figure.window(),
            left: (MARGIN + text::width(&format!("rank {last_rank}"), SMALL) + 7.0).ceil(),
            right: figure.width() - MARGIN - if memory { PEAK_COLUMN } else { 0.0 },
            lane_height,
            track_height: if memory { track_height } else { 0.0 },
            // A wider gap shows which lane a track belongs to.
            gap: if memory { 2.5 * gap } else { gap },
            resolution: (lanes as f64 / FULL_DETAIL_LANES).max(1.0),
            tooltips: censuses
                .iter()
                .map(|census| census.bars + census.pairs + census.recomputing)
                .sum::<usize>()
                <= MOST_TOOLTIPS,
            censuses,
        }
    }

    /// From one lane to the next.
    pub(super) fn pitch(&self) -> f64 {
        self.lane_height + self.track_height + self.gap
    }

    /// Pixels to a picosecond.
    pub(super) fn scale(&self) -> f64 {
        (self.right - self.left) / (self.window.end - self.window.start) as f64
    }

    /// Where a time is, or the nearer edge if it lies outside the window.
    pub(super) fn x(&self, time: u64) -> f64 {
        self.left + (time.clamp(self.window.start, self.window.end) - self.window.start) as f64 * self.scale()
    }
}

/// A panel with its place in the frame.
pub(super) struct Sheet<'a> {
    pub frame: &'a Frame<'a>,
    pub panel: &'a Panel<'a>,
    pub census: &'a Census,
    pub top: f64,
    ranks: Vec<Rank>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(frame: &'a Frame<'a>, panel: &'a Panel<'a>, census: &'a Census, top: f64) -> Self {
        Self { frame, panel, census, top, ranks: frame.figure.ranks(panel) }
    }

    fn row(&self, row: usize) -> Rect {
        let Frame { left, right, lane_height, .. } = *self.frame;
        Rect {
            x: left,
            y: self.top + row as f64 * self.frame.pitch(),
            width: right - left,
            height: lane_height,
        }
    }

    pub(super) fn lanes(&self) -> impl Iterator<Item = (Rank, Rect)> {
        self.ranks.iter().enumerate().map(|(row, &rank)| (rank, self.row(row)))
    }

    pub(super) fn lane(&self, rank: Rank) -> Option<Rect> {
        self.ranks.binary_search(&rank).ok().map(|row| self.row(row))
    }

    pub(super) fn bottom(&self) -> f64 {
        self.row(self.ranks.len()).y - self.frame.gap
    }

    /// The mean width of a bar, in pixels.
    pub(super) fn mean_width(&self) -> f64 {
        let (count, time) =
            self.census.kinds.iter().fold((0, 0.0), |sum, kind| (sum.0 + kind.0, sum.1 + kind.1));
        time / count.max(1) as f64 * self.frame.scale()
    }

    /// Whether the bars are mostly too thin to tell apart.
    pub(super) fn is_dense(&self) -> bool {
        self.census.bars > 0 && self.mean_width() < 1.6 * self.frame.resolution
    }

    pub(super) fn grain(&self) -> Grain {
        let pixel = self.frame.resolution / self.frame.scale();
        // In a dense panel somewhat wider bars merge too; alone among merged ones they would look like noise.
        let thin = if self.is_dense() { 5.0 } else { 0.5 };
        Grain { thin: thin * pixel, gap: pixel, block: 8.0 * pixel }
    }
}

pub(super) const MARGIN: f64 = 12.0;

pub(super) const SMALL: f64 = 11.0;
