//! How a front end's job, release and model are found.

use serde_json::{Value, json};

use super::{PPO, check_script};
use crate::support::{errors, folder, json_in, run_in};

#[test]
fn the_release_comes_from_the_flag_then_from_a_pin() {
    // The size for all replicas was withdrawn in 0.8.
    let script = format!("{PPO} actor_rollout_ref.actor.ppo_micro_batch_size=32\n");
    let newest = check_script(&script, "");
    assert_eq!(errors(&newest), ["batch-keys"]);
    assert!(newest["findings"].to_string().contains("--framework verl@0.7"), "{newest:#}");

    let pinned = format!("pip install 'verl[vllm]==0.4.1'\n{script}");
    let verdict = |report: Value| (report["framework"].clone(), report["valid"].clone());
    assert_eq!(verdict(check_script(&pinned, "")), (json!("verl@0.4.1"), json!(true)));
    assert_eq!(verdict(check_script(&pinned, "--framework verl@0.9")), (json!("verl@0.9.0"), json!(false)));
    let beside = folder(&[("run.sh", &script), ("requirements.txt", "verl==0.5.0\n")]);
    assert_eq!(verdict(json_in(beside, "check run.sh")), (json!("verl@0.5.0"), json!(true)));
    let with_copy = folder(&[("run.sh", &script)]);
    std::fs::create_dir_all(with_copy.path().join("verl/version")).unwrap();
    std::fs::write(with_copy.path().join("verl/version/version"), "0.3.1.dev\n").unwrap();
    assert_eq!(verdict(json_in(with_copy, "check run.sh")), (json!("verl@0.3.1"), json!(true)));
}

#[test]
fn a_model_is_found_by_its_id_or_its_folder_and_never_by_its_name() {
    let command = |model: &str| {
        format!("NPROC_PER_NODE=8 megatron sft --model {model} --tensor_model_parallel_size 8\n")
    };
    let config = r#"{"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 768, "num_attention_heads": 12,
        "intermediate_size": 2048, "vocab_size": 32000}"#;
    let cached = "cache/models--me--tiny";
    for (model, has_wrong_heads) in
        [("Qwen/Qwen2.5-7B-Instruct", true), ("tiny", true), ("me/tiny", true), ("me/Qwen2.5-7B", false)]
    {
        let files = folder(&[("run.sh", &format!("export HF_HUB_CACHE=cache\n{}", command(model)))]);
        let snapshot = format!("{cached}/snapshots/1a/config.json");
        for (path, text) in
            [("tiny/config.json", config), (&snapshot, config), (&format!("{cached}/refs/main"), "1a")]
        {
            let path = files.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let report = json_in(files, "check run.sh");
        assert_eq!(errors(&report).contains(&"heads-tp"), has_wrong_heads, "{model}: {report:#}");
        assert_eq!(report["skipped"].to_string().contains("heads-tp"), !has_wrong_heads, "{model}");
    }
}

#[test]
fn a_missing_base_a_cycle_and_a_runaway_template_are_refused_by_name() {
    let doubling: String = (0..40).map(|n| format!("k{n}: ${{k{0}}}${{k{0}}}\n", n + 1)).collect();
    for (text, words) in [
        ("defaults: gone.yaml\npolicy: {}\n".to_owned(), "gone.yaml, which is not here"),
        ("defaults: job.yaml\npolicy: {}\n".to_owned(), "job.yaml, which leads back to it"),
        (
            "cluster: {}\npolicy: {a: '${policy.b}', b: '${policy.a}'}\n".to_owned(),
            "in job.yaml refers to itself",
        ),
        (
            format!("cluster: {{}}\npolicy: {{}}\n{doubling}k40: text\n"),
            "in job.yaml has references that expand past",
        ),
    ] {
        let outcome = run_in(folder(&[("job.yaml", &text)]), "check job.yaml");
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn a_value_that_is_not_known_causes_no_error() {
    let script = format!(
        "{PPO} model_engine=megatron actor_rollout_ref.actor.megatron.dtype=$(cat dtype) $(cat more)\n"
    );
    assert_eq!(check_script(&script, "")["valid"], Value::Null);
}

#[test]
fn a_comment_ends_at_a_lone_carriage_return() {
    let text = include_str!("../../../scenarios/front-ends/axolotl.yml").replace('\n', "\r");
    let document = json_in(folder(&[("job.yml", &text)]), "check job.yml --gpus 8");
    assert_eq!(errors(&document), ["recompute-conflict"]);
}

#[test]
fn a_probe_of_the_machine_is_settled_by_the_variable_that_keeps_its_answer() {
    let script = format!(
        "DEVICE=$(python3 -c 'import torch_npu' && echo npu || echo gpu)\nMORE=(trainer.device=npu)\n\
         if [ $DEVICE = gpu ]; then MORE=(a.b=1 c=2); fi\n{PPO} \"${{MORE[@]}}\" actor_rollout_ref.model.path=Qwen/Qwen3-8B \
         actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4\n"
    );
    let open = check_script(&script, "")["undecided"].clone();
    assert_eq!(open.as_array().unwrap().len(), 1, "{open:#}");
    assert_eq!(open[0]["flag"], "--env DEVICE=VALUE");
    assert_eq!(check_script(&script, "--env DEVICE=gpu")["valid"], true);
}

#[test]
fn an_array_that_is_not_known_may_hold_the_models_flags() {
    let script = "read -ra MODEL <<< \"$(python3 shape.py)\"\n\
        python3 train.py --actor-num-nodes 1 --colocate ${MODEL[@]} --expert-model-parallel-size 4\n";
    assert_eq!(check_script(script, "")["valid"], Value::Null);
}

#[test]
fn a_worker_that_sleeps_for_ever_does_not_hide_the_job() {
    let script = format!(
        "if [ $(hostname) = head ]; then {PPO} actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4\n\
         else while true; do sleep 60; done; fi\n"
    );
    assert_eq!(check_script(&script, "")["layout"]["gpus"], 8);
}

#[test]
fn an_image_in_the_configuration_gives_the_release() {
    let config = "cluster: {gpus_per_node: 8}\npolicy:\n  train_micro_batch_size: 1\n  train_global_batch_size: 8\n  \
        max_total_sequence_length: 1024\n  sequence_packing: {enabled: true, train_mb_tokens: 1024}\n  \
        megatron_cfg: {enabled: true, context_parallel_size: 2}\n";
    let check = |config: &str| json_in(folder(&[("sft.yaml", config)]), "check sft.yaml");
    let newest = check(config);
    assert_eq!(errors(&newest), ["packing-conflict"]);
    assert!(newest["findings"][0]["notes"].to_string().contains("no error in NeMo RL 0.4"), "{newest:#}");
    let pinned = check(&format!("{config}run: {{container: nvidia/nemo-rl:v0.5.0.nemotron}}\n"));
    assert_eq!((&pinned["framework"], &pinned["valid"]), (&json!("nemo-rl@0.5.0"), &json!(true)));
}

#[test]
fn a_python_whose_folder_is_unknown_still_starts_its_module() {
    let script = PPO.replace("python3", "\"${BIN}python\"");
    assert_eq!(errors(&check_script(&script, "")), ["batch-keys"]);
}

#[test]
fn older_verl_lets_the_last_micro_batch_on_megatron_be_short() {
    // Each of the 8 replicas has 1 or 6 sequences.
    for (batch, micro_batch, microbatches) in [(8, 1, 1), (48, 4, 2)] {
        let script = format!(
            "{PPO} --config-name=ppo_megatron_trainer actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4 \
             actor_rollout_ref.actor.ppo_mini_batch_size={batch} data.train_batch_size=96\n"
        );
        let report = check_script(&script, "--framework verl@0.5");
        assert!(errors(&report).is_empty(), "{report:#}");
        let sizes = ["global_batch", "micro_batch", "microbatches"].map(|key| report["layout"][key].clone());
        assert_eq!(sizes, [batch, micro_batch, microbatches]);
        for release in ["0.3", "0.9"] {
            let report = check_script(&script, &format!("--framework verl@{release}"));
            assert_eq!(errors(&report), ["batch-divisible"], "{release}");
        }
    }
}

#[test]
fn a_packed_batch_is_reported_as_it_is_written() {
    let script = format!(
        "{PPO} --config-name=ppo_megatron_trainer actor_rollout_ref.actor.ppo_mini_batch_size=56 \
         actor_rollout_ref.actor.use_dynamic_bsz=true actor_rollout_ref.actor.ppo_max_token_len_per_gpu=2048\n"
    );
    let report = check_script(&script, "--framework verl@0.5 --micro-batch 3");
    assert_eq!(report["layout"]["global_batch"], 56, "{report:#}");
}
