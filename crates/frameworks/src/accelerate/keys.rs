//! The keys of the YAML: an unknown one is refused at the top level, and ignored inside a block.

use pipeplan_diagnostics::{Document, Rule, Value};
use pipeplan_job::{Edit, RawSetting, Setting, Version};

use super::about::ACCELERATE_YAML;
use super::options::{BLOCKS, Backend, Options};
use crate::Review;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::rules::keys::{among, is_one_name, names, removal, suggest, underline};

pub(super) static UNKNOWN_KEY: Rule = Rule::new("accelerate-unknown-key");
pub(super) static NESTED_KEY_IGNORED: Rule = Rule::new("nested-key-ignored");

/// The top-level keys, by the first release that has them.
const TOP: [(&str, Version); 6] = [
    (
        "compute_environment distributed_type mixed_precision use_cpu num_processes machine_rank num_machines gpu_ids \
         main_process_ip main_process_port rdzv_backend same_network main_training_function deepspeed_config fsdp_config \
         megatron_lm_config downcast_bf16 tpu_name tpu_zone tpu_use_cluster tpu_use_sudo command_file commands tpu_vm \
         tpu_env dynamo_config fp16 dynamo_backend",
        Version(0, 0, 0),
    ),
    ("debug", Version(0, 22, 0)),
    ("mpirun_config", Version(0, 28, 0)),
    ("enable_cpu_affinity", Version(0, 29, 0)),
    ("fp8_config", Version(0, 34, 0)),
    ("parallelism_config", Version(1, 10, 0)),
];

const DEEPSPEED_OPTIONS: &str = "deepspeed_config_file zero_stage offload_optimizer_device offload_param_device \
    offload_optimizer_nvme_path offload_param_nvme_path gradient_accumulation_steps gradient_clipping zero3_init_flag \
    zero3_save_16bit_model deepspeed_hostfile deepspeed_exclusion_filter deepspeed_inclusion_filter \
    deepspeed_multinode_launcher deepspeed_moe_layer_cls_names";

/// The options of the other blocks, each list with the prefix that they share.
const PREFIXED: [(&str, &str); 6] = [
    (
        "fsdp_",
        "version offload_params min_num_params sharding_strategy reshard_after_forward auto_wrap_policy \
         transformer_layer_cls_to_wrap backward_prefetch backward_prefetch_policy state_dict_type forward_prefetch \
         use_orig_params cpu_ram_efficient_loading sync_module_states activation_checkpointing ignored_modules",
    ),
    (
        "megatron_lm_",
        "tp_degree pp_degree num_micro_batches sequence_parallelism recompute_activations use_distributed_optimizer \
         gradient_clipping use_custom_fsdp no_load_optim no_save_optim eod_mask_loss overlap_cpu_optimizer_d2h_h2d \
         optimizer_cpu_offload use_precision_aware_optimizer decoder_last_pipeline_num_layers recompute_granularity \
         recompute_method recompute_num_layers attention_backend expert_model_parallel_size context_parallel_size \
         attention_dropout hidden_dropout attention_softmax_in_fp32 expert_tensor_parallel_size \
         calculate_per_token_loss use_rotary_position_embeddings",
    ),
    (
        "parallelism_config_",
        "dp_replicate_size dp_shard_size tp_size cp_size cp_backend cp_comm_strategy sp_size sp_backend sp_seq_length \
         sp_seq_length_is_variable sp_attn_implementation",
    ),
    (
        "fp8_",
        "backend use_autocast_during_eval margin interval format amax_history_len amax_compute_algo \
         override_linear_precision opt_level enable_fsdp_float8_all_gather pad_inner_dim",
    ),
    ("dynamo_", "backend mode use_fullgraph use_dynamic use_regional_compilation"),
    ("mpirun_", "hostfile ccl"),
];

/// The keys directly under `prefix` that `is_known` does not take.
fn strays<'y>(
    yaml: &'y Document,
    prefix: &str,
    is_known: impl Fn(&str) -> bool,
) -> Vec<(&'y str, RawSetting)> {
    let members = yaml.entries.iter().filter_map(|entry| Some((entry.key.strip_prefix(prefix)?, entry)));
    let unknown = members.filter(|(name, _)| is_one_name(name) && !is_known(name));
    unknown.map(|(name, entry)| (name, Setting::given(ACCELERATE_YAML, entry))).collect()
}

fn borrowed<'s>(strays: &'s [(&'s str, RawSetting)]) -> Vec<(&'s str, &'s RawSetting)> {
    strays.iter().map(|(name, setting)| (*name, setting)).collect()
}

pub(super) fn top_level(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
    let release = options.release;
    let has = TOP.iter().filter(|(_, since)| release >= *since);
    let known: Vec<&str> = has.flat_map(|(keys, _)| keys.split(' ')).collect();
    let unknown = strays(yaml, "", |name| known.contains(&name));
    let unknown = borrowed(&unknown);
    if unknown.is_empty() {
        return;
    }
    let message = format!("Accelerate {release} refuses {} at the top of its configuration", names(&unknown));
    let finding = review.error(&UNKNOWN_KEY, message);
    for (key, since) in TOP.iter().filter(|(key, _)| unknown.iter().any(|(name, _)| name == key)) {
        finding.note(format!("{key} came with {since}"));
    }
    if unknown.iter().all(|(name, _)| among(DEEPSPEED_OPTIONS, name)) {
        let moved = unknown.iter().map(|(name, setting)| {
            Edit::set(ACCELERATE_YAML, format!("deepspeed_config.{name}"), setting.value.clone())
        });
        underline(finding, &unknown, "belongs under deepspeed_config")
            .fix(moved.chain(removal(&unknown)), "")
            .fix(removal(&unknown), "");
    } else {
        suggest(finding, &unknown, &known);
    }
}

pub(super) fn blocks(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
    let prefixed = PREFIXED
        .iter()
        .flat_map(|(prefix, names)| names.split(' ').map(move |name| format!("{prefix}{name}")));
    let plain = DEEPSPEED_OPTIONS.split(' ').chain(TOP[0].0.split(' ').filter(|&key| key != "fp16"));
    let known: Vec<String> = prefixed.chain(plain.map(str::to_owned)).collect();
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    for (block, prefix) in BLOCKS {
        let is_known =
            |name: &str| known.iter().any(|key| *key == name || key.strip_prefix(prefix) == Some(name));
        let all = strays(yaml, &format!("{block}."), is_known);
        let is_precision = |name: &str| name.starts_with("bf16") || name.starts_with("fp16");
        let (precisions, others): (Vec<_>, Vec<_>) =
            borrowed(&all).into_iter().partition(|(name, _)| is_precision(name));
        if !precisions.is_empty() {
            no_precision(review, options, block, &precisions);
        }
        if !others.is_empty() {
            let message = format!("Accelerate ignores {} in {block}", names(&others));
            suggest(review.warning(&NESTED_KEY_IGNORED, message), &others, &known);
        }
    }
    let is_set = yaml.entries.iter().any(|entry| entry.key.starts_with("deepspeed_config."));
    if let (Some(block), Some(kind), true) =
        (options.in_yaml("deepspeed_config"), options.in_yaml("distributed_type"), is_set)
        && options.backend().is_ok_and(|backend| backend != Some(Backend::DeepSpeed))
    {
        review
            .warning(&NESTED_KEY_IGNORED, "deepspeed_config does nothing, since the backend is not DeepSpeed")
            .at(&block.origin, "ignored")
            .at(&kind.origin, "")
            .fix([Edit::at(&kind.origin, "DEEPSPEED")], "");
    }
}

/// Reports keys such as `bf16:enabled`, which look as if they chose a precision.
fn no_precision(review: &mut Review<'_>, options: Options<'_>, block: &str, keys: &[(&str, &RawSetting)]) {
    let is_fp32 = options.mixed_precision().is_ok_and(|asked| asked.is_none_or(|asked| asked.value == "no"))
        && review.docs.document(DEEPSPEED_JSON).is_none()
        && ["bf16", "fp16"].iter().all(|name| options.of_program(name).is_none());
    let effect = if is_fp32 { ", so the job trains in fp32" } else { "" };
    let message = format!("Accelerate ignores {} in {block}{effect}", names(keys));
    let meant =
        keys.iter().find(|(_, setting)| setting.value != Value::Bool(false)).map(|(name, _)| &name[..4]);
    let choice = meant.filter(|_| is_fp32).map(|dtype| options.edit("", "mixed_precision", dtype));
    underline(review.warning(&NESTED_KEY_IGNORED, message), keys, "an unknown key")
        .note("the precision is chosen by mixed_precision, at the top level")
        .fix(choice.into_iter().chain(removal(keys)), "");
}
