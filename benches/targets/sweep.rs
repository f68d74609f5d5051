//! A `compare` sweep on one thread and on two, as a whole process.

use crate::process::run;
use crate::suite::{Suite, Target};

/// 10 pipeline depths x 100 micro-batch counts, with four schedules at each point.
fn command() -> String {
    let multiples = |step: u32, count: u32| {
        (1..=count).map(|index| (step * index).to_string()).collect::<Vec<_>>().join(",")
    };
    let (ranks, microbatches) = (multiples(4, 10), multiples(16, 100));
    format!(
        "compare --schedule 1f1b,interleaved,zb-h1,zbv-zero-bubble --pp {ranks} --microbatches {microbatches}"
    )
}

pub(crate) fn bench(suite: &mut Suite) {
    let line = command();
    let [one, two] = [1, 2]
        .map(|threads| suite.time("sweep", &format!("threads-{threads}"), || run(&line, Some(threads))));
    if two.is_some() {
        let [alone, together] =
            [1, 2].map(|threads| run(&format!("{line} --format json"), Some(threads)).stdout);
        assert!(alone == together, "the result depends on the number of threads");
    }
    let speedup = one.zip(two).map(|(one, two)| one / two);
    let what = "`compare` at 1,000 points, on two threads, with the same bytes";
    suite.figure(what, two, speedup, "x one thread's speed", Target::AtLeast(1.7));
}
