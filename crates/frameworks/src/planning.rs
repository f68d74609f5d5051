//! What a planner must know of a framework, beyond how its settings are spelled.

use pipeplan_diagnostics::{Document, Entry, Role, Value, is_secret_name};
use pipeplan_job::Key;

/// What a plan or a fix may change in a job.
#[derive(Clone, Debug)]
pub struct Freedom {
    /// The degrees that are searched besides dp. The others stay as they are.
    pub degrees: &'static [Key],
    /// Whether a setting can split a layer over GPUs. If not, only the user's own model code could.
    pub splits_layers: bool,
    /// The ZeRO stages that are searched.
    pub zero_stages: &'static [u32],
    /// Whether it has a ZeRO stage on a grid, where that differs from the usual.
    pub has_zero_stage: fn(&Grid, u32) -> Option<bool>,
    /// Further settings that it has words for, and that are searched.
    pub levers: &'static [Key],
    /// Whether it can recompute attention's scores alone.
    pub recomputes_attention: bool,
    /// The splits of the layers that its settings can say.
    pub splits: Splits,
    /// Whether sequence parallelism and the overlap of gradients are settings of each layout.
    pub sets_overlaps: bool,
    /// Whether a plan may turn sequence parallelism on.
    pub sequence_parallel: bool,
    /// Whether a job can set the size of its groups of micro-batches.
    pub sets_group_size: bool,
    /// Whether the program's forward step can be overlapped with another's backward.
    pub overlaps_passes: bool,
    /// Whether accumulation repeats the whole schedule.
    pub repeats_schedule: bool,
    /// The tensor-parallel size that a plan states for experts that are spread over GPUs.
    pub expert_tp: ExpertTp,
    /// Why this job cannot be planned at all.
    pub refusal: Option<(&'static str, &'static str)>,
}

impl Freedom {
    /// That of a job that names no framework.
    pub const ALL: Self = Self {
        degrees: &[Key::Tp, Key::Pp, Key::Cp, Key::Ep],
        splits_layers: true,
        zero_stages: &[0, 1, 2, 3],
        has_zero_stage: |_, _| None,
        levers: &[Key::ShardSize, Key::OffloadOptimizer, Key::OffloadParams],
        recomputes_attention: true,
        splits: Splits::Any,
        sets_overlaps: true,
        sequence_parallel: true,
        sets_group_size: false,
        overlaps_passes: true,
        repeats_schedule: false,
        expert_tp: ExpertTp::Unstated,
        refusal: None,
    };

    /// That of a framework whose settings only choose the batch, the recomputation and the sharding.
    pub(crate) const DATA_PARALLEL: Self = Self {
        degrees: &[],
        splits_layers: false,
        levers: &[],
        recomputes_attention: false,
        splits: Splits::Fixed,
        sets_overlaps: false,
        ..Self::ALL
    };

    /// The same with offload.
    pub(crate) const OFFLOADING: Self =
        Self { levers: &[Key::OffloadOptimizer, Key::OffloadParams], ..Self::DATA_PARALLEL };
}

/// The splits of the layers that a framework's settings can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Splits {
    /// Any list.
    Any,
    /// An even one, with places for the embedding and the head, or with lighter ends.
    Simple,
    /// None: the engine decides.
    Fixed,
}

/// The tensor-parallel size of experts that are spread over GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpertTp {
    /// The framework has a default that suits.
    Unstated,
    /// They stay whole.
    One,
    /// They are split like every other layer.
    Tp,
}

/// The degrees of a planned layout.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each field is the setting of the same name")]
pub struct Grid {
    pub dp: u32,
    pub tp: u32,
    pub pp: u32,
    pub cp: u32,
    pub ep: u32,
    pub expert_tp: Option<u32>,
    pub chunks: u32,
}

/// A job as text to paste.
#[derive(Clone, Debug, Default)]
pub struct Pasted {
    /// The training program's arguments.
    pub args: Vec<String>,
    /// Its configuration file.
    pub config: Option<String>,
    /// The Python that goes with them.
    pub code: Option<String>,
}

/// A document with these settings.
pub(crate) fn document_of(role: Role, settings: impl IntoIterator<Item = (&'static str, Value)>) -> Document {
    Document::new(role, settings.into_iter().map(|(key, value)| Entry::new(key, value)).collect())
}

/// A flag as words. A value that is only known when the job runs stays as the script has it, and a secret becomes a
/// variable.
pub(crate) fn flag_words(key: &str, value: &Value) -> Vec<String> {
    let variable = || format!("${}", key.trim_start_matches('-').replace(['-', '.'], "_").to_uppercase());
    let word = |item: &Value| match item {
        Value::Unknown(missing) => missing.written.clone().filter(|text| !text.is_empty()),
        Value::Bool(true) => None,
        _ if is_secret_name(key) => Some(variable()),
        known => Some(known.to_string()),
    };
    (!key.is_empty())
        .then(|| key.to_owned())
        .into_iter()
        .chain(value.items().iter().filter_map(word))
        .collect()
}
