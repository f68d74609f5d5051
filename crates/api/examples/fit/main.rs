//! Fits the cost model's constants to measured runs, with all of them and with each source left out.
//!
//! `cargo run --release -p pipeplan-api --example fit -- [--all-sources] RUNS.jsonl... [PLOT.svg]`

mod report;
mod run;

use std::error::Error;
use std::path::Path;

use pipeplan_cost::Constants;
use pipeplan_cost::fit::{Prior, solve};
use pipeplan_render::{Axis, Chart, Format, Series};
use rayon::prelude::*;
use serde::Deserialize;

use report::Scored;
use run::{Run, grouped};

/// A group with fewer runs than this counts for less.
const FULL_GROUP: usize = 16;

#[derive(Deserialize)]
struct Priors {
    priors: Vec<Prior>,
}

impl Priors {
    fn constants(&self, values: &[f64]) -> Constants {
        let named = self.priors.iter().map(|prior| prior.name.as_str()).zip(values.iter().copied());
        Constants::fitted().with(named).expect("each prior names a constant")
    }

    fn fit<'r>(&self, runs: impl Iterator<Item = &'r Run>) -> Vec<f64> {
        let (mut timed, mut weights) = (Vec::new(), Vec::new());
        for (_, runs) in grouped(runs.filter(|run| run.row.step_time_s.is_some()), |run| &run.row.group) {
            let weight = 1.0 / runs.len().max(FULL_GROUP) as f64;
            weights.extend(runs.iter().map(|_| weight));
            timed.extend(runs);
        }
        solve(&self.priors, &weights, |values| {
            let constants = self.constants(values);
            timed.par_iter().filter_map(|run| run.time_ratio(&constants)).collect()
        })
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let mut runs = Vec::new();
    for path in args.iter().filter(|arg| arg.ends_with(".jsonl")) {
        let group = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        for line in std::fs::read_to_string(path)?.lines() {
            runs.push(Run::read(line, &group).map_err(|error| format!("{error}: {line}"))?);
        }
    }
    let priors: Priors = toml::from_str(include_str!("priors.toml"))?;

    let values = priors.fit(runs.iter());
    let fitted = priors.constants(&values);
    let mut scored = Vec::new();
    for (source, members) in
        grouped(runs.iter().filter(|run| run.row.step_time_s.is_some()), |run| run.source())
    {
        // A quick look leaves nothing out.
        let without = match args.iter().any(|arg| arg == "--all-sources") {
            true => fitted.clone(),
            false => priors.constants(&priors.fit(runs.iter().filter(|run| run.source() != source))),
        };
        let score =
            |run| Some(Scored { run, fitted: run.time_ratio(&fitted)?, left_out: run.time_ratio(&without)? });
        scored.extend(members.into_iter().filter_map(score));
    }
    let peaks: Vec<_> =
        runs.iter().filter_map(|run| run.peaks().map(|(real, ours)| (run, ours / real))).collect();

    report::times(&scored);
    report::memory(&peaks, &runs);
    report::choices(&scored);
    println!("\nconstants.toml:");
    for (prior, value) in priors.priors.iter().zip(values) {
        let decimals = (2.0 - value.log10().floor()).max(0.0) as usize;
        println!("{} = {value:.decimals$}", prior.name);
    }
    let left_out: Vec<_> = scored.iter().map(|scored| (scored.run, scored.left_out)).collect();
    print!("\nerrors.toml:\n{}{}", report::errors("time", &left_out), report::errors("memory", &peaks));
    if let Some(path) = args.iter().find(|arg| arg.ends_with(".svg")) {
        std::fs::write(path, Chart::render_grid(&charts(&runs, &fitted), None, Format::Svg)?)?;
    }
    Ok(())
}

fn charts(runs: &[Run], constants: &Constants) -> [Chart; 2] {
    let chart =
        |title: &str, axis: fn(String) -> Axis, unit: &str, point: &dyn Fn(&Run) -> Option<(f64, f64)>| {
            let chart =
                Chart::new(title, axis(format!("measured ({unit})")), axis(format!("predicted ({unit})")));
            let points = runs.iter().filter_map(|run| Some((run.job.workload.kind(), point(run)?)));
            let mut groups = grouped(points, |&(group, _)| group);
            // The small groups are drawn over the large ones.
            groups.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
            groups.into_iter().fold(chart.diagonal(), |chart, (group, points)| {
                chart.series(Series::scatter(
                    format!("{group:?}").to_lowercase(),
                    points.into_iter().map(|(_, point)| point),
                ))
            })
        };
    [
        chart("Step time", Axis::log, "s", &|run| {
            Some((run.row.step_time_s?, run.predict(constants).step_time.as_ms() / 1e3))
        }),
        chart("Peak memory", Axis::log, "GiB", &Run::peaks),
    ]
}
