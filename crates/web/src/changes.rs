//! What a click on a fix or a plan does to the job. The edits are those that `--fix` and `--apply` write.

use std::any::Any;

use pipeplan_api::{Candidate, Comparison, Edit, EditedFile, Fix, Key, Plan, Report, Role};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::line;

/// `Changes` of `app/engine/protocol.ts`.
#[derive(Default, Serialize)]
pub(crate) struct Changes {
    files: Map<String, Value>,
    flags: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Vec<String>>,
}

/// For each fix of each finding that the answer shows; none where the change is left to the user.
pub(crate) fn of_fixes(report: &dyn Report) -> Vec<Vec<Option<Changes>>> {
    // A fix of one row is no fix of a comparison.
    let findings = if (report as &dyn Any).is::<Comparison>() { vec![] } else { report.findings() };
    findings.iter().map(|finding| finding.fixes.iter().map(of_fix).collect()).collect()
}

fn of_fix(fix: &Fix) -> Option<Changes> {
    if !fix.rewrite.files.is_empty() {
        return Some(Changes { files: texts(&fix.rewrite.files), ..Changes::default() });
    }
    let own = fix.edits.iter().filter(|edit| edit.role == Role::Flags);
    let flag = |edit: &Edit| {
        let name = Key::named(&edit.key)?.flag().trim_start_matches('-').to_owned();
        Some((name, edit.value.as_ref().map(ToString::to_string).into()))
    };
    let (flags, files): (Map<_, _>, _) =
        (own.map(flag).collect::<Option<_>>()?, texts(&fix.rewrite.beside_flags));
    (flags.len() == fix.edits.len() || !files.is_empty()).then_some(Changes { files, flags, args: None })
}

/// For each candidate, in the same way.
pub(crate) fn of_plans(report: &dyn Report) -> Vec<Option<Changes>> {
    let Some(plan) = (report as &dyn Any).downcast_ref::<Plan>() else { return vec![] };
    plan.candidates.iter().map(|candidate| of_plan(plan, candidate)).collect()
}

fn of_plan(plan: &Plan, Candidate { words, .. }: &Candidate) -> Option<Changes> {
    let flags = |words: &[String]| {
        line::split(&[&["simulate".to_owned()], words].concat())?["flags"].as_object().cloned()
    };
    let (rewrite, has_native_files) =
        (&words.rewrite, plan.current.is_some() || plan.current_failure.is_some());
    let (files, own, args) = match &rewrite.obstacle {
        None => (&rewrite.files, &[][..], None),
        Some(_) if !words.changes.is_empty() && rewrite.beside_flags.is_empty() => return None,
        Some(_) if has_native_files => (&rewrite.beside_flags, &words.flags[..], None),
        // A new file has to be merged into the user's own.
        Some(_) if words.config.is_some() || words.code.is_some() => return None,
        Some(_) if plan.framework.is_none() => (&rewrite.files, &words.args[..], None),
        Some(_) => (&rewrite.files, &words.flags[..], Some(words.args.clone())),
    };
    Some(Changes { files: texts(files), flags: flags(own)?, args })
}

/// Each edited file's new text, under its name on the page.
fn texts(files: &[EditedFile]) -> Map<String, Value> {
    let name = |path: &std::path::Path| path.to_string_lossy().trim_start_matches('/').to_owned();
    files.iter().map(|file| (name(&file.path), (*file.after).into())).collect()
}
