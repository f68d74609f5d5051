//! What to do about each cause, and what that would gain while all else stays as measured.

use pipeplan_diagnostics::words::{count, list};

use super::details::{longest_stage, rank_of, slow_gpus};
use super::model::Model;
use super::remedy::Remedy;
use super::replay::{Replay, Sizes, stage_work};
use super::{Cause, Known, nanoseconds, schedules};
use crate::statistics::{largest, median_of, ratio};

/// The most GPUs that a remedy names.
const NAMED: usize = 4;

/// More layers than a model has.
const MOST_LAYERS: u64 = 10_000;

pub(super) fn find(model: &Model<'_>, causes: &[Cause], step_ms: f64, known: &Known) -> Vec<Remedy> {
    // A rank that stood in a send waited for a slower one, and would not once that is mended.
    let unblocked = Replay { held_up: false, ..Replay::as_measured(model) };
    let unblocked_ms = unblocked.step_ms(model);
    let remedy = |&cause: &Cause| {
        let (replay, action) = remedy(cause, unblocked.clone(), model, known)?;
        let before = if cause == Cause::Communication { step_ms } else { unblocked_ms };
        Some(Remedy { cause: Some(cause), gain_ms: nanoseconds(before - replay.step_ms(model)), action })
    };
    let mut remedies: Vec<Remedy> =
        causes.iter().filter_map(remedy).chain(schedules::faster(model, known)).collect();
    remedies.retain(|remedy| remedy.gain_ms > Remedy::NOTICEABLE * step_ms);
    remedies.sort_by(|one, other| other.gain_ms.total_cmp(&one.gain_ms));
    remedies
}

fn remedy(cause: Cause, measured: Replay, model: &Model<'_>, known: &Known) -> Option<(Replay, String)> {
    let action = match cause {
        Cause::Stages => return Some(rebalance(measured, model, known)),
        Cause::SlowRank => return replace_gpus(measured, model),
        Cause::UnevenMicrobatches => {
            let action = "pack the micro-batches to equal work, within and across replicas";
            return Some((Replay { sizes: Sizes::Balanced, ..measured }, action.to_owned()));
        }
        Cause::Communication => {
            "overlap communication with computation, or use faster links; this is the most to gain"
        }
        Cause::Variation => "find what stalls single passes, such as garbage collection or a throttling GPU",
        Cause::IdleInPasses => {
            "keep the GPU fed: larger micro-batches, CUDA graphs or torch.compile, and no .item() in a pass"
        }
        Cause::HostGaps => "find what the host does between passes, such as loading data or logging",
    };
    Some((measured.without(cause, model), action.to_owned()))
}

/// Replaces the GPUs that lose at least half as much as the slowest.
fn replace_gpus(mut replay: Replay, model: &Model<'_>) -> Option<(Replay, String)> {
    let mut slow = slow_gpus(model);
    let worst = slow.first()?.1;
    slow.retain(|&(_, slowness)| slowness - 1.0 >= (worst - 1.0) / 2.0);
    slow.iter().for_each(|&((replica, rank), _)| replay.slowness[replica][rank] = 1.0);
    let named =
        slow.iter().take(NAMED).map(|&((replica, rank), _)| model.run.replicas[replica].ranks[rank].clone());
    let more = (slow.len() > NAMED).then(|| format!("{} more", slow.len() - NAMED));
    let noun = if slow.len() == 1 { "GPU" } else { "GPUs" };
    Some((replay, format!("check or replace the {noun} of {}", list(named.chain(more), "and"))))
}

fn rebalance(measured: Replay, model: &Model<'_>, known: &Known) -> (Replay, String) {
    let (stage, multiple) = longest_stage(model);
    let rank = rank_of(model.run.timeline.schedule(), stage);
    // Only a second replica tells a long stage from a slow GPU.
    let doubt = (model.run.replicas.len() == 1).then(|| format!(", unless the GPU of rank {rank} is slow"));
    let doubt = doubt.unwrap_or_default();
    let evenly = |tail: &str| {
        let action = format!(
            "move {:.0}% of stage {stage}'s work to other stages{doubt}; {tail}",
            100.0 - 100.0 / multiple
        );
        (measured.clone().without(Cause::Stages, model), action)
    };
    let Some(layers) = layers(known, measured.stages.len()) else {
        return evenly("--layers or --layers-per-stage gives a split");
    };
    let work: Vec<f64> = stage_work(model).iter().map(|ways| ways.iter().sum()).collect();
    let (split, new_work) = split_layers(model, &layers, &work);
    let stages = new_work.iter().zip(&work).map(|(&new, &old)| [ratio(new, old); 2]).collect();
    let replay = Replay { stages, ..measured.clone() };
    let coarse = evenly("whole layers are too large for that");
    let [now, with_split, at_best] = [&measured, &replay, &coarse.0].map(|replay| replay.step_ms(model));
    if now - with_split <= Remedy::NOTICEABLE * now && now - with_split < (now - at_best) / 2.0 {
        return coarse;
    }
    let split = split.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
    (replay, format!("split the {} as {split}{doubt}", count(layers.iter().sum(), "layer")))
}

/// The layers that each stage had, if the job says so.
fn layers(known: &Known, stages: usize) -> Option<Vec<u64>> {
    let even = || {
        known
            .layers
            .filter(|all| all.is_multiple_of(stages as u64))
            .map(|all| vec![all / stages as u64; stages])
    };
    let layers = known.layers_per_stage.clone().or_else(even)?;
    (layers.len() == stages && layers.iter().sum::<u64>() <= MOST_LAYERS).then_some(layers)
}

/// Moves whole layers from the busiest rank to the least busy while that helps. Returns each stage's layers and work.
fn split_layers(model: &Model<'_>, layers: &[u64], work: &[f64]) -> (Vec<u64>, Vec<f64>) {
    // The usual stage holds nothing but layers. What others take beyond theirs, such as the loss, cannot move.
    let layer = median_of(
        work.iter().zip(layers).filter(|(_, count)| **count > 0).map(|(ms, &count)| ms / count as f64),
    );
    let schedule = model.run.timeline.schedule();
    let ranks: Vec<usize> = (0..layers.len()).map(|stage| rank_of(schedule, stage)).collect();
    let (mut layers, mut work) = (layers.to_vec(), work.to_vec());
    for _ in 0..layers.iter().sum() {
        let mut loads = vec![0.0; schedule.ranks() as usize];
        ranks.iter().zip(&work).for_each(|(&rank, ms)| loads[rank] += ms);
        // A stage's own work decides between the stages of one rank.
        let weights = || (0..work.len()).map(|stage| (stage, loads[ranks[stage]] + 1e-6 * work[stage]));
        let from = largest(weights().filter(|&(stage, _)| layers[stage] > 1));
        let to = largest(weights().map(|(stage, weight)| (stage, -weight)));
        let Some(((from, _), (to, _))) = from.zip(to) else { break };
        if loads[ranks[to]] + layer >= loads[ranks[from]] {
            break;
        }
        (layers[from], work[from]) = (layers[from] - 1, (work[from] - layer).max(0.0));
        (layers[to], work[to]) = (layers[to] + 1, work[to] + layer);
    }
    (layers, work)
}
