//! `plan`: which layouts of this model on these GPUs are fastest?

mod shortfall;
mod sizes;

use pipeplan_diagnostics::{Refusal, Rewrite, Severity};
use pipeplan_evaluate::layouts::{Rules, Start, Writer, opened, rewrite};
use pipeplan_evaluate::{Question, Undecided, Verdict, unmodelled_memory};
use pipeplan_frameworks::{Documents, Inputs, apply_rules, at_full_batch, read};
use pipeplan_job::{Edit, FORMAT, Finding, Key};
use pipeplan_report::Sources;
use pipeplan_search::plan::{Goal, Margin, OFFLOADS, Trial};

use self::shortfall::{search, search_margins};
use crate::asked::answer;
use crate::{Candidate, Options, Plan, Rejection};

const USUAL_CANDIDATES: u64 = 5;
const MAX_CANDIDATES: u64 = 100;

/// Searches the layouts that the job's framework accepts and that memory allows. A setting that is given is kept,
/// and a list narrows it.
pub fn plan(inputs: &Inputs, options: &Options) -> Result<Plan, Refusal> {
    let (plan, sources) = answer(inputs, |docs, _| match docs.alternatives(Key::Gpus) {
        Some(counts) => sizes::plan_each(docs, counts, options, |docs| rank(docs, options, false)),
        None => rank(docs, options, false),
    })?;
    Ok(Plan { sources, ..plan })
}

/// The same without pruning, to test it.
#[doc(hidden)]
pub fn plan_exhaustively(inputs: &Inputs, options: &Options) -> Result<Plan, Refusal> {
    rank(&read(inputs)?, options, true)
}

fn rank(asked: &Documents, options: &Options, exhaustive: bool) -> Result<Plan, Refusal> {
    let growing = opened(asked)?;
    let to_full_batch = at_full_batch(&growing);
    let undo = |edit: &Edit| match growing.entry(edit.role, &edit.key) {
        Some(entry) => Edit::set(edit.role, &edit.key, entry.value.clone()),
        None => Edit::remove(edit.role, &edit.key),
    };
    let (written, ramp) = (growing.edited(&to_full_batch), Vec::from_iter(to_full_batch.iter().map(undo)));
    let Start { blank, mut space, freedom } = Start::of(asked, &written)?;
    space.exhaustive = exhaustive;
    let writer = Writer { review: apply_rules(&blank)?, freedom, group_size: space.group_size };
    let rules = Rules::new(&writer, [asked, &written], ramp.clone(), &space);
    let places = writer.review.job.candidates.get().unwrap_or(USUAL_CANDIDATES);
    if places > MAX_CANDIDATES {
        return Err(Refusal::new(format!("a plan lists at most {MAX_CANDIDATES} candidates, not {places}")));
    }
    let goal = Goal::Fastest(places as usize);
    // Offload is slow, and no measured run has it, so it is tried only where nothing else fits.
    let mut on_gpus = space.clone();
    on_gpus.levers.retain(|lever| !OFFLOADS.contains(lever));
    let mut outcome = search_margins(&on_gpus, &rules, goal, &[Margin::Range], options)?;
    if outcome.best.is_empty() && !outcome.unfinished && outcome.too_large + outcome.fitting.len() as u64 > 0
    {
        outcome = search_margins(&space, &rules, goal, &[Margin::Range, Margin::None], options)?;
    }
    let fullest = outcome.best.first().map_or(0, |best| best.fullest.0.index());
    let gpu = &space.base.cluster.of_rank(fullest).gpu;
    let first = outcome.best.first().map(|first| first.step_time);
    let tighter = outcome.frontier.first().filter(|fastest| Some(fastest.step_time) < first);
    let describe = |trial: &Trial| {
        let planned = writer.write(&trial.workload, &trial.cut);
        let mut candidate = Candidate::of(&planned, &written, rewrite(asked, &written, &planned))?;
        // It is timed at its full batch, but starts as the job does.
        if !ramp.is_empty() {
            candidate.words.args = planned.edited(&ramp).arguments();
        }
        Ok::<_, Refusal>(candidate)
    };
    let current = written.has_native().then(|| as_written(&written)).transpose();
    let rejection = |(broken, layouts): &(pipeplan_search::plan::BrokenRule, u64)| Rejection {
        rule: broken.rule,
        layouts: *layouts,
        example: broken.message.clone(),
    };
    let mut plan = Plan {
        format: FORMAT,
        valid: false,
        verdict: Verdict::Fails,
        undecided: vec![],
        unmodelled: vec![],
        sources: Sources::default(),
        framework: blank
            .named_target()
            .map(|target| format!("{}@{}", target.framework.name, target.release())),
        findings: rules.incurable.clone(),
        candidates: outcome.best.iter().chain(tighter).map(describe).collect::<Result<_, _>>()?,
        sizes: vec![],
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
        uncertainty: outcome.best.first().map_or(&space.base, |best| &best.workload).time_accuracy().mean,
        unmeasured: outcome.best.first().map(|best| best.workload.unmeasured()).unwrap_or_default(),
        interrupted: outcome.unfinished && options.is_cancelled(),
        cloud: outcome.fitting.iter().map(|trial| (trial.fullest.1.0, trial.step_time.as_ms())).collect(),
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
    decide(&mut plan, outcome.best.first());
    plan.findings.extend(crate::jobs::only_one(asked));
    relate(&mut plan);
    Ok(plan)
}

/// The verdict is that on the first candidate, or without one on the nearest miss.
fn decide(plan: &mut Plan, best: Option<&Trial>) {
    if let Some(judged) = plan.candidates.first().or(plan.nearest_miss.as_ref()) {
        plan.unmodelled.clone_from(&judged.unmodelled);
        plan.undecided.extend(unmodelled_memory(&plan.unmodelled, !plan.candidates.is_empty()));
    }
    if best.is_some_and(|best| best.peak_bytes > Margin::Range.limit(&best.workload)) {
        let reason = "no layout fits at the top of its range of memory";
        plan.undecided.push(Undecided::new(Question::Fits, reason, None));
    }
    if plan.candidates.is_empty() && !plan.undecided.is_empty() {
        let on_memory = plan.findings.last_mut();
        on_memory.into_iter().for_each(|finding| finding.severity = Severity::Warning);
    }
    plan.verdict = Verdict::of(plan.findings.iter().any(Finding::is_error), &plan.undecided);
    plan.valid = plan.verdict == Verdict::Runs;
}

/// Holds each layout against the fastest, and against the job as written.
fn relate(plan: &mut Plan) {
    let Some(fastest) = plan.candidates.first().map(|fastest| fastest.step_time_ms) else { return };
    let now = plan
        .current
        .as_ref()
        .filter(|current| current.error().is_none())
        .map(|current| current.tokens_per_second);
    for candidate in plan.candidates.iter_mut().chain(&mut plan.frontier).chain(&mut plan.current) {
        candidate.within_error = (candidate.step_time_ms / fastest - 1.0).abs() <= plan.uncertainty;
        candidate.gain = now.map(|now| candidate.tokens_per_second / now - 1.0);
    }
}

/// The job as written, or why it has no figures.
fn as_written(written: &Documents) -> Result<Candidate, String> {
    Candidate::of(written, written, Rewrite::default()).map_err(|refusal| {
        let findings = apply_rules(written).map(|review| review.findings).unwrap_or_default();
        match findings.iter().find(|finding| finding.is_error()) {
            Some(error) => format!("fails [{}]: {}", error.rule, error.message),
            None => format!("has no prediction: {}", refusal.message),
        }
    })
}
