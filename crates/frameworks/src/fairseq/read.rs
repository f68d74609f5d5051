//! The Python inside fairseq's flags: the lists of a pipeline, and the dictionary of `--model-overrides`.

use std::collections::BTreeSet;

use pipeplan_diagnostics::{Document, Entry, Flaw, FlawKind, Missing, Role, Source, Span, Value};
use pipeplan_syntax::Files;
use pipeplan_syntax::python::{Evaluator, Kind, Library, Slot, Written};

use super::about::{CHECKPOINT_FILES, OVERRIDES};
use crate::read::reading::Reading;

pub(crate) fn follow(reading: &mut Reading<'_>) {
    let Some(mut flags) = reading.docs.document(Role::Args).map(|flags| flags.entries.clone()) else {
        return;
    };
    // Unless the data folder comes first, it looks like the second value of a flag.
    if flags.first().is_some_and(|first| !first.key.is_empty()) {
        for entry in &mut flags {
            if let [value, _] = entry.value.items()
                && !value.to_string().ends_with([',', ':'])
            {
                entry.value = value.clone();
            }
        }
        reading.docs.add(Document::new(Role::Args, flags.clone()));
    }
    let is_list = |entry: &&Entry| {
        entry.key.starts_with("--pipeline-")
            && (entry.key.ends_with("-balance") || entry.key.ends_with("-devices"))
    };
    let mut lists: Vec<&Entry> = Vec::new();
    for entry in flags.iter().rev().filter(is_list) {
        if lists.len() < 6 && lists.iter().all(|later| later.key != entry.key) {
            lists.push(entry);
        }
    }
    let evaluated = lists.into_iter().filter_map(|entry| {
        let mut entry = entry.clone();
        entry.value = evaluate_list(&entry.value)?;
        Some(entry)
    });
    reading.docs.add(Document::new(Role::Args, evaluated.collect()));
    if let Some(flag) = flags.iter().rfind(|entry| entry.key == "--model-overrides") {
        reading.docs.add(overrides(flag));
    }
    let pairs = reading.docs.entry(Role::Args, "--lang-pairs").map(|pairs| pairs.value.to_string());
    let missing =
        pairs.zip(languages_without_token(reading)).map(|(pairs, languages)| Entry::new(pairs, languages));
    reading.docs.add(Document::new(CHECKPOINT_FILES, missing.into_iter().collect()));
}

/// The languages of `--lang-pairs` that the fixed dictionary has no `__xx__` for, if both can be read.
fn languages_without_token(reading: &Reading<'_>) -> Option<Vec<String>> {
    let flag = |name| reading.docs.entry(Role::Args, name);
    let file = |name| Some(reading.named(flag(name)?).ok()?.ok()?.source);
    let dictionary = file("--fixed-dictionary")?;
    let inline = flag("--lang-pairs")?.value.to::<String>().filter(|pairs| !pairs.contains(['.', '/']));
    let pairs = inline.or_else(|| Some(file("--lang-pairs")?.text().to_owned()))?;
    let words = dictionary.text().lines().filter_map(|line| line.split_whitespace().next());
    let tokens: BTreeSet<_> = words.filter_map(|word| word.strip_prefix("__")?.strip_suffix("__")).collect();
    let languages: BTreeSet<_> =
        pairs.split([',', '-', '\n']).map(str::trim).filter(|name| !name.is_empty()).collect();
    Some(languages.difference(&tokens).map(|&name| name.to_owned()).collect())
}

/// fairseq evaluates a list as Python, so `[1] + [6] * 4` is one. The rules get its numbers, joined by commas.
fn evaluate_list(value: &Value) -> Option<Value> {
    let Value::Text(text) = value else { return None };
    let source = Source::new("", text.trim());
    let files = Files::in_memory();
    let mut python = Evaluator::new(&files, None, Library::default());
    let slot = Slot {
        held: python.expression_of(&source)?,
        span: source.span(0..text.len()),
        written: Written::Argument,
    };
    let numbers = python.value_of(&slot);
    let is_computed = text.contains(['*', '+', '(']);
    match numbers.to::<Vec<i64>>() {
        _ if !is_computed => None,
        Some(_) => Some(numbers.to_string().into()),
        None => Some(Value::Unknown(Missing::new(format!("the list `{text}`"), "its numbers"))),
    }
}

/// The dictionary, as a document whose edits read as its members do.
fn overrides(flag: &Entry) -> Document {
    let mut document = Document::new(OVERRIDES, vec![]);
    document.span.clone_from(&flag.span);
    if let Value::Unknown(missing) = &flag.value {
        document.unseen = Some(missing.clone());
        return document;
    }
    match members(flag) {
        Ok(entries) => document.entries = entries,
        Err(what) => {
            let span = flag.span.clone().unwrap_or_else(|| Source::new("", "").span(0..0));
            document.flaws.push(Flaw::new(FlawKind::Unreadable, what, span, ""));
            document.unseen = Some(Missing::after_error());
        }
    }
    document
}

fn members(flag: &Entry) -> Result<Vec<Entry>, String> {
    let Value::Text(text) = &flag.value else {
        return Err("--model-overrides takes one word, so its dictionary needs quotes around it".into());
    };
    let files = Files::in_memory();
    let mut python = Evaluator::new(&files, None, Library::default());
    let held = python.expression_of(&Source::new("", text.trim()));
    let dictionary = held.and_then(|held| python.object(&held)).filter(|held| held.callee == "dict");
    let dictionary = dictionary.ok_or("--model-overrides is not a Python dictionary")?;
    if dictionary.open {
        return Err("a key of --model-overrides has no quotes; the shell may have taken them".into());
    }
    let member = |(key, slot): &(String, Slot)| {
        if let Kind::Foreign(name) = &slot.held.kind {
            return Err(format!(
                "`{name}` in --model-overrides is no Python literal: text needs quotes, and truth is True or False"
            ));
        }
        let mut entry = Entry::new(key, python.value_of(slot));
        let places = [&flag.span, &flag.assigned].into_iter().flatten();
        entry.span = places.into_iter().find_map(|span| within(span, slot.span.text())).or(flag.span.clone());
        Ok(entry)
    };
    dictionary.fields.iter().map(member).collect()
}

fn within(span: &Span, text: &str) -> Option<Span> {
    let start = span.bytes().start + span.text().find(text)?;
    Some(span.source().span(start..start + text.len()))
}
