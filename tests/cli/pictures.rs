//! The flags that choose what a picture shows, and users' text in every format.

use std::fs;

use crate::support::{folder, run_in};

const PLAIN: &str = "simulate --schedule 1f1b --pp 4 --microbatches 8";

fn written(line: &str, name: &str) -> String {
    let scratch = folder(&[("<b>=a&b|.csv", "0F0,0B0\n1F0,1B0\n")]);
    let outcome = run_in(&scratch, &format!("{line} -o {name}"));
    assert_eq!(outcome.status, 0, "{line}: {}", outcome.stderr);
    fs::read_to_string(scratch.path().join(name)).unwrap()
}

#[test]
fn each_flag_reaches_the_picture() {
    let plain = written(PLAIN, "t.svg");
    for (flags, added) in [
        ("--critical-path", ">critical path<"),
        ("--follow 3", ">micro-batch 3<"),
        ("--memory", "rank 0 holds up to 4 activations"),
        ("--memory --max-activations 6", ">limit of 6<"),
        ("--title Hello", ">Hello<"),
        ("--width 700", r#"width="700""#),
    ] {
        assert!(
            !plain.contains(added) && written(&format!("{PLAIN} {flags}"), "t.svg").contains(added),
            "{flags}"
        );
    }
    for (flags, kept, dropped) in [("--window 10..20", ">0B0:", ">0F0:"), ("--ranks 1-2", ">2F0:", ">3F0:")] {
        let svg = written(&format!("{PLAIN} {flags}"), "t.svg");
        assert!(svg.contains(kept) && !svg.contains(dropped) && plain.contains(dropped), "{flags}");
    }
}

#[test]
fn a_view_that_cannot_be_shown_is_refused_and_writes_nothing() {
    let sweep = "compare --pp 4 --microbatches 8,16";
    for (job, flags, message) in [
        (PLAIN, "--window 40.. -o t.svg", "the timeline ends at 33 ms"),
        (PLAIN, "--window 9..2 -o t.svg", "must end after it starts"),
        (PLAIN, "--ranks 2-4 -o t.svg", "the ranks are 0 to 3"),
        (PLAIN, "--follow 8 -o t.svg", "the micro-batches are 0 to 7"),
        (PLAIN, "--follow -1 -o t.svg", "'-1'"),
        (PLAIN, "--width 10 -o t.svg", "480 to 16000"),
        (PLAIN, "--memory", "--memory changes a picture, and none is written"),
        (sweep, "--critical-path -o t.svg", "a sweep is drawn as charts"),
        (sweep, "-o t.html", "a chart is written as .svg, .png or .pdf"),
    ] {
        let scratch = folder(&[]);
        let outcome = run_in(&scratch, &format!("{job} {flags}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(message), "{flags}: {outcome:?}");
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0, "{flags}");
    }
}

#[test]
fn a_files_name_stays_text() {
    let line = "simulate '<b>=a&b|.csv'";
    for name in ["t.svg", "t.html"] {
        let text = written(line, name);
        assert!(text.contains("&lt;b&gt;=a&amp;b|") && !text.contains("<b>"), "{name}");
    }
    let trace: serde_json::Value = serde_json::from_str(&written(line, "t.trace.json")).unwrap();
    assert!(trace["otherData"]["title"].as_str().unwrap().starts_with("<b>=a&b|"));
}

#[test]
fn a_sweep_has_one_legend_and_a_row_of_charts_for_each_other_value() {
    let svg = written("compare --schedule 1f1b,gpipe --pp 2,4 --microbatches 8,16 --title '<i>'", "t.svg");
    let count = |words: &str| svg.lines().filter(|line| *line == words).count();
    let texts = ["gpipe", "&lt;i&gt;", "Step time, pp 2", "Against the fastest, pp 4", "micro-batches"];
    assert_eq!(texts.map(count), [1, 1, 1, 1, 4]);
}

#[test]
fn with_a_model_pictures_give_the_whole_step_and_bytes() {
    let scratch = folder(&[]);
    let job =
        "--model llama3-8b --gpu h100 --gpus 16 --seq 2048 --micro-batch 1 --global-batch 64 --schedule 1f1b";
    let drawn = |line: String| {
        assert_eq!(run_in(&scratch, &format!("{line} -o a.svg")).status, 0, "{line}");
        std::fs::read_to_string(scratch.path().join("a.svg")).unwrap()
    };
    assert!(drawn(format!("simulate {job} --pp 4")).contains(" of them drawn"));
    let sweep = drawn(format!("compare {job} --pp 2,4,8"));
    assert!(sweep.contains("peak memory (GiB)") && !sweep.contains("Against the fastest"));
}

/// What the page of a command says around its timelines.
fn answer(line: &str) -> serde_json::Value {
    let scratch =
        folder(&[("open<sesame.csv", "0F0,0B0\n"), ("hangs.csv", "0F0,0B0,0F1,0B1\n1F1,1F0,1B0,1B1\n")]);
    run_in(&scratch, &format!("{line} -o t.html"));
    let page = fs::read_to_string(scratch.path().join("t.html")).unwrap();
    let data = page.split_once(r#"type="application/json">"#).unwrap().1.split_once('<').unwrap().0;
    serde_json::from_str::<serde_json::Value>(data).unwrap()["answer"].take()
}

#[test]
fn a_page_leads_with_the_verdict() {
    let on_h100 = |model| format!("{PLAIN} --model {model} --gpu h100 --gpus 4 --seq 1024 --global-batch 8");
    for (line, tone, headline) in [
        (on_h100("gpt2"), "good", "Runs and fits"),
        (on_h100("llama3-70b"), "bad", "Does not fit"),
        (format!("{PLAIN} --gpu h100"), "unsure", "Cannot tell"),
        (format!("{PLAIN} --gpus 8 --dp 4 --tp 1"), "bad", "Fails"),
        ("simulate hangs.csv".into(), "bad", "Hangs"),
        ("compare --pp 2 --microbatches 4".into(), "good", "Fastest"),
        ("optimize --pp 2 --microbatches 4".into(), "good", "Optimal"),
    ] {
        let verdict = &answer(&line)["verdict"];
        assert_eq!([&verdict["tone"], &verdict["headline"]], [tone, headline], "{line}");
    }
}

#[test]
fn a_measured_page_says_where_the_time_goes() {
    let answer = answer(&format!("simulate {}/scenarios/traces", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(answer["tables"][0]["header"][0], "where the time goes");
    assert!(answer["verdict"]["reason"].as_str().unwrap().contains("stage 3 on rank 0"), "{answer}");
}

#[test]
fn a_pages_words_hold_no_secret() {
    let answer = answer("simulate 'open<sesame.csv' --env 'API_KEY=open<sesame'").to_string();
    assert!(answer.contains("***********") && !answer.contains("sesame"), "{answer}");
}
