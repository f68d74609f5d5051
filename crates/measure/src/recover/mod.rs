//! Recovers the times of a real run from its spans. The dependencies of its order tell computing from waiting.

mod clocks;
mod fit;
mod order;
mod step;
#[cfg(test)]
mod tests;

use crate::recording::TRACE;
use pipeplan_core::{
    Clock, Costs, Executor, MeasuredPass, MeasuredRun, MeasuredStep, Replica, Schedule, Timeline,
};
use pipeplan_diagnostics::words::figure;
use pipeplan_diagnostics::{Refusal, Severity};
use pipeplan_job::Finding;

use crate::dependencies::{Dependencies, Timing};
use crate::recording::{Pipeline, Recording, Span, milliseconds};
use crate::statistics::{largest, median_of};
use clocks::Fit;
use fit::time;
use step::{Delays, Step};

/// A clock that is off by less than this share of a step changes no conclusion.
const NEGLIGIBLE_SHIFT: f64 = 0.001;

/// One replica's part of a run.
struct Recovered {
    costs: Costs,
    steps: Vec<ReplicaStep>,
    /// The rank whose clock was shifted most, and by how many milliseconds.
    shift: (usize, f64),
}

struct ReplicaStep {
    /// In nanoseconds.
    start: i128,
    time_ms: f64,
    passes: Vec<MeasuredPass>,
}

/// The run, and what the user should know about its reading.
pub(crate) fn recover(recording: Recording) -> Result<(MeasuredRun, Vec<Finding>), Refusal> {
    let Recording { mut pipelines, clock, late_ends, mut findings } = recording;
    let (schedule, dependencies) = order::order(&pipelines)?;
    let mut recovered = Vec::new();
    for pipeline in &mut pipelines {
        recovered.push(replica(pipeline, &schedule, &dependencies, clock, late_ends)?);
    }
    let (steps, clocks_agree) = side_by_side(&mut recovered, &dependencies);
    let usual_ms = median_of(steps.iter().map(|step| step.time_ms));
    findings.extend(shift_warning(&pipelines, &recovered, usual_ms));
    if !clocks_agree {
        let message =
            "by their clocks the replicas did not run at the same time, so their starts were lined up";
        findings.push(Finding::new(&TRACE, Severity::Warning, message));
    }

    let shown_step = steps.iter().position(|step| step.time_ms == usual_ms).unwrap_or(0);
    let shown = &steps[shown_step].replicas;
    let ends = shown.iter().map(|passes| dependencies.replay(|cell| as_measured(&passes[cell])));
    let (shown_replica, _) = largest(ends.enumerate()).unwrap_or_default();
    let names =
        |Pipeline { name, lanes }| Replica { name, ranks: lanes.into_iter().map(|lane| lane.name).collect() };
    let run = MeasuredRun {
        timeline: timeline(&schedule, &dependencies, &shown[shown_replica])?,
        shown_step,
        shown_replica,
        costs: fit::usual_costs(&recovered.iter().map(|replica| &replica.costs).collect::<Vec<_>>()),
        steps,
        replicas: pipelines.into_iter().map(names).collect(),
        clock,
    };
    Ok((run, findings))
}

fn replica(
    pipeline: &mut Pipeline,
    schedule: &Schedule,
    dependencies: &Dependencies,
    clock: Clock,
    late_ends: bool,
) -> Result<Recovered, Refusal> {
    let (lanes, on_device) = (&mut pipeline.lanes, clock.is_device());
    lanes.iter_mut().for_each(|lane| lane.calls.sort_unstable());
    let spans: Vec<Vec<Span>> = (0..lanes[0].steps.len())
        .map(|step| lanes.iter_mut().flat_map(|lane| std::mem::take(&mut lane.steps[step])).collect())
        .collect();
    let fit = match (on_device, late_ends) {
        (true, _) => Fit::Exact,
        (false, false) => Fit::EarlyStart,
        (false, true) => Fit::LateEnd,
    };
    // The clocks of a span table may start again in each step.
    let steps_on_one_clock = if clock == Clock::Spans { 1 } else { spans.len() };
    let (mut steps, mut shifted) = (Vec::new(), Vec::new());
    for spans in spans.chunks(steps_on_one_clock) {
        let shifts = clocks::shifts(dependencies, lanes.len(), spans, fit)
            .map_err(|ranks| unrelated(ranks.map(|rank| lanes[rank].source.as_str()), clock))?;
        shifted.extend(largest(shifts.iter().map(|&shift| milliseconds(shift).abs()).enumerate()));
        steps.extend(spans.iter().map(|spans| Step::new(dependencies, spans, shifts.clone())));
    }
    drop(spans);

    let costs = fit::costs(schedule, &steps, on_device);
    let usual = Executor::new().timeline(schedule, &costs).map_err(|error| order::refuse(&error))?;
    let comm = costs.stages[0].comm.as_ms();
    steps.iter_mut().for_each(|step| step.drop_waits(dependencies, &usual, comm, on_device));
    let delays = Delays::new(&steps, comm, on_device);
    let accounted = |step: Step| ReplicaStep {
        start: step.origin,
        time_ms: step.time_ms(),
        passes: step.account(dependencies, &delays, lanes),
    };
    Ok(Recovered {
        costs,
        steps: steps.into_iter().map(accounted).collect(),
        shift: largest(shifted).unwrap_or_default(),
    })
}

/// The steps of all replicas, and whether their clocks let them overlap in each.
fn side_by_side(recovered: &mut [Recovered], dependencies: &Dependencies) -> (Vec<MeasuredStep>, bool) {
    let needs_nothing =
        |&cell: &usize| dependencies.before(cell).is_none() && dependencies.sources(cell).count() == 0;
    let first_cells: Vec<usize> = (0..dependencies.cells.len()).filter(needs_nothing).collect();
    let (count, mut clocks_agree) = (recovered[0].steps.len(), true);
    let step = |index: usize| {
        let parts = || recovered.iter().map(|replica| &replica.steps[index]);
        let origin = parts().map(|part| part.start).min().unwrap_or(0);
        let late = |part: &ReplicaStep| milliseconds(part.start - origin);
        let first_end = parts().map(|part| late(part) + part.time_ms).fold(f64::INFINITY, f64::min);
        let overlap = parts().all(|part| late(part) <= first_end);
        clocks_agree &= overlap;
        let mut step = MeasuredStep { time_ms: 0.0, replicas: Vec::new() };
        for part in recovered.iter_mut().map(|replica| &mut replica.steps[index]) {
            let late = if overlap { late(part) } else { 0.0 };
            first_cells.iter().for_each(|&cell| part.passes[cell].gap += late);
            step.time_ms = step.time_ms.max(late + part.time_ms);
            step.replicas.push(std::mem::take(&mut part.passes));
        }
        find_peer_waits(&mut step.replicas);
        step
    };
    ((0..count).map(step).collect(), clocks_agree)
}

/// Under FSDP or tensor parallelism, the peers of a slow GPU wait for it inside their collectives.
fn find_peer_waits(replicas: &mut [Vec<MeasuredPass>]) {
    for cell in 0..replicas[0].len() {
        let passes = || replicas.iter().map(|passes| passes[cell]);
        let transfer = passes().map(|pass| pass.exposed).fold(f64::INFINITY, f64::min);
        let slowest = passes().map(|pass| pass.work + pass.idle).fold(0.0, f64::max);
        for pass in replicas.iter_mut().map(|passes| &mut passes[cell]) {
            pass.peer_wait = (pass.exposed - transfer).min(slowest - (pass.work + pass.idle));
            pass.exposed -= pass.peer_wait;
        }
    }
}

fn as_measured(pass: &MeasuredPass) -> Timing {
    Timing { delay: pass.delay, length: pass.held_up + pass.gap + pass.length() }
}

fn timeline(
    schedule: &Schedule,
    dependencies: &Dependencies,
    passes: &[MeasuredPass],
) -> Result<Timeline, Refusal> {
    let mut rows = vec![Vec::new(); schedule.ranks() as usize];
    let ends = dependencies.ends(|cell| as_measured(&passes[cell]));
    for ((&(at, cell), pass), end) in dependencies.cells.iter().zip(passes).zip(ends) {
        rows[at.rank.index()].push((cell, time(end - pass.length()), time(end)));
    }
    Timeline::measured(&rows, schedule.microbatches()).map_err(|error| order::refuse(&error.into()))
}

fn unrelated([one, other]: [&str; 2], clock: Clock) -> Refusal {
    let message = format!(
        "{one} and {other} are not neighbours in one run: each uses a result before the other has computed it, \
         however their clocks are shifted"
    );
    let help = match clock {
        Clock::Spans => "give the ranks that pass activations to each other the same replica number",
        _ => "give the traces of one profile; for ScheduleGPipe with data parallelism, add --pp",
    };
    Refusal::new(message).help(help.to_owned())
}

fn shift_warning(pipelines: &[Pipeline], recovered: &[Recovered], step_ms: f64) -> Option<Finding> {
    let shifts =
        pipelines.iter().zip(recovered).map(|(pipeline, it)| (&pipeline.lanes[it.shift.0], it.shift.1));
    let (lane, shift) = largest(shifts).filter(|&(_, shift)| shift > NEGLIGIBLE_SHIFT * step_ms)?;
    let message = format!(
        "the ranks' clocks contradict the order of the actions; that of {} was shifted by {} ms",
        lane.name,
        figure(shift)
    );
    let mut finding = Finding::new(&TRACE, Severity::Warning, message);
    finding.note("the delay between ranks is then uncertain; if the ranks share a clock, the files are of different runs");
    Some(finding)
}
