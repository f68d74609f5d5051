//! Fits the cost model's constants to measured runs, with all of them and with each source left out.
//!
//! `cargo run --release -p pipeplan-api --example fit -- RUNS.jsonl [PLOT.svg]`

mod report;
mod run;
mod solve;

use std::error::Error;

use pipeplan_api::Inputs;
use pipeplan_cost::Constants;
use pipeplan_render::{Axis, Chart, Format, Series};

use report::Scored;
use run::{Row, Run, grouped};
use solve::Priors;

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let text = std::fs::read_to_string(args.next().ok_or("usage: fit RUNS.jsonl [PLOT.svg]")?)?;
    let runs = text.lines().map(read).collect::<Result<Vec<_>, _>>()?;
    let priors: Priors = toml::from_str(include_str!("priors.toml"))?;

    let values = priors.fit(runs.iter());
    let fitted = priors.constants(&values);
    let mut scored = Vec::new();
    for (source, members) in
        grouped(runs.iter().filter(|run| run.row.step_time_s.is_some()), |run| run.source())
    {
        let without = priors.constants(&priors.fit(runs.iter().filter(|run| run.source() != source)));
        let score =
            |run| Some(Scored { run, fitted: run.time_ratio(&fitted)?, left_out: run.time_ratio(&without)? });
        scored.extend(members.into_iter().filter_map(score));
    }

    report::times(&scored);
    let memory = report::memory(&runs, &fitted);
    report::choices(&scored);
    println!();
    for (prior, value) in priors.priors.iter().zip(values) {
        let decimals = (2.0 - value.log10().floor()).max(0.0) as usize;
        println!("{} = {value:.decimals$}", prior.name);
    }
    report::uncertainty(&scored, memory);
    if let Some(path) = args.next() {
        std::fs::write(path, Chart::render_grid(&charts(&runs, &fitted), None, Format::Svg)?)?;
    }
    Ok(())
}

fn read(line: &str) -> Result<Run, Box<dyn Error>> {
    let row: Row = serde_json::from_str(line)?;
    let scenario = tempfile::Builder::new().suffix(".toml").tempfile()?;
    std::fs::write(&scenario, toml::to_string(&row.scenario)?)?;
    let (workload, partition, schedule) = pipeplan_api::workload(&Inputs::default().file(scenario.path()))?;
    Ok(Run { row, workload, partition, schedule })
}

fn charts(runs: &[Run], constants: &Constants) -> [Chart; 2] {
    let chart =
        |title: &str, axis: fn(String) -> Axis, unit: &str, point: &dyn Fn(&Run) -> Option<(f64, f64)>| {
            let chart =
                Chart::new(title, axis(format!("measured ({unit})")), axis(format!("predicted ({unit})")));
            let points = runs.iter().filter_map(|run| Some((&run.row.group, point(run)?)));
            let mut groups = grouped(points, |&(group, _)| group);
            // The small groups are drawn over the large ones.
            groups.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
            groups.into_iter().fold(chart.diagonal(), |chart, (group, points)| {
                chart.series(Series::scatter(group, points.into_iter().map(|(_, point)| point)))
            })
        };
    [
        chart("Step time", Axis::log, "s", &|run| {
            Some((run.row.step_time_s?, run.predict(constants).step_time.as_ms() / 1e3))
        }),
        chart("Peak memory", Axis::linear, "GiB", &|run| {
            Some((run.row.peak_memory_gib?, run.peak_gib(constants)))
        }),
    ]
}
