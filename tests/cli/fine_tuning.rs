//! The memory of Trainer jobs under FSDP, LoRA and quantisation.

use serde_json::Value;

use crate::support::{errors, folder, json_in};

const TORCHRUN: &str = "torchrun --nproc_per_node 8";

fn check(launcher: &str, arguments: &str, flags: &str) -> Value {
    let script = format!(
        "{launcher} train.py --bf16 True --per_device_train_batch_size 2 --model_max_length 2048 \
         --gradient_checkpointing True {arguments}\n"
    );
    let yaml =
        "distributed_type: FSDP\nnum_processes: 8\nfsdp_config:\n  fsdp_sharding_strategy: SHARD_GRAD_OP\n";
    let files = folder(&[
        ("train.sh", &script),
        ("fsdp.yaml", yaml),
        (
            "keeps.json",
            r#"{"reshard_after_forward": false, "transformer_layer_cls_to_wrap": "LlamaDecoderLayer"}"#,
        ),
        ("recomputes.json", r#"{"fsdp_activation_checkpointing": true}"#),
    ]);
    json_in(files, &format!("check train.sh --model llama2-7b --gpu a100-80gb {flags}"))
}

fn peak(report: &Value) -> u64 {
    report["memory"]["peak_bytes"].as_u64().unwrap_or_else(|| panic!("{report}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn weights(report: &Value) -> f64 {
    number(&report["memory"]["parts"]["weights"])
}

#[test]
fn fsdp_shards_as_zero_does() {
    for (strategy, stage) in [("full_shard", 3), ("shard_grad_op", 2), ("hybrid_shard", 3), ("no_shard", 0)] {
        let report = check(TORCHRUN, &format!("--fsdp '{strategy} auto_wrap' --torch_dtype float32"), "");
        assert_eq!(peak(&report), peak(&check(TORCHRUN, "", &format!("--zero-stage {stage}"))), "{strategy}");
        assert_eq!(report["valid"], stage > 0);
        assert_eq!(report["zero_estimate"], Value::Null);
        assert!(!report["skipped"].to_string().contains("configuration"), "{report}");
    }
    let from_yaml = check("accelerate launch --config_file fsdp.yaml", "", "");
    assert_eq!(peak(&from_yaml), peak(&check(TORCHRUN, "--fsdp shard_grad_op", "")));
    let [on_gpu, offloaded] =
        ["", "offload"].map(|word| check(TORCHRUN, &format!("--fsdp 'full_shard {word}'"), ""));
    assert!(peak(&offloaded) < peak(&on_gpu));
}

#[test]
fn the_trainers_fsdp_file_is_read() {
    let with = |file| check(TORCHRUN, &format!("--fsdp True --torch_dtype float32 --fsdp_config {file}"), "");
    let keeps = with("keeps.json");
    assert_eq!(peak(&keeps), peak(&check(TORCHRUN, "--fsdp shard_grad_op --torch_dtype float32", "")));
    assert_eq!(keeps["fits"], true, "{keeps:#}");
    assert_eq!(errors(&with("recomputes.json")), ["trainer-sharding"]);
    assert_eq!(with("gone.json")["fits"], Value::Null);
}

#[test]
fn a_job_without_sharding_is_offered_fsdp() {
    let report = check(TORCHRUN, "--fsdp '' --torch_dtype float32", "");
    assert_eq!(errors(&report), ["out-of-memory"]);
    assert!(report["findings"][0]["fixes"].to_string().contains("--fsdp"), "{report}");
}

#[test]
fn what_is_not_known_leaves_the_fit_open_and_is_named() {
    for (launcher, arguments, named) in
        [(TORCHRUN, "--use_peft", "--use_peft"), ("accelerate launch --num_processes 8", "", "configuration")]
    {
        let report = check(launcher, arguments, "");
        let skipped =
            report["skipped"].as_array().unwrap().iter().find(|skipped| skipped["rule"] == "out-of-memory");
        assert!(skipped.is_some_and(|skipped| skipped["needs"].to_string().contains(named)), "{report}");
        assert_eq!((report["valid"].as_bool(), &report["memory"]), (None, &Value::Null));
    }
}

#[test]
fn only_flags_that_are_on_quantise_the_weights() {
    let off =
        "--lora_enable False --lora_r 8 --load_in_4bit False --bnb_4bit_compute_dtype bfloat16 --bits 16";
    assert_eq!(peak(&check(TORCHRUN, off, "")), peak(&check(TORCHRUN, "", "")));
    let [quantised, plain] = ["--load_in_4bit", "--torch_dtype bfloat16"]
        .map(|weights| check(TORCHRUN, &format!("--use_peft --lora_r 16 {weights}"), ""));
    assert!(weights(&quantised) < 0.4 * weights(&plain));
}

#[test]
fn the_trainer_keeps_16_bytes_a_parameter_in_fp32_and_8_in_bf16() {
    for (dtype, each) in [("float32", 16.0), ("bfloat16", 8.0)] {
        let arguments = format!("--torch_dtype {dtype} --gradient_accumulation_steps 2");
        let report = check("torchrun --nproc_per_node 1", &arguments, "");
        let parts =
            ["weights", "gradients", "optimizer"].map(|part| number(&report["memory"]["parts"][part]));
        assert_eq!(parts.iter().sum::<f64>() / number(&report["parameters"]), each, "{dtype}");
    }
}

/// TRL and Transformers 4 load fp32 weights unless they are told otherwise, and PEFT leaves the frozen ones so.
#[test]
fn frozen_weights_of_no_stated_type_are_not_taken_for_16_bit_ones() {
    let fits = |arguments: &str, flags: &str| {
        let (arguments, flags) =
            (format!("--use_peft --lora_r 16 {arguments}"), format!("--gpu-memory-gib 24 {flags}"));
        check(TORCHRUN, &arguments, &flags)["fits"].as_bool()
    };
    assert_eq!(fits("", ""), None);
    assert_eq!([fits("--dtype float32", ""), fits("", "--master-weights model")], [Some(false); 2]);
    assert_eq!([fits("--dtype bfloat16", ""), fits("", "--master-weights none")], [Some(true); 2]);
}
