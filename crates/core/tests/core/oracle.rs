//! A second opinion that shares no code with the executor: hash maps, a `DiGraph` and its longest paths.

use std::collections::HashMap;

use petgraph::Incoming;
use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use pipeplan_core::Kind::{Backward, Forward, Input, Recompute, Weight};
use pipeplan_core::{Action, Cell, Costs, MicroBatch, Scale, Stage, Time};

use crate::random::Case;

/// What `action` needs, as far as a schedule has it.
pub(crate) fn needs(action: Action) -> Vec<Action> {
    let on =
        |step, kind| Some(Action { stage: Stage(action.stage.0.checked_add_signed(step)?), kind, ..action });
    let needs = match action.kind {
        Forward => vec![on(-1, Forward)],
        Recompute => vec![on(0, Forward)],
        Weight => vec![on(0, Input)],
        _ => vec![on(0, Forward), on(0, Recompute), on(1, Backward), on(1, Input)],
    };
    needs.into_iter().flatten().collect()
}

type Homes = HashMap<Action, (usize, NodeIndex)>;

/// The start and end of every cell in picoseconds, row by row, or `None` if the schedule cannot run.
pub(crate) fn times(case: &Case) -> Option<Vec<Vec<(u64, u64)>>> {
    let mut graph = DiGraph::<Cell, u64>::new();
    let nodes: Vec<Vec<_>> =
        case.rows.iter().map(|row| row.iter().map(|&cell| graph.add_node(cell)).collect()).collect();
    let mut homes = Homes::new();
    for (rank, row) in nodes.iter().enumerate() {
        for pair in row.windows(2) {
            graph.add_edge(pair[0], pair[1], 0);
        }
        homes.extend(
            row.iter().flat_map(|&node| graph[node].actions().map(move |action| (action, (rank, node)))),
        );
    }
    if !is_whole(case, &homes) {
        return None;
    }
    for (action, &(rank, node)) in &homes {
        for needed in needs(*action) {
            let Some(&(from, source)) = homes.get(&needed) else { continue };
            let comm = case.costs.stages[needed.stage.min(action.stage).index()].comm;
            graph.add_edge(source, node, if from == rank { 0 } else { comm.0 });
        }
    }
    let mut times = vec![(0, 0); graph.node_count()];
    for node in toposort(&graph, None).ok()? {
        let arrivals =
            graph.edges_directed(node, Incoming).map(|edge| times[edge.source().index()].1 + edge.weight());
        let start = arrivals.max().unwrap_or(0);
        times[node.index()] = (start, start + duration(case, &homes, graph[node]));
    }
    Some(nodes.iter().map(|row| row.iter().map(|node| times[node.index()]).collect()).collect())
}

/// Whether each stage does all of its work on each micro-batch once and on one rank, and there is nothing else.
fn is_whole(case: &Case, homes: &Homes) -> bool {
    let trains = case.actions().any(|action| action.kind != Forward);
    let stages = case.actions().map(|action| action.stage.0 + 1).max().unwrap_or(0);
    let mut counted = 0;
    for (stage, microbatch) in (0..stages).flat_map(|stage| (0..case.microbatches).map(move |id| (stage, id)))
    {
        let found = [Forward, Backward, Input, Weight, Recompute].map(|kind| {
            homes.get(&Action::new(Stage(stage), kind, MicroBatch(microbatch))).map(|home| home.0)
        });
        let complete = match found {
            [Some(_), None, None, None, None] => !trains,
            [Some(_), Some(_), None, None, _] | [Some(_), None, Some(_), Some(_), _] => true,
            _ => false,
        };
        if !complete || found.iter().flatten().any(|&rank| Some(rank) != found[0]) {
            return false;
        }
        counted += found.iter().flatten().count();
    }
    counted == case.actions().count() && case.rows.iter().all(|row| !row.is_empty())
}

fn duration(case: &Case, homes: &Homes, cell: Cell) -> u64 {
    let costs = |action: Action| case.costs.stages[action.stage.index()];
    let alone = |action: Action, scale: Scale| {
        let stage = costs(action);
        let sized = |whole: u64, attention: Time| {
            (whole - attention.0) as f64 * scale.time + attention.0 as f64 * scale.attention
        };
        let forward = sized(stage.forward.0, stage.attention[0]);
        let input = sized(stage.backward.0 - stage.weight.0, stage.attention[1]);
        let (weight, again) = (sized(stage.weight.0, Time::ZERO), forward * stage.recompute);
        let inside = if homes.contains_key(&action.with_kind(Recompute)) { 0.0 } else { again };
        match action.kind {
            Forward => forward,
            Recompute => again,
            Backward => input + weight + inside,
            Input => input + inside,
            _ => weight,
        }
    };
    let stated: f64 = cell.actions().map(|action| alone(action, Scale::ONE)).sum();
    let share = match cell.actions().map(|action| costs(action).overlap).collect::<Vec<_>>()[..] {
        [Some(first), Some(second)] => ((first.0 + second.0) as f64 / 2.0 / stated).min(1.0),
        _ => 1.0,
    };
    let slowness = case.costs.rank_scale.get(homes[&cell.first()].0).unwrap_or(&1.0);
    let sum: f64 = cell.actions().map(|action| alone(action, case.costs.scale(action.microbatch))).sum();
    (sum * slowness * share).round() as u64
}

/// The most activations that a row holds, in micro-batches through one stage.
pub(crate) fn peak_activations(row: &[Cell], costs: &Costs) -> f64 {
    let (mut held, mut peak) = (0.0, 0.0_f64);
    for cell in row {
        let size = |kind| {
            let actions = cell.actions().filter(|action| action.kind == kind);
            actions.map(|action| costs.scale(action.microbatch).activations).sum::<f64>()
        };
        held += size(Forward);
        peak = peak.max(held);
        held -=
            size(Backward) + size(Input) * (1.0 - costs.weight_memory) + size(Weight) * costs.weight_memory;
    }
    peak
}
