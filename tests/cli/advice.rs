//! Following a fix or a plan leads to a job that runs.

use serde_json::Value;

use crate::support::json;

/// 69 layers, which 8 stages cannot share evenly, of a model that is far too large for one stage.
const LARGE: &str = "--num-layers 69 --hidden-size 8192 --ffn-hidden-size 28672 --num-attention-heads 64 --swiglu --bf16 \
    --seq-length 2048 --max-position-embeddings 2048 --vocab-size 32000 --micro-batch-size 1 --global-batch-size 64 \
    --tensor-model-parallel-size 4 --pipeline-model-parallel-size 8";

fn fixes(report: &Value) -> Vec<&Value> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|finding| finding["fixes"].as_array().unwrap())
        .collect()
}

#[test]
fn no_fix_trades_an_error_for_a_lack_of_memory() {
    for gpu in ["--gpu h100", ""] {
        let report = json(&format!("check --framework megatron --gpus 32 {gpu} -- {LARGE}"));
        let messages: Vec<&str> = fixes(&report).iter().map(|fix| fix["message"].as_str().unwrap()).collect();
        assert!(!messages.is_empty(), "{report}");
        assert!(
            messages.iter().all(|message| !message.contains("--pipeline-model-parallel-size 1")),
            "{messages:?}"
        );
    }
}

#[test]
fn no_fix_multiplies_the_gpus_absurdly() {
    let mut seen = 0;
    for job in [
        "--model llama3-405b --gpu h100 --gpus 8 --pp 1 --micro-batch 1 --global-batch 1024 --seq 2048",
        "--model llama3-70b --gpu h100 --gpus 8 --pp 1 --micro-batch 1 --global-batch 1024 --seq 2048",
        "--gpus 8 --dp 8 --tp 8 --pp 8 --microbatches 8",
        "--model llama3-70b --gpu h100 --gpus 8 --pp 1 --micro-batch 1 --global-batch 1024 --host-memory-gib 200",
    ] {
        let report = json(&format!("check {job}"));
        for edit in fixes(&report).iter().flat_map(|fix| fix["edits"].as_array().unwrap()) {
            seen += u32::from(edit["key"] == "gpus");
            assert!(edit["key"] != "gpus" || edit["value"].as_u64() <= Some(32), "{job}: {edit}");
        }
    }
    assert!(seen > 0);
}

#[test]
fn a_plan_ranks_first_what_has_memory_to_spare_and_marks_the_rest() {
    let mut tight = 0;
    for job in [
        "llama3-70b --gpus 64 --seq 8192",
        "llama3-8b --gpus 8 --seq 8192",
        "llama3-70b --gpus 32 --seq 4096",
    ] {
        let plan = json(&format!("plan --gpu h100 --global-batch 64 --framework megatron --model {job}"));
        let (last, others) = plan["candidates"].as_array().unwrap().split_last().unwrap();
        let spare = |candidate: &Value| {
            candidate["memory_margin_bytes"].as_f64().unwrap() / plan["usable_bytes"].as_f64().unwrap()
        };
        assert!(
            others.iter().all(|candidate| spare(candidate) >= 0.04 && candidate["close_fit"] == false),
            "{job}"
        );
        let is_tightest = others.iter().all(|candidate| spare(candidate) > spare(last));
        assert!(last["close_fit"] == false || is_tightest, "{job}");
        tight += u32::from(last["close_fit"] == true);
    }
    assert!(tight > 0);
}
