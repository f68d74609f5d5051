//! The rules that pipeplan knows, listed and explained.

use pipeplan_formats::{FORMAT, launcher_rules};
use pipeplan_job::words::did_you_mean;
use pipeplan_job::{Framework, Refusal, Rule, shared_rules};
use serde::Serialize;

use crate::table::markdown_text;
use crate::text::BOLD;
use crate::{Export, Report, View};

pub(crate) const GENERATED: &str = "Written by `pipeplan ";

/// Every rule, in groups.
#[derive(Clone, Debug, Serialize)]
pub struct RuleBook {
    format: u32,
    groups: Vec<RuleGroup>,
}

#[derive(Clone, Debug, Serialize)]
struct RuleGroup {
    name: String,
    rules: Vec<&'static Rule>,
}

/// Lists every rule. One that frameworks share stands under the first of them.
pub fn rules() -> RuleBook {
    let frameworks = Framework::ALL.iter().map(|framework| (framework.to_string(), framework.rules()));
    let own = [
        ("Any framework".to_owned(), shared_rules()),
        ("Launchers".to_owned(), launcher_rules()),
        ("Memory and GPUs".to_owned(), crate::predict::RULES.to_vec()),
        ("Plans".to_owned(), crate::plan::RULES.to_vec()),
        ("Comparisons".to_owned(), vec![&crate::compare::NOT_SIMULATED]),
    ];
    let mut seen: Vec<&Rule> = Vec::new();
    let mut groups = Vec::new();
    for (name, mut rules) in own.into_iter().chain(frameworks) {
        rules.retain(|rule| {
            let new = !seen.contains(rule);
            seen.push(rule);
            new
        });
        groups.extend((!rules.is_empty()).then_some(RuleGroup { name, rules }));
    }
    RuleBook { format: FORMAT, groups }
}

impl RuleBook {
    fn all(&self) -> impl Iterator<Item = &'static Rule> {
        self.groups.iter().flat_map(|group| group.rules.iter().copied())
    }
}

impl Report for RuleBook {
    fn full_text(&self) -> String {
        let width = self.all().map(|rule| rule.id.len()).max().unwrap_or(0);
        let group = |group: &RuleGroup| {
            let rules: String =
                group.rules.iter().map(|rule| format!("  {:width$}  {}\n", rule.id, rule.summary)).collect();
            format!("{BOLD}{}{BOLD:#}\n{rules}", group.name)
        };
        self.groups.iter().map(group).collect::<Vec<_>>().join("\n")
    }

    fn export(&self, export: Export, _: &View) -> Result<Option<Vec<u8>>, Refusal> {
        if export != Export::Markdown {
            return Err(export.refuse("the list of rules"));
        }
        let prose = |text: &str| markdown_text(text).replace("\\`", "`").replace("\\_", "_");
        let mut page =
            format!("# Rules\n\n{GENERATED}explain -o docs/rules.md`. `pipeplan explain RULE` prints one.\n");
        for group in &self.groups {
            page += &format!("\n## {}\n", group.name);
            for rule in &group.rules {
                page += &format!(
                    "\n### {}\n\n{} {}\n\n- Example: {}\n",
                    rule.id,
                    prose(rule.summary),
                    prose(rule.why),
                    prose(rule.example)
                );
                page.extend(
                    (!rule.upstream.is_empty()).then(|| format!("- Upstream: {}\n", prose(rule.upstream))),
                );
            }
        }
        Ok(Some(page.into_bytes()))
    }
}

/// One rule with its reason, an example and its place upstream.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    format: u32,
    #[serde(flatten)]
    rule: &'static Rule,
}

/// Explains the rule with this id.
pub fn explain(id: &str) -> Result<Explanation, Refusal> {
    let book = rules();
    let rule = book.all().find(|rule| rule.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
        let partial =
            book.all().find(|rule| id.len() > 3 && (rule.id.ends_with(id) || id.ends_with(rule.id)));
        Refusal::new(format!("there is no rule `{id}`"))
            .help(did_you_mean(partial.map_or(id, |rule| rule.id), book.all().map(|rule| rule.id)))
            .help("`pipeplan explain` lists them".to_owned())
    })?;
    Ok(Explanation { format: FORMAT, rule })
}

impl Report for Explanation {
    fn full_text(&self) -> String {
        let Rule { id, summary, why, example, upstream } = self.rule;
        let upstream =
            if upstream.is_empty() { String::new() } else { format!("{BOLD}Upstream:{BOLD:#} {upstream}\n") };
        format!("{BOLD}{id}{BOLD:#}: {summary}\n\n{why}\n\n{BOLD}Example:{BOLD:#} {example}\n{upstream}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_rule_has_its_own_id_and_an_explanation() {
        let book = super::rules();
        for rule in book.all() {
            assert_eq!(
                book.all().filter(|other| other.id == rule.id).count(),
                1,
                "two rules are called {}",
                rule.id
            );
            assert!(
                rule.id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'),
                "{}",
                rule.id
            );
            assert!([rule.summary, rule.why, rule.example].iter().all(|text| text.len() > 10), "{}", rule.id);
        }
    }
}
