//! The result of `plan`.

use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::count;
use pipeplan_evaluate::{Undecided, Verdict};
use pipeplan_job::{Finding, Unmodelled};
use serde::Serialize;

use crate::{Candidate, Patch, Sources};

/// The best layouts, and what became of the others.
#[derive(Clone, Debug, Serialize)]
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
    /// With a list of GPU counts, the best layout of each. The other fields are about the largest that runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Size>,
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
    /// Whether a request to cancel ended the search.
    pub interrupted: bool,
    /// Why a job with the framework's own files has no `current`.
    #[serde(skip)]
    #[doc(hidden)]
    pub current_failure: Option<String>,
    /// The peak in bytes and the step in ms of each fitting layout.
    #[serde(skip)]
    #[doc(hidden)]
    pub cloud: Vec<(u64, f64)>,
    #[serde(skip)]
    #[doc(hidden)]
    pub sources: Sources,
}

impl Plan {
    /// The files with the layout of this candidate, counting from 1. It is refused unless they then pass.
    pub fn patch(&self, number: usize) -> Result<Patch, Refusal> {
        let refuse = |why: String| {
            Refusal::new(format!("cannot write layout {number}: {}", self.sources.secrets.hide(why)))
        };
        let candidate = self.candidates.get(number.wrapping_sub(1));
        let candidate = candidate.ok_or_else(|| {
            let why = self.findings.iter().filter(|_| self.candidates.is_empty());
            let refusal = refuse(format!("the plan lists {}", count(self.candidates.len() as u64, "layout")));
            why.fold(refusal, |refusal, finding| {
                refusal.help(self.sources.secrets.hide(finding.message.clone()))
            })
        })?;
        let rewrite = &candidate.words.rewrite;
        let error = self.findings.iter().find(|finding| finding.is_error()).or(candidate.error());
        match (error, &rewrite.obstacle) {
            _ if !self.sizes.is_empty() => Err(refuse("--gpus is a list; give one count".to_owned())),
            _ if self.interrupted => Err(refuse("the search was interrupted".to_owned())),
            (Some(error), _) => {
                Err(refuse(format!("the job would still fail [{}]: {}", error.rule, error.message)))
            }
            (None, Some(obstacle)) => Err(refuse(obstacle.to_string())),
            (None, None) => Ok(self.sources.patch(rewrite.files.clone())),
        }
    }
}

/// One of several GPU counts.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Size {
    /// The count.
    pub gpus: u64,
    /// Whether its best layout runs.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// Its fastest layout, if it has one.
    pub best: Option<Candidate>,
    /// Its throughput for each GPU, over that of the smallest count that has a layout.
    pub scaling: Option<f64>,
    /// Why it has no layout, or why that is not known to run.
    pub remark: Option<String>,
}

impl Size {
    /// The outcome of the plan for this count, which follows those of the `smaller` ones.
    #[doc(hidden)]
    pub fn of(gpus: u64, plan: &Plan, smaller: &[Size]) -> Self {
        let error =
            plan.findings.iter().find(|finding| finding.is_error()).map(|error| error.message.clone());
        let remark = error.or_else(|| plan.undecided.first().map(|open| open.reason.clone()));
        let mut size = Self {
            gpus,
            verdict: plan.verdict,
            best: plan.candidates.first().cloned(),
            scaling: None,
            remark,
        };
        let each = |size: &Size| Some(size.best.as_ref()?.tokens_per_second / size.gpus as f64);
        size.scaling = each(&size).map(|own| own / smaller.iter().find_map(each).unwrap_or(own));
        size
    }
}

/// The layouts that fell to one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rejection {
    /// The rule's id.
    pub rule: &'static str,
    /// How many they are.
    pub layouts: u64,
    /// What was wrong with the first.
    pub example: String,
}
