//! Settings whose effect on time and memory is known from the framework's source.

use serde_json::{Value, json};

use crate::support::{errors, folder, json, json_in};

const GIB: f64 = (1u64 << 30) as f64;
const SIMULATE: &str = "simulate --model llama3-8b --gpu b200 --gpus 8";
const ONE_STEP: &str = "--micro-batch-size 1 --global-batch-size 8 --use-distributed-optimizer";

fn megatron(arguments: &str) -> Value {
    json(&format!("{SIMULATE} --framework megatron -- {ONE_STEP} --bf16 {arguments}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn part(report: &Value, name: &str) -> f64 {
    number(&report["memory"]["parts"][name])
}

fn peak(report: &Value) -> f64 {
    report["memory"]["peak_bytes"].as_f64().unwrap_or_else(|| panic!("{report}"))
}

fn has(report: &Value, rule: &str) -> bool {
    report["findings"].as_array().unwrap().iter().any(|finding| finding["rule"] == rule)
}

/// Checks a script that starts `train.py` on 8 GPUs, beside a DeepSpeed configuration.
fn script(before: &str, arguments: &str, config: &Value, flags: &str) -> Value {
    let script = format!("{before}\ntorchrun --nproc_per_node 8 train.py {arguments}\n");
    json_in(
        folder(&[("train.sh", &script), ("ds.json", &config.to_string())]),
        &format!("check train.sh {flags}"),
    )
}

fn trainer(arguments: &str) -> Value {
    let usual = "--per_device_train_batch_size 4 --model_max_length 2048 --fsdp full_shard";
    script("", &format!("{usual} {arguments}"), &Value::Null, "--model llama2-7b --gpu a100-80gb")
}

#[test]
fn a_growing_batch_needs_the_memory_of_its_fullest_step() {
    let ranks = |release: &str, batch: &str| {
        let report = json(&format!(
            "simulate --framework megatron@{release} --model llama3-8b --gpu a100-40gb --gpus 4 -- --bf16 \
             --pipeline-model-parallel-size 4 --micro-batch-size 1 --eval-iters 0 {batch}"
        ));
        let ranks = report["ranks"].as_array().unwrap().iter();
        ranks.map(|rank| rank["peak_memory_bytes"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    let last = ranks("0.20", "--global-batch-size 16");
    assert!(ranks("0.20", "--global-batch-size 1")[0] < last[0]);
    assert_eq!(ranks("0.20", "--step-batch-size-schedule '0:1 1B:16'"), last);
    assert_eq!(ranks("0.20", "--step-batch-size-schedule '0:1 1B:16 2B:2'"), last);
    assert_eq!(ranks("0.16", "--global-batch-size 16 --rampup-batch-size 1 1 99 --train-samples 999"), last);

    // A short last group holds more on the last rank than any whole one.
    let grouped = |batch: &str| {
        let groups =
            "--num-virtual-stages-per-pipeline-rank 2 --microbatch-group-size-per-virtual-pipeline-stage 8";
        ranks("0.20", &format!("{groups} {batch}"))[3]
    };
    assert!(grouped("--global-batch-size 12") > grouped("--global-batch-size 16"));
    assert_eq!(grouped("--step-batch-size-schedule '0:8 1B:12 2B:16'"), grouped("--global-batch-size 12"));
}

#[test]
fn a_batch_that_outgrows_the_gpu_fails_and_gets_fixes_that_hold_to_the_end() {
    let check = |schedule: &str| {
        json(&format!(
            "check --framework megatron --model llama3-8b --gpu h100 --gpus 8 -- --bf16 --micro-batch-size 2 \
             --pipeline-model-parallel-size 8 --step-batch-size-schedule '{schedule}'"
        ))
    };
    assert_eq!(check("0:2")["fits"], true);
    let report = check("0:2 1B:64");
    assert_eq!(errors(&report), ["out-of-memory"]);
    let finding =
        report["findings"].as_array().unwrap().iter().find(|found| found["rule"] == "out-of-memory");
    let fixes = finding.unwrap()["fixes"].to_string();
    assert!(fixes.contains("--recompute-granularity") && !fixes.contains("--global-batch-size"), "{fixes}");
}

#[test]
fn one_stage_recomputes_the_layers_that_it_is_told_to() {
    let full = |method: &str, layers: u32| {
        megatron(&format!(
            "--recompute-granularity full --recompute-method {method} --recompute-num-layers {layers}"
        ))
    };
    let (none, all, half) = (megatron(""), full("uniform", 1), full("block", 16));
    assert_eq!(peak(&full("block", 32)), peak(&all));
    assert_eq!(peak(&full("block", 99)), peak(&all));
    assert!((peak(&half) - peak(&none).midpoint(peak(&all))).abs() < 0.1 * GIB);
    let ratio = |share: f64| {
        json(&format!(
            "{SIMULATE} --framework megatron --pp 1 --micro-batch 1 --global-batch 8 --zero-stage 1 --recompute-ratio {share}"
        ))
    };
    assert_eq!((peak(&ratio(1.0)), peak(&ratio(0.5))), (peak(&all), peak(&half)));

    // One checkpoint for the whole model is rebuilt all at once.
    assert!(peak(&full("uniform", 32)) > peak(&all) + 20.0 * GIB);
    assert_eq!(full("uniform", 32)["step_time_ms"], all["step_time_ms"]);
}

#[test]
fn merak_and_deepspeeds_pipeline_recompute_less_than_they_are_told_to() {
    let step =
        |flags: &str| json(&format!("simulate --pp 1 --microbatches 1 {flags}"))["step_time_ms"].clone();
    assert_eq!(step("--recompute-ratio 0.5"), 3.5);
    assert_eq!(step("--recompute-ratio 0.5 --framework merak"), 3.0);

    let fork = |arguments: &str| {
        peak(&json(&format!(
            "simulate --model llama2-7b --gpu b200 --gpus 2 --zero-stage 0 --framework megatron-deepspeed -- --deepspeed \
             --fp16 --pipeline-model-parallel-size 2 --micro-batch-size 1 --global-batch-size 4 {arguments}"
        )))
    };
    assert_eq!(
        fork("--recompute-granularity full --recompute-method block --recompute-num-layers 16"),
        fork("")
    );
    assert!(fork("--checkpoint-activations") < fork("--checkpoint-activations --checkpoint-num-layers 8"));
}

#[test]
fn a_partial_offload_leaves_the_rest_on_the_gpu() {
    let offload = "--optimizer-cpu-offload --use-precision-aware-optimizer";
    let (none, all) = (megatron("--use-precision-aware-optimizer"), megatron(offload));
    let tenth = megatron(&format!("{offload} --optimizer-offload-fraction 0.1"));
    assert_eq!(part(&all, "optimizer"), 0.0);
    assert!((part(&tenth, "optimizer") / part(&none, "optimizer") - 0.9).abs() < 1e-6);
    assert!(
        (number(&tenth["memory"]["host_bytes"]) / number(&all["memory"]["host_bytes"]) - 0.1).abs() < 1e-6
    );
    assert_eq!(part(&all, "gradients"), part(&none, "gradients"), "Megatron's gradient buffer stays");
    assert_eq!(peak(&megatron("--optimizer-offload-fraction 0.1")), peak(&megatron("")));

    let deepspeed = |offload: Value| {
        let config = json!({"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": true},
            "zero_optimization": {"stage": 3, "offload_optimizer": offload}});
        part(&script("", "--deepspeed_config ds.json", &config, "--model llama2-7b --gpu b200"), "optimizer")
    };
    let kept = deepspeed(json!({"device": "cpu", "ratio": 0.25})) / deepspeed(json!({"device": "none"}));
    assert!((kept - 0.75).abs() < 1e-6);
}

#[test]
fn only_transformer_engines_loss_works_in_place() {
    let with = |release: &str, arguments: &str| {
        json(&format!("{SIMULATE} --framework megatron@{release} -- {ONE_STEP} --bf16 {arguments}"))
    };
    let engine = "--cross-entropy-loss-fusion --cross-entropy-fusion-impl te";
    for (arguments, bytes) in [("", 6.0), ("--cross-entropy-loss-fusion", 10.0), (engine, 2.0)] {
        let each = part(&with("0.16", arguments), "logits") / (8192.0 * 128_256.0);
        assert!((each - bytes).abs() < 0.3, "{arguments}: {each}");
    }
    assert_eq!(errors(&with("0.20", engine)), ["megatron-flag-conflict"]);
}

#[test]
fn the_trainer_checkpoints_under_either_name() {
    let (none, full) = (peak(&trainer("--bf16")), peak(&trainer("--bf16 --gradient_checkpointing")));
    assert!(full < 0.5 * none);
    for on in
        ["--activation_checkpointing", "--activation-checkpointing True", "--activation_checkpointing=1"]
    {
        assert_eq!(peak(&trainer(&format!("--bf16 {on}"))), full, "{on}");
    }
    assert_eq!(peak(&trainer("--bf16 --activation_checkpointing False --gradient_checkpointing True")), none);
    let half = trainer(
        r#"--bf16 --activation_checkpointing --activation_checkpointing_kwargs '{"every_n_layers": 2}'"#,
    );
    assert!((peak(&half) / none.midpoint(full) - 1.0).abs() < 0.02);
    let other =
        r#"--bf16 --gradient_checkpointing --gradient_checkpointing_kwargs '{"use_reentrant": false}'"#;
    assert_eq!(peak(&trainer(other)), full);
    assert_eq!(trainer("--bf16 --activation_checkpointing $SAVE_MEMORY")["fits"], Value::Null);
}

#[test]
fn a_program_with_flags_of_its_own_may_not_have_the_trainers_defaults() {
    let config = json!({"train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 4,
        "zero_optimization": {"stage": 2}, "fp16": {"enabled": true}});
    let check = |arguments: &str, flags: &str| {
        script("", &format!("--deepspeed ds.json --fp16 {arguments}"), &config, flags)
    };
    for parsed_by_the_trainer in ["--output_dir out", "--do_train --data_path data"] {
        assert_eq!(errors(&check(parsed_by_the_trainer, "")), ["trainer-mismatch"; 2]);
    }
    for own in ["--samples-per-replica 2 --passes 4", "--do_train --batch_size 2 --grad_accum 4"] {
        let report = check(own, "");
        assert_eq!((errors(&report), &report["valid"]), (vec![], &Value::Null), "{report}");
    }
    assert_eq!(check("--samples-per-replica 2", "--micro-batch 2 --accum 4")["valid"], true);
    let memory = check("--save-memory", "--micro-batch 2 --accum 4 --model gpt2 --gpu t4");
    assert!(memory["fits"].is_null() && memory["undecided"].to_string().contains("--recompute"), "{memory}");
}

#[test]
fn fp32_uses_the_tensor_cores_only_when_told_to() {
    let tflops = |flags: &str| {
        let report = json(&format!(
            "simulate --model gpt3-1.3b --pp 1 --microbatches 8 --micro-batch 2 --dtype fp32 {flags}"
        ));
        let flops = 6.0 * number(&report["performance"]["parameters"]);
        flops * number(&report["performance"]["tokens_per_second"]) / 1e12
    };
    assert!((12.0..19.5).contains(&tflops("--gpu a100-80gb")));
    assert!((60.0..156.0).contains(&tflops("--gpu a100-80gb --tf32")));

    let step = |before: &str, arguments: &str| {
        let arguments = format!("--per_device_train_batch_size 8 {arguments}");
        let files =
            folder(&[("train.sh", &format!("{before}\ntorchrun --nproc_per_node 8 train.py {arguments}"))]);
        number(&json_in(files, "simulate train.sh --model gpt2 --gpu a100-80gb")["step_time_ms"])
    };
    let (off, on) = (step("", ""), step("", "--tf32 True"));
    assert!(on < 0.5 * off);
    assert_eq!(step("", "--torch_compile"), on);
    assert_eq!(step("", "--torch_compile --tf32 False"), off);
    assert_eq!(step("export TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1", ""), on);
    assert_eq!(step("export NVIDIA_TF32_OVERRIDE=0", "--tf32 True"), off);
    assert_eq!(step("export NVIDIA_TF32_OVERRIDE=1", ""), off);
}

#[test]
fn a_large_job_that_asks_for_no_precision_is_warned() {
    let megatron = |model: &str, arguments: &str| {
        json(&format!("check --framework megatron --model {model} --gpus 8 -- {ONE_STEP} {arguments}"))
    };
    for report in [megatron("llama3-8b", ""), trainer("")] {
        let findings = report["findings"].as_array().unwrap();
        let warning = findings.iter().find(|finding| finding["rule"] == "fp32-by-default").unwrap();
        assert!(
            warning["severity"] == "warning" && warning["fixes"].to_string().contains("--bf16"),
            "{warning}"
        );
    }
    for report in
        [megatron("llama3-8b", "--fp16"), megatron("gpt2", ""), trainer("--tf32"), trainer("--bf16")]
    {
        assert!(!has(&report, "fp32-by-default"), "{report}");
    }
}

#[test]
fn a_gpu_has_the_memory_that_pytorch_reports() {
    for (gpu, gib) in [("t4", 14.56), ("a100-80gb", 79.2), ("h100", 79.2), ("h200", 139.8), ("b200", 178.35)]
    {
        let memory = &json(&format!("simulate --model gpt2 --pp 1 --microbatches 1 --gpu {gpu}"))["memory"];
        assert!((number(&memory["capacity_bytes"]) / GIB - gib).abs() < 1e-6, "{gpu}");
        assert!(number(&memory["usable_bytes"]) / GIB < gib - 0.7, "{gpu}");
    }
}

#[test]
fn opt_projects_a_narrow_embedding() {
    let parameters = |hidden: u32, layers: u32, heads: u32, embedding: u32| {
        let config = json!({"model_type": "opt", "vocab_size": 50272, "max_position_embeddings": 2048, "hidden_size": hidden,
            "ffn_dim": 4 * hidden, "num_hidden_layers": layers, "num_attention_heads": heads, "word_embed_proj_dim": embedding});
        let files = folder(&[("config.json", &config.to_string())]);
        json_in(files, "simulate --model config.json --gpu h100 --pp 1 --microbatches 1")["performance"]["parameters"].clone()
    };
    assert_eq!(parameters(768, 12, 12, 768), 125_239_296);
    // OPT-350M, and the final norm that only its post-norm layers do without.
    assert_eq!(parameters(1024, 24, 16, 512), 331_196_416 + 2 * 1024);
}

#[test]
fn prediction_layers_go_where_the_release_wants_them() {
    let check = |release: &str, layout: &str| {
        json(&format!(
            "check --framework megatron@{release} --model gpt2 --layers 4 --gpus 3 -- --pipeline-model-parallel-size 3 \
             --micro-batch-size 1 --mtp-num-layers 1 --pipeline-model-parallel-layout '{layout}'"
        ))
    };
    let layouts = ["Ett|tt|L", "Ett|tt|mL", "Ett|ttm|L"];
    for (release, runs) in
        [("0.13", [true, false, false]), ("0.15", [false, true, false]), ("0.16", [false, true, true])]
    {
        for (layout, runs) in layouts.into_iter().zip(runs) {
            let report = check(release, layout);
            assert_eq!(errors(&report), if runs { vec![] } else { vec!["layout-mtp"] }, "{release} {layout}");
            assert!(runs || report["findings"][0]["fixes"][0].is_object(), "{report}");
        }
    }
}

#[test]
fn deepspeeds_sequence_parallel_gpus_share_their_samples() {
    let check = |more: Value, arguments: &str, flags: &str| {
        let mut config =
            json!({"train_batch_size": 4, "train_micro_batch_size_per_gpu": 2, "sequence_parallel_size": 4});
        config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        script("", arguments, &config, flags)
    };
    let alone = |more, flags| check(more, "--deepspeed_config ds.json", flags);
    let report = alone(json!({}), "");
    assert_eq!((&report["valid"], &report["layout"]["dp"]), (&json!(true), &json!(2)));
    assert_eq!(errors(&alone(json!({"sequence_parallel_size": 3}), ""))[0], "world-product");
    assert_eq!(errors(&alone(json!({"data_parallel_size": 1}), ""))[0], "world-product");

    // Before 0.17 the key counts only beside data_parallel_size, and a pipeline has groups of its own.
    assert_eq!(alone(json!({}), "--framework deepspeed@0.16.9")["valid"], false);
    assert_eq!(alone(json!({"data_parallel_size": 2}), "--framework deepspeed@0.16.9")["valid"], true);
    assert_eq!(alone(json!({"train_batch_size": 8}), "--pp 2")["layout"]["dp"], 4);

    // The Trainer fills in the batch of all 8 GPUs, which DeepSpeed then refuses.
    let auto = json!({"train_batch_size": "auto", "gradient_accumulation_steps": 1, "zero_optimization": {"stage": 1}});
    assert_eq!(
        errors(&check(auto, "--deepspeed ds.json --per_device_train_batch_size 2", "")),
        ["batch-product"]
    );
}
