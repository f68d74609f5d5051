//! The manual's commands run, and its generated pages are current.

use std::path::Path;

use tempfile::TempDir;

use crate::scenarios::files_under;
use crate::support::{ROOT, folder, run, run_in};

/// A scratch folder laid out like the repository, as far as examples need.
pub(crate) fn copy_of_examples() -> TempDir {
    let scratch = folder(&[]);
    std::fs::create_dir_all(scratch.path().join("docs/images")).unwrap();
    for path in files_under(&Path::new(ROOT).join("scenarios")) {
        let copy = scratch.path().join(path.strip_prefix(ROOT).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(path, copy).unwrap();
    }
    scratch
}

/// Runs a command that should end with status 0, or with the one in its `# status N` comment.
pub(crate) fn run_shown(folder: &Path, line: &str) {
    let status = line.rsplit_once("# status ").map_or(0, |(_, status)| status.trim().parse().unwrap());
    let outcome = run_in(folder, line);
    assert_eq!(outcome.status, status, "`pipeplan {line}`: {}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn the_commands_shown_run() {
    let root = Path::new(ROOT);
    let pages = files_under(&root.join("docs")).into_iter().chain([root.join("README.md")]);
    let mut commands = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let scratch = copy_of_examples();
        let text = std::fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        // Each command comes with what the page says that it prints.
        for shown in text.split("\n$ pipeplan ").skip(1) {
            let (line, printed) = shown.split_once('\n').unwrap();
            let printed = format!("\n{printed}");
            let printed = printed.split("\n```").next().unwrap().split("\n$ ").next().unwrap();
            let outcome = run_in(scratch.path(), line);
            let context =
                format!("{}: `pipeplan {line}`:\n{}{}", page.display(), outcome.stdout, outcome.stderr);
            assert!(
                outcome.status < 2 || printed.contains("error: ") || line.contains("# status 2"),
                "{context}"
            );
            for expected in printed.lines().map(str::trim).filter(|line| !line.contains("...")) {
                assert!(
                    outcome.stdout.contains(expected) || outcome.stderr.contains(expected),
                    "`{expected}` is not in {context}"
                );
            }
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn generated_pages_are_current() {
    let committed = |name: &str| std::fs::read_to_string(Path::new(ROOT).join("docs").join(name)).unwrap();
    let scratch = folder(&[]);
    for (verb, page) in [("explain", "rules.md"), ("schedules", "schedules.md")] {
        run_in(&scratch, &format!("{verb} -o {page}"));
        let current = std::fs::read_to_string(scratch.path().join(page)).unwrap();
        assert!(current == committed(page), "run `pipeplan {verb} -o docs/{page}`");
    }
    assert!(
        run("schema").stdout == committed("scenario.schema.json"),
        "run `pipeplan schema > docs/scenario.schema.json`"
    );
}
