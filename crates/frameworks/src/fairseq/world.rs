//! How fairseq turns GPUs into pipelines. `fairseq-generate` starts one process, and skips all of this.

use std::collections::BTreeSet;

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::numbers::{nearest_multiples, product};
use pipeplan_job::{Edit, Key, Known, MAX_COUNT, Origin, Proposal, Setting};

use super::about::MAIN;
use super::command::{Command, Verb};
use super::devices;
use super::partitions::distinct;
use crate::{Reporter, Review};

const WORLD: &str = "--distributed-world-size";

static GPUS_PER_NODE: Rule = Rule::new("gpus-per-node");
static WORLD_DIVISIBLE: Rule = Rule::new("fairseq-world-divisible");
static WORLD_VISIBLE: Rule = Rule::new("world-visible");
static SLURM_TASKS: Rule = Rule::new("slurm-tasks");

/// Checks the world size, and leaves the degrees in the facts.
pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    let ranks = match command.piped {
        true => command.partitions().map(|partitions| distinct(&partitions).len() as u64),
        false => Ok(1),
    };
    let pipelines = if command.verb == Verb::Generate { Ok(1) } else { count_pipelines(review, command) };
    let ranks = ranks.map(|ranks| Setting::derived("pipeline devices", ranks));
    review.job.pp.fill(&ranks);
    let gpus = review.job.pp.need().and_then(|pp| Ok(product([pp.value, pipelines.clone()?])));
    review.job.gpus.set(&gpus.map(|gpus| Setting::derived("GPUs in use", gpus)));
    review.job.dp.fill(&pipelines.map(|pipelines| Setting::derived("pipelines", pipelines)));
}

/// The ids that fairseq counts as one pipeline's, with any that fairscale drops.
fn counted_devices(command: &Command) -> Result<Setting<BTreeSet<i64>>, Missing> {
    let pipes = if command.whole.devices.is_absent() {
        &command.halves[..]
    } else {
        std::slice::from_ref(&command.whole)
    };
    let lists: Result<Vec<_>, _> = pipes.iter().map(|pipe| pipe.devices.need()).collect();
    let ids: BTreeSet<_> = lists?.concat().into_iter().collect();
    (!ids.is_empty())
        .then(|| Setting { value: ids, origin: pipes[0].devices.origin.clone() })
        .ok_or_else(Missing::after_error)
}

fn count_pipelines(review: &mut Review<'_>, command: &Command) -> Result<u64, Missing> {
    let (docs, release) = (review.docs, review.release());
    let has = |flag| docs.has(Role::Args, flag);
    let ids =
        if command.piped { counted_devices(command) } else { Ok(Setting::derived("devices", [0].into())) };
    let width = ids.as_ref().map(|ids| ids.with(ids.value.len() as u64)).map_err(Missing::from);
    let world = match review.read::<u64>(Role::Args, WORLD).optional() {
        Ok(Some(world)) => Ok(world.with(world.value.min(MAX_COUNT))),
        Ok(None) => command
            .visible
            .clone()
            .map(|visible| Setting { origin: Origin::default_of(Role::Args, WORLD), ..visible }),
        Err(missing) => Err(missing),
    };
    let per_process = has("--distributed-no-spawn");
    if has("--distributed-init-method") || has("--tpu") {
        return Ok(world?.value);
    }
    if command.piped {
        let exported =
            docs.entry(Role::Env, "CUDA_VISIBLE_DEVICES").and_then(|entry| entry.value.to::<String>());
        review
            .check(&GPUS_PER_NODE, |report| check_node(report, command, &ids.clone()?, exported.as_deref()));
    }
    if release >= MAIN && world.as_ref().is_ok_and(|world| world.value == 1) {
        return Ok(1);
    }
    let options = docs.entries(Role::Launcher).iter();
    if options.into_iter().any(|option| option.key.starts_with("--nproc")) || docs.has(Role::Env, "RANK") {
        // The launcher starts a process for each pipeline.
        let processes =
            docs.entry(Role::Implied, Key::Gpus.name()).and_then(|processes| processes.value.to());
        return processes.ok_or_else(|| Key::Dp.missing());
    }
    let slurm = |option, variable| {
        let places = [(Role::Launcher, option), (Role::Env, variable)].into_iter();
        places.filter_map(|(role, key)| Some((role, docs.entry(role, key)?))).find_map(|(role, entry)| {
            Some(Setting {
                value: entry.value.to::<u64>().filter(|&count| count > 0)?,
                origin: Origin::given(role, entry),
            })
        })
    };
    let nodes = slurm("--nodes", "SLURM_NNODES");
    if has("--distributed-port") || (release >= MAIN && nodes.is_some()) {
        let tasks = slurm("--ntasks-per-node", "SLURM_NTASKS_PER_NODE").or(slurm("--ntasks", "SLURM_NTASKS")
            .zip(nodes.clone())
            .map(|(tasks, nodes)| tasks.with(tasks.value / nodes.value)));
        if let Some(tasks) = tasks.filter(|tasks| command.piped && tasks.value > 1) {
            review.check(&SLURM_TASKS, |report| {
                check_tasks(report, &tasks, &command.visible.clone()?, &width.clone()?)
            });
        }
        let gpus = nodes
            .zip(command.visible.clone().ok())
            .map(|(nodes, visible)| product([nodes.value, visible.value]));
        return Ok(gpus.map_or_else(|| world.map(|world| world.value), Ok)? / width?.value);
    }
    if world.as_ref().is_ok_and(|world| world.origin.is_given()) {
        review.check(&WORLD_VISIBLE, |report| check_visible(report, &world.clone()?, &command.visible));
        if command.piped && !per_process {
            review
                .check(&WORLD_DIVISIBLE, |report| check_divisible(report, &world.clone()?, &width.clone()?));
        }
    }
    Ok(world?.value / if per_process { 1 } else { width?.value })
}

fn check_node(
    report: &mut Reporter<'_>,
    command: &Command,
    ids: &Setting<BTreeSet<i64>>,
    exported: Option<&str>,
) -> Result<(), Missing> {
    let (visible, width) = (command.visible.as_ref()?, ids.value.len() as u64);
    let (gpus, devices) = (count(visible.value, "visible GPU"), count(width, "device"));
    if !visible.value.is_multiple_of(width) {
        let finding = report.error(format!("a node's {gpus} cannot be split into pipelines of {devices}"));
        finding.at(&ids.origin, devices).at(&visible.origin, gpus).note("a pipeline cannot span nodes");
        let kept = (visible.value / width * width).min(1024) as usize;
        let names: Vec<_> = match exported {
            Some(names) => names.split(',').take(kept).map(str::to_owned).collect(),
            None => (0..kept).map(|id| id.to_string()).collect(),
        };
        finding.fix((kept > 0).then(|| Edit::set(Role::Env, "CUDA_VISIBLE_DEVICES", names.join(","))), "");
    } else if visible.value > width
        && ids.value.last().is_some_and(|&last| (width..visible.value).contains(&last.unsigned_abs()))
    {
        report
            .warning(format!(
                "each further pipeline of a node adds {width} to the device ids, so they should be 0 to {}",
                width - 1
            ))
            .at(&ids.origin, "")
            .fix_first_of([devices::renumber(command, exported)]);
    }
    Ok(())
}

fn check_tasks(
    report: &mut Reporter<'_>,
    tasks: &Setting<u64>,
    visible: &Setting<u64>,
    width: &Setting<u64>,
) -> Result<(), Missing> {
    let pipelines = visible.value / width.value;
    if tasks.value != pipelines && visible.value.is_multiple_of(width.value) {
        // A script sets Slurm's variable through this option.
        let edit = Edit::set(Role::Launcher, "--ntasks-per-node", pipelines);
        report
            .error(format!(
                "Slurm starts {} tasks on a node, whose {} GPUs make {}",
                tasks.value,
                visible.value,
                count(pipelines, "pipeline")
            ))
            .at(&tasks.origin, "")
            .at(&width.origin, count(width.value, "device"))
            .at(&visible.origin, count(visible.value, "GPU"))
            .fix([edit], "for one task a pipeline");
    }
    Ok(())
}

fn check_visible(
    report: &mut Reporter<'_>,
    world: &Setting<u64>,
    visible: &Known<u64>,
) -> Result<(), Missing> {
    if world.value > 1 && world.value > visible.as_ref()?.value {
        let visible = visible.as_ref()?;
        report
            .error(format!("{world} is more than the {}", count(visible.value, "visible GPU")))
            .at(&world.origin, "")
            .at(&visible.origin, count(visible.value, "GPU"))
            .note("several nodes need Slurm with --distributed-port, torchrun, or --distributed-init-method")
            .fix([Edit::at(&world.origin, visible.value)], "");
    }
    Ok(())
}

fn check_divisible(
    report: &mut Reporter<'_>,
    world: &Setting<u64>,
    width: &Setting<u64>,
) -> Result<(), Missing> {
    if !world.value.is_multiple_of(width.value) {
        let sizes = nearest_multiples(world.value, width.value).into_iter();
        let finding =
            report.error(format!("{world} is not a multiple of the pipeline's {} devices", width.value));
        finding.at(&world.origin, "counts GPUs").at(&width.origin, count(width.value, "device"));
        finding.fix_first_of(sizes.map(|size| Proposal::new([Edit::at(&world.origin, size)], "")));
        if world.value == 1 {
            finding.note("fairseq's main branch lets a size of 1 pass (--framework fairseq@main)");
            finding.fix(
                [Edit::set(Role::Args, "--distributed-no-spawn", true)],
                "which makes it count pipelines",
            );
        }
    }
    Ok(())
}
