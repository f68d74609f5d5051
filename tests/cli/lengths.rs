//! `--seq-lengths`.

use serde_json::Value;

use crate::support::{folder, json, json_in, run_in};
use crate::uneven::number;

const JOB: &str = "--model llama3-8b --gpu h100 --tp 2 --pp 2 --microbatches 4 --comm 0";

fn simulate(lengths: &[u32], flags: &str) -> Value {
    let text: String = lengths.iter().map(|length| format!("{length}\n")).collect();
    json_in(folder(&[("lengths.txt", &text)]), &format!("simulate {JOB} --seq-lengths lengths.txt {flags}"))
}

fn ratio(one: &Value, other: &Value, path: &str) -> f64 {
    number(one.pointer(path).unwrap()) / number(other.pointer(path).unwrap())
}

#[test]
fn full_samples_are_the_stated_job_however_they_are_packed() {
    let stated = json(&format!("simulate {JOB} --seq 4096"));
    for packing in ["pad", "longest", "unpadded", "pack", "concatenate", "budget"] {
        let packed = simulate(&[4096], &format!("--seq 4096 --packing {packing}"));
        for path in
            ["/step_time_ms", "/memory/peak_bytes", "/performance/mfu", "/performance/tokens_per_second"]
        {
            assert!((ratio(&packed, &stated, path) - 1.0).abs() < 1e-9, "{packing} {path}");
        }
    }
}

#[test]
fn short_samples_cost_what_a_job_of_their_length_costs() {
    for (flags, same) in
        [("--packing longest", "--seq 3000"), ("--packing pack", "--seq 3000 --micro-batch 4")]
    {
        let (packed, stated) =
            (simulate(&[3000], &format!("--seq 12000 {flags}")), json(&format!("simulate {JOB} {same}")));
        for path in ["/step_time_ms", "/memory/peak_bytes", "/performance/mfu"] {
            assert!(
                (ratio(&packed, &stated, path) - 1.0).abs() < 0.02,
                "{flags} {path}: {}",
                ratio(&packed, &stated, path)
            );
        }
    }
}

#[test]
fn padding_and_truncation_are_counted() {
    for (packing, padding) in
        [("pad", 0.375), ("longest", 0.375), ("unpadded", 0.0), ("pack", 0.375), ("concatenate", 0.0)]
    {
        let lengths = &simulate(
            &[1000, 9000],
            &format!("--seq 4000 --micro-batch 2 --shuffle=false --packing {packing}"),
        )["lengths"];
        assert_eq!(lengths["padding"], padding, "{packing}");
        assert_eq!(lengths["truncated"], u64::from(packing != "concatenate"), "{packing}");
    }
}

#[test]
fn memory_is_judged_at_the_worst_step_and_time_at_the_median() {
    let mut lengths = vec![1000; 3000];
    let usual = simulate(&lengths, "--seq 131072 --packing longest");
    lengths[1234] = 131_072;
    let rare = simulate(&lengths, "--seq 131072 --packing longest");
    assert_eq!((&usual["fits"], &rare["fits"]), (&true.into(), &false.into()));
    assert_eq!(rare["step_time_ms"], usual["step_time_ms"]);
    assert!(ratio(&rare, &usual, "/spread/max_ms") > 10.0);
}

#[test]
fn every_replica_waits_for_the_slowest_and_balancing_helps() {
    let lengths = [[500; 4], [8000; 4]].concat();
    let both = simulate(&lengths, "--seq 8000 --packing unpadded --dp 2 --shuffle=false");
    assert_eq!(both["step_time_ms"], json(&format!("simulate {JOB} --seq 8000 --dp 2"))["step_time_ms"]);
    assert!(number(&both["gains"]["balanced"]["gain"]) > 0.2);
}

#[test]
fn a_budget_sets_the_count_of_microbatches() {
    let flags = "--seq 4000 --micro-batch 8 --max-tokens 7000";
    assert_eq!(simulate(&[1000], flags)["layout"]["microbatches"], 5);
    assert_eq!(simulate(&[1000], &format!("{flags} --schedule interleaved"))["layout"]["microbatches"], 6);
}

#[test]
fn a_schedule_is_optimised_for_the_mean_microbatch_and_run_on_every_step() {
    let scratch = folder(&[("lengths.txt", "500\n4000\n1200\n")]);
    let job = format!("{JOB} --seq 4000 --seq-lengths lengths.txt --packing longest");
    let found = json_in(&scratch, &format!("optimize {job} --effort 0.02"));
    assert!(ratio(&found, &json_in(&scratch, &format!("simulate {job}")), "/spread/median_ms") < 1.0);
}

#[test]
fn what_cannot_be_packed_is_refused() {
    let scratch = folder(&[("a.txt", "4000\n"), ("bad.txt", "10\n1,024\n")]);
    for (flags, message) in [
        (format!("{JOB} --seq-lengths bad.txt"), "`1,024` is not the length of a sample"),
        (
            format!("{JOB} --seq-lengths a.txt --max-tokens 100"),
            "a sample has 4000 tokens, and a micro-batch holds at most 100",
        ),
        (format!("{JOB} --seq-lengths a.txt --microbatch-scale 1,1,1,1"), "both give the sizes"),
        (format!("{JOB} --seq-lengths a.txt --samples 900000000"), "lower --samples"),
        ("--pp 2 --microbatches 2 --seq-lengths a.txt".to_owned(), "to price attention"),
    ] {
        let outcome = run_in(&scratch, &format!("simulate {flags}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(message), "{flags}: {outcome:?}");
    }
}

/// The words of the manual's example depend on these winners.
#[test]
fn real_lengths_change_the_best_schedule() {
    let line =
        "compare scenarios/lengths/long-context.toml --packing pad,longest --schedule zb-h2,zbv-zero-bubble";
    let rows = &json(line)["results"];
    assert_eq!([&rows[0]["schedule"], &rows[2]["schedule"]], ["zbv-zero-bubble", "zb-h2"]);
}
