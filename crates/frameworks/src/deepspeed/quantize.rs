//! Mixture-of-Quantization (MoQ), which crashes without fp16, is ignored or is refused, by release.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::{Dtype, Edit, RawSetting, Version};

use super::about::DEEPSPEED_JSON;
use super::config::json;
use super::startup::Startup;
use crate::{Reporter, Review};

static NEEDS_FP16: Rule = Rule::new("moq-needs-fp16");
static IGNORED: Rule = Rule::new("moq-ignored");

pub(super) const BY_RELEASE: &str = "quantize_training by release: 0.4.0 to 0.6.7 need fp16 for it, and die on the first \
    step without; 0.7.0 to 0.19.6 ignore it; later ones refuse it";

const SECTION: &str = "quantize_training";
const SUCCESSOR: &str = "compression_training.weight_quantization.shared_parameters";

pub(super) fn check(review: &mut Review<'_>, engine: &Startup<'_>) {
    let config = engine.config;
    let enabled = || config.truthy("quantize_training.enabled");
    if (Version(0, 4, 0)..Version(0, 7, 0)).contains(&config.release) {
        review.check(&NEEDS_FP16, |report| match enabled()? {
            Some(setting) => needs_fp16(report, engine, setting, SECTION),
            None => Ok(()),
        });
    } else if (Version(0, 7, 0)..Version(0, 19, 7)).contains(&config.release) {
        review.check(&IGNORED, |report| {
            if let Some(setting) = enabled()? {
                report
                    .warning(format!(
                        "DeepSpeed {} ignores {SECTION}, so the model trains unquantized",
                        config.release
                    ))
                    .at(&setting.origin, "switches nothing on")
                    .note("to quantize, move to compression_training.weight_quantization, with fp16 enabled")
                    .note(BY_RELEASE)
                    .fix([Edit::remove(DEEPSPEED_JSON, SECTION)], "");
            }
            Ok(())
        });
        review.check(&NEEDS_FP16, |report| {
            let in_forward = config.truthy(&format!("{SUCCESSOR}.quantize_weight_in_forward"))?;
            match (config.truthy(&format!("{SUCCESSOR}.enabled"))?, in_forward) {
                (Some(setting), None) => {
                    needs_fp16(report, engine, setting, "compression_training.weight_quantization")
                }
                _ => Ok(()),
            }
        });
    }
}

fn needs_fp16(
    report: &mut Reporter<'_>,
    engine: &Startup<'_>,
    enabled: &RawSetting,
    section: &str,
) -> Result<(), Missing> {
    let dtype = engine.dtype.as_ref()?;
    if dtype.value == Dtype::Fp16 {
        return Ok(());
    }
    let finding = report.error(format!("{section} needs fp16, but the model is in {}", dtype.value));
    finding.at(&enabled.origin, "quantizes in the optimizer step").at(&dtype.origin, "");
    if let Some(fp16) = engine.config.get("fp16.enabled") {
        finding.at(&fp16.origin, "fp16 is off");
    }
    if section == SECTION {
        finding
            .note("the first optimizer step dies: the quantizer gets the optimizer's group dictionaries, and takes their key names for tensors")
            .note("the optimizer and the GPU vendor play no part")
            .note(BY_RELEASE);
    }
    let bf16 = (dtype.value == Dtype::Bf16).then(|| Edit::at(&dtype.origin, false));
    finding
        .fix([json("fp16.enabled", true)].into_iter().chain(bf16), "")
        .fix([Edit::remove(DEEPSPEED_JSON, section)], "to train unquantized");
    Ok(())
}
