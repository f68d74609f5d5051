//! The pieces that a batch is cut into, which fairscale calls chunks and everyone else micro-batches.

use super::command::{Command, Verb, distinct};
use crate::numbers::{nearest_divisors, product};
use crate::words::{count, nearest};
use crate::{Edit, Gap, Key, Known, MAX_COUNT, Namespace, Proposal, Review, Rule, Setting};

const MODES: [&str; 3] = ["never", "except_last", "always"];

static CHUNKS: Rule = Rule {
    id: "fairseq-chunks",
    summary: "A fairseq pipeline has --pipeline-chunks of at least 1.",
    why: "The default is 0, which fairscale refuses.",
    example: "Leaving the flag out fails; --pipeline-chunks 1 runs.",
    upstream: "fairscale: nn/pipe/pipe.py, Pipe",
};

static CHECKPOINT_MODE: Rule = Rule {
    id: "checkpoint-mode",
    summary: "--pipeline-checkpoint is never, except_last or always.",
    why: "It says which pieces are recomputed in training. fairseq refuses any other word.",
    example: "except-last fails and except_last runs.",
    upstream: "fairscale: nn/pipe/pipe.py, Pipe",
};

static CHUNKS_ONE: Rule = Rule {
    id: "chunks-one",
    summary: "With one chunk, one GPU works at a time.",
    why: "Each partition waits for the one before it, and there is no other piece to work on. More GPUs add memory, not speed.",
    example: "4 GPUs are idle at least 75% of the time, and 8 GPUs 87.5%.",
    upstream: "fairscale: nn/pipe/pipeline.py, clock_cycles",
};

static CHUNKS_OVER_BATCH: Rule = Rule {
    id: "chunks-over-batch",
    summary: "The batch makes as many pieces as --pipeline-chunks asks for.",
    why: "Pieces have ceil(batch / chunks) rows, so there may be fewer.",
    example: "6 rows in 4 chunks make 3 pieces of 2.",
    upstream: "fairscale: nn/pipe/microbatch.py, scatter",
};

static GENERATE_CHUNKS: Rule = Rule {
    id: "generate-chunks",
    summary: "fairseq generates with one chunk.",
    why: "The encoder passes a dummy tensor of one element through its pipe. That makes one piece, so only the first \
          piece of the batch comes out.",
    example: "With --batch-size 8 --pipeline-chunks 4, the encoder returns 2 rows.",
    upstream: "fairseq: model_parallel/models/pipeline_parallel_transformer/model.py; fairscale: nn/pipe/microbatch.py",
};

pub(super) static RULES: [&Rule; 5] =
    [&CHUNKS, &CHECKPOINT_MODE, &CHUNKS_ONE, &CHUNKS_OVER_BATCH, &GENERATE_CHUNKS];

/// Checks the chunks and their recomputation, and leaves the batch in the facts.
pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    let flag = if review.job.entry(Namespace::Args, "--max-sentences").is_some() {
        "--max-sentences"
    } else {
        "--batch-size"
    };
    let batch = review.read::<u64>(Namespace::Args, flag).optional().ok().flatten();
    let batch = batch.filter(|batch| (1..=MAX_COUNT).contains(&batch.value));
    let pieces = match command.piped {
        true => read_chunks(review).map(|chunks| count_pieces(review, command, &chunks, batch.as_ref())),
        false => Ok(Setting::derived("micro-batch count", 1)),
    };
    review.facts.set(Key::Microbatches, &pieces);
    // A list has one entry for each epoch.
    let repeats = review.read::<String>(Namespace::Args, "--update-freq").or("1".into());
    let repeats = repeats
        .ok()
        .and_then(|repeats| repeats.value.trim_matches(['[', ']']).split(',').next()?.parse::<u32>().ok());
    let repeats = u64::from(repeats.unwrap_or(1).max(1));
    review.facts.set(Key::Accum, &Ok(Setting::derived("--update-freq", repeats)));
    if let (Some(batch), Ok(pieces)) = (batch, &pieces) {
        review.facts.derive(Key::MicroBatch, batch.value.div_ceil(pieces.value));
        let dp = review.facts.need::<u64>(Key::Dp).map_err(|_| Gap::blocked());
        let even =
            dp.and_then(|dp| batch.value.is_multiple_of(pieces.value).then_some(dp).ok_or_else(Gap::blocked));
        review.facts.set(
            Key::GlobalBatch,
            &even.map(|dp| Setting::derived("global batch", product([batch.value, dp.value, repeats]))),
        );
    }
    if command.piped {
        check_mode(review, command, pieces.map_or(1, |pieces| pieces.value));
    }
}

fn read_chunks(review: &mut Review<'_>) -> Known<u64> {
    let own = if review.job.stated(Key::Accum).is_some() { Key::Accum } else { Key::Microbatches };
    let chunks = review.read_as::<i64>(own, Namespace::Args, "--pipeline-chunks").or(0);
    let switch =
        review.job.entry(Namespace::Args, "--pipeline-model-parallel").and_then(|entry| entry.span.clone());
    review.check(&CHUNKS, |report| {
        let chunks = chunks.as_ref()?;
        if chunks.value < 1 {
            let finding = report.error(match chunks.origin.is_given() {
                true => format!("{chunks} must be at least 1"),
                false => "--pipeline-chunks is left out, and its default of 0 is refused".into(),
            });
            finding.at(&chunks.origin, "").fix([Edit::at(&chunks.origin, 1_u64)], "");
            switch.iter().for_each(|span| _ = finding.label(span, "asks for a pipeline"));
        }
        Ok(())
    });
    chunks.and_then(|chunks| {
        if chunks.value < 1 { Err(Gap::blocked()) } else { Ok(chunks.with(chunks.value.unsigned_abs())) }
    })
}

/// The pieces that pass through the pipeline.
fn count_pieces(
    review: &mut Review<'_>,
    command: &Command,
    chunks: &Setting<u64>,
    batch: Option<&Setting<u64>>,
) -> Setting<u64> {
    let mut pieces =
        batch.map_or(chunks.value, |batch| batch.value.div_ceil(batch.value.div_ceil(chunks.value)));
    if command.infers() && pieces > 1 {
        pieces = 1;
        review.check(&GENERATE_CHUNKS, |report| {
            let finding = report
                .warning(format!("with {chunks}, the encoder returns only the first piece of each batch"));
            finding.at(&chunks.origin, "").fix([Edit::at(&chunks.origin, 1_u64)], "");
            batch.iter().for_each(|batch| {
                _ = finding.at(
                    &batch.origin,
                    format!("{} rows in, {} out", batch.value, batch.value.div_ceil(chunks.value)),
                );
            });
            Ok(())
        });
    } else if let Some(batch) = batch.filter(|_| pieces < chunks.value) {
        review.check(&CHUNKS_OVER_BATCH, |report| {
            let counts = nearest_divisors(batch.value, chunks.value).into_iter();
            report
                .warning(format!("{chunks} cuts {batch} into only {}", count(pieces, "piece")))
                .at(&chunks.origin, "")
                .at(&batch.origin, format!("in pieces of {}", batch.value.div_ceil(chunks.value)))
                .fix_first_of(counts.map(|count| {
                    Proposal::new([Edit::at(&chunks.origin, count)], "which divides the batch")
                }));
            Ok(())
        });
    }
    let gpus = command.partitions().map_or(1, |partitions| distinct(&partitions).len() as u64);
    if chunks.value == 1 && gpus > 1 {
        review.check(&CHUNKS_ONE, |report| {
            let idle = (1000.0 * (1.0 - 1.0 / gpus as f64)).floor() / 10.0;
            let finding = report.note(format!("with one chunk, one of the {gpus} GPUs works at a time: they are idle at least {idle}% of the time"));
            finding.at(&chunks.origin, "");
            if command.infers() {
                finding.note("more GPUs add memory, not speed; do not raise it, since generation then loses rows");
            } else {
                let more = batch.map_or(vec![4 * gpus], |batch| nearest_divisors(batch.value, 4 * gpus + 1));
                let more = more.into_iter().filter(|&count| count > 1);
                finding.fix_first_of(more.map(|count| Proposal::new([Edit::at(&chunks.origin, count)], "so that the GPUs overlap")));
            }
            Ok(())
        });
    }
    chunks.with(pieces)
}

fn check_mode(review: &mut Review<'_>, command: &Command, pieces: u64) {
    let mode = review.read::<String>(Namespace::Args, "--pipeline-checkpoint").or(MODES[0].into());
    review.check(&CHECKPOINT_MODE, |report| {
        let mode = mode.as_ref()?;
        if !MODES.contains(&mode.value.as_str()) {
            report
                .error(format!("{mode} is none of never, except_last and always"))
                .at(&mode.origin, "")
                .fix([Edit::at(&mode.origin, nearest(&mode.value, MODES).unwrap_or(MODES[0]))], "");
        }
        Ok(())
    });
    let recomputed = |mode: &Setting<String>| match mode.value.as_str() {
        "always" if command.verb == Verb::Train => pieces,
        "except_last" if command.verb == Verb::Train => pieces - 1,
        _ => 0,
    };
    review.facts.fill(
        Key::Recompute,
        &mode
            .as_ref()
            .map(|mode| mode.with(if recomputed(mode) > 0 { "full" } else { "none" }))
            .map_err(Gap::from),
    );
    // A share is by stage, so the spared piece is spread over all of them. The last of a list is repeated.
    let partial =
        mode.map(|mode| recomputed(&mode)).ok().filter(|recomputed| (1..pieces).contains(recomputed));
    if let (Some(recomputed), None) = (partial, review.job.stated(Key::Recompute)) {
        review.facts.derive(Key::RecomputeRatio, vec![recomputed as f64 / pieces as f64; 2]);
    }
}
