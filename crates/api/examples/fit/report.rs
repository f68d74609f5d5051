//! The errors of a fit, as Markdown tables.

use pipeplan_cost::{Constants, Fit, Kind, Layout};

use crate::run::{Run, grouped};

/// The share of real runs that a range is to hold.
const COVERED: f64 = 0.8;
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

/// Memory has no fitted constant.
pub(crate) fn memory(peaks: &[(&Run, f64)], runs: &[Run]) {
    println!("\n| Group | Runs | Mean error of the peak | Worst |\n|---|--:|--:|--:|");
    for (group, peaks) in grouped(peaks, |(run, _)| &run.row.group) {
        let worst = peaks.iter().map(|(_, ratio)| (ratio - 1.0).abs()).fold(0.0, f64::max);
        let error = mean_error(peaks.iter().map(|(_, ratio)| *ratio));
        println!("| {group} | {} | {} | {} |", peaks.len(), percent(error), percent(worst));
    }
    println!("\n| The run | Runs | Said to fit | Left open | Said not to |\n|---|--:|--:|--:|--:|");
    let judged = runs.iter().filter(|run| run.row.scenario.is_some() && run.row.complete != Some(false));
    for (failed, runs) in grouped(judged, |run| run.row.out_of_memory) {
        let fits: Vec<_> =
            runs.iter().map(|run| run.predict(Constants::fitted()).fit.max(Fit::Close)).collect();
        let [fit, open, not] = [Fit::Close, Fit::Borderline, Fit::TooLarge]
            .map(|said| fits.iter().filter(|&&fit| fit == said).count());
        let outcome = if failed { "ran out of memory" } else { "finished" };
        println!("| {outcome} | {} | {fit} | {open} | {not} |", runs.len());
    }
}

/// In each sweep over one model, batch and cluster: how much slower the predicted best really ran than the best.
pub(crate) fn choices(scored: &[Scored<'_>]) {
    let mut sweeps = grouped(scored, |Scored { run, .. }| {
        let Layout { dp, tp, pp, cp, micro_batch, microbatches, .. } = run.job.workload.layout;
        (
            &run.row.group,
            &run.job.workload.model,
            &run.job.workload.cluster,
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

/// The lines of `errors.toml` for one figure, from each run's predicted over measured value. Within a kind of job each
/// source counts once. What no run has gets the errors of the worst kind.
pub(crate) fn errors(figure: &str, ratios: &[(&Run, f64)]) -> String {
    let of_kind = |ratios: Vec<&(&Run, f64)>| {
        let sources = grouped(ratios, |(run, _)| run.source());
        let mut misses: Vec<(f64, f64)> = Vec::new();
        for (_, runs) in &sources {
            let weight = 1.0 / (sources.len() * runs.len()) as f64;
            misses.extend(runs.iter().map(|(_, ratio)| (ratio.max(ratio.recip()), weight)));
        }
        misses.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut covered = 0.0;
        let last = misses.iter().find(|(_, weight)| {
            covered += weight;
            covered >= COVERED
        });
        let error = mean(sources.iter().map(|(_, runs)| mean_error(runs.iter().map(|(_, ratio)| *ratio))));
        [error, last.map_or(f64::NAN, |&(factor, _)| factor)]
    };
    let kinds = grouped(ratios, |(run, _)| run.job.workload.kind());
    let mut kinds: Vec<_> = kinds.into_iter().map(|(kind, ratios)| (kind, of_kind(ratios))).collect();
    let worst =
        kinds.iter().fold([0.0_f64; 2], |worst, (_, own)| [worst[0].max(own[0]), worst[1].max(own[1])]);
    kinds.push((Kind::Unmeasured, worst));
    kinds.sort_by_key(|&(kind, _)| kind);
    let line = |(kind, [mean, factor]): (Kind, [f64; 2])| {
        format!(
            "{figure}.{} = {{ mean = {mean:.3}, factor = {factor:.3} }}\n",
            format!("{kind:?}").to_lowercase()
        )
    };
    kinds.into_iter().map(line).collect()
}
