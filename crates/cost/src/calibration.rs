//! How one cluster differs from the measured runs that the constants come from.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use pipeplan_diagnostics::Refusal;
use pipeplan_job::{Job, Key, Preset};

use crate::{Constants, Error};

/// No cluster is further from the defaults than this.
pub(crate) const FACTORS: RangeInclusive<f64> = 0.01..=100.0;

/// A kind of work whose time a calibration multiplies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Factor {
    /// Where a scenario stores it.
    pub key: Key,
    /// The words for it in a sentence.
    pub label: &'static str,
    /// The standard deviation of its logarithm among clusters that are in good order.
    pub(crate) spread: f64,
    /// The same if a link or the host can be far slower than its data sheet says.
    pub(crate) wide_spread: f64,
}

impl Factor {
    /// The first multiplies all the others, and matrix products include those in fp8 and those of experts.
    pub const ALL: [Factor; 9] = [
        Self::new(Key::CalibrationOverall, "everything", 0.3, 1.0),
        Self::new(Key::CalibrationMatmul, "matrix products", 0.08, 0.08),
        Self::new(Key::CalibrationFp8, "fp8 products", 0.15, 0.15),
        Self::new(Key::CalibrationAttention, "attention", 0.2, 0.3),
        Self::new(Key::CalibrationMemoryBound, "memory-bound kernels", 0.2, 0.3),
        Self::new(Key::CalibrationExperts, "experts", 0.3, 0.5),
        Self::new(Key::CalibrationLink, "links inside a node", 0.3, 1.5),
        Self::new(Key::CalibrationNetwork, "the network", 0.5, 2.0),
        Self::new(Key::CalibrationHost, "the host", 0.3, 1.0),
    ];

    const fn new(key: Key, label: &'static str, spread: f64, wide_spread: f64) -> Self {
        Self { key, label, spread, wide_spread }
    }
}

/// A value for each of [`Factor::ALL`].
pub type Factors = [f64; Factor::ALL.len()];

/// The calibration of a job's cluster.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calibration {
    pub(crate) constants: Constants,
    /// The mean error to expect for the kinds of job that it was learnt on.
    pub(crate) error: Option<f64>,
    pub(crate) kinds: Vec<String>,
}

impl Calibration {
    /// None if the job has none.
    pub(crate) fn of(job: &Job) -> Result<Option<Self>, Error> {
        let Ok(learnt_on) = job.calibration_gpu.need() else { return Ok(None) };
        let learnt = Preset::gpu(&learnt_on.value).map_or(&learnt_on.value, |preset| &preset.name);
        if let Some(gpu) = gpu_name(job).filter(|gpu| gpu != learnt) {
            let refusal =
                Refusal::new(format!("the calibration was learnt on {learnt}, and this job runs on {gpu}"));
            let help = format!("leave it out, or make one from runs on {gpu} with `pipeplan calibrate`");
            return Err(refusal.at(&learnt_on.origin.span).help(help).into());
        }
        let mut factors = [1.0; Factor::ALL.len()];
        for (value, Factor { key, .. }) in factors.iter_mut().zip(Factor::ALL) {
            let field = job.field(key);
            *value = field.value()?.and_then(|value| value.to()).unwrap_or(1.0);
            if !FACTORS.contains(value) {
                let message =
                    format!("{} must be from {} to {}", key.scenario_path(), FACTORS.start(), FACTORS.end());
                return Err(Refusal::new(message)
                    .at(field.origin().and_then(|origin| origin.span.as_ref()))
                    .into());
            }
        }
        let kinds = job.calibration_kinds.get().unwrap_or_default();
        Ok(Some(Self {
            constants: Constants::fitted().slowed(&factors),
            error: job.calibration_error.get(),
            kinds: kinds.split(',').map(|kind| kind.trim().to_owned()).collect(),
        }))
    }
}

/// What tells a job's GPU from others: its presets, or else its peak.
pub fn gpu_name(job: &Job) -> Option<String> {
    let preset = |name: &String| Some(Preset::gpu(name).ok()?.name.as_str());
    let presets = job.gpu.get().and_then(|names| names.iter().map(preset).collect::<Option<BTreeSet<_>>>());
    let preset = presets.map(|names| Vec::from_iter(names).join(" and "));
    preset.or_else(|| Some(format!("a GPU of {} TFLOP/s", job.gpu_tflops.get()?)))
}

impl Constants {
    /// The constants under which each kind of work takes its factor times as long.
    pub fn slowed(&self, factors: &Factors) -> Constants {
        let [overall, matmul, fp8, attention, memory, experts, link, network, host] = *factors;
        let mut slowed = self.clone();
        for kernels in slowed.all_kernels_mut() {
            kernels.fp8 = Some(kernels.fp8.unwrap_or(kernels.matmul) / (overall * matmul * fp8));
            kernels.matmul /= overall * matmul;
            kernels.attention /= overall * attention;
            kernels.flash2 /= overall * attention;
        }
        let speeds = [
            (&mut slowed.stream, overall * memory),
            (&mut slowed.scores, overall * attention),
            (&mut slowed.link, overall * link),
            (&mut slowed.network, overall * network),
            (&mut slowed.grouped, experts),
            (&mut slowed.all_to_all, experts),
            (&mut slowed.dispatch, experts),
        ];
        speeds.into_iter().for_each(|(speed, factor)| *speed /= factor);
        let times = [
            (&mut slowed.matmul_traffic, matmul),
            (&mut slowed.kernel_us, memory),
            (&mut slowed.link_us, link),
            (&mut slowed.hop_us, network),
            (&mut slowed.transfer_us, network),
            (&mut slowed.dispatch_us, experts),
            (&mut slowed.host_layer_us, host),
            (&mut slowed.host_sync_us, host),
            (&mut slowed.host_collective_us, host),
            (&mut slowed.host_step_ms, host),
        ];
        times.into_iter().for_each(|(time, factor)| *time *= overall * factor);
        slowed
    }
}
