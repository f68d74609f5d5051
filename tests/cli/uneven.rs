//! Scales, lists of delays, jitter, and the sweeps and sizes that go with them.

use serde_json::{Value, json};

use crate::support::{folder, json, run, run_in};

const SMALL: &str = "--pp 4 --microbatches 8";

pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn step_ms(flags: &str) -> f64 {
    number(&json(&format!("simulate {SMALL} {flags}"))["step_time_ms"])
}

#[test]
fn scales_and_delays_reach_the_step() {
    assert_eq!(step_ms("--microbatch-scale 2,2,2,2,2,2,2,2"), 66.0);
    assert_eq!(step_ms("--rank-scale 1,1,1,1.5"), step_ms("--forward 1,1,1,1.5"));
    // GPipe crosses each boundary once on the way out, and once on the way back.
    assert_eq!(step_ms("--schedule gpipe --comm 0,5,0.5"), 33.0 + 2.0 * 5.5);
    // The middle boundary of a V lies within a rank.
    let v = "--schedule zbv-zero-bubble";
    assert_eq!(step_ms(&format!("{v} --comm 0,0,0,9,0,0,0")), step_ms(v));
}

#[test]
fn what_cannot_apply_is_refused_with_what_would() {
    for (flags, message) in [
        ("--microbatch-scale 1,2", "--microbatch-scale has 2 entries, but it needs 8"),
        ("--rank-scale 2", "--rank-scale has 1 entry, but it needs 4"),
        ("--schedule interleaved --comm 1,2,3", "one for each boundary between stages (7)"),
        ("--comm 1/2/3,0", "is a list, and one value is needed here"),
        ("--samples 10", "--samples does nothing without --jitter or --seq-lengths"),
        ("--jitter 5", "--jitter must be a number from 0 to 1"),
        ("--jitter 0.1 --samples 2000000", "more than the limit of 1000000"),
    ] {
        let outcome = run(&format!("simulate {SMALL} {flags}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(message), "{flags}: {outcome:?}");
    }
}

#[test]
fn a_prediction_follows_the_scales() {
    let job = format!("simulate {SMALL} --model llama3-8b --gpu h100 --seq 4096");
    let (even, halved) =
        (json(&job), json(&format!("{job} --microbatch-scale .5,.5,.5,.5,.5,.5,.5,.5 --comm 0")));
    let ratio = |path: &str| number(halved.pointer(path).unwrap()) / number(even.pointer(path).unwrap());
    assert!((ratio("/ranks/0/memory/activations") - 0.5).abs() < 1e-3);
    assert!((0.9..1.01).contains(&ratio("/performance/tokens_per_second")));
    let parts =
        halved["performance"]["breakdown"].as_array().unwrap().iter().map(|part| number(&part["time_ms"]));
    assert!((parts.sum::<f64>() / number(&halved["step_time_ms"]) - 1.0).abs() < 1e-3);
}

#[test]
fn gains_are_those_of_the_same_work_evened_or_reordered() {
    let document = json(&format!("simulate {SMALL} --microbatch-scale 4.5,.5,.5,.5,.5,.5,.5,.5"));
    let (today, gains) = (number(&document["step_time_ms"]), &document["gains"]);
    assert_eq!(number(&gains["balanced"]["gain"]), 1.0 - 33.0 / today);
    assert_eq!(gains["reordered"]["order"], "the largest in the middle");
    assert_eq!(
        number(&gains["reordered"]["gain"]),
        1.0 - step_ms("--microbatch-scale .5,.5,.5,.5,4.5,.5,.5,.5") / today
    );
}

#[test]
fn jitter_is_seeded_and_the_slowest_replica_counts() {
    let spread = |flags: &str| json(&format!("simulate {SMALL} --samples 300 {flags}"))["spread"].clone();
    let usual = spread("--jitter 0.1");
    let times = ["p5_ms", "median_ms", "p95_ms", "p99_ms", "max_ms"].map(|name| number(&usual[name]));
    assert!(times.is_sorted_by(|a, b| a < b) && times[1] > 33.0, "{usual}");
    assert_ne!(spread("--jitter 0.1 --seed 1")["median_ms"], usual["median_ms"]);
    assert_eq!(spread("--jitter 0")["max_ms"], 33.0);
    // The slowest of 14 has its median at the 95th percentile of one.
    assert!((number(&spread("--jitter 0.1 --dp 14")["median_ms"]) / times[2] - 1.0).abs() < 0.01);
}

#[test]
fn compare_ranks_by_the_median() {
    let line = "compare --pp 8 --microbatches 32 --comm 0.1 --schedule zbv-zero-bubble,zb-h2";
    assert_eq!(json(line)["results"][0]["schedule"], "zbv-zero-bubble");
    let text = run(&format!("{line} --jitter 0.3 --samples 200")).stdout;
    assert!(
        text.contains("fastest: zb-h2") && text.contains("zbv-zero-bubble is faster only without jitter"),
        "{text}"
    );
}

#[test]
fn compare_sweeps_delays_unless_they_are_by_place() {
    let rows = |flags: &str| {
        let document = json(&format!("compare {SMALL} {flags}"));
        let rows = document["results"].as_array().unwrap().iter();
        rows.map(|row| (row["at"]["comm"].clone(), number(&row["step_time_ms"]))).collect::<Vec<_>>()
    };
    assert_eq!(
        rows("--schedule gpipe --comm 0,1,2"),
        [(json!(0.0), 33.0), (json!(1.0), 39.0), (json!(2.0), 45.0)]
    );
    assert_eq!(rows("--schedule gpipe --comm 0/1/2"), [(Value::Null, 39.0)]);
    // The way from the last rank back to the first passes the slow link too.
    assert_eq!(
        rows("--schedule interleaved --comm 0,2,0"),
        [(Value::Null, step_ms("--schedule interleaved --comm 0,2,0,2,0,2,0"))]
    );
}

#[test]
fn a_chosen_order_is_simulated_as_it_is_reported() {
    let (sizes, scratch) = ([3.0, 1.0, 0.5, 1.0, 2.0], folder(&[]));
    let job = "--pp 3 --microbatches 5 --microbatch-scale";
    let found = crate::support::json_in(
        &scratch,
        &format!("optimize {job} 3,1,.5,1,2 --max-activations 7.5 --effort 0.02 --reorder -o s.csv"),
    );
    let given = json(&format!("optimize {job} 3,1,.5,1,2 --max-activations 7.5 --effort 0.02"));
    assert!(number(&found["step_time_ms"]) < number(&given["step_time_ms"]));
    let order = found["microbatch_order"]
        .as_array()
        .unwrap()
        .iter()
        .map(|index| sizes[number(index) as usize].to_string());
    let again = crate::support::json_in(
        &scratch,
        &format!("simulate s.csv {job} {}", order.collect::<Vec<_>>().join(",")),
    );
    assert_eq!(again["step_time_ms"], found["step_time_ms"]);
    let low = run(&format!("optimize {job} 3,1,.5,1,2 --max-activations 2"));
    assert!(low.status == 1 && low.stdout.contains("the least that can be met is 3"), "{low:?}");
}

#[test]
fn a_plan_for_several_sizes_gives_days_and_gpu_hours() {
    let job = "plan --model llama3-8b --gpu h100 --global-batch 16 --seq 2048 --schedule 1f1b --tokens 1.5T \
               --offload-optimizer=false";
    let document = json(&format!("{job} --gpus 8,1,4"));
    let sizes = document["sizes"].as_array().unwrap();
    assert_eq!(
        (&sizes[0]["gpus"], &sizes[0]["valid"], &sizes[1]["scaling"]),
        (&json!(1), &json!(false), &json!(1.0))
    );
    let best = &sizes[2]["best"];
    assert_eq!(best, &json(&format!("{job} --gpus 8"))["candidates"][0]);
    let hours = 1.5e12 / number(&best["tokens_per_second"]) / 3600.0;
    for (field, expected) in [("days", hours / 24.0), ("gpu_hours", hours * 8.0)] {
        assert!((number(&best[field]) / expected - 1.0).abs() < 1e-12, "{field}");
    }

    let scratch = folder(&[]);
    assert_eq!(run_in(&scratch, &format!("{job} --gpus 4,8 -o a.pdf -o a.csv")).status, 0);
    assert!(std::fs::read(scratch.path().join("a.pdf")).unwrap().starts_with(b"%PDF"));
    assert_eq!(std::fs::read_to_string(scratch.path().join("a.csv")).unwrap().lines().count(), 3);
}
