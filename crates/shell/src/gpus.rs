//! How many processes each launcher starts, which is the job's GPU count.

use std::sync::Arc;

use crate::launch::Launcher;
use crate::limits::Result;
use crate::options::{Flag, value};
use crate::shell::Shell;
use crate::slurm;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// The number of processes of a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Gpus {
    /// The script gives it.
    Known {
        /// Over all nodes.
        count: u64,
        /// On each node, if the script says.
        per_node: Option<u64>,
        /// The words that give it: the count per node first, then the nodes.
        from: Vec<Text>,
    },
    /// It is decided when the script runs.
    Unknown(Unknown),
    /// The command does not say: a plain `python`, or a launcher that has a configuration file.
    Unstated,
}

fn cluster(what: &'static str, launcher: &Text) -> Text {
    Text::hole(Unknown::new(Cause::Cluster(what), launcher.span()))
}

const EVERY_GPU: &str = "the launcher takes every GPU that it finds";

impl Shell<'_> {
    pub(crate) fn count_gpus(&mut self, launcher: Launcher, word: &Text, options: &[Flag]) -> Result<Gpus> {
        // A word of which nothing is known may hold the options that are missing.
        let stray =
            options.iter().flat_map(|flag| flag.values.iter().skip(usize::from(!flag.name.is_empty())));
        let stray = stray.into_iter().find(|word| word.is_hole()).cloned();
        let option = |names: &[&str]| value(options, names).or_else(|| stray.clone());
        Ok(match launcher {
            Launcher::Torchrun => self.torchrun(word, option),
            Launcher::DeepSpeed => self.deepspeed(word, option)?,
            Launcher::Accelerate => {
                option(&["--num-processes"]).map_or(Gpus::Unstated, |total| self.total(total))
            }
            Launcher::Srun => self.srun(word, options),
            Launcher::Mpirun => {
                let total =
                    option(&["-np", "--np", "-n", "--n", "-c"]).or(self.exported("SLURM_NTASKS").cloned());
                self.total(total.unwrap_or_else(|| cluster("mpirun starts a process on every slot", word)))
            }
            Launcher::RunTrain => self.per_node(
                self.exported("NGPU").cloned().unwrap_or_else(|| Text::computed("8", word.span())),
                None,
            ),
            Launcher::Unknown => self.total(cluster("the launcher is not one that pipeplan knows", word)),
            Launcher::None => {
                self.exported("WORLD_SIZE").map_or(Gpus::Unstated, |total| self.total(total.clone()))
            }
        })
    }

    fn count(&self, text: &Text) -> std::result::Result<u64, Arc<Unknown>> {
        text.number().ok_or_else(|| self.unevaluated(text))
    }

    fn total(&self, total: Text) -> Gpus {
        match self.count(&total) {
            Ok(count) => Gpus::Known { count, per_node: None, from: vec![total] },
            Err(unknown) => Gpus::Unknown(Unknown::clone(&unknown)),
        }
    }

    fn per_node(&self, each: Text, nodes: Option<Text>) -> Gpus {
        match (self.count(&each), nodes.as_ref().map_or(Ok(1), |nodes| self.count(nodes))) {
            (Ok(gpus), Ok(count)) => Gpus::Known {
                count: gpus.saturating_mul(count),
                per_node: Some(gpus),
                from: [each].into_iter().chain(nodes).collect(),
            },
            (Err(unknown), _) | (_, Err(unknown)) => Gpus::Unknown(Unknown::clone(&unknown)),
        }
    }

    fn visible_gpus(&self, launcher: &Text) -> Text {
        let listed =
            self.exported("CUDA_VISIBLE_DEVICES").map(|list| list.map(|list| list_length(list).to_string()));
        listed
            .or(self.exported("SLURM_GPUS_ON_NODE").cloned())
            .unwrap_or_else(|| cluster(EVERY_GPU, launcher))
    }

    fn torchrun(&self, word: &Text, option: impl Fn(&[&str]) -> Option<Text>) -> Gpus {
        let each = option(&["--nproc-per-node", "--nproc"]).or(self.exported("PET_NPROC_PER_NODE").cloned());
        let each = match each {
            Some(each) if matches!(each.as_str(), "gpu" | "auto") => self.visible_gpus(word),
            each => each.unwrap_or_else(|| Text::computed("1", word.span())),
        };
        let nodes = option(&["--nnodes", "--nnode"]).or(self.exported("PET_NNODES").cloned());
        let nodes = nodes.map(|nodes| match nodes.known().and_then(|range| range.split_once(':')) {
            Some((least, most)) if least == most => nodes.part(least),
            Some(_) => cluster("the number of nodes is elastic", &nodes),
            None => nodes.clone(),
        });
        self.per_node(each, nodes)
    }

    fn deepspeed(&mut self, word: &Text, option: impl Fn(&[&str]) -> Option<Text>) -> Result<Gpus> {
        let given = |names| option(names).filter(|count| count.as_str() != "-1");
        let (each, nodes) = (given(&["--num-gpus"]), given(&["--num-nodes"]));
        if let Some(excluded) = option(&["--exclude", "-e"]).filter(|_| each.is_none() || nodes.is_none()) {
            return Ok(self.total(Text::hole(self.unevaluated(&excluded))));
        }
        if let Some(included) = option(&["--include", "-i"]).filter(|_| each.is_none()) {
            let slots = included.as_str().split('@').map(|host| Some(list_length(host.split_once(':')?.1)));
            let total = slots.sum::<Option<usize>>().map(|total| included.map(|_| total.to_string()));
            return Ok(self.total(total.unwrap_or_else(|| cluster(EVERY_GPU, &included))));
        }
        let Some(path) = option(&["--hostfile", "-H"]).filter(|_| each.is_none() || nodes.is_none()) else {
            return Ok(self.per_node(each.unwrap_or_else(|| self.visible_gpus(word)), nodes));
        };
        let hostfile = self.content(&path)?;
        if hostfile.known().is_none() {
            return Ok(self.total(Text::hole(self.unevaluated(&hostfile))));
        }
        let hosts = hostfile.as_str().lines().filter(|line| !line.trim_start().starts_with('#'));
        let slots = hosts.filter_map(|line| line.split_once("slots=")?.1.trim().parse::<u32>().ok());
        let slots: Vec<u64> =
            slots.take(nodes.as_ref().and_then(Text::number).unwrap_or(usize::MAX)).map(u64::from).collect();
        let shown = |number: u64| Text::computed(number.to_string(), path.span());
        Ok(match (each, nodes) {
            _ if slots.is_empty() => self.total(cluster(EVERY_GPU, &path)),
            (Some(each), _) => self.per_node(each, Some(shown(slots.len() as u64))),
            (None, Some(nodes)) if nodes.known().is_none() => self.total(nodes),
            (None, _) => self.total(shown(slots.iter().sum())),
        })
    }

    fn srun(&self, word: &Text, options: &[Flag]) -> Gpus {
        let setting = |names, variable| value(options, names).or(self.exported(variable).cloned());
        let nodes = setting(slurm::NODES, "SLURM_NNODES");
        let each = setting(slurm::TASKS_PER_NODE, "SLURM_NTASKS_PER_NODE");
        let tasks = value(options, slurm::TASKS).or(value(&self.surroundings.allocation, slurm::TASKS));
        match (tasks, each, nodes) {
            (Some(tasks), ..) => self.total(tasks),
            (None, Some(each), Some(nodes)) => self.per_node(each, Some(nodes)),
            (None, None, Some(nodes)) if !self.surroundings.allocation.is_empty() => self.total(nodes),
            _ => self.total(
                setting(&[], "SLURM_NTASKS")
                    .unwrap_or_else(|| Text::hole(self.inherited("SLURM_NTASKS", word.span()))),
            ),
        }
    }
}

fn list_length(list: &str) -> usize {
    list.split(',').filter(|item| !item.trim().is_empty()).count()
}
