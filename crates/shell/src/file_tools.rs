//! Models of the programs that copy, write and remove files. Other programs are taken to change none.

use crate::disk::file_name;
use crate::limits::Result;
use crate::shell::Shell;
use crate::status::Status;
use crate::text::Text;

/// Programs that may change the files that they name, each with the option that makes it do so.
#[rustfmt::skip]
const EDITORS: [(&str, &str); 16] = [
    ("dd", ""), ("ed", ""), ("ex", ""), ("patch", ""), ("sponge", ""), ("tee", ""), ("truncate", ""), ("unlink", ""),
    ("awk", "i"), ("gawk", "i"), ("perl", "i"), ("yq", "i"), ("curl", "o"), ("shuf", "o"), ("sort", "o"), ("wget", "O"),
];

/// Programs that act on the paths that they are given, and are not listed as launches.
const TOUCH_PATHS: [&str; 13] =
    ["cp", "curl", "find", "git", "mkdir", "mv", "rm", "rsync", "scp", "tar", "tee", "touch", "wget"];

impl Shell<'_> {
    pub(crate) fn file_tool(&mut self, name: &str, arguments: &[Text]) -> Result<Option<Text>> {
        let (options, paths): (Vec<&Text>, Vec<&Text>) =
            arguments.iter().partition(|word| word.len() > 1 && word.as_str().starts_with('-'));
        let letters: String = options.iter().map(|option| &option.as_str()[1..]).collect();
        let takes = |modelled: &str| letters.chars().all(|letter| modelled.contains(letter));
        if TOUCH_PATHS.contains(&name) {
            self.evaluation.touched.extend(paths.iter().map(|path| path.as_str().to_owned()));
        }
        match (name, paths.as_slice()) {
            ("cat", paths) if takes("-") => return self.input(paths).map(Some),
            ("tee", paths) if takes("a") => {
                let input = self.input(&[])?;
                paths.iter().try_for_each(|path| self.write(path, input.clone(), !letters.is_empty()))?;
                return Ok(Some(input));
            }
            ("cp" | "mv" | "ln" | "install" | "rsync" | "scp", [sources @ .., target]) => {
                let is_modelled = matches!(name, "cp" | "mv") && takes("afprR");
                for source in sources {
                    self.copy(name, source, target, is_modelled)?;
                }
                return Ok(is_modelled.then(Text::default));
            }
            ("rm", paths) => {
                paths.iter().try_for_each(|path| self.remove_file(path))?;
                self.succeeds_if(name, letters.contains('f'));
            }
            ("touch", paths) => {
                // Any other file that is not here may be on the cluster, with any content.
                for path in paths {
                    if takes("") && self.is_removed(path) {
                        self.write(path, Text::default(), false)?;
                    }
                }
            }
            ("mkdir", paths) => {
                for path in paths {
                    self.budget
                        .spend(4 * (path.weight() + self.state.directory.weight()) + self.state.weight())?;
                    let path = self.restore(path);
                    self.state.directories.insert(path);
                }
                self.succeeds_if(name, letters.contains('p'));
            }
            (_, paths) => {
                let edits = |(editor, option): &(&str, &str)| *editor == name && letters.contains(option);
                for path in paths.iter().filter(|_| EDITORS.iter().any(edits)) {
                    let path = path.part(path.as_str().strip_prefix("of=").unwrap_or(path.as_str()));
                    self.spoil(&path, self.output_unknown(name))?;
                }
                return Ok(None);
            }
        }
        Ok(Some(if letters.contains('v') { Text::hole(self.output_unknown(name)) } else { Text::default() }))
    }

    fn succeeds_if(&mut self, program: &str, is_sure: bool) {
        if !is_sure {
            self.state.status = Status::Unknown(self.output_unknown(program));
        }
    }

    fn copy(&mut self, program: &str, source: &Text, target: &Text, is_modelled: bool) -> Result<()> {
        let content =
            if is_modelled { self.input(&[source])? } else { Text::hole(self.output_unknown(program)) };
        // A target that is not here may be a file or a directory.
        if !self.exists(target) {
            let inside = Text::join(&[target.clone(), source.part(file_name(source.as_str()))], "/");
            self.write(&inside, content.clone(), false)?;
        }
        if !target.as_str().ends_with('/') && !self.is_directory(target) {
            self.write(target, content, false)?;
        }
        if program == "mv" { self.remove_file(source) } else { Ok(()) }
    }
}
