//! Neutral settings as the arguments of `Merak.init` and of the command.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Change, Edit, Key};

use super::about::{AFTER_2022, FRAMEWORK, MERAK_PROGRAM};
use super::review::{ACCUM, RATIO, place};
use crate::Review;

/// What Merak cannot express has no edits.
pub(super) fn spell(review: &Review<'_>, key: Key, value: &Value, all: &[Change]) -> Option<Vec<Edit>> {
    let set = |name: &str, value: Value| {
        let (role, key) = place(review.docs, name);
        // A switch takes a word, so that one spelling serves whatever its default.
        let is_word = role == Role::Args && matches!(value, Value::Bool(_));
        Edit::set(role, key, if is_word { value.to_string().into() } else { value })
    };
    let given = |name: &str| {
        let (role, key) = place(review.docs, name);
        let entry = review.docs.entry(role, &key).filter(|entry| entry.value != Value::Null);
        entry.map(|_| Edit::remove(role, key))
    };
    let after = |key| Change::find::<u64>(all, key).or(review.job.count(key).get());
    let (text, same) = (value.to_string(), value.clone());
    Some(match key {
        Key::Pp | Key::Tp | Key::Dp => vec![Edit::set(MERAK_PROGRAM, key.name(), same)],
        Key::Cp if review.release() >= AFTER_2022 => {
            vec![Edit::set(MERAK_PROGRAM, "sp", same), set("sequence_parallel", (text != "1").into())]
        }
        Key::SequenceParallel if review.release() < AFTER_2022 => vec![set("sequence_parallel", same)],
        Key::MicroBatch => vec![set("per_device_train_batch_size", same)],
        Key::Microbatches | Key::Accum => vec![set(ACCUM, same)],
        Key::GlobalBatch if Change::find::<u64>(all, Key::Microbatches).is_none() => {
            let round = product([after(Key::MicroBatch)?, after(Key::Dp)?]);
            vec![set(ACCUM, value.to::<u64>()?.checked_div(round)?.into())]
        }
        Key::Schedule => {
            let lacks_ratio = text == "shifted-critical-path"
                && given(RATIO).is_none()
                && review.docs.stated(Key::RecomputeRatio).is_none();
            let name = set("train_schedule", FRAMEWORK.schedule_spelling(&text)?.into());
            [name].into_iter().chain(lacks_ratio.then(|| set(RATIO, vec!["1.0"].into()))).collect()
        }
        Key::Recompute if text != "selective" => {
            vec![set("activation_checkpointing", (text == "full").into())]
        }
        Key::RecomputeRatio => vec![set(RATIO, same)],
        Key::Dtype if text != "fp8" => {
            let switch = |name: &str| if name == text { Some(set(name, true.into())) } else { given(name) };
            ["fp16", "bf16"].into_iter().filter_map(switch).collect()
        }
        Key::ZeroStage if text == "0" => given("zero_stage").into_iter().collect(),
        Key::ZeroStage if text == "1" => vec![set("zero_stage", same)],
        Key::OverlapTp => vec![set("tp_overlapping_level", u64::from(value.to::<bool>()?).into())],
        Key::Seq => vec![set("seq_length", same)],
        Key::Gpus => return None,
        _ => vec![],
    })
}
