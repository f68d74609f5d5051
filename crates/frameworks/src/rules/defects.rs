//! Turns what the executor found in an order into findings.

use pipeplan_core::{Deadlock, Defect, Defects};
use pipeplan_diagnostics::{Rule, Severity};
use pipeplan_job::{Finding, Order};

use super::given;
use super::schedule::{TOO_FEW_MICROBATCHES, explain_unsound};
use crate::Review;

pub(super) static DEADLOCK: Rule = Rule::new("deadlock");

impl Review<'_> {
    /// Reports what the executor made of `self.order`: these defects, or none.
    pub fn record_run(&mut self, defects: Option<&Defects>) {
        self.checked += 1;
        if let Some((order, schedule)) = given::running(self) {
            return given::record_run(self, order, schedule, defects);
        }
        let Some(defects) = defects else { return self.note_sound_order() };
        let built_in = matches!(self.order, Ok(Order::Builtin(..)));
        // A generator makes one mistake many times.
        for defect in defects.list.iter().take(if built_in { 1 } else { usize::MAX }) {
            let mut finding = self.describe(defect, built_in);
            explain_unsound(self, &mut finding);
            // The executor shows the cause behind the framework's own limit.
            match self.findings.iter_mut().find(|held| built_in && held.rule == finding.rule) {
                Some(limit) => limit.message = finding.message,
                None => self.findings.push(finding),
            }
        }
    }

    fn note_sound_order(&mut self) {
        let Some(target) = self.docs.target else { return };
        let limits = target.framework.limits;
        for finding in self
            .findings
            .iter_mut()
            .filter(|finding| limits.iter().any(|limit| limit.rule.id == finding.rule))
        {
            finding.note(format!(
                "the order itself is sound at this size; it is {} that refuses it",
                target.framework
            ));
        }
    }

    fn describe(&self, defect: &Defect, built_in: bool) -> Finding {
        match defect {
            Defect::OutOfRange { action, microbatches, .. } if built_in => {
                let origin = self.job.microbatches.origin();
                let count = match origin.map(|origin| origin.key.as_str()) {
                    Some("accum") => "accumulation".to_owned(),
                    Some(key) if key.contains("accum") => key.to_owned(),
                    _ => "a count of".to_owned(),
                };
                let made = match microbatches {
                    1 => "0".to_owned(),
                    2 => "0 and 1".to_owned(),
                    more => format!("0 to {}", more - 1),
                };
                let (stage, batch) = (action.stage, action.microbatch);
                let message = format!(
                    "stage {stage} would run micro-batch {batch}, but {count} {microbatches} only makes {made}"
                );
                Finding::new(&TOO_FEW_MICROBATCHES, Severity::Error, message)
            }
            Defect::Deadlock(deadlock) => describe_deadlock(deadlock),
            other => Finding::new(given::rule_of(other), Severity::Error, other.to_string()),
        }
    }
}

pub(super) fn describe_deadlock(deadlock: &Deadlock) -> Finding {
    let message = format!("the schedule hangs: {} ranks wait for each other", deadlock.cycle.len());
    let mut finding = Finding::new(&DEADLOCK, Severity::Error, message);
    finding.notes.extend(deadlock.cycle.iter().map(ToString::to_string));
    finding
}
