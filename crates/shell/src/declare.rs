//! `declare`, `local`, `export`, `readonly` and `unset`.

use std::rc::Rc;

use crate::assign::Assignment;
use crate::assign::reference;
use crate::limits::Result;
use crate::pieces::is_name;
use crate::settings::LOCAL_OPTIONS;
use crate::shell::Shell;
use crate::status::Status;
use crate::syntax::Word;
use crate::text::Text;
use crate::variable::{TEMPORARY, Variable};

pub(crate) const DECLARATIONS: [&str; 5] = ["declare", "typeset", "local", "export", "readonly"];

pub(crate) enum Operand {
    Assignment(Assignment),
    Word(Text),
}

/// The option letters after `-`, and those after `+`.
#[derive(Default)]
struct Letters {
    on: String,
    off: String,
}

impl Shell<'_> {
    /// All are expanded before the first is assigned, as for any other command.
    pub(crate) fn expand_operands(&mut self, words: &[Word]) -> Result<Vec<Operand>> {
        let mut operands = vec![];
        for word in words {
            if word.elements.is_some() {
                operands.push(Operand::Assignment(self.expand_assignment(word)?));
            } else if Assignment::split(&word.text).is_some_and(|assignment| is_name(&assignment.name)) {
                for text in self.expand_braces(&word.text)? {
                    operands
                        .push(Operand::Assignment(self.expand_assignment(&Word { text, elements: None })?));
                }
            } else {
                operands.extend(self.expand_fields(&word.text)?.into_iter().map(Operand::Word));
            }
        }
        Ok(operands)
    }

    pub(crate) fn declaration(&mut self, builtin: &str, operands: Vec<Operand>) -> Result<()> {
        let (mut letters, mut lists, mut failed) = (Letters::default(), true, false);
        if builtin == "local" && self.state.locals.is_empty() {
            self.state.status = Status::Code(1);
            return Ok(());
        }
        for operand in operands {
            let assignment = match operand {
                Operand::Assignment(assignment) => assignment,
                Operand::Word(word) if lists && word.as_str().starts_with(['-', '+']) => {
                    let side =
                        if word.as_str().starts_with('-') { &mut letters.on } else { &mut letters.off };
                    side.extend(word.as_str().chars().skip(1).filter(|letter| *letter != '-').take(16));
                    if word.as_str() == "-" {
                        self.set_option(LOCAL_OPTIONS, true);
                    }
                    continue;
                }
                Operand::Word(word) => match Assignment::split(&word) {
                    Some(assignment) => assignment,
                    None if word.is_not_given() => continue,
                    None if word.cause().is_some() => {
                        // As in `export $(cat .env)`.
                        self.run_unread(&word)?;
                        continue;
                    }
                    None => Assignment { name: word.as_str().to_owned(), ..Assignment::default() },
                },
            };
            lists = false;
            if letters.on.contains(['f', 'F', 'p']) {
                let exports = builtin == "export" || letters.on.contains('x');
                match self.state.functions.get_mut(assignment.name.as_str()) {
                    Some(function) if exports => Rc::make_mut(function).exported = !letters.on.contains('n'),
                    _ => return self.finish_unknown(self.unsupported(&format!("{builtin} -{}", letters.on))),
                }
            } else if is_name(&assignment.name) {
                self.declare(builtin, &letters, assignment)?;
                failed |= self.fault.take().is_some();
            } else {
                failed = true;
            }
        }
        self.state.status = Status::Code(failed.into());
        if lists { self.print(&Text::hole(self.unsupported(builtin))) } else { Ok(()) }
    }

    fn declare(&mut self, builtin: &str, letters: &Letters, mut assignment: Assignment) -> Result<()> {
        let is_plain = matches!(builtin, "export" | "readonly");
        let is_reference = !is_plain && (letters.on.contains('n') || letters.off.contains('n'));
        let is_local = !is_plain && !letters.on.contains('g') && !self.state.locals.is_empty();
        let cause = self.unsupported(&format!("{builtin} -{} {}", letters.on, assignment.name));
        let is_hidden = self.state.locals.last().is_some_and(|frame| frame.contains_key(&*assignment.name));
        let name = match self.resolve(&assignment.name) {
            _ if is_reference || (is_local && !is_hidden) => assignment.name.clone(),
            Ok(name) => name,
            Err(cause) => return self.forget_all(&cause),
        };
        if self.find(&name).has('r') && (!assignment.values.is_empty() || (is_local && !is_hidden)) {
            return self.set(&name, Text::default());
        }
        if is_local && !is_hidden {
            self.make_local(&name)?;
        } else if let Some(global) = self.hidden_global(&name).filter(|_| letters.on.contains('g')) {
            let mut unknown = Variable::default();
            unknown.forget(&cause.through(&name));
            *global = Some(Rc::new(unknown));
            return Ok(());
        }
        let variable = self.variable(&name)?;
        let modelled = if is_plain { "aAn" } else { "aAgilnrux" };
        if letters.on.chars().chain(letters.off.chars()).any(|letter| !modelled.contains(letter))
            || (letters.on.contains('A') && variable.has('a'))
            || (letters.on.contains('a') && variable.has('A'))
        {
            variable.forget(&cause);
            variable.opaque = Some(cause.clone());
        }
        if letters.on.contains(['l', 'u']) {
            variable.attributes.retain(|letter| !"lu".contains(*letter));
        }
        variable.attributes.extend(letters.on.chars().filter(|letter| "aAilu".contains(*letter)));
        variable.attributes.retain(|letter| !(letters.off.contains(*letter) && "ilun".contains(*letter)));
        variable.attributes.retain(|letter| *letter != TEMPORARY || !is_plain);
        variable.exported |= builtin == "export" || letters.on.contains('x');
        variable.exported &= !(letters.off.contains('x') || (is_plain && letters.on.contains('n')));
        if is_reference && !assignment.values.is_empty() {
            variable.attributes.remove(&'n');
        }
        // Bash parses a quoted `(...)` again when it is given to an array.
        let is_quoted_list = |(_, value): &(_, Text)| value.as_str().starts_with('(') || value.is_hole();
        if variable.is_array() && !assignment.is_array && assignment.values.iter().any(is_quoted_list) {
            self.forget(&name, &cause)?;
        } else {
            assignment.name.clone_from(&name);
            self.assign(assignment)?;
        }
        let attributes = &mut self.variable(&name)?.attributes;
        attributes.extend((is_reference && letters.on.contains('n')).then_some('n'));
        attributes.extend((builtin == "readonly" || letters.on.contains('r')).then_some('r'));
        Ok(())
    }

    fn make_local(&mut self, name: &str) -> Result<()> {
        let exported = self.find(name).exported;
        let outer =
            self.state.variables.insert(name.into(), Rc::new(Variable { exported, ..Variable::default() }));
        let Some(frame) = self.state.locals.last_mut() else { return Ok(()) };
        Rc::make_mut(frame).insert(name.into(), outer);
        self.budget.spend(frame.len())
    }

    fn hidden_global(&mut self, name: &str) -> Option<&mut Option<Rc<Variable>>> {
        Rc::make_mut(self.state.locals.iter_mut().find(|frame| frame.contains_key(name))?).get_mut(name)
    }

    pub(crate) fn unset(&mut self, words: &[Text]) -> Result<()> {
        let (options, targets) =
            words.split_at(words.iter().take_while(|w| w.as_str().starts_with('-')).count());
        let has = |letter| options.iter().any(|option| option.as_str().contains(letter));
        for target in targets {
            let (written, subscript, rest) = reference(target);
            let is_variable = self.state.variables.contains_key(written);
            if has('f') || (options.is_empty() && !is_variable) {
                self.state.functions.remove(target.as_str());
            }
            match if has('n') { Ok(written.to_owned()) } else { self.resolve(written) } {
                _ if has('f') || target.is_not_given() => {}
                _ if !rest.is_empty() => self.forget_named(target, &self.unevaluated(target))?,
                Err(cause) => self.forget_all(&cause)?,
                Ok(name) if self.find(&name).has('r') => self.state.status = Status::Code(1),
                Ok(name) if has('n') && !self.find(&name).has('n') => {}
                Ok(name) => self.remove(&name, subscript.as_ref())?,
            }
        }
        Ok(())
    }

    fn remove(&mut self, name: &str, subscript: Option<&Text>) -> Result<()> {
        if let Some(subscript) = subscript {
            let is_all = matches!(subscript.as_str(), "@" | "*");
            match if is_all { Err(self.unevaluated(subscript)) } else { self.key(name, subscript)? } {
                Ok(key) => {
                    let cause = self.find(name).uncounted().cloned();
                    self.variable(name)?.elements.remove(&key);
                    return cause.map_or(Ok(()), |cause| self.forget(name, &cause));
                }
                Err(cause) => return self.forget(name, &cause),
            }
        }
        // Unsetting a caller's local variable uncovers the one that it hides.
        let frames = self.state.locals.len();
        let owner = self.state.locals.iter().rposition(|frame| frame.contains_key(name));
        match owner.filter(|owner| owner + 1 < frames) {
            Some(owner) => {
                let hidden = Rc::make_mut(&mut self.state.locals[owner]).remove_entry(name);
                self.state.reveal(&hidden.into_iter().collect());
            }
            None => drop(self.state.variables.insert(name.into(), Rc::default())),
        }
        Ok(())
    }
}
