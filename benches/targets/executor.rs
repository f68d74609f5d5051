//! Generating, validating and simulating a schedule, against the floor for as many actions.

use std::hint::black_box;

use pipeplan_core::{Builtin, CostSpec, Executor, Schedule, Shape, Time};

use crate::floor;
use crate::suite::{Seconds, Suite, Target};

const TARGETS: [(&str, f64); 6] = [
    ("1f1b", 5.0),
    ("interleaved", 16.0),
    ("zb-h1", 16.0),
    ("interleaved-zero-bubble", 16.0),
    ("zbv-zero-bubble", 16.0),
    ("dualpipev", 16.0),
];

pub(crate) fn generate(name: &str, shape: Shape) -> Schedule {
    Builtin::find(name).unwrap().generate(shape).unwrap()
}

/// Everything from a name and a size to the figures of a step.
pub(crate) fn step_time(executor: &mut Executor, name: &str, shape: Shape) -> Time {
    let schedule = generate(name, shape);
    let costs = CostSpec::default().resolve(&schedule).unwrap();
    black_box(executor.summary(&schedule, &costs).unwrap()).step_time
}

pub(crate) fn time(suite: &mut Suite, group: &str, name: &str, shape: Shape) -> Seconds {
    let mut executor = Executor::new();
    suite.time(group, name, || step_time(&mut executor, black_box(name), black_box(shape)))
}

pub(crate) fn bench(suite: &mut Suite) {
    for (ranks, microbatches) in [(16, 256), (64, 1024)] {
        let (shape, passes) = (Shape::new(ranks, microbatches), 2 * u64::from(microbatches));
        let group = format!("executor-{ranks}x{microbatches}");
        let floor = floor::time(suite, &group, ranks, passes);
        let per_action = floor.map(|floor| floor / (u64::from(ranks) * passes) as f64);
        let size = format!("pp {ranks} x {microbatches}");
        let nanoseconds = per_action.map(|seconds| seconds * 1e9);
        suite.figure(&format!("The floor, {size}"), floor, nanoseconds, " ns an action", Target::None);
        for (name, limit) in TARGETS {
            let actions = generate(name, shape).action_count() as f64;
            let (ours, floor) = (time(suite, &group, name, shape), per_action.map(|floor| floor * actions));
            suite.ratio(&format!("`{name}`, {size}"), ours, floor, "x the floor", Target::AtMost(limit));
        }
    }
}
