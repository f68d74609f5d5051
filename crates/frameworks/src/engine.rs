//! An engine owns rules and defaults. It judges a job's documents, and puts pipeplan's settings into their words.

use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key, Version};

use crate::effects::as_written;
use crate::{Documents, Freedom, Grid, Pasted, Review};

pub(crate) trait Engine: Sync {
    /// The release that a job's keys point to, where the user names none.
    fn infer_release(&self, _docs: &Documents) -> Option<Version> {
        None
    }

    /// The fork whose rules apply in place of a release's, as `NAME@VERSION`.
    fn variant(&self, _review: &Review<'_>) -> Option<String> {
        None
    }

    /// Applies its rules to its documents and fills the job. The schedule's limits are checked afterwards.
    /// A job may have none of its documents: then pipeplan's flags are all that is known.
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        crate::rules::check_neutral(review);
        Ok(())
    }

    /// Lists those of its settings that a prediction leaves out, once the job is filled.
    fn account(&self, review: &mut Review<'_>) {
        review.account_for(Role::Args, &[], as_written);
    }

    /// The edits that give one of pipeplan's settings a new value, as one of `all` the changes of a fix.
    /// With none, the key that the value came from is set, and a derived value is left to follow.
    fn spell(&self, _review: &Review<'_>, _key: Key, _value: &Value, _all: &[Change]) -> Option<Vec<Edit>> {
        None
    }

    /// The same for several settings, for an engine that has work to do before it can spell any.
    fn spell_each(
        &self,
        review: &Review<'_>,
        settings: &[(Key, &Value)],
        all: &[Change],
    ) -> Vec<Option<Vec<Edit>>> {
        settings.iter().map(|&(key, value)| self.spell(review, key, value, all)).collect()
    }

    /// The edits that these changes still need, after those that were spelled for each of them alone.
    fn corrections(&self, _review: &Review<'_>, _edits: &[Edit], _all: &[Change]) -> Vec<Edit> {
        vec![]
    }

    /// What a plan or a fix may change in this job.
    fn freedom(&self, _review: &Review<'_>) -> Freedom {
        Freedom::ALL
    }

    /// The documents of a job that has none yet, for a plan to write into. They state the defaults, so that pasting
    /// them replaces an older layout.
    fn blank(&self, _release: Version) -> Vec<Document> {
        vec![]
    }

    /// The settings that a planned layout needs beside its own, and the removal of those that cannot work with it.
    fn companions(&self, _review: &Review<'_>, _grid: &Grid) -> Vec<Edit> {
        vec![]
    }

    /// The edits that take a job whose batch grows straight to its full batch.
    fn at_full_batch(&self, _docs: &Documents) -> Vec<Edit> {
        vec![]
    }

    /// The text of documents that began [blank](Engine::blank), beside their arguments.
    fn paste(&self, _docs: &Documents, args: Vec<String>) -> Pasted {
        Pasted { args, ..Pasted::default() }
    }
}

/// The engine of a job that names no framework.
pub(crate) struct Neutral;

impl Engine for Neutral {
    fn account(&self, _review: &mut Review<'_>) {}
}
