//! How many stages and micro-batches a file means. Most of its cells decide, so that one wrong id is reported as
//! itself, and not as everything below it being missing.

use std::collections::BTreeMap;

use crate::rules::given::{ACTION_OUT_OF_RANGE, MISSING_ACTION};
use pipeplan_core::{Action, Cell, Kind, Position, Rank};
use pipeplan_diagnostics::Severity;
use pipeplan_job::Finding;

use crate::Sheet;

/// The ids that have at least half as many passes as the commonest, ascending.
fn usual_ids(rows: &[Vec<Cell>], id: impl Fn(Action) -> u32) -> Vec<u32> {
    let mut counts = BTreeMap::<u32, usize>::new();
    let passes = rows.iter().flatten().flat_map(|cell| cell.actions());
    for action in passes.filter(|action| action.kind == Kind::Forward || action.kind.is_backward()) {
        *counts.entry(id(action)).or_default() += 1;
    }
    let most = counts.values().copied().max().unwrap_or(0);
    counts.into_iter().filter(|&(_, count)| 2 * count >= most).map(|(id, _)| id).collect()
}

pub(super) fn microbatches(rows: &[Vec<Cell>]) -> u32 {
    usual_ids(rows, |action| action.microbatch.0).len().max(1) as u32
}

/// A gap in the stages' numbers: stages that no row holds, or a stray cell beyond the last.
pub(super) fn check_stages(rows: &[Vec<Cell>], sheet: &Sheet) -> Option<Finding> {
    let mut first_cells = BTreeMap::new();
    for (rank, row) in (0..).zip(rows) {
        for (index, action) in
            (0..).zip(row).flat_map(|(index, cell)| cell.actions().map(move |action| (index, action)))
        {
            first_cells.entry(action.stage.0).or_insert((Position { rank: Rank(rank), index }, action));
        }
    }
    let (absent, (stage, (at, action))) =
        (0..).zip(first_cells).find(|(expected, (stage, _))| expected != stage)?;
    let is_stray =
        absent > 0 && usual_ids(rows, |action| action.stage.0).last().is_none_or(|&last| last < stage);
    let mut finding = if is_stray {
        let message = format!("{action} names stage {stage}, but the last one is {}", absent - 1);
        Finding::new(&ACTION_OUT_OF_RANGE, Severity::Error, message)
    } else {
        let stages = if stage - absent == 1 {
            format!("stage {absent}")
        } else {
            format!("stages {absent} to {}", stage - 1)
        };
        Finding::new(&MISSING_ACTION, Severity::Error, format!("no row holds {stages}, which {action} needs"))
    };
    sheet.label(&mut finding, at, &format!("stage {stage}"));
    finding.note("stages are numbered from 0, without gaps");
    Some(finding)
}
