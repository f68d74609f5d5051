//! Judges a layout as `check` would: it is written into the job in the framework's words, and the job is reviewed.

use std::sync::Arc;

use pipeplan_core::{Builtin, Schedule};
use pipeplan_cost::{Layout, Partition, Recompute, Workload};
use pipeplan_job::{Change, Edit, Finding, Framework, Job, Key, Refusal, Review, Value};
use pipeplan_search::plan::{Cut, Objection, Referee, Space};

use super::request::{given, recompute_name};
use super::{NOT_EXPRESSIBLE, megatron};

/// Writes layouts into one job.
pub(super) struct Writer<'j> {
    /// The job with no layout of pipeplan's flags, and with the framework's documents.
    pub(super) review: Review<'j>,
    pub(super) group_size: Option<u32>,
}

impl Writer<'_> {
    fn framework(&self) -> Option<Framework> {
        self.review.job.target.map(|target| target.framework)
    }

    /// Whether the framework's settings say how the layers are split.
    fn takes_splits(&self) -> bool {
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
        edits.push(Edit::flag(Key::Gpus, [dp, tp, pp, cp].map(u64::from).iter().product::<u64>()));
        job.edited(&edits)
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
            self.group_size.filter(|_| cut.schedule.grouped).map(|size| (Key::GroupSize, size)),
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

pub(super) struct Rules<'a> {
    writer: &'a Writer<'a>,
    base: Workload,
    global_batch: u32,
    zero_stages: Vec<u32>,
    microbatches: Option<Vec<u32>>,
    accum: Option<Vec<u32>>,
    embedding_slots: Option<bool>,
    sequence_parallel: Option<bool>,
    /// The rules that fail on one GPU too, so that no degree is to blame for them.
    broken_anyway: Vec<&'static str>,
}

impl<'a> Rules<'a> {
    /// `asked` is the job with the flags that narrow the plan.
    pub(super) fn new(writer: &'a Writer<'a>, asked: &Job, space: &Space) -> Self {
        let switch = |key| asked.stated(key).and_then(|(_, entry)| entry.value.to());
        let mut rules = Self {
            writer,
            base: space.base.clone(),
            global_batch: space.global_batch,
            zero_stages: space.zero_stage.clone(),
            microbatches: given(asked, Key::Microbatches),
            accum: given(asked, Key::Accum),
            embedding_slots: switch(Key::EmbeddingSlots),
            sequence_parallel: switch(Key::SequenceParallel),
            broken_anyway: vec![],
        };
        rules.broken_anyway =
            rules.errors_on_one_rank(&space.base).iter().map(|objection| objection.rule).collect();
        rules
    }

    fn errors_on_one_rank(&self, workload: &Workload) -> Vec<Objection> {
        let job = self.writer.single_rank(workload, self.global_batch);
        let review = job.as_ref().and_then(|job| Review::of(job).ok());
        review
            .into_iter()
            .flat_map(|review| review.findings)
            .filter(Finding::is_error)
            .map(objection)
            .collect()
    }

    /// A stage that changes nothing at these degrees is left to the one that it equals.
    fn offers(&self, layout: &Layout, stage: u32) -> bool {
        let is_lowest = self.zero_stages.first() == Some(&stage);
        let peers = layout.dp > 1 || layout.cp > 1 || (layout.ep > 1 && layout.tp > 1);
        match (self.writer.framework(), stage) {
            // FSDP shards over cp, and experts are spread over its group. It has no stage 1 but under a pipeline.
            (Some(Framework::Torchtitan), 0) => layout.cp == 1 && layout.tp.is_multiple_of(layout.ep),
            (Some(Framework::Torchtitan), 1) if layout.pp == 1 => false,
            (Some(Framework::Torchtitan), _) if layout.dp == 1 && layout.cp == 1 => false,
            (_, 2..) if layout.pp > 1 => is_lowest,
            _ => peers || is_lowest,
        }
    }
}

impl Referee for Rules<'_> {
    fn workload(&self, mut layout: Layout, recompute: Recompute, zero_stage: u32) -> Option<Workload> {
        let (framework, mut workload) = (self.writer.framework(), self.base.clone());
        let allows =
            |given: &Option<Vec<u32>>, count| given.as_ref().is_none_or(|given| given.contains(&count));
        let mut accum = layout.microbatches;
        if framework == Some(Framework::Torchtitan) {
            // The fewest repeats make the smallest bubble. Without a pipeline there is nothing but repeats.
            let (all, open) = (accum, self.microbatches.is_none() && self.accum.is_none());
            let suits = |&repeats: &u32| {
                all.is_multiple_of(repeats)
                    && allows(&self.accum, repeats)
                    && allows(&self.microbatches, all / repeats)
            };
            accum = if layout.pp == 1 {
                all
            } else if open {
                1
            } else {
                (1..=all).find(suits)?
            };
            (layout.microbatches, layout.repeats) = (all / accum, accum);
        }
        if !(allows(&self.microbatches, layout.microbatches)
            && allows(&self.accum, accum)
            && self.offers(&layout, zero_stage))
        {
            return None;
        }
        let training = &mut workload.training;
        (training.recompute, training.zero_stage) = (recompute, zero_stage);

        if Writer::takes_switches(framework) {
            training.sequence_parallel = layout.tp > 1 && self.sequence_parallel != Some(false);
            training.overlap_tp &= training.sequence_parallel;
        } else {
            // Each stage has a default of its own, and a bound must assume the faster.
            training.overlap_dp |= zero_stage > 0;
        }
        if framework == Some(Framework::Megatron) {
            // Before the experts had a degree of their own, tp split them too.
            let whole = if self.writer.review.release() >= megatron::EXPERT_TP { 1 } else { layout.tp };
            layout.expert_tp = layout.expert_tp.or((layout.ep > 1).then_some(whole));
        }
        workload.layout = layout;
        Some(workload)
    }

    fn splits(&self, schedule: &'static Builtin, pp: u32, chunks: u32) -> Option<Vec<Vec<u32>>> {
        let (layers, stages) = (self.base.model.layers, pp * chunks);
        if let Some(slots) = self.embedding_slots {
            return Some(vec![Partition::even_layers(layers, stages, slots)]);
        }
        let even = Partition::even_layers(layers, stages, false);
        let tried = match self.writer.framework() {
            _ if !self.writer.takes_splits() => vec![even.clone()],
            Some(Framework::Megatron) => megatron::splits(self.writer.review.release(), layers, pp, chunks)?,
            _ => return None,
        };
        let mut workload = self.base.clone();
        (workload.layout.pp, workload.layout.microbatches) = (pp, 4 * pp);
        let read = |layers| {
            let (_, partition, _) = self.admit(&workload, &Cut { schedule, chunks, layers }).ok()?;
            Some(partition.layers().collect())
        };
        let mut splits: Vec<Vec<u32>> = tried.into_iter().filter_map(read).collect();
        splits.sort();
        splits.dedup();
        // One that is refused stays, to be counted under its rule.
        Some(if splits.is_empty() { vec![even] } else { splits })
    }

    fn screen(&self, workload: &Workload) -> Result<(), Objection> {
        let mut errors = self.errors_on_one_rank(workload).into_iter();
        errors.find(|error| !self.broken_anyway.contains(&error.rule)).map_or(Ok(()), Err)
    }

    fn admit(
        &self,
        workload: &Workload,
        cut: &Cut,
    ) -> Result<(Workload, Partition, Arc<Schedule>), Objection> {
        let job = self.writer.job(workload, cut);
        let review = Review::of(&job).map_err(|refusal| inexpressible(refusal.message))?;
        if let Some(error) = review.findings.iter().find(|finding| finding.is_error()) {
            return Err(objection(error.clone()));
        }
        let order = review.order.as_ref().map_err(|gap| inexpressible(format!("it lacks {}", gap.what)))?;
        let schedule = order.schedule().map_err(|error| inexpressible(error.to_string()))?;
        let (read, partition) = Workload::scheduled(&review, &schedule)
            .map_err(|error| inexpressible(Refusal::from(error).message))?;
        let choices = |Workload { layout, training, .. }: &Workload| {
            let Layout { dp, tp, pp, cp, ep, micro_batch, microbatches, repeats, .. } = *layout;
            (
                [dp, tp, pp, cp, ep, micro_batch, microbatches.saturating_mul(repeats), training.zero_stage],
                training.recompute,
            )
        };
        let is_same_order =
            schedule.ranks() == 1 || (order.name(), schedule.chunks()) == (cut.schedule.name, cut.chunks);
        let is_same_split = !self.writer.takes_splits() || partition.layers().eq(cut.layers.iter().copied());
        if choices(&read) != choices(workload) || !is_same_order || !is_same_split {
            return Err(inexpressible("the framework's settings would run another layout".to_owned()));
        }
        Ok((read, partition, schedule))
    }
}

fn objection(finding: Finding) -> Objection {
    Objection { rule: finding.rule, message: finding.message }
}

fn inexpressible(message: String) -> Objection {
    Objection { rule: NOT_EXPRESSIBLE.id, message }
}
