//! Holds the source to `docs/architecture.md`.

mod source;

use std::collections::BTreeSet;

use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;
use source::{Crate, File, crates};

const FRAMEWORKS: &str = "frameworks/src/";
/// The files outside a framework's folder that may name it, besides its launcher's.
const REGISTRIES: [&str; 5] = [
    "frameworks/src/lib.rs",
    "frameworks/src/registry.rs",
    "frameworks/src/launchers/mod.rs",
    "frameworks/src/launchers/registry.rs",
    "frameworks/src/read/foreign.rs",
];
/// The folders that hold no framework. Any other may name the engines that it drives.
const SHARED: [&str; 8] =
    ["effects", "launchers", "log", "program", "read", "requirements", "rules", "translate"];
const MAY_TOUCH_THE_DISK: [&str; 3] = ["syntax/src/files.rs", "syntax/src/write.rs", "cli/"];
/// The parts of `std` that reach the disk. `is_file` and `exists` are ours too, so they cannot be told by name.
const DISK: [&str; 9] = [
    "fs",
    "canonicalize",
    "current_dir",
    "is_dir",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "temp_dir",
    "try_exists",
];

/// The edges that lie on a cycle.
fn on_cycles<'n>(edges: impl IntoIterator<Item = (&'n str, &'n str)>) -> Vec<String> {
    let graph = DiGraphMap::<_, ()>::from_edges(edges.into_iter().filter(|(from, to)| from != to));
    let on_a_cycle = graph.all_edges().filter(|&(from, to, _)| has_path_connecting(&graph, to, from, None));
    on_a_cycle.map(|(from, to, _)| format!("{from} uses {to}")).collect()
}

#[track_caller]
fn assert_none(what: &str, faults: impl IntoIterator<Item = String>) {
    let faults: BTreeSet<String> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{what}:\n{}", Vec::from_iter(faults).join("\n"));
}

fn is_in(file: &File, places: &[&str]) -> bool {
    places.iter().any(|place| file.name.starts_with(place))
}

/// The folders that have an `about.rs`.
fn framework_folders(crates: &[Crate]) -> Vec<&str> {
    let files = crates.iter().flat_map(Crate::files);
    files.filter_map(|file| file.name.strip_prefix(FRAMEWORKS)?.strip_suffix("/about.rs")).collect()
}

/// The names in a file's code, and its strings of one word. A sentence, a rule's id or an environment variable may speak of any framework.
fn words(file: &File) -> impl Iterator<Item = &String> {
    file.paths.iter().flatten().chain(
        file.literals
            .iter()
            .filter(|literal| !literal.contains([' ', '-']) && literal.contains(char::is_lowercase)),
    )
}

#[test]
fn no_files_use_each_other_in_a_cycle() {
    assert_none("these are on a cycle", crates().iter().flat_map(|one| on_cycles(one.uses())));
}

#[test]
fn a_cycle_is_found_through_a_parent_an_alias_and_a_re_export() {
    let cycles = |files: &[(&str, &str)]| {
        let files = files.iter().map(|(name, text)| (format!("x/src/{name}"), (*text).to_owned()));
        on_cycles(Crate::of(files).uses()).len()
    };
    let lib = ("lib.rs", "mod a; mod b; pub use a::A; pub use b::{B as C}; const N: u8 = 1;");
    let a = ("a.rs", "use crate::{C}; pub struct A(C);");
    assert_eq!(cycles(&[lib, a, ("b.rs", "/// [`crate::A`]\npub struct B; #[cfg(test)] use crate::A;")]), 0);
    assert_eq!(cycles(&[lib, a, ("b.rs", "use super::a as other; fn f() { g!(other::A) }")]), 2);
    assert_eq!(cycles(&[lib, ("a.rs", ""), ("b.rs", "const M: u8 = super::N;")]), 2);
}

#[test]
fn only_frameworks_their_launchers_and_the_registries_name_a_framework() {
    let crates = crates();
    let folders = framework_folders(&crates);
    assert!(folders.len() >= 7, "{folders:?}");
    let is_allowed = |file: &File| {
        let inside = file.name.strip_prefix(FRAMEWORKS).unwrap_or_default().trim_start_matches("launchers/");
        let folder = file.name.strip_prefix(FRAMEWORKS).and_then(|inside| Some(inside.split_once('/')?.0));
        is_in(file, &REGISTRIES)
            || folder.is_some_and(|folder| !SHARED.contains(&folder))
            || folders.contains(&inside.split(['/', '.']).next().unwrap_or_default())
    };
    let mut faults = vec![];
    for file in crates.iter().flat_map(Crate::files).filter(|file| !is_allowed(file)) {
        let names_one = |word: &&String| folders.iter().any(|name| word.to_lowercase().contains(name));
        faults.extend(words(file).filter(names_one).map(|word| format!("{}: {word}", file.name)));
    }
    assert_none("these name a framework outside its folder", faults);
}

#[test]
fn one_framework_builds_on_another_in_one_direction() {
    let crates = crates();
    let folders = framework_folders(&crates);
    let folder = |name: &str| {
        let inside = name.strip_prefix(FRAMEWORKS)?.split('/').next()?;
        folders.iter().copied().find(|folder| *folder == inside)
    };
    let uses = crates.iter().flat_map(Crate::uses).filter_map(|(user, used)| folder(user).zip(folder(used)));
    assert_none("these are on a cycle", on_cycles(uses));
}

#[test]
fn only_files_and_the_command_line_touch_the_disk() {
    let crates = crates();
    let mut faults = vec![];
    for file in crates.iter().flat_map(Crate::files).filter(|file| !is_in(file, &MAY_TOUCH_THE_DISK)) {
        let found = file.paths.iter().flatten().filter(|name| DISK.contains(&name.as_str()));
        faults.extend(found.map(|name| format!("{}: {name}", file.name)));
    }
    assert_none("these should go through `Files`", faults);
}
