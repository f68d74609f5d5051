//! torchtitan: a TOML file up to 0.2, a Python recipe from 0.3.

pub(crate) mod about;
pub(crate) mod backend;
mod batch;
mod config;
mod conflicts;
mod effects;
mod features;
mod grid;
mod keys;
pub(crate) mod log;
mod model;
mod names;
mod planning;
mod read;
mod recipe;
mod spell;
mod split;
mod stage_rules;
mod stages;
mod training;

use pipeplan_diagnostics::{Document, Refusal, Rule, Value};
use pipeplan_job::{Change, Edit, Key, Version};
use pipeplan_syntax::Text;

use self::about::TITAN_TOML;
use self::config::Config;
use crate::engine::Engine;
use crate::front_end::{FileKind, FrontEnd};
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::rules::layout;
use crate::translate::Backend;
use crate::{Documents, Framework, Freedom, Pasted, Review};

static TOML_SYNTAX: Rule = Rule::new("toml-syntax");

pub(crate) struct Torchtitan;

pub(crate) static TORCHTITAN: Backend = backend::around(&Torchtitan);

impl FrontEnd for Torchtitan {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        command.launched_for == Some(&about::FRAMEWORK)
            || command.program.contains("torchtitan")
            || command.keys.iter().any(|key| key.starts_with("--job.") || key.starts_with("--parallelism."))
    }

    fn read(&self, reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
        let (code, is_python) = (text.source.text(), kind == FileKind::Python);
        if kind == FileKind::Toml && read::is_config(code, reading.docs.is_for(&about::FRAMEWORK)) {
            return read::read_toml(reading, text).map(|()| true);
        }
        if is_python && read::is_recipe(code) {
            reading.detect(&about::FRAMEWORK);
        }
        Ok(is_python && reading.keep_python(&about::FRAMEWORK, text))
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        read::follow(reading)
    }
}

impl Engine for Torchtitan {
    fn infer_release(&self, docs: &Documents) -> Option<Version> {
        Some(keys::infer_release(docs))
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        let config = Config::of(review);
        // Its own split counts the embedding and the head as a layer each.
        if !review.job.layers_per_stage.is_stated() {
            review.job.embedding_slots.assume(true);
        }
        if !review.docs.has_native() {
            layout::check_world(review);
            layout::check_batch(review, true);
            let dp = review.job.dp.need();
            grid::check_experts(review, config, &dp);
            model::check(review, config);
            stages::check(review, config);
            training::fill_defaults(review, config);
            return Ok(());
        }
        review.report_flaws(&TOML_SYNTAX, TITAN_TOML);
        keys::check(review);
        let shard = grid::check(review, config);
        training::fill_sequence(review, config);
        stages::check(review, config);
        batch::check(review, config);
        grid::check_experts(review, config, &shard);
        model::check(review, config);
        features::check(review, config);
        conflicts::check(review, config, &shard);
        training::fill(review, config, &shard);
        names::check(review, config);
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        effects::account(review);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::spell(review, key, value, all)
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        planning::freedom(review)
    }

    fn blank(&self, release: Version) -> Vec<Document> {
        vec![planning::blank(release)]
    }

    fn paste(&self, docs: &Documents, _args: Vec<String>) -> Pasted {
        planning::paste(docs)
    }
}
