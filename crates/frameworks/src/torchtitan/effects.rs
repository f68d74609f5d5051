//! The settings that a prediction leaves out.

use pipeplan_diagnostics::{Document, Entry, Role};

use super::keys::{NAMESPACES, dotted};
use crate::Review;
use crate::effects::Effects;

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

pub(super) fn account(review: &mut Review<'_>) {
    // One document in the order of precedence, so that a flag overrides the file's key.
    let documents = NAMESPACES.into_iter().rev().filter_map(|role| review.docs.document(role));
    let mut entries: Vec<Entry> = documents.flat_map(|document| document.entries.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| dotted(Role::Args, entry).1 && entry.key.starts_with('-'))
    {
        entry.value = false.into();
    }
    let all = Document::new(Role::Args, entries);
    review.account_in(&all, &[&EFFECTS], |entry| dotted(Role::Args, entry).0.into());
}
