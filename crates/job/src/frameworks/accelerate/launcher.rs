//! What `accelerate launch` makes of its YAML and its command line, before any worker starts.

use super::options::{BLOCKS, Backend, Options, held};
use crate::frameworks::deepspeed::config::{Held, is_one_name, literal, names, removal, underline};
use crate::frameworks::deepspeed::file::point;
use crate::frameworks::deepspeed::keys::among;
use crate::frameworks::deepspeed::sections::suggest;
use crate::rules::BAD_VALUE;
use crate::words::{list, nearest};
use crate::{Document, Edit, FlawKind, Gap, Key, Namespace, Review, Rule, Severity, Value, Version};

static YAML_SYNTAX: Rule = Rule {
    id: "yaml-syntax",
    summary: "The Accelerate configuration parses as YAML 1.1, and sets each key once.",
    why: "PyYAML takes no tab between tokens and no second document. Of a repeated key it keeps the last without a word.",
    example: "A block that is indented with a tab fails.",
    upstream: "Accelerate: commands/config/config_args.py, load_config_from_file",
};

pub(super) static UNKNOWN_KEY: Rule = Rule {
    id: "accelerate-unknown-key",
    summary: "Every top-level key of the Accelerate configuration is one that the release has.",
    why: "The launcher refuses any other. DeepSpeed's settings go under deepspeed_config.",
    example: "A top-level `zero_stage: 2` fails.",
    upstream: "Accelerate: commands/config/config_args.py, from_yaml_file",
};

static MISSING_KEY: Rule = Rule {
    id: "accelerate-missing-key",
    summary: "The Accelerate configuration has distributed_type, and it or the command has num_processes.",
    why: "The launcher has no default for either, but type NO runs one process. num_processes counts all machines, and \
          before 0.34.0 it must be in the file.",
    example: "`distributed_type: DEEPSPEED` alone fails.",
    upstream: "Accelerate: commands/config/config_args.py, process_config; commands/launch.py",
};

static NESTED_KEY_IGNORED: Rule = Rule {
    id: "nested-key-ignored",
    summary: "Every key in a block of the Accelerate configuration is an option of the launcher.",
    why: "Any other does nothing. `bf16:enabled: true` is valid YAML for a key called `bf16:enabled`, and selects no precision.",
    example: "`bf16:enabled: true` under deepspeed_config trains in fp32; a top-level `mixed_precision: bf16` does not.",
    upstream: "Accelerate: commands/launch.py, _validate_launch_command",
};

static YAML_NO: Rule = Rule {
    id: "yaml-no",
    summary: "`mixed_precision: 'no'` has its quotes.",
    why: "Without them YAML 1.1 reads a truth value, on which the launcher crashes from 0.34.0.",
    example: "`mixed_precision: no` fails in 1.16.0 and runs in 0.27.0.",
    upstream: "Accelerate: utils/launch.py, prepare_deepspeed_cmd_env",
};

static ONE_BACKEND: Rule = Rule {
    id: "one-backend",
    summary: "The launcher's command names one backend, and --multi_gpu has at least 2 processes.",
    why: "--cpu, --multi_gpu, --tpu, --use_deepspeed and --use_fsdp exclude each other.",
    example: "--multi_gpu --use_deepspeed fails; --use_deepspeed alone uses every process.",
    upstream: "Accelerate: commands/launch.py, _validate_launch_command",
};

pub(super) static RULES: [&Rule; 6] =
    [&YAML_SYNTAX, &UNKNOWN_KEY, &MISSING_KEY, &NESTED_KEY_IGNORED, &YAML_NO, &ONE_BACKEND];

const BOOLEAN_NO_CRASHES: Version = Version(0, 34, 0);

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

const TYPES: &str = "NO MULTI_CPU MULTI_GPU MULTI_NPU MULTI_MLU MULTI_SDAA MULTI_MUSA MULTI_XPU MULTI_HPU MULTI_NEURON \
    DEEPSPEED FSDP TP XLA TPU MPS MEGATRON_LM";

pub(super) fn check(review: &mut Review<'_>, options: Options<'_>) {
    command(review, options);
    let Some(yaml) = review.job.document(Namespace::Yaml) else { return };
    if let Some(gap) = &yaml.unseen {
        return review.skip(&UNKNOWN_KEY, gap);
    }
    review.checked += 1;
    for flaw in &yaml.flaws {
        let (severity, message) = match flaw.kind {
            FlawKind::Duplicate => {
                (Severity::Warning, format!("`{}` is set twice, and the last value counts", flaw.what))
            }
            _ => (Severity::Error, format!("the Accelerate configuration does not parse: {}", flaw.what)),
        };
        point(review.report(&YAML_SYNTAX, severity, message), flaw);
    }
    if yaml.flaws.iter().all(|flaw| flaw.kind != FlawKind::Unreadable) {
        top_level(review, options, yaml);
        required(review, options, yaml);
        values(review, options);
        blocks(review, options, yaml);
    }
}

fn command(review: &mut Review<'_>, options: Options<'_>) {
    let flags = ["multi_gpu", "cpu", "tpu", "use_deepspeed", "use_fsdp"];
    let given: Vec<Held> = flags.into_iter().filter_map(|name| options.on_command(name)).collect();
    let Some(first) = given.first() else { return };
    let is_one = |held: &Held| held.value.to::<i64>().is_some_and(|processes| processes < 2);
    let single = options.on_command("multi_gpu").and(options.on_command("num_processes")).filter(is_one);
    review.check(&ONE_BACKEND, |report| {
        let message = match &single {
            _ if given.len() > 1 => {
                format!("{} exclude each other", list(given.iter().map(|flag| flag.origin.name()), "and"))
            }
            Some(processes) => {
                format!("{} needs at least 2 processes, but has {processes}", first.origin.name())
            }
            None => return Ok(()),
        };
        let finding = given
            .iter()
            .chain(&single)
            .fold(report.error(message), |finding, flag| finding.at(&flag.origin, ""));
        finding.fix([Edit::drop(&first.origin)], "");
        Ok(())
    });
}

/// The keys directly under `prefix` that `is_known` does not take.
fn strays<'y>(yaml: &'y Document, prefix: &str, is_known: impl Fn(&str) -> bool) -> Vec<(&'y str, Held)> {
    let members = yaml.entries.iter().filter_map(|entry| Some((entry.key.strip_prefix(prefix)?, entry)));
    let unknown = members.filter(|(name, _)| is_one_name(name) && !is_known(name));
    unknown.map(|(name, entry)| (name, held(Namespace::Yaml, entry))).collect()
}

fn borrowed<'s>(strays: &'s [(&'s str, Held)]) -> Vec<(&'s str, &'s Held)> {
    strays.iter().map(|(name, held)| (*name, held)).collect()
}

fn top_level(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
    let release = options.release;
    let has = TOP.iter().filter(|(_, since)| release >= *since);
    let known: Vec<&str> = has.flat_map(|(keys, _)| keys.split(' ')).collect();
    let unknown = strays(yaml, "", |name| known.contains(&name));
    let unknown = borrowed(&unknown);
    if unknown.is_empty() {
        return;
    }
    let message = format!("Accelerate {release} refuses {} at the top of its configuration", names(&unknown));
    let finding = review.report(&UNKNOWN_KEY, Severity::Error, message);
    for (key, since) in TOP.iter().filter(|(key, _)| unknown.iter().any(|(name, _)| name == key)) {
        finding.note(format!("{key} came with {since}"));
    }
    if unknown.iter().all(|(name, _)| among(DEEPSPEED_OPTIONS, name)) {
        let moved = unknown.iter().map(|(name, held)| {
            Edit::set(Namespace::Yaml, format!("deepspeed_config.{name}"), held.value.clone())
        });
        underline(finding, &unknown, "belongs under deepspeed_config")
            .fix(moved.chain(removal(&unknown)), "")
            .fix(removal(&unknown), "");
    } else {
        suggest(finding, &unknown, &known);
    }
}

fn required(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
    let kind = options.in_yaml("distributed_type");
    let has_other = options.on_command("num_processes").is_some()
        || kind.as_ref().is_some_and(|kind| kind.value.to_string() == "NO");
    let has_count = options.in_yaml("num_processes").is_some()
        || review.job.stated(Key::Gpus).is_some()
        || (has_other && options.release >= Version(0, 34, 0));
    let likely = if options.in_yaml("deepspeed_config").is_some() { "DEEPSPEED" } else { "MULTI_GPU" };
    let machines = options.in_yaml("num_machines").and_then(|held| held.value.to::<u64>()).unwrap_or(1);
    let needed = [
        (kind.is_some(), "distributed_type", Value::from(likely), ""),
        (
            has_count,
            "num_processes",
            machines.saturating_mul(8).into(),
            "or however many GPUs all machines have",
        ),
    ];
    for (_, key, value, reason) in needed.into_iter().filter(|(is_there, ..)| !is_there) {
        let finding = review.report(
            &MISSING_KEY,
            Severity::Error,
            format!("the Accelerate configuration has no {key}"),
        );
        finding.fix([Edit::set(Namespace::Yaml, key, value)], reason);
        if let Some(start) = &yaml.span {
            finding.label(start, format!("no {key} in this file"));
        }
    }
}

fn values(review: &mut Review<'_>, options: Options<'_>) {
    let precision = options.get("mixed_precision").ok().flatten();
    if let Some(held) = precision.as_ref().filter(|held| held.value == Value::Bool(false))
        && options.release >= BOOLEAN_NO_CRASHES
    {
        review
            .report(
                &YAML_NO,
                Severity::Error,
                "mixed_precision is the truth value false, on which the launcher crashes",
            )
            .at(&held.origin, "YAML 1.1 reads this as false")
            .note(format!("releases before {BOOLEAN_NO_CRASHES} take it"))
            .fix([Edit::at(&held.origin, "no")], "in quotes")
            .fix([Edit::drop(&held.origin)], "");
    }
    let precision = precision.map(|held| held.with(held.value.to_string().to_lowercase().into()));
    for (held, choices) in [(precision, "no fp16 bf16 fp8"), (options.in_yaml("distributed_type"), TYPES)] {
        let Some(held) = held.filter(|held| !matches!(held.value, Value::Unknown(_))) else { continue };
        let word = held.value.to_string();
        if !among(choices, &word) && word != "false" {
            let meant = nearest(&word, choices.split(' ')).filter(|_| word != "fp32");
            review
                .report(
                    &BAD_VALUE,
                    Severity::Error,
                    format!("Accelerate has no {} {}", held.origin.name(), literal(&held.value)),
                )
                .at(&held.origin, "")
                .note(format!("it has {}", list(choices.split(' '), "and")))
                .fix([Edit::at(&held.origin, meant.unwrap_or("no"))], "");
        }
    }
}

fn blocks(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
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
            suggest(review.report(&NESTED_KEY_IGNORED, Severity::Warning, message), &others, &known);
        }
    }
    let is_set = yaml.entries.iter().any(|entry| entry.key.starts_with("deepspeed_config."));
    if let (Some(block), Some(kind), true) =
        (options.in_yaml("deepspeed_config"), options.in_yaml("distributed_type"), is_set)
        && options.backend().is_ok_and(|backend| backend != Some(Backend::DeepSpeed))
    {
        review
            .report(
                &NESTED_KEY_IGNORED,
                Severity::Warning,
                "deepspeed_config does nothing, since the backend is not DeepSpeed",
            )
            .at(&block.origin, "ignored")
            .at(&kind.origin, "")
            .fix([Edit::at(&kind.origin, "DEEPSPEED")], "");
    }
}

/// Reports keys such as `bf16:enabled`, which look as if they chose a precision.
fn no_precision(review: &mut Review<'_>, options: Options<'_>, block: &str, keys: &[(&str, &Held)]) {
    let is_fp32 = options.mixed_precision().is_ok_and(|asked| asked.is_none_or(|asked| asked.value == "no"))
        && review.job.document(Namespace::Json).is_none()
        && ["bf16", "fp16"].iter().all(|name| options.of_program(name).is_none());
    let effect = if is_fp32 { ", so the job trains in fp32" } else { "" };
    let message = format!("Accelerate ignores {} in {block}{effect}", names(keys));
    let meant = keys.iter().find(|(_, held)| held.value != Value::Bool(false)).map(|(name, _)| &name[..4]);
    let choice = meant.filter(|_| is_fp32).map(|dtype| options.edit("", "mixed_precision", dtype));
    underline(review.report(&NESTED_KEY_IGNORED, Severity::Warning, message), keys, "an unknown key")
        .note("the precision is chosen by mixed_precision, at the top level")
        .fix(choice.into_iter().chain(removal(keys)), "");
}

/// Records the number of processes as the GPU count.
pub(super) fn processes(review: &mut Review<'_>, options: Options<'_>) {
    let count = match options.get("num_processes") {
        _ if options.backend() == Ok(Some(Backend::Single)) => Ok(crate::Setting::derived("one process", 1)),
        Ok(Some(held)) => match held.value.to::<u64>().filter(|count| (1..=crate::MAX_COUNT).contains(count))
        {
            Some(count) => Ok(held.with(count)),
            None => {
                let message = format!(
                    "{} must be a count of processes, not {}",
                    held.origin.name(),
                    literal(&held.value)
                );
                review.report(&BAD_VALUE, Severity::Error, message).at(&held.origin, "");
                Err(Gap::blocked())
            }
        },
        Ok(None) | Err(_) => return,
    };
    // Another launcher's own count stands.
    if options.on_command("num_processes").is_some() || !review.facts.mentions(Key::Gpus) {
        review.facts.fill(Key::Gpus, &count);
    }
    let machines =
        options.get("num_machines").ok().flatten().and_then(|held| Some(held.with(held.value.to::<u64>()?)));
    if let (Some(machines), Ok(count)) = (machines, count)
        && machines.value > 1
        && count.value.is_multiple_of(machines.value)
    {
        review.facts.fill(Key::GpusPerNode, &Ok(machines.with(count.value / machines.value)));
    }
}
