//! Every example says in a comment how it is run: `# pipeplan check scenarios/x.toml`, with `# status 1` at the end if it fails.

use std::path::{Path, PathBuf};

use crate::manual::{copy_of_examples, run_shown};
use crate::support::ROOT;

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn every_example_runs_as_it_says() {
    let scratch = copy_of_examples();
    let mut commands = 0;
    for path in files_under(&Path::new(ROOT).join("scenarios")) {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        for line in text.lines().filter_map(|line| line.strip_prefix("# pipeplan ")) {
            run_shown(scratch.path(), line);
            commands += 1;
        }
    }
    assert!(commands >= 6);
}
