//! GPipe as fairscale's `Pipe` runs it, and so fairseq.

use crate::{Action, Kind, MAX_ACTIONS, MicroBatch, Schedule, SizeError, Stage};

/// fairscale's order: every forward by clock cycle, then every backward in exactly the reverse order.
///
/// Partition `s` is stage `s` and lies on `devices[s]`. A device may appear more than once. The distinct
/// devices, ascending, are the ranks. With `trains` false there are only forwards, as in generation.
pub fn fairscale_gpipe(devices: &[u32], microbatches: u32, trains: bool) -> Result<Schedule, SizeError> {
    SizeError::check_stages(devices.len() as u64)?;
    let passes = if trains { 2 } else { 1 };
    SizeError::check_actions(passes * devices.len() as u64 * u64::from(microbatches), MAX_ACTIONS)?;
    let mut distinct = devices.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let stages = devices.len() as u32;
    let mut rows = vec![Vec::new(); distinct.len()];
    // At each tick, stage s works on micro-batch tick - s.
    for tick in 0..if stages == 0 { 0 } else { microbatches + stages - 1 } {
        for stage in (tick + 1).saturating_sub(microbatches)..stages.min(tick + 1) {
            let rank = distinct.partition_point(|&device| device < devices[stage as usize]);
            rows[rank].push(Action::new(Stage(stage), Kind::Forward, MicroBatch(tick - stage)));
        }
    }
    let rows = rows.iter().map(|forwards| {
        let backwards =
            forwards.iter().rev().filter(|_| trains).map(|action| action.with_kind(Kind::Backward));
        forwards.iter().copied().chain(backwards)
    });
    Schedule::new(rows, microbatches)
}
