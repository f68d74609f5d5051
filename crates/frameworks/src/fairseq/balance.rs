//! Which lists a command needs, and the balances against the model's modules.

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::{Edit, Proposal};

use super::command::{Command, List, Part, Pipe, Verb, joined};
use super::model;
use crate::{Reporter, Review};

static PIPELINE_OFF: Rule = Rule::new("pipeline-off");
static LISTS_REQUIRED: Rule = Rule::new("lists-required");
static TRAINING_LISTS: Rule = Rule::new("training-lists");
static INFERENCE_LISTS: Rule = Rule::new("inference-lists");
static BALANCE_SUM: Rule = Rule::new("balance-sum");
static BALANCE_POSITIVE: Rule = Rule::new("balance-positive");

pub(super) fn check_switch(review: &mut Review<'_>, command: &Command) {
    const SWITCH: &str = "--pipeline-model-parallel";
    let listed = command.running().iter().map(|pipe| &pipe.balance.origin).find(|origin| origin.is_given());
    let may_be_given = review.docs.document(Role::Args).is_some_and(|flags| flags.unseen.is_some());
    if let Some(origin) =
        listed.or(command.m2m.as_ref().map(|named| &named.origin)).filter(|_| !command.piped && !may_be_given)
    {
        let message = format!("without {SWITCH}, fairseq moves the whole model to one GPU");
        let finding = review.warning(&PIPELINE_OFF, message);
        finding.at(origin, "meant for a pipeline");
        let switch = Edit::set(Role::Args, SWITCH, true);
        let chunks = Edit::set(Role::Args, "--pipeline-chunks", 1_u64);
        let published = command.published_layouts().into_iter().map(|mut proposal| {
            proposal.changes.splice(0..0, [switch.clone().into(), chunks.clone().into()]);
            proposal
        });
        finding.fix_first_of([Proposal::new([switch.clone()], "")].into_iter().chain(published));
    }
    let plain = model::architecture(review).filter(|name| !name.value.contains("pipeline"));
    if let Some(name) = plain.filter(|_| command.piped && command.verb == Verb::Train) {
        let finding = review.warning(&PIPELINE_OFF, format!("{name} is not one that fairseq can split"));
        finding
            .at(&name.origin, "")
            .note(format!("it splits {}", list(model::ARCHITECTURES.map(|held| held.0), "and")));
        let splittable = model::ARCHITECTURES
            .iter()
            .filter(|held| held.0.starts_with(&name.value) || held.0.ends_with(&name.value));
        finding
            .fix_first_of(splittable.rev().map(|held| Proposal::new([Edit::at(&name.origin, held.0)], "")));
    }
}

pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    check_given(review, command);
    for pipe in command.built().filter(|pipe| !pipe.balance.is_absent()) {
        review.check(&BALANCE_POSITIVE, |report| check_positive(report, pipe));
        review.check(&BALANCE_SUM, |report| check_sum(report, command, pipe));
    }
}

fn check_given(review: &mut Review<'_>, command: &Command) {
    let lacks = |of: fn(&Pipe) -> &List| {
        command.halves.iter().chain([&command.whole]).all(|pipe| of(pipe).is_absent())
    };
    let bare = lacks(|pipe| &pipe.balance) || lacks(|pipe| &pipe.devices);
    let rule = match command.verb {
        Verb::Generate => &INFERENCE_LISTS,
        _ if bare => &LISTS_REQUIRED,
        Verb::Infer => &INFERENCE_LISTS,
        _ => &TRAINING_LISTS,
    };
    let switch =
        review.docs.entry(Role::Args, "--pipeline-model-parallel").and_then(|entry| entry.span.clone());
    review.check(rule, |report| {
        let lists = || command.running().iter().flat_map(|pipe| [&pipe.balance, &pipe.devices]);
        let missing: Vec<_> = lists().filter(|list| list.is_absent()).map(|list| &list.origin.key).collect();
        if missing.is_empty() {
            return lists().try_for_each(|list| list.items.as_ref().map(drop).map_err(Missing::from));
        }
        let modules = model::modules(report.job, Part::Whole);
        let doing = if command.infers() { "generation" } else { "training" };
        let finding = report.error(format!("{doing} with a pipeline needs {}", list(missing, "and")));
        switch.iter().for_each(|span| _ = finding.label(span, "asks for a pipeline"));
        if command.infers() {
            finding
                .at(&command.whole.balance.origin, "serves only training")
                .fix_first_of(command.published_layouts());
        } else if let Ok(partitions) = joined(&command.halves) {
            command
                .halves
                .iter()
                .for_each(|half| _ = finding.at(&half.balance.origin, "serves only generation"));
            finding
                .fix(command.whole.edits(&partitions), "which joins the encoder's and the decoder's lists");
        } else if let Some(balance) = command.whole.balance.given() {
            finding.fix([command.whole.devices.edit(&(0..balance.len() as i64).collect::<Vec<_>>())], "");
        } else if let Ok(modules) = modules {
            let visible = command.visible.as_ref().map_or(2, |visible| visible.value.min(64));
            let devices =
                command.whole.devices.given().map_or_else(|| (0..visible as i64).collect(), <[_]>::to_vec);
            let parts = devices.len() as i64;
            let even: Vec<_> = (0..parts).map(|part| (modules.value + part) / parts).zip(devices).collect();
            finding.fix(
                command.whole.edits(&even),
                format!("for an even split of the {} modules", modules.value),
            );
        }
        Ok(())
    });
}

fn check_positive(report: &mut Reporter<'_>, pipe: &Pipe) -> Result<(), Missing> {
    let balance = pipe.balance.need()?;
    if let Some((index, modules)) = balance.iter().enumerate().find(|(_, modules)| **modules < 1) {
        let finding =
            report.error(format!("{} gives partition {index} {modules} modules", pipe.balance.origin.key));
        let kept: Vec<_> = balance
            .iter()
            .copied()
            .zip(pipe.devices.given().unwrap_or_default().iter().copied())
            .filter(|part| part.0 > 0)
            .collect();
        finding
            .at(&pipe.balance.origin, "each entry must be at least 1")
            .fix(pipe.edits(&kept), "which drops the empty partitions");
    }
    Ok(())
}

fn check_sum(report: &mut Reporter<'_>, command: &Command, pipe: &Pipe) -> Result<(), Missing> {
    let (balance, key) = (pipe.balance.need()?, &pipe.balance.origin.key);
    let sum: i64 = balance.iter().sum();
    let modules = match model::modules(report.job, pipe.part) {
        Ok(modules) => modules,
        // Whatever the model, its halves make up the whole.
        Err(missing) => {
            let halves =
                command.partitions().map(|partitions| partitions.iter().map(|part| part.0).sum::<i64>());
            let Some(halves) = halves.ok().filter(|&halves| pipe.part == Part::Whole && halves != sum) else {
                return Err(missing);
            };
            let finding = report
                .error(format!("{key} adds up to {sum} modules, but the lists that run add up to {halves}"));
            command.built().for_each(|pipe| _ = finding.at(&pipe.balance.origin, ""));
            return Ok(());
        }
    };
    if sum == modules.value {
        return Ok(());
    }
    let (whose, others) = match pipe.part {
        Part::Whole => ("model", "2 embeddings, a norm and an output layer"),
        Part::Encoder => ("encoder", "an embedding and a norm"),
        Part::Decoder => ("decoder", "an embedding and an output layer"),
    };
    let layers =
        count((modules.value - if pipe.part == Part::Whole { 4 } else { 2 }).unsigned_abs(), "layer");
    let finding =
        report.error(format!("{key} adds up to {sum}, but the {whose} has {} modules", modules.value));
    finding
        .at(&pipe.balance.origin, format!("{sum} in all"))
        .at(&modules.origin, format!("{layers} in the {whose}"));
    finding.note(format!("besides its {layers}, the {whose} has {others}"));
    let mut mended = balance.to_vec();
    mended.iter_mut().max().into_iter().for_each(|largest| *largest += modules.value - sum);
    finding.fix_first_of(
        command.published_layouts().into_iter().chain([Proposal::new([pipe.balance.edit(&mended)], "")]),
    );
    Ok(())
}
