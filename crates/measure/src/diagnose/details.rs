//! Where to look for each cause, in words.

use pipeplan_core::{Costs, MeasuredPass, Schedule, Stage};
use pipeplan_diagnostics::words::{figure, percent};

use super::model::{At, Model};
use super::replay::stage_work;
use super::{Cause, nanoseconds, work};
use crate::statistics::{largest, mean, ratio};

/// A link is named if it takes this many times as long as the usual one.
const SLOW_LINK: f64 = 4.0;

/// `stated` are the job's own costs, if it has any.
pub(super) fn of(cause: Cause, model: &Model<'_>, stated: Option<&Costs>) -> String {
    match cause {
        Cause::Stages => stages(model, stated),
        Cause::SlowRank => match slow_gpus(model).first() {
            Some(&((replica, rank), slowness)) => {
                format!(
                    "{} takes {slowness:.2} times as long as its peers",
                    model.run.replicas[replica].ranks[rank]
                )
            }
            None => "no GPU is slower than its peers".into(),
        },
        Cause::UnevenMicrobatches => microbatches(model),
        Cause::Communication => communication(model),
        Cause::Variation => match worst(model, |at| model.variation(at)) {
            Some((at, ms)) => {
                format!("the worst is {}, {} ms longer than usual", action(model, at), figure(ms))
            }
            None => "no action ran longer than usual".into(),
        },
        Cause::IdleInPasses => {
            let [busy, all] =
                [total(model, |pass| pass.length() - pass.idle), total(model, MeasuredPass::length)];
            format!("kernels fill {} of the time inside passes", percent(ratio(busy, all)))
        }
        Cause::HostGaps => gaps(model),
    }
}

pub(super) fn rank_of(schedule: &Schedule, stage: usize) -> usize {
    schedule.ranks_of(Stage(stage as u32)).next().unwrap_or_default().index()
}

/// The stage with the most work, and that as a multiple of the mean.
pub(super) fn longest_stage(model: &Model<'_>) -> (usize, f64) {
    let work: Vec<f64> = stage_work(model).iter().map(|ways| ways.iter().sum()).collect();
    let even = mean(work.iter().copied());
    largest(work.iter().map(|&work| ratio(work, even)).enumerate()).unwrap_or_default()
}

/// The replica and rank of each GPU that is slower than its peers, with its slowness. The slowest comes first.
pub(super) fn slow_gpus(model: &Model<'_>) -> Vec<((usize, usize), f64)> {
    let replicas = model.slowness.iter().enumerate();
    let all = replicas
        .flat_map(|(replica, ranks)| ranks.iter().enumerate().map(move |(rank, &it)| ((replica, rank), it)));
    let mut slow: Vec<_> = all.filter(|&(_, slowness)| nanoseconds(slowness) > 1.0).collect();
    slow.sort_by(|one, other| other.1.total_cmp(&one.1));
    slow
}

fn stages(model: &Model<'_>, stated: Option<&Costs>) -> String {
    let (stage, multiple) = stated.map_or_else(
        || longest_stage(model),
        |stated| {
            let stages = model.run.costs.stages.iter().zip(&stated.stages);
            largest(stages.map(|(found, stated)| ratio(work(found), work(stated))).enumerate())
                .unwrap_or_default()
        },
    );
    let against = if stated.is_some() { "its simulated time" } else { "the mean" };
    let rank = rank_of(model.run.timeline.schedule(), stage);
    format!("stage {stage} on rank {rank} takes {multiple:.2} times {against}")
}

fn microbatches(model: &Model<'_>) -> String {
    let mut times = vec![vec![0.0; model.excess[0][0].len()]; model.run.replicas.len()];
    for at in shown(model) {
        let microbatch = model.dependencies.cells[at.cell].1.first().microbatch;
        times[at.replica][microbatch.index()] +=
            model.usual[at.cell] * model.size(at.cell, model.excess_at(at));
    }
    let even = mean(times.iter().flatten().copied());
    match largest(times.iter().flatten().map(|&time| ((), ratio(time, even)))) {
        Some((_, multiple)) if multiple >= 1.005 => {
            format!("the largest micro-batch takes {multiple:.2} times the mean")
        }
        _ => "the micro-batches take equally long".into(),
    }
}

fn communication(model: &Model<'_>) -> String {
    let remote = shown(model).filter(|at| model.dependencies.sources(at.cell).count() > 0);
    let delays: f64 = remote.map(|at| model.pass(at).delay.max(0.0)).sum();
    let (exposed, held_up) = (total(model, |pass| pass.exposed), total(model, |pass| pass.held_up));
    if exposed > delays.max(held_up) {
        let share = percent(ratio(exposed, total(model, MeasuredPass::length)));
        return format!("the GPUs wait for collectives for {share} of the time inside passes");
    }
    let comm = model.run.costs.stages[0].comm.as_ms();
    match (worst(model, |at| model.pass(at).held_up), worst(model, |at| model.pass(at).delay)) {
        (Some((at, ms)), _) if held_up > delays => {
            format!(
                "sends and waits hold passes up; the worst delays {} by {} ms",
                action(model, at),
                figure(ms)
            )
        }
        (_, Some((at, ms))) if delays > 0.0 && ms > SLOW_LINK * comm => {
            format!(
                "a transfer takes {} ms, but {} ms before {}",
                figure(comm),
                figure(ms),
                action(model, at)
            )
        }
        _ if comm > 0.0 => format!("a transfer between ranks takes {} ms", figure(comm)),
        _ => "the spans show no delay between ranks".into(),
    }
}

fn gaps(model: &Model<'_>) -> String {
    let Some((at, longest)) = worst(model, |at| model.pass(at).gap) else {
        return "every action started as soon as it could".into();
    };
    let gpu = |at: At| (at.replica, model.dependencies.rank(at.cell));
    let all: f64 =
        shown(model).filter(|&other| gpu(other) == gpu(at)).map(|at| model.pass(at).gap.max(0.0)).sum();
    format!(
        "the longest is {} ms, before {}; that rank's add up to {} ms",
        figure(longest),
        action(model, at),
        figure(all)
    )
}

/// The passes of every replica in the step of median length.
fn shown(model: &Model<'_>) -> impl Iterator<Item = At> + use<> {
    let (step, cells) = (model.run.shown_step, model.usual.len());
    (0..model.run.replicas.len())
        .flat_map(move |replica| (0..cells).map(move |cell| At { step, replica, cell }))
}

fn total(model: &Model<'_>, part: impl Fn(&MeasuredPass) -> f64) -> f64 {
    shown(model).map(|at| part(model.pass(at))).sum()
}

fn worst(model: &Model<'_>, ms: impl Fn(At) -> f64) -> Option<(At, f64)> {
    largest(shown(model).map(|at| (at, nanoseconds(ms(at))))).filter(|&(_, ms)| ms > 0.0)
}

/// `2B3 on rank 1`.
fn action(model: &Model<'_>, at: At) -> String {
    let (position, cell) = model.dependencies.cells[at.cell];
    format!("{cell} on {}", model.run.replicas[at.replica].ranks[position.rank.index()])
}
