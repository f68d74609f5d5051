//! Frameworks whose files pipeplan recognises and does not read. They get status 2, with the flags to give.

use std::path::Path;

use pipeplan_diagnostics::{Refusal, Source};

use super::command::imports;

/// How to recognise one framework, and where its files keep what pipeplan's flags need.
pub(crate) struct Foreign {
    name: &'static str,
    /// Its Python package.
    module: &'static str,
    /// Executables, and the ends of the paths of its programs.
    programs: &'static [&'static str],
    /// Arguments that only it takes.
    arguments: &'static [&'static str],
    /// A file is its own if it has every key of one of these sets.
    keys: &'static [&'static [&'static str]],
    flags: &'static str,
}

static FOREIGN: [Foreign; 4] = [
    Foreign {
        name: "NeMo",
        module: "nemo",
        programs: &[
            "nemo",
            "megatron_gpt_pretraining.py",
            "megatron_gpt_finetuning.py",
            "megatron_t5_pretraining.py",
        ],
        arguments: &[
            "trainer.devices",
            "trainer.num_nodes",
            "model.global_batch_size",
            "exp_manager.exp_dir",
        ],
        keys: &[
            &["exp_manager"],
            &["trainer", "devices", "tensor_model_parallel_size"],
            &["trainer", "devices", "pipeline_model_parallel_size"],
        ],
        flags: "--gpus (trainer.devices x trainer.num_nodes), --tp (tensor_model_parallel_size), \
                --pp (pipeline_model_parallel_size), --micro-batch (micro_batch_size) and --global-batch (global_batch_size)",
    },
    Foreign {
        name: "ColossalAI",
        module: "colossalai",
        programs: &["colossalai"],
        arguments: &[],
        keys: &[],
        flags: "--gpus, --tp (tp_size), --pp (pp_size), --micro-batch (microbatch_size) and --microbatches (num_microbatches)",
    },
    Foreign {
        name: "FlagScale",
        module: "flagscale",
        programs: &["flagscale"],
        arguments: &["action"],
        keys: &[&["experiment", "task", "runner"], &["system", "model", "tensor_model_parallel_size"]],
        flags: "--gpus (nnodes x nproc_per_node), --tp (tensor_model_parallel_size), --pp (pipeline_model_parallel_size), \
                --micro-batch (micro_batch_size) and --global-batch (global_batch_size)",
    },
    Foreign {
        name: "OpenRLHF",
        module: "openrlhf",
        programs: &[],
        arguments: &["--micro_train_batch_size", "--actor_num_gpus_per_node"],
        keys: &[],
        flags: "--gpus (the actor's), --micro-batch (micro_train_batch_size), --global-batch (train_batch_size) \
                and --zero-stage (zero_stage)",
    },
];

impl Foreign {
    pub(crate) fn refusal(&self, path: &Path) -> Refusal {
        Refusal::new(format!("{} is for {}, whose rules pipeplan does not know", path.display(), self.name))
            .help(format!("to check the layout alone, leave out the file and give {}", self.flags))
    }
}

/// The framework of a command, from its program, its arguments' keys and the program's code.
pub(crate) fn of_command(program: &str, keys: &[&str], code: &str) -> Option<&'static Foreign> {
    let is_named = |name: &&str| {
        program.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
    };
    FOREIGN.iter().find(|foreign| {
        foreign.programs.iter().any(is_named)
            || program.strip_prefix(foreign.module).is_some_and(|rest| rest.starts_with('.'))
            || keys.iter().any(|key| foreign.arguments.contains(&key.trim_start_matches('+')))
            || imports(code, foreign.module)
    })
}

/// Refuses a configuration or a Python file of one of these frameworks.
pub(crate) fn refuse(source: &Source) -> Result<(), Refusal> {
    let code = source.text().lines().filter(|line| !line.trim_start().starts_with('#'));
    let before_signs = code
        .flat_map(|line| line.split_inclusive([':', '=']))
        .filter_map(|part| part.strip_suffix([':', '=']));
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let last_word = |part: &str| {
        let name = part.trim_end_matches([' ', '"', '\'']).rsplit(|c| !is_in_name(c)).next();
        name.unwrap_or_default().to_lowercase().replace('-', "_")
    };
    let keys: std::collections::BTreeSet<String> = before_signs.map(last_word).collect();
    let is_python = source.name().ends_with(".py");
    let owner = FOREIGN.iter().find(|foreign| match is_python {
        true => imports(source.text(), foreign.module),
        false => foreign.keys.iter().any(|set| set.iter().all(|key| keys.contains(*key))),
    });
    owner.map_or(Ok(()), |foreign| Err(foreign.refusal(Path::new(source.name()))))
}
