//! The whole process, from its start to its exit, on very long steps.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use wait4::Wait4;

use crate::floor;
use crate::suite::{Suite, Target};

const RANKS: u32 = 64;
const MICROBATCHES: u64 = 16_384;

/// What a run of the binary printed, the most memory that it held, and its time on all cores.
pub(crate) struct Finished {
    pub(crate) stdout: Vec<u8>,
    pub(crate) peak_bytes: u64,
    pub(crate) cpu: Duration,
}

/// Runs `pipeplan LINE`, which must end with status 0, on this many threads or on all.
pub(crate) fn run(line: &str, threads: Option<u32>) -> Finished {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeplan"));
    command.args(line.split_whitespace()).envs(threads.map(|count| ("RAYON_NUM_THREADS", count.to_string())));
    #[allow(clippy::zombie_processes, reason = "wait4 reaps it")]
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut stdout = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut stdout).unwrap();
    let usage = child.wait4().unwrap();
    assert!(usage.status.success(), "`pipeplan {line}` failed");
    Finished { stdout, peak_bytes: usage.rusage.maxrss, cpu: usage.rusage.utime + usage.rusage.stime }
}

fn simulate(microbatches: u64) -> Finished {
    run(&format!("simulate --schedule 1f1b --pp {RANKS} --microbatches {microbatches} --format json"), None)
}

/// One run of `simulate --schedule 1f1b --pp 64 --microbatches 16384`, the yardstick of whole processes.
pub(crate) fn yardstick() -> Finished {
    simulate(MICROBATCHES)
}

pub(crate) fn bench(suite: &mut Suite) {
    let floor = floor::time(suite, "process", RANKS, 2 * MICROBATCHES);
    let once = suite.time("process", "simulate", yardstick);
    let what = format!("The process `simulate`, `1f1b`, pp {RANKS} x {MICROBATCHES}");
    suite.ratio(&what, once, floor, "x the floor", Target::AtMost(12.0));

    let mut peak_bytes = None;
    let tenfold = suite.time("process", "tenfold", || {
        peak_bytes = peak_bytes.max(Some(simulate(10 * MICROBATCHES).peak_bytes));
    });
    suite.ratio("Ten times the micro-batches", tenfold, once, "x the time", Target::AtMost(13.0));
    let actions = 2 * u64::from(RANKS) * 10 * MICROBATCHES;
    let per_action = peak_bytes.map(|bytes| bytes as f64 / actions as f64);
    suite.figure("Its peak resident memory", tenfold, per_action, " bytes an action", Target::AtMost(24.0));
}
