//! The order of fairscale's Pipe: GPipe over partitions, of which a device may hold several.

use std::sync::Arc;

use pipeplan_core::{Action, Builtin, Kind, MAX_ACTIONS, MicroBatch, Schedule, SizeError, Stage};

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
    if pieces.saturating_mul(2 * partitions.len() as u64) > MAX_ACTIONS {
        let message = format!(
            "{pieces} chunks through {} partitions are more than the limit of {MAX_ACTIONS} actions",
            partitions.len()
        );
        return Err(
            Refusal::new(message).at(facts.origin(Key::Microbatches).and_then(|origin| origin.span.as_ref()))
        );
    }
    let schedule =
        schedule(&partitions, pieces as u32, trains).map_err(|error| Refusal::new(error.to_string()))?;
    review.order = Ok(Order::Given(name.into(), Arc::new(schedule)));
    weigh(&mut review.facts, &partitions);
    Ok(())
}

/// At tick k, partition j runs piece k - j. Autograd then retraces each device's forwards from the last.
fn schedule(partitions: &Partitions, pieces: u32, trains: bool) -> Result<Schedule, SizeError> {
    let ticks = pieces + partitions.len() as u32 - 1;
    let row = |device: i64| {
        let held: Vec<u32> =
            (0..).zip(partitions).filter(|(_, part)| part.1 == device).map(|(stage, _)| stage).collect();
        let count = held.len() as u64;
        let forwards = (0..u64::from(ticks) * count).filter_map(move |slot| {
            let stage = held[(slot % count) as usize];
            let piece = ((slot / count) as u32).checked_sub(stage).filter(|&piece| piece < pieces)?;
            Some(Action::new(Stage(stage), Kind::Forward, MicroBatch(piece)))
        });
        let backwards = trains.then(|| forwards.clone().rev().map(|action| action.with_kind(Kind::Backward)));
        forwards.chain(backwards.into_iter().flatten())
    };
    Schedule::new(distinct(partitions).into_iter().map(row), pieces)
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

#[cfg(test)]
mod tests {
    use pipeplan_core::Rank;

    use super::*;

    #[test]
    fn a_device_that_is_revisited_alternates_between_its_partitions() {
        let order = schedule(&vec![(9, 0), (6, 1), (1, 0)], 3, true).unwrap();
        let row = |rank| order.cells(Rank(rank)).map(|cell| cell.to_string()).collect::<Vec<_>>().join(" ");
        assert_eq!(row(0), "0F0 0F1 0F2 2F0 2F1 2F2 2B2 2B1 2B0 0B2 0B1 0B0");
        assert_eq!(row(1), "1F0 1F1 1F2 1B2 1B1 1B0");
        let longer = schedule(&vec![(9, 0), (6, 1), (1, 0)], 4, false).unwrap();
        let cells: Vec<_> = longer.cells(Rank(0)).map(|cell| cell.to_string()).collect();
        assert_eq!(cells.join(" "), "0F0 0F1 0F2 2F0 0F3 2F1 2F2 2F3");
    }
}
