//! A GPU of its own for each pipeline rank.

use serde_json::Value;

use crate::support::{errors, json, run};

const JOB: &str = "--model llama3-8b --seq 4096 --pp 2 --microbatches 8";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn each_rank_takes_the_time_of_its_own_gpu() {
    let [fast, slow, mixed, twice] = ["h100", "a100-80gb", "h100,a100-80gb", "h100,h100"]
        .map(|gpu| json(&format!("simulate {JOB} --tp 2 --gpu {gpu}")));
    let busy = |document: &Value, rank: usize| number(&document["ranks"][rank]["busy_ms"]);
    // The sends differ, since the two kinds are in different nodes.
    assert!((busy(&mixed, 0) / busy(&fast, 0) - 1.0).abs() < 0.05);
    assert!((busy(&mixed, 1) / busy(&slow, 1) - 1.0).abs() < 0.05);
    assert!(busy(&slow, 1) > 1.5 * busy(&fast, 1));
    assert_eq!(twice["step_time_ms"], fast["step_time_ms"]);
}

#[test]
fn each_rank_is_held_against_its_own_memory_and_types() {
    let job = format!("check {JOB} --tp 2 --layers-per-stage 24,8");
    let (fits, fails) =
        (json(&format!("{job} --gpu h100,a100-40gb")), json(&format!("{job} --gpu a100-40gb,h100")));
    assert_eq!((&fits["fits"], errors(&fails)), (&Value::Bool(true), vec!["out-of-memory"]));
    assert!(fails["findings"][0]["message"].as_str().unwrap().contains("a100-40gb"));
    assert_eq!(errors(&json(&format!("{job} --gpu h100,a100-80gb --dtype fp8"))), ["gpu-dtype"]);
}

#[test]
fn a_list_of_the_wrong_length_is_refused_with_the_right_one() {
    let outcome = run(&format!("simulate {JOB} --gpu h100,h100,a100-80gb"));
    assert!(outcome.status == 2 && outcome.stderr.contains("each pipeline rank: 2"), "{outcome:?}");
}

#[test]
fn a_plan_gives_the_faster_gpu_more_layers() {
    let line =
        "plan --model llama3-8b --seq 4096 --gpus 4 --global-batch 16 --schedule 1f1b --gpu a100-80gb,h100";
    let layout = &json(line)["candidates"][0]["layout"];
    let layers = &layout["layers_per_stage"];
    assert!(layout["pp"] == 2 && number(&layers[1]) > 1.5 * number(&layers[0]), "{layout}");
}

#[test]
fn compare_tries_each_gpu_and_each_mixture() {
    let rows = json(&format!("compare {JOB} --tp 2 --schedule 1f1b --gpu h100,a100-80gb,h100/a100-80gb"));
    let time = |row: usize| number(&rows["results"][row]["step_time_ms"]);
    assert!(time(0) < time(2) && time(2) < time(1));
}
