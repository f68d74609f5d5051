//! `optimize`: which order is fastest for these stage times, in this much memory?

mod baseline;
mod figures;
mod room;
mod search;
mod show;

use std::sync::Arc;

use pipeplan_core::{Executor, Placement, Recompute, Schedule};
use pipeplan_formats::Inputs;
use pipeplan_job::{Edit, Finding, Job, Key, Namespace, Refusal, Review, Value};
use pipeplan_search::optimize::frontier;
use serde::Serialize;

use crate::asked::{Sources, answer};
use crate::evaluate::{refuse, run};
use crate::{Export, Options, Report, Simulation, Verdict, View};
pub use baseline::Baseline;
use baseline::Rival;
pub use figures::{FrontierPoint, SearchFigures};
pub(crate) use search::settle;

/// Each limit is a whole search.
const MAX_LIMITS: usize = 64;

/// The best schedule found, simulated. Of several limits, it is that of the highest that fits the GPU.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Optimization {
    /// The schedule's step, with the verdict on its job.
    #[serde(flatten)]
    pub simulation: Simulation,
    /// How good it is; none if no limit can be met or the job has no size.
    #[serde(flatten)]
    pub search: Option<SearchFigures>,
    /// With a list of limits, the result under each, ascending.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frontier: Vec<FrontierPoint>,
    /// Whether the default limit was lowered to what the GPU has room for.
    pub limited_by_gpu: bool,
    /// Whether [`Options::cancel`] ended the search.
    pub interrupted: bool,
    #[serde(skip)]
    rivals: Vec<Rival>,
}

/// Searches for the fastest schedule under the job's limit on activations, or under each of a list.
pub fn optimize(inputs: &Inputs, options: &Options) -> Result<Optimization, Refusal> {
    let (mut optimization, sources) = answer(inputs, |job, _| search_for(job.clone(), options))?;
    optimization.simulation.check.sources = sources;
    Ok(optimization)
}

fn search_for(mut job: Job, options: &Options) -> Result<Optimization, Refusal> {
    job.findings.extend(crate::jobs::only_one(&job));
    let as_written = job.clone();
    start_from_file(&mut job);
    job.optimizing = true;
    let mut review = Review::of(&job)?;
    let limited_by_gpu = room::lower_default(&mut review);
    let mut executor = Executor::new();
    let Some(search) = review.search.clone() else {
        let simulation = Simulation::new(run(review, &mut executor)?, options, &mut executor)?;
        let (frontier, rivals) = (Vec::new(), Vec::new());
        return Ok(Optimization {
            simulation,
            search: None,
            frontier,
            limited_by_gpu,
            interrupted: false,
            rivals,
        });
    };
    if search.limits.len() > MAX_LIMITS {
        let count = search.limits.len();
        return Err(Refusal::new(format!("this frontier has {count} limits, and the most is {MAX_LIMITS}")));
    }
    let mut problem = search::problem(&review, &search)?;
    let current = baseline::current(&as_written, &problem, &mut executor);
    problem.known = current.iter().map(|(schedule, _)| Schedule::clone(schedule)).collect();
    let results = frontier(&problem, &search.limits, options).map_err(refuse)?;
    let interrupted = options.is_cancelled();
    let mut rivals = baseline::rivals(&job, &problem, &mut executor);
    rivals.extend(current.map(|(_, rival)| rival));

    let listed = review.facts.get(Key::MaxActivations).is_some_and(|limits: Vec<f64>| limits.len() > 1);
    let mut points = Vec::new();
    let mut chosen = None;
    for (found, &limit) in results.iter().zip(&search.limits) {
        let name = found.builtin.filter(|_| !listed).map_or(search.name, |builtin| builtin.name);
        let evaluation = run(search::ordered(&job, name, Arc::new(found.schedule.clone()))?, &mut executor)?;

        let point = FrontierPoint::new(found, &evaluation, &search, limit, problem.objective, &rivals);
        if chosen.is_none() || evaluation.forecast.is_err() || point.fits == Some(true) {
            chosen = Some((evaluation, point.search.clone()));
        }
        points.push(point);
    }
    let (mut evaluation, figures) =
        chosen.ok_or_else(|| Refusal::new("there is no limit to search under"))?;
    if let Some(run) = &mut evaluation.run {
        run.activation_limits = vec![figures.max_activations];
    }
    room::propose(&mut evaluation.review, &search);
    Ok(Optimization {
        simulation: Simulation::new(evaluation, options, &mut executor)?,
        search: Some(figures),
        frontier: if listed { points } else { Vec::new() },
        limited_by_gpu,
        interrupted,
        rivals,
    })
}

/// A schedule file or a trace lends the search its placement, and is not itself judged.
fn start_from_file(job: &mut Job) {
    for given in std::mem::take(&mut job.given) {
        match given.schedule.as_deref().map(|schedule| (schedule.placement(), schedule.chunks())) {
            None => job.findings.extend(given.findings.iter().cloned()),
            Some((placement @ (Placement::Looped | Placement::V), chunks))
                if job.stated(Key::Placement).is_none() =>
            {
                let implied = |key: Key, value: Value| Edit::set(Namespace::Implied, key.name(), value);
                *job = job.edited(&[
                    implied(Key::Placement, placement.name().into()),
                    implied(Key::Chunks, u64::from(chunks).into()),
                ]);
            }
            Some(_) => {}
        }
    }
}

impl Optimization {
    fn recomputes_in_its_own_way(&self) -> bool {
        self.simulation.check.run.as_ref().is_some_and(|run| run.schedule.recompute() != Recompute::OnRequest)
    }
}

impl Report for Optimization {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.simulation.check.sources)
    }

    fn verdict(&self) -> Verdict {
        self.simulation.verdict()
    }

    fn findings(&self) -> Vec<&Finding> {
        self.simulation.findings()
    }

    fn full_text(&self) -> String {
        show::text(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Csv if self.frontier.is_empty() && self.recomputes_in_its_own_way() => {
                let name = self.simulation.check.schedule.as_deref().unwrap_or_default();
                Err(Refusal::new(format!(
                    "the fastest schedule is {name}, and PyTorch cannot recompute as it does"
                ))
                .help("--framework pytorch keeps the search to what PyTorch runs".to_owned()))
            }
            _ if self.frontier.is_empty() => self.simulation.export(export, view),
            Export::Markdown => Ok(Some(show::table(&self.frontier).markdown().into_bytes())),
            Export::Csv => show::flat_table(&self.frontier).csv().map(Some),
            Export::Picture(format) => show::chart(self, view).render(format).map(Some).map_err(refuse),
            _ => Err(export.refuse("a frontier")),
        }
    }
}
