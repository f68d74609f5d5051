//! The front end that tables make: it knows its commands and files, and picks the mapping that a job is in.

use pipeplan_diagnostics::{Document, Refusal, Role, Value};
use pipeplan_job::{Change, Edit, Key, Version};
use pipeplan_syntax::{Text, nested};

use super::mapping::Mapping;
use super::settings::Settings;
use crate::documents::{FrontEndUse, Launch};
use crate::engine::Engine;
use crate::front_end::{FileKind, FrontEnd};
use crate::read::command::Command;
use crate::read::reading::Reading;
use crate::{Documents, Framework, Freedom, Grid, Pasted, Review, Target};

pub(crate) struct Translator {
    pub(crate) framework: &'static Framework,
    pub(crate) is_started_by: fn(&Command<'_>) -> bool,
    /// A file is its own if it has all keys of one of these lists.
    pub(crate) identifying_keys: &'static [&'static str],
    /// The key with which a file names those that it inherits from. Their keys count as its own.
    pub(crate) bases: Option<&'static str>,
    /// The flags whose value is its configuration. An empty one stands for a file that follows no flag.
    pub(crate) config_flags: &'static [&'static str],
    /// The first is that of a job which is given by pipeplan's flags alone.
    pub(crate) mappings: &'static [&'static Mapping],
    /// Makes the job's documents of its command and of these configurations, and picks the mapping.
    pub(crate) read: fn(&mut Reading<'_>, &[Text]) -> Result<&'static Mapping, Refusal>,
}

impl Translator {
    fn owns(&self, reading: &Reading<'_>, text: &Text) -> bool {
        let has_keys = |document: &Document, keys: &str| {
            keys.split(' ').all(|key| document.entries.iter().any(|entry| entry.key.replace('-', "_") == key))
        };
        let content = text.source.text().replace('-', "_");
        let is_mentioned = |key: &str| key.split('.').all(|part| content.contains(part));
        let mut likely =
            self.identifying_keys.iter().filter(|keys| keys.split(' ').all(is_mentioned)).peekable();
        let own = likely.peek().and_then(|_| nested::yaml(&text.source, Role::Implied).ok());
        let inherited = || reading.composed(text, self.bases, None).ok();
        // One that does not parse is refused when it is read, with the place.
        own.is_some_and(|own| likely.any(|keys| own.is_unreadable() || has_keys(&own, keys)))
            || (self.bases.is_some_and(is_mentioned)
                && inherited()
                    .is_some_and(|all| self.identifying_keys.iter().any(|keys| has_keys(&all, keys))))
    }

    fn mapping(&self, docs: &Documents) -> &'static Mapping {
        self.mappings[docs.front_end.as_ref().map_or(0, |front_end| front_end.mapping)]
    }
}

impl FrontEnd for Translator {
    fn framework(&self) -> &'static Framework {
        self.framework
    }

    fn engine(&'static self) -> &'static dyn Engine {
        self
    }

    fn judges(&self, docs: &Documents) -> bool {
        docs.named_target().is_some_and(|target| target.framework == self.framework)
    }

    fn is_started_by(&self, command: &Command<'_>) -> bool {
        (self.is_started_by)(command)
    }

    fn read(&self, reading: &mut Reading<'_>, text: &Text, kind: FileKind) -> Result<bool, Refusal> {
        let is_expected = self.judges(&reading.docs)
            && kind == FileKind::Yaml
            && !text.source.text().contains("distributed_type");
        let is_free = self.judges(&reading.docs) || reading.is_undecided();
        let is_own = matches!(kind, FileKind::Yaml | FileKind::Json)
            && is_free
            && (is_expected || self.owns(reading, text));
        if is_own {
            reading.decide(self.framework);
            reading.configurations.push(text.clone());
        }
        Ok(is_own)
    }

    /// A program of the user's own is this front end's if the file that it is given is.
    fn claim(&self, reading: &mut Reading<'_>) {
        let named = reading.is_undecided().then(|| reading.named_configurations(self.config_flags));
        if named.into_iter().flatten().flatten().flatten().any(|text| self.owns(reading, &text)) {
            reading.decide(self.framework);
        }
    }

    fn follow(&self, reading: &mut Reading<'_>) -> Result<(), Refusal> {
        let Some(mut target) = reading.docs.target else { return Ok(()) };
        target.version = target.version.or_else(|| reading.pinned_release(self.framework));
        reading.docs.front_end = Some(FrontEndUse { target, mapping: 0, section: String::new(), verb: None });
        let texts = reading.take_configurations(self.config_flags)?;
        let is_native = !texts.is_empty() || reading.docs.has_native();
        let mapping = if is_native { (self.read)(reading, &texts)? } else { self.mappings[0] };
        let index = self.mappings.iter().position(|&listed| std::ptr::eq(listed, mapping));
        target.version = target.version.or_else(|| reading.configured_release(self.framework));
        if let Some(front_end) = &mut reading.docs.front_end {
            (front_end.target, front_end.mapping) = (target, index.expect("it picks one of its own"));
        }
        reading.docs.target = Some(Target { framework: mapping.backend.framework, version: mapping.release });
        if is_native {
            // A whole configuration is a job, and asks as a script does whether its ranks and batches add up.
            reading.docs.launch.get_or_insert(Launch::new(1, 1, None, None));
            let settings = Settings::of(&reading.docs, &mapping.spelling)?;
            let mut names =
                mapping.model.iter().filter_map(|name| settings.get::<String>(name).optional().transpose());
            let model = names.next().or(mapping.model.first().map(|_| Err(Key::Model.missing())));
            model.map_or(Ok(()), |model| reading.named_model(model))?;
        }
        Ok(())
    }
}

impl Engine for Translator {
    fn review(&self, review: &mut Review<'_>) -> Result<(), Refusal> {
        self.mapping(review.docs).review(review)
    }

    fn account(&self, _review: &mut Review<'_>) {}

    fn spell_each(
        &self,
        review: &Review<'_>,
        settings: &[(Key, &Value)],
        all: &[Change],
    ) -> Vec<Option<Vec<Edit>>> {
        self.mapping(review.docs).spell_each(review, settings, all)
    }

    fn corrections(&self, review: &Review<'_>, edits: &[Edit], all: &[Change]) -> Vec<Edit> {
        self.mapping(review.docs).corrections(review.docs, edits, all)
    }

    fn freedom(&self, review: &Review<'_>) -> Freedom {
        self.mapping(review.docs).freedom_of(review)
    }

    fn companions(&self, review: &Review<'_>, grid: &Grid) -> Vec<Edit> {
        self.mapping(review.docs).companions(review, grid)
    }

    fn blank(&self, _release: Version) -> Vec<Document> {
        vec![Document::new(self.mappings[0].spelling.destinations[0], vec![])]
    }

    fn paste(&self, docs: &Documents, mut args: Vec<String>) -> Pasted {
        let overrides = docs.settings(crate::documents::OVERRIDES);
        args.extend(overrides.map(|entry| format!("{}={}", entry.key, entry.value.as_override())));
        Pasted {
            args,
            config: docs.document(crate::documents::CONFIG).map(pipeplan_syntax::compose::as_yaml),
            code: None,
        }
    }
}
