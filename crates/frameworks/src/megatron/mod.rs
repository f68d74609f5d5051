//! Megatron-LM and Megatron-DeepSpeed.

pub(crate) mod about;
mod args;
pub(crate) mod backend;
mod batch;
mod checkout;
mod checks;
mod costs;
pub(crate) mod dump;
mod experts;
mod flags;
mod fork;
mod grid;
mod layers;
mod layout;
pub(crate) mod limits;
pub(crate) mod log;
mod model;
mod options;
mod parser;
mod pattern;
mod planning;
mod ramp;
mod release;
mod shapes;
mod spell;
mod split;
mod training;
mod uneven;
mod usage;

use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key, Known, Lookup, Version};

use self::args::Args;
use self::release::{is_fork, release};
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::effects::{Effects, as_written};
use crate::engine::Engine;
use crate::front_end::FrontEnd;
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::rules::shape::{HEADS_TP, check_split};
use crate::translate::Backend;
use crate::{Documents, Framework, Freedom, Grid, Review};

pub(crate) struct Megatron;

pub(crate) static MEGATRON: Backend = backend::around(&Megatron);

/// Pai-Megatron-Patch pads its tokenizer's vocabulary to that of the model, which a prediction needs anyway.
static FORKS: Effects = Effects::new("names\teffect\n--extra-vocab-size --max-padding-length\tmodelled");
static OPTIONS: Effects = Effects::new(options::TABLE);

impl FrontEnd for Megatron {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        const PROGRAMS: [&str; 6] = [
            "pretrain_gpt",
            "pretrain_bert",
            "pretrain_t5",
            "pretrain_mamba",
            "pretrain_hybrid",
            "pretrain_vlm",
        ];
        let has = |flag| command.has(flag);
        // Other programs borrow its names for the degrees. Its own fork reads DeepSpeed's JSON only with the switch.
        let is_plain_deepspeed = has("--deepspeed_config") && !has("--deepspeed") && !has("--num-layers");
        let has_degrees = has("--tensor-model-parallel-size") || has("--pipeline-model-parallel-size");
        (has_degrees && !is_plain_deepspeed)
            || (has("--micro-batch-size") && has("--num-layers"))
            || ["--micro-batch-size", "--global-batch-size", "--seq-length"].into_iter().all(has)
            || (PROGRAMS.iter().any(|start| command.name.starts_with(start)) && !has("--model-parallel-size"))
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        checkout::read(reading);
        crate::deepspeed::read::follow(reading, None)
    }
}

impl Engine for Megatron {
    fn infer_release(&self, docs: &Documents) -> Option<Version> {
        checkout::dated_release(docs)
    }

    fn variant(&self, review: &Review<'_>) -> Option<String> {
        is_fork(review.docs).then(|| format!("megatron-deepspeed@{}", fork::engine_release(review.docs)))
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.docs.document(Role::Args).is_none() {
            crate::rules::check_neutral(review);
            let (release, is_fork) = (release(review), is_fork(review.docs));
            layers::check_neutral(review, release, is_fork);
            shapes::check(review, release, is_fork);
            experts::check_neutral(review, release);
            training::fill_defaults(review);
            return Ok(());
        }
        let args = Args::read(review)?;
        usage::check(review, &args)?;
        fill_and_check(review, &args)?;
        fork::check(review, &args);
        if [Key::Dp, Key::Layers, Key::Heads].iter().all(|&key| review.job.field(key).origin().is_none()) {
            // The rules that ran only found their flags absent.
            review.checked = 0;
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        review.account_for(Role::Args, &[&OPTIONS, &FORKS], as_written);
        review.account_for(DEEPSPEED_JSON, &[&crate::deepspeed::EFFECTS], as_written);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::edits(review, key, value, all)
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        planning::freedom(review)
    }

    fn blank(&self, _release: Version) -> Vec<Document> {
        vec![planning::blank()]
    }

    fn companions(&self, review: &Review<'_>, grid: &Grid) -> Vec<Edit> {
        planning::companions(review, grid)
    }

    fn at_full_batch(&self, docs: &Documents) -> Vec<Edit> {
        ramp::at_full_batch(docs)
    }
}

fn fill_and_check(review: &mut Review<'_>, args: &Args) -> Result<(), Refusal> {
    model::fill(review, args);
    let shards = grid::check(review, args);
    let replicas = grid::replicas(&review.job, &shards);
    let batches = batch::check(review, args, &replicas);
    layers::check(review, args)?;
    training::fill(review, args);
    batch::check_interleaving(review, args, &replicas, &batches);
    check_split(review, &HEADS_TP, Key::Heads, Key::Tp, "attention heads");
    shapes::check(review, args.release, args.fork);
    let [expert_dp, expert_shards] = experts::check(review, args);
    let shards =
        shards.and_then(|dense| Ok(std::cmp::max_by_key(expert_shards?, dense, |shards| shards.value)));
    let figure = |known: Known<u64>| {
        known.map_or_else(Lookup::Unknown, |known| Lookup::Found(known.with(known.value.into())))
    };
    checks::check(review, args, figure(shards), figure(expert_dp));
    costs::fill(review, args);
    Ok(())
}
