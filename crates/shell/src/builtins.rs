//! The commands that change the shell itself.

use std::rc::Rc;

use crate::branch::Flow;
use crate::expand::Part;
use crate::files::file_name;
use crate::limits::{DEPTH, Result};
use crate::pieces::is_name;
use crate::shell::Shell;
use crate::state::Truth;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

/// Commands that print nothing of use, and without which the script would not go on.
const HOUSEKEEPING: [&str; 22] = [
    ":",
    "true",
    "mkdir",
    "rm",
    "touch",
    "chmod",
    "ln",
    "sleep",
    "wait",
    "trap",
    "shopt",
    "ulimit",
    "umask",
    "clear",
    "module",
    "ml",
    "alias",
    "unalias",
    "hash",
    "sync",
    "disown",
    "deactivate",
];

impl Shell<'_> {
    /// Runs `name` if it is a builtin.
    pub(crate) fn builtin(&mut self, name: &Text, arguments: &[Text]) -> Result<Option<Flow>> {
        let last_status = std::mem::take(&mut self.state.status);
        let count = arguments.first().map_or(Some(1), Text::number::<usize>);
        let loops = count.unwrap_or(1).clamp(1, DEPTH);
        match name.as_str() {
            "break" => return Ok(Some(Flow::Break(loops))),
            "continue" => return Ok(Some(Flow::Continue(loops))),
            "exit" | "return" => {
                let status = arguments.first().map(|status| Truth::of(&[status], || status.as_str() == "0"));
                self.state.status = status.unwrap_or(last_status);
                return Ok(Some(if name.as_str() == "exit" { Flow::Exit } else { Flow::Return }));
            }
            "eval" => return self.run_text(Text::join(arguments, " ")).map(Some),
            "source" | "." => return self.source(arguments).map(Some),
            "builtin" | "command"
                if !arguments.first().is_some_and(|word| word.as_str().starts_with('-')) =>
            {
                let [name, rest @ ..] = arguments else { return Ok(Some(Flow::Next)) };
                let flow = self.nested(|shell| shell.builtin(name, rest))?;
                return flow.map_or_else(|| self.external(arguments), Ok).map(Some);
            }
            "exec" if !arguments.is_empty() => return self.external(arguments).map(|_| Some(Flow::Exit)),
            "false" => self.state.status = Truth::Known(false),
            "test" => self.state.status = self.test(arguments)?,
            "[" => self.state.status = self.test(&arguments[..arguments.len().saturating_sub(1)])?,
            "let" => {
                for expression in arguments {
                    self.state.status = self.arithmetic_test(expression)?;
                }
            }
            builtin @ ("export" | "declare" | "typeset" | "local" | "readonly") => {
                self.declare_words(builtin, &mut String::new(), arguments)?;
            }
            "unset" => self.unset(arguments)?,
            "set" => self.set_options(arguments),
            "shift" => self.shift(count, arguments)?,
            "cd" | "pushd" | "popd" => self.change_directory(name.as_str(), arguments)?,
            "read" | "mapfile" | "readarray" => self.read_input(name, arguments)?,
            "getopts" => self.getopts(arguments)?,
            other if HOUSEKEEPING.contains(&other) || other == "exec" => {}
            _ => return Ok(None),
        }
        Ok(Some(Flow::Next))
    }

    fn source(&mut self, words: &[Text]) -> Result<Flow> {
        let [path, arguments @ ..] = words else { return Ok(Flow::Next) };
        let name = file_name(path.as_str());
        // These set up tools, hold no training settings, and are often long.
        let prepares_tools =
            ["activate", "bashrc", "profile", "conda", "modules", "setvars", "set_env", "setup-env"];
        if prepares_tools.iter().any(|word| name.contains(word)) {
            return Ok(Flow::Next);
        }
        let Some(text) = self.read(path)?.filter(|text| !text.is_hole()) else {
            self.unread_settings.get_or_insert_with(|| path.as_str().to_owned());
            self.evaluation.unread.push(path.clone());
            return Ok(Flow::Next);
        };
        let outer_arguments = (!arguments.is_empty())
            .then(|| std::mem::replace(&mut self.state.arguments, Rc::new(arguments.to_vec())));
        let found =
            self.on_disk(path).filter(|_| self.state.directory.as_str() == self.script.directory.as_os_str());
        let found = found.map_or_else(|| path.clone(), |found| Text::plain(found.to_string_lossy()));
        let (outer_source, mark) = (std::mem::replace(&mut self.source, found), self.jumps.len());
        let flow = self.run_file(&text)?;
        let flow = self.land_returns(mark, flow)?;
        self.source = outer_source;
        if let Some(arguments) = outer_arguments {
            self.state.arguments = arguments;
        }
        Ok(flow)
    }

    fn unset(&mut self, names: &[Text]) -> Result<()> {
        for word in names {
            match word.as_str().strip_suffix(']').and_then(|element| element.split_once('[')) {
                _ if names[0].as_str() == "-f" => drop(self.state.functions.remove(word.as_str())),
                Some((name, subscript)) => match self.key(name, &word.part(subscript))? {
                    Ok(key) => drop(self.variable(name)?.elements.remove(&key)),
                    Err(cause) => self.forget(name, &cause)?,
                },
                None => drop(self.state.variables.insert(word.as_str().into(), Rc::default())),
            }
        }
        Ok(())
    }

    fn set_options(&mut self, mut words: &[Text]) {
        while let [first, rest @ ..] = words {
            let option = first.as_str();
            if option == "--" || !option.starts_with(['-', '+']) {
                let arguments = if option == "--" { rest } else { words };
                (self.state.arguments, self.state.shifted) = (Rc::new(arguments.to_vec()), None);
                return;
            }
            let named = rest.first().filter(|_| option.ends_with('o'));
            if option.contains('a') || named.is_some_and(|name| name.as_str() == "allexport") {
                self.state.exports_all = option.starts_with('-');
            }
            words = &rest[usize::from(named.is_some())..];
        }
    }

    fn shift(&mut self, count: Option<usize>, words: &[Text]) -> Result<()> {
        self.budget.spend(self.state.arguments.iter().map(Text::weight).sum())?;
        let Some(count) = count else {
            let unknown = Text::hole(self.unevaluated(&Text::join(words, " ")));
            self.state.arguments = Rc::new(vec![unknown; self.state.arguments.len()]);
            return Ok(());
        };
        self.state.status = Truth::Known(count <= self.state.arguments.len());
        self.state.arguments = Rc::new(self.state.arguments.get(count..).unwrap_or_default().to_vec());
        self.state.shifted = self.state.shifted.map(|shifted| shifted + count.min(DEPTH));
        Ok(())
    }

    fn change_directory(&mut self, builtin: &str, arguments: &[Text]) -> Result<()> {
        let target = arguments.iter().find(|word| !matches!(word.as_str(), "--" | "-P" | "-L"));
        let directory = match (builtin, target) {
            ("popd", _) => self.directories.pop().unwrap_or_else(|| self.state.directory.clone()),
            (_, Some(target)) if target.as_str() != "-" => Rc::new(self.absolute(target)),
            (_, Some(_)) => Rc::new(self.get("OLDPWD").unwrap_or(&self.state.directory).clone()),
            (_, None) => Rc::new(Text::hole(self.inherited("HOME", self.budget.at))),
        };
        self.budget.spend(4 * directory.weight())?;
        let old = std::mem::replace(&mut self.state.directory, directory);
        self.directories.extend((builtin == "pushd").then(|| old.clone()));
        self.set("OLDPWD", Text::clone(&old))
    }

    fn read_input(&mut self, builtin: &Text, words: &[Text]) -> Result<()> {
        let is_value = |index: usize| {
            let before = index.checked_sub(1).map_or("", |before| words[before].as_str());
            builtin.as_str() == "read"
                && before.starts_with('-')
                && before.ends_with(['p', 'd', 'n', 't', 'u'])
        };
        let names =
            words.iter().enumerate().filter(|(index, word)| is_name(word.as_str()) && !is_value(*index));
        let mut names: Vec<&str> = names.map(|(_, word)| word.as_str()).collect();
        names.extend(names.is_empty().then_some("REPLY"));
        let has = |letter| {
            words.iter().any(|word| word.as_str().starts_with('-') && word.as_str().contains(letter))
        };
        // `read -d '' NAME <<EOF` is the usual way to put several lines into a variable.
        let takes_all = words.windows(2).any(|pair| pair[0].as_str().ends_with('d') && pair[1].is_empty());
        if let (true, &[name], Some(input)) =
            (takes_all && !has('a'), names.as_slice(), self.state.input.clone())
        {
            self.budget.spend(input.weight())?;
            self.state.status = Truth::Known(false);
            let text = if has('r') { Text::clone(&input) } else { self.joined_lines(&input)? };
            return self.set(name, text.part(text.as_str().trim_matches([' ', '\t', '\n'])));
        }
        let input =
            self.state.input.clone().filter(|input| input.known().is_some() && !has('d') && !has('n'));
        let Some(input) = input else {
            let cause = self.state.input.as_ref().and_then(|input| input.cause().cloned());
            let cause = cause
                .unwrap_or_else(|| Unknown::new(Cause::Command(builtin.as_str().into()), builtin.span()));
            self.state.status = Truth::Unknown(cause.clone());
            return names.iter().try_for_each(|name| self.forget(name, &cause));
        };
        self.budget.spend(input.weight())?;
        if builtin.as_str() != "read" {
            self.budget.spend(16 * input.len())?;
            self.variable(names[0])?
                .set_values(input.as_str().lines().map(|line| input.part(line)).collect());
            return Ok(());
        }
        let end = input.as_str().find('\n');
        self.state.status = Truth::Known(end.is_some());
        let line = input.slice(0..end.unwrap_or(input.len()));
        self.state.input = Some(Rc::new(input.tail(line.len() + 1)));
        let mut fields = vec![];
        self.split(vec![Part::Loose(line)], &mut fields)?;
        if has('a') {
            self.variable(names[0])?.set_values(fields);
            return Ok(());
        }
        let separator: String = self.separators().chars().take(1).collect();
        let rest = Text::join(&fields.split_off(fields.len().min(names.len() - 1)), &separator);
        fields.resize(names.len() - 1, Text::default());
        names.iter().zip(fields.into_iter().chain([rest])).try_for_each(|(name, value)| self.set(name, value))
    }

    /// The text without each backslash that ends a line, and that line's end.
    fn joined_lines(&mut self, text: &Text) -> Result<Text> {
        let breaks = text.as_str().match_indices("\\\n").map(|(at, _)| (at..at + 2, Text::default()));
        self.spliced(text, breaks)
    }

    /// Takes one option a word, as in `-p 4`, `-p4` and `-v`.
    fn getopts(&mut self, words: &[Text]) -> Result<()> {
        let [letters, name, ..] = words else { return Ok(()) };
        let index = self.get("OPTIND").and_then(Text::number::<usize>).unwrap_or(1).saturating_sub(1);
        let arguments = self.state.arguments.clone();
        let option =
            arguments.get(index).filter(|word| word.as_str().starts_with('-') && word.as_str() != "--");
        let letter = option.map(|option| option.slice(1..2)).unwrap_or_default();
        let Some(option) = option.filter(|_| !letter.is_empty()) else {
            self.state.status = Truth::Known(false);
            return self.set("OPTIND", Text::plain(index.saturating_add(1).to_string()));
        };
        let takes_value = letters.as_str().contains(&format!("{}:", letter.as_str()));
        let takes_next = takes_value && option.len() == 2;
        let value =
            if takes_next { arguments.get(index + 1).cloned().unwrap_or_default() } else { option.tail(2) };
        let letter = match letters.as_str().contains(letter.as_str()) {
            _ if !takes_value && option.len() > 2 => Text::hole(self.unevaluated(option)),
            true => letter,
            false => Text::plain("?"),
        };
        self.set("OPTARG", value)?;
        self.set("OPTIND", Text::plain((index + 2 + usize::from(takes_next)).to_string()))?;
        self.set(name.as_str(), letter)
    }
}
