//! Assignments to scalars, elements and whole arrays.

use crate::limits::{Error, Result};
use crate::pieces::name_length;
use crate::shell::Shell;
use crate::syntax::{Word, closing};
use crate::text::Text;
use crate::variable::Key;

#[derive(Default)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) append: bool,
    pub(crate) is_array: bool,
    /// Each value with its subscript, which is not yet expanded. Empty for a bare `export NAME`.
    pub(crate) values: Vec<(Option<Text>, Text)>,
}

impl Assignment {
    /// Reads `NAME=value`, `NAME+=value` or `NAME[subscript]=value`. The name may be empty.
    pub(crate) fn split(word: &Text) -> Option<Self> {
        let (name, subscript, rest) = reference(word);
        let value = rest.strip_prefix("+=").or(rest.strip_prefix('='))?;
        let values = vec![(subscript, word.part(value))];
        Some(Self { name: name.to_owned(), append: rest.starts_with('+'), is_array: false, values })
    }

    pub(crate) fn list(name: &str, values: Vec<Text>) -> Self {
        let values = values.into_iter().map(|value| (None, value)).collect();
        Self { name: name.to_owned(), append: false, is_array: true, values }
    }
}

impl Shell<'_> {
    /// Expands a word that the parser took for an assignment.
    pub(crate) fn expand_assignment(&mut self, word: &Word) -> Result<Assignment> {
        self.budget.at = self.place(&word.text);
        let mut assignment = Assignment::split(&word.text).unwrap_or_default();
        let Some(elements) = &word.elements else {
            for (_, value) in &mut assignment.values {
                let expanded = self.expand_text(value)?;
                // Bash also expands a tilde after a colon here.
                *value = if value.as_str().contains(":~") {
                    Text::hole(self.unevaluated(value))
                } else {
                    expanded
                };
            }
            return Ok(assignment);
        };
        (assignment.is_array, assignment.values) = (true, vec![]);
        for element in elements {
            match Assignment::split(element).filter(|_| element.as_str().starts_with('[')) {
                Some(Assignment { mut values, append, .. }) => {
                    let value = self.expand_text(&values[0].1)?;
                    values[0].1 = if append { Text::hole(self.unevaluated(element)) } else { value };
                    assignment.values.extend(values);
                }
                None => assignment.values.extend(self.expand_fields(element)?.into_iter().map(|v| (None, v))),
            }
        }
        Ok(assignment)
    }

    pub(crate) fn assign(&mut self, assignment: Assignment) -> Result<()> {
        if assignment.values.is_empty() && !assignment.is_array {
            return Ok(());
        }
        let Some(name) = self.writable(&assignment.name)? else { return Ok(()) };
        let variable = self.variable(&name)?;
        let is_keyed = variable.has('A');
        if assignment.is_array {
            variable.attributes.extend((!is_keyed).then_some('a'));
            variable.inherited = false;
            if !assignment.append {
                variable.clear();
            }
        }
        let mut next = variable.next_index();
        for (subscript, value) in assignment.values {
            let is_subscripted = subscript.is_some();
            let is_listed = assignment.is_array && !is_subscripted;
            let key = match subscript {
                Some(subscript) => self.key(&name, &subscript)?,
                None if is_listed && is_keyed => Err(self.unsupported(&format!("{name}=(KEY VALUE ...)"))),
                None => Ok(Key::Index(if is_listed { next } else { 0 })),
            };
            let key = match key {
                Ok(key) => key,
                Err(cause) => return self.forget(&name, &cause),
            };
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            let is_indexed = is_subscripted || self.find(&name).has('a');
            if is_listed {
                self.store(&name, key, value, false)?;
            } else if !is_indexed || self.has_known_indices(&name)? {
                self.store(&name, key, value.into_field(), assignment.append && !assignment.is_array)?;
            }
        }
        Ok(())
    }

    /// A write by index to a list whose indices are unknown could hit any element, so this forgets such a list.
    pub(crate) fn has_known_indices(&mut self, name: &str) -> Result<bool> {
        let variable = self.find(name);
        self.budget.spend(variable.elements.len())?;
        let Some(cause) = variable.uncounted().filter(|_| !variable.has('A')).cloned() else {
            return Ok(true);
        };
        self.forget(name, &cause).map(|()| false)
    }

    fn store(&mut self, name: &str, key: Key, mut value: Text, append: bool) -> Result<()> {
        let variable = self.variable(name)?;
        let absent = variable.unsure.clone().map(Text::hole).unwrap_or_default();
        if variable.has('i') {
            let old = variable.elements.get(&key).cloned().unwrap_or(absent);
            let old = if append { self.calculate(&old)? } else { Ok(0) };
            let sum = self.calculate(&value)?.and_then(|new| Ok(old?.wrapping_add(new)));
            if self.fault.is_some() && value.known().is_some() {
                // How much bash drops after this depends on the command and on what it is within.
                let message = format!("`{name}` is declared an integer, and bash refuses this value for it");
                return Err(Error::new(message, self.place(&value)));
            }
            value = Text::of_number(sum, value.span());
        } else if append {
            // In place, so that a long list of flags costs no more than its length.
            let mut joined = variable.elements.get_mut(&key).map_or(absent, std::mem::take);
            self.budget.append(&mut joined, &value)?;
            self.budget.spend(joined.weight() / 16)?;
            value = joined;
        }
        self.set_element(name, key, value)
    }
}

/// Splits `NAME[subscript]rest`.
pub(crate) fn reference(word: &Text) -> (&str, Option<Text>, &str) {
    let (name, rest) = word.as_str().split_at(name_length(word.as_str()));
    let Some(inner) = rest.strip_prefix('[') else { return (name, None, rest) };
    let end = closing(inner, b']');
    inner.get(end + 1..).map_or((name, None, rest), |rest| (name, Some(word.part(&inner[..end])), rest))
}
