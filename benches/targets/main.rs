//! pipeplan's speed and memory targets. `cargo bench --bench targets` ends with a table of them.
//!
//! To add one, write a module with `fn bench(suite: &mut Suite)` and call it below.

mod batch;
mod calibrate;
mod check;
mod cost;
mod executor;
mod floor;
mod graph;
mod logs;
mod optimize;
mod plan;
mod process;
mod pytorch;
mod schedules;
mod suite;
mod sweep;

use suite::Suite;

fn main() {
    let mut suite = Suite::from_args();
    executor::bench(&mut suite);
    batch::bench(&mut suite);
    graph::bench(&mut suite);
    pytorch::bench(&mut suite);
    process::bench(&mut suite);
    check::bench(&mut suite);
    sweep::bench(&mut suite);
    schedules::bench(&mut suite);
    plan::bench(&mut suite);
    cost::bench(&mut suite);
    logs::bench(&mut suite);
    calibrate::bench(&mut suite);
    optimize::bench(&mut suite);
    print!("{suite}");
}
