//! The manual's commands run, and its generated pages are current.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::scenarios::files_under;
use crate::support::{ROOT, folder, hold, run, run_in};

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

fn pages() -> impl Iterator<Item = PathBuf> {
    let root = Path::new(ROOT);
    let files = files_under(&root.join("docs")).into_iter().chain([root.join("README.md")]);
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

#[test]
fn the_commands_shown_run() {
    let mut commands = 0;
    for page in pages() {
        let scratch = copy_of_examples();
        let text = std::fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        // Each command comes with what the page says that it prints.
        for shown in text.split("\n$ pipeplan ").skip(1) {
            let (line, printed) = shown.split_once('\n').unwrap_or((shown, ""));
            let printed = format!("\n{printed}");
            let printed = printed.split("\n```").next().unwrap().split("\n$ ").next().unwrap();
            let outcome = run_in(scratch.path(), line);
            let context =
                format!("{}: `pipeplan {line}`:\n{}{}", page.display(), outcome.stdout, outcome.stderr);
            assert!(
                outcome.status < 2 || printed.contains("error: ") || line.contains("# status 2"),
                "{context}"
            );
            let stdout = outcome.stdout.replace("\\\n", " ");
            for expected in printed.lines().map(str::trim).filter(|line| !line.contains("...")) {
                assert!(
                    stdout.contains(expected) || outcome.stderr.contains(expected),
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
    let scratch = folder(&[]);
    for (verb, page) in [("explain", "rules.md"), ("schedules", "schedules.md")] {
        run_in(&scratch, &format!("{verb} -o {page}"));
        hold(&format!("docs/{page}"), &std::fs::read_to_string(scratch.path().join(page)).unwrap());
    }
    hold("docs/scenario.schema.json", &run("schema").stdout);
}

#[test]
fn links_lead_somewhere() {
    let mut links = 0;
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let holds = path.exists() && (anchor.is_empty() || anchors(&path).contains(&anchor.to_owned()));
            assert!(holds, "{} links to {target}", page.display());
            links += 1;
        }
    }
    assert!(links > 0);
}

fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let anchor = |line: &str| {
        let heading = line.trim_start_matches('#').trim().replace(' ', "-");
        heading.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    text.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}
