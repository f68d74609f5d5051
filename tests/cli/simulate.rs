use serde_json::json as value;

use crate::support::{ROOT, folder, json, run_in, transcript};

#[test]
fn the_summary() {
    insta::assert_snapshot!(transcript(ROOT, "simulate --schedule 1f1b --pp 4 --microbatches 8"));
}

#[test]
fn figures_follow_the_costs() {
    let report = json("simulate --schedule gpipe --pp 2 --microbatches 2 --forward 1,3 --comm 0.5 --actions");
    // Forwards end at 1 + 0.5 + 3 + 3, and backwards 6 + 6 + 0.5 + 2 later.
    assert_eq!(report["step_time_ms"], 22.0);
    for (field, wanted) in [("bubble_ratio", 20.0 / 44.0), ("idle_over_busy", 20.0 / 24.0)] {
        assert!((report[field].as_f64().unwrap() - wanted).abs() < 1e-12, "{field}");
    }
    assert_eq!(report["ranks"][1]["actions"], value!(["1F0", "1F1", "1B0", "1B1"]));
    assert_eq!(report["critical_path"], value!(["0F0", "1F0", "1F1", "1B0", "1B1", "0B1"]));
}

#[test]
fn recomputation_follows_the_flags_and_the_schedule() {
    let busy = |flags: &str| {
        let report = json(&format!("simulate --pp 4 --microbatches 4 {flags}"));
        report["ranks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rank| rank["busy_ms"].as_f64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(busy(""), [12.0; 4]);
    assert_eq!(busy("--recompute full"), [16.0; 4]);
    assert_eq!(busy("--schedule last-no-recompute"), [16.0, 16.0, 16.0, 12.0]);
    assert_eq!(busy("--schedule last-no-recompute --recompute none"), [12.0; 4]);
    assert_eq!(busy("--recompute-ratio 0.75"), [15.0, 14.5, 13.0, 12.0]);
    assert_eq!(busy("--recompute-ratio 0.75 --schedule shifted-critical-path"), [15.0, 14.5, 14.5, 12.0]);
}

#[test]
fn each_extension_picks_its_format() {
    let scratch = folder(&[]);
    let outcome = run_in(&scratch, "simulate --pp 2 --microbatches 2 -o a.SVG -o a.dot -o a.json -o a.md");
    assert_eq!(outcome.status, 0);
    for (name, mark) in
        [("a.SVG", "<svg"), ("a.dot", "digraph"), ("a.json", "\"step_time_ms\": 9.0"), ("a.md", "| rank |")]
    {
        assert!(std::fs::read_to_string(scratch.path().join(name)).unwrap().contains(mark), "{name}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pipeplan"));
    let output = command.args("simulate --pp 4 --microbatches 8".split(' ')).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn no_color_wins_over_forced_colour() {
    let coloured = |variables: &[(&str, &str)]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pipeplan"));
        command
            .args("simulate --pp 4 --microbatches 8".split(' '))
            .env_remove("NO_COLOR")
            .envs(variables.iter().copied());
        command.output().unwrap().stdout.contains(&0x1b)
    };
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn times_follow_the_layers_unless_they_are_listed() {
    let ranks = |flags: &str| json(&format!("simulate --pp 4 --microbatches 8 {flags}"))["ranks"].clone();
    let listed = ranks("--forward 0.25,0.25,0.25,7.25");
    for framework in ["", "--framework deepspeed"] {
        assert_eq!(
            ranks(&format!("{framework} --layers 32 --layers-per-stage 1,1,1,29 --forward 2")),
            listed
        );
    }
    assert_eq!(ranks("--layers-per-stage 1,1,1,29 --forward 1,1,1,1"), ranks(""));
    assert_eq!(ranks("--layers-per-stage 7,8,8,7 --embedding-slots"), ranks(""));
    assert!(ranks("--layers-per-stage 0,2,1,1")[0]["busy_ms"].as_f64().unwrap() < 1e-6);
}
