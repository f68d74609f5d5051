//! `check` on a launch script, which runs in editors and commit hooks.

use crate::process::run;
use crate::suite::{Suite, Target};

pub(crate) fn bench(suite: &mut Suite) {
    for (name, what, line) in [
        (
            "script",
            "The process `check` on a Slurm script for Megatron",
            "check scenarios/megatron/llama3-70b.slurm",
        ),
        (
            "memory",
            "The same with its time and memory",
            "check scenarios/megatron/llama3-70b.slurm --gpu h100",
        ),
    ] {
        let cpu = suite.time_reported("check", name, |runs| (0..runs).map(|_| run(line, None).cpu).sum());
        suite.figure(what, cpu, cpu.map(|seconds| 1e3 * seconds), " ms of CPU", Target::AtMost(20.0));
    }
}
