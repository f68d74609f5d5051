//! The configuration as DeepSpeed receives it, whoever wrote or filled in each value.

use std::collections::BTreeMap;

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{Document, Missing, Span, Value};
use pipeplan_job::{Edit, Finding, Key, Origin, Setting, Version};

use crate::Documents;
use crate::deepspeed::about::DEEPSPEED_JSON;

pub(crate) const GLOBAL: &str = "train_batch_size";
pub(crate) const MICRO: &str = "train_micro_batch_size_per_gpu";
pub(crate) const ACCUM: &str = "gradient_accumulation_steps";
pub(crate) const ZERO: &str = "zero_optimization";
pub(crate) const STAGE: &str = "zero_optimization.stage";
pub(crate) const OPTIMIZER_DEVICE: &str = "zero_optimization.offload_optimizer.device";
pub(crate) const PARAM_DEVICE: &str = "zero_optimization.offload_param.device";
pub(crate) const AUTO: &str = "auto";

/// The most keys that one finding names.
const MOST_NAMED: usize = 12;

/// A value, with the key that the user wrote it under.
pub(crate) type RawSetting = Setting<Value>;

pub(crate) struct Config {
    /// By dotted path, each with its place in the order written.
    values: BTreeMap<String, (usize, RawSetting)>,
    /// Where a finding about a missing key points.
    pub(crate) start: Option<Span>,
    pub(crate) release: Version,
    /// Whether the user named a release whose every key is known.
    pub(super) pinned: bool,
}

impl Config {
    /// An empty configuration, for the job's release of DeepSpeed.
    pub(crate) fn new(docs: &Documents) -> Self {
        let newest = super::about::FRAMEWORK.newest;
        let named = super::about::named_release(docs);
        let pinned = named.is_some_and(|release| release <= newest);
        Self { values: BTreeMap::new(), start: None, release: named.unwrap_or(newest), pinned }
    }

    pub(super) fn of(docs: &Documents, document: &Document) -> Self {
        let mut config = Self { start: document.span.clone(), ..Self::new(docs) };
        for entry in &document.entries {
            let origin = Origin::given(DEEPSPEED_JSON, entry);
            config.set(&entry.key, Setting { value: entry.value.clone(), origin });
        }
        config
    }

    pub(crate) fn set(&mut self, key: &str, held: RawSetting) {
        let place = self.values.get(key).map_or(self.values.len(), |(place, _)| *place);
        self.values.insert(key.to_owned(), (place, held));
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.values.remove(key);
    }

    /// Lets one of pipeplan's flags, or a scenario, override a key.
    pub(crate) fn override_with(&mut self, docs: &Documents, own: Key, key: &str) {
        if let Some((role, entry)) = docs.stated(own) {
            self.set(key, Setting { value: entry.value.clone(), origin: Origin::given(role, entry) });
        }
    }

    /// A key, even if it is `null`.
    pub(crate) fn written(&self, key: &str) -> Option<&RawSetting> {
        self.values.get(key).map(|(_, held)| held)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&RawSetting> {
        self.written(key).filter(|held| held.value != Value::Null)
    }

    /// A key whose value a check depends on.
    pub(crate) fn known(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        match self.get(key) {
            Some(Setting { value: Value::Unknown(missing), .. }) => Err(missing.clone()),
            held => Ok(held),
        }
    }

    /// A key of a typed section, which drops `"auto"` before it validates.
    pub(super) fn typed(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        Ok(self.known(key)?.filter(|held| !is_auto(held) || self.release < super::TYPED_ZERO))
    }

    /// A key that Python's `if` takes as true.
    pub(crate) fn truthy(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        Ok(self.known(key)?.filter(|held| is_truthy(&held.value)))
    }

    pub(crate) fn has_section(&self, section: &str) -> bool {
        self.get(section).is_some() || self.under(&format!("{section}.")).next().is_some()
    }

    fn under<'c>(
        &'c self,
        prefix: &str,
    ) -> impl Iterator<Item = (&'c str, &'c (usize, RawSetting))> + use<'c> {
        let prefix = prefix.to_owned();
        let from = self.values.range(prefix.clone()..);
        from.map_while(move |(key, placed)| Some((key.strip_prefix(&prefix)?, placed)))
    }

    fn in_order(&self, prefix: &str, wanted: impl Fn(&str, &RawSetting) -> bool) -> Vec<(&str, &RawSetting)> {
        let mut found: Vec<_> = self.under(prefix).filter(|(name, (_, held))| wanted(name, held)).collect();
        found.sort_by_key(|(_, (place, _))| place);
        found.into_iter().map(|(name, (_, held))| (name, held)).collect()
    }

    /// The keys directly in a section, or at the top for the empty name.
    pub(super) fn members(&self, section: &str) -> Vec<(&str, &RawSetting)> {
        let prefix = if section.is_empty() { String::new() } else { format!("{section}.") };
        self.in_order(&prefix, |name, _| is_one_name(name))
    }

    /// Every key that says `"auto"`.
    pub(crate) fn autos(&self) -> Vec<(&str, &RawSetting)> {
        self.in_order("", |_, held| is_auto(held))
    }

    /// Points a finding about a missing key at the start of the file.
    pub(crate) fn lacks<'f>(&self, finding: &'f mut Finding, key: &str) -> &'f mut Finding {
        if let Some(start) = &self.start {
            finding.label(start, format!("no {key} in this file"));
        }
        finding
    }
}

/// Whether a dotted path has one part.
pub(crate) fn is_one_name(path: &str) -> bool {
    !path.replace("\\.", "").contains('.')
}

pub(crate) fn is_auto(held: &RawSetting) -> bool {
    says(held, AUTO)
}

pub(crate) fn says(held: &RawSetting, word: &str) -> bool {
    matches!(&held.value, Value::Text(text) if text == word)
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Bool(truth) => *truth,
        Value::Text(text) => !text.is_empty(),
        other => other.to::<f64>() != Some(0.0),
    }
}

/// A truth value as pydantic takes it.
pub(crate) fn lax_bool(value: &Value) -> Option<bool> {
    match value.to_string().to_lowercase().as_str() {
        "on" => Some(true),
        "off" => Some(false),
        word => Value::from(word).to(),
    }
}

/// A value as JSON writes it, so that text shows its quotes.
pub(crate) fn literal(value: &Value) -> String {
    const LONGEST: usize = 80;
    let text = match value {
        Value::Float(number) if !number.is_finite() => number.to_string(),
        _ => serde_json::to_string(value).unwrap_or_default(),
    };
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

pub(crate) fn json(key: &str, value: impl Into<Value>) -> Edit {
    Edit::set(DEEPSPEED_JSON, key, value)
}

/// `a`, `b` and `c`, cut short if they are many.
pub(crate) fn names(keys: &[(&str, &RawSetting)]) -> String {
    let named = keys.iter().take(MOST_NAMED).map(|(name, _)| format!("`{}`", name.replace("\\.", ".")));
    let more = keys.len().checked_sub(MOST_NAMED).filter(|&more| more > 0);
    list(named.chain(more.map(|more| format!("{more} more"))), "and")
}

/// Underlines keys.
pub(crate) fn underline<'f>(
    finding: &'f mut Finding,
    keys: &[(&str, &RawSetting)],
    text: &str,
) -> &'f mut Finding {
    keys.iter().take(MOST_NAMED).fold(finding, |finding, (_, held)| finding.at(&held.origin, text))
}

/// The edits that remove keys.
pub(crate) fn removal(keys: &[(&str, &RawSetting)]) -> Vec<Edit> {
    keys.iter().take(MOST_NAMED).map(|(_, held)| Edit::drop(&held.origin)).collect()
}

/// The edits that give a key another name in its section. A section has too many parts for that.
pub(crate) fn renamed(held: &RawSetting, from: &str, to: &str) -> Vec<Edit> {
    let origin = &held.origin;
    match (&held.value, origin.key.strip_suffix(from)) {
        (Value::Table | Value::Unknown(_), _) | (_, None) => vec![],
        (value, Some(section)) => {
            vec![Edit::set(origin.role, format!("{section}{to}"), value.clone()), Edit::drop(origin)]
        }
    }
}
