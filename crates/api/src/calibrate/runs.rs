//! Reads each run: its job, and what was measured of it.

use std::path::{Path, PathBuf};

use pipeplan_core::{Clock, Executor};
use pipeplan_cost::calibrate::Timed;
use pipeplan_cost::{Error, gpu_name};
use pipeplan_diagnostics::words::figure;
use pipeplan_diagnostics::{Missing, Refusal};
use pipeplan_evaluate::{Evaluation, evaluate, open_measurement};
use pipeplan_frameworks::{Documents, Inputs, PeakKind, runs_traced_order};
use pipeplan_job::{Job, Key};
use pipeplan_report::{Measurement, Sources};
use pipeplan_syntax::Files;

use crate::asked::answer;

/// A step that is this many times off its prediction is in the wrong unit, or of another job.
const FAR_OFF: f64 = 50.0;

pub(super) struct MeasuredJob {
    pub(super) name: String,
    pub(super) docs: Documents,
    pub(super) job: Job,
    pub(super) gpu: String,
    /// Without any earlier calibration.
    pub(super) timed: Timed,
    /// The predicted time of the job over that of `timed`, which has even micro-batches.
    pub(super) unevenness: f64,
    /// None for a run that ran out of memory before it settled.
    pub(super) step_ms: Option<f64>,
    /// The least that it is known to have needed.
    pub(super) peak_bytes: Option<u64>,
    pub(super) predicted_peak_bytes: u64,
    pub(super) out_of_memory: bool,
    /// Its settings that move the time, and that no prediction follows.
    pub(super) unmodelled: Vec<String>,
}

/// The run in one of the inputs' files or folders.
pub(super) fn read(inputs: &Inputs, path: &Path) -> Result<(MeasuredJob, Sources), Refusal> {
    let (name, mut own) = (path.display().to_string(), inputs.clone());
    own.files = files_of(&inputs.storage, path);
    answer(&own, |docs, _| measured_job(&name, docs)).map_err(|mut refusal| {
        if !refusal.message.contains(&name) {
            refusal.message = format!("{name}: {}", refusal.message);
        }
        refusal
    })
}

/// The endings of the files in a run's folder that are read beside its traces.
const ENDINGS: [&str; 11] =
    ["log", "out", "err", "gz", "toml", "sh", "slurm", "sbatch", "yaml", "yml", "csv"];

fn files_of(files: &Files, path: &Path) -> Vec<PathBuf> {
    let Some(mut entries) = files.is_folder(path).then(|| files.list(path).ok()).flatten() else {
        return vec![path.into()];
    };
    let has_timelines = |entry: &PathBuf| {
        pipeplan_measure::separate(files, std::slice::from_ref(entry))
            .is_ok_and(|(timelines, _)| !timelines.is_empty())
    };
    entries.retain(|entry| {
        entry.extension().is_some_and(|end| ENDINGS.iter().any(|ending| end == *ending))
            || has_timelines(entry)
    });
    entries
}

fn measured_job(name: &str, docs: &Documents) -> Result<MeasuredJob, Refusal> {
    let Evaluation { review, run, forecast } = evaluate(docs, &mut Executor::new())?;
    let measurement = Measurement::of(&review);
    let traced = docs.measured.as_ref().filter(|_| runs_traced_order(&review));
    let logged_ms = measurement.as_ref().and_then(|measurement| measurement.step_time_ms);
    let step_ms = logged_ms.or(traced.map(|traced| traced.steps[traced.shown_step].time_ms));
    let out_of_memory = measurement.as_ref().is_some_and(|measurement| measurement.out_of_memory);
    if step_ms.is_none() && !out_of_memory {
        return Err(match (open_measurement(&review), &docs.log) {
            (Some(open), _) => Refusal::new(open.reason).help(open.flag.map(|flag| format!("give {flag}"))),
            (None, Some(_)) => Refusal::new("its log is of another job than its other files and the flags")
                .help("`pipeplan check` on the same files says where they differ".to_owned()),
            (None, None) => Refusal::new(format!("{name} has no measured step"))
                .help("each file or folder is one run: a log, a trace, or a scenario with step_time_ms under [measured]".to_owned())
                .help("put a script and its log into one folder".to_owned()),
        });
    }
    if traced.is_some_and(|traced| logged_ms.is_none() && traced.clock == Clock::Launches) {
        return Err(Refusal::new("its traces have no kernels, so they time the host and not the GPU"));
    }
    let error = review.findings.iter().find(|finding| finding.is_error());
    let unpredicted = |missing: Missing| match error.filter(|_| missing.is_after_error()) {
        Some(error) => Refusal::new(format!("it cannot be simulated: {}", error.message)),
        None => Error::from(missing).into(),
    };
    let forecast = forecast.map_err(unpredicted)?;
    let (summary, schedule) = run
        .and_then(|run| Some((run.summary?, run.schedule)))
        .ok_or_else(|| Error::from(Key::Microbatches.missing()))?;
    if let Some(key) = forecast.assumed.first() {
        return Err(Error::from(key.missing()).into());
    }
    if !forecast.timed {
        return Err(Refusal::new("it states its own stage times, so nothing in it is predicted"));
    }
    let passes_only = logged_ms.is_none() && traced.is_some();
    let mut timed = Timed {
        workload: forecast.workload.clone(),
        partition: forecast.partition.clone(),
        schedule,
        passes_only,
    };
    let predicted = if passes_only { summary.step_time } else { forecast.prediction.step_time }.as_ms();
    let unevenness = predicted / timed.ms_under(timed.workload.constants());
    timed.workload.cluster.forget_calibration();
    if let Some(ms) =
        step_ms.filter(|&ms| ms > FAR_OFF * predicted || ms < forecast.prediction.mfu * predicted)
    {
        let how =
            if ms < predicted { "faster than the GPUs' peak allows" } else { "far too slow to learn from" };
        return Err(Refusal::new(format!(
            "a step of {} ms is {how}; the prediction is {predicted:.0} ms",
            figure(ms)
        ))
        .help("check the unit of the time, the GPU and the batch".to_owned()));
    }
    let is_in_use = |measurement: &Measurement| measurement.memory_kind != Some(PeakKind::Reserved);
    Ok(MeasuredJob {
        name: name.to_owned(),
        docs: docs.clone(),
        gpu: gpu_name(&review.job).unwrap_or_default(),
        unmodelled: review
            .unmodelled
            .into_iter()
            .filter(|it| it.affects.time.is_some())
            .map(|it| it.setting)
            .collect(),
        job: review.job,
        timed,
        unevenness,
        step_ms,
        peak_bytes: measurement.filter(is_in_use).and_then(|measurement| measurement.peak_memory_bytes),
        predicted_peak_bytes: forecast.prediction.peak_bytes().0,
        out_of_memory,
    })
}
