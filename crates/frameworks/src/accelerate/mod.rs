//! Accelerate, and the Transformers Trainer over it.

pub(crate) mod about;
pub(crate) mod backend;
mod command;
mod costs;
mod effects;
mod fsdp;
mod grids;
mod keys;
mod launcher;
mod options;
mod plugin;
mod prepare;
mod read;
mod sharding;
mod trainer;

use pipeplan_diagnostics::{Missing, Refusal, Role, Value};
use pipeplan_job::{Change, Dtype, Edit, GradientStorage, Key, Provenance, Setting};
use pipeplan_syntax::Text;

use self::about::ACCELERATE_YAML;
use self::command::{trainers_file, trainers_flag};
use self::options::{Backend, Options};
use self::trainer::Trainer;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::deepspeed::config::ACCUM;
use crate::engine::Engine;
use crate::front_end::{FileKind, FrontEnd};
use crate::program::checkpointing;
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::rules::{self, shape};
use crate::{Documents, Framework, Freedom, Review, deepspeed};

pub(crate) struct Accelerate;

pub(crate) static TRAINER: crate::translate::Backend = backend::around(&Accelerate);

impl FrontEnd for Accelerate {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn judges(&self, docs: &Documents) -> bool {
        docs.is_for(&about::FRAMEWORK) || (docs.is_for(&deepspeed::about::FRAMEWORK) && is_in_front(docs))
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        command.launched_for == Some(&about::FRAMEWORK) || command.has("--per_device_train_batch_size")
    }

    fn read(&self, reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
        read::read(reading, text, kind)
    }

    fn claim(&self, reading: &mut Reading<'_>) {
        read::claim(reading);
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        read::follow(reading)
    }
}

impl Engine for Accelerate {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if !review.docs.has_native() {
            rules::check_neutral(review);
            // With no file to tell, a ZeRO stage means DeepSpeed's.
            if review.job.zero_stage.get() > Some(0) {
                review.job.gradient_storage.assume(GradientStorage::Buckets);
            }
            if review.job.gradient_storage.get().is_none_or(|storage| storage == GradientStorage::Tensors) {
                review.job.fused_optimizer.assume(true);
                costs::fill(review);
            } else {
                review.job.fp32_gradients.assume(false);
            }
            return Ok(());
        }
        let options = Options::of(review.docs);
        let (backend, trainer) = (options.backend(), Trainer::of(review));
        launcher::check(review, options);
        launcher::processes(review, options);
        grids::parallelism(review, options);
        trainer::fill_costs(review);
        fill_tf32(review, options);
        let is_launched = backend == Ok(Some(Backend::DeepSpeed));
        let has_file = review.docs.document(DEEPSPEED_JSON).is_some();
        let has_deepspeed = is_launched
            || (has_file && (trainers_file(review.docs).is_some() || !matches!(backend, Ok(Some(_)))));
        if has_deepspeed {
            deepspeed::layout::fill_sequence_parallel(review);
        }
        if backend == Ok(Some(Backend::Megatron)) {
            grids::megatron(review, options);
        } else {
            deepspeed::layout::grid(review);
        }
        if has_deepspeed {
            prepare::review(review, options, trainer.as_ref(), is_launched);
        } else {
            without_deepspeed(review, options, trainer.as_ref());
        }
        if trainer.is_some() {
            sharding::check(review, options);
        }
        shape::check(review);
        // A stage that the files do not state stands for FSDP.
        if review.job.zero_stage.origin().is_some_and(|origin| origin.provenance == Provenance::Derived) {
            review.job.engine.zero_estimator = None;
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        effects::account(review);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        let options = Options::of(review.docs);
        let origin = review.job.field(key).origin();
        let is_json = origin.is_none_or(|origin| origin.role == DEEPSPEED_JSON);
        let device = if value.to() == Some(true) { "cpu" } else { "none" };
        let option = |name, value: Value| Some(vec![options.edit(plugin::BLOCK, name, value)]);
        match key {
            Key::Recompute if trainers_flag(review.docs).is_some() && value.to_string() != "selective" => {
                Some(vec![checkpointing::spell(review.docs, value.to_string() == "full")])
            }
            Key::Dtype if stands_alone(options) && ["fp16", "bf16"].contains(&value.to_string().as_str()) => {
                let remove = |flag| Edit::remove(Role::Args, flag);
                let others =
                    ["--fp16", "--bf16"].into_iter().filter(|flag| review.docs.has(Role::Args, flag));
                Some(others.map(remove).chain([Edit::set(Role::Args, format!("--{value}"), true)]).collect())
            }
            _ if review.docs.document(DEEPSPEED_JSON).is_some() => {
                deepspeed::spell::spell(review, key, value, all).filter(|_| is_json)
            }
            Key::ZeroStage | Key::OffloadOptimizer | Key::OffloadParams
                if stands_alone(options) && options.backend() == Ok(None) =>
            {
                Some(fsdp::spell(review, all).into_iter().collect())
            }
            Key::OffloadOptimizer | Key::OffloadParams if options.backend() == Ok(Some(Backend::Fsdp)) => {
                Some(vec![options.edit("fsdp_config", "fsdp_offload_params", value.clone())])
            }
            Key::Dtype => {
                Some(vec![options.edit("", "mixed_precision", value.to_string().replace("fp32", "no"))])
            }
            _ if options.backend() != Ok(Some(Backend::DeepSpeed)) => None,
            Key::OffloadOptimizer => option("offload_optimizer_device", device.into()),
            Key::OffloadParams => option("offload_param_device", device.into()),
            Key::ZeroInit => option("zero3_init_flag", value.clone()),
            _ => None,
        }
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        let has_deepspeed = review.docs.document(DEEPSPEED_JSON).is_some()
            || Options::of(review.docs).backend() == Ok(Some(Backend::DeepSpeed));
        // FSDP offloads everything or nothing.
        if has_deepspeed {
            Freedom::OFFLOADING
        } else {
            Freedom { levers: &[Key::OffloadParams], ..Freedom::DATA_PARALLEL }
        }
    }
}

/// Whether Accelerate or the Trainer stands between a job's files and DeepSpeed.
pub(super) fn is_in_front(docs: &Documents) -> bool {
    docs.document(ACCELERATE_YAML).is_some()
        || trainers_file(docs).is_some()
        || docs.flag(Role::Launcher, "use_deepspeed").is_some()
}

/// Accelerate and the Trainer switch TF32 on for a compiled model, unless the Trainer's `--tf32` says otherwise.
fn fill_tf32(review: &mut Review<'_>, options: Options<'_>) {
    let dynamo = options.get("dynamo_backend").ok().flatten();
    let flags = ["torch_compile", "torch_compile_backend", "torch_compile_mode"];
    let mut asked = flags.into_iter().filter_map(|name| options.of_program(name)).chain(dynamo);
    if let Some(compiles) = asked.find(|setting| setting.value.truth() != Some(false)) {
        review.job.tf32.fill(&Ok(Setting::derived(compiles.origin.key, true)));
    }
}

/// Records the batch, the precision and the sharding under the other backends, which check none of them.
fn without_deepspeed(review: &mut Review<'_>, options: Options<'_>, trainer: Option<&Trainer>) {
    let backend = options.backend();
    if backend == Ok(None) && review.docs.document(ACCELERATE_YAML).is_none() && !stands_alone(options) {
        let missing = Missing::new("the Accelerate or DeepSpeed configuration", "that file as an argument");
        review.job.zero_stage.fill(&Err(missing.clone()));
        return deepspeed::batch::skip(review, &missing);
    }
    let micro = trainer.map_or_else(|| prepare::loader(review, options), |trainer| trainer.micro.clone());
    if micro.is_ok() {
        review.job.micro_batch.fill(&micro);
    }
    let written = options.of_program(ACCUM).or_else(|| options.on_command(ACCUM));
    let written = written.and_then(|setting| Some(Ok(setting.with(setting.value.to::<u64>()?))));
    if let Some(accum) = trainer.map(|trainer| trainer.accum.clone()).or(written)
        && backend != Ok(Some(Backend::Megatron))
    {
        review.job.accum.fill(&accum);
    }
    rules::layout::check_accum(review);
    if review.job.global_batch.is_mentioned() {
        rules::layout::check_batch(review, false);
    }
    let asked = trainer
        .and_then(Trainer::mixed_precision)
        .map_or_else(|| options.mixed_precision(), |own| Ok(Some(own)));
    let dtype = asked.and_then(|asked| match (asked, trainer.and_then(Trainer::precision_gap)) {
        (Some(asked), _) if ["fp16", "bf16", "fp8"].contains(&asked.value.as_str()) => asked.to(),
        (_, Some(missing)) => Err(missing),
        _ => Ok(Setting { value: Dtype::Fp32, origin: options.place("", "mixed_precision") }),
    });
    review.job.dtype.fill(&dtype);
    if let Err(missing) = backend.clone() {
        review.job.zero_stage.fill(&Err(missing));
    }
    fsdp::fill(review, options);
    if backend == Ok(Some(Backend::Megatron)) {
        review.job.gradient_storage.assume(GradientStorage::Buffer);
    } else {
        costs::fill(review);
    }
}

/// Whether the Trainer's flags say all there is to say on how the job is spread.
fn stands_alone(options: Options<'_>) -> bool {
    let docs = options.docs;
    // `accelerate launch` falls back on a configuration in the user's cache.
    let may_be_cached = docs.has(Role::Launcher, "accelerate");
    trainers_flag(docs).is_some()
        && trainers_file(docs).is_none()
        && (!may_be_cached || fsdp::of_trainer(options).is_some())
}
