//! A simulated step as a table of actions with their times.

use pipeplan_core::Rank;
use pipeplan_diagnostics::Refusal;
use serde::Serialize;

use crate::Simulation;

/// One action on the time axis. The two parts of an overlapped pair have the same times.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// The rank that runs it.
    pub rank: u32,
    /// The action, such as `0F3`.
    pub action: String,
    /// Its stage.
    pub stage: u32,
    /// Its kind: `F`, `B`, `I`, `W` or `R`.
    pub kind: &'static str,
    /// Its micro-batch.
    pub microbatch: u32,
    /// When it starts.
    pub start_ms: f64,
    /// When it ends.
    pub end_ms: f64,
}

impl Simulation {
    /// The compute actions that ran, rank by rank. Empty if the job has no order, or is a row of a sweep.
    pub fn spans(&self) -> Result<Vec<Span>, Refusal> {
        let Some(run) = self.check.run.as_ref() else { return Ok(vec![]) };
        let timeline = run.timeline()?;
        let mut spans = vec![];
        for rank in 0..timeline.summary().ranks.len() as u32 {
            for span in timeline.spans(Rank(rank)) {
                spans.extend(span.cell.actions().filter(|action| action.kind.is_compute()).map(|action| {
                    Span {
                        rank,
                        action: action.to_string(),
                        stage: action.stage.0,
                        kind: action.kind.symbol(),
                        microbatch: action.microbatch.0,
                        start_ms: span.start.as_ms(),
                        end_ms: span.end.as_ms(),
                    }
                }));
            }
        }
        Ok(spans)
    }
}
