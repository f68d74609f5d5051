//! A sweep as charts: its last numeric key runs along x, and each combination of the others gets its own charts.

use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_evaluate::in_gib;
use pipeplan_job::Key;
use pipeplan_render::{Axis, Chart, Format, Series, View};

use crate::text::comparison::label;
use crate::{Comparison, Point, Simulation, Step};

const MOST_SLICES: usize = 12;

/// One row that runs, at one value of the swept key.
struct Sample<'a> {
    schedule: String,
    x: f64,
    step: &'a Step,
    fastest_ms: f64,
}

/// What one chart shows.
struct Measure {
    title: &'static str,
    axis: &'static str,
    /// Whether it can grow in step with the swept key, and so is logarithmic where that is.
    grows: bool,
    value: fn(&Sample) -> f64,
}

const STEP_TIME: Measure = Measure {
    title: "Step time",
    axis: "step time (ms)",
    grows: true,
    value: |sample| sample.step.usual_ms(),
};

/// Step times lie close together, so this magnifies their differences.
const EXTRA_TIME: Measure = Measure {
    title: "Against the fastest",
    axis: "extra step time (%)",
    grows: false,
    value: |sample| 100.0 * (sample.step.usual_ms() / sample.fastest_ms - 1.0),
};

const BUBBLE: Measure = Measure {
    title: "Bubble",
    axis: "idle share of the step (%)",
    grows: false,
    value: |sample| 100.0 * sample.step.bubble_ratio,
};

const ACTIVATIONS: Measure = Measure {
    title: "Memory",
    axis: "peak activations",
    grows: true,
    value: |sample| sample.step.peak_activations,
};

const BYTES: Measure = Measure {
    title: "Memory",
    axis: "peak memory (GiB)",
    grows: false,
    value: |sample| {
        let peaks = sample.step.ranks.iter().filter_map(|rank| rank.peak_memory_bytes);
        in_gib(peaks.max().unwrap_or_default())
    },
};

pub(crate) fn draw(comparison: &Comparison, format: Format, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
    if let Some(flag) = view.flags().find(|&flag| flag != "--title") {
        return Err(Refusal::new(format!("{flag} changes a timeline, and a sweep is drawn as charts"))
            .help("give each setting one value to get timelines".to_owned()));
    }
    let first = comparison.points.first().map(Vec::as_slice).unwrap_or_default();
    let Some(along) = first.iter().rposition(|(_, value)| value.to::<f64>().is_some()) else {
        return Err(Refusal::new("a chart needs a list of numbers to sweep, such as --microbatches 8,16,32"));
    };
    let slices = slices(comparison, along)?;
    let has_bytes = comparison.results.iter().any(|row| row.check.forecast.is_some());
    let memory = if has_bytes { BYTES } else { ACTIVATIONS };
    let has_rivals = comparison.results.len() > comparison.points.len();
    let measures = match (has_rivals, slices.len()) {
        (false, _) => vec![STEP_TIME, memory],
        (true, 1) => vec![STEP_TIME, EXTRA_TIME, BUBBLE, memory],
        (true, _) => vec![STEP_TIME, EXTRA_TIME],
    };
    // Every chart has all the swept values, so that one at which nothing runs shows as a gap.
    let mut xs: Vec<f64> = comparison.points.iter().filter_map(|point| point[along].1.to()).collect();
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let mut charts = Vec::new();
    for (name, samples) in slices.iter().filter(|(_, samples)| !samples.is_empty()) {
        charts.extend(measures.iter().map(|measure| chart(name, first[along].0, &xs, samples, measure)));
    }
    if charts.is_empty() {
        return Ok(None);
    }
    Chart::render_grid(&charts, view.title.as_deref(), format).map(Some).map_err(refuse)
}

/// The samples of each combination of the other keys, under its name.
fn slices(comparison: &Comparison, along: usize) -> Result<Vec<(String, Vec<Sample<'_>>)>, Refusal> {
    let mut slices: Vec<(String, Vec<Sample>)> = Vec::new();
    for (point, rows) in comparison.rankings() {
        let others = point.iter().enumerate().filter(|&(index, _)| index != along);
        let name: String = others.map(|(_, (key, value))| format!(", {} {value}", words(*key))).collect();
        match slices.iter().position(|slice| slice.0 == name) {
            Some(index) => slices[index].1.extend(samples(point, along, rows)),
            None if slices.len() < MOST_SLICES => slices.push((name, samples(point, along, rows))),
            None => {
                let message = format!("this sweep needs more than {MOST_SLICES} rows of charts");
                return Err(Refusal::new(message).help("write it as .csv, or shorten a list".to_owned()));
            }
        }
    }
    Ok(slices)
}

fn samples<'a>(point: &Point, along: usize, rows: &'a [Simulation]) -> Vec<Sample<'a>> {
    let running =
        || rows.iter().filter(|row| row.check.valid).filter_map(|row| Some((row, row.step.as_ref()?)));
    let fastest_ms = running().map(|(_, step)| step.usual_ms()).fold(f64::INFINITY, f64::min);
    let x = point[along].1.to().unwrap_or_default();
    running().map(|(row, step)| Sample { schedule: label(row, rows), x, step, fastest_ms }).collect()
}

fn words(key: Key) -> String {
    key.name().replace('_', " ").replace("microbatches", "micro-batches")
}

fn chart(slice: &str, key: Key, xs: &[f64], samples: &[Sample], measure: &Measure) -> Chart {
    let &Measure { title, axis, grows, value } = measure;
    let doubling = xs.len() > 2 && xs[0] > 0.0 && xs.windows(2).all(|two| two[1] >= 1.9 * two[0]);
    let x = if doubling { Axis::log(words(key)) } else { Axis::linear(words(key)) };
    let least = samples.iter().map(value).fold(f64::INFINITY, f64::min);
    let spreads = samples.iter().any(|sample| value(sample) > 2.0 * least);
    let y = if doubling && grows && spreads { Axis::log(axis) } else { Axis::linear(axis).with_zero() };
    let mut schedules: Vec<&str> = samples.iter().map(|sample| sample.schedule.as_str()).collect();
    schedules.sort_unstable();
    schedules.dedup();
    let line = |schedule: &str| {
        let own = samples.iter().filter(|sample| sample.schedule == schedule);
        Series::line(schedule, own.map(|sample| (sample.x, value(sample))))
    };
    let chart = Chart::new(format!("{title}{slice}"), x.ticks(xs.iter().copied()), y);
    schedules.into_iter().map(line).fold(chart, Chart::series)
}
