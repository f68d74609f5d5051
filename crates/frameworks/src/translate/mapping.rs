//! One front end on one engine. The engine's rules run once, on the translated settings.

use pipeplan_diagnostics::{Refusal, Role, Severity, Value};
use pipeplan_job::{Change, Edit, Job, Key, Provenance, Setting, Version};

use super::backend::Backend;
use super::backward::map_edits;
use super::forward::Translation;
use super::notes::note_packing;
use super::settings::{Settings, Spelling};
use super::table::{Target, cases};
use crate::documents::{CONFIG, Invocation};
use crate::effects::affects;
use crate::requirements::Requirements;
use crate::review::BAD_VALUE;
use crate::{Documents, Freedom, Grid, Review};

/// The longest chain of values that depend on each other: pp, the micro-batch, and the number of micro-batches.
const MOST_CORRECTIONS: usize = 3;

pub(crate) struct Mapping {
    pub(crate) backend: &'static Backend,
    /// The release of the engine that the front end comes with, if that is not the newest.
    pub(crate) release: Option<Version>,
    pub(crate) invocation: Invocation,
    pub(crate) spelling: Spelling,
    /// The keys that may name the model, of which the first that is set counts.
    pub(crate) model: &'static [&'static str],
    /// Works out what no row can say.
    pub(crate) derive: fn(&mut Translation<'_>),
    /// Its own rules, over its keys, the job's settings and the figures that `derive` defines.
    pub(crate) requirements: &'static [&'static Requirements],
    /// Those of its rules that no table can say.
    pub(crate) check: fn(&mut Review<'_>, &Settings<'_>),
    /// Narrows what the engine would let a plan change.
    pub(crate) freedom: fn(Freedom) -> Freedom,
}

impl Mapping {
    /// One with no key and no rule of its own.
    pub(crate) const fn on(backend: &'static Backend) -> Self {
        Self {
            backend,
            release: None,
            invocation: Invocation::AsLibrary,
            spelling: Spelling { tables: &[], destinations: &[CONFIG, Role::Args], separator: "_" },
            model: &[],
            derive: |_| {},
            requirements: &[],
            check: |_, _| {},
            freedom: |freedom| freedom,
        }
    }

    fn translation<'d>(&'static self, docs: &'d Documents) -> Result<Translation<'d>, Refusal> {
        let release = docs.target.map(|target| target.release()).unwrap_or_default();
        let mut translation = Translation::of(Settings::of(docs, &self.spelling)?, self.backend, release);
        (self.derive)(&mut translation);
        Ok(translation)
    }

    fn translate<'d>(&'static self, docs: &'d Documents) -> Result<(Translation<'d>, Documents), Refusal> {
        let translation = self.translation(docs)?;
        let mut translated = translation.documents();
        (translated.front_end, translated.invocation) = (None, self.invocation);
        Ok((translation, translated))
    }

    /// The engine's review of the translated documents, which starts from pipeplan's own settings.
    fn judge<'t>(&self, translation: &Translation<'_>, docs: &'t Documents) -> Result<Review<'t>, Refusal> {
        let mut review = Review::begin(docs)?;
        review.findings.clear();
        fill_own(&mut review, translation);
        self.backend.engine.review(&mut review)?;
        Ok(review)
    }

    /// Asks the engine about a job as it sees it.
    fn ask<T>(
        &'static self,
        docs: &Documents,
        question: impl FnOnce(&Translation<'_>, &Review<'_>) -> T,
    ) -> Option<T> {
        let (translation, translated) = self.translate(docs).ok()?;
        let mut review = self.judge(&translation, &translated).ok()?;
        crate::rules::layout::derive(&mut review.job);
        Some(question(&translation, &review))
    }
}

/// Gives the job those of pipeplan's settings that the engine has no key for.
fn fill_own(review: &mut Review<'_>, translation: &Translation<'_>) {
    for item in &translation.items {
        let Target::Own(key) = item.target else { continue };
        let known =
            item.setting.clone().and_then(|found| found.value.missing().cloned().map_or(Ok(found), Err));
        let known = match known {
            _ if review.docs.stated(key).is_some() => continue,
            Err(missing) if missing.is_after_error() => Err(missing),
            Err(missing) => Err(missing.supplied_by(key.flag())),
            Ok(found) => {
                key.domain().parse(&found.value).map(|value| found.with(value)).map_err(|complaint| {
                    let message = format!("{} {complaint}", found.origin.name());
                    if review.findings.iter().all(|finding| finding.message != message) {
                        review.report(&BAD_VALUE, Severity::Error, message).at(&found.origin, "");
                    }
                    pipeplan_diagnostics::Missing::after_error()
                })
            }
        };
        review.job.field_mut(key).set_value(known);
    }
}

/// Lists those of the front end's keys whose effect goes beyond what they set.
fn account(review: &mut Review<'_>, translation: &Translation<'_>) {
    let settings = &translation.settings;
    for name in settings.names() {
        let Ok(Setting { value, origin }) = settings.raw(&name) else { continue };
        if matches!(value, Value::Null | Value::Table) || translation.field(&name, &value).is_some() {
            continue;
        }
        let found = match settings.row(&name) {
            Some((section, row)) if !row.effect.is_empty() || !row.is_passed_on => {
                let mut outcomes =
                    cases(row.effect).filter(|(tests, _)| settings.holds(section, &name, tests) != Ok(false));
                outcomes.next().and_then(|(_, outcome)| affects(&name, Some(outcome)))
            }
            // Bases spell out many a feature only to leave it off.
            _ if settings.is(&name, "off") => None,
            row => affects(&name[row.map_or(0, |(section, _)| section.len())..], None),
        };
        found.into_iter().for_each(|affects| review.not_modelled(&origin, affects));
    }
}

impl Mapping {
    pub(super) fn review(&'static self, review: &mut Review<'_>) -> Result<(), Refusal> {
        if !review.docs.has_native() {
            return self.backend.engine.review(review);
        }
        let (translation, translated) = self.translate(review.docs)?;
        let mut inner = self.judge(&translation, &translated)?;
        crate::rules::layout::derive(&mut inner.job);
        self.backend.engine.account(&mut inner);
        translation.respell_job(&mut inner.job);
        inner.findings.iter_mut().for_each(|finding| translation.respell_finding(finding));
        fill_own(&mut inner, &translation);
        if let Some(batch) =
            translation.written_batch.clone().filter(|_| review.docs.stated(Key::GlobalBatch).is_none())
        {
            inner.job.global_batch.set(&batch.and_then(|batch| batch.to()));
        }
        inner.skipped.iter_mut().for_each(|skipped| skipped.needs = translation.respelled(&skipped.needs));
        inner
            .unmodelled
            .iter_mut()
            .for_each(|listed| listed.setting = translation.respelled(&listed.setting));
        (review.job, review.checked, review.skipped, review.unmodelled) =
            (inner.job, inner.checked, inner.skipped, inner.unmodelled);
        review.findings.extend(inner.findings);

        let (settings, first) = (&translation.settings, review.findings.len());
        review.require(
            self.requirements,
            review.docs.named_target().map(|target| target.release()).unwrap_or_default(),
            settings,
        );
        (self.check)(review, settings);
        for finding in &mut review.findings[first..] {
            map_edits(finding, |edit| {
                translation
                    .own_edits(edit)
                    .or_else(|| (edit.role != Role::Implied).then(|| vec![edit.clone()]))
            });
        }
        if translation.is_packed {
            note_packing(review);
        }
        account(review, &translation);
        Ok(())
    }

    pub(super) fn spell_each(
        &'static self,
        review: &Review<'_>,
        settings: &[(Key, &Value)],
        all: &[Change],
    ) -> Vec<Option<Vec<Edit>>> {
        let each = |translation: &Translation<'_>, inner: &Review<'_>| {
            settings
                .iter()
                .map(|&(key, value)| Some(self.spell(translation, inner, key, value, all)))
                .collect()
        };
        if settings.is_empty() { vec![] } else { self.ask(review.docs, each).unwrap_or_default() }
    }

    fn spell(
        &self,
        translation: &Translation<'_>,
        inner: &Review<'_>,
        key: Key,
        value: &Value,
        all: &[Change],
    ) -> Vec<Edit> {
        let named =
            self.backend.framework.schedule_spelling(&value.to_string()).filter(|_| key == Key::Schedule);
        if let Some((_, name)) = translation.spelled.iter().find(|(spelled, _)| *spelled == key) {
            return Vec::from_iter(translation.settings.edit(name, Some(value.clone())));
        }
        let target = Target::Own(key);
        if key == Key::Dp && translation.item(&target).is_none() && translation.count(Key::Gpus).is_ok() {
            return vec![];
        }
        let is_own = translation.target(&target) == target
            || translation.item(&target).is_some_and(|item| item.inverse.is_some());
        let is_in_engines_file =
            inner.job.field(key).origin().is_some_and(|origin| translation.is_shared(origin.role));
        if let Some(edits) = translation
            .edits_for(&target, Some(&named.map_or(value.clone(), Value::from)))
            .filter(|_| is_own && !is_in_engines_file)
        {
            return edits;
        }
        // The budget of tokens decides their number.
        if translation.is_packed && [Key::Microbatches, Key::Accum].contains(&key) {
            return vec![];
        }
        let edits = self
            .backend
            .engine
            .spell(inner, key, value, all)
            .unwrap_or_else(|| at_origin(&inner.job, key, value));
        edits.iter().filter_map(|edit| translation.edits(edit)).flatten().collect()
    }

    /// The way back from a value that is worked out depends on other values, as a budget of tokens does on cp. So
    /// it is taken again in the edited job, until nothing changes.
    pub(super) fn corrections(&'static self, docs: &Documents, made: &[Edit], all: &[Change]) -> Vec<Edit> {
        let mut edits: Vec<Edit> = Vec::new();
        for _ in 0..MOST_CORRECTIONS {
            let edited = docs.edited(made.iter().chain(&edits));
            let Ok(translation) = self.translation(&edited) else { break };
            let further = all.iter().filter_map(|change| match change {
                Change::Set(key, value) if edited.stated(*key).is_none() => {
                    translation.correction(*key, value)
                }
                _ => None,
            });
            let count = edits.len();
            edits.extend(further);
            if edits.len() == count {
                break;
            }
        }
        edits
    }

    pub(super) fn freedom_of(&'static self, review: &Review<'_>) -> Freedom {
        (self.freedom)(
            self.ask(review.docs, |_, inner| self.backend.engine.freedom(inner))
                .unwrap_or(Freedom::DATA_PARALLEL),
        )
    }

    pub(super) fn companions(&'static self, review: &Review<'_>, grid: &Grid) -> Vec<Edit> {
        let edits = self.ask(review.docs, |translation, inner| {
            self.backend
                .engine
                .companions(inner, grid)
                .iter()
                .filter_map(|edit| translation.edits(edit))
                .flatten()
                .collect()
        });
        edits.unwrap_or_default()
    }
}

/// The edit of the key that a value came from. One that follows from others needs none.
fn at_origin(job: &Job, key: Key, value: &Value) -> Vec<Edit> {
    let origin = job.field(key).origin().filter(|origin| origin.provenance != Provenance::Derived);
    Vec::from_iter(origin.map(|origin| Edit::at(origin, value.clone())))
}
