//! `explain`: the rules that pipeplan knows.

use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{SHARED_RULES, frameworks};

use crate::{Explanation, RuleBook};

/// Lists every rule. One that frameworks share stands under one of them.
pub fn rules() -> RuleBook {
    let own = [
        ("Memory and GPUs", pipeplan_evaluate::RULES),
        ("Plans and comparisons", include_str!("rules.toml")),
    ];
    let frameworks = frameworks().map(|framework| (framework.title, framework.rules));
    RuleBook::new(SHARED_RULES.into_iter().chain(own).chain(frameworks))
}

/// Explains the rule with this id.
pub fn explain(id: &str) -> Result<Explanation, Refusal> {
    rules().explain(id)
}
