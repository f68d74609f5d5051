use std::process::Command;

use serde_json::Value;

use crate::support::{ROOT, errors, folder, json, json_in, run, run_in, transcript};

const UNEVEN: &str = "--pp 4 --microbatches 12 --forward 10,10,10,15 --comm 1";

/// The bound is out of reach here, so a search takes all the effort that it is given.
const HARD: &str =
    "--pp 6 --microbatches 18 --forward 10,11,9,10,12,14 --comm 1 --placement v --max-activations 3";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn peak(document: &Value) -> f64 {
    let ranks = document["ranks"].as_array().unwrap().iter();
    ranks.map(|rank| number(&rank["peak_activations"])).fold(0.0, f64::max)
}

#[test]
fn the_exported_schedule_runs_in_the_time_reported() {
    let scratch = folder(&[]);
    for placement in ["linear", "looped", "v"] {
        let search = format!("--placement {placement} --max-activations 3 --effort 0.02");
        let found = json_in(&scratch, &format!("optimize {UNEVEN} {search} -o s.csv"));
        let again = json_in(&scratch, &format!("simulate s.csv --framework pytorch {UNEVEN}"));
        assert_eq!((&again["valid"], &again["ranks"]), (&Value::Bool(true), &found["ranks"]));
        assert!(peak(&found) <= 3.0 && found["placement"] == placement);
        assert!(number(&found["lower_bound_ms"]) <= number(&found["step_time_ms"]));
    }
}

#[test]
fn the_gains_are_over_what_simulate_gives() {
    let found = json(&format!("optimize {UNEVEN} --schedule gpipe --effort 0.02"));
    for (field, name) in [("current", "gpipe"), ("one_f_one_b", "1f1b"), ("best_builtin", "zb-h1")] {
        let theirs = number(&json(&format!("simulate {UNEVEN} --schedule {name}"))["step_time_ms"]);
        assert_eq!(
            (found[field]["schedule"].as_str(), number(&found[field]["time_ms"])),
            (Some(name), theirs)
        );
        assert!((number(&found[field]["gain"]) - 1.0 + number(&found["step_time_ms"]) / theirs).abs() < 1e-9);
    }
}

#[test]
fn a_limit_that_nothing_meets_fails_with_the_least() {
    let line = "optimize --pp 4 --microbatches 8 --max-activations 0.5";
    assert_eq!(errors(&json(line)), ["activation-limit"]);
    insta::assert_snapshot!(transcript(ROOT, line));
}

#[test]
fn a_list_of_limits_gives_a_frontier() {
    let scratch = folder(&[]);
    let line = format!("optimize {UNEVEN} --max-activations 8,1,2 --effort 0.02 -o f.svg -o f.csv -o f.md");
    let found = json_in(&scratch, &line);
    let column = |name: &str| -> Vec<f64> {
        found["frontier"].as_array().unwrap().iter().map(|point| number(&point[name])).collect()
    };
    assert_eq!(column("max_activations"), [1.0, 2.0, 8.0]);
    assert!(column("step_time_ms").is_sorted_by(|a, b| a > b));
    let read = |name: &str| std::fs::read_to_string(scratch.path().join(name)).unwrap();
    assert!(read("f.svg").contains("lower bound") && read("f.svg").contains("1f1b"));
    assert_eq!([read("f.csv").lines().count(), read("f.md").lines().count()], [4, 5]);
}

#[test]
fn searched_names_keep_their_placement_and_memory_in_every_verb() {
    let size = "--pp 6 --microbatches 12 --comm 0.1";
    let table = json(&format!("compare {size}"));
    let names = [("zb-1p", 6.0, "linear"), ("zb-2p", 12.0, "linear"), ("zb-v", 6.0, "v")];
    for (name, limit, placement) in names.into_iter().chain([("v-half", 4.0, "v"), ("v-min", 3.0, "v")]) {
        let simulated = json(&format!("simulate {size} --schedule {name}"));
        assert!(peak(&simulated) <= limit);
        assert!(table["results"].as_array().unwrap().contains(&simulated), "{name}");
        assert_eq!(run(&format!("check {size} --schedule {}", name.to_uppercase())).status, 0);
        let found = json(&format!("optimize {size} --schedule {name} --effort 0.1"));
        assert_eq!(
            (number(&found["max_activations"]), found["placement"].as_str()),
            (limit, Some(placement))
        );
        assert!(number(&found["step_time_ms"]) <= number(&simulated["step_time_ms"]));
        assert!(run("schedules").stdout.contains(name));
    }
}

#[test]
fn a_framework_that_loads_no_schedule_refuses_a_searched_name() {
    assert_eq!(run("check --framework deepspeed --pp 4 --microbatches 8 --schedule zb-v").status, 1);
}

#[test]
fn overlapping_steps_minimise_the_longest_span() {
    let line = "optimize --pp 4 --microbatches 12 --max-activations 8 --optimizer-sync=false";
    let found = json(line);
    assert_eq!(found["objective"], "longest_span_ms");
    assert_eq!([&found["longest_span_ms"], &found["lower_bound_ms"]], [36.0, 36.0]);
}

#[test]
fn a_schedule_file_lends_its_placement_and_is_never_lost_to() {
    let scratch = folder(&[]);
    let first = json_in(&scratch, &format!("optimize {HARD} --effort 0.1 -o s.csv"));
    let line = format!("optimize s.csv {} --effort 0", HARD.replace("--placement v", ""));
    let second = json_in(&scratch, &line);
    assert_eq!(
        [&second["placement"], &second["step_time_ms"]],
        [&first["placement"], &first["step_time_ms"]]
    );
}

#[test]
fn a_gpu_lowers_the_default_limit_and_judges_a_stated_one() {
    let job = "optimize --model llama3-70b --gpu h100 --pp 8 --tp 4 --dp 4 --zero-stage 1 --sequence-parallel \
               --micro-batch 1 --microbatches 16 --seq 16384 --effort 0";
    let found = json(job);
    let room = number(&found["max_activations"]);
    assert!(found["limited_by_gpu"] == true && found["fits"] == true && room < 8.0);
    assert!(number(&found["objective_ms"]) < number(&found["step_time_ms"]));

    let stated = format!("{job} --max-activations 8");
    assert_eq!(errors(&json(&stated)), ["out-of-memory"]);
    assert!(run(&stated).stdout.contains(&format!("fix: --max-activations {room}")));

    let listed = json(&format!("{job} --max-activations {room},8"));
    assert_eq!([&listed["frontier"][0]["fits"], &listed["frontier"][1]["fits"]], [true, false]);
    assert_eq!([&listed["valid"], &listed["step_time_ms"]], [&found["valid"], &found["step_time_ms"]]);
}

#[test]
fn only_what_pytorch_runs_is_exported() {
    let scratch = folder(&[]);
    let line = format!("optimize {UNEVEN} --recompute full --effort 0.02");
    assert!(json(&line)["schedule"] != "optimized");
    let refused = run_in(&scratch, &format!("{line} -o s.csv"));
    assert!(refused.status == 2 && refused.stderr.contains("--framework pytorch"));
    let found = json_in(&scratch, &format!("{line} --framework pytorch -o s.csv"));
    assert!(found["valid"] == true && number(&found["best_builtin"]["gain"]) >= 0.0);
}

#[test]
fn a_time_limit_ends_the_search() {
    let found = json(&format!("optimize {HARD} --time-limit 0.2"));
    assert!(number(&found["gap"]) > 0.0 && found["interrupted"] == false);
}

fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeplan"));
    command.args(line.split(' '));
    command
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let line = format!("optimize {HARD} --effort 0.1 --actions --format json");
    let [one, five] =
        ["1", "5"].map(|count| command(&line).env("RAYON_NUM_THREADS", count).output().unwrap());
    assert!(one.stdout.len() > 5_000 && one == five);
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_keeps_the_best_so_far() {
    let scratch = folder(&[]);
    let mut command = command(&format!("optimize {HARD} --time-limit 60 --format json -o s.csv"));
    let child = command.current_dir(&scratch).stdout(std::process::Stdio::piped()).spawn().unwrap();
    // The search starts its threads after the handler is set.
    while std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 2 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && found["interrupted"] == true);
    assert_eq!(run_in(&scratch, "check s.csv --framework pytorch").status, 0);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let limits: Vec<_> = (1..=65).map(|limit| limit.to_string()).collect();
    let lines = [
        "optimize --pp 64 --microbatches 1000000".to_owned(),
        "optimize --pp 2 --microbatches 4 --chunks 64".to_owned(),
        "optimize --pp 2 --microbatches 4 --placement linear --chunks 2".to_owned(),
        format!("optimize --pp 2 --microbatches 4 --max-activations {}", limits.join(",")),
    ];
    for line in lines {
        let outcome = run(&line);
        assert!(outcome.status == 2 && outcome.stderr.starts_with("error: "), "{line}: {outcome:?}");
    }
}
