//! The rules of a launcher that runs once on each node, starts that node's processes and meets the other nodes.

use pipeplan_diagnostics::Role;
use pipeplan_diagnostics::words::count;
use pipeplan_job::Edit;

use super::gpus::{Started, check_total};
use super::launcher::Command;
use super::report::Report;
use super::rules::{ALLOCATION, NODE_RANK, ONCE_PER_NODE, RENDEZVOUS, UNUSED_NODES};
use super::setting::{Count, Known, Setting, known};
use super::site::{Copies, Site, Step};

pub(super) struct Agent<'a> {
    pub(super) command: &'a Command,
    /// The processes on this node.
    pub(super) each: Known,
    /// The edit that makes them so many.
    pub(super) change_each: &'a dyn Fn(u64) -> Option<Edit>,
    /// The GPUs that the script lets it use.
    pub(super) devices: Option<Known>,
    /// The fewest nodes with which it starts, and the most that it takes.
    pub(super) nodes: Known,
    pub(super) most_nodes: Option<u64>,
    /// Its rank among them, unless the rendezvous gives the ranks or that is not known.
    pub(super) rank: Option<Setting>,
    /// Where they meet.
    pub(super) address: Option<Setting>,
    /// The edits after which the rendezvous gives the ranks.
    pub(super) dynamic_ranks: Vec<Edit>,
    /// Why it does not give them, where it seems to.
    pub(super) rank_note: Option<String>,
}

impl Agent<'_> {
    pub(super) fn check(&self, site: &mut Site, report: &mut Report<'_>) {
        let step = if let Copies::Step(step) = &site.copies { Some(step.as_ref()) } else { None };
        let is_crowded = step.is_some_and(|step| self.shares_a_node(step, report));
        let lacks_gpus = self.each.as_ref().is_ok_and(|each| {
            let started = Started { by: self.command.title(), each, change: self.change_each };
            started.exceeds(known(&self.devices), site, report)
        });
        if let (false, Ok(nodes)) = (is_crowded, &self.nodes) {
            let held = site.allocation.as_ref().and_then(|job| known(&job.nodes));
            let lacks_nodes = match (&site.copies, step) {
                (Copies::Batch, _) => self.waits_in_batch_script(nodes, held, report),
                (_, Some(step)) => self.waits_in_step(nodes, held, step, report),
                _ => false,
            };
            if !lacks_nodes {
                self.check_ranks(nodes, step, report);
                self.check_address(nodes, step, report);
            }
            if let (false, Ok(each)) = (lacks_gpus || lacks_nodes || !self.command.is_alone, &self.each) {
                check_total(self.command.title(), &each.times(nodes.value), site, report);
            }
        }
        site.copies = Copies::Unknown;
    }

    fn shares_a_node(&self, step: &Step, report: &mut Report<'_>) -> bool {
        // A list of devices that is not known may differ from task to task.
        let may_be_bound = step.binds_gpus || matches!(self.devices, Some(Err(_)));
        let Some(tasks) = step.on_a_node.as_ref().filter(|tasks| tasks.value > 1 && !may_be_bound) else {
            return false;
        };
        let (by, title, copies) = (step.by, self.command.title(), tasks.value);
        let message =
            format!("{by} starts {title} {copies} times on a node, and each copy uses the same GPUs");
        let labels = [
            (&tasks.from, &*format!("{copies} tasks on a node")),
            (&self.command.name(), "starts a node's processes itself"),
        ];
        let finding = report.error(&ONCE_PER_NODE, message, &labels);
        finding.notes.extend(step.note.clone());
        finding.note(format!("{title} needs one task on each node, as with --ntasks-per-node=1"));
        let one_each = tasks.change(1).or_else(|| {
            let (all, nodes) = (step.tasks.as_ref().ok()?, step.nodes.as_ref()?);
            all.change(nodes.value)
        });
        // A count that the script takes from Slurm's variable would fall with it.
        let follows =
            |each: &&Count| each.from.value.assigned().is_some_and(|at| Some(at) == tasks.from.value.span());
        let kept = self.each.as_ref().ok().filter(follows).and_then(|each| (self.change_each)(each.value));
        if let Some(one_each) = one_each {
            finding.fix([one_each].into_iter().chain(kept), "");
        }
        true
    }

    fn lacks_nodes(&self, nodes: &Count, held: &Count, report: &mut Report<'_>) {
        let (wanted, has) = (count(nodes.value, "node"), count(held.value, "node"));
        let message =
            format!("{} waits for {wanted}, but the job asks Slurm for {has}", self.command.title());
        report
            .error(&ALLOCATION, message, &[(&nodes.from, ""), (&held.from, "")])
            .note(format!(
                "if you submit it with `sbatch --nodes {0}`, give --env SLURM_NNODES={0}",
                nodes.value
            ))
            .fix(held.change(nodes.value), "")
            .fix(nodes.change(held.value), "");
    }

    fn waits_in_batch_script(&self, nodes: &Count, held: Option<&Count>, report: &mut Report<'_>) -> bool {
        let (title, is_alone) = (self.command.title(), self.command.is_alone);
        // Each node may be a job of its own, which is told its rank.
        let is_one_of_several = held.is_none_or(|held| held.value == 1)
            && self.rank.as_ref().is_some_and(|rank| rank.value.known() != Some("0"));
        match held {
            _ if is_one_of_several => return false,
            Some(held) if held.value < nodes.value => self.lacks_nodes(nodes, held, report),
            _ if nodes.value > 1 && is_alone => {
                let message = format!(
                    "{title} waits for {} nodes, but only the first runs the batch script",
                    nodes.value
                );
                report
                    .error(
                        &ONCE_PER_NODE,
                        message,
                        &[(&self.command.name(), "starts on one node"), (&nodes.from, "")],
                    )
                    .note("put `srun` before it, with one task on each node");
            }
            Some(held) if held.value > 1 && is_alone => {
                let message = format!("{title} uses 1 of the job's {} nodes", held.value);
                report.warning(&UNUSED_NODES, message, &[(&nodes.from, "one node"), (&held.from, "")]);
                return false;
            }
            _ => return false,
        }
        true
    }

    fn waits_in_step(
        &self,
        nodes: &Count,
        held: Option<&Count>,
        step: &Step,
        report: &mut Report<'_>,
    ) -> bool {
        let (Ok(tasks), title, by) = (&step.tasks, self.command.title(), step.by) else { return false };
        let most = self.most_nodes.unwrap_or(nodes.value);
        let labels = [(&nodes.from, ""), (&tasks.from, &*count(tasks.value, "task"))];
        let is_ranked_by_slurm =
            self.rank.as_ref().is_some_and(|rank| rank.value.as_str().contains("SLURM_"));
        match held {
            Some(held) if tasks.value < nodes.value && held.value < nodes.value => {
                self.lacks_nodes(nodes, held, report)
            }
            _ if tasks.value < nodes.value && self.command.is_alone => {
                let message =
                    format!("{title} waits for {} nodes, but {by} starts it on {}", nodes.value, tasks.value);
                report.error(&ONCE_PER_NODE, message, &labels).fix(tasks.change(nodes.value), "");
            }
            _ if tasks.value > most && is_ranked_by_slurm => {
                let message = format!(
                    "{by} gives {title} ranks up to {}, but it expects {}",
                    tasks.value - 1,
                    count(most, "node")
                );
                report.error(&NODE_RANK, message, &labels).fix(nodes.change(tasks.value), "");
            }
            _ if tasks.value > most => {
                let message = match most {
                    1 => format!(
                        "{by} starts {title} {} times, and each copy is a job of its own",
                        tasks.value
                    ),
                    _ => format!("{title} uses {most} of the {} nodes on which {by} starts it", tasks.value),
                };
                report.warning(&UNUSED_NODES, message, &labels).fix(nodes.change(tasks.value), "");
                return false;
            }
            _ => return false,
        }
        true
    }

    fn check_ranks(&self, nodes: &Count, step: Option<&Step>, report: &mut Report<'_>) {
        let Some(rank) = &self.rank else { return };
        let (title, most) = (self.command.title(), self.most_nodes.unwrap_or(nodes.value));
        if let Some(number) = rank.value.number::<i64>().filter(|&rank| !(0..most).contains(&(rank as u64))) {
            let ranks =
                if most == 1 { "only the rank 0".to_owned() } else { format!("the ranks 0 to {}", most - 1) };
            let message = format!(
                "{title} is given the node rank {number}, but a job of {} has {ranks}",
                count(most, "node")
            );
            report
                .error(&NODE_RANK, message, &[(rank, ""), (&nodes.from, "")])
                .fix([rank.set(most - 1)], "on the last node");
            return;
        }
        let Some(step) = step.filter(|step| most > 1 && is_on_several(step)) else { return };
        // An unknown that is among srun's own words was expanded once, for all tasks.
        let is_early = || {
            rank.value.is_hole()
                && step.command.iter().any(|word| {
                    word.span() == rank.value.span()
                        || word
                            .span()
                            .zip(rank.flag.span())
                            .is_some_and(|(word, flag)| word.start == flag.start)
                })
        };
        let shown = match rank.value.known() {
            Some(number) => format!("the rank {number}"),
            None if is_early() => "the same rank".to_owned(),
            None => return,
        };
        let is_default = rank.role == Role::Launcher && rank.flag.as_str().is_empty();
        let label =
            if is_default { format!("has no {}", rank.key) } else { "the same on every node".to_owned() };
        let message = format!("every node's {title} has {shown}, so the job waits for the other ranks");
        report
            .error(&NODE_RANK, message, &[(rank, &label), (&nodes.from, "")])
            .note(format!(
                "each task must expand its own rank: `srun bash -c '... {} $SLURM_NODEID ...'`",
                flag_of(rank)
            ))
            .fix(self.dynamic_ranks.clone(), "which numbers the nodes itself")
            .notes
            .extend(self.rank_note.clone());
    }

    fn check_address(&self, nodes: &Count, step: Option<&Step>, report: &mut Report<'_>) {
        let Some(address) = self.address.as_ref().filter(|_| nodes.value > 1) else { return };
        let host = address.value.as_str().split(':').next().unwrap_or_default();
        if !is_loopback(host) || address.value.doubt().is_some() {
            return;
        }
        let is_default = address.role == Role::Launcher && address.flag.as_str().is_empty();
        let label = if is_default { format!("has no {}", address.key) } else { String::new() };
        let message =
            format!("each of the {} nodes looks for the others at {host}, which is itself", nodes.value);
        let finding = match step.and_then(|step| step.nodes.as_ref()).is_some_and(|nodes| nodes.value > 1) {
            true => report.error(&RENDEZVOUS, message, &[(address, &label)]),
            // Started by hand, the copies may share a machine, or get the address from their cluster.
            false if !is_default && step.is_none() => report.warning(&RENDEZVOUS, message, &[(address, "")]),
            false => return,
        };
        finding.note(format!("give {} the name of the first node", address.key));
    }
}

pub(super) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.starts_with("127.")
}

fn is_on_several(step: &Step) -> bool {
    step.tasks.as_ref().ok().or(step.nodes.as_ref()).is_none_or(|count| count.value > 1)
}

/// The option that overrides a rank, wherever that is written.
fn flag_of(rank: &Setting) -> String {
    format!("--{}", rank.key.trim_start_matches('-').trim_start_matches("PET_").to_lowercase())
}
