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

/// What a command prints, cut as the page cuts it: `...` stands for the lines before or after those that are shown.
fn excerpt(shown: &str, output: &str) -> String {
    let (shown, lines): (Vec<&str>, Vec<&str>) =
        (shown.lines().collect(), output.trim_end().lines().collect());
    let kept = shown.iter().filter(|line| **line != "...").count().min(lines.len());
    let lines = match (shown.first(), shown.last()) {
        (Some(&"..."), _) => [&["..."], &lines[lines.len() - kept..]].concat(),
        (_, Some(&"...")) => [&lines[..kept], &["..."]].concat(),
        _ => lines,
    };
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// Each command comes with what the page says that it prints. An excerpt that no longer holds is stale.
#[test]
fn the_commands_shown_run() {
    let mut commands = 0;
    for page in pages() {
        let (scratch, text) = (copy_of_examples(), std::fs::read_to_string(&page).unwrap());
        let (mut current, mut lines) = (String::new(), text.split_inclusive('\n').peekable());
        while let Some(first) = lines.next() {
            current += first;
            let Some(mut line) = first.strip_prefix("$ pipeplan ").map(str::to_owned) else { continue };
            while let Some(more) = lines.next_if(|_| line.ends_with("\\\n")) {
                current += more;
                line = line.replace("\\\n", " ") + more;
            }
            let is_printed = |line: &&str| !line.starts_with("```") && !line.starts_with("$ ");
            let shown: String = std::iter::from_fn(|| lines.next_if(is_printed)).collect();
            let outcome = run_in(scratch.path(), &line);
            let output = outcome.stdout + &outcome.stderr;
            let may_not_tell = ["error: ", "cannot tell"].iter().any(|words| shown.contains(words))
                || line.contains("# status 2");
            assert!(outcome.status < 2 || may_not_tell, "{}: `pipeplan {line}`:\n{output}", page.display());
            let holds =
                shown.lines().map(str::trim).all(|line| line.contains("...") || output.contains(line));
            current += &if holds { shown } else { excerpt(&shown, &output) };
            commands += 1;
        }
        hold(page.strip_prefix(ROOT).unwrap().to_str().unwrap(), &current);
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
