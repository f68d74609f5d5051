//! Shifts the clocks of ranks whose times contradict the order of their actions, and leaves the others alone.

use std::collections::{BTreeMap, HashMap};

use super::passes::Sources;
use super::{Interval, Recording, RecordingError};
use pipeplan_core::{Cell, Position, Rank};

/// Over all transfers from one rank to another, the least time between two events, each by its own clock.
#[derive(Clone, Copy)]
struct Link {
    /// From the sender's start to the receiver's end, which is never negative on one clock.
    from_start: i128,
    /// From the sender's end to the receiver's end.
    from_end: i128,
    /// From the sender's end to where the receiver seems to have begun: the delay plus the skew.
    lead: i128,
}

impl Link {
    fn least(self, other: Self) -> Self {
        Self {
            from_start: self.from_start.min(other.from_start),
            from_end: self.from_end.min(other.from_end),
            lead: self.lead.min(other.lead),
        }
    }
}

/// The nanoseconds to add to each rank's clock. Rank 0's stays as it is.
pub(super) fn shifts(recording: &Recording, sources: &Sources) -> Result<Vec<i128>, RecordingError> {
    let links = links(recording, sources);
    let mut neighbours = vec![Vec::new(); recording.schedule.ranks() as usize];
    for &(from, to) in links.keys() {
        neighbours[from.index()].push(to);
        neighbours[to.index()].push(from);
    }
    let mut shifts = vec![None; neighbours.len()];
    let mut queue = std::collections::VecDeque::from([(Rank(0), Rank(0))]);
    while let Some((near, far)) = queue.pop_front() {
        if shifts[far.index()].is_none() {
            let skew = between(links.get(&(near, far)), links.get(&(far, near)), recording);
            let skew = skew.ok_or(RecordingError::Unrelated(near, far))?;
            shifts[far.index()] = Some(shifts[near.index()].unwrap_or(0) + skew);
            queue.extend(neighbours[far.index()].iter().map(|&next| (far, next)));
        }
    }
    Ok(shifts.into_iter().map(|shift| shift.unwrap_or(0)).collect())
}

/// The shift of the far rank's clock against the near one's, or `None` if no shift makes them agree.
fn between(out: Option<&Link>, back: Option<&Link>, recording: &Recording) -> Option<i128> {
    let margin = |link: &Link| match (recording.on_device, recording.late_ends) {
        // Kernels hold no wait, so a skew shows even if it is shorter than a pass.
        (true, _) => link.lead,
        (false, true) => link.from_start,
        (false, false) => link.from_end,
    };
    if out.into_iter().chain(back).all(|link| margin(link) >= 0) {
        return Some(0);
    }
    match (out, back) {
        // As in NTP, a transfer is taken to last as long in either direction.
        (Some(out), Some(back)) => {
            let (least, most) = (-out.from_start, back.from_start);
            (least <= most).then(|| ((back.lead - out.lead) / 2).clamp(least, most))
        }
        _ => out.map(|out| -out.lead).or(back.map(|back| back.lead)),
    }
}

fn links(recording: &Recording, sources: &Sources) -> BTreeMap<(Rank, Rank), Link> {
    let span = |step: &[Vec<Interval>], at: Position| step[at.rank.index()][at.index as usize];
    let work = |cell: Cell| (cell.first().stage, cell.first().kind, cell.actions().count());
    let mut shortest = HashMap::new();
    for (step, (at, cell)) in
        recording.steps.iter().flat_map(|step| sources.cells().map(move |cell| (step, cell)))
    {
        let length = span(step, at).end - span(step, at).start;
        shortest.entry(work(cell)).and_modify(|held: &mut i128| *held = length.min(*held)).or_insert(length);
    }
    let mut links = BTreeMap::<_, Link>::new();
    for (at, cell) in sources.cells() {
        let shortest = shortest[&work(cell)];
        for (step, source) in
            recording.steps.iter().flat_map(|step| sources.of_cell(at).map(move |source| (step, source)))
        {
            let (sender, end) = (span(step, source), span(step, at).end);
            // The first part of a pair does not wait for the input of the second.
            let begin = if matches!(cell, Cell::Single(_)) { end - shortest } else { end };
            let link =
                Link { from_start: end - sender.start, from_end: end - sender.end, lead: begin - sender.end };
            links.entry((source.rank, at.rank)).and_modify(|held| *held = held.least(link)).or_insert(link);
        }
    }
    links
}
