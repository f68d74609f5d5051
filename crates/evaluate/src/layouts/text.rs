//! A planned layout as edits of the user's text.

use pipeplan_diagnostics::{Obstacle, Rewrite, Role};
use pipeplan_frameworks::{Documents, apply_rules, at_full_batch};
use pipeplan_job::{Edit, Key};

use crate::{Editor, Rewritten, differences, is_same_job};

/// The edits of a framework's documents that turn the job as `written` into the `planned` one.
pub fn native_changes(written: &Documents, planned: &Documents) -> Vec<Edit> {
    let roles = planned.documents().iter().map(|document| document.role).filter(|role| !role.is_own());
    roles.flat_map(|role| differences(written, planned, role)).collect()
}

/// Writes the `planned` layout into the files of the job that was `asked` about, and reads them again. `written` is
/// that job without what narrows the plan.
pub fn rewrite(asked: &Documents, written: &Documents, planned: &Documents) -> Rewrite {
    let is_native = written.has_native();
    if is_native != planned.has_native() || asked.inputs.as_ref().is_none_or(|inputs| inputs.files.is_empty())
    {
        return Rewrite::blocked(Obstacle::NotInAFile("the layout".to_owned()));
    }
    // What only narrowed the plan is no part of the job that will be run.
    let narrowing = if is_native { &[Role::Flags, Role::Scenario][..] } else { &[Role::Flags] };
    let changed = narrowing.iter().flat_map(|&role| differences(asked, planned, role));
    let base = asked.edited(&changed.map(|edit| Edit::remove(edit.role, edit.key)).collect::<Vec<_>>());
    let mut flags = differences(&base, planned, Role::Flags);
    let mut edits = native_changes(written, planned);
    if is_native {
        // Without a script, the variables that a layout needs are for its user to export.
        edits.retain(|edit| edit.role != Role::Env || written.document(Role::Env).is_some());
        flags.retain(|flag| flag.key != Key::Gpus.name());
        edits.extend(
            base.stated(Key::Gpus).map(|(role, gpus)| Edit::set(role, &gpus.key, gpus.value.clone())),
        );
    } else {
        edits = differences(&base, planned, Role::Scenario);
        edits.retain(|removal| planned.entry(Role::Flags, &removal.key).is_none());
        edits.append(&mut flags);
    }
    let Rewritten { mut rewrite, docs } = Editor::new(&base).rewrite(&edits);
    let after = docs.unwrap_or_else(|| base.edited(&edits));
    let is_planned = |docs: &Documents| {
        let grown = docs.edited(&at_full_batch(docs));
        let (Ok(read), Ok(planned)) = (apply_rules(&grown), apply_rules(planned)) else { return false };
        is_same_job(&read.job, &planned.job) && (read.passes() || !planned.passes())
    };
    if !is_planned(&after) {
        let needed = flags
            .first()
            .and_then(|flag| Key::named(&flag.key))
            .filter(|_| is_planned(&after.edited(&flags)));
        match needed {
            Some(key) => rewrite.need_flags(Obstacle::NotInAFile(key.flag())),
            None => rewrite = Rewrite::blocked(rewrite.obstacle.unwrap_or(Obstacle::AnotherJob)),
        }
    }
    rewrite
}
