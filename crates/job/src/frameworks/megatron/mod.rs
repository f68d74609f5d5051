//! Megatron-LM and Megatron-DeepSpeed.

/// Declares a module's rules, and `RULES`, their list.
macro_rules! rules {
    ($($rule:ident $id:literal $upstream:expr, $summary:literal $why:literal $example:literal;)*) => {
        $(pub(super) static $rule: crate::Rule =
            crate::Rule { id: $id, summary: $summary, why: $why, example: $example, upstream: $upstream };)*

        pub(super) static RULES: &[&crate::Rule] = &[$(&$rule),*];
    };
}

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
mod ramp;
mod shapes;
mod spell;
mod split;
mod training;
mod uneven;
mod usage;

use self::args::Args;
pub(crate) use self::fork::deepspeed_release;
use super::{Dialect, Offer};
use crate::effects::{Effects, as_written};
use crate::rules::limit::Limit;
use crate::{Change, Edit, Gap, Key, Namespace, Refusal, Reporter, Review, Rule, Value, Version};

const ARGUMENTS: &str = "Megatron-LM: megatron/training/arguments.py, validate_args";
const CALCULATOR: &str = "Megatron-LM: megatron/core/num_microbatches_calculator.py";
const CONFIG: &str = "Megatron-LM: megatron/core/transformer/transformer_config.py";
const GROUPS: &str = "Megatron-LM: megatron/core/parallel_state.py, initialize_model_parallel";
const PARALLEL_CONFIG: &str = "Megatron-LM: megatron/core/model_parallel_config.py";

pub(crate) struct Megatron;

static OPTIONS: Effects = Effects::new(include_str!("options.tsv"));

static SCHEDULES: [Offer; 4] = [
    Offer::new("1f1b", "1f1b"),
    Offer::new("interleaved", "interleaved"),
    Offer::new("interleaved-overlap", "interleaved-overlap").added_in(Version(0, 14, 0)),
    Offer::new("forward-only", "forward-only"),
];

impl Dialect for Megatron {
    fn title(&self) -> &'static str {
        "Megatron"
    }

    fn newest(&self) -> Version {
        Version(0, 20, 0)
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &limits::LIMITS
    }

    fn takes_group_size(&self, release: Version) -> bool {
        flags::GROUP_SIZE.releases.contains(&series(release))
    }

    fn unchunked(&self, ours: &str) -> Option<&'static str> {
        (ours == "interleaved").then_some("1f1b")
    }

    fn variant(&self, review: &Review<'_>) -> Option<String> {
        fork::is_meant(review).then(|| format!("megatron-deepspeed@{}", fork::engine_release(review.job)))
    }

    fn rules(&self) -> Vec<&'static Rule> {
        [
            usage::RULES,
            grid::RULES,
            batch::RULES,
            ramp::RULES,
            layers::RULES,
            uneven::RULES,
            layout::RULES,
            shapes::RULES,
            experts::RULES,
            features::RULES,
            fork::RULES,
        ]
        .concat()
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if review.job.document(Namespace::Args).is_none() {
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
        if [Key::Dp, Key::Layers, Key::Heads].iter().all(|&key| review.facts.origin(key).is_none()) {
            // The rules that ran only found their flags absent.
            review.checked = 0;
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        review.account_for(Namespace::Args, &[&OPTIONS], as_written);
        review.account_for(Namespace::Json, &[&super::deepspeed::EFFECTS], as_written);
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::edits(review, key, value, all)
    }
}

/// The series of Megatron Core that a release belongs to. The tags v2 and v3 came before Core.
fn series(release: Version) -> u32 {
    match release {
        Version(0, minor, _) => minor,
        Version(2 | 3, ..) => 0,
        _ => u32::MAX - 1,
    }
}

/// The series whose rules apply to a job.
fn release(review: &Review<'_>) -> u32 {
    if fork::is_meant(review) { fork::BASE_RELEASE } else { series(review.release()) }
}

/// Runs a check that works out a value. After an error it ends on [`Gap::blocked`].
fn settle<T>(
    review: &mut Review<'_>,
    rule: &'static Rule,
    body: impl FnOnce(&mut Reporter<'_>) -> Result<T, Gap>,
) -> Result<T, Gap> {
    let mut outcome = Err(Gap::blocked());
    review.check(rule, |report| {
        outcome = body(report);
        outcome.as_ref().map(drop).map_err(Gap::from)
    });
    outcome
}
