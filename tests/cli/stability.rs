//! Files that users stored with a release open in every later one. The fixtures are never edited.

use std::path::{Path, PathBuf};

use crate::support::{ROOT, json_in};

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
