//! One schedule under many costs, against the floor for the actions of all samples.

use pipeplan_core::{CostSpec, LANES, Replay, Sends, Shape};

use crate::executor::generate;
use crate::floor;
use crate::process::run;
use crate::suite::{Suite, Target};

const RANKS: u32 = 16;
const MICROBATCHES: u32 = 256;
const SAMPLES: u32 = 20_000;

pub(crate) fn bench(suite: &mut Suite) {
    let floor = floor::time(suite, "batch", RANKS, 2 * u64::from(MICROBATCHES));
    let floors = |samples: f64| floor.map(|floor| floor * samples);
    let schedule = generate("1f1b", Shape::new(RANKS, MICROBATCHES));
    let costs = CostSpec::default().resolve(&schedule).unwrap();
    let replay = Replay::new(&schedule, Sends::Buffered).unwrap();
    let lanes = suite.time("batch", "lanes", || {
        let mut batch = replay.batch(&[&costs; LANES]).unwrap();
        batch.run();
        batch.step_time(0)
    });
    let what = format!("Each of {LANES} cost vectors, `1f1b`, pp {RANKS} x {MICROBATCHES}");
    suite.ratio(&what, lanes, floors(LANES as f64), "x the floor", Target::AtMost(2.0));

    let line =
        format!("simulate --pp {RANKS} --microbatches {MICROBATCHES} --jitter 0.1 --samples {SAMPLES}");
    let process = suite.time("batch", "jitter", || run(&format!("{line} --format json"), Some(1)));
    let what = format!("The same as a process on one thread, with {SAMPLES} random samples");
    suite.ratio(&what, process, floors(SAMPLES.into()), "x the floor", Target::AtMost(4.0));
}
