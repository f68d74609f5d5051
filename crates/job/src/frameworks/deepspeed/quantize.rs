//! Mixture-of-Quantization (MoQ), which crashes without fp16, is ignored or is refused, by release.

use super::Engine;
use super::config::{Held, json};
use crate::{Edit, Gap, Namespace, Reporter, Review, Rule, Version};

static NEEDS_FP16: Rule = Rule {
    id: "moq-needs-fp16",
    summary: "Quantizing weights in the optimizer step comes with fp16.",
    why: "In 0.4.0 to 0.6.7, without fp16 the engine hands the quantizer the optimizer's group dictionaries in place of \
          tensors, and the first step dies, whatever the optimizer, the GPU or the schedule offset. Its successor, \
          compression_training.weight_quantization, asserts fp16 unless it quantizes in the forward pass.",
    example: "quantize_training.enabled with bf16 or fp32 fails in 0.6.1.",
    upstream: "DeepSpeed: deepspeed/runtime/engine.py, _take_model_step and _configure_quantization",
};

static IGNORED: Rule = Rule {
    id: "moq-ignored",
    summary: "In DeepSpeed 0.7.0 to 0.19.6, quantization is set under compression_training.",
    why: "Those releases do not read quantize_training, so the model trains unquantized.",
    example: "`\"quantize_training\": {\"enabled\": true}` does nothing in 0.14.0.",
    upstream: "DeepSpeed: deepspeed/runtime/config.py; engine.py, _configure_quantization",
};

pub(super) static RULES: [&Rule; 2] = [&NEEDS_FP16, &IGNORED];

pub(super) const BY_RELEASE: &str = "quantize_training by release: 0.4.0 to 0.6.7 need fp16 for it, and die on the first \
    step without; 0.7.0 to 0.19.6 ignore it; later ones refuse it";

const SECTION: &str = "quantize_training";
const SUCCESSOR: &str = "compression_training.weight_quantization.shared_parameters";

pub(super) fn check(review: &mut Review<'_>, engine: &Engine<'_>) {
    let config = engine.config;
    let enabled = || config.truthy("quantize_training.enabled");
    if (Version(0, 4, 0)..Version(0, 7, 0)).contains(&config.release) {
        review.check(&NEEDS_FP16, |report| match enabled()? {
            Some(held) => needs_fp16(report, engine, held, SECTION),
            None => Ok(()),
        });
    } else if (Version(0, 7, 0)..Version(0, 19, 7)).contains(&config.release) {
        review.check(&IGNORED, |report| {
            if let Some(held) = enabled()? {
                report
                    .warning(format!(
                        "DeepSpeed {} ignores {SECTION}, so the model trains unquantized",
                        config.release
                    ))
                    .at(&held.origin, "switches nothing on")
                    .note("to quantize, move to compression_training.weight_quantization, with fp16 enabled")
                    .note(BY_RELEASE)
                    .fix([Edit::remove(Namespace::Json, SECTION)], "");
            }
            Ok(())
        });
        review.check(&NEEDS_FP16, |report| {
            let in_forward = config.truthy(&format!("{SUCCESSOR}.quantize_weight_in_forward"))?;
            match (config.truthy(&format!("{SUCCESSOR}.enabled"))?, in_forward) {
                (Some(held), None) => {
                    needs_fp16(report, engine, held, "compression_training.weight_quantization")
                }
                _ => Ok(()),
            }
        });
    }
}

fn needs_fp16(
    report: &mut Reporter<'_>,
    engine: &Engine<'_>,
    enabled: &Held,
    section: &str,
) -> Result<(), Gap> {
    let dtype = engine.dtype.as_ref()?;
    if dtype.value == "fp16" {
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
    let bf16 = (dtype.value == "bf16").then(|| Edit::at(&dtype.origin, false));
    finding
        .fix([json("fp16.enabled", true)].into_iter().chain(bf16), "")
        .fix([Edit::remove(Namespace::Json, section)], "to train unquantized");
    Ok(())
}
