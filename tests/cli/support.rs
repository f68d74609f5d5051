//! Runs the binary as a user would.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Runs `pipeplan LINE` in a folder.
pub(crate) fn run_in(folder: impl AsRef<Path>, line: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeplan"));
    let output =
        command.args(shlex::split(line).unwrap()).current_dir(&folder).env("NO_COLOR", "1").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let outcome = Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    };
    assert!(outcome.status <= 2, "`pipeplan {line}` crashed: {}", outcome.stderr);
    outcome
}

/// Runs `pipeplan LINE` in the repository's root.
pub(crate) fn run(line: &str) -> Outcome {
    run_in(ROOT, line)
}

/// Runs a verb with `--format json` in the repository's root.
pub(crate) fn json(line: &str) -> Value {
    json_in(ROOT, line)
}

pub(crate) fn json_in(folder: impl AsRef<Path>, line: &str) -> Value {
    let outcome = run_in(folder, &line.replacen(' ', " --format json ", 1));
    let document: Value =
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("`{line}`: {outcome:?}"));
    let status =
        document.get("valid").map_or(0, |valid| valid.as_bool().map_or(2, |valid| i32::from(!valid)));
    assert_eq!(outcome.status, status, "{line}");
    document
}

/// The rules of a document's errors.
pub(crate) fn errors(document: &Value) -> Vec<&str> {
    let findings = document["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["severity"] == "error")
        .map(|finding| finding["rule"].as_str().unwrap())
        .collect()
}

/// A scratch folder that holds these files.
pub(crate) fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// A command with what it prints, for a snapshot.
pub(crate) fn transcript(folder: impl AsRef<Path>, line: &str) -> String {
    let Outcome { status, stdout, stderr } = run_in(folder, line);
    format!("$ pipeplan {line}\n{stdout}{stderr}[status {status}]\n\n")
}

pub(crate) const REGENERATE: &str = "PIPEPLAN_REDRAW=1 cargo test --test cli";

/// Fails if a generated file is stale, or rewrites it when asked to.
pub(crate) fn hold(path: &str, current: &str) {
    let committed = Path::new(ROOT).join(path);
    let is_current = || std::fs::read_to_string(&committed).is_ok_and(|held| held == current);
    if std::env::var_os("PIPEPLAN_REDRAW").is_some() && !is_current() {
        std::fs::create_dir_all(committed.parent().unwrap()).unwrap();
        std::fs::write(&committed, current).unwrap();
    }
    assert!(is_current(), "{path} is stale: run `{REGENERATE}`");
}

/// Megatron's arguments for a model of Llama 3 8B's shape, less its layers and its layout.
pub(crate) const LLAMA_ARGS: &str = "--hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 --swiglu \
    --group-query-attention --num-query-groups 8 --seq-length 4096 --max-position-embeddings 4096 --vocab-size 128256 \
    --position-embedding-type rope --bf16 --use-distributed-optimizer --micro-batch-size 1";
