//! Judges a layout as `check` would: it is written into the job in the framework's words, and the job is reviewed.

use std::cell::OnceCell;
use std::sync::Arc;

use pipeplan_core::{Builtin, Schedule, Shape};
use pipeplan_cost::{Layout, Partition, Recompute, Training, Workload};
use pipeplan_diagnostics::{Refusal, Rule, Severity};
use pipeplan_frameworks::{Documents, ExpertTp, Splits, apply_rules};
use pipeplan_job::{Edit, Finding, Key};
use pipeplan_search::plan::{BrokenRule, LayoutRules, Space, Staging};

use super::request::given;
use super::writer::{Writer, grid};

static NOT_EXPRESSIBLE: Rule = Rule::new("not-expressible");

/// A framework's rules, for the planner.
pub struct Rules<'a> {
    writer: &'a Writer<'a>,
    base: Workload,
    global_batch: u32,
    zero_stages: Vec<u32>,
    microbatches: Option<Vec<u32>>,
    accum: Option<Vec<u32>>,
    embedding_slots: Option<bool>,
    sequence_parallel: Option<bool>,
    /// Whether the schedules or the chunks that are given rule out a single rank.
    needs_pipeline: bool,
    /// The edits that make the batch grow again, which every layout must also get through.
    ramp: Vec<Edit>,
    /// The errors on one GPU, for which no degree is to blame.
    on_one_gpu: Vec<Finding>,
    /// The errors of the job as written that no layout would cure. They do not count against one.
    pub incurable: Vec<Finding>,
}

impl<'a> Rules<'a> {
    /// `asked` is the job with the flags that narrow the plan, and `written` without them.
    pub fn new(
        writer: &'a Writer<'a>,
        [asked, written]: [&Documents; 2],
        ramp: Vec<Edit>,
        space: &Space,
    ) -> Self {
        let switch = |key| asked.stated(key).and_then(|(_, entry)| entry.value.to());
        let lacks_plain =
            asked.stated(Key::Schedule).is_some() && space.schedules.iter().all(|it| it.name != "1f1b");
        let mut rules = Self {
            writer,
            base: space.base.clone(),
            global_batch: space.global_batch,
            zero_stages: space.zero_stage.clone(),
            microbatches: given(asked, Key::Microbatches),
            accum: given(asked, Key::Accum),
            embedding_slots: switch(Key::EmbeddingSlots),
            sequence_parallel: switch(Key::SequenceParallel).or(Some(writer.freedom.sequence_parallel)),
            needs_pipeline: space.pp.is_none()
                && (lacks_plain || space.chunks.as_ref().is_some_and(|given| !given.contains(&1))),
            ramp,
            on_one_gpu: vec![],
            incurable: vec![],
        };
        rules.on_one_gpu = rules.errors_on_one_rank(&space.base);
        rules.incurable = rules.errors(written);
        rules.incurable.retain(|error| rules.on_one_gpu.iter().any(|held| held.message == error.message));
        rules
    }

    fn errors(&self, docs: &Documents) -> Vec<Finding> {
        let docs = docs.edited(&self.ramp);
        apply_rules(&docs).into_iter().flat_map(|review| review.findings).filter(Finding::is_error).collect()
    }

    fn errors_on_one_rank(&self, workload: &Workload) -> Vec<Finding> {
        self.writer
            .single_rank(workload, self.global_batch)
            .map(|docs| self.errors(&docs))
            .unwrap_or_default()
    }

    /// The first error that is a layout's own.
    fn verdict(&self, findings: &[Finding]) -> Result<(), BrokenRule> {
        let is_own = |found: &&Finding| {
            found.is_error() && self.incurable.iter().all(|held| held.message != found.message)
        };
        findings.iter().find(is_own).map_or(Ok(()), |error| Err(broken(error)))
    }

    /// A stage that changes nothing at these degrees is left to the one that it equals. Few engines go beyond stage 1
    /// in a pipeline.
    fn supports(&self, layout: &Layout, stage: u32) -> bool {
        let is_lowest = self.zero_stages.first() == Some(&stage);
        let peers = layout.dp > 1 || layout.cp > 1 || (layout.ep > 1 && layout.tp > 1);
        let usual = if stage > 1 && layout.pp > 1 { is_lowest } else { peers || is_lowest };
        (self.writer.freedom.has_zero_stage)(&grid(layout, 1), stage).unwrap_or(usual)
    }
}

impl LayoutRules for Rules<'_> {
    fn workload(&self, mut layout: Layout, recompute: Recompute, zero_stage: u32) -> Option<Workload> {
        let (freedom, mut workload) = (&self.writer.freedom, self.base.clone());
        let allows =
            |given: &Option<Vec<u32>>, count| given.as_ref().is_none_or(|given| given.contains(&count));
        if self.needs_pipeline && layout.pp == 1 {
            return None;
        }
        let mut accum = layout.microbatches;
        if freedom.repeats_schedule {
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
            && self.supports(&layout, zero_stage))
        {
            return None;
        }
        let training = &mut workload.training;
        (training.recompute, training.zero_stage) = (recompute, zero_stage);

        if freedom.sets_overlaps {
            training.sequence_parallel = layout.tp > 1 && self.sequence_parallel != Some(false);
            training.overlap_tp &= training.sequence_parallel;
        } else {
            // Each stage has a default of its own, and a bound must assume the faster.
            training.overlap_dp |= zero_stage > 0;
        }
        let spread = match freedom.expert_tp {
            ExpertTp::Unstated => None,
            ExpertTp::One => Some(1),
            ExpertTp::Tp => Some(layout.tp),
        };
        layout.expert_tp = layout.expert_tp.or(spread.filter(|_| layout.ep > 1));
        workload.layout = layout;
        Some(workload)
    }

    fn splits(&self, schedule: &'static Builtin, pp: u32, chunks: u32) -> Option<Vec<Vec<u32>>> {
        let (layers, stages) = (self.base.model.layers, pp * chunks);
        if let Some(slots) = self.embedding_slots {
            return Some(vec![Partition::even_layers(layers, stages, slots)]);
        }
        let even = Partition::even_layers(layers, stages, false);
        let tried = match self.writer.freedom.splits {
            Splits::Fixed => vec![even.clone()],
            Splits::Simple => simple_splits(layers, pp, chunks),
            Splits::Any => return None,
        };
        let mut workload = self.base.clone();
        (workload.layout.pp, workload.layout.microbatches) = (pp, 4 * pp);
        let read = |layers| {
            let (_, partition, _) = self.admit(&workload, &Staging { schedule, chunks, layers }).ok()?;
            Some(partition.layers().collect())
        };
        let mut splits: Vec<Vec<u32>> = tried.into_iter().filter_map(read).collect();
        splits.sort();
        splits.dedup();
        // One that is refused stays, to be counted under its rule.
        Some(if splits.is_empty() { vec![even] } else { splits })
    }

    fn screen(&self, workload: &Workload) -> Result<(), BrokenRule> {
        let mut errors = self.errors_on_one_rank(workload).into_iter();
        errors
            .find(|error| self.on_one_gpu.iter().all(|held| held.rule != error.rule))
            .map_or(Ok(()), |error| Err(broken(&error)))
    }

    fn order(&self, layout: &Layout, cut: &Staging) -> Option<Schedule> {
        // A framework that chooses the group size itself may choose other things too.
        let mut shape = Shape::new(layout.pp, layout.microbatches).with_chunks(cut.chunks);
        shape.group_size = self.writer.group_size(layout).filter(|_| cut.schedule.grouped);
        self.writer.freedom.sets_group_size.then(|| cut.schedule.generate(shape).ok())?
    }

    fn admit(
        &self,
        workload: &Workload,
        cut: &Staging,
    ) -> Result<(Workload, Partition, Arc<Schedule>), BrokenRule> {
        // Most layouts need nothing else to pass, and completing one takes further reviews.
        let (plain, completed) =
            (self.writer.review.docs.edited(&self.writer.edits(workload, cut)), OnceCell::new());
        let reviewed = |docs| apply_rules(docs).map_err(|refusal| inexpressible(refusal.message));
        let mut review = reviewed(&plain)?;
        let asks_for_more =
            |found: &Finding| found.severity != Severity::Note && !found.companions.is_empty();
        if review.findings.iter().any(asks_for_more) {
            review = reviewed(completed.get_or_init(|| self.writer.write(workload, cut)))?;
        }
        self.verdict(&review.findings)?;
        if !self.ramp.is_empty() {
            self.verdict(&self.errors(review.docs))?;
        }
        let order = review
            .order
            .as_ref()
            .map_err(|missing| inexpressible(format!("its schedule depends on {}", missing.what)))?;
        let schedule = order.schedule().map_err(|error| inexpressible(error.to_string()))?;
        let (read, partition) = Workload::scheduled(&review.job, &schedule)
            .map_err(|error| inexpressible(Refusal::from(error).message))?;
        let is_same_order =
            schedule.ranks() == 1 || (order.name(), schedule.chunks()) == (cut.schedule.name, cut.chunks);
        let is_same_split =
            self.writer.freedom.splits == Splits::Fixed || partition.layers().eq(cut.layers.iter().copied());
        let mut agreement = agreement(&read, workload)
            .chain([("schedule", is_same_order), ("split of the layers", is_same_split)]);
        match agreement.find(|(_, is_same)| !is_same) {
            Some((what, _)) => {
                Err(inexpressible(format!("the framework's settings would give another {what}")))
            }
            None => Ok((read, partition, schedule)),
        }
    }
}

/// Each choice of a plan, and whether two jobs agree in it.
fn agreement(first: &Workload, second: &Workload) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    let degrees = |it: &Layout| [it.dp, it.tp, it.pp, it.cp, it.ep];
    let per_step = |it: &Layout| it.microbatches.saturating_mul(it.repeats);
    let offload = |it: &Training| (it.offload_optimizer, it.offload_params);
    [
        ("degree of parallelism", degrees(&first.layout) == degrees(&second.layout)),
        ("micro-batch", first.layout.micro_batch == second.layout.micro_batch),
        ("number of micro-batches", per_step(&first.layout) == per_step(&second.layout)),
        ("ZeRO stage", first.training.zero_stage == second.training.zero_stage),
        ("recomputation", first.training.recompute == second.training.recompute),
        ("offload", offload(&first.training) == offload(&second.training)),
    ]
    .into_iter()
}

fn broken(finding: &Finding) -> BrokenRule {
    BrokenRule { rule: finding.rule, message: finding.message.clone() }
}

fn inexpressible(message: String) -> BrokenRule {
    BrokenRule { rule: NOT_EXPRESSIBLE.id, message }
}

/// The even split, the one with places for both ends, and the one with lighter ends. With layers left over, the first
/// two would need a list.
fn simple_splits(layers: u32, pp: u32, chunks: u32) -> Vec<Vec<u32>> {
    let is_exact = |&slots: &bool| (layers + 2 * u32::from(slots)).is_multiple_of(pp * chunks);
    let exact = [false, true].into_iter().filter(is_exact);
    let mut splits: Vec<_> = exact.map(|slots| Partition::even_layers(layers, pp * chunks, slots)).collect();
    if chunks == 1 && pp > 1 {
        let each = (layers + 1).div_ceil(pp);
        let ends = layers.checked_sub(each * (pp - 2));
        splits.extend(
            ends.map(|ends| [vec![ends.div_ceil(2)], vec![each; pp as usize - 2], vec![ends / 2]].concat()),
        );
    }
    splits
}
