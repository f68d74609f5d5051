//! `--allow` and `--deny`: a user's own say on how bad a rule's findings are.

use pipeplan_diagnostics::Severity;

use crate::Finding;

/// Stands for every rule, as far as it gives warnings.
const ALL_WARNINGS: &str = "warnings";

/// Rules by their ids. Where both lists have one, it is denied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Levels {
    /// Those whose findings become notes.
    pub allow: Vec<String>,
    /// Those whose findings become errors.
    pub deny: Vec<String>,
}

impl Levels {
    /// The ids in both lists.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        self.allow.iter().chain(&self.deny).map(String::as_str).filter(|&id| id != ALL_WARNINGS)
    }

    /// Adds those of `weaker` for the rules that these do not name.
    pub fn fall_back_on(&mut self, mut weaker: Self) {
        for list in [&mut weaker.allow, &mut weaker.deny] {
            list.retain(|id| !self.allow.contains(id) && !self.deny.contains(id));
        }
        self.allow.extend(weaker.allow);
        self.deny.extend(weaker.deny);
    }

    /// Gives a finding the severity that is asked for, and a note that says so.
    pub fn apply(&self, finding: &mut Finding) {
        let asked = |id: &str| {
            let has = |list: &[String]| list.iter().any(|held| held.eq_ignore_ascii_case(id));
            let denied = has(&self.deny).then_some((Severity::Error, "--deny"));
            let (severity, flag) = denied.or(has(&self.allow).then_some((Severity::Note, "--allow")))?;
            Some((severity, format!("{flag} {id}")))
        };
        let is_warning = finding.severity == Severity::Warning;
        let asked = asked(finding.rule).or_else(|| asked(ALL_WARNINGS).filter(|_| is_warning));
        let Some((severity, flag)) = asked.filter(|(severity, _)| *severity != finding.severity) else {
            return;
        };
        let was = match finding.severity {
            Severity::Error => "an error",
            Severity::Warning => "a warning",
            _ => "a note",
        };
        finding.note(format!("without {flag}, this is {was}"));
        finding.usual_severity = Some(std::mem::replace(&mut finding.severity, severity));
    }
}
