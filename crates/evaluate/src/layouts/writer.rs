//! Writes a layout into a job, in the words that the job is in.

use pipeplan_core::{Builtin, Shape};
use pipeplan_cost::{Layout, Recompute, Recomputed, Set, Workload};
use pipeplan_diagnostics::Value;
use pipeplan_frameworks::{
    Documents, Freedom, Grid, Review, Splits, Target, companions, complete_plan, spell,
};
use pipeplan_job::{Change, Edit, Key};
use pipeplan_search::plan::Staging;

/// Writes layouts into one job.
pub struct Writer<'j> {
    /// The job with no layout of pipeplan's flags, and with the framework's documents.
    pub review: Review<'j>,
    /// What the framework lets a plan change.
    pub freedom: Freedom,
    /// The group size that every layout has, if one is given.
    pub group_size: Option<u32>,
}

impl Writer<'_> {
    /// The job under this layout.
    pub fn write(&self, workload: &Workload, cut: &Staging) -> Documents {
        self.review.docs.edited(&complete_plan(&self.review, self.edits(workload, cut)))
    }

    /// The edits of the layout itself, without what has to go with them.
    pub(super) fn edits(&self, workload: &Workload, cut: &Staging) -> Vec<Edit> {
        let (docs, Layout { dp, tp, pp, cp, .. }) = (self.review.docs, workload.layout);
        let settings = self.settings(workload, cut).into_iter();
        let mut edits = match docs.has_native() {
            true => {
                spell(&self.review, &settings.map(|(key, value)| Change::Set(key, value)).collect::<Vec<_>>())
            }
            false => settings.map(|(key, value)| Edit::flag(key, value)).collect(),
        };
        edits.extend(companions(&self.review, &grid(&workload.layout, cut.chunks)));
        // A schedule that the framework has no word for is still to be judged by name.
        let lacks = |target: Target| target.framework.schedule_spelling(cut.schedule.name).is_none();
        edits.extend(
            (pp > 1 && docs.target.is_some_and(lacks)).then(|| Edit::flag(Key::Schedule, cut.schedule.name)),
        );
        edits.push(Edit::flag(Key::Gpus, [dp, tp, pp, cp].map(u64::from).iter().product::<u64>()));
        edits
    }

    /// A count that pp does not divide is interleaved only in groups of another size.
    pub(super) fn group_size(&self, layout: &Layout) -> Option<u32> {
        let usual = Shape::new(layout.pp, layout.microbatches).default_group_size().max(layout.pp);
        let is_needed = usual > layout.pp || self.review.job.group_size.is_mentioned();
        self.group_size.or((self.freedom.sets_group_size && is_needed).then_some(usual))
    }

    fn settings(&self, workload: &Workload, cut: &Staging) -> Vec<(Key, Value)> {
        let (Workload { layout, training, .. }, job) = (workload, &self.review.job);
        let (is_piped, was_piped) = (layout.pp > 1, job.pp.get() > Some(1_u64));
        // Without a pipeline, every framework's count is that of the whole step.
        let microbatches = layout.microbatches * if is_piped { 1 } else { layout.repeats };
        let batch = layout.dp * layout.micro_batch * layout.microbatches * layout.repeats;
        let unless_one =
            |key, count: u32| (count > 1 || job.count(key).get() > Some(1_u64)).then_some((key, count));
        let counts = [
            Some((Key::Dp, layout.dp)),
            unless_one(Key::Tp, layout.tp),
            if self.review.docs.has_native() {
                unless_one(Key::Pp, layout.pp)
            } else {
                Some((Key::Pp, layout.pp))
            },
            unless_one(Key::Cp, layout.cp),
            unless_one(Key::Ep, layout.ep),
            Some((Key::MicroBatch, layout.micro_batch)),
            Some((Key::Microbatches, microbatches)),
            Some((Key::GlobalBatch, batch)),
            unless_one(Key::Chunks, cut.chunks),
            self.group_size(layout).filter(|_| cut.schedule.grouped).map(|size| (Key::GroupSize, size)),
            Some((Key::ZeroStage, training.zero_stage))
                .filter(|&(key, stage)| stage > 0 || job.field(key).is_mentioned()),
        ];
        let mut settings: Vec<_> =
            counts.into_iter().flatten().map(|(key, count)| (key, u64::from(count).into())).collect();
        if training.recompute != Recompute::None
            || job.recompute.is_mentioned()
            || cut.schedule.recompute.by_default()
        {
            settings.push((Key::Recompute, training.recompute.into()));
        }
        if is_piped || was_piped {
            settings.push((Key::Schedule, cut.schedule.name.into()));
            let layers: Vec<_> = cut.layers.iter().map(|&held| u64::from(held)).collect();
            settings
                .extend((self.freedom.splits != Splits::Fixed).then(|| (Key::LayersPerStage, layers.into())));
        }
        let switches = [
            (Key::SequenceParallel, training.sequence_parallel),
            (Key::OverlapDp, training.overlap_dp),
            (Key::OverlapTp, training.overlap_tp),
        ];
        let differs = |&(key, is_on): &(Key, bool)| {
            self.freedom.sets_overlaps && is_on != (job.field(key).value() == Ok(Some(true.into())))
        };
        settings.extend(switches.into_iter().filter(differs).map(|(key, is_on)| (key, is_on.into())));
        settings.extend(self.levers(workload));
        settings
    }

    /// The further settings that the search has changed.
    fn levers(&self, Workload { layout, training, .. }: &Workload) -> Vec<(Key, Value)> {
        let (job, mut settings) = (&self.review.job, Vec::new());
        let modules: Vec<_> =
            Recomputed::ALL.iter().copied().filter(|&it| training.recompute_modules.has(it)).collect();
        let held = job.recompute_modules.get().unwrap_or(vec![Recomputed::CoreAttn]);
        if training.recompute == Recompute::Selective && Set::of(held) != training.recompute_modules {
            settings.push((Key::RecomputeModules, modules.into()));
        }
        let is_searched = self.freedom.levers.contains(&Key::ShardSize)
            && self.review.docs.stated(Key::ShardSize).is_none();
        if is_searched && (training.shard_size.is_some() || job.shard_size.is_mentioned()) {
            let size = training.shard_size.unwrap_or(layout.dp * layout.cp);
            settings.push((Key::ShardSize, u64::from(size).into()));
        }
        let offloads = [
            (Key::OffloadOptimizer, training.offload_optimizer, &job.offload_optimizer),
            (Key::OffloadParams, training.offload_params, &job.offload_params),
        ];
        let added = offloads.into_iter().filter(|(_, is_on, held)| *is_on && held.get() != Some(true));
        settings.extend(added.map(|(key, ..)| (key, true.into())));
        settings
    }

    /// The job with these degrees on one pipeline rank, a sample at a time.
    pub(super) fn single_rank(&self, workload: &Workload, global_batch: u32) -> Option<Documents> {
        let mut workload = workload.clone();
        let layout = &mut workload.layout;
        (layout.pp, layout.micro_batch, layout.microbatches, layout.repeats) =
            (1, 1, global_batch / layout.dp, 1);
        let plain =
            Staging { schedule: Builtin::find("1f1b")?, chunks: 1, layers: vec![workload.model.layers] };
        Some(self.write(&workload, &plain))
    }
}

pub(super) fn grid(layout: &Layout, chunks: u32) -> Grid {
    let Layout { dp, tp, pp, cp, ep, expert_tp, .. } = *layout;
    Grid { dp, tp, pp, cp, ep, expert_tp, chunks }
}
