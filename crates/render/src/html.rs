//! The interactive page: the viewer's sources and the timelines, in one file.

use pipeplan_core::{Position, Rank, Time};
use serde::Serialize;
use serde_json::{Value, json};

use crate::bar::Bar;
use crate::palette::{self, Colour, KINDS};
use crate::panel::Transfers;
use crate::text::{Escaped, one_line};
use crate::{Error, Figure, Panel};

const MOST_ACTIONS: usize = 1 << 20;
const PAGE: &str = include_str!("../viewer/page.html");
const STYLE: &str = concat!(include_str!("../viewer/theme.css"), include_str!("../viewer/viewer.css"));
/// The viewer's modules, each after those that it imports. They become one script, so they share their names.
const MODULES: &[&str] = &[
    include_str!("../viewer/dom.js"),
    include_str!("../viewer/answer.js"),
    include_str!("../viewer/model.js"),
    include_str!("../viewer/words.js"),
    include_str!("../viewer/theme.js"),
    include_str!("../viewer/view.js"),
    include_str!("../viewer/bars.js"),
    include_str!("../viewer/links.js"),
    include_str!("../viewer/memory.js"),
    include_str!("../viewer/paint.js"),
    include_str!("../viewer/legend.js"),
    include_str!("../viewer/sheet.js"),
    include_str!("../viewer/pointer.js"),
    include_str!("../viewer/keys.js"),
    include_str!("../viewer/viewer.js"),
    include_str!("../viewer/main.js"),
];

// viewer/model.js describes these.
#[derive(Serialize)]
struct Data {
    #[serde(flatten)]
    settings: Value,
    panels: Vec<PackedPanel>,
}

#[derive(Serialize)]
struct PackedPanel {
    title: String,
    note: String,
    measured: bool,
    chunks: Vec<(String, Colour)>,
    fills: [Vec<Colour>; KINDS.len()],
    inks: [Vec<Colour>; KINDS.len()],
    unit: &'static str,
    top: f64,
    end: f64,
    critical: Vec<u32>,
    lanes: Vec<PackedLane>,
}

#[derive(Serialize)]
struct PackedLane {
    rank: u32,
    shown: bool,
    limit: Option<f64>,
    peak: f64,
    stall: Option<String>,
    bars: Vec<PackedBar>,
    memory: Vec<(u64, f32)>,
}

type PackedBar = (i128, u64, u64, Option<u32>, Vec<PackedPart>);
type PackedPart = (usize, u32, u32, u32, Option<u32>);

pub(crate) fn page(figure: &Figure) -> Result<String, Error> {
    let actions = figure.panels.iter().map(|panel| panel.timeline.schedule().action_count() as usize).sum();
    if actions > MOST_ACTIONS {
        let advice = "write an .svg or .png, or a .trace.json with --window";
        return Err(Error::TooManyActions { what: "an HTML page", actions, most: MOST_ACTIONS, advice });
    }
    // No `<` is left in the data, so no text can close its script element.
    let data = serde_json::to_string(&data(figure)).map_err(Error::drawing)?.replace('<', "\\u003c");
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let script = lines.collect::<Vec<_>>().join("\n");
    let title = Escaped(&figure.name()).to_string();

    // One pass, so that braces in a title are never taken for a slot.
    let slots = [("title", title.as_str()), ("style", STYLE), ("data", &data), ("script", &script)];
    let fill = |piece: &str| match piece.split_once("}}") {
        Some((name, rest)) => {
            slots.iter().find(|slot| slot.0 == name).map_or("", |slot| slot.1).to_owned() + rest
        }
        None => piece.to_owned(),
    };
    Ok(PAGE.split("{{").map(fill).collect())
}

fn data(figure: &Figure) -> Data {
    let (tick, window) = (common_tick(figure), figure.window());
    let kinds =
        KINDS.map(|(kind, name, colour)| json!({ "letter": kind.symbol(), "name": name, "colour": colour }));
    let settings = json!({
        "tick": Time(tick).as_ms(),
        "end": Time(figure.end()).as_ms(),
        "window": [Time(window.start).as_ms(), Time(window.end).as_ms()],
        "critical": figure.view.critical_path,
        "memory": figure.view.memory || figure.panels.iter().any(Panel::is_over_limit),
        "follow": figure.view.follow,
        "kinds": kinds,
        "recompute": palette::RECOMPUTE,
        "answer": figure.answer,
    });
    Data {
        settings,
        panels: figure.panels.iter().map(|panel| Packer::new(panel, tick).panel(figure)).collect(),
    }
}

/// The longest time that divides all times. Counting in it keeps the numbers, and so the file, short.
fn common_tick(figure: &Figure) -> u64 {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let bars =
        figure.panels.iter().flat_map(|panel| panel.ranks().flat_map(|rank| Bar::on(panel.timeline, rank)));
    bars.flat_map(|bar| [bar.start, bar.end, bar.recomputes]).fold(0, |tick, time| gcd(time, tick)).max(1)
}

struct Packer<'a> {
    panel: &'a Panel<'a>,
    transfers: Transfers<'a>,
    /// Where each bar is. A bar's id is its place here.
    positions: Vec<Position>,
    tick: u64,
}

impl<'a> Packer<'a> {
    fn new(panel: &'a Panel<'a>, tick: u64) -> Self {
        let positions =
            panel.ranks().flat_map(|rank| Bar::on(panel.timeline, rank)).map(|bar| bar.at).collect();
        Self { panel, transfers: panel.transfers(), positions, tick }
    }

    fn id(&self, bar: Bar) -> u32 {
        self.positions.partition_point(|&at| at < bar.at) as u32
    }

    fn panel(&self, figure: &Figure) -> PackedPanel {
        let (panel, chunks) = (self.panel, self.panel.chunks());
        let fills =
            KINDS.map(|kind| (0..chunks).map(|chunk| kind.2.shade(chunk, chunks)).collect::<Vec<_>>());
        PackedPanel {
            title: one_line(&panel.title),
            note: one_line(&panel.note),
            measured: panel.is_measured(),
            chunks: (0..chunks)
                .map(|chunk| (panel.chunk_name(chunk), palette::MUTED.shade(chunk, chunks)))
                .collect(),
            inks: fills.each_ref().map(|shades| shades.iter().map(|fill| fill.ink()).collect()),
            fills,
            unit: panel.unit(),
            end: Time(panel.end().min(figure.end())).as_ms(),
            top: figure.memory_top(panel),
            critical: panel.critical_path().into_iter().map(|bar| self.id(bar)).collect(),
            lanes: panel.ranks().map(|rank| self.lane(rank, figure.shows(rank))).collect(),
        }
    }

    fn lane(&self, rank: Rank, shown: bool) -> PackedLane {
        let (timeline, mut now) = (self.panel.timeline, 0);
        let pack = |bar: Bar| {
            let parts = bar.parts().iter().map(|part| {
                let source = self.transfers.source(&bar, part).map(|source| self.id(source));
                (part.kind, part.chunk, part.action.stage.0, part.action.microbatch.0, source)
            });
            // Measured spans may overlap a little, so a gap may be negative.
            let gap = (i128::from(bar.start) - i128::from(now)) / i128::from(self.tick);
            now = bar.end;
            (
                gap,
                (bar.end - bar.start) / self.tick,
                bar.recomputes / self.tick,
                bar.cause(timeline).map(|cause| self.id(cause)),
                parts.collect(),
            )
        };
        let levels = self.panel.memory(rank).into_iter();
        PackedLane {
            rank: rank.0,
            shown,
            limit: self.panel.limit(rank),
            peak: self.panel.peak(rank),
            stall: self.panel.stall(rank).map(|stall| stall.1),
            bars: Bar::on(timeline, rank).map(pack).collect(),
            memory: levels.map(|(time, level)| (time.0 / self.tick, level as f32)).collect(),
        }
    }
}
