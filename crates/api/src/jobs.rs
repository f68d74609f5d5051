//! A script that starts several jobs: each is judged, and the verdict covers them all.

use pipeplan_core::Executor;
use pipeplan_formats::Reader;
use pipeplan_job::words::list;
use pipeplan_job::{Finding, Job, Launch, SCRIPT_LAUNCHES, Severity};
use serde::Serialize;

use crate::{Check, Layout, Question, Undecided, Verdict};

/// The most jobs of one script that are judged.
const MAX_JOBS: usize = 256;
/// Later jobs' findings come without fixes, each of which takes many evaluations.
const MOST_JOBS_FIXED: usize = 8;
const MOST_JOBS_NAMED: usize = 12;

/// The verdict on one of a script's jobs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JobVerdict {
    /// Its number, which `--launch` takes.
    pub launch: usize,
    /// Whether it runs.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Its layout.
    pub layout: Layout,
}

/// Widens the verdict on a script's first job to all of its jobs.
pub(crate) fn judge_all(check: &mut Check, first: &Job, reader: &Reader<'_>, executor: &mut Executor) {
    let Some(count) = first.launch.as_ref().map(|launch| launch.count).filter(|&count| count > 1) else {
        return;
    };
    let mut judged = vec![(first.launch.clone(), Ok(check.clone()))];
    for number in 2..=count.min(MAX_JOBS) {
        let job = reader.job(Some(number));
        let failed =
            judged.iter().filter(|(_, check)| check.as_ref().is_ok_and(|check| !check.valid)).count();
        let launch = job.as_ref().ok().and_then(|job| job.launch.clone());
        judged.push((launch, job.and_then(|job| Check::of(&job, failed < MOST_JOBS_FIXED, executor))));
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
        first.launch.as_ref().map(|launch| note(launch, "all are judged, and the figures are those of")),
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
pub(crate) fn only_one(job: &Job) -> Option<Finding> {
    job.launch.as_ref().filter(|launch| launch.count > 1).map(|launch| note(launch, "this is about"))
}

fn note(launch: &Launch, scope: &str) -> Finding {
    let Launch { number, count, span, condition, .. } = launch;
    let message = format!("the script can start {count} jobs; {scope} job {number}");
    let mut finding = Finding::new(&SCRIPT_LAUNCHES, Severity::Note, message);
    span.as_ref().map(|span| finding.label(span, format!("job {number}")));
    finding.notes.extend(condition.as_ref().map(|gap| format!("pipeplan does not know {}", gap.what)));
    finding.note("--launch N picks one");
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
