//! Choosing between two paths, and following both when the condition is unknown.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::limits::{Result, STEP};
use crate::shell::Shell;
use crate::state::{State, Truth};
use crate::unknown::Unknown;

/// Where control goes after a command, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Continue(usize),
    Break(usize),
    Return,
    Exit,
}

impl Flow {
    fn distance(self) -> usize {
        match self {
            Self::Next => 0,
            Self::Continue(loops) => 2 * loops - 1,
            Self::Break(loops) => 2 * loops,
            Self::Return => usize::MAX - 1,
            Self::Exit => usize::MAX,
        }
    }

    /// The same jump, seen from outside the loop that it leaves.
    pub(crate) fn outside_loop(self) -> Self {
        match self {
            Self::Continue(1) | Self::Break(1) => Self::Next,
            Self::Continue(loops) => Self::Continue(loops - 1),
            Self::Break(loops) => Self::Break(loops - 1),
            other => other,
        }
    }
}

pub(crate) struct Jump {
    pub(crate) flow: Flow,
    pub(crate) state: State,
    pub(crate) cause: Arc<Unknown>,
}

impl Shell<'_> {
    /// Runs `side(true)` or `side(false)`, or both if the condition is unknown.
    pub(crate) fn branch(
        &mut self,
        condition: Truth,
        mut side: impl FnMut(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        let holds = match condition {
            Truth::Known(holds) => holds,
            Truth::Unknown(cause) => return self.fork(&cause, side),
        };
        let launches = self.evaluation.launches.len();
        let flow = side(self, holds)?;
        if flow != Flow::Exit || self.exits_count || self.evaluation.launches.len() > launches {
            return Ok(flow);
        }
        // A guard usually asks for arguments, variables or files that the real run will have.
        self.evaluation.failed_guards.extend(self.budget.at);
        side(self, !holds)
    }

    fn fork(
        &mut self,
        cause: &Arc<Unknown>,
        mut side: impl FnMut(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        self.budget.spend(self.state.weight())?;
        let before = self.state.clone();
        let outer = (self.condition.replace(cause.clone()), std::mem::replace(&mut self.exits_count, true));
        let mut far = side(self, true)?;
        let mut state = std::mem::replace(&mut self.state, before);
        let mut near = side(self, false)?;
        (self.condition, self.exits_count) = outer;
        if near.distance() >= far.distance() {
            std::mem::swap(&mut near, &mut far);
            std::mem::swap(&mut self.state, &mut state);
        }
        if near == far {
            self.merge(state, cause)?;
        } else {
            self.jumps.push(Jump { flow: far, state, cause: cause.clone() });
        }
        Ok(near)
    }

    /// Merges the jumps since `mark` that arrive here.
    pub(crate) fn land(&mut self, mark: usize, arrives: impl Fn(Flow) -> bool) -> Result<()> {
        self.budget.spend(self.jumps.len().saturating_sub(mark))?;
        for jump in self.jumps.split_off(mark.min(self.jumps.len())) {
            if arrives(jump.flow) {
                self.merge(jump.state, &jump.cause)?;
            } else {
                self.jumps.push(jump);
            }
        }
        Ok(())
    }

    /// Ends a function or sourced file whose body ended in `flow`.
    pub(crate) fn land_returns(&mut self, mark: usize, flow: Flow) -> Result<Flow> {
        let flow = self.resume(mark, flow, |flow| flow == Flow::Return);
        self.land(mark, |flow| flow == Flow::Return)?;
        Ok(if flow == Flow::Return { Flow::Next } else { flow })
    }

    /// If the current path jumps past a point where a waiting one arrives, the two change places.
    fn resume(&mut self, mark: usize, flow: Flow, arrives: impl Fn(Flow) -> bool) -> Flow {
        let waiting = self.jumps.iter_mut().skip(mark).find(|jump| arrives(jump.flow));
        match waiting {
            Some(jump) if flow.distance() > jump.flow.distance() => {
                std::mem::swap(&mut self.state, &mut jump.state);
                std::mem::replace(&mut jump.flow, flow)
            }
            _ => flow,
        }
    }

    /// Runs a loop: `enter` prepares a round and says whether it happens, and `body` runs it.
    pub(crate) fn repeat(
        &mut self,
        mut enter: impl FnMut(&mut Self) -> Result<Truth>,
        mut body: impl FnMut(&mut Self) -> Result<Flow>,
        ends_by_itself: bool,
    ) -> Result<Flow> {
        let (mark, launches) = (self.jumps.len(), self.evaluation.launches.len());
        let outer = std::mem::replace(&mut self.exits_count, true);
        let mut round = |shell: &mut Self| {
            let mark = shell.jumps.len();
            let flow = body(shell)?;
            let flow = shell.resume(mark, flow, |flow| flow == Flow::Continue(1));
            shell.land(mark, |flow| flow == Flow::Continue(1))?;
            Ok(if flow == Flow::Continue(1) { Flow::Next } else { flow })
        };
        let mut flow = Flow::Next;
        let mut rounds = 0;
        while flow == Flow::Next {
            self.budget.spend(STEP)?;
            // A loop that waits or restarts the job ends when the cluster says so.
            let waits = self.jumps.len() > mark || self.evaluation.launches.len() > launches;
            let cause = match enter(self)? {
                Truth::Known(false) => break,
                Truth::Unknown(cause) => cause,
                Truth::Known(true) if waits && rounds >= PATIENCE && !ends_by_itself => {
                    self.unevaluated(&crate::Text::plain("a loop without an end"))
                }
                Truth::Known(true) => {
                    (flow, rounds) = (round(self)?, rounds + 1);
                    continue;
                }
            };
            self.any_number_of_rounds(&cause, |shell| {
                let flow = round(shell)?;
                enter(shell).map(|_| flow)
            })?;
            break;
        }
        self.exits_count = outer;
        let flow = self.resume(mark, flow, |flow| flow == Flow::Break(1));
        self.land(mark, |flow| flow == Flow::Break(1))?;
        for jump in self.jumps.iter_mut().skip(mark) {
            jump.flow = jump.flow.outside_loop();
        }
        Ok(flow.outside_loop())
    }

    /// Repeats a round until it makes nothing more unknown.
    fn any_number_of_rounds(
        &mut self,
        cause: &Arc<Unknown>,
        mut round: impl FnMut(&mut Self) -> Result<Flow>,
    ) -> Result<()> {
        let outer = self.condition.replace(cause.clone());
        let mut changed = BTreeSet::new();
        loop {
            let (before, count) = (self.state.clone(), changed.len());
            let flow = round(self)?;
            if flow == Flow::Next {
                changed.extend(self.merge(before, cause)?);
            } else {
                let state = std::mem::replace(&mut self.state, before);
                self.jumps.push(Jump { flow, state, cause: cause.clone() });
            }
            if changed.len() == count {
                self.condition = outer;
                return Ok(());
            }
        }
    }
}

/// Rounds of a waiting loop that are followed one by one.
const PATIENCE: usize = 16;
