//! What a plan may change under torchtitan, and a planned job as a TOML file or a recipe.

use pipeplan_diagnostics::{Document, Entry, Value};
use pipeplan_job::{Edit, Key, Version};

use super::about::{TITAN_RECIPE, TITAN_TOML};
use crate::planning::{document_of, flag_words};
use crate::{Documents, Freedom, Pasted, Review, Target};

pub(super) fn freedom(review: &Review<'_>) -> Freedom {
    // From 0.4, context parallelism takes a kernel that the recipe must choose.
    let has_cp = review.release() < Version(0, 4, 0) || review.job.cp.get() > Some(1);
    Freedom {
        degrees: if has_cp { Freedom::ALL.degrees } else { &[Key::Tp, Key::Pp, Key::Ep] },
        // FSDP shards over cp, and experts are spread over its group. It has no stage 1.
        has_zero_stage: |grid, stage| match stage {
            0 => Some(grid.cp == 1 && grid.tp.is_multiple_of(grid.ep)),
            1 => Some(false),
            _ => Some(grid.dp > 1 || grid.cp > 1).filter(|&shards| !shards || stage == 2 || grid.pp == 1),
        },
        levers: &[Key::ShardSize, Key::OffloadParams],
        recomputes_attention: false,
        sets_overlaps: false,
        repeats_schedule: true,
        ..Freedom::ALL
    }
}

pub(super) fn blank(release: Version) -> Document {
    let mut settings = vec![
        ("parallelism.data_parallel_replicate_degree", 1),
        ("parallelism.data_parallel_shard_degree", -1),
        ("parallelism.tensor_parallel_degree", 1),
        ("parallelism.context_parallel_degree", 1),
        ("parallelism.pipeline_parallel_degree", 1),
    ];
    if release >= Version(0, 4, 0) {
        settings.push(("training.num_tokens_per_microbatch_per_dp_rank", 1));
    } else if release >= Version(0, 1, 0) {
        settings.extend([("training.local_batch_size", 1), ("training.global_batch_size", 1)]);
    }
    let role = if release < Version(0, 3, 0) { TITAN_TOML } else { TITAN_RECIPE };
    document_of(role, settings.into_iter().map(|(key, value)| (key, Value::Int(value))))
}

pub(super) fn paste(docs: &Documents) -> Pasted {
    let release = docs.target.map(Target::release).unwrap_or_default();
    let mut settings: Vec<_> = docs.settings(TITAN_TOML).chain(docs.settings(TITAN_RECIPE)).collect();
    settings.sort_by_key(|entry| &entry.key);
    let as_flag = |entry: &&Entry| match &entry.value {
        Value::Bool(false) => vec![format!("--{}", entry.key.replacen('.', ".no-", 1))],
        value => flag_words(&format!("--{}", entry.key), value),
    };
    let is_nested = |entry: &&Entry| entry.value.items().iter().any(|item| matches!(item, Value::List(_)));
    let args = match (settings.iter().any(is_nested), docs.document(TITAN_TOML)) {
        // From 0.4 the recipe alone sets the fields, and no flag takes a list of lists.
        (false, _) if release < Version(0, 4, 0) => settings.iter().flat_map(as_flag).collect(),
        (_, Some(_)) => ["--job.config_file", "train.toml"].map(String::from).into(),
        (_, None) => vec![],
    };
    let by_stage = |text: String| text.replace("],[", "],\n    [");
    if docs.document(TITAN_TOML).is_none() {
        let line = |entry: &&Entry| {
            let value = match &entry.value {
                Value::Null => "None".to_owned(),
                Value::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
                Value::Text(call) if call.ends_with(')') => call.clone(),
                value => serde_json::json!(value).to_string(),
            };
            format!("config.{} = {value}\n", entry.key)
        };
        return Pasted {
            args,
            code: Some(by_stage(settings.iter().map(line).collect())),
            ..Pasted::default()
        };
    }
    let split = |entry: &Entry| {
        entry
            .key
            .rsplit_once('.')
            .map(|(section, name)| (section.to_owned(), name.to_owned()))
            .unwrap_or_default()
    };
    let table = |entries: &[&Entry]| {
        let lines = entries
            .iter()
            .map(|entry| format!("{}\n", Edit::set(TITAN_TOML, split(entry).1, entry.value.clone())));
        format!("[{}]\n{}", split(entries[0]).0, lines.collect::<String>())
    };
    let tables: Vec<_> = settings.chunk_by(|one, next| split(one).0 == split(next).0).map(table).collect();
    Pasted { args, config: Some(by_stage(tables.join("\n"))), ..Pasted::default() }
}
