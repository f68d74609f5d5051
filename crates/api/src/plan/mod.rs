//! `plan`: which layouts of this model on these GPUs are fastest?

mod candidate;
mod megatron;
mod referee;
mod request;
mod seed;
mod shortfall;
mod show;
mod start;
mod words;
mod writer;

use pipeplan_core::Bytes;
use pipeplan_cost::{Gpu, Workload};
use pipeplan_formats::{FORMAT, Inputs, read};
use pipeplan_job::{Finding, Job, Key, Refusal, Review, Rule, Severity};
use pipeplan_search::plan::{Goal, Outcome, Space, TooMany, Trial};
use serde::Serialize;

use crate::asked::{Sources, answer};
use crate::evaluate::refuse;
use crate::{Export, Options, Question, Report, Undecided, Unmodelled, Verdict, View};
pub use candidate::Candidate;
use referee::Rules;
use start::Start;
pub use words::{LineChange, Words};
use writer::Writer;

const USUAL_CANDIDATES: u64 = 5;
const MAX_CANDIDATES: u64 = 100;

static NO_LAYOUT: Rule = Rule {
    id: "no-layout",
    summary: "A plan has a layout that the framework accepts and that fits in memory.",
    why: "Otherwise there is nothing to run on these GPUs. The plan then gives the nearest miss, and the fewest GPUs \
          that would do.",
    example: "Llama 3 70B has no layout on 8 H100s: its weights, gradients and optimizer state alone are too large.",
    upstream: "",
};

static NOT_EXPRESSIBLE: Rule = Rule {
    id: "not-expressible",
    summary: "A planned layout can be said in the framework's settings.",
    why: "A plan reads back what it writes, and drops a layout that would run as another or that it cannot follow.",
    example: "Megatron's distributed optimizer is ZeRO-1, so --zero-stage 3 has no arguments there.",
    upstream: "",
};

pub(crate) static RULES: [&Rule; 2] = [&NO_LAYOUT, &NOT_EXPRESSIBLE];

/// The best layouts, and what became of the others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The version of this document.
    pub format: u32,
    /// Whether there is a candidate that is known to run.
    #[serde(skip)]
    pub valid: bool,
    /// Whether it runs, fails, or leaves a question open.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Why it is open whether the first candidate fits, or whether none does.
    pub undecided: Vec<Undecided>,
    /// The settings that move time or memory and that the predictions leave out.
    pub unmodelled: Vec<Unmodelled>,
    /// The rules that were applied, as `name@release`.
    pub framework: Option<String>,
    /// Why there is no candidate, or the errors that no layout cures.
    pub findings: Vec<Finding>,
    /// The fastest layout of each of the best grids, the fastest first. They have memory to spare if any layout
    /// has; a faster layout that is a close fit comes last.
    pub candidates: Vec<Candidate>,
    /// The job as the framework's own files have it, if it has a prediction.
    pub current: Option<Candidate>,
    /// The layouts that none beats in both time and memory, the fastest first.
    pub frontier: Vec<Candidate>,
    /// Where nothing fits, the layout that takes the least memory.
    pub nearest_miss: Option<Candidate>,
    /// Where there is no candidate, the fewest GPUs that have one.
    pub fewest_gpus: Option<u64>,
    /// The layouts of the space: those that broke a rule, were too large, were pruned, or fit.
    pub searched: u64,
    /// Those that fell to each rule, the most first.
    pub rejected: Vec<Rejection>,
    /// Those that do not fit.
    pub too_large: u64,
    /// Those whose lower bounds left them no chance.
    pub pruned: u64,
    /// Those that were simulated and fit.
    pub fitting: u64,
    /// What a job may allocate on one GPU.
    pub usable_bytes: u64,
    /// The mean relative error of step times on measured runs.
    pub uncertainty: f64,
    /// What the fastest candidate does that no measured run did.
    pub unmeasured: Vec<&'static str>,
    /// Whether [`Options::cancel`] ended the search.
    pub interrupted: bool,
    /// Why a job with the framework's own files has no `current`.
    #[serde(skip)]
    current_failure: Option<String>,
    /// The peak in bytes and the step in ms of each fitting layout.
    #[serde(skip)]
    cloud: Vec<(u64, f64)>,
    #[serde(skip)]
    sources: Sources,
}

/// The layouts that fell to one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The rule's id.
    pub rule: &'static str,
    /// How many they are.
    pub layouts: u64,
    /// What was wrong with the first.
    pub example: String,
}

/// Searches the layouts that the job's framework accepts and that memory allows. A setting that is given is kept,
/// and a list narrows it.
pub fn plan(inputs: &Inputs, options: &Options) -> Result<Plan, Refusal> {
    let (plan, sources) = answer(inputs, |job, _| Plan::of(job, options, false))?;
    Ok(Plan { sources, ..plan })
}

/// The same without pruning, to test it.
#[doc(hidden)]
pub fn plan_exhaustively(inputs: &Inputs, options: &Options) -> Result<Plan, Refusal> {
    Plan::of(&read(inputs)?, options, true)
}

/// The highest peak that fits even if the prediction is too low by its error.
fn within_error(gpu: &Gpu) -> Bytes {
    gpu.usable_bytes().scaled(1.0 / (1.0 + Workload::memory_uncertainty()))
}

fn search(space: &Space, rules: &Rules<'_>, goal: Goal, options: &Options) -> Result<Outcome, Refusal> {
    let narrow = |error: TooMany| {
        refuse(error).help("narrow it with lists, as in --tp 4,8 --micro-batch 1,2".to_owned())
    };
    pipeplan_search::plan::plan(space, rules, goal, options).map_err(narrow)
}

impl Plan {
    fn of(asked: &Job, options: &Options, exhaustive: bool) -> Result<Self, Refusal> {
        let (written, ramp) = megatron::without_ramp(request::opened(asked)?);
        let Start { blank, mut space } = Start::of(asked, &written)?;
        space.exhaustive = exhaustive;
        let writer = Writer { review: Review::of(&blank)?, group_size: space.group_size };
        let rules = Rules::new(&writer, [asked, &written], ramp, &space);
        let places = writer.review.facts.get(Key::Candidates).unwrap_or(USUAL_CANDIDATES);
        if places > MAX_CANDIDATES {
            return Err(Refusal::new(format!(
                "a plan lists at most {MAX_CANDIDATES} candidates, not {places}"
            )));
        }
        let goal = Goal::Fastest(places as usize);
        let mut outcome = search(&space, &rules, goal, options)?;
        let gpu = &space.base.cluster.gpu;
        for ranked_bytes in [within_error(gpu), gpu.usable_bytes()] {
            if outcome.best.is_empty() && !outcome.frontier.is_empty() {
                let mut tighter = space.clone();
                tighter.ranked_bytes = ranked_bytes;
                outcome = search(&tighter, &rules, goal, options)?;
            }
        }
        let first = outcome.best.first().map(|first| first.step_time);
        let tighter = outcome.frontier.first().filter(|fastest| Some(fastest.step_time) < first);
        let describe = |trial: &Trial| Candidate::of(&writer.job(&trial.workload, &trial.cut), &written);
        let current = written.has_native().then(|| start::current(&written)).transpose();
        let rejection = |(objection, layouts): &(pipeplan_search::plan::Objection, u64)| Rejection {
            rule: objection.rule,
            layouts: *layouts,
            example: objection.message.clone(),
        };
        let mut plan = Self {
            format: FORMAT,
            valid: false,
            verdict: Verdict::Fails,
            undecided: vec![],
            unmodelled: vec![],
            sources: Sources::default(),
            framework: blank.target.map(|target| format!("{}@{}", target.framework.name(), target.release())),
            findings: rules.incurable.clone(),
            candidates: outcome.best.iter().chain(tighter).map(describe).collect::<Result<_, _>>()?,
            current_failure: current.as_ref().err().cloned(),
            current: current.ok().flatten(),
            frontier: outcome.frontier.iter().map(describe).collect::<Result<_, _>>()?,
            nearest_miss: None,
            fewest_gpus: None,
            searched: outcome.searched,
            rejected: outcome.broken.iter().map(rejection).collect(),
            too_large: outcome.too_large,
            pruned: outcome.pruned,
            fitting: outcome.fitting.len() as u64,
            usable_bytes: gpu.usable_bytes().0,
            uncertainty: space.base.time_uncertainty(),
            unmeasured: outcome.best.first().map(|best| best.workload.unmeasured()).unwrap_or_default(),
            interrupted: outcome.unfinished && options.is_cancelled(),
            cloud: outcome
                .fitting
                .iter()
                .map(|trial| (trial.peak_bytes.0, trial.step_time.as_ms()))
                .collect(),
        };
        match plan.candidates.first() {
            Some(fastest) => {
                plan.findings.extend(fastest.error().filter(|_| rules.incurable.is_empty()).cloned())
            }
            None if plan.interrupted => {
                return Err(Refusal::new("the search was interrupted before any layout fitted"));
            }
            None => {
                if !outcome.unfinished && outcome.too_large > 0 {
                    let smallest = search(&space, &rules, Goal::Smallest, options)?;
                    plan.nearest_miss = smallest.best.first().map(describe).transpose()?;
                }
                plan.fewest_gpus = shortfall::fewest_gpus(&space, &rules, options).map(u64::from);
                plan.findings.push(shortfall::finding(&plan, &space, outcome.unfinished));
            }
        }
        plan.decide(gpu);
        plan.findings.extend(crate::jobs::only_one(asked));
        plan.relate();
        Ok(plan)
    }

    /// The verdict is that on the first candidate, or without one on the nearest miss.
    fn decide(&mut self, gpu: &Gpu) {
        if let Some(judged) = self.candidates.first().or(self.nearest_miss.as_ref()) {
            self.unmodelled.clone_from(&judged.unmodelled);
            self.undecided
                .extend(crate::predict::unmodelled_memory(&self.unmodelled, !self.candidates.is_empty()));
        }
        if self.candidates.first().is_some_and(|first| first.peak_memory_bytes > within_error(gpu).0) {
            let reason = "every layout leaves less memory free than the prediction's error";
            self.undecided.push(Undecided::new(Question::Fits, reason, None));
        }
        if self.candidates.is_empty() && !self.undecided.is_empty() {
            let on_memory = self.findings.last_mut();
            on_memory.into_iter().for_each(|finding| finding.severity = Severity::Warning);
        }
        self.verdict = Verdict::of(self.findings.iter().any(Finding::is_error), &self.undecided);
        self.valid = self.verdict == Verdict::Runs;
    }

    /// Holds each layout against the fastest, and against the job as written.
    fn relate(&mut self) {
        let Some(fastest) = self.candidates.first().map(|fastest| fastest.step_time_ms) else { return };
        let now = self
            .current
            .as_ref()
            .filter(|current| current.error().is_none())
            .map(|current| current.tokens_per_second);
        for candidate in self.candidates.iter_mut().chain(&mut self.frontier).chain(&mut self.current) {
            candidate.within_error = (candidate.step_time_ms / fastest - 1.0).abs() <= self.uncertainty;
            candidate.gain = now.map(|now| candidate.tokens_per_second / now - 1.0);
        }
    }
}

impl Report for Plan {
    fn sources(&self) -> Option<&Sources> {
        Some(&self.sources)
    }

    fn verdict(&self) -> Verdict {
        self.verdict
    }

    fn findings(&self) -> Vec<&Finding> {
        self.findings.iter().collect()
    }

    fn full_text(&self) -> String {
        show::text(self)
    }

    fn export(&self, export: Export, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Markdown | Export::Csv | Export::Picture(_) if self.candidates.is_empty() => Ok(None),
            Export::Markdown => Ok(Some(show::table(self).markdown().into_bytes())),
            Export::Csv => show::flat_table(self).csv().map(Some),
            Export::Picture(format) => show::chart(self, view).render(format).map(Some).map_err(refuse),
            _ => Err(export.refuse("a plan")),
        }
    }
}
