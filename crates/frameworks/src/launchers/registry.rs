//! Every launcher. Adding one is a file, and its line here.

use pipeplan_shell::Wrapper;

use super::launcher::Launcher;

use super::{accelerate, deepspeed, mpirun, other, ray, slurm, torchrun, torchtitan};

static ALL: [&Launcher; 10] = [
    &ray::RAY,
    &torchrun::TORCHRUN,
    &torchrun::LEGACY,
    &torchrun::DERIVED,
    &deepspeed::DEEPSPEED,
    &accelerate::ACCELERATE,
    &slurm::SBATCH,
    &slurm::SRUN,
    &mpirun::MPIRUN,
    &torchtitan::RUN_TRAIN,
];

pub(super) fn named(name: &str) -> Option<&'static Launcher> {
    let name = name.rsplit('/').next()?;
    ALL.into_iter().find(|launcher| launcher.names.contains(&name))
}

/// Whether a script has the name of a launcher anywhere outside its comments.
pub(crate) fn is_named_in(script: &str) -> bool {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| line.split([' ', '\t', '"', '\'', '=', '(', ';'])).any(|word| named(word).is_some())
}

pub(super) fn of(wrapper: &Wrapper) -> &'static Launcher {
    let name = wrapper.name.as_str();
    named(name).unwrap_or_else(|| match name.rsplit('/').next().unwrap_or(name) {
        name if other::ELSEWHERE.names.contains(&name) => &other::ELSEWHERE,
        _ if wrapper.options.iter().any(|word| word.as_str().starts_with("--nproc")) => &torchrun::DERIVED,
        _ => &other::UNKNOWN,
    })
}
