//! Hands results to the renderer.

use pipeplan_core::{Graph, Timeline};
use pipeplan_job::{Key, Refusal};
use pipeplan_render::{Axis, Chart, Figure, Format, Panel, Series, View, terminal_timeline};

use crate::compare::{Point, label};
use crate::evaluate::{Run, refuse};
use crate::text::printable;
use crate::{Check, Comparison, Step};

const TERMINAL_WIDTH: usize = 100;

/// Graphviz cannot lay out more in any useful time.
const MOST_DOT_ACTIONS: u64 = 200_000;

pub(crate) fn terminal(timeline: &Timeline) -> String {
    terminal_timeline(timeline, TERMINAL_WIDTH, true) + "\n"
}

/// The jobs' timelines on one axis. One that hangs is drawn up to its stall; one with another defect is left out.
pub(crate) fn timelines(checks: &[&Check], format: Format, view: &View) -> Result<Option<Vec<u8>>, Refusal> {
    let mut drawn = Vec::new();
    for (check, run) in checks.iter().filter_map(|check| Some((check, check.run.as_ref()?))) {
        match run.timeline() {
            Ok(timeline) => drawn.push((check.schedule.as_deref().unwrap_or_default(), run, timeline)),
            Err(refusal) if run.summary.is_some() => return Err(refusal),
            Err(_) => {}
        }
    }
    if drawn.is_empty() {
        return Ok(None);
    }
    let panels = drawn.iter().map(|(name, run, timeline)| panel(name, run, timeline));
    Figure::new(panels).view(view.clone()).render(format).map(Some).map_err(refuse)
}

/// A run's timeline with what its memory track needs.
pub(crate) fn panel<'a>(name: &str, run: &Run, timeline: &'a Timeline) -> Panel<'a> {
    Panel::new(name, timeline).activation_limits(run.activation_limits.clone())
}

pub(crate) fn dot(run: &Run) -> Result<Option<Vec<u8>>, Refusal> {
    let actions = run.schedule.action_count();
    if actions > MOST_DOT_ACTIONS {
        return Err(Refusal::new(format!(
            "a .dot file holds {MOST_DOT_ACTIONS} actions, and this schedule has {actions}"
        )));
    }
    Ok(Graph::new(&run.schedule, run.costs.sends).ok().map(|graph| graph.to_dot().into_bytes()))
}

/// Charts of a sweep over its last numeric key, for each combination of the other keys.
pub(crate) fn sweep(
    comparison: &Comparison,
    format: Format,
    view: &View,
) -> Result<Option<Vec<u8>>, Refusal> {
    const MOST_SLICES: usize = 12;
    let first = comparison.rankings().next().map(|(point, _)| point.as_slice()).unwrap_or_default();
    let Some(axis) = first.iter().rposition(|(_, value)| value.to::<f64>().is_some()) else {
        return Err(Refusal::new("a chart needs a list of numbers to sweep, such as --microbatches 8,16,32"));
    };
    let slice = |point: &Point| {
        let others = point.iter().enumerate().filter(|&(index, _)| index != axis);
        others.map(|(_, (key, value))| format!(", {} {value}", key.name())).collect::<String>()
    };
    let mut slices: Vec<String> = Vec::new();
    for name in comparison.rankings().map(|(point, _)| slice(point)) {
        if slices.len() == MOST_SLICES && !slices.contains(&name) {
            return Err(Refusal::new(format!(
                "this sweep needs more than {MOST_SLICES} charts; write it as .csv, or shorten a list"
            )));
        }
        slices.extend((!slices.contains(&name)).then_some(name));
    }
    let mut charts = Vec::new();
    for name in &slices {
        let mut samples = Vec::new();
        for (point, rows) in comparison.rankings().filter(|(point, _)| slice(point) == *name) {
            let x = point[axis].1.to::<f64>().unwrap_or_default();
            samples.extend(
                rows.iter()
                    .filter(|row| row.check.valid)
                    .filter_map(|row| Some((label(row, rows), x, row.step.as_ref()?))),
            );
        }
        let title = |what: &str| {
            format!(
                "{}{what}{name}",
                view.title.as_deref().map(|title| printable(title) + ": ").unwrap_or_default()
            )
        };
        let measures: [(&str, &str, fn(&Step) -> f64); 3] = [
            ("Step time", "step time (ms)", |step| step.step_time_ms),
            ("Bubble", "idle share of the step (%)", |step| 100.0 * step.bubble_ratio),
            ("Memory", "peak activations", |step| step.peak_activations),
        ];
        for (what, unit, measure) in measures.into_iter().take(if slices.len() == 1 { 3 } else { 1 }) {
            charts.push(sweep_chart(&title(what), first[axis].0, unit, &samples, measure));
        }
    }
    if !comparison.valid {
        return Ok(None);
    }
    Chart::render_stacked(&charts, format).map(Some).map_err(refuse)
}

fn sweep_chart(
    title: &str,
    key: Key,
    unit: &str,
    samples: &[(String, f64, &Step)],
    measure: fn(&Step) -> f64,
) -> Chart {
    let x = Axis::linear(key.name().replace('_', " ").replace("microbatches", "micro-batches"));
    let mut chart = Chart::new(title, x.ticks(samples.iter().map(|&(_, x, _)| x)), Axis::linear(unit));
    for (index, (name, ..)) in samples.iter().enumerate() {
        if samples[..index].iter().all(|(earlier, ..)| earlier != name) {
            let points =
                samples.iter().filter(|(other, ..)| other == name).map(|&(_, x, step)| (x, measure(step)));
            chart = chart.series(Series::line(name, points));
        }
    }
    chart
}
