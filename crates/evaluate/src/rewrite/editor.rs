//! Makes a list of edits one by one, and holds the outcome against what was promised.

use std::cell::OnceCell;
use std::rc::Rc;

use pipeplan_diagnostics::{Obstacle, Rewrite, Role, Severity, Value};
use pipeplan_frameworks::{Documents, apply_rules};
use pipeplan_job::{Edit, Finding, Key};
use pipeplan_syntax::Files;

use super::draft::Draft;
use super::effects::{differences, is_same_job};
use super::places::{for_gpus, in_files, name};
use super::read::{Read, Rereader};

/// Edits the files of one job.
pub struct Editor<'d> {
    docs: &'d Documents,
    /// None for a job that is in no file.
    rereader: Option<Rereader<'d>>,
    unedited: OnceCell<Result<(Files, Rc<Read>), Obstacle>>,
    /// The errors of each of the script's jobs, before any edit.
    errors: OnceCell<Result<Vec<Vec<Finding>>, Obstacle>>,
}

/// The outcome of a list of edits.
#[derive(Default)]
pub struct Rewritten {
    /// The edits of text.
    pub rewrite: Rewrite,
    /// The job as it was read from the edited text, with the edits that no text could take. None if none could.
    pub docs: Option<Documents>,
}

impl<'d> Editor<'d> {
    /// An editor that has read nothing yet.
    pub fn new(docs: &'d Documents) -> Self {
        let rereader = docs.inputs.as_deref().filter(|inputs| !inputs.files.is_empty()).map(Rereader::new);
        Self { docs, rereader, unedited: OnceCell::new(), errors: OnceCell::new() }
    }

    /// Makes the edits in a copy of the files. Nothing is written.
    pub fn rewrite(&self, edits: &[Edit]) -> Rewritten {
        let Some(rereader) = &self.rereader else { return Rewritten::default() };
        let gpus = edits.iter().find(|edit| edit.role.is_own() && edit.key == Key::Gpus.name());
        let wanted =
            gpus.and_then(|edit| edit.value.as_ref()?.to::<u64>()).filter(|_| self.docs.has_native());
        let outcome = match wanted.and_then(|wanted| Some((wanted, for_gpus(self.docs, wanted)?.1))) {
            Some((wanted, resizing)) => self.resize(rereader, edits, wanted, resizing),
            None => self.make(rereader, edits, edits),
        };
        outcome.unwrap_or_else(|obstacle| Rewritten { rewrite: Rewrite::blocked(obstacle), docs: None })
    }

    /// The same where the files give the GPU count, which is to be `wanted`.
    fn resize(
        &self,
        rereader: &Rereader<'_>,
        edits: &[Edit],
        wanted: u64,
        resizing: Option<Vec<Edit>>,
    ) -> Result<Rewritten, Obstacle> {
        if let Some(resizing) = resizing {
            let is_needed =
                |edit: &&Edit| edit.key != Key::Gpus.name() || self.docs.stated(Key::Gpus).is_some();
            let all: Vec<_> = resizing.iter().chain(edits.iter().filter(is_needed)).cloned().collect();
            let faults = |docs: &Documents| {
                docs.launcher_findings()
                    .iter()
                    .filter(|finding| finding.severity <= Severity::Warning)
                    .count()
            };
            let starts_them = |docs: &Documents| {
                for_gpus(docs, wanted).is_some_and(|(now, _)| now == wanted)
                    && faults(docs) <= faults(self.docs)
            };
            let outcome = self.make(rereader, &all, edits);
            if resizing.is_empty()
                || outcome.as_ref().is_ok_and(|made| made.docs.as_ref().is_some_and(starts_them))
            {
                return outcome;
            }
        }
        let mut outcome = self.make(rereader, edits, edits)?;
        outcome.rewrite.block(Obstacle::Gpus(wanted));
        Ok(outcome)
    }

    /// Makes `edits`, which must give the job that the `promised` ones do.
    fn make(
        &self,
        rereader: &Rereader<'_>,
        edits: &[Edit],
        promised: &[Edit],
    ) -> Result<Rewritten, Obstacle> {
        let (mut placed, mut left) = (vec![], vec![]);
        for edit in edits {
            let held = self.docs.entry(edit.role, &edit.key).map(|entry| entry.value.to_string());
            match in_files(self.docs, edit) {
                Some(edit) => placed.push(edit),
                None if held == edit.value.as_ref().map(Value::to_string) => {}
                None => left.push(edit.clone()),
            }
        }
        let not_in_a_file = left.first().map(|edit| Obstacle::NotInAFile(name(edit)));
        if placed.is_empty() {
            return not_in_a_file.map_or(Ok(Rewritten::default()), Err);
        }
        // A new key can then take the place of one that goes.
        placed.sort_by_key(|edit| edit.value.is_none());
        let (files, unedited) = self.unedited(rereader)?;
        let (mut draft, mut done) = (Draft::new(rereader, files.clone(), unedited.clone()), vec![]);
        for edit in &placed {
            if draft.make(edit, &done, &placed)? { &mut done } else { &mut left }.push(edit.clone());
        }
        let docs = self.as_asked(&draft.read.docs, &unedited.docs, &done).edited(&left);
        let gpus =
            |docs: &Documents| docs.entry(Role::Implied, Key::Gpus.name()).map(|entry| entry.value.clone());
        // Only the launchers' own reading can tell what follows from an edit of their counts.
        let is_foreseen =
            gpus(&docs) == gpus(self.docs) || promised.iter().any(|edit| edit.key == Key::Gpus.name());
        let jobs =
            [&docs, &self.docs.edited(promised)].map(|docs| apply_rules(docs).ok().map(|review| review.job));
        if is_foreseen && !matches!(&jobs, [Some(read), Some(promised)] if is_same_job(read, promised)) {
            return Err(Obstacle::AnotherJob);
        }
        let only_flags = draft.obstacle.is_none() && left.iter().all(|edit| edit.role == Role::Flags);
        draft.obstacle = draft.obstacle.take().or(not_in_a_file.clone().filter(|_| !only_flags));
        if draft.obstacle.is_none() {
            draft.obstacle = self.spares_other_jobs(rereader, files, &draft.files).err();
        }
        let mut rewrite = draft.finish();
        if let Some(obstacle) = not_in_a_file.filter(|_| only_flags) {
            rewrite.need_flags(obstacle);
        }
        Ok(Rewritten { rewrite, docs: Some(docs) })
    }

    fn unedited(&self, rereader: &Rereader<'_>) -> Result<&(Files, Rc<Read>), Obstacle> {
        let read = || {
            let files = rereader.inputs.storage.as_read();
            let read = rereader.read(&files)?.ok_or(Obstacle::AnotherJob)?;
            Ok((files, Rc::new(read)))
        };
        self.unedited.get_or_init(read).as_ref().map_err(Obstacle::clone)
    }

    /// A job that was read again, with what its verb and its traces had added to it.
    fn as_asked(&self, read: &Documents, unedited: &Documents, done: &[Edit]) -> Documents {
        let own = [Role::Flags, Role::Scenario, Role::Implied].into_iter();
        let mut added: Vec<_> = own.flat_map(|role| differences(unedited, self.docs, role)).collect();
        added.retain(|edit| done.iter().all(|made| (made.role, &made.key) != (edit.role, &edit.key)));
        let mut docs = read.edited(&added);
        (docs.given, docs.measured) = (self.docs.given.clone(), self.docs.measured.clone());
        docs.optimizing = self.docs.optimizing;
        docs
    }

    /// The jobs of one script share their text, so an edit for one may raise an error in another.
    fn spares_other_jobs(
        &self,
        rereader: &Rereader<'_>,
        unedited: &Files,
        edited: &Files,
    ) -> Result<(), Obstacle> {
        let Some(launch) = self.docs.launch.as_ref().filter(|launch| launch.count > 1) else { return Ok(()) };
        let before = self.errors.get_or_init(|| rereader.errors(unedited, launch.count));
        let jobs = (1..).zip(
            before.as_ref().map_err(Obstacle::clone)?.iter().zip(rereader.errors(edited, launch.count)?),
        );
        let is_new = |error: &Finding, before: &[Finding]| before.iter().all(|held| held.rule != error.rule);
        let mut others = jobs.filter(|(number, _)| *number != launch.number);
        let broken = others.find(|(_, (before, after))| after.iter().any(|error| is_new(error, before)));
        broken.map_or(Ok(()), |(number, _)| Err(Obstacle::OtherJob(number)))
    }
}
