//! How the layers are laid over the stages, and how many chunks that gives each rank.

use pipeplan_core::Builtin;
use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Refusal, Role, Rule};
use pipeplan_job::numbers::{nearest_divisors, product};
use pipeplan_job::{Change, Edit, Job, Key, Known, Origin, Proposal, Setting};

use super::args::Args;
use super::flags::*;
use super::split::{self, Stages, stage_count};
use super::{fork, layout, uneven};
use crate::Review;

static LAYERS_PP: Rule = Rule::new("layers-pp");
static LAYERS_VPP: Rule = Rule::new("layers-vpp");

/// Fills the chunks, the split and the schedule.
pub(super) fn check(review: &mut Review<'_>, args: &Args) -> Result<(), Refusal> {
    let wanted = stated_chunks(review);
    if fork::split(review, args, wanted.as_ref())? {
        return Ok(());
    }
    let stages = if let Some(stages) = stated_split(review, args, wanted.clone()) {
        stages
    } else if let Some(stages) = layout::stages(review, args, wanted.as_ref())? {
        stages
    } else if let Some(stages) = uneven::encoder_decoder(review, args) {
        stages
    } else {
        by_counts(review, args, wanted).unwrap_or_else(Stages::unknown)
    };
    let is_encoder_decoder = args.has(DECODER_LAYERS) == Ok(true);
    let split = stages.split.map(|split| match split[..] {
        [_] if is_encoder_decoder => vec![review.job.layers.get().unwrap_or(split[0])],
        _ => split,
    });
    review.job.layers_per_stage.fill(&split.map(|split| Setting::derived("layers per stage", split)));
    review.job.chunks.fill(&stages.chunks);
    if args.lookup::<u64>(GROUP_SIZE).optional() != Ok(None) {
        review.job.group_size.fill(&args.or(GROUP_SIZE, 1_u64));
    }
    if let (Ok(Some(origin)), Some(2..)) = (args.on(EP_OVERLAP), review.job.chunks.get()) {
        review.job.schedule.fill(&Ok(Setting { value: "interleaved-overlap".to_owned(), origin }));
    }
    Ok(())
}

/// The chunks that pipeplan's own settings ask for, by their number or by a schedule without any.
fn stated_chunks(review: &Review<'_>) -> Option<Setting<u64>> {
    if review.docs.stated(Key::Chunks).is_some() {
        return review.job.chunks.need().ok();
    }
    let name = review.job.schedule.need().ok()?;
    let chunks = Builtin::find(&name.value)?.chunks.default_count();
    let has_own =
        [CHUNKS, CHUNK_LAYERS, LAYOUT].iter().any(|flag| review.docs.entry(Role::Args, flag.name).is_some());
    let origin = Origin::default_of(Role::Flags, Key::Chunks.name());
    (chunks == 1 || !has_own).then_some(Setting { value: chunks.into(), origin })
}

fn stated_split(review: &mut Review<'_>, args: &Args, wanted: Option<Setting<u64>>) -> Option<Stages> {
    review.docs.stated(Key::LayersPerStage)?;
    check_expressible(review, args.release, args.fork);
    let split = review.job.layers_per_stage.get()?;
    let listed = || Ok(Setting::derived("chunks", (split.len() as u64 / review.job.pp.need()?.value).max(1)));
    Some(Stages { chunks: wanted.map_or_else(listed, Ok), split: Ok(split) })
}

fn check_expressible(review: &mut Review<'_>, release: u32, is_fork: bool) {
    let named = review.release();
    review.check(&LAYERS_PP, |report| {
        let split = report.job.layers_per_stage.need()?;
        let pp = report.job.pp.need()?.value;
        if !is_fork
            && (split.value.len() as u64).is_multiple_of(pp)
            && split::form(&split.value, pp, release).is_none()
        {
            report
                .error(format!("no flags of Megatron {named} give the stages of {}", split.origin.name()))
                .at(&split.origin, "")
                .note(format!("{} takes any split, from 0.13", LAYOUT.name));
        }
        Ok(())
    });
}

/// The same rules for a job that has pipeplan's settings only.
pub(super) fn check_neutral(review: &mut Review<'_>, release: u32, is_fork: bool) {
    if review.docs.stated(Key::LayersPerStage).is_some() {
        check_expressible(review, release, is_fork);
    } else if review.job.layers.is_mentioned() && !is_fork && !review.docs.optimizing {
        let chunks = stated_chunks(review).unwrap_or(Setting::derived("chunks", 1));
        let slots = review.job.embedding_slots.need().ok().filter(|slots| slots.value);
        let slots = slots.map(|slots| slots.origin);
        let layers = review.job.layers.need();
        even(review, &layers, &Cut::Chunks(chunks), &[slots.clone(), slots], false);
    }
}

/// What cuts a rank's layers into chunks.
enum Cut {
    Chunks(Setting<u64>),
    LayersEach(Setting<u64>),
}

fn by_counts(review: &mut Review<'_>, args: &Args, wanted: Option<Setting<u64>>) -> Result<Stages, Missing> {
    let cut = match (wanted, args.given(CHUNKS)?, args.given(CHUNK_LAYERS)?) {
        (Some(chunks), ..) | (_, Some(chunks), _) => Cut::Chunks(chunks),
        (.., Some(layers)) => Cut::LayersEach(layers),
        _ => Cut::Chunks(args.or(CHUNKS, 1)?),
    };
    let layers = match args.given(ENCODER_LAYERS)? {
        Some(encoder) if args.has(DECODER_LAYERS)? => Ok(encoder),
        _ => review.job.layers.need(),
    };
    Ok(match (args.any(&[FIRST, LAST])?.value, cut) {
        (true, Cut::Chunks(chunks)) => {
            Stages { split: uneven::ends(review, args, &layers, &chunks), chunks: Ok(chunks) }
        }
        (true, Cut::LayersEach(_)) => Stages::unknown(Missing::after_error()),
        (false, cut) => {
            let slots = [args.on(EMBEDDING_SLOT)?, args.on(LOSS_SLOT)?];
            even(review, &layers, &cut, &slots, args.has(STANDALONE_EMBEDDING)?)
        }
    })
}

/// `slots` are the switches that give the embedding and the loss a layer's place.
fn even(
    review: &mut Review<'_>,
    layers: &Known<u64>,
    cut: &Cut,
    slots: &[Option<Origin>; 2],
    standalone: bool,
) -> Stages {
    let per_rank = review.check_value(&LAYERS_PP, |report| {
        let (layers, pp) = (layers.clone()?, report.job.pp.need()?);
        let places = layers.value + slots.iter().flatten().count() as u64;
        let ranks = if standalone { (pp.value - 1).max(1) } else { pp.value };
        if places.is_multiple_of(ranks) {
            return Ok(places / ranks);
        }
        let extra = match places - layers.value {
            0 => String::new(),
            _ => format!(", counted as {places},"),
        };
        let job = report.job;
        let less = if standalone { ", less the embedding's rank" } else { "" };
        let finding = report.error(format!("{layers}{extra} does not divide evenly over {pp}{less}"));
        finding.at(&layers.origin, format!("{} left over", count(places % ranks, "layer")));
        finding.at(&pp.origin, count(pp.value, "pipeline rank"));
        for origin in slots.iter().flatten() {
            finding.at(origin, "counts as a layer");
        }
        let chunks = match cut {
            Cut::Chunks(chunks) => chunks.value,
            Cut::LayersEach(each) => places.div_ceil(product([ranks, each.value])),
        };
        split::propose(finding, job, layers.value, pp.value, chunks);
        Err(Missing::after_error())
    });
    let cut_up = match cut {
        Cut::Chunks(chunks) if chunks.value == 1 => per_rank.map(|layers| (chunks.clone(), layers)),
        _ => review
            .check_value(&LAYERS_VPP, |report| into_chunks(report, per_rank?, layers.clone()?.value, cut)),
    };
    let split =
        cut_up.clone().and_then(|(chunks, each)| listed(&review.job, chunks.value, each, slots, standalone));
    let chunks = match cut {
        Cut::Chunks(chunks) => Ok(chunks.clone()),
        Cut::LayersEach(_) => cut_up.map(|(chunks, _)| chunks),
    };
    Stages { chunks, split }
}

/// The chunks, and the layers of each.
fn into_chunks(
    report: &mut crate::Reporter<'_>,
    per_rank: u64,
    layers: u64,
    cut: &Cut,
) -> Result<(Setting<u64>, u64), Missing> {
    let (Cut::Chunks(divisor) | Cut::LayersEach(divisor)) = cut;
    let quotient = per_rank / divisor.value;
    if per_rank.is_multiple_of(divisor.value) {
        return Ok(match cut {
            Cut::Chunks(chunks) => (chunks.clone(), quotient),
            Cut::LayersEach(each) => (
                Setting { value: quotient, origin: Origin { key: "chunks".into(), ..each.origin.clone() } },
                each.value,
            ),
        });
    }
    let job = report.job;
    let pp = job.pp.need()?;
    let finding =
        report.error(format!("{divisor} does not divide the {} of each rank", count(per_rank, "layer")));
    finding
        .at(&divisor.origin, "")
        .at(&pp.origin, format!("leaves {per_rank} of the {layers} layers on a rank"));
    finding.fix_first_of(nearest_divisors(per_rank, divisor.value).into_iter().map(|value| {
        let change = match cut {
            Cut::Chunks(_) => Change::set(Key::Chunks, value),
            Cut::LayersEach(each) => Edit::at(&each.origin, value).into(),
        };
        Proposal::new([change], format!("which divides {per_rank}"))
    }));
    if let Cut::Chunks(chunks) = cut {
        split::propose(finding, job, layers, pp.value, chunks.value);
    }
    Err(Missing::after_error())
}

fn listed(
    job: &Job,
    chunks: u64,
    each: u64,
    slots: &[Option<Origin>; 2],
    standalone: bool,
) -> Result<Vec<u64>, Missing> {
    let pp = job.pp.need()?.value;
    let mut split = vec![each; stage_count(pp, chunks)?];
    for (stage, slot) in [0, split.len() - 1].into_iter().zip(slots) {
        split[stage] = split[stage].saturating_sub(slot.is_some().into());
    }
    if standalone && pp > 1 {
        split.iter_mut().step_by(pp as usize).for_each(|layers| *layers = 0);
    }
    Ok(split)
}
