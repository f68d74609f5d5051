//! Where a plan starts: the job as written, and the same job made ready to take any layout.

use pipeplan_cost::{Cluster, Dtype, Layout, Model, Training, Workload};
use pipeplan_job::{Change, Edit, Framework, Job, Key, Refusal, Review, Value};
use pipeplan_search::plan::Space;

use super::request::{self, refusal, without};
use super::writer::Writer;
use super::{Candidate, seed};

/// The settings that every layout shares, and that a framework may have words for.
const SHARED: [Key; 12] = [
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
];

const SWITCHES: [Key; 3] = [Key::SequenceParallel, Key::OverlapDp, Key::OverlapTp];

pub(super) struct Start {
    /// The job that layouts are written into.
    pub(super) blank: Job,
    pub(super) space: Space,
}

impl Start {
    /// `written` is `asked` without the flags that narrow the plan.
    pub(super) fn of(asked: &Job, written: &Job) -> Result<Self, Refusal> {
        let facts = Review::of(written)?.facts;
        let mut base =
            Workload::new(Model::of(&facts).map_err(refusal)?, Cluster::of(&facts).map_err(refusal)?);
        let size = request::size(&facts)?;
        let framework = written.target.map(|target| target.framework);
        let is_fresh = !written.has_native();
        if framework == Some(Framework::Fairseq) && !is_fresh && facts.get(Key::Pp) > Some(1_u64) {
            return Err(Refusal::new(
                "a plan does not rewrite fairseq's --pipeline-balance and --pipeline-devices",
            )
            .help("`pipeplan simulate` times the balance that you give".to_owned()));
        }
        let mut blank = without(&seed::seeded(written), &[Key::GlobalBatch]);
        let mut shared: Vec<_> =
            SHARED.iter().filter_map(|&key| Some((key, written.stated(key)?.1.value.clone()))).collect();
        if is_fresh {
            base.training =
                Training::of(&facts, framework, &base.model, &base.cluster.gpu).map_err(refusal)?;
            let usual = if base.training.dtype == Dtype::Fp16 { "fp16" } else { "bf16" };
            let unstated = [(Key::Seq, u64::from(base.model.seq).into()), (Key::Dtype, usual.into())];
            shared.extend(unstated.into_iter().filter(|(key, _)| written.stated(*key).is_none()));
        }
        if Writer::takes_switches(framework) {
            blank = without(&blank, &SWITCHES);
            shared.retain(|(key, _)| !SWITCHES.contains(key));
        }
        if blank.has_native() {
            blank = blank.edited(&native_edits(&blank, shared)?);
        }

        // The framework's defaults decide the training, and only a whole layout brings them all out.
        let writer = Writer { review: Review::of(&blank)?, group_size: None };
        if let Ok(own) = Training::of(&facts, framework, &base.model, &base.cluster.gpu) {
            base.training = own;
            base.training.zero_stage = 0;
        }
        let sample = writer.single_rank(&base, size[1]).unwrap_or_else(|| blank.clone());
        let read = Workload::of(&Review::of(&sample)?).map_err(refusal)?;
        let overlap_tp = base.training.overlap_tp;
        base = read;
        base.training.overlap_tp |= overlap_tp;
        if is_fresh && Writer::takes_switches(framework) {
            base.training.overlap_dp = facts.get(Key::OverlapDp).unwrap_or(true);
        }
        let rank_order = base.layout.rank_order;
        base.layout = Layout::default();
        base.layout.rank_order = rank_order;
        base.layout.expert_tp = request::given(asked, Key::ExpertTp).and_then(|given| given.first().copied());
        Ok(Self { space: request::space(asked, writer.review.release(), &facts, base, size)?, blank })
    }
}

/// Says the shared settings in the framework's words, and clears a partial recomputation, which reads as `full`.
fn native_edits(job: &Job, shared: Vec<(Key, Value)>) -> Result<Vec<Edit>, Refusal> {
    let unstated = without(job, &SHARED);
    let review = Review::of(&unstated)?;
    let mut changes: Vec<_> = shared.into_iter().map(|(key, value)| Change::Set(key, value)).collect();
    if let Some(ratio) = review.facts.origin(Key::RecomputeRatio) {
        changes.push(Change::set(Key::Recompute, "none"));
        // One of Merak's schedules needs a ratio, and brings its own when it is chosen anew.
        changes.extend(ratio.is_given().then(|| Change::set(Key::Schedule, "1f1b")));
        changes.extend(ratio.is_given().then(|| Edit::drop(ratio).into()));
    }
    Ok(review.spell(&changes))
}

/// The job as written, or why it has no figures.
pub(super) fn current(written: &Job) -> Result<Candidate, String> {
    Candidate::of(written, written).map_err(|refusal| {
        let findings = Review::of(written).map(|review| review.findings).unwrap_or_default();
        match findings.iter().find(|finding| finding.is_error()) {
            Some(error) => format!("fails [{}]: {}", error.rule, error.message),
            None => format!("has no prediction: {}", refusal.message),
        }
    })
}
