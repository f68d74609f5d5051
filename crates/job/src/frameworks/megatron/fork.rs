//! Megatron-DeepSpeed, and BigScience's fork of it: Megatron's flags over DeepSpeed's engine.

use super::args::Args;
use super::demand::Condition::{On, One};
use super::demand::Demand;
use super::flags::{self, *};
use super::layers::Stages;
use super::settle;
use super::split::stage_count;
use crate::{Gap, Key, Namespace, Review, Setting, Severity};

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

/// Whether the job is the fork's: by name, by a flag that only it has, or by its launcher.
pub(super) fn is_meant(review: &Review<'_>) -> bool {
    let job = review.job;
    let named = job
        .stated(Key::Framework)
        .is_some_and(|(_, entry)| entry.value.to_string().to_lowercase().contains("deepspeed"));
    let is_own = |key: &str| {
        key.starts_with("--deepspeed") || flags::ALL.iter().any(|flag| flag.fork && flag.name == key)
    };
    named
        || job
            .document(Namespace::Args)
            .is_some_and(|args| args.entries.iter().any(|entry| is_own(&entry.key)))
}

/// The flag that makes the model one of DeepSpeed's pipeline modules.
fn pipeline_module(args: &Args) -> Result<Option<crate::Origin>, Gap> {
    let origin = args.on(DEEPSPEED)?;
    Ok(if origin.is_some() && args.has(NO_PIPELINE)? { None } else { origin })
}

/// The stages, where DeepSpeed makes them.
pub(super) fn stages(review: &mut Review<'_>, args: &Args) -> Option<Stages> {
    let engine = pipeline_module(args).transpose().filter(|_| args.fork)?;
    if let (Ok(engine), Ok(Some(origin))) = (&engine, args.on(CHUNK_LAYERS)) {
        let message = format!("{} interleaves nothing: DeepSpeed's engine runs 1F1B", CHUNK_LAYERS.name);
        let finding = review.report(&PIPELINE_MODULE, Severity::Warning, message);
        finding.at(&origin, "").at(engine, "").fix([CHUNK_LAYERS.remove()], "");
    }
    let split = settle(review, &PIPELINE_MODULE, |report| {
        engine?;
        let (layers, pp) = (report.facts.need::<u64>(Key::Layers)?, report.facts.need::<u64>(Key::Pp)?);
        let method = args.or(PARTITION_METHOD, "type:transformer".to_owned())?;
        partition(layers.value, stage_count(pp.value, 1)?, &method.value)
    });
    Some(Stages { chunks: Ok(Setting::derived("chunks", 1)), split })
}

fn partition(layers: u64, stages: usize, _method: &str) -> Result<Vec<u64>, Gap> {
    let stages = stages as u64;
    Ok((0..stages).map(|stage| layers / stages + u64::from(stage < layers % stages)).collect())
}

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    if !args.fork {
        return;
    }
    Demand { rule: &NO_PIPELINE_PP, when: &[On(NO_PIPELINE)], needs: &[One(Key::Pp)], releases: 0..u32::MAX }
        .check(review, args);
}
