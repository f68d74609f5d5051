//! Measured runs: torch.profiler traces in, stage times and causes out.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{ROOT, folder, json, json_in, run_in};

/// A label, with its start and end in ms.
type Span = (&'static str, u32, u32);

/// 1F1B on the host, where a span holds the wait for its input. Forwards take 10 and 30 ms, backwards 20 and 50, and
/// a transfer 2.
const ON_HOST: [[Span; 4]; 2] = [
    [("PP:0F0", 0, 10), ("PP:0F1", 10, 20), ("PP:0B0", 20, 114), ("PP:0B1", 114, 194)],
    [("PP:1F0", 0, 42), ("PP:1B0", 42, 92), ("PP:1F1", 92, 122), ("PP:1B1", 122, 172)],
];

/// The same step as the kernels ran it.
const ON_DEVICE: [[(u32, u32); 4]; 2] =
    [[(0, 10), (10, 20), (94, 114), (174, 194)], [(12, 42), (42, 92), (92, 122), (122, 172)]];

fn event(category: &str, (name, start, end): Span) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "tid": 1, "ts": start * 1000, "dur": (end - start) * 1000})
}

fn labels(spans: &[Span]) -> Vec<Value> {
    spans.iter().map(|&span| event("user_annotation", span)).collect()
}

fn trace(rank: usize, world: usize, events: &[Value]) -> String {
    json!({"distributedInfo": {"rank": rank, "world_size": world}, "traceEvents": events}).to_string()
}

/// A folder with `rank0.json` and so on.
fn profile(ranks: &[Vec<Value>]) -> TempDir {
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

fn assert_known_times(measured: &Value) {
    let stages = measured["stages"].as_array().unwrap().iter();
    let times: Vec<_> = stages.map(|stage| json!([stage["forward_ms"], stage["backward_ms"]])).collect();
    assert_eq!(times, [json!([10.0, 20.0]), json!([30.0, 50.0])]);
    assert_eq!(measured["comm_ms"], 2.0);
}

fn causes(measured: &Value) -> Vec<f64> {
    measured["causes"].as_array().unwrap().iter().map(|cause| cause["ms"].as_f64().unwrap()).collect()
}

fn assert_refused(folder: impl AsRef<Path>, line: &str, words: &[&str]) {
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
    assert_eq!(causes(measured), [25.0, 4.0, 0.0, 0.0]);
}

#[test]
fn stated_costs_are_held_against_the_run() {
    let document = json_in(host_profile(), "simulate . --forward 10 --backward 20 --comm 0");
    assert_eq!(document["step_time_ms"], 90.0);
    assert_eq!(causes(&document["measured"]), [100.0, 4.0, 0.0, 0.0]);
    assert!(document["measured"]["causes"][0]["detail"].as_str().unwrap().starts_with("stage 1 on rank 1"));
}

#[test]
fn a_pause_between_actions_is_a_gap_on_the_host() {
    let mut ranks = ON_HOST;
    ranks[0][3] = ("PP:0B1", 214, 234);
    let scratch = profile(&ranks.map(|spans| labels(&spans)));
    assert_eq!(causes(&json_in(&scratch, "simulate .")["measured"]), [25.0, 4.0, 0.0, 40.0]);
    assert!(run_in(&scratch, "simulate .").stdout.contains("largest cause: host gaps"));
}

#[test]
fn a_pause_inside_a_send_is_communication() {
    let mut ranks = ON_HOST.map(Vec::from);
    ranks[0].splice(3.., [("PP:0WAIT_SEND_F1", 114, 204), ("PP:0B1", 214, 234)]);
    let measured = &json_in(profile(&ranks.map(|spans| labels(&spans))), "simulate .")["measured"];
    // The input of 0B1 is there at 174 ms.
    assert_eq!(causes(measured), [25.0, 4.0 + 30.0, 0.0, 10.0]);
    assert!(measured["causes"][1]["detail"].as_str().unwrap().ends_with("0B1 on rank 0 by 30 ms"));
}

#[test]
fn kernels_on_the_compute_stream_time_a_gpu_run() {
    let rank = |rank: usize| {
        let mut events = Vec::new();
        // The host runs far ahead, and so does a copy that it launches on a side stream.
        for (index, ((name, ..), (start, end))) in (0..).zip(ON_HOST[rank].into_iter().zip(ON_DEVICE[rank])) {
            events.push(event("user_annotation", (name, 2 * index, 2 * index + 1)));
            let kernels = [
                (9, ("copy_in", index, index + 1)),
                (8, ("ncclDevKernel", 0, 900)),
                (7, ("gemm", start, end)),
            ];
            for (id, (stream, span)) in (10 * index..).zip(kernels) {
                let mut launch = event("cuda_runtime", ("cudaLaunchKernel", 2 * index, 2 * index));
                let mut kernel = event("kernel", span);
                launch["args"] = json!({"correlation": id});
                (kernel["args"], kernel["tid"]) = (json!({"correlation": id}), json!(stream));
                events.extend([kernel, launch]);
            }
        }
        events
    };
    let measured = &json_in(profile(&[rank(0), rank(1)]), "simulate .")["measured"];
    assert_known_times(measured);
    assert_eq!((&measured["on_device"], &measured["step_time_ms"]), (&json!(true), &json!(194.0)));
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

#[test]
fn one_pipeline_of_a_larger_job_is_read() {
    let scratch = profile(&[0, 0, 1, 1].map(|stage| labels(&ON_HOST[stage])));
    assert_refused(&scratch, "simulate rank1.json rank3.json", &["ranks 0 and 2 are missing", "add --pp 2"]);
    assert_known_times(&json_in(&scratch, "simulate rank1.json rank3.json --pp 2")["measured"]);
    let document = json_in(&scratch, "simulate .");
    assert_known_times(&document["measured"]);
    assert!(document["findings"][0]["message"].as_str().unwrap().ends_with("ranks 0 and 2"));
}

#[test]
fn the_median_of_several_steps_is_shown() {
    let step = |rank: usize, from: u32, pace: u32| {
        labels(&ON_HOST[rank].map(|(name, start, end)| (name, from + pace * start, from + pace * end)))
    };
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
fn pytorchs_own_traces_give_its_orders() {
    let traces = Path::new(ROOT).join("../shared/reference/traces");
    if !traces.is_dir() {
        return eprintln!("skipped: {} is absent", traces.display());
    }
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
