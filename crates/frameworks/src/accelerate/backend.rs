//! The Trainer as front ends drive it.

use pipeplan_diagnostics::{Document, Entry, Refusal, Value};
use pipeplan_job::{Key, Lookup};

use super::about::FRAMEWORK;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::documents::CONFIG;
use crate::engine::Engine;
use crate::read::reading::Reading;
use crate::translate::Backend;

pub(super) const fn around(engine: &'static dyn Engine) -> Backend {
    Backend {
        engine,
        file: DEEPSPEED_JSON,
        key_of: |key| match key {
            Key::MicroBatch => Some("--per_device_train_batch_size"),
            Key::Accum => Some("--gradient_accumulation_steps"),
            _ => None,
        },
        field: |name, value, _| (!name.contains('.')).then(|| (format!("--{name}"), value.clone())),
        ..Backend::plain(&FRAMEWORK)
    }
}

/// Reads the launcher's configuration, and DeepSpeed's, which the front end's `deepspeed` names or holds.
pub(crate) fn follow(reading: &mut Reading<'_>, deepspeed: Lookup<Value>) -> Result<(), Refusal> {
    let named = match deepspeed {
        Lookup::Found(found) if found.value == Value::Table => {
            let member = |entry: &Entry| {
                Some(Entry { key: entry.key.strip_prefix("deepspeed.")?.into(), ..entry.clone() })
            };
            let entries = reading.docs.entries(CONFIG).iter().filter_map(member).collect();
            reading.docs.add(Document::new(DEEPSPEED_JSON, entries));
            None
        }
        Lookup::Found(found) if !found.value.is("") => {
            let mut entry = Entry::new(found.origin.key, found.value);
            entry.span = found.origin.span;
            Some(entry)
        }
        Lookup::Unknown(missing)
            if reading.docs.document(CONFIG).is_none_or(|config| config.unseen.is_none()) =>
        {
            Some(Entry::new("--deepspeed", Value::Unknown(missing)))
        }
        _ => None,
    };
    super::read::follow_with(reading, named)
}
