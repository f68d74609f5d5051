//! The logs of DeepSpeed's two engines.

use pipeplan_diagnostics::{Document, Entry};
use pipeplan_job::Key;
use pipeplan_job::numbers::product;

use super::about::FRAMEWORK;
use crate::log::format::{GIB, Line, LogFormat, Notes, after, leading, own_settings, value};
use crate::log::run::{Description, PeakKind, Per};

const TOPOLOGY: &str = "Using topology: {";

/// The configuration that both engines print, and the pipeline engine's own lines.
pub(crate) static PIPELINE: LogFormat = LogFormat {
    lines: &[
        (TOPOLOGY, topology),
        ("stage=", |line, notes| {
            let stage = leading::<u32>(line.rest).filter(|_| line.rest.contains(" layers="));
            stage.into_iter().for_each(|stage| notes.note(line, Key::Pp.name(), u64::from(stage) + 1));
        }),
        ("CONFIG: micro_batches=", |line, notes| {
            notes.note_count(line, Key::Microbatches.name(), "");
            notes.note_count(line, Key::MicroBatch.name(), "micro_batch_size");
        }),
        ("]   train_batch_size .", |line, notes| setting(line, notes, Key::GlobalBatch)),
        ("]   train_micro_batch_size_per_gpu ", |line, notes| setting(line, notes, Key::MicroBatch)),
        ("]   world_size .", |line, notes| setting(line, notes, Key::Dp)),
        ("]   zero_optimization_stage .", |line, notes| setting(line, notes, Key::ZeroStage)),
        ("offload_optimizer=DeepSpeedZeroOffloadOptimizerConfig(", |line, notes| {
            offload(line, notes, Key::OffloadOptimizer)
        }),
        ("offload_param=DeepSpeedZeroOffloadParamConfig(", |line, notes| {
            offload(line, notes, Key::OffloadParams)
        }),
        ("iter time (s)", |line, notes| {
            let seconds = leading::<f64>(line.rest).filter(|_| line.rest.contains("samples/sec"));
            seconds
                .into_iter()
                .for_each(|seconds| notes.step(after(line.text, "steps:"), 1e3 * seconds, None));
        }),
    ],
    starts: &[TOPOLOGY],
    describe,
    ..LogFormat::PLAIN
};

/// The plain engine's throughput. The pipeline engine prints it too, beside its own time.
pub(crate) static PLAIN: LogFormat = LogFormat {
    lines: &[
        ("CurrSamplesPerSec", |line, notes| {
            let rate = leading::<f64>(line.rest);
            rate.into_iter().for_each(|rate| notes.step(after(line.text, "global_step"), 1e3 / rate, None));
        }),
        ("MaxMemAllocated", |line, notes| {
            notes.memory(leading::<f64>(line.rest).map(|gib| gib * GIB), PeakKind::Allocated)
        }),
    ],
    per: Per::Sample,
    ..LogFormat::PLAIN
};

/// The last rank has the highest coordinates.
fn topology(line: &Line<'_>, notes: &mut Notes) {
    let Some((_, last)) = line.rest.rsplit_once("ProcessCoord").filter(|(_, last)| last.contains('}')) else {
        return;
    };
    for (axis, key) in [("pipe", Key::Pp), ("data", Key::Dp), ("model", Key::Tp)] {
        notes.note(line, key.name(), u64::from(after::<u32>(last, axis).unwrap_or(0)) + 1);
    }
}

fn setting(line: &Line<'_>, notes: &mut Notes, key: Key) {
    leading::<u64>(line.rest.trim_start_matches('.'))
        .into_iter()
        .for_each(|count| notes.note(line, key.name(), count));
}

fn offload(line: &Line<'_>, notes: &mut Notes, key: Key) {
    notes.note(line, key.name(), !line.rest.split(',').next().unwrap_or_default().contains("none"));
}

fn describe(values: &Document, _: Option<u64>) -> Description {
    let count = |key: Key| value::<u64>(values, key.name());
    let sizes = [Key::Tp, Key::Pp, Key::MicroBatch, Key::GlobalBatch];
    let mut implied = own_settings(values, &sizes);
    implied.extend(own_settings(values, &[Key::ZeroStage, Key::OffloadOptimizer, Key::OffloadParams]));
    // The GPU count and the global batch stay as they are where the user tries another layout.
    let [tp, pp] = [Key::Tp, Key::Pp].map(|key| count(key).unwrap_or(1));
    let gpus = count(Key::Dp).map(|dp| product([dp, tp, pp]));
    let batch = || Some(product([count(Key::Dp)?, count(Key::MicroBatch)?, count(Key::Microbatches)?]));
    let derived = [(Key::Gpus, gpus), (Key::Tp, Some(1)), (Key::Pp, Some(1)), (Key::GlobalBatch, batch())];
    let derived = derived.into_iter().filter(|(key, _)| count(*key).is_none());
    implied.extend(derived.filter_map(|(key, count)| Some(Entry::new(key.name(), count?))));
    Description { target: Some((&FRAMEWORK).into()), native: vec![], implied }
}
