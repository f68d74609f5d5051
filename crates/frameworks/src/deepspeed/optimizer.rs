//! The optimizer and the learning-rate scheduler.

use pipeplan_diagnostics::words::nearest;
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::{Dtype, Edit, Finding, RawSetting, Version};

use super::about::TYPED_PRECISION;
use super::config::json;
use super::startup::{Host, Startup};
use super::zero;
use crate::rules::keys::among;
use crate::{Reporter, Review};

static UNKNOWN: Rule = Rule::new("optimizer-unknown");
static UNTESTED: Rule = Rule::new("zero-untested-optimizer");
static MAX_GRAD_NORM: Rule = Rule::new("max-grad-norm");
static LAMB_LOSS_SCALE: Rule = Rule::new("lamb-loss-scale");
static SCHEDULER_UNKNOWN: Rule = Rule::new("scheduler-unknown");
static CLIENT_OPTIMIZER: Rule = Rule::new("offload-client-optimizer");
static EMPTY_PARAM_GROUP: Rule = Rule::new("empty-param-group");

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
    setting: &RawSetting,
    what: &str,
    meant: Option<&str>,
) -> &'r mut Finding {
    report
        .error(format!("neither DeepSpeed nor PyTorch has the {what} {}", setting.value.literal()))
        .at(&setting.origin, "")
        .fix(meant.map(|name| Edit::at(&setting.origin, name)), "")
}

pub(super) fn check(review: &mut Review<'_>, engine: &Startup<'_>, host: &Host) {
    let config = engine.config;
    match config.known("optimizer.type") {
        Ok(Some(setting)) => named(review, engine, setting),
        Ok(None) => {}
        Err(missing) => review.skip(&UNKNOWN, &missing),
    }
    from_script(review, engine, host);
    review.check(&SCHEDULER_UNKNOWN, |report| {
        let Some(setting) = config.known("scheduler.type")? else { return Ok(()) };
        let name = setting.value.to_string();
        if !among(SCHEDULERS, &name) || (name == "WarmupCosineLR" && config.release < Version(0, 12, 3)) {
            unknown(report, setting, "scheduler", nearest(&name, SCHEDULERS.split(' ')))
                .note("DeepSpeed has LRRangeTest, OneCycle, WarmupLR, WarmupDecayLR and, from 0.12.3, WarmupCosineLR");
        }
        Ok(())
    });
    empty_group(review, engine);
}

fn named(review: &mut Review<'_>, engine: &Startup<'_>, setting: &RawSetting) {
    let (config, name) = (engine.config, setting.value.to_string());
    let lower = name.to_lowercase();
    let is_known = own_optimizers(config.release).any(|own| own == lower) || among(TORCH_OPTIMIZERS, &name);
    let docs = review.docs;
    review.check(&UNKNOWN, |report| {
        if !is_known {
            let own: Vec<&str> = own_optimizers(config.release).collect();
            unknown(
                report,
                setting,
                "optimizer",
                nearest(&name, TORCH_OPTIMIZERS.split(' ').chain(own.iter().copied())),
            )
            .note(format!(
                "DeepSpeed {} has {}",
                config.release,
                pipeplan_diagnostics::words::list(&own, "and")
            ))
            .note(match own_optimizers(Version(0, 19, 6)).any(|own| own == lower) {
                true => format!("0.19.6 has {name}; {}", super::about::name_the_release(docs)),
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
                .at(&setting.origin, "not on ZeRO's list")
                .at(&engine.stage.as_ref()?.origin, "")
                .fix([json(ALLOW, true)], "");
        }
        Ok(())
    });
    if let Some(norm) = config.written("optimizer.params.max_grad_norm") {
        let clipping =
            config.get("gradient_clipping").is_none().then(|| json("gradient_clipping", norm.value.clone()));
        review
            .error(&MAX_GRAD_NORM, "DeepSpeed refuses max_grad_norm among the optimizer's params")
            .at(&norm.origin, "DeepSpeed clips by gradient_clipping")
            .fix(clipping.into_iter().chain([Edit::drop(&norm.origin)]), "");
    }
    if lower.ends_with("lamb") {
        review.check(&LAMB_LOSS_SCALE, |report| lamb(report, engine, setting));
    }
}

fn lamb(report: &mut Reporter<'_>, engine: &Startup<'_>, optimizer: &RawSetting) -> Result<(), Missing> {
    let (config, dtype) = (engine.config, engine.dtype.as_ref()?);
    let is_typed = config.release >= TYPED_PRECISION;
    let fixed = config
        .known("fp16.loss_scale")?
        .filter(|setting| setting.value.to::<f64>().is_some_and(|scale| scale != 0.0));
    if let Some(scale) = fixed.filter(|_| is_typed || dtype.value == Dtype::Fp16) {
        report
            .error(format!("{} needs dynamic loss scaling, but {scale} fixes the scale", optimizer.value))
            .at(&scale.origin, "a fixed scale")
            .at(&optimizer.origin, "")
            .fix([Edit::at(&scale.origin, 0_u64)], "for dynamic scaling");
    } else if !is_typed && dtype.value == Dtype::Bf16 {
        report
            .error(format!("{} needs dynamic loss scaling, but bf16 fixes the scale at 1", optimizer.value))
            .at(&dtype.origin, "")
            .at(&optimizer.origin, "")
            .note(format!("this runs from {TYPED_PRECISION}"));
    }
    Ok(())
}

fn from_script(review: &mut Review<'_>, engine: &Startup<'_>, host: &Host) {
    let config = engine.config;
    let is_forced =
        config.get("zero_force_ds_cpu_optimizer").is_none_or(|setting| setting.value.to() != Some(false));
    if let Ok(Some(asked)) = zero::OPTIMIZER.asked(config)
        && is_forced
        && !engine.is_wrapped
        && config.release >= Version(0, 8, 3)
        && review.job.offload_optimizer.get() == Some(true)
    {
        const WAY_OUT: &str = "for any other, set zero_force_ds_cpu_optimizer to false";
        if let Some(edits) =
            host.to_cpu_adam.clone().filter(|_| engine.stage.as_ref().is_ok_and(|stage| stage.value > 0))
        {
            let message =
                format!("{asked} needs DeepSpeedCPUAdam, and {} builds another optimizer", host.title);
            review
                .error(&CLIENT_OPTIMIZER, message)
                .at(&asked.origin, "")
                .note("the program's optimizer takes the place of any that the file names")
                .note(WAY_OUT)
                .fix(edits, "");
        } else if matches!(config.known("optimizer.type"), Ok(None)) {
            let message =
                "with optimizer offload, the script's optimizer must be DeepSpeedCPUAdam or DeepSpeedCPULion";
            review
                .note(&CLIENT_OPTIMIZER, message)
                .at(&asked.origin, "and the file names no optimizer")
                .note(WAY_OUT);
        }
    }
}

/// No file shows the groups, so the note goes to the jobs that are at risk: LoRA, or stage 3, where it is usual.
fn empty_group(review: &mut Review<'_>, engine: &Startup<'_>) {
    let Ok(stage) = &engine.stage else { return };
    let mut arguments = review.docs.entries(Role::Args).iter();
    let is_lora = review.job.lora_rank.get() > Some(0)
        || arguments.any(|entry| entry.key.contains("lora") || entry.key.contains("peft"));
    let is_old = engine.config.release < Version(0, 10, 3);
    let may_be_lora = engine.is_wrapped && review.docs.document(Role::Args).is_none();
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
        .note(&EMPTY_PARAM_GROUP, message)
        .at(&stage.origin, "")
        .note("no configuration shows this: pass the optimizer only groups that have trainable parameters")
        .note("stage 3 copes from 0.10.3; stage 2 still fails on a frozen group in 0.20.3");
}
