//! An axis's range, as a plotters coordinate that is linear or logarithmic at run time.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::data::{Axis, Chart};
use crate::{text, ticks};

/// The share of the data's range left free at each end.
const PADDING: f64 = 0.06;
/// The least distance between two chosen ticks, as a share of the axis.
const TICK_SPACING: f64 = 0.05;

#[derive(Clone)]
pub(super) struct Scale {
    pub low: f64,
    pub high: f64,
    logarithmic: bool,
    chosen_ticks: Vec<f64>,
}

impl Scale {
    /// The padded range of `values` and of the axis's limit and chosen ticks; `None` without any.
    pub(super) fn around(axis: &Axis, values: impl Iterator<Item = f64>) -> Option<Self> {
        let extra = axis.limit.iter().map(|limit| limit.0).chain(axis.zero.then_some(0.0));
        let shown = values.chain(extra).chain(axis.ticks.iter().copied()).filter(|&value| axis.shows(value));
        let warped = shown.map(|value| if axis.logarithmic { value.ln() } else { value });
        let (low, high) = warped.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let size = low.abs().max(high.abs()).max(1e-9);
        let padding = PADDING * if high - low > size * 1e-9 { high - low } else { size.max(1.0) };
        let (low, high) = if axis.logarithmic {
            ((low - padding).exp(), (high + padding).exp())
        } else if low >= 0.0 {
            ((low - padding).max(0.0), high + padding)
        } else {
            (low - padding, high + padding)
        };
        Some(Self { low, high, logarithmic: axis.logarithmic, chosen_ticks: axis.ticks.clone() })
    }

    fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low))
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (self.share(*value).clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        let mut chosen = self.chosen_ticks.clone();
        chosen.retain(|tick| self.range().contains(tick));
        chosen.sort_by(f64::total_cmp);
        chosen.dedup_by(|next, kept| self.share(*next) - self.share(*kept) < TICK_SPACING);
        match (chosen.is_empty(), self.logarithmic) {
            (false, _) => chosen,
            (true, true) => ticks::logarithmic(self.low, self.high),
            (true, false) => ticks::linear(self.low, self.high, 9.0),
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format(value: &f64) -> String {
        text::number(*value, 6)
    }
}

impl Chart {
    /// The ranges of x and y; `None` without a point to show.
    pub(super) fn scales(&self) -> Option<(Scale, Scale)> {
        let points = || self.series.iter().flat_map(|series| self.shown(series));
        let both = || points().flat_map(|point| [point.x, point.y]);
        points().next()?;
        if self.diagonal {
            return Scale::around(&self.x, both()).zip(Scale::around(&self.y, both()));
        }
        Scale::around(&self.x, points().map(|p| p.x)).zip(Scale::around(&self.y, points().map(|p| p.y)))
    }
}
