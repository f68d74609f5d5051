//! The optimizer and the learning-rate scheduler.

use super::config::{Held, json, literal};
use super::keys::among;
use super::{Engine, TYPED_PRECISION, zero};
use crate::words::nearest;
use crate::{Edit, Finding, Gap, Key, Namespace, Reporter, Review, Rule, Severity, Version};

static UNKNOWN: Rule = Rule {
    id: "optimizer-unknown",
    summary: "optimizer.type is one of DeepSpeed's, in any case, or a class of torch.optim, in its exact case.",
    why: "The engine refuses any other, unless the script passes an optimizer of its own.",
    example: "adamw and SGD hold; sgd does not.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _do_sanity_check",
};

static UNTESTED: Rule = Rule {
    id: "zero-untested-optimizer",
    summary: "With ZeRO, the optimizer is a tested one, or zero_allow_untested_optimizer is set.",
    why: "ZeRO flattens and shards the optimizer's state, which is known to work for Adam, AdamW, Adagrad, Lion and Muon.",
    example: "SGD and Lamb fail at stage 1.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _do_optimizer_sanity_check",
};

static MAX_GRAD_NORM: Rule = Rule {
    id: "max-grad-norm",
    summary: "The optimizer's params have no max_grad_norm.",
    why: "DeepSpeed clips gradients itself, by the top-level gradient_clipping, and refuses the other spelling.",
    example: "`\"params\": {\"max_grad_norm\": 1.0}` fails; `\"gradient_clipping\": 1.0` holds.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _configure_basic_optimizer",
};

static LAMB_LOSS_SCALE: Rule = Rule {
    id: "lamb-loss-scale",
    summary: "Lamb runs with dynamic loss scaling.",
    why: "The engine asserts a loss scale of 0. Before 0.17.1, bf16 fixes the scale at 1 and so fails too.",
    example: "Lamb with `\"loss_scale\": 128` fails; with 0, or in fp32, it runs.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _do_sanity_check",
};

static SCHEDULER_UNKNOWN: Rule = Rule {
    id: "scheduler-unknown",
    summary: "scheduler.type is one of DeepSpeed's or a class of torch.optim.lr_scheduler, in its exact case.",
    why: "DeepSpeed has LRRangeTest, OneCycle, WarmupLR, WarmupDecayLR and, from 0.12.3, WarmupCosineLR.",
    example: "cosine fails; WarmupCosineLR holds.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _scheduler_from_config",
};

static CLIENT_OPTIMIZER: Rule = Rule {
    id: "offload-client-optimizer",
    summary: "With optimizer offload, an optimizer that the script builds is DeepSpeedCPUAdam or DeepSpeedCPULion.",
    why: "From 0.8.3 any other is refused, unless zero_force_ds_cpu_optimizer is false. Only the script shows which it is.",
    example: "torch.optim.AdamW with offload_optimizer fails.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _configure_optimizer",
};

static EMPTY_PARAM_GROUP: Rule = Rule {
    id: "empty-param-group",
    summary: "Under ZeRO, every parameter group has something to train.",
    why: "LoRA tends to leave the group without weight decay empty, which no configuration shows. Stage 3 dies on it \
          up to 0.10.2. Stage 2 dies on an empty group up to 0.10.3, and on a group of frozen parameters even in 0.20.3.",
    example: "Build the groups from the parameters with requires_grad, and pass only those that are not empty.",
    upstream: "DeepSpeed: deepspeed/runtime/zero/stage3.py and stage_1_and_2.py",
};

pub(super) static RULES: [&Rule; 7] = [
    &UNKNOWN,
    &UNTESTED,
    &MAX_GRAD_NORM,
    &LAMB_LOSS_SCALE,
    &SCHEDULER_UNKNOWN,
    &CLIENT_OPTIMIZER,
    &EMPTY_PARAM_GROUP,
];

const TORCH_OPTIMIZERS: &str =
    "Adadelta Adafactor Adagrad Adam AdamW Adamax ASGD LBFGS Muon NAdam RAdam RMSprop Rprop SGD SparseAdam";

const SCHEDULERS: &str = "LRRangeTest OneCycle WarmupLR WarmupDecayLR WarmupCosineLR LambdaLR MultiplicativeLR StepLR \
    MultiStepLR ConstantLR LinearLR ExponentialLR SequentialLR CosineAnnealingLR ChainedScheduler ReduceLROnPlateau \
    CyclicLR CosineAnnealingWarmRestarts OneCycleLR PolynomialLR";

/// DeepSpeed's own optimizers in a release, in lower case.
fn own_optimizers(release: Version) -> impl Iterator<Item = &'static str> {
    let has = [
        ("adam adamw adagrad lamb", true),
        ("onebitadam onebitlamb zerooneadam", release < Version(0, 20, 0)),
        ("muadam muadamw musgd", release >= Version(0, 10, 2)),
        ("lion", release >= Version(0, 11, 0)),
        ("muon", release >= Version(0, 17, 6)),
    ];
    has.into_iter().filter(|(_, has)| *has).flat_map(|(names, _)| names.split(' '))
}

fn unknown<'r>(
    report: &'r mut Reporter<'_>,
    held: &Held,
    what: &str,
    meant: Option<&str>,
) -> &'r mut Finding {
    report
        .error(format!("neither DeepSpeed nor PyTorch has the {what} {}", literal(&held.value)))
        .at(&held.origin, "")
        .fix(meant.map(|name| Edit::at(&held.origin, name)), "")
}

pub(super) fn check(review: &mut Review<'_>, engine: &Engine<'_>) {
    let config = engine.config;
    match config.known("optimizer.type") {
        Ok(Some(held)) => named(review, engine, held),
        Ok(None) => from_script(review, engine),
        Err(gap) => review.skip(&UNKNOWN, &gap),
    }
    review.check(&SCHEDULER_UNKNOWN, |report| {
        let Some(held) = config.known("scheduler.type")? else { return Ok(()) };
        let name = held.value.to_string();
        if !among(SCHEDULERS, &name) || (name == "WarmupCosineLR" && config.release < Version(0, 12, 3)) {
            unknown(report, held, "scheduler", nearest(&name, SCHEDULERS.split(' ')))
                .note("DeepSpeed has LRRangeTest, OneCycle, WarmupLR, WarmupDecayLR and, from 0.12.3, WarmupCosineLR");
        }
        Ok(())
    });
    empty_group(review, engine);
}

fn named(review: &mut Review<'_>, engine: &Engine<'_>, held: &Held) {
    let (config, name) = (engine.config, held.value.to_string());
    let lower = name.to_lowercase();
    let is_known = own_optimizers(config.release).any(|own| own == lower) || among(TORCH_OPTIMIZERS, &name);
    let job = review.job;
    review.check(&UNKNOWN, |report| {
        if !is_known {
            let own: Vec<&str> = own_optimizers(config.release).collect();
            unknown(
                report,
                held,
                "optimizer",
                nearest(&name, TORCH_OPTIMIZERS.split(' ').chain(own.iter().copied())),
            )
            .note(format!("DeepSpeed {} has {}", config.release, crate::words::list(&own, "and")))
            .note(match own_optimizers(Version(0, 19, 6)).any(|own| own == lower) {
                true => format!("0.19.6 has {name}; {}", super::name_the_release(job)),
                false => "an optimizer that the script passes to deepspeed.initialize takes this one's place"
                    .into(),
            });
        }
        Ok(())
    });
    review.check(&UNTESTED, |report| {
        const ALLOW: &str = "zero_allow_untested_optimizer";
        let is_tested = among("adam adamw muadam muadamw lion muon", &lower)
            || (lower == "adagrad" && config.release >= Version(0, 9, 2));
        if is_known && !is_tested && engine.stage.as_ref()?.value > 0 && config.truthy(ALLOW)?.is_none() {
            report
                .error(format!("ZeRO is not tested with {name}, and {ALLOW} is not set"))
                .at(&held.origin, "not on ZeRO's list")
                .at(&engine.stage.as_ref()?.origin, "")
                .fix([json(ALLOW, true)], "");
        }
        Ok(())
    });
    if let Some(norm) = config.written("optimizer.params.max_grad_norm") {
        let clipping =
            config.get("gradient_clipping").is_none().then(|| json("gradient_clipping", norm.value.clone()));
        review
            .report(
                &MAX_GRAD_NORM,
                Severity::Error,
                "DeepSpeed refuses max_grad_norm among the optimizer's params",
            )
            .at(&norm.origin, "DeepSpeed clips by gradient_clipping")
            .fix(clipping.into_iter().chain([Edit::drop(&norm.origin)]), "");
    }
    if lower.ends_with("lamb") {
        review.check(&LAMB_LOSS_SCALE, |report| lamb(report, engine, held));
    }
}

fn lamb(report: &mut Reporter<'_>, engine: &Engine<'_>, optimizer: &Held) -> Result<(), Gap> {
    let (config, dtype) = (engine.config, engine.dtype.as_ref()?);
    let is_typed = config.release >= TYPED_PRECISION;
    let fixed = config
        .known("fp16.loss_scale")?
        .filter(|held| held.value.to::<f64>().is_some_and(|scale| scale != 0.0));
    if let Some(scale) = fixed.filter(|_| is_typed || dtype.value == "fp16") {
        report
            .error(format!("{} needs dynamic loss scaling, but {scale} fixes the scale", optimizer.value))
            .at(&scale.origin, "a fixed scale")
            .at(&optimizer.origin, "")
            .fix([Edit::at(&scale.origin, 0_u64)], "for dynamic scaling");
    } else if !is_typed && dtype.value == "bf16" {
        report
            .error(format!("{} needs dynamic loss scaling, but bf16 fixes the scale at 1", optimizer.value))
            .at(&dtype.origin, "")
            .at(&optimizer.origin, "")
            .note(format!("this runs from {TYPED_PRECISION}"));
    }
    Ok(())
}

fn from_script(review: &mut Review<'_>, engine: &Engine<'_>) {
    let config = engine.config;
    let is_forced =
        config.get("zero_force_ds_cpu_optimizer").is_none_or(|held| held.value.to() != Some(false));
    if let Ok(Some(asked)) = zero::OPTIMIZER.asked(config)
        && is_forced
        && !engine.is_wrapped
        && config.release >= Version(0, 8, 3)
        && review.facts.get(Key::OffloadOptimizer) == Some(true)
    {
        let message =
            "with optimizer offload, the script's optimizer must be DeepSpeedCPUAdam or DeepSpeedCPULion";
        review
            .report(&CLIENT_OPTIMIZER, Severity::Note, message)
            .at(&asked.origin, "and the file names no optimizer")
            .note("for any other, set zero_force_ds_cpu_optimizer to false");
    }
}

/// No file shows the groups, so the note goes to the jobs that are at risk: LoRA, or stage 3, where it is usual.
fn empty_group(review: &mut Review<'_>, engine: &Engine<'_>) {
    let Ok(stage) = &engine.stage else { return };
    let mut arguments =
        review.job.document(Namespace::Args).into_iter().flat_map(|document| &document.entries);
    let is_lora = review.facts.get::<u64>(Key::LoraRank) > Some(0)
        || arguments.any(|entry| entry.key.contains("lora") || entry.key.contains("peft"));
    let is_old = engine.config.release < Version(0, 10, 3);
    let may_be_lora = engine.is_wrapped && review.job.document(Namespace::Args).is_none();
    let fate = match stage.value {
        2 if is_lora => "ZeRO stage 2 dies on it",
        3 if is_old => "ZeRO stage 3 dies on it with an empty sequence",
        3 if (is_lora || may_be_lora) && !engine.config.pinned => {
            "ZeRO stage 3 dies on it up to DeepSpeed 0.10.2"
        }
        _ => return,
    };
    let lora = if is_lora { "LoRA tends" } else { "if the script uses LoRA, that tends" };
    let message = format!("{lora} to leave a parameter group with nothing to train, and {fate}");
    review
        .report(&EMPTY_PARAM_GROUP, Severity::Note, message)
        .at(&stage.origin, "")
        .note("no configuration shows this: pass the optimizer only groups that have trainable parameters")
        .note("stage 3 copes from 0.10.3; stage 2 still fails on a frozen group in 0.20.3");
}
