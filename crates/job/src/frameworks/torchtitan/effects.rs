//! The settings that a prediction leaves out.

use super::keys::{NAMESPACES, dotted};
use crate::effects::Effects;
use crate::{Document, Entry, Namespace, Review};

static EFFECTS: Effects = Effects::new(include_str!("effects.tsv"));

pub(super) fn account(review: &mut Review<'_>) {
    // One document in the order of precedence, so that a flag overrides the file's key.
    let documents = NAMESPACES.into_iter().rev().filter_map(|namespace| review.job.document(namespace));
    let mut entries: Vec<Entry> = documents.flat_map(|document| document.entries.clone()).collect();
    for entry in
        entries.iter_mut().filter(|entry| dotted(Namespace::Args, entry).1 && entry.key.starts_with('-'))
    {
        entry.value = false.into();
    }
    let all = Document::new(Namespace::Args, entries);
    review.account_in(&all, &[&EFFECTS], |entry| dotted(Namespace::Args, entry).0.into());
}
