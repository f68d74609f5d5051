//! Scenario files: pipeplan's own settings as TOML.

use pipeplan_diagnostics::words::{did_you_mean, list, nearest};
use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Value};
use pipeplan_job::{CALIBRATION_VERSION, Domain, FORMAT, Key, MAX_COUNT, Preset, Table};
use serde_json::json;

use crate::Documents;

fn tables() -> Vec<&'static str> {
    let mut names: Vec<&str> =
        Key::ALL.iter().map(|key| key.table().name()).filter(|name| !name.is_empty()).collect();
    names.dedup();
    names
}

/// The settings of a flattened scenario, each checked against its domain.
pub(crate) fn document(entries: Vec<Entry>) -> Result<Document, Refusal> {
    if let Some(entry) =
        entries.iter().find(|entry| entry.key == "format" && entry.value.to() != Some(u64::from(FORMAT)))
    {
        let refusal =
            Refusal::new(format!("this pipeplan reads scenarios of format {FORMAT}, not `{}`", entry.value));
        return Err(refusal.at(&entry.span).help("a later format needs a later pipeplan".to_owned()));
    }
    let is_foreign = !entries.iter().any(resembles_scenario);
    check_calibration(&entries)?;
    let mut settings = Vec::new();
    for mut entry in entries {
        if entry.key == "format" || (entry.value == Value::Table && tables().contains(&entry.key.as_str())) {
            continue;
        }
        let key = Key::ALL.iter().find(|&&key| key.scenario_path() == entry.key);
        let key = key.ok_or_else(|| unknown(&entry).for_no_job(is_foreign))?;
        let refuse = |complaint| Refusal::new(format!("{} {complaint}", entry.key)).at(&entry.span);
        entry.value = key.domain().parse(&entry.value).map_err(refuse)?;
        entry.key = key.name().to_owned();
        settings.push(entry);
    }
    Ok(Document::new(Role::Scenario, settings))
}

/// Whether an entry may be meant for a scenario, however it is misspelt. None of a `pyproject.toml` is.
fn resembles_scenario(entry: &Entry) -> bool {
    let names = Key::ALL.iter().map(|key| key.name()).chain(tables()).chain(["format"]);
    nearest(entry.key.split('.').next().unwrap_or_default(), names).is_some()
}

/// A later version may have other keys, so it is refused before those are.
fn check_calibration(entries: &[Entry]) -> Result<(), Refusal> {
    let Some(table) = entries.iter().find(|entry| entry.key == Table::Calibration.name()) else {
        return Ok(());
    };
    let needed = |key: Key| {
        let lacks =
            || Refusal::new(format!("this calibration has no `{}`", key.scenario_name())).at(&table.span);
        entries.iter().find(|entry| entry.key == key.scenario_path()).ok_or_else(lacks)
    };
    let version = needed(Key::CalibrationVersion)?;
    if version.value.to() != Some(CALIBRATION_VERSION) {
        let message = format!(
            "this pipeplan reads calibrations of version {CALIBRATION_VERSION}, not `{}`",
            version.value
        );
        let help = "use a later pipeplan, or run `pipeplan calibrate` again";
        return Err(Refusal::new(message).at(&version.span).help(help.to_owned()));
    }
    needed(Key::CalibrationGpu).map(drop)
}

/// Gives a job the cluster that its calibration was learnt on, as far as it has none of its own.
pub(crate) fn imply_cluster(docs: &mut Documents) {
    let learnt = [
        (Key::CalibrationGpu, Key::Gpu),
        (Key::CalibrationGpusPerNode, Key::GpusPerNode),
        (Key::CalibrationNetworkGbps, Key::NetworkGbps),
    ];
    for (stored, key) in learnt {
        let is_open = docs.entry(Role::Implied, key.name()).is_none() && docs.stated(key).is_none();
        let Some((_, entry)) = docs.stated(stored).filter(|_| is_open) else { continue };
        let is_own_gpu =
            docs.stated(Key::GpuTflops).is_some() || Preset::gpu(&entry.value.to_string()).is_err();
        if key != Key::Gpu || !is_own_gpu {
            docs.add(Document::new(Role::Implied, vec![Entry { key: key.name().into(), ..entry.clone() }]));
        }
    }
}

fn unknown(entry: &Entry) -> Refusal {
    if entry.value == Value::Table {
        return Refusal::new(format!("a scenario has no table `{}`", entry.key))
            .at(&entry.span)
            .help(did_you_mean(&entry.key, tables()))
            .help(format!("its tables are {}", list(tables(), "and")));
    }
    let (table, name) = entry.key.rsplit_once('.').unwrap_or(("", &entry.key));
    let names = |key: &Key| [key.scenario_name(), key.name()];
    let near = nearest(name, Key::ALL.iter().flat_map(names));
    let help = match Key::ALL.iter().find(|key| near.is_some_and(|near| names(key).contains(&near))) {
        Some(key) if key.table().name() == table => format!("did you mean `{}`?", key.scenario_name()),
        Some(key) if key.table() == Table::Top => {
            format!("did you mean `{}`, above the first table?", key.name())
        }
        Some(key) => format!("did you mean `{}` under [{}]?", key.scenario_name(), key.table().name()),
        None => {
            let siblings = Key::ALL.iter().filter(|key| key.table().name() == table);
            format!("the keys here are {}", list(siblings.map(|key| key.scenario_name()), "and"))
        }
    };
    Refusal::new(format!("a scenario has no key `{}`", entry.key)).at(&entry.span).help(help)
}

/// The JSON Schema of a scenario, for editors.
pub fn scenario_schema() -> serde_json::Value {
    let object =
        |properties| json!({ "type": "object", "additionalProperties": false, "properties": properties });
    let mut top = json!({ "format": { "description": "The version of the format", "const": FORMAT } });
    for &key in Key::ALL {
        let mut schema = domain_schema(key.domain());
        schema["description"] = key.help().into();
        match key.table().name() {
            "" => top[key.scenario_name()] = schema,
            table => {
                if top.get(table).is_none() {
                    top[table] = object(json!({}));
                }
                top[table]["properties"][key.scenario_name()] = schema;
            }
        }
    }
    let mut schema = object(top);
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "pipeplan scenario".into();
    schema
}

fn domain_schema(domain: Domain) -> serde_json::Value {
    let whole = |least: u64, most: u64| json!({ "type": "integer", "minimum": least, "maximum": most });
    let item = match domain {
        Domain::Count => whole(1, MAX_COUNT),
        Domain::Whole | Domain::Wholes => whole(0, MAX_COUNT),
        Domain::Level(most) => whole(0, most),
        Domain::Amount | Domain::Amounts => json!({ "type": "number", "exclusiveMinimum": 0 }),
        Domain::Magnitude => json!({ "type": ["number", "string"] }),
        Domain::AmountOrZero | Domain::AmountsOrZero | Domain::Delays => {
            json!({ "type": "number", "minimum": 0 })
        }
        Domain::Share | Domain::Shares => json!({ "type": "number", "minimum": 0, "maximum": 1 }),
        Domain::Switch => json!({ "type": "boolean" }),
        Domain::Choice(words) | Domain::Choices(words) => json!({ "enum": words }),
        _ => json!({ "type": "string" }),
    };
    if domain.is_list() || domain.is_sweepable() {
        let several = |item| json!({ "anyOf": [item, { "type": "array", "minItems": 1, "items": item }] });
        return several(if domain.is_by_place() { several(item) } else { item });
    }
    item
}
