//! `mpirun`, in the options that Open MPI, MPICH and Intel MPI have for counting processes.

use super::launcher::{Command, Launcher};
use super::report::Report;
use super::setting::{known, unknown};
use super::site::{Copies, Processes, Site, Step};
use super::syntax::{Kind, Parser, Syntax, Table};

const OPTIONS: Table = &[
    (Kind::Word, "np,n,c npernode,N,ppn,perhost hostfile,machinefile,f host,hosts,H map-by bind-to x wdir"),
    (Kind::TwoWords, "mca gmca prtemca genv env"),
    (Kind::Switch, "allow-run-as-root oversubscribe tag-output report-bindings display-map envall genvall l"),
];

pub(super) static MPIRUN: Launcher = Launcher {
    names: &["mpirun", "mpiexec"],
    syntax: Syntax { parser: Parser::Loose, tables: &[OPTIONS], takes_dashes: false, takes_prefixes: false },
    starts_commands: true,
    reaches_other_nodes: true,
    start,
    ..Launcher::PLAIN
};

fn start(command: &Command, site: &mut Site, _: &mut Report<'_>) {
    let options = &command.options;
    let job = site.allocation.clone().unwrap_or_default();
    let names_hosts = options.get("hostfile").or(options.get("host")).is_some();
    let nodes = known(&job.nodes).filter(|_| !names_hosts);
    let each = options.written("npernode").map(|each| each.count());
    let on_each = each.clone().map(|each| {
        let nodes = nodes.ok_or_else(|| unknown("mpirun starts processes on every host"))?;
        Ok(each?.times(nodes.value))
    });
    let is_mapped = names_hosts || options.get("map-by").is_some();
    let slots = || command.variable("SLURM_NTASKS").map(|tasks| tasks.count()).or(job.tasks.clone());
    let tasks =
        options.get("np").map(|total| total.count()).or(on_each).or_else(|| slots().filter(|_| !is_mapped));
    let tasks = tasks.unwrap_or_else(|| Err(unknown("mpirun starts a process on every slot")));
    let spread =
        |tasks: &super::setting::Count| Some(tasks.from.with(tasks.value.div_ceil(nodes?.value.max(1))));
    site.processes = Some(Processes::in_all(tasks.clone()));
    site.copies = Copies::Step(Box::new(Step {
        by: "mpirun",
        on_a_node: tasks.as_ref().ok().and_then(|tasks| match known(&each) {
            Some(each) => Some(each.from.with(each.value.min(tasks.value))),
            None => spread(tasks),
        }),
        tasks,
        nodes: None,
        binds_gpus: false,
        command: command.wrapper.command.clone(),
        note: None,
    }));
}
