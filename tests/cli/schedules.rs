//! Each framework's spellings and limits, release by release, and the list of schedules.

use crate::support::{errors, json, run};

#[test]
fn every_listed_name_runs_under_every_listed_framework() {
    for entry in json("schedules ")["schedules"].as_array().unwrap() {
        let name = entry["name"].as_str().unwrap();
        let size = "--pp 4 --microbatches 8";
        for spelling in entry["spellings"].as_array().unwrap() {
            let shouted = spelling.as_str().unwrap().to_uppercase();
            assert_eq!(json(&format!("check {size} --schedule {shouted}"))["schedule"], name);
        }
        for support in entry["frameworks"].as_array().unwrap() {
            let line = format!("check {size} --schedule {name} --framework {}", support["framework"]);
            let document = json(&line);
            // Merak's shifted critical path also wants a checkpoint ratio.
            assert!(errors(&document).iter().all(|rule| rule.contains("ratio")), "{line}: {document:#}");
        }
    }
}

#[test]
fn pytorchs_class_names_work() {
    for (class, name) in [("Schedule1F1B", "1f1b"), ("ScheduleZBVZeroBubble", "zbv-zero-bubble")] {
        assert_eq!(json(&format!("check --pp 2 --microbatches 4 --schedule {class}"))["schedule"], name);
    }
}

#[test]
fn limits_follow_the_release() {
    for (framework, job, rule) in [
        ("pytorch", "1f1b --pp 4 --microbatches 3", Some("1f1b-microbatches")),
        ("megatron", "1f1b --pp 4 --microbatches 3", None),
        ("pytorch@2.6", "gpipe --pp 4 --microbatches 3", None),
        ("pytorch@2.7", "gpipe --pp 4 --microbatches 3", Some("1f1b-microbatches")),
        ("pytorch@2.10", "gpipe --pp 4 --microbatches 3", Some("1f1b-microbatches")),
        ("pytorch@2.11", "gpipe --pp 4 --microbatches 3", None),
        ("pytorch@2.5", "interleaved --pp 4 --microbatches 10", Some("interleaved-rounds")),
        ("pytorch@2.6", "interleaved --pp 4 --microbatches 10", None),
        ("pytorch", "interleaved --pp 4 --microbatches 9", Some("interleaved-rounds")),
        ("pytorch@2.5", "looped-bfs --pp 4 --microbatches 8 --chunks 1", Some("schedule-shape")),
        ("pytorch@2.6", "looped-bfs --pp 4 --microbatches 8 --chunks 1", None),
        ("pytorch@2.8", "dualpipev --pp 4 --microbatches 8", Some("schedule-name")),
        ("pytorch@2.9", "dualpipev --pp 4 --microbatches 8", None),
        ("pytorch", "dualpipev --pp 4 --microbatches 7", Some("dualpipev-microbatches")),
        ("pytorch", "zbv-zero-bubble --pp 4 --microbatches 8 --chunks 3", Some("schedule-shape")),
        ("megatron@0.7", "interleaved --pp 2 --microbatches 8", Some("vpp-needs-pp")),
        ("megatron@0.8", "interleaved --pp 2 --microbatches 8", None),
        ("megatron", "interleaved --pp 4 --microbatches 3", Some("vpp-group-range")),
        ("megatron", "interleaved --pp 4 --microbatches 10", Some("vpp-group-remainder")),
        ("megatron", "interleaved --pp 4 --microbatches 10 --group-size 5", None),
        ("megatron@0.9", "interleaved --pp 4 --microbatches 10 --group-size 5", Some("vpp-group-remainder")),
        ("megatron@0.13", "interleaved-overlap --pp 4 --microbatches 8", Some("schedule-name")),
        ("megatron", "interleaved-overlap --pp 4 --microbatches 8 --chunks 1", Some("schedule-shape")),
        ("merak", "early-recompute --pp 4 --microbatches 3", Some("too-few-microbatches")),
        ("merak@2022", "early-recompute --pp 4 --microbatches 3", None),
    ] {
        let line = format!("check --framework {framework} --schedule {job}");
        let document = json(&line);
        assert_eq!(errors(&document), rule.as_slice(), "{line}");
        let findings = document["findings"].as_array().unwrap().iter();
        for error in findings.filter(|finding| finding["severity"] == "error") {
            assert_ne!(error["fixes"].as_array().unwrap().len(), 0, "{line}");
        }
    }
}

#[test]
fn the_list_says_who_has_a_limit_and_when() {
    let list = run("schedules").stdout;
    for line in ["pytorch, torchtitan: m >= pp\n", "pytorch: m >= pp (from 2.7.0, before 2.11.0)\n"] {
        assert!(list.contains(line), "{line} is not in {list}");
    }
}

#[test]
fn too_many_actions_are_refused() {
    for verb in ["check", "simulate", "compare"] {
        let outcome = run(&format!("{verb} --schedule 1f1b --pp 1000 --microbatches 1000000"));
        assert_eq!(outcome.status, 2, "{verb}");
        assert!(
            outcome.stderr.contains("2000000000 actions are more than the limit of 100000000"),
            "{outcome:?}"
        );
    }
}
