//! Simple commands: their words, assignments and redirections.

use std::rc::Rc;

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect,
};

use crate::branch::Flow;
use crate::limits::Result;
use crate::parse::Unit;
use crate::pieces::Quoting;
use crate::shell::Shell;
use crate::state::Truth;
use crate::text::Text;
use crate::variables::Assignment;

#[derive(Default)]
struct Streams {
    input: Option<Text>,
    /// The path, and whether to append.
    output: Option<(Text, bool)>,
}

impl Shell<'_> {
    pub(crate) fn simple(&mut self, unit: &Rc<Unit>, command: &ast::SimpleCommand) -> Result<Flow> {
        let prefix = command.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let suffix = command.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        let redirects: Vec<_> = (prefix.iter().chain(suffix))
            .filter_map(|item| if let Item::IoRedirect(redirect) = item { Some(redirect) } else { None })
            .collect();
        let name = command.word_or_name.as_ref().map(|word| unit.word(word)).unwrap_or_default();
        self.budget.at = self.place(&name);
        if matches!(name.as_str(), "export" | "declare" | "typeset" | "local" | "readonly") {
            return self.declaration(unit, name.as_str(), suffix);
        }
        let mut words = self.expand_fields(&name)?;
        for item in suffix {
            words.extend(self.item_fields(unit, item)?);
        }
        let (mut hidden, mut status) = (vec![], self.state.status.clone());
        for item in prefix {
            let Item::AssignmentWord(assignment, word) = item else { continue };
            if !word.value.contains("$?") {
                self.state.status = Truth::Known(true);
            }
            let assignment = self.assignment(unit, assignment, word)?;
            if !words.is_empty() {
                hidden.push(self.hide(&assignment.name));
                self.variable(&assignment.name)?.exported = true;
            }
            self.assign(assignment)?;
            status = self.state.status.clone();
        }
        self.state.status = status;
        self.budget.at = self.place(&name);
        let flow = self.redirected(unit, &redirects, |shell| shell.run(&words))?;
        self.reveal(hidden);
        Ok(flow)
    }

    /// Runs a command whose words are expanded.
    pub(crate) fn run(&mut self, words: &[Text]) -> Result<Flow> {
        let [name, arguments @ ..] = words else { return Ok(Flow::Next) };
        if let Some(function) = self.state.functions.get(name.as_str()).cloned() {
            return self.call(&function, arguments);
        }
        match self.builtin(name, arguments)? {
            Some(flow) => Ok(flow),
            None => self.external(words),
        }
    }

    fn item_fields(&mut self, unit: &Rc<Unit>, item: &Item) -> Result<Vec<Text>> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => self.expand_fields(&unit.word(word)),
            Item::IoRedirect(_) => Ok(vec![]),
            Item::ProcessSubstitution(_, command) => {
                let path =
                    Text::computed(format!("/dev/fd/{}", command.loc.start.index), unit.span(&command.loc));
                let printed = self.process_output(unit, command)?;
                self.write(&path, printed, false)?;
                Ok(vec![path])
            }
        }
    }

    fn process_output(&mut self, unit: &Rc<Unit>, command: &ast::SubshellCommand) -> Result<Text> {
        Ok(self.capture(|shell| shell.subshell(|shell| shell.list(unit, &command.list)))?.1)
    }

    fn assignment(&mut self, unit: &Unit, parsed: &ast::Assignment, word: &ast::Word) -> Result<Assignment> {
        if let ast::AssignmentValue::Array(_) = parsed.value {
            self.budget.spend(unit.token_count() / 4)?;
            let name = &word.value[..crate::pieces::name_length(&word.value)];
            return self.array_assignment(name, parsed.append, &unit.elements(&parsed.loc));
        }
        let written = unit.word(word);
        self.budget.at = self.place(&written);
        let mut assignment = Assignment::split(&written).unwrap_or_default();
        for (_, value) in &mut assignment.values {
            *value = self.expand_text(value)?;
        }
        Ok(assignment)
    }

    fn declaration(&mut self, unit: &Rc<Unit>, builtin: &str, items: &[Item]) -> Result<Flow> {
        let mut options = String::new();
        for item in items {
            if let Item::AssignmentWord(assignment, word) = item {
                let assignment = self.assignment(unit, assignment, word)?;
                self.declare(builtin, &options, assignment)?;
            } else {
                let words = self.item_fields(unit, item)?;
                self.declare_words(builtin, &mut options, &words)?;
            }
        }
        self.state.status = Truth::Known(true);
        Ok(Flow::Next)
    }

    pub(crate) fn redirected(
        &mut self,
        unit: &Rc<Unit>,
        redirects: &[&IoRedirect],
        body: impl FnOnce(&mut Self) -> Result<Flow>,
    ) -> Result<Flow> {
        let mut streams = Streams::default();
        for redirect in redirects {
            self.open(unit, redirect, &mut streams)?;
        }
        let outer = streams.input.map(|input| self.state.input.replace(Rc::new(input)));
        let flow = match streams.output {
            None => body(self)?,
            Some((path, append)) => {
                let (flow, printed) = self.capture(body)?;
                self.write(&path, printed, append)?;
                flow
            }
        };
        if let Some(outer) = outer {
            self.state.input = outer;
        }
        Ok(flow)
    }

    fn open(&mut self, unit: &Rc<Unit>, redirect: &IoRedirect, streams: &mut Streams) -> Result<()> {
        use IoFileRedirectKind::{Append, Clobber, DuplicateOutput, Read, Write};
        use IoFileRedirectTarget::{Duplicate, Filename, ProcessSubstitution};
        match redirect {
            IoRedirect::HereDocument(None | Some(0), heredoc) => {
                let body = unit.word(&heredoc.doc);
                let expands = heredoc.requires_expansion;
                streams.input =
                    Some(if expands { self.expand_quoted(&body, Quoting::Heredoc)? } else { body });
            }
            IoRedirect::HereString(None | Some(0), word) => {
                streams.input = Some(self.expand_text(&unit.word(word))?.followed_by("\n"));
            }
            IoRedirect::File(None | Some(0), Read, Filename(word)) => {
                let path = self.expand_text(&unit.word(word))?;
                streams.input = Some(self.content(&path)?);
            }
            IoRedirect::File(None | Some(0), Read, ProcessSubstitution(_, command)) => {
                streams.input = Some(self.process_output(unit, command)?);
            }
            IoRedirect::File(None | Some(1), kind @ (Write | Clobber | Append), Filename(word)) => {
                streams.output = Some((self.expand_text(&unit.word(word))?, matches!(kind, Append)));
            }
            IoRedirect::File(None | Some(1), DuplicateOutput, Duplicate(word)) if word.value != "1" => {
                streams.output = Some((Text::plain("/dev/null"), false));
            }
            IoRedirect::OutputAndError(word, append) => {
                streams.output = Some((self.expand_text(&unit.word(word))?, *append));
            }
            _ => {}
        }
        Ok(())
    }
}
