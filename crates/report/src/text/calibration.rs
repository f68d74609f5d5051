//! A calibration in the terminal.

use std::collections::BTreeSet;

use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::{count, list, percent};
use pipeplan_evaluate::{gib, in_gib};

use crate::style::{BOLD, printable};
use crate::table::Table;
use crate::{CalibratedRun, Calibration, Evidence};

pub(crate) fn runs(calibration: &Calibration) -> Table {
    let mut table =
        Table::new(["run", "measured (ms)", "error before", "after", "left out", "peak (GiB)", "predicted"]);
    for run in &calibration.runs {
        let error =
            |error: Option<f64>| error.map(|error| format!("{:+.1}%", 100.0 * error)).unwrap_or_default();
        let size =
            |bytes: u64| run.peak_memory_bytes.map(|_| format!("{:.1}", in_gib(bytes))).unwrap_or_default();
        table.row([
            printable(&run.name),
            run.step_time_ms.map(|ms| format!("{ms:.0}")).unwrap_or_default(),
            error(run.error_before),
            error(run.error_after),
            error(run.error_left_out),
            size(run.peak_memory_bytes.unwrap_or_default()),
            size(run.predicted_peak_bytes),
        ]);
    }
    table.without_empty_columns()
}

pub(crate) fn heading(calibration: &Calibration) -> String {
    let used = calibration.runs.iter().filter(|run| run.contradicts.is_none()).count();
    format!("{}, calibrated on {}", calibration.gpu, count(used as u64, "run"))
}

/// What it learnt and what it did not, each line a label and its words.
pub(crate) fn figures(calibration: &Calibration) -> String {
    let Calibration { runs, factors, extra_memory_gib, error, next_run, .. } = calibration;
    let mut text = String::new();
    let mut add = |label: &str, lines: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        text.extend(labels.zip(lines).map(|(label, line)| format!("{label:<15}{}\n", printable(&line))));
    };
    let odd = |run: &CalibratedRun| {
        Some(format!(
            "{}, which contradicts {} and fits the other runs worse",
            run.name,
            run.contradicts.as_ref()?
        ))
    };
    add("set aside", runs.iter().filter_map(odd).collect());
    let with = |evidence| factors.iter().skip(1).filter(move |factor| factor.evidence == evidence);
    let overall = factors.first().map(|factor| format!("{:.2} times the default time overall", factor.value));
    let further =
        with(Evidence::Learnt).map(|factor| format!("{:.2} times that for {}", factor.value, factor.label));
    add("learnt", overall.into_iter().chain(further).collect());
    let unlearnt = |evidence, why: &str| {
        let labels: Vec<_> = with(evidence).map(|factor| factor.label).collect();
        (!labels.is_empty()).then(|| format!("{}, {why}", list(labels, "and")))
    };
    let entangled = unlearnt(Evidence::Entangled, "which these runs do not tell apart");
    add(
        "not learnt",
        entangled.into_iter().chain(unlearnt(Evidence::Unused, "which no run spends time on")).collect(),
    );
    let unmodelled: BTreeSet<&String> = runs.iter().flat_map(|run| &run.unmodelled).collect();
    let taken_up = (!unmodelled.is_empty())
        .then(|| format!("{}, whose effect is now in the factors", list(unmodelled, "and")));
    add("not modelled", Vec::from_iter(taken_up));
    let failed = runs.iter().filter(|run| run.out_of_memory).map(|run| {
        format!("{} ran out of memory, with {} predicted", run.name, gib(Bytes(run.predicted_peak_bytes)))
    });
    let extra = (*extra_memory_gib > 0.0).then(|| {
        format!(
            "a run needed {extra_memory_gib:.1} GiB more than predicted, which is taken off the usable memory"
        )
    });
    add("memory", failed.chain(extra).collect());
    let untested =
        if runs.iter().all(|run| run.error_left_out.is_none()) { "; three runs would test that" } else { "" };
    add("expect", vec![format!("a mean error of {} on other layouts{untested}", percent(*error))]);
    let next = next_run.iter().map(|next| {
        let settings = list(next.settings.iter().map(|(name, value)| format!("{name} {value}")), "and");
        format!("{} with {settings}, to learn about {}", next.like, next.teaches)
    });
    add("next run", next.collect());
    text
}

pub(crate) fn calibration(calibration: &Calibration) -> String {
    format!(
        "{BOLD}{}{BOLD:#}\n\n{}\n{}",
        printable(&heading(calibration)),
        runs(calibration).text(),
        figures(calibration)
    )
}
