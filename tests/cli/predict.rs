//! Step time and memory from a model and a GPU. No test pins a figure that a fitted constant sets.

use serde_json::{Value, json as value};

use crate::support::{errors, folder, json, json_in, run, run_in};

const LLAMA: &str = "scenarios/predict/llama3-70b.toml";
const ONE_GPU: &str = "--model config.json --gpu h200 --seq 512 --pp 1 --microbatches 1 --micro-batch 1";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_prediction_adds_up() {
    let report = json(&format!("simulate {LLAMA}"));
    let (step, performance) = (number(&report["step_time_ms"]), &report["performance"]);
    let parts: f64 =
        performance["breakdown"].as_array().unwrap().iter().map(|part| number(&part["time_ms"])).sum();
    assert!((parts / step - 1.0).abs() < 1e-4);
    assert!((number(&performance["tokens_per_second"]) * step / (1024.0 * 8192e3) - 1.0).abs() < 1e-6);
    assert!(number(&performance["pipeline_time_ms"]) < step);
    assert!(number(&performance["uncertainty"]) > 0.01);
    assert_eq!(performance["unmeasured"], value!([]));
    for (range, predicted) in
        [("step_time_range_ms", step), ("peak_memory_range_bytes", number(&report["memory"]["peak_bytes"]))]
    {
        assert!(number(&report[range][0]) < predicted && predicted < number(&report[range][1]), "{range}");
    }
    assert!((number(&performance["tflops_per_gpu"]) / number(&performance["mfu"]) - 989.0).abs() < 1.0);
    assert_eq!(report["fits"], true);
    for rank in report["ranks"].as_array().unwrap() {
        let parts: f64 = rank["memory"].as_object().unwrap().values().map(number).sum();
        assert_eq!(parts, number(&rank["peak_memory_bytes"]));
    }
    assert_eq!(report["memory"]["peak_bytes"], report["ranks"][0]["peak_memory_bytes"]);
}

#[test]
fn a_job_that_does_not_fit_still_has_its_figures() {
    let report = json(&format!("simulate {LLAMA} --schedule gpipe"));
    assert_eq!((errors(&report), &report["fits"]), (vec!["out-of-memory"], &value!(false)));
    assert!(number(&report["ranks"][0]["peak_memory_bytes"]) > number(&report["memory"]["capacity_bytes"]));
    assert!(number(&report["step_time_ms"]) > 0.0);
}

#[test]
fn each_fix_for_memory_fits_when_it_is_typed() {
    let job = "--model llama2-13b --gpu a100-40gb --gpus 16 --tp 1 --pp 2 --micro-batch 2 --global-batch 64";
    let outcome = run(&format!("check {job}"));
    assert!(
        outcome.stdout.contains("rank 0 needs") && outcome.stdout.contains("it holds optimizer"),
        "{outcome:?}"
    );
    let fixes: Vec<_> = outcome.stdout.lines().filter_map(|line| line.strip_prefix("  fix: ")).collect();
    assert_eq!(fixes.len(), 3);
    for fix in fixes {
        let flags =
            fix.split(", which").next().unwrap().replace("add ", "").replace(" and ", " ").replace(',', "");
        let report = json(&format!("check {job} {flags}"));
        assert_eq!((&report["valid"], &report["fits"]), (&value!(true), &value!(true)), "{fix}");
        assert_eq!(report["layout"]["global_batch"], 64);
    }
}

#[test]
fn a_close_call_is_a_warning_with_its_margin() {
    let report = json(&format!("check {LLAMA} --gpu-memory-gib 65"));
    let finding = &report["findings"][0];
    assert_eq!((&report["valid"], &finding["rule"]), (&value!(true), &value!("memory-margin")));
    assert!(finding["message"].as_str().unwrap().contains("by only 2.8 GiB"), "{finding}");
}

#[test]
fn stated_times_replace_the_predicted_ones_and_leave_the_memory() {
    let report = json(&format!("simulate {LLAMA} --forward 1"));
    assert_eq!(report["step_time_ms"], 3.0 * (128.0 + 7.0));
    assert_eq!((&report["fits"], &report["performance"]), (&value!(true), &Value::Null));
}

#[test]
fn lora_under_zero_3() {
    let check = |flags: &str| json(&format!("check scenarios/predict/flan-t5-lora.toml {flags}"));
    let report = check("");
    assert_eq!(report["zero_estimate"]["gpu_bytes"], 50_635_380_736_u64);
    let memory = &report["memory"];
    assert_eq!((&memory["largest_micro_batch"], &memory["fewest_gpus"]), (&value!(4), &value!(4)));
    assert_eq!(errors(&check("--micro-batch 5 --global-batch 20")), ["out-of-memory"]);
    assert_eq!(report["findings"][0]["rule"], "memory-margin");
    assert_eq!(errors(&check("--gpus 1")), ["out-of-memory"]);
    assert_eq!(errors(&check("--lora-rank 0")), ["out-of-memory"]);
    let offloaded = "--lora-rank 0 --offload-optimizer --offload-params --host-memory-gib";
    assert_eq!(errors(&check(&format!("{offloaded} 280"))), ["host-memory"]);
    assert_eq!(check(&format!("{offloaded} 281"))["valid"], true);
}

#[test]
fn without_a_micro_batch_the_largest_is_found_and_the_assumption_is_shown() {
    let report = json("check --model llama3-1b --gpu h100 --gpus 8 --pp 1");
    assert!(number(&report["memory"]["largest_micro_batch"]) > 1.0);
    assert!(
        run("check --model llama3-1b --gpu h100 --gpus 8 --pp 1")
            .stdout
            .contains("assumed        --micro-batch 1")
    );
}

#[test]
fn deepspeed_shards_a_bf16_pipelines_optimizer_unasked() {
    let job =
        "check --framework deepspeed --model gpt3-1.3b --gpu h100 --gpus 8 --pp 2 --micro-batch 1 --accum 4";
    let optimizer = |dtype| number(&json(&format!("{job} --dtype {dtype}"))["memory"]["parts"]["optimizer"]);
    assert!((optimizer("fp16") / optimizer("bf16") - 4.0).abs() < 1e-6);
}

#[test]
fn a_gpu_without_the_type_is_an_error() {
    assert!(errors(&json(&format!("check {LLAMA} --gpu a100-80gb --dtype fp8"))).contains(&"gpu-dtype"));
}

#[test]
fn a_config_gives_the_published_count() {
    let configs = [
        (7_615_616_512.0, std::fs::read_to_string("scenarios/predict/config.json").unwrap()),
        (124_439_808.0, value!({"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "n_positions": 1024, "vocab_size": 50257}).to_string()),
        (46_702_792_704.0, value!({"model_type": "mixtral", "num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336,
            "num_attention_heads": 32, "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2,
            "sliding_window": null, "vocab_size": 32000}).to_string()),
        (671_026_404_352.0, value!({"model_type": "deepseek_v3", "num_hidden_layers": 61, "hidden_size": 7168, "intermediate_size": 18432,
            "num_attention_heads": 128, "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
            "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "kv_lora_rank": 512, "q_lora_rank": 1536,
            "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "vocab_size": 129280}).to_string()),
        (247_577_856.0, value!({"model_type": "t5", "num_layers": 12, "d_model": 768, "d_ff": 2048, "d_kv": 64, "num_heads": 12,
            "feed_forward_proj": "gated-gelu", "tie_word_embeddings": false, "vocab_size": 32128}).to_string()),
        (6_921_720_704.0, value!({"model_type": "falcon", "num_hidden_layers": 32, "hidden_size": 4544, "num_attention_heads": 71,
            "vocab_size": 65024}).to_string()),
        (9_241_705_984.0, value!({"model_type": "gemma2", "num_hidden_layers": 42, "hidden_size": 3584, "intermediate_size": 14336,
            "num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 256, "vocab_size": 256000}).to_string()),
    ];
    for (published, config) in configs {
        let report = json_in(folder(&[("config.json", &config)]), &format!("simulate {ONE_GPU}"));
        // Some have more or fewer norms than two a layer.
        assert!((number(&report["performance"]["parameters"]) / published - 1.0).abs() < 1e-4, "{config}");
    }
}

#[test]
fn what_cannot_be_modelled_is_named_and_gets_no_guess() {
    let qwen = std::fs::read_to_string("scenarios/predict/config.json").unwrap();
    let changes = [
        ("qwen2", "mamba", "`mamba`"),
        ("model_type", "kind", "`model_type`"),
        ("intermediate_size", "width", "`intermediate_size`"),
        ("num_key_value_heads", "groups", "`num_key_value_heads`"),
        ("3584", "\"wide\"", "`hidden_size`"),
        (&qwen, "", "is empty"),
        ("}", "", "cannot read config.json"),
    ];
    for (from, to, named) in changes {
        let outcome =
            run_in(folder(&[("config.json", &qwen.replace(from, to))]), &format!("simulate {ONE_GPU}"));
        assert!(
            outcome.status == 2 && (outcome.stdout.clone() + &outcome.stderr).contains(named),
            "{outcome:?}"
        );
    }
}

#[test]
fn absurd_sizes_end_with_a_message() {
    let sizes = ["seq", "hidden", "layers", "vocab", "micro-batch"].map(|key| format!("--{key} 2000000000"));
    let rates = ["gpu-tflops", "network-gbps", "gpu-memory-gib"].map(|key| format!("--{key} 1e-12"));
    for flag in sizes.iter().chain(&rates) {
        let outcome =
            run(&format!("simulate --model llama3-8b --gpu h100 --gpus 16 --pp 2 --microbatches 4 {flag}"));
        assert!(outcome.status > 0 && (outcome.stdout + &outcome.stderr).contains("error"), "{flag}");
    }
}

#[test]
fn the_presets_are_listed() {
    let find = |verb: &str, name: &str| {
        let list: Value = serde_json::from_str(&run(&format!("{verb} --format json")).stdout).unwrap();
        assert!(run(verb).stdout.contains(name));
        list[verb].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap().clone()
    };
    assert_eq!(find("models", "llama3-8b")["parameters"], 8_030_261_248_u64);
    assert_eq!(number(&find("gpus", "h100")["gpu_tflops"]), 989.0);
}

#[test]
fn a_miss_within_the_range_leaves_the_fit_open() {
    let low = number(&json(&format!("check {LLAMA}"))["peak_memory_range_bytes"][0]);
    let with_usable = |usable: f64| {
        json(&format!("check {LLAMA} --gpu-memory-gib {}", usable * 1.03 / f64::from(1 << 30) + 0.7))
    };
    let (near, far) = (with_usable(1.002 * low), with_usable(0.998 * low));
    assert_eq!((&near["valid"], &near["fits"]), (&value!(null), &value!(null)));
    assert!(near["findings"][0]["message"].as_str().unwrap().contains("over by"), "{near}");
    assert_eq!((errors(&far), &far["fits"]), (vec!["out-of-memory"], &value!(false)));
}

#[test]
fn a_job_that_fits_on_one_gpu_needs_no_more() {
    let report =
        json("check --model llama3-1b --gpu h100 --gpus 1 --micro-batch 1 --global-batch 4 --seq 2048");
    assert_eq!(report["memory"]["fewest_gpus"], 1);
}

#[test]
fn experts_need_gpus_to_spread_over() {
    let job = "check --pp 4 --microbatches 8 --micro-batch 1 --model mixtral-8x7b --gpu h100 --ep 8";
    for framework in ["", "--framework pytorch", "--framework deepspeed"] {
        let report = json(&format!("{job} --gpus 4 {framework}"));
        assert_eq!((errors(&report), &report["fits"]), (vec!["ep-gpus"], &Value::Null));
        assert!(!errors(&json(&format!("{job} --gpus 32 {framework}"))).contains(&"ep-gpus"));
    }
}
