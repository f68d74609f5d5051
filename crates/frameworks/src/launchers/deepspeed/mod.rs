//! The `deepspeed` command, which reaches the nodes of its hostfile by itself.

mod hosts;

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Rule};

use self::hosts::{Filter, HOSTFILE, Host};
use super::agent::Agent;
use super::gpus::{Started, check_total};
use super::launcher::{Command, Launcher};
use super::report::Report;
use super::rules::{ALLOCATION, EXCLUSIVE, NODE_RANK, ONCE_PER_NODE, OPTION};
use super::setting::{Count, Setting, known, unknown};
use super::site::{Copies, Processes, Site, VISIBLE_DEVICES};
use super::syntax::{Kind, Parser, Syntax, Table};

static IGNORED: Rule = Rule::new("deepspeed-ignored-option");

/// Those of every release up to 0.20.
const OPTIONS: Table = &[
    (
        Kind::Switch,
        "help,h module no_python no_local_rank no_ssh no_ssh_check force_multi save_pid elastic_training \
         bind_cores_to_rank quiet,q",
    ),
    (
        Kind::Integer,
        "num_nodes num_gpus,num_accelerators node_rank master_port ssh_port min_elastic_nodes max_elastic_nodes",
    ),
    (Kind::OneOf("tune run"), "autotuning"),
    (Kind::OneOf("debug info warning error critical"), "log_level"),
    (
        Kind::Word,
        "hostfile,H include,i exclude,e master_addr launcher launcher_args enable_each_rank_log bind_core_list \
         venv_script",
    ),
];
/// The ways to reach other nodes. The first two can leave out a part of the hostfile.
const BACKENDS: [&str; 6] = ["pdsh", "slurm", "openmpi", "mpich", "impi", "mvapich"];

pub(super) static DEEPSPEED: Launcher = Launcher {
    names: &["deepspeed", "ds", "deepspeed.launcher.runner"],
    syntax: Syntax {
        parser: Parser::Argparse,
        tables: &[OPTIONS],
        takes_dashes: false,
        takes_prefixes: true,
    },
    hostfile: Some("hostfile"),
    start,
    ..Launcher::PLAIN
};

/// The options that choose among the hosts and their GPUs.
struct Choice {
    nodes: Option<Setting>,
    gpus: Option<Setting>,
    include: Option<Setting>,
    exclude: Option<Setting>,
}

impl Choice {
    fn of(command: &Command) -> Self {
        let is_default = |setting: &Setting| {
            setting.value.known().is_some_and(|value| value.is_empty() || value.starts_with('-'))
        };
        let written = |name| command.options.written(name).cloned().filter(|setting| !is_default(setting));
        let (include, exclude) = (written("include"), written("exclude"));
        // A filter leaves no room for a hidden count.
        let get = |name| {
            if include.is_some() {
                written(name)
            } else {
                command.options.get(name).filter(|setting| !is_default(setting))
            }
        };
        Self { nodes: get("num_nodes"), gpus: get("num_gpus"), include, exclude }
    }

    /// The first of `options` that is given for certain.
    fn first<'a>(options: &[&'a Option<Setting>]) -> Option<&'a Setting> {
        let mut given = options.iter().filter_map(|option| option.as_ref());
        given.find(|option| option.flag.known().is_some_and(|flag| !flag.is_empty()))
    }
}

fn start(command: &Command, site: &mut Site, report: &mut Report<'_>) {
    let choice = Choice::of(command);
    let hosts = hosts(command, &choice, site, report);
    site.processes = Some(hosts.clone().and_then(|hosts| processes(&hosts)));
    match hosts {
        Ok(hosts) => check(command, &choice, &hosts, site, report),
        Err(_) => site.copies = Copies::Unknown,
    }
}

/// The hosts on which it starts processes, with how many on each.
fn hosts(
    command: &Command,
    choice: &Choice,
    site: &Site,
    report: &mut Report<'_>,
) -> Result<Vec<Host>, Missing> {
    let Choice { nodes, gpus, include, exclude } = choice;
    let filter = Choice::first(&[include, exclude]);
    if report.exclusive("deepspeed", Choice::first(&[include]), Choice::first(&[exclude]))
        || report.exclusive("deepspeed", filter, Choice::first(&[gpus, nodes]))
    {
        return Err(Missing::after_error());
    }
    let filter =
        include.as_ref().or(exclude.as_ref()).map(|filter| Filter::parse(filter, report)).transpose()?;
    let positive = |count: &Option<Setting>| {
        count.as_ref().map(Setting::count).filter(|count| !count.as_ref().is_ok_and(|count| count.value == 0))
    };
    let (nodes, gpus) = (positive(nodes).transpose()?, positive(gpus));
    let mut hosts = match (command.options.get("hostfile"), &command.hostfile) {
        (None, _) => vec![local_host(command, choice, nodes.as_ref(), site, report)?],
        (Some(option), file) => {
            let absent = || {
                option.value.unknown().map_or_else(
                    || unknown(format!("the hostfile `{}` is not here", option.value.as_str())),
                    unknown,
                )
            };
            match (
                file.as_ref().map_or_else(|| Err(absent()), |file| hosts::parse(&option, file, report)),
                &filter,
                &nodes,
            ) {
                (Ok(hosts), ..) => hosts,
                (Err(missing), ..) if missing.is_after_error() => return Err(missing),
                (Err(missing), Some(filter), _) if include.is_some() => return Ok(filter.hosts(&missing)),
                (Err(missing), None, Some(nodes)) if nodes.value <= MOST_NODES => {
                    vec![Host { name: String::new(), slots: Err(missing) }; nodes.value as usize]
                }
                (Err(missing), ..) => return Err(missing),
            }
        }
    };
    if let Some(filter) = filter {
        hosts = filter.apply(hosts, include.is_some(), report)?;
    }
    if let Some(nodes) = nodes {
        if nodes.value > hosts.len() as u64 {
            let listed = count(hosts.len() as u64, "host");
            let message = format!("the hostfile has {listed}, so {} starts no more", nodes.from);
            report.warning(&IGNORED, message, &[(&nodes.from, "")]).fix(nodes.change(hosts.len() as u64), "");
        }
        hosts.truncate(nodes.value.try_into().unwrap_or(usize::MAX));
    }
    if let Some(gpus) = gpus {
        hosts.iter_mut().for_each(|host| host.slots = gpus.clone());
    }
    Ok(hosts)
}

/// More than any cluster has.
const MOST_NODES: u64 = 1 << 16;

fn local_host(
    command: &Command,
    choice: &Choice,
    nodes: Option<&Count>,
    site: &Site,
    report: &mut Report<'_>,
) -> Result<Host, Missing> {
    if let Some(nodes) = nodes.filter(|nodes| nodes.value > 1) {
        report
            .error(&HOSTFILE, format!("deepspeed needs a hostfile for {}", nodes.from), &[(&nodes.from, "")])
            .note("name one with --hostfile, even if your cluster has it at the default path /job/hostfile");
        return Err(Missing::after_error());
    }
    let Some(overrides) = Choice::first(&[&choice.gpus, &choice.include, &choice.exclude]) else {
        return Ok(Host { name: "localhost".to_owned(), slots: command.every_gpu(site) });
    };
    if let Some(devices) = command.variable(VISIBLE_DEVICES)
        && let Some((listed, gpus)) = devices.value.known().zip(overrides.value.number::<usize>())
        && !(0..gpus).map(|id| id.to_string()).eq(listed.split(',').map(str::trim).take(gpus))
    {
        let message = format!("with {overrides}, deepspeed ignores {devices} and counts its GPUs from 0");
        report
            .warning(&IGNORED, message, &[(overrides, ""), (&devices, "ignored")])
            .fix([overrides.remove()], "");
    }
    let slots =
        site.gpus_in_sight.clone().ok_or_else(|| unknown("the launcher takes every GPU that it finds"));
    Ok(Host { name: "localhost".to_owned(), slots })
}

fn processes(hosts: &[Host]) -> Result<Processes, Missing> {
    let slots = hosts.iter().map(|host| host.slots.as_ref()).collect::<Result<Vec<_>, _>>()?;
    let first = slots.first().ok_or_else(Missing::after_error)?;
    let total = first.from.with(slots.iter().fold(0, |sum: u64, slots| sum.saturating_add(slots.value)));
    Ok(Processes {
        total,
        per_node: slots.iter().all(|slots| slots.value == first.value).then_some(first.value),
    })
}

fn check(command: &Command, choice: &Choice, hosts: &[Host], site: &mut Site, report: &mut Report<'_>) {
    let options = &command.options;
    let fullest = hosts.iter().filter_map(|host| host.slots.as_ref().ok()).max_by_key(|slots| slots.value);
    let source = choice.nodes.clone().or(choice.include.clone()).or(options.get("hostfile"));
    let nodes = source.unwrap_or_else(|| command.name()).with(hosts.len() as u64);
    let change = |fewer| fullest?.change(fewer).filter(|_| choice.gpus.is_some());
    let no_ssh = options.certain("no_ssh");
    if hosts.len() == 1 || no_ssh.is_some() {
        let rank = no_ssh.and(options.get("node_rank"));
        if let (Some(flag), None) = (no_ssh, &rank) {
            report.error(
                &NODE_RANK,
                format!("with {flag}, deepspeed needs each node's --node_rank"),
                &[(flag, "")],
            );
        }
        let agent = Agent {
            command,
            each: fullest.cloned().ok_or_else(Missing::after_error),
            change_each: &change,
            devices: None,
            nodes: Ok(nodes),
            most_nodes: None,
            rank,
            address: options.get("master_addr"),
            dynamic_ranks: vec![],
            rank_note: None,
        };
        return agent.check(site, report);
    }
    check_backend(command, choice, report);
    let held = site.allocation.as_ref().and_then(|job| known(&job.nodes));
    match (&site.copies, held) {
        (Copies::Step(step), _) if options.get("no_ssh").is_none() => {
            if let Some(tasks) = step.tasks.as_ref().ok().filter(|tasks| tasks.value > 1) {
                let message = format!(
                    "{} starts deepspeed {} times, and each copy starts the job on all {} hosts",
                    step.by, tasks.value, nodes.value
                );
                report
                    .error(
                        &ONCE_PER_NODE,
                        message,
                        &[(&command.name(), "reaches the other nodes itself"), (&tasks.from, "")],
                    )
                    .note(format!(
                        "leave out {}, or give each copy --no_ssh and its own --node_rank",
                        step.by
                    ));
            }
        }
        (Copies::Batch, Some(held)) if held.value < nodes.value => {
            let message = format!(
                "deepspeed starts on {} hosts, but the job asks Slurm for {}",
                nodes.value,
                count(held.value, "node")
            );
            report
                .error(&ALLOCATION, message, &[(&nodes.from, ""), (&held.from, "")])
                .fix(held.change(nodes.value), "");
        }
        _ => {
            let exceeds = fullest.is_some_and(|each| {
                Started { by: "deepspeed", each, change: &change }.exceeds(None, site, report)
            });
            if let (false, Some(Ok(processes))) = (exceeds, &site.processes) {
                check_total("deepspeed", &processes.total, site, report);
            }
        }
    }
    site.copies = Copies::Unknown;
}

/// Checks the way in which it reaches the other nodes.
fn check_backend(command: &Command, choice: &Choice, report: &mut Report<'_>) {
    let Some(backend) = command.options.written("launcher") else { return };
    let Some(name) = backend.value.known().map(str::to_lowercase) else { return };
    let limit = Choice::first(&[&choice.include, &choice.exclude, &choice.gpus, &choice.nodes]);
    if !BACKENDS.contains(&name.as_str()) {
        let message = format!("deepspeed needs {} after {}, not `{name}`", list(BACKENDS, "or"), backend.key);
        report.error(&OPTION, message, &[(backend, "")]).fix([backend.remove()], "");
    } else if let Some(limit) = limit.filter(|_| !BACKENDS[..2].contains(&name.as_str())) {
        let message =
            format!("deepspeed refuses {} together with {backend}, which uses the whole hostfile", limit.key);
        report.error(&EXCLUSIVE, message, &[(limit, ""), (backend, "")]).fix([limit.remove()], "");
    }
}
