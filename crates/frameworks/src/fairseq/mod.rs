//! fairseq, whose pipeline is fairscale's Pipe: lists say how many modules each partition has, and on which device.

pub(crate) mod about;
mod balance;
mod checkpoint;
mod chunks;
mod command;
mod devices;
mod m2m;
mod model;
mod order;
mod partitions;
mod read;
mod world;

use pipeplan_diagnostics::{Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key};

use self::command::Command;
use crate::effects::{Effects, in_snake_case};
use crate::engine::Engine;
use crate::front_end::FrontEnd;
use crate::read::command::Command as Launched;
use crate::read::reading::Reading;
use crate::{Framework, Freedom, Review};

pub(crate) struct Fairseq;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

impl FrontEnd for Fairseq {
    fn framework(&self) -> &'static Framework {
        &about::FRAMEWORK
    }

    fn engine(&self) -> &'static dyn Engine {
        &Self
    }

    fn is_started_by(&self, command: &Launched<'_>) -> bool {
        let is_tool = ["preprocess", "score"].iter().any(|tool| command.name.ends_with(tool));
        (command.name.starts_with("fairseq") && !is_tool)
            || command.program.starts_with("fairseq_cli")
            || command.has("--pipeline-model-parallel")
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        read::follow(reading);
        Ok(())
    }
}

impl Engine for Fairseq {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.docs.document(Role::Args).is_none() {
            crate::rules::check_neutral(review);
            return Ok(());
        }
        let command = Command::read(review)?;
        model::fill(review, &command);
        balance::check_switch(review, &command);
        if command.piped {
            balance::check(review, &command);
            devices::check(review, &command);
        }
        checkpoint::check(review, &command);
        world::check(review, &command);
        chunks::check(review, &command);
        order::build(review, &command)
    }

    fn account(&self, review: &mut Review<'_>) {
        for role in [Role::Args, about::OVERRIDES] {
            review.account_for(role, &[&EFFECTS], in_snake_case);
        }
    }

    fn spell(&self, _review: &Review<'_>, key: Key, value: &Value, _all: &[Change]) -> Option<Vec<Edit>> {
        let flag = |name, value: Value| vec![Edit::set(Role::Args, name, value)];
        Some(match (key, value.to_string().as_str()) {
            (Key::Microbatches, _) => flag("--pipeline-chunks", value.clone()),
            (Key::Recompute, "full") => flag("--pipeline-checkpoint", "always".into()),
            (Key::Recompute, "none") => flag("--pipeline-checkpoint", "never".into()),
            (Key::Dtype, "fp16") => {
                [vec![Edit::remove(Role::Args, "--bf16")], flag("--fp16", true.into())].concat()
            }
            (Key::ZeroStage, "1") => flag("--zero-sharding", "os".into()),
            // `compare` runs other schedules on the same devices.
            (Key::Schedule | Key::Chunks | Key::GroupSize, _) => return None,
            _ => vec![],
        })
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        let refusal = (
            "a plan does not rewrite fairseq's --pipeline-balance and --pipeline-devices",
            "`pipeplan simulate` times the balance that you give",
        );
        let is_piped = review.docs.has_native() && review.job.pp.get() > Some(1);
        Freedom { zero_stages: &[0], refusal: is_piped.then_some(refusal), ..Freedom::DATA_PARALLEL }
    }
}
