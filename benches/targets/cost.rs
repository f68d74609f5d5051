//! One evaluation of the cost model, which a plan makes many thousands of.

use std::hint::black_box;

use pipeplan_core::Placement;
use pipeplan_cost::{Backwards, Cluster, Estimator, Model, Partition, Workload};

use crate::suite::{Suite, Target};

pub(crate) fn bench(suite: &mut Suite) {
    for (name, tp, ep) in [("llama3-70b", 4, 1), ("deepseek-v3", 1, 32)] {
        let mut workload = Workload::new(Model::preset(name).unwrap(), Cluster::preset("h100").unwrap());
        let layout = &mut workload.layout;
        (layout.dp, layout.tp, layout.pp, layout.ep, layout.microbatches) = (32, tp, 8, ep, 64);
        let layers = Partition::even_layers(workload.model.layers, 8, false);
        let partition = Partition::new(&layers, Placement::Linear, 8);
        let time = suite.time("cost", name, || {
            let estimator = Estimator::new(black_box(&workload));
            let pipeline = estimator.pipeline(&partition);
            (pipeline.costs(), pipeline.least_step_time(Backwards::Whole), pipeline.least_peak_bytes())
        });
        let what = format!("The cost model: every stage's time and bytes, and both bounds, `{name}`, pp 8");
        suite.figure(&what, time, time.map(|seconds| 1e-3 / seconds), " in a millisecond", Target::None);
    }
}
