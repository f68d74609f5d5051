//! What DeepSpeed's own parser and partitioners did.

use std::path::Path;

use pipeplan_frameworks::{Inputs, apply_rules, read};
use pipeplan_job::Key;
use serde_json::{Value, json};

use crate::support::{ROOT, folder, json_in};

fn rows(name: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(Path::new(ROOT).join("../shared/reference/verdicts").join(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs ../shared/reference"]
fn files_parse_as_in_each_release() {
    for row in rows("deepspeed-parse.jsonl") {
        let scratch = folder(&[("ds.json", row["text"].as_str().unwrap())]);
        for (release, result) in row["results"].as_object().unwrap() {
            let inputs = Inputs::default().file(scratch.path().join("ds.json")).set(Key::Gpus, 1_u64);
            let docs = read(&inputs.set(Key::Framework, format!("deepspeed@{release}"))).unwrap();
            let review = apply_rules(&docs).unwrap();
            // The record stops before the first optimizer step, on which this rule's jobs die.
            let parses =
                review.findings.iter().all(|found| !found.is_error() || found.rule == "moq-needs-fp16");
            let is_fp16 = review.job.dtype.get() == Some(pipeplan_job::Dtype::Fp16);
            let recorded = (result["ok"] == true, result["fp16_on"] == true);
            assert_eq!((parses, parses && is_fp16), recorded, "{} in {release}", row["name"]);
        }
    }
}

#[test]
#[ignore = "needs ../shared/reference"]
fn layers_are_cut_as_in_each_release() {
    for row in rows("partition.jsonl") {
        let weights = row["weights"].to_string().replace(['[', ']'], "");
        for (field, release, method) in [
            ("uniform", "0.20.3", "uniform"),
            ("balanced", "0.20.3", "parameters"),
            ("legacy_uniform", "0.8.0", "uniform"),
            ("legacy_balanced", "0.8.0", "parameters"),
        ] {
            let Ok(bounds) = serde_json::from_value::<Vec<u64>>(row[field].clone()) else {
                panic!("{field}: {row}")
            };
            let held: Vec<u64> = bounds.windows(2).map(|pair| pair[1] - pair[0]).collect();
            let line = format!(
                "check --framework deepspeed@{release} --pp {} --microbatches 1 --partition-method {method} --layer-weights {weights}",
                row["parts"]
            );
            assert_eq!(json_in(ROOT, &line)["layout"]["layers_per_stage"], json!(held), "{line}");
        }
    }
}
