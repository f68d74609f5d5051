//! Finding, setting and forgetting variables.

use std::rc::Rc;
use std::sync::Arc;

use crate::assign::Assignment;
use crate::assign::reference;
use crate::flow::Flow;
use crate::limits::Result;
use crate::pieces::is_name;
use crate::shell::Shell;
use crate::span::Span;
use crate::status::Truth;
use crate::text::Text;
use crate::unknown::{Cause, Known, Unknown};
use crate::variable::{Key, Variable};

impl Shell<'_> {
    /// Why a variable that nothing has set is unknown.
    pub(crate) fn inherited(&self, name: &str, site: Option<Span>) -> Arc<Unknown> {
        match &self.state.unread {
            Some(code) if !is_beyond_scripts(name) => code.setting(name, site),
            _ => Unknown::new(Cause::Environment(name.to_owned()), site),
        }
    }

    /// A variable as it is before the script touches it.
    pub(crate) fn untouched(&self, name: &str) -> Variable {
        let mut variable = Variable { inherited: true, ..Variable::default() };
        match (name, &self.state.unread) {
            ("IFS", _) => variable = Variable::holding(Text::plain(" \t\n")),
            ("OPTIND", _) => variable = Variable::holding(Text::plain("1")),
            (_, Some(code)) if !is_beyond_scripts(name) => variable.forget(&code.setting(name, None)),
            _ => {}
        }
        variable
    }

    pub(crate) fn find(&self, name: &str) -> Rc<Variable> {
        self.state.variables.get(name).cloned().unwrap_or_else(|| Rc::new(self.untouched(name)))
    }

    pub(crate) fn variable(&mut self, name: &str) -> Result<&mut Variable> {
        let untouched = self.untouched(name);
        let variable = self.state.variables.entry(name.into()).or_insert_with(|| Rc::new(untouched));
        if Rc::strong_count(variable) > 1 {
            self.budget.spend(variable.weight())?;
        }
        Ok(Rc::make_mut(variable))
    }

    /// The variable that a name stands for, through `declare -n`.
    pub(crate) fn resolve(&self, name: &str) -> Known<String> {
        let mut name = name;
        // Bash follows no more references than this.
        for _ in 0..8 {
            let reference = self.state.variables.get(name).filter(|variable| variable.has('n'));
            let Some(target) = reference.and_then(|reference| reference.scalar()) else {
                return Ok(name.to_owned());
            };
            name = target.known().filter(|target| is_name(target)).ok_or_else(|| self.unevaluated(target))?;
        }
        Err(self.unsupported(&format!("declare -n {name}")))
    }

    /// The variable that a write to `name` changes, if the write happens and its place is known.
    pub(crate) fn writable(&mut self, name: &str) -> Result<Option<String>> {
        match self.resolve(name) {
            _ if self.fault.is_some() => {}
            Ok(name) if self.find(&name).has('r') => self.fault = Some(Flow::Abort),
            Ok(name) => return Ok(Some(name)),
            Err(cause) => self.forget_all(&cause)?,
        }
        Ok(None)
    }

    pub(crate) fn export(&mut self, name: &str, value: Text) {
        let variable = Variable { exported: true, ..Variable::holding(value) };
        self.state.variables.insert(name.into(), Rc::new(variable));
    }

    /// The value that the user gave for a variable, which stands in where the script's own is unknown.
    pub(crate) fn given(&self, name: &str) -> Option<Text> {
        let (_, given) = self.script.environment.iter().rfind(|(given, _)| given == name)?;
        Some(Text::plain(given))
    }

    pub(crate) fn set(&mut self, name: &str, value: Text) -> Result<()> {
        self.assign(Assignment {
            name: name.to_owned(),
            values: vec![(None, value)],
            ..Assignment::default()
        })
    }

    /// Assigns to what a word names, as `read` and `printf -v` do.
    pub(crate) fn set_named(&mut self, target: &Text, value: Text) -> Result<()> {
        match reference(target) {
            (name, subscript, "") if is_name(name) => {
                let values = vec![(subscript, value)];
                self.assign(Assignment { name: name.to_owned(), values, ..Assignment::default() })
            }
            _ => self.forget_named(target, &self.unevaluated(target)),
        }
    }

    pub(crate) fn set_element(&mut self, name: &str, key: Key, value: Text) -> Result<()> {
        let Some(name) = self.writable(name)? else { return Ok(()) };
        let variable = self.find(&name);
        let value = match &variable.opaque {
            Some(cause) => Text::hole(cause.clone()),
            None if variable.has('u') => value.map(str::to_uppercase),
            None if variable.has('l') => value.map(str::to_lowercase),
            None => value,
        };
        let is_element = variable.is_array();
        drop(variable);
        let value = match self.given(&name) {
            _ if is_element || value.known().is_some() => value,
            Some(given) => given,
            None => value.through(&name),
        };
        let exports_all = self.option("allexport");
        let variable = self.variable(&name)?;
        variable.exported |= !exports_all.is(false);
        if key != Key::SCALAR && !variable.is_array() {
            variable.attributes.insert('a');
        }
        variable.insert(key, value);
        let keys = variable.ages.len();
        self.budget.spend(keys)
    }

    /// Makes a variable unknown, after a write that is not modelled.
    pub(crate) fn forget(&mut self, name: &str, cause: &Arc<Unknown>) -> Result<()> {
        let Some(name) = self.writable(name)? else { return Ok(()) };
        let given = self.given(&name);
        let variable = self.variable(&name)?;
        variable.forget(&cause.through(&name));
        if let Some(given) = given {
            variable.clear();
            variable.insert(Key::SCALAR, given);
        }
        Ok(())
    }

    /// Forgets the variable that a word names, or every variable if the name is unknown.
    pub(crate) fn forget_named(&mut self, target: &Text, cause: &Arc<Unknown>) -> Result<()> {
        match (reference(target), target.cause()) {
            ((name, Some(_), "") | (name, None, ""), _) if is_name(name) => self.forget(name, cause),
            (_, Some(unknown)) => self.forget_all(unknown),
            _ => Ok(()),
        }
    }

    /// After code that was not read, any variable may have any value.
    pub(crate) fn forget_all(&mut self, code: &Arc<Unknown>) -> Result<()> {
        self.budget.spend(16 * self.state.weight())?;
        let may_change = |(name, variable): &(&Rc<str>, &Rc<Variable>)| {
            !is_beyond_scripts(name) && !variable.has('r') && !variable.has('n')
        };
        let names: Vec<_> =
            self.state.variables.iter().filter(may_change).map(|(name, _)| name.clone()).collect();
        self.state.unread = Some(code.clone());
        names.iter().try_for_each(|name| self.forget(name, &code.setting(name, code.span)))
    }

    /// The element that a subscript names. The variable's name is resolved already.
    pub(crate) fn key(&mut self, name: &str, subscript: &Text) -> Result<Known<Key>> {
        if self.find(name).has('A') {
            let key = self.expand_text(subscript)?;
            return Ok(match key.known() {
                Some("0") => Ok(Key::SCALAR),
                Some(name) if !name.is_empty() => Ok(Key::Name(name.to_owned())),
                _ => Err(self.unevaluated(&key)),
            });
        }
        let (index, variable) = (self.arithmetic(subscript)?, self.find(name));
        self.budget.spend(variable.elements.len())?;
        Ok(index.and_then(|index| match variable.uncounted() {
            _ if index >= 0 => Ok(Key::Index(index)),
            Some(cause) => Err(cause.clone()),
            None if index + variable.next_index() < 0 => Err(self.unevaluated(subscript)),
            None => Ok(Key::Index(index + variable.next_index())),
        }))
    }

    /// `-v NAME`.
    pub(crate) fn is_set(&mut self, target: &Text) -> Result<Truth> {
        match reference(target) {
            (name, subscript, "") if !name.is_empty() => {
                Ok(self.lookup(name, subscript.as_ref(), target.span())?.is_set(false))
            }
            _ => Ok(Truth::of(&[target], || false)),
        }
    }
}

/// Variables that code which was not read is trusted to leave as they are.
fn is_beyond_scripts(name: &str) -> bool {
    name == "IFS" || name.starts_with("SLURM_")
}
