//! Timelines as SVG: headings, lanes, a time axis and a legend.

mod bars;
mod layout;
mod legend;
mod memory;
mod merge;
mod overlay;

use pipeplan_core::Time;

use self::layout::{Frame, Sheet};
use crate::canvas::{Anchor, Canvas, Pen, Px, Rect};
use crate::palette::{ALARM, BUBBLE, GRID, INK, MUTED};
use crate::{Figure, text, ticks};
use layout::{MARGIN, SMALL};
const TITLE: Pen = Pen(17.0, INK, Anchor::Start);
const HEADING: Pen = Pen(14.0, INK, Anchor::Start);
const NOTE: Pen = Pen(12.0, MUTED, Anchor::Start);
/// The least distance between ticks of the time axis.
const TICK_SPACING: f64 = 64.0;

pub(crate) fn draw(figure: &Figure) -> String {
    let frame = Frame::new(figure);
    let (mut canvas, mut y) = (Canvas::default(), MARGIN - 4.0);
    if let Some(title) = &figure.view.title {
        canvas.text(frame.left, y + 13.0, TITLE, &text::fit(title, TITLE.0, frame.right - frame.left));
        y += 28.0;
    }
    let mut sheets = Vec::new();
    for (panel, census) in figure.panels.iter().zip(&frame.censuses) {
        y = heading(&mut canvas, &frame, y, &panel.title, &panel.note, panel.timeline.deadlock().is_some());
        let sheet = Sheet::new(&frame, panel, census, y);
        lanes(&mut canvas, &sheet);
        y = sheet.bottom() + 8.0;
        sheets.push(sheet);
    }
    y = axis(&mut canvas, &frame, y - 5.0);
    y = legend::draw(&mut canvas, &frame, &sheets, y);
    canvas.finish(figure.width(), y + MARGIN - 4.0, &format!("Pipeline timeline: {}", figure.name()))
}

/// Returns where the lanes start. The note goes on a line of its own when it does not fit beside the title.
fn heading(canvas: &mut Canvas, frame: &Frame, top: f64, title: &str, note: &str, alarm: bool) -> f64 {
    let available = frame.figure.width() - MARGIN - frame.left;
    let title_width = canvas.text(frame.left, top + 11.0, HEADING, &text::fit(title, HEADING.0, available));
    let indent = if title.is_empty() { 0.0 } else { title_width + 14.0 };
    let (x, y) = match note.is_empty() || indent + text::width(note, NOTE.0) <= available {
        true => (frame.left + indent, top + 11.7),
        false => (frame.left, top + 28.0),
    };
    canvas.text(
        x,
        y,
        if alarm { Pen(NOTE.0, ALARM, NOTE.2) } else { NOTE },
        &text::fit(note, NOTE.0, available),
    );
    (y + 12.0).round()
}

fn lanes(canvas: &mut Canvas, sheet: &Sheet) {
    let frame = sheet.frame;
    let every = [1, 2, 4, 8].into_iter().find(|&every| every as f64 * frame.pitch() >= 13.0).unwrap_or(16);
    let step_end = frame.x(sheet.panel.end());
    let mut grid = String::new();
    for (x, _) in time_ticks(frame).into_iter().filter(|tick| tick.0 <= step_end) {
        grid += &format!("M{} {}V{}", Px(x), sheet.top, sheet.bottom());
    }
    for (row, (rank, lane)) in sheet.lanes().enumerate() {
        let figures = sheet.panel.timeline.summary().ranks[rank.index()];
        let [busy, idle] = [figures.busy, figures.idle()].map(|time| text::number(time.as_ms(), 6));
        let tooltip = format!("rank {rank}: busy {busy} ms, idle {idle} ms");
        canvas.rect_with_tooltip(lane.between(lane.x, step_end), BUBBLE, &tooltip);
        if row % every == 0 {
            canvas.text(
                frame.left - 7.0,
                lane.middle(),
                Pen(SMALL, MUTED, Anchor::End),
                &format!("rank {rank}"),
            );
        }
    }
    canvas.stroke(grid, GRID, 0.6, "");
    bars::draw(canvas, sheet);
    if frame.figure.view.memory {
        memory::draw(canvas, sheet);
    }
    overlay::draw(canvas, sheet);
    sheet.lanes().filter_map(|(rank, lane)| Some((lane, sheet.panel.stall(rank)?))).for_each(
        |(lane, (since, words))| {
            stall(canvas, lane.between(frame.x(since.0), lane.right()), &words);
        },
    );
}

/// The rest of a lane whose rank waits for ever.
fn stall(canvas: &mut Canvas, rest: Rect, words: &str) {
    if rest.width < 2.0 {
        return;
    }
    canvas.rect_with_tooltip(rest, ALARM.lighten(0.9), words);
    canvas.rect(Rect { width: 2.0, ..rest }, ALARM);
    let size = (rest.height - 2.0).min(12.0);
    if size >= 7.0 && rest.width > 40.0 {
        let words = text::fit(words, size, rest.width - 12.0);
        canvas.text(rest.x + 9.0, rest.middle(), Pen(size, ALARM, Anchor::Start), &words);
    }
}

/// The position and milliseconds of each tick.
fn time_ticks(frame: &Frame) -> Vec<(f64, f64)> {
    let [start, end] = [frame.window.start, frame.window.end].map(|time| Time(time).as_ms());
    let digits = (end.max(1.0) / (end - start).min(1.0)).log10();
    let width = frame.right - frame.left;
    let ticks = ticks::linear(start, end, width / TICK_SPACING.max(8.0 * digits + 30.0));
    ticks.into_iter().map(|ms| (frame.left + (ms - start) / (end - start) * width, ms)).collect()
}

/// Returns where the axis ends.
fn axis(canvas: &mut Canvas, frame: &Frame, y: f64) -> f64 {
    let mut path = format!("M{} {y}H{}", frame.left, frame.right);
    for (x, ms) in time_ticks(frame) {
        let label = text::number(ms, 12);
        let x_label = x.min(frame.figure.width() - 2.0 - text::width(&label, SMALL) / 2.0);
        path += &format!("M{} {y}v4", Px(x));
        canvas.text(x_label, y + 13.0, Pen(SMALL, MUTED, Anchor::Middle), &label);
    }
    canvas.stroke(path, MUTED, 0.8, "");
    canvas.text(frame.right, y + 35.0, Pen(12.0, MUTED, Anchor::End), "time (ms)");
    y + 25.0
}
