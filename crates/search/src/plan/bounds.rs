//! What a layout takes at the least, known without running its schedule.

use pipeplan_core::{Builtin, Bytes, Placement, Rank, StageCosts, Time};
use pipeplan_cost::{Backwards, Estimator, Partition, Pipeline, Slice, Workload};

use super::Staging;

/// Lower bounds on a step and on the fullest rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bounds {
    pub(super) time: Time,
    pub(super) bytes: Bytes,
}

/// Covers the rounding of each stage's figures.
const ROUNDING: f64 = 1.0 - 1e-6;

impl Bounds {
    /// Under any schedule and split, some rank has at least the mean share of the work, and some of the bytes.
    pub(super) fn of_workload(workload: &Workload, schedules: &[&Builtin]) -> Self {
        // Mixed GPUs have no mean share. They fix pp, so the bounds of each layout prune enough.
        if workload.cluster.is_mixed() {
            return Self::default();
        }
        let (estimator, Workload { model, layout, .. }) = (Estimator::new(workload), workload);
        let layers = model.layers;
        let spares = schedules.iter().any(|schedule| schedule.recompute.spares_last_stage());
        let passes = |costs: &StageCosts| {
            [costs.forward, costs.backward + costs.forward.scaled(if spares { 0.0 } else { costs.recompute })]
        };
        let mut busy: Time = passes(&estimator.stage(&Slice::new(0..layers, true, true))).into_iter().sum();
        let layers_alone = estimator.stage(&Slice::new(0..layers, false, false));
        if let Some(pair) = layers_alone.overlap.filter(|_| layout.pp > 1 || schedules.len() == 1)
            && schedules.iter().any(|schedule| backwards(schedule) == Backwards::Any)
        {
            // A pass takes its own time or half a pair's. Where layers differ, only the sum is sure.
            let half = pair.scaled(0.5);
            busy = if model.is_uniform() {
                passes(&layers_alone).map(|pass| pass.min(half)).into_iter().sum()
            } else {
                half
            };
        }
        let share = ROUNDING / f64::from(layout.pp);
        let unsplit = estimator.pipeline(&Partition::new(&[layers], Placement::Linear, 1));
        Self {
            time: busy.scaled(f64::from(layout.microbatches) * f64::from(layout.repeats) * share),
            bytes: unsplit.least_peak_bytes().scaled(share),
        }
    }

    /// `pipeline` is that of the cut's [`partition`]. `group_size` is one that the job sets.
    pub(super) fn of_layout(
        pipeline: &Pipeline<'_>,
        workload: &Workload,
        cut: &Staging,
        group_size: Option<u32>,
    ) -> Self {
        let (schedule, pp, microbatches) = (cut.schedule, workload.layout.pp, workload.layout.microbatches);
        let time = pipeline.least_step_time(backwards(schedule));
        if schedule.placement == Placement::Bidirectional {
            return Self { time, bytes: pipeline.least_peak_bytes() };
        }
        let group = group_size.unwrap_or(pp).min(microbatches);
        let peak = |(rank, fixed): (u32, Bytes)| {
            let held = || pipeline.held_on(Rank(rank));
            let WarmUp { first, inner, more } = WarmUp::of(cut, pp - 1 - rank, group, microbatches);
            let count = |chunk: u32| match chunk {
                0 => first,
                _ if chunk + 1 < cut.chunks => inner,
                _ if schedule.grouped || schedule.placement == Placement::V => 1,
                _ => inner,
            };
            let stored: Bytes =
                (0..).zip(held()).map(|(chunk, held)| held.stored.scaled(count(chunk).into())).sum();
            let lightest = held().map(|held| held.stored).min().unwrap_or_default();
            // An early recomputation takes its room before the warm-up ends.
            let backward =
                held().next_back().filter(|_| !schedule.recompute.by_default()).map(|held| held.transient);
            fixed + stored + lightest.scaled(more.into()) + backward.unwrap_or_default()
        };
        let bytes = workload.cluster.fullest((0..).zip(pipeline.fixed_bytes()).map(peak)).1;
        Self { time, bytes: bytes.scaled(ROUNDING) }
    }
}

/// The stages of a cut on `pp` ranks. Many schedules share one.
pub(super) fn partition(cut: &Staging, pp: u32) -> Partition {
    let mut shares = vec![1.0; cut.layers.len()];
    if let (true, Some(last)) = (cut.schedule.recompute.spares_last_stage(), shares.last_mut()) {
        *last = 0.0;
    }
    Partition::new(&cut.layers, cut.schedule.placement, pp).recomputing(&shares)
}

fn backwards(schedule: &Builtin) -> Backwards {
    match schedule.name {
        "gpipe" | "1f1b" | "interleaved" | "looped-bfs" => Backwards::Whole,
        _ if schedule.recompute.by_default() => Backwards::Whole,
        _ => Backwards::Any,
    }
}

/// The micro-batches that a rank holds at the least when its first backward starts.
struct WarmUp {
    /// In its first chunk.
    first: u32,
    /// In each later one. The last of a grouped or V schedule is sure of only one.
    inner: u32,
    /// Besides those, in any chunk.
    more: u32,
}

impl WarmUp {
    fn of(cut: &Staging, ranks_after: u32, group: u32, microbatches: u32) -> Self {
        match cut.schedule.name {
            "gpipe" | "looped-bfs" => Self { first: microbatches, inner: microbatches, more: 0 },
            name if cut.schedule.grouped && cut.chunks > 1 => {
                let lead = ranks_after * if name == "interleaved-zero-bubble" { 1 } else { 2 };
                let left = cut.chunks.saturating_mul(microbatches) - (cut.chunks - 1) * group - 1;
                Self { first: group, inner: group, more: lead.min(left) }
            }
            _ => Self { first: microbatches.min(ranks_after + 1), inner: 1, more: 0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use pipeplan_core::{Chunks, Executor, Shape};
    use pipeplan_cost::{Cluster, Model, Recompute};

    use super::*;
    use crate::plan::split::Weights;

    #[test]
    fn no_simulated_layout_beats_its_bounds() {
        let (mut random, mut executor, mut ran) = (fastrand::Rng::with_seed(8), Executor::new(), 0);
        for _ in 0..3000 {
            let model = ["gpt2-xl", "llama3-8b", "mixtral-8x7b", "deepseek-v2-lite", "llama4-17bx128e"]
                [random.usize(..5)];
            let mut workload = Workload::new(Model::preset(model).unwrap(), Cluster::preset("h100").unwrap());
            let Workload { layout, training, model, .. } = &mut workload;
            (layout.dp, layout.tp, layout.pp) = (8, 1 << random.u32(..3), random.u32(1..9));
            (layout.microbatches, layout.repeats) = (random.u32(1..40), random.u32(1..3));
            layout.ep = if model.experts > 0 { 1 << random.u32(..4) } else { 1 };
            training.recompute = [Recompute::None, Recompute::Selective, Recompute::Full][random.usize(..3)];
            (training.flash_attention, training.zero_stage) = (random.bool(), random.u32(..4));
            training.optimizer_sync = random.u32(..4) > 0;
            let (pp, schedule) = (layout.pp, &Builtin::all()[random.usize(..Builtin::all().len())]);
            let chunks = if let Chunks::Exactly(count) = schedule.chunks { count } else { random.u32(1..4) };
            let shape = Shape::new(pp, layout.microbatches).with_chunks(chunks);
            let Some(order) = schedule.generate(shape).ok().filter(|order| order.trains()) else { continue };
            let layers =
                random.choice(Weights::of(&workload).splits(schedule.placement, pp, chunks)).unwrap();
            let estimator = Estimator::new(&workload);
            let pipeline = estimator.pipeline(&Partition::of(&layers, &[], &order));
            let Ok(summary) = executor.summary(&order, &pipeline.costs()) else { continue };
            let (real, cut) = (pipeline.predict(&summary), Staging { schedule, chunks, layers });
            let loose = Bounds::of_workload(&workload, &[schedule]);
            for bounds in
                [loose, Bounds::of_layout(&estimator.pipeline(&partition(&cut, pp)), &workload, &cut, None)]
            {
                let holds = bounds.time <= real.step_time && bounds.bytes <= real.peak_bytes();
                assert!(
                    holds,
                    "{bounds:?} (of {loose:?}) above {:?} {:?}: {} {:?} {workload:?}",
                    real.step_time,
                    real.peak_bytes(),
                    schedule.name,
                    cut.layers
                );
            }
            ran += 1;
        }
        assert!(ran > 1500, "{ran}");
    }
}
