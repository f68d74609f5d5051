//! Lays charts out in rows of two, under one title and beside one legend.

use plotters::prelude::*;

use super::data::{Chart, Series, Style};
use super::marker::Marker;
use super::plot::{Area, Drawn, FONT_SIZE, LEFT, LONGEST_NAME, Plot, TOP, write};
use crate::{Error, palette, text};

const ALONE: (i32, i32) = (680, 440);
const IN_GRID: (i32, i32) = (480, 380);
const TITLE_SIZE: f64 = 18.0;
const TITLE_HEIGHT: i32 = 34;
const LEGEND_ROW: i32 = 19;

pub(super) fn svg(charts: &[Chart], title: Option<&str>) -> Result<String, Error> {
    let plots: Vec<_> = charts.iter().filter_map(|chart| Some((chart, chart.scales()?))).collect();
    if plots.is_empty() {
        return Err(Error::Empty);
    }
    let legend = Legend::of(charts);
    let (columns, cell) = if plots.len() == 1 { (1, ALONE) } else { (2, IN_GRID) };
    let top = if title.is_some() { TITLE_HEIGHT } else { 0 };
    let width = columns * cell.0 + legend.width();
    let rows = (plots.len() as i32 + columns - 1) / columns;
    let height = top + (rows * cell.1).max(TOP + LEGEND_ROW * (legend.0.len() as i32 + 1));

    let mut svg = String::new();
    let draw = |root: Area| {
        root.fill(&WHITE)?;
        if let Some(title) = title {
            let title = text::fit(title, TITLE_SIZE, f64::from(width - LEFT - 12));
            write(&root, &title, (LEFT, 22), TITLE_SIZE, palette::INK)?;
        }
        for (index, (chart, scales)) in (0..).zip(plots) {
            let area = root.clone().shrink((index % columns * cell.0, top + index / columns * cell.1), cell);
            Plot::with_axes(&area, chart, scales)?.draw(|series| legend.marker(series))?;
        }
        legend.draw(&root, columns * cell.0 + 14, top + TOP + 8)?;
        root.present()
    };
    draw(SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area())
        .map_err(Error::drawing)?;
    Ok(svg)
}

/// The first series of each name.
struct Legend<'a>(Vec<&'a Series>);

impl<'a> Legend<'a> {
    fn of(charts: &'a [Chart]) -> Self {
        let mut firsts: Vec<&Series> = Vec::new();
        for series in charts.iter().flat_map(|chart| &chart.series) {
            if firsts.iter().all(|first| first.name != series.name) {
                firsts.push(series);
            }
        }
        Self(firsts)
    }

    fn marker(&self, series: &Series) -> Marker {
        let mut marked = self.0.iter().filter(|first| first.style != Style::Cloud);
        match marked.position(|first| first.name == series.name) {
            Some(index) if series.style != Style::Cloud => Marker::nth(index),
            _ => Marker::CLOUD,
        }
    }

    fn width(&self) -> i32 {
        let widths = self.0.iter().map(|series| text::width(&series.name, FONT_SIZE));
        match widths.fold(0.0, f64::max).min(LONGEST_NAME) as i32 {
            0 => 0,
            longest => longest + 48,
        }
    }

    fn draw(&self, area: &Area, x: i32, top: i32) -> Drawn {
        let named = self.0.iter().filter(|series| !series.name.is_empty());
        for (y, series) in (top..).step_by(LEGEND_ROW as usize).zip(named) {
            let marker = self.marker(series);
            if matches!(series.style, Style::Line | Style::Frontier) {
                area.draw(&PathElement::new([(x - 12, y), (x + 12, y)], marker.colour.stroke_width(2)))?;
            }
            marker.draw(area, (x, y))?;
            write(
                area,
                &text::fit(&series.name, FONT_SIZE, LONGEST_NAME),
                (x + 20, y),
                FONT_SIZE,
                palette::INK,
            )?;
        }
        Ok(())
    }
}
