//! Picks the traces that make up one pipeline, in the order of its ranks, and names what is missing.

use std::collections::BTreeSet;

use pipeplan_core::{Action, Cell, Stage};
use pipeplan_job::Refusal;
use pipeplan_job::words::{count, list};

use super::rank::RankTrace;

/// The most missing ranks or stages that a message names.
const NAMED: usize = 8;

const ONE_FILE_EACH: &str = "give one trace for each pipeline rank; every rank has to call `export_chrome_trace` with a file name of its own";

/// `pp` is the number of pipeline ranks, where the user states it.
pub(super) fn pick(mut traces: Vec<RankTrace<'_>>, pp: Option<u32>) -> Result<Vec<RankTrace<'_>>, Refusal> {
    traces.sort_by_key(|trace| (trace.header.distributed.rank, stages(trace).first().copied()));
    check_one_run(&traces)?;
    if traces.iter().all(|trace| trace.names_stages) {
        by_stages(traces, pp)
    } else {
        by_position(traces, pp)
    }
}

fn stages(trace: &RankTrace<'_>) -> BTreeSet<Stage> {
    trace.cells.iter().flat_map(|cell| cell.actions()).map(|action| action.stage).collect()
}

fn check_one_run(traces: &[RankTrace<'_>]) -> Result<(), Refusal> {
    for pair in traces.windows(2) {
        let (first, second) = (&pair[0], &pair[1]);
        let (one, other) = (&first.header.distributed, &second.header.distributed);
        let problem = match one.rank {
            Some(rank) if one.rank == other.rank => format!("are both traces of rank {rank}"),
            _ if one.world_size != other.world_size => "come from jobs of different sizes".to_owned(),
            _ if first.names_stages != second.names_stages => "come from different schedules".to_owned(),
            _ => continue,
        };
        let message = format!("{} and {} {problem}", first.path.display(), second.path.display());
        return Err(Refusal::new(message)
            .help("give one trace for each rank, all from one profile of one run".to_owned()));
    }
    Ok(())
}

/// Of the ranks that run the same stages, the lowest stays. Those lie in one pipeline.
fn by_stages(traces: Vec<RankTrace<'_>>, pp: Option<u32>) -> Result<Vec<RankTrace<'_>>, Refusal> {
    let held: BTreeSet<Stage> = traces.iter().flat_map(stages).collect();
    let last = traces
        .iter()
        .filter_map(|trace| trace.highest_peer)
        .chain(held.last().copied())
        .max()
        .unwrap_or_default();
    let absent: Vec<u32> = (0..=last.0).filter(|&stage| !held.contains(&Stage(stage))).take(NAMED).collect();
    if !absent.is_empty() {
        let stages = format!("none of these runs stage {}", list(absent, "or"));
        return Err(
            Refusal::new(format!("{}: {stages}", missing_ranks(&traces))).help(ONE_FILE_EACH.to_owned())
        );
    }
    // Only the label of a transfer shows that no stage follows the last one here.
    if pp.is_none()
        && traces.iter().all(|trace| trace.highest_peer.is_none())
        && (traces.len() as u32) < world(&traces)
    {
        return Err(incomplete(&traces));
    }
    let mut seen = BTreeSet::new();
    Ok(traces.into_iter().filter(|trace| seen.insert(stages(trace))).collect())
}

/// `Forward 3` does not name its stage, so a rank's stage is its place among the ranks.
fn by_position(mut traces: Vec<RankTrace<'_>>, pp: Option<u32>) -> Result<Vec<RankTrace<'_>>, Refusal> {
    let (given, world) = (traces.len() as u32, world(&traces));
    match pp {
        Some(pp) if pp == given => {}
        Some(pp) if given == world && world.is_multiple_of(pp) => {
            traces = traces.into_iter().step_by((world / pp) as usize).collect()
        }
        _ if given == world => {}
        _ => return Err(incomplete(&traces)),
    }
    for (stage, trace) in (0..).zip(&mut traces) {
        trace
            .cells
            .iter_mut()
            .for_each(|cell| *cell = Cell::Single(Action { stage: Stage(stage), ..cell.first() }));
    }
    Ok(traces)
}

/// The number of ranks in the job.
pub(super) fn world(traces: &[RankTrace<'_>]) -> u32 {
    traces.iter().find_map(|trace| trace.header.distributed.world_size).unwrap_or(traces.len() as u32)
}

fn incomplete(traces: &[RankTrace<'_>]) -> Refusal {
    let (given, world) = (traces.len() as u32, world(traces));
    let whole =
        format!("if these are one whole pipeline of a job with data or tensor parallelism, add --pp {given}");
    Refusal::new(format!("{}: the job had {}", missing_ranks(traces), count(world.into(), "rank")))
        .help(ONE_FILE_EACH.to_owned())
        .help((given > 1 && world.is_multiple_of(given)).then_some(whole))
}

fn missing_ranks(traces: &[RankTrace<'_>]) -> String {
    let present: BTreeSet<u32> = traces.iter().filter_map(|trace| trace.header.distributed.rank).collect();
    let known = if present.is_empty() { 0 } else { world(traces) };
    let absent: Vec<u32> = (0..known).filter(|rank| !present.contains(rank)).take(NAMED + 1).collect();
    match absent.as_slice() {
        [rank] => format!("the trace of rank {rank} is missing"),
        ranks if (2..=NAMED).contains(&ranks.len()) => {
            format!("the traces of ranks {} are missing", list(ranks, "and"))
        }
        _ => "the trace of a pipeline rank is missing".to_owned(),
    }
}
