//! Everything that a command can change, in a form that is cheap to copy at a branch.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::status::{Status, Truth};
use crate::syntax::Command;
use crate::text::Text;
use crate::unknown::Unknown;
use crate::variable::Variable;

/// The variables that `local` or a command's prefix has hidden.
pub(crate) type Hidden = BTreeMap<Rc<str>, Option<Rc<Variable>>>;

pub(crate) struct Definition {
    pub(crate) body: Rc<Command>,
    /// The file that holds it, which is `$BASH_SOURCE` while it runs.
    pub(crate) source: Text,
    pub(crate) in_tool_setup: bool,
}

#[derive(Clone)]
pub(crate) struct Function {
    /// Several if the sides of an unknown condition differ. `None` is a side that has no such function.
    pub(crate) definitions: Vec<Option<Rc<Definition>>>,
    /// The condition that chooses among them.
    pub(crate) choice: Option<Arc<Unknown>>,
    pub(crate) exported: bool,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// A name that is absent comes from the unknown environment.
    pub(crate) variables: BTreeMap<Rc<str>, Rc<Variable>>,
    /// One for each function that is running.
    pub(crate) locals: Vec<Rc<Hidden>>,
    pub(crate) functions: BTreeMap<Rc<str>, Rc<Function>>,
    pub(crate) aliases: BTreeSet<Rc<str>>,
    /// The options of `set` and `shopt` that may differ from their defaults, and whether they do.
    pub(crate) options: BTreeMap<Rc<str>, Truth>,
    /// Each handler by its event.
    pub(crate) traps: BTreeMap<Rc<str>, Rc<Text>>,
    /// The latest shell code that ran without being read, as its user would name it.
    pub(crate) unread: Option<Arc<Unknown>>,
    pub(crate) arguments: Rc<Vec<Text>>,
    /// How many of the script's own arguments were shifted away; `None` inside a function.
    pub(crate) shifted: Option<usize>,
    pub(crate) directory: Rc<Text>,
    /// The stack of `pushd`.
    pub(crate) pushed: Vec<Rc<Text>>,
    pub(crate) status: Status,
    /// Files that the script has written, by absolute path.
    pub(crate) files: BTreeMap<Rc<str>, Rc<Text>>,
    /// Files that it has removed since, and the directories that it has made.
    pub(crate) removed: BTreeSet<Rc<str>>,
    pub(crate) directories: BTreeSet<Rc<str>>,
    pub(crate) input: Option<Rc<Text>>,
    /// `None` where nothing reads the output.
    pub(crate) output: Option<Rc<Text>>,
}

impl State {
    /// The work of copying it.
    pub(crate) fn weight(&self) -> usize {
        let names = self.variables.len() + self.functions.len() + self.aliases.len() + self.options.len();
        let paths = self.files.len() + self.removed.len() + self.directories.len() + self.pushed.len();
        64 + 4 * (names + paths + self.traps.len() + self.locals.len())
    }

    /// Takes over what outlives a subshell.
    pub(crate) fn take_over(&mut self, inner: &mut Self) {
        let Self { files, removed, directories, status, input, output, .. } = std::mem::take(inner);
        (self.files, self.removed, self.directories) = (files, removed, directories);
        (self.status, self.input, self.output) = (status, input, output);
    }

    /// Keeps only what a new bash process inherits.
    pub(crate) fn start_process(&mut self, arguments: &[Text]) {
        self.variables.retain(|name, variable| {
            variable.exported && !variable.is_array() && !matches!(&**name, "IFS" | "OPTIND")
        });
        for variable in self.variables.values_mut().filter(|variable| !variable.attributes.is_empty()) {
            Rc::make_mut(variable).attributes.clear();
        }
        self.functions.retain(|_, function| function.exported);
        (self.locals, self.aliases, self.options, self.traps, self.pushed) = Default::default();
        (self.arguments, self.shifted, self.status) = (Rc::new(arguments.to_vec()), None, Status::default());
    }

    pub(crate) fn reveal(&mut self, hidden: &Hidden) {
        for (name, variable) in hidden {
            match variable {
                Some(variable) => self.variables.insert(name.clone(), variable.clone()),
                None => self.variables.remove(name),
            };
        }
    }
}
