//! torchtitan: a TOML file up to 0.2, a Python recipe from 0.3.

mod batch;
mod config;
mod effects;
mod features;
mod grid;
mod keys;
mod model;
mod names;
mod spell;
mod split;
mod stage_rules;
mod stages;
mod training;

use config::Config;

use super::{Dialect, Offer, pytorch};
use crate::rules::layout;
use crate::rules::limit::{Limit, Size};
use crate::{Change, Edit, Job, Key, Namespace, Refusal, Review, Rule, Value, Version};

static TOML_SYNTAX: Rule = Rule {
    id: "toml-syntax",
    summary: "torchtitan's configuration is TOML, in UTF-8 without a byte order mark.",
    why: "torchtitan reads it with Python's tomllib, which takes CRLF, tabs and comments but stops at a byte order mark.",
    example: "A key that is set twice fails, and so does `True` for `true`.",
    upstream: "torchtitan 0.2.2: config/manager.py, _maybe_load_toml",
};

pub(crate) struct Torchtitan;

impl Dialect for Torchtitan {
    fn title(&self) -> &'static str {
        "torchtitan"
    }

    fn newest(&self) -> Version {
        keys::V0_4
    }

    fn infer_release(&self, job: &Job) -> Option<Version> {
        Some(keys::infer_release(job))
    }

    fn schedules(&self) -> &'static [Offer] {
        &pytorch::SCHEDULES[..pytorch::SCHEDULES.len() - 1]
    }

    fn limits(&self) -> &'static [Limit] {
        &pytorch::LIMITS
    }

    fn group_size(&self, size: Size) -> u64 {
        pytorch::round_size(size)
    }

    fn rules(&self) -> Vec<&'static Rule> {
        let own = [
            &TOML_SYNTAX,
            &keys::CONFIG_KEY,
            &keys::FIELD_FLAGS,
            &names::FLAVOR,
            &grid::EP_REGION,
            &grid::EXPERT_TP,
            &batch::STEP_DIVISIBLE,
            &batch::LOCAL_BATCH,
        ];
        own.into_iter().chain(stage_rules::RULES).chain(model::RULES).chain(features::RULES).collect()
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        let config = Config::of(review);
        if !review.job.has_native() {
            layout::check_world(review);
            layout::check_batch(review, true);
            let dp = review.facts.need(Key::Dp);
            grid::check_experts(review, config, &dp);
            model::check(review, config);
            stages::check(review, config);
            training::fill_defaults(review, config);
            return Ok(());
        }
        review.report_flaws(&TOML_SYNTAX, Namespace::Toml);
        keys::check(review);
        let shard = grid::check(review, config);
        training::fill_sequence(review, config);
        stages::check(review, config);
        batch::check(review, config);
        grid::check_experts(review, config, &shard);
        model::check(review, config);
        features::check(review, config);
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
}
