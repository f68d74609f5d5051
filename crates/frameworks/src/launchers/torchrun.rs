//! `torchrun`, and `torch.distributed.launch` before it.

use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_diagnostics::{Missing, Role};
use pipeplan_job::Edit;

use super::agent::{Agent, is_loopback};
use super::launcher::{Command, Launcher};
use super::report::Report;
use super::rules::{OPTION, RENDEZVOUS};
use super::setting::{Known, Setting, unknown};
use super::site::{Copies, Processes, Site, visible};
use super::syntax::{Kind, Parser, Syntax, Table};

/// As of PyTorch 2.16.
const OPTIONS: Table = &[
    (Kind::Switch, "help,h standalone module,m no_python run_path virtual_local_rank"),
    (Kind::Integer, "node_rank master_port max_restarts shutdown_timeout"),
    (Kind::Number, "monitor_interval exit_barrier_timeout"),
    (Kind::OneOf("spawn fork forkserver"), "start_method"),
    (
        Kind::Word,
        "nnodes nproc_per_node rdzv_backend rdzv_endpoint rdzv_id rdzv_conf master_addr local_addr role log_dir \
         redirects,r tee,t event_log_handler log_line_prefix_template local_ranks_filter duplicate_stdout_filters \
         duplicate_stderr_filters logs_specs numa_binding signals_to_handle print_completion",
    ),
];
const SYNTAX: Syntax =
    Syntax { parser: Parser::Argparse, tables: &[OPTIONS], takes_dashes: true, takes_prefixes: true };
const BACKENDS: [&str; 4] = ["static", "c10d", "etcd", "etcd-v2"];

pub(super) static TORCHRUN: Launcher =
    Launcher { names: &["torchrun", "torch.distributed.run"], syntax: SYNTAX, start, ..Launcher::PLAIN };

pub(super) static LEGACY: Launcher = Launcher {
    names: &["torch.distributed.launch"],
    syntax: Syntax { tables: &[OPTIONS, &[(Kind::Switch, "use_env")]], ..SYNTAX },
    start: |command, site, report| {
        let options = &command.options;
        if let (Some(flag), None) = (options.certain("no_python"), options.get("use_env")) {
            report
                .error(
                    &OPTION,
                    format!("{} takes {flag} only with --use_env", command.title()),
                    &[(flag, "")],
                )
                .fix([Edit::set(Role::Launcher, "--use_env", true)], "");
        }
        start(command, site, report);
    },
    ..Launcher::PLAIN
};

/// Takes torchrun's options and more of its own, and may run on every node by itself.
pub(super) static DERIVED: Launcher = Launcher {
    names: &["ft_launcher"],
    syntax: Syntax { parser: Parser::Loose, ..SYNTAX },
    start: |command, site, report| {
        site.copies = Copies::Unknown;
        start(command, site, report);
    },
    ..Launcher::PLAIN
};

/// An option, or the variable that stands in for it.
fn option(command: &Command, name: &str) -> Option<Setting> {
    command.options.get(name).or_else(|| command.variable(&format!("PET_{}", name.to_uppercase())))
}

fn start(command: &Command, site: &mut Site, report: &mut Report<'_>) {
    let options = &command.options;
    if options.get("run_path").is_none() {
        report.exclusive(command.title(), options.certain("module"), options.certain("no_python"));
    }
    let each = processes(command, site, report);
    let (nodes, most) = nodes(command, report);
    site.processes = Some(match (&nodes, most, &site.copies) {
        (_, None, _) => Processes::on_each(&each, &nodes),
        (Ok(least), Some(most), Copies::Step(step))
            if step.tasks.as_ref().is_ok_and(|tasks| (least.value..=most).contains(&tasks.value)) =>
        {
            Processes::on_each(&each, &step.tasks)
        }
        _ => Err(unknown("the number of nodes is elastic")),
    });
    let mut agent = Agent {
        command,
        each: each.clone(),
        change_each: &|fewer| each.as_ref().ok()?.change(fewer),
        devices: visible(&command.environment),
        nodes,
        most_nodes: most,
        rank: None,
        address: None,
        dynamic_ranks: vec![],
        rank_note: None,
    };
    rendezvous(&mut agent, report);
    agent.check(site, report);
}

fn refuse(command: &Command, setting: &Setting, expected: &str, report: &mut Report<'_>) -> Missing {
    let message = format!(
        "{} needs {expected} after {}, not `{}`",
        command.title(),
        setting.key,
        setting.value.as_str()
    );
    report.error(&OPTION, message, &[(setting, "")]);
    Missing::after_error()
}

fn processes(command: &Command, site: &Site, report: &mut Report<'_>) -> Known {
    let each = option(command, "nproc_per_node").unwrap_or_else(|| command.default("--nproc_per_node", "1"));
    match (each.value.known(), each.count()) {
        (Some("gpu" | "auto"), _) => command.every_gpu(site).map(|gpus| each.with(gpus.value)),
        (_, Ok(count)) if count.value > 0 => Ok(count),
        // The names of other kinds of device, to which plugins add.
        (None, count) => count,
        (Some(word), count) if word.len() > 2 && word.ends_with("pu") => count,
        _ => Err(refuse(command, &each, "a positive number, `gpu` or `auto`", report)),
    }
}

/// The fewest nodes, and the most if the job is elastic.
fn nodes(command: &Command, report: &mut Report<'_>) -> (Known, Option<u64>) {
    let nodes = option(command, "nnodes").unwrap_or_else(|| command.default("--nnodes", "1"));
    let Some(range) = nodes.value.known() else { return (nodes.count(), None) };
    let (least, most) = range.split_once(':').unwrap_or((range, range));
    match (least.trim().parse::<u64>(), most.trim().parse::<u64>()) {
        (Ok(least @ 1..), Ok(most)) if least <= most => {
            (Ok(nodes.with(least)), (least < most).then_some(most))
        }
        _ => (Err(refuse(command, &nodes, "a positive number or LEAST:MOST", report)), None),
    }
}

/// Works out how the nodes meet.
fn rendezvous(agent: &mut Agent<'_>, report: &mut Report<'_>) {
    let command = agent.command;
    let (title, nodes) = (command.title(), agent.nodes.as_ref().ok());
    if option(command, "standalone").is_some_and(|flag| flag.value.as_str() != "0") {
        if let Some((flag, nodes)) =
            command.options.certain("standalone").zip(nodes.filter(|nodes| nodes.value > 1))
        {
            let message =
                format!("{title} waits for {} nodes, but {flag} lets no other node join", nodes.value);
            report.error(&RENDEZVOUS, message, &[(flag, ""), (&nodes.from, "")]).fix([flag.remove()], "");
        }
        return;
    }
    let backend =
        option(command, "rdzv_backend").unwrap_or_else(|| command.default("--rdzv_backend", "static"));
    let endpoint = option(command, "rdzv_endpoint").filter(|endpoint| !endpoint.value.as_str().is_empty());
    match backend.value.known() {
        Some("static") => {}
        Some("c10d") => {
            agent.address = Some(endpoint.unwrap_or_else(|| command.default("--rdzv_endpoint", "localhost")));
            return;
        }
        // Plugins add backends, so only a near miss is certain.
        Some(other) if !BACKENDS.contains(&other) => {
            if let Some(meant) = nearest(other, BACKENDS) {
                report
                    .error(
                        &RENDEZVOUS,
                        format!("{title} has no rendezvous backend `{other}`"),
                        &[(&backend, "")],
                    )
                    .note(format!("it has {}", list(BACKENDS, "and")))
                    .fix([backend.set(meant)], "");
            }
            return;
        }
        _ => return,
    }
    let port = option(command, "master_port");
    if let Some((endpoint, host)) =
        endpoint.as_ref().and_then(|endpoint| Some((endpoint, endpoint.value.known()?)))
        && !host.contains(':')
    {
        report
            .error(
                &RENDEZVOUS,
                format!("the static rendezvous of {title} needs a port in {endpoint}"),
                &[(endpoint, "")],
            )
            .fix([endpoint.set(format!("{host}:29500"))], "");
    }
    // One node with no port to keep to meets itself through c10d.
    if endpoint.is_none()
        && port.is_none()
        && nodes.is_some_and(|nodes| nodes.value == 1)
        && agent.most_nodes.is_none()
    {
        return;
    }
    let host =
        option(command, "master_addr").unwrap_or_else(|| command.default("--master_addr", "127.0.0.1"));
    let port = port.as_ref().map_or(Some("29500"), |port| port.value.known());
    agent.dynamic_ranks = match (&endpoint, host.value.known().zip(port)) {
        (Some(_), _) => vec![backend.set("c10d")],
        (None, Some((host, port))) if !is_loopback(host) => {
            vec![backend.set("c10d"), Edit::set(Role::Launcher, "--rdzv_endpoint", format!("{host}:{port}"))]
        }
        (None, _) => vec![],
    };
    agent.rank = Some(option(command, "node_rank").unwrap_or_else(|| command.default("--node_rank", "0")));
    agent.address = Some(endpoint.unwrap_or(host));
}
