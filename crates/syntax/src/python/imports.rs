//! Imports. A name from a file that lies near is followed there; any other is foreign.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::Refusal;
use tree_sitter::Node;

use super::syntax::{MAX_BYTES, Module};
use super::{Evaluator, Frame, Held, Kind};
use crate::{Files, load};

impl Evaluator<'_> {
    pub(super) fn import(&mut self, frame: &Frame, node: Node<'_>) -> Result<(), Refusal> {
        let from = node.child_by_field_name("module_name").map(|module| frame.text(module));
        let importer = Path::new(frame.module.source.name());
        let scope = from
            .and_then(|module| module_file(self.files, module, importer))
            .map(|path| self.load(path))
            .transpose()?
            .flatten();
        for item in node.children_by_field_name("name", &mut node.walk()) {
            let name = frame.text(item.child_by_field_name("name").unwrap_or(item));
            let alias = item.child_by_field_name("alias").map(|alias| frame.text(alias));
            let package = name.split('.').next().unwrap_or(name);
            let path = match from {
                Some(module) if module.starts_with('.') => {
                    let folder = self
                        .files
                        .working_directory()
                        .join(importer)
                        .parent()
                        .and_then(|folder| Some(folder.file_name()?.to_owned()));
                    format!("{}{}.{name}", folder.unwrap_or_default().display(), module.trim_end_matches('.'))
                }
                Some(module) => format!("{module}.{name}"),
                None => alias.map_or(package, |_| name).to_owned(),
            };
            let found = scope.and_then(|scope| self.lookup(scope, name)).cloned();
            let name = alias.unwrap_or(package);
            match found {
                Some(held) => self.bind(frame.scope, name, held),
                // An optional import is not forgotten after its `try`: code that uses the name runs only if it worked.
                None => drop(
                    self.scopes[frame.scope].variables.insert(name.into(), Held::of(Kind::Foreign(path))),
                ),
            }
        }
        Ok(())
    }

    /// The scope of an imported file. One that cannot be parsed, or is one too many, stays foreign.
    fn load(&mut self, path: PathBuf) -> Result<Option<usize>, Refusal> {
        if let Some(&scope) = self.modules.get(&path) {
            return Ok(scope);
        }
        self.modules.insert(path.clone(), None);
        let Ok(text) = load(self.files, &path, MAX_BYTES.saturating_sub(self.imported_bytes) as u64) else {
            return Ok(None);
        };
        self.imported_bytes += text.source.text().len();
        let Ok(module) = Module::parse(&text.source) else { return Ok(None) };
        let scope = self.run_module(module, "")?;
        self.modules.insert(path, Some(scope));
        Ok(Some(scope))
    }
}

/// The file of a module, under the working directory or a folder above `importer`. The frameworks' own code is left
/// alone, since readers know its calls by name; only the recipes in it are wanted.
pub fn module_file(files: &Files, module: &str, importer: &Path) -> Option<PathBuf> {
    let name = module.trim_start_matches('.');
    let internal = matches!(name.split('.').next(), Some("torchtitan" | "Merak" | ""));
    if internal && !name.ends_with("config_registry") {
        return None;
    }
    let file = format!("{}.py", name.replace('.', "/"));
    let mut folders = importer.ancestors().skip(1);
    match module.len() - name.len() {
        0 => folders.chain([Path::new("")]).map(|folder| folder.join(&file)).find(|path| files.is_file(path)),
        dots => folders.nth(dots - 1).map(|folder| folder.join(&file)).filter(|path| files.is_file(path)),
    }
}
