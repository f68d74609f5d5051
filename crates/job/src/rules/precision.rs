//! Training in fp32: the switches for TF32, and the job that was not meant to.

use crate::{Change, Facts, Gap, Key, Namespace, Origin, Proposal, Review, Rule, Setting, Severity, Value};

pub(super) static FP32: Rule = Rule {
    id: "fp32-by-default",
    summary: "A large job asks for a precision.",
    why: "Without bf16 or fp16 the frameworks train in fp32, and PyTorch leaves TF32 off. Matrix products then miss the \
          tensor cores and take up to 16 times as long on an A100, and activations take twice the memory. A job is large \
          from about a billion parameters.",
    example: "Llama 3 70B with neither --bf16 nor --fp16 runs below 20 TFLOP/s on an A100, whose 16-bit peak is 312.",
    upstream: "",
};

const LARGE_MODEL: f64 = 1e9;

/// The switches for TF32, each overriding those after it, with the one state that it can force, if only one.
const TF32_SWITCHES: [(Namespace, &str, Option<bool>); 4] = [
    (Namespace::Env, "NVIDIA_TF32_OVERRIDE", Some(false)),
    (Namespace::Env, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", Some(true)),
    (Namespace::Args, "--tf32", None),
    (Namespace::Args, "--allow_tf32", None),
];

pub(crate) fn check(review: &mut Review<'_>) {
    fill_tf32(review);
    let Ok(dtype) = review.facts.need::<String>(Key::Dtype) else { return };
    let Some(command) = review.job.document(Namespace::Args) else { return };
    // A program's own flag may cast the model.
    let may_cast =
        command.entries.iter().any(|flag| flag.key.ends_with("dtype") || flag.key.ends_with("precision"));
    let is_meant = dtype.origin.is_given() || review.facts.get(Key::Tf32) == Some(true);
    if dtype.value != "fp32" || is_meant || may_cast || !is_large(&review.facts) {
        return;
    }
    let finding = review.report(
        &FP32,
        Severity::Warning,
        "the job trains in fp32, since it asks for neither bf16 nor fp16",
    );
    command.span.as_ref().map(|span| finding.label(span, "no 16-bit precision here"));
    finding
        .note("fp32 products do not use the tensor cores, and activations take twice the memory")
        .fix_first_of(["bf16", "fp16"].map(|dtype| Proposal::new([Change::set(Key::Dtype, dtype)], "")));
}

fn fill_tf32(review: &mut Review<'_>) {
    let switch = TF32_SWITCHES.into_iter().find_map(|(namespace, name, forced)| {
        let entry = review.job.entry(namespace, name)?;
        if matches!(entry.value, Value::Unknown(_)) {
            return Some(Err(Gap::new(format!("the value of {name}"), Key::Tf32.flag())));
        }
        let value = Value::from(entry.value.to_string()).to::<bool>();
        let value = value.filter(|&is_on| forced.is_none_or(|forced| forced == is_on))?;
        Some(Ok(Setting { value, origin: Origin::given(namespace, entry) }))
    });
    switch.inspect(|switch| review.facts.fill(Key::Tf32, switch));
}

fn is_large(facts: &Facts) -> bool {
    let shape = facts.get::<f64>(Key::Layers).zip(facts.get::<f64>(Key::Hidden));
    // A layer has about 12 h^2 parameters.
    shape.is_some_and(|(layers, hidden)| 12.0 * layers * hidden * hidden >= LARGE_MODEL)
}
