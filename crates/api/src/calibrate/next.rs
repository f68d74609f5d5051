//! The run that would teach a calibration most: one of the given runs with one change.

use pipeplan_core::Executor;
use pipeplan_cost::calibrate::{Learnt, Timed};
use pipeplan_cost::{Factor, Fit, Layout};
use pipeplan_evaluate::evaluate;
use pipeplan_frameworks::{apply_rules, spell};
use pipeplan_job::{Change, Key};
use pipeplan_report::NextRun;

use super::runs::MeasuredJob;

/// Only the smallest few runs are varied. They are the cheapest to run, and to simulate.
const MOST_VARIED: usize = 3;

pub(super) fn best(runs: &[&MeasuredJob], learnt: &Learnt) -> Option<NextRun> {
    let mut runs = runs.to_vec();
    runs.sort_by_key(|run| (run.job.gpus.get(), run.timed.schedule.action_count()));
    let varied = runs
        .into_iter()
        .take(MOST_VARIED)
        .flat_map(|run| variations(run).into_iter().map(move |changes| (run, changes)));
    let tried = varied.filter_map(|(run, changes)| {
        let (_, shares) = changed(run, &changes)?.shares(&learnt.factors);
        Some((learnt.doubt.of_job(&shares), shares, run, changes))
    });
    // The run whose time is least certain is the one that says most.
    let (_, shares, run, changes) = tried.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
    let after = learnt.doubt.after(&shares);
    let left = |index: usize| after.of_factor(index) / learnt.doubt.of_factor(index);
    let taught = (1..Factor::ALL.len()).min_by(|&one, &other| left(one).total_cmp(&left(other)))?;
    let settings = changes.into_iter().filter(|&(key, value)| run.job.count(key).get() != Some(value));
    let settings = settings.filter(|(key, _)| ![Key::Microbatches, Key::Dp].contains(key));
    Some(NextRun {
        like: run.name.clone(),
        settings: settings.map(|(key, value)| (key.name(), value)).collect(),
        teaches: Factor::ALL[taught].label,
    })
}

/// Changes that shift the time between kinds of work. Each keeps the model and the pipeline.
fn variations(run: &MeasuredJob) -> Vec<Vec<(Key, u64)>> {
    let workload = &run.timed.workload;
    let Layout { dp, tp, pp, cp, micro_batch, microbatches, repeats, .. } = workload.layout;
    let [dp, tp, pp, cp, size, count, repeats, seq, node] = [
        dp,
        tp,
        pp,
        cp,
        micro_batch,
        microbatches,
        repeats,
        workload.model.seq,
        workload.cluster.gpus_per_node,
    ]
    .map(u64::from);
    let gpus = dp * tp * pp * cp;
    let two_nodes = if gpus <= node { 2 * node / (tp * pp * cp) } else { dp };
    let jobs = [
        [dp / 2, tp * 2, size, count, seq],
        [dp / 4, tp * 4, size, count, seq],
        [dp * tp, 1, size, count, seq],
        [dp, tp, size * 2, count, seq],
        [dp, tp, 1, count, seq / 4],
        [dp, tp, 1, count, seq * 4],
        [two_nodes, tp, size, pp, seq],
    ];
    let changes = |[dp, tp, size, count, seq]: [u64; 5]| {
        vec![
            (Key::Gpus, dp * tp * pp * cp),
            (Key::Dp, dp),
            (Key::Tp, tp),
            (Key::MicroBatch, size),
            (Key::Microbatches, count),
            (Key::GlobalBatch, (dp * size).saturating_mul(count * repeats)),
            (Key::Seq, seq),
        ]
    };
    jobs.into_iter().filter(|job| !job.contains(&0) && job[1] <= node).map(changes).collect()
}

/// The changed job, if it runs and fits.
fn changed(run: &MeasuredJob, changes: &[(Key, u64)]) -> Option<Timed> {
    let changes: Vec<Change> = changes.iter().map(|&(key, value)| Change::set(key, value)).collect();
    let docs = run.docs.edited(&spell(&apply_rules(&run.docs).ok()?, &changes));
    let evaluation =
        evaluate(&docs, &mut Executor::new()).ok().filter(|evaluation| evaluation.review.passes())?;
    let forecast = evaluation.forecast.ok().filter(|forecast| forecast.prediction.fit == Fit::Comfortable)?;
    let (workload, partition) = (forecast.workload.clone(), forecast.partition.clone());
    Some(Timed { workload, partition, schedule: evaluation.run?.schedule, passes_only: false })
}
