//! What a command shows of its program: whether it uses the Trainer, and whether an argument that it leaves out has
//! the Trainer's default. A program may set one from a file or from flags of its own.

use pipeplan_diagnostics::{Entry, Role};

use crate::Documents;
use crate::rules::keys::among;

/// Flags that only a program with the Trainer has.
const TRAINERS_OWN: &str = "per_device_train_batch_size per_device_eval_batch_size do_train do_eval save_total_limit \
    save_strategy eval_strategy evaluation_strategy";
/// Further flags that show that the Trainer's own parser reads the command.
const TELLING: &str = "logging_steps lr_scheduler_type num_train_epochs overwrite_output_dir report_to \
    dataloader_num_workers";

/// Its other common flags, which any program may have as well.
const COMMON: &str = "deepspeed local_rank output_dir seed fp16 bf16 tf32 learning_rate weight_decay max_grad_norm \
    adam_beta1 adam_beta2 adam_epsilon warmup_steps warmup_ratio max_steps save_steps eval_steps optim run_name fsdp \
    gradient_accumulation_steps gradient_checkpointing activation_checkpointing model_name_or_path";

/// Names that programs give to the Trainer's arguments.
const ALIASES: [(&str, &str); 3] = [
    ("per_device_train_batch_size", "batch_size train_batch_size micro_batch_size batch_size_per_gpu"),
    ("gradient_accumulation_steps", "grad_acc_steps grad_accum grad_accum_steps accumulation_steps"),
    ("learning_rate", "lr"),
];

/// The `--deepspeed` flag, if it names a file. For other scripts it is a switch.
pub(super) fn trainers_file(docs: &Documents) -> Option<&Entry> {
    let entry = docs.entry(Role::Args, "--deepspeed").filter(|entry| entry.value.to::<bool>().is_none());
    entry.filter(|_| docs.flag(Role::Args, "deepspeed_config").is_none())
}

/// The flag that shows that the program uses the Trainer.
pub(super) fn trainers_flag(docs: &Documents) -> Option<&Entry> {
    let program = docs.entry(Role::Launcher, "program");
    let is_not = program.is_some_and(|program| program.value.to_string().contains("no_trainer"))
        || docs.has(Role::Args, "--deepspeed");
    trainers_file(docs)
        .or_else(|| TRAINERS_OWN.split(' ').find_map(|name| docs.flag(Role::Args, name)).filter(|_| !is_not))
}

/// The file of its own that the program takes its arguments from, as TRL's recipes do.
pub(super) fn recipe(docs: &Documents) -> Option<&Entry> {
    let is_file =
        |entry: &&Entry| [".yaml", ".yml", ".json"].iter().any(|end| entry.value.to_string().ends_with(end));
    ["", "--config", "--config_file", "--config_path"]
        .iter()
        .find_map(|key| docs.entry(Role::Args, key).filter(is_file))
}

/// What may set this argument in place of its default, as the subject of "may set".
pub(super) fn overrider(docs: &Documents, argument: &str) -> Option<String> {
    if recipe(docs).is_some() {
        return Some("the program's own configuration file".into());
    }
    let flags = || docs.entries(Role::Args).iter();
    let has_trainers_parser =
        flags().map(Entry::snake_name).any(|name| among(TRAINERS_OWN, &name) || among(TELLING, &name));
    let aliases = ALIASES.iter().find(|(own, _)| *own == argument).map_or("", |(_, aliases)| aliases);
    let mut options = flags().filter(|flag| flag.key.starts_with("--"));
    let alias = options.clone().find(|flag| among(aliases, &flag.snake_name()));
    let own =
        alias.or_else(|| options.find(|flag| !has_trainers_parser && !among(COMMON, &flag.snake_name())))?;
    Some(format!("a program with flags of its own, such as {},", own.key))
}
