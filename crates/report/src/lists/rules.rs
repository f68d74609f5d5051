//! The rules that pipeplan knows, listed and explained.

use std::collections::BTreeMap;

use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_job::FORMAT;
use serde::{Deserialize, Serialize};

use crate::style::BOLD;
use crate::table::markdown_text;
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
    rules: Vec<RuleText>,
}

/// What a `rules.toml` says of one rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleText {
    #[serde(skip_deserializing)]
    id: String,
    /// What must hold, in one sentence.
    summary: String,
    /// What happens otherwise, and in which releases.
    why: String,
    /// Values that break it, and values that do not.
    example: String,
    /// Where the framework enforces it; empty for pipeplan's own rules.
    #[serde(default)]
    upstream: String,
}

impl RuleBook {
    /// The rules of these groups, each a heading and the text of a `rules.toml`.
    #[doc(hidden)]
    pub fn new<'t>(groups: impl IntoIterator<Item = (&'t str, &'t str)>) -> Self {
        const TESTED: &str = "a test reads every embedded list of rules";
        let group = |(name, text): (&str, &str)| {
            let tables = toml::de::DeTable::parse(text).expect(TESTED).into_inner();
            let mut places: Vec<_> =
                tables.keys().map(|id| (id.span().start, id.get_ref().to_string())).collect();
            places.sort();
            let mut texts: BTreeMap<String, RuleText> = toml::from_str(text).expect(TESTED);
            let rules = places
                .into_iter()
                .filter_map(|(_, id)| Some(RuleText { id: id.clone(), ..texts.remove(&id)? }));
            RuleGroup { name: name.to_owned(), rules: rules.collect() }
        };
        Self {
            format: FORMAT,
            groups: groups.into_iter().filter(|(_, text)| !text.is_empty()).map(group).collect(),
        }
    }

    /// Every rule's id.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.all().map(|rule| rule.id.as_str())
    }

    /// Explains the rule with this id.
    pub fn explain(&self, id: &str) -> Result<Explanation, Refusal> {
        let rule = self.all().find(|rule| rule.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
            let partial =
                self.ids().find(|known| id.len() > 3 && (known.ends_with(id) || id.ends_with(known)));
            Refusal::new(format!("there is no rule `{id}`"))
                .help(did_you_mean(partial.unwrap_or(id), self.ids()))
                .help("`pipeplan explain` lists them".to_owned())
        })?;
        Ok(Explanation { format: FORMAT, rule: rule.clone() })
    }

    /// What must hold under the rule with this id, and what happens otherwise.
    pub(crate) fn summary_and_reason(&self, id: &str) -> Option<(&str, &str)> {
        self.all().find(|rule| rule.id == id).map(|rule| (rule.summary.as_str(), rule.why.as_str()))
    }

    fn all(&self) -> impl Iterator<Item = &RuleText> {
        self.groups.iter().flat_map(|group| &group.rules)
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
                    prose(&rule.summary),
                    prose(&rule.why),
                    prose(&rule.example)
                );
                page.extend(
                    (!rule.upstream.is_empty()).then(|| format!("- Upstream: {}\n", prose(&rule.upstream))),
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
    rule: RuleText,
}

impl Report for Explanation {
    fn full_text(&self) -> String {
        let RuleText { id, summary, why, example, upstream } = &self.rule;
        let upstream =
            if upstream.is_empty() { String::new() } else { format!("{BOLD}Upstream:{BOLD:#} {upstream}\n") };
        format!("{BOLD}{id}{BOLD:#}: {summary}\n\n{why}\n\n{BOLD}Example:{BOLD:#} {example}\n{upstream}")
    }
}
