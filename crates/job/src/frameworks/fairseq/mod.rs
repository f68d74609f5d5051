//! fairseq, whose pipeline is fairscale's Pipe: lists say how many modules each partition has, and on which device.

mod balance;
mod checkpoint;
mod chunks;
mod command;
mod devices;
mod m2m;
mod model;
mod order;
mod world;

use command::Command;

use super::{Dialect, Offer};
use crate::effects::{Effects, in_snake_case};
use crate::{Change, Edit, Key, Namespace, Refusal, Review, Rule, Value, Version};

pub(crate) struct Fairseq;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

/// The first release that checks the arguments stored in a checkpoint.
const V0_12: Version = Version(0, 12, 0);
/// The main branch, which has had no release since 0.12.
const MAIN: Version = Version(0, 13, 0);

static SCHEDULES: [Offer; 2] = [Offer::new("gpipe", "gpipe"), Offer::new("forward-only", "forward-only")];

impl Dialect for Fairseq {
    fn title(&self) -> &'static str {
        "fairseq"
    }

    fn newest(&self) -> Version {
        Version(0, 12, 2)
    }

    fn parse_release(&self, text: &str) -> Option<Version> {
        if text == "main" { Some(MAIN) } else { Version::parse(text) }
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn rules(&self) -> Vec<&'static Rule> {
        [&balance::RULES[..], &devices::RULES, &chunks::RULES, &checkpoint::RULES, &world::RULES].concat()
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.job.document(Namespace::Args).is_none() {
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
        for namespace in [Namespace::Args, command::OVERRIDES] {
            review.account_for(namespace, &[&EFFECTS], in_snake_case);
        }
    }

    fn spell(&self, _review: &Review<'_>, key: Key, value: &Value, _all: &[Change]) -> Option<Vec<Edit>> {
        let flag = |name, value: Value| vec![Edit::set(Namespace::Args, name, value)];
        Some(match (key, value.to_string().as_str()) {
            (Key::Microbatches, _) => flag("--pipeline-chunks", value.clone()),
            (Key::Recompute, "full") => flag("--pipeline-checkpoint", "always".into()),
            (Key::Recompute, "none") => flag("--pipeline-checkpoint", "never".into()),
            (Key::Dtype, "fp16") => {
                [vec![Edit::remove(Namespace::Args, "--bf16")], flag("--fp16", true.into())].concat()
            }
            (Key::ZeroStage, "1") => flag("--zero-sharding", "os".into()),
            // `compare` runs other schedules on the same devices.
            (Key::Schedule | Key::Chunks | Key::GroupSize, _) => return None,
            _ => vec![],
        })
    }
}
