//! DeepSpeed.

pub(crate) mod adapters;
pub(crate) mod batch;
pub(crate) mod checkpointing;
pub(crate) mod config;
pub(crate) mod file;
mod host;
pub(crate) mod keys;
pub(crate) mod layout;
mod optimizer;
pub(crate) mod partition;
pub(crate) mod pipeline;
mod precision;
mod quantize;
pub(crate) mod sections;
pub(crate) mod spell;
mod zero;

use self::config::{ACCUM, Config, GLOBAL, MICRO, STAGE, names, underline};
use self::file::Opener;
pub(crate) use self::host::Host;
pub(crate) use self::host::review_under;
use super::{Dialect, Offer, accelerate, pytorch};
use crate::effects::{Effects, as_written, in_snake_case};
use crate::rules::limit::Limit;
use crate::rules::{layout as shared, shape};
use crate::{
    Change, Edit, Gap, Key, Known, Namespace, Origin, Refusal, Review, Rule, Severity, Value, Version,
};

static AUTO_UNFILLED: Rule = Rule {
    id: "auto-unfilled",
    summary: "A configuration for DeepSpeed on its own has no \"auto\".",
    why: "Only Accelerate and the Trainer fill it in. DeepSpeed drops it in the ZeRO section, so that the default \
          applies. In fp16.enabled and bf16.enabled it counts as true before 0.17.1, and as false since.",
    example: "`\"stage\": \"auto\"` runs without ZeRO.",
    upstream: "DeepSpeed: deepspeed/runtime/config_utils.py, DeepSpeedConfigModel",
};

/// The first releases in which pydantic validates these sections.
const TYPED_ZERO: Version = Version(0, 7, 0);
const TYPED_PRECISION: Version = Version(0, 17, 1);

fn name_the_release(job: &crate::Job) -> String {
    let is_fork = job.target.is_some_and(|target| target.framework == crate::Framework::Megatron);
    let name = if is_fork { "megatron-deepspeed" } else { "deepspeed" };
    format!("to check against the release of DeepSpeed that you run, add --framework {name}@VERSION")
}

pub(crate) struct DeepSpeed;

pub(super) static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));
pub(super) static ARGUMENTS: Effects = Effects::new(include_str!("arguments.tsv"));

static SCHEDULES: [Offer; 3] = [
    Offer::new("1f1b", "TrainSchedule"),
    Offer::new("forward-only", "InferenceSchedule"),
    Offer { since: Version(0, 19, 8), ..Offer::new("dualpipev", "DualPipeV") },
];

static LIMITS: [Limit; 1] = [pytorch::DUALPIPEV_LIMIT];

impl Dialect for DeepSpeed {
    fn title(&self) -> &'static str {
        "DeepSpeed"
    }

    fn newest(&self) -> Version {
        Version(0, 20, 3)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &LIMITS
    }

    fn rules(&self) -> Vec<&'static Rule> {
        let own = [&AUTO_UNFILLED, &host::BATCH_DIFFERS];
        [
            &file::RULES[..],
            &sections::RULES,
            &batch::RULES,
            &own,
            &precision::RULES,
            &optimizer::RULES,
            &quantize::RULES,
            &zero::RULES,
            &pipeline::RULES,
        ]
        .concat()
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if accelerate::is_in_front(review.job) {
            return accelerate::Accelerate.review(review);
        }
        accelerate::fill_length(review);
        adapters::fill(review);
        checkpointing::fill(review);
        let pipeline = layout::settle(review);
        let is_one_stage = review.facts.get::<u64>(Key::Pp) == Some(1);
        let without_pipeline = pipeline.as_ref().filter(|_| is_one_stage).map(Edit::drop);
        let host = Host { title: "DeepSpeed", pipeline, without_pipeline };
        shared::check_accum(review);
        match file::open(review, Opener::DeepSpeed) {
            Ok(config) => alone(review, config, &host),
            Err(gap) => {
                if review.job.has_native() {
                    batch::skip(review, &gap);
                } else {
                    shared::check_batch(review, false);
                }
                pipeline::check_zero(review, &host, review.release());
            }
        }
        shape::check(review);
        if host.pipeline.is_some() {
            pipeline::split(review, review.release())?;
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        if accelerate::is_in_front(review.job) {
            return accelerate::Accelerate.account(review);
        }
        review.account_for(Namespace::Args, &[&ARGUMENTS, &accelerate::ARGUMENTS], in_snake_case);
        review.account_for(Namespace::Json, &[&EFFECTS], as_written);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        match accelerate::is_in_front(review.job) {
            true => accelerate::Accelerate.spell(review, key, value, all),
            false => spell::spell(review, key, value, all),
        }
    }
}

/// Judges a configuration that the script hands to DeepSpeed as it is.
fn alone(review: &mut Review<'_>, mut config: Config, host: &Host) {
    for (own, key) in [
        (Key::GlobalBatch, GLOBAL),
        (Key::MicroBatch, MICRO),
        (Key::Microbatches, ACCUM),
        (Key::Accum, ACCUM),
    ] {
        config.override_with(review.job, own, key);
    }
    // A script that takes the batch size as a flag writes it into the configuration.
    if review.job.entry(Namespace::Args, "--per_device_train_batch_size").is_some() {
        for (own, key) in [(Key::GlobalBatch, GLOBAL), (Key::MicroBatch, MICRO), (Key::Accum, ACCUM)] {
            if let Some(auto) = config.get(key).filter(|held| config::is_auto(held)) {
                let gap = Gap::new(format!("what the script puts for \"auto\" in {key}"), own.flag());
                config.set(key, auto.with(Value::Unknown(gap)));
            }
        }
    }
    let before = review.findings.len();
    batch::check(review, &config).record(&mut review.facts);
    let is_plain = host.pipeline.is_none() && review.facts.get::<u64>(Key::Dp) == review.facts.get(Key::Gpus);
    for finding in
        review.findings[before..].iter_mut().filter(|finding| is_plain && finding.rule == batch::PRODUCT.id)
    {
        finding.note("if the script splits the model over GPUs, say so with --pp or --tp");
    }
    let autos = config.autos();
    if !autos.is_empty() && !autos.iter().any(|(key, _)| [GLOBAL, MICRO, ACCUM].contains(key)) {
        let message = format!("DeepSpeed on its own does not fill in \"auto\" in {}", names(&autos));
        let enabled = config.release < TYPED_PRECISION;
        underline(review.report(&AUTO_UNFILLED, Severity::Warning, message), &autos, "")
            .note(format!("in the ZeRO section it means the default, and for fp16 and bf16 it counts as {enabled}"))
            .note("if the job uses Accelerate or the Trainer, check its launch script, or add --framework accelerate");
    }
    engine(review, &mut config, host, false);
    if host.pipeline.is_none() && review.facts.get::<u64>(Key::ZeroStage) >= Some(2) {
        review.skip(
            &pipeline::PIPE_ZERO,
            &Gap::new("the stage count, if the model is a PipelineModule", Key::Pp.flag()),
        );
    }
}

/// What the engine's rules share.
struct Engine<'c> {
    config: &'c Config,
    stage: Known<u64>,
    dtype: Known<&'static str>,
    pipeline: Option<&'c Origin>,
    /// Whether Accelerate starts it, and adapts the script's optimizer.
    is_wrapped: bool,
}

/// Applies every rule but those of the file's syntax and the batch triple.
pub(crate) fn engine(review: &mut Review<'_>, config: &mut Config, host: &Host, is_wrapped: bool) {
    config.override_with(review.job, Key::ZeroStage, STAGE);
    sections::check(review, config);
    let (stage, dtype) = (zero::stage(review, config), precision::dtype(review, config));
    review.facts.fill(Key::ZeroStage, &stage);
    // A trainer's own flag may cast the model where the configuration does not.
    if dtype.as_ref().is_ok_and(|dtype| dtype.origin.namespace != Namespace::Json || dtype.value != "fp32")
        || !review.facts.mentions(Key::Dtype)
    {
        review.facts.fill(Key::Dtype, &dtype);
    }
    let engine = Engine { config, stage, dtype, pipeline: host.pipeline.as_ref(), is_wrapped };
    zero::check(review, &engine);
    precision::check(review, &engine);
    optimizer::check(review, &engine);
    quantize::check(review, &engine);
    pipeline::check_zero(review, host, config.release);
    pipeline::check_keys(review, config, host.pipeline.is_some());
}
