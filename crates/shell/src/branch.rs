//! Choosing between two paths, and following both when the condition is unknown.

use std::sync::Arc;

use crate::flow::{Flow, Jump};
use crate::limits::Result;
use crate::shell::{Context, Shell};
use crate::status::Truth;
use crate::unknown::Unknown;

impl Shell<'_> {
    /// Runs `side(true)` or `side(false)`, or both if the condition is unknown.
    pub(crate) fn branch(
        &mut self,
        condition: Truth,
        mut side: impl FnMut(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        match condition {
            Truth::Known(holds) => side(self, holds),
            Truth::Unknown(cause) => self.fork(&cause, &mut side),
        }
    }

    /// A branch of the script's own. One that exits for want of a value is a guard: it asks for an argument or a
    /// variable that the real run will have, so the other side is taken. `missing` is the count before the condition.
    pub(crate) fn guarded_branch(
        &mut self,
        condition: Truth,
        missing: usize,
        mut side: impl FnMut(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        let (Truth::Known(holds), false) = (&condition, self.context.exits_count) else {
            return self.branch(condition, side);
        };
        let before = (self.counts.missing_values > missing).then(|| self.saved()).transpose()?;
        let (launches, mark) = (self.evaluation.launches.len(), self.jumps.len());
        let flow = side(self, *holds)?;
        if flow != Flow::Exit || self.evaluation.launches.len() > launches {
            return Ok(flow);
        }
        self.evaluation.failed_guards.extend(self.budget.at);
        let Some(before) = before else { return Ok(flow) };
        self.jumps.truncate(mark);
        self.swap(before);
        side(self, !holds)
    }

    /// Runs something that may or may not happen.
    pub(crate) fn perhaps<T>(
        &mut self,
        cause: &Arc<Unknown>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (before, fault) = (self.saved()?, self.fault);
        let result = body(self)?;
        self.fault = fault;
        self.merge(*before, cause)?;
        Ok(result)
    }

    /// Makes unknown what a handler or function would change if it ran here. Its jobs are not counted.
    pub(crate) fn may_run(
        &mut self,
        cause: &Arc<Unknown>,
        body: &mut dyn FnMut(&mut Self) -> Result<Flow>,
    ) -> Result<()> {
        if self.context.is_trial {
            return Ok(());
        }
        let (status, at, launches) =
            (self.state.status.clone(), self.budget.at, self.evaluation.launches.len());
        let context =
            Context { is_trial: true, is_tested: true, loops: 0, can_return: false, ..self.context };
        self.fork(cause, &mut |shell, runs| match runs {
            true => shell.within(context, |shell| shell.nested(&mut *body)),
            false => Ok(Flow::Next),
        })?;
        self.evaluation.launches.truncate(launches);
        (self.state.status, self.budget.at) = (status, at);
        Ok(())
    }

    fn fork(
        &mut self,
        cause: &Arc<Unknown>,
        side: &mut dyn FnMut(&mut Self, bool) -> Result<Flow>,
    ) -> Result<Flow> {
        let before = self.saved()?;
        let outer = self.condition.replace(cause.clone());
        let context = Context { exits_count: true, ..self.context };
        let mut far = self.within(context, |shell| side(shell, true))?;
        let mut state = self.swap(before);
        let mut near = self.within(context, |shell| side(shell, false))?;
        self.condition = outer;
        if near.distance() >= far.distance() {
            std::mem::swap(&mut near, &mut far);
            state = self.swap(state);
        }
        self.jumps.push(Jump { flow: far, state, cause: cause.clone() });
        self.land(self.jumps.len() - 1, |far| far == near)?;
        Ok(near)
    }

    /// Merges the jumps since `mark` that arrive here.
    pub(crate) fn land(&mut self, mark: usize, arrives: impl Fn(Flow) -> bool) -> Result<()> {
        self.budget.spend(self.jumps.len().saturating_sub(mark))?;
        for jump in self.jumps.split_off(mark.min(self.jumps.len())) {
            if arrives(jump.flow) {
                self.merge(*jump.state, &jump.cause)?;
            } else {
                self.jumps.push(jump);
            }
        }
        Ok(())
    }

    /// Reaches the point where `target` leads, with a path that ended in `flow`, and says how to go on.
    pub(crate) fn arrive(&mut self, mark: usize, mut flow: Flow, target: Flow) -> Result<Flow> {
        let waiting = self.jumps.iter_mut().skip(mark).find(|jump| jump.flow == target);
        // If the current path jumps past this point and a waiting one arrives, the two change places.
        if let Some(jump) = waiting.filter(|_| flow.distance() > target.distance()) {
            std::mem::swap(&mut self.state, &mut jump.state);
            std::mem::swap(&mut flow, &mut jump.flow);
        }
        self.land(mark, |flow| flow == target)?;
        Ok(if flow == target { Flow::Next } else { flow })
    }
}
