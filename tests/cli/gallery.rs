//! The gallery and the pictures of docs/pictures.md are what their commands draw.

use std::fs;
use std::path::Path;

use crate::manual::{copy_of_examples, run_shown};
use crate::support::{REGENERATE, ROOT, folder, hold, run};

/// A picture inside a page shows no tooltips, and they are two fifths of its bytes.
fn without_tooltips(svg: &str) -> String {
    let line = |line: &str| match line.split_once("><title>") {
        Some((element, _)) => format!("{element}/>\n"),
        None => format!("{line}\n"),
    };
    svg.lines().map(line).collect()
}

#[test]
fn every_schedule_is_shown() {
    let command = |name: &str| format!("simulate --schedule {name} --pp 4 --microbatches 8 -o {name}.svg");
    let mut page = format!(
        "# Gallery\n\nEvery built-in schedule on 4 ranks with 8 micro-batches, under the default costs. \
         [Pictures](pictures.md) says how to read them, and [Schedules](schedules.md) has their limits and \
         formulas. To draw one:\n\n```console\n$ pipeplan {}\n```\n\n\
         `{REGENERATE}` writes this page and its pictures.\n",
        command("gpipe")
    );
    let scratch = folder(&[]);
    let list: serde_json::Value = serde_json::from_str(&run("schedules --format json").stdout).unwrap();
    for schedule in list["schedules"].as_array().unwrap() {
        let [name, summary] = ["name", "summary"].map(|field| schedule[field].as_str().unwrap());
        let (image, summary) = (format!("images/gallery/{name}.svg"), summary.trim_end_matches('.'));
        page += &format!("\n## {name}\n\n{summary}.\n\n![The timeline of {name}]({image})\n");
        run_shown(scratch.path(), &command(name));
        let svg = fs::read_to_string(scratch.path().join(format!("{name}.svg"))).unwrap();
        hold(&format!("docs/{image}"), &without_tooltips(&svg));
    }
    hold("docs/gallery.md", &page);
}

#[test]
fn the_manuals_pictures_are_current() {
    let scratch = copy_of_examples();
    let page = fs::read_to_string(Path::new(ROOT).join("docs/pictures.md")).unwrap();
    let mut pictures = 0;
    for line in page.lines().filter_map(|line| line.strip_prefix("$ pipeplan ")) {
        if let Some(path) = line.split(' ').find(|word| word.starts_with("docs/images/")) {
            run_shown(scratch.path(), line);
            hold(path, &fs::read_to_string(scratch.path().join(path)).unwrap());
            pictures += 1;
        }
    }
    assert_eq!(pictures, page.matches("](images/").count());
}
