//! The model's sizes, from the architecture's name, the flags, the overrides or the checkpoint's name.

use pipeplan_diagnostics::{Missing, Role};
use pipeplan_job::{Dtype, Job, Key, Known, MAX_COUNT, Origin, Setting, typed};

use super::about::OVERRIDES;
use super::command::{Command, Part, Verb};
use super::m2m;
use crate::Review;

/// The architectures that can be split, with their hidden size, feed-forward size and heads. All have 6 + 6 layers.
pub(super) const ARCHITECTURES: [(&str, [u64; 3]); 3] = [
    ("transformer_iwslt_de_en_pipeline_parallel", [512, 1024, 4]),
    ("transformer_wmt_en_de_big_pipeline_parallel", [1024, 4096, 16]),
    ("pipeline_parallel_transformer", [512, 2048, 8]),
];

pub(super) fn architecture(review: &mut Review<'_>) -> Option<Setting<String>> {
    ["--arch", "-a"].into_iter().find_map(|flag| review.read(Role::Args, flag).optional().ok()?)
}

/// A model's argument: a flag in training, and a member of `--model-overrides` otherwise.
fn argument(command: &Command, name: &str) -> (Role, String) {
    match command.verb {
        Verb::Train => (Role::Args, format!("--{}", name.replace('_', "-"))),
        _ => (OVERRIDES, name.to_owned()),
    }
}

pub(super) fn fill(review: &mut Review<'_>, command: &Command) {
    if let Some(named) = &command.m2m {
        m2m::SIZES.iter().for_each(|&(key, size)| review.job.count_mut(key).fill(&Ok(named.with(size))));
    }
    let named = architecture(review).filter(|_| command.verb == Verb::Train);
    let usual =
        named.and_then(|name| Some(name.with(ARCHITECTURES.iter().find(|held| held.0 == name.value)?.1)));
    let mut size = |name: &str, default: fn([u64; 3]) -> u64| -> Option<Known<u64>> {
        let (role, key) = argument(command, name);
        let given = review.read::<u64>(role, &key).optional().transpose();
        let given = given.filter(|given| given.as_ref().map_or(true, |given| given.value <= MAX_COUNT));
        given.or(usual.as_ref().map(|usual| Ok(usual.with(default(usual.value)))))
    };
    let (encoder, decoder) = (size("encoder_layers", |_| 6), size("decoder_layers", |_| 6));
    let layers = encoder.zip(decoder.clone()).map(|(encoder, decoder)| {
        let encoder = encoder?;
        Ok(encoder.with(encoder.value + decoder?.value))
    });
    let sizes = [
        (Key::Layers, layers),
        (Key::DecoderLayers, decoder),
        (Key::Hidden, size("encoder_embed_dim", |usual| usual[0])),
        (Key::Ffn, size("encoder_ffn_embed_dim", |usual| usual[1])),
        (Key::Heads, size("encoder_attention_heads", |usual| usual[2])),
    ];
    sizes
        .iter()
        .filter_map(|(key, size)| Some((key, size.as_ref()?)))
        .for_each(|(&key, size)| review.job.count_mut(key).fill(size));
    let docs = review.docs;
    let has = |flags: &[&str]| flags.iter().any(|flag| docs.has(Role::Args, flag));
    let dtype = match () {
        () if has(&["--bf16", "--memory-efficient-bf16"]) => Dtype::Bf16,
        () if has(&["--fp16", "--memory-efficient-fp16", "--amp"]) => Dtype::Fp16,
        () => Dtype::Fp32,
    };
    review.job.dtype.derive(dtype);
    review
        .job
        .zero_stage
        .derive(u64::from(docs.entry(Role::Args, "--zero-sharding").is_some_and(|mode| mode.value.is("os"))));
    review.job.tied_embeddings.derive(sharing(review, command).is_some());
    review.job.gated_mlp.derive(false);
    review.job.flash_attention.derive(false);
}

/// What makes the decoder's embedding and output layer hold one tensor, and whether the encoder's embedding holds it too.
pub(super) fn sharing(review: &Review<'_>, command: &Command) -> Option<Setting<bool>> {
    let switch = |name| {
        let (role, key) = argument(command, name);
        let entry = review.docs.entry(role, &key).filter(|entry| entry.value != false.into())?;
        Some(Setting { value: name == "share_all_embeddings", origin: Origin::given(role, entry) })
    };
    let known = command.m2m.as_ref().map(|named| named.with(true));
    switch("share_all_embeddings").or(known).or(switch("share_decoder_input_output_embed"))
}

/// The modules of a part: each half has an embedding, its layers and one more.
pub(super) fn modules(job: &Job, part: Part) -> Known<i64> {
    let size = |key| match typed::<_, i64>(&job.count(key).need()) {
        Err(missing) if !missing.is_after_error() => {
            Err(Missing::new("the layers of the model", "--layers and --decoder-layers"))
        }
        size => size,
    };
    let layers = size(Key::Layers)?;
    Ok(match part {
        Part::Whole => layers.with(layers.value + 4),
        Part::Encoder => layers.with(layers.value - size(Key::DecoderLayers)?.value + 2),
        Part::Decoder => size(Key::DecoderLayers).map(|layers| layers.with(layers.value + 2))?,
    })
}
