//! The one schedule that every replica of a recording ran, or what keeps it from being that.

use pipeplan_core::{RunError, Schedule};
use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::{count, list};

use crate::dependencies::Dependencies;
use crate::recording::Pipeline;

pub(super) fn order(pipelines: &[Pipeline]) -> Result<(Schedule, Dependencies), Refusal> {
    let first = &pipelines[0];
    pipelines.iter().try_for_each(|pipeline| check_alike(first, pipeline))?;
    let rows = || first.lanes.iter().map(|lane| lane.cells.iter().copied());
    let ids = rows().flatten().flat_map(|cell| cell.actions()).map(|action| action.microbatch.0);
    let microbatches = ids.max().map_or(0, |id| id.saturating_add(1));
    let schedule = Schedule::new(rows(), microbatches).map_err(|error| refuse(&error.into()))?;
    let dependencies = Dependencies::of(&schedule).map_err(|error| refuse(&error))?;
    Ok((schedule, dependencies))
}

fn check_alike(first: &Pipeline, other: &Pipeline) -> Result<(), Refusal> {
    let differ = |one: String, other: String, help: &str| {
        Err(Refusal::new(format!("{one}, but {other}")).help(help.to_owned()))
    };
    let same_schedule =
        "every replica has to run the same schedule; give unlike replicas to pipeplan one at a time";
    if first.lanes.len() != other.lanes.len() {
        let [one, other] =
            [first, other].map(|it| format!("{} has {}", it.name, count(it.lanes.len() as u64, "rank")));
        return differ(one, other, "give the spans of every rank of each replica");
    }
    for (model, lane) in first.lanes.iter().zip(&other.lanes) {
        if lane.steps.len() != first.lanes[0].steps.len() {
            let [one, other] = [&first.lanes[0], lane]
                .map(|lane| format!("{} has {}", lane.source, count(lane.steps.len() as u64, "whole step")));
            return differ(
                one,
                other,
                "profile the same steps on every rank, and give the traces of one profile",
            );
        }
        if lane.cells != model.cells {
            let index = lane.cells.iter().zip(&model.cells).take_while(|(one, other)| one == other).count();
            let [one, other] = [model, lane].map(|lane| match lane.cells.get(index) {
                Some(cell) => format!("pass {} of {} is {cell}", index + 1, lane.source),
                None => format!("{} stops after pass {index}", lane.source),
            });
            return differ(one, other, same_schedule);
        }
    }
    Ok(())
}

pub(super) fn refuse(error: &RunError) -> Refusal {
    let numbering = "stages and the micro-batches of each step are numbered from 0".to_owned();
    match error {
        RunError::Defects(defects) => {
            let first = list(defects.list.iter().take(3), "and");
            let help = "record a whole call of `step` on every rank, and give the files of one run";
            Refusal::new(format!("the timeline does not hold a whole step: {first}"))
                .help(help.to_owned())
                .help(numbering)
        }
        _ => Refusal::new(format!("cannot use the timeline: {error}")).help(numbering),
    }
}
