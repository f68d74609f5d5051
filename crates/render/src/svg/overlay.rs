//! Singles out the critical path or one micro-batch's journey, and fades the rest.

use std::collections::BTreeSet;

use super::bars::Brush;
use super::layout::Sheet;
use crate::bar::Bar;
use crate::canvas::{Canvas, Px, Rect};
use crate::figure::reaches_into;
use crate::palette::{INK, WHITE};

pub(super) const PATH_WIDTH: f64 = 1.8;

pub(super) fn draw(canvas: &mut Canvas, sheet: &Sheet) {
    let (figure, view) = (sheet.frame.figure, &sheet.frame.figure.view);
    if !view.critical_path && view.follow.is_none() {
        return;
    }
    let path = if view.critical_path { sheet.panel.critical_path() } else { Vec::new() };
    let critical: BTreeSet<_> = path.iter().map(|bar| bar.at).collect();
    let followed = |bar: &Bar| bar.parts().iter().any(|part| Some(part.action.microbatch.0) == view.follow);
    let (mut brush, mut journey) = (Brush::new(sheet, sheet.frame.tooltips), Vec::new());
    canvas.group(r#"pointer-events="none""#, |canvas| {
        canvas.group(r#"opacity=".62""#, |canvas| {
            for (_, Rect { x, y, width, height }) in sheet.lanes() {
                canvas.rect(Rect { x: x - 0.5, y: y - 0.5, width: width + 1.0, height: height + 1.0 }, WHITE);
            }
        });
        for (rank, lane) in sheet.lanes() {
            let bars =
                figure.bars(sheet.panel, rank).filter(|bar| followed(bar) || critical.contains(&bar.at));
            let bars: Vec<_> = bars.collect();
            brush.paint(lane, &bars);
            journey.extend(bars.into_iter().filter(followed));
        }
        brush.finish(canvas);
        canvas.stroke(underline(sheet, &path), INK, PATH_WIDTH, r#" stroke-linejoin="round""#);
        arrows(canvas, sheet, &journey);
    });
}

/// Path data for a line that runs under each of the bars in turn.
fn underline(sheet: &Sheet, bars: &[Bar]) -> Canvas {
    let frame = sheet.frame;
    let place = |bar: &Bar| {
        let lane = sheet.lane(bar.at.rank).filter(|_| reaches_into(bar, &frame.window))?;
        Some(lane.between(frame.x(bar.start), frame.x(bar.end)))
    };
    let (mut path, mut pen) = (Canvas::default(), None::<f64>);
    for run in bars.chunk_by(|a, b| a.at.rank == b.at.rank) {
        let mut shown = run.iter().filter_map(place);
        let Some(first) = shown.next() else {
            pen = None;
            continue;
        };
        let right = shown.next_back().unwrap_or(first).right();
        if pen.is_none_or(|x| right - x >= 0.25) {
            let step = if pen.is_some() { 'L' } else { 'M' };
            write!(path, "{step}{} {}H{}", Px(first.x), Px(first.bottom()), Px(right));
            pen = Some(right);
        }
    }
    path
}

/// An arrow for each transfer of the followed micro-batch into one of `bars`.
fn arrows(canvas: &mut Canvas, sheet: &Sheet, bars: &[Bar]) {
    if bars.is_empty() {
        return;
    }
    let (frame, transfers) = (sheet.frame, sheet.panel.transfers());
    let place = |bar: &Bar| Some(sheet.lane(bar.at.rank)?.between(frame.x(bar.start), frame.x(bar.end)));
    let mut path = Canvas::default();
    for bar in bars {
        let parts =
            bar.parts().iter().filter(|part| Some(part.action.microbatch.0) == frame.figure.view.follow);
        let sources = parts.filter_map(|part| transfers.source(bar, part));
        for source in sources.filter(|source| reaches_into(source, &frame.window)) {
            let Some((from, to)) = place(&source).zip(place(bar)) else { continue };
            // From corner to corner, which leaves the numbers clear.
            let reach = (to.y - from.y).signum() * to.height * 0.22;
            let start = (from.right() - (from.width / 2.0).min(4.0), from.middle() + reach);
            let end = (to.x + (to.width / 2.0).min(4.0), to.middle() - reach);
            arrow(&mut path, start, end, (to.height / 5.0).min(5.0));
        }
    }
    if frame.lane_height > 12.0 {
        canvas.stroke(&path, WHITE, 3.0, r#" stroke-linecap="round" stroke-linejoin="round""#);
    }
    canvas.stroke(&path, INK, 1.1, r#" stroke-linecap="round" stroke-linejoin="round""#);
}

/// Adds an arrow with a head of `size` pixels to the path data `path`.
pub(super) fn arrow(path: &mut Canvas, (x0, y0): (f64, f64), (x1, y1): (f64, f64), size: f64) {
    let angle = (y1 - y0).atan2(x1 - x0);
    write!(path, "M{} {}L{} {}", Px(x0), Px(y0), Px(x1), Px(y1));
    for barb in [angle - 0.5, angle + 0.5] {
        write!(path, "M{} {}l{} {}", Px(x1), Px(y1), Px(-size * barb.cos()), Px(-size * barb.sin()));
    }
}
