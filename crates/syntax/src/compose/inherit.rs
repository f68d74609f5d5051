//! YAML files that build on others.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Span, Value};

use crate::{Files, MAX_FILE_BYTES, Text, load, nested};

/// A file counts each time that it is inherited, so that bases which share bases cannot multiply without end.
const MOST_FILES: usize = 200;
const MOST_ENTRIES: usize = 20_000;

/// One of the parts that a file is merged from.
pub enum Layer {
    /// The file's own entries.
    Own,
    /// Another file.
    File {
        /// Where it is.
        path: PathBuf,
        /// The section that its entries go into; empty for the top.
        section: String,
        /// Where the heir names it.
        named_at: Option<Span>,
    },
    /// What a base that is not read stands for.
    Entries(Vec<Entry>),
}

/// Takes the list of bases out of a file that was just read, and gives its layers, the weakest first.
type Scheme<'s> = &'s dyn Fn(&mut Document, &Path) -> Result<Vec<Layer>, Refusal>;

/// A file with all that it inherits. Of two entries with one key, the later counts.
pub fn inherit(files: &Files, text: &Text, role: Role, scheme: Scheme<'_>) -> Result<Document, Refusal> {
    Inheritance { files, role, scheme, open: vec![], read: 0 }.file(text)
}

struct Inheritance<'i> {
    files: &'i Files,
    role: Role,
    scheme: Scheme<'i>,
    /// The files whose bases are being read, the first one first.
    open: Vec<PathBuf>,
    read: usize,
}

impl Inheritance<'_> {
    fn file(&mut self, text: &Text) -> Result<Document, Refusal> {
        let path = Path::new(text.source.name());
        let has_content = |line: &str| !matches!(line.trim_start().chars().next(), None | Some('#'));
        let mut own = match text.source.text().split(['\n', '\r']).any(has_content) {
            true => nested::well_formed(nested::yaml_with_items(&text.source, self.role)?)?,
            false => Document::new(self.role, vec![]),
        };
        text.place(&mut own);
        let layers = (self.scheme)(&mut own, path)?;
        let mut entries = std::mem::take(&mut own.entries);
        self.open.push(self.files.identity(path));
        for layer in layers {
            let over = match layer {
                Layer::Own => std::mem::take(&mut entries),
                Layer::Entries(entries) => entries,
                Layer::File { path: base, section, named_at } => {
                    nest(self.base(path, &base).map_err(|refusal| refusal.at(&named_at))?.entries, &section)
                }
            };
            merge(&mut own, over);
            if own.entries.len() > MOST_ENTRIES {
                let limit = format!("has more than the limit of {MOST_ENTRIES} keys with its bases");
                return Err(Refusal::new(format!("{} {limit}", path.display())));
            }
        }
        self.open.pop();
        Ok(own)
    }

    fn base(&mut self, heir: &Path, base: &Path) -> Result<Document, Refusal> {
        self.read += 1;
        let fault = match self.files.is_file(base) {
            false => "which is not here".to_owned(),
            true if self.open.contains(&self.files.identity(base)) => "which leads back to it".to_owned(),
            true if self.read > MOST_FILES => format!("which is past the limit of {MOST_FILES} bases"),
            true => return self.file(&load(self.files, base, MAX_FILE_BYTES)?),
        };
        Err(Refusal::new(format!("{} inherits from {}, {fault}", heir.display(), base.display())))
    }
}

/// Lays entries over a document. Sections merge, unless the later one says `_override_: true`, and any other value
/// replaces a whole section.
pub fn merge(document: &mut Document, over: Vec<Entry>) {
    let replaced = over.iter().filter_map(|entry| match entry.key.strip_suffix("._override_") {
        Some(section) => (entry.value == Value::Bool(true)).then_some(section),
        None => (entry.value != Value::Table).then_some(entry.key.as_str()),
    });
    let replaced: std::collections::HashSet<&str> = replaced.collect();
    document
        .entries
        .retain(|held| !held.key.match_indices('.').any(|(at, _)| replaced.contains(&held.key[..at])));
    document.entries.extend(over.into_iter().filter(|entry| !entry.key.ends_with("._override_")));
}

/// The same entries inside a section.
pub fn nest(mut entries: Vec<Entry>, section: &str) -> Vec<Entry> {
    if !section.is_empty() {
        entries.iter_mut().for_each(|entry| entry.key = format!("{section}.{}", entry.key));
    }
    entries
}

/// The layers of a file whose `key` has the path of a base, or a list of them, each relative to the file.
pub fn listed_bases(document: &mut Document, path: &Path, key: &str) -> Vec<Layer> {
    let list = document.get(key).cloned();
    document.remove(key);
    let bases = list.iter().flat_map(|list| {
        list.value.items().iter().filter_map(|name| {
            let path = path.with_file_name("").join(name.to::<String>()?);
            Some(Layer::File { path, section: String::new(), named_at: list.span.clone() })
        })
    });
    bases.chain([Layer::Own]).collect()
}

/// The layers of Hydra's `defaults` list. `packaged` gives the entries that a name of the program's own stands for.
/// The choice of a group that has no folder here is kept as an entry, as in `model_engine: megatron`.
pub fn hydra_defaults(
    document: &mut Document,
    path: &Path,
    files: &Files,
    packaged: &dyn Fn(&Entry) -> Option<Vec<Entry>>,
) -> Vec<Layer> {
    let file = |name: &str| path.with_file_name("").join(format!("{}.yaml", name.trim_end_matches(".yaml")));
    let list = document.get("defaults").cloned().unwrap_or_else(|| Entry::new("", Value::List(vec![])));
    let layer = |(index, item): (usize, &Value)| {
        if let Some(name) = item.to::<String>() {
            let (name, section) = name.split_once('@').unwrap_or((&name, ""));
            let base =
                || Layer::File { path: file(name), section: section.into(), named_at: list.span.clone() };
            return Some(match packaged(&Entry { value: name.into(), ..list.clone() }) {
                _ if name == "_self_" => Layer::Own,
                Some(entries) => Layer::Entries(entries),
                None => base(),
            });
        }
        let prefix = format!("defaults.{index}.");
        let choice = document.entries.iter().find(|entry| entry.key.starts_with(&prefix))?;
        let written = choice.key[prefix.len()..].replace("\\.", ".");
        let written = written.rsplit(' ').next()?.trim_start_matches('/');
        let (group, section) = written.split_once('@').unwrap_or((written, written));
        let path = file(&format!("{group}/{}", choice.value));
        Some(match files.is_file(&path) {
            true => Layer::File { path, section: section.replace('/', "."), named_at: choice.span.clone() },
            false => Layer::Entries(Vec::from_iter(
                (group == section).then(|| Entry { key: group.into(), ..choice.clone() }),
            )),
        })
    };
    let mut layers: Vec<_> = list.value.items().iter().enumerate().filter_map(layer).collect();
    ["defaults", "hydra"].iter().for_each(|key| document.remove(key));
    // Once taken, the file's own entries are none, so a second mention adds nothing.
    layers.push(Layer::Own);
    layers
}
