use pipeplan_core::{Builtin, Executor, Shape};
use pipeplan_cost::{Backwards, Estimator, Partition, Recompute};

use crate::workload;

#[test]
fn no_schedule_beats_the_bounds() {
    let (mut dice, mut executor, mut runs) = (fastrand::Rng::with_seed(7), Executor::new(), 0);
    for builtin in Builtin::all().iter().cycle().take(1500) {
        let model = dice.choice(["gpt3-13b", "llama3-8b", "deepseek-v2-lite", "flan-t5-xl"]).unwrap();
        let mut docs = workload(model, dice.choice(["a100-40gb", "h100", "mi300x"]).unwrap());
        let (layout, training) = (&mut docs.layout, &mut docs.training);
        [layout.dp, layout.tp, layout.pp, layout.micro_batch] = [(); 4].map(|()| 1 << dice.u32(0..3));
        (layout.microbatches, layout.repeats) = (layout.pp * dice.u32(1..5), dice.u32(1..3));
        layout.ep = if docs.model.experts > 0 { layout.dp } else { 1 };
        (training.zero_stage, training.optimizer_sync) = (dice.u32(0..4), dice.bool());
        training.recompute = dice.choice([Recompute::None, Recompute::Selective, Recompute::Full]).unwrap();
        let Ok(schedule) = builtin.generate(Shape::new(layout.pp, layout.microbatches)) else { continue };

        let layers = Partition::even_layers(docs.model.layers, schedule.stages(), dice.bool());
        let estimator = Estimator::new(&docs);
        let pipeline = estimator.pipeline(&Partition::of(&layers, &[], &schedule));
        // Merak's orders have defects on short runs.
        let Ok(summary) = executor.summary(&schedule, &pipeline.costs()) else { continue };
        let prediction = pipeline.predict(&summary);
        let context = format!("{} {model} {:?} {:?}", builtin.name, docs.layout, docs.training);
        assert!(pipeline.least_step_time(Backwards::Any) <= prediction.step_time, "{context}");
        assert!(pipeline.least_peak_bytes() <= prediction.peak_bytes(), "{context}");
        if ["gpipe", "1f1b", "interleaved", "looped-bfs"].contains(&builtin.name) {
            assert!(pipeline.least_step_time(Backwards::Whole) <= prediction.step_time, "{context}");
            let held = pipeline.least_peak_bytes_holding(|rank| summary.ranks[rank.index()].peak_activations);
            assert!(held <= prediction.peak_bytes(), "{context}");
        }
        runs += 1;
    }
    assert!(runs > 1000, "{runs}");
}
