//! A prediction's lines in the terminal.

use std::collections::BTreeMap;

use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::{count, list, percent};
use pipeplan_evaluate::{gib, in_gib, parts};
use pipeplan_job::{Affects, Direction, Unmodelled};

use crate::style::printable;
use crate::{Check, Memory, Performance};

pub(crate) fn line(label: &str, text: &str) -> String {
    format!("{label:<15}{text}\n")
}

fn caveat(unmeasured: &[&str]) -> Option<String> {
    let text = || format!("the range is a guess here: no measured run has {}", list(unmeasured, "or"));
    (!unmeasured.is_empty()).then(|| line("", &text()))
}

pub(crate) fn performance(
    performance: &Performance,
    step_ms: f64,
    [low, high]: [f64; 2],
    gpus: Option<u64>,
) -> String {
    let Performance { tokens_per_second, mfu, tflops_per_gpu, breakdown, unmeasured, .. } = performance;
    let each =
        gpus.filter(|&gpus| gpus > 1).map(|gpus| format!(" ({:.0} a GPU)", tokens_per_second / gpus as f64));
    let shares = breakdown.iter().filter(|spent| spent.time_ms >= 0.0005 * step_ms);
    let shares: Vec<_> = shares
        .map(|spent| format!("{} {}", spent.activity.label(), percent(spent.time_ms / step_ms)))
        .collect();
    let mut text =
        line("likely range", &format!("{low:.0} to {high:.0} ms, for four in five real runs of this kind"));
    text.extend(caveat(unmeasured));
    text += &line(
        "throughput",
        &format!(
            "{tokens_per_second:.0} tokens/s{}, {tflops_per_gpu:.0} TFLOP/s a GPU, MFU {}",
            each.unwrap_or_default(),
            percent(*mfu)
        ),
    );
    for (row, shares) in shares.chunks(4).enumerate() {
        text += &line(if row == 0 { "time goes to" } else { "" }, &shares.join(", "));
    }
    text
}

/// The memory of a job, as far as it is known.
pub(crate) fn memory(check: &Check) -> String {
    let mut text = String::new();
    if let (Some(memory), Some(forecast)) = (&check.memory, &check.forecast) {
        let Memory { rank, peak_bytes, usable_bytes, host_bytes, .. } = *memory;
        let (peak, usable) = (gib(Bytes(peak_bytes)), gib(Bytes(usable_bytes)));
        let [low, high] = forecast.peak_range().map(in_gib);
        text += &line(
            "memory",
            &format!("{peak} on rank {rank}, of {usable} usable (likely range {low:.1} to {high:.1})"),
        );
        text += &line("", &parts(&forecast.prediction.fullest().1.parts()));
        text.extend(caveat(&memory.unmeasured));
        if !forecast.assumed.is_empty() {
            text += &line(
                "assumed",
                &list(forecast.assumed.iter().map(|key| format!("{} 1", key.flag())), "and"),
            );
        }
        if host_bytes > 0 {
            text += &line("host memory", &format!("{} on each node", gib(Bytes(host_bytes))));
        }
        text.extend(headroom(memory, forecast.workload.layout.micro_batch));
    }
    if check.memory.is_some() {
        text += &unmodelled(&check.unmodelled);
    }
    if let Some(estimate) = check.zero_estimate {
        let [gpu, host] = [estimate.gpu_bytes, estimate.host_bytes].map(in_gib);
        let figures = format!(
            "{gpu:.2} GiB a GPU and {host:.2} GiB a host by DeepSpeed's estimator (all weights trained, no activations)"
        );
        text += &line(&format!("ZeRO-{}", estimate.stage), &figures);
    }
    text
}

/// The settings that a prediction leaves out, in a line for each way in which they can move it.
pub(crate) fn unmodelled(settings: &[Unmodelled]) -> String {
    let effect = |setting: &Unmodelled| {
        let phrase = |(direction, figure): (Option<Direction>, &str)| match direction? {
            Direction::Lowers => Some(format!("lower {figure}")),
            Direction::Raises => Some(format!("raise {figure}")),
            Direction::Either => Some(format!("change {figure}")),
        };
        let Affects { time, memory } = setting.affects;
        list([(memory, "the memory"), (time, "the time")].into_iter().filter_map(phrase), "and")
    };
    let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for setting in settings {
        groups.entry(effect(setting)).or_default().push(printable(&setting.setting));
    }
    let row = |(row, (effect, names)): (usize, (String, Vec<String>))| {
        line(
            if row == 0 { "not modelled" } else { "" },
            &format!("{}, which can {effect}", list(names, "and")),
        )
    };
    groups.into_iter().enumerate().map(row).collect()
}

fn headroom(memory: &Memory, micro_batch: u32) -> Option<String> {
    let largest = match memory.largest_micro_batch? {
        0 => "no micro-batch fits on these GPUs".to_owned(),
        largest => format!("the largest micro-batch on these GPUs is {largest}"),
    };
    let fewest = match memory.fewest_gpus {
        Some(gpus) => format!("needs at least {}", count(gpus, "GPU")),
        None => "fits at no data-parallel size".to_owned(),
    };
    Some(line("batch limits", &format!("{largest}; this batch, at micro-batch {micro_batch}, {fewest}")))
}
