//! A very long log, which is streamed.

use std::io::{BufWriter, Write};

use crate::process;
use crate::suite::{Suite, Target};

const BYTES: usize = 1_000_000_000;

/// The example's start, and then nothing but steps, which are the lines that take the most work.
fn write_log() -> tempfile::NamedTempFile {
    let example = include_str!("../../scenarios/logs/train.log");
    let (before, after) = example.lines().last().and_then(|step| step.split_once("60/")).unwrap();
    let file = tempfile::Builder::new().suffix(".log").tempfile().unwrap();
    let mut log = BufWriter::new(&file);
    log.write_all(example.as_bytes()).unwrap();
    (0..BYTES / (before.len() + after.len() + 9))
        .for_each(|step| writeln!(log, "{before}{}/{after}", 1_000_000 + step).unwrap());
    log.flush().unwrap();
    drop(log);
    file
}

pub(crate) fn bench(suite: &mut Suite) {
    let (mut log, mut peak_bytes) = (None, None);
    let time = suite.time_reported("logs", "gigabyte", |runs| {
        let finished =
            process::run(&format!("check {}", log.get_or_insert_with(write_log).path().display()), None);
        peak_bytes = peak_bytes.max(Some(finished.peak_bytes));
        finished.cpu * runs as u32
    });
    suite.figure("`check` on a log of 1 GB: processor time", time, time, " s", Target::AtMost(10.0));
    let mib = peak_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
    suite.figure("Its peak resident memory", time, mib, " MiB", Target::AtMost(100.0));
}
