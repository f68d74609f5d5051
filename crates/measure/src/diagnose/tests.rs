//! Runs with one known fault each, in many shapes and under noise.

use fastrand::Rng;
use pipeplan_core::{Action, Builtin, Kind, Rank, Schedule, Shape};

use super::*;
use crate::dependencies::Timing;
use crate::recording::{Interval, Lane, Pipeline, Recording};
use crate::recover::recover;

/// The multiple of its usual time that an action takes, given its step, replica and rank.
type Fault<'a> = &'a dyn Fn(usize, usize, usize, Action) -> f64;

struct Cluster {
    schedule: Schedule,
    replicas: usize,
    steps: usize,
}

/// A number from 0 to 1 that depends on nothing but `key`.
fn chance(key: &[usize]) -> f64 {
    key.iter().fold(Rng::with_seed(1), |mut dice, &part| Rng::with_seed(dice.u64(..) ^ part as u64)).f64()
}

impl Cluster {
    fn all() -> impl Iterator<Item = Self> {
        let shapes = [
            ("1f1b", 2, 8),
            ("1f1b", 4, 16),
            ("gpipe", 4, 8),
            ("interleaved", 4, 8),
            ("zbv-zero-bubble", 2, 8),
            ("dualpipev", 2, 8),
        ];
        shapes.into_iter().flat_map(|(name, ranks, microbatches)| {
            let schedule = Builtin::find(name).unwrap().generate(Shape::new(ranks, microbatches)).unwrap();
            [(2, 5), (3, 1), (16, 2)].map(|(replicas, steps)| Self {
                schedule: schedule.clone(),
                replicas,
                steps,
            })
        })
    }

    /// Each rank's clock starts up to a millisecond off in every step, and each pass varies by 2%.
    fn run(&self, fault: Fault<'_>) -> MeasuredRun {
        let dependencies = Dependencies::of(&self.schedule).unwrap();
        let pipeline = |replica| {
            let lane = |rank| Lane {
                name: format!("rank {replica}.{rank}"),
                cells: self.schedule.cells(Rank(rank)).collect(),
                steps: vec![vec![]; self.steps],
                ..Lane::default()
            };
            let mut lanes: Vec<Lane> = (0..self.schedule.ranks()).map(lane).collect();
            for step in 0..self.steps {
                let length = |cell: usize| {
                    let usual = |action: Action| if action.kind == Kind::Backward { 100.0 } else { 50.0 };
                    let time = |action| usual(action) * fault(step, replica, dependencies.rank(cell), action);
                    dependencies.cells[cell].1.actions().map(time).sum::<f64>()
                        * (0.98 + 0.04 * chance(&[step, replica, cell, 0]))
                };
                let ends = dependencies.ends(|cell| Timing { delay: 0.5, length: length(cell) });
                for (cell, end) in ends.into_iter().enumerate() {
                    let rank = dependencies.rank(cell);
                    let instant = |ms: f64| ((ms + chance(&[step, replica, rank, 1])) * 1e6) as i128;
                    lanes[rank].steps[step]
                        .push(Interval { start: instant(end - length(cell)), end: instant(end) }.into());
                }
            }
            Pipeline { name: String::new(), lanes }
        };
        let pipelines = (0..self.replicas).map(pipeline).collect();
        recover(Recording { pipelines, clock: Clock::Spans, late_ends: false, findings: vec![] }).unwrap().0
    }

    fn diagnose(&self, fault: Fault<'_>) -> Diagnosis {
        let run = self.run(fault);
        let diagnosis = diagnose(&run, &run.costs, &Known::default()).unwrap();
        let sum: f64 = diagnosis.shares.iter().map(|share| share.ms).sum();
        assert!((diagnosis.expected_ms + sum - diagnosis.step_ms).abs() < 1e-3, "{diagnosis:#?}");
        diagnosis
    }

    /// The remedy of `cause`, whose gain is that of really running with `mended` in place of `fault`.
    fn assert_remedy(&self, cause: Cause, fault: Fault<'_>, mended: Fault<'_>) -> (Diagnosis, String) {
        let diagnosis = self.diagnose(fault);
        let gain = diagnosis.step_ms - self.diagnose(mended).step_ms;
        let remedy = diagnosis.remedies.iter().find(|remedy| remedy.cause == Some(cause)).cloned();
        let error = remedy.as_ref().map_or(0.0, |remedy| remedy.gain_ms) - gain;
        assert!(error.abs() < 0.04 * diagnosis.step_ms, "the true gain is {gain}: {diagnosis:#?}");
        (diagnosis, remedy.map(|remedy| remedy.action).unwrap_or_default())
    }
}

fn assert_only(cause: Cause, diagnosis: &Diagnosis) {
    let ms = |is_it: bool| {
        diagnosis
            .shares
            .iter()
            .filter(|share| (share.cause == cause) == is_it)
            .map(|share| share.ms)
            .fold(0.0, f64::max)
    };
    assert!(ms(true) > 2.0 * ms(false), "{cause:?} is not far ahead: {diagnosis:#?}");
}

/// Sizes with a long tail, as sequences have.
fn size(step: usize, replica: usize, action: Action) -> f64 {
    0.7 + 1.5 * chance(&[step, replica, action.microbatch.index(), 2]).powi(3)
}

#[test]
fn a_healthy_run_blames_nothing() {
    for cluster in Cluster::all() {
        let diagnosis = cluster.diagnose(&|_, _, _, _| 1.0);
        assert!(
            diagnosis.shares.iter().all(|share| share.ms.abs() < 0.015 * diagnosis.step_ms),
            "{diagnosis:#?}"
        );
    }
}

#[test]
fn a_stage_that_is_long_on_every_replica_is_no_slow_gpu() {
    for cluster in Cluster::all() {
        let stages = cluster.schedule.stages();
        let long = |_, _, _, action: Action| if action.stage.0 == stages - 1 { 1.8 } else { 1.0 };
        let (diagnosis, _) =
            cluster.assert_remedy(Cause::Stages, &long, &|_, _, _, _| 1.0 + 0.8 / f64::from(stages));
        assert_only(Cause::Stages, &diagnosis);
    }
}

#[test]
fn one_slow_gpu_is_named() {
    for (cluster, slow) in Cluster::all().zip([0, 1].into_iter().cycle()) {
        let fault = |_, replica, rank, _| if (replica, rank) == (slow, 1 - slow) { 1.3 } else { 1.0 };
        let (diagnosis, action) = cluster.assert_remedy(Cause::SlowRank, &fault, &|_, _, _, _| 1.0);
        assert_only(Cause::SlowRank, &diagnosis);
        assert!(action.ends_with(&format!("the GPU of rank {slow}.{}", 1 - slow)), "{action}");
    }
}

#[test]
fn a_slow_machine_that_holds_a_whole_replica_is_no_matter_of_data() {
    for cluster in Cluster::all() {
        assert_only(
            Cause::SlowRank,
            &cluster.diagnose(&|_, replica, _, _| if replica == 1 { 1.3 } else { 1.0 }),
        );
    }
}

#[test]
fn uneven_micro_batches_are_no_slow_gpu_and_their_work_stays() {
    for cluster in Cluster::all() {
        let microbatches = || cluster.schedule.actions(Rank(0)).filter(|action| action.kind == Kind::Forward);
        let sizes = |step| {
            (0..cluster.replicas)
                .flat_map(move |replica| microbatches().map(move |it| size(step, replica, it)))
        };
        let even: Vec<f64> = (0..cluster.steps).map(|step| crate::statistics::mean(sizes(step))).collect();
        let uneven = |step, replica, _, action| size(step, replica, action);
        let (diagnosis, _) =
            cluster.assert_remedy(Cause::UnevenMicrobatches, &uneven, &|step, _, _, _| even[step]);
        assert_only(Cause::UnevenMicrobatches, &diagnosis);
    }
}

#[test]
fn a_slow_gpu_is_found_among_uneven_micro_batches() {
    // On two ranks of two replicas, it looks like a slow GPU on the other rank of the other replica.
    for cluster in Cluster::all().filter(|cluster| cluster.replicas > 2 || cluster.schedule.ranks() > 2) {
        let uneven = |step, replica, _, action| size(step, replica, action);
        let both = |step, replica, rank, action| {
            size(step, replica, action) * if (replica, rank) == (1, 0) { 1.7 } else { 1.0 }
        };
        cluster.assert_remedy(Cause::SlowRank, &both, &uneven);
    }
}

#[test]
fn passes_that_stall_alone_are_variation() {
    for cluster in Cluster::all() {
        let stalls = |step, replica: usize, _, action: Action| {
            let is_hit = action.kind == Kind::Forward
                && action.microbatch.index() == (step + replica + 3 * action.stage.index()) % 8;
            if is_hit && action.stage.0 < 2 { 9.0 } else { 1.0 }
        };
        assert_only(Cause::Variation, &cluster.assert_remedy(Cause::Variation, &stalls, &|_, _, _, _| 1.0).0);
    }
}
