//! The order of fairscale's Pipe: GPipe over partitions, of which a device may hold several.

use std::sync::Arc;

use pipeplan_core::{Builtin, fairscale_gpipe};

use super::command::{Command, Part, Partitions, Verb, distinct};
use super::model;
use crate::{Facts, Key, Order, Refusal, Review, Setting};

/// Sets the review's order, unless flags ask for another schedule or size than the lists give.
pub(super) fn build(review: &mut Review<'_>, command: &Command) -> Result<(), Refusal> {
    let trains = command.verb == Verb::Train;
    let name = if trains { "gpipe" } else { "forward-only" };
    review.facts.derive(Key::Schedule, name);
    let facts = &review.facts;
    let named = facts.get::<String>(Key::Schedule).and_then(|name| Builtin::find(&name));
    let (Ok(partitions), Some(pieces)) = (command.partitions(), facts.get::<u64>(Key::Microbatches)) else {
        return Ok(());
    };
    let is_own = named.is_some_and(|named| named.name == name)
        && facts.get(Key::Pp) == Some(distinct(&partitions).len() as u64);
    if !command.piped || !is_own || review.job.optimizing || !review.job.given.is_empty() {
        return Ok(());
    }
    let devices: Vec<u32> = partitions.iter().map(|part| part.1 as u32).collect();
    let schedule =
        fairscale_gpipe(&devices, u32::try_from(pieces).unwrap_or(u32::MAX), trains).map_err(|error| {
            Refusal::new(error.to_string())
                .at(facts.origin(Key::Microbatches).and_then(|origin| origin.span.as_ref()))
        })?;
    review.order = Ok(Order::Given(name.into(), Arc::new(schedule)));
    weigh(&mut review.facts, &partitions);
    Ok(())
}

/// Gives each partition its layers, and its share by modules of the times that are stated for 1/pp of the model.
fn weigh(facts: &mut Facts, partitions: &Partitions) {
    let total: i64 = partitions.iter().map(|part| part.0).sum();
    if let (Ok(whole), Ok(encoder)) =
        (model::modules(facts, Part::Whole), model::modules(facts, Part::Encoder))
        && whole.value == total
    {
        let others = [0, encoder.value - 1, encoder.value, total - 1];
        let layers = partitions.iter().scan(0, |end, &(modules, _)| {
            *end += modules;
            Some(
                (modules
                    - others.iter().filter(|other| (*end - modules..*end).contains(other)).count() as i64)
                    .max(0),
            )
        });
        facts.derive(Key::LayersPerStage, layers.collect::<Vec<_>>());
    }
    let ranks = distinct(partitions).len() as f64;
    let predicted = facts.mentions(Key::Gpu) || facts.mentions(Key::GpuTflops);
    let unit = (!predicted).then(|| Setting::derived("forward", 1.0));
    for (key, default) in [(Key::Forward, unit), (Key::Backward, None), (Key::Weight, None)] {
        let Some(time) = (if facts.mentions(key) { facts.need::<f64>(key).ok() } else { default }) else {
            continue;
        };
        let times = partitions.iter().map(|part| time.value * ranks * part.0 as f64 / total as f64);
        facts.set(key, &Ok(time.with(times.collect::<Vec<_>>())));
    }
}
