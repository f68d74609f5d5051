//! Megatron's arguments, one a line: layout strings, layer lists, batch schedules and the numbers around them.
#![no_main]

use pipeplan_frameworks::{Inputs, apply_rules, read, spell};
use pipeplan_job::Key;

const MODEL: &str = "--num-layers 24 --hidden-size 1024 --num-attention-heads 16 --seq-length 2048 \
                     --max-position-embeddings 2048 --micro-batch-size 1 --pipeline-model-parallel-size 4";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let framework = lines.next().unwrap_or_default();
    let mut inputs = Inputs::default().set(Key::Framework, framework).set(Key::Gpus, 16_u64);
    inputs.args = MODEL.split(' ').chain(lines).map(String::from).collect();
    let Ok(docs) = read(&inputs) else { return };
    let Ok(review) = apply_rules(&docs) else { return };
    let split = review.job.layers_per_stage.get();
    if review.passes() && !text.contains("coder-") && !text.contains("split-rank") {
        assert!(split.is_none_or(|split| review.job.layers.get() == Some(split.iter().sum::<u64>())));
    }
    for proposal in
        review.findings.iter().flat_map(|finding| &finding.proposals).filter_map(|first| first.first())
    {
        _ = apply_rules(&docs.edited(&spell(&review, &proposal.changes)));
    }
});
