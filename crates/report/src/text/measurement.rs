//! A measured step time and peak, each beside its prediction.

use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::{count, figure, percent};
use pipeplan_evaluate::gib;
use pipeplan_frameworks::PeakKind;

use crate::Check;

/// `3.1% above`, of a prediction against its measurement.
fn apart(predicted: f64, measured: f64) -> String {
    let miss = predicted / measured - 1.0;
    format!("{} {}", percent(miss.abs()), if miss < 0.0 { "below" } else { "above" })
}

pub(crate) fn measurement(check: &Check) -> String {
    let Some(measured) = &check.measured else { return String::new() };
    let forecast = check.forecast.as_deref();
    let mut lines = Vec::new();
    if let Some(ms) = measured.step_time_ms {
        let of = measured.reports.map(|reports| format!(" (the median of {})", count(reports, "report")));
        let predicted =
            forecast.filter(|forecast| forecast.timed).map(|forecast| forecast.prediction.step_time.as_ms());
        let beside = predicted.map(|predicted| {
            format!("; the prediction of {predicted:.0} ms is {} that", apart(predicted, ms))
        });
        lines.push(format!(
            "{} ms a step{}{}",
            figure((10.0 * ms).round() / 10.0),
            of.unwrap_or_default(),
            beside.unwrap_or_default()
        ));
    }
    if let Some((bytes, kind)) = measured.peak_memory_bytes.zip(measured.memory_kind) {
        let what = match kind {
            PeakKind::Reserved => "reserved, which is more than was in use",
            PeakKind::FirstStep => "allocated in the first step, which is often less than later",
            PeakKind::Allocated => "allocated",
            PeakKind::AtFailure => "wanted when the memory ran out",
        };
        let predicted = forecast.map(|forecast| forecast.prediction.peak_bytes());
        let beside = predicted.map(|peak| match kind {
            PeakKind::Allocated => {
                format!("; the prediction of {} is {} that", gib(peak), apart(peak.0 as f64, bytes as f64))
            }
            _ => format!("; the prediction is {}", gib(peak)),
        });
        lines.push(format!("{} {what}{}", gib(Bytes(bytes)), beside.unwrap_or_default()));
    }
    let labels = ["measured"].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).map(|(label, line)| format!("{label:<15}{line}\n")).collect()
}
