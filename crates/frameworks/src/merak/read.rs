//! Merak's grid from `Merak.init(...)` in a training script, and the arguments that it prints in its log.

use std::sync::Arc;

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Role, Source, Value};
use pipeplan_syntax::python::{Evaluator, Library, Object, Written};

use super::about::MERAK_PROGRAM;
use crate::read::reading::Reading;

/// The parameters of `Merak.init`, in order.
const GRID: [&str; 4] = ["pp", "tp", "dp", "sp"];

/// What `Merak.init` prints for each of them.
const GRID_LINES: [&str; 4] = [
    "Pipeline Model Parallel Size:",
    "Tensor Model Parallel Size:",
    "Data Parallel Size:",
    "Sequence Parallel Size:",
];

/// The arguments that bear on the rules or on the cost.
const ARGUMENTS: [&str; 21] = [
    "gradient_accumulation_steps",
    "per_device_train_batch_size",
    "train_schedule",
    "activation_checkpointing",
    "activation_checkpoint_ratio",
    "fp16",
    "bf16",
    "seq_length",
    "num_layers",
    "hidden_size",
    "sequence_parallel",
    "zero_stage",
    "num_heads",
    "tp_overlapping_level",
    "checkpoint_num_layers",
    "partition_method",
    "custom_partition",
    "custom_split_points",
    "lora_config",
    "return_logits",
    "dealloc_pipeoutput",
];

/// Reads the grid from the script that was given, or else from the one that the command names.
pub(crate) fn follow(reading: &mut Reading<'_>) -> Result<(), Refusal> {
    let text = match (reading.python.take(), &reading.program) {
        (Some(text), _) => Ok(text),
        (None, Some(program)) => reading.named(program)?,
        (None, None) => return Ok(()),
    };
    let mut document = match text {
        Ok(text) => script(reading, &text.source).map(|mut document| {
            text.place(&mut document);
            document
        })?,
        Err(missing) => unknown_grid(&missing),
    };
    // A log of the run knows better than a script that is not understood.
    document.entries.retain(|entry| {
        !matches!(entry.value, Value::Unknown(_)) || !reading.docs.has(MERAK_PROGRAM, &entry.key)
    });
    reading.docs.add(document);
    Ok(())
}

fn unknown_grid(missing: &Missing) -> Document {
    Document::new(
        MERAK_PROGRAM,
        GRID[..3].iter().map(|&key| Entry::new(key, Value::Unknown(missing.clone()))).collect(),
    )
}

fn script(reading: &Reading<'_>, source: &Arc<Source>) -> Result<Document, Refusal> {
    let is_init = |call: &&Object| call.is("Merak.init") || call.is("Merak.initialize.init");
    let library = Library { owns: |module| module.split('.').next() == Some("Merak"), ..Library::default() };
    let mut python = Evaluator::new(reading.files, reading.docs.document(Role::Env), library);
    let functions = python.run(source, "__main__")?;
    // A decorator or a library may be what calls the function that has it.
    for (_, function) in functions.iter().filter(|(_, function)| function.span().text().contains("init(")) {
        if !python.objects.iter().any(|call| is_init(&call)) {
            python.follow(function)?;
        }
    }
    let grid = |call: &Object| -> Vec<Entry> {
        let entry = |(position, key): (usize, &str)| match call.argument(position, key) {
            Some(slot) => Some(python.entry(key, slot)),
            None => (call.open || key != "sp").then(|| Entry::new(key, Value::Unknown(call.missing()))),
        };
        // In 2022 the fourth parameter was the backend.
        let is_backend = |entry: &Entry| entry.key == "sp" && matches!(entry.value, Value::Text(_));
        GRID.into_iter().enumerate().filter_map(entry).filter(|entry| !is_backend(entry)).collect()
    };
    let grids: Vec<_> = python.objects.iter().filter(is_init).map(grid).collect();
    let values = |grid: &[Entry]| grid.iter().map(|entry| entry.value.clone()).collect::<Vec<_>>();
    let unknown = |what: &str| {
        unknown_grid(&Missing::new(format!("the grid: {} has {what}", source.name()), "a literal value"))
    };
    let mut document = match grids.first() {
        Some(first) if grids.iter().all(|grid| values(grid) == values(first)) => {
            Document::new(MERAK_PROGRAM, first.clone())
        }
        Some(_) => unknown("several calls of Merak.init"),
        None => unknown("no call of Merak.init that pipeplan can reach"),
    };
    for object in &python.objects {
        // Any object that pipeplan cannot see into may be the parsed arguments.
        let is_argument = |key: &str, written| {
            object.is("MerakArguments")
                || (written == Written::Assignment && object.open && ARGUMENTS[..5].contains(&key))
        };
        let set = object.fields.iter().filter(|(key, slot)| is_argument(key, slot.written));
        document.entries.extend(
            set.filter(|(_, slot)| slot.written != Written::Never).map(|(key, slot)| python.entry(key, slot)),
        );
    }
    Ok(document)
}

/// Whether a text has Merak's arguments as it prints them.
pub(crate) fn is_log(text: &str) -> bool {
    text.contains("MerakArguments(") || text.contains(" train_schedule ....")
}

/// Reads `MerakArguments(key=value, ...)`, the table of `key .... value`, and the sizes that `Merak.init` prints.
pub(crate) fn read_log(reading: &mut Reading<'_>, source: &Arc<Source>) {
    reading.detect(&super::about::FRAMEWORK);
    let text = source.text();
    let printed = |key: &str, lead: &str, from: usize| {
        let starts = text[from..].match_indices(lead).map(|(at, _)| from + at);
        let start = starts
            .into_iter()
            .find(|&at| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))?;
        let rest = text[start + lead.len()..].trim_start_matches([' ', '\t']);
        let rest =
            if lead.ends_with('.') { rest.trim_start_matches('.').trim_start_matches(' ') } else { rest };
        let end = match rest.starts_with('[') {
            true => rest.find(']').map_or(0, |end| end + 1),
            false => rest.find(|c: char| c.is_whitespace() || ",)".contains(c)).unwrap_or(rest.len()),
        };
        Some(
            Entry::new(key, printed_value(&rest[..end]))
                .at(source.span(start..text.len() - rest.len() + end)),
        )
    };
    let call = text.find("MerakArguments(");
    let arguments = ARGUMENTS.iter().filter_map(|key| match call {
        Some(call) => printed(key, &format!("{key}="), call),
        None => printed(key, &format!("{key} .."), 0),
    });
    let grid = GRID.iter().zip(GRID_LINES).filter_map(|(key, line)| printed(key, line, 0));
    let mut document = Document::new(MERAK_PROGRAM, arguments.chain(grid).collect());
    document.span = call.map(|call| source.span(call..call + "MerakArguments".len()));
    reading.docs.add(document);
}

/// Python's `str` of a scalar, or of a list of them.
fn printed_value(text: &str) -> Value {
    let scalar = |text: &str| match text.trim().trim_matches(['\'', '"']) {
        "None" | "" => Value::Null,
        text => text.into(),
    };
    match text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')) {
        Some(inner) if !inner.trim().is_empty() => Value::List(inner.split(',').map(scalar).collect()),
        Some(_) => Value::Null,
        None => scalar(text),
    }
}
