//! The release that a project pins: in its script or configuration, in a file of requirements beside it, or by a copy of the source.

use std::path::Path;

use pipeplan_job::Version;
use pipeplan_syntax::{MAX_FILE_BYTES, load};

use crate::Framework;
use crate::documents::CONFIG;
use crate::read::reading::Reading;

const REQUIREMENTS: [&str; 4] = ["requirements.txt", "pyproject.toml", "environment.yml", "Dockerfile"];

impl Reading<'_> {
    pub(crate) fn pinned_release(&self, framework: &Framework) -> Option<Version> {
        let beside =
            self.inputs.files.iter().flat_map(|file| REQUIREMENTS.map(|name| file.with_file_name(name)));
        let beside = beside.filter(|path| !framework.packages.is_empty() && self.files.is_file(path));
        let beside = beside.filter_map(|path| Some(load(self.files, &path, MAX_FILE_BYTES).ok()?.source));
        pin(&self.docs.requirements.join(" "), framework.packages)
            .or_else(|| beside.into_iter().find_map(|source| pin(source.text(), framework.packages)))
            .or_else(|| self.copied_release(framework.version_file?))
    }

    /// The release that a value of the configuration pins, once that is read.
    pub(crate) fn configured_release(&self, framework: &Framework) -> Option<Version> {
        self.docs.settings(CONFIG).find_map(|entry| pin(&entry.value.to::<String>()?, framework.packages))
    }

    /// The copy lies in the project, or in a submodule of the package's name.
    fn copied_release(&self, file: &str) -> Option<Version> {
        let in_submodule = || self.in_project(Path::new(file.split('/').next()?).join(file));
        let path = self.in_project(file).or_else(in_submodule)?;
        leading_version(load(self.files, &path, MAX_FILE_BYTES).ok()?.source.text().trim())
    }
}

/// The version in a word such as `verl[vllm]==0.4.1` or an image such as `nvidia/nemo-rl:v0.5.0`, outside comments.
fn pin(text: &str, packages: &[&str]) -> Option<Version> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    lines.flat_map(|line| line.split([' ', '\t', '"', '\'', ';'])).find_map(|word| {
        let (package, version) =
            word.split_once("==").or_else(|| word.rsplit('/').next()?.split_once(":v"))?;
        let package = package.split('[').next()?.to_lowercase().replace('_', "-");
        leading_version(version).filter(|_| packages.contains(&package.as_str()))
    })
}

/// Without what follows the numbers, as in `0.7.0.dev`.
fn leading_version(text: &str) -> Option<Version> {
    Version::parse(text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_pin_of_the_package_itself_counts() {
        let of = |text| pin(text, &["ms-swift"]);
        assert_eq!(of("pip install -U 'ms_swift[llm]==3.5.1.post1' peft==0.15"), Some(Version(3, 5, 1)));
        assert_eq!(of("torch==2.8\r\nms-swift==3.12.*\r\n"), Some(Version(3, 12, 0)));
        assert_eq!(of("# ms-swift==3.5\nms-swift>=3.5\nmy-ms-swift==1.0"), None);
    }
}
