//! What an action needs. Every dependency is defined here, for the graph and the executor alike.
//!
//! A micro-batch follows one [`Route`]: forwards up the stages, then backwards down them. Besides the leg
//! before its own, an action needs only what its rank did to the same stage and micro-batch, or a receive.

use crate::{Kind, Schedule, Stage};

/// The forwards and backwards that each micro-batch goes through, numbered from 0 as legs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    stages: u32,
    trains: bool,
}

impl Route {
    pub(crate) fn of(schedule: &Schedule) -> Self {
        Self { stages: schedule.stages(), trains: schedule.trains() }
    }

    pub(crate) fn len(self) -> u32 {
        if self.trains { 2 * self.stages } else { self.stages }
    }

    /// The leg that this kind of action runs on `stage`, if it is on the route.
    pub(crate) fn leg(self, stage: Stage, kind: Kind) -> Option<u32> {
        match kind {
            Kind::Forward => Some(stage.0),
            Kind::Backward | Kind::Input => Some(2 * self.stages - 1 - stage.0),
            _ => None,
        }
    }

    /// Whether a micro-batch whose next leg is `leg` has run its forward on `stage`, and not yet its backward.
    pub(crate) fn is_beyond(self, stage: Stage, leg: u32) -> bool {
        (stage.0 + 1..2 * self.stages - stage.0).contains(&leg)
    }

    /// The other stage whose result this kind of action needs on `stage`, with the kinds that may hand it
    /// over. Of those, the first that the schedule has does so.
    pub(crate) fn source(self, stage: Stage, kind: Kind) -> Option<(Stage, &'static [Kind])> {
        let before = self.leg(stage, kind)?.checked_sub(1)?;
        let source: (_, &[_]) = if before < self.stages {
            (Stage(before), &[Kind::SendForward, Kind::Forward])
        } else {
            (Stage(2 * self.stages - 1 - before), &[Kind::SendBackward, Kind::Backward, Kind::Input])
        };
        (source.0 != stage).then_some(source)
    }
}

/// The kinds that come before this one on the same stage, micro-batch and rank, wherever a schedule has them.
pub(crate) const fn own_inputs(kind: Kind) -> &'static [Kind] {
    match kind {
        Kind::Forward => &[Kind::RecvForward],
        Kind::Backward | Kind::Input => &[Kind::Forward, Kind::Recompute, Kind::RecvBackward],
        Kind::Weight => &[Kind::Input],
        Kind::Recompute | Kind::SendForward => &[Kind::Forward],
        Kind::SendBackward => &[Kind::Backward, Kind::Input],
        Kind::WaitSendForward => &[Kind::SendForward],
        Kind::WaitSendBackward => &[Kind::SendBackward],
        _ => &[],
    }
}

/// The send whose receive must have been posted before an action of this kind starts.
pub(crate) fn awaited_send(kind: Kind, sends: Sends) -> Option<Kind> {
    match kind {
        Kind::SendForward | Kind::SendBackward if sends == Sends::Blocking => Some(kind),
        Kind::WaitSendForward => Some(Kind::SendForward),
        Kind::WaitSendBackward => Some(Kind::SendBackward),
        _ => None,
    }
}

/// The other kinds that do some of the same work, and so never share a stage and micro-batch with this one.
pub(crate) const fn rivals(kind: Kind) -> &'static [Kind] {
    match kind {
        Kind::Backward => &[Kind::Input, Kind::Weight],
        Kind::Input | Kind::Weight => &[Kind::Backward],
        _ => &[],
    }
}

/// Whether a send waits for its receive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sends {
    /// The sender goes on at once.
    #[default]
    Buffered,
    /// The sender stands still until the receive is posted.
    Blocking,
}
