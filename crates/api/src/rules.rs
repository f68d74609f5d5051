//! `explain`: the rules that pipeplan knows.

use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{SHARED_RULES, frameworks};

use crate::{Annotations, Explanation, RuleBook};

/// Lists every rule. One that frameworks share stands under one of them.
pub fn rules() -> RuleBook {
    let own = [
        ("Memory and GPUs", pipeplan_evaluate::RULES),
        ("Plans and comparisons", include_str!("rules.toml")),
    ];
    let frameworks = frameworks().map(|framework| (framework.title, framework.rules));
    RuleBook::new(SHARED_RULES.into_iter().chain(own).chain(frameworks))
}

/// Annotations as a log in SARIF 2.1.0, with the explanations of their rules.
pub fn sarif(annotations: &Annotations) -> String {
    pipeplan_report::sarif(annotations, &rules())
}

/// Explains the rule with this id.
pub fn explain(id: &str) -> Result<Explanation, Refusal> {
    rules().explain(id)
}
