//! Well-known models and GPUs, kept as data under `data/`.

use std::sync::LazyLock;

use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_diagnostics::{Document, Entry, FromValue, Refusal, Role, Value};

use crate::{Job, Key, Setting};

/// A name for a set of settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Preset {
    /// What `--model` or `--gpu` takes.
    pub name: String,
    /// What it is.
    pub about: String,
    /// The values that it stands for.
    pub settings: Vec<(Key, Value)>,
}

impl Preset {
    /// Every model, family by family.
    pub fn models() -> &'static [Preset] {
        static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| parse(include_str!("../data/models.toml")));
        &ALL
    }

    /// Every GPU, oldest first.
    pub fn gpus() -> &'static [Preset] {
        static ALL: LazyLock<Vec<Preset>> = LazyLock::new(|| parse(include_str!("../data/gpus.toml")));
        &ALL
    }

    /// The model of this name, whatever its letter case, hyphens and underscores (`Llama-3-70B`).
    pub fn model(name: &str) -> Result<&'static Preset, Refusal> {
        find(Self::models(), name, "model")
    }

    /// The GPU of this name, spelled as freely.
    pub fn gpu(name: &str) -> Result<&'static Preset, Refusal> {
        find(Self::gpus(), name, "GPU")
    }

    /// One of its values.
    pub fn get<T: FromValue>(&self, key: Key) -> Option<T> {
        self.settings.iter().find(|(held, _)| *held == key)?.1.to()
    }

    /// A job that has its settings and no others.
    pub fn job(&self) -> Job {
        let mut job = Job::default();
        for (key, value) in &self.settings {
            job.field_mut(*key).set_value(Ok(Setting::derived(key.name(), value.clone())));
        }
        job
    }

    /// Its settings as a document that anything stated overrides.
    pub fn implied(&self) -> Document {
        let entries = self.settings.iter().map(|(key, value)| Entry::new(key.name(), value.clone()));
        Document::new(Role::Implied, entries.collect())
    }
}

fn find(presets: &'static [Preset], name: &str, noun: &str) -> Result<&'static Preset, Refusal> {
    let fold = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let wanted = fold(name);
    presets.iter().find(|preset| fold(&preset.name) == wanted).ok_or_else(|| {
        let names = || presets.iter().map(|preset| preset.name.as_str());
        let family: Vec<_> = names().filter(|name| fold(name).starts_with(&wanted)).collect();
        let hint = match family.len() {
            0 => did_you_mean(name, names()),
            _ => Some(format!("did you mean {}?", pipeplan_diagnostics::words::list(family, "or"))),
        };
        Refusal::new(format!("there is no {noun} preset `{name}`"))
            .help(hint)
            .help(format!("`pipeplan {}s` lists them", noun.to_lowercase()))
    })
}

fn parse(text: &str) -> Vec<Preset> {
    const TESTED: &str = "a test reads every embedded preset";
    let preset = |table: &toml::Value| {
        let mut preset = Preset { name: String::new(), about: String::new(), settings: vec![] };
        for (name, value) in table.as_table().expect(TESTED) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match name.as_str() {
                "name" => preset.name = text,
                "about" => preset.about = text,
                _ => {
                    let key = Key::named(name).expect(TESTED);
                    preset.settings.push((key, key.domain().parse(&text.into()).expect(TESTED)));
                }
            }
        }
        preset
    };
    let file: toml::Table = text.parse().expect(TESTED);
    file["presets"].as_array().expect(TESTED).iter().map(preset).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Table;

    #[test]
    fn every_preset_is_found_by_its_name_and_keeps_to_its_table() {
        for (presets, table) in [(Preset::models(), Table::Model), (Preset::gpus(), Table::Cluster)] {
            for preset in presets {
                assert_eq!(find(presets, &preset.name.to_uppercase(), ""), Ok(preset));
                assert!(preset.settings.iter().all(|(key, _)| key.table() == table), "{}", preset.name);
            }
        }
    }

    #[test]
    fn a_family_name_lists_its_members() {
        let help = Preset::gpu("A100").unwrap_err().help;
        assert_eq!(help[0], "did you mean a100-40gb, a100-80gb or a100-80gb-pcie?");
    }
}
