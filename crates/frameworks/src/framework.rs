//! What is known of a framework as plain data: its names, releases and schedules.

use std::fmt;

use pipeplan_job::{EngineTraits, Key, Packing, Version};

use crate::rules::limit::{Limit, Size};

/// A training framework. Its folder states how it differs from [`Framework::PLAIN`].
pub struct Framework {
    /// The name that `--framework` takes.
    pub name: &'static str,
    /// Other names that it takes.
    pub(crate) aliases: &'static [&'static str],
    /// The name as its makers write it.
    pub title: &'static str,
    /// The newest release whose rules are known.
    pub newest: Version,
    /// The series, oldest first, whose rules are known well enough to say that one of them would run a job.
    pub(crate) releases: &'static [Version],
    pub(crate) parse_release: fn(&str) -> Option<Version>,
    /// The explanations of its rules: the text of its `rules.toml`.
    pub rules: &'static str,
    /// The schedules that it has in any release, the default first.
    pub schedules: &'static [NamedSchedule],
    pub(crate) limits: &'static [Limit],
    /// The group size of its interleaved schedules, where the user sets none.
    pub(crate) group_size: fn(Size) -> u64,
    pub(crate) takes_group_size: fn(Version) -> bool,
    /// The schedules that it replaces by another when there is one chunk.
    pub(crate) unchunked: &'static [(&'static str, &'static str)],
    /// How it runs a schedule from a file, if it can.
    pub(crate) schedule_files: Option<ScheduleFiles>,
    /// The Python packages whose pinned version is its release.
    pub(crate) packages: &'static [&'static str],
    /// The file that holds the version in a copy of its source, where projects keep one.
    pub(crate) version_file: Option<&'static str>,
    /// The training commands that it installs.
    pub(crate) commands: &'static [&'static str],
    /// Whether it launches any program, which may then turn out to be a front end.
    pub(crate) runs_any_program: bool,
    /// Whether it has a rule of its own for how experts are spread over GPUs.
    pub(crate) checks_expert_groups: bool,
    /// The switches whose default differs from pipeplan's.
    pub(crate) defaults: &'static [(Key, bool)],
    /// The same for its other settings, each with the word that a flag would take.
    pub(crate) default_words: &'static [(Key, &'static str)],
    pub(crate) traits: EngineTraits,
    /// How the names of the environment variables that it reads begin.
    pub(crate) variables: &'static [&'static str],
}

/// How a framework loads PyTorch's schedule CSV.
#[derive(Clone, Copy)]
pub(crate) struct ScheduleFiles {
    /// Whether it calls the loader for the user, and so never for a file with sends. If not, its releases are the loader's.
    pub(crate) compute_only: bool,
    /// What to do with the file once it is written.
    pub(crate) advice: &'static str,
}

impl Framework {
    /// A framework on eager PyTorch, with no schedule and no rule of its own.
    pub(crate) const PLAIN: Self = Self {
        name: "",
        aliases: &[],
        title: "",
        newest: Version(0, 0, 0),
        releases: &[],
        parse_release: Version::parse,
        rules: "",
        schedules: &[],
        limits: &[],
        group_size: |size| size.pp,
        takes_group_size: |_| false,
        unchunked: &[],
        schedule_files: None,
        packages: &[],
        version_file: None,
        commands: &[],
        runs_any_program: false,
        checks_expert_groups: false,
        defaults: &[(Key::FusedKernels, false), (Key::FusedLoss, false)],
        default_words: &[
            (Key::GradientStorage, "tensors"),
            (Key::AttentionKernel, "flash2"),
            (Key::VocabMultiple, "1"),
        ],
        traits: EngineTraits {
            may_load_narrow: false,
            shards_bf16_pipelines: false,
            schedules_recomputation: false,
            zero_estimator: None,
            packing: Packing::Pack,
        },
        variables: &[],
    };

    /// What it demands of one of its schedules, in short.
    pub fn limits_on(&self, schedule: &str) -> impl Iterator<Item = String> {
        self.limits.iter().filter(move |limit| limit.schedules.contains(&schedule)).map(Limit::in_short)
    }

    /// Its name for one of pipeplan's schedules.
    pub fn schedule_spelling(&self, ours: &str) -> Option<&'static str> {
        self.schedules.iter().find(|schedule| schedule.ours == ours).map(|schedule| schedule.theirs)
    }

    /// The schedule that it runs in place of `ours` when there is one chunk.
    pub fn unchunked(&self, ours: &str) -> Option<&'static str> {
        self.unchunked.iter().find(|(chunked, _)| *chunked == ours).map(|(_, plain)| *plain)
    }
}

/// So many series of releases in a row, from this one on.
pub(crate) const fn series<const COUNT: usize>(major: u32, minor: u32) -> [Version; COUNT] {
    let (mut all, mut index) = ([Version(0, 0, 0); COUNT], 0);
    while index < COUNT {
        all[index] = Version(major, minor + index as u32, 0);
        index += 1;
    }
    all
}

impl PartialEq for Framework {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.title)
    }
}

impl fmt::Debug for Framework {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A framework, and the release that the user named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// The framework.
    pub framework: &'static Framework,
    /// The release, if one was named.
    pub version: Option<Version>,
}

impl Target {
    /// The release whose rules apply.
    pub fn release(self) -> Version {
        self.version.unwrap_or(self.framework.newest)
    }

    /// The schedules of that release, by pipeplan's names.
    pub fn schedules(self) -> impl Iterator<Item = &'static str> {
        let all = self.framework.schedules.iter();
        all.filter(move |schedule| schedule.since <= self.release()).map(|schedule| schedule.ours)
    }
}

impl From<&'static Framework> for Target {
    fn from(framework: &'static Framework) -> Self {
        Self { framework, version: None }
    }
}

/// A schedule that a framework has.
#[derive(Debug)]
#[non_exhaustive]
pub struct NamedSchedule {
    /// pipeplan's name.
    pub ours: &'static str,
    /// The framework's name.
    pub theirs: &'static str,
    /// The first release that has it.
    pub since: Version,
}

impl NamedSchedule {
    pub(crate) const fn new(ours: &'static str, theirs: &'static str) -> Self {
        Self { ours, theirs, since: Version(0, 0, 0) }
    }

    pub(crate) const fn added_in(self, since: Version) -> Self {
        Self { since, ..self }
    }
}
