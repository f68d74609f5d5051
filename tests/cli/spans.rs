//! Span tables: a timeline from any framework, over all of its replicas.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{folder, json, json_in, run, run_in};
use crate::traces::{ON_DEVICE, ON_HOST, assert_known_times, assert_refused, causes, fix};

const HEADER: &str = "step,replica,rank,action,start_ms,end_ms\n";

/// One replica's rows for the step of [`ON_DEVICE`], with every time passed through `clock` with its rank.
fn rows(step: u32, replica: u32, clock: impl Fn(usize, f64) -> f64) -> String {
    let row = |rank: usize, pass: usize| {
        let (action, (start, end)) = (&ON_HOST[rank][pass].0[3..], ON_DEVICE[rank][pass]);
        format!(
            "{step},{replica},{rank},{action},{:.1},{:.1}\n",
            clock(rank, start.into()),
            clock(rank, end.into())
        )
    };
    (0..8).map(|index| row(index / 4, index % 4)).collect()
}

fn table() -> String {
    format!("{HEADER}{}", rows(7, 0, |_, ms| ms))
}

fn document(text: impl AsRef<[u8]>, name: &str) -> Value {
    let scratch = folder(&[]);
    std::fs::write(scratch.path().join(name), text).unwrap();
    json_in(&scratch, &format!("simulate {name}"))
}

fn measured(text: &str) -> Value {
    document(text, "spans.csv")["measured"].clone()
}

#[test]
fn a_table_gives_the_order_and_the_times() {
    let measured = measured(&table());
    assert_known_times(&measured);
    assert_eq!((&measured["schedule"], &measured["step_time_ms"]), (&json!("1f1b"), &json!(194.0)));
    assert_eq!(causes(&measured), json!({"stages": 25.0, "communication": 4.0}));
    assert_eq!(fix(&measured, "stages")["gain_ms"], 25.0);
}

#[test]
fn a_table_reads_the_same_however_it_is_saved() {
    let (clean, table) = (measured(&table()), table());
    let body = &table[HEADER.len()..];
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(table.as_bytes()).unwrap();
    assert_eq!(document(zipped.finish().unwrap(), "spans.csv.gz")["measured"], clean);
    let utf16: Vec<u8> = format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(document(utf16, "spans.csv")["measured"], clean);
    let saved = [
        format!("\u{feff}My run\n\n{}", table.replace('\n', "\r\n")),
        table.replace(',', ";").replace('.', ","),
        table.replace(',', "\t").to_lowercase(),
        format!("Step, Replica, Rank, Action, Start (ms), End (ms)\n{body},,,,,\n"),
        body.lines().rev().map(|row| format!("{HEADER}{row}\n")).collect(),
        table.lines().map(|row| row.split(',').rev().collect::<Vec<_>>().join(",") + ",note\n").collect(),
    ];
    for text in saved {
        assert_eq!(measured(&text), clean, "{text}");
    }
    let [first, second] = [0, 4].map(|skip| body.lines().skip(skip).take(4).collect::<Vec<_>>().join("\n"));
    let scratch = folder(&[("0.csv", &format!("{HEADER}{first}")), ("1.csv", &format!("{HEADER}{second}"))]);
    assert_eq!(json_in(scratch, "simulate .")["measured"], clean);
}

#[test]
fn a_wrong_table_is_refused_with_its_line() {
    let table = table();
    let cases = [
        (table.replace("start_ms", "start_us"), "spans.csv:1: the header lacks start_ms"),
        (table.replace("0F1,", "forward,"), "spans.csv:3: action is `forward`"),
        (table.replace("10.0,20.0", "10.0,2.0"), "spans.csv:3: end_ms is `2.0`"),
        (table.replace("10.0,20.0", "10.0,NaN"), "spans.csv:3: end_ms is `NaN`"),
        (table.replace("10.0,20.0", "10,0,20,0"), "spans.csv:3: the row has 8 cells"),
        (table.replace(",172.0\n", ""), "spans.csv:9: end_ms is missing"),
        (table.replace("0F1,", &"x".repeat(3 << 20)), "longer than the limit"),
        (table.clone() + &rows(7, 0, |_, ms| ms + 200.0), "step 7 has 0F0 twice on rank 0 of replica 0"),
        (table.replace("7,0,1,1B1,122.0,172.0\n", ""), "does not hold a whole step"),
        (table.replace("0F1,", "0F4000000000,"), "numbered from 0"),
        (table.clone() + "7,1,0,0F0,0,1\n", "replica 0 has 2 ranks, but replica 1 has 1 rank"),
        (HEADER.to_owned(), "holds no passes"),
    ];
    for (text, cause) in cases {
        assert_refused(folder(&[("spans.csv", &text)]), "simulate spans.csv", &[cause]);
    }
}

#[test]
fn a_step_that_is_cut_off_is_left_out() {
    let document = document(table() + "8,0,0,0F0,0,10\n", "spans.csv");
    assert_eq!(document["measured"]["step_times_ms"], json!([194.0]));
    assert!(document["findings"][0]["message"].as_str().unwrap().starts_with("left out: step 8"));
}

#[test]
fn clocks_may_start_anew_in_each_step() {
    let skewed = |step, skew: f64| rows(step, 0, move |rank, ms| ms + skew * rank as f64);
    let measured = measured(&(table() + &skewed(8, 6.0) + &skewed(9, -500.0)));
    assert_known_times(&measured);
    assert_eq!(measured["step_times_ms"], json!([194.0, 194.0, 194.0]));
}

#[test]
fn a_step_lasts_until_its_last_replica_ends() {
    let late = measured(&(table() + &rows(7, 1, |_, ms| ms + 30.0)));
    assert_eq!((&late["replicas"], &late["step_time_ms"]), (&json!(2), &json!(224.0)));
    assert_eq!(causes(&late)["host-gaps"], 30.0);

    let other_clock = document(table() + &rows(7, 1, |_, ms| ms + 1e9), "spans.csv");
    assert_eq!(other_clock["measured"]["step_time_ms"], 194.0);
    assert!(other_clock["findings"][0]["message"].as_str().unwrap().contains("lined up"));
}

#[test]
fn a_slow_gpu_is_told_from_a_long_stage() {
    let measured = &json("simulate scenarios/spans.csv")["measured"];
    assert_eq!(measured["fixes"][0]["fix"], "check or replace the GPU of rank 1 of replica 1");
    assert!(measured["causes"][0]["detail"].as_str().unwrap().starts_with("stage 3 on rank 3"));
}

#[test]
fn a_long_stage_gets_a_layer_split_and_a_bubble_a_schedule() {
    let scratch = folder(&[("spans.csv", &table())]);
    let advice = |flags: &str| json_in(&scratch, &format!("simulate spans.csv {flags}"))["measured"].clone();
    // A layer takes 30 / 6 ms there and back, and the last stage 50 ms more than its layers.
    let stages = fix(&advice("--layers 12"), "stages");
    assert!(stages["fix"].as_str().unwrap().starts_with("split the 12 layers as 11,1, unless"), "{stages}");
    let moved =
        "simulate --pp 2 --microbatches 2 --forward 18.3333333,20.625 --backward 36.6666667,34.375 --comm 2";
    let gain = 194.0 - json(moved)["step_time_ms"].as_f64().unwrap();
    assert!((stages["gain_ms"].as_f64().unwrap() - gain).abs() < 1e-3, "{stages}");
    assert!(fix(&advice("--layers 2"), "stages")["fix"].as_str().unwrap().ends_with("too large for that"));

    let bubble = fix(&advice(""), "bubble");
    assert_eq!(bubble["fix"], "run interleaved with 2 chunks");
    let interleaved = "--schedule interleaved --chunks 2 --forward 5,15,5,15 --backward 10,25,10,25 --comm 2";
    let step =
        json(&format!("simulate --pp 2 --microbatches 2 {interleaved}"))["step_time_ms"].as_f64().unwrap();
    assert_eq!(bubble["gain_ms"], 194.0 - step);
    assert_eq!(fix(&advice("--layers 2"), "bubble"), Value::Null);
}

#[test]
fn measured_and_simulated_share_one_scale_in_text() {
    let text =
        run_in(folder(&[("spans.csv", &table())]), "simulate spans.csv --forward 10 --backward 20").stdout;
    let rows = text.lines().filter_map(|line| line.strip_prefix("rank 0 "));
    let widths: Vec<f64> = rows.map(|row| row.chars().count() as f64).collect();
    assert!((widths[0] / widths[1] - 194.0 / 90.0).abs() < 0.1, "{text}");
    assert!(run("simulate scenarios/spans.csv").stdout.contains("measured: replica 1, the slowest of 2"));
}
