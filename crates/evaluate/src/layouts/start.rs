//! Where a plan starts: the job as written, and the same job made ready to take any layout.

use pipeplan_cost::{Cluster, Dtype, Layout, Model, Training, Workload};
use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_frameworks::{Documents, Freedom, apply_rules, freedom, or_blank, spell_fully};
use pipeplan_job::{Change, Edit, Key};
use pipeplan_search::plan::Space;

use super::request::{self, refusal, without};
use super::writer::Writer;

/// The settings that every layout shares, and that a framework may have words for.
const SHARED: [Key; 13] = [
    Key::RankOrder,
    Key::FlashAttention,
    Key::FusedLoss,
    Key::CompiledLoss,
    Key::Seq,
    Key::Dtype,
    Key::FusedKernels,
    Key::OverlapDp,
    Key::OverlapTp,
    Key::OffloadOptimizer,
    Key::OffloadFraction,
    Key::OffloadParams,
    Key::RecomputeModules,
];

const SWITCHES: [Key; 3] = [Key::SequenceParallel, Key::OverlapDp, Key::OverlapTp];

/// Where a plan starts.
pub struct Start {
    /// The job that layouts are written into.
    pub blank: Documents,
    /// The layouts to search.
    pub space: Space,
    /// What the framework lets a plan change.
    pub freedom: Freedom,
}

impl Start {
    /// `written` is `asked` without the flags that narrow the plan.
    pub fn of(asked: &Documents, written: &Documents) -> Result<Self, Refusal> {
        let review = apply_rules(written)?;
        let (freedom, job) = (freedom(&review), review.job);
        let mut base = Workload::new(Model::of(&job).map_err(refusal)?, Cluster::of(&job).map_err(refusal)?);
        let size = request::size(&job)?;
        let is_fresh = !written.has_native();
        if let Some((message, help)) = freedom.refusal {
            return Err(Refusal::new(message).help(help.to_owned()));
        }
        let mut blank = without(&or_blank(written), &[Key::GlobalBatch]);
        let mut shared: Vec<_> =
            SHARED.iter().filter_map(|&key| Some((key, written.stated(key)?.1.value.clone()))).collect();
        if is_fresh {
            base.training = Training::of(&job, &base.model, &base.cluster.gpu).map_err(refusal)?;
            let usual = if base.training.dtype == Dtype::Fp16 { Dtype::Fp16 } else { Dtype::Bf16 };
            let unstated = [(Key::Seq, u64::from(base.model.seq).into()), (Key::Dtype, usual.into())];
            shared.extend(unstated.into_iter().filter(|(key, _)| written.stated(*key).is_none()));
        }
        if freedom.sets_overlaps {
            blank = without(&blank, &SWITCHES);
            shared.retain(|(key, _)| !SWITCHES.contains(key));
        }
        if blank.has_native() {
            blank = blank.edited(&native_edits(&blank, shared)?);
            // With an environment, the rules say which variables a layout needs.
            blank.add(Document::new(Role::Env, vec![]));
        }

        // The framework's defaults decide the training, and only a whole layout brings them all out.
        let writer = Writer { review: apply_rules(&blank)?, freedom: freedom.clone(), group_size: None };
        if let Ok(own) = Training::of(&job, &base.model, &base.cluster.gpu) {
            base.training = own;
            // An optimizer that is not sharded cannot be offloaded.
            base.training.zero_stage = base.training.zero_stage.min(base.training.offload_optimizer.into());
        }
        let sample = writer.single_rank(&base, size[1]).unwrap_or_else(|| blank.clone());
        let read = Workload::of(&apply_rules(&sample)?.job).map_err(refusal)?;
        let overlap_tp = base.training.overlap_tp;
        base = read;
        base.training.overlap_tp |= overlap_tp;
        if is_fresh && freedom.sets_overlaps {
            base.training.overlap_dp = job.overlap_dp.get().unwrap_or(true);
        }
        let rank_order = base.layout.rank_order;
        base.layout = Layout::default();
        base.layout.rank_order = rank_order;
        base.layout.expert_tp = request::given(asked, Key::ExpertTp).and_then(|given| given.first().copied());
        Ok(Self { space: request::space(asked, &freedom, &job, base, size)?, blank, freedom })
    }
}

/// Says the shared settings in the framework's words, and clears a partial recomputation, which reads as `full`.
fn native_edits(docs: &Documents, shared: Vec<(Key, Value)>) -> Result<Vec<Edit>, Refusal> {
    let unstated = without(docs, &SHARED);
    let review = apply_rules(&unstated)?;
    let mut changes: Vec<_> = shared.into_iter().map(|(key, value)| Change::Set(key, value)).collect();
    if let Some(ratio) = review.job.recompute_ratio.origin() {
        changes.push(Change::set(Key::Recompute, "none"));
        // A schedule may need a ratio, and brings its own when it is chosen anew.
        changes.extend(ratio.is_given().then(|| Change::set(Key::Schedule, "1f1b")));
        changes.extend(ratio.is_given().then(|| Edit::drop(ratio).into()));
    }
    Ok(spell_fully(&review, &changes))
}
