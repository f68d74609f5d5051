//! `set`, `shopt`, `trap` and `alias`: what changes how later commands run.

use std::rc::Rc;
use std::sync::Arc;

use crate::flow::Flow;
use crate::limits::Result;
use crate::shell::Shell;
use crate::status::Truth;
use crate::text::Text;
use crate::unknown::Unknown;

/// Set while a function that has run `local -` is running.
pub(crate) const LOCAL_OPTIONS: &str = "local -";
/// The options that the evaluator asks for where they apply.
#[rustfmt::skip]
const MODELLED: [&str; 13] = [
    "allexport", "errexit", "noclobber", "noglob", "nounset", "pipefail", "expand_aliases", "failglob",
    "inherit_errexit", "lastpipe", "nocasematch", "nullglob", LOCAL_OPTIONS,
];
/// These change no value, or only what is unknown anyway. Any option in neither list makes every expansion unknown.
#[rustfmt::skip]
const HARMLESS: [&str; 34] = [
    "emacs", "errtrace", "functrace", "hashall", "histexpand", "history", "ignoreeof", "monitor", "nolog", "notify",
    "physical", "privileged", "verbose", "vi", "xtrace", "autocd", "cdspell", "checkhash", "checkjobs",
    "checkwinsize", "cmdhist", "dirspell", "dotglob", "execfail", "extdebug", "extglob", "globstar", "histappend",
    "huponexit", "lithist", "nocaseglob", "progcomp", "promptvars", "shift_verbose",
];
const ON_BY_DEFAULT: [&str; 6] = [
    "braceexpand",
    "extquote",
    "globasciiranges",
    "interactive_comments",
    "patsub_replacement",
    "sourcepath",
];
#[rustfmt::skip]
const LETTERS: [(char, &str); 16] = [
    ('a', "allexport"), ('b', "notify"), ('e', "errexit"), ('f', "noglob"), ('h', "hashall"), ('m', "monitor"),
    ('p', "privileged"), ('u', "nounset"), ('v', "verbose"), ('x', "xtrace"), ('B', "braceexpand"), ('C', "noclobber"),
    ('E', "errtrace"), ('H', "histexpand"), ('P', "physical"), ('T', "functrace"),
];
/// The events that are not signals.
const EVENTS: [&str; 4] = ["EXIT", "ERR", "DEBUG", "RETURN"];

impl Shell<'_> {
    pub(crate) fn option(&self, name: &str) -> Truth {
        self.state.options.get(name).cloned().unwrap_or(Truth::Known(false))
    }

    pub(crate) fn set_option(&mut self, name: &str, on: bool) {
        if on == ON_BY_DEFAULT.contains(&name) || HARMLESS.contains(&name) {
            self.state.options.remove(name);
        } else {
            self.state.options.insert(name.into(), Truth::Known(true));
        }
    }

    /// Why no expansion can be trusted.
    pub(crate) fn unmodelled_option(&self) -> Option<Arc<Unknown>> {
        let mut options = self.state.options.iter();
        let (name, _) = options.find(|(name, on)| !MODELLED.contains(&&***name) && !on.is(false))?;
        Some(self.unsupported(name))
    }

    pub(crate) fn set_builtin(&mut self, mut words: &[Text]) -> Result<()> {
        if words.iter().all(|word| matches!(word.as_str(), "-o" | "+o")) {
            return self.print(&Text::hole(self.unsupported("set")));
        }
        while let Some(word) = words.first().filter(|word| word.as_str().starts_with(['-', '+'])) {
            let (on, letters) = (word.as_str().starts_with('-'), &word.as_str()[1..]);
            words = &words[1..];
            if let Some(cause) = word.cause() {
                let options = ["allexport", "errexit", "noglob", "nounset"];
                self.state.options.extend(options.map(|name| (name.into(), Truth::Unknown(cause.clone()))));
                continue;
            } else if word.as_str() == "--" || (word.as_str() == "-" && !words.is_empty()) {
                return self.set_arguments(words);
            }
            for letter in letters.chars().take(32) {
                let name = match LETTERS.iter().find(|(known, _)| *known == letter) {
                    Some((_, name)) => (*name).to_owned(),
                    None if letter == 'o' => {
                        words.split_off_first().map_or("xtrace", Text::as_str).to_owned()
                    }
                    None => format!("set -{letter}"),
                };
                self.set_option(&name, on);
            }
        }
        if words.is_empty() { Ok(()) } else { self.set_arguments(words) }
    }

    fn set_arguments(&mut self, words: &[Text]) -> Result<()> {
        (self.state.arguments, self.state.shifted) = (Rc::new(words.to_vec()), None);
        Ok(())
    }

    pub(crate) fn shopt(&mut self, words: &[Text]) -> Result<()> {
        let (options, names): (Vec<_>, Vec<_>) =
            words.iter().partition(|word| word.as_str().starts_with('-'));
        let has = |letter| options.iter().any(|option| option.as_str().contains(letter));
        if has('s') == has('u') || names.is_empty() {
            return self.finish_unknown(self.unsupported("shopt"));
        }
        names.iter().for_each(|name| self.set_option(name.as_str(), has('s')));
        Ok(())
    }

    /// Only the names are kept: a command that an alias replaces is not evaluated.
    pub(crate) fn alias(&mut self, builtin: &str, words: &[Text]) -> Result<()> {
        for word in words {
            match word.as_str().split_once('=') {
                Some((name, _)) => drop(self.state.aliases.insert(name.into())),
                None if builtin == "unalias" && self.state.aliases.remove(word.as_str()) => {}
                None => self.finish_unknown(self.unsupported(builtin))?,
            }
        }
        Ok(())
    }

    pub(crate) fn trap(&mut self, words: &[Text]) -> Result<()> {
        let words =
            words.split_first().filter(|(first, _)| first.as_str() == "--").map_or(words, |(_, rest)| rest);
        let (handler, events) = match words {
            [option, ..] if matches!(option.as_str(), "-p" | "-l") => (None, &[][..]),
            [handler, events @ ..] if !events.is_empty() => (Some(handler), events),
            events => (None, events),
        };
        for event in events {
            let event = event.as_str().to_uppercase();
            let event = if event == "0" { "EXIT" } else { event.trim_start_matches("SIG") };
            match handler.filter(|handler| handler.as_str() != "-") {
                Some(handler) => self.state.traps.insert(event.into(), Rc::new(handler.clone())),
                None => self.state.traps.remove(event),
            };
        }
        if events.is_empty() { self.print(&Text::hole(self.unsupported("trap"))) } else { Ok(()) }
    }

    /// When a handler runs is not modelled exactly, so what it changes becomes unknown wherever it may run.
    pub(crate) fn may_trap(&mut self, event: &str) -> Result<()> {
        let Some(handler) = self.state.traps.get(event).cloned() else { return Ok(()) };
        let (cause, mark) = (self.unsupported(&format!("trap ... {event}")), self.jumps.len());
        self.may_run(&cause, &mut |shell| shell.run_text(Text::clone(&handler)))?;
        // An `exit` in the handler changes the status.
        if event == "EXIT" { self.land(mark, |_| true) } else { Ok(()) }
    }

    /// After `kill`, which the script may have aimed at itself.
    pub(crate) fn may_signal(&mut self) -> Result<()> {
        let signals: Vec<_> =
            self.state.traps.keys().filter(|event| !EVENTS.contains(&&***event)).cloned().collect();
        signals.iter().try_for_each(|signal| self.may_trap(signal))
    }

    /// The `ERR` trap and `set -e`, after a command whose status nothing asks for.
    pub(crate) fn on_failure(&mut self) -> Result<Flow> {
        let failed = self.state.status.succeeded().not();
        if !failed.is(false) {
            self.may_trap("ERR")?;
        }
        match failed.and(self.option("errexit")) {
            Truth::Known(true) if !self.context.in_subshell => {
                self.evaluation.failed_guards.extend(self.budget.at);
                Ok(Flow::Exit)
            }
            // Otherwise no job would start, so there would be nothing to judge.
            Truth::Unknown(_) if !self.context.in_subshell => Ok(Flow::Next),
            exits => self.branch(exits, |_, exits| Ok(if exits { Flow::Exit } else { Flow::Next })),
        }
    }
}
