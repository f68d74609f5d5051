//! The pieces that a batch is cut into, which fairscale calls chunks and everyone else micro-batches.

use pipeplan_diagnostics::words::{count, nearest};
use pipeplan_diagnostics::{Missing, Role, Rule};
use pipeplan_job::numbers::{nearest_divisors, product};
use pipeplan_job::{Edit, Key, Known, MAX_COUNT, Proposal, Recompute, Setting};

use super::command::{Command, Verb};
use super::partitions::distinct;
use crate::Review;

const MODES: [&str; 3] = ["never", "except_last", "always"];

static CHUNKS: Rule = Rule::new("fairseq-chunks");
static CHECKPOINT_MODE: Rule = Rule::new("checkpoint-mode");
static CHUNKS_ONE: Rule = Rule::new("chunks-one");
static CHUNKS_OVER_BATCH: Rule = Rule::new("chunks-over-batch");
static GENERATE_CHUNKS: Rule = Rule::new("generate-chunks");

/// Checks the chunks and their recomputation, and leaves the batch in the facts.
pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    let flag =
        if review.docs.has(Role::Args, "--max-sentences") { "--max-sentences" } else { "--batch-size" };
    let batch = review.read::<u64>(Role::Args, flag).optional().ok().flatten();
    let batch = batch.filter(|batch| (1..=MAX_COUNT).contains(&batch.value));
    let pieces = match command.piped {
        true => read_chunks(review).map(|chunks| count_pieces(review, command, &chunks, batch.as_ref())),
        false => Ok(Setting::derived("micro-batch count", 1)),
    };
    review.job.microbatches.set(&pieces);
    // A list has one entry for each epoch.
    let repeats = review.read::<String>(Role::Args, "--update-freq").or("1".into());
    let repeats = repeats
        .ok()
        .and_then(|repeats| repeats.value.trim_matches(['[', ']']).split(',').next()?.parse::<u32>().ok());
    let repeats = u64::from(repeats.unwrap_or(1).max(1));
    review.job.accum.set(&Ok(Setting::derived("--update-freq", repeats)));
    if let (Some(batch), Ok(pieces)) = (batch, &pieces) {
        review.job.micro_batch.derive(batch.value.div_ceil(pieces.value));
        let dp = review.job.dp.need().map_err(|_| Missing::after_error());
        let even = dp.and_then(|dp| {
            batch.value.is_multiple_of(pieces.value).then_some(dp).ok_or_else(Missing::after_error)
        });
        review
            .job
            .global_batch
            .set(&even.map(|dp| Setting::derived("global batch", product([batch.value, dp.value, repeats]))));
    }
    if command.piped {
        check_mode(review, command, pieces.map_or(1, |pieces| pieces.value));
    }
}

fn read_chunks(review: &mut Review<'_>) -> Known<u64> {
    let own = if review.docs.stated(Key::Accum).is_some() { Key::Accum } else { Key::Microbatches };
    let chunks = review.read_as::<i64>(own, Role::Args, "--pipeline-chunks").or(0);
    let switch =
        review.docs.entry(Role::Args, "--pipeline-model-parallel").and_then(|entry| entry.span.clone());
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
        if chunks.value < 1 {
            Err(Missing::after_error())
        } else {
            Ok(chunks.with(chunks.value.unsigned_abs()))
        }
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
    let mode = review.read::<String>(Role::Args, "--pipeline-checkpoint").or(MODES[0].into());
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
    review.job.recompute.fill(
        &mode
            .as_ref()
            .map(|mode| mode.with(if recomputed(mode) > 0 { Recompute::Full } else { Recompute::None }))
            .map_err(Missing::from),
    );
    // A share is by stage, so the spared piece is spread over all of them. The last of a list is repeated.
    let partial =
        mode.map(|mode| recomputed(&mode)).ok().filter(|recomputed| (1..pieces).contains(recomputed));
    if let (Some(recomputed), None) = (partial, review.docs.stated(Key::Recompute)) {
        review.job.recompute_ratio.derive(vec![recomputed as f64 / pieces as f64; 2]);
    }
}
