//! A measured run, and what the model makes of it.

use std::error::Error;

use pipeplan_api::Inputs;
use pipeplan_cost::calibrate::Timed;
use pipeplan_cost::{Constants, Prediction};
use pipeplan_job::Key;
use serde::Deserialize;
use serde_json::Value;

/// One line of a file. Its job is a scenario, Megatron's arguments, or a command with a model's configuration.
#[derive(Deserialize)]
pub(crate) struct Row {
    #[serde(default)]
    pub(crate) group: String,
    pub(crate) scenario: Option<Value>,
    #[serde(flatten)]
    megatron: Option<Megatron>,
    #[serde(flatten)]
    command: Option<Command>,
    pub(crate) step_time_s: Option<f64>,
    peak_memory_gib: Option<f64>,
    /// What the peak counts, if that is not the bytes allocated.
    memory_kind: Option<String>,
    #[serde(default)]
    pub(crate) out_of_memory: bool,
    /// False where the run had settings that the row lacks, so that its fit cannot be judged.
    pub(crate) complete: Option<bool>,
}

#[derive(Deserialize)]
struct Megatron {
    args: String,
    version: String,
    gpu: String,
    gpus: u64,
    gpus_per_node: u64,
}

#[derive(Deserialize)]
struct Command {
    command: String,
    config: Value,
}

pub(crate) struct Run {
    pub(crate) row: Row,
    pub(crate) job: Timed,
}

impl Run {
    /// A row without a group is of `group`.
    pub(crate) fn read(line: &str, group: &str) -> Result<Run, Box<dyn Error>> {
        let (mut row, folder): (Row, _) = (serde_json::from_str(line)?, tempfile::tempdir()?);
        let written = |name: &str, text: String| {
            std::fs::write(folder.path().join(name), text).map(|()| folder.path().join(name))
        };
        let mut inputs = Inputs::default();
        if let Some(scenario) = &row.scenario {
            inputs = inputs.file(written("run.toml", toml::to_string(scenario)?)?);
        } else if let Some(Megatron { args, version, gpu, gpus, gpus_per_node }) = &row.megatron {
            inputs = inputs.set(Key::Framework, format!("megatron@{version}")).set(Key::Gpu, gpu.as_str());
            inputs = inputs.set(Key::Gpus, *gpus).set(Key::GpusPerNode, *gpus_per_node);
            inputs.args = shlex::split(args).ok_or("the arguments' quotes do not match")?;
        } else if let Some(Command { command, config }) = &row.command {
            let model = written("config.json", config.to_string())?.display().to_string();
            inputs =
                inputs.file(written("run.sh", command.clone())?).set(Key::Model, model).set(Key::Gpu, "b200");
        }
        if row.group.is_empty() {
            row.group = group.to_owned();
        }
        Ok(Run { row, job: pipeplan_api::workload(&inputs)? })
    }

    /// Who measured it: `vtrain_multi` and `vtrain_single` are one source.
    pub(crate) fn source(&self) -> &str {
        self.row.group.split('_').next().unwrap_or_default()
    }

    pub(crate) fn predict(&self, constants: &Constants) -> Prediction {
        self.job.predict(constants).expect("the schedule ran when it was read").0
    }

    /// Predicted over measured step time.
    pub(crate) fn time_ratio(&self, constants: &Constants) -> Option<f64> {
        let measured = self.row.step_time_s?;
        Some(self.predict(constants).step_time.as_ms() / 1e3 / measured)
    }

    /// The measured and the predicted peak in GiB. Megatron's tests record the last rank's.
    pub(crate) fn peaks(&self) -> Option<(f64, f64)> {
        let is_allocated = self.row.memory_kind.as_ref().is_none_or(|kind| kind == "allocated");
        let measured = self.row.peak_memory_gib.filter(|_| is_allocated)?;
        let prediction = self.predict(Constants::fitted());
        let peak = if self.row.megatron.is_some() {
            prediction.ranks.last()?.total()
        } else {
            prediction.peak_bytes()
        };
        Some((measured, peak.0 as f64 / f64::from(1 << 30)))
    }
}

/// The items under each key, in the order in which the keys first appear.
pub(crate) fn grouped<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(held, _)| *held == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
