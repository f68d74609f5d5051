//! The executor against the textbook way: a petgraph `DiGraph`, a topological sort and a longest path.

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use pipeplan_core::{Action, CostSpec, Executor, Kind, Rank, Shape, Stage, Time};

use crate::executor::{self, generate};
use crate::suite::{Suite, Target};

pub(crate) fn bench(suite: &mut Suite) {
    let shape = Shape::new(64, 1024);
    assert_eq!(longest_path(shape), executor::step_time(&mut Executor::new(), "1f1b", shape));
    let theirs = suite.time("petgraph", "longest-path", || longest_path(shape));
    let ours = executor::time(suite, "petgraph", "1f1b", shape);
    let what = "A petgraph `DiGraph` and its longest path, `1f1b`, pp 64 x 1024";
    suite.ratio(what, theirs, ours, "x pipeplan's time", Target::AtLeast(10.0));
}

/// Nodes are numbered by arithmetic and nothing is validated, so that the graph is as cheap as it can be.
fn longest_path(shape: Shape) -> Time {
    let schedule = generate("1f1b", shape);
    let costs = CostSpec::default().resolve(&schedule).unwrap();
    let node = |Action { stage, kind, microbatch }| {
        let work = stage.index() * shape.microbatches as usize + microbatch.index();
        NodeIndex::new(2 * work + usize::from(kind == Kind::Backward))
    };
    let actions = schedule.action_count() as usize;
    let mut graph = DiGraph::<u64, ()>::with_capacity(actions, 2 * actions);
    for _ in 0..actions {
        graph.add_node(0);
    }
    for (rank, costs) in (0..).zip(&costs.stages) {
        let mut before = None;
        for action in schedule.actions(Rank(rank)) {
            let (time, source) = match action.kind {
                Kind::Forward => (costs.forward, rank.checked_sub(1)),
                _ => (costs.backward, Some(rank + 1).filter(|&next| next < shape.ranks)),
            };
            graph[node(action)] = time.0;
            let source = source.map(|stage| Action { stage: Stage(stage), ..action });
            for input in before.replace(action).into_iter().chain(source) {
                graph.add_edge(node(input), node(action), ());
            }
        }
    }
    let (mut starts, mut step) = (vec![0; actions], 0);
    for node in toposort(&graph, None).unwrap() {
        let end = starts[node.index()] + graph[node];
        graph.neighbors(node).for_each(|next| starts[next.index()] = end.max(starts[next.index()]));
        step = end.max(step);
    }
    Time(step)
}
