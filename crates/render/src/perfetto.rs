//! Chrome trace events for Perfetto: a process for each rank, with its spans, flows and memory counter.

use std::collections::HashSet;

use pipeplan_core::{Position, Rank};
use serde::Serialize;

use crate::bar::Bar;
use crate::figure::reaches_into;
use crate::palette::KINDS;
use crate::panel::Transfers;
use crate::{Error, Figure, Panel};

const MOST_ACTIONS: usize = 1 << 20;

#[derive(Serialize)]
struct Event<'a> {
    #[serde(flatten)]
    phase: Phase<'a>,
    name: &'a str,
    pid: usize,
    tid: usize,
    ts: f64,
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Phase<'a> {
    #[serde(rename = "M")]
    Metadata { args: serde_json::Value },
    #[serde(rename = "X")]
    Span { cat: &'a str, dur: f64, args: SpanDetails },
    #[serde(rename = "s")]
    FlowStart { cat: &'a str, id: usize },
    #[serde(rename = "f")]
    FlowEnd { cat: &'a str, id: usize, bp: &'a str },
    #[serde(rename = "C")]
    Counter { args: Level },
    #[serde(rename = "i")]
    Instant { s: &'a str },
}

#[derive(Serialize)]
struct SpanDetails {
    stage: u32,
    microbatch: u32,
    critical: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    waited_for: Option<String>,
}

#[derive(Serialize)]
struct Level {
    held: f64,
}

/// Microseconds, in whole nanoseconds. Perfetto rounds starts and durations apart, and drops spans that
/// then overlap; so both come from rounded instants.
fn microseconds(from: u64, to: u64) -> f64 {
    (to / 1000 - from / 1000) as f64 / 1000.0
}

pub(crate) fn trace(figure: &Figure) -> Result<Vec<u8>, Error> {
    let lanes = || {
        figure.panels.iter().flat_map(|panel| figure.ranks(panel).into_iter().map(move |rank| (panel, rank)))
    };
    let actions = lanes().map(|(panel, rank)| figure.bars(panel, rank).count()).sum();
    if actions > MOST_ACTIONS {
        let advice = "narrow it with --window or --ranks";
        return Err(Error::TooManyActions { what: "a Perfetto trace", actions, most: MOST_ACTIONS, advice });
    }
    let title = serde_json::to_string(&figure.name()).map_err(Error::drawing)?;
    let head = format!(r#"{{"displayTimeUnit":"ms","otherData":{{"title":{title}}},"traceEvents":["#);
    let mut writer = Writer { figure, json: head.into_bytes(), events: 0, first_pid: 1 };
    for panel in &figure.panels {
        writer.panel(panel).map_err(Error::drawing)?;
    }
    writer.json.extend(b"\n]}\n");
    Ok(writer.json)
}

struct Writer<'a> {
    figure: &'a Figure<'a>,
    json: Vec<u8>,
    events: usize,
    /// The process id of the current panel's rank 0.
    first_pid: usize,
}

impl<'a> Writer<'a> {
    fn event(&mut self, rank: Rank, time: u64, name: &str, phase: Phase) -> serde_json::Result<()> {
        self.json.extend(if self.events == 0 { "\n" } else { ",\n" }.bytes());
        self.events += 1;
        let pid = self.first_pid + rank.index();
        serde_json::to_writer(
            &mut self.json,
            &Event { phase, name, pid, tid: pid, ts: microseconds(0, time) },
        )
    }

    fn panel(&mut self, panel: &Panel<'a>) -> serde_json::Result<()> {
        let transfers = panel.transfers();
        let critical: HashSet<Position> = panel.timeline.critical_path().into_iter().collect();
        for rank in self.figure.ranks(panel) {
            self.names(panel, rank)?;
            for bar in self.figure.bars(panel, rank) {
                self.span(panel, &bar, critical.contains(&bar.at))?;
                self.flows(&transfers, &bar)?;
            }
            self.counters(panel, rank)?;
            if let Some((time, words)) = panel.stall(rank) {
                self.event(rank, time.0, &format!("deadlock: {words}"), Phase::Instant { s: "t" })?;
            }
        }
        self.first_pid += panel.ranks().count();
        Ok(())
    }

    fn names(&mut self, panel: &Panel, rank: Rank) -> serde_json::Result<()> {
        let entries = [
            ("process_name", serde_json::json!({ "name": format!("{}: rank {rank}", panel.title) })),
            ("process_sort_index", serde_json::json!({ "sort_index": self.first_pid + rank.index() })),
            ("thread_name", serde_json::json!({ "name": "actions" })),
        ];
        entries.into_iter().try_for_each(|(name, args)| self.event(rank, 0, name, Phase::Metadata { args }))
    }

    fn span(&mut self, panel: &Panel, bar: &Bar, critical: bool) -> serde_json::Result<()> {
        let first = bar.parts()[0];
        // A measured rank may stand idle after its last action, or start before its input has ended.
        let held_it_back = |cause: &Bar| match cause.at.rank == bar.at.rank {
            true => cause.end >= bar.start,
            false => cause.end <= bar.start,
        };
        let args = SpanDetails {
            stage: first.action.stage.0,
            microbatch: first.action.microbatch.0,
            critical,
            waited_for: bar
                .cause(panel.timeline)
                .filter(|cause| !panel.is_measured() || held_it_back(cause))
                .map(|cause| format!("{} on rank {}", cause.cell, cause.at.rank)),
        };
        let cat = if bar.parts().len() > 1 { "overlapped pair" } else { KINDS[first.kind].1 };
        let span = Phase::Span { cat, dur: microseconds(bar.start, bar.end), args };
        self.event(bar.at.rank, bar.start, &bar.cell.to_string(), span)
    }

    /// A flow binds to the span around its time, so both ends sit in the middle of theirs.
    fn flows(&mut self, transfers: &Transfers, bar: &Bar) -> serde_json::Result<()> {
        let (figure, cat) = (self.figure, "transfer");
        for part in bar.parts() {
            let shown = |source: &Bar| figure.shows(source.at.rank) && reaches_into(source, &figure.window());
            let Some(source) = transfers.source(bar, part).filter(shown) else { continue };
            let (id, name) =
                (self.events, if part.action.kind.is_backward() { "gradient" } else { "activation" });
            self.event(
                source.at.rank,
                source.start.midpoint(source.end),
                name,
                Phase::FlowStart { cat, id },
            )?;
            self.event(bar.at.rank, bar.start.midpoint(bar.end), name, Phase::FlowEnd { cat, id, bp: "e" })?;
        }
        Ok(())
    }

    fn counters(&mut self, panel: &Panel, rank: Rank) -> serde_json::Result<()> {
        let window = self.figure.window();
        for (time, held) in panel.memory_in(rank, &window) {
            self.event(rank, time, panel.unit(), Phase::Counter { args: Level { held } })?;
        }
        Ok(())
    }
}
