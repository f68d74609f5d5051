//! Every framework. Adding one is a folder, and its line here.

use pipeplan_diagnostics::words::{did_you_mean, list};
use pipeplan_diagnostics::{GIVE_FLAGS, Refusal};

use crate::engine::Engine;
use crate::front_end::FrontEnd;
use crate::launchers::Launchers;
use crate::log::format::LogFormat;
use crate::{Documents, Framework, Target};

/// Where two could take a command or a file for their own, the earlier does.
pub(crate) static FRONT_ENDS: &[&dyn FrontEnd] = &[
    &crate::swift::SWIFT,
    &crate::verl::VERL,
    &crate::slime::SLIME,
    &crate::nemo_rl::NEMO_RL,
    &crate::primus::PRIMUS,
    &crate::automodel::AUTOMODEL,
    &crate::bridge::BRIDGE,
    &crate::nanotron::NANOTRON,
    &crate::axolotl::AXOLOTL,
    &crate::llama_factory::LLAMA_FACTORY,
    &crate::trl::TRL,
    &crate::neox::NEOX,
    &crate::fairseq::Fairseq,
    &crate::pytorch::PyTorch,
    &crate::torchtitan::Torchtitan,
    &crate::merak::Merak,
    &crate::megatron::Megatron,
    &crate::accelerate::Accelerate,
    &crate::deepspeed::DeepSpeed,
];

/// Where two time the same steps, the earlier counts.
pub(crate) static LOG_FORMATS: &[&LogFormat] = &[
    &crate::megatron::log::FORMAT,
    &crate::nemo::LOG,
    &crate::bridge::log::FORMAT,
    &crate::torchtitan::log::FORMAT,
    &crate::deepspeed::log::PIPELINE,
    &crate::deepspeed::log::PLAIN,
];

/// The launchers and the frameworks' own commands, for the evaluator of scripts.
pub static LAUNCHERS: Launchers =
    Launchers { trains: |name| frameworks().any(|framework| framework.commands.contains(&name)) };

/// Every framework.
pub fn frameworks() -> impl Iterator<Item = &'static Framework> {
    FRONT_ENDS.iter().map(|front_end| front_end.framework())
}

/// The framework whose schedules any PyTorch program can run.
pub fn schedule_library() -> Option<Target> {
    frameworks()
        .find(|framework| framework.schedule_files.is_some_and(|files| !files.compute_only))
        .map(Target::from)
}

pub(crate) fn engine_of(docs: &Documents) -> &'static dyn Engine {
    let front_end = FRONT_ENDS.iter().find(|front_end| front_end.judges(docs));
    front_end.map_or(&crate::engine::Neutral, |front_end| front_end.engine())
}

/// Reads `NAME` or `NAME@VERSION`.
pub(crate) fn parse_target(text: &str) -> Result<Target, Refusal> {
    let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
    let is_named = |framework: &&Framework| {
        [framework.name].iter().chain(framework.aliases).any(|known| known.eq_ignore_ascii_case(name))
    };
    let Some(framework) = frameworks().find(is_named) else {
        let names = || frameworks().map(|framework| framework.name);
        return Err(Refusal::new(format!("pipeplan does not know the framework `{name}`"))
            .help(did_you_mean(name, names()))
            .help(format!("it knows {}", list(names(), "and")))
            .help(format!("for another, leave out --framework and {GIVE_FLAGS}")));
    };
    let parse = |text: &str| {
        (framework.parse_release)(text).ok_or_else(|| {
            Refusal::new(format!("`{text}` is not a release number of {framework}"))
                .help(format!("the newest known is {}@{}", framework.name, framework.newest))
        })
    };
    Ok(Target { framework, version: version.map(parse).transpose()? })
}
