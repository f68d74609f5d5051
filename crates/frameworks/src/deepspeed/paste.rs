//! A planned job as a DeepSpeed configuration and the code that goes with it.

use pipeplan_job::Key;
use serde_json::Value as Json;

use super::about::DEEPSPEED_JSON;
use crate::{Documents, Pasted};

pub(super) fn paste(docs: &Documents) -> Pasted {
    let args = ["--deepspeed", "--deepspeed_config", "ds_config.json"].map(String::from).into();
    Pasted { args, config: Some(json(docs)), code: pipeline_module(docs) }
}

fn json(docs: &Documents) -> String {
    let mut root = Json::Null;
    let mut settings: Vec<_> = docs.settings(DEEPSPEED_JSON).collect();
    settings.sort_by_key(|entry| (entry.key.contains('.'), !entry.key.starts_with("train"), &entry.key));
    for entry in settings {
        *entry.key.split('.').fold(&mut root, |section, name| &mut section[name]) =
            serde_json::json!(entry.value);
    }
    format!("{root:#}\n")
}

/// DeepSpeed takes its pipeline from the model's constructor.
fn pipeline_module(docs: &Documents) -> Option<String> {
    let stated = |key| docs.stated(key).map(|(_, entry)| entry.value.to_string());
    let recomputes = stated(Key::Recompute).is_some_and(|what| what != "none");
    let Some(pp) = stated(Key::Pp) else {
        return recomputes.then(|| "model.gradient_checkpointing_enable()\n".to_owned());
    };
    let method =
        stated(Key::PartitionMethod).map(|method| format!(", partition_method={}", Json::from(method)));
    let settings =
        format!("activation_checkpoint_interval={}{}", u8::from(recomputes), method.unwrap_or_default());
    Some(match stated(Key::Chunks) {
        Some(_) => format!("# the model as a DualPipeVModule on {pp} ranks, with {settings}\n"),
        None => format!("PipelineModule(layers, num_stages={pp}, {settings})\n"),
    })
}
