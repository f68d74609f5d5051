//! Whether an argument that the command leaves out has the Trainer's default. A program may set it from a file or
//! from flags of its own.

use pipeplan_diagnostics::Role;

use super::trainer::has_recipe;
use crate::Documents;
use crate::deepspeed::adapters::name;
use crate::deepspeed::keys::among;

/// Flags that show that the Trainer's own parser reads the command.
const TELLING: &str = "per_device_train_batch_size per_device_eval_batch_size do_train do_eval save_total_limit \
    save_strategy eval_strategy evaluation_strategy logging_steps lr_scheduler_type num_train_epochs \
    overwrite_output_dir report_to dataloader_num_workers";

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

/// What may set this argument in place of its default, as the subject of "may set".
pub(super) fn overrider(docs: &Documents, argument: &str) -> Option<String> {
    if has_recipe(docs) {
        return Some("the program's own configuration file".into());
    }
    let flags = || docs.document(Role::Args).into_iter().flat_map(|args| &args.entries);
    let has_trainers_parser = flags().any(|flag| among(TELLING, &name(flag)));
    let aliases = ALIASES.iter().find(|(own, _)| *own == argument).map_or("", |(_, aliases)| aliases);
    let mut options = flags().filter(|flag| flag.key.starts_with("--"));
    let alias = options.clone().find(|flag| among(aliases, &name(flag)));
    let own = alias.or_else(|| options.find(|flag| !has_trainers_parser && !among(COMMON, &name(flag))))?;
    Some(format!("a program with flags of its own, such as {},", own.key))
}
