//! DeepSpeed's JSON, given as a file or named by a command.

use pipeplan_diagnostics::{Entry, Refusal, Role};
use pipeplan_syntax::Text;

use super::about::DEEPSPEED_JSON;
use crate::front_end::FileKind;
use crate::read::configuration::{self, has_any, is_model, parse};
use crate::read::reading::Reading;

/// Keys that a file has only if it is DeepSpeed's.
const TELLTALES: [&str; 11] = [
    "train_batch_size",
    "train_micro_batch_size_per_gpu",
    "gradient_accumulation_steps",
    "zero_optimization",
    "zero_allow_untested_optimizer",
    "gradient_clipping",
    "steps_per_print",
    "wall_clock_breakdown",
    "quantize_training",
    "fp16.enabled",
    "bf16.enabled",
];
/// Keys of the Trainer's own argument files, which share gradient_accumulation_steps with DeepSpeed's.
pub(crate) const TRAINER_KEYS: [&str; 4] =
    ["per_device_train_batch_size", "output_dir", "model_name_or_path", "learning_rate"];

/// Takes a file for the configuration if its keys show that it is, or if `is_expected` and nothing speaks against it.
pub(crate) fn read(
    reading: &mut Reading<'_>,
    text: &Text,
    kind: FileKind,
    is_expected: bool,
) -> Result<bool, Refusal> {
    if kind != FileKind::Json {
        return Ok(false);
    }
    let document = parse(text, kind, DEEPSPEED_JSON)?;
    let has = |keys: &[&str]| has_any(&document, text, keys);
    let is_own = (is_expected || has(&TELLTALES))
        && !is_model(&document, text)
        && (has(&TELLTALES[1..2]) || !has(&TRAINER_KEYS));
    if is_own {
        configuration::add(reading, document, text)?;
    }
    Ok(is_own)
}

/// Whether the program's flags turn DeepSpeed on.
pub(crate) fn has_flag(reading: &Reading<'_>) -> bool {
    ["deepspeed", "deepspeed_config"].iter().any(|name| reading.docs.flag(Role::Args, name).is_some())
}

/// Reads the file that `named` names, or else the program's `--deepspeed_config`.
pub(crate) fn follow(reading: &mut Reading<'_>, named: Option<Entry>) -> Result<(), Refusal> {
    let entry = named.or_else(|| reading.docs.flag(Role::Args, "deepspeed_config").cloned());
    configuration::follow(reading, entry, FileKind::Json, DEEPSPEED_JSON)
}
