//! `#SBATCH` lines, and the variables that Slurm sets from them.

use crate::options::{Flag, flags, value};
use crate::shell::Shell;
use crate::text::Text;

pub(crate) const NODES: &[&str] = &["--nodes", "-N"];
pub(crate) const TASKS: &[&str] = &["--ntasks", "-n"];
pub(crate) const TASKS_PER_NODE: &[&str] = &["--ntasks-per-node", "--tasks-per-node"];

/// The options in the comments before the first command, where sbatch stops reading.
fn directives(script: &Text) -> Vec<Text> {
    let header =
        script.as_str().lines().take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let options = header.filter_map(|line| line.strip_prefix("#SBATCH"));
    let options = options.map(|line| line.split(" #").next().unwrap_or(line));
    let words = options.flat_map(str::split_ascii_whitespace);
    words.map(|word| script.part(word)).collect()
}

/// The count in `8`, `a100:8` or `gpu:a100:8`.
fn after_type(request: &Text) -> Option<Text> {
    let count = request.part(request.as_str().rsplit(':').next()?);
    (count.number::<u64>().is_some() || count.known().is_none()).then_some(count)
}

pub(crate) fn gpus_per_node(options: &[Flag]) -> Option<Text> {
    let resources = value(options, &["--gres"]).unwrap_or_default();
    let gres = resources.as_str().split(',').find(|resource| resource.starts_with("gpu:"));
    after_type(&value(options, &["--gpus-per-node"]).or(gres.map(|gres| resources.part(gres)))?)
}

fn product(a: Option<&Text>, b: Option<&Text>) -> Option<Text> {
    let product = a?.number::<u64>()?.checked_mul(b?.number()?)?;
    Some(Text::computed(product.to_string(), a?.span()))
}

impl Shell<'_> {
    /// Enters the allocation that a batch script asks for. `overrides` are sbatch's own options.
    pub(crate) fn allocate(&mut self, script: &Text, overrides: &[Text]) {
        let options = flags(&[&directives(script), overrides].concat());
        if options.is_empty() {
            return;
        }
        // A range such as `2-4` leaves the count to Slurm.
        let count =
            |names| value(&options, names).filter(|count| count.number::<u64>().is_some() || count.is_hole());
        let (nodes, per_node, gpus) = (count(NODES), count(TASKS_PER_NODE), gpus_per_node(&options));
        let tasks = count(TASKS).or_else(|| product(nodes.as_ref(), per_node.as_ref()));
        let total = value(&options, &["--gpus", "-G"]).as_ref().and_then(after_type);
        let variables = [
            ("SLURM_NNODES", &nodes),
            ("SLURM_JOB_NUM_NODES", &nodes),
            ("SLURM_NTASKS", &tasks),
            ("SLURM_NPROCS", &tasks),
            ("SLURM_NTASKS_PER_NODE", &per_node),
            ("SLURM_GPUS_ON_NODE", &gpus),
            ("SLURM_GPUS_PER_NODE", &value(&options, &["--gpus-per-node"])),
            ("SLURM_GPUS", &total),
            ("SLURM_JOB_NAME", &value(&options, &["--job-name", "-J"])),
            ("SLURM_SUBMIT_DIR", &Some(Text::clone(&self.state.directory))),
        ];
        for (name, value) in variables {
            if let Some(value) = value {
                self.export(name, value.clone());
            }
        }
        self.surroundings.allocation = options;
    }

    /// Whether a default for this variable would be wrong, because the scheduler sets it.
    pub(crate) fn is_set_by_cluster(&self, name: &str) -> bool {
        let in_job = !self.surroundings.allocation.is_empty() || self.surroundings.tasks.is_some();
        (in_job && name.starts_with("SLURM_")) || name == "RANDOM"
    }
}
