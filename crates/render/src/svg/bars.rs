//! Draws a panel's bars, with as much on each as fits: tooltip, outline, number, and dots for the chunk.

use std::collections::BTreeMap;

use super::layout::Sheet;
use super::merge::{Block, Piece, merge};
use crate::bar::{Bar, Part};
use crate::canvas::{Canvas, Px, Rect, baseline};
use crate::palette::{Colour, INK, KINDS, RECOMPUTE};
use crate::text;

/// Bars at least this wide on average get an outline.
const OUTLINED: f64 = 4.0;
/// A merged block's height is shared out in this many steps.
const BAND_STEPS: f64 = 36.0;
const SMALLEST_LABEL: f64 = 7.0;
const DOT_PITCH: f64 = 3.4;
/// Later chunks are told apart by shade alone.
pub(super) const MOST_DOTS: u32 = 3;
/// Black, since a paler line is lost between two forwards.
pub(super) const OUTLINE: &str = r##"stroke="#000" stroke-opacity=".6" stroke-width=".6""##;

pub(super) fn draw(canvas: &mut Canvas, sheet: &Sheet) {
    let mut brush = Brush::new(sheet, sheet.frame.tooltips);
    for (rank, lane) in sheet.lanes() {
        brush.paint(lane, &sheet.frame.figure.bars(sheet.panel, rank).collect::<Vec<_>>());
    }
    brush.finish(canvas);
}

/// Boxes of one colour and height, as the strokes of one path: a sixth of the bytes of as many `rect`s.
#[derive(Default)]
struct Strokes {
    path: Canvas,
    /// Where the pen is, in hundredths of a pixel, so that relative moves do not drift.
    pen: (i64, i64),
}

impl Strokes {
    fn add(&mut self, rect: Rect) {
        let [left, right, y] =
            [rect.x, rect.right(), rect.middle()].map(|length| (length * 100.0).round() as i64);
        let [dx, dy, width] =
            [left - self.pen.0, y - self.pen.1, right - left].map(|length| Px(length as f64 / 100.0));
        write!(self.path, "m{dx} {dy}h{width}");
        self.pen = (right, y);
    }
}

/// Collects the elements of bars, so that those alike share their attributes.
pub(super) struct Brush<'a> {
    sheet: &'a Sheet<'a>,
    tooltips: bool,
    outlined: bool,
    label_size: f64,
    rects: Canvas,
    strokes: BTreeMap<(Colour, u32), Strokes>,
    edges: Strokes,
    labels: BTreeMap<Colour, Canvas>,
    dots: BTreeMap<Colour, Canvas>,
}

impl<'a> Brush<'a> {
    pub(super) fn new(sheet: &'a Sheet<'a>, tooltips: bool) -> Self {
        Self {
            sheet,
            tooltips,
            outlined: sheet.mean_width() >= OUTLINED * sheet.frame.resolution,
            label_size: label_size(sheet),
            rects: Canvas::default(),
            strokes: BTreeMap::new(),
            edges: Strokes::default(),
            labels: BTreeMap::new(),
            dots: BTreeMap::new(),
        }
    }

    /// Paints `bars`, which are in order, into `lane`.
    pub(super) fn paint(&mut self, lane: Rect, bars: &[Bar]) {
        let frame = self.sheet.frame;
        for piece in merge(bars, self.sheet.grain()) {
            match piece {
                Piece::Bar(bar) => self.bar(lane.between(frame.x(bar.start), frame.x(bar.end)), bar),
                Piece::Block(block) => {
                    self.block(lane.between(frame.x(block.start), frame.x(block.end)), &block)
                }
            }
        }
    }

    fn stroke(&mut self, rect: Rect, colour: Colour) {
        self.strokes.entry((colour, (rect.height * 100.0).round() as u32)).or_default().add(rect);
    }

    fn fill(&mut self, rect: Rect, colour: Colour, bar: &Bar) {
        match self.tooltips {
            _ if rect.width <= 0.0 => {}
            true => self.rects.rect_with_tooltip(rect, colour, &bar.describe()),
            false => self.stroke(rect, colour),
        }
    }

    /// An overlapped pair is one bar with its parts one above the other.
    fn bar(&mut self, rect: Rect, bar: &Bar) {
        let rect = Rect { width: rect.width.max(if bar.length() > 0.0 { 0.5 } else { 0.0 }), ..rect };
        let (height, chunks) = (rect.height / bar.parts().len() as f64, self.sheet.panel.chunks());
        let mut rest = rect;
        if bar.recomputes > 0 {
            rest = rect.between(self.sheet.frame.x(bar.start + bar.recomputes), rect.right());
            let colour = Part { kind: RECOMPUTE, ..bar.parts()[0] }.colour(chunks);
            self.fill(rect.between(rect.x, rest.x), colour, bar);
        }
        for (row, part) in bar.parts().iter().enumerate() {
            let rect = Rect { y: rect.y + row as f64 * height, height, ..rest };
            let colour = part.colour(chunks);
            self.fill(rect, colour, bar);
            self.mark(rect, part, colour.ink());
        }
        if self.outlined && !self.tooltips {
            self.edges.add(rect.between(rect.right() - 0.5, rect.right()));
        }
    }

    fn mark(&mut self, rect: Rect, part: &Part, ink: Colour) {
        let (size, centre) = (self.label_size, rect.x + rect.width / 2.0);
        let labelled = rect.height >= size && label_width(self.sheet, size) <= rect.width;
        if labelled {
            let [x, y] = [centre, baseline(rect.middle(), size)].map(Px);
            writeln!(
                self.labels.entry(ink).or_default(),
                r#"<text x="{x}" y="{y}">{}</text>"#,
                part.action.microbatch
            );
        }
        if !(1..=MOST_DOTS).contains(&part.chunk) || !self.tooltips {
            return;
        }
        let dots = f64::from(part.chunk) * DOT_PITCH;
        if rect.height >= size + 10.0 || !labelled && rect.height >= 9.0 {
            if rect.width >= dots + 1.0 {
                dot_row(self.dots.entry(ink).or_default(), centre, rect.bottom() - 3.4, part.chunk);
            }
        } else if labelled && rect.width >= label_width(self.sheet, size) + 2.0 * dots + 2.0 {
            dot_row(
                self.dots.entry(ink).or_default(),
                rect.right() - 1.0 - dots / 2.0,
                rect.middle(),
                part.chunk,
            );
        }
    }

    /// A band for each kind, as high as its share of the time. The idle share stays empty, at the top.
    fn block(&mut self, rect: Rect, block: &Block) {
        let shares = block.shares();
        let busy: f64 = shares.iter().sum();
        // Rounding must not fill a small bubble.
        let full = BAND_STEPS - (block.idle_share() * BAND_STEPS - 0.2).ceil().clamp(0.0, BAND_STEPS - 1.0);
        let (mut sum, mut below) = (0.0, 0.0);
        for (share, (_, _, colour)) in shares.into_iter().zip(KINDS).filter(|(share, _)| *share > 0.0) {
            sum += share;
            let above = (sum / busy * full).round();
            let step = rect.height / BAND_STEPS;
            if above > below {
                self.stroke(
                    Rect { y: rect.bottom() - above * step, height: (above - below) * step, ..rect },
                    colour,
                );
            }
            below = above;
        }
    }

    pub(super) fn finish(self, canvas: &mut Canvas) {
        // Smoothed edges between touching bars would show as pale seams, which look like bubbles.
        let sharp = r#"shape-rendering="crispEdges""#;
        canvas.group(if self.outlined { OUTLINE } else { sharp }, |canvas| canvas.append(&self.rects));
        canvas.group(sharp, |canvas| {
            for ((colour, height), strokes) in &self.strokes {
                canvas.stroke(&strokes.path, *colour, f64::from(*height) / 100.0, "");
            }
        });
        canvas.stroke(&self.edges.path, INK, self.sheet.frame.lane_height, r#" stroke-opacity=".55""#);
        for (ink, labels) in &self.labels {
            let size = self.label_size;
            let style =
                format!(r#"fill="{ink}" font-size="{size}" text-anchor="middle" pointer-events="none""#);
            canvas.group(style, |canvas| canvas.append(labels));
        }
        self.dots.iter().for_each(|(ink, dots)| draw_dots(canvas, dots, *ink));
    }
}

/// Adds `count` dots around `centre` to the path data `path`.
pub(super) fn dot_row(path: &mut Canvas, centre: f64, y: f64, count: u32) {
    for dot in 0..count {
        let x = centre + (f64::from(dot) - f64::from(count - 1) / 2.0) * DOT_PITCH;
        write!(path, "M{} {}h.01", Px(x), Px(y));
    }
}

pub(super) fn draw_dots(canvas: &mut Canvas, path: &Canvas, ink: Colour) {
    canvas.stroke(path, ink, 2.3, r#" stroke-linecap="round" pointer-events="none""#);
}

/// The room for the longest number, so that equal bars either all have numbers or all have none.
fn label_width(sheet: &Sheet, size: f64) -> f64 {
    text::width("0", size) * f64::from(sheet.census.last_microbatch.max(1).ilog10() + 1) + 1.0
}

/// The largest size at which the numbers of every kind fit, or else the smallest that can be read.
fn label_size(sheet: &Sheet) -> f64 {
    let narrowest = sheet.census.mean_lengths().fold(f64::INFINITY, f64::min) * sheet.frame.scale();
    let height = sheet.frame.lane_height / if sheet.census.pairs > 0 { 2.0 } else { 1.0 };
    let fits = |size: &f64| label_width(sheet, *size) + 1.5 <= narrowest && *size <= height - 2.0;
    [12.0, 11.0, 10.0, 9.0, 8.0].into_iter().find(fits).unwrap_or(SMALLEST_LABEL)
}
