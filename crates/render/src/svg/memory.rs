//! The track under each lane that shows what the rank holds, with the limit.

use super::layout::{Frame, Sheet};
use crate::canvas::{Anchor, Canvas, Pen, Px, Rect};
use crate::palette::{ALARM, Colour, MEMORY, MUTED};
use crate::text;

pub(super) const DASHED: &str = r#" stroke-dasharray="4 3""#;

pub(super) fn draw(canvas: &mut Canvas, sheet: &Sheet) {
    let (frame, panel) = (sheet.frame, sheet.panel);
    let top = frame.figure.memory_top(panel);
    let end = frame.x(panel.end());
    // A dense panel's levels change faster than the eye can follow, so each step shows the most in a wider stretch.
    let step = frame.resolution * if sheet.is_dense() { 6.0 } else { 2.0 };
    let every = (9.0 / frame.pitch()).ceil() as usize;
    for (row, (rank, lane)) in sheet.lanes().enumerate() {
        let limit = panel.limit(rank).unwrap_or(f64::INFINITY);
        let track =
            Rect { y: lane.bottom() + 1.0, height: frame.track_height - 1.0, ..lane.between(lane.x, end) };
        let y = |level: f64| track.bottom() - level / top * track.height;
        let steps = steps(frame, &panel.memory_in(rank, &frame.window), step);
        let peak = steps.iter().map(|step| step.1).fold(0.0, f64::max);
        let label = text::number(peak, 3);
        let tooltip = format!("rank {rank} holds up to {label} {}", panel.unit());
        canvas.rect(track, MEMORY.lighten(0.93));
        area(canvas, track, steps.iter().map(|&(x, level)| (x, y(level.min(limit)))), MEMORY, &tooltip);
        if peak > limit {
            let above = Rect { height: y(limit) - track.y, ..track };
            area(canvas, above, steps.iter().map(|&(x, level)| (x, y(level.max(limit)))), ALARM, &tooltip);
        }
        if limit.is_finite() {
            canvas.stroke(format!("M{} {}H{}", track.x, Px(y(limit)), Px(end)), ALARM, 0.7, DASHED);
        }
        if row % every == 0 {
            let pen = Pen(10.0, if peak > limit { ALARM } else { MUTED }, Anchor::Start);
            canvas.text(frame.right + 6.0, track.middle(), pen, &label);
        }
    }
    canvas.text(
        frame.right + 6.0,
        sheet.top + frame.lane_height.min(16.0) - 10.0,
        Pen(10.0, MUTED, Anchor::Start),
        "peak",
    );
}

/// Levels as `(x, level)`. Changes closer than `step` pixels become one, at the highest, so no peak is lost.
fn steps(frame: &Frame, levels: &[(u64, f64)], step: f64) -> Vec<(f64, f64)> {
    let mut steps: Vec<(f64, f64)> = Vec::new();
    let mut current = 0.0;
    for &(time, level) in levels {
        let x = frame.x(time);
        match steps.last_mut() {
            Some(last) if x - last.0 < step => last.1 = last.1.max(level),
            Some(&mut (start, shown)) if shown != current && x - start >= 2.0 * step => {
                steps.extend([(start + step, current), (x, level)]);
            }
            _ => steps.push((
                x,
                if steps.last().is_some_and(|last| last.1 != current) { level.max(current) } else { level },
            )),
        }
        current = level;
    }
    if let Some(&(start, _)) = steps.last() {
        steps.push((start + step, current));
    }
    steps.dedup_by(|next, kept| next.1 == kept.1);
    steps
}

fn area(
    canvas: &mut Canvas,
    track: Rect,
    steps: impl Iterator<Item = (f64, f64)>,
    fill: Colour,
    tooltip: &str,
) {
    let tenth = |length: f64| Px((length * 10.0).round() / 10.0);
    let floor = tenth(track.bottom());
    write!(canvas, r#"<path fill="{fill}" d="M{} {floor}"#, track.x);
    for (x, y) in steps.take_while(|step| step.0 < track.right()) {
        write!(canvas, "H{}V{}", tenth(x), tenth(y));
    }
    writeln!(canvas, r#"H{}V{floor}Z"><title>{tooltip}</title></path>"#, Px(track.right()));
}
