use serde_json::json as value;

use crate::support::{ROOT, errors, json, run, transcript};

const FOUNDING: &str = "check --gpus 8 --dp 2 --tp 2 --pp 2 --schedule shifted_critical_path";

#[test]
fn the_founding_case_tells_an_unsound_order_from_a_refused_one() {
    let lines = [
        "--framework merak --accum 2",
        "--framework merak --accum 3",
        "--framework merak@2022 --accum 3",
        "--accum 1",
    ];
    insta::assert_snapshot!(lines.map(|flags| transcript(ROOT, &format!("{FOUNDING} {flags}"))).concat());
}

#[test]
fn all_failures_come_at_once() {
    insta::assert_snapshot!(transcript(
        ROOT,
        "check --framework pytorch --gpus 12 --dp 2 --tp 2 --pp 4 --accum 2 --global-batch 20 --micro-batch 4"
    ));
}

#[test]
fn values_left_out_are_derived() {
    let cases = [
        ("--gpus 64 --tp 4 --pp 4 --global-batch 256 --micro-batch 2", [64, 4, 4, 4, 32, 2, 256]),
        ("--gpus 8 --dp 2 --tp 2 --accum 4 --micro-batch 3", [8, 2, 2, 2, 4, 3, 24]),
        ("--gpus 16 --dp 2 --pp 2 --cp 2 --accum 4 --global-batch 16", [16, 2, 2, 2, 4, 2, 16]),
        ("--pp 4 --microbatches 8 --micro-batch 2 --global-batch 48", [12, 3, 1, 4, 8, 2, 48]),
    ];
    for (flags, wanted) in cases {
        let layout = &json(&format!("check {flags}"))["layout"];
        let keys = ["gpus", "dp", "tp", "pp", "microbatches", "micro_batch", "global_batch"];
        assert_eq!(keys.map(|key| layout[key].clone()), wanted.map(|count| value!(count)), "{flags}");
    }
}

#[test]
fn torchtitan_accumulation_repeats_the_schedule() {
    let flags = "--gpus 8 --pp 4 --microbatches 4 --accum 3 --micro-batch 2";
    assert_eq!(json(&format!("check --framework torchtitan {flags}"))["layout"]["global_batch"], 48);
    assert_eq!(errors(&json(&format!("check {flags}"))), ["accum-mismatch"]);
}

#[test]
fn each_framework_has_its_own_limits() {
    let cases: [(&str, &[&str]); 9] = [
        ("pytorch --microbatches 2", &["1f1b-microbatches"]),
        ("megatron --microbatches 2", &[]),
        ("deepspeed --microbatches 2", &[]),
        ("pytorch --microbatches 5 --chunks 2", &[]),
        ("megatron --microbatches 5 --chunks 2", &["vpp-group-remainder"]),
        ("pytorch --microbatches 9 --chunks 2", &["interleaved-rounds"]),
        ("megatron --microbatches 8 --schedule gpipe", &["schedule-name"]),
        ("deepspeed@0.19.7 --microbatches 8 --schedule dualpipev", &["schedule-name"]),
        ("deepspeed --microbatches 7 --schedule dualpipev", &["dualpipev-microbatches"]),
    ];
    for (flags, wanted) in cases {
        assert_eq!(errors(&json(&format!("check --pp 4 --framework {flags}"))), wanted, "{flags}");
    }
}

#[test]
fn every_fix_that_claims_to_run_does_when_typed() {
    let broken = [
        "--gpus 6 --dp 2 --tp 2 --pp 2 --accum 4",
        "--gpus 12 --tp 8 --pp 2 --accum 4",
        "--gpus 8 --pp 2 --global-batch 100 --micro-batch 4",
        "--framework pytorch --gpus 8 --pp 4 --global-batch 64 --micro-batch 16",
        "--framework megatron --pp 4 --chunks 2 --microbatches 10",
        "--framework merak --pp 8 --accum 2 --schedule pre_recompute_1f1b",
        "--schedule dualpipe --pp 3 --microbatches 8",
        "--schedule dualpipe --pp 4 --microbatches 9",
        "--schedule zbv-zero-bubble --pp 4 --microbatches 8 --chunks 3",
        "--gpus 16 --dp 1 --tp 16 --accum 1 --heads 40",
    ];
    for flags in broken {
        let report = json(&format!("check {flags}"));
        let fixes: Vec<_> = report["findings"][0]["fixes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|fix| fix["valid"] == true)
            .collect();
        assert!(!fixes.is_empty(), "{flags}: {report}");
        for fix in fixes {
            let typed =
                fix["message"].as_str().unwrap().split(" (").next().unwrap().split(' ').collect::<Vec<_>>();
            let pairs = typed.windows(2).filter(|pair| pair[0].starts_with("--"));
            let edits: String =
                pairs.map(|pair| format!(" {} {}", pair[0], pair[1].trim_end_matches(','))).collect();
            assert_eq!(run(&format!("check {flags}{edits}")).status, 0, "{flags}{edits}");
        }
    }
}

#[test]
fn what_is_unknown_is_listed_and_never_valid() {
    let report = json("check --pp 4 --microbatches 8");
    assert_eq!(
        report["skipped"][0],
        value!({ "rule": "world-product", "needs": "the GPU count", "flag": "--gpus" })
    );
    for line in ["check", "check --gpus 8", "check --schedule 1f1b", "simulate --pp 4"] {
        assert_eq!(run(line).status, 2, "{line}");
    }
}

#[test]
fn github_annotations_point_at_the_line() {
    let printed = run("check scenarios/merak/fails.toml --format github").stdout;
    assert!(
        printed.starts_with(
            "::error file=scenarios/merak/fails.toml,line=11,col=1,title=too-few-microbatches::stage 0"
        ),
        "{printed}"
    );
    assert_eq!(printed.lines().count(), 1);
}

#[test]
fn each_file_is_a_job_of_its_own_and_the_worst_status_wins() {
    let outcome = run("check --each scenarios/merak/fails.toml scenarios/layout.toml");
    let (first, second) = outcome.stdout.split_once("==> scenarios/layout.toml <==").unwrap();
    assert!(first.contains("too-few-microbatches") && second.contains("64 GPUs"), "{outcome:?}");
    assert_eq!(outcome.status, 1);
    assert_eq!(run("check --each missing.toml scenarios/layout.toml").status, 2);
}
