//! DeepSpeed configurations, alone and in launch scripts.

use serde_json::{Value, json};

use crate::support::{ROOT, errors, folder, json_in, run_in, transcript};

fn check(config: &str, flags: &str) -> Value {
    json_in(folder(&[("ds.json", config)]), &format!("check ds.json {flags}"))
}

/// The findings as `rule` for an error, `rule?` for a warning and `rule!` for a note.
pub(crate) fn found(document: &Value) -> String {
    let spell = |finding: &Value| {
        let mark = match finding["severity"].as_str().unwrap() {
            "error" => "",
            "warning" => "?",
            _ => "!",
        };
        format!("{}{mark}", finding["rule"].as_str().unwrap())
    };
    document["findings"].as_array().unwrap().iter().map(spell).collect::<Vec<_>>().join(" ")
}

pub(crate) fn fixes(document: &Value) -> Vec<&str> {
    let fixes = document["findings"][0]["fixes"].as_array().unwrap().iter();
    fixes.map(|fix| fix["message"].as_str().unwrap()).collect()
}

pub(crate) fn batches(document: &Value) -> [Option<u64>; 3] {
    ["global_batch", "micro_batch", "microbatches"].map(|name| document["layout"][name].as_u64())
}

fn triple(global: Value, micro: Value, accum: Value) -> String {
    json!({"train_batch_size": global, "train_micro_batch_size_per_gpu": micro, "gradient_accumulation_steps": accum})
        .to_string()
}

#[test]
fn the_batch_triple_is_filled_in_by_dp() {
    for (given, filled) in [
        ([Some(64), Some(2), None], [64, 2, 8]),
        ([Some(64), None, Some(4)], [64, 4, 4]),
        ([None, Some(3), Some(5)], [60, 3, 5]),
        ([Some(64), None, None], [64, 16, 1]),
        ([None, Some(3), None], [12, 3, 1]),
    ] {
        let [global, micro, accum] = given.map(|number: Option<u64>| json!(number));
        let document = check(&triple(global, micro, accum), "--gpus 16 --pp 2 --tp 2");
        assert_eq!((found(&document).as_str(), batches(&document)), ("", filled.map(Some)), "{given:?}");
    }
}

#[test]
fn a_broken_triple_gets_the_rule_that_deepspeed_stops_on() {
    for (given, rule) in [
        (json!([null, null, 4]), "batch-missing"),
        (json!(["8", null, null]), "batch-type"),
        (json!(["auto", "auto", "auto"]), "batch-type"),
        (json!([8, 0, null]), "deepspeed-batch-positive"),
        (json!([8, 4, null]), "deepspeed-batch-positive"),
        (json!([50, null, null]), "batch-product"),
        (json!([64, 2, 4]), "batch-product"),
        (json!([9e18, 4e18, 4e18]), "batch-type"),
        (json!([8e18, 4e18, 4e18]), "batch-product"),
    ] {
        let config = triple(given[0].clone(), given[1].clone(), given[2].clone());
        assert_eq!(found(&check(&config, "--gpus 4 --framework deepspeed")), rule, "{given}");
    }
}

#[test]
fn the_first_fix_keeps_the_global_batch() {
    let document = check(&triple(json!(64), json!(2), json!(4)), "--gpus 4");
    let expected = [
        "\"gradient_accumulation_steps\": 8, which keeps the global batch",
        "\"train_batch_size\": 32",
        "--gpus 8, which keeps the batch sizes",
    ];
    assert_eq!(fixes(&document), expected);
}

#[test]
fn without_a_gpu_count_the_product_is_skipped_unless_no_count_mends_it() {
    let open = check(&triple(json!(64), json!(2), Value::Null), "");
    assert_eq!(
        (&open["skipped"][0]["rule"], &open["skipped"][0]["flag"]),
        (&json!("batch-product"), &json!("--gpus"))
    );
    assert_eq!(errors(&check(&triple(json!(64), json!(3), Value::Null), "")), ["batch-product"]);
}

/// Each line has a release, further members of a configuration, flags, and what is found.
const VERDICTS: &str = r#"
0.20.3 | "fp16": {"enabled": true}, "bfloat16": {"enabled": true} | | fp16-and-bf16
0.16.9 | "fp16": {"enabled": "auto"}, "bf16": {"enabled": "auto"} | | fp16-and-bf16 auto-unfilled?
0.17.1 | "fp16": {"enabled": "auto"}, "bf16": {"enabled": "auto"} | | auto-unfilled?
0.16.9 | "fp16": {"enabled": "false"} | | bare-word?
0.20.3 | "fp16": {"enabled": "maybe"} | | bare-word
0.17.0 | "bf16": {"enabled": true, "loss_scale": 0} | | precision-unknown-key?
0.17.1 | "bf16": {"enabled": true, "loss_scale": 0} | | precision-unknown-key
0.6.1  | "bf16": {"enabled": true} | | bf16-needs-zero
0.20.3 | "bf16": {"enabled": true}, "data_types": {"grad_accum_dtype": "fp32"} | | accum-dtype
0.12.0 | "bf16": {"enabled": true}, "data_types": {"grad_accum_dtype": "fp32"} | |
0.20.3 | "bf16": {"bf16_master_weights_and_grads": true} | | master-weights
0.20.3 | "fp16": {"enabled": true, "min_loss_scale": 0} | | loss-scale-range
0.20.3 | "zero_optimization": {"reduce_bucket_size": "5e8", "overlap_comm": null} | | bad-value
0.20.3 | "zero_optimization": {"stage": null} | | bad-value
0.20.3 | "communication_data_type": "float32" | | bad-value
0.20.3 | "zero_optimization": {"max_reuse_distance": 1, "stage3_max_reuse_distance": 1} | | deprecated-and-new
0.20.3 | "fp16": true | | bad-value
0.20.3 | "gradient_clip": 1, "aio": {"threads": 1} | | unknown-top-key? unknown-top-key?
0.19.7 | "amp": {"enabled": false} | |
0.19.8 | "amp": {"enabled": false} | | removed-key
0.20.3 | "steps_per_print": 1, "steps_per_print": 2 | | duplicate-key
0.8.0  | steps_per_print: 1 | | deepspeed-syntax
0.8.1  | steps_per_print: 1 | | hjson-only?
0.20.3 | "zero_optimization": {"stage": 4} | | zero-stage-range
0.20.3 | "zero_optimization": {"stage": "2"} | --pp 2 | pipe-zero
0.20.3 | "zero_optimization": {"stage": 3} | --pp 1 | pipe-zero
0.20.3 | "zero_optimization": {"stage": "auto"} | --pp 2 | auto-unfilled?
0.20.3 | "zero_optimization": {"stage": 1, "overlap_comm": true} | --pp 2 | pipe-overlap?
0.20.3 | "zero_optimization": {"stage": 2, "overlap_com": true} | | zero-unknown-key
0.6.7  | "zero_optimization": {"stage": 1, "overlap_com": true} | | zero-unknown-key?
0.9.5  | "zero_optimization": {"stage": 1, "zero_quantized_weights": true} | | zero-unknown-key
0.14.5 | "zero_optimization": {"stage": 3, "stage3_prefetch_bucket_size": 15099494.4} | |
0.15.0 | "zero_optimization": {"stage": 3, "stage3_prefetch_bucket_size": 15099494.4} | | int-fraction
0.20.3 | "zero_optimization": {"stage": 3, "offload_param": {"device": "CPU"}} | | offload-device
0.20.3 | "zero_optimization": {"stage": 3, "offload_param": {"device": "nvme"}} | | nvme-path
0.20.3 | "zero_optimization": {"stage": 2, "offload_param": {"device": "cpu"}} | | offload-param-stage?
0.20.3 | "zero_optimization": {"stage": 2, "offload_optimizer": {"device": "nvme"}} | | nvme-stage? offload-client-optimizer!
0.20.3 | "zero_optimization": {"stage": 2, "offload_optimizer": {"ratio": 0.5}} | | offload-ratio
0.20.3 | "zero_optimization": {"cpu_offload": false, "offload_optimizer": {}} | | deprecated-and-new
0.10.2 | "zero_optimization": {"stage": 3} | | empty-param-group!
0.20.3 | "zero_optimization": {"stage": 2} | --lora-rank 8 | empty-param-group!
0.20.3 | "optimizer": {"type": "sgd"} | | optimizer-unknown
0.20.3 | "optimizer": {"type": "SGD"}, "zero_optimization": true | | zero-untested-optimizer
0.20.3 | "optimizer": {"type": "ADAMW", "params": {"max_grad_norm": 1}} | | max-grad-norm
0.20.3 | "optimizer": {"type": "Lamb"}, "fp16": {"enabled": true, "loss_scale": 128} | | lamb-loss-scale
0.16.9 | "optimizer": {"type": "Lamb"}, "bf16": {"enabled": true} | | lamb-loss-scale
0.20.3 | "optimizer": {"type": "Lamb"}, "bf16": {"enabled": true} | |
0.20.3 | "scheduler": {"type": "cosine"} | | scheduler-unknown
0.6.7  | "quantize_training": {"enabled": true} | | moq-needs-fp16
0.6.7  | "quantize_training": {"enabled": true}, "fp16": {"enabled": true} | |
0.7.0  | "quantize_training": {"enabled": true} | | moq-ignored?
0.19.7 | "quantize_training": {"enabled": false} | | removed-key
0.14.0 | "compression_training": {"weight_quantization": {"shared_parameters": {"enabled": true}}} | | moq-needs-fp16
0.20.3 | "pipeline": {"stages": 4} | | pipe-json-ignored?
0.20.3 | "pipeline": {} | --pp 3 | world-product
0.20.3 | "pipeline": {} | --pp 2 --partition-method profile | partition-method
0.20.3 | "pipeline": {} | --pp 4 --layers 3 | empty-stage?
"#;

#[test]
fn each_rule_holds_in_its_releases() {
    for line in VERDICTS.trim().lines() {
        let [release, members, flags, expected] = line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let config = format!("{{\"train_micro_batch_size_per_gpu\": 1, {members}}}");
        let document = check(&config, &format!("--gpus 4 --framework deepspeed@{release} {flags}"));
        assert_eq!(found(&document), expected, "{line}");
    }
}

#[test]
fn a_strange_zero_key_is_an_error_only_for_a_named_release() {
    let config = r#"{"train_batch_size": 8, "zero_optimization": {"a_key_of_next_year": true}}"#;
    assert_eq!(found(&check(config, "")), "zero-unknown-key?");
    assert_eq!(found(&check(config, "--framework deepspeed@0.20.3")), "zero-unknown-key");
}

#[test]
fn the_partitioners_follow_the_release() {
    for (flags, expected) in [
        ("deepspeed --layers 10 --partition-method uniform", [3, 3, 2, 2]),
        ("deepspeed@0.10.0 --layers 10 --partition-method uniform", [2, 2, 2, 4]),
        ("deepspeed@0.12.4 --layers 5", [2, 2, 1, 0]),
        ("deepspeed --layer-weights 3,1,1,1,1,1,1,3", [1, 3, 3, 1]),
        ("deepspeed --layer-weights 3,1,1,1,1,1,1,3 --layers 6", [0, 3, 3, 0]),
        ("deepspeed --layer-weights 0,1,1,1,1,0 --partition-method type:block", [2, 1, 1, 2]),
    ] {
        let document = json_in(ROOT, &format!("check --pp 4 --microbatches 8 --framework {flags}"));
        assert_eq!(document["layout"]["layers_per_stage"], json!(expected), "{flags}");
    }
}

#[test]
fn a_script_names_or_writes_its_configuration() {
    let written = json_in(ROOT, "check scenarios/deepspeed/pipeline.sh --env ZERO_STAGE=1");
    assert_eq!((found(&written).as_str(), batches(&written)), ("", [64, 2, 16].map(Some)));
    let script = "deepspeed --num_gpus 2 train.py --deepspeed_config elsewhere.json --num_stages 2";
    let lost = json_in(folder(&[("a.sh", script)]), "check a.sh");
    assert!(lost["skipped"][0]["needs"].as_str().unwrap().contains("elsewhere.json"), "{lost}");
    let script = "cat > c.json <<END\n{\"train_batch_size\": $(nproc), \"amp\": {}}\nEND\n\
                  deepspeed --num_gpus 7 train.py --deepspeed_config c.json";
    let open = json_in(folder(&[("a.sh", script)]), "check a.sh");
    assert_eq!(
        (found(&open).as_str(), &open["skipped"][0]["rule"]),
        ("removed-key", &json!("batch-product"))
    );
}

#[test]
fn a_missing_brace_hides_no_other_error() {
    let document = check("  \"zero_optimization\": {\"stage\": 1}\n}\n", "--gpus 1");
    assert_eq!(errors(&document), ["deepspeed-syntax", "batch-missing"]);
}

#[test]
fn files_as_editors_save_them_get_deepspeeds_verdict() {
    let clean = "{\n\t\"train_batch_size\": 8\n}\n";
    assert_eq!(found(&check(&clean.replace('\n', "\r\n"), "--gpus 2")), "");
    assert_eq!(found(&check(&format!("\u{feff}{clean}"), "--gpus 2")), "hjson-only?");
    let fenced = check(&format!("```json\n{clean}```\n"), "--gpus 2");
    assert!(fenced["findings"][0]["labels"].to_string().contains("Markdown fence"), "{fenced}");
    let scratch = folder(&[]);
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(scratch.path().join("ds.json"), wide).unwrap();
    let outcome = run_in(&scratch, "check ds.json --gpus 2");
    assert!(outcome.status == 1 && outcome.stdout.contains("UTF-16"), "{outcome:?}");
}

#[test]
fn other_files_and_files_past_a_limit_are_refused() {
    let deep = format!("{{\"train_batch_size\": {}", "[".repeat(100_000));
    let aliases =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let bomb = format!("distributed_type: FSDP\na0: &a0 x\n{}", aliases.collect::<String>());
    for (name, text, cause) in [
        ("deep.json", deep.as_str(), "limit of 64 levels"),
        ("bomb.yaml", &bomb, "aliases"),
        ("package.json", r#"{"name": "viewer"}"#, "is no configuration"),
        ("config.json", r#"{"model_type": "llama"}"#, "--model config.json"),
        ("recipe.yaml", "output_dir: out\ngradient_accumulation_steps: 2\n", "is no configuration"),
    ] {
        let outcome = run_in(folder(&[(name, text)]), &format!("check {name}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{name}: {outcome:?}");
    }
}

#[test]
fn findings_read_well() {
    let lines = [
        "check scenarios/deepspeed/batch.json --gpus 12",
        "check scenarios/deepspeed/pipeline.sh",
        "check scenarios/deepspeed/moq/train.sh --framework deepspeed@0.6.1",
        "check scenarios/deepspeed/moq/train.sh --framework deepspeed@0.14.0",
        "check scenarios/deepspeed/moq/train.sh",
    ];
    insta::assert_snapshot!(lines.map(|line| transcript(ROOT, line)).concat());
}

#[test]
fn a_program_may_borrow_megatrons_name_for_the_stage_count() {
    let command = "deepspeed --num_gpus 2 t.py --deepspeed_config ds.json --pipeline-model-parallel-size 2";
    let config = r#"{"train_batch_size": 8, "zero_optimization": {"stage": 2}}"#;
    let report = json_in(folder(&[("go.sh", command), ("ds.json", config)]), "check go.sh");
    assert_eq!(crate::support::errors(&report), ["pipe-zero"]);
}
