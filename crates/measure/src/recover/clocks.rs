//! Shifts the clocks of ranks whose times contradict the order of their actions, and leaves the others alone.

use std::collections::{BTreeMap, HashMap, VecDeque};

use pipeplan_core::Cell;

use crate::dependencies::Dependencies;
use crate::recording::Span;

/// How closely a span fits its pass.
#[derive(Clone, Copy)]
pub(super) enum Fit {
    /// It starts when its input is there.
    Exact,
    /// It holds the wait for its input.
    EarlyStart,
    /// It holds the send of its result too.
    LateEnd,
}

/// Over all transfers from one rank to another, the least time between two events, each by its own clock.
#[derive(Clone, Copy)]
struct Link {
    /// From the sender's start to the receiver's end, which is never negative on one clock.
    from_start: i128,
    /// From the sender's end to the receiver's end.
    from_end: i128,
    /// From the sender's end to the receiver's start.
    to_start: i128,
    /// From the sender's end to where the receiver seems to have begun: the delay plus the skew.
    lead: i128,
}

impl Link {
    fn least(self, other: Self) -> Self {
        Self {
            from_start: self.from_start.min(other.from_start),
            from_end: self.from_end.min(other.from_end),
            to_start: self.to_start.min(other.to_start),
            lead: self.lead.min(other.lead),
        }
    }
}

/// The nanoseconds to add to each rank's clock in these steps, or two ranks that no shift reconciles.
/// Rank 0's clock stays as it is.
pub(super) fn shifts(
    dependencies: &Dependencies,
    ranks: usize,
    steps: &[Vec<Span>],
    fit: Fit,
) -> Result<Vec<i128>, [usize; 2]> {
    let links = links(dependencies, steps);
    let mut neighbours = vec![Vec::new(); ranks];
    for &(from, to) in links.keys() {
        neighbours[from].push(to);
        neighbours[to].push(from);
    }
    let mut shifts = vec![None; ranks];
    let mut queue = VecDeque::from([(0, 0)]);
    while let Some((near, far)) = queue.pop_front() {
        if shifts[far].is_none() {
            let skew = between(links.get(&(near, far)), links.get(&(far, near)), fit).ok_or([near, far])?;
            shifts[far] = Some(shifts[near].unwrap_or(0) + skew);
            queue.extend(neighbours[far].iter().map(|&next| (far, next)));
        }
    }
    Ok(shifts.into_iter().map(|shift| shift.unwrap_or(0)).collect())
}

/// The shift of the far rank's clock against the near one's, or `None` if no shift makes them agree.
fn between(out: Option<&Link>, back: Option<&Link>, fit: Fit) -> Option<i128> {
    let margin = |link: &Link| match fit {
        // Such spans hold no wait, so a skew shows even if it is shorter than a pass.
        Fit::Exact => link.lead,
        Fit::EarlyStart => link.from_end,
        Fit::LateEnd => link.from_start,
    };
    if out.into_iter().chain(back).all(|link| margin(link) >= 0) {
        return Some(0);
    }
    match (out, back) {
        // As in NTP, a transfer is taken to last as long in either direction.
        (Some(out), Some(back)) => {
            let (least, most) = (-out.from_start, back.from_start);
            // Where starts can be trusted they are the better witness, since passes differ in length.
            let by_starts = matches!(fit, Fit::Exact) && out.to_start + back.to_start >= 0;
            let difference = if by_starts { back.to_start - out.to_start } else { back.lead - out.lead };
            (least <= most).then(|| (difference / 2).clamp(least, most))
        }
        _ => out.map(|out| -out.lead).or(back.map(|back| back.lead)),
    }
}

fn links(dependencies: &Dependencies, steps: &[Vec<Span>]) -> BTreeMap<(usize, usize), Link> {
    let work = |cell: Cell| (cell.first().stage, cell.first().kind, cell.actions().count());
    let mut shortest = HashMap::new();
    for (span, &(_, cell)) in steps.iter().flat_map(|step| step.iter().zip(&dependencies.cells)) {
        let length = span.end - span.start;
        shortest.entry(work(cell)).and_modify(|held: &mut i128| *held = length.min(*held)).or_insert(length);
    }
    let mut links = BTreeMap::<_, Link>::new();
    for (number, &(_, cell)) in dependencies.cells.iter().enumerate() {
        let shortest = shortest[&work(cell)];
        for (step, source) in
            steps.iter().flat_map(|step| dependencies.sources(number).map(move |source| (step, source)))
        {
            let (sender, Span { start, end, .. }) = (step[source], step[number]);
            // The first part of a pair does not wait for the input of the second.
            let (start, begin) =
                if matches!(cell, Cell::Single(_)) { (start, end - shortest) } else { (end, end) };
            let link = Link {
                from_start: end - sender.start,
                from_end: end - sender.end,
                to_start: start - sender.end,
                lead: begin - sender.end,
            };
            let ranks = (dependencies.rank(source), dependencies.rank(number));
            links.entry(ranks).and_modify(|held| *held = held.least(link)).or_insert(link);
        }
    }
    links
}
