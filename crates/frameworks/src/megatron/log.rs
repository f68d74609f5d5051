//! The logs of Megatron-LM and its forks.

use pipeplan_diagnostics::Document;

use super::dump;
use crate::log::format::{Line, LogFormat, MIB, Notes, after, is_in_name, leading};
use crate::log::run::{Description, PeakKind};

const DUMP: &str = "---- arguments ----";
pub(crate) const ON_THE_LAST_NODE: &str = "only the last node's log has them";

pub(crate) static FORMAT: LogFormat = LogFormat {
    lines: &[
        (DUMP, |_, notes| notes.begin(argument, ON_THE_LAST_NODE)),
        ("---- end of arguments ----", |_, notes| notes.section = None),
        ("> padded vocab (size: ", |line, notes| notes.note_count(line, dump::VOCAB, "new size")),
        ("elapsed time per iteration (", step),
        ("iterations) memory (MB)", memory),
    ],
    starts: &[DUMP],
    describe,
    ..LogFormat::PLAIN
};

/// `name ....... value`
fn argument(line: &Line<'_>, notes: &mut Notes) {
    let Some((before, rest)) = line.text.split_once(" .") else { return };
    let name = before.rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
    if let Some(value) = rest.trim_start_matches('.').strip_prefix(' ') {
        notes.note(line, name, value.trim());
    }
}

fn step(line: &Line<'_>, notes: &mut Notes) {
    // Some forks print seconds. A time that no `|` follows may have been cut in two.
    let Some(((unit, time), fields)) =
        line.rest.split_once('|').and_then(|(time, fields)| Some((time.split_once(')')?, fields)))
    else {
        return;
    };
    if after(fields, "skipped iterations") > Some(0_u64) {
        notes.without_steps = Some("each one overflowed and skipped the optimizer");
    } else if let Some(time) = leading::<f64>(time) {
        let ms = if unit == "s" { 1e3 * time } else { time };
        notes.step(after(line.text, " iteration "), ms, after(fields, "global batch size"));
    }
}

fn memory(line: &Line<'_>, notes: &mut Notes) {
    let before = &line.text[..line.text.len() - line.rest.len()];
    let is_first = before.rsplit_once("(after").and_then(|(_, step)| leading(step)) == Some(1_u64);
    let peak = line.rest.split('|').take(3).find_map(|field| after::<f64>(field, "max allocated"));
    notes.memory(peak.map(|mib| mib * MIB), if is_first { PeakKind::FirstStep } else { PeakKind::Allocated });
}

fn describe(values: &Document, batch: Option<u64>) -> Description {
    dump::describe(values, dump::release_of(values), batch)
}
