//! The ZeRO stage, and offloading to the host and to NVMe.

use super::config::{Config, Held, STAGE, ZERO, json, lax_bool, literal, says};
use super::{Engine, TYPED_ZERO};
use crate::words::nearest;
use crate::{Edit, Gap, Key, Known, Namespace, Origin, Review, Rule, Setting, Severity, Value, Version};

static STAGE_RANGE: Rule = Rule {
    id: "zero-stage-range",
    summary: "The ZeRO stage is 0, 1, 2 or 3.",
    why: "Stage 1 shards the optimizer state, 2 also the gradients and 3 also the weights. There is no other.",
    example: "4 fails; 2 and \"2\" hold.",
    upstream: "DeepSpeed: deepspeed/runtime/zero/config.py",
};

static OFFLOAD_DEVICE: Rule = Rule {
    id: "offload-device",
    summary: "An offload device is none, cpu or nvme, in lower case.",
    why: "DeepSpeed refuses any other value while it reads the configuration.",
    example: "\"CPU\" and \"gpu\" fail.",
    upstream: "DeepSpeed: deepspeed/runtime/zero/offload_config.py",
};

static NVME_PATH: Rule = Rule {
    id: "nvme-path",
    summary: "Offloading to NVMe at stage 3 has an nvme_path.",
    why: "The configuration parses without one, and the job dies when it sets up swapping. Every node also needs \
          the asynchronous I/O extension and that directory, which no file shows.",
    example: "`{\"device\": \"nvme\"}` fails; `{\"device\": \"nvme\", \"nvme_path\": \"/local_nvme\"}` holds.",
    upstream: "DeepSpeed: deepspeed/runtime/zero/stage3.py, _configure_tensor_swapping",
};

static NVME_STAGE: Rule = Rule {
    id: "nvme-stage",
    summary: "Offloading to NVMe comes with ZeRO stage 3.",
    why: "Stages 1 and 2 have no code for swapping. They start, and keep the optimizer state in host memory.",
    example: "`\"device\": \"nvme\"` at stage 2 acts as \"cpu\".",
    upstream: "DeepSpeed: deepspeed/runtime/zero/stage_1_and_2.py",
};

static OFFLOAD_PARAM_STAGE: Rule = Rule {
    id: "offload-param-stage",
    summary: "Parameter offload comes with ZeRO stage 3, and optimizer offload with stage 1 or higher.",
    why: "At a lower stage the job starts and offloads nothing.",
    example: "offload_param at stage 2 leaves the weights on the GPU.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _configure_zero_optimizer",
};

static OFFLOAD_RATIO: Rule = Rule {
    id: "offload-ratio",
    summary: "An offload ratio below 1 comes with ZeRO stage 3.",
    why: "Only stage 3 can offload a part of the optimizer state. The key exists from 0.12.3.",
    example: "`\"ratio\": 0.3` fails at stage 2.",
    upstream: "DeepSpeed: deepspeed/runtime/zero/config.py, offload_ratio_check",
};

static DEPRECATED_AND_NEW: Rule = Rule {
    id: "deprecated-and-new",
    summary: "An old ZeRO key does not stand beside its successor.",
    why: "From 0.7.0 the two together are refused, whatever their values. From 0.15.0 so is a key with and \
          without its stage3_ prefix.",
    example: "cpu_offload with offload_optimizer fails.",
    upstream: "DeepSpeed: deepspeed/runtime/config_utils.py, _process_deprecated_field",
};

pub(super) static RULES: [&Rule; 7] = [
    &STAGE_RANGE,
    &OFFLOAD_DEVICE,
    &NVME_PATH,
    &NVME_STAGE,
    &OFFLOAD_PARAM_STAGE,
    &OFFLOAD_RATIO,
    &DEPRECATED_AND_NEW,
];

/// One thing that can be offloaded.
pub(super) struct Offload {
    section: &'static str,
    /// The switch that came before the section.
    old: &'static str,
    least_stage: u64,
    fact: Key,
}

pub(super) const OPTIMIZER: Offload =
    Offload { section: "offload_optimizer", old: "cpu_offload", least_stage: 1, fact: Key::OffloadOptimizer };
const PARAMS: Offload =
    Offload { section: "offload_param", old: "cpu_offload_param", least_stage: 3, fact: Key::OffloadParams };

pub(super) fn stage(review: &mut Review<'_>, config: &Config) -> Known<u64> {
    let Some(held) = config.typed(STAGE)? else {
        // `"zero_optimization": true` is the oldest form.
        return Ok(match config.known(ZERO)? {
            Some(held) if held.value == Value::Bool(true) => held.with(1),
            _ => Setting { value: 0, origin: Origin::default_of(Namespace::Json, STAGE) },
        });
    };
    let number =
        if let Value::Bool(truth) = held.value { Some(truth.into()) } else { held.value.to::<u64>() };
    if let Some(stage @ 0..=3) = number {
        return Ok(held.with(stage));
    }
    let message = format!("{} must be 0, 1, 2 or 3, not {}", held.origin.name(), literal(&held.value));
    let nearest = held.value.to::<i64>().map(|stage| Edit::at(&held.origin, stage.clamp(0, 3)));
    review.report(&STAGE_RANGE, Severity::Error, message).at(&held.origin, "").fix(nearest, "");
    Err(Gap::blocked())
}

/// Records the share of the optimizer's state that is offloaded. Only stage 3 can keep a part on the GPU.
fn fill_offload_ratio(review: &mut Review<'_>, engine: &Engine<'_>) {
    let is_third = engine.stage.as_ref().is_ok_and(|stage| stage.value == 3);
    if let Some(ratio) = engine.config.typed(&OPTIMIZER.key("ratio")).transpose().filter(|_| is_third) {
        let share = |held: &Held| held.value.to::<f64>().filter(|share| (0.0..=1.0).contains(share));
        let ratio = ratio.and_then(|held| share(held).map(|share| held.with(share)).ok_or_else(Gap::blocked));
        review.facts.fill(Key::OffloadFraction, &ratio);
    }
}

impl Offload {
    fn key(&self, name: &str) -> String {
        format!("{ZERO}.{}.{name}", self.section)
    }

    /// The key that asks for it, if one does.
    pub(super) fn asked<'c>(&self, config: &'c Config) -> Result<Option<&'c Held>, Gap> {
        let device =
            config.typed(&self.key("device"))?.filter(|held| says(held, "cpu") || says(held, "nvme"));
        let old =
            config.typed(&format!("{ZERO}.{}", self.old))?.filter(|held| lax_bool(&held.value) == Some(true));
        Ok(device.or(old))
    }

    fn check(&self, review: &mut Review<'_>, engine: &Engine<'_>) {
        const DEVICES: [&str; 3] = ["none", "cpu", "nvme"];
        let (config, section) = (engine.config, self.section);
        review.check(&OFFLOAD_DEVICE, |report| {
            let device = config.typed(&self.key("device"))?;
            if let Some(held) = device.filter(|held| !DEVICES.iter().any(|device| says(held, device))) {
                let meant = nearest(&held.value.to_string(), DEVICES).filter(|_| !says(held, "gpu"));
                report
                    .error(format!(
                        "{} must be none, cpu or nvme, not {}",
                        held.origin.name(),
                        literal(&held.value)
                    ))
                    .at(&held.origin, "")
                    .fix([Edit::at(&held.origin, meant.unwrap_or("none"))], "");
            }
            Ok(())
        });
        let both = self.asked(config).and_then(|asked| Ok((asked, engine.stage.as_ref()?)));
        let offloads = both.as_ref().map_err(Gap::from).map(|(asked, stage)| {
            let origin = asked.map_or_else(
                || Origin::default_of(Namespace::Json, self.key("device")),
                |held| held.origin.clone(),
            );
            Setting { value: asked.is_some() && stage.value >= self.least_stage, origin }
        });
        review.facts.fill(self.fact, &offloads);
        let (asked, stage) = match both {
            Ok((Some(asked), stage)) => (asked, stage),
            Ok((None, _)) => return,
            Err(gap) => return review.skip(&OFFLOAD_PARAM_STAGE, &gap),
        };
        let (level, is_nvme) = (stage.value, says(asked, "nvme"));
        let path = config.typed(&self.key("nvme_path"));
        if level < self.least_stage {
            review
                .report(
                    &OFFLOAD_PARAM_STAGE,
                    Severity::Warning,
                    format!("{section} does nothing at ZeRO stage {level}"),
                )
                .at(&asked.origin, "not offloaded")
                .at(&stage.origin, "")
                .fix([Edit::at(&stage.origin, self.least_stage)], "to offload");
        } else if is_nvme && level < 3 {
            let message = format!("ZeRO stage {level} cannot swap to NVMe, and uses host memory instead");
            review
                .report(&NVME_STAGE, Severity::Warning, message)
                .at(&asked.origin, "acts as cpu")
                .at(&stage.origin, "")
                .fix([Edit::at(&stage.origin, 3_u64)], "to use NVMe")
                .fix([Edit::at(&asked.origin, "cpu")], "which says what happens");
        } else if is_nvme && path == Ok(None) {
            review
                .report(&NVME_PATH, Severity::Error, format!("{section} goes to NVMe, but has no nvme_path"))
                .at(&asked.origin, "needs a directory")
                .fix([json(&self.key("nvme_path"), "/local_nvme")], "or wherever each node has its drive")
                .fix([Edit::at(&asked.origin, "cpu")], "");
        }
    }
}

pub(super) fn check(review: &mut Review<'_>, engine: &Engine<'_>) {
    fill_offload_ratio(review, engine);
    let config = engine.config;
    OPTIMIZER.check(review, engine);
    PARAMS.check(review, engine);
    review.check(&OFFLOAD_RATIO, |report| {
        let is_partial =
            |held: &&Held| held.value.to::<f64>().is_some_and(|ratio| (0.0..1.0).contains(&ratio));
        let ratio = config.typed(&OPTIMIZER.key("ratio"))?.filter(is_partial);
        let Some(ratio) = ratio.filter(|_| config.release >= Version(0, 12, 3)) else { return Ok(()) };
        let stage = engine.stage.as_ref()?;
        if stage.value != 3 {
            report
                .error(format!("an offload ratio of {} needs ZeRO stage 3, not {}", ratio.value, stage.value))
                .at(&ratio.origin, "offloads a part")
                .at(&stage.origin, "")
                .fix([Edit::drop(&ratio.origin)], "to offload all of it")
                .fix([Edit::at(&stage.origin, 3_u64)], "");
        }
        Ok(())
    });
    let gather = "stage3_gather_fp16_weights_on_model_save";
    let successors = [
        (OPTIMIZER.old, OPTIMIZER.section),
        (PARAMS.old, PARAMS.section),
        (gather, "stage3_gather_16bit_weights_on_model_save"),
        (gather, "gather_16bit_weights_on_model_save"),
    ];
    // pydantic 2 also refuses a key beside its `stage3_` alias.
    let known =
        super::keys::each(super::keys::ZERO).filter(|_| config.release >= super::sections::WHOLE_SIZES);
    let aliases = known.filter_map(|(name, ..)| Some((name.strip_prefix("stage3_")?, name)));
    for (old, new) in successors.into_iter().chain(aliases).filter(|_| config.release >= TYPED_ZERO) {
        let held =
            |name| config.written(&format!("{ZERO}.{name}")).filter(|held| !super::config::is_auto(held));
        if let (Some(first), Some(second)) = (held(old), held(new)) {
            review
                .report(
                    &DEPRECATED_AND_NEW,
                    Severity::Error,
                    format!("{old} and {new} name one setting, and both are set"),
                )
                .at(&first.origin, "")
                .at(&second.origin, "keep this one")
                .fix([Edit::drop(&first.origin)], "");
        }
    }
}
