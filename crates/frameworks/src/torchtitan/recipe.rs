//! A recipe: the Python function that returns torchtitan's configuration, from 0.3 on.

use std::sync::Arc;

use pipeplan_diagnostics::words::{did_you_mean, list};
use pipeplan_diagnostics::{Document, Entry, GIVE_FLAGS, Refusal, Role, Source, Span, Value};
use pipeplan_syntax::python::{Evaluator, Function, Held, Id, Kind, Library, Object, Slot, Written};

use super::about::TITAN_RECIPE;
use crate::read::reading::Reading;

/// Each section that the rules read, and the class that has its defaults.
const SECTIONS: [(&str, &str); 4] = [
    ("parallelism", "ParallelismConfig"),
    ("training", "TrainingConfig"),
    ("debug", "DebugConfig"),
    ("compile", "CompileConfig"),
];

/// The context length of a model that is built without `seq_len`; the debugging models of Qwen3 have 4096.
const CONTEXTS: [(&str, i64); 4] =
    [("llama3", 131_072), ("gpt_oss", 131_072), ("qwen3", 40_960), ("deepseek_v3", 16_384)];

pub(super) const LIBRARY: Library = Library {
    // Only the recipes in torchtitan's own code are wanted.
    owns: |module| module.split('.').next() == Some("torchtitan") && !module.ends_with("config_registry"),
    default_of,
    // In their copies, only the kernels differ.
    copiers: &["apply_transforms", "to_graph_trainer_config"],
};

pub(super) fn read(
    reading: &mut Reading<'_>,
    source: &Arc<Source>,
    wanted: Option<&Entry>,
) -> Result<(), Refusal> {
    let mut python = Evaluator::new(reading.files, reading.docs.document(Role::Env), LIBRARY);
    let functions = python.run(source, "")?;
    let (config, first, body) = choose(&mut python, source, &functions, wanted)?;
    let mut entries = sections(&python, &config);
    entries.extend(model(&python, &config));
    entries.extend(transforms(&python, &config, &python.objects[first..]));
    entries.extend(kernels(&python.objects[first..]));
    entries.extend(changes(&python.objects[first..]));
    entries.extend(recomputation(&python, &config));
    let mut document = Document::new(TITAN_RECIPE, entries);
    (document.span, document.body) = (Some(config.span.clone()), body);
    reading.docs.add(document);
    Ok(())
}

/// The configuration, the first object that was made for it, and the function that returns it.
fn choose(
    python: &mut Evaluator<'_>,
    source: &Arc<Source>,
    functions: &[(String, Function)],
    wanted: Option<&Entry>,
) -> Result<(Object, Id, Option<Span>), Refusal> {
    let file = source.name();
    let name = wanted.map(|wanted| wanted.value.to_string());
    let is_public = |(name, function): &&(String, Function)| {
        !name.starts_with('_') && Arc::ptr_eq(function.span().source(), source)
    };
    let loose = loose_config(python);
    let mut found = Vec::new();
    for (held, function) in
        functions.iter().filter(|held| name.as_ref().map_or(is_public(held), |name| *name == held.0))
    {
        let first = python.objects.len();
        let result = python.follow(function)?;
        let config =
            python.object(&result).filter(|config| is_config(config) || (name.is_some() && config.open));
        let config =
            config.cloned().or_else(|| sections_among(python, first).filter(|_| functions.len() == 1));
        found.extend(config.map(|config| (held.as_str(), config, first, function.span())));
    }
    if found.len() > 1 {
        const LISTED: usize = 12;
        let more = (found.len() > LISTED).then_some("more");
        let names = list(found.iter().take(LISTED).map(|held| held.0).chain(more), "and");
        let refusal = Refusal::new(format!("{file} has {} recipes: {names}", found.len()));
        return Err(refusal.help(format!("name one as torchtitan does: -- --config {}", found[0].0)));
    }
    match (found.pop(), loose, wanted) {
        (Some((_, config, first, body)), ..) => Ok((config, first, Some(body))),
        (None, Some(config), None) => Ok((config, 0, None)),
        (None, _, Some(wanted)) if functions.iter().all(|held| Some(&held.0) != name.as_ref()) => {
            let near = did_you_mean(&wanted.value.to_string(), functions.iter().map(|held| held.0.as_str()));
            Err(Refusal::new(format!("{file} has no function `{}`", wanted.value)).at(&wanted.span).help(near))
        }
        _ => Err(Refusal::new(format!("pipeplan found no trainer configuration in {file}"))
            .help("a recipe returns Trainer.Config(parallelism=ParallelismConfig(...), training=TrainingConfig(...))".to_owned())
            .help(format!("without one, {GIVE_FLAGS}"))),
    }
}

fn is_config(object: &Object) -> bool {
    object.callee.ends_with("Trainer.Config")
        || SECTIONS[..2].iter().any(|(name, _)| object.field(name).is_some())
}

/// A configuration, or its sections, made outside any function.
fn loose_config(python: &Evaluator<'_>) -> Option<Object> {
    python.objects.iter().rfind(|object| is_config(object)).cloned().or_else(|| sections_among(python, 0))
}

/// A configuration of the sections that were made since `first`, for a fragment that puts them in none.
fn sections_among(python: &Evaluator<'_>, first: Id) -> Option<Object> {
    let made = || python.objects.iter().enumerate().skip(first);
    if made().any(|(_, object)| is_config(object)) {
        return None;
    }
    let fields: Vec<_> = SECTIONS
        .iter()
        .filter_map(|(name, class)| {
            let (id, section) = made().rfind(|(_, object)| object.is(class))?;
            let slot = Slot {
                held: Held::of(Kind::Object(id)),
                span: section.span.clone(),
                written: Written::Argument,
            };
            Some(((*name).to_owned(), slot))
        })
        .collect();
    let span = fields.first()?.1.span.clone();
    Some(Object { fields, ..Object::new("", &span, false) })
}

/// An entry for each field that is set. A section that may set others is itself an unknown entry.
fn sections(python: &Evaluator<'_>, config: &Object) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (name, class) in SECTIONS {
        let Some(slot) = config.field(name) else {
            entries.extend(config.open.then(|| Entry::new(name, Value::Unknown(config.missing()))));
            continue;
        };
        let Some(section) = python.object(&slot.held) else {
            entries.push(python.entry(name, slot));
            continue;
        };
        if section.open || !(section.is(class) || section.is(name)) {
            entries.push(Entry::new(name, Value::Unknown(section.missing())));
        }
        let set = section.fields.iter().filter(|(_, slot)| slot.written != Written::Never);
        entries.extend(set.map(|(key, slot)| python.entry(format!("{name}.{key}"), slot)));
    }
    entries
}

/// The family of the model that a call builds.
fn family(call: &Object) -> Option<&str> {
    let package =
        call.callee.strip_suffix(".build_model_config").or(call.callee.strip_suffix(".model_registry"))?;
    package.trim_end_matches(".flavors").rsplit('.').next()
}

fn default_of(python: &Evaluator<'_>, object: &Object, name: &str) -> Option<Value> {
    if !object.open
        && (object.is("ParallelismConfig") || object.is("parallelism"))
        && name.ends_with("_parallel_degree")
    {
        return Some(Value::Int(1));
    }
    let family = family(object).filter(|_| name == "max_context_length")?;
    match object.field("seq_len").map(|slot| python.value_of(slot)) {
        None | Some(Value::Null) => {
            let debugging = object.argument(0, "flavor")?.held.known()?.to_string().starts_with("debug");
            let &(_, length) = CONTEXTS.iter().find(|(held, _)| *held == family)?;
            Some(Value::Int(if debugging && family == "qwen3" { 4096 } else { length }))
        }
        given => given,
    }
}

fn model(python: &Evaluator<'_>, config: &Object) -> Vec<Entry> {
    let spec = config.field("model_spec");
    let mut entries: Vec<_> = spec.map(|_| Entry::new("model_spec", Value::Table)).into_iter().collect();
    let call = spec.or(config.field("model")).and_then(|slot| python.object(&slot.held));
    let Some((call, family)) = call.and_then(|call| Some((call, family(call)?))) else { return entries };
    let is_changed =
        |object: &Object| object.fields.iter().any(|(_, slot)| slot.written == Written::Assignment);
    let inner = call.field("model").and_then(|slot| python.object(&slot.held));
    if is_changed(call) || inner.is_some_and(is_changed) {
        return entries;
    }
    entries.push(Entry::new("model.name", family));
    entries.extend(call.argument(0, "flavor").map(|slot| python.entry("model.flavor", slot)));
    let mtp = call.fields.iter().find(|(name, _)| name.ends_with("mtp_layers"));
    entries.extend(mtp.map(|(_, slot)| python.entry("model.mtp_layers", slot)));
    if let Some(length) = default_of(python, call, "max_context_length").filter(|_| spec.is_none()) {
        let span = call.field("seq_len").map_or(&call.span, |slot| &slot.span);
        entries.push(Entry::new("model.max_context_length", length).at(span.clone()));
    }
    entries
}

/// The kernels that the recipe selects, as far as their names tell.
fn transforms(python: &Evaluator<'_>, config: &Object, made: &[Object]) -> Vec<Entry> {
    let slots = |object: &Object| {
        object.items.iter().chain(object.fields.iter().map(|(_, slot)| slot)).cloned().collect::<Vec<_>>()
    };
    let attention = made.iter().rfind(|object| object.is("ContextParallelTransform")).map(|transform| {
        let inner = slots(transform)
            .into_iter()
            .flat_map(|slot| python.object(&slot.held).map_or(vec![slot.clone()], slots));
        let ulysses = inner
            .into_iter()
            .any(|slot| matches!(slot.held.kind, Kind::Foreign(name) if name.contains("Ulysses")));
        Entry::new("model.cp_attention", if ulysses { "Ulysses" } else { "other" }).at(transform.span.clone())
    });
    let unseen = config.open.then(|| Entry::new("model.cp_attention", Value::Unknown(config.missing())));
    let graphable = |object: &&Object| {
        object.callee.contains("DistMoe")
            || object.fields.iter().any(|(name, _)| name.contains("non_blocking_capacity_factor"))
    };
    let dispatcher = made
        .iter()
        .find(graphable)
        .map(|object| Entry::new("model.token_dispatcher", object.callee.as_str()));
    attention.or(unseen).into_iter().chain(dispatcher).collect()
}

/// The recomputation policy, as a call without its arguments.
fn recomputation(python: &Evaluator<'_>, config: &Object) -> Option<Entry> {
    const MODE: &str = "activation_checkpoint.mode";
    let fields = ["activation_remat", "activation_checkpoint"];
    let Some((name, slot)) = fields.into_iter().find_map(|name| Some((name, config.field(name)?))) else {
        return config.open.then(|| Entry::new(MODE, Value::Unknown(config.missing())));
    };
    let mut entry = python.entry(name, slot);
    match python.object(&slot.held).filter(|policy| !policy.open) {
        Some(policy) => match policy.field("mode") {
            Some(mode) => entry = python.entry(MODE, mode),
            None => entry.value = format!("{}()", policy.callee).into(),
        },
        None if entry.value == Value::Null => {}
        None => entry.key = MODE.into(),
    }
    Some(entry)
}

/// What the cost model wants to know of the kernels, by the names of the classes that select them.
fn kernels(made: &[Object]) -> impl Iterator<Item = Entry> {
    let selects = [
        ("model.converters", &["Float8Linear", "MXFP8Linear"][..], Value::from("float8")),
        ("loss.chunked", &["ChunkedLoss"], true.into()),
        ("compile.enable_async_tensor_parallel", &["AsyncTensorParallel"], true.into()),
    ];
    selects.into_iter().filter_map(|(key, classes, value)| {
        let object = made.iter().rfind(|object| classes.iter().any(|class| object.callee.contains(class)))?;
        Some(Entry::new(key, value).at(object.span.clone()))
    })
}

/// An entry under the name of each class that changes the model, its loss or its optimizer.
fn changes(made: &[Object]) -> impl Iterator<Item = Entry> {
    const PARTS: [&str; 9] =
        ["Transform", "Converter", "Override", "Loss", "Vision", "Audio", "Muon", "SGD", "GraphTrainer"];
    made.iter().filter_map(|object| {
        let class = object.callee.trim_end_matches(".Config").rsplit('.').next()?;
        PARTS.iter().any(|part| class.contains(part)).then(|| Entry::new(class, true).at(object.span.clone()))
    })
}
