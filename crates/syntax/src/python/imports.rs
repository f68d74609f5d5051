//! Imports. A name from a file that lies near is followed there; any other is foreign.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::Refusal;
use ruff_python_ast::Alias;

use super::parse::{MAX_BYTES, parse};
use super::state::Evaluator;
use super::values::{Frame, Held, Kind};
use crate::{Files, load};

impl Evaluator<'_> {
    pub(super) fn import(
        &mut self,
        frame: &Frame,
        from: Option<&str>,
        names: &[Alias],
    ) -> Result<(), Refusal> {
        let importer = Path::new(frame.source.name());
        let followed = from.filter(|module| !(self.library.owns)(module));
        let path = followed.and_then(|module| module_file(self.files, module, importer));
        let scope = path.map(|path| self.load(path)).transpose()?.flatten();
        self.spend(names.len(), &frame.span(names.first().map(|first| first.range).unwrap_or_default()))?;
        for item in names {
            let (name, alias) = (item.name.as_str(), item.asname.as_deref());
            let package = name.split('.').next().unwrap_or(name);
            let path = match from {
                Some(module) if module.starts_with('.') => {
                    let file = self.files.working_directory().join(importer);
                    let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
                    format!("{}{}.{name}", folder.display(), module.trim_end_matches('.'))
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
        let Ok(body) = parse(&text.source) else { return Ok(None) };
        let scope = self.run_module(&text.source, &body, "")?;
        self.modules.insert(path, Some(scope));
        Ok(Some(scope))
    }
}

/// The file of a module, under the working directory or a folder above `importer`.
pub fn module_file(files: &Files, module: &str, importer: &Path) -> Option<PathBuf> {
    let name = module.trim_start_matches('.');
    let file = format!("{}.py", name.replace('.', "/"));
    let mut folders = importer.ancestors().skip(1);
    match module.len() - name.len() {
        0 => folders.chain([Path::new("")]).map(|folder| folder.join(&file)).find(|path| files.is_file(path)),
        dots => folders.nth(dots - 1).map(|folder| folder.join(&file)).filter(|path| files.is_file(path)),
    }
}
