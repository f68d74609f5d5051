//! Fixes and plans in a front end's words.

use serde_json::json;

use super::{PPO, SLIME, check_script, texts};
use crate::support::{errors, folder, json_in, run_in};

#[test]
fn a_schedule_is_written_by_the_front_ends_name_for_it() {
    let report = crate::support::json("check scenarios/front-ends/nanotron.yaml");
    assert!(report["findings"][0]["fixes"].to_string().contains("pp_engine: afab"), "{report:#}");
}

#[test]
fn a_fix_adds_a_number_as_a_number() {
    let script = "python3 -m verl.trainer.main_ppo actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1\n";
    let files = folder(&[("run.sh", script)]);
    assert_eq!(run_in(files.path(), "check run.sh --fix").status, 0);
    assert!(texts(files.path())[0].contains("rollout.log_prob_micro_batch_size_per_gpu=1"));
}

#[test]
fn a_plan_uses_only_what_the_front_end_can_run() {
    let slime = include_str!("../../../scenarios/front-ends/slime.sh");
    let plan =
        json_in(folder(&[("run.sh", slime)]), "plan run.sh --gpu h200 --cp 1 --chunks 1 --micro-batch 1");
    assert!(
        plan["candidates"].as_array().unwrap().iter().all(|layout| layout["zero_stage"] == 1),
        "{plan:#}"
    );

    let swift = "NPROC_PER_NODE=8 megatron sft --model Qwen/Qwen3-30B-A3B --max_length 4096 \
        --pipeline_model_parallel_size 2 --expert_model_parallel_size 4 --virtual_pipeline_model_parallel_size 2";
    assert_eq!(errors(&check_script(swift, "")), [""; 0]);
    let overlapped = format!("{swift} --overlap_moe_expert_parallel_comm true");
    assert_eq!(errors(&check_script(&overlapped, "")), ["ep-overlap"]);
    let plan = json_in(
        folder(&[("run.sh", swift)]),
        "plan run.sh --gpu h200 --tp 1 --cp 1 --pp 2 --ep 4 --chunks 2",
    );
    assert!(
        plan["valid"] == true && !plan["candidates"].to_string().contains("interleaved-overlap"),
        "{plan:#}"
    );
}

#[test]
fn a_plan_sets_the_budget_of_tokens_for_its_own_cp() {
    let files = folder(&[("run.sh", &format!("{SLIME} --use-dynamic-batch-size --max-tokens-per-gpu 8192"))]);
    let plan = "plan run.sh --gpu h100 --tp 1 --pp 1 --cp 4 --micro-batch 1 --apply 1";
    assert_eq!(run_in(files.path(), plan).status, 0);
    assert!(texts(files.path())[0].contains("--max-tokens-per-gpu 2048"));
}

#[test]
fn a_plan_keeps_the_offload_of_a_script() {
    let script = format!("{SLIME} --optimizer-cpu-offload --use-precision-aware-optimizer");
    let plan = json_in(folder(&[("run.sh", &script)]), "plan run.sh --gpu h100 --tp 1 --pp 1 --cp 1");
    assert_eq!((&plan["candidates"][0]["offload"], &plan["rejected"]), (&json!("optimizer"), &json!([])));
}

#[test]
fn a_plan_that_accumulates_writes_down_the_batch_that_was_implied() {
    let config =
        "model: Qwen/Qwen3-0.6B\ntrain_dataset: d.yaml\nmicro_batch_size: 2\ndist_config: {name: fsdp2}\n";
    let files = folder(&[("sft.yaml", config)]);
    assert_eq!(run_in(files.path(), "plan sft.yaml --gpus 8 --gpu h100 --micro-batch 1 --apply 1").status, 0);
    assert!(texts(files.path())[0].contains("global_batch_size: 16"));
}

#[test]
fn a_plan_gives_a_pipeline_to_a_job_that_has_none() {
    let config = "recipe: TrainFinetuneRecipeForNextTokenPrediction\nmodel: {pretrained_model_name_or_path: Qwen/Qwen3-8B}\n\
        step_scheduler:\n  global_batch_size: 64\n  local_batch_size: 4\ndistributed:\n  pp_size: 1\n";
    let (files, job) = (folder(&[("sft.yaml", config)]), "sft.yaml --gpus 8 --gpu h200 --seq 2048");
    let plan = format!("plan {job} --pp 2 --tp 1 --cp 1 --micro-batch 2 --schedule 1f1b --apply 1");
    assert_eq!(run_in(files.path(), &plan).status, 0);
    let layout = &json_in(files, &format!("check {job}"))["layout"];
    assert_eq!([&layout["pp"], &layout["micro_batch"], &layout["microbatches"]], [2, 2, 8]);
}

#[test]
fn a_plan_leaves_a_base_alone_and_names_the_variables_to_export() {
    let base = "modules:\n  pre_trainer:\n    framework: megatron\n    overrides:\n      num_layers: 8\n      \
        hidden_size: 1024\n      num_attention_heads: 8\n      vocab_size: 32000\n      seq_length: 2048\n      \
        max_position_embeddings: 2048\n      bf16: true\n      recompute_num_layers: null\n";
    let own = "extends: [base.yaml]\nmodules:\n  pre_trainer:\n    overrides:\n      micro_batch_size: 1\n      \
        global_batch_size: 32\n      recompute_granularity: full\n      recompute_method: block\n      \
        recompute_num_layers: 4\n";
    let files = folder(&[("base.yaml", base), ("job.yaml", own)]);
    let ran = run_in(files.path(), "plan job.yaml --gpus 8 --gpu h100 --tp 2 --pp 1 --cp 1 --apply 1");
    assert!(ran.status == 0 && ran.stdout.contains("export CUDA_DEVICE_MAX_CONNECTIONS=1"), "{}", ran.stderr);
    let texts = texts(files.path());
    assert!(texts[0] == base && texts[1].contains("tensor_model_parallel_size: 2"), "{texts:?}");
}

#[test]
fn verl_takes_its_chunks_from_its_own_key() {
    let section = "actor_rollout_ref.actor.megatron";
    let job = format!(
        "{PPO} model_engine=megatron actor_rollout_ref.model.path=Qwen/Qwen3-1.7B \
         algorithm.adv_estimator=grpo \
         actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=2 {section}.pipeline_model_parallel_size=2"
    );
    let laid_out =
        format!("{job} +{section}.override_transformer_config.pipeline_model_parallel_layout='E|(tt|)*14L'");
    for (chunks, expected) in
        [("null", &["parallel-conflict"][..]), ("2", &["parallel-conflict"]), ("8", &[])]
    {
        let script = format!("{laid_out} {section}.virtual_pipeline_model_parallel_size={chunks}");
        assert_eq!(errors(&check_script(&script, "")), expected, "{chunks}");
    }
    let files = folder(&[("run.sh", &job)]);
    assert_eq!(run_in(files.path(), "plan run.sh --gpu h100 --pp 2 --tp 1 --chunks 7 --apply 1").status, 0);
    assert!(texts(files.path())[0].contains(&format!("{section}.virtual_pipeline_model_parallel_size=7")));
}

#[test]
fn nemo_rl_splits_layers_only_by_the_keys_that_it_reads() {
    let config = "cluster: {gpus_per_node: 8}\npolicy:\n  model_name: Qwen/Qwen3-8B\n  precision: bfloat16\n  \
        train_micro_batch_size: 1\n  \
        train_global_batch_size: 64\n  max_total_sequence_length: 1024\n  megatron_cfg:\n    enabled: true\n    \
        pipeline_model_parallel_size: 4\n";
    let laid_out = format!("{config}    pipeline_model_parallel_layout: Et*8|t*10|t*9|t*8L\n");
    assert_eq!(
        errors(&json_in(folder(&[("sft.yaml", &laid_out)]), "check sft.yaml --layers 35")),
        ["layers-pp"]
    );
    let files = folder(&[("sft.yaml", config)]);
    assert_eq!(run_in(files.path(), "plan sft.yaml --gpu h200 --layers 35 --pp 4 --apply 1").status, 0);
    assert!(texts(files.path())[0].contains("num_layers_in_last_pipeline_stage: 8"));
}
