//! The legend: only what the picture has, in as many rows as it takes.

use super::bars::{MOST_DOTS, OUTLINE, dot_row, draw_dots};
use super::layout::{Frame, Sheet};
use super::memory::DASHED;
use super::overlay::{PATH_WIDTH, arrow};
use crate::canvas::{Anchor, Canvas, Pen, Px, Rect};
use crate::palette::{ALARM, BUBBLE, Colour, INK, KINDS, MEMORY, MUTED};
use crate::text;

const PEN: Pen = Pen(12.0, INK, Anchor::Start);
const ROW: f64 = 20.0;
const SWATCH: (f64, f64) = (18.0, 13.0);
/// Room at the end of the first row for the name of the time axis.
const AXIS_NAME: f64 = 70.0;

#[derive(Clone, Copy)]
enum Swatch {
    Fill(Colour),
    Chunk(Colour, u32),
    /// A forward and a backward, one above the other.
    Pair,
    Merged,
    Path,
    Arrow,
    Limit,
}

/// Returns where the legend ends.
pub(super) fn draw(canvas: &mut Canvas, frame: &Frame, sheets: &[Sheet], top: f64) -> f64 {
    let (mut x, mut y) = (frame.left, top + ROW / 2.0);
    let mut drawn = Vec::new();
    for entry in entries(frame, sheets) {
        if drawn.contains(&entry.1) {
            continue;
        }
        let width = SWATCH.0 + 5.0 + text::width(&entry.1, PEN.0);
        if x > frame.left && x + width > frame.right - AXIS_NAME {
            (x, y) = (frame.left, y + ROW);
        }
        swatch(canvas, Rect { x, y: y - SWATCH.1 / 2.0, width: SWATCH.0, height: SWATCH.1 }, entry.0);
        canvas.text(x + SWATCH.0 + 5.0, y, PEN, &entry.1);
        x += width + 16.0;
        drawn.push(entry.1);
    }
    y + ROW / 2.0
}

fn entries(frame: &Frame, sheets: &[Sheet]) -> Vec<(Swatch, String)> {
    let any = |has: &dyn Fn(&Sheet) -> bool| sheets.iter().any(has);
    let view = &frame.figure.view;
    let kinds = KINDS.iter().enumerate().filter(|&(index, _)| any(&|sheet| sheet.census.has(index)));
    let mut entries: Vec<_> =
        kinds.map(|(_, kind)| (Swatch::Fill(kind.2), format!("{} ({})", kind.1, kind.0))).collect();
    let mut add = |shown: bool, swatch, name: &str| entries.extend(shown.then(|| (swatch, name.to_owned())));
    add(any(&|sheet| sheet.census.pairs > 0 && !sheet.is_dense()), Swatch::Pair, "overlapped pair");
    add(true, Swatch::Fill(BUBBLE), "bubble");
    let mut chunked: Vec<_> =
        sheets.iter().filter(|sheet| sheet.panel.chunks() > 1 && !sheet.is_dense()).collect();
    chunked.sort_by_key(|sheet| std::cmp::Reverse(sheet.panel.chunks()));
    for sheet in chunked {
        let chunks = sheet.panel.chunks();
        for chunk in (0..chunks).filter(|&chunk| chunk <= MOST_DOTS || chunk == chunks - 1) {
            let dots = if frame.tooltips && chunk <= MOST_DOTS { chunk } else { 0 };
            add(true, Swatch::Chunk(MUTED.shade(chunk, chunks), dots), &sheet.panel.chunk_name(chunk));
        }
    }
    add(any(&|sheet| sheet.is_dense()), Swatch::Merged, "merged actions: height is share of time");
    add(view.critical_path, Swatch::Path, "critical path");
    add(view.follow.is_some(), Swatch::Arrow, &format!("micro-batch {}", view.follow.unwrap_or(0)));
    for panel in sheets.iter().map(|sheet| sheet.panel).filter(|_| view.memory) {
        add(true, Swatch::Fill(MEMORY), &format!("{} held", panel.unit()));
        let mut limits: Vec<_> = panel.ranks().filter_map(|rank| panel.limit(rank)).collect();
        limits.dedup();
        match limits[..] {
            [limit] => add(true, Swatch::Limit, &format!("limit of {}", text::number(limit, 4))),
            _ => add(!limits.is_empty(), Swatch::Limit, "each rank's limit"),
        }
        add(panel.is_over_limit(), Swatch::Fill(ALARM), "over the limit");
    }
    add(
        any(&|sheet| sheet.panel.timeline.deadlock().is_some()),
        Swatch::Fill(ALARM.lighten(0.9)),
        "waits for ever",
    );
    entries
}

fn swatch(canvas: &mut Canvas, rect: Rect, swatch: Swatch) {
    let (forward, backward) = (KINDS[0].2, KINDS[2].2);
    let line = format!("M{} {}h{}", Px(rect.x), rect.middle(), rect.width);
    let mut bands = |colours: &[Colour]| {
        let height = rect.height / colours.len() as f64;
        canvas.group(OUTLINE, |canvas| {
            for (row, colour) in colours.iter().enumerate() {
                canvas.rect(Rect { y: rect.y + row as f64 * height, height, ..rect }, colour);
            }
        });
    };
    let mut path = Canvas::default();
    match swatch {
        Swatch::Fill(colour) => bands(&[colour]),
        Swatch::Pair => bands(&[forward, backward]),
        Swatch::Merged => bands(&[BUBBLE, backward, forward]),
        Swatch::Chunk(colour, dots) => {
            bands(&[colour]);
            dot_row(&mut path, rect.x + rect.width / 2.0, rect.bottom() - 3.4, dots);
            draw_dots(canvas, &path, colour.ink());
        }
        Swatch::Path => canvas.stroke(line, INK, PATH_WIDTH, ""),
        Swatch::Limit => canvas.stroke(line, ALARM, 1.0, DASHED),
        Swatch::Arrow => {
            arrow(&mut path, (rect.x, rect.middle()), (rect.right(), rect.middle()), 5.0);
            canvas.stroke(path, INK, 1.1, "");
        }
    }
}
