//! Slurm: the allocation that sbatch asks for, and the tasks that srun starts in it.

mod directives;

mod table;

use pipeplan_shell::Text;

use super::gpus::FULL_NODE;
use super::launcher::{Command, Launcher};
use super::report::Report;
use super::request::Request;
use super::setting::{Count, Known, known, unknown};
use super::site::{Copies, Processes, Site, Step, VISIBLE_DEVICES};

pub(super) use self::directives::is_batch_script;

pub(super) static SBATCH: Launcher = Launcher {
    names: &["sbatch"],
    syntax: table::SBATCH,
    starts_commands: true,
    directives: Some(directives::read),
    start: sbatch,
    ..Launcher::PLAIN
};

pub(super) static SRUN: Launcher = Launcher {
    names: &["srun"],
    syntax: table::SRUN,
    starts_commands: true,
    reaches_other_nodes: true,
    start: srun,
    ..Launcher::PLAIN
};

/// The variables that tell each task which one it is.
const OF_A_TASK: [&str; 3] = ["SLURM_PROCID", "SLURM_NODEID", "SLURM_LOCALID"];

/// Overrides a request with the variables that the user or the script has set in Slurm's place.
fn with_variables(mut request: Request, command: &Command) -> Request {
    for (held, names) in [
        (&mut request.nodes, &["SLURM_NNODES", "SLURM_JOB_NUM_NODES"][..]),
        (&mut request.tasks, &["SLURM_NTASKS"]),
        (&mut request.tasks_per_node, &["SLURM_NTASKS_PER_NODE"]),
        (&mut request.gpus_per_node, &["SLURM_GPUS_ON_NODE"]),
    ] {
        for name in names.iter().filter(|name| command.environment.contains_key(**name)) {
            *held = command.variable(name).map(|variable| variable.count());
        }
    }
    request
}

/// Gives the site the GPUs and the variables of a request.
fn enter(request: &Request, site: &mut Site) {
    // A job that has its nodes to itself also has the GPUs that it did not ask for.
    let is_all =
        !request.may_get_more || known(&request.gpus_per_node).is_some_and(|gpus| gpus.value >= FULL_NODE);
    site.gpus_in_sight = known(&request.gpus_per_node).filter(|_| is_all).cloned();
    site.gpus_in_all = known(&request.gpus).filter(|_| is_all).cloned();
    let on_node = site.gpus_in_sight.clone().map(Ok);
    for (name, count) in [
        ("SLURM_NNODES", &request.nodes),
        ("SLURM_NTASKS", &request.tasks),
        ("SLURM_NPROCS", &request.tasks),
        ("SLURM_NTASKS_PER_NODE", &request.tasks_per_node),
        ("SLURM_GPUS_ON_NODE", &on_node),
    ] {
        site.variables.extend(count.as_ref().map(|count| (name, count.as_ref().ok().map(Count::text))));
    }
    site.variables.extend(request.asks_for_gpus().then_some((VISIBLE_DEVICES, None)));
}

fn sbatch(command: &Command, site: &mut Site, report: &mut Report<'_>) {
    let (options, script) = (&command.options, command.wrapper.script.clone().unwrap_or_default());
    directives::check(&script, report);
    if directives::is_heterogeneous(&script) {
        site.copies = Copies::Unknown;
        return;
    }
    let mut job = Request::of(options);
    if let Err(missing) = job.check("sbatch", options, true, report) {
        (site.copies, job.nodes, job.tasks) =
            (Copies::Unknown, Some(Err(missing.clone())), Some(Err(missing)));
        site.allocation = Some(job);
        return;
    }
    job.nodes = job.nodes.or_else(|| Some(Ok(directives::late_nodes(&script)?.with(1))));
    job.may_get_more = options.get("exclusive").is_some() && command.variable("SLURM_GPUS_ON_NODE").is_none();
    let job = with_variables(job, command).settled();
    enter(&job, site);
    let written = |name| options.written(name).map(|setting| setting.value.clone());
    let as_written = [
        ("SLURM_JOB_NUM_NODES", known(&job.nodes).map(Count::text)),
        ("SLURM_GPUS", written("gpus")),
        ("SLURM_GPUS_PER_NODE", written("gpus-per-node")),
        ("SLURM_GPUS_PER_TASK", written("gpus-per-task")),
        ("SLURM_CPUS_PER_TASK", written("cpus-per-task")),
        ("SLURM_JOB_NAME", written("job-name")),
        ("SLURM_SUBMIT_DIR", Some(command.wrapper.directory.clone())),
    ];
    site.variables.extend(as_written.into_iter().filter(|(_, value)| value.is_some()));
    site.variables.extend(OF_A_TASK.map(|name| (name, Some(Text::computed("0", None)))));
    (site.allocation, site.copies) = (Some(job), Copies::Batch);
}

/// What a step gets, from its own options and from those that it inherits.
fn step_of(own: &Request, job: Request) -> Request {
    let tasks_per_node = own.tasks_per_node.clone().or(job.tasks_per_node);
    // The job's task count wins over --ntasks-per-node, unless the step also names its nodes.
    let inherited = job.tasks.filter(|_| own.nodes.is_none() || tasks_per_node.is_none());
    let job_gpus = job.gpus.filter(|_| job.gpus_per_node.is_none() && job.gpus_per_task.is_none());
    let mut step = Request {
        nodes: own.nodes.clone().or(job.nodes),
        tasks: own.tasks.clone().or(inherited),
        tasks_per_node,
        tasks_per_gpu: own.tasks_per_gpu.clone().or(job.tasks_per_gpu),
        gpus: own.gpus.clone().or(job_gpus.filter(|_| !own.asks_for_gpus())),
        gpus_per_node: own.gpus_per_node.clone().or(job.gpus_per_node.filter(|_| own.gpus.is_none())),
        gpus_per_task: own.gpus_per_task.clone().or(job.gpus_per_task),
        may_get_more: job.may_get_more && !own.asks_for_gpus(),
        has_gpu_binding: own.has_gpu_binding || job.has_gpu_binding,
    }
    .settled();
    step.tasks = step.tasks.or(step.nodes.clone());
    step
}

fn srun(command: &Command, site: &mut Site, report: &mut Report<'_>) {
    let (options, own) = (&command.options, Request::of(&command.options));
    // Without sbatch it makes an allocation, or runs in one of salloc's that the script does not show.
    let is_job = site.allocation.is_none() && own.asks_for_gpus();
    let checked = own.check("srun", options, is_job, report);
    let job = site.allocation.clone().unwrap_or_default();
    let mut step = step_of(&own, with_variables(job.clone(), command));
    if own.nodes.is_some() || own.tasks.is_some() || own.asks_for_gpus() {
        step.check_within(&job, report);
    }
    let inherited = known(&job.tasks_per_gpu).map(|tasks| &tasks.from);
    report.exclusive("srun", inherited, options.certain("ntasks-per-node"));
    let is_counted =
        own.tasks.is_some() || step.tasks_per_node.is_some() || command.variable("SLURM_NTASKS").is_some();
    let has_parts = options.written("multi-prog").is_some()
        || command.wrapper.command.iter().any(|word| word.as_str() == ":");
    let tasks: Known = match step.tasks.clone() {
        _ if has_parts => Err(unknown("srun starts several programs")),
        Some(tasks) if site.allocation.is_some() || is_job || is_counted => checked.and(tasks),
        _ => Err(unknown("srun takes its tasks from an allocation that the script does not show")),
    };
    step.tasks = Some(tasks.clone());
    enter(&step, site);
    let nodes = known(&step.nodes).filter(|nodes| nodes.value > 0).cloned();
    let each = known(&step.tasks_per_node);
    let on_a_node = match (&tasks, &nodes) {
        (Ok(tasks), Some(nodes)) => {
            let spread = tasks.value.div_ceil(nodes.value);
            Some(each.filter(|each| each.value == spread).unwrap_or(tasks).from.with(spread))
        }
        // Whatever its nodes are, the job has so many on each.
        _ => each.filter(|_| own.tasks.is_none() && own.tasks_per_node.is_none()).cloned(),
    };
    let ignored =
        known(&own.tasks_per_node).zip(on_a_node.as_ref()).filter(|(own, real)| own.value < real.value);
    let note = ignored.map(|(own, _)| format!("the job's number of tasks overrides {}", own.from));
    let per_node = each.zip(nodes.as_ref()).filter(|(each, nodes)| {
        tasks.as_ref().is_ok_and(|tasks| each.times(nodes.value).value == tasks.value)
    });
    site.processes =
        Some(tasks.clone().map(|total| Processes { total, per_node: per_node.map(|(each, _)| each.value) }));

    let binds_gpus = step.gpus_per_task.is_some() || step.tasks_per_gpu.is_some() || step.has_gpu_binding;
    if binds_gpus {
        // An explicit binding may lift the one that these options imply.
        let one = known(&step.tasks_per_gpu).map(|tasks| tasks.from.with(1));
        site.gpus_in_sight = known(&step.gpus_per_task).cloned().or(one).filter(|_| !step.has_gpu_binding);
    }
    let is_one = tasks.as_ref().is_ok_and(|tasks| tasks.value == 1);
    site.variables.extend(OF_A_TASK.map(|name| (name, is_one.then(|| Text::computed("0", None)))));
    let command = command.wrapper.command.clone();
    site.copies =
        Copies::Step(Box::new(Step { by: "srun", tasks, nodes, on_a_node, binds_gpus, command, note }));
}
