//! The device lists against the partitions, the visible GPUs and the shared embedding.

use std::collections::BTreeSet;

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::{Edit, Proposal, Setting};

use super::command::{Command, Part, Pipe, Verb, joined};
use super::model;
use super::partitions::{distinct, join};
use crate::{Reporter, Review};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

static DEVICES_SHORT: Rule = Rule::new("devices-short");
static DEVICE_RANGE: Rule = Rule::new("device-range");
static DEFAULT_DEVICE: Rule = Rule::new("default-device");
static SHARED_EMBEDDING: Rule = Rule::new("shared-embedding");

pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    for pipe in command.built() {
        review.check(&DEVICES_SHORT, |report| check_length(report, command, pipe));
    }
    let exported = review.docs.entry(Role::Env, VISIBLE).and_then(|entry| entry.value.to::<String>());
    let renumbered = renumber(command, exported.as_deref());
    let mut inside = true;
    review
        .check(&DEVICE_RANGE, |report| check_range(report, command, &renumbered).map(|found| inside = found));
    if command.infers() && inside {
        review.check(&DEFAULT_DEVICE, |report| check_ends(report, command, &renumbered));
    }
    if let Some(sharing) = model::sharing(review, command) {
        let stored = (command.verb != Verb::Train).then(|| std::slice::from_ref(&command.stored));
        for pipes in stored.into_iter().chain([command.running()]) {
            review.check(&SHARED_EMBEDDING, |report| check_shared(report, command, pipes, &sharing));
        }
    }
}

fn check_length(report: &mut Reporter<'_>, command: &Command, pipe: &Pipe) -> Result<(), Missing> {
    let (balance, devices) = (pipe.balance.need()?, pipe.devices.need()?);
    if balance.len() == devices.len() {
        return Ok(());
    }
    let (named, partitions) =
        (count(devices.len() as u64, "device"), count(balance.len() as u64, "partition"));
    let message = format!("{} names {named} for {partitions}", pipe.devices.origin.key);
    let finding = match devices.len() < balance.len() {
        true => report.error(message),
        false => report.warning(format!("{message}, and the rest are dropped")),
    };
    finding.at(&pipe.devices.origin, named).at(&pipe.balance.origin, partitions);
    let cycled: Vec<_> = devices.iter().copied().cycle().take(balance.len()).collect();
    finding.fix_first_of(
        command.published_layouts().into_iter().chain([Proposal::new([pipe.devices.edit(&cycled)], "")]),
    );
    Ok(())
}

/// The ids of a pipe that hold a partition.
fn used(pipe: &Pipe) -> Result<&[i64], Missing> {
    let devices = pipe.devices.items.as_ref()?.as_deref().unwrap_or_default();
    Ok(&devices[..pipe.balance.given().map_or(devices.len(), <[_]>::len).min(devices.len())])
}

/// Numbers the devices from 0 in the order of their use, and makes visible just those that were meant.
pub(super) fn renumber(command: &Command, exported: Option<&str>) -> Proposal {
    let mut seen = BTreeSet::new();
    let ids =
        command.running().iter().chain(command.built()).filter_map(|pipe| pipe.devices.given()).flatten();
    let order: Vec<i64> = ids.copied().filter(|&id| seen.insert(id)).collect();
    let names: Option<Vec<String>> = match exported.map(|names| names.split(',').collect::<Vec<_>>()) {
        Some(names) => {
            seen.iter().map(|&id| Some(names.get(usize::try_from(id).ok()?)?.trim().to_owned())).collect()
        }
        None => seen.iter().map(|&id| (id >= 0).then(|| id.to_string())).collect(),
    };
    let is_plain = seen.iter().copied().eq(0..seen.len() as i64);
    let selection = names.filter(|_| !is_plain).map(|names| Edit::set(Role::Env, VISIBLE, names.join(",")));
    let lists = command.built().filter_map(|pipe| {
        let old = pipe.devices.given()?;
        let new: Vec<_> =
            old.iter().filter_map(|id| Some(order.iter().position(|held| held == id)? as i64)).collect();
        (new != old).then(|| pipe.devices.edit(&new))
    });
    Proposal::new(selection.into_iter().chain(lists), "which counts the same GPUs from 0")
}

/// Returns whether all ids are in range.
fn check_range(report: &mut Reporter<'_>, command: &Command, renumbered: &Proposal) -> Result<bool, Missing> {
    let limit = command.visible.as_ref().map_or(i64::MAX, |visible| visible.value as i64);
    let mut outside = Vec::new();
    for pipe in command.built() {
        let ids: BTreeSet<_> = used(pipe)?.iter().filter(|id| !(0..limit).contains(*id)).collect();
        outside.extend(ids.last().map(|&&last| (pipe, last, list(ids.iter().take(8), "and"))));
    }
    let shown =
        command.visible.as_ref().map(|visible| format!("only ids 0 to {} are visible", visible.value - 1));
    let stored =
        command.m2m.as_ref().filter(|named| command.stored.devices.is_absent() && named.value as i64 > limit);
    let finding = match (outside.first(), stored) {
        (Some((pipe, id, _)), _) => report.error(format!(
            "{} names device {id}, but {}",
            pipe.devices.origin.key,
            shown.as_deref().unwrap_or("ids count from 0")
        )),
        (None, Some(named)) => {
            let message =
                format!("by its name, the checkpoint loads onto {} GPUs first, but {}", named.value, shown?);
            report.warning(message).at(&named.origin, "")
        }
        (None, None) => return shown.map(|_| true).map_err(Missing::from),
    };
    outside
        .iter()
        .for_each(|(pipe, _, ids)| _ = finding.at(&pipe.devices.origin, format!("out of range: {ids}")));
    command.visible.iter().for_each(|visible| _ = finding.at(&visible.origin, count(visible.value, "GPU")));
    finding.note(format!("ids count from 0 within {VISIBLE}"));
    finding.fix_first_of([renumbered.clone()].into_iter().chain(command.published_layouts()));
    Ok(outside.is_empty())
}

fn check_ends(report: &mut Reporter<'_>, command: &Command, renumbered: &Proposal) -> Result<(), Missing> {
    let partitions = command.partitions()?;
    let ends = [("starts", partitions.first()), ("ends", partitions.last())].into_iter().zip(&command.halves);
    let astray: Vec<_> =
        ends.filter_map(|((verb, end), pipe)| Some((verb, end.filter(|end| end.1 != 0)?.1, pipe))).collect();
    if let Some((verb, id, _)) = astray.first() {
        let finding = report
            .warning(format!("the pipeline {verb} on device {id}, but fairseq keeps the batch on device 0"));
        astray
            .iter()
            .for_each(|(verb, id, pipe)| _ = finding.at(&pipe.devices.origin, format!("{verb} on {id}")));
        let last = distinct(&partitions).len() - 1;
        finding.note(format!(
            "this is reported to fail; select the GPUs with {VISIBLE}, and use the ids 0 to {last}"
        ));
        finding.fix_first_of([renumbered.clone()].into_iter().chain(command.published_layouts()));
    }
    Ok(())
}

fn check_shared(
    report: &mut Reporter<'_>,
    command: &Command,
    pipes: &[Pipe],
    sharing: &Setting<bool>,
) -> Result<(), Missing> {
    let partitions = joined(pipes)?;
    let total: i64 = partitions.iter().map(|part| part.0).sum();
    let decoder = match pipes {
        [encoder, _] => encoder.balance.need()?.iter().sum(),
        _ if total != model::modules(report.job, Part::Whole)?.value => return Err(Missing::after_error()),
        _ => model::modules(report.job, Part::Encoder)?.value,
    };
    let device_of = |module: i64| {
        let mut end = 0;
        partitions.iter().find(|part| (end += part.0, module < end).1).map_or(0, |part| part.1)
    };
    let holders = &[0, decoder, total - 1][usize::from(!sharing.value)..];
    let devices: Vec<_> = holders.iter().map(|&module| device_of(module)).collect();
    if devices.iter().all(|&device| device == devices[0]) {
        return Ok(());
    }
    let finding = report.error(format!(
        "modules {} share the embedding, but lie on devices {}",
        list(holders, "and"),
        list(&devices, "and")
    ));
    pipes.iter().for_each(|pipe| _ = finding.at(&pipe.devices.origin, "").at(&pipe.balance.origin, ""));
    finding.at(&sharing.origin, "shares the embedding");
    let mut start = 0;
    let mut edits = Vec::new();
    for pipe in pipes {
        let mut moved = Vec::new();
        for (modules, device) in pipe.partitions()? {
            // Each holder is cut out of its partition, and joins a neighbour on its new device.
            let end = start + modules;
            for &holder in holders.iter().filter(|&&holder| holder >= end - modules && holder < end) {
                moved.extend([(holder - start, device), (1, devices[0])]);
                start = holder + 1;
            }
            moved.push((end - start, device));
            start = end;
        }
        edits.extend(pipe.edits(&join(moved.into_iter().filter(|part| part.0 > 0).map(|part| vec![part]))));
    }
    let reason = format!("which returns to device {} for them", devices[0]);
    finding.fix_first_of(command.published_layouts().into_iter().chain([Proposal::new(edits, reason)]));
    Ok(())
}
