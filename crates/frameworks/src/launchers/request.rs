//! What the options of sbatch or srun ask for, and what follows from that.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Rule};

use super::options::{Options, is_placeholder};
use super::report::Report;
use super::rules::OPTION;
use super::setting::{Known, Setting, known, unknown};

pub(super) static REQUEST: Rule = Rule::new("slurm-request");

/// The count in `8`, `a100:8` or `a100:4,h100:4`.
fn typed(setting: &Setting, entries: Vec<&str>) -> Known {
    let last = |entry: &str| entry.rsplit([':', '=']).next().unwrap_or_default().to_owned();
    setting.value.known().ok_or_else(|| setting.missing())?;
    let number = |entry| match last(entry).parse::<u64>() {
        Ok(number) => Ok(number),
        // `gpu` and `gpu:a100` ask for one.
        Err(_)
            if entry.starts_with("gpu")
                && last(entry).chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()) =>
        {
            Ok(1)
        }
        Err(_) => Err(setting.missing()),
    };
    entries
        .into_iter()
        .try_fold(0, |sum: u64, entry| Ok(sum.saturating_add(number(entry)?)))
        .map(|sum| setting.with(sum))
}

/// The GPUs in a list of resources such as `gpu:8,nic:1` or `cpu=4,gres/gpu=1`.
fn among_resources(setting: &Setting) -> Option<Known> {
    let entries = setting
        .value
        .as_str()
        .split(',')
        .map(|entry| entry.trim_start_matches("gres/").trim_start_matches("gres:"));
    let gpus: Vec<_> = entries.filter(|entry| entry.split([':', '=']).next() == Some("gpu")).collect();
    (!gpus.is_empty() || setting.value.known().is_none()).then(|| typed(setting, gpus))
}

fn nodes(setting: &Setting) -> Known {
    match setting.value.known().and_then(|range| range.split_once('-')) {
        Some((least, most)) if least == most => {
            least.parse().map(|nodes| setting.with(nodes)).map_err(|_| setting.missing())
        }
        Some(_) => Err(unknown(format!("{setting} leaves the number of nodes to Slurm"))),
        None => setting.count(),
    }
}

fn product(first: &Option<Known>, second: &Option<Known>) -> Option<Known> {
    let (first, second) = first.as_ref().zip(second.as_ref())?;
    Some(first.clone().and_then(|first| Ok(first.times(second.as_ref()?.value))))
}

fn quotient(first: &Option<Known>, second: &Option<Known>) -> Option<Known> {
    let (first, second) = known(first).zip(known(second).filter(|second| second.value > 0))?;
    Some(Ok(first.from.with(first.value.div_ceil(second.value))))
}

/// What a job or a step asks its scheduler for. `None` is what it leaves open.
#[derive(Clone, Debug, Default)]
pub(super) struct Request {
    pub(super) nodes: Option<Known>,
    pub(super) tasks: Option<Known>,
    pub(super) tasks_per_node: Option<Known>,
    pub(super) tasks_per_gpu: Option<Known>,
    pub(super) gpus: Option<Known>,
    pub(super) gpus_per_node: Option<Known>,
    pub(super) gpus_per_task: Option<Known>,
    /// Whether a node may have more GPUs for it than it asks for.
    pub(super) may_get_more: bool,
    /// Whether it says which GPUs each task sees.
    pub(super) has_gpu_binding: bool,
}

impl Request {
    /// What the options say in so many words.
    pub(super) fn of(options: &Options) -> Self {
        let count = |name| options.get(name).map(|setting| setting.count());
        let gpus = |name| {
            options.get(name).map(|setting| typed(&setting, setting.value.as_str().split(',').collect()))
        };
        let resources = |name| among_resources(&options.get(name)?);
        let listed = options.get("nodelist").or(options.get("nodefile")).map(|list| Err(list.missing()));
        Self {
            nodes: options.get("nodes").map(|setting| nodes(&setting)).or(listed),
            tasks: count("ntasks"),
            tasks_per_node: count("ntasks-per-node"),
            tasks_per_gpu: count("ntasks-per-gpu"),
            gpus: gpus("gpus"),
            gpus_per_node: gpus("gpus-per-node").or_else(|| resources("gres")),
            gpus_per_task: gpus("gpus-per-task").or_else(|| resources("tres-per-task")),
            may_get_more: false,
            has_gpu_binding: options.get("gpu-bind").or(options.get("tres-bind")).is_some(),
        }
    }

    pub(super) fn asks_for_gpus(&self) -> bool {
        self.gpus.is_some() || self.gpus_per_node.is_some() || self.gpus_per_task.is_some()
    }

    /// The same with what follows from it. Nodes that nothing implies stay open, since they are often given to sbatch.
    pub(super) fn settled(mut self) -> Self {
        // Slurm gives up the nodes for which there is no task.
        if let Some(tasks) = known(&self.tasks)
            && known(&self.nodes).map_or(tasks.value == 1, |nodes| tasks.value < nodes.value)
        {
            self.nodes = self.tasks.clone();
        }
        let implied =
            quotient(&self.tasks, &self.tasks_per_node).or(quotient(&self.gpus, &self.gpus_per_node));
        let open = || Err(unknown("the script does not say how many nodes it asks Slurm for"));
        self.nodes = Some(self.nodes.or(implied).unwrap_or_else(open));
        self.gpus = self.gpus.or(product(&self.gpus_per_node, &self.nodes));
        self.tasks = (self.tasks.or(product(&self.tasks_per_node, &self.nodes)))
            .or(product(&self.tasks_per_gpu, &self.gpus))
            .or(quotient(&self.gpus, &self.gpus_per_task));
        let tasks = self.tasks.clone().or(self.nodes.clone());
        self.gpus = self.gpus.or(product(&self.gpus_per_task, &tasks));
        let is_one_node = known(&self.nodes).is_some_and(|nodes| nodes.value == 1);
        self.gpus_per_node = (self.gpus_per_node.or(self.gpus.clone().filter(|_| is_one_node)))
            .or(product(&self.gpus_per_task, &self.tasks_per_node));
        self
    }

    /// Reports what Slurm refuses in these options, which ask for a new allocation if `is_job`.
    pub(super) fn check(
        &self,
        title: &str,
        options: &Options,
        is_job: bool,
        report: &mut Report<'_>,
    ) -> Result<(), Missing> {
        let before = report.findings.len();
        for other in ["ntasks-per-node", "gpus-per-task", "gpus-per-socket", "tres-per-task"] {
            report.exclusive(title, options.certain("ntasks-per-gpu"), options.certain(other));
        }
        if let Some(nodes) = options.certain("nodes").filter(|nodes| !is_placeholder(nodes.value.as_str()))
            && nodes
                .value
                .known()
                .is_some_and(|word| word == "0" || word.starts_with(|c: char| c.is_alphabetic() || c == '='))
        {
            let message = format!(
                "{title} needs a number of nodes after {}, not `{}`",
                nodes.flag.as_str(),
                nodes.value.as_str()
            );
            report.error(&OPTION, message, &[(nodes, "")]);
        }
        if is_job {
            self.check_products(report);
        }
        if report.findings.len() == before { Ok(()) } else { Err(Missing::after_error()) }
    }

    fn check_products(&self, report: &mut Report<'_>) {
        let Some(nodes) = known(&self.nodes) else { return };
        let on_nodes = count(nodes.value, "node");
        if let Some((tasks, each)) = known(&self.tasks).zip(known(&self.tasks_per_node))
            && tasks.value > each.times(nodes.value).value
        {
            let message =
                format!("Slurm cannot place {} tasks on {on_nodes} with {} on each", tasks.value, each.value);
            report
                .error(&REQUEST, message, &[(&tasks.from, ""), (&nodes.from, ""), (&each.from, "")])
                .fix([tasks.from.remove()], "");
        }
        let Some(gpus) = known(&self.gpus) else { return };
        let (asked, labels) =
            (count(gpus.value, "GPU"), [(&gpus.from, "counts all nodes"), (&nodes.from, "")]);
        match known(&self.gpus_per_node) {
            Some(each) if each.times(nodes.value).value != gpus.value => {
                let message = format!(
                    "the job asks Slurm for {asked} in all, but also for {} on each of {on_nodes}",
                    each.value
                );
                report
                    .error(&REQUEST, message, &[labels[0], labels[1], (&each.from, "")])
                    .fix([gpus.from.remove()], "");
            }
            None if (1..nodes.value).contains(&gpus.value) => {
                report.error(&REQUEST, format!("Slurm cannot spread {asked} over {on_nodes}"), &labels);
            }
            _ => {}
        }
    }

    /// Reports a step that asks for more than its job has.
    pub(super) fn check_within(&self, job: &Self, report: &mut Report<'_>) {
        let bounded = |gpus: &'_ Option<Known>| gpus.clone().filter(|_| !job.may_get_more);
        for (asked, held, noun, place) in [
            (&self.nodes, job.nodes.clone(), "node", ""),
            (&self.gpus_per_node, bounded(&job.gpus_per_node), "GPU", " on a node"),
            (&self.gpus, bounded(&job.gpus), "GPU", ""),
        ] {
            if let Some((asked, held)) =
                known(asked).zip(known(&held)).filter(|(asked, held)| asked.value > held.value)
            {
                let message = format!(
                    "srun asks for {}{place}, but its job has {}",
                    count(asked.value, noun),
                    held.value
                );
                report
                    .error(&REQUEST, message, &[(&asked.from, ""), (&held.from, "")])
                    .fix(held.change(asked.value), "");
                return;
            }
        }
    }
}
