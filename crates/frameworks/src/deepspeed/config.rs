//! The configuration as DeepSpeed receives it, whoever wrote or filled in each value.

use std::collections::BTreeMap;

use pipeplan_diagnostics::{Document, Missing, Span, Value};
use pipeplan_job::{Edit, Finding, Key, Origin, RawSetting, Setting, Version};

use super::about::{DEEPSPEED_JSON, TYPED_ZERO};
use crate::Documents;
use crate::rules::keys::is_one_name;

pub(crate) const GLOBAL: &str = "train_batch_size";
pub(crate) const MICRO: &str = "train_micro_batch_size_per_gpu";
pub(crate) const ACCUM: &str = "gradient_accumulation_steps";
pub(crate) const ZERO: &str = "zero_optimization";
pub(crate) const STAGE: &str = "zero_optimization.stage";
pub(crate) const OPTIMIZER_DEVICE: &str = "zero_optimization.offload_optimizer.device";
pub(crate) const PARAM_DEVICE: &str = "zero_optimization.offload_param.device";
pub(crate) const AUTO: &str = "auto";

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

    pub(crate) fn set(&mut self, key: &str, setting: RawSetting) {
        let place = self.values.get(key).map_or(self.values.len(), |(place, _)| *place);
        self.values.insert(key.to_owned(), (place, setting));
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
        self.values.get(key).map(|(_, setting)| setting)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&RawSetting> {
        self.written(key).filter(|setting| setting.value != Value::Null)
    }

    /// A key whose value a check depends on.
    pub(crate) fn known(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        match self.get(key) {
            Some(Setting { value: Value::Unknown(missing), .. }) => Err(missing.clone()),
            setting => Ok(setting),
        }
    }

    /// A key of a typed section, which drops `"auto"` before it validates.
    pub(super) fn typed(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        Ok(self.known(key)?.filter(|setting| !is_auto(setting) || self.release < TYPED_ZERO))
    }

    /// A key that Python's `if` takes as true.
    pub(crate) fn truthy(&self, key: &str) -> Result<Option<&RawSetting>, Missing> {
        Ok(self.known(key)?.filter(|setting| is_truthy(&setting.value)))
    }

    pub(crate) fn has_section(&self, section: &str) -> bool {
        self.get(section).is_some() || self.under(&format!("{section}.")).next().is_some()
    }

    /// `bfloat16` is an old name, read only where `bf16` is absent.
    pub(super) fn bf16_section(&self) -> &'static str {
        if self.has_section("bfloat16") && !self.has_section("bf16") { "bfloat16" } else { "bf16" }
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
        let mut found: Vec<_> =
            self.under(prefix).filter(|(name, (_, setting))| wanted(name, setting)).collect();
        found.sort_by_key(|(_, (place, _))| place);
        found.into_iter().map(|(name, (_, setting))| (name, setting)).collect()
    }

    /// The keys directly in a section, or at the top for the empty name.
    pub(super) fn members(&self, section: &str) -> Vec<(&str, &RawSetting)> {
        let prefix = if section.is_empty() { String::new() } else { format!("{section}.") };
        self.in_order(&prefix, |name, _| is_one_name(name))
    }

    /// Every key that says `"auto"`.
    pub(crate) fn autos(&self) -> Vec<(&str, &RawSetting)> {
        self.in_order("", |_, setting| is_auto(setting))
    }

    /// Points a finding about a missing key at the start of the file.
    pub(crate) fn lacks<'f>(&self, finding: &'f mut Finding, key: &str) -> &'f mut Finding {
        if let Some(start) = &self.start {
            finding.label(start, format!("no {key} in this file"));
        }
        finding
    }
}

pub(crate) fn is_auto(setting: &RawSetting) -> bool {
    setting.value.is(AUTO)
}

fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Bool(truth) => *truth,
        Value::Text(text) => !text.is_empty(),
        other => other.to::<f64>() != Some(0.0),
    }
}

pub(crate) fn json(key: &str, value: impl Into<Value>) -> Edit {
    Edit::set(DEEPSPEED_JSON, key, value)
}
