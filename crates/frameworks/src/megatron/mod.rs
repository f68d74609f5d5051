//! Megatron-LM and Megatron-DeepSpeed.

pub(crate) mod about;
mod args;
mod batch;
mod demand;
mod experts;
mod features;
mod flags;
mod fork;
mod grid;
mod layers;
mod layout;
pub(crate) mod limits;
mod model;
mod pattern;
mod planning;
mod ramp;
mod shapes;
mod spell;
mod split;
mod training;
mod uneven;
mod usage;

use pipeplan_diagnostics::{Document, Missing, Refusal, Role, Rule, Value};
use pipeplan_job::{Change, Edit, Key, Version};

use self::about::series;
use self::args::Args;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::effects::{Effects, as_written};
use crate::engine::Engine;
use crate::front_end::FrontEnd;
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::{Documents, Framework, Freedom, Grid, Reporter, Review};

pub(crate) struct Megatron;

static OPTIONS: Effects = Effects::new(include_str!("options.tsv"));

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
        crate::deepspeed::read::follow(reading, None)
    }
}

impl Engine for Megatron {
    fn variant(&self, review: &Review<'_>) -> Option<String> {
        fork::is_meant(review).then(|| format!("megatron-deepspeed@{}", fork::engine_release(review.docs)))
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.docs.document(Role::Args).is_none() {
            crate::rules::check_neutral(review);
            layers::check_neutral(review);
            shapes::check_neutral(review);
            experts::check_neutral(review);
            training::fill_defaults(review);
            return Ok(());
        }
        let args = Args::read(review)?;
        usage::check(review, &args)?;
        model::fill(review, &args);
        let replicas = grid::check(review, &args);
        let batches = batch::check(review, &args, &replicas);
        layers::check(review, &args)?;
        training::fill(review, &args);
        batch::check_interleaving(review, &args, &replicas, &batches);
        shapes::check(review, &args);
        experts::check(review, &args);
        features::check(review, &args);
        fork::check(review, &args);
        if [Key::Dp, Key::Layers, Key::Heads].iter().all(|&key| review.job.field(key).origin().is_none()) {
            // The rules that ran only found their flags absent.
            review.checked = 0;
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        review.account_for(Role::Args, &[&OPTIONS], as_written);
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
        docs.entry(Role::Args, flags::RAMPUP.name).map(|_| flags::RAMPUP.remove()).into_iter().collect()
    }
}

/// The series whose rules apply to a job.
fn release(review: &Review<'_>) -> u32 {
    if fork::is_meant(review) { fork::BASE_RELEASE } else { series(review.release()) }
}

/// Runs a check that works out a value. After an error it ends on [`Missing::after_error`].
fn settle<T>(
    review: &mut Review<'_>,
    rule: &'static Rule,
    body: impl FnOnce(&mut Reporter<'_>) -> Result<T, Missing>,
) -> Result<T, Missing> {
    let mut outcome = Err(Missing::after_error());
    review.check(rule, |report| {
        outcome = body(report);
        outcome.as_ref().map(drop).map_err(Missing::from)
    });
    outcome
}
