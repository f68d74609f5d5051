//! `schedules`: every schedule with its frameworks, limits and formulas.

use pipeplan_core::{Builtin, Chunks, Placement};
use pipeplan_diagnostics::Refusal;
use pipeplan_frameworks::{Framework, frameworks};
use pipeplan_job::{FORMAT, Searched, Version};
use serde::Serialize;

use super::rules::GENERATED;
use crate::style::BOLD;
use crate::table::Table;
use crate::{Export, Report, View};

/// The schedules that `--schedule` takes.
#[derive(Clone, Debug, Serialize)]
pub struct ScheduleList {
    format: u32,
    schedules: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize)]
struct Entry {
    name: &'static str,
    summary: &'static str,
    spellings: Vec<&'static str>,
    placement: &'static str,
    /// None if `--chunks` chooses.
    chunks: Option<u32>,
    /// What it needs under any framework.
    limits: Vec<String>,
    frameworks: Vec<Support>,
    bubble: &'static str,
    memory: &'static str,
}

/// A schedule in one framework.
#[derive(Clone, Debug, Serialize)]
struct Support {
    framework: String,
    /// The first release that has it, unless all do.
    since: Option<String>,
    limits: Vec<String>,
}

/// Lists every schedule with its frameworks, limits and formulas.
pub fn schedules() -> ScheduleList {
    let built_in = Builtin::all().iter().map(Entry::built_in);
    let searched = Searched::all().iter().map(Entry::searched);
    ScheduleList { format: FORMAT, schedules: built_in.chain(searched).collect() }
}

impl Support {
    fn of(framework: &Framework, schedule: &str) -> Option<Self> {
        let named = framework.schedules.iter().find(|named| named.ours == schedule)?;
        Some(Self {
            framework: framework.name.to_owned(),
            since: (named.since > Version::default()).then(|| named.since.to_string()),
            limits: framework.limits_on(schedule).collect(),
        })
    }

    fn title(&self) -> String {
        let since = self.since.as_ref().map(|since| format!(" (from {since})"));
        self.framework.clone() + &since.unwrap_or_default()
    }
}

impl Entry {
    fn built_in(builtin: &Builtin) -> Self {
        let mut spellings: Vec<&str> =
            builtin.names().filter(|name| !name.eq_ignore_ascii_case(builtin.name)).collect();
        spellings.sort_unstable();
        spellings.dedup();
        let frameworks = frameworks().filter_map(|framework| Support::of(framework, builtin.name));
        Self {
            name: builtin.name,
            summary: builtin.summary,
            spellings,
            placement: builtin.placement.name(),
            chunks: if let Chunks::Exactly(count) = builtin.chunks { Some(count) } else { None },
            limits: builtin.limits.iter().map(ToString::to_string).collect(),
            frameworks: frameworks.collect(),
            bubble: builtin.bubble,
            memory: builtin.memory,
        }
    }

    fn searched(searched: &Searched) -> Self {
        Self {
            name: searched.name,
            summary: searched.summary,
            spellings: vec![],
            placement: searched.placement.name(),
            chunks: Some(searched.chunks),
            limits: vec![],
            frameworks: vec![],
            bubble: "the least that a quick search finds",
            memory: searched.memory,
        }
    }

    fn stages(&self) -> String {
        match self.chunks {
            _ if self.placement == Placement::Linear.name() => self.placement.into(),
            Some(count) => format!("{}, {count} chunks", self.placement),
            None => format!("{}, v chunks", self.placement),
        }
    }

    fn runs_in(&self) -> String {
        self.frameworks.iter().map(Support::title).collect::<Vec<_>>().join(", ")
    }

    /// Each limit once, after those who have it.
    fn needs(&self) -> Vec<(String, &str)> {
        let mut needs: Vec<_> = self.limits.iter().map(|limit| ("any".to_owned(), limit.as_str())).collect();
        for Support { framework, limits, .. } in &self.frameworks {
            for limit in limits {
                match needs.iter_mut().find(|(_, held)| held == limit) {
                    Some((who, _)) => *who += &format!(", {framework}"),
                    None => needs.push((framework.clone(), limit)),
                }
            }
        }
        needs
    }

    /// The values under each of [`FIELDS`].
    fn fields(&self) -> [Vec<String>; FIELDS.len()] {
        let one = |value: String| Vec::from_iter((!value.is_empty()).then_some(value));
        [
            one(self.spellings.join(", ")),
            one(self.runs_in()),
            one(self.stages()),
            one(self.bubble.into()),
            one(self.memory.into()),
            self.needs().into_iter().map(|(who, limit)| format!("{who}: {limit}")).collect(),
        ]
    }
}

const FIELDS: [&str; 6] = ["also called", "frameworks", "placement", "bubble", "activations", "limits"];

const SYMBOLS: &str = "\
pp is the number of ranks, m of micro-batches and v of chunks on a rank; g is the group size.
F, B, W, R and FB are the times, through 1/pp of the model, of a forward, a whole backward, its weight
part, a recomputation and an overlapped pair. The bubble is the step time less a rank's work, with even
stages and no delay. Activations are the highest peak, in micro-batches through 1/pp of the model.
";

const NAMES: &str = "\
`--schedule` takes any of these names, in any letter case and with or without hyphens and underscores.
It also takes the names of PyTorch's classes, such as `ScheduleGPipe`. The [gallery](gallery.md) draws each schedule.";

const LIMITS: &str = "\
A limit of `any` framework is one without which the schedule has no order. The others hold only under
`--framework`, in the releases given.";

const FORMULAS: &str = "\
The formulas are a guide: every figure that pipeplan reports comes from a [simulation](simulation.md).";

impl ScheduleList {
    fn markdown(&self) -> String {
        let mut names = Table::new(["Schedule", "What it does", "Also called", "Frameworks"]);
        let mut limits = Table::new(["Schedule", "Framework", "Needs"]);
        let mut formulas = Table::new(["Schedule", "Placement", "Bubble", "Activations"]);
        for entry in &self.schedules {
            names.row([entry.name, entry.summary, &entry.spellings.join(", "), &entry.runs_in()]);
            entry.needs().iter().for_each(|(who, limit)| limits.row([entry.name, who, limit]));
            formulas.row([entry.name, &entry.stages(), entry.bubble, entry.memory]);
        }
        let [names, limits, formulas] = [names, limits, formulas].map(|table| table.markdown());
        format!(
            "# Schedules\n\n{GENERATED}schedules -o docs/schedules.md`.\n\n{NAMES}\n\n{names}\n\
             ## Bubble and memory\n\n{SYMBOLS}{FORMULAS}\n\n{formulas}\n## Limits\n\n{LIMITS}\n\n{limits}"
        )
    }
}

impl Report for ScheduleList {
    fn full_text(&self) -> String {
        let mut text = String::new();
        for entry in &self.schedules {
            text += &format!("{BOLD}{}{BOLD:#}: {}\n", entry.name, entry.summary);
            for (mut label, values) in FIELDS.into_iter().zip(entry.fields()) {
                for value in values {
                    text += &format!("  {:<12} {value}\n", std::mem::take(&mut label));
                }
            }
            text += "\n";
        }
        text + SYMBOLS
    }

    fn export(&self, export: Export, _: &View) -> Result<Option<Vec<u8>>, Refusal> {
        match export {
            Export::Markdown => Ok(Some(self.markdown().into_bytes())),
            Export::Csv => {
                let mut table = Table::new(["schedule", "summary"].into_iter().chain(FIELDS));
                for entry in &self.schedules {
                    let fields = entry.fields().map(|values| values.join("; "));
                    table.row([entry.name, entry.summary].map(String::from).into_iter().chain(fields));
                }
                table.csv().map(Some)
            }
            _ => Err(export.refuse("the list of schedules")),
        }
    }
}
