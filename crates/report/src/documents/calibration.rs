//! The result of `calibrate`.

use std::collections::BTreeMap;

use pipeplan_diagnostics::words::figure;
use pipeplan_evaluate::Verdict;
use pipeplan_job::Key;
use serde::Serialize;

use crate::Sources;

/// How a cluster differs from the defaults, and the runs that show it.
#[derive(Clone, Debug, Serialize)]
pub struct Calibration {
    /// The version of this document.
    pub format: u32,
    /// Runs that teach nothing are refused, so this is always yes.
    #[serde(rename = "valid")]
    pub verdict: Verdict,
    /// The version of the calibration.
    pub version: u64,
    /// The GPU that it holds for.
    pub gpu: String,
    /// The size of a node, where all runs state the same.
    pub gpus_per_node: Option<f64>,
    /// The network's speed, where all runs state the same.
    pub network_gbps: Option<f64>,
    /// The runs, in the order given.
    pub runs: Vec<CalibratedRun>,
    /// The multiple of its default time that each kind of work takes.
    pub factors: Vec<LearntFactor>,
    /// The most memory that a run needed beyond its prediction. It is taken off the usable memory.
    pub extra_memory_gib: f64,
    /// The mean relative error to expect of a step time.
    pub error: f64,
    /// The kinds of job that this error holds for.
    pub kinds: Vec<&'static str>,
    /// The run that would teach it most.
    pub next_run: Option<NextRun>,
    #[serde(skip)]
    #[doc(hidden)]
    pub sources: Sources,
}

/// One run. An error is the prediction over the measurement, less 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CalibratedRun {
    /// Its file or folder.
    pub name: String,
    /// Its model and layout.
    pub job: String,
    /// What was measured.
    pub step_time_ms: Option<f64>,
    /// The error without the calibration.
    pub error_before: Option<f64>,
    /// The error with it.
    pub error_after: Option<f64>,
    /// The error of a calibration on the other runs, where there are three or more.
    pub error_left_out: Option<f64>,
    /// A run that it contradicts, if it was set aside for that.
    pub contradicts: Option<String>,
    /// The memory that it is known to have needed.
    pub peak_memory_bytes: Option<u64>,
    /// The prediction of that.
    pub predicted_peak_bytes: u64,
    /// Whether it ran out of memory.
    pub out_of_memory: bool,
    /// Its settings that move the time and that no prediction follows. The factors take up their effect.
    pub unmodelled: Vec<String>,
}

/// One factor of a calibration.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LearntFactor {
    /// Its key under `[calibration]`.
    pub name: &'static str,
    /// The work whose time it multiplies.
    pub label: &'static str,
    /// The multiple.
    pub value: f64,
    /// What the runs say about it.
    pub evidence: Evidence,
}

/// What the runs say about a factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// They tell it from the others.
    Learnt,
    /// They have that work, in shares too alike to tell it from the rest.
    Entangled,
    /// None of them has that work.
    Unused,
}

/// A run that is like a given one but for some settings.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NextRun {
    /// The given run.
    pub like: String,
    /// The settings that differ.
    pub settings: BTreeMap<&'static str, u64>,
    /// The work that it would tell most about.
    pub teaches: &'static str,
}

impl Calibration {
    /// The scenario that holds it.
    pub fn scenario(&self) -> String {
        // JSON's strings are TOML's too.
        let text = |text: &str| serde_json::Value::from(text).to_string().replace('\x7f', "");
        let line = |key: Key, value: String| format!("{} = {value}\n", key.scenario_name());
        let mut file = format!(
            "# Made by `pipeplan calibrate`. Give this file to any verb, after the job's own files.\nformat = {}\n\n[calibration]\n",
            self.format
        );
        file += &line(Key::CalibrationVersion, self.version.to_string());
        file += &line(Key::CalibrationGpu, text(&self.gpu));
        file.extend(self.gpus_per_node.map(|count| line(Key::CalibrationGpusPerNode, figure(count))));
        file.extend(self.network_gbps.map(|speed| line(Key::CalibrationNetworkGbps, figure(speed))));
        file += "\n# Each kind of work takes `overall` times its own factor times as long as by default.\n";
        file.extend(self.factors.iter().map(|factor| format!("{} = {:.3}\n", factor.name, factor.value)));
        file += &line(Key::CalibrationExtraMemoryGib, format!("{:.1}", self.extra_memory_gib));
        file += "\n# The mean error to expect for these kinds of job, and the runs that it was learnt on.\n";
        file += &line(Key::CalibrationError, format!("{:.3}", self.error.min(1.0)));
        file += &line(Key::CalibrationKinds, text(&self.kinds.join(",")));
        let used = self.runs.iter().filter(|run| run.contradicts.is_none()).map(|run| {
            let outcome =
                run.step_time_ms.map_or("out of memory".to_owned(), |ms| format!("{} ms", figure(ms)));
            let quoted = text(&format!("{}: {outcome} for {}", run.name, run.job));
            format!("{}\n", &quoted[1..quoted.len() - 1])
        });
        file + &line(Key::CalibrationRuns, format!("\"\"\"\n{}\"\"\"", used.collect::<String>()))
    }
}
