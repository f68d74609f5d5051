//! A script that starts several jobs: each is judged, and the verdict covers them all.

use pipeplan_core::Executor;
use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Refusal, Rule, Severity};
use pipeplan_evaluate::{Question, Undecided, Verdict, check_floor, evaluate, with_fixes};
use pipeplan_frameworks::{Documents, Inputs, Launch, Reader};
use pipeplan_job::Finding;

use crate::{Check, JobVerdict};

static SCRIPT_LAUNCHES: Rule = Rule::new("script-launches");

/// The most jobs of one script that are judged.
const MAX_JOBS: usize = 256;
/// Later jobs' findings come without fixes, each of which takes many evaluations.
const MOST_JOBS_FIXED: usize = 8;
const MOST_JOBS_NAMED: usize = 12;

/// The verdict on one job.
pub(crate) fn judge(docs: &Documents, wants_fixes: bool, executor: &mut Executor) -> Result<Check, Refusal> {
    let mut evaluation = evaluate(docs, executor)?;
    check_floor(&mut evaluation.review, executor);
    let findings =
        if wants_fixes { with_fixes(&evaluation, executor) } else { evaluation.review.findings.clone() };
    Ok(Check::new(evaluation, findings))
}

/// Judges the script's other jobs too, unless one is picked.
pub(crate) fn cover_script(
    check: &mut Check,
    inputs: &Inputs,
    docs: &Documents,
    reader: &Reader<'_>,
    executor: &mut Executor,
) {
    match inputs.launch {
        Some(_) => check.findings.extend(only_one(docs)),
        None => judge_all(check, docs, reader, executor),
    }
    if docs.launch.as_ref().is_some_and(|launch| launch.count > 1) {
        check.decide();
    }
}

/// Widens the verdict on a script's first job to all of its jobs.
fn judge_all(check: &mut Check, first: &Documents, reader: &Reader<'_>, executor: &mut Executor) {
    let Some(count) = first.launch.as_ref().map(|launch| launch.count).filter(|&count| count > 1) else {
        return;
    };
    let mut judged = vec![(first.launch.clone(), Ok(check.clone()))];
    for number in 2..=count.min(MAX_JOBS) {
        let docs = reader.job(Some(number));
        let failed =
            judged.iter().filter(|(_, check)| check.as_ref().is_ok_and(|check| !check.valid)).count();
        let launch = docs.as_ref().ok().and_then(|docs| docs.launch.clone());
        judged.push((launch, docs.and_then(|docs| judge(&docs, failed < MOST_JOBS_FIXED, executor))));
    }
    let verdict =
        |check: &Result<Check, _>| check.as_ref().map_or(Verdict::CannotTell, |check| check.verdict);
    let all_fail = judged.iter().all(|(_, check)| verdict(check) == Verdict::Fails);

    let (mut findings, mut undecided) =
        (Vec::<(Finding, Vec<usize>)>::new(), Vec::<(Undecided, Vec<usize>)>::new());
    for (number, (launch, one)) in (1..).zip(judged) {
        let layout = one.as_ref().map(|one| one.layout.clone()).unwrap_or_default();
        check.jobs.push(JobVerdict { launch: number, verdict: verdict(&one), layout });
        let mut one = match one {
            Ok(one) => one,
            Err(refusal) => {
                let open = Undecided::new(Question::Runs, refusal.message, Some(PICK.to_owned()));
                gather(&mut undecided, open, number, PartialEq::eq);
                continue;
            }
        };
        // An error in a branch that may not be taken is not certain.
        if let Some(condition) =
            launch.and_then(|launch| launch.condition).filter(|_| one.verdict == Verdict::Fails && !all_fail)
        {
            one.findings
                .iter_mut()
                .for_each(|finding| finding.severity = finding.severity.max(Severity::Warning));
            let reason = format!("a job fails if it starts, and pipeplan does not know {}", condition.what);
            one.undecided.push(Undecided::new(Question::Runs, reason, Some(PICK.to_owned())));
        }
        let is_same = |one: &Finding, other: &Finding| {
            (one.rule, &one.message, one.severity) == (other.rule, &other.message, other.severity)
        };
        one.findings.into_iter().for_each(|finding| gather(&mut findings, finding, number, is_same));
        one.undecided.into_iter().for_each(|open| gather(&mut undecided, open, number, PartialEq::eq));
    }

    let only_in = |numbers: &[usize]| (numbers.len() < count.min(MAX_JOBS)).then(|| named(numbers));
    check.findings.clear();
    for (mut finding, numbers) in findings {
        finding.notes.extend(only_in(&numbers).map(|jobs| format!("in {jobs} of the script's {count}")));
        check.findings.push(finding);
    }
    check.findings.extend(
        first
            .launch
            .as_ref()
            .map(|launch| note(first, launch, "all are judged, and the figures are those of")),
    );
    check.findings.sort_by_key(|finding| finding.severity);
    check.undecided.clear();
    for (mut open, numbers) in undecided {
        open.reason.extend(only_in(&numbers).map(|jobs| format!(" ({jobs})")));
        check.undecided.push(open);
    }
    if count > MAX_JOBS {
        let reason = format!("the script starts {count} jobs, and the limit is {MAX_JOBS}");
        check.undecided.push(Undecided::new(Question::Runs, reason, Some(PICK.to_owned())));
    }
    check.decide();
}

const PICK: &str = "--launch N to judge one job";

/// The note on a result that is about one job of several.
pub(crate) fn only_one(docs: &Documents) -> Option<Finding> {
    docs.launch.as_ref().filter(|launch| launch.count > 1).map(|launch| note(docs, launch, "this is about"))
}

fn note(docs: &Documents, launch: &Launch, scope: &str) -> Finding {
    let Launch { number, count, span, condition, .. } = launch;
    let message = format!("the script can start {count} jobs; {scope} job {number}");
    let mut finding = Finding::new(&SCRIPT_LAUNCHES, Severity::Note, message);
    span.as_ref().map(|span| finding.label(span, format!("job {number}")));
    finding
        .notes
        .extend(condition.as_ref().map(|missing| format!("pipeplan does not know {}", missing.what)));
    finding.note("--launch N picks one");
    docs.apply_levels(&mut finding);
    finding
}

fn gather<T>(all: &mut Vec<(T, Vec<usize>)>, item: T, number: usize, is_same: impl Fn(&T, &T) -> bool) {
    match all.iter_mut().find(|(held, numbers)| is_same(held, &item) && numbers.last() != Some(&number)) {
        Some((_, numbers)) => numbers.push(number),
        None => all.push((item, vec![number])),
    }
}

fn named(numbers: &[usize]) -> String {
    match numbers {
        [one] => format!("job {one}"),
        _ if numbers.len() > MOST_JOBS_NAMED => {
            format!("{} jobs, from job {} on,", numbers.len(), numbers[0])
        }
        _ => format!("jobs {}", list(numbers, "and")),
    }
}
