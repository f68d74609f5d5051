//! Many steps at once, held against the executor.

use std::sync::Arc;

use pipeplan_core::{Builtin, CostSpec, Executor, Jitter, Scale, Shape, Summary, Time};
use pipeplan_search::steps::{Simulator, Step};

/// Three replicas that run a schedule twice, for 21 steps.
fn job() -> (Simulator, Vec<Step>) {
    let schedule = Builtin::find("dualpipev").unwrap().generate(Shape::new(2, 5)).unwrap();
    let costs = CostSpec::default().resolve(&schedule).unwrap();
    let mut simulator = Simulator::new(Arc::new(schedule), costs);
    (simulator.replicas, simulator.repeats, simulator.after_last_action) = (3, 2, vec![Time(5), Time(9)]);
    let mut dice = fastrand::Rng::with_seed(1);
    let mut run = || (0..5).map(|_| Scale::of(dice.u8(1..9).into())).collect();
    let steps = (0..21).map(|_| Step { runs: (0..6).map(|_| run()).collect() }).collect();
    (simulator, steps)
}

fn summary(simulator: &Simulator, sizes: &[Scale]) -> Summary {
    let mut costs = simulator.costs.clone();
    costs.microbatch_scale = sizes.to_vec();
    Executor::new().summary(&simulator.schedules[&5], &costs).unwrap()
}

#[test]
fn a_step_ends_with_its_slowest_replica() {
    let (simulator, steps) = job();
    for (step, timed) in steps.iter().zip(simulator.times(&steps, None).unwrap()) {
        let replicas = step.runs.chunks(2).map(|runs| {
            let last = summary(&simulator, &runs[1]).ranks;
            summary(&simulator, &runs[0]).step_time
                + (last[0].last_end + Time(5)).max(last[1].last_end + Time(9))
        });
        assert_eq!(Some(timed.time), replicas.max());
    }
}

#[test]
fn the_fullest_run_of_each_rank_is_found() {
    let (simulator, steps) = job();
    for (rank, (_, at)) in simulator.fullest(&steps).into_iter().enumerate() {
        let peak = |sizes: &Vec<Scale>| summary(&simulator, sizes).ranks[rank].peak_activations;
        let highest = steps.iter().flat_map(|step| &step.runs).map(peak).fold(0.0, f64::max);
        assert_eq!(peak(&steps[at.step].runs[at.run]), highest);
    }
}

#[test]
fn threads_change_nothing() {
    let ((simulator, steps), jitter) = (job(), Jitter::new(0.2, 3).unwrap());
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (simulator.times(&steps, Some(&jitter)).unwrap(), simulator.fullest(&steps)))
    });
    assert_eq!(one, five);
}
