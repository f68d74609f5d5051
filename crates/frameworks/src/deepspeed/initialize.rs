//! The rules that `deepspeed.initialize` applies, alone or under a trainer that has settled the layout by its own flags.

use pipeplan_diagnostics::{Rule, Value};
use pipeplan_job::{Dtype, Edit, GradientStorage, Key, Optimizer, Setting};

use super::about::DEEPSPEED_JSON;
use super::config::{Config, STAGE};
use super::file::{self, Opener};
use super::startup::{Host, Startup};
use super::{batch, optimizer, pipeline, precision, quantize, sections, zero};
use crate::Review;

pub(super) static BATCH_DIFFERS: Rule = Rule::new("deepspeed-batch-differs");

/// Checks the job's DeepSpeed configuration against the job's dp and batch sizes, and fills in ZeRO and precision.
pub(crate) fn review_under(review: &mut Review<'_>, host: Host) {
    let mut config = match file::open(review, Opener::DeepSpeed) {
        Ok(config) => config,
        Err(missing) => {
            review.skip(&batch::PRODUCT, &missing);
            return pipeline::check_zero(review, &host, super::about::FRAMEWORK.newest);
        }
    };
    let triple = batch::check(review, &config);
    for (key, written) in [(Key::GlobalBatch, triple.global), (Key::MicroBatch, triple.micro)] {
        let (Ok(flag), Ok(written)) = (review.job.count(key).need(), written) else { continue };
        review.check(&BATCH_DIFFERS, |report| {
            if flag.value != written.value && flag.origin.is_given() && !flag.origin.role.is_own() {
                report
                    .warning(format!("DeepSpeed runs with {written}, but {} with {flag}", host.title))
                    .at(&written.origin, "")
                    .at(&flag.origin, "")
                    .fix(written.origin.is_given().then(|| Edit::at(&written.origin, flag.value)), "");
            }
            Ok(())
        });
    }
    initialize(review, &mut config, &host, false);
}

/// Applies every rule but those of the file's syntax and the batch triple.
pub(crate) fn initialize(review: &mut Review<'_>, config: &mut Config, host: &Host, is_wrapped: bool) {
    config.override_with(review.docs, Key::ZeroStage, STAGE);
    sections::check(review, config);
    let (stage, dtype) = (zero::stage(review, config), precision::dtype(review, config));
    review.job.zero_stage.fill(&stage);
    fill_state(review);
    // A trainer's own flag may cast the model where the configuration does not.
    if dtype.as_ref().is_ok_and(|dtype| dtype.origin.role != DEEPSPEED_JSON || dtype.value != Dtype::Fp32)
        || !review.job.dtype.is_mentioned()
    {
        review.job.dtype.fill(&dtype);
    }
    let engine = Startup { config, stage, dtype, pipeline: host.pipeline.as_ref(), is_wrapped };
    zero::check(review, &engine);
    precision::check(review, &engine);
    optimizer::check(review, &engine, host);
    quantize::check(review, &engine);
    pipeline::check_zero(review, host, config.release);
    pipeline::check_keys(review, config, host.pipeline.is_some());
}

/// How the engine holds its state, under whichever program.
fn fill_state(review: &mut Review<'_>) {
    let docs = review.docs;
    let entry = |key| docs.entry(DEEPSPEED_JSON, key);
    review.job.gradient_storage.assume(GradientStorage::Buckets);
    review.job.engine.shards_bf16_pipelines = true;
    review.job.fp32_gradients.fill(&Ok(Setting::derived("DeepSpeed's gradients", false)));
    let is_wide = |dtype: &Value| Some(dtype.to_string() == "fp32");
    review.adopt_as(Key::Fp32Gradients, DEEPSPEED_JSON, entry("data_types.grad_accum_dtype"), is_wide);
    review.adopt(Key::ShardSize, DEEPSPEED_JSON, entry("zero_optimization.mics_shard_size"));
    review.adopt_as(Key::Optimizer, DEEPSPEED_JSON, entry("optimizer.type"), |name| {
        match name.to_string().to_lowercase() {
            name if name.ends_with("lion") || name.ends_with("sgd") || name == "adagrad" => {
                Some(Optimizer::Sgd)
            }
            name => Optimizer::named(&name).filter(|&known| known == Optimizer::Muon),
        }
    });
}
