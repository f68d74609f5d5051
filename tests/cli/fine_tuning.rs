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
    let files = folder(&[("train.sh", &script), ("fsdp.yaml", yaml)]);
    json_in(files, &format!("check train.sh --model llama2-7b --gpu a100-80gb {flags}"))
}

fn peak(report: &Value) -> u64 {
    report["memory"]["peak_bytes"].as_u64().unwrap_or_else(|| panic!("{report}"))
}

#[test]
fn fsdp_shards_as_zero_does() {
    for (strategy, stage) in [("full_shard", 3), ("shard_grad_op", 2), ("hybrid_shard", 3), ("no_shard", 0)] {
        let report = check(TORCHRUN, &format!("--fsdp '{strategy} auto_wrap'"), "");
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
fn a_job_without_sharding_is_offered_fsdp() {
    let report = check(TORCHRUN, "--fsdp ''", "");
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
fn flags_that_are_off_change_nothing_and_a_rank_gives_a_bound() {
    let off =
        "--lora_enable False --lora_r 8 --load_in_4bit False --bnb_4bit_compute_dtype bfloat16 --bits 16";
    assert_eq!(peak(&check(TORCHRUN, off, "")), peak(&check(TORCHRUN, "", "")));
    let bound = check(TORCHRUN, "--load_in_4bit", "--lora-rank 16");
    assert_eq!(peak(&bound), peak(&check(TORCHRUN, "--use_peft --lora_r 16", "")));
}
