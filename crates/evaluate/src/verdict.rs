//! What a status promises: which questions a job asks, and which of them stay open.

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Missing, Role, Topic, Value};
use pipeplan_frameworks::{Documents, Review, apply_rules};
use pipeplan_job::numbers::{divisors, product};
use pipeplan_job::{Edit, Key, Provenance};
use serde::{Serialize, Serializer};

/// The answer to all that was asked. In JSON it is `valid`: true, false or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every question is answered, with yes: exit status 0.
    Runs,
    /// The job fails, hangs or does not fit: exit status 1.
    Fails,
    /// No error is certain, and a question is open: exit status 2.
    CannotTell,
}

impl Verdict {
    /// One certain error is enough, whatever else is open.
    pub fn of(has_error: bool, undecided: &[Undecided]) -> Self {
        match (has_error, undecided) {
            (true, _) => Self::Fails,
            (false, []) => Self::Runs,
            (false, _) => Self::CannotTell,
        }
    }

    /// The exit status.
    pub fn status(self) -> u8 {
        self as u8
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (*self != Self::CannotTell).then_some(*self == Self::Runs).serialize(serializer)
    }
}

/// What can be asked of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Question {
    /// Does it start? A launch command asks whether its ranks and batches add up.
    Runs,
    /// Does it fit? Naming a GPU asks this.
    Fits,
    /// How long is a step?
    Time,
}

/// A question that stays open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undecided {
    /// The question.
    pub question: Question,
    /// Why it is open.
    pub reason: String,
    /// The flag that would settle it, if there is one.
    pub flag: Option<String>,
}

impl Undecided {
    /// An open question.
    pub fn new(question: Question, reason: impl Into<String>, flag: Option<String>) -> Self {
        Self { question, reason: reason.into(), flag }
    }

    /// A question that is open for want of a value.
    pub fn needing(question: Question, missing: &Missing) -> Self {
        Self::new(
            question,
            format!("it needs {}", missing.what),
            (!missing.is_after_error()).then(|| missing.supply.clone()),
        )
    }
}

/// What the ranks and the batches are made of.
const LAYOUT: [Key; 10] = [
    Key::Tp,
    Key::Pp,
    Key::Cp,
    Key::Ep,
    Key::Dp,
    Key::MicroBatch,
    Key::GlobalBatch,
    Key::Microbatches,
    Key::Chunks,
    Key::Schedule,
];

/// Why it is not established that the job starts. Flags and fragments ask only about what they state.
pub fn open_start(review: &Review<'_>) -> Vec<Undecided> {
    let mut unknowns = Vec::new();
    let is_launch = review.docs.launch.is_some();
    if is_launch {
        unknowns.extend(review.docs.documents().iter().filter_map(|document| document.unseen.clone()));
        unknowns.extend(unknown_gpus(review));
        unknowns.extend(LAYOUT.iter().filter_map(|&key| review.job.field(key).value().err()));
    }
    let counts = |at_run_time: bool| review.checked == 0 || (is_launch && at_run_time);
    let skipped = review.skipped.iter().filter(|skipped| {
        counts(skipped.at_run_time) && !matches!(skipped.topic, Topic::GpuMemory | Topic::Hardware)
    });
    unknowns.extend(skipped.map(|skipped| Missing::new(&skipped.needs, &skipped.flag)));

    let mut open: Vec<Undecided> = Vec::new();
    for missing in unknowns.iter().filter(|missing| !missing.is_after_error()) {
        let new = Undecided::needing(Question::Runs, missing);
        if open.iter().all(|listed| listed.flag != new.flag && listed.reason != new.reason) {
            open.push(new);
        }
    }
    if open.is_empty() && review.checked == 0 {
        open.push(Undecided::new(Question::Runs, "no check could run on this input", None));
    }
    open
}

/// The GPU count, unless it is stated. Degrees that multiply to one do not show that the launcher starts it.
fn unknown_gpus(review: &Review<'_>) -> Option<Missing> {
    let launched = review.docs.entry(Role::Implied, Key::Gpus.name()).map(|entry| &entry.value);
    match (review.job.gpus.need(), launched) {
        (Err(missing), _) => Some(missing),
        (Ok(gpus), Some(Value::Unknown(missing)))
            if gpus.origin.provenance == Provenance::Derived
                && gpus.origin.span.is_none()
                && review.docs.stated(Key::Dp).is_none() =>
        {
            Some(missing.clone())
        }
        _ => None,
    }
}

/// Without a global batch to divide, this many replicas show the pattern.
const REPLICAS_TRIED: u64 = 8;
const MOST_COUNTS_TRIED: usize = 256;

/// The GPU counts on which a launch whose own count is not known would start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GpuCounts {
    /// Those that pass every check, ascending.
    pub counts: Vec<u64>,
    /// Whether no other count can, because the global batch bounds the replicas.
    pub complete: bool,
}

impl GpuCounts {
    /// Tries each count. None if something besides the count is open.
    pub fn of(review: &Review<'_>, open: &[Undecided]) -> Option<Self> {
        let (docs, job) = (review.docs, &review.job);
        open.iter().find(|open| open.flag == Some(Key::Gpus.flag()))?;
        let replica = product([Key::Tp, Key::Pp, Key::Cp].map(|key| job.count(key).get().unwrap_or(1)));
        let global_batch = job.global_batch.get();
        let experts = job.ep.get().unwrap_or(1);
        let replicas = match (job.dp.get(), global_batch) {
            (Some(dp), _) => vec![dp],
            (None, Some(batch)) => divisors(batch),
            (None, None) => (1..=product([REPLICAS_TRIED, experts])).take(MOST_COUNTS_TRIED).collect(),
        };
        let complete = (global_batch.is_some() || replicas.len() == 1) && replicas.len() <= MOST_COUNTS_TRIED;
        let mut counts = Vec::new();
        for gpus in replicas.into_iter().take(MOST_COUNTS_TRIED).map(|dp| product([dp, replica])) {
            let sized: Documents = docs.edited(&[Edit::flag(Key::Gpus, gpus)]);
            match apply_rules(&sized) {
                Ok(review) if review.passes() && !open_start(&review).is_empty() => return None,
                Ok(review) if review.passes() => counts.push(gpus),
                _ => {}
            }
        }
        Some(Self { counts, complete })
    }

    /// The counts as a sentence.
    pub fn text(&self) -> String {
        match (self.counts.as_slice(), self.complete) {
            ([], _) => "none of the GPU counts that were tried would do".to_owned(),
            ([1], true) => "it would start on 1 GPU".to_owned(),
            (counts, true) => format!("it would start on {} GPUs", list(counts, "or")),
            (counts, false) => format!("it would start on {} GPUs, among other counts", list(counts, "or")),
        }
    }
}
