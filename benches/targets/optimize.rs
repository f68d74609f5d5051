//! The optimiser's default effort, as a whole process, where no search ends early at its bound.

use serde_json::Value;

use crate::process::{run, yardstick};
use crate::suite::{Suite, Target};

/// pp, the micro-batches, the limit on activations, and the most time in yardsticks: 1 s and 20 s at 20 ms each.
const SIZES: [(u32, u32, u32, f64); 2] = [(8, 32, 4, 50.0), (32, 256, 12, 1000.0)];

pub(crate) fn bench(suite: &mut Suite) {
    let unit = suite.time("optimize", "yardstick", yardstick);
    for (ranks, microbatches, limit, most) in SIZES {
        let line = format!(
            "optimize --pp {ranks} --microbatches {microbatches} --forward {}14 --comm 0.5 --placement v \
             --max-activations {limit} --format json",
            "10,".repeat(ranks as usize - 1)
        );
        let time = suite.time("optimize", &format!("{ranks}x{microbatches}"), || {
            let found: Value = serde_json::from_slice(&run(&line, None).stdout).unwrap();
            assert!(found["gap"].as_f64() > Some(0.0), "the search ended early");
        });
        let what = format!("The process `optimize`, V, pp {ranks} x {microbatches}");
        suite.ratio(&what, time, unit, "x the process `simulate`", Target::AtMost(most));
    }
}
