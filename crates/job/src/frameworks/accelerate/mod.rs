//! Accelerate, and the Transformers Trainer over it.

mod defaults;
mod effects;
mod fsdp;
mod grids;
mod keys;
mod launcher;
mod options;
mod plugin;
mod prepare;
mod trainer;

pub(super) use self::effects::ARGUMENTS;
use self::options::{Backend, Options};
use self::trainer::Trainer;
pub(super) use self::trainer::fill_length;
use super::deepspeed::config::{ACCUM, Held, lax_bool};
use super::{Dialect, Offer, deepspeed};
use crate::rules::limit::Limit;
use crate::rules::{self, shape};
use crate::{Change, Edit, Gap, Job, Key, Known, Namespace, Refusal, Review, Rule, Setting, Value, Version};

pub(crate) struct Accelerate;

/// Its pipelines are those of its Megatron-LM backend.
static SCHEDULES: [Offer; 2] = [Offer::new("1f1b", "1f1b"), Offer::new("interleaved", "interleaved")];

impl Dialect for Accelerate {
    fn title(&self) -> &'static str {
        "Accelerate"
    }

    fn newest(&self) -> Version {
        Version(1, 16, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        super::megatron::limits::newest()
    }

    fn rules(&self) -> Vec<&'static Rule> {
        let json = &deepspeed::file::ACCELERATE_RULES;
        [&launcher::RULES[..], json, &plugin::RULES, &prepare::RULES, &[&trainer::MISMATCH], &grids::RULES]
            .concat()
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if !review.job.has_native() {
            rules::check_neutral(review);
            return Ok(());
        }
        let options = Options::of(review.job);
        let (backend, trainer) = (options.backend(), Trainer::of(review));
        launcher::check(review, options);
        launcher::processes(review, options);
        grids::parallelism(review, options);
        trainer::fill_costs(review);
        fill_tf32(review, options);
        let is_launched = backend == Ok(Some(Backend::DeepSpeed));
        let has_file = review.job.document(Namespace::Json).is_some();
        let has_deepspeed = is_launched
            || (has_file && (trainer::file(review.job).is_some() || !matches!(backend, Ok(Some(_)))));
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
        shape::check(review);
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        effects::account(review);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        let options = Options::of(review.job);
        let origin = review.facts.origin(key);
        let is_json = origin.is_none_or(|origin| origin.namespace == Namespace::Json);
        let device = if value.to() == Some(true) { "cpu" } else { "none" };
        let option = |name, value: Value| Some(vec![options.edit(plugin::BLOCK, name, value)]);
        match key {
            Key::Recompute if trainer::shows(review.job).is_some() && value.to_string() != "selective" => {
                Some(vec![deepspeed::checkpointing::spell(review.job, value.to_string() == "full")])
            }
            Key::Dtype if stands_alone(options) && ["fp16", "bf16"].contains(&value.to_string().as_str()) => {
                let remove = |flag| Edit::remove(Namespace::Args, flag);
                let others = ["--fp16", "--bf16"]
                    .into_iter()
                    .filter(|flag| review.job.entry(Namespace::Args, flag).is_some());
                Some(
                    others
                        .map(remove)
                        .chain([Edit::set(Namespace::Args, format!("--{value}"), true)])
                        .collect(),
                )
            }
            _ if review.job.document(Namespace::Json).is_some() => {
                deepspeed::spell::spell(review, key, value, all).filter(|_| is_json)
            }
            Key::ZeroStage if stands_alone(options) && options.backend() == Ok(None) => {
                Some(fsdp::spell(options, value.to()?).into_iter().collect())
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
}

/// Whether Accelerate or the Trainer stands between a job's files and DeepSpeed.
pub(super) fn is_in_front(job: &Job) -> bool {
    job.document(Namespace::Yaml).is_some()
        || trainer::file(job).is_some()
        || options::flag(job, Namespace::Launcher, "use_deepspeed").is_some()
}

/// Accelerate and the Trainer switch TF32 on for a compiled model, unless the Trainer's `--tf32` says otherwise.
fn fill_tf32(review: &mut Review<'_>, options: Options<'_>) {
    let dynamo = options.get("dynamo_backend").ok().flatten();
    let flags = ["torch_compile", "torch_compile_backend", "torch_compile_mode"];
    let mut asked = flags.into_iter().filter_map(|name| options.of_program(name)).chain(dynamo);
    if let Some(compiles) = asked.find(|held| lax_bool(&held.value) != Some(false)) {
        review.facts.fill(Key::Tf32, &Ok(Setting::derived(compiles.origin.key, true)));
    }
}

/// A value for a key of the DeepSpeed configuration, which may be known only when the job runs.
fn or_unknown(known: Known<Value>, key: &str) -> Held {
    known.unwrap_or_else(|gap| Setting::derived(key, Value::Unknown(gap)))
}

/// Records the batch, the precision and the sharding under the other backends, which check none of them.
fn without_deepspeed(review: &mut Review<'_>, options: Options<'_>, trainer: Option<&Trainer>) {
    let backend = options.backend();
    if backend == Ok(None) && review.job.document(Namespace::Yaml).is_none() && !stands_alone(options) {
        let gap = Gap::new("the Accelerate or DeepSpeed configuration", "that file as an argument");
        review.facts.fill::<u64>(Key::ZeroStage, &Err(gap.clone()));
        return deepspeed::batch::skip(review, &gap);
    }
    let micro = trainer.map_or_else(|| prepare::loader(review, options), |trainer| trainer.micro.clone());
    if micro.is_ok() {
        review.facts.fill(Key::MicroBatch, &micro);
    }
    let written = options.of_program(ACCUM).or_else(|| options.on_command(ACCUM));
    let written = written.and_then(|held| Some(Ok(held.with(held.value.to::<u64>()?))));
    if let Some(accum) = trainer.map(|trainer| trainer.accum.clone()).or(written)
        && backend != Ok(Some(Backend::Megatron))
    {
        review.facts.fill(Key::Accum, &accum);
    }
    rules::layout::check_accum(review);
    if review.facts.mentions(Key::GlobalBatch) {
        rules::layout::check_batch(review, false);
    }
    let asked = trainer
        .and_then(Trainer::mixed_precision)
        .map_or_else(|| options.mixed_precision(), |own| Ok(Some(own)));
    let dtype = asked.and_then(|asked| match (asked, trainer.and_then(Trainer::precision_gap)) {
        (Some(asked), _) if ["fp16", "bf16", "fp8"].contains(&asked.value.as_str()) => Ok(asked),
        (_, Some(gap)) => Err(gap),
        _ => Ok(Setting { value: "fp32".into(), origin: options.place("", "mixed_precision") }),
    });
    review.facts.fill(Key::Dtype, &dtype);
    if let Err(gap) = backend {
        review.facts.fill::<u64>(Key::ZeroStage, &Err(gap));
    }
    fsdp::fill(review, options);
}

/// Whether the Trainer's flags say all there is to say on how the job is spread.
fn stands_alone(options: Options<'_>) -> bool {
    let job = options.job;
    // `accelerate launch` falls back on a configuration in the user's cache.
    let may_be_cached = job.entry(Namespace::Launcher, "accelerate").is_some();
    trainer::shows(job).is_some()
        && trainer::file(job).is_none()
        && (!may_be_cached || fsdp::of_trainer(options).is_some())
}
