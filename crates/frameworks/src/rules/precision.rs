//! Training in fp32: the switches for TF32, and the job that was not meant to.

use pipeplan_diagnostics::{Missing, Role, Rule, Value};
use pipeplan_job::{Change, Dtype, Job, Key, Origin, Proposal, Setting};

use crate::Review;

pub(super) static FP32: Rule = Rule::new("fp32-by-default");

const LARGE_MODEL: f64 = 1e9;

/// The switches for TF32, each overriding those after it, with the one state that it can force, if only one.
const TF32_SWITCHES: [(Role, &str, Option<bool>); 4] = [
    (Role::Env, "NVIDIA_TF32_OVERRIDE", Some(false)),
    (Role::Env, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", Some(true)),
    (Role::Args, "--tf32", None),
    (Role::Args, "--allow_tf32", None),
];

pub(crate) fn check(review: &mut Review<'_>) {
    fill_tf32(review);
    let Ok(dtype) = review.job.dtype.need() else { return };
    let Some(command) = review.docs.document(Role::Args) else { return };
    // A program's own flag may cast the model.
    let may_cast =
        command.entries.iter().any(|flag| flag.key.ends_with("dtype") || flag.key.ends_with("precision"));
    let is_meant = dtype.origin.is_given() || review.job.tf32.get() == Some(true);
    if dtype.value != Dtype::Fp32 || is_meant || may_cast || !is_large(&review.job) {
        return;
    }
    let finding = review.warning(&FP32, "the job trains in fp32, since it asks for neither bf16 nor fp16");
    command.span.as_ref().map(|span| finding.label(span, "no 16-bit precision here"));
    finding
        .note("fp32 products do not use the tensor cores, and activations take twice the memory")
        .fix_first_of(["bf16", "fp16"].map(|dtype| Proposal::new([Change::set(Key::Dtype, dtype)], "")));
}

fn fill_tf32(review: &mut Review<'_>) {
    let switch = TF32_SWITCHES.into_iter().find_map(|(role, name, forced)| {
        let entry = review.docs.entry(role, name)?;
        if matches!(entry.value, Value::Unknown(_)) {
            return Some(Err(Missing::new(format!("the value of {name}"), Key::Tf32.flag())));
        }
        let value = Value::from(entry.value.to_string()).to::<bool>();
        let value = value.filter(|&is_on| forced.is_none_or(|forced| forced == is_on))?;
        Some(Ok(Setting { value, origin: Origin::given(role, entry) }))
    });
    switch.inspect(|switch| review.job.tf32.fill(switch));
}

fn is_large(job: &Job) -> bool {
    let shape = job.layers.get().zip(job.hidden.get());
    // A layer has about 12 h^2 parameters.
    shape.is_some_and(|(layers, hidden)| 12.0 * layers as f64 * (hidden as f64).powi(2) >= LARGE_MODEL)
}
