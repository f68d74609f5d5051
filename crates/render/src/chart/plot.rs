//! Draws one chart with plotters.

use std::collections::BTreeMap;

use plotters::coord::Shift;
use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::data::{Chart, Series, Style};
use super::marker::{Marker, Pixel, rgb};
use super::scale::Scale;
use crate::palette::{self, Colour};
use crate::text;

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

pub(super) const TOP: i32 = 44;
pub(super) const LEFT: i32 = 76;
const RIGHT: i32 = 20;
const BOTTOM: i32 = 56;
pub(super) const FONT_SIZE: f64 = 12.0;
const LABEL_SIZE: f64 = 11.0;
pub(super) const LONGEST_NAME: f64 = 280.0;
const DASH: (i32, i32) = (6, 4);
/// How far apart the markers of lines that meet in a point are drawn, and how far they may spread.
const DODGE: (i32, i32) = (8, 40);

fn font(size: f64, colour: Colour) -> TextStyle<'static> {
    // plotters' SVG backend divides font sizes by 1.24.
    (FontFamily::Name(text::FONT_FAMILY), size * 1.24).into_font().color(&rgb(colour))
}

/// Writes `words` with the middle of their left edge at `at`.
pub(super) fn write(area: &Area, words: &str, at: Pixel, size: f64, colour: Colour) -> Drawn {
    area.draw_text(words, &font(size, colour).pos(Pos::new(HPos::Left, VPos::Center)), at)
}

/// One chart's area, with its axes drawn.
pub(super) struct Plot<'a, 'b> {
    area: &'a Area<'b>,
    chart: &'a Chart,
    coordinates: Cartesian2d<Scale, Scale>,
}

impl<'a, 'b> Plot<'a, 'b> {
    pub(super) fn with_axes(area: &'a Area<'b>, chart: &'a Chart, (x, y): (Scale, Scale)) -> Drawn<Self> {
        let mut context = ChartBuilder::on(area)
            .margin_top(TOP)
            .margin_left(12)
            .margin_bottom(10)
            .margin_right(RIGHT)
            .x_label_area_size(BOTTOM - 10)
            .y_label_area_size(LEFT - 12)
            .build_cartesian_2d(x, y)?;
        context
            .configure_mesh()
            .bold_line_style(rgb(palette::GRID.lighten(0.3)))
            .axis_style(rgb(palette::MUTED))
            .label_style(font(FONT_SIZE, palette::MUTED))
            .axis_desc_style(font(13.0, palette::INK))
            .x_desc(text::one_line(&chart.x.label))
            .y_desc(text::one_line(&chart.y.label))
            .draw()?;
        Ok(Self { area, chart, coordinates: context.as_coord_spec().clone() })
    }

    fn pixel(&self, x: f64, y: f64) -> Pixel {
        let (x, y) = self.coordinates.translate(&(x, y));
        let base = self.area.get_base_pixel();
        (x - base.0, y - base.1)
    }

    pub(super) fn draw(&self, marker: impl Fn(&Series) -> Marker) -> Drawn {
        let available = f64::from(self.area.dim_in_pixel().0) - f64::from(LEFT) - 12.0;
        write(
            self.area,
            &text::fit(&self.chart.title, 15.0, available),
            (LEFT, TOP - 18),
            15.0,
            palette::INK,
        )?;
        self.guides()?;
        let all = || self.chart.series.iter().map(|series| (series, marker(series)));
        let mut earlier = Vec::new();
        for (series, marker) in all() {
            self.line(series, marker, &mut earlier)?;
        }
        let mut meetings: BTreeMap<Pixel, Vec<Marker>> = BTreeMap::new();
        for (series, marker) in all() {
            // Dots that cover each other only make the file larger.
            let cell = if series.style == Style::Cloud { 3 } else { 1 };
            let mut pixels = self.pixels(series);
            pixels.sort_by_key(|&(x, y)| (x / cell, y / cell));
            pixels.dedup_by_key(|&mut (x, y)| (x / cell, y / cell));
            for pixel in pixels {
                match series.style {
                    Style::Line => meetings.entry(pixel).or_default().push(marker),
                    _ => marker.draw(self.area, pixel)?,
                }
            }
        }
        meetings.into_iter().try_for_each(|(pixel, markers)| self.side_by_side(pixel, &markers))?;
        self.labels()
    }

    /// Schedules often tie, and a marker under another would look like a missing series.
    fn side_by_side(&self, (x, y): Pixel, markers: &[Marker]) -> Drawn {
        let last = markers.len() as i32 - 1;
        let spread = (DODGE.0 * last).min(DODGE.1);
        let place = |index: i32| (x - spread / 2 + spread * index / last.max(1), y);
        (0..).zip(markers).try_for_each(|(index, marker)| marker.draw(self.area, place(index)))
    }

    fn dashed(&self, pixels: Vec<Pixel>, style: ShapeStyle) -> Drawn {
        DashedLineSeries::new(pixels, DASH.0, DASH.1, style)
            .into_iter()
            .try_for_each(|dash| self.area.draw(&dash))
    }

    fn guides(&self) -> Drawn {
        let dashed = |from: Pixel, to: Pixel, colour: Colour| self.dashed(vec![from, to], rgb(colour).into());
        let (x, y) = (self.coordinates.x_spec(), self.coordinates.y_spec());
        if self.chart.diagonal {
            let (low, high) = (x.low.max(y.low), x.high.min(y.high));
            dashed(self.pixel(low, low), self.pixel(high, high), palette::MUTED)?;
        }
        if let Some((value, name)) = self.chart.x.limit.as_ref().filter(|limit| self.chart.x.shows(limit.0)) {
            let (top, name) = (self.pixel(*value, y.high), text::fit(name, LABEL_SIZE, LONGEST_NAME));
            let left = (top.0 - 5 - text::width(&name, LABEL_SIZE) as i32).max(LEFT + 5);
            dashed(top, self.pixel(*value, y.low), palette::ALARM)?;
            write(self.area, &name, (left, TOP + 9), LABEL_SIZE, palette::ALARM)?;
        }
        if let Some((value, name)) = self.chart.y.limit.as_ref().filter(|limit| self.chart.y.shows(limit.0)) {
            let (left, name) = (self.pixel(x.low, *value), text::fit(name, LABEL_SIZE, LONGEST_NAME));
            dashed(left, self.pixel(x.high, *value), palette::ALARM)?;
            write(self.area, &name, (LEFT + 6, left.1 - 9), LABEL_SIZE, palette::ALARM)?;
        }
        Ok(())
    }

    fn pixels(&self, series: &Series) -> Vec<Pixel> {
        self.chart.shown(series).map(|point| self.pixel(point.x, point.y)).collect()
    }

    /// A line that lies on an `earlier` one is dashed, so that both show.
    fn line(&self, series: &Series, marker: Marker, earlier: &mut Vec<Vec<Pixel>>) -> Drawn {
        let pixels = self.pixels(series);
        let line = match series.style {
            Style::Line => pixels,
            Style::Frontier => {
                pixels.windows(2).flat_map(|two| [two[0], (two[1].0, two[0].1), two[1]]).collect()
            }
            Style::Scatter | Style::Cloud => Vec::new(),
        };
        let style = marker.colour.stroke_width(2);
        if line.len() < 2 {
            Ok(())
        } else if earlier.contains(&line) {
            self.dashed(line, style)
        } else {
            earlier.push(line.clone());
            self.area.draw(&PathElement::new(line, style))
        }
    }

    /// Puts each label on the first side of its point where it covers no marker and no earlier label,
    /// and is no nearer to another labelled point.
    fn labels(&self) -> Drawn {
        let size = self.area.dim_in_pixel();
        let marked = self.chart.series.iter().filter(|series| series.style != Style::Cloud);
        let mut taken: Vec<_> = marked.flat_map(|s| self.pixels(s)).map(|(x, y)| (x - 4, x + 4, y)).collect();
        let points = self.chart.series.iter().flat_map(|series| self.chart.shown(series));
        let labelled: Vec<_> =
            points.filter_map(|point| Some((self.pixel(point.x, point.y), point.label.as_ref()?))).collect();
        for &(own @ (x, y), label) in &labelled {
            let label = text::fit(label, LABEL_SIZE, LONGEST_NAME);
            let width = text::width(&label, LABEL_SIZE) as i32;
            let is_nearest_own = |&(x, y): &(i32, i32)| {
                let distance = |to: (i32, i32)| (to.0 - to.0.clamp(x, x + width)).pow(2) + (to.1 - y).pow(2);
                labelled.iter().all(|&(other, _)| distance(own) <= distance(other))
            };
            let places =
                [-11, 11, 0, -23, 23].into_iter().flat_map(|dy| [(x + 7, y + dy), (x - 7 - width, y + dy)]);
            let free = places
                .filter(is_nearest_own)
                .filter(|&(x, y)| {
                    x > LEFT
                        && x + width < size.0 as i32 - 4
                        && (TOP..size.1 as i32 - BOTTOM - 5).contains(&y)
                })
                .find(|&(x, y)| taken.iter().all(|t| t.1 < x || t.0 > x + width || (t.2 - y).abs() > 10));
            if let Some((x, y)) = free {
                taken.push((x, x + width, y));
                write(self.area, &label, (x, y), LABEL_SIZE, palette::INK)?;
            }
        }
        Ok(())
    }
}
