//! Scripts give a stand-in launcher the same words here as in real bash, or words that are marked as unknown.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pipeplan_shell::{File, Files, Launch, Text, evaluate};
use tempfile::TempDir;

use crate::script;

/// What each script finds in its folder.
const FILES: [(&str, &str); 8] = [
    ("cfg.sh", "V=48\n"),
    ("set_env.sh", "export V=48\n"),
    (".env", "# sizes\nV=48\n"),
    ("hosts", "a\nb\nc\n"),
    ("empty", ""),
    ("run.sh", "t.py ${V:-16} \"$@\"\n"),
    ("d/a.bin", "x"),
    ("d/b.bin", "x"),
];
/// Stand-ins that note their arguments: `t.py`, and `python t.py`.
const PROGRAMS: [(&str, &str); 2] = [
    ("t.py", "#!/bin/sh\n[ $# = 0 ] || printf '%s\\0' \"$@\" '<end>' >> \"${0%/*}/words\"\n"),
    ("python", "#!/bin/sh\nexec \"$@\"\n"),
];

struct Folder(PathBuf);

impl Files for Folder {
    fn read(&mut self, path: &Path) -> Option<File> {
        Some(File { id: 1, text: fs::read_to_string(self.0.join(path)).ok()? })
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.0.join(path).is_file()
    }

    fn is_directory(&mut self, path: &Path) -> bool {
        self.0.join(path).is_dir()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Agreement {
    Exact,
    Unknown,
    Wrong,
}

pub(crate) struct Bash(TempDir);

impl Bash {
    /// `None` unless bash 5.2 or later is installed.
    pub(crate) fn new() -> Option<Self> {
        let test = "(( BASH_VERSINFO * 100 + BASH_VERSINFO[1] >= 502 ))";
        if !Command::new("bash").args(["-c", test]).status().is_ok_and(|status| status.success()) {
            eprintln!("skipped: bash 5.2 is not installed");
            return None;
        }
        let programs = TempDir::new().unwrap();
        for (name, text) in PROGRAMS {
            let path = programs.path().join(name);
            // Written by another process, so that no child of this one holds it open when it is run.
            Command::new("sh")
                .args(["-c", "printf %s \"$1\" > \"$0\""])
                .arg(&path)
                .arg(text)
                .status()
                .unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Some(Self(programs))
    }

    /// With both sides' words, for a message.
    pub(crate) fn compare(&self, text: &str) -> (Agreement, String) {
        let folder = TempDir::new().unwrap();
        let mut script = script(text);
        script.directory = folder.path().canonicalize().unwrap();
        fs::create_dir(folder.path().join("d")).unwrap();
        for (name, text) in FILES.into_iter().chain([("train.sh", text)]) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let evaluation = evaluate(&script, &mut Folder(script.directory.clone()));
        let is_refused = evaluation.is_err();
        let mut ours = evaluation.map(|evaluation| evaluation.launches).unwrap_or_default();
        ours.retain(|launch| launch.program.as_str() == "t.py" && !launch.arguments.is_empty());
        let theirs = self.run(&script.directory);
        let shown: Vec<_> = ours.iter().map(crate::arguments).collect();
        let agreement = if shown == theirs
            && !is_refused
            && ours.iter().flat_map(|it| &it.arguments).all(|it| it.known().is_some())
        {
            Agreement::Exact
        } else if covers(&ours, &theirs) {
            Agreement::Unknown
        } else {
            Agreement::Wrong
        };
        (agreement, format!("{text}\n  bash: {theirs:?}\n  ours: {shown:?}"))
    }

    fn run(&self, folder: &Path) -> Vec<Vec<String>> {
        let path = format!("{}:{}", self.0.path().display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.arg("train.sh").current_dir(folder).env_clear().env("PATH", path).env("HOME", folder);
        bash.env("TMPDIR", folder).stdin(Stdio::null()).output().unwrap();
        let noted = self.0.path().join("words");
        let words = String::from_utf8_lossy(&fs::read(&noted).unwrap_or_default()).into_owned();
        fs::remove_file(noted).ok();
        let launches = words.split_terminator("<end>\0");
        launches.map(|words| words.split_terminator('\0').map(str::to_owned).collect()).collect()
    }
}

/// Nothing is claimed that bash does not do, and nothing that it does is missed. No launch at all claims nothing.
fn covers(ours: &[Launch], theirs: &[Vec<String>]) -> bool {
    let is_run = |launch: &Launch| theirs.iter().any(|words| allows(&launch.arguments, words));
    let is_certain = |launch: &&Launch| {
        launch.condition.is_none() && launch.arguments.iter().all(|word| word.known().is_some())
    };
    let is_foreseen = |words: &Vec<String>| ours.iter().any(|launch| allows(&launch.arguments, words));
    ours.is_empty() || (ours.iter().filter(is_certain).all(is_run) && theirs.iter().all(is_foreseen))
}

fn allows(ours: &[Text], theirs: &[String]) -> bool {
    let Some((first, rest)) = ours.split_first() else { return theirs.is_empty() };
    if first.is_uncounted() {
        return (0..=theirs.len()).any(|taken| allows(rest, &theirs[taken..]));
    }
    theirs.first().is_some_and(|word| first.known().is_none_or(|known| known == word))
        && allows(rest, &theirs[1..])
}

/// Scripts are parted by empty lines, or stand one on a line with `¶` for a line end.
fn hold<'s>(scripts: impl Iterator<Item = &'s str>, accepted: &[Agreement]) {
    let Some(bash) = Bash::new() else { return };
    let is_installed = |tool: &str| Command::new(tool).arg("--version").stdin(Stdio::null()).output().is_ok();
    let absent: Vec<_> = ["bc", "envsubst", "perl"].into_iter().filter(|tool| !is_installed(tool)).collect();
    let scripts = scripts.filter(|text| !text.is_empty() && !text.starts_with('#'));
    let differences: Vec<_> = scripts
        .filter(|text| !absent.iter().any(|tool| text.contains(&format!(" {tool}"))))
        .map(|text| bash.compare(&text.replace('¶', "\n")))
        .filter(|(agreement, _)| !accepted.contains(agreement))
        .map(|(agreement, shown)| format!("{agreement:?}: {shown}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn what_is_modelled_is_exact() {
    hold(
        include_str!("snippets.sh").split("\n\n").chain(include_str!("exact.txt").lines()),
        &[Agreement::Exact],
    );
}

#[test]
fn what_is_not_modelled_is_never_wrong() {
    hold(include_str!("unknown.txt").lines(), &[Agreement::Exact, Agreement::Unknown]);
}

#[test]
fn a_wrong_word_is_noticed() {
    let Some(bash) = Bash::new() else { return };
    // Bash's environment has `TMPDIR`, which the reader takes as not given.
    assert_eq!(bash.compare("t.py ${TMPDIR:+set} 1").0, Agreement::Wrong);
}
