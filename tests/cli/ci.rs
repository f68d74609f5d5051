//! What continuous integration uses: `--allow` and `--deny`, flags in a comment, annotations, and `--each`.

use serde_json::{Value, json};

use crate::support::{errors, folder, json_in, run_in};

/// It gets the warning `fp32-by-default`, and an error unless its first argument is a multiple of 8.
const SCRIPT: &str = "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 32 --hidden-size 4096 \\
  --num-attention-heads 32 --seq-length 2048 --max-position-embeddings 2048 --vocab-size 32000 --micro-batch-size 1 \\
  --global-batch-size $1\n";

fn errors_of(comment: &str, flags: &str) -> Vec<String> {
    let scratch = folder(&[("train.sh", &format!("{comment}\n{SCRIPT}"))]);
    errors(&json_in(scratch, &format!("check train.sh {flags}"))).into_iter().map(String::from).collect()
}

#[test]
fn allow_and_deny_move_a_rules_severity() {
    assert_eq!(errors_of("", "-- 100"), ["batch-divisible"]);
    assert_eq!(errors_of("", "--allow batch-divisible -- 100"), [""; 0]);
    assert_eq!(errors_of("", "--deny fp32-by-default -- 96"), ["fp32-by-default"]);
    assert_eq!(errors_of("", "--deny warnings -- 96"), ["fp32-by-default"]);
    assert_eq!(errors_of("", "--deny warnings --allow fp32-by-default -- 96"), [""; 0]);
}

#[test]
fn a_job_with_an_allowed_error_is_not_said_to_run() {
    let outcome = run_in(folder(&[("train.sh", SCRIPT)]), "check train.sh --allow batch-divisible -- 100");
    assert!(outcome.stdout.contains("no error but 1 warning and 1 allowed finding"), "{outcome:?}");
}

#[test]
fn a_comment_gives_flags_and_the_command_line_wins() {
    let comment = "# pipeplan: --deny fp32-by-default -- 96";
    assert_eq!(errors_of(comment, ""), ["fp32-by-default"]);
    assert_eq!(errors_of(comment, "--allow fp32-by-default -- 100"), ["batch-divisible"]);
}

#[test]
fn a_wrong_comment_is_refused_and_none_can_write_a_file() {
    for (flags, message) in [
        ("--fix", "cannot have --fix"),
        ("-o out.json", "cannot have -o"),
        ("--gpus many", "--gpus"),
        ("--allow batch-divisble", "did you mean `batch-divisible`"),
    ] {
        let scratch = folder(&[("train.sh", &format!("# pipeplan: {flags}\n{SCRIPT}"))]);
        let outcome = run_in(&scratch, "check train.sh -- 100");
        assert!(outcome.status == 2 && outcome.stderr.contains(message), "{outcome:?}");
    }
}

#[test]
fn status_2_has_an_annotation() {
    for file in ["train.sh", "missing.sh"] {
        let outcome = run_in(folder(&[("train.sh", SCRIPT)]), &format!("check {file} --format github"));
        let annotation = format!("::error file={file},title=cannot-tell::");
        assert!(outcome.status == 2 && outcome.stdout.contains(&annotation), "{outcome:?}");
    }
}

#[test]
fn sarif_is_one_log_for_all_files() {
    let scratch =
        folder(&[("a b.sh", &SCRIPT.replace("$1", "100")), ("open.sh", SCRIPT), ("setup.sh", "ls\n")]);
    let outcome = run_in(scratch, "check --each 'a b.sh' open.sh setup.sh --format sarif");
    let log: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!((outcome.status, &log["version"]), (2, &json!("2.1.0")));
    let run = &log["runs"][0];
    let mut found = vec![];
    for result in run["results"].as_array().unwrap().iter().filter(|result| result["level"] == "error") {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert!(rule["id"] == result["ruleId"] && rule["shortDescription"]["text"].is_string(), "{rule}");
        let place = &result["locations"][0]["physicalLocation"];
        found.push(json!([rule["id"], place["artifactLocation"]["uri"], place["region"]["startLine"]]));
    }
    assert_eq!(found, [json!(["batch-divisible", "a%20b.sh", 3]), json!(["cannot-tell", "open.sh", 1])]);
}

#[test]
fn each_passes_over_only_the_files_that_launch_no_training() {
    for (name, text, status) in [
        ("setup.sh", "pip install torch\npython tools/preprocess.py --workers 4\n", 0),
        ("package.json", r#"{"name": "x"}"#, 0),
        ("pyproject.toml", "[project]\nname = \"x\"\n[tool.ruff]\nline-length = 120\n", 0),
        ("job.toml", "[layuot]\npp = 4\n", 2),
        ("train.sh", "torchrun --nproc_per_node 8 mine.py --depth 4\n", 2),
    ] {
        let outcome = run_in(folder(&[(name, text)]), &format!("check --each {name}"));
        assert_eq!(
            (outcome.status, outcome.stdout.contains("passed over")),
            (status, status == 0),
            "{outcome:?}"
        );
    }
}
