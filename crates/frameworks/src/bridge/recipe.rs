//! A recipe is a Python function that makes the whole configuration. It is followed in its source, and never run.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Value};
use pipeplan_syntax::python::{Evaluator, Kind, Library, Object, Written};
use pipeplan_syntax::{Files, MAX_FILE_BYTES, Text, load};

use crate::documents::CONFIG;

/// The key under which the hub id that a recipe builds its model from is kept.
pub(super) const MODEL_ID: &str = "hf_path";

const DEEPEST_FOLDER: usize = 4;
const DEEPEST_SECTION: usize = 3;

fn python_files(files: &Files, folder: &Path, depth: usize) -> Vec<PathBuf> {
    let inside = |path: PathBuf| match path.extension() {
        Some(end) if end == "py" => vec![path],
        None if depth < DEEPEST_FOLDER && files.is_folder(&path) => python_files(files, &path, depth + 1),
        _ => vec![],
    };
    files.list(folder).into_iter().flatten().flat_map(inside).collect()
}

/// The file under these folders that defines a recipe, and its name there. A file may give a recipe a second name.
pub(super) fn find(files: &Files, folders: &[PathBuf], name: &str) -> Option<(Text, String)> {
    let mut paths: Vec<_> = folders.iter().flat_map(|folder| python_files(files, folder, 0)).collect();
    // The files of the recipe's own family come first, so that few are read.
    paths.sort_by_key(|path| {
        !path
            .iter()
            .any(|part| part.to_str().is_some_and(|part| name.starts_with(part.trim_end_matches(".py"))))
    });
    let texts = || paths.iter().filter_map(|path| load(files, path, MAX_FILE_BYTES).ok());
    let defining = |name: &str| {
        texts()
            .find(|text| text.source.text().contains(&format!("def {name}(")))
            .map(|text| (text, name.to_owned()))
    };
    let meaning = |text: Text| {
        let code = text.source.text();
        let (before, _) = [",", "\n"].iter().find_map(|end| code.split_once(&format!(" as {name}{end}")))?;
        defining(before.rsplit([' ', '(', '\n']).next()?)
    };
    texts().find_map(|text| match text.source.text().contains(&format!("def {name}(")) {
        true => Some((text, name.to_owned())),
        false => meaning(text),
    })
}

/// What a recipe sets. None if it cannot be followed to the container that it returns.
pub(super) fn follow(files: &Files, text: &Text, name: &str) -> Result<Option<Document>, Refusal> {
    // Many recipes hand their model to the helper that picks the experts' dispatcher.
    let owns = |module: &str| !module.contains("recipes") && !module.ends_with("flex_dispatcher_backend");
    let library = Library { owns, ..Library::default() };
    let mut evaluator = Evaluator::new(files, None, library);
    let functions = evaluator.run(&text.source, "")?;
    let Some((_, function)) = functions.iter().find(|(defined, _)| defined == name) else { return Ok(None) };
    let made = evaluator.follow(function)?;
    let Some(container) = evaluator.object(&made).filter(|object| object.is("ConfigContainer")) else {
        return Ok(None);
    };
    let mut document = Document { span: Some(function.span()), ..Document::new(CONFIG, vec![]) };
    flatten(&evaluator, container, "", &mut document.entries);
    // What is handed to a function that is not followed may come back with any setting.
    let sections = container.fields.iter().filter(|(name, _)| ["model", "train"].contains(&name.as_str()));
    let changed = sections
        .filter_map(|(_, slot)| evaluator.object(&slot.held))
        .find(|section| section.callee.is_empty());
    document.unseen = changed.map(|section| {
        let what =
            format!("what `{}` does in the recipe, which only Python can work out", section.span.text());
        Missing::new(what, "the layout as flags, without the script")
    });
    let loading = evaluator.objects.iter().rfind(|object| object.is("from_hf_pretrained"));
    document
        .entries
        .extend(loading.and_then(|call| call.items.first()).map(|id| evaluator.entry(MODEL_ID, id)));
    Ok(Some(document))
}

fn flatten(evaluator: &Evaluator<'_>, object: &Object, section: &str, entries: &mut Vec<Entry>) {
    for (index, (name, slot)) in object.fields.iter().enumerate() {
        if object.fields[index + 1..].iter().any(|(later, _)| later == name) {
            continue;
        }
        let key = format!("{section}{name}");
        let inner = evaluator.object(&slot.held).filter(|inner| !inner.is("list"));
        match inner {
            // A precision is known by the function that makes it.
            Some(inner) if slot.written != Written::Never => {
                let maker =
                    inner.callee.rsplit('.').next().filter(|_| key == "mixed_precision" && inner.open);
                entries.push(Entry {
                    value: maker.map_or(Value::Table, Value::from),
                    ..evaluator.entry(&key, slot)
                });
            }
            Some(_) => {}
            None => {
                let entry = evaluator.entry(&key, slot);
                entries.push(Entry { value: dtype(&slot.held.kind).unwrap_or(entry.value), ..entry });
            }
        }
        if let Some(inner) = inner.filter(|_| section.matches('.').count() + 1 < DEEPEST_SECTION) {
            flatten(evaluator, inner, &format!("{key}."), entries);
        }
    }
}

/// One of PyTorch's types, by Megatron's name for it.
fn dtype(kind: &Kind) -> Option<Value> {
    let Kind::Foreign(path) = kind else { return None };
    let names = [("torch.float32", "fp32"), ("torch.float16", "fp16"), ("torch.bfloat16", "bf16")];
    names.into_iter().find(|(own, _)| own == path).map(|(_, name)| name.into())
}
