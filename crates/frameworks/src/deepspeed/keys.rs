//! The keys of the configuration by release, and what the typed sections take for each.

use pipeplan_job::Version;

use Kind::{Other, Path, Share, Size, Switch, Whole};

/// What a key of a typed section holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Switch,
    /// A whole number, 0 or more.
    Size,
    Whole,
    /// A number from 0 to 1.
    Share,
    Path,
    /// Anything, or what a rule of its own checks.
    Other,
}

/// Keys of one kind, separated by blanks, and the first release that has them.
pub(super) type Fields = [(&'static str, Kind, Version)];

const OLD: Version = Version(0, 0, 0);
/// For keys that came after 0.19.6 and by 0.20.3.
const RECENT: Version = Version(0, 19, 7);

pub(super) const ZERO: &Fields = &[
    ("stage offload_param offload_optimizer", Other, OLD),
    (
        "contiguous_gradients reduce_scatter allgather_partitions overlap_comm load_from_fp32_weights \
         elastic_checkpoint cpu_offload cpu_offload_param cpu_offload_use_pin_memory ignore_unused_parameters \
         legacy_stage1 round_robin_gradients stage3_gather_fp16_weights_on_model_save \
         gather_16bit_weights_on_model_save stage3_gather_16bit_weights_on_model_save",
        Switch,
        OLD,
    ),
    (
        "reduce_bucket_size allgather_bucket_size sub_group_size prefetch_bucket_size stage3_prefetch_bucket_size \
         param_persistence_threshold stage3_param_persistence_threshold model_persistence_threshold \
         stage3_model_persistence_threshold max_live_parameters stage3_max_live_parameters max_reuse_distance \
         stage3_max_reuse_distance",
        Size,
        OLD,
    ),
    ("memory_efficient_linear", Switch, Version(0, 9, 0)),
    ("mics_shard_size mics_hierarchical_params_gather", Other, Version(0, 9, 2)),
    ("zero_hpz_partition_size", Size, Version(0, 10, 0)),
    ("zero_quantized_weights zero_quantized_gradients", Switch, Version(0, 10, 0)),
    ("pipeline_loading_checkpoint override_module_apply", Switch, Version(0, 10, 1)),
    ("zero_quantized_nontrainable_weights", Switch, Version(0, 10, 2)),
    ("use_multi_rank_bucket_allreduce", Switch, Version(0, 12, 4)),
    ("use_all_reduce_for_fetch_params stage3_use_all_reduce_for_fetch_params", Switch, Version(0, 14, 3)),
    ("module_granularity_threshold stage3_module_granularity_threshold", Size, Version(0, 16, 0)),
    ("zeropp_loco_param", Other, Version(0, 16, 2)),
    ("log_trace_cache_warnings", Switch, Version(0, 16, 4)),
    ("zenflow", Other, Version(0, 17, 5)),
    ("enable_sanity_checks", Switch, Version(0, 17, 6)),
    ("leaf_module", Other, Version(0, 18, 0)),
    ("allgather_sequential stage3_allgather_sequential", Switch, Version(0, 18, 5)),
    ("save_muon_momentum_buffer_in_memory", Switch, Version(0, 18, 9)),
    ("compute_grad_norm retain_gpu_grad_partition_until_step reflow parameter_alignment", Other, RECENT),
];

pub(super) const OFFLOAD_PARAM: &Fields = &[
    ("device", Other, OLD),
    ("nvme_path", Path, OLD),
    ("buffer_count buffer_size max_in_cpu", Size, OLD),
    ("pin_memory", Switch, OLD),
];

pub(super) const OFFLOAD_OPTIMIZER: &Fields = &[
    ("device", Other, OLD),
    ("nvme_path", Path, OLD),
    ("buffer_count", Size, OLD),
    ("pin_memory pipeline_read pipeline_write fast_init", Switch, OLD),
    ("ratio", Share, Version(0, 12, 3)),
    ("super_offload", Switch, Version(0, 18, 0)),
    ("cpuadam_cores_perc", Share, Version(0, 18, 0)),
];

pub(super) const FP16: &Fields = &[
    ("enabled loss_scale", Other, OLD),
    ("initial_scale_power loss_scale_window hysteresis min_loss_scale", Whole, OLD),
    ("auto_cast consecutive_hysteresis fp16_master_weights_and_grads", Switch, OLD),
];

pub(super) const BF16: &Fields = &[
    ("enabled", Other, OLD),
    ("immediate_grad_update check_grad_overflow", Switch, OLD),
    ("bf16_master_weights_and_grads bf16_optimizer_states", Switch, Version(0, 18, 3)),
];

/// The keys of the typed sections that may be `null`.
pub(super) const OPTIONAL: &str = "overlap_comm offload_param offload_optimizer cpu_offload cpu_offload_param \
    cpu_offload_use_pin_memory nvme_path zenflow reflow zeropp_loco_param";

/// The top-level keys of any release.
pub(super) const TOP: &str = "train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps \
    managed_gradient_accumulation optimizer scheduler zero_optimization zero_allow_untested_optimizer \
    zero_force_ds_cpu_optimizer fp16 bf16 bfloat16 amp torch_autocast data_types gradient_clipping \
    communication_data_type seq_parallel_communication_data_type prescale_gradients gradient_predivide_factor \
    gradient_allreduce_op sparse_gradients fp32_allreduce disable_allgather allgather_size steps_per_print dump_state \
    wall_clock_breakdown memory_breakdown log_level vocabulary_size activation_checkpointing pipeline aio checkpoint \
    comms_logger tensorboard wandb csv_monitor comet flops_profiler autotuning timers dataloader_drop_last \
    data_efficiency hybrid_engine weight_quantization compile tensor_parallel expert_parallel datastates msamp \
    use_data_before_expert_parallelism sequence_parallel_size data_parallel_size quantize_training \
    compression_training nebula sparse_attention eigenvalue elasticity graph_harvesting curriculum_learning \
    progressive_layer_drop";

pub(super) const AIO: &str =
    "block_size queue_depth thread_count intra_op_parallelism single_submit overlap_events use_gds";

pub(super) const PIPELINE: &str = "stages partition seed_layers activation_checkpoint_interval use_reentrant \
    pipe_partitioned grad_partitioned";

pub(super) const QUANTIZE: &str = "enabled quantize_bits quantizer_kernel quantize_schedule quantize_groups \
    fp16_mixed_quantize quantize_verbose quantize_algo quantize_type eigenvalue";

/// Withdrawn keys, and the first release that refuses them.
pub(super) const REMOVED: [(&str, Version); 2] = [
    (
        "quantize_training compression_training nebula sparse_attention zero_optimization.mics_shard_size \
         zero_optimization.mics_hierarchical_params_gather",
        Version(0, 19, 7),
    ),
    (
        "amp sparse_gradients eigenvalue elasticity graph_harvesting curriculum_learning progressive_layer_drop \
         zero_optimization.zeropp_loco_param",
        Version(0, 19, 8),
    ),
];

pub(super) fn each(fields: &'static Fields) -> impl Iterator<Item = (&'static str, Kind, Version)> {
    fields.iter().flat_map(|&(names, kind, since)| names.split(' ').map(move |name| (name, kind, since)))
}
