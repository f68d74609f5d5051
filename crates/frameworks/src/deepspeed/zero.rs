//! The ZeRO stage, and offloading to the host and to NVMe.

use pipeplan_diagnostics::words::nearest;
use pipeplan_diagnostics::{Missing, Rule, Value};
use pipeplan_job::{Edit, Field, Job, Known, Origin, RawSetting, Setting, Version};

use super::about::{DEEPSPEED_JSON, TYPED_ZERO, WHOLE_SIZES};
use super::config::{Config, STAGE, ZERO, json};
use super::startup::Startup;
use crate::Review;

static STAGE_RANGE: Rule = Rule::new("zero-stage-range");
static OFFLOAD_DEVICE: Rule = Rule::new("offload-device");
static NVME_PATH: Rule = Rule::new("nvme-path");
static NVME_STAGE: Rule = Rule::new("nvme-stage");
static OFFLOAD_PARAM_STAGE: Rule = Rule::new("offload-param-stage");
static OFFLOAD_RATIO: Rule = Rule::new("offload-ratio");
static DEPRECATED_AND_NEW: Rule = Rule::new("deprecated-and-new");

/// One thing that can be offloaded.
pub(super) struct Offload {
    section: &'static str,
    /// The switch that came before the section.
    old: &'static str,
    least_stage: u64,
    field: fn(&mut Job) -> &mut Field<bool>,
}

pub(super) const OPTIMIZER: Offload = Offload {
    section: "offload_optimizer",
    old: "cpu_offload",
    least_stage: 1,
    field: |job| &mut job.offload_optimizer,
};
const PARAMS: Offload = Offload {
    section: "offload_param",
    old: "cpu_offload_param",
    least_stage: 3,
    field: |job| &mut job.offload_params,
};

pub(super) fn stage(review: &mut Review<'_>, config: &Config) -> Known<u64> {
    let Some(setting) = config.typed(STAGE)? else {
        // `"zero_optimization": true` is the oldest form.
        return Ok(match config.known(ZERO)? {
            Some(setting) if setting.value == Value::Bool(true) => setting.with(1),
            _ => Setting { value: 0, origin: Origin::default_of(DEEPSPEED_JSON, STAGE) },
        });
    };
    let number =
        if let Value::Bool(truth) = setting.value { Some(truth.into()) } else { setting.value.to::<u64>() };
    if let Some(stage @ 0..=3) = number {
        return Ok(setting.with(stage));
    }
    let message = format!("{} must be 0, 1, 2 or 3, not {}", setting.origin.name(), setting.value.literal());
    let nearest = setting.value.to::<i64>().map(|stage| Edit::at(&setting.origin, stage.clamp(0, 3)));
    review.error(&STAGE_RANGE, message).at(&setting.origin, "").fix(nearest, "");
    Err(Missing::after_error())
}

/// Records the share of the optimizer's state that is offloaded. Only stage 3 can keep a part on the GPU.
fn fill_offload_ratio(review: &mut Review<'_>, engine: &Startup<'_>) {
    let is_third = engine.stage.as_ref().is_ok_and(|stage| stage.value == 3);
    if let Some(ratio) = engine.config.typed(&OPTIMIZER.key("ratio")).transpose().filter(|_| is_third) {
        let share =
            |setting: &RawSetting| setting.value.to::<f64>().filter(|share| (0.0..=1.0).contains(share));
        let ratio = ratio.and_then(|setting| {
            share(setting).map(|share| setting.with(share)).ok_or_else(Missing::after_error)
        });
        review.job.offload_fraction.fill(&ratio);
    }
}

impl Offload {
    fn key(&self, name: &str) -> String {
        format!("{ZERO}.{}.{name}", self.section)
    }

    /// The key that asks for it, if one does.
    pub(super) fn asked<'c>(&self, config: &'c Config) -> Result<Option<&'c RawSetting>, Missing> {
        let device = config
            .typed(&self.key("device"))?
            .filter(|setting| setting.value.is("cpu") || setting.value.is("nvme"));
        let old = config
            .typed(&format!("{ZERO}.{}", self.old))?
            .filter(|setting| setting.value.truth() == Some(true));
        Ok(device.or(old))
    }

    fn check(&self, review: &mut Review<'_>, engine: &Startup<'_>) {
        const DEVICES: [&str; 3] = ["none", "cpu", "nvme"];
        let (config, section) = (engine.config, self.section);
        review.check(&OFFLOAD_DEVICE, |report| {
            let device = config.typed(&self.key("device"))?;
            if let Some(setting) =
                device.filter(|setting| !DEVICES.iter().any(|device| setting.value.is(device)))
            {
                let meant = nearest(&setting.value.to_string(), DEVICES).filter(|_| !setting.value.is("gpu"));
                report
                    .error(format!(
                        "{} must be none, cpu or nvme, not {}",
                        setting.origin.name(),
                        setting.value.literal()
                    ))
                    .at(&setting.origin, "")
                    .fix([Edit::at(&setting.origin, meant.unwrap_or("none"))], "");
            }
            Ok(())
        });
        let both = self.asked(config).and_then(|asked| Ok((asked, engine.stage.as_ref()?)));
        let offloads = both.as_ref().map_err(Missing::from).map(|(asked, stage)| {
            let origin = asked.map_or_else(
                || Origin::default_of(DEEPSPEED_JSON, self.key("device")),
                |setting| setting.origin.clone(),
            );
            Setting { value: asked.is_some() && stage.value >= self.least_stage, origin }
        });
        (self.field)(&mut review.job).fill(&offloads);
        let (asked, stage) = match both {
            Ok((Some(asked), stage)) => (asked, stage),
            Ok((None, _)) => return,
            Err(missing) => return review.skip(&OFFLOAD_PARAM_STAGE, &missing),
        };
        let (level, is_nvme) = (stage.value, asked.value.is("nvme"));
        let path = config.typed(&self.key("nvme_path"));
        if level < self.least_stage {
            review
                .warning(&OFFLOAD_PARAM_STAGE, format!("{section} does nothing at ZeRO stage {level}"))
                .at(&asked.origin, "not offloaded")
                .at(&stage.origin, "")
                .fix([Edit::at(&stage.origin, self.least_stage)], "to offload");
        } else if is_nvme && level < 3 {
            let message = format!("ZeRO stage {level} cannot swap to NVMe, and uses host memory instead");
            review
                .warning(&NVME_STAGE, message)
                .at(&asked.origin, "acts as cpu")
                .at(&stage.origin, "")
                .fix([Edit::at(&stage.origin, 3_u64)], "to use NVMe")
                .fix([Edit::at(&asked.origin, "cpu")], "which says what happens");
        } else if is_nvme && path == Ok(None) {
            review
                .error(&NVME_PATH, format!("{section} goes to NVMe, but has no nvme_path"))
                .at(&asked.origin, "needs a directory")
                .fix([json(&self.key("nvme_path"), "/local_nvme")], "or wherever each node has its drive")
                .fix([Edit::at(&asked.origin, "cpu")], "");
        }
    }
}

pub(super) fn check(review: &mut Review<'_>, engine: &Startup<'_>) {
    fill_offload_ratio(review, engine);
    let config = engine.config;
    OPTIMIZER.check(review, engine);
    PARAMS.check(review, engine);
    review.check(&OFFLOAD_RATIO, |report| {
        let is_partial = |setting: &&RawSetting| {
            setting.value.to::<f64>().is_some_and(|ratio| (0.0..1.0).contains(&ratio))
        };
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
    let known = super::keys::each(super::keys::ZERO).filter(|_| config.release >= WHOLE_SIZES);
    let aliases = known.filter_map(|(name, ..)| Some((name.strip_prefix("stage3_")?, name)));
    for (old, new) in successors.into_iter().chain(aliases).filter(|_| config.release >= TYPED_ZERO) {
        let setting = |name| {
            config.written(&format!("{ZERO}.{name}")).filter(|setting| !super::config::is_auto(setting))
        };
        if let (Some(first), Some(second)) = (setting(old), setting(new)) {
            review
                .error(&DEPRECATED_AND_NEW, format!("{old} and {new} name one setting, and both are set"))
                .at(&first.origin, "")
                .at(&second.origin, "keep this one")
                .fix([Edit::drop(&first.origin)], "");
        }
    }
}
