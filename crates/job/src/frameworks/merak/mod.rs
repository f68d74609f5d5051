//! Merak.

mod review;
mod spell;

use super::{Dialect, Offer};
use crate::effects::{Effects, in_snake_case};
use crate::rules::limit::{Limit, one_microbatch_a_rank, since};
use crate::rules::schedule::TOO_FEW_MICROBATCHES;
use crate::{Change, Edit, Key, Namespace, Refusal, Review, Rule, Value, Version};

pub(crate) struct Merak;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

/// Merak has no numbered releases. Its sources of October 2022 and February 2026 go by their years.
const OF_2022: Version = Version(2022, 0, 0);
const OF_2026: Version = Version(2026, 0, 0);
const AFTER_2022: Version = Version(2023, 0, 0);

static SCHEDULES: [Offer; 4] = [
    Offer::new("1f1b", "1f1b"),
    Offer::new("early-recompute", "pre_recompute_1f1b"),
    Offer::new("last-no-recompute", "last_no_recompute_1f1b"),
    Offer::new("shifted-critical-path", "shifted_critical_path"),
];

static LIMITS: [Limit; 2] = [
    Limit {
        rule: &TOO_FEW_MICROBATCHES,
        schedules: &["early-recompute", "last-no-recompute"],
        releases: since(AFTER_2022),
        short: "m >= pp",
        unmet: one_microbatch_a_rank,
    },
    Limit {
        rule: &TOO_FEW_MICROBATCHES,
        schedules: &["shifted-critical-path"],
        releases: since(AFTER_2022),
        short: "m >= max(pp, 4)",
        unmet: |size| {
            (size.microbatches < size.pp.max(4)).then(|| format!("at least {} micro-batches", size.pp.max(4)))
        },
    },
];

impl Dialect for Merak {
    fn title(&self) -> &'static str {
        "Merak"
    }

    fn newest(&self) -> Version {
        OF_2026
    }

    fn parse_release(&self, text: &str) -> Option<Version> {
        match text {
            "e8a2a77" => Some(OF_2022),
            "1593043" => Some(OF_2026),
            _ => Version::parse(text).filter(|year| *year >= OF_2022),
        }
    }

    fn schedules(&self) -> &'static [Offer] {
        &SCHEDULES
    }

    fn limits(&self) -> &'static [Limit] {
        &LIMITS
    }

    fn rules(&self) -> Vec<&'static Rule> {
        vec![&review::CHECKPOINT_RATIO, &review::INIT_ORDER]
    }

    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        match review.job.has_native() {
            true => review::review(review),
            false => crate::rules::check_neutral(review),
        }
        // A single ratio gives the last stage none, even where it is also the first.
        if let (Ok(ratio), Some(1_u64)) =
            (review.facts.need::<Vec<f64>>(Key::RecomputeRatio), review.facts.get(Key::Pp))
            && ratio.value.len() == 1
        {
            review.facts.set(Key::RecomputeRatio, &Ok(ratio.with(0.0)));
        }
        Ok(())
    }

    fn account(&self, review: &mut Review<'_>) {
        for namespace in [Namespace::Args, Namespace::Python] {
            review.account_for(namespace, &[&EFFECTS, &super::accelerate::ARGUMENTS], in_snake_case);
        }
    }

    fn spell(&self, review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
        spell::spell(review, key, value, all)
    }
}
