//! Status 0 means that every question was answered with yes, 1 that an error is certain, and 2 that neither holds.

use serde_json::{Value, json as value};

use crate::support::{LLAMA_ARGS, errors, folder, json, json_in, run_in, transcript};

fn launch(launcher: &str, arguments: &str) -> String {
    format!(
        "torchrun {launcher} pretrain_gpt.py {LLAMA_ARGS} --num-layers 32 --global-batch-size 48 {arguments}\n"
    )
}

fn check(script: &str, flags: &str) -> Value {
    json_in(folder(&[("t.sh", script)]), &format!("check t.sh {flags}"))
}

#[test]
fn a_peak_above_the_usable_memory_never_fits() {
    let job = "simulate --model llama3-70b --gpu h100 --gpus 64 --tp 8 --pp 8 --microbatches 32 --seq 8192";
    let mut verdicts = vec![];
    for gib in 60..120 {
        let report = json(&format!("{job} --gpu-memory-gib {gib}"));
        let is_over = report["memory"]["peak_bytes"].as_u64() > report["memory"]["usable_bytes"].as_u64();
        assert_eq!(report["fits"] == true, !is_over, "{gib}");
        assert_eq!(report["valid"], report["fits"], "{gib}");
        verdicts.push(report["fits"].as_bool());
    }
    verdicts.dedup();
    assert_eq!(verdicts, [Some(false), None, Some(true)]);
}

#[test]
fn a_named_gpu_asks_whether_the_job_fits() {
    let config =
        r#"{"model_type": "novel", "num_hidden_layers": 78, "hidden_size": 6144, "num_attention_heads": 64}"#;
    let files = folder(&[("config.json", config)]);
    let job = "check --model config.json --gpus 1 --pp 1 --micro-batch 1 --microbatches 1 --seq 512";
    assert_eq!(json_in(&files, job)["valid"], true);
    let report = json_in(&files, &format!("{job} --gpu h100"));
    assert_eq!((&report["valid"], &report["fits"]), (&Value::Null, &Value::Null));
    assert!(report["undecided"][0]["reason"].as_str().unwrap().contains("novel"), "{report}");
    assert_eq!(json("check --pp 4 --microbatches 8 --gpu h100")["undecided"][0]["question"], "fits");
}

#[test]
fn a_launch_needs_its_gpu_count_and_says_which_would_do() {
    let script = launch("--nnodes $N --nproc_per_node 8", "--pipeline-model-parallel-size 4");
    let report = check(&script, "");
    assert_eq!((&report["valid"], &report["undecided"][0]["flag"]), (&Value::Null, &value!("--gpus")));
    assert_eq!(
        report["would_run_on"],
        value!({"counts": [4, 8, 12, 16, 24, 32, 48, 64, 96, 192], "complete": true})
    );
    assert_eq!(check(&script, "--env N=3")["valid"], true);
    assert_eq!(errors(&check(&script, "--env N=5")), ["batch-divisible"]);
    insta::assert_snapshot!(transcript(folder(&[("t.sh", &script)]), "check t.sh"));
}

#[test]
fn one_certain_error_is_enough_whatever_is_unknown() {
    let report = check(&launch("--nnodes $N --nproc_per_node 8", "--pipeline-model-parallel-size 5"), "");
    assert_eq!((&report["valid"], &report["undecided"]), (&value!(false), &value!([])));
}

#[test]
fn a_value_that_a_check_needs_and_the_script_computes_leaves_the_start_open() {
    for flag in ["--global-batch-size", "--pipeline-model-parallel-size", "--num-layers"] {
        let script = launch("--nproc_per_node 8", &format!("--pipeline-model-parallel-size 4 {flag} $X"));
        assert_eq!(check(&script, "")["valid"], Value::Null, "{flag}");
    }
    assert_eq!(check(&launch("--nproc_per_node 8", "--lr $X --data-path $DATA"), "")["valid"], true);
    let without_file = "deepspeed --num_gpus 8 train.py --deepspeed_config gone.json";
    assert_eq!(check(without_file, "")["valid"], Value::Null);
}

#[test]
fn flags_and_fragments_ask_only_about_what_they_state() {
    assert_eq!(json(&format!("check --framework megatron -- {LLAMA_ARGS} --num-layers 32"))["valid"], true);
    let files = folder(&[("ds.json", r#"{"train_batch_size": 16, "bf16": {"enabled": true}}"#)]);
    assert_eq!(json_in(files, "check ds.json")["valid"], true);
}

#[test]
fn every_job_of_a_script_is_judged() {
    let sweep = |sizes: &str| {
        let job = launch("--nproc_per_node 8 --nnodes 3", "--pipeline-model-parallel-size $PP");
        format!("for PP in {sizes}; do\n{job}done\n")
    };
    let report = check(&sweep("2 4 5"), "");
    let verdicts: Vec<_> =
        report["jobs"].as_array().unwrap().iter().map(|job| job["valid"].as_bool()).collect();
    assert_eq!((&report["valid"], verdicts), (&value!(false), vec![Some(true), Some(true), Some(false)]));
    assert!(report["findings"][0]["notes"].to_string().contains("in job 3 of"), "{report}");
    assert_eq!(check(&sweep("2 4 5"), "--launch 2")["valid"], true);
    assert_eq!(check(&sweep("2 4"), "")["valid"], true);
    assert_eq!(run_in(folder(&[("t.sh", &sweep("2 5"))]), "simulate t.sh").status, 1);
}

#[test]
fn an_error_in_a_branch_that_may_not_be_taken_is_not_certain() {
    let branches = |sizes: [u32; 2]| {
        let [one, other] =
            sizes.map(|pp| launch("--nproc_per_node 8", &format!("--pipeline-model-parallel-size {pp}")));
        check(&format!("if [ \"$(hostname)\" = a ]; then\n{one}else\n{other}fi\n"), "")["valid"].as_bool()
    };
    assert_eq!([[2, 4], [2, 5], [3, 5]].map(branches), [Some(true), None, Some(false)]);
}

#[test]
fn crlf_and_a_missing_backslash_are_errors_and_the_rest_is_still_checked() {
    let script = launch("--nproc_per_node 8", "--pipeline-model-parallel-size 5");
    assert_eq!(
        errors(&check(&script.replace('\n', "\r\n"), ""))[..2],
        ["script-line-ends", "world-divisible"]
    );
    assert_eq!(
        errors(&check(&format!("{script}  --lr 1\n"), ""))[..2],
        ["script-cut-command", "world-divisible"]
    );
}

#[test]
fn a_configuration_that_is_not_utf_8_is_an_error() {
    let files = folder(&[]);
    std::fs::write(files.path().join("ds.json"), b"{\"train_batch_size\": 8, \"_note\": \"caf\xe9\"}")
        .unwrap();
    let report = json_in(&files, "check ds.json --gpus 8");
    assert_eq!(errors(&report), ["deepspeed-syntax"]);
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("not UTF-8"));
}

#[test]
fn a_lone_json_with_auto_is_the_trainers() {
    let config = r#"{"train_batch_size": "auto", "train_micro_batch_size_per_gpu": "auto", "gradient_clipping": "auto",
        "gradient_accumulation_steps": "auto", "bf16": {"enabled": "auto"}, "fp16": {"enabled": "auto"},
        "optimizer": {"type": "AdamW", "params": {"lr": "auto", "betas": "auto", "eps": "auto", "weight_decay": "auto"}},
        "scheduler": {"type": "WarmupLR", "params": {"warmup_min_lr": "auto", "warmup_max_lr": "auto", "warmup_num_steps": "auto"}},
        "zero_optimization": {"stage": 3, "reduce_bucket_size": "auto"}}"#;
    let files = folder(&[("ds.json", config), ("bad.json", &config.replace("\"stage\": 3", "\"stage\": 7"))]);
    assert_eq!(json_in(&files, "check ds.json")["valid"], true);
    assert_eq!(json_in(&files, "check bad.json")["valid"], false);
    assert_eq!(json_in(&files, "check ds.json --framework deepspeed --gpus 8")["valid"], false);
}

#[test]
fn a_precision_that_the_gpu_lacks_is_an_error_without_a_model() {
    let script = "torchrun --nproc_per_node 8 train.py --per_device_train_batch_size 1 --bf16 True";
    for script in [script, &script.replace("--bf16", "--fp16 True --tf32")] {
        assert_eq!(errors(&check(script, "--gpu v100-32gb")), ["gpu-dtype"]);
    }
}

#[test]
fn plan_and_check_assume_one_release() {
    let job = "--framework torchtitan --model llama3-8b --gpu h100 --gpus 8 --global-batch 16 --seq 2048";
    assert_eq!(json(&format!("plan {job}"))["framework"], json(&format!("check {job}"))["framework"]);
}

#[test]
fn a_refusal_is_a_document_too() {
    let report = json("check missing.sh");
    assert!(report["valid"].is_null() && report["refusal"]["message"].to_string().contains("missing.sh"));
}
