//! fp16, bf16 and the type that gradients accumulate in.

use pipeplan_diagnostics::{Missing, Rule, Value};
use pipeplan_job::{Dtype, Edit, Known, Origin, RawSetting, Setting, Version};

use super::about::{DEEPSPEED_JSON, TYPED_PRECISION};
use super::config::{Config, is_auto, json};
use super::startup::Startup;
use crate::Review;

static BARE_WORD: Rule = Rule::new("bare-word");
static FP16_AND_BF16: Rule = Rule::new("fp16-and-bf16");
static BF16_NEEDS_ZERO: Rule = Rule::new("bf16-needs-zero");
static ACCUM_DTYPE: Rule = Rule::new("accum-dtype");
static MASTER_WEIGHTS: Rule = Rule::new("master-weights");
static LOSS_SCALE: Rule = Rule::new("loss-scale-range");

const BF16_SINCE: Version = Version(0, 5, 5);

/// The model's type, with the key that enables it.
pub(super) fn dtype(review: &mut Review<'_>, config: &Config) -> Known<Dtype> {
    let fp16 = enabled(review, config, "fp16");
    let bf16 = enabled(review, config, config.bf16_section())
        .map(|setting| setting.filter(|_| config.release >= BF16_SINCE));
    review.check(&FP16_AND_BF16, |report| {
        if let (Some(fp16), Some(bf16)) = (fp16.clone()?, bf16.clone()?) {
            let finding = report.error("fp16 and bf16 are both enabled");
            for setting in [fp16, bf16] {
                finding.at(
                    &setting.origin,
                    if is_auto(setting) { "counts as true before 0.17.1" } else { "enabled" },
                );
            }
            finding.fix([Edit::at(&fp16.origin, false)], "to train in bf16");
            finding.fix([Edit::at(&bf16.origin, false)], "to train in fp16");
        }
        Ok(())
    });
    match (fp16?, bf16?) {
        (Some(_), Some(_)) => Err(Missing::after_error()),
        (Some(setting), None) => Ok(setting.with(Dtype::Fp16)),
        (None, Some(setting)) => Ok(setting.with(Dtype::Bf16)),
        (None, None) => {
            Ok(Setting { value: Dtype::Fp32, origin: Origin::default_of(DEEPSPEED_JSON, "bf16.enabled") })
        }
    }
}

fn enabled<'c>(
    review: &mut Review<'_>,
    config: &'c Config,
    section: &str,
) -> Result<Option<&'c RawSetting>, Missing> {
    let key = format!("{section}.enabled");
    let Some(setting) = config.known(&key)? else { return Ok(None) };
    let word = setting.value.to_string();
    let meant = Value::from(word.trim_end_matches(',')).truth();
    let mend = meant.map(|truth| Edit::at(&setting.origin, truth));
    let written = setting.value.literal();
    if config.release < TYPED_PRECISION {
        if matches!(setting.value, Value::Text(_)) && meant == Some(false) {
            review
                .warning(&BARE_WORD, format!("{key} is the text {written}, which turns {section} on"))
                .at(&setting.origin, "text, so it counts as true")
                .note(format!("before {TYPED_PRECISION}, DeepSpeed takes any text here as true"))
                .fix(mend, "");
        }
        return config.truthy(&key);
    }
    match setting.value.truth() {
        Some(truth) => Ok(truth.then_some(setting)),
        None if is_auto(setting) => Ok(None),
        None => {
            review
                .error(&BARE_WORD, format!("{key} must be true or false, not {written}"))
                .at(&setting.origin, "")
                .note(format!("DeepSpeed refuses this from {TYPED_PRECISION}; earlier it turns {section} on"))
                .fix(mend, "");
            Err(Missing::after_error())
        }
    }
}

fn check_master_weights(review: &mut Review<'_>, engine: &Startup<'_>) {
    const BF16_MASTER: &str = "bf16.bf16_master_weights_and_grads";
    let config = engine.config;
    let on = |key| config.get(key).filter(|setting| setting.value.truth() == Some(true));
    let has_all = config.release >= Version(0, 18, 3);
    let fp16 = on("fp16.fp16_master_weights_and_grads")
        .filter(|_| config.release >= TYPED_PRECISION || on("fp16.enabled").is_some());
    let [master, states] = [BF16_MASTER, "bf16.bf16_optimizer_states"].map(|key| on(key).filter(|_| has_all));
    let Some(setting) = fp16.or(master).or(states) else { return };
    review.check(&MASTER_WEIGHTS, |report| {
        let stage = engine.stage.as_ref()?;
        if stage.value == 0 || (stage.value != 2 && !has_all) {
            report
                .error(format!("{} cannot run at ZeRO stage {}", setting.origin.name(), stage.value))
                .at(&setting.origin, "")
                .at(&stage.origin, "")
                .fix([Edit::at(&stage.origin, if has_all { 1_u64 } else { 2 })], "")
                .fix([Edit::drop(&setting.origin)], "");
        } else if let (Some(states), None) = (states, master) {
            let message = format!("{} needs {BF16_MASTER}", states.origin.name());
            report.error(message).at(&states.origin, "").fix([json(BF16_MASTER, true)], "");
        }
        Ok(())
    });
}

fn check_loss_scale(review: &mut Review<'_>, engine: &Startup<'_>) {
    review.check(&LOSS_SCALE, |report| {
        let scale = engine.config.typed("fp16.loss_scale")?;
        if let Some(setting) =
            scale.filter(|setting| setting.value.to::<f64>().is_none_or(|scale| scale < 0.0))
        {
            let message =
                format!("fp16.loss_scale must be a number, 0 or more, not {}", setting.value.literal());
            report
                .error(message)
                .at(&setting.origin, "")
                .fix([Edit::at(&setting.origin, 0_u64)], "for dynamic scaling");
        }
        let is_zero = |setting: &&RawSetting| setting.value.to::<f64>().is_some_and(|number| number <= 0.0);
        if scale.is_none_or(|setting| is_zero(&setting)) && engine.dtype.as_ref()?.value == Dtype::Fp16 {
            let bounds = ["fp16.loss_scale_window", "fp16.min_loss_scale"].map(|key| engine.config.get(key));
            for setting in bounds.into_iter().flatten().filter(is_zero) {
                report
                    .error(format!("dynamic loss scaling needs {} above 0", setting.origin.name()))
                    .at(&setting.origin, "")
                    .fix([Edit::drop(&setting.origin)], "for the default");
            }
        }
        Ok(())
    });
}

pub(super) fn check(review: &mut Review<'_>, engine: &Startup<'_>) {
    check_master_weights(review, engine);
    let types = ["fp16", if engine.config.release > Version(0, 14, 0) { "bf16" } else { "bfp16" }, "fp32"];
    if let Ok(Some(setting)) = engine.config.known("communication_data_type")
        && engine.config.release >= Version(0, 5, 8)
        && !types.contains(&setting.value.to_string().to_lowercase().as_str())
    {
        super::sections::bad_value(review, setting, &pipeplan_diagnostics::words::list(types, "or"));
    }
    if engine.config.release >= Version(0, 19, 3) {
        check_loss_scale(review, engine);
    }
    let release = engine.config.release;
    if (BF16_SINCE..=Version(0, 6, 1)).contains(&release) {
        review.check(&BF16_NEEDS_ZERO, |report| {
            let (dtype, stage) = (engine.dtype.as_ref()?, engine.stage.as_ref()?);
            if dtype.value == Dtype::Bf16
                && (stage.value == 0 || (stage.value != 2 && release < Version(0, 6, 0)))
            {
                report
                    .error(format!("DeepSpeed {release} has no bf16 at ZeRO stage {}", stage.value))
                    .at(&dtype.origin, "")
                    .at(&stage.origin, "")
                    .fix([Edit::at(&stage.origin, 2_u64)], "");
            }
            Ok(())
        });
    }
    review.check(&ACCUM_DTYPE, |report| {
        let Some(setting) = engine.config.known("data_types.grad_accum_dtype")? else { return Ok(()) };
        let (model, stage) = (engine.dtype.as_ref()?, engine.stage.as_ref()?);
        let (word, own) = (setting.value.to_string(), model.value.word());
        let accum = match word.trim_start_matches("torch.") {
            "float32" | "float" => "fp32",
            "float16" | "half" => "fp16",
            "bfloat16" => "bf16",
            other => other,
        };
        let widens = (own, accum) == ("bf16", "fp32");
        let holds = match stage.value {
            _ if release < Version(0, 7, 6) => true,
            0 if release >= Version(0, 17, 6) => accum == own,
            0 => widens || (accum == own && (accum != "bf16" || engine.pipeline.is_some())),
            _ => accum == own || release >= Version(0, 10, 1) || (widens && stage.value == 1 && release >= Version(0, 8, 1)),
        };
        if !holds {
            report
                .error(format!(
                    "at ZeRO stage {}, DeepSpeed {release} cannot accumulate the gradients of a model in {} as {accum}",
                    stage.value, model.value
                ))
                .at(&setting.origin, "")
                .at(&model.origin, "the model's type")
                .at(&stage.origin, "")
                .fix([json(super::config::STAGE, 1_u64)], "which keeps both types")
                .fix([Edit::drop(&setting.origin)], "");
        }
        Ok(())
    });
}
