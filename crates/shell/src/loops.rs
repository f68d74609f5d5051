//! Loops, also those whose number of rounds is unknown.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::flow::{Flow, Jump};
use crate::limits::{Result, STEP};
use crate::shell::{Context, Shell};
use crate::status::{Status, Truth};
use crate::syntax::List;
use crate::text::Text;
use crate::unknown::Unknown;

/// Rounds of a waiting loop that are followed one by one.
const PATIENCE: usize = 16;

/// Prepares a round and says whether it happens, or where a jump in the condition leads.
type Enter<'e, 'a> = &'e mut dyn FnMut(&mut Shell<'a>) -> Result<(Truth, Flow)>;

impl<'a> Shell<'a> {
    pub(crate) fn for_loop(
        &mut self,
        name: &Text,
        words: Option<&[Text]>,
        selects: bool,
        body: &List,
    ) -> Result<Flow> {
        let mut values = if words.is_some() { vec![] } else { self.state.arguments.to_vec() };
        for word in words.into_iter().flatten() {
            values.extend(self.expand_fields(word)?);
        }
        if selects {
            let choice = self.unsupported("select");
            self.forget("REPLY", &choice)?;
            values = vec![Text::unknown_words(choice)];
        }
        let variable = self.find(name.as_str());
        if let Some(cause) = &variable.opaque {
            values = vec![Text::unknown_words(cause.clone())];
        } else if variable.has('r') && !values.is_empty() {
            self.state.status = Status::Code(1);
            return Ok(Flow::Next);
        } else if variable.has('n') {
            // Each round would make it a reference to another variable.
            let cause = self.unsupported("declare -n");
            self.variable(name.as_str())?.forget(&cause);
        }
        let mut rest = values.as_slice();
        let mut enter = |shell: &mut Self| {
            let (value, happens) = match rest {
                [] => return Ok((Truth::Known(false), Flow::Next)),
                [next, ..] if next.is_uncounted() => {
                    (Text::hole(shell.unevaluated(next)), Truth::Unknown(shell.unevaluated(next)))
                }
                [next, later @ ..] => {
                    rest = later;
                    (next.clone(), Truth::Known(true))
                }
            };
            shell.set(name.as_str(), value).map(|()| (happens, Flow::Next))
        };
        self.repeat(&mut enter, body, true)
    }

    pub(crate) fn counting_loop(
        &mut self,
        [start, condition, update]: &[Text; 3],
        body: &List,
    ) -> Result<Flow> {
        let mut step = start;
        let mut enter = |shell: &mut Self| {
            shell.arithmetic_test(std::mem::replace(&mut step, update))?;
            let is_absent = condition.as_str().trim().is_empty();
            let holds = if is_absent { Truth::Known(true) } else { shell.arithmetic_test(condition)? };
            Ok((holds.and(Truth::Known(shell.fault.take().is_none())), Flow::Next))
        };
        self.repeat(&mut enter, body, false)
    }

    pub(crate) fn while_loop(&mut self, until: bool, condition: &List, body: &List) -> Result<Flow> {
        let mut enter = |shell: &mut Self| {
            let flow = shell.tested(|shell| shell.list(condition))?;
            let succeeded = shell.state.status.succeeded();
            Ok((if until { succeeded.not() } else { succeeded }, flow))
        };
        self.repeat(&mut enter, body, false)
    }

    fn repeat(&mut self, enter: Enter<'_, 'a>, body: &List, ends_by_itself: bool) -> Result<Flow> {
        let mark = self.jumps.len();
        let context = Context { loops: self.context.loops + 1, exits_count: true, ..self.context };
        let flow = self.within(context, |shell| shell.rounds(enter, body, ends_by_itself))?;
        let flow = self.arrive(mark, flow, Flow::Break(1))?;
        for jump in self.jumps.iter_mut().skip(mark) {
            jump.flow = jump.flow.outside_loop();
        }
        Ok(flow.outside_loop())
    }

    fn rounds(&mut self, enter: Enter<'_, 'a>, body: &List, ends_by_itself: bool) -> Result<Flow> {
        let (mark, launches, sleeps) = (self.jumps.len(), self.evaluation.launches.len(), self.counts.sleeps);
        let mut status = Status::default();
        for rounds in 0.. {
            self.budget.spend(STEP)?;
            // A loop that waits or restarts the job ends when the cluster says so.
            let waits = self.jumps.len() > mark
                || self.evaluation.launches.len() > launches
                || self.counts.sleeps > sleeps;
            let cause = match enter(self)? {
                (_, Flow::Continue(1)) => continue,
                (_, flow) if flow != Flow::Next => return Ok(flow),
                (Truth::Known(false), _) => break,
                (Truth::Unknown(cause), _) => cause,
                _ if waits && rounds >= PATIENCE && !ends_by_itself => {
                    self.unsupported("a loop without an end")
                }
                _ => match self.round(body)? {
                    Flow::Next => {
                        status = self.state.status.clone();
                        continue;
                    }
                    flow => return Ok(flow),
                },
            };
            self.any_number_of_rounds(&cause, enter, body)?;
            status = Status::Unknown(cause);
            break;
        }
        self.state.status = status;
        Ok(Flow::Next)
    }

    fn round(&mut self, body: &List) -> Result<Flow> {
        let mark = self.jumps.len();
        let flow = self.list(body)?;
        self.arrive(mark, flow, Flow::Continue(1))
    }

    /// Repeats a round until it makes nothing more unknown.
    fn any_number_of_rounds(
        &mut self,
        cause: &Arc<Unknown>,
        enter: Enter<'_, 'a>,
        body: &List,
    ) -> Result<()> {
        let outer = self.condition.replace(cause.clone());
        let mut changed = BTreeSet::new();
        loop {
            let (before, count) = (self.saved()?, changed.len());
            let flow = self.round(body)?;
            if flow == Flow::Next {
                enter(self)?;
                changed.extend(self.merge(*before, cause)?);
            } else {
                let state = self.swap(before);
                self.jumps.push(Jump { flow, state, cause: cause.clone() });
            }
            if changed.len() == count {
                self.condition = outer;
                return Ok(());
            }
        }
    }
}
