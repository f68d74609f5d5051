//! A plan for several GPU counts, as a table and charts.

use pipeplan_diagnostics::words::{count, percent};
use pipeplan_evaluate::in_gib;
use pipeplan_render::{Axis, Chart, Series};

use super::plan::{FLAT_COLUMNS, TRAINING_COLUMNS};
use super::prediction::{line, unmodelled};
use crate::style::{BOLD, printable};
use crate::table::Table;
use crate::{Candidate, Plan, Size};

pub(crate) fn text(plan: &Plan) -> String {
    let under = plan.framework.as_ref().map(|framework| format!(" under {framework}")).unwrap_or_default();
    let batch = planned(plan).find_map(|(_, best)| best.layout.global_batch);
    let batch = batch.map(|batch| format!(", for a global batch of {batch}")).unwrap_or_default();
    format!("{BOLD}the fastest layout at each size{under}{batch}{BOLD:#}\n\n{}\n", table(plan).text())
        + &remarks(plan)
}

pub(crate) fn remarks(plan: &Plan) -> String {
    let mut text = String::new();
    for size in &plan.sizes {
        text.extend(size.remark.as_ref().map(|remark| line(&count(size.gpus, "GPU"), &printable(remark))));
    }
    if planned(plan).next().is_some() {
        let error = 100.0 * plan.uncertainty;
        text += &line(
            "uncertainty",
            &format!("the times are good to {error:.0}%, and leave out checkpoints and restarts"),
        );
    }
    text += &unmodelled(&plan.unmodelled);
    text.extend(plan.interrupted.then(|| line("interrupted", "these are the best so far")));
    text + &line("to see one", "give its count alone, for its settings and the next best layouts")
}

fn planned(plan: &Plan) -> impl Iterator<Item = (&Size, &Candidate)> {
    plan.sizes.iter().filter_map(|size| Some((size, size.best.as_ref()?)))
}

pub(crate) fn table(plan: &Plan) -> Table {
    let figures = ["GPUs", "step (ms)", "tokens/s", "MFU", "scaling", "peak GiB"];
    let mut table =
        Table::new(figures.into_iter().chain(TRAINING_COLUMNS.map(|(name, _)| name)).chain(["layout"]));
    for (size, best) in planned(plan) {
        let figures = [
            size.gpus.to_string(),
            format!("{:.0}", best.step_time_ms),
            format!("{:.0}", best.tokens_per_second),
            percent(best.mfu),
            size.scaling.map(percent).unwrap_or_default(),
            format!("{:.1}", in_gib(best.peak_memory_bytes)),
        ];
        table.row(
            figures.into_iter().chain(TRAINING_COLUMNS.map(|(_, cell)| cell(best))).chain([best.outline()]),
        );
    }
    table.without_empty_columns()
}

/// Unrounded figures under the names of the JSON fields.
pub(crate) fn flat_table(plan: &Plan) -> Table {
    let mut table = Table::new(["gpus", "scaling"].into_iter().chain(FLAT_COLUMNS.map(|(name, _)| name)));
    for (size, best) in planned(plan) {
        let own = [size.gpus.to_string(), size.scaling.unwrap_or_default().to_string()];
        table.row(own.into_iter().chain(FLAT_COLUMNS.map(|(_, cell)| cell(best))));
    }
    table
}

pub(crate) fn charts(plan: &Plan) -> Vec<Chart> {
    // Each figure comes with how it would change with the GPUs if they scaled perfectly.
    type Figure = (&'static str, &'static str, fn(&Candidate) -> Option<f64>, i32);
    let figures: [Figure; 4] = [
        ("Throughput", "million tokens/s", |best| Some(best.tokens_per_second / 1e6), 1),
        ("Use of the GPUs", "MFU (%)", |best| Some(100.0 * best.mfu), 0),
        ("Time to train", "days", |best| best.days, -1),
        ("Cost", "thousand GPU-hours", |best| Some(best.gpu_hours? / 1e3), 0),
    ];
    let chart = |(title, axis, value, power): Figure| {
        let points: Vec<(f64, f64)> =
            planned(plan).filter_map(|(size, best)| Some((size.gpus as f64, value(best)?))).collect();
        let &(fewest, first) = points.first()?;
        let perfect: Vec<_> =
            points.iter().map(|&(gpus, _)| (gpus, first * (gpus / fewest).powi(power))).collect();
        let x = Axis::log("GPUs").ticks(plan.sizes.iter().map(|size| size.gpus as f64));
        let y = if power == 0 { Axis::linear(axis).with_zero() } else { Axis::log(axis) };
        Some(
            Chart::new(title, x, y)
                .series(Series::line("perfect scaling", perfect))
                .series(Series::line("fastest layout", points)),
        )
    };
    figures.into_iter().filter_map(chart).collect()
}
