//! The order of fairscale's Pipe: GPipe over partitions, of which a device may hold several.

use std::sync::Arc;

use pipeplan_core::{Builtin, fairscale_gpipe};
use pipeplan_diagnostics::Refusal;
use pipeplan_job::{Job, Order, Setting};

use super::command::{Command, Part, Verb};
use super::model;
use super::partitions::{Partitions, distinct};
use crate::Review;

/// Sets the review's order, unless flags ask for another schedule or size than the lists give.
pub(super) fn build(review: &mut Review<'_>, command: &Command) -> Result<(), Refusal> {
    let trains = command.verb == Verb::Train;
    let name = if trains { "gpipe" } else { "forward-only" };
    review.job.schedule.derive(name.to_owned());
    let job = &review.job;
    let named = job.schedule.get().and_then(|name| Builtin::find(&name));
    let (Ok(partitions), Some(pieces)) = (command.partitions(), job.microbatches.get()) else {
        return Ok(());
    };
    let is_own = named.is_some_and(|named| named.name == name)
        && job.pp.get() == Some(distinct(&partitions).len() as u64);
    if !command.piped || !is_own || review.docs.optimizing || !review.docs.given.is_empty() {
        return Ok(());
    }
    let devices: Vec<u32> = partitions.iter().map(|part| part.1 as u32).collect();
    let schedule =
        fairscale_gpipe(&devices, u32::try_from(pieces).unwrap_or(u32::MAX), trains).map_err(|error| {
            Refusal::new(error.to_string())
                .at(job.microbatches.origin().and_then(|origin| origin.span.as_ref()))
        })?;
    review.order = Ok(Order::Given(name.into(), Arc::new(schedule)));
    weigh(&mut review.job, &partitions);
    Ok(())
}

/// Gives each partition its layers, and its share by modules of the times that are stated for 1/pp of the model.
fn weigh(job: &mut Job, partitions: &Partitions) {
    let total: i64 = partitions.iter().map(|part| part.0).sum();
    if let (Ok(whole), Ok(encoder)) = (model::modules(job, Part::Whole), model::modules(job, Part::Encoder))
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
        job.layers_per_stage.derive(layers.map(|held| held.max(0).unsigned_abs()).collect());
    }
    let ranks = distinct(partitions).len() as f64;
    let predicted = job.gpu.is_mentioned() || job.gpu_tflops.is_mentioned();
    let unit = (!predicted).then(|| Setting::derived("forward", 1.0));
    for (field, default) in [(&mut job.forward, unit), (&mut job.backward, None), (&mut job.weight, None)] {
        let one = || {
            field.need().ok().filter(|times| times.value.len() == 1).map(|times| times.with(times.value[0]))
        };
        let Some(time) = (if field.is_mentioned() { one() } else { default }) else { continue };
        let times = partitions.iter().map(|part| time.value * ranks * part.0 as f64 / total as f64);
        field.set(&Ok(time.with(times.collect())));
    }
}
