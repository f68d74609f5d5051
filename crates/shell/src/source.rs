//! `source` and `eval`, and what follows from code that cannot be read.

use std::rc::Rc;

use crate::disk::file_name;
use crate::flow::Flow;
use crate::limits::Result;
use crate::prepare::without_placeholders;
use crate::shell::{Context, Shell};
use crate::text::Text;
use crate::unknown::Cause;

/// Files that make tools available and hold no training settings, by their names.
#[rustfmt::skip]
const SETUP_FILES: [&str; 16] = [
    "activate", "deactivate", ".bashrc", ".bash_profile", ".profile", ".zshrc", "conda.sh", "mamba.sh",
    "micromamba.sh", "modules.sh", "lmod.sh", "setvars.sh", "hpcx-init.sh", "nvm.sh", "scl_source", "virtualenvwrapper.sh",
];
/// Likewise, by a part of their paths.
#[rustfmt::skip]
const SETUP_PLACES: [&str; 11] = [
    "/etc/profile", "/etc/bashrc", "/etc/bash.bashrc", "/init/bash", "/share/spack/setup-env.sh", "/.cargo/env",
    "/.local/bin/env", "/opt/rh/", "/oneapi/", "/Ascend/", "/ascend-toolkit/",
];
/// Programs whose output does the same, as in `eval "$(conda shell.bash hook)"`.
#[rustfmt::skip]
const SETUP_PROGRAMS: [&str; 11] = [
    "conda", "mamba", "micromamba", "pyenv", "pixi", "spack", "modulecmd", "lmod", "brew", "ssh-agent", "dircolors",
];

fn sets_up_tools(path: &str) -> bool {
    SETUP_FILES.contains(&file_name(path)) || SETUP_PLACES.iter().any(|place| path.contains(place))
}

impl Shell<'_> {
    pub(crate) fn source(&mut self, path: &Text, arguments: &[Text]) -> Result<Flow> {
        let in_tool_setup = self.context.in_tool_setup || sets_up_tools(path.as_str());
        self.within(Context { in_tool_setup, can_return: true, ..self.context }, |shell| {
            let text = shell.content(path)?;
            if !text.is_hole() {
                return shell.run_sourced(path, &text, arguments);
            } else if !in_tool_setup {
                shell.evaluation.unread.push(path.clone());
            }
            shell.run_unread(&text)
        })
    }

    fn run_sourced(&mut self, path: &Text, text: &Text, arguments: &[Text]) -> Result<Flow> {
        let Some(lines) = self.parse(&without_placeholders(text))? else { return Ok(Flow::Next) };
        let own = Rc::new(arguments.to_vec());
        let outer = (!own.is_empty()).then(|| std::mem::replace(&mut self.state.arguments, own.clone()));
        let is_at_start = self.state.directory.as_str() == self.script.directory.as_os_str();
        let found = self.on_disk(path).filter(|_| is_at_start);
        let found = found.map_or_else(|| path.clone(), |found| Text::plain(found.to_string_lossy()));
        let (outer_source, mark) = (std::mem::replace(&mut self.source, found), self.jumps.len());
        let shifted = self.state.shifted.take_if(|_| outer.is_some());
        let flow = self.run_lines(&lines)?;
        let flow = self.arrive(mark, flow, Flow::Return)?;
        self.may_trap("RETURN")?;
        self.source = outer_source;
        if let Some(outer) = outer {
            // Arguments that the file has set with `set --` may stay.
            let were_set = !Rc::ptr_eq(&own, &self.state.arguments) && text.as_str().contains("set --");
            let unknown = || Rc::new(vec![Text::unknown_words(self.unsupported("set --"))]);
            (self.state.arguments, self.state.shifted) = (if were_set { unknown() } else { outer }, shifted);
        }
        Ok(flow)
    }

    pub(crate) fn eval(&mut self, words: &[Text]) -> Result<Flow> {
        let words =
            words.split_first().filter(|(first, _)| first.as_str() == "--").map_or(words, |(_, rest)| rest);
        self.run_text(Text::join(words, " ").into_field())
    }

    /// Stands for running `code`, which is not known: it may set any variable.
    pub(crate) fn run_unread(&mut self, code: &Text) -> Result<Flow> {
        let unknown = self.unevaluated(code);
        let is_setup =
            matches!(&unknown.cause, Cause::Command(program) if SETUP_PROGRAMS.contains(&program.as_str()));
        if !is_setup && !self.context.in_tool_setup {
            self.forget_all(&unknown)?;
        }
        self.finish_unknown(unknown).map(|()| Flow::Next)
    }
}
