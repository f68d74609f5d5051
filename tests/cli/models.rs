//! Models whose layers differ, and GPUs under the names that a cluster prints.

use serde_json::{Value, json};

use crate::support::{folder, json, json_in, run};

fn qwen3_next() -> Value {
    json!({"model_type": "qwen3_next", "hidden_size": 2048, "intermediate_size": 5120, "num_hidden_layers": 48,
        "num_attention_heads": 16, "num_key_value_heads": 2, "head_dim": 256, "vocab_size": 151_936,
        "full_attention_interval": 4, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
        "linear_num_key_heads": 16, "linear_num_value_heads": 32, "num_experts": 512, "num_experts_per_tok": 10,
        "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512, "tie_word_embeddings": false})
}

fn gemma3() -> Value {
    json!({"model_type": "gemma3",
        "text_config": {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240,
            "num_hidden_layers": 34, "sliding_window": 1024},
        "vision_config": {"model_type": "siglip_vision_model", "hidden_size": 1152, "intermediate_size": 4304,
            "num_hidden_layers": 27, "num_attention_heads": 16, "image_size": 896, "patch_size": 14,
            "vision_use_head": false}})
}

fn with_config(config: &Value, line: &str) -> Value {
    json_in(folder(&[("config.json", &config.to_string())]), &format!("{line} --model config.json"))
}

#[test]
fn parameters_are_those_that_transformers_counts() {
    for (config, count) in [(qwen3_next(), 79_674_391_296.0), (gemma3(), 4_300_079_472.0)] {
        let report = with_config(&config, "check --gpus 8 --pp 1 --micro-batch 1 --microbatches 1 --seq 512");
        let counted = report["parameters"].as_f64().unwrap();
        assert!((counted / count - 1.0).abs() < 0.002, "{}: {counted}", config["model_type"]);
    }
}

#[test]
fn a_kind_of_layer_that_is_not_known_gets_no_verdict() {
    let mut config = qwen3_next();
    config["layer_types"] = json!(["full_attention", "hyena"]);
    let report = with_config(&config, "check --gpu h100 --pp 1 --micro-batch 1 --microbatches 1 --seq 512");
    assert_eq!([&report["fits"], &report["valid"], &report["memory"]], [&Value::Null; 3]);
}

#[test]
fn stages_with_as_many_layers_differ_where_their_layers_do() {
    let busy = |mixers: &str| {
        let job = "--model llama3-1b --layers 4 --gpu h100 --seq 32768 --sliding-window 512 --pp 4 --microbatches 4";
        let report = json(&format!("simulate {job} --layer-mixers {mixers}"));
        [1, 2].map(|rank| report["ranks"][rank]["busy_ms"].as_f64().unwrap())
    };
    let ([full, same], [first, windowed]) = (busy("attention"), busy("attention,attention,window"));
    assert_eq!([same, first], [full; 2]);
    assert!(windowed < 0.7 * full, "{windowed} against {full}");
}

#[test]
fn a_gpu_may_be_named_as_nvidia_smi_and_slurm_print_it() {
    let step = |gpu: &str| {
        json(&format!("simulate --model gpt2 --pp 2 --microbatches 2 --gpu '{gpu}'"))["step_time_ms"]
            .as_f64()
            .unwrap()
    };
    for (printed, preset) in [
        ("NVIDIA A100-SXM4-80GB", "a100-80gb"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("gpu:h100:8", "h100"),
        ("AMD Instinct MI355X", "mi355x"),
    ] {
        assert_eq!(step(printed), step(preset), "{printed}");
    }
    assert!(step("NVIDIA H100 PCIe") > step("h100"));
    // It has 40 or 80 GB, and a guess could be a false "fits".
    assert_eq!(run("check --model gpt2 --pp 1 --microbatches 1 --gpu a100").status, 2);
}

#[test]
fn megatrons_fp16_gradients_take_two_bytes_unless_it_is_told_otherwise() {
    let each = |flags: &str| {
        let job = "--micro-batch-size 1 --global-batch-size 16 --seq-length 4096 --use-distributed-optimizer";
        let report = json(&format!(
            "check --framework megatron --model llama2-7b --gpu b200 --gpus 8 -- {job} {flags}"
        ));
        (report["memory"]["parts"]["gradients"].as_f64().unwrap() / report["parameters"].as_f64().unwrap())
            .round()
    };
    assert_eq!(
        ["--fp16", "--fp16 --accumulate-allreduce-grads-in-fp32", "--bf16"].map(each),
        [2.0, 4.0, 4.0]
    );
}
