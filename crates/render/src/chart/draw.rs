//! Draws charts with plotters.

use plotters::coord::Shift;
use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::marker::{Marker, Pixel, rgb};
use super::scale::Scale;
use super::{Chart, Point, Series, Style};
use crate::palette::{self, Colour};
use crate::{Error, text};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

const PLOT_WIDTH: i32 = 660;
const HEIGHT: i32 = 440;
const TOP: i32 = 44;
const LEFT: i32 = 76;
const BOTTOM: i32 = HEIGHT - 56;
const LEGEND_ROW: i32 = 19;
const FONT_SIZE: f64 = 12.0;
const LABEL_SIZE: f64 = 11.0;
const LONGEST_NAME: f64 = 280.0;
const DASH: (i32, i32) = (6, 4);

pub(super) fn svg(charts: &[Chart]) -> Result<String, Error> {
    let mut names: Vec<&str> = Vec::new();
    for series in charts.iter().flat_map(|chart| &chart.series) {
        if series.style != Style::Cloud && !names.contains(&series.name.as_str()) {
            names.push(&series.name);
        }
    }
    let scales: Vec<_> = charts.iter().filter_map(|chart| Some((chart, scales(chart)?))).collect();
    if scales.is_empty() {
        return Err(Error::Empty);
    }
    let name_widths = charts.iter().flat_map(|chart| &chart.series).map(|s| text::width(&s.name, FONT_SIZE));
    let longest = name_widths.fold(0.0, f64::max).min(LONGEST_NAME) as i32;
    let width = PLOT_WIDTH + if longest > 0 { longest + 64 } else { 24 };

    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, (width as u32, (HEIGHT as usize * scales.len()) as u32));
    let root = root.into_drawing_area();
    root.fill(&WHITE).map_err(Error::drawing)?;
    for (area, (chart, (x, y))) in root.split_evenly((scales.len(), 1)).iter().zip(scales) {
        Plot::with_axes(area, chart, x, y).and_then(|plot| plot.draw(&names)).map_err(Error::drawing)?;
    }
    root.present().map_err(Error::drawing)?;
    drop(root);
    Ok(svg)
}

fn shown<'a>(chart: &'a Chart, series: &'a Series) -> impl Iterator<Item = &'a Point> {
    series.points.iter().filter(|point| chart.x.shows(point.x) && chart.y.shows(point.y))
}

fn scales(chart: &Chart) -> Option<(Scale, Scale)> {
    let points = || chart.series.iter().flat_map(|series| shown(chart, series));
    let both = || points().flat_map(|point| [point.x, point.y]);
    points().next()?;
    if chart.diagonal {
        return Scale::around(&chart.x, both()).zip(Scale::around(&chart.y, both()));
    }
    Scale::around(&chart.x, points().map(|p| p.x)).zip(Scale::around(&chart.y, points().map(|p| p.y)))
}

fn font(size: f64, colour: Colour) -> TextStyle<'static> {
    // plotters' SVG backend divides font sizes by 1.24.
    (FontFamily::Name(text::FONT_FAMILY), size * 1.24).into_font().color(&rgb(colour))
}

/// One chart's area, with its axes drawn.
struct Plot<'a, 'b> {
    area: &'a Area<'b>,
    chart: &'a Chart,
    coordinates: Cartesian2d<Scale, Scale>,
}

impl<'a, 'b> Plot<'a, 'b> {
    fn with_axes(
        area: &'a Area<'b>,
        chart: &'a Chart,
        x: Scale,
        y: Scale,
    ) -> Result<Self, DrawingAreaErrorKind<std::io::Error>> {
        let mut context = ChartBuilder::on(area)
            .margin_top(TOP)
            .margin_left(12)
            .margin_bottom(10)
            .margin_right(area.dim_in_pixel().0 as i32 - PLOT_WIDTH)
            .x_label_area_size(HEIGHT - BOTTOM - 10)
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
        (x, y - self.area.get_base_pixel().1)
    }

    /// Writes `words` with the middle of their left edge at `at`.
    fn write(&self, words: &str, at: Pixel, size: f64, colour: Colour) -> Drawn {
        self.area.draw_text(words, &font(size, colour).pos(Pos::new(HPos::Left, VPos::Center)), at)
    }

    fn draw(&self, names: &[&str]) -> Drawn {
        let room = f64::from(self.area.dim_in_pixel().0) - f64::from(LEFT) - 12.0;
        self.write(&text::fit(&self.chart.title, 16.0, room), (LEFT, TOP / 2), 16.0, palette::INK)?;
        self.guides()?;
        let mut legend_rows = (TOP + 8..HEIGHT - 8).step_by(LEGEND_ROW as usize);
        for series in &self.chart.series {
            let marker = match names.iter().position(|&name| name == series.name) {
                Some(index) if series.style != Style::Cloud => Marker::nth(index),
                _ => Marker::CLOUD,
            };
            self.series(series, marker)?;
            if !series.name.is_empty()
                && let Some(y) = legend_rows.next()
            {
                self.legend_entry(series, marker, y)?;
            }
        }
        self.labels()
    }

    fn guides(&self) -> Drawn {
        let dashed = |from: Pixel, to: Pixel, colour: Colour| {
            DashedLineSeries::new([from, to], DASH.0, DASH.1, rgb(colour).into())
                .into_iter()
                .try_for_each(|line| self.area.draw(&line))
        };
        let (x, y) = (self.coordinates.x_spec(), self.coordinates.y_spec());
        if self.chart.diagonal {
            let (low, high) = (x.low.max(y.low), x.high.min(y.high));
            dashed(self.pixel(low, low), self.pixel(high, high), palette::MUTED)?;
        }
        if let Some((value, name)) = self.chart.x.limit.as_ref().filter(|limit| self.chart.x.shows(limit.0)) {
            let (top, name) = (self.pixel(*value, y.high), text::fit(name, LABEL_SIZE, LONGEST_NAME));
            let left = (top.0 - 5 - text::width(&name, LABEL_SIZE) as i32).max(LEFT + 5);
            dashed(top, self.pixel(*value, y.low), palette::ALARM)?;
            self.write(&name, (left, TOP + 9), LABEL_SIZE, palette::ALARM)?;
        }
        if let Some((value, name)) = self.chart.y.limit.as_ref().filter(|limit| self.chart.y.shows(limit.0)) {
            let (left, name) = (self.pixel(x.low, *value), text::fit(name, LABEL_SIZE, LONGEST_NAME));
            dashed(left, self.pixel(x.high, *value), palette::ALARM)?;
            self.write(&name, (LEFT + 6, left.1 - 9), LABEL_SIZE, palette::ALARM)?;
        }
        Ok(())
    }

    fn pixels(&self, series: &Series) -> Vec<Pixel> {
        shown(self.chart, series).map(|point| self.pixel(point.x, point.y)).collect()
    }

    fn series(&self, series: &Series, marker: Marker) -> Drawn {
        let mut pixels = self.pixels(series);
        let line = match series.style {
            Style::Line => pixels.clone(),
            Style::Frontier => {
                pixels.windows(2).flat_map(|two| [two[0], (two[1].0, two[0].1), two[1]]).collect()
            }
            Style::Scatter | Style::Cloud => Vec::new(),
        };
        if line.len() > 1 {
            self.area.draw(&PathElement::new(line, marker.colour.stroke_width(2)))?;
        }
        // Dots that cover each other only make the file larger.
        let cell = if series.style == Style::Cloud { 3 } else { 1 };
        pixels.sort_by_key(|&(x, y)| (x / cell, y / cell));
        pixels.dedup_by_key(|&mut (x, y)| (x / cell, y / cell));
        pixels.into_iter().try_for_each(|pixel| marker.draw(self.area, pixel))
    }

    fn legend_entry(&self, series: &Series, marker: Marker, y: i32) -> Drawn {
        let x = PLOT_WIDTH + 30;
        if matches!(series.style, Style::Line | Style::Frontier) {
            self.area.draw(&PathElement::new([(x - 12, y), (x + 12, y)], marker.colour.stroke_width(2)))?;
        }
        marker.draw(self.area, (x, y))?;
        self.write(&text::fit(&series.name, FONT_SIZE, LONGEST_NAME), (x + 20, y), FONT_SIZE, palette::INK)
    }

    /// Puts each label on the first side of its point where it covers no marker and no earlier label.
    fn labels(&self) -> Drawn {
        let marked = self.chart.series.iter().filter(|series| series.style != Style::Cloud);
        let mut taken: Vec<_> = marked.flat_map(|s| self.pixels(s)).map(|(x, y)| (x - 4, x + 4, y)).collect();
        for point in self.chart.series.iter().flat_map(|series| shown(self.chart, series)) {
            let Some(label) = &point.label else { continue };
            let label = text::fit(label, LABEL_SIZE, LONGEST_NAME);
            let ((x, y), width) = (self.pixel(point.x, point.y), text::width(&label, LABEL_SIZE) as i32);
            let places =
                [-11, 11, 0, -23, 23].into_iter().flat_map(|dy| [(x + 7, y + dy), (x - 7 - width, y + dy)]);
            let free = places
                .filter(|&(x, y)| x > LEFT && x + width < PLOT_WIDTH + 12 && (TOP..BOTTOM - 5).contains(&y))
                .find(|&(x, y)| taken.iter().all(|t| t.1 < x || t.0 > x + width || (t.2 - y).abs() > 10));
            if let Some((x, y)) = free {
                taken.push((x, x + width, y));
                self.write(&label, (x, y), LABEL_SIZE, palette::INK)?;
            }
        }
        Ok(())
    }
}
