//! The user's files in memory, with the edits that have been made so far.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use pipeplan_diagnostics::{EditedFile, Obstacle, Rewrite, Source, TextEdit};
use pipeplan_job::Edit;
use pipeplan_syntax::edit::{Splices, place, shown};
use pipeplan_syntax::{Encoding, Files, MAX_FILE_BYTES, load};

use super::effects::{disturbs, holds};
use super::places::{obstacle, ways_to};
use super::read::{Read, Rereader};

pub(super) struct Draft<'r> {
    rereader: &'r Rereader<'r>,
    pub(super) files: Files,
    /// The job in them.
    pub(super) read: Rc<Read>,
    /// Each edited file, with the line that each of its lines had at first.
    edited: BTreeMap<PathBuf, (EditedFile, Vec<usize>)>,
    text_edits: Vec<TextEdit>,
    pub(super) obstacle: Option<Obstacle>,
}

/// One way to make an edit, in a file that is there to be read again.
struct Way {
    splices: Splices,
    /// The byte order mark, if the file has one.
    mark: &'static str,
    obstacle: Option<Obstacle>,
}

impl<'r> Draft<'r> {
    pub(super) fn new(rereader: &'r Rereader<'r>, files: Files, read: Rc<Read>) -> Self {
        Self { rereader, files, read, edited: BTreeMap::new(), text_edits: vec![], obstacle: None }
    }

    /// Makes the edit of this index, and says whether it could. Those before it are `done`, and must stay so. Those
    /// after it may change on the way, since each is still to be made.
    pub(super) fn make(&mut self, edit: &Edit, done: &[Edit], all: &[Edit]) -> Result<bool, Obstacle> {
        let entries = |read: &Read| {
            read.document(edit.role)
                .into_iter()
                .flat_map(|held| &held.entries)
                .filter(|entry| entry.key == edit.key)
                .count()
        };
        'entries: while !holds(&self.read, edit) {
            let input = obstacle(&self.read, edit);
            let ways = ways_to(&self.read, edit, all).into_iter().filter_map(|splices| self.way(splices));
            let mut ways: Vec<_> = ways.collect();
            ways.sort_by_key(|way| way.obstacle.is_some());
            for way in ways {
                let Some(text) = way.splices.applied() else { continue };
                let files = self.files.clone().with(way.splices.source.name(), format!("{}{text}", way.mark));
                let Some(read) = self.rereader.read(&files)? else { continue };
                // A flag that is given twice is removed twice.
                let is_nearer =
                    holds(&read, edit) || (edit.value.is_none() && entries(&read) < entries(&self.read));
                if is_nearer
                    && done.iter().all(|earlier| holds(&read, earlier))
                    && !disturbs(&self.read, &read, &way.splices, all)
                {
                    (self.files, self.read) = (files, Rc::new(read));
                    let shown = self.record(&edit.key, &way, text);
                    self.text_edits.extend(input.is_none().then_some(shown));
                    self.obstacle = self.obstacle.take().or(input).or(way.obstacle);
                    continue 'entries;
                }
            }
            self.obstacle = self.obstacle.take().or(input).or(Some(Obstacle::NoPlace(edit.key.clone())));
            return Ok(false);
        }
        Ok(true)
    }

    /// None for a text that is no file's, such as one that the script has yet to write.
    fn way(&self, splices: Splices) -> Option<Way> {
        let (name, path) = (splices.source.name().to_owned(), Path::new(splices.source.name()));
        let text =
            load(&self.files, path, MAX_FILE_BYTES).ok().filter(|text| text.source == splices.source)?;
        let obstacle = match text.encoding {
            Encoding::Utf16 | Encoding::Other => Some(Obstacle::Encoding(name)),
            _ => (!self.is_in_project(path)).then_some(Obstacle::Outside(name)),
        };
        let mark = if text.encoding == Encoding::Utf8WithMark { "\u{feff}" } else { "" };
        Some(Way { splices, mark, obstacle })
    }

    /// A script may source a file of the machine's, or name one of another project's.
    fn is_in_project(&self, path: &Path) -> bool {
        let named = self.rereader.inputs.files.iter().map(|file| self.files.identity(file));
        let folders = named.filter_map(|file| Some(file.parent()?.to_owned()));
        let path = self.files.identity(path);
        folders.chain([self.files.identity(Path::new("."))]).any(|folder| path.starts_with(folder))
    }

    fn record(&mut self, key: &str, Way { splices, mark, .. }: &Way, text: String) -> TextEdit {
        let (name, old) = (splices.source.name(), splices.source.text());
        let path = self.files.identity(Path::new(name));
        let (file, lines) = self.edited.entry(path.clone()).or_insert_with(|| {
            let before: Arc<str> = format!("{mark}{old}").into();
            let file = EditedFile { name: name.to_owned(), path, after: before.clone(), before };
            (file, (1..=old.split('\n').count()).collect())
        });
        let index = |at: usize| old[..at].matches('\n').count();
        let line = lines[index(place(splices))];
        for (bytes, new) in splices.in_order().into_iter().rev() {
            let (first, last) = (index(bytes.start), index(bytes.end));
            let is_whole_lines = old[..bytes.end].ends_with('\n');
            let kept = lines[if is_whole_lines { last } else { first }];
            lines.splice(first..=last, vec![kept; 1 + new.matches('\n').count()]);
        }
        file.after = format!("{mark}{text}").into();
        let (text, was) = shown(splices, &Source::new(name, text));
        TextEdit { key: key.to_owned(), file: name.to_owned(), line, text, was }
    }

    pub(super) fn finish(mut self) -> Rewrite {
        self.text_edits.sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
        let files =
            self.edited.into_values().map(|(file, _)| file).filter(|_| self.obstacle.is_none()).collect();
        Rewrite { text_edits: self.text_edits, obstacle: self.obstacle, files, beside_flags: vec![] }
    }
}
