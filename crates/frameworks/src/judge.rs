//! Judges a job's documents by the engine that they are for, and asks that engine for their words.

use crate::effects::{ENVIRONMENT, NOTHING_ELSE, as_written};
use pipeplan_diagnostics::{Entry, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key, Origin, Provenance, Setting};

use crate::planning::flag_words;
use crate::registry::engine_of;
use crate::{Documents, Freedom, Grid, Pasted, Review, rules};

/// Judges a job by its framework's rules and the shared ones. Runs no schedule.
pub fn apply_rules(docs: &Documents) -> Result<Review<'_>, Refusal> {
    let mut review = Review::begin(docs)?;
    let (engine, framework) = (engine_of(docs), docs.target.map(|target| target.framework));
    engine.review(&mut review)?;
    let switches = framework.iter().flat_map(|it| it.defaults).map(|&(key, is_on)| (key, Value::from(is_on)));
    let words = framework.iter().flat_map(|it| it.default_words).map(|&(key, word)| (key, word.into()));
    for (key, value) in switches.chain(words) {
        if !review.job.field(key).is_mentioned() {
            let origin = Origin::default_of(Role::Flags, key.name());
            review.job.field_mut(key).set_value(Ok(Setting { value, origin }));
        }
    }
    rules::layout::derive(&mut review.job);
    if docs.launch.is_some() {
        review.job.ep.assume(1);
    }
    rules::schedule::choose(&mut review)?;
    rules::sharding::check(&mut review);
    rules::precision::check(&mut review);
    engine.account(&mut review);
    review.account_for(Role::Env, &[&ENVIRONMENT, &NOTHING_ELSE], as_written);
    let ignored = review.job.ignore_settings.get().unwrap_or_default();
    review.unmodelled.retain(|setting| !ignored.split(',').any(|name| setting.is_named(name)));
    review
        .unmodelled
        .retain(|setting| setting.settled_by.is_none_or(|key| !review.job.field(key).is_mentioned()));
    crate::log::rules::check(&mut review);
    review.apply_levels();
    Ok(review)
}

/// The rules that apply, as `--framework` would name them.
pub fn rules_applied(review: &Review<'_>) -> Option<String> {
    let target = review.docs.named_target()?;
    Some(
        engine_of(review.docs)
            .variant(review)
            .unwrap_or_else(|| format!("{}@{}", target.framework.name, target.release())),
    )
}

/// What a plan or a fix may change.
pub fn freedom(review: &Review<'_>) -> Freedom {
    engine_of(review.docs).freedom(review)
}

/// The edits that a planned layout needs beside those of its own settings.
pub fn companions(review: &Review<'_>, grid: &Grid) -> Vec<Edit> {
    engine_of(review.docs).companions(review, grid)
}

/// The edits that make these changes, in the words that the job is written in.
pub fn spell(review: &Review<'_>, changes: &[Change]) -> Vec<Edit> {
    let is_held = |key: Key, value: &Value| {
        review.job.field(key).value().ok().flatten().is_some_and(|held| held.to_string() == value.to_string())
    };
    let is_stated = |key: Key| {
        let origin = review.job.field(key).origin();
        origin.is_some_and(|origin| origin.is_given() && origin.role.is_own() && origin.role != Role::Implied)
    };
    let is_native =
        |key: Key, value: &Value| review.docs.has_native() && !is_stated(key) && !is_held(key, value);
    let native = changes.iter().filter_map(|change| match change {
        Change::Set(key, value) if is_native(*key, value) => Some((*key, value)),
        _ => None,
    });
    let mut of_engine =
        engine_of(review.docs).spell_each(review, &Vec::from_iter(native), changes).into_iter();
    let mut edits = Vec::new();
    let add = |edits: &mut Vec<Edit>, edit: Edit| {
        edits.retain(|earlier| (earlier.role, &earlier.key) != (edit.role, &edit.key));
        edits.push(edit);
    };
    for change in changes {
        let spelled = match change {
            Change::Edit(edit) => vec![edit.clone()],
            Change::Set(key, value) if is_held(*key, value) => vec![],
            Change::Set(key, value) => {
                let native = is_native(*key, value).then(|| of_engine.next().flatten()).flatten();
                native.unwrap_or_else(|| at_origin(review, *key, value))
            }
        };
        spelled.into_iter().for_each(|edit| add(&mut edits, edit));
    }
    if review.docs.has_native() {
        let corrections = engine_of(review.docs).corrections(review, &edits, changes);
        corrections.into_iter().for_each(|edit| add(&mut edits, edit));
    }
    edits
}

/// The edit of whatever a setting came from, or else a flag.
fn at_origin(review: &Review<'_>, key: Key, value: &Value) -> Vec<Edit> {
    let value = match (key, review.docs.target) {
        (Key::Schedule, Some(target)) => {
            target.framework.schedule_spelling(&value.to_string()).map_or(value.clone(), Value::from)
        }
        _ => value.clone(),
    };
    match review.job.field(key).origin() {
        // It follows from the other changes of the same fix.
        Some(origin) if origin.provenance == Provenance::Derived => vec![],
        Some(origin) => vec![Edit::at(origin, value)],
        None => vec![Edit::flag(key, value)],
    }
}

/// Arguments that pipeplan writes come in the order of these words.
const LEADING: [&str; 8] = [
    "tensor-model",
    "pipeline-model-parallel-size",
    "parallel-size",
    "micro-batch",
    "batch",
    "accumulation",
    "pipeline",
    "recompute",
];

/// The same job with its framework's documents, blank if it has none yet.
pub fn or_blank(docs: &Documents) -> Documents {
    let mut filled = docs.clone();
    if let Some(target) = docs.target.filter(|_| !docs.has_native()) {
        engine_of(docs).blank(target.release()).into_iter().for_each(|document| filled.add(document));
    }
    filled
}

/// The edits that take a job whose batch grows straight to its full batch.
pub fn at_full_batch(docs: &Documents) -> Vec<Edit> {
    engine_of(docs).at_full_batch(docs)
}

/// The text of documents that began [blank](or_blank).
pub fn pasted(docs: &Documents) -> Pasted {
    let mut flags: Vec<&Entry> = docs.settings(Role::Args).collect();
    flags.sort_by_key(|flag| {
        (LEADING.iter().position(|word| flag.key.contains(word)).unwrap_or(LEADING.len()), &flag.key)
    });
    engine_of(docs).paste(docs, flags.iter().flat_map(|flag| flag_words(&flag.key, &flag.value)).collect())
}
