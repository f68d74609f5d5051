//! Which document of the user's an edit belongs in, and the ways to make it there.

use pipeplan_diagnostics::{Document, Obstacle, Role, Syntax};
use pipeplan_frameworks::{Documents, apply_rules, resized};
use pipeplan_job::{Edit, Key};
use pipeplan_syntax::edit::{Request, Splices, is_input, ways};
use pipeplan_syntax::toml_file;

use super::read::Read;

/// The same edit in the user's files. None for one that is on the command line, or that no file has a word for.
pub(super) fn in_files(docs: &Documents, edit: &Edit) -> Option<Edit> {
    let mut edit = edit.clone();
    match edit.role {
        Role::Flags if docs.has_native() || docs.entry(Role::Flags, &edit.key).is_some() => return None,
        Role::Flags => edit.role = Role::Scenario,
        Role::Implied => return None,
        // An engine that reads an option does not know which launcher has it.
        Role::Launcher => {
            let options = docs.launcher_options().filter(|options| options.get(&edit.key).is_none());
            let ending = format!(" {}", edit.key);
            let held = options
                .and_then(|options| options.entries.iter().rfind(|entry| entry.key.ends_with(&ending)));
            edit.key = held.map_or(edit.key, |entry| entry.key.clone());
            return docs.launch.is_some().then_some(edit);
        }
        _ => {}
    }
    let document = docs.document(edit.role)?;
    let span = document.get(&edit.key).map_or(document.span.as_ref(), |entry| entry.span.as_ref());
    span.is_none_or(|span| !span.source().is_command_line()).then_some(edit)
}

/// The GPU count that the files give of themselves, and the edits after which they give `wanted`.
pub(super) fn for_gpus(docs: &Documents, wanted: u64) -> Option<(u64, Option<Vec<Edit>>)> {
    let unstated =
        docs.edited(&[Role::Flags, Role::Scenario].map(|role| Edit::remove(role, Key::Gpus.name())));
    let job = apply_rules(&unstated).ok()?.job;
    let now = job.gpus.need().ok().filter(|gpus| gpus.origin.is_given())?;
    let edits = match now.origin.role {
        _ if now.value == wanted => Some(vec![]),
        Role::Args => Some(vec![Edit::at(&now.origin, wanted)]),
        _ => resized(docs, now.value, wanted, job.gpus_per_node.get()),
    };
    Some((now.value, edits))
}

/// The key as its user knows it.
pub(super) fn name(edit: &Edit) -> String {
    Key::named(&edit.key).filter(|_| edit.role == Role::Flags).map_or(edit.key.clone(), Key::flag)
}

/// Why no edit of this key may be written, whichever way it is made.
pub(super) fn obstacle(read: &Read, edit: &Edit) -> Option<Obstacle> {
    let entry = read.document(edit.role)?.get(&edit.key)?;
    let is_in_script = entry.span.as_ref().is_some_and(|span| is_script(read, span.source().name()));
    // A flag can go though its value is an input, unless the flag itself is one.
    let is_flag_written = entry.span.as_ref().is_some_and(|span| !span.text().starts_with('$'));
    let is_safe = edit.value.is_none() && (is_flag_written || edit.role == Role::Env);
    ((is_in_script || entry.assigned.is_some()) && is_input(entry) && !is_safe)
        .then(|| Obstacle::Input(edit.key.clone()))
}

fn is_script(read: &Read, name: &str) -> bool {
    read.script.iter().flat_map(|script| &script.sources).any(|source| source.name() == name)
}

/// The ways to make an edit, the best first.
pub(super) fn ways_to(read: &Read, edit: &Edit, all: &[Edit]) -> Vec<Splices> {
    let Some(document) = read.document(edit.role) else { return vec![] };
    let scenario = (edit.role == Role::Scenario).then(|| as_toml(document, &edit.key)).flatten();
    let (document, key) = scenario.as_ref().map_or((document, &edit.key), |(document, key)| (document, key));
    // Only a pair of edits is known to trade one key for another.
    let others: Vec<_> =
        all.iter().filter(|other| other.role == edit.role && other.key != edit.key).collect();
    let removed = others.first().filter(|other| others.len() == 1 && other.value.is_none());
    let mut ways = ways(&Request {
        document,
        key,
        value: edit.value.as_ref(),
        replaces: removed.map(|removed| removed.key.as_str()),
        command: read.docs.launch.as_ref().and_then(|launch| launch.span.as_ref()),
    });
    // A log repeats a job's arguments, and changing it would change nothing.
    let is_configuration = matches!(document.role, Role::File { syntax, .. } if ![Syntax::Python, Syntax::Overrides].contains(&syntax));
    ways.retain(|way| {
        is_configuration || way.source.name().ends_with(".py") || is_script(read, way.source.name())
    });
    ways
}

/// The scenario that has this setting, or else the last, with its tables. Also the setting's key there.
fn as_toml(scenarios: &Document, key: &str) -> Option<(Document, String)> {
    let source = scenarios.get(key).or(scenarios.entries.last())?.span.as_ref()?.source();
    let role = Role::File { title: "scenario", syntax: Syntax::Toml };
    Some((Document::new(role, toml_file::entries(source).ok()?), Key::named(key)?.scenario_path()))
}
