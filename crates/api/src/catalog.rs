//! What pipeplan knows: its schedules and its rules.

use pipeplan_core::{Builtin, Chunks};
use pipeplan_formats::FORMAT;
use pipeplan_job::words::did_you_mean;
use pipeplan_job::{Framework, Refusal, Rule, Searched, shared_rules};
use serde::Serialize;

use crate::table::{Table, markdown_text};
use crate::text::BOLD;
use crate::{Export, Report, View};

/// The schedules that `--schedule` takes.
#[derive(Clone, Debug, Serialize)]
pub struct ScheduleList {
    format: u32,
    schedules: Vec<ScheduleEntry>,
}

#[derive(Clone, Debug, Serialize)]
struct ScheduleEntry {
    name: &'static str,
    summary: &'static str,
    spellings: Vec<&'static str>,
    frameworks: Vec<String>,
    placement: &'static str,
    limits: Vec<String>,
    bubble: &'static str,
    memory: &'static str,
}

/// Lists every schedule with its frameworks, limits and formulas.
pub fn schedules() -> ScheduleList {
    let built_in = Builtin::all().iter().map(ScheduleEntry::of);
    let searched = Searched::all().iter().map(ScheduleEntry::searched);
    ScheduleList { format: FORMAT, schedules: built_in.chain(searched).collect() }
}

impl ScheduleEntry {
    fn of(builtin: &Builtin) -> Self {
        let has =
            |framework: &&Framework| framework.schedules().iter().any(|offer| offer.ours == builtin.name);
        let frameworks = || Framework::ALL.iter().filter(has);
        let mut limits: Vec<String> = builtin.limits.iter().map(ToString::to_string).collect();
        if let Chunks::Exactly(chunks @ 2..) = builtin.chunks {
            limits.push(format!("{chunks} chunks"));
        }
        for framework in frameworks() {
            let own = framework.limits(builtin.name).collect::<Vec<_>>().join(", ");
            limits.extend((!own.is_empty()).then(|| format!("{framework}: {own}")));
        }
        let mut spellings: Vec<&str> =
            builtin.names().filter(|name| !name.eq_ignore_ascii_case(builtin.name)).collect();
        spellings.sort_unstable();
        spellings.dedup();
        Self {
            name: builtin.name,
            summary: builtin.summary,
            spellings,
            frameworks: frameworks().map(|framework| framework.name()).collect(),
            placement: builtin.placement.name(),
            limits,
            bubble: builtin.bubble,
            memory: builtin.memory,
        }
    }

    fn searched(searched: &Searched) -> Self {
        Self {
            name: searched.name,
            summary: searched.summary,
            spellings: vec![],
            frameworks: vec![],
            placement: searched.placement.name(),
            limits: (searched.chunks > 1)
                .then(|| format!("{} chunks", searched.chunks))
                .into_iter()
                .collect(),
            bubble: "the least that a quick search finds",
            memory: searched.memory,
        }
    }

    fn fields(&self) -> [(&'static str, String); 6] {
        [
            ("also called", self.spellings.join(", ")),
            ("frameworks", self.frameworks.join(", ")),
            ("placement", self.placement.into()),
            ("limits", self.limits.join("; ")),
            ("bubble", self.bubble.into()),
            ("activations", self.memory.into()),
        ]
    }
}

const SYMBOLS: &str = "m is the number of micro-batches, v of chunks, and g the group size. F, B, W, R and FB are the times of a forward,\n\
    a backward, its weight part, a recomputation and an overlapped pair through 1/pp of the model. The bubble is a rank's idle\n\
    time with even stages; activations are the peak, in micro-batches through 1/pp of the model.\n";

impl Report for ScheduleList {
    fn text(&self) -> String {
        let entry = |schedule: &ScheduleEntry| {
            let fields = schedule.fields().into_iter().filter(|(_, value)| !value.is_empty());
            let fields: String = fields.map(|(name, value)| format!("  {name:<12} {value}\n")).collect();
            format!("{BOLD}{}{BOLD:#}: {}\n{fields}\n", schedule.name, schedule.summary)
        };
        self.schedules.iter().map(entry).collect::<String>() + SYMBOLS
    }

    fn export(&self, export: Export, _: &View) -> Result<Option<Vec<u8>>, Refusal> {
        let names =
            self.schedules.iter().take(1).flat_map(|schedule| schedule.fields().map(|(name, _)| name));
        let mut table = Table::new(["schedule"].into_iter().chain(names));
        for schedule in &self.schedules {
            table
                .row([schedule.name.to_owned()].into_iter().chain(schedule.fields().map(|(_, value)| value)));
        }
        match export {
            Export::Markdown => Ok(Some(
                format!(
                    "# Schedules\n\n{GENERATED}schedules -o docs/schedules.md`.\n\n{}\n{SYMBOLS}",
                    table.markdown()
                )
                .into_bytes(),
            )),
            Export::Csv => table.csv().map(Some),
            _ => Err(export.refuse("the list of schedules")),
        }
    }
}

const GENERATED: &str = "Written by `pipeplan ";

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
        ("Memory and GPUs".to_owned(), crate::predict::RULES.to_vec()),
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
    fn text(&self) -> String {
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
    fn text(&self) -> String {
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
