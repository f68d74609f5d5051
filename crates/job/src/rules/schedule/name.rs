//! Which schedule a name means, and whether the framework has it.

use pipeplan_core::Builtin;

use crate::frameworks::Dialect;
use crate::words::{did_you_mean, list, nearest};
use crate::{Edit, Gap, Proposal, Refusal, Review, Rule, Setting, Severity};

pub(super) static SCHEDULE_NAME: Rule = Rule {
    id: "schedule-name",
    summary: "The framework has the schedule.",
    why: "Each framework runs only the schedules that it implements. `pipeplan schedules` lists them.",
    example: "Megatron has no dualpipev; PyTorch has.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, get_schedule_class",
};

/// The schedule of this name, or a refusal that offers the nearest.
pub fn find_schedule(name: &Setting<String>) -> Result<&'static Builtin, Refusal> {
    Builtin::find(&name.value).ok_or_else(|| {
        let searched = crate::Searched::all().iter().map(|searched| searched.name);
        Refusal::new(format!("pipeplan has no schedule called `{}`", name.value))
            .at(&name.origin.span)
            .help(did_you_mean(&name.value, Builtin::all().iter().flat_map(Builtin::names).chain(searched)))
            .help("`pipeplan schedules` lists them".to_owned())
    })
}

/// A name from a framework's own files, which must be in its spelling and not in another that pipeplan knows.
pub(crate) fn check_spelling(
    review: &mut Review<'_>,
    dialect: &dyn Dialect,
    name: Setting<String>,
    same: fn(&str, &str) -> bool,
) -> crate::Known<String> {
    if dialect.schedules().iter().any(|offer| same(offer.theirs, &name.value)) {
        return Ok(name);
    }
    check_name(review, dialect, &name, None);
    Err(Gap::blocked())
}

pub(crate) fn check_name(
    review: &mut Review<'_>,
    dialect: &dyn Dialect,
    name: &Setting<String>,
    found: Option<&Builtin>,
) {
    let release = review.release();
    let offers = || dialect.schedules().iter().filter(|offer| offer.since <= release);
    if found.is_some_and(|found| offers().any(|offer| offer.ours == found.name)) {
        return;
    }
    let message = format!("{} has no schedule called `{}`", dialect.title(), name.value);
    let finding = review.report(&SCHEDULE_NAME, Severity::Error, message);
    finding.at(&name.origin, "").note(format!("it has {}", list(offers().map(|offer| offer.theirs), "and")));
    if let Some(later) =
        dialect.schedules().iter().find(|offer| found.is_some_and(|found| found.name == offer.ours))
    {
        finding.note(format!("{} arrives in {} {}", later.theirs, dialect.title(), later.since));
    }
    let meant = Builtin::find(&name.value).and_then(|meant| dialect.schedule_spelling(meant.name));
    let near = meant.or(nearest(&name.value, offers().map(|offer| offer.theirs)));
    let names = near.into_iter().chain(offers().map(|offer| offer.theirs));
    finding.fix_first_of(names.map(|theirs| Proposal::new([Edit::at(&name.origin, theirs)], "")));
}
