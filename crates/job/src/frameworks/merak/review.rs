//! Merak's grid and arguments, from its command line, its script or its log.

use super::{AFTER_2022, Merak};
use crate::rules::schedule::check_spelling;
use crate::rules::{BAD_VALUE, layout, shape};
use crate::{
    Edit, FromValue, Gap, Job, Key, Known, Lookup, MAX_COUNT, Namespace, Origin, Review, Rule, Setting,
    Severity,
};

pub(super) static CHECKPOINT_RATIO: Rule = Rule {
    id: "checkpoint-ratio",
    summary: "Merak's shifted_critical_path has an activation_checkpoint_ratio.",
    why: "The schedule gives the last stage but one the ratio of the stage before it, and the engine asserts that there \
          is a ratio. In 2022 it failed without one only with more than two stages.",
    example: "--train_schedule shifted_critical_path fails alone, and runs with --activation_checkpoint_ratio 1.0.",
    upstream: "Merak: core/merak_engine.py, scheduler_method",
};

pub(super) static INIT_ORDER: Rule = Rule {
    id: "init-order",
    summary: "Merak.init takes pp first, then tp and dp.",
    why: "Merak's README shows Merak.init(dp, tp, pp). The product is the same, so the job starts, with dp and pp swapped.",
    example: "With dp = 4 and pp = 2, Merak.init(dp, tp, pp) makes 4 stages; Merak.init(pp=pp, tp=tp, dp=dp) makes 2.",
    upstream: "Merak: initialize.py, init",
};

pub(super) const ACCUM: &str = "gradient_accumulation_steps";
pub(super) const RATIO: &str = "activation_checkpoint_ratio";

/// Where an argument is written, or else where it would go.
pub(super) fn place(job: &Job, name: &str) -> (Namespace, String) {
    // argparse takes the beginning of a flag, and users shorten the long ones.
    let spells = |key: &str| {
        let typed = key.trim_start_matches('-').replace('-', "_");
        typed == name || (typed.len() >= "gradient_accumulation".len() && name.starts_with(&typed))
    };
    let flags = job.document(Namespace::Args);
    match flags.and_then(|flags| flags.entries.iter().rfind(|entry| spells(&entry.key))) {
        Some(entry) => (Namespace::Args, entry.key.clone()),
        None if job.entry(Namespace::Python, name).is_some() => (Namespace::Python, name.to_owned()),
        None if flags.is_none() && job.entry(Namespace::Python, ACCUM).is_some() => {
            (Namespace::Python, name.to_owned())
        }
        None => (Namespace::Args, format!("--{name}")),
    }
}

/// An argument. Without the command or the log, one that the script does not set is unknown.
fn argument<T: FromValue>(review: &mut Review<'_>, name: &str, own: Key) -> Lookup<T> {
    let (job, (namespace, key)) = (review.job, place(review.job, name));
    let logged = job.entry(Namespace::Python, ACCUM).is_some();
    match review.read(namespace, &key) {
        Lookup::Absent(_) if job.document(Namespace::Args).is_none() && !logged => Lookup::Unknown(own.gap()),
        Lookup::Unknown(gap) if !gap.is_blocked() => Lookup::Unknown(gap.supplied_by(own.flag())),
        found => found,
    }
}

fn fill_count(review: &mut Review<'_>, key: Key, count: Known<u64>) {
    match count {
        Ok(count) if !(1..=MAX_COUNT).contains(&count.value) => {
            let message =
                format!("{} must be from 1 to {MAX_COUNT}, not {}", count.origin.name(), count.value);
            review.report(&BAD_VALUE, Severity::Error, message).at(&count.origin, "");
            review.facts.fill::<u64>(key, &Err(Gap::blocked()));
        }
        count => review.facts.fill(key, &count),
    }
}

pub(super) fn review(review: &mut Review<'_>) {
    for (key, name) in [(Key::Pp, "pp"), (Key::Tp, "tp"), (Key::Dp, "dp"), (Key::Cp, "sp")] {
        match review.read_as(key, Namespace::Python, name).optional().transpose() {
            Some(degree) => fill_count(review, key, degree),
            // With nothing known of the grid, no degree may be taken for 1.
            None if key == Key::Pp && !review.facts.mentions(Key::Dp) => {
                review.facts.fill::<u64>(key, &Err(key.gap()))
            }
            None => {}
        }
    }
    check_order(review);
    let accum = argument(review, ACCUM, Key::Accum).or(1);
    if review.job.stated(Key::GlobalBatch).is_none()
        || accum.as_ref().is_ok_and(|accum| accum.origin.is_given())
    {
        fill_count(review, Key::Microbatches, accum);
    }
    if let Some(accum) =
        review.facts.need::<u64>(Key::Accum).ok().filter(|_| review.job.stated(Key::Microbatches).is_none())
    {
        review.facts.set(Key::Microbatches, &Ok(accum));
    }
    let size = argument(review, "per_device_train_batch_size", Key::MicroBatch).or(8);
    fill_count(review, Key::MicroBatch, size);
    if review.job.stated(Key::Schedule).is_none() {
        let name = argument(review, "train_schedule", Key::Schedule).or("1f1b".to_owned());
        let name = name.and_then(|name| match name.value.as_str() {
            "ds_default" | "full_critical_path_1f1b" => Ok(name),
            _ => check_spelling(review, &Merak, name, str::eq),
        });
        review.facts.set(Key::Schedule, &name);
    }
    layout::check_world(review);
    layout::check_accum(review);
    if review.facts.mentions(Key::GlobalBatch) {
        layout::check_batch(review, false);
    }
    fill_training(review);
    check_ratio(review);
    review.facts.derive(Key::ZeroStage, 0_u64);
    shape::check(review);
}

/// Warns of a variable that is passed as another degree than its name says.
fn check_order(review: &mut Review<'_>) {
    let passed = |key, variable| {
        let degree = review.facts.need::<u64>(key).ok()?;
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
        let finding = review.report(&INIT_ORDER, Severity::Warning, message);
        pp.origin.span.iter().for_each(|span| _ = finding.label(span, "taken as pp"));
        dp.origin.span.iter().for_each(|span| _ = finding.label(span, "taken as dp"));
        finding.note("Merak's README has the order wrong; write Merak.init(pp, tp, dp)");
    }
}

fn check_ratio(review: &mut Review<'_>) {
    let ratio = argument::<Vec<f64>>(review, RATIO, Key::RecomputeRatio).optional();
    let ratio = match review.facts.need::<Vec<f64>>(Key::RecomputeRatio) {
        Ok(stated) => Ok(Some(stated)),
        Err(_) => ratio,
    };
    if let Ok(Some(ratio)) = &ratio {
        // Merak recomputes all of a stage at most.
        review.facts.fill(
            Key::RecomputeRatio,
            &Ok(ratio.with(ratio.value.iter().map(|share| share.min(1.0)).collect::<Vec<_>>())),
        );
    }
    let is_shifted = |name: &Setting<String>| {
        pipeplan_core::Builtin::find(&name.value).is_some_and(|found| found.name == "shifted-critical-path")
    };
    let Some(schedule) = review.facts.need::<String>(Key::Schedule).ok().filter(is_shifted) else { return };
    let (release, (namespace, key)) = (review.release(), place(review.job, RATIO));
    let written = review.job.entry(namespace, &key).map(|entry| Origin::given(namespace, entry));
    review.check(&CHECKPOINT_RATIO, |report| {
        if ratio?.is_some() || (release < AFTER_2022 && report.facts.need::<u64>(Key::Pp)?.value <= 2) {
            return Ok(());
        }
        let shallow = report.facts.get::<u64>(Key::Pp).is_some_and(|pp| pp <= 2);
        let finding = report.error(format!("{schedule} needs {key}, which is not set"));
        written.iter().for_each(|written| _ = finding.at(written, "not set"));
        finding.at(&schedule.origin, "needs a ratio");
        if shallow {
            finding
                .note("the Merak of 2022 needed it only with more than two stages (--framework merak@2022)");
        }
        finding
            .fix(
                [Edit::set(namespace, &key, vec!["1.0"])],
                "which recomputes every layer before the last stage",
            )
            .fix([Edit::at(&schedule.origin, "last_no_recompute_1f1b")], "which needs no ratio");
        Ok(())
    });
}

fn fill_training(review: &mut Review<'_>) {
    let negated = review.job.entry(Namespace::Args, "--no_activation_checkpointing").is_some();
    let on = argument(review, "activation_checkpointing", Key::Recompute).or(!negated);
    review.facts.fill(Key::Recompute, &on.map(|on| on.with(if on.value { "full" } else { "none" })));
    let [fp16, bf16] = ["fp16", "bf16"].map(|name| argument(review, name, Key::Dtype).or(false));
    let dtype = fp16.and_then(|fp16| {
        let bf16 = bf16?;
        Ok(if bf16.value { bf16.with("bf16") } else { fp16.with(if fp16.value { "fp16" } else { "fp32" }) })
    });
    review.facts.fill(Key::Dtype, &dtype);
    // Since 2022 the flag has come to switch on the sp degree, which splits the sequence as context parallelism does.
    let beside_tp = review.release() < AFTER_2022;
    let parallel = argument(review, "sequence_parallel", Key::SequenceParallel).or(false);
    review.facts.fill(Key::SequenceParallel, &parallel.map(|on| on.with(on.value && beside_tp)));
    let level = argument::<u64>(review, "tp_overlapping_level", Key::OverlapTp).or(0);
    review.facts.fill(Key::OverlapTp, &level.map(|level| level.with(level.value > 0)));
    for (key, name) in [
        (Key::Seq, "seq_length"),
        (Key::Layers, "num_layers"),
        (Key::Hidden, "hidden_size"),
        (Key::Heads, "num_heads"),
        (Key::ZeroStage, "zero_stage"),
    ] {
        let (namespace, name) = place(review.job, name);
        let entry = review.job.entry(namespace, &name);
        if let Some((entry, size)) = entry.and_then(|entry| Some((entry, entry.value.to::<f64>()? as u64))) {
            review.facts.fill(key, &Ok(Setting { value: size, origin: Origin::given(namespace, entry) }));
        }
    }
}
