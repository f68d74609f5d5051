//! `accelerate launch`. What its configuration must hold wherever it runs is among Accelerate's own rules.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Edit, Version};

use super::agent::Agent;
use super::launcher::{Command, Launcher};
use super::report::Report;
use super::rules::{OPTION, RENDEZVOUS};
use super::setting::{Setting, known, unknown};
use super::site::{Copies, Processes, Site, listed, visible};
use super::syntax::{Kind, Parser, Syntax, Table};
use crate::accelerate::about::{ACCELERATE_YAML, FRAMEWORK};

/// As of Accelerate 1.16.0. A value that Accelerate's own rules judge is a plain word here.
const OPTIONS: Table = &[
    (
        Kind::Switch,
        "help,h quiet,q cpu multi_gpu tpu enable_cpu_affinity dynamo_use_fullgraph dynamo_use_dynamic \
         dynamo_use_regional_compilation use_deepspeed use_fsdp use_parallelism_config use_megatron_lm \
         same_network module,m no_python tpu_cluster no_tpu_cluster tpu_use_sudo downcast_bf16 \
         fp8_use_autocast_during_eval debug",
    ),
    (
        Kind::Word,
        "config_file mixed_precision num_processes dynamo_backend dynamo_mode gpu_ids main_process_ip tee,t \
         log_dir role rdzv_backend rdzv_conf vm env main_training_function deepspeed_config_file zero_stage \
         offload_optimizer_device offload_param_device offload_optimizer_nvme_path offload_param_nvme_path \
         gradient_accumulation_steps gradient_clipping zero3_init_flag zero3_save_16bit_model deepspeed_hostfile \
         deepspeed_exclusion_filter deepspeed_inclusion_filter deepspeed_multinode_launcher \
         deepspeed_moe_layer_cls_names fsdp_version fsdp_offload_params fsdp_min_num_params \
         fsdp_sharding_strategy fsdp_reshard_after_forward fsdp_auto_wrap_policy \
         fsdp_transformer_layer_cls_to_wrap fsdp_backward_prefetch fsdp_state_dict_type fsdp_forward_prefetch \
         fsdp_use_orig_params fsdp_cpu_ram_efficient_loading fsdp_sync_module_states \
         fsdp_activation_checkpointing fsdp_activation_checkpointing_offload megatron_lm_tp_degree \
         megatron_lm_use_custom_fsdp megatron_lm_no_load_optim megatron_lm_eod_mask_loss \
         megatron_lm_overlap_cpu_optimizer_d2h_h2d megatron_lm_no_save_optim megatron_lm_optimizer_cpu_offload \
         megatron_lm_use_precision_aware_optimizer megatron_lm_decoder_last_pipeline_num_layers \
         megatron_lm_pp_degree megatron_lm_num_micro_batches megatron_lm_sequence_parallelism \
         megatron_lm_recompute_activations megatron_lm_use_distributed_optimizer megatron_lm_gradient_clipping \
         megatron_lm_recompute_granularity megatron_lm_recompute_method megatron_lm_recompute_num_layers \
         megatron_lm_attention_backend megatron_lm_expert_model_parallel_size megatron_lm_context_parallel_size \
         megatron_lm_attention_dropout megatron_lm_hidden_dropout megatron_lm_attention_softmax_in_fp32 \
         megatron_lm_expert_tensor_parallel_size megatron_lm_calculate_per_token_loss \
         megatron_lm_use_rotary_position_embeddings fp8_backend fp8_format fp8_amax_compute_algo \
         fp8_override_linear_precision fp8_enable_fsdp_float8_all_gather fp8_pad_inner_dim aws_access_key_id \
         aws_secret_access_key mpirun_hostfile parallelism_config_dp_replicate_size \
         parallelism_config_dp_shard_size parallelism_config_tp_size parallelism_config_cp_size \
         parallelism_config_cp_backend parallelism_config_cp_comm_strategy parallelism_config_sp_size \
         parallelism_config_sp_backend parallelism_config_sp_seq_length \
         parallelism_config_sp_seq_length_is_variable parallelism_config_sp_attn_implementation",
    ),
    (
        Kind::Integer,
        "num_machines num_cpu_threads_per_process machine_rank main_process_port max_restarts fp8_margin \
         fp8_interval fp8_amax_history_len",
    ),
    (Kind::Number, "monitor_interval"),
];

/// Options that older releases had, each with the first release that lacks it.
const WITHDRAWN: [(&str, Version); 12] = [
    ("fp16", Version(0, 16, 0)),
    ("use_mps_device", Version(0, 16, 0)),
    ("mps", Version(0, 19, 0)),
    ("fsdp_backward_prefetch_policy", Version(1, 0, 0)),
    ("use_tp", Version(1, 7, 0)),
    ("tp_size", Version(1, 7, 0)),
    ("ipex", Version(1, 10, 0)),
    ("use_xpu", Version(1, 13, 0)),
    ("mpirun_ccl", Version(1, 13, 0)),
    ("fp8_opt_level", Version(1, 15, 0)),
    ("offload_params", Version(0, 14, 0)),
    ("sharding_strategy", Version(0, 14, 0)),
];
const OLD_OPTIONS: Table = &[
    (Kind::Switch, "fp16 use_mps_device mps use_tp ipex use_xpu"),
    (
        Kind::Word,
        "fsdp_backward_prefetch_policy tp_size mpirun_ccl fp8_opt_level offload_params sharding_strategy",
    ),
];

pub(super) static ACCELERATE: Launcher = Launcher {
    names: &["accelerate", "accelerate-launch", "accelerate.commands.launch"],
    verb: Some("launch"),
    syntax: Syntax {
        parser: Parser::Argparse,
        tables: &[OPTIONS, OLD_OPTIONS],
        takes_dashes: true,
        takes_prefixes: false,
    },
    framework: Some(&FRAMEWORK),
    start,
    ..Launcher::PLAIN
};

fn check_options(command: &Command, report: &mut Report<'_>) {
    let options = &command.options;
    report.exclusive(command.title(), options.certain("module"), options.certain("no_python"));

    let release = report.docs.release_of(&FRAMEWORK).unwrap_or(FRAMEWORK.newest);
    for (name, since) in WITHDRAWN.into_iter().filter(|(_, since)| release >= *since) {
        let Some(flag) = options.certain(name) else { continue };
        let successor = (name == "fp16").then(|| Edit::set(Role::Launcher, "--mixed_precision", "fp16"));
        report
            .error(&OPTION, format!("accelerate has no option {}", flag.key), &[(flag, "")])
            .note(format!("releases before {since} have it"))
            .fix(successor.into_iter().chain([flag.remove()]), "");
    }
}

fn start(command: &Command, site: &mut Site, report: &mut Report<'_>) {
    check_options(command, report);
    let (options, docs) = (&command.options, report.docs);
    let file = docs.document(ACCELERATE_YAML);
    let in_file = |key: &str| {
        let entry = file?.get(key).filter(|entry| entry.value != Value::Null)?;
        Some(Setting::configured(ACCELERATE_YAML, entry))
    };
    let get = |name: &str| options.get(name).or_else(|| in_file(name));
    let is_read = file.map_or(options.get("config_file").is_none(), |file| file.unseen.is_none());
    let machines = get("num_machines").unwrap_or_else(|| command.default("--num_machines", "1")).count();
    let machines = machines.and_then(|machines| match is_read || options.get("num_machines").is_some() {
        true if machines.value > 0 => Ok(machines),
        _ => Err(unknown("the configuration of accelerate is not here")),
    });
    let total = get("num_processes").map(|total| total.count());
    site.processes = options.get("num_processes").map(|total| Processes::in_all(total.count()));

    let kind = in_file("distributed_type");
    let kind = kind.as_ref().map(|kind| kind.value.as_str());
    let backend = ["use_deepspeed", "use_fsdp", "use_megatron_lm", "multi_gpu"]
        .into_iter()
        .find(|name| options.written(name).is_some());
    let ids = get("gpu_ids").filter(|ids| ids.value.as_str() != "all");
    let devices = ids.as_ref().map_or_else(|| visible(&command.environment), listed);
    // Without a configuration, it starts several processes wherever it finds several GPUs.
    let has_several = known(&devices).or(site.gpus_in_sight.as_ref()).is_none_or(|gpus| gpus.value > 1);
    let is_distributed = backend.is_some()
        || kind.map_or(is_read && has_several, |kind| {
            ["MULTI_GPU", "DEEPSPEED", "FSDP", "MEGATRON_LM"].contains(&kind)
        });
    // On several machines, DeepSpeed's own launcher takes over unless the standard one is asked for.
    let spreader = options
        .get("deepspeed_multinode_launcher")
        .or_else(|| in_file("deepspeed_config.deepspeed_multinode_launcher"));
    let hands_over = backend.map_or(kind == Some("DEEPSPEED"), |flag| flag == "use_deepspeed")
        && !machines.as_ref().is_ok_and(|machines| machines.value == 1)
        && spreader.is_none_or(|spreader| spreader.value.as_str() != "standard");
    if !is_distributed || hands_over || options.written("cpu").is_some() {
        site.copies = Copies::Unknown;
        return;
    }

    let is_several = machines.as_ref().is_ok_and(|machines| machines.value > 1);
    let address = get("main_process_ip");
    if let (None, Ok(machines), true) = (&address, &machines, is_several && file.is_some() && is_read) {
        let message =
            format!("accelerate has {} machines, but no address at which they meet", machines.value);
        report
            .error(&RENDEZVOUS, message, &[(&machines.from, "")])
            .note("give --main_process_ip the name of the first node");
    }
    // The command's default overrides the rdzv_backend of a configuration.
    let is_static = options.get("rdzv_backend").is_none_or(|backend| backend.value.known() == Some("static"));
    let rank = get("machine_rank").or_else(|| is_read.then(|| command.default("--machine_rank", "0")));
    // Accelerate's own rules report a rank beyond the machines.
    let is_in_range = |rank: &Setting| {
        rank.value.number::<u64>().zip(machines.as_ref().ok()).is_none_or(|(rank, all)| rank < all.value)
    };
    let total = total.unwrap_or_else(|| Err(unknown("accelerate takes every GPU that it finds")));
    let agent = Agent {
        command,
        each: total.clone().and_then(|total| Ok(total.from.with(total.value / machines.as_ref()?.value))),
        change_each: &|each| total.as_ref().ok()?.change(each.saturating_mul(machines.as_ref().ok()?.value)),
        devices,
        nodes: machines.clone(),
        most_nodes: None,
        rank: rank.filter(|rank| is_several && is_static && is_in_range(rank)),
        address,
        dynamic_ranks: vec![Edit::set(Role::Launcher, "--rdzv_backend", "c10d")],
        rank_note: in_file("rdzv_backend")
            .filter(|backend| backend.value.as_str() != "static")
            .map(|backend| format!("accelerate ignores `{backend}` in its configuration")),
    };
    agent.check(site, report);
}
