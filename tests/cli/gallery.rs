//! The gallery and the pictures of docs/pictures.md are what their commands draw.

use std::fs;
use std::path::Path;

use crate::manual::{copy_of_examples, run_shown};
use crate::support::{ROOT, run};

const REGENERATE: &str = "PIPEPLAN_REDRAW=1 cargo test --test cli gallery";

fn gallery() -> String {
    let mut page = format!(
        "# Gallery\n\nEvery built-in schedule on 4 ranks with 8 micro-batches, under the default costs. \
         [Pictures](pictures.md) says how to read them, and [Schedules](schedules.md) has their limits and \
         formulas.\n\n`{REGENERATE}` writes this page and its pictures.\n"
    );
    let list: serde_json::Value = serde_json::from_str(&run("schedules --format json").stdout).unwrap();
    for schedule in list["schedules"].as_array().unwrap() {
        let [name, summary] = ["name", "summary"].map(|field| schedule[field].as_str().unwrap());
        let (image, summary) = (format!("images/gallery/{name}.svg"), summary.trim_end_matches('.'));
        page += &format!(
            "\n## {name}\n\n{summary}.\n\n![The timeline of {name}]({image})\n\n```console\n\
             $ pipeplan simulate --schedule {name} --pp 4 --microbatches 8 -o docs/{image}\n```\n"
        );
    }
    page
}

fn hold(path: &str, current: &[u8]) {
    let committed = Path::new(ROOT).join(path);
    if std::env::var_os("PIPEPLAN_REDRAW").is_some() {
        fs::create_dir_all(committed.parent().unwrap()).unwrap();
        fs::write(&committed, current).unwrap();
    }
    assert!(fs::read(committed).is_ok_and(|held| held == current), "{path} is stale: run `{REGENERATE}`");
}

#[test]
fn pictures_are_current() {
    let (scratch, gallery) = (copy_of_examples(), gallery());
    hold("docs/gallery.md", gallery.as_bytes());
    let pages = gallery + &fs::read_to_string(Path::new(ROOT).join("docs/pictures.md")).unwrap();
    let commands = pages.lines().filter_map(|line| line.strip_prefix("$ pipeplan "));
    for line in commands {
        if let Some(path) = line.split(' ').find(|word| word.starts_with("docs/images/")) {
            run_shown(scratch.path(), line);
            hold(path, &fs::read(scratch.path().join(path)).unwrap());
        }
    }
}
