//! Each snippet of `snippets.sh` gives `python` the same words here as in bash.

use std::process::Command;

use crate::{arguments, run};

const STUB: &str = "python() { shift; for word; do printf '%s\\0' \"$word\"; done; }\n";

#[test]
fn words_are_those_of_bash() {
    let version = Command::new("bash").args(["-c", "(( BASH_VERSINFO >= 5 ))"]).status();
    if !version.is_ok_and(|status| status.success()) {
        return eprintln!("skipped: bash 5 is not installed");
    }
    let mut differences = vec![];
    for snippet in include_str!("snippets.sh").split("\n\n").skip(1) {
        let folder = tempfile::tempdir().unwrap();
        let mut bash = Command::new("bash");
        let output = bash
            .arg("-c")
            .arg(format!("{STUB}export -f python\n{snippet}"))
            .current_dir(&folder)
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let wanted: Vec<&str> = printed.split_terminator('\0').collect();
        assert!(!wanted.is_empty(), "bash gives no words for {snippet}");
        let launches = run(snippet, &[]).map(|evaluation| evaluation.launches).unwrap_or_default();
        let got: Vec<&str> = launches.iter().flat_map(arguments).collect();
        if got != wanted {
            differences.push(format!("{snippet}\n  bash: {wanted:?}\n  ours: {got:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
