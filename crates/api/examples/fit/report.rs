//! The errors of a fit, as Markdown tables.

use pipeplan_cost::{Constants, Fit, Layout};

use crate::run::{Run, grouped};

/// A sweep has at least this many layouts.
const SWEEP: usize = 6;

/// A run's predicted over measured step time.
pub(crate) struct Scored<'r> {
    pub(crate) run: &'r Run,
    pub(crate) fitted: f64,
    /// Under constants fitted without its source.
    pub(crate) left_out: f64,
}

fn mean_error(ratios: impl IntoIterator<Item = f64>) -> f64 {
    mean(ratios.into_iter().map(|ratio| (ratio - 1.0).abs()))
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).map_or(f64::NAN, |upper| upper.midpoint(values[(values.len() - 1) / 2]))
}

fn percent(ratio: f64) -> String {
    format!("{:.1}%", 100.0 * ratio)
}

pub(crate) fn times(scored: &[Scored<'_>]) {
    println!("| Group | Runs | Mean error | Worst | Source left out | Its bias |\n|---|--:|--:|--:|--:|--:|");
    for (group, runs) in grouped(scored, |scored| &scored.run.row.group) {
        println!(
            "| {group} | {} | {} | {} | {} | {:+.1}% |",
            runs.len(),
            percent(mean_error(runs.iter().map(|run| run.fitted))),
            percent(runs.iter().map(|run| (run.fitted - 1.0).abs()).fold(0.0, f64::max)),
            percent(mean_error(runs.iter().map(|run| run.left_out))),
            100.0 * mean(runs.iter().map(|run| run.left_out - 1.0)),
        );
    }
}

/// Memory has no fitted constant. Returns the mean over the groups.
pub(crate) fn memory(runs: &[Run], constants: &Constants) -> f64 {
    println!("\n| Group | Runs | Mean error of the peak |\n|---|--:|--:|");
    let ratios = runs
        .iter()
        .filter_map(|run| Some((&run.row.group, run.peak_gib(constants) / run.row.peak_memory_gib?)));
    let error = mean(grouped(ratios, |&(group, _)| group).into_iter().map(|(group, ratios)| {
        let error = mean_error(ratios.iter().map(|&(_, ratio)| ratio));
        println!("| {group} | {} | {} |", ratios.len(), percent(error));
        error
    }));
    for (failed, runs) in grouped(runs, |run| run.row.out_of_memory) {
        let wrong = runs.iter().filter(|run| (run.predict(constants).fit == Fit::TooLarge) != failed);
        let wrong: Vec<_> = wrong.map(|run| &run.row.id).collect();
        let outcome = if failed { "ran out of memory" } else { "fitted" };
        println!(
            "\nOf {} runs that {outcome}, {} are predicted otherwise: {wrong:?}",
            runs.len(),
            wrong.len()
        );
    }
    error
}

/// In each sweep over one model, batch and cluster: how much slower the predicted best really ran than the best.
pub(crate) fn choices(scored: &[Scored<'_>]) {
    let mut sweeps = grouped(scored, |Scored { run, .. }| {
        let Layout { dp, tp, pp, cp, micro_batch, microbatches, .. } = run.workload.layout;
        (
            &run.row.group,
            &run.workload.model,
            &run.workload.cluster,
            dp * tp * pp * cp,
            dp * micro_batch * microbatches,
        )
    });
    sweeps.retain(|(_, runs)| grouped(runs, |scored| &scored.run.row.scenario).len() >= SWEEP);
    let loss = |runs: &[&Scored<'_>], ratio: fn(&Scored<'_>) -> f64| {
        let times =
            runs.iter().filter_map(|run| run.run.row.step_time_s.map(|real| (real, real * ratio(run))));
        let chosen = times.clone().min_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default().0;
        chosen / times.map(|(real, _)| real).fold(f64::INFINITY, f64::min) - 1.0
    };
    println!(
        "\n| Constants | Sweeps | Best one chosen | Median loss | Mean | Worst |\n|---|--:|--:|--:|--:|--:|"
    );
    let row = |name: &str, ratio| {
        let losses = sweeps.iter().map(|(_, runs)| loss(runs, ratio));
        println!(
            "| {name} | {} | {} | {} | {} | {} |",
            sweeps.len(),
            losses.clone().filter(|&loss| loss == 0.0).count(),
            percent(median(losses.clone())),
            percent(mean(losses.clone())),
            percent(losses.fold(0.0, f64::max)),
        );
    };
    row("Fitted", |run| run.fitted);
    row("Source left out", |run| run.left_out);
}

/// The `errors` table of the constants: what users see beside a prediction. Each group counts once.
pub(crate) fn uncertainty(scored: &[Scored<'_>], memory: f64) {
    let by_group = |runs: Vec<&Scored<'_>>| -> Vec<f64> {
        let groups = grouped(runs, |scored| &scored.run.row.group).into_iter();
        groups.map(|(_, runs)| mean_error(runs.iter().map(|run| run.left_out))).collect()
    };
    for (generation, runs) in grouped(scored, |scored| scored.run.workload.cluster.gpu.generation) {
        println!("errors.{} = {:.3}", format!("{generation:?}").to_lowercase(), mean(by_group(runs)));
    }
    println!(
        "errors.worst_source = {:.3}",
        by_group(scored.iter().collect()).into_iter().fold(0.0, f64::max)
    );
    println!("errors.memory = {memory:.3}");
}
