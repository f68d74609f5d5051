//! DeepSpeed.

pub(crate) mod about;
pub(crate) mod backend;

pub(crate) mod batch;

pub(crate) mod config;
pub(crate) mod file;
pub(crate) mod initialize;
pub(crate) mod keys;
pub(crate) mod layout;
pub(crate) mod log;
mod optimizer;
pub(crate) mod partition;
mod paste;
pub(crate) mod pipeline;
mod precision;
mod quantize;
pub(crate) mod read;
pub(crate) mod sections;
pub(crate) mod spell;
mod startup;
mod zero;

use pipeplan_diagnostics::{Document, Missing, Refusal, Role, Rule, Value};
use pipeplan_job::{Change, Edit, Key, Version, ZeroEstimator};
use pipeplan_syntax::Text;

use self::about::{DEEPSPEED_JSON, TYPED_PRECISION};
use self::config::{ACCUM, Config, GLOBAL, MICRO, STAGE};
use self::file::Opener;
use self::initialize::initialize;
use crate::effects::{Effects, as_written, in_snake_case};
use crate::engine::Engine;
use crate::front_end::{FileKind, FrontEnd};
use crate::planning::document_of;
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::rules::keys::{names, underline};
use crate::rules::{layout as shared, shape};
use crate::translate::Backend;
use crate::{Documents, Framework, Freedom, Pasted, Review, program};

pub(crate) use self::initialize::review_under;
pub(crate) use self::startup::Host;

static AUTO_UNFILLED: Rule = Rule::new("auto-unfilled");

pub(crate) struct DeepSpeed;

pub(crate) static DEEPSPEED: Backend = backend::around(&DeepSpeed);

pub(super) static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));
pub(super) static ARGUMENTS: Effects = Effects::new(include_str!("arguments.tsv"));

impl FrontEnd for DeepSpeed {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        ["--deepspeed", "--deepspeed_config", "--deepspeed-config"].iter().any(|flag| command.has(flag))
    }

    fn read(&self, reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
        read::read(reading, text, kind, reading.names(&about::FRAMEWORK))
    }

    fn claim(&self, reading: &mut Reading<'_>) {
        if reading.docs.document(DEEPSPEED_JSON).is_some() {
            reading.detect(&about::FRAMEWORK);
        }
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        read::follow(reading, None)
    }
}

impl Engine for DeepSpeed {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.release() < Version(0, 14, 3) {
            review.job.engine.zero_estimator = Some(ZeroEstimator::Early);
        }
        program::fill(review);
        let pipeline = layout::settle(review);
        let is_one_stage = review.job.pp.get() == Some(1);
        let without_pipeline = pipeline.as_ref().filter(|_| is_one_stage).map(Edit::drop);
        let host = Host { title: "DeepSpeed", pipeline, without_pipeline, to_cpu_adam: None };
        shared::check_accum(review);
        match file::open(review, Opener::DeepSpeed) {
            Ok(config) => alone(review, config, &host),
            Err(missing) => {
                if review.docs.has_native() {
                    batch::skip(review, &missing);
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
        review.account_for(Role::Args, &[&ARGUMENTS, &program::ARGUMENTS], in_snake_case);
        review.account_for(DEEPSPEED_JSON, &[&EFFECTS], as_written);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::spell(review, key, value, all)
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        // No setting turns a model into a pipeline module.
        let is_piped = !review.docs.has_native() || review.job.pp.get() > Some(1);
        Freedom { degrees: if is_piped { &[Key::Pp] } else { &[] }, ..Freedom::OFFLOADING }
    }

    fn blank(&self, _release: Version) -> Vec<Document> {
        vec![document_of(
            DEEPSPEED_JSON,
            [(GLOBAL, 1_u64), (MICRO, 1), (ACCUM, 1), (STAGE, 0)].map(|(key, value)| (key, value.into())),
        )]
    }

    fn paste(&self, docs: &Documents, _args: Vec<String>) -> Pasted {
        paste::paste(docs)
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
        config.override_with(review.docs, own, key);
    }
    // A script that takes the batch size as a flag writes it into the configuration.
    if review.docs.has(Role::Args, "--per_device_train_batch_size") {
        for (own, key) in [(Key::GlobalBatch, GLOBAL), (Key::MicroBatch, MICRO), (Key::Accum, ACCUM)] {
            if let Some(auto) = config.get(key).filter(|setting| config::is_auto(setting)) {
                let missing = Missing::new(format!("what the script puts for \"auto\" in {key}"), own.flag());
                config.set(key, auto.with(Value::Unknown(missing)));
            }
        }
    }
    let before = review.findings.len();
    batch::check(review, &config).record(&mut review.job);
    let is_plain = host.pipeline.is_none() && review.job.dp.get() == review.job.gpus.get();
    for finding in review.findings[before..].iter_mut().filter(|finding| is_plain && finding.is_error()) {
        finding.note("if the script splits the model over GPUs, say so with --pp or --tp");
    }
    let autos = config.autos();
    if !autos.is_empty() && !autos.iter().any(|(key, _)| [GLOBAL, MICRO, ACCUM].contains(key)) {
        let message = format!("DeepSpeed on its own does not fill in \"auto\" in {}", names(&autos));
        let enabled = config.release < TYPED_PRECISION;
        underline(review.warning(&AUTO_UNFILLED, message), &autos, "")
            .note(format!("in the ZeRO section it means the default, and for fp16 and bf16 it counts as {enabled}"))
            .note("if the job uses Accelerate or the Trainer, check its launch script, or add --framework accelerate");
    }
    initialize(review, &mut config, host, false);
    if host.pipeline.is_none() && review.job.zero_stage.get() >= Some(2) {
        review.skip(
            &pipeline::PIPE_ZERO,
            &Missing::new("the stage count, if the model is a PipelineModule", Key::Pp.flag()),
        );
    }
}
