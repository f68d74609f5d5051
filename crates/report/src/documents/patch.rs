//! The files that a fix or a plan changes: as texts, as a unified diff, or written to the disk.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{EditedFile, Refusal, Secrets, Source};
use similar::{ChangeTag, TextDiff};

/// The unchanged lines that a diff usually has around each change. `git apply` needs at least one.
const CONTEXT: usize = 3;

/// Edited files that have passed their check. Nothing is written until [`write`](Patch::write).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Patch {
    /// Each file with its whole new text, secrets and all.
    pub files: Vec<EditedFile>,
    pub(crate) secrets: Secrets,
    pub(crate) working_directory: PathBuf,
}

impl Patch {
    /// Where the diff applies, if some file is outside the working directory: the nearest folder that holds them all.
    pub fn other_folder(&self) -> Option<&Path> {
        let holds_all = |folder: &&Path| self.files.iter().all(|file| file.path.starts_with(folder));
        self.working_directory.ancestors().find(holds_all).filter(|folder| *folder != self.working_directory)
    }

    /// A unified diff, for `git apply` or `patch -p1`. It is refused where it would have to show a secret.
    pub fn diff(&self) -> Result<String, Refusal> {
        self.files.iter().map(|file| self.diff_of(file)).collect()
    }

    /// Replaces every file, or none if one cannot be written or has changed since it was read.
    pub fn write(&self) -> Result<(), Refusal> {
        pipeplan_syntax::replace_all(&self.files)
    }

    fn diff_of(&self, file: &EditedFile) -> Result<String, Refusal> {
        let [old, new] = [&file.before, &file.after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let [old_secrets, new_secrets] = [&file.before, &file.after].map(|text| self.secret_lines(text));
        let diff = TextDiff::configure().newline_terminated(true).diff_slices(&old, &new);
        let shows_secret = |context: &usize| {
            let mut lines =
                diff.grouped_ops(*context).into_iter().flatten().flat_map(|step| diff.iter_changes(&step));
            lines.any(|line| match line.tag() {
                ChangeTag::Insert => line.new_index().is_some_and(|index| new_secrets[index]),
                _ => line.old_index().is_some_and(|index| old_secrets[index]),
            })
        };
        let context = (1..=CONTEXT).rev().find(|context| !shows_secret(context)).ok_or_else(|| {
            Refusal::new(format!("a patch for {} would show a secret on or beside a changed line", file.name))
                .help("let pipeplan write the file, or move the secret out of it".to_owned())
        })?;
        let path = file
            .path
            .strip_prefix(self.other_folder().unwrap_or(&self.working_directory))
            .unwrap_or(&file.path);
        let [from, to] = ["a", "b"].map(|side| heading(&Path::new(side).join(path)));
        Ok(diff.unified_diff().context_radius(context).header(&from, &to).to_string())
    }

    fn secret_lines(&self, text: &str) -> Vec<bool> {
        let source = Source::new("", text);
        let lines = text.split_inclusive('\n').zip(source.shown().split_inclusive('\n'));
        lines.map(|(line, shown)| self.secrets.hide(shown.to_owned()) != line).collect()
    }
}

/// A path as both programs read it in a heading: in C's quotes, unless it is plain.
fn heading(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.as_encoded_bytes()).collect();
    let bytes = parts.join(&b'/');
    let escaped = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = bytes.iter().map(escaped).collect();
    if name.contains([' ', '\\']) { format!("\"{name}\"") } else { name }
}
