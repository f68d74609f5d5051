//! Measured runs: torch.profiler traces in, stage times and causes out.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ROOT, folder, json, json_in, run_in};

/// A label, with its start and end in ms.
pub(crate) type Span = (&'static str, u32, u32);

/// 1F1B on the host, where a span holds the wait for its input. Forwards take 10 and 30 ms, backwards 20 and 50, and
/// a transfer 2.
pub(crate) const ON_HOST: [[Span; 4]; 2] = [
    [("PP:0F0", 0, 10), ("PP:0F1", 10, 20), ("PP:0B0", 20, 114), ("PP:0B1", 114, 194)],
    [("PP:1F0", 0, 42), ("PP:1B0", 42, 92), ("PP:1F1", 92, 122), ("PP:1B1", 122, 172)],
];

/// The same step as the kernels ran it.
pub(crate) const ON_DEVICE: [[(u32, u32); 4]; 2] =
    [[(0, 10), (10, 20), (94, 114), (174, 194)], [(12, 42), (42, 92), (92, 122), (122, 172)]];

pub(crate) fn event(category: &str, (name, start, end): Span) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "tid": 1, "ts": start * 1000, "dur": (end - start) * 1000})
}

pub(crate) fn labels(spans: &[Span]) -> Vec<Value> {
    spans.iter().map(|&span| event("user_annotation", span)).collect()
}

fn trace(rank: usize, world: usize, events: &[Value]) -> String {
    json!({"distributedInfo": {"rank": rank, "world_size": world}, "traceEvents": events}).to_string()
}

/// A folder with `rank0.json` and so on.
pub(crate) fn profile(ranks: &[Vec<Value>]) -> TempDir {
    let scratch = folder(&[]);
    for (rank, events) in ranks.iter().enumerate() {
        let path = scratch.path().join(format!("rank{rank}.json"));
        std::fs::write(path, trace(rank, ranks.len(), events)).unwrap();
    }
    scratch
}

fn host_profile() -> TempDir {
    profile(&ON_HOST.map(|spans| labels(&spans)))
}

pub(crate) fn assert_known_times(measured: &Value) {
    let stages = measured["stages"].as_array().unwrap().iter();
    let times: Vec<_> = stages.map(|stage| json!([stage["forward_ms"], stage["backward_ms"]])).collect();
    assert_eq!(times, [json!([10.0, 20.0]), json!([30.0, 50.0])]);
    assert_eq!(measured["comm_ms"], 2.0);
}

/// The causes that add anything, each with its milliseconds.
pub(crate) fn causes(measured: &Value) -> Value {
    let causes = measured["causes"].as_array().unwrap().iter().filter(|cause| cause["ms"] != 0.0);
    causes.map(|cause| (cause["cause"].as_str().unwrap(), cause["ms"].clone())).collect()
}

pub(crate) fn fix(measured: &Value, cause: &str) -> Value {
    measured["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|fix| fix["cause"] == cause)
        .cloned()
        .unwrap_or_default()
}

pub(crate) fn assert_refused(folder: impl AsRef<Path>, line: &str, words: &[&str]) {
    let outcome = run_in(folder, line);
    assert_eq!(outcome.status, 2, "{line}: {outcome:?}");
    assert!(words.iter().all(|word| outcome.stderr.contains(word)), "{line}: {}", outcome.stderr);
}

#[test]
fn waits_are_taken_out_of_the_spans() {
    let document = json_in(host_profile(), "simulate rank1.json rank0.json --actions");
    let measured = &document["measured"];
    assert_known_times(measured);
    assert_eq!(document["ranks"][1]["actions"], json!(["1F0", "1B0", "1F1", "1B1"]));
    assert_eq!(measured["schedule"], "1f1b");
    assert_eq!([&measured["step_time_ms"], &document["step_time_ms"]], [194.0, 194.0]);
    // Even stages would take 3 x (20 + 35) ms.
    assert_eq!(measured["expected_ms"], 165.0);
    assert_eq!(causes(measured), json!({"stages": 25.0, "communication": 4.0}));
}

#[test]
fn stated_costs_are_held_against_the_run() {
    let document = json_in(host_profile(), "simulate . --forward 10 --backward 20 --comm 0");
    assert_eq!(document["step_time_ms"], 90.0);
    assert_eq!(causes(&document["measured"]), json!({"stages": 100.0, "communication": 4.0}));
    assert!(document["measured"]["causes"][0]["detail"].as_str().unwrap().starts_with("stage 1 on rank 1"));
}

#[test]
fn a_pause_between_actions_is_a_gap_on_the_host() {
    let mut ranks = ON_HOST;
    ranks[0][3] = ("PP:0B1", 214, 234);
    let scratch = profile(&ranks.map(|spans| labels(&spans)));
    assert_eq!(
        causes(&json_in(&scratch, "simulate .")["measured"]),
        json!({"stages": 25.0, "communication": 4.0, "host-gaps": 40.0})
    );
    assert!(run_in(&scratch, "simulate .").stdout.contains("largest cause: host gaps"));
}

#[test]
fn a_pause_inside_a_send_is_communication() {
    let mut ranks = ON_HOST.map(Vec::from);
    ranks[0].splice(3.., [("PP:0WAIT_SEND_F1", 114, 204), ("PP:0B1", 214, 234)]);
    let measured = &json_in(profile(&ranks.map(|spans| labels(&spans))), "simulate .")["measured"];
    // The input of 0B1 is there at 174 ms.
    assert_eq!(causes(measured), json!({"stages": 25.0, "communication": 4.0 + 30.0, "host-gaps": 10.0}));
    assert!(measured["causes"][2]["detail"].as_str().unwrap().ends_with("0B1 on rank 0 by 30 ms"));
}

#[test]
fn the_saved_scenario_serves_other_schedules() {
    let scratch = host_profile();
    json_in(&scratch, "simulate . -o costs.toml");
    assert_eq!(json_in(&scratch, "simulate costs.toml --schedule 1f1b")["step_time_ms"], 194.0);
    let stated = "--pp 2 --microbatches 2 --forward 10,30 --backward 20,50 --comm 2";
    for command in ["simulate --schedule interleaved --chunks 2", "optimize --max-activations 2"] {
        let step =
            |inputs| json_in(&scratch, &format!("{command} {inputs}"))["step_time_ms"].as_f64().unwrap();
        assert_eq!([step("costs.toml"), step(".")], [step(stated); 2], "{command}");
    }
    let rows = json_in(&scratch, "compare . --schedule zb-h1");
    let names: Vec<_> = rows["results"].as_array().unwrap().iter().map(|row| &row["schedule"]).collect();
    assert_eq!(names, ["zb-h1", "traced"]);
}

#[test]
fn the_picture_has_measured_above_simulated() {
    let scratch = host_profile();
    json_in(&scratch, "simulate . -o run.svg");
    let picture = std::fs::read_to_string(scratch.path().join("run.svg")).unwrap();
    assert!(picture.rfind(">measured").unwrap() < picture.rfind(">simulated").unwrap());
}

/// A rank of [`ON_HOST`] that starts at `from` and takes `pace` times as long.
fn step(rank: usize, from: u32, pace: u32) -> Vec<Value> {
    labels(&ON_HOST[rank].map(|(name, start, end)| (name, from + pace * start, from + pace * end)))
}

#[test]
fn every_replica_is_read() {
    let slow_gpu = [("PP:1F0", 0, 72), ("PP:1B0", 72, 172), ("PP:1F1", 172, 232), ("PP:1B1", 232, 332)];
    let its_neighbour = [("PP:0F0", 0, 10), ("PP:0F1", 10, 20), ("PP:0B0", 20, 194), ("PP:0B1", 194, 354)];
    let ranks = [ON_HOST[0], ON_HOST[1], its_neighbour, slow_gpu];
    // The pipeline may be the inner or the outer dimension of the mesh.
    for order in [[0, 1, 2, 3], [0, 2, 1, 3]] {
        let document = json_in(profile(&order.map(|rank| labels(&ranks[rank]))), "simulate .");
        let measured = &document["measured"];
        assert_known_times(measured);
        assert_eq!((&measured["step_time_ms"], &document["findings"]), (&json!(354.0), &json!([])));
        assert_eq!(causes(measured), json!({"stages": 25.0, "slow-rank": 160.0, "communication": 4.0}));
        assert_eq!(fix(measured, "slow-rank")["fix"], "check or replace the GPU of rank 3");
    }
}

#[test]
fn some_of_a_jobs_ranks_give_the_pipelines_that_are_whole() {
    let scratch = profile(&[step(0, 0, 3), step(0, 0, 1), step(1, 0, 3), step(1, 0, 1)]);
    assert_refused(&scratch, "simulate rank1.json rank3.json", &["ranks 0 and 2 are missing", "add --pp 2"]);
    let document = json_in(&scratch, "simulate rank0.json rank1.json rank3.json --pp 2");
    assert_known_times(&document["measured"]);
    assert!(document["findings"][0]["message"].as_str().unwrap().contains("for ranks 1 and 3"));
}

#[test]
fn torchtitans_folders_are_steps_of_one_run() {
    let scratch = folder(&[]);
    for (iteration, pace) in [(5, 1), (10, 3), (15, 1)] {
        let inner = scratch.path().join(format!("profile_traces/iteration_{iteration}"));
        std::fs::create_dir_all(&inner).unwrap();
        for rank in 0..2 {
            let text = trace(rank, 2, &step(rank, 1000 * iteration, pace));
            std::fs::write(inner.join(format!("rank{rank}_trace.json")), text).unwrap();
        }
    }
    let times =
        |folder| json_in(&scratch, &format!("simulate {folder}"))["measured"]["step_times_ms"].clone();
    assert_eq!(times("profile_traces"), json!([194.0, 582.0, 194.0]));
    assert_eq!(times("profile_traces/iteration_10"), json!([582.0]));
}

#[test]
fn a_bare_array_is_a_trace_even_if_it_is_left_open() {
    let array = |rank: usize| Value::from_iter(ON_HOST[rank].map(|span| event("mine", span))).to_string();
    for ending in ["]", "", ",\n"] {
        let scratch = folder(&[("a.json", &array(0)), ("b.json", &array(1).replace(']', ending))]);
        assert_known_times(&json_in(&scratch, "simulate b.json a.json")["measured"]);
    }
    let scratch = folder(&[("a.json", &array(0)), ("b.json", &array(1).replace("}]", ","))]);
    assert_refused(&scratch, "simulate .", &["b.json is cut off"]);
    let with_process = |rank: usize| array(rank).replace(r#""tid""#, &format!(r#""pid":{rank},"tid""#));
    let scratch = folder(&[("all.json", &(with_process(0) + &with_process(1)).replace("][", ","))]);
    assert_refused(&scratch, "simulate .", &["several processes"]);
}

#[test]
fn the_median_of_several_steps_is_shown() {
    let rank = |rank| [step(rank, 0, 3), step(rank, 1000, 1), step(rank, 2000, 1)].concat();
    let measured = &json_in(profile(&[rank(0), rank(1)]), "simulate .")["measured"];
    assert_known_times(measured);
    assert_eq!(measured["step_times_ms"], json!([582.0, 194.0, 194.0]));
    assert_eq!(measured["step_time_ms"], 194.0);
}

#[test]
fn missing_and_repeated_ranks_are_named() {
    let scratch = host_profile();
    assert_refused(&scratch, "simulate rank1.json", &["rank 0 is missing", "export_chrome_trace"]);
    assert_refused(&scratch, "simulate rank0.json", &["rank 1 is missing"]);
    assert_refused(&scratch, "simulate . rank1.json", &["both traces of rank 1"]);
}

#[test]
fn a_cut_off_file_is_named() {
    let example = Path::new(ROOT).join("scenarios/traces");
    let scratch = host_profile();
    for (name, from) in [("rank1.json", scratch.path()), ("rank1.json.gz", example.as_path())] {
        let whole = std::fs::read(from.join(name)).unwrap();
        for length in [0, 5, 30, whole.len() / 2, whole.len() - 1] {
            std::fs::write(scratch.path().join(name), &whole[..length]).unwrap();
            assert_refused(
                &scratch,
                &format!("simulate rank0.json {name}"),
                &[&format!("{name} is cut off")],
            );
        }
    }
}

#[test]
fn a_trace_without_labels_says_how_to_get_them() {
    let scratch = profile(&vec![vec![event("cpu_op", ("aten::mm", 0, 1))]; 2]);
    assert_refused(scratch, "simulate .", &["rank0.json has no pipeline labels", "Schedule1F1B"]);
}

#[test]
fn deep_nesting_and_huge_ids_do_no_harm() {
    let scratch = host_profile();
    let write = |text: String| std::fs::write(scratch.path().join("rank1.json"), text).unwrap();
    let deep = format!(r#""args":{{"shape":{}{}}},"tid""#, "[".repeat(200_000), "]".repeat(200_000));
    write(trace(1, 2, &labels(&ON_HOST[1])).replacen(r#""tid""#, &deep, 1));
    assert_known_times(&json_in(&scratch, "simulate .")["measured"]);

    write(format!(r#"{{"traceEvents":{}"#, "[".repeat(200_000)));
    assert_refused(&scratch, "simulate .", &["cannot read", "rank1.json"]);
    for label in ["PP:1F4000000000", "PP:1F40000000", "PP:4000000000F0"] {
        write(trace(1, 2, &labels(&[&ON_HOST[1][..], &[(label, 200, 201)]].concat())));
        assert_refused(&scratch, "simulate .", &["help:"]);
    }
}

#[test]
#[ignore = "needs ../shared/reference"]
fn pytorchs_own_traces_give_its_orders() {
    let traces = Path::new(ROOT).join("../shared/reference/traces");
    let runs = [
        ("GPipe-pp2-m2-v1", "gpipe"),
        ("Interleaved1F1B-pp2-m4-v2", "interleaved"),
        ("ZBVZeroBubble-pp2-m4-v2", "zbv-zero-bubble"),
        ("DualPipeV-pp2-m4-v2", "dualpipev"),
    ];
    for (run, schedule) in runs {
        let document = json_in(&traces, &format!("simulate {run}.rank0.json.gz {run}.rank1.json.gz"));
        assert_eq!(document["measured"]["schedule"], schedule);
    }
}

#[test]
fn the_example_gives_the_times_that_its_stages_slept() {
    let measured = &json("simulate scenarios/traces")["measured"];
    for (stage, slept) in
        [(120.0, 200.0), (100.0, 260.0), (140.0, 220.0), (220.0, 380.0)].into_iter().enumerate()
    {
        for (pass, slept) in [("forward_ms", slept.0), ("backward_ms", slept.1)] {
            let found = measured["stages"][stage][pass].as_f64().unwrap();
            assert!((found / slept - 1.0).abs() < 0.1, "stage {stage}: {pass} is {found}");
        }
    }
}
