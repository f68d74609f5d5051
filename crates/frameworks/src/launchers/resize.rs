//! The edits after which a job's launchers start another number of processes.

use pipeplan_diagnostics::{Entry, Role};
use pipeplan_job::Edit;

use super::gpus::FULL_NODE;
use crate::Documents;

/// The options, variables and keys that count nodes, those that count on each node, and those that count in all.
const NODES: [&str; 6] = ["nodes", "N", "nnodes", "num_nodes", "num_machines", "PET_NNODES"];
const ON_EACH: [&str; 10] = [
    "nproc_per_node",
    "num_gpus",
    "ntasks_per_node",
    "tasks_per_node",
    "gpus_per_node",
    "gres",
    "npernode",
    "ppn",
    "NGPU",
    "PET_NPROC_PER_NODE",
];
const IN_ALL: [&str; 7] = ["ntasks", "n", "np", "gpus", "G", "num_processes", "WORLD_SIZE"];
/// A job on one node can take more only if it has one of these, by which they find each other.
const MEETING: [&str; 6] = ["nodes", "N", "node_rank", "rdzv_endpoint", "main_process_ip", "hostfile"];

fn name(entry: &Entry) -> String {
    entry.key.rsplit(' ').next().unwrap_or_default().trim_start_matches('-').replace('-', "_")
}

/// A count with what precedes it, as in `gpu:h100:8`.
fn count(entry: &Entry) -> Option<(String, u64)> {
    let text = entry.value.to_string();
    let kind = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let count = text[kind.len()..].parse().ok()?;
    (kind.is_empty() || kind.ends_with(':')).then(|| (kind.to_owned(), count))
}

/// The edits that take the job from `now` GPUs to `wanted`. A node keeps its share where the job has several.
pub fn resized(docs: &Documents, now: u64, wanted: u64, gpus_per_node: Option<u64>) -> Option<Vec<Edit>> {
    let others = docs.documents().iter().filter(|held| matches!(held.role, Role::Env | Role::File { .. }));
    let documents = docs.launcher_options().into_iter().chain(others);
    let entries: Vec<_> =
        documents.flat_map(|document| document.entries.iter().map(|entry| (document.role, entry))).collect();
    let named = |names: &[&str], entry: &Entry| names.contains(&name(entry).as_str());
    let node_counts = entries.iter().filter(|(_, entry)| named(&NODES, entry));
    let nodes = node_counts.filter_map(|(_, entry)| Some(count(entry)?.1)).next_back().unwrap_or(1);
    let each = now.checked_div(nodes)?;
    let new_each = if nodes > 1 { each } else { gpus_per_node.unwrap_or(FULL_NODE) }.min(wanted);
    let new_nodes = wanted.checked_div(new_each).filter(|_| wanted.is_multiple_of(new_each))?;
    if nodes == 1 && new_nodes > 1 && !entries.iter().any(|(_, entry)| named(&MEETING, entry)) {
        return None;
    }
    let edit = |&(role, entry): &(Role, &Entry)| {
        let (kind, held) = count(entry)?;
        let new = match held {
            _ if held == nodes && named(&NODES, entry) => new_nodes,
            _ if held == each && named(&ON_EACH, entry) => new_each,
            _ if held == now && named(&IN_ALL, entry) => wanted,
            // srun starts one launcher on each node.
            _ if held == nodes && named(&IN_ALL, entry) => new_nodes,
            _ => held,
        };
        (new != held).then(|| match kind.as_str() {
            "" => Edit::set(role, &entry.key, new),
            kind => Edit::set(role, &entry.key, format!("{kind}{new}")),
        })
    };
    Some(entries.iter().filter_map(edit).collect())
}
