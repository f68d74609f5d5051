//! `check --fix`: the first fix of each error, made in a copy of the user's files.

use pipeplan_diagnostics::{EditedFile, Refusal};
use pipeplan_frameworks::Inputs;
use pipeplan_job::Finding;

use crate::{Check, Fixed, check};

/// Each fix is followed by a whole check.
const MOST_FIXES: usize = 64;
/// So many times, a fix after which an error stays is taken back for the next.
const MOST_DEAD_ENDS: usize = 6;

/// Fixes a job's errors in turn, until it has none. The result holds the edited texts, and nothing is written. If an
/// error stays, it holds no edits and says why.
pub fn fix(inputs: &Inputs) -> Result<Fixed, Refusal> {
    let first = check(inputs)?;
    let mut inputs = inputs.clone();
    inputs.storage = first.sources.files.as_read();
    let shown = first.findings.iter().map(|finding| finding.message.clone()).collect();
    let mut search = Search { shown, fixed: vec![], dead_ends: vec![] };
    let Some(check) = search.follow(&inputs, first.clone()) else {
        let unfixed = search.dead_ends.into_iter().next();
        return Ok(Fixed { patch: first.sources.patch(vec![]), check: first, fixed: vec![], unfixed });
    };
    let mut files: Vec<EditedFile> = vec![];
    for file in search.fixed.iter().flat_map(|error| &error.fixes).flat_map(|fix| &fix.rewrite.files) {
        match files.iter_mut().find(|held| held.path == file.path) {
            Some(held) => held.after = file.after.clone(),
            None => files.push(file.clone()),
        }
    }
    Ok(Fixed { patch: first.sources.patch(files), check, fixed: search.fixed, unfixed: None })
}

struct Search {
    /// The messages of the unedited job, which its report has already.
    shown: Vec<String>,
    /// The errors that have been fixed so far, each with its one fix.
    fixed: Vec<Finding>,
    /// Why each way that was tried leads to no job without errors.
    dead_ends: Vec<String>,
}

impl Search {
    /// The verdict at the end of the first chain of fixes that leaves no error.
    fn follow(&mut self, inputs: &Inputs, now: Check) -> Option<Check> {
        let errors = || now.findings.iter().filter(|finding| finding.is_error());
        let Some(first) = errors().next() else { return Some(now) };
        let is_written = |error: &&Finding| error.fixes.iter().any(|fix| !fix.rewrite.files.is_empty());
        let Some(error) = errors().find(is_written).filter(|_| self.fixed.len() < MOST_FIXES) else {
            self.dead_ends.push(self.why_not(first));
            return None;
        };
        for fix in error.fixes.iter().filter(|fix| !fix.rewrite.files.is_empty()) {
            let mut edited = inputs.clone();
            for file in &fix.rewrite.files {
                edited.storage = edited.storage.with(&file.path, file.after.as_bytes());
            }
            let mut made = error.clone();
            made.fixes = vec![fix.clone()];
            self.fixed.push(made);
            let last = match check(&edited) {
                Ok(next) => self.follow(&edited, next),
                Err(refusal) => {
                    self.dead_ends.push(format!("after the fix for [{}], {}", error.rule, refusal.message));
                    None
                }
            };
            if last.is_some() {
                return last;
            }
            self.fixed.pop();
            if self.dead_ends.len() >= MOST_DEAD_ENDS {
                break;
            }
        }
        None
    }

    fn why_not(&self, error: &Finding) -> String {
        let obstacle = error.fixes.iter().find_map(|fix| fix.rewrite.obstacle.as_ref());
        let why = match obstacle {
            _ if self.fixed.len() == MOST_FIXES => format!("is left after the limit of {MOST_FIXES} fixes"),
            Some(obstacle) => format!("has no fix that pipeplan can write, as {obstacle}"),
            None => "has no fix that pipeplan can write".to_owned(),
        };
        match self.shown.contains(&error.message) {
            true => format!("[{}] {why}", error.rule),
            false => format!("after the other fixes, [{}] {why} ({})", error.rule, error.message),
        }
    }
}
