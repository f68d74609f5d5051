//! Front ends that have a spelling of their own for an engine's settings.

mod costs;
mod edits;
mod reading;

use std::path::Path;

use serde_json::Value;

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

const SLIME: &str = "python3 train.py --actor-num-nodes 1 --colocate --num-layers 8 --hidden-size 1024 \
    --num-attention-heads 8 --vocab-size 32000 --bf16 --rollout-batch-size 32 --global-batch-size 32 \
    --rollout-max-context-len 8192";
const PPO: &str =
    "python3 -m verl.trainer.main_ppo actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=4";

fn check_script(script: &str, flags: &str) -> Value {
    json_in(folder(&[("run.sh", script)]), &format!("check run.sh {flags}"))
}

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
