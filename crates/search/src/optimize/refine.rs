//! Steers the passes of the local search: descend, drift along plateaus, and kick when stuck.

use fastrand::Rng;

use super::model::{Model, Ticks};
use super::sweep::{Moves, TimedOrder};

/// Passes without progress before a kick.
const PATIENCE: u32 = 12;

/// The most that a kick may lengthen the schedule, in actions.
const HARDEST_KICK: f64 = 5.0;

/// Paths within this many actions of the longest may count as critical.
const NEARLY_CRITICAL: f64 = 5.0;

/// Improves `start` for up to `passes` passes, or until `enough` says so of the best length and the
/// work done. Returns the best order and the work.
pub(super) fn refine(
    model: &Model,
    start: TimedOrder,
    passes: u64,
    dice: &mut Rng,
    enough: impl Fn(Ticks, u64) -> bool,
) -> (TimedOrder, u64) {
    let action = model.period() as f64 / model.ops_of[0].len() as f64;
    let mut best = start.clone();
    let mut timed = start;
    let (mut work, mut stale) = (0, 0);
    for _ in 0..passes {
        if enough(best.length, work) {
            break;
        }
        let mut kick = 0.0;
        if stale == PATIENCE {
            stale = 0;
            if dice.bool() {
                timed.clone_from(&best);
            }
            if dice.bool() {
                kick = HARDEST_KICK * dice.f64() * dice.f64();
            }
        }
        let before = timed.length;
        work += timed.sweep(model, moves(before, action, kick, dice), dice);
        stale = if timed.length < before { 0 } else { stale + 1 };
        if timed.length <= best.length {
            best.clone_from(&timed);
        }
    }
    (best, work)
}

/// Each pass draws its own leanings. They hold for the whole pass, so it shifts a whole steady
/// state the same way, which independent moves would hardly ever do.
fn moves(length: Ticks, action: f64, kick: f64, dice: &mut Rng) -> Moves {
    let below = |actions: f64| length - 1 - (actions * action) as Ticks;
    let drift = 160.0 * dice.f64() * dice.f64();
    Moves {
        window: if dice.u8(..5) == 0 { 32 } else { dice.u8(3..10).into() },
        ceiling: below((dice.f64() - 0.5).max(0.0) - kick),
        floor: below(NEARLY_CRITICAL * dice.f64()),
        drift: [0; 3].map(|_| (dice.f64() * drift) as u8),
        fill: [0; 3].map(|_| dice.u8(..)),
    }
}
