//! Holds a job against the log that came with it.

use pipeplan_diagnostics::words::{figure, list};
use pipeplan_diagnostics::{Missing, Rule, Severity};
use pipeplan_job::{Job, Key, Origin, Table};

use super::run::{LoggedRun, LoggedStep, PeakKind, Per};
use crate::Review;

static LOG_DIFFERS: Rule = Rule::new("log-differs");

/// The settings on which a script and a log are compared. The others may differ in their spelling alone.
#[rustfmt::skip]
const COMPARED: [Key; 13] = [
    Key::Gpu, Key::Gpus, Key::Tp, Key::Pp, Key::Cp, Key::Ep, Key::Chunks, Key::MicroBatch, Key::GlobalBatch,
    Key::Layers, Key::Hidden, Key::Seq, Key::Recompute,
];

/// Gives the job the log's measurements, if it is the job that was logged.
pub(crate) fn check(review: &mut Review<'_>) {
    let docs = review.docs;
    let Some(log) = docs.log.as_deref() else { return };
    if docs.is_from_log {
        excuse_errors(review, log);
    }
    let differences = differences(review, log);
    if !differences.is_empty() {
        let names = list(differences.iter().map(|(words, _)| words), "and");
        let message = format!("the run in {} had {names}, so it is no measurement of this job", log.name);
        let finding = review.report(&LOG_DIFFERS, Severity::Note, message);
        differences.iter().for_each(|(_, origin)| _ = finding.at(origin, ""));
        if let Some(ms) = log.step.as_ref().ok().and_then(|step| step.ms(&log.job).ok()) {
            finding.note(format!(
                "its step took {} ms; `pipeplan calibrate` carries that over to other jobs",
                figure(ms)
            ));
        }
        return;
    }
    review.log = Some(log);
    let job = &mut review.job;
    if let (Ok(step), None) = (&log.step, job.measured_step_time_ms.get()) {
        match step.ms(job) {
            Ok(ms) => job.measured_step_time_ms.derive(ms),
            Err(missing) => job.measured_step_time_ms.set(&Err(missing)),
        }
    }
    if let Some(peak) = log.peak.filter(|peak| peak.kind == PeakKind::Allocated) {
        job.measured_peak_memory_gib.derive(peak.bytes.0 as f64 / super::format::GIB);
    }
}

/// A run that has trained disproves the errors that the rules find in its own description. Any other leaves them open.
fn excuse_errors(review: &mut Review<'_>, log: &LoggedRun) {
    review.findings.retain_mut(|finding| {
        let is_own =
            log.errors.iter().any(|own| (own.rule, &own.message) == (finding.rule, &finding.message));
        if is_own {
            finding.severity = Severity::Warning;
        }
        !(is_own && log.has_trained)
    });
}

/// The settings that the logged run had otherwise, each in words and with its place in the log.
fn differences(review: &Review<'_>, log: &LoggedRun) -> Vec<(String, Origin)> {
    // Where a log has the whole configuration, what that leaves out is known too.
    let is_whole = !log.description.native.is_empty();
    let difference = |&key: &Key| {
        let (ours, theirs) = (review.job.field(key), log.job.field(key));
        let (origin, logged) = (ours.origin()?, theirs.origin()?);
        let is_stated = origin.is_given() && (review.docs.is_from_log || review.docs.stated(key).is_some());
        let is_about_the_run =
            matches!(key.table(), Table::Layout | Table::Schedule | Table::Model | Table::Training);
        let counts =
            (COMPARED.contains(&key) || (is_stated && is_about_the_run)) && (logged.is_given() || is_whole);
        let [ours, theirs] =
            [ours, theirs].map(|field| field.value().ok().flatten().map(|value| value.to_string()));
        let spelled = |text: &str| match key {
            Key::Gpu => pipeplan_job::Preset::gpu(text).map_or(text.to_owned(), |preset| preset.name.clone()),
            _ => text.to_lowercase(),
        };
        let (ours, theirs) =
            ours.zip(theirs).filter(|(ours, theirs)| counts && spelled(ours) != spelled(theirs))?;
        Some((format!("{} {theirs} (here {ours})", key.name()), logged.clone()))
    };
    Key::ALL.iter().filter_map(difference).collect()
}

impl LoggedStep {
    /// The time of a step of this job.
    fn ms(&self, job: &Job) -> Result<f64, Missing> {
        let count = |key| Ok::<_, Missing>(job.count(key).need()?.value as f64);
        Ok(match self.per {
            Per::Step => self.ms,
            Per::Sample => self.ms * count(Key::GlobalBatch)?,
            Per::Token => self.ms * count(Key::GlobalBatch)? * count(Key::Seq)? / count(Key::Gpus)?,
        })
    }
}
