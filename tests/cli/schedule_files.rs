//! The user's own schedule: PyTorch's CSV, read, checked and written.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{ROOT, errors, folder, json_in, run_in, transcript};

const ONE_F_ONE_B: &str = "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n";

/// Both ranks send before they receive, which needs a buffer.
const BOTH_SEND: &str = "0F0,0SEND_F0,0F1,0SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1\n\
                         1RECV_F0,1F0,1B0,1SEND_B0,1RECV_F1,1F1,1B1,1SEND_B1\n";

fn judge(text: &str, line: &str) -> Value {
    json_in(folder(&[("mine.csv", text)]), &format!("{line} mine.csv"))
}

fn orders(document: &Value) -> Vec<&Value> {
    document["ranks"].as_array().unwrap().iter().map(|rank| &rank["actions"]).collect()
}

#[test]
fn a_file_is_simulated_and_compared_like_a_built_in() {
    let document = judge(ONE_F_ONE_B, "simulate");
    assert_eq!((&document["step_time_ms"], &document["findings"]), (&json!(9.0), &json!([])));
    let comparison = judge(ONE_F_ONE_B, "compare --schedule=zb-h1");
    let rows = comparison["results"].as_array().unwrap().iter();
    let rows: Vec<_> = rows.map(|row| json!([row["schedule"], row["step_time_ms"]])).collect();
    assert_eq!(rows, [json!(["zb-h1", 7.0]), json!(["mine.csv", 9.0])]);
}

#[test]
fn each_defect_has_its_rule() {
    let cases = [
        ("0B1\n", "0B1,0B1\n", "repeated-action"),
        ("0B1\n", "0B1,0I1,0W1\n", "repeated-action"),
        (",0B1\n", "\n", "missing-action"),
        ("0B1\n", "0I1\n", "missing-action"),
        ("0B1\n", "0B1,0F7\n", "action-out-of-range"),
        ("0B1\n", "0B1,5F0\n", "action-out-of-range"),
        ("0B1\n", "0B1,0F4000000000\n", "action-out-of-range"),
        ("0B1\n", "0B1,4000000000F0\n", "action-out-of-range"),
        ("0B1\n", "0B1,0F99999999999999999999\n", "action-out-of-range"),
        ("0F1,0B0,0B1", "0B1,0F1,0B0", "action-order"),
        ("0B1\n", "0W1,0I1\n", "action-order"),
        ("1F0,1B0,1F1", "1F1,1F0,1B0", "loss-order"),
        ("0F0,0F1", "0F0 0F1", "bad-cell"),
        ("0F0", "0F0junk", "bad-cell"),
        ("0B1\n", "0B1,0REDUCE_GRAD,0WAIT_REDUCE_GRAD\n", "mixed-format"),
    ];
    for (right, wrong, rule) in cases {
        assert_eq!(errors(&judge(&ONE_F_ONE_B.replace(right, wrong), "check")), [rule], "{wrong}");
    }
    assert_eq!(errors(&judge(&BOTH_SEND.replace("1RECV_F1,", ""), "check")), ["unmatched-transfer"]);
    assert_eq!(errors(&judge(ONE_F_ONE_B, "check --pp 4")), ["schedule-size"]);
}

#[test]
fn blocking_sends_hang_ranks_that_both_send() {
    assert_eq!(judge(BOTH_SEND, "check")["valid"], true);
    assert_eq!(errors(&judge(BOTH_SEND, "check --blocking-sends")), ["deadlock"]);
}

#[test]
fn findings_point_at_the_row_and_the_cell() {
    let scratch = folder(&[
        ("hangs.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n"),
        ("slips.csv", "0F0,0F1,,0B0,0B0\n1F0,1B0,1F1,1B7\n"),
        ("saved.csv", "\u{feff}rank;steps\r\n0;0F0;0B0\r\n1;1F0;1B0\r\n"),
    ]);
    let lines = ["simulate hangs.csv", "check slips.csv", "check saved.csv"];
    insta::assert_snapshot!(lines.map(|line| transcript(&scratch, line)).concat());
}

#[test]
fn a_long_row_is_shown_around_its_labels() {
    let passes = |stage, kind| (0..500).map(|id| format!("{stage}{kind}{id},")).collect::<String>();
    let text = format!("{}{}\r{}{}1F3\r", passes(0, 'F'), passes(0, 'B'), passes(1, 'F'), passes(1, 'B'));
    let outcome = run_in(folder(&[("mine.csv", &text)]), "check mine.csv");
    for expected in ["1B498,1B499,1F3\n", "^^^ row 2, cell 1001: again here", "--- row 2, cell 4: first here"]
    {
        assert!(outcome.stdout.contains(expected), "{outcome:?}");
    }
    assert!(outcome.stdout.lines().all(|line| line.len() <= 120 && !line.contains(":::")), "{outcome:?}");
}

#[test]
fn a_deadlock_is_drawn_up_to_its_stall() {
    let scratch = folder(&[("hangs.csv", "0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n")]);
    assert_eq!(run_in(&scratch, "simulate hangs.csv -o stall.svg -o copy.csv").status, 1);
    let picture = std::fs::read_to_string(scratch.path().join("stall.svg")).unwrap();
    assert!(picture.contains("0B0") && picture.contains("1F1"), "{picture}");
    assert!(!scratch.path().join("copy.csv").exists());
}

#[test]
fn a_spreadsheets_file_reads_as_the_clean_one_with_a_warning_where_pytorch_refuses() {
    let clean = judge(ONE_F_ONE_B, "simulate --actions");
    let text = |text: String, loads| (text.into_bytes(), loads);
    let saved = [
        text(ONE_F_ONE_B.replace('\n', "\r\n"), true),
        text(ONE_F_ONE_B.replace(',', " ,, ").replace("0F0 ", "\"0F0\""), true),
        text(format!("\u{feff}{ONE_F_ONE_B}"), false),
        text(ONE_F_ONE_B.replace(',', ";"), false),
        text(ONE_F_ONE_B.replace(',', "\t"), false),
        text(ONE_F_ONE_B.to_lowercase(), false),
        text(format!("{ONE_F_ONE_B},,,\n"), false),
        text(format!("1F1B on 2 ranks\n# by me\n{ONE_F_ONE_B}"), false),
        text(format!(",0,1,2,3\n0,{}", ONE_F_ONE_B.replacen('\n', "\n1,", 1)), false),
        (format!("\u{feff}{ONE_F_ONE_B}").encode_utf16().flat_map(u16::to_le_bytes).collect(), false),
    ];
    for (bytes, loads) in saved {
        let scratch = folder(&[]);
        std::fs::write(scratch.path().join("saved.csv"), &bytes).unwrap();
        let document = json_in(&scratch, "simulate saved.csv --actions -o clean.csv");
        let shown = String::from_utf8_lossy(&bytes);
        assert_eq!(orders(&document), orders(&clean), "{shown}");
        assert_eq!(document["findings"][0]["rule"].as_str(), (!loads).then_some("pytorch-loader"), "{shown}");
        let written = std::fs::read_to_string(scratch.path().join("clean.csv")).unwrap();
        assert_eq!(written, ONE_F_ONE_B.replace('\n', "\r\n"));
    }
}

#[test]
fn an_export_reads_back_as_the_same_schedule() {
    for schedule in ["1f1b", "interleaved", "looped-bfs", "zb-h2", "zbv-zero-bubble", "dualpipev"] {
        let scratch = folder(&[]);
        let line = format!("simulate --schedule {schedule} --pp 3 --microbatches 6 --actions -o out.csv");
        let (built_in, read) =
            (json_in(&scratch, &line), json_in(&scratch, "simulate out.csv --actions --framework pytorch"));
        assert_eq!(read["ranks"], built_in["ranks"], "{schedule}");
        assert_eq!(read["findings"], json!([]), "{schedule}");
    }
}

#[test]
fn what_pytorch_cannot_express_is_not_exported() {
    let reasons =
        [("dualpipe", "one rank"), ("early-recompute", "no R action"), ("forward-only", "no backwards")];
    for (schedule, reason) in reasons {
        let scratch = folder(&[]);
        let outcome =
            run_in(&scratch, &format!("simulate --schedule {schedule} --pp 4 --microbatches 8 -o out.csv"));
        assert!(outcome.status == 2 && outcome.stderr.contains(reason), "{outcome:?}");
        assert!(!scratch.path().join("out.csv").exists());
    }
}

/// The releases from 2.4 to 2.16 under which a file passes, by their minor number.
fn releases_that_load(text: &str) -> Vec<u32> {
    (4..=16)
        .filter(|minor| judge(text, &format!("check --framework pytorch@2.{minor}"))["valid"] == true)
        .collect()
}

/// One micro-batch with its transfers, and something more at the end of each row.
fn with_transfers(first: &str, second: &str) -> String {
    format!("0F0,0SEND_F0,0RECV_B0,0B0{first}\n1RECV_F0,1F0,1B0,1SEND_B0{second}\n")
}

fn with_reductions() -> String {
    with_transfers(",0REDUCE_GRAD", ",1REDUCE_GRAD")
}

fn with_waits() -> String {
    with_transfers(
        ",0REDUCE_GRAD,0WAIT_REDUCE_GRAD,0WAIT_SEND_F0",
        ",1REDUCE_GRAD,1WAIT_REDUCE_GRAD,1WAIT_SEND_B0",
    )
}

#[test]
fn a_file_is_judged_by_the_release_that_is_named() {
    let cases = [
        (ONE_F_ONE_B.to_owned(), 6..=16),
        ("0F0,0I0,0W0\n1F0,1I0,1W0\n".to_owned(), 6..=16),
        ("0F0,0B0,0W0\n1F0,1B0,1W0\n".to_owned(), 5..=5),
        ("0F0,0F1,0B0,0B1\n1F0,(1F1;1B0)OVERLAP_F_B,1B1\n".to_owned(), 9..=16),
        (with_transfers("", ""), 5..=14),
        (with_transfers("", "").replace(',', ", "), 6..=14),
        (with_reductions(), 10..=14),
        (with_waits(), 15..=16),
        ("0F0,0SEND_F0\n1RECV_F0,1F0\n".to_owned(), 5..=6),
    ];
    for (text, releases) in cases {
        assert_eq!(releases_that_load(&text), Vec::from_iter(releases), "{text}");
    }
    let message = run_in(folder(&[("mine.csv", &with_reductions())]), "check mine.csv").stdout;
    assert!(
        message.contains("warning[pytorch-loader]") && message.contains("PyTorch 2.10 to 2.14"),
        "{message}"
    );
}

#[test]
fn gradients_need_a_reduction_only_in_releases_that_have_one() {
    let findings =
        |release| judge(BOTH_SEND, &format!("check --framework pytorch@{release}"))["findings"].clone();
    assert_eq!(findings("2.9"), json!([]));
    assert_eq!(findings("2.10")[0]["rule"], "unreduced-gradients");
}

#[test]
fn an_export_is_written_for_the_release_that_is_named() {
    let cases = [
        (with_waits(), "pytorch@2.13", with_reductions()),
        (with_waits(), "pytorch@2.9", with_transfers("", "")),
        (with_reductions(), "pytorch@2.15", with_waits()),
        (with_waits(), "torchtitan", "0F0,0B0\n1F0,1B0\n".to_owned()),
        ("0F0,0I0,0W0\n1F0,1I0,1W0\n".to_owned(), "pytorch@2.5", "0F0,0B0,0W0\n1F0,1B0,1W0\n".to_owned()),
    ];
    for (text, framework, expected) in cases {
        let scratch = folder(&[("mine.csv", &text)]);
        let document = json_in(&scratch, &format!("check mine.csv --framework {framework} -o clean.csv"));
        assert_eq!(errors(&document), ["pytorch-loader"], "{framework}");
        let written = std::fs::read_to_string(scratch.path().join("clean.csv")).unwrap();
        assert_eq!(written.replace('\r', ""), expected, "{framework}");
    }
    let line = "simulate --schedule zbv-zero-bubble --pp 2 --microbatches 4 -o out.csv";
    let scratch = folder(&[]);
    json_in(&scratch, line);
    let document = json_in(&scratch, "check out.csv --framework pytorch@2.5");
    assert!(document["findings"][0]["message"].as_str().unwrap().contains("stages 1 and 2 share a rank"));
}

#[test]
fn a_spreadsheets_file_fails_a_job_that_loads_it() {
    assert_eq!(
        errors(&judge(&format!("\u{feff}{ONE_F_ONE_B}"), "check --framework pytorch")),
        ["pytorch-loader"]
    );
}

#[test]
fn files_without_actions_or_past_a_limit_are_refused() {
    let diagonal: String = (0..12_000).map(|id| format!("{id}F{id},")).collect();
    let cases = [
        ("", "no actions"),
        ("a,b\n1,2\n", "no actions"),
        (&"0F0\n".repeat(70_000), "limit"),
        (&diagonal, "limit"),
    ];
    for (text, cause) in cases {
        let outcome = run_in(folder(&[("mine.csv", text)]), "check mine.csv");
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs ../shared/reference"]
fn nothing_that_pytorchs_loader_refuses_passes_in_silence() {
    let reference = Path::new(ROOT).join("../shared/reference/torch-csv");
    let probes = std::fs::read_to_string(reference.join("load-probes.jsonl")).unwrap();
    for probe in probes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let document = judge(probe["csv"].as_str().unwrap(), "check");
        let warns = document["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["rule"] == "pytorch-loader");
        assert!(document["valid"] == false || warns == probe["refused"].is_string(), "{probe}");
    }
    for dump in ["DualPipeV-pp2-m4-v2", "Interleaved1F1B-pp2-m4-v2"] {
        let [plain, lowered] = ["only", "comms"].map(|format| {
            json_in(&reference, &format!("simulate {dump}.compute_{format}.csv --framework pytorch"))
        });
        assert_eq!([&plain["findings"], &lowered["findings"]], [&json!([]); 2], "{dump}");
        assert_eq!(plain["step_time_ms"], lowered["step_time_ms"], "{dump}");
    }
}
