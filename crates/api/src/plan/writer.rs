//! Writes a layout into a job, in the words that the job is in.

use pipeplan_core::{Builtin, Shape};
use pipeplan_cost::{Layout, Recompute, Workload};
use pipeplan_job::{Change, Edit, Framework, Job, Key, Review, Value};
use pipeplan_search::plan::Cut;

use super::megatron;
use super::request::recompute_name;

/// Writes layouts into one job.
pub(super) struct Writer<'j> {
    /// The job with no layout of pipeplan's flags, and with the framework's documents.
    pub(super) review: Review<'j>,
    pub(super) group_size: Option<u32>,
}

impl Writer<'_> {
    pub(super) fn framework(&self) -> Option<Framework> {
        self.review.job.target.map(|target| target.framework)
    }

    /// Whether the framework's settings say how the layers are split.
    pub(super) fn takes_splits(&self) -> bool {
        match self.framework() {
            Some(Framework::Megatron) => !megatron::is_under_deepspeed(self.review.job),
            framework => matches!(framework, None | Some(Framework::Torchtitan | Framework::PyTorch)),
        }
    }

    /// Whether sequence parallelism and the overlap of gradients are settings of each layout.
    pub(super) fn takes_switches(framework: Option<Framework>) -> bool {
        matches!(framework, None | Some(Framework::Megatron | Framework::PyTorch))
    }

    /// The job under this layout.
    pub(super) fn job(&self, workload: &Workload, cut: &Cut) -> Job {
        let (job, Layout { dp, tp, pp, cp, .. }) = (self.review.job, workload.layout);
        let settings = self.settings(workload, cut).into_iter();
        let mut edits = match job.has_native() {
            true => {
                self.review.spell(&settings.map(|(key, value)| Change::Set(key, value)).collect::<Vec<_>>())
            }
            false => settings.map(|(key, value)| Edit::flag(key, value)).collect(),
        };
        if self.framework() == Some(Framework::Megatron) {
            edits.extend(megatron::companions(&self.review, &workload.layout, cut));
        }
        // A schedule that the framework has no word for is still to be judged by name.
        let lacks =
            |framework: Framework| framework.schedules().iter().all(|offer| offer.ours != cut.schedule.name);
        edits.extend(
            (pp > 1 && self.framework().is_some_and(lacks))
                .then(|| Edit::flag(Key::Schedule, cut.schedule.name)),
        );
        edits.push(Edit::flag(Key::Gpus, [dp, tp, pp, cp].map(u64::from).iter().product::<u64>()));
        job.edited(&edits)
    }

    /// Megatron interleaves a count that pp does not divide only in groups of another size.
    fn group_size(&self, layout: &Layout) -> Option<u32> {
        let is_set =
            self.framework() == Some(Framework::Megatron) && self.review.release() >= megatron::GROUP_SIZE;
        let usual = Shape::new(layout.pp, layout.microbatches).default_group_size().max(layout.pp);
        let is_needed = usual > layout.pp || self.review.facts.mentions(Key::GroupSize);
        self.group_size.or((is_set && is_needed).then_some(usual))
    }

    fn settings(&self, workload: &Workload, cut: &Cut) -> Vec<(Key, Value)> {
        let (Workload { layout, training, .. }, facts) = (workload, &self.review.facts);
        let (is_piped, was_piped) = (layout.pp > 1, facts.get(Key::Pp) > Some(1_u64));
        // Without a pipeline, every framework's count is that of the whole step.
        let microbatches = layout.microbatches * if is_piped { 1 } else { layout.repeats };
        let batch = layout.dp * layout.micro_batch * layout.microbatches * layout.repeats;
        let unless_one =
            |key, count: u32| (count > 1 || facts.get(key) > Some(1_u64)).then_some((key, count));
        let counts = [
            Some((Key::Dp, layout.dp)),
            unless_one(Key::Tp, layout.tp),
            if self.review.job.has_native() {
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
                .filter(|&(key, stage)| stage > 0 || facts.mentions(key)),
        ];
        let mut settings: Vec<_> =
            counts.into_iter().flatten().map(|(key, count)| (key, u64::from(count).into())).collect();
        if training.recompute != Recompute::None
            || facts.mentions(Key::Recompute)
            || cut.schedule.recompute.by_default()
        {
            settings.push((Key::Recompute, recompute_name(training.recompute).into()));
        }
        if is_piped || was_piped {
            settings.push((Key::Schedule, cut.schedule.name.into()));
            let layers: Vec<_> = cut.layers.iter().map(|&held| u64::from(held)).collect();
            settings.extend(self.takes_splits().then(|| (Key::LayersPerStage, layers.into())));
        }
        let switches = [
            (Key::SequenceParallel, training.sequence_parallel),
            (Key::OverlapDp, training.overlap_dp),
            (Key::OverlapTp, training.overlap_tp),
        ];
        let differs = |&(key, is_on): &(Key, bool)| {
            Self::takes_switches(self.framework()) && is_on != (facts.get(key) == Some(true))
        };
        settings.extend(switches.into_iter().filter(differs).map(|(key, is_on)| (key, is_on.into())));
        settings
    }

    /// The job with these degrees on one pipeline rank, a sample at a time.
    pub(super) fn single_rank(&self, workload: &Workload, global_batch: u32) -> Option<Job> {
        let mut workload = workload.clone();
        let layout = &mut workload.layout;
        (layout.pp, layout.micro_batch, layout.microbatches, layout.repeats) =
            (1, 1, global_batch / layout.dp, 1);
        let plain = Cut { schedule: Builtin::find("1f1b")?, chunks: 1, layers: vec![workload.model.layers] };
        Some(self.job(&workload, &plain))
    }
}
