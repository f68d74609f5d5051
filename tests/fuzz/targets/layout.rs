//! Megatron's arguments, one a line: layout strings, layer lists, batch schedules and the numbers around them.
#![no_main]

use pipeplan_formats::{Inputs, read};
use pipeplan_job::{Key, Review};

const MODEL: &str = "--num-layers 24 --hidden-size 1024 --num-attention-heads 16 --seq-length 2048 \
                     --max-position-embeddings 2048 --micro-batch-size 1 --pipeline-model-parallel-size 4";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let framework = lines.next().unwrap_or_default();
    let mut inputs = Inputs::default().set(Key::Framework, framework).set(Key::Gpus, 16_u64);
    inputs.args = MODEL.split(' ').chain(lines).map(String::from).collect();
    let Ok(job) = read(&inputs) else { return };
    let Ok(review) = Review::of(&job) else { return };
    let split = review.facts.get::<Vec<u64>>(Key::LayersPerStage);
    if review.passes() && !text.contains("coder-") && !text.contains("split-rank") {
        assert!(split.is_none_or(|split| review.facts.get(Key::Layers) == Some(split.iter().sum::<u64>())));
    }
    for proposal in
        review.findings.iter().flat_map(|finding| &finding.proposals).filter_map(|first| first.first())
    {
        _ = Review::of(&job.edited(&review.spell(&proposal.changes)));
    }
});
