//! Which schedule a name means, and whether the framework has it.

use pipeplan_core::Builtin;
use pipeplan_diagnostics::words::{did_you_mean, list, nearest};
use pipeplan_diagnostics::{Missing, Refusal, Rule};
use pipeplan_job::{Edit, Known, Proposal, Searched, Setting};

use crate::{Framework, Review};

pub(super) static SCHEDULE_NAME: Rule = Rule::new("schedule-name");

/// The schedule of this name, or a refusal that offers the nearest.
pub fn find_schedule(name: &Setting<String>) -> Result<&'static Builtin, Refusal> {
    Builtin::find(&name.value).ok_or_else(|| {
        let searched = Searched::all().iter().map(|searched| searched.name);
        Refusal::new(format!("pipeplan has no schedule called `{}`", name.value))
            .at(&name.origin.span)
            .help(did_you_mean(&name.value, Builtin::all().iter().flat_map(Builtin::names).chain(searched)))
            .help("`pipeplan schedules` lists them".to_owned())
    })
}

/// A name from a framework's own files, which must be in its spelling and not in another that pipeplan knows.
pub(crate) fn check_spelling(
    review: &mut Review<'_>,
    framework: &Framework,
    name: Setting<String>,
    same: fn(&str, &str) -> bool,
) -> Known<String> {
    if framework.schedules.iter().any(|named| same(named.theirs, &name.value)) {
        return Ok(name);
    }
    check_name(review, framework, &name, None);
    Err(Missing::after_error())
}

pub(crate) fn check_name(
    review: &mut Review<'_>,
    framework: &Framework,
    name: &Setting<String>,
    found: Option<&Builtin>,
) {
    let release = review.release();
    let named_schedules = || framework.schedules.iter().filter(|named| named.since <= release);
    if found.is_some_and(|found| named_schedules().any(|named| named.ours == found.name)) {
        return;
    }
    let message = format!("{} has no schedule called `{}`", framework.title, name.value);
    let finding = review.error(&SCHEDULE_NAME, message);
    finding
        .at(&name.origin, "")
        .note(format!("it has {}", list(named_schedules().map(|named| named.theirs), "and")));
    if let Some(later) =
        framework.schedules.iter().find(|named| found.is_some_and(|found| found.name == named.ours))
    {
        finding.note(format!("{} arrives in {} {}", later.theirs, framework.title, later.since));
    }
    let meant = Builtin::find(&name.value).and_then(|meant| framework.schedule_spelling(meant.name));
    let near = meant.or(nearest(&name.value, named_schedules().map(|named| named.theirs)));
    let names = near.into_iter().chain(named_schedules().map(|named| named.theirs));
    finding.fix_first_of(names.map(|theirs| Proposal::new([Edit::at(&name.origin, theirs)], "")));
}
