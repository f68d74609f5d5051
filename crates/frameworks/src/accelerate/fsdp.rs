//! FSDP as the cost model's sharding, from the Trainer's `--fsdp` and `--fsdp_config`, or from the launcher's options.

use pipeplan_diagnostics::{Missing, Role, Value};
use pipeplan_job::{Change, Edit, Key, RawSetting, Recompute, Setting};

use super::options::{Backend, Options};
use crate::Review;

/// Each strategy with its ZeRO stage, in the order of PyTorch's numbers from 1.
const STRATEGIES: [(&str, u64); 5] = [
    ("full_shard", 3),
    ("shard_grad_op", 2),
    ("no_shard", 0),
    ("hybrid_shard", 3),
    ("hybrid_shard_zero2", 2),
];
const USUAL_NODE: u64 = 8;

/// The Trainer's `--fsdp`, unless it is empty or false.
pub(super) fn of_trainer(options: Options<'_>) -> Option<RawSetting> {
    let entry = options.docs.flag(Role::Args, "fsdp")?;
    (!entry.value.is("") && entry.value.to() != Some(false)).then(|| Setting::given(Role::Args, entry))
}

pub(super) fn words(value: &Value) -> Vec<String> {
    value.to_string().to_lowercase().split([' ', ',']).map(String::from).collect()
}

pub(super) fn fill(review: &mut Review<'_>, options: Options<'_>) {
    let own = of_trainer(options);
    if own.is_none() && options.backend() != Ok(Some(Backend::Fsdp)) {
        return;
    }
    let launched = || {
        let mut names = ["fsdp_sharding_strategy", "fsdp_reshard_after_forward"].into_iter();
        names.find_map(|name| options.get(name).transpose()).transpose()
    };
    let in_file = options.in_fsdp_file("fsdp_reshard_after_forward");
    let strategy = in_file.or(own.clone()).map_or_else(launched, |own| Ok(Some(own)));
    let stage = strategy.and_then(|strategy| strategy.map_or(Ok(3), |strategy| stage(review, &strategy)));
    review.job.zero_stage.fill(&stage.map(|stage| Setting::derived("FSDP's sharding", stage)));
    if let Some(on) = options.switch("fsdp_activation_checkpointing").filter(|on| on.value) {
        review.job.recompute.fill(&Ok(on.with(Recompute::Full)));
    }
    let version = options.get("fsdp_version").ok().flatten();
    if let Some(second) = version.filter(|version| version.value.to() == Some(2_u64)) {
        review.job.fsdp_version.fill(&Ok(second.with(2)));
    }
    let offload = own.filter(|own| words(&own.value).contains(&"offload".into())).map(|own| own.with(true));
    if let Some(on) = offload.or_else(|| options.switch("fsdp_offload_params")) {
        review.job.offload_params.fill(&Ok(on.clone()));
        review.job.offload_optimizer.fill(&Ok(on));
    }
}

fn stage(review: &mut Review<'_>, written: &RawSetting) -> Result<u64, Missing> {
    let strategy = &written.value;
    if let Some(Value::Unknown(missing)) =
        strategy.items().iter().find(|item| matches!(item, Value::Unknown(_)))
    {
        return Err(missing.clone());
    }
    let words = words(strategy);
    let named = (1..).zip(STRATEGIES).find(|(number, (name, _))| {
        words.iter().any(|word| word == name || word.parse() == Ok::<u8, _>(*number))
    });
    let node = review.job.gpus_per_node.get().unwrap_or(USUAL_NODE);
    // FSDP2 has a switch in place of a strategy.
    let Some((_, (name, stage))) = named else { return Ok(if strategy.to() == Some(false) { 2 } else { 3 }) };
    if name.starts_with("hybrid") {
        review.job.shard_size.fill(&Ok(written.with(node)));
    }
    Ok(stage)
}

/// The Trainer's flag for the ZeRO stage and the offload that a job has after these changes.
pub(super) fn spell(review: &Review<'_>, changes: &[Change]) -> Option<Edit> {
    let stage = Change::find(changes, Key::ZeroStage).or(review.job.zero_stage.get())?;
    let (strategy, _) = STRATEGIES.into_iter().find(|&(_, its_stage)| its_stage == stage)?;
    let changed =
        [Key::OffloadParams, Key::OffloadOptimizer].into_iter().find_map(|key| Change::find(changes, key));
    let offloads = changed.or(review.job.offload_params.get()) == Some(true);
    let offload = if offloads { " offload" } else { "" };
    Some(Edit::set(Role::Args, "--fsdp", format!("{strategy} auto_wrap{offload}")))
}
