//! Reading, assigning and declaring variables.

use std::rc::Rc;
use std::sync::Arc;

use crate::limits::Result;
use crate::pieces::{closing, is_name, name_length};
use crate::shell::{Hidden, Shell};
use crate::state::{Key, Variable};
use crate::text::{Span, Text};
use crate::unknown::{Cause, Unknown};

#[derive(Default)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    append: bool,
    is_array: bool,
    /// Each value with its subscript, which is not yet expanded. Empty for a bare `export NAME`.
    pub(crate) values: Vec<(Option<Text>, Text)>,
}

impl Assignment {
    /// Reads `NAME=value`, `NAME+=value` or `NAME[subscript]=value`. The name may be empty.
    pub(crate) fn split(word: &Text) -> Option<Self> {
        let text = word.as_str();
        let name = &text[..name_length(text)];
        let mut rest = &text[name.len()..];
        let mut subscript = None;
        if let Some(inner) = rest.strip_prefix('[') {
            let end = closing(inner, b']');
            (subscript, rest) = (Some(word.part(&inner[..end])), inner.get(end + 1..)?);
        }
        let value = rest.strip_prefix("+=").or(rest.strip_prefix('='))?;
        let values = vec![(subscript, word.part(value))];
        Some(Self { name: name.to_owned(), append: rest.starts_with('+'), is_array: false, values })
    }
}

impl Shell<'_> {
    /// The scalar value of a variable that the script or the user has set.
    pub(crate) fn get(&self, name: &str) -> Option<&Text> {
        self.state.variables.get(name)?.scalar()
    }

    /// Why a variable that nothing has set is unknown.
    pub(crate) fn inherited(&self, name: &str, site: Option<Span>) -> Arc<Unknown> {
        let cause = match &self.unread_settings {
            Some(file) if !name.starts_with("SLURM_") => {
                Cause::Sourced { name: name.to_owned(), file: file.clone() }
            }
            _ => Cause::Environment(name.to_owned()),
        };
        Unknown::new(cause, site)
    }

    pub(crate) fn variable(&mut self, name: &str) -> Result<&mut Variable> {
        let variable = self.state.variables.entry(name.into()).or_default();
        if Rc::strong_count(variable) > 1 {
            self.budget.spend(variable.weight())?;
        }
        Ok(Rc::make_mut(variable))
    }

    pub(crate) fn export(&mut self, name: &str, value: Text) {
        let mut variable = Variable { exported: true, ..Variable::default() };
        variable.set_values(vec![value]);
        self.state.variables.insert(name.into(), Rc::new(variable));
    }

    /// The value that the user gave for a variable whose `value` is unknown.
    pub(crate) fn stand_in(&self, name: &str, value: &Text) -> Option<Text> {
        value.cause()?;
        let (_, given) = self.script.environment.iter().rfind(|(given, _)| given == name)?;
        Some(Text::plain(given))
    }

    pub(crate) fn set(&mut self, name: &str, value: Text) -> Result<()> {
        self.set_element(name, Key::Index(0), value)
    }

    pub(crate) fn set_element(&mut self, name: &str, key: Key, value: Text) -> Result<()> {
        let value = match (self.stand_in(name, &value), value.cause()) {
            (Some(given), _) => given,
            (None, Some(cause)) if value.is_hole() && cause.remedy().is_none() => {
                Text::hole(cause.through(name))
            }
            _ => value,
        };
        self.budget.spend(value.weight())?;
        let exports_all = self.state.exports_all;
        let variable = self.variable(name)?;
        variable.exported |= exports_all;
        variable.elements.insert(key, value);
        Ok(())
    }

    /// Makes every element unknown, after a write to an unknown place in it.
    pub(crate) fn forget(&mut self, name: &str, cause: &Arc<Unknown>) -> Result<()> {
        let variable = self.variable(name)?;
        variable.elements.entry(Key::Index(0)).or_default();
        variable.elements.values_mut().for_each(|value| *value = Text::hole(cause.through(name)));
        let weight = variable.weight();
        self.budget.spend(weight)
    }

    pub(crate) fn key(
        &mut self,
        name: &str,
        subscript: &Text,
    ) -> Result<std::result::Result<Key, Arc<Unknown>>> {
        let variable = self.state.variables.get(name);
        if variable.is_some_and(|variable| variable.associative) {
            let key = self.expand_text(subscript)?;
            return Ok(key.cause().cloned().map_or_else(|| Ok(Key::Name(key.as_str().to_owned())), Err));
        }
        let length = variable.map_or(0, |variable| variable.next_index());
        Ok(self
            .arithmetic(subscript)?
            .map(|index| Key::Index(if index < 0 { length + index } else { index })))
    }

    pub(crate) fn array_assignment(
        &mut self,
        name: &str,
        append: bool,
        elements: &[Text],
    ) -> Result<Assignment> {
        let mut values = vec![];
        for element in elements {
            match Assignment::split(element).filter(|_| element.as_str().starts_with('[')) {
                Some(keyed) => {
                    for (subscript, value) in keyed.values {
                        values.push((subscript, self.expand_text(&value)?));
                    }
                }
                None => values.extend(self.expand_fields(element)?.into_iter().map(|value| (None, value))),
            }
        }
        Ok(Assignment { name: name.to_owned(), append, is_array: true, values })
    }

    pub(crate) fn assign(&mut self, Assignment { name, append, is_array, values }: Assignment) -> Result<()> {
        if is_array && !append {
            self.variable(&name)?.elements.clear();
        }
        for (subscript, mut value) in values {
            let key = match subscript {
                Some(subscript) => self.key(&name, &subscript)?,
                None if is_array => Ok(Key::Index(self.variable(&name)?.next_index())),
                None => Ok(Key::Index(0)),
            };
            let key = match key {
                Ok(key) => key,
                Err(cause) => return self.forget(&name, &cause),
            };
            let integer = self.variable(&name)?.integer;
            if append && !is_array {
                let mut joined = self.variable(&name)?.elements.remove(&key).unwrap_or_default();
                joined = joined.followed_by(if integer { "+" } else { "" });
                self.budget.append(&mut joined, &value)?;
                value = joined;
            }
            if integer {
                value = self.arithmetic_text(&value, value.span())?;
            }
            self.set_element(&name, key, value)?;
        }
        Ok(())
    }

    /// Declares the names and assignments among `words`, and collects the options.
    pub(crate) fn declare_words(
        &mut self,
        builtin: &str,
        options: &mut String,
        words: &[Text],
    ) -> Result<()> {
        for word in words {
            let bare = || Assignment { name: word.as_str().to_owned(), ..Assignment::default() };
            let assignment = Assignment::split(word).unwrap_or_else(bare);
            if let Some(letters) = word.as_str().strip_prefix('-') {
                options.extend(letters.chars().filter(|letter| "Aafginpx".contains(*letter)).take(8));
            } else if is_name(&assignment.name) {
                self.declare(builtin, options, assignment)?;
            } else if word.is_hole() && builtin == "export" {
                // As in `export $(cat .env)`.
                self.unread_settings.get_or_insert_with(|| word.as_str().to_owned());
            }
        }
        Ok(())
    }

    pub(crate) fn declare(&mut self, builtin: &str, options: &str, assignment: Assignment) -> Result<()> {
        let name = assignment.name.clone();
        let is_local = matches!(builtin, "local" | "declare" | "typeset") && !options.contains('g');
        let is_new = |frame: &Hidden| frame.iter().all(|(hidden, _)| **hidden != name);
        let is_inherited = !self.state.variables.contains_key(name.as_str());
        if options.contains(['f', 'p'])
            || (builtin == "export" && assignment.values.is_empty() && is_inherited)
        {
            return Ok(());
        }
        self.budget.spend(self.locals.last().map_or(0, Vec::len))?;
        if is_local && self.locals.last().is_some_and(is_new) {
            let hidden = self.hide(&name);
            self.locals.last_mut().into_iter().for_each(|frame| frame.push(hidden.clone()));
            self.state.variables.insert(name.as_str().into(), Rc::default());
        }
        let variable = self.variable(&name)?;
        variable.associative |= options.contains('A');
        variable.integer |= options.contains('i');
        if builtin == "export" {
            variable.exported = !options.contains('n');
        } else if let Some((_, target)) = assignment.values.first().filter(|_| options.contains('n')) {
            // A reference is not followed, so whatever it names may change.
            let cause = self.unevaluated(&Text::plain(format!("{builtin} -n {name}")));
            self.forget(target.as_str(), &cause)?;
            return self.forget(&name, &cause);
        } else {
            variable.exported |= options.contains('x');
        }
        self.assign(assignment)
    }

    pub(crate) fn hide(&self, name: &str) -> (Rc<str>, Option<Rc<Variable>>) {
        (name.into(), self.state.variables.get(name).cloned())
    }

    pub(crate) fn reveal(&mut self, hidden: Hidden) {
        for (name, variable) in hidden.into_iter().rev() {
            match variable {
                Some(variable) => self.state.variables.insert(name, variable),
                None => self.state.variables.remove(&name),
            };
        }
    }
}
