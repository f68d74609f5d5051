//! Which of a user's files are timelines, and of which kind.

use std::io::Read;
use std::path::{Path, PathBuf};

use pipeplan_diagnostics::Refusal;
use pipeplan_syntax::{Files, stream};

/// How far into a file the words that mark a timeline are sought.
const OPENING_BYTES: u64 = 64 << 10;

/// A file that is cut off before this many bytes may lack those words.
const STUB_BYTES: usize = 32;

/// The names of a span table's columns.
pub(crate) const COLUMNS: [&str; 6] = ["step", "replica", "rank", "action", "start_ms", "end_ms"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Chrome's trace format, as `torch.profiler` writes it.
    Trace,
    /// A span table, with the character between its cells.
    Spans(u8),
}

/// What a folder holds. `None` if the path is not a folder.
fn list(files: &Files, path: &Path) -> Option<Vec<PathBuf>> {
    files.is_folder(path).then(|| files.list(path).ok()).flatten()
}

pub(crate) fn unreadable(path: &Path, error: impl std::fmt::Display) -> Refusal {
    Refusal::new(format!("cannot read {}: {error}", path.display()))
}

/// The timelines among a user's files and in their folders, and the other files.
pub fn separate<'p>(
    files: &Files,
    paths: &'p [PathBuf],
) -> Result<(Vec<PathBuf>, Vec<&'p PathBuf>), Refusal> {
    let (mut timelines, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        match list(files, path) {
            Some(entries) => timelines.extend(in_folder(files, path, entries)?),
            None if format(files, path).is_some() => timelines.push(path.clone()),
            None => others.push(path),
        }
    }
    if !timelines.is_empty() {
        timelines.extend(others.extract_if(.., |path| is_stub(files, path)).cloned());
    }
    Ok((timelines, others))
}

/// The step after which torchtitan wrote a folder of traces.
pub(crate) fn iteration(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.strip_prefix("iteration_")?.parse().ok()
}

fn in_folder(files: &Files, folder: &Path, entries: Vec<PathBuf>) -> Result<Vec<PathBuf>, Refusal> {
    let inside = |entry: PathBuf| iteration(&entry).and_then(|_| list(files, &entry)).unwrap_or(vec![entry]);
    let mut paths: Vec<PathBuf> = entries.into_iter().flat_map(inside).collect();
    paths.retain(|path| format(files, path).is_some());
    if paths.is_empty() {
        let message =
            format!("{} is a folder, and holds no torch.profiler traces or spans.csv", folder.display());
        return Err(Refusal::new(message).help("name the files to read".to_owned()));
    }
    paths.sort();
    Ok(paths)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// What was read before an error still counts, and the file's own reader reports the error.
fn opening(files: &Files, path: &Path) -> Option<String> {
    let mut opening = Vec::new();
    stream(files, path).ok()?.take(OPENING_BYTES).read_to_end(&mut opening).ok();
    Some(String::from_utf8_lossy(&opening).into_owned())
}

/// What a rank leaves that is killed as it starts to write.
fn is_stub(files: &Files, path: &Path) -> bool {
    extension(path) == "json"
        && opening(files, path).is_some_and(|text| text.len() < STUB_BYTES && !text.contains('}'))
}

pub(crate) fn format(files: &Files, path: &Path) -> Option<Format> {
    let opening = || opening(files, path).unwrap_or_default();
    let holds_csv = || extension(&path.with_extension("")) == "csv";
    match extension(path).as_str() {
        "json" => is_trace(&opening()).then_some(Format::Trace),
        "csv" | "tsv" => span_table(&opening()),
        "gz" => {
            span_table(&opening()).or(Some(if holds_csv() { Format::Spans(b',') } else { Format::Trace }))
        }
        _ => None,
    }
}

fn is_trace(opening: &str) -> bool {
    let is_bare_array = opening.trim_start().starts_with('[') && opening.contains("\"ph\"");
    is_bare_array
        || ["\"traceEvents\"", "\"schemaVersion\"", "\"distributedInfo\""]
            .iter()
            .any(|key| opening.contains(key))
}

/// A header that is only nearly right counts, so that its reader can say what is wrong with it.
fn span_table(opening: &str) -> Option<Format> {
    let is_header = |line: &str, separator: u8| {
        let names: Vec<String> = line.split(char::from(separator)).map(column_name).collect();
        names.iter().any(|name| name.starts_with("start")) && names.iter().any(|name| name == "action")
    };
    let mut lines = opening.split(['\n', '\r']);
    lines
        .find_map(|line| b",;\t|".iter().find(|&&separator| is_header(line, separator)))
        .copied()
        .map(Format::Spans)
}

/// `start_ms` for `"Start (ms)"` too.
pub(crate) fn column_name(cell: &str) -> String {
    let words = cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
