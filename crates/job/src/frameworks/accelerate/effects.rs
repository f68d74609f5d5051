//! The settings that a prediction leaves out: the launcher's, the program's and DeepSpeed's.

use std::borrow::Cow;

use super::options::{BLOCKS, Backend, Options};
use super::trainer;
use crate::effects::{Effects, NOTHING_ELSE, as_written, in_snake_case};
use crate::frameworks::deepspeed;
use crate::{Affects, Direction, Entry, Namespace, Review, Unmodelled};

static LAUNCHER: Effects = Effects::new(include_str!("launcher.tsv"));
pub(crate) static ARGUMENTS: Effects = Effects::new(include_str!("arguments.tsv"));

pub(super) fn account(review: &mut Review<'_>) {
    let (job, options) = (review.job, Options::of(review.job));
    let has_deepspeed =
        job.document(Namespace::Json).is_some() || options.backend() == Ok(Some(Backend::DeepSpeed));
    let tables = [
        (options.command == Namespace::Args).then_some(&LAUNCHER),
        has_deepspeed.then_some(&deepspeed::ARGUMENTS),
        Some(&ARGUMENTS),
    ];
    review.account_for(Namespace::Args, &tables.into_iter().flatten().collect::<Vec<_>>(), in_snake_case);
    // The launcher refuses or ignores what it does not know.
    review.account_for(Namespace::Launcher, &[&LAUNCHER, &NOTHING_ELSE], in_snake_case);
    review.account_for(Namespace::Yaml, &[&LAUNCHER, &NOTHING_ELSE], as_option);
    review.account_for(Namespace::Json, &[&deepspeed::EFFECTS], as_written);
    // The program's own file is not read, and may set anything. No table can see one that follows no flag.
    if let Some(file) = trainer::recipe(job).filter(|_| options.command != Namespace::Args) {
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
