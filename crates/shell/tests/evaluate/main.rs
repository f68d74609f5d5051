//! The evaluator, through its public interface.

mod bash;
mod generated;
mod launchers;
mod limits;
mod unknowns;

use std::path::Path;

use pipeplan_shell::{Error, Evaluation, File, Files, Launch, Script, evaluate};

/// Files by name, wherever they are looked for.
struct Memory<'a>(&'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    fn read(&mut self, path: &Path) -> Option<File> {
        let index = self.0.iter().position(|(name, _)| path.ends_with(name))?;
        Some(File { id: index + 1, text: self.0[index].1.to_owned() })
    }

    fn exists(&mut self, path: &Path) -> bool {
        self.read(path).is_some()
    }
}

fn script(text: &str) -> Script {
    Script::new("train.sh", File { id: 0, text: text.to_owned() })
}

fn run(text: &str, files: &[(&str, &str)]) -> Result<Evaluation, Error> {
    evaluate(&script(text), &mut Memory(files))
}

fn launch(text: &str) -> Launch {
    run(text, &[]).unwrap().launches.pop().unwrap_or_else(|| panic!("nothing is started by {text}"))
}

/// The arguments, with `?` for each that is not known.
fn arguments(launch: &Launch) -> Vec<&str> {
    launch
        .arguments
        .iter()
        .map(|word| word.known().filter(|_| word.doubt().is_none()).unwrap_or("?"))
        .collect()
}
