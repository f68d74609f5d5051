//! `compare`: which schedule is fastest, at each point of a sweep?

mod charts;
mod ranking;
mod sweep;

use std::sync::atomic::{AtomicU64, Ordering};

use pipeplan_core::Executor;
use pipeplan_formats::{FORMAT, Inputs};
use pipeplan_job::{Finding, Job, Key, Refusal, Rule, Severity, Value};
use rayon::prelude::*;
use serde::Serialize;

use crate::asked::{Sources, answer};
use crate::{Check, Export, Layout, Options, Report, Simulation, Verdict, View, pictures, text};
use sweep::{Entrant, Sweep};

pub(crate) static NOT_SIMULATED: Rule = Rule {
    id: "not-simulated",
    summary: "The settings of a comparison suit each of its rows.",
    why: "A row that pipeplan cannot simulate is kept with the reason, so that the others can still be compared.",
    example: "A list of 8 stage times suits interleaved on 4 ranks, and not 1f1b.",
    upstream: "",
};

/// Schedules side by side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The version of this document.
    pub format: u32,
    /// Whether any row is known to run.
    #[serde(skip)]
    pub valid: bool,
    /// That a row runs, that every row fails, or neither.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Point by point, the fastest first, and those that do not run last.
    pub results: Vec<Simulation>,
    /// The values of the swept keys at each point.
    #[serde(skip)]
    points: Vec<Point>,
    /// The names of the user's own orders.
    #[serde(skip)]
    own: Vec<String>,
    #[serde(skip)]
    sources: Sources,
}

/// The swept settings that one ranking has in common.
pub(crate) type Point = Vec<(Key, Value)>;

/// Runs every schedule at every combination of the settings that are lists.
pub fn compare(inputs: &Inputs, options: &Options) -> Result<Comparison, Refusal> {
    let (comparison, sources) = answer(inputs, |job, _| rank(job, options))?;
    Ok(Comparison { sources, ..comparison })
}

fn rank(job: &Job, options: &Options) -> Result<Comparison, Refusal> {
    let mut job = job.clone();
    job.findings.extend(crate::jobs::only_one(&job));
    let sweep = Sweep::of(&job)?;
    let (done, total) = (AtomicU64::new(0), sweep.len());
    let simulate = |executor: &mut Executor, index: usize| {
        let (point, entrant) = sweep.row(index);
        let outcome = sweep.job(point, entrant).and_then(|job| Simulation::of(&job, options, executor));
        options.report_progress(done.fetch_add(1, Ordering::Relaxed) + 1, total as u64);
        outcome.map(|simulation| if sweep.points.len() > 1 { without_run(simulation) } else { simulation })
    };
    let outcomes: Vec<_> =
        (0..total).into_par_iter().with_max_len(8).map_init(Executor::new, simulate).collect();
    if let (Some(Err(refusal)), true) = (outcomes.first(), outcomes.iter().all(Result::is_err)) {
        return Err(refusal.clone());
    }
    let keep = |(index, outcome): (usize, Result<_, _>)| {
        outcome.unwrap_or_else(|refusal| refused(sweep.row(index).1, &refusal))
    };
    let mut results: Vec<Simulation> = outcomes.into_iter().enumerate().map(keep).collect();
    results.chunks_mut(sweep.entrants.len()).for_each(|rows| rows.sort_by(ranking::order));
    let own = job.given.iter().map(|given| given.name.clone()).collect();
    let has = |verdict| results.iter().any(|row| row.verdict() == verdict);
    let verdict =
        [Verdict::Runs, Verdict::CannotTell].into_iter().find(|&one| has(one)).unwrap_or(Verdict::Fails);
    Ok(Comparison {
        format: FORMAT,
        valid: verdict == Verdict::Runs,
        verdict,
        results,
        points: sweep.points,
        own,
        sources: Sources::default(),
    })
}

/// A sweep draws no timelines, so its memory need not grow with its actions.
fn without_run(mut simulation: Simulation) -> Simulation {
    simulation.check.run = None;
    simulation
}

fn refused(entrant: &Entrant, refusal: &Refusal) -> Simulation {
    let check = Check {
        format: FORMAT,
        valid: false,
        verdict: Verdict::Fails,
        undecided: vec![],
        would_run_on: None,
        jobs: vec![],
        sources: Sources::default(),
        unmodelled: vec![],
        framework: None,
        schedule: Some(entrant.name.clone()),
        findings: vec![Finding::new(&NOT_SIMULATED, Severity::Error, refusal.to_string())],
        skipped: vec![],
        layout: Layout::default(),
        run: None,
        fits: None,
        memory: None,
        zero_estimate: None,
        forecast: None,
    };
    Simulation { check, step: None, measured: None }
}

impl Comparison {
    /// Each point with its rows, ranked.
    pub(crate) fn rankings(&self) -> impl Iterator<Item = (&Point, &[Simulation])> {
        self.points.iter().zip(self.results.chunks((self.results.len() / self.points.len()).max(1)))
    }
}

impl Report for Comparison {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.results.iter().flat_map(Report::findings).collect()
    }

    fn full_text(&self) -> String {
        // A table has no room for the rows and cells of a file.
        let is_own =
            |row: &&Simulation| row.check.schedule.as_ref().is_some_and(|name| self.own.contains(name));
        let own = self.rankings().take(1).flat_map(|(_, rows)| rows).filter(is_own);
        let findings: String = own.map(|row| text::findings(&row.check.findings)).collect();
        let measured = self.results.iter().find_map(|row| row.measured.as_ref()).map(text::measured);
        findings + &ranking::text(self) + &measured.unwrap_or_default()
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Markdown => Ok(Some(ranking::markdown(self).into_bytes())),
            Export::Csv => ranking::flat_table(self).csv().map(Some),
            Export::Picture(format) if self.points.len() > 1 => charts::draw(self, format, view),
            Export::Picture(format) => {
                let running: Vec<&Check> = self
                    .results
                    .iter()
                    .map(|row| &row.check)
                    .filter(|check| check.verdict != Verdict::Fails)
                    .collect();
                pictures::timelines(&running, format, view)
            }
            Export::Toml => match self.results.iter().find(|row| row.check.run.is_some()) {
                Some(row) => row.export(export, view),
                None => Err(export.refuse("this comparison")),
            },
            _ => Err(export.refuse("a comparison")),
        }
    }
}

use ranking::label;
