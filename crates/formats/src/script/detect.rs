//! Tells from a command which framework it trains with.

use pipeplan_job::Framework;
use pipeplan_shell::Launch;

use super::disk::Disk;
use crate::foreign::{self, Foreign};
use crate::launchers;

#[derive(Clone, Copy)]
pub(super) enum Trainer {
    Known(Framework),
    Foreign(&'static Foreign),
    /// A Python program under a launcher, or with flags.
    Unrecognised,
}

impl Trainer {
    /// A script's real job outranks the conversions and downloads around it.
    pub(super) fn certainty(self) -> u8 {
        u8::from(!matches!(self, Self::Unrecognised))
    }
}

/// `None` for a command that trains nothing.
pub(super) fn trainer(launch: &Launch, disk: &mut Disk) -> Option<Trainer> {
    let program = launch.program.as_str();
    if program.starts_with("--") {
        return None;
    }
    let name = program.rsplit('/').next().unwrap_or_default();
    let keys: Vec<&str> =
        launch.arguments.iter().filter_map(|word| word.as_str().split('=').next()).collect();
    let has = |flag: &str| keys.contains(&flag);
    let on_disk =
        launch.found.get(program).and_then(|path| disk.source(path)).map(|(_, source)| source.text());
    let code = launch.written.get(program).map(|text| text.as_str()).or(on_disk).unwrap_or_default();
    let imports = |module: &str| foreign::imports(code, module);
    if let Some(foreign) = foreign::of_command(program, &keys, code) {
        return Some(Trainer::Foreign(foreign));
    }
    if name.starts_with("fairseq") && ["preprocess", "score"].iter().any(|tool| name.ends_with(tool)) {
        return None;
    }
    // Other programs borrow Megatron's names for the degrees. Its own fork reads the JSON only with the switch.
    let is_plain_deepspeed = has("--deepspeed_config") && !has("--deepspeed") && !has("--num-layers");
    let framework = if name.starts_with("fairseq")
        || program.starts_with("fairseq_cli")
        || has("--pipeline-model-parallel")
    {
        Framework::Fairseq
    } else if launchers::framework(launch) == Some(Framework::Torchtitan)
        || program.contains("torchtitan")
        || keys.iter().any(|key| key.starts_with("--job.") || key.starts_with("--parallelism."))
    {
        Framework::Torchtitan
    } else if imports("Merak") || has("--train_schedule") {
        Framework::Merak
    } else if (!is_plain_deepspeed
        && (has("--tensor-model-parallel-size") || has("--pipeline-model-parallel-size")))
        || (has("--micro-batch-size") && has("--num-layers"))
        || ["--micro-batch-size", "--global-batch-size", "--seq-length"].into_iter().all(has)
        || MEGATRON_PROGRAMS.iter().any(|start| name.starts_with(start) && !has("--model-parallel-size"))
    {
        Framework::Megatron
    } else if launchers::framework(launch) == Some(Framework::Accelerate)
        || has("--per_device_train_batch_size")
    {
        Framework::Accelerate
    } else if has("--deepspeed") || has("--deepspeed_config") || has("--deepspeed-config") {
        Framework::DeepSpeed
    } else {
        return (launchers::has_launcher(launch) || name.ends_with(".py")).then_some(Trainer::Unrecognised);
    };
    Some(Trainer::Known(framework))
}

const MEGATRON_PROGRAMS: [&str; 6] =
    ["pretrain_gpt", "pretrain_bert", "pretrain_t5", "pretrain_mamba", "pretrain_hybrid", "pretrain_vlm"];
