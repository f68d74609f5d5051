//! What PyTorch's loader takes in each release, and what it refuses of an order that runs.

use std::sync::Arc;

use pipeplan_core::{Action, Cell, Kind, Position, Rank, Schedule, Stage};
use pipeplan_diagnostics::{Rule, Severity};
use pipeplan_job::Version;

use super::waits::{missing_waits, unpaired_reduction};
use crate::{GivenOrder, Review, Target};

/// A file that pipeplan reads and PyTorch does not.
pub(crate) static LOADER: Rule = Rule::new("pytorch-loader");

pub(crate) const NEWEST: Version = Version(2, 16, 0);
const LOADS_FILES: Version = Version(2, 5, 0);
/// Until then `B` stood for the input's gradient, and every tensor between two stages was sent.
const WHOLE_BACKWARDS: Version = Version(2, 6, 0);
/// Until then a `compute_comms` file was not validated.
const VALIDATES_ALL: Version = Version(2, 7, 0);
const PAIRS: Version = Version(2, 9, 0);
/// Until then a stage's last backward scaled and reduced its gradients.
const REDUCTIONS: Version = Version(2, 10, 0);
const WAITS: Version = Version(2, 15, 0);

fn added_in(kind: Kind) -> Version {
    match kind {
        Kind::ReduceGrad => REDUCTIONS,
        Kind::WaitSendForward | Kind::WaitSendBackward | Kind::WaitReduceGrad => WAITS,
        _ => LOADS_FILES,
    }
}

/// Why a file is refused, and a cell that shows it.
type Reason = (String, Option<Position>);

/// The `_load_csv` that a job's schedule file is meant for.
#[derive(Clone, Copy, Debug)]
pub struct CsvLoader {
    release: Version,
    /// The framework that calls it for the user, and so never passes `format="compute_comms"`.
    caller: Option<&'static str>,
    /// Whether the job is known to go through it.
    is_used: bool,
}

impl CsvLoader {
    /// The loader of the PyTorch release that is named, or else of the newest.
    pub fn of(target: Option<Target>) -> Self {
        let files = target.and_then(|target| target.framework.schedule_files);
        let compute_only = files.is_some_and(|files| files.compute_only);
        let named = target.filter(|_| files.is_some() && !compute_only);
        Self {
            release: named.map_or(NEWEST, Target::release),
            caller: target.filter(|_| compute_only).map(|target| target.framework.title),
            is_used: named.is_some() || compute_only,
        }
    }

    /// Why no file can hold a schedule.
    pub fn obstacles(self, schedule: &Schedule) -> Vec<Reason> {
        if self.release < LOADS_FILES {
            return vec![(format!("schedule files came in {}", minor(LOADS_FILES)), None)];
        }
        let has_comms = schedule.uses(Kind::SendForward);
        let forward_only = !schedule.trains() && (self.release >= VALIDATES_ALL || !has_comms);
        let no_backwards = "it has no backwards, and the loader demands them (`schedule.eval()` runs only the \
                            forwards of a training schedule)";
        let recompute = first(schedule, |kind| kind == Kind::Recompute).map(|(at, action)| {
            (format!("{action} recomputes ahead of its backward, and PyTorch has no R action"), Some(at))
        });
        let is_oldest = self.release < WHOLE_BACKWARDS;
        let reasons = [
            forward_only.then(|| (no_backwards.to_owned(), None)),
            recompute,
            shared_stage(schedule),
            self.takes(Kind::WaitReduceGrad).then(|| unpaired_reduction(schedule)).flatten(),
            (self.release < PAIRS).then(|| pair(schedule)).flatten(),
            (is_oldest && (!has_comms || schedule.uses(Kind::Weight)))
                .then(|| whole_backward(schedule))
                .flatten(),
            is_oldest.then(|| local_neighbours(schedule)).flatten(),
        ];
        reasons.into_iter().flatten().collect()
    }

    /// A rank's cells as this loader wants them, in a schedule without obstacles.
    pub fn row(self, schedule: &Schedule, rank: Rank) -> Vec<Cell> {
        let spell = |cell| match cell {
            Cell::Single(action) if action.kind == Kind::Input && self.release < WHOLE_BACKWARDS => {
                action.with_kind(Kind::Backward).into()
            }
            cell => cell,
        };
        let mut waits = missing_waits(schedule, rank).into_iter().peekable();
        let (mut row, mut at_end) = (Vec::new(), Vec::new());
        for (index, cell) in (0..).zip(schedule.cells(rank)) {
            row.push(spell(cell));
            // A reduction has to end before the next starts. An early wait for a send could hang.
            match waits.next_if(|(at, _)| at.index == index) {
                Some((_, wait)) if wait.kind == Kind::WaitReduceGrad => row.push(wait.into()),
                wait => at_end.extend(wait.map(|(_, wait)| Cell::Single(wait))),
            }
        }
        row.into_iter().chain(at_end).filter(|cell| self.takes(cell.first().kind)).collect()
    }

    pub(super) fn takes(self, kind: Kind) -> bool {
        self.release >= added_in(kind) && (kind.is_compute() || self.caller.is_none())
    }

    pub(super) fn severity(self) -> Severity {
        if self.is_used { Severity::Error } else { Severity::Warning }
    }

    /// What a file's cells mean to this loader.
    pub(super) fn reading(self, given: &GivenOrder) -> Option<&Arc<Schedule>> {
        given.b_as_input.as_ref().filter(|_| self.release < WHOLE_BACKWARDS).or(given.schedule.as_ref())
    }

    /// The first thing that the loader refuses in a file and that [`Self::row`] puts right.
    fn misspelling(self, given: &GivenOrder) -> Option<Reason> {
        let written = given.schedule.as_deref()?;
        if let Some((at, action)) = first(written, |kind| !self.takes(kind)) {
            let reason = match self.caller.is_some() {
                true => format!("it loads a file as compute_only, and {action} is not a compute action"),
                false => format!("{} came in {}", action.kind, minor(added_in(action.kind))),
            };
            return Some((reason, Some(at)));
        }
        if self.release < WHOLE_BACKWARDS {
            let input = first(written, |kind| kind == Kind::Input).map(|(at, _)| (at, "it spells I as B"));
            let space = || Some((given.sheet.as_ref()?.first_indented()?, "it takes no space before a cell"));
            return input.or_else(space).map(|(at, reason)| (reason.to_owned(), Some(at)));
        }
        let mut ranks = (0..written.ranks()).map(Rank).filter(|_| self.release >= WAITS);
        let (at, wait) = ranks.find_map(|rank| missing_waits(written, rank).first().copied())?;
        let reason =
            format!("since {} each send and reduction needs a wait, and there is no {wait}", minor(WAITS));
        Some((reason, Some(at)))
    }

    /// Other releases that load a file as it is.
    fn others(self, given: &GivenOrder, schedule: &Schedule) -> Option<String> {
        let Version(major, newest, _) = NEWEST;
        let mut releases =
            (LOADS_FILES.1..=newest).map(|minor| Version(major, minor, 0)).filter(|&release| {
                let loader = Self { release, ..self };
                loader.misspelling(given).is_none() && loader.obstacles(schedule).is_empty()
            });
        let first = minor(releases.next().filter(|_| self.caller.is_none())?);
        let to = releases.next_back().map(|last| format!(" to {}", minor(last))).unwrap_or_default();
        Some(format!("it loads in PyTorch {first}{to}; name your release as in --framework pytorch@{first}"))
    }
}

impl std::fmt::Display for CsvLoader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.caller {
            Some(title) => f.write_str(title),
            None => write!(f, "PyTorch {}", minor(self.release)),
        }
    }
}

pub(super) fn check(review: &mut Review<'_>, given: &GivenOrder, schedule: &Schedule) {
    let loader = CsvLoader::of(review.docs.target);
    let obstacles = loader.obstacles(schedule);
    let misspelling = obstacles.is_empty().then(|| loader.misspelling(given)).flatten();
    let can_be_rewritten = misspelling.is_some();
    for (reason, at) in obstacles.into_iter().chain(misspelling) {
        let message = format!("{loader} would refuse this file: {reason}");
        let finding = review.report(&LOADER, loader.severity(), message);
        at.into_iter().for_each(|at| given.label(finding, at, ""));
        finding.notes.extend(loader.others(given, schedule));
        if can_be_rewritten {
            finding.note(format!("add `-o clean.csv` to write a copy that {loader} loads"));
        }
    }
}

fn minor(Version(major, minor, _): Version) -> String {
    format!("{major}.{minor}")
}

fn first(schedule: &Schedule, wanted: impl Fn(Kind) -> bool) -> Option<(Position, Action)> {
    schedule.all_located().find(|(_, action)| wanted(action.kind))
}

fn shared_stage(schedule: &Schedule) -> Option<Reason> {
    let mut homes = vec![None; schedule.stages() as usize];
    schedule.all_located().find_map(|(at, Action { stage, .. })| {
        let home = *homes[stage.index()].get_or_insert(at.rank);
        let reason = || format!("stage {stage} is on ranks {home} and {}, and PyTorch keeps each stage on one rank (dualpipev does)", at.rank);
        (home != at.rank).then(|| (reason(), Some(at)))
    })
}

fn pair(schedule: &Schedule) -> Option<Reason> {
    (0..schedule.ranks()).map(Rank).find_map(|rank| {
        let index = schedule.cells(rank).position(|cell| matches!(cell, Cell::Pair(..)))? as u32;
        Some((format!("overlapped pairs came in {}", minor(PAIRS)), Some(Position { rank, index })))
    })
}

fn whole_backward(schedule: &Schedule) -> Option<Reason> {
    let (at, action) = first(schedule, |kind| kind == Kind::Backward)?;
    let reason =
        format!("{action} is a whole backward, and before {} each needs a W", minor(WHOLE_BACKWARDS));
    Some((reason, Some(at)))
}

fn local_neighbours(schedule: &Schedule) -> Option<Reason> {
    let home = |stage| schedule.ranks_of(Stage(stage)).next();
    let stage = (1..schedule.stages()).find(|&stage| home(stage - 1) == home(stage))?;
    let since = minor(WHOLE_BACKWARDS);
    Some((
        format!("stages {} and {stage} share a rank, which neighbours may do since {since}", stage - 1),
        None,
    ))
}
