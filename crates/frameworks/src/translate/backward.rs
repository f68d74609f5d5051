//! From an engine's edits and words back to the front end's.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Change, Edit, Finding, Job, Key, Origin, Setting, Table};

use super::forward::{Item, Translation};
use super::settings::absolute;
use super::table::{Case, Target};
use crate::effects::matches;

const SIZES: [Key; 7] = [Key::Dp, Key::Tp, Key::Pp, Key::MicroBatch, Key::GlobalBatch, Key::Accum, Key::Seq];

impl Translation<'_> {
    /// The edits after which a target has this value, or is left out. None if the front end has no key for it.
    pub(super) fn edits_for(&self, target: &Target, value: Option<&Value>) -> Option<Vec<Edit>> {
        let (target, item) = (self.target(target), self.item(target));
        if let Some(inverse) = item.and_then(|item| item.inverse.as_ref()) {
            let (name, count) = inverse(value?.to()?)?;
            return Some(Vec::from_iter(self.settings.edit(name, Some(count.into()))));
        }
        let held = item.and_then(|item| item.setting.as_ref().ok());
        if held.map(|held| held.value.to_string()) == value.map(Value::to_string) {
            return Some(vec![]);
        }
        let of_rows = self.settings.rows().flat_map(|(section, row)| {
            let cases = row.cases.iter().filter(|case| self.target(&case.target) == target);
            cases.filter_map(move |case| {
                self.by_case(section, &format!("{section}{}", row.keys[0]), case, value)
            })
        });
        let mut ways: Vec<_> = of_rows.chain(self.by_name(&target, value)).collect();
        // The key that sets it now has the last word.
        let is_source = |edit: &Edit| held.is_some_and(|held| held.origin.key == edit.key);
        ways.retain(|way| !way.is_empty() || held.is_none());
        ways.sort_by_key(|way| (!way.iter().any(is_source), way.len()));
        ways.into_iter().next()
    }

    /// The edit that a value which is worked out still needs. A key that is left out stays so, if that gives the value.
    pub(super) fn correction(&self, key: Key, wanted: &Value) -> Option<Edit> {
        let (item, wanted) = (self.item(&Target::Own(key))?, wanted.to()?);
        let (name, count) = item.inverse.as_ref()?(wanted)?;
        let is_settled = match self.settings.is_written(name) {
            true => self.settings.count(name).is_ok_and(|held| held.value == count),
            false => self.count(key).is_ok_and(|held| held.value == wanted),
        };
        self.settings.edit(name, Some(count.into())).filter(|_| !is_settled)
    }

    /// The edits that make a case give this value, or give none.
    fn by_case(&self, section: &str, name: &str, case: &Case, value: Option<&Value>) -> Option<Vec<Edit>> {
        let settings = &self.settings;
        let own = case.tests.iter().find(|(key, _)| key.is_none()).map(|(_, patterns)| *patterns);
        let Some(value) = value else {
            let is_switch = |patterns| ["on", "off"].contains(&patterns);
            let gate = case.tests.iter().find(|(key, patterns)| key.is_some() && is_switch(patterns));
            let (name, patterns) = gate.map_or((name.to_owned(), own), |(key, patterns)| {
                (absolute(section, key.unwrap_or_default()), Some(*patterns))
            });
            return Some(Vec::from_iter(
                settings.edit(&name, (patterns == Some("off")).then(|| true.into())),
            ));
        };
        let mut edits = match &case.value {
            Some(fixed) if fixed.to_string() != value.to_string() => return None,
            Some(_) => vec![],
            None if own.is_some_and(|patterns| !matches(patterns, &value.to_string())) => return None,
            None => Vec::from_iter(settings.edit(name, Some(value.clone()))),
        };
        for &(key, patterns) in case.tests.iter().filter(|(key, _)| key.is_some() || case.value.is_some()) {
            let name = key.map_or(name.to_owned(), |key| absolute(section, key));
            if !settings.is(&name, patterns) {
                let example = match patterns.split('|').next()? {
                    switch @ ("on" | "off") => Value::Bool(switch == "on"),
                    word if word.contains(['*', '<']) => return None,
                    word => pipeplan_syntax::compose::literal(word),
                };
                edits.extend(settings.edit(&name, Some(example)));
            }
        }
        Some(edits)
    }

    fn by_name(&self, target: &Target, value: Option<&Value>) -> Option<Vec<Edit>> {
        let (name, is_negated) = self.name_for(target)?;
        let value = if is_negated { Some(value.is_none().into()) } else { value.cloned() };
        Some(Vec::from_iter(self.settings.edit(&name, value)))
    }

    /// The key that the engine takes by its name for a target, and whether it says the opposite.
    fn name_for(&self, target: &Target) -> Option<(String, bool)> {
        let Target::Engine(key) = target else { return None };
        let plain = key.trim_start_matches('-').replace('-', "_");
        let negated = ["no_", "disable_"].iter().find_map(|start| plain.strip_prefix(start));
        let fields = negated.map(|field| (field, true)).into_iter().chain([(plain.as_str(), false)]);
        let sections = self.settings.rows().filter(|(_, row)| row.is_passed_on).map(|(section, _)| section);
        let mut names: Vec<_> = sections
            .flat_map(|section| {
                fields.clone().map(move |(field, is_negated)| (format!("{section}{field}"), is_negated))
            })
            .collect();
        names.retain(|(name, is_negated)| {
            self.field(name, &Value::Bool(!is_negated)).is_some_and(|(found, _)| found == *key)
        });
        let is_listed = |name: &str| self.settings.row(name).is_some_and(|(_, row)| !row.keys.contains(&"*"));
        // A command in the engine's own dashes has its negations too.
        let has_negations = self.settings.spelling.separator == "-";
        names.sort_by_key(|(name, is_negated)| {
            (!self.settings.is_written(name), !is_listed(name), *is_negated == has_negations)
        });
        names.into_iter().next()
    }

    /// Whether the user has a file of the engine's own, which is not translated.
    pub(super) fn is_shared(&self, role: Role) -> bool {
        role != Role::Args && role == self.backend.file && self.settings.docs.document(role).is_some()
    }

    /// An edit of the engine's as edits of the user's documents. Those of a file that both read stay as they are.
    pub(super) fn edits(&self, edit: &Edit) -> Option<Vec<Edit>> {
        match Key::named(&edit.key).filter(|_| edit.role == Role::Flags) {
            Some(key) if self.settings.docs.stated(key).is_none() => {
                self.edits_for(&Target::Own(key), edit.value.as_ref()).or_else(|| Some(vec![edit.clone()]))
            }
            _ if self.is_shared(edit.role) || edit.role != self.backend.role_of(&edit.key) => {
                Some(vec![edit.clone()])
            }
            _ => self
                .edits_for(&Target::Engine(edit.key.clone()), edit.value.as_ref())
                .or_else(|| self.own_edits(edit)),
        }
    }

    /// An edit of one of the front end's keys, where removing the key would only bring back a default or a base's value.
    pub(super) fn own_edits(&self, edit: &Edit) -> Option<Vec<Edit>> {
        let name = self.settings.name_of(edit)?;
        let value = match (&edit.value, self.settings.count(&name), self.settings.default(&name)) {
            (None, Ok(_), Some(default @ Value::Int(_))) => Some(default),
            // The job cannot do without a size that has no default.
            (None, Ok(_), _) if self.is_size(&name) => return Some(vec![]),
            (value, ..) => value.clone(),
        };
        Some(Vec::from_iter(self.settings.edit(&name, value)))
    }

    fn is_size(&self, name: &str) -> bool {
        let is_size = |case: &Case| matches!(case.target, Target::Own(key) if key.table() == Table::Model || SIZES.contains(&key));
        self.settings.row(name).is_some_and(|(_, row)| row.cases.iter().any(is_size))
    }

    /// Where one of the engine's keys comes from, or would.
    fn origin(&self, key: &str) -> Option<Origin> {
        let target = Target::Engine(key.into());
        if let Some(Item { setting: Ok(setting), .. }) = self.item(&target) {
            return Some(setting.origin.clone());
        }
        let mut rows = self
            .settings
            .rows()
            .filter(|(_, row)| row.cases.iter().any(|case| self.target(&case.target) == target));
        let name = rows.next().map(|(section, row)| format!("{section}{}", row.keys[0]));
        Some(self.settings.place(&name.or_else(|| Some(self.name_for(&target)?.0))?))
    }

    /// A text of the engine's, with the front end's key for each flag.
    pub(super) fn respelled(&self, text: &str) -> String {
        let (mut done, mut rest) = (String::new(), text);
        while let Some(start) = rest.find("--") {
            let length = rest[start..]
                .find(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c))
                .unwrap_or(rest.len() - start);
            let flag = &rest[start..start + length];
            let is_own = Key::ALL.iter().any(|key| key.flag() == flag)
                && self.item(&Target::Engine(flag.into())).is_none();
            let origin = self.origin(flag).filter(|_| !is_own && length > 2);
            done = done
                + &rest[..start]
                + origin.as_ref().map_or(flag, |origin| origin.key.trim_start_matches('+'));
            rest = &rest[start + length..];
        }
        done + rest
    }

    pub(super) fn respell_finding(&self, finding: &mut Finding) {
        let labels = finding.labels.iter_mut().map(|label| &mut label.text);
        for text in labels.chain(&mut finding.notes).chain([&mut finding.message]) {
            *text = self.respelled(text);
        }
        map_edits(finding, |edit| self.edits(edit));
        finding
            .proposals
            .iter_mut()
            .flatten()
            .for_each(|proposal| proposal.reason = self.respelled(&proposal.reason));
    }

    /// Gives each value that came from one of the engine's keys the origin of the user's.
    pub(super) fn respell_job(&self, job: &mut Job) {
        for &key in Key::ALL {
            let field = job.field_mut(key);
            let is_translated = |origin: &&Origin| {
                origin.role == self.backend.role_of(&origin.key) && !self.is_shared(origin.role)
            };
            match (
                field.value(),
                field.origin().filter(is_translated).and_then(|origin| self.origin(&origin.key)),
            ) {
                (Ok(Some(value)), Some(origin)) => field.set_value(Ok(Setting { value, origin })),
                (Err(mut missing), _) => {
                    missing.what = self.respelled(&missing.what);
                    field.set_value(Err(missing));
                }
                _ => {}
            }
        }
    }
}

/// Puts each edit of a finding's fixes into other words. A fix that has none in them is dropped.
pub(super) fn map_edits(finding: &mut Finding, spell: impl Fn(&Edit) -> Option<Vec<Edit>>) {
    let change = |change: &Change| match change {
        Change::Edit(edit) => Some(spell(edit)?.into_iter().map(Change::Edit).collect()),
        neutral => Some(vec![neutral.clone()]),
    };
    for ways in &mut finding.proposals {
        ways.retain_mut(|way| {
            let changes: Option<Vec<Vec<Change>>> = way.changes.iter().map(change).collect();
            way.changes = changes.unwrap_or_default().concat();
            !way.changes.is_empty()
        });
    }
    let companion = |way: &Vec<Edit>| Some(way.iter().map(&spell).collect::<Option<Vec<_>>>()?.concat());
    finding.companions = finding.companions.iter().filter_map(companion).collect();
}
