//! Megatron-DeepSpeed, and BigScience's fork of it: Megatron's flags over DeepSpeed's engine.

use pipeplan_diagnostics::{Missing, Refusal, Rule, Severity};
use pipeplan_job::{Dtype, Origin, Setting, Version};

use super::args::Args;
use super::flags::*;
use crate::deepspeed::{self, Host};
use crate::{Documents, Review};

static PIPELINE_MODULE: Rule = Rule::new("pipeline-module");

/// The release of DeepSpeed whose rules apply. The fork has none of its own, so its name takes DeepSpeed's.
pub(super) fn engine_release(docs: &Documents) -> Version {
    deepspeed::about::named_release(docs).unwrap_or(deepspeed::about::FRAMEWORK.newest)
}

/// The flag that makes the model one of DeepSpeed's pipeline modules.
pub(super) fn pipeline_module(args: &Args) -> Result<Option<Origin>, Missing> {
    let origin = args.on(DEEPSPEED)?;
    Ok(if origin.is_some() && args.has(NO_PIPELINE)? { None } else { origin })
}

/// Fills the stages if DeepSpeed makes them, and says whether it does.
pub(super) fn split(
    review: &mut Review<'_>,
    args: &Args,
    wanted: Option<&Setting<u64>>,
) -> Result<bool, Refusal> {
    let engine = match pipeline_module(args) {
        Ok(Some(engine)) => engine,
        Err(missing) if args.fork => {
            review.job.layers_per_stage.fill(&Err(missing));
            return Ok(true);
        }
        _ => return Ok(false),
    };
    if let Some(chunks) = wanted.filter(|chunks| chunks.value > 1) {
        let message = format!("DeepSpeed's engine runs 1F1B with one stage a rank, but the job has {chunks}");
        review.report(&PIPELINE_MODULE, Severity::Error, message).at(&engine, "");
    } else if let Ok(Some(origin)) = args.on(CHUNK_LAYERS) {
        let message = format!("{} interleaves nothing: DeepSpeed's engine runs 1F1B", CHUNK_LAYERS.name);
        let finding = review.report(&PIPELINE_MODULE, Severity::Warning, message);
        finding.at(&origin, "").at(&engine, "").fix([CHUNK_LAYERS.remove()], "");
    }
    let method = args.or(PARTITION_METHOD, "type:transformer".to_owned());
    let counts_ends = method.clone().map(|method| method.with(method.value.to_lowercase().contains("embed")));
    review.job.partition_method.fill(&method);
    review.job.embedding_slots.fill(&counts_ends);
    deepspeed::pipeline::split(review, engine_release(review.docs)).map(|()| true)
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    if !args.fork {
        return;
    }
    let (Ok(true), Ok(pipeline)) = (args.has(DEEPSPEED), pipeline_module(args)) else { return };
    // The configuration has the batch at which a ramp-up ends.
    let first = review.job.global_batch.need();
    let is_ramped = first.as_ref().is_ok_and(|batch| batch.origin.key == RAMPUP.name);
    if is_ramped {
        review.job.global_batch.set(&args.or(GLOBAL_BATCH, 0_u64));
    }
    let (is_pipeline, without_pipeline) = (pipeline.is_some(), Some(NO_PIPELINE.set(true)));
    // A program of the user's own may build any optimizer, or none.
    let to_cpu_adam = match (args.has(CPU_OPTIMIZER), args.has(CPU_TORCH_ADAM), &args.program) {
        (Ok(false), Ok(false), None) => Some(vec![CPU_OPTIMIZER.set(true)]),
        (Ok(_), Ok(true), None) => Some(vec![CPU_OPTIMIZER.set(true), CPU_TORCH_ADAM.remove()]),
        _ => None,
    };
    deepspeed::review_under(
        review,
        Host { title: "Megatron-DeepSpeed", pipeline, without_pipeline, to_cpu_adam },
    );
    if is_ramped {
        review.job.global_batch.set(&first);
    }
    let is_bf16 = review.job.dtype.get().is_some_and(|dtype| dtype == Dtype::Bf16);
    if is_pipeline && is_bf16 && review.job.zero_stage.get() == Some(0_u64) {
        // The pipeline engine's bf16 optimizer shards its state as stage 1 does.
        review.job.zero_stage.fill(&Ok(Setting::derived("the bf16 optimizer's ZeRO stage", 1_u64)));
    }
}
