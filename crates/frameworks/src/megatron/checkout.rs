//! The checkout of Megatron that a script starts, which tells its release and the flags that it adds.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Role, Syntax};
use pipeplan_job::Version;
use pipeplan_syntax::{MAX_FILE_BYTES, load};

use super::options;
use super::release::{is_fork, series};
use crate::Documents;
use crate::read::reading::Reading;

/// Holds the job's flags and values that the checkout defines and its release does not.
const SOURCE: Role = Role::File { title: "Megatron's source", syntax: Syntax::Python };
/// The entry of [`SOURCE`] that says that the program takes no flags but those in the files that were read.
const IS_WHOLE: &str = "";

const PARSERS: [&str; 2] = ["megatron/training/arguments.py", "megatron/arguments.py"];
/// The parser makes a flag of each field in these files, and in those of [`CONFIG_FOLDER`].
const CONFIGS: [&str; 2] =
    ["megatron/core/transformer/transformer_config.py", "megatron/core/model_parallel_config.py"];
const CONFIG_FOLDER: &str = "megatron/training/config";

/// Whether the checkout defines this flag, or has this word as a choice.
pub(super) fn defines(docs: &Documents, word: &str) -> bool {
    docs.entry(SOURCE, word).is_some()
}

/// Whether the checkout shows every flag that the program takes.
pub(super) fn is_whole(docs: &Documents) -> bool {
    docs.entry(SOURCE, IS_WHOLE).is_some()
}

/// Pai-Megatron-Patch keeps copies of Megatron-LM by date. These are the dates, and the series that each day had.
const DATED_COPIES: [(&str, u32); 8] = [
    ("240126", 4),
    ("240405", 6),
    ("240718", 9),
    ("241113", 10),
    ("250217", 12),
    ("250328", 12),
    ("250624", 14),
    ("250908", 15),
];

/// The release of the dated copy that the script puts on Python's path.
pub(super) fn dated_release(docs: &Documents) -> Option<Version> {
    // Its value has parts that only the machine knows, so the script's text is searched.
    let script = docs.entry(Role::Env, "PYTHONPATH")?.span.as_ref()?.source().text();
    let sets_path = |line: &&str| line.split('#').next().is_some_and(|code| code.contains("PYTHONPATH="));
    let dated =
        |line: &str| DATED_COPIES.iter().find(|(date, _)| line.contains(&format!("Megatron-LM-{date}")));
    let (_, series) = script.lines().filter(sets_path).find_map(dated)?;
    Some(Version(0, *series, 0))
}

pub(super) fn read(reading: &mut Reading<'_>) -> Option<()> {
    let files = reading.files;
    let text = |path: &Path| {
        files.is_file(path).then(|| load(files, path, MAX_FILE_BYTES).ok()).flatten().map(|text| text.source)
    };
    // Scripts are started from the top of a checkout, which may be some folders above them.
    let entry = reading.program.as_ref()?;
    let script = files.identity(Path::new(entry.span.as_ref()?.source().name()));
    let mut places = script.ancestors().skip(1).map(|folder| folder.join(entry.value.to_string()));
    let program = files.identity(&places.find(|path| files.is_file(path))?);
    let parser_in = |root: &Path| PARSERS.iter().map(|path| root.join(path)).find(|path| files.is_file(path));
    let (root, parser) = program.ancestors().skip(1).find_map(|root| Some((root, parser_in(root)?)))?;

    let (fork, docs) = (is_fork(&reading.docs), &mut reading.docs);
    let target = docs.target.as_mut()?;
    if !fork && target.version.is_none() {
        target.version =
            text(&root.join("megatron/core/package_info.py")).and_then(|info| version(info.text()));
    }
    let release = series(target.release());
    let doubts = |entry: &Entry| match options::find(&entry.key, release, fork) {
        Some(option) => entry
            .value
            .items()
            .iter()
            .filter(|item| !option.is_choice(item))
            .map(ToString::to_string)
            .collect(),
        None => vec![entry.key.clone()],
    };
    let mut words: Vec<String> =
        docs.settings(Role::Args).flat_map(doubts).filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return None;
    }
    let configs = CONFIGS
        .iter()
        .map(|path| root.join(path))
        .chain(files.list(&root.join(CONFIG_FOLDER)).unwrap_or_default());
    let paths: Vec<PathBuf> = [program.clone(), parser].into_iter().chain(configs).collect();
    let sources: Vec<_> = paths.iter().filter_map(|path| text(path)).collect();
    words.retain(|word| sources.iter().any(|source| is_defined(word, source.text())));
    let adds_flags = |line: &str| {
        line.contains("ignore_unknown_args")
            || (line.contains("extra_args_provider") && !line.contains("modelopt"))
    };
    let start = text(&program)?;
    words.extend(
        (start.text().contains("pretrain(") && !start.text().lines().any(adds_flags))
            .then(|| IS_WHOLE.to_owned()),
    );
    docs.add(Document::new(SOURCE, words.into_iter().map(|word| Entry::new(word, true)).collect()));
    Some(())
}

fn version(info: &str) -> Option<Version> {
    let number = |name: &str| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.trim_start_matches([' ', '=']).trim().parse().ok())
    };
    Some(Version(number("MAJOR")?, number("MINOR")?, number("PATCH")?))
}

fn is_defined(word: &str, source: &str) -> bool {
    let field = ["--no-", "--disable-", "--"].iter().filter_map(|start| word.strip_prefix(start));
    // The field of a withdrawn flag may stay behind without it.
    let mut field = field.filter(|name| !name.contains('_') && options::rows(word).is_empty());
    [format!("'{word}'"), format!("\"{word}\"")].iter().any(|quoted| source.contains(quoted))
        || field.any(|name| source.contains(&format!("\n    {}: ", name.replace('-', "_"))))
}
