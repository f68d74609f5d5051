//! The time and memory that follow from a front end's keys.

use serde_json::{Value, json};

use super::{PPO, SLIME, check_script};
use crate::support::{errors, folder, json_in, run_in};

#[test]
fn real_lengths_are_packed_up_to_the_budget_of_tokens() {
    let script = include_str!("../../../scenarios/front-ends/verl.sh").replace("GEN_TP=16", "GEN_TP=8");
    let step_ms = |length: &str| {
        let files = folder(&[("run.sh", &script), ("lengths.txt", &length.repeat(4096))]);
        let report = json_in(files, "simulate run.sh --gpu h200 --seq-lengths lengths.txt");
        report["step_time_ms"].as_f64().unwrap_or_else(|| panic!("{report:#}"))
    };
    let ratio = step_ms("2048\n") / step_ms("1024\n");
    assert!((1.5..2.5).contains(&ratio), "{ratio}");
}

#[test]
fn the_size_of_the_images_settles_whether_a_model_with_a_tower_fits() {
    let script = "NPROC_PER_NODE=8 swift sft --model Qwen/Qwen3-VL-2B-Instruct --max_length 2048";
    let open = check_script(script, "--gpu h100");
    assert_eq!(
        (&open["fits"], &open["undecided"][0]["flag"]),
        (&Value::Null, &json!("--vision-tokens (0 for none)"))
    );
    let [text, images] =
        [0, 4096].map(|tokens| check_script(script, &format!("--gpu h100 --vision-tokens {tokens}")));
    assert_eq!([&text["fits"], &images["fits"]], [true, true]);
}

#[test]
fn a_loss_in_chunks_lowers_the_peak() {
    let peak = |more: &str| {
        let script = format!(
            "{PPO} actor_rollout_ref.model.path=Qwen/Qwen3-8B algorithm.adv_estimator=grpo \
             actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=16 {more}"
        );
        let report = check_script(&script, "--gpu h100");
        assert!(!report["unmodelled"].to_string().contains("memory"), "{report:#}");
        report["memory"]["peak_bytes"].as_u64().unwrap()
    };
    assert!(peak("actor_rollout_ref.model.use_fused_kernels=True") < peak(""));
    assert!(peak("actor_rollout_ref.actor.fsdp_config.fsdp_size=4") > peak(""));
}

#[test]
fn no_other_release_is_said_to_cure_a_lack_of_memory() {
    let script = format!(
        "{PPO} actor_rollout_ref.model.path=Qwen/Qwen3-32B actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4 \
         algorithm.adv_estimator=grpo"
    );
    let report = check_script(&script, "--gpu l4");
    assert_eq!(errors(&report), ["out-of-memory"]);
    assert!(!report["findings"].to_string().contains("no error in"), "{report:#}");
}

#[test]
fn automodel_holds_its_state_as_its_file_says() {
    let parts = |model: &str, more: &str| {
        let config = format!(
            "step_scheduler: {{global_batch_size: 64}}\ndataset: {{seq_len: 2048}}\n\
             model: {{pretrained_model_name_or_path: Qwen/Qwen3-8B, {model}}}\n{more}\n"
        );
        let report = json_in(folder(&[("sft.yaml", &config)]), "check sft.yaml --gpus 8 --gpu b300");
        let each = |part: &str| {
            report["memory"]["parts"][part].as_f64().unwrap() / report["parameters"].as_f64().unwrap()
        };
        ["weights", "gradients", "optimizer"].map(|part| (8.0 * each(part)).round())
    };
    assert_eq!(parts("", ""), [2.0, 32.0, 4.0]);
    let sharded = |more: &str| format!("distributed: {{defer_fsdp_grad_sync: false, {more}}}\n");
    assert_eq!(parts("torch_dtype: float32", &sharded("")), [4.0, 4.0, 8.0]);
    assert_eq!(parts("", &(sharded("") + "optimizer: {master_weights: true}")), [2.0, 2.0, 12.0]);
    assert_eq!(parts("", &sharded("dp_replicate_size: 2")), [4.0, 4.0, 8.0]);
}

#[test]
fn fused_norms_leave_the_loss_as_it_is() {
    let script = format!(
        "{PPO} actor_rollout_ref.model.path=Qwen/Qwen3-0.6B algorithm.adv_estimator=grpo data.max_prompt_length=512 \
         data.max_response_length=512 actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=8 \
         actor_rollout_ref.model.use_liger=True"
    );
    let logits = check_script(&script, "--gpu h100")["memory"]["parts"]["logits"].as_u64().unwrap();
    assert!(logits >= 8 * 1024 * 151_936 * 10, "{logits}");
    let axolotl = "base_model: Qwen/Qwen3-0.6B\nsequence_len: 1024\nmicro_batch_size: 8\nbf16: true\n\
        gradient_accumulation_steps: 1\nliger_rms_norm: true\nliger_glu_activation: true\n";
    let report = json_in(folder(&[("sft.yml", axolotl)]), "check sft.yml --gpus 8 --gpu h100");
    assert_eq!(report["memory"]["parts"]["logits"], logits, "{report:#}");
}

#[test]
fn a_packed_batch_need_not_fill_its_micro_batches_but_has_to_be_a_count() {
    let script = |batch| {
        format!("{SLIME} --use-dynamic-batch-size --max-tokens-per-gpu 24576 --global-batch-size {batch}")
    };
    let ran = run_in(folder(&[("run.sh", &script(32))]).path(), "check run.sh");
    assert!(ran.stdout.contains("global batch 32, in 2 micro-batches of up to 3 samples"), "{}", ran.stdout);
    assert_eq!(errors(&check_script(&script(0), "")), ["batch-positive"]);
}

#[test]
fn real_lengths_are_batched_as_the_file_asks() {
    let swift = "NPROC_PER_NODE=8 megatron sft --model Qwen/Qwen3-0.6B --max_length 2048";
    let trl = "torchrun --nproc_per_node 8 trl/scripts/sft.py --model_name_or_path Qwen/Qwen3-0.6B --bf16";
    for (script, packing) in [
        (swift.to_owned(), "unpadded"),
        (format!("{swift} --padding_free false"), "longest"),
        (format!("{swift} --packing true"), "pack"),
        (trl.to_owned(), "longest"),
        (format!("{trl} --packing"), "pack"),
    ] {
        let files = folder(&[("run.sh", &script), ("lengths.txt", &"300\n700\n".repeat(200))]);
        let report = json_in(files, "simulate run.sh --gpu h100 --seq-lengths lengths.txt");
        assert_eq!(report["lengths"]["packing"], packing, "{script}\n{report:#}");
    }
}

#[test]
fn a_lack_of_memory_says_when_shorter_samples_would_fit() {
    let script = "swift sft --model Qwen/Qwen3-0.6B --max_length 8192 --per_device_train_batch_size 8";
    let is_noted =
        |script: &str| check_script(script, "--gpus 1 --gpu l4").to_string().contains("full 8192 tokens");
    assert!(is_noted(script) && !is_noted(&format!("{script} --packing true")));
}

#[test]
fn small_nodes_make_a_step_slower() {
    let step_ms = |nodes: u32| {
        let script = format!(
            "{PPO} actor_rollout_ref.model.path=Qwen/Qwen3-8B actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1 \
             trainer.nnodes={nodes} trainer.n_gpus_per_node={}",
            8 / nodes
        );
        json_in(folder(&[("run.sh", &script)]), "simulate run.sh --gpu h200")["step_time_ms"]
            .as_f64()
            .unwrap()
    };
    assert!(step_ms(4) > 1.2 * step_ms(1));
}
