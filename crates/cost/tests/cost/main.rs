//! The cost model against published counts, closed formulas and its own bounds. No test pins a fitted figure.

mod bounds;
mod memory;
mod parameters;
mod time;
mod zero;

use pipeplan_core::{Builtin, Executor, Shape};
use pipeplan_cost::{Cluster, Estimator, Model, Partition, Prediction, Workload};

fn workload(model: &str, gpu: &str) -> Workload {
    Workload::new(Model::preset(model).unwrap(), Cluster::preset(gpu).unwrap())
}

fn changed(workload: &Workload, change: impl FnOnce(&mut Workload)) -> Workload {
    let mut changed = workload.clone();
    change(&mut changed);
    changed
}

/// Under 1F1B, with the layers split evenly.
fn predict(workload: &Workload) -> Prediction {
    let shape = Shape::new(workload.layout.pp, workload.layout.microbatches);
    let schedule = Builtin::find("1f1b").unwrap().generate(shape).unwrap();
    let layers = Partition::even_layers(workload.model.layers, schedule.stages(), false);
    let estimator = Estimator::new(workload);
    let pipeline = estimator.pipeline(&Partition::of(&layers, &[], &schedule));
    pipeline.predict(&Executor::new().summary(&schedule, &pipeline.costs()).unwrap())
}

#[track_caller]
fn assert_near(got: f64, wanted: f64, tolerance: f64) {
    assert!((got / wanted - 1.0).abs() <= tolerance, "{got} is not within {tolerance} of {wanted}");
}
