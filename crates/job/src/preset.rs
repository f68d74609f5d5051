//! Well-known models and GPUs, kept as data under `data/`.

use std::sync::LazyLock;

use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_diagnostics::{Document, Entry, FromValue, Refusal, Role, Value};

use crate::{Job, Key, Setting};

/// The words of a GPU's full name that tell no two presets apart.
const FILLERS: [&str; 7] = ["nvidia", "tesla", "geforce", "amd", "instinct", "oam", "ac"];

/// A name for a set of settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Preset {
    /// What `--model` or `--gpu` takes.
    pub name: String,
    /// What it is.
    pub about: String,
    /// Its other names.
    pub aliases: Vec<String>,
    /// The keys whose values no source gave.
    pub assumed: Vec<Key>,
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

    /// The GPU of this name, spelled as freely, or as `nvidia-smi` or Slurm prints it (`NVIDIA A100-SXM4-80GB`, `gpu:h100:8`).
    pub fn gpu(name: &str) -> Result<&'static Preset, Refusal> {
        let lower = name.to_ascii_lowercase();
        let kind = lower.strip_prefix("gpu:").and_then(|request| request.split(':').next()).unwrap_or(&lower);
        let is_filler =
            |word: &&str| FILLERS.contains(word) || word.starts_with("sxm") || word.starts_with("hbm");
        let words: Vec<_> = kind.split(['-', '_', ' ']).filter(|word| !is_filler(word)).collect();
        let plain = if words.is_empty() { name.to_owned() } else { words.join("-") };
        find(Self::gpus(), &plain, "GPU")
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
    let is_named =
        |preset: &&Preset| preset.aliases.iter().chain([&preset.name]).any(|name| fold(name) == wanted);
    presets.iter().find(is_named).ok_or_else(|| {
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
        let mut preset = Preset {
            name: String::new(),
            about: String::new(),
            aliases: vec![],
            assumed: vec![],
            settings: vec![],
        };
        for (name, value) in table.as_table().expect(TESTED) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match name.as_str() {
                "name" => preset.name = text,
                "about" => preset.about = text,
                "aliases" => preset.aliases = text.split(' ').map(String::from).collect(),
                "assumed" => {
                    preset.assumed = text.split(' ').map(|name| Key::named(name).expect(TESTED)).collect()
                }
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
        assert_eq!(help[0], "did you mean a100-40gb, a100-40gb-pcie, a100-80gb or a100-80gb-pcie?");
    }

    #[test]
    fn gpus_are_found_by_the_names_that_tools_print() {
        for (printed, name) in [
            ("NVIDIA A100-SXM4-80GB", "a100-80gb"),
            ("NVIDIA A100-PCIE-40GB", "a100-40gb-pcie"),
            ("NVIDIA A100 80GB PCIe", "a100-80gb-pcie"),
            ("NVIDIA H100 80GB HBM3", "h100"),
            ("Tesla V100-SXM2-32GB", "v100-32gb"),
            ("NVIDIA GeForce RTX 4090", "rtx4090"),
            ("NVIDIA RTX A6000", "a6000"),
            ("NVIDIA GH200 480GB", "gh200"),
            ("NVIDIA B300 SXM6 AC", "b300"),
            ("AMD Instinct MI325X", "mi325x"),
            ("nvidia_h100_80gb_hbm3", "h100"),
            ("gpu:nvidia_a800-sxm4-80gb:8", "a800"),
            ("gpu:h200:8(S:0-1)", "h200"),
        ] {
            assert_eq!(Preset::gpu(printed).unwrap().name, name);
        }
        assert!(Preset::gpu("NVIDIA H100 NVL").is_err() && Preset::gpu("nvidia").is_err());
    }
}
