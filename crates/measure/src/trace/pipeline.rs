//! Sorts traces into pipelines, each in the order of its ranks, and names what is missing.

use std::collections::{BTreeMap, BTreeSet};

use pipeplan_core::{Action, Cell, Stage};
use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::{count, list};

use super::rank::RankTrace;
use crate::files::iteration;

const ONE_FILE_EACH: &str = "give one trace for each pipeline rank; every rank has to call `export_chrome_trace` with a file name of its own";

/// Sorts the traces by rank, and joins those that a rank wrote into torchtitan's folders after different steps.
pub(super) fn one_for_each_rank(mut traces: Vec<RankTrace<'_>>) -> Result<Vec<RankTrace<'_>>, Refusal> {
    let written = |trace: &RankTrace<'_>| trace.path.parent().and_then(iteration);
    traces.sort_by_cached_key(|trace| {
        (trace.header.distributed.rank, written(trace), stages(trace).first().copied())
    });
    traces.dedup_by(|later, held| {
        let continues = later.header.distributed.rank.is_some()
            && later.header.distributed == held.header.distributed
            && written(held).is_some_and(|step| Some(step) < written(later));
        if continues && later.lane.cells == held.lane.cells {
            held.lane.steps.append(&mut later.lane.steps);
            held.lane.calls.append(&mut later.lane.calls);
            (held.path, held.other_steps) = (later.path, held.other_steps + later.other_steps);
        } else if continues {
            held.other_steps += later.lane.steps.len() + later.other_steps;
        }
        continues
    });
    check_one_run(&traces)?;
    Ok(traces)
}

/// Every whole pipeline among traces that are sorted by rank.
pub(super) fn pipelines(
    traces: Vec<RankTrace<'_>>,
    pp: Option<u32>,
) -> Result<Vec<Vec<RankTrace<'_>>>, Refusal> {
    let world = world(&traces);
    let names_stages = traces.iter().all(|trace| trace.names_stages);
    Ok(pair_up(if names_stages { by_stages(traces, pp)? } else { by_position(traces, pp)? }, world))
}

/// For each pipeline rank, the traces of the processes that run it, by rank.
type Peers<'p> = Vec<Vec<RankTrace<'p>>>;

/// In a device mesh, the ranks of one pipeline lie at the same distance from the first of their peers.
fn pair_up(peers: Peers<'_>, world: u32) -> Vec<Vec<RankTrace<'_>>> {
    let (pp, rank) = (peers.len(), |trace: &RankTrace<'_>| trace.header.distributed.rank);
    let stride = world / pp as u32;
    // Where pp is the mesh's outer dimension, that first rank is known even if its trace is absent.
    let is_outer = (0..).zip(&peers).all(|(place, traces)| {
        traces.iter().all(|trace| rank(trace).and_then(|rank| rank.checked_div(stride)) == Some(place))
    });
    let are_whole = peers.iter().all(|traces| traces.len() == peers[0].len());
    let mut pipelines = BTreeMap::<u32, Vec<RankTrace<'_>>>::new();
    let distances = |place: u32, traces: &[RankTrace<'_>]| -> Vec<u32> {
        let first = if is_outer { Some(place * stride) } else { rank(&traces[0]) };
        let distance = |(index, trace)| rank(trace).zip(first).map_or(index, |(rank, first)| rank - first);
        (0..).zip(traces).map(distance).collect()
    };
    let mut keys: Vec<Vec<u32>> = (0..).zip(&peers).map(|(place, traces)| distances(place, traces)).collect();
    let is_shared = |key: &u32| keys.iter().all(|keys| keys.binary_search(key).is_ok());
    if !keys[0].iter().any(is_shared) || are_whole && !is_outer {
        keys = peers.iter().map(|traces| (0..traces.len() as u32).collect()).collect();
    }
    for (key, trace) in keys.into_iter().flatten().zip(peers.into_iter().flatten()) {
        pipelines.entry(key).or_default().push(trace);
    }
    pipelines.into_values().filter(|traces| traces.len() == pp).collect()
}

fn stages(trace: &RankTrace<'_>) -> BTreeSet<Stage> {
    trace.lane.cells.iter().flat_map(|cell| cell.actions()).map(|action| action.stage).collect()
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

fn by_stages(traces: Vec<RankTrace<'_>>, pp: Option<u32>) -> Result<Peers<'_>, Refusal> {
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
    let (mut places, mut peers) = (BTreeMap::new(), Peers::new());
    for trace in traces {
        // A bidirectional schedule has the same stages on two ranks, which start on different ones.
        let place = *places.entry((stages(&trace), trace.lane.cells[0].first().stage)).or_insert(peers.len());
        peers.resize_with(places.len(), Vec::new);
        peers[place].push(trace);
    }
    Ok(peers)
}

/// `Forward 3` does not name its stage, so a rank's stage is its place among the ranks.
fn by_position(traces: Vec<RankTrace<'_>>, pp: Option<u32>) -> Result<Peers<'_>, Refusal> {
    let (given, world) = (traces.len() as u32, world(&traces));
    let pp = match pp {
        Some(pp) if pp == given || given == world && world.is_multiple_of(pp) => pp,
        _ if given == world => given,
        _ => return Err(incomplete(&traces)),
    };
    let mut peers = Peers::from_iter((0..pp).map(|_| Vec::new()));
    for (index, mut trace) in (0..).zip(traces) {
        let stage = Stage(index / (given / pp));
        trace.lane.cells.iter_mut().for_each(|cell| *cell = Cell::Single(Action { stage, ..cell.first() }));
        peers[stage.index()].push(trace);
    }
    Ok(peers)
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

/// The most ranks or stages that a message names.
pub(super) const NAMED: usize = 8;
