//! Megatron-Bridge's log. Its steps are in Megatron-LM's words.

use crate::log::format::{Line, LogFormat, Notes, after};
use crate::log::run::PeakKind;
use crate::megatron::dump::describe_core;
use crate::megatron::log::ON_THE_LAST_NODE;

/// Earlier releases print all of the configuration, and later ones what is not Megatron Core's default.
const WHOLE: &str = "-- Task Configuration --";
const SUMMARY: &str = "Configuration Summary (Non-Default Values";

pub(crate) static FORMAT: LogFormat = LogFormat {
    lines: &[(WHOLE, begin), (SUMMARY, begin), ("iterations) memory (GB)", memory)],
    starts: &[WHOLE, SUMMARY],
    describe: |values, batch| describe_core(values.clone(), batch),
    ..LogFormat::PLAIN
};

fn begin(_: &Line<'_>, notes: &mut Notes) {
    let setting = |line: &Line<'_>, notes: &mut Notes| {
        let is_end = line.text.contains("datetime: ") || line.text.contains("==========");
        if is_end && !notes.values.is_empty() { notes.section = None } else { notes.note_pair(line) }
    };
    notes.begin(setting, ON_THE_LAST_NODE);
}

/// Its gigabytes are decimal.
fn memory(line: &Line<'_>, notes: &mut Notes) {
    let peak = after::<f64>(line.rest, "max-allocated-gigabytes");
    let kind =
        if after(line.text, "(after") == Some(1_u64) { PeakKind::FirstStep } else { PeakKind::Allocated };
    notes.memory(peak.map(|gigabytes| 1e9 * gigabytes), kind);
}
