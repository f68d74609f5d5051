//! Merak's grid and arguments, from its command line, its script or its log.

use pipeplan_diagnostics::{FromValue, Missing, Role, Rule};
use pipeplan_job::{Dtype, Edit, Key, Known, Lookup, MAX_COUNT, Origin, Recompute, Setting};

use super::about::{AFTER_2022, FRAMEWORK, MERAK_PROGRAM};
use crate::review::BAD_VALUE;
use crate::rules::schedule::check_spelling;
use crate::rules::{layout, shape};
use crate::{Documents, Review};

pub(super) static CHECKPOINT_RATIO: Rule = Rule::new("checkpoint-ratio");
pub(super) static INIT_ORDER: Rule = Rule::new("init-order");

pub(super) const ACCUM: &str = "gradient_accumulation_steps";
pub(super) const RATIO: &str = "activation_checkpoint_ratio";

/// Where an argument is written, or else where it would go.
pub(super) fn place(docs: &Documents, name: &str) -> (Role, String) {
    // argparse takes the beginning of a flag, and users shorten the long ones.
    let spells = |key: &str| {
        let typed = key.trim_start_matches('-').replace('-', "_");
        typed == name || (typed.len() >= "gradient_accumulation".len() && name.starts_with(&typed))
    };
    let flags = docs.document(Role::Args);
    match flags.and_then(|flags| flags.entries.iter().rfind(|entry| spells(&entry.key))) {
        Some(entry) => (Role::Args, entry.key.clone()),
        None if docs.has(MERAK_PROGRAM, name) => (MERAK_PROGRAM, name.to_owned()),
        None if flags.is_none() && docs.has(MERAK_PROGRAM, ACCUM) => (MERAK_PROGRAM, name.to_owned()),
        None => (Role::Args, format!("--{name}")),
    }
}

/// An argument. Without the command or the log, one that the script does not set is unknown.
fn argument<T: FromValue>(review: &mut Review<'_>, name: &str, own: Key) -> Lookup<T> {
    let (docs, (role, key)) = (review.docs, place(review.docs, name));
    let logged = docs.has(MERAK_PROGRAM, ACCUM);
    match review.read(role, &key) {
        Lookup::Absent(_) if docs.document(Role::Args).is_none() && !logged => Lookup::Unknown(own.missing()),
        Lookup::Unknown(missing) if !missing.is_after_error() => {
            Lookup::Unknown(missing.supplied_by(own.flag()))
        }
        found => found,
    }
}

fn fill_count(review: &mut Review<'_>, key: Key, count: Known<u64>) {
    match count {
        Ok(count) if !(1..=MAX_COUNT).contains(&count.value) => {
            let message =
                format!("{} must be from 1 to {MAX_COUNT}, not {}", count.origin.name(), count.value);
            review.error(&BAD_VALUE, message).at(&count.origin, "");
            review.job.count_mut(key).fill(&Err(Missing::after_error()));
        }
        count => review.job.count_mut(key).fill(&count),
    }
}

pub(super) fn review(review: &mut Review<'_>) {
    for (key, name) in [(Key::Pp, "pp"), (Key::Tp, "tp"), (Key::Dp, "dp"), (Key::Cp, "sp")] {
        match review.read_as(key, MERAK_PROGRAM, name).optional().transpose() {
            Some(degree) => fill_count(review, key, degree),
            // With nothing known of the grid, no degree may be taken for 1.
            None if key == Key::Pp && !review.job.dp.is_mentioned() => {
                review.job.count_mut(key).fill(&Err(key.missing()))
            }
            None => {}
        }
    }
    check_order(review);
    let accum = argument(review, ACCUM, Key::Accum).or(1);
    if review.docs.stated(Key::GlobalBatch).is_none()
        || accum.as_ref().is_ok_and(|accum| accum.origin.is_given())
    {
        fill_count(review, Key::Microbatches, accum);
    }
    if let Some(accum) =
        review.job.accum.need().ok().filter(|_| review.docs.stated(Key::Microbatches).is_none())
    {
        review.job.microbatches.set(&Ok(accum));
    }
    let size = argument(review, "per_device_train_batch_size", Key::MicroBatch).or(8);
    fill_count(review, Key::MicroBatch, size);
    if review.docs.stated(Key::Schedule).is_none() {
        let name = argument(review, "train_schedule", Key::Schedule).or("1f1b".to_owned());
        let name = name.and_then(|name| match name.value.as_str() {
            "ds_default" | "full_critical_path_1f1b" => Ok(name),
            _ => check_spelling(review, &FRAMEWORK, name, str::eq),
        });
        review.job.schedule.set(&name);
    }
    layout::check_world(review);
    layout::check_accum(review);
    if review.job.global_batch.is_mentioned() {
        layout::check_batch(review, false);
    }
    fill_training(review);
    check_ratio(review);
    review.job.zero_stage.derive(0_u64);
    shape::check(review);
}

/// Warns of a variable that is passed as another degree than its name says.
fn check_order(review: &mut Review<'_>) {
    let passed = |key, variable| {
        let degree = review.job.count(key).need().ok()?;
        degree
            .origin
            .span
            .as_ref()
            .is_some_and(|span| span.text().to_lowercase().starts_with(variable))
            .then_some(degree)
    };
    if let (Some(pp), Some(dp)) = (passed(Key::Pp, "dp"), passed(Key::Dp, "pp"))
        && pp.value != dp.value
    {
        let message = format!("Merak.init takes pp first, so this job has {pp} and {dp}");
        let finding = review.warning(&INIT_ORDER, message);
        pp.origin.span.iter().for_each(|span| _ = finding.label(span, "taken as pp"));
        dp.origin.span.iter().for_each(|span| _ = finding.label(span, "taken as dp"));
        finding.note("Merak's README has the order wrong; write Merak.init(pp, tp, dp)");
    }
}

fn check_ratio(review: &mut Review<'_>) {
    let ratio = argument::<Vec<f64>>(review, RATIO, Key::RecomputeRatio).optional();
    let ratio = match review.job.recompute_ratio.need() {
        Ok(stated) => Ok(Some(stated)),
        Err(_) => ratio,
    };
    if let Ok(Some(ratio)) = &ratio {
        // Merak recomputes all of a stage at most.
        review
            .job
            .recompute_ratio
            .fill(&Ok(ratio.with(ratio.value.iter().map(|share| share.min(1.0)).collect::<Vec<_>>())));
    }
    let is_shifted = |name: &Setting<String>| {
        pipeplan_core::Builtin::find(&name.value).is_some_and(|found| found.name == "shifted-critical-path")
    };
    let Some(schedule) = review.job.schedule.need().ok().filter(is_shifted) else { return };
    let (release, (role, key)) = (review.release(), place(review.docs, RATIO));
    let written = review.docs.setting(role, &key).map(|setting| setting.origin);
    review.check(&CHECKPOINT_RATIO, |report| {
        if ratio?.is_some() || (release < AFTER_2022 && report.job.pp.need()?.value <= 2) {
            return Ok(());
        }
        let shallow = report.job.pp.get().is_some_and(|pp| pp <= 2);
        let finding = report.error(format!("{schedule} needs {key}, which is not set"));
        written.iter().for_each(|written| _ = finding.at(written, "not set"));
        finding.at(&schedule.origin, "needs a ratio");
        if shallow {
            finding
                .note("the Merak of 2022 needed it only with more than two stages (--framework merak@2022)");
        }
        finding
            .fix([Edit::set(role, &key, vec!["1.0"])], "which recomputes every layer before the last stage")
            .fix([Edit::at(&schedule.origin, "last_no_recompute_1f1b")], "which needs no ratio");
        Ok(())
    });
}

fn fill_training(review: &mut Review<'_>) {
    let negated = review.docs.has(Role::Args, "--no_activation_checkpointing");
    let on = argument(review, "activation_checkpointing", Key::Recompute).or(!negated);
    review
        .job
        .recompute
        .fill(&on.map(|on| on.with(if on.value { Recompute::Full } else { Recompute::None })));
    let [fp16, bf16] = ["fp16", "bf16"].map(|name| argument(review, name, Key::Dtype).or(false));
    let dtype = fp16.and_then(|fp16| {
        let bf16 = bf16?;
        Ok(if bf16.value {
            bf16.with(Dtype::Bf16)
        } else {
            fp16.with(if fp16.value { Dtype::Fp16 } else { Dtype::Fp32 })
        })
    });
    review.job.dtype.fill(&dtype);
    // Since 2022 the flag has come to switch on the sp degree, which splits the sequence as context parallelism does.
    let beside_tp = review.release() < AFTER_2022;
    let parallel = argument(review, "sequence_parallel", Key::SequenceParallel).or(false);
    review.job.sequence_parallel.fill(&parallel.map(|on| on.with(on.value && beside_tp)));
    let level = argument::<u64>(review, "tp_overlapping_level", Key::OverlapTp).or(0);
    review.job.overlap_tp.fill(&level.map(|level| level.with(level.value > 0)));
    for (key, name) in [
        (Key::Seq, "seq_length"),
        (Key::Layers, "num_layers"),
        (Key::Hidden, "hidden_size"),
        (Key::Heads, "num_heads"),
        (Key::ZeroStage, "zero_stage"),
    ] {
        let (role, name) = place(review.docs, name);
        let entry = review.docs.entry(role, &name);
        if let Some((entry, size)) = entry.and_then(|entry| Some((entry, entry.value.to::<f64>()? as u64))) {
            review.job.count_mut(key).fill(&Ok(Setting { value: size, origin: Origin::given(role, entry) }));
        }
    }
}
