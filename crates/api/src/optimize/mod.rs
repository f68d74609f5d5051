//! `optimize`: which order is fastest for these stage times, in this much memory?

mod baseline;
mod search;
mod show;

use std::sync::Arc;

use pipeplan_core::{Executor, Placement, Schedule};
use pipeplan_formats::{Inputs, read};
use pipeplan_job::{Edit, Finding, Job, Key, Namespace, Order, Refusal, Review, Value};
use pipeplan_search::optimize::{Objective, Optimized, frontier};
use serde::Serialize;

use crate::evaluate::{refuse, run};
use crate::{Export, Options, Report, Simulation, View};
pub use baseline::Baseline;
use baseline::{Rival, Role};
pub(crate) use search::settle;

/// Each limit is a whole search.
const MAX_LIMITS: usize = 64;

/// The best schedule found, simulated. Of several limits, it is that of the highest.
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
    /// Whether [`Options::cancel`] ended the search.
    pub interrupted: bool,
    #[serde(skip)]
    rivals: Vec<Rival>,
}

/// What was searched for, and how the result compares.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SearchFigures {
    /// The field that was minimised: `step_time_ms`, or `longest_span_ms` where steps overlap.
    pub objective: &'static str,
    /// Where the stages lie.
    pub placement: &'static str,
    /// The limit on each rank's activations.
    pub max_activations: f64,
    /// No schedule with this placement and limit has a lower objective.
    pub lower_bound_ms: f64,
    /// Objective / lower bound - 1. At 0 the schedule is optimal.
    pub gap: f64,
    /// The schedule that the job names or spells out, if it does and that runs.
    pub current: Option<Baseline>,
    /// 1F1B on the same model, whether or not it keeps to the limit.
    pub one_f_one_b: Option<Baseline>,
    /// The fastest built-in schedule with this placement and limit.
    pub best_builtin: Option<Baseline>,
    /// A built-in schedule within the limit that another placement makes faster than the result.
    pub faster_placement: Option<Baseline>,
}

/// The result under one limit of a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FrontierPoint {
    /// When the last action ends.
    pub step_time_ms: f64,
    /// The longest first start to last end of any rank.
    pub longest_span_ms: f64,
    /// Idle time / (pp x step time).
    pub bubble_ratio: f64,
    /// The highest peak of any rank.
    pub peak_activations: f64,
    /// The limit, the bound and the gains.
    #[serde(flatten)]
    pub search: SearchFigures,
}

/// Searches for the fastest schedule under the job's limit on activations, or under each of a list.
pub fn optimize(inputs: &Inputs, options: &Options) -> Result<Optimization, Refusal> {
    let mut job = read(inputs)?;
    let as_written = job.clone();
    start_from_file(&mut job);
    job.optimizing = true;
    let mut review = Review::of(&job)?;
    let mut executor = Executor::new();
    let (mut points, mut rivals) = (Vec::new(), Vec::new());
    let search = review.search.clone();
    if let Some(search) = &search {
        if search.limits.len() > MAX_LIMITS {
            let count = search.limits.len();
            return Err(Refusal::new(format!(
                "this frontier has {count} limits, and the most is {MAX_LIMITS}"
            )));
        }
        let mut problem = search::problem(&review, search)?;
        let current = baseline::current(&as_written, &problem, &mut executor);
        problem.known = current.iter().map(|(schedule, _)| Schedule::clone(schedule)).collect();
        let mut results = frontier(&problem, &search.limits, options).map_err(refuse)?;
        rivals = baseline::rivals(&job, &problem, &mut executor);
        rivals.extend(current.map(|(_, rival)| rival));
        let point = |(found, &limit)| {
            FrontierPoint::new(found, limit, search.placement.name(), problem.objective, &rivals)
        };
        points = results.iter().zip(&search.limits).map(point).collect();
        if let Some(Optimized { schedule, builtin, .. }) = results.pop() {
            let name = builtin.map_or(search.name, |builtin| builtin.name);
            review.order = Ok(Order::Given(name.to_owned(), Arc::new(schedule)));
        }
    }
    let interrupted = options.is_cancelled();
    let mut evaluation = run(review, &mut executor)?;
    if let (Some(run), Some(last)) = (&mut evaluation.run, points.last()) {
        run.activation_limits = vec![last.search.max_activations];
    }
    let listed =
        evaluation.review.facts.get(Key::MaxActivations).is_some_and(|limits: Vec<f64>| limits.len() > 1);
    Ok(Optimization {
        simulation: Simulation::new(evaluation, options, &mut executor)?,
        search: points.last().map(|point| point.search.clone()),
        frontier: if listed { points } else { Vec::new() },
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

impl FrontierPoint {
    fn new(
        found: &Optimized,
        limit: f64,
        placement: &'static str,
        objective: Objective,
        rivals: &[Rival],
    ) -> Self {
        let time = objective.of(&found.summary);
        let first = |wanted: &dyn Fn(&Rival) -> bool| {
            rivals.iter().find(|rival| wanted(rival)).map(|rival| rival.beside(time))
        };
        let search = SearchFigures {
            objective: if objective == Objective::StepTime { STEP_TIME } else { "longest_span_ms" },
            placement,
            max_activations: limit,
            lower_bound_ms: found.lower_bound.as_ms(),
            gap: (time - found.lower_bound).0 as f64 / found.lower_bound.0.max(1) as f64,
            current: first(&|rival| rival.role == Role::Current),
            one_f_one_b: first(&|rival| rival.name == "1f1b"),
            best_builtin: first(&|rival| rival.role == Role::SamePlacement && rival.fits(limit)),
            faster_placement: first(&|rival| {
                rival.role == Role::OtherPlacement && rival.fits(limit) && rival.time < time
            }),
        };
        Self {
            step_time_ms: found.summary.step_time.as_ms(),
            longest_span_ms: found.summary.longest_span().as_ms(),
            bubble_ratio: found.summary.bubble_ratio(),
            peak_activations: found.summary.peak_activations(),
            search,
        }
    }

    /// The value of the objective.
    fn time_ms(&self) -> f64 {
        if self.search.objective == STEP_TIME { self.step_time_ms } else { self.longest_span_ms }
    }
}

const STEP_TIME: &str = "step_time_ms";

impl Report for Optimization {
    fn valid(&self) -> bool {
        self.simulation.valid()
    }

    fn findings(&self) -> Vec<&Finding> {
        self.simulation.findings()
    }

    fn text(&self) -> String {
        show::text(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            _ if self.frontier.is_empty() => self.simulation.export(export, view),
            Export::Markdown => Ok(Some(show::table(&self.frontier).markdown().into_bytes())),
            Export::Csv => show::flat_table(&self.frontier).csv().map(Some),
            Export::Picture(format) => show::chart(self, view).render(format).map(Some).map_err(refuse),
            _ => Err(export.refuse("a frontier")),
        }
    }
}
