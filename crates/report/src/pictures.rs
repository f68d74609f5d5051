//! Hands results to the renderer.

use pipeplan_core::{Graph, MeasuredRun, Timeline};
use pipeplan_diagnostics::{Refusal, refuse};
use pipeplan_evaluate::Run;
use pipeplan_render::{Figure, Format, Panel, View, terminal_timeline, terminal_timelines};

use crate::style::printable;
use crate::{Answer, Check};

const TERMINAL_WIDTH: usize = 100;

/// Graphviz cannot lay out more in any useful time.
const MOST_DOT_ACTIONS: u64 = 200_000;

pub(crate) fn terminal(timeline: &Timeline) -> String {
    terminal_timeline(timeline, TERMINAL_WIDTH, true) + "\n"
}

/// A measured step above its simulation, on one scale.
pub(crate) fn terminal_beside(run: &MeasuredRun, simulated: Option<&Timeline>) -> String {
    let timelines: Vec<&Timeline> = [&run.timeline].into_iter().chain(simulated).collect();
    let drawn = terminal_timelines(&timelines, TERMINAL_WIDTH, true);
    let titles = [printable(&measured_title(run)), "simulated".to_owned()];
    titles.iter().zip(drawn).map(|(title, picture)| format!("{title}\n{picture}\n")).collect()
}

fn measured_title(run: &MeasuredRun) -> String {
    match run.replicas.len() {
        1 => "measured".to_owned(),
        replicas => format!("measured: {}, the slowest of {replicas}", run.replicas[run.shown_replica].name),
    }
}

/// The jobs' timelines on one axis. One that hangs is drawn up to its stall; one with another defect is left out.
pub(crate) fn timelines(
    answer: impl FnOnce() -> Answer,
    checks: &[&Check],
    format: Format,
    view: &View,
) -> Result<Option<Vec<u8>>, Refusal> {
    let mut drawn = Vec::new();
    for (check, run) in checks.iter().filter_map(|check| Some((check, check.run.as_ref()?))) {
        match run.timeline() {
            Ok(timeline) => drawn.push((check, run, timeline)),
            Err(refusal) if run.summary.is_some() => return Err(refusal),
            Err(_) => {}
        }
    }
    if drawn.is_empty() {
        return Ok(None);
    }
    let measured = drawn
        .iter()
        .find_map(|(_, run, _)| run.measured.as_deref())
        .map(|run| Panel::new(measured_title(run), &run.timeline));
    let title = |name| if measured.is_some() { format!("simulated: {name}") } else { String::from(name) };
    let panels: Vec<Panel> = drawn
        .iter()
        .map(|(check, run, timeline)| {
            panel(&title(check.schedule.as_deref().unwrap_or_default()), check, run, timeline)
        })
        .collect();
    Figure::new(measured.into_iter().chain(panels))
        .view(view.clone())
        .answer(if format == Format::Html { answer() } else { Answer::default() })
        .render(format)
        .map(Some)
        .map_err(refuse)
}

/// A run's timeline with what its memory track needs.
pub(crate) fn panel<'a>(name: &str, check: &Check, run: &Run, timeline: &'a Timeline) -> Panel<'a> {
    let panel = Panel::new(name, timeline);
    match &check.forecast {
        Some(forecast) => {
            let panel = if forecast.timed { panel.within_step(forecast.prediction.step_time) } else { panel };
            panel.bytes(forecast.resident.clone(), forecast.usable_bytes())
        }
        None => panel.activation_limits(run.activation_limits.clone()),
    }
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
