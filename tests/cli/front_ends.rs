//! Front ends that have a spelling of their own for an engine's settings.

use std::path::Path;

use serde_json::{Value, json};

use crate::manual::copy_of_examples;
use crate::scenarios::files_under;
use crate::support::{errors, folder, json_in, run_in};

/// Each example's arguments, its framework, its one error, and what `--fix` writes into its first file.
const EXAMPLES: [(&str, &str, &str, &str); 13] = [
    ("swift.sh", "ms-swift", "layers-pp", "--decoder_first_pipeline_num_layers 3"),
    ("verl.sh", "verl", "rollout-gpus", "GEN_TP=8"),
    ("slime.sh", "slime", "world-divisible", "--tensor-model-parallel-size 1"),
    ("nemo-rl/grpo.yaml", "nemo-rl", "rollout-batch", "\n  train_global_batch_size: 256"),
    ("bridge/train.sh", "megatron-bridge", "batch-divisible", " train.micro_batch_size=1"),
    ("primus/pretrain.yaml --gpus 8", "primus", "layers-pp", "\n      decoder_last_pipeline_num_layers: 7"),
    ("pai.sh", "megatron", "layers-pp", "--decoder-"),
    ("automodel.yaml --gpus 8", "nemo-automodel", "1f1b-microbatches", "local_batch_size: 4"),
    ("gpt-neox/model.yml gpt-neox/cluster.yml", "gpt-neox", "pipe-zero", "stage: 1"),
    ("nanotron.yaml", "nanotron", "nanotron-warmup", "batch_accumulation_per_replica: 3"),
    ("llama-factory.yaml --gpus 8", "llama-factory", "adapter-conflict", "finetuning_type: lora"),
    ("axolotl.yml --gpus 8", "axolotl", "recompute-conflict", "gradient_checkpointing: true"),
    ("trl.sh", "trl", "rollout-batch", "--num_generations 4"),
];

fn texts(folder: &Path) -> Vec<String> {
    files_under(folder).iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn each_example_is_checked_fixed_simulated_and_planned_in_its_own_words() {
    let scratch = copy_of_examples();
    let here = scratch.path().join("scenarios/front-ends");
    for (job, framework, rule, written) in EXAMPLES {
        let report = json_in(&here, &format!("check {job}"));
        assert_eq!(errors(&report), [rule], "{job}");
        assert!(report["framework"].as_str().unwrap().starts_with(&format!("{framework}@")), "{job}");

        let before = texts(&here);
        assert_eq!(run_in(&here, &format!("check {job} --fix")).status, 0, "{job}");
        let own = std::fs::read_to_string(here.join(job.split(' ').next().unwrap())).unwrap();
        assert!(own.contains(written), "{own}");
        let changed = before.iter().zip(texts(&here)).filter(|(old, new)| *old != new).count();
        assert_eq!(changed, 1, "{job} changed a base");

        let step = |verb: &str| json_in(&here, &format!("{verb} {job} --gpu h200"));
        assert!(step("simulate")["step_time_ms"].as_f64() > Some(0.0), "{job}");
        let compared = step("compare");
        let rows = compared["results"].as_array().unwrap().iter().filter(|row| row["valid"] == true);
        let schedules: Vec<_> = rows.map(|row| row["schedule"].as_str().unwrap()).collect();
        assert!(!schedules.is_empty() && !schedules[1..].contains(&schedules[0]), "{job}: {schedules:?}");
        let outcome = run_in(
            &here,
            &format!("plan {job} --gpu h200 --tp 1 --cp 1 --chunks 1 --micro-batch 1 --apply 1"),
        );
        assert_eq!(outcome.status, 0, "{job}: {outcome:?}");
        assert!(errors(&step("check")).is_empty(), "{job}");
    }
}

const SLIME: &str = "python3 train.py --actor-num-nodes 1 --colocate --num-layers 8 --hidden-size 1024 \
    --num-attention-heads 8 --vocab-size 32000 --bf16 --rollout-batch-size 32 --global-batch-size 32 \
    --rollout-max-context-len 8192";
const PPO: &str =
    "python3 -m verl.trainer.main_ppo actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=4";

fn check_script(script: &str, flags: &str) -> Value {
    json_in(folder(&[("run.sh", script)]), &format!("check run.sh {flags}"))
}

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
fn a_schedule_is_written_by_the_front_ends_name_for_it() {
    let report = crate::support::json("check scenarios/front-ends/nanotron.yaml");
    assert!(report["findings"][0]["fixes"].to_string().contains("pp_engine: afab"), "{report:#}");
}

#[test]
fn a_comment_ends_at_a_lone_carriage_return() {
    let text = include_str!("../../scenarios/front-ends/axolotl.yml").replace('\n', "\r");
    let document =
        crate::support::json_in(crate::support::folder(&[("job.yml", &text)]), "check job.yml --gpus 8");
    assert_eq!(crate::support::errors(&document), ["recompute-conflict"]);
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
fn real_lengths_are_packed_up_to_the_budget_of_tokens() {
    let script = include_str!("../../scenarios/front-ends/verl.sh").replace("GEN_TP=16", "GEN_TP=8");
    let step_ms = |length: &str| {
        let files = folder(&[("run.sh", &script), ("lengths.txt", &length.repeat(4096))]);
        let report = json_in(files, "simulate run.sh --gpu h200 --seq-lengths lengths.txt");
        report["step_time_ms"].as_f64().unwrap_or_else(|| panic!("{report:#}"))
    };
    let ratio = step_ms("2048\n") / step_ms("1024\n");
    assert!((1.5..2.5).contains(&ratio), "{ratio}");
}

#[test]
fn a_fix_adds_a_number_as_a_number() {
    let script = "python3 -m verl.trainer.main_ppo actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1\n";
    let files = folder(&[("run.sh", script)]);
    assert_eq!(run_in(files.path(), "check run.sh --fix").status, 0);
    assert!(texts(files.path())[0].contains("rollout.log_prob_micro_batch_size_per_gpu=1"));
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
fn a_plan_uses_only_what_the_front_end_can_run() {
    let slime = include_str!("../../scenarios/front-ends/slime.sh");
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
fn automodel_holds_its_state_as_its_file_says() {
    let parts = |model: &str, more: &str| {
        let config = format!(
            "step_scheduler: {{global_batch_size: 64}}
dataset: {{seq_len: 2048}}
\
             model: {{pretrained_model_name_or_path: Qwen/Qwen3-8B, {model}}}
{more}
"
        );
        let report = json_in(folder(&[("sft.yaml", &config)]), "check sft.yaml --gpus 8 --gpu b300");
        let each = |part: &str| {
            report["memory"]["parts"][part].as_f64().unwrap() / report["parameters"].as_f64().unwrap()
        };
        ["weights", "gradients", "optimizer"].map(|part| (8.0 * each(part)).round())
    };
    assert_eq!(parts("", ""), [2.0, 32.0, 4.0]);
    let sharded = |more: &str| {
        format!(
            "distributed: {{defer_fsdp_grad_sync: false, {more}}}
"
        )
    };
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
