//! The lines on many steps: their spread, their samples, and what evening them out would gain.

use pipeplan_diagnostics::words::{count, figure, percent};
use pipeplan_job::Packing;

use super::prediction::line;
use crate::{Gain, Gains, Lengths, Spread};

pub(crate) fn spread(spread: &Spread) -> String {
    let [p5, median, p95] = [spread.p5_ms, spread.median_ms, spread.p95_ms].map(figure);
    let mut over = format!("over {}", count(spread.steps as u64, "step"));
    if spread.jitter > 0.0 {
        over += &format!(" with a jitter of {}", percent(spread.jitter));
    }
    if spread.replicas > 1 {
        over += &format!(", each as slow as the slowest of {} replicas", spread.replicas);
    }
    line("spread", &format!("median {median} ms, 95th percentile {p95} ms, 5th percentile {p5} ms"))
        + &line("", &over)
}

pub(crate) fn lengths(lengths: &Lengths) -> String {
    let how = match lengths.packing {
        Packing::Pad => "each padded to a whole sequence",
        Packing::Longest => "padded to the longest of their micro-batch",
        Packing::Unpadded => "joined without padding",
        Packing::Pack => "packed whole into sequences",
        Packing::Concatenate => "joined and cut into sequences",
        Packing::Budget => "dealt out by a budget of tokens",
    };
    let mut text = line("samples", &format!("{}, {how} (--packing {})", lengths.samples, lengths.packing));
    let [fewest, most] = lengths.microbatches;
    let facts = [
        (lengths.padding >= 0.0005)
            .then(|| format!("{} of the tokens are padding", percent(lengths.padding))),
        (lengths.truncated > 0)
            .then(|| format!("{} cut short at --seq", count(lengths.truncated as u64, "sample"))),
        (fewest < most).then(|| format!("{fewest} to {most} micro-batches")),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    text.extend((!facts.is_empty()).then(|| line("", &facts.join(", "))));
    text + &line("shown", "the slowest replica of the median step; the memory is that of the worst step")
}

pub(crate) fn gains(gains: &Gains) -> String {
    let words = |gain: &Gain| {
        let order = gain.order.map(|order| format!(" with {order}")).unwrap_or_default();
        let memory = match gain.activations - 1.0 {
            more @ 0.005.. => format!(", and hold {} more activations", percent(more)),
            less @ ..=-0.005 => format!(", and hold {} fewer activations", percent(-less)),
            _ => String::new(),
        };
        (gain.gain >= 0.0005).then(|| format!("would save {} of the step{order}{memory}", percent(gain.gain)))
    };
    [("balancing", Some(&gains.balanced)), ("reordering", gains.reordered.as_ref())]
        .map(|(label, gain)| line(label, &gain.and_then(words).unwrap_or("would save nothing".to_owned())))
        .concat()
}
