//! What a release has promised. The fixtures are never edited, except to add names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{ROOT, hold, json_in, run, run_in};

fn fixtures() -> PathBuf {
    Path::new(ROOT).join("tests/fixtures/format-1")
}

#[test]
fn format_1_files_open_whole() {
    let costs = json_in(fixtures(), "simulate costs.toml");
    assert_eq!((&costs["step_time_ms"], &costs["layout"]["chunks"]), (&477.0.into(), &2.into()));
    let model = json_in(fixtures(), "simulate model.toml");
    assert_eq!(model["layout"]["layers_per_stage"], serde_json::json!([7, 9, 9, 7]));
    assert_eq!((&model["valid"], &model["fits"]), (&true.into(), &true.into()));
    let order = |line: &str| json_in(fixtures(), &format!("simulate --actions {line}"))["ranks"].clone();
    assert_eq!(order("schedule.csv"), order("--schedule dualpipev --pp 2 --microbatches 4"));
}

/// The dotted path of every field.
fn fields(prefix: &str, value: &Value, names: &mut BTreeSet<String>) {
    for item in value.as_array().into_iter().flatten() {
        fields(prefix, item, names);
    }
    for (name, inner) in value.as_object().into_iter().flatten() {
        let path = format!("{prefix}.{name}");
        fields(&path, inner, names);
        names.insert(path);
    }
}

fn names() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let document = |line: &str| serde_json::from_str::<Value>(&run_in(fixtures(), line).stdout).unwrap();
    let rules = document("explain --format json");
    let groups = rules["groups"].as_array().unwrap().iter();
    let ids =
        groups.flat_map(|group| group["rules"].as_array().unwrap()).map(|rule| rule["id"].as_str().unwrap());
    names.extend(ids.map(|id| format!("rule {id}")));
    for (table, schema) in document("schema")["properties"].as_object().unwrap() {
        let keys = schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
        names.extend(keys.map(|key| format!("key {table}.{key}")));
    }
    let help = run("check --help").stdout;
    let flags = help.lines().filter(|line| line.trim_start().starts_with('-'));
    let flags = flags.filter_map(|line| line.split([' ', '[']).find(|word| word.starts_with("--")));
    names.extend(flags.map(|flag| format!("flag {flag}")));
    for (verb, inputs) in [
        ("check", "costs.toml --gpus 12"),
        ("simulate", "model.toml --actions"),
        ("compare", "--pp 2 --microbatches 4 --schedule 1f1b,gpipe"),
        ("optimize", "--pp 2 --microbatches 4 --max-activations 2,3"),
        ("plan", "--model llama3-8b --gpu h100 --gpus 8 --global-batch 16 --seq 2048 --framework megatron"),
    ] {
        fields(&format!("field {verb}"), &json_in(fixtures(), &format!("{verb} {inputs}")), &mut names);
    }
    names
}

#[test]
fn no_released_name_is_gone() {
    let path = fixtures().join("names.txt");
    let (released, names) = (std::fs::read_to_string(&path).unwrap(), names());
    let gone: Vec<&str> = released.lines().filter(|name| !names.contains(*name)).collect();
    assert!(gone.is_empty(), "{gone:?}");
    hold("tests/fixtures/format-1/names.txt", &(Vec::from_iter(names).join("\n") + "\n"));
}
