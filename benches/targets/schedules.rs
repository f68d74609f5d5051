//! Every built-in schedule at one size: how long it takes to simulate, and the step that comes out.

use pipeplan_core::{Builtin, Executor, Shape};

use crate::executor::{self, step_time};
use crate::suite::{Suite, Target};

pub(crate) fn bench(suite: &mut Suite) {
    let shape = Shape::new(8, 64);
    for Builtin { name, .. } in Builtin::all() {
        let time = executor::time(suite, "schedules", name, shape);
        let step = step_time(&mut Executor::new(), name, shape).as_ms();
        suite.figure(&format!("`{name}`, pp 8 x 64"), time, Some(step), " ms a simulated step", Target::None);
    }
}
