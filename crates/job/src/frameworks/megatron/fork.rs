//! Megatron-DeepSpeed, and BigScience's fork of it: Megatron's flags over DeepSpeed's engine.

use super::args::Args;
use super::demand::Condition::{On, One};
use super::demand::Demand;
use super::flags::{self, *};
use crate::frameworks::deepspeed::{self, Host};
use crate::{Framework, Gap, Job, Key, Namespace, Refusal, Review, Setting, Severity, Version};

const SOURCE: &str = "Megatron-DeepSpeed: megatron/arguments.py and megatron/model/gpt_model.py";

rules! {
    NO_PIPELINE_PP "no-pipeline-parallel" SOURCE,
        "--no-pipeline-parallel has a pipeline size of 1."
        "The flag makes Megatron-DeepSpeed build a plain model. Without it, --deepspeed builds a pipeline \
         module even for one stage."
        "It fails with pp 2 and runs with pp 1.";
    PIPELINE_MODULE "pipeline-module" SOURCE,
        "Under --deepspeed, the stages are those that DeepSpeed makes."
        "It splits the layers by --pp-partition-method, which by default counts transformer layers only. They \
         need not divide evenly, but the heaviest stage sets the pace. Its engine does not interleave."
        "70 layers on 12 stages run; with 'type:transformer|embedding' every stage has 6 places.";
}

/// The fork left Megatron-LM shortly before Core 0.4.
pub(super) const BASE_RELEASE: u32 = 3;

fn is_named(job: &Job) -> bool {
    job.stated(Key::Framework)
        .is_some_and(|(_, entry)| entry.value.to_string().to_lowercase().starts_with("megatron-deepspeed"))
}

/// The fork has no releases, so `megatron-deepspeed@VERSION` names one of DeepSpeed.
pub(crate) fn deepspeed_release(job: &Job) -> Option<Version> {
    job.target?.version.filter(|_| is_named(job))
}

/// The release of DeepSpeed whose rules apply.
pub(super) fn engine_release(job: &Job) -> Version {
    deepspeed_release(job).unwrap_or(Framework::DeepSpeed.newest())
}

/// Whether the job is the fork's: by name, or by a flag that only it has.
pub(super) fn is_meant(review: &Review<'_>) -> bool {
    let job = review.job;
    let is_own = |key: &str| {
        key.starts_with("--deepspeed") || flags::ALL.iter().any(|flag| flag.fork && flag.name == key)
    };
    is_named(job)
        || job
            .document(Namespace::Args)
            .is_some_and(|args| args.entries.iter().any(|entry| is_own(&entry.key)))
}

/// The flag that makes the model one of DeepSpeed's pipeline modules.
pub(super) fn pipeline_module(args: &Args) -> Result<Option<crate::Origin>, Gap> {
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
        Err(gap) if args.fork => {
            review.facts.fill::<Vec<u64>>(Key::LayersPerStage, &Err(gap));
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
    review.facts.fill(Key::PartitionMethod, &method);
    review.facts.fill(Key::EmbeddingSlots, &counts_ends);
    deepspeed::pipeline::split(review, engine_release(review.job)).map(|()| true)
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    if !args.fork {
        return;
    }
    Demand { rule: &NO_PIPELINE_PP, when: &[On(NO_PIPELINE)], needs: &[One(Key::Pp)], releases: 0..u32::MAX }
        .check(review, args);
    let (Ok(true), Ok(pipeline)) = (args.has(DEEPSPEED), pipeline_module(args)) else { return };
    // The configuration has the batch at which a ramp-up ends.
    let first = review.facts.need::<u64>(Key::GlobalBatch);
    let is_ramped = first.as_ref().is_ok_and(|batch| batch.origin.key == RAMPUP.name);
    if is_ramped {
        review.facts.set(Key::GlobalBatch, &args.or(GLOBAL_BATCH, 0_u64));
    }
    let (is_pipeline, without_pipeline) = (pipeline.is_some(), Some(NO_PIPELINE.set(true)));
    deepspeed::review_under(review, Host { title: "Megatron-DeepSpeed", pipeline, without_pipeline });
    if is_ramped {
        review.facts.set(Key::GlobalBatch, &first);
    }
    let is_bf16 = review.facts.get::<String>(Key::Dtype).is_some_and(|dtype| dtype == "bf16");
    if is_pipeline && is_bf16 && review.facts.get(Key::ZeroStage) == Some(0_u64) {
        // The pipeline engine's bf16 optimizer shards its state as stage 1 does.
        review.facts.fill(Key::ZeroStage, &Ok(Setting::derived("the bf16 optimizer's ZeRO stage", 1_u64)));
    }
}
