//! The settings that a prediction leaves out: the launcher's, the program's and DeepSpeed's.

use std::borrow::Cow;

use pipeplan_diagnostics::{Entry, Role};
use pipeplan_job::{Affects, Direction, Unmodelled};

use super::about::{ACCELERATE_YAML, FSDP_JSON};
use super::command::recipe;
use super::options::{BLOCKS, Backend, Options, fsdp_option};
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::effects::{Effects, NOTHING_ELSE, as_written, in_snake_case};
use crate::{Review, deepspeed, program};

static LAUNCHER: Effects = Effects::new(include_str!("launcher.tsv"));

pub(super) fn account(review: &mut Review<'_>) {
    let (docs, options) = (review.docs, Options::of(review.docs));
    let has_deepspeed =
        docs.document(DEEPSPEED_JSON).is_some() || options.backend() == Ok(Some(Backend::DeepSpeed));
    let tables = [
        (options.command == Role::Args).then_some(&LAUNCHER),
        has_deepspeed.then_some(&deepspeed::ARGUMENTS),
        Some(&program::ARGUMENTS),
    ];
    review.account_for(Role::Args, &tables.into_iter().flatten().collect::<Vec<_>>(), in_snake_case);
    // The launcher refuses or ignores what it does not know.
    review.account_for(Role::Launcher, &[&LAUNCHER, &NOTHING_ELSE], in_snake_case);
    review.account_for(ACCELERATE_YAML, &[&LAUNCHER, &NOTHING_ELSE], as_option);
    review.account_for(DEEPSPEED_JSON, &[&deepspeed::EFFECTS], as_written);
    if docs.document(FSDP_JSON).is_some_and(|file| file.unseen.is_none() && !file.is_unreadable()) {
        let flag = docs.flag(Role::Args, "fsdp_config").map(|flag| &flag.key);
        review.unmodelled.retain(|listed| Some(&listed.setting) != flag);
        review.account_for(FSDP_JSON, &[&LAUNCHER], |entry| fsdp_option(&entry.key).into());
    }
    // The program's own file is not read, and may set anything. No table can see one that follows no flag.
    if let Some(file) = recipe(docs).filter(|_| options.command != Role::Args) {
        let name = if file.key.is_empty() { file.value.to_string() } else { file.key.clone() };
        let affects = Affects { time: Some(Direction::Either), memory: Some(Direction::Either) };
        review.unmodelled.retain(|listed| listed.setting != name);
        review.unmodelled.push(Unmodelled::new(name, affects, file.span.clone()));
    }
}

/// The launcher's option that a key of the YAML sets.
fn as_option(entry: &Entry) -> Cow<'_, str> {
    let in_block = |&(block, prefix): &(&str, &'static str)| {
        Some((prefix, entry.key.strip_prefix(block)?.strip_prefix('.')?))
    };
    match BLOCKS.iter().find_map(in_block) {
        Some((prefix, name)) if !name.starts_with(prefix) => format!("{prefix}{name}").into(),
        Some((_, name)) => name.into(),
        None => entry.key.as_str().into(),
    }
}
