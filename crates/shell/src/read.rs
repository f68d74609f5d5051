//! `read`, `mapfile` and `getopts`.

use std::rc::Rc;
use std::sync::Arc;

use crate::assign::Assignment;
use crate::limits::Result;
use crate::options::short_options;
use crate::shell::Shell;
use crate::status::Status;
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

impl Shell<'_> {
    pub(crate) fn read_line(&mut self, builtin: &Text, words: &[Text]) -> Result<()> {
        let (options, names) = short_options(words, "adinNptu");
        let value = |letter| options.iter().rfind(|(given, _)| *given == letter).map(|(_, value)| value);
        let reply = [Text::plain("REPLY")];
        let targets = value('a').map_or(if names.is_empty() { &reply } else { names }, std::slice::from_ref);
        let delimiter =
            value('d').map_or(Some('\n'), |word| Some(word.known()?.chars().next().unwrap_or('\0')));
        let separators = self.separators();
        // `read -d '' NAME <<EOF` is the usual way to put several lines into a variable, unknown parts and all.
        let takes_all = delimiter == Some('\0') && names.len() == 1 && value('a').is_none();
        let input = self.state.input.clone().filter(|input| takes_all || input.known().is_some());
        let is_modelled = options.iter().all(|(letter, value)| match letter {
            't' => value.number::<f64>().is_some_and(|seconds| seconds > 0.0),
            'u' => value.as_str() == "0",
            _ => "adeprs".contains(*letter),
        });
        let (Some(input), Some(delimiter), Ok(separators), true) =
            (input, delimiter, separators, is_modelled)
        else {
            return self.read_unknown(builtin, targets);
        };
        self.budget.spend(input.weight())?;
        let Some((line, end)) = self.first_line(&input, delimiter, value('r').is_some(), &separators)? else {
            return self.read_unknown(builtin, targets);
        };
        self.state.status = Status::Code(end.is_none().into());
        self.state.input = Some(Rc::new(input.tail(end.unwrap_or(input.len()))));
        if value('a').is_some() {
            let fields = self.fields(line)?;
            return self.assign(Assignment::list(targets[0].as_str(), fields));
        } else if names.is_empty() {
            return self.set("REPLY", line);
        }
        let is_blank = |c: char| c.is_ascii_whitespace() && separators.contains(c);
        let mut rest = line.as_str().trim_matches(is_blank);
        for (index, name) in names.iter().enumerate() {
            let (field, after) = rest.split_at(rest.find(|c| separators.contains(c)).unwrap_or(rest.len()));
            let after = after.trim_start_matches(is_blank);
            let after =
                after.strip_prefix(|c| separators.contains(c)).unwrap_or(after).trim_start_matches(is_blank);
            let takes_rest = index + 1 == names.len() && !after.is_empty();
            self.set_named(name, line.part(if takes_rest { rest } else { field }))?;
            rest = after;
        }
        Ok(())
    }

    /// The text before the delimiter, and where the input goes on. `None` if a backslash protects a separator.
    fn first_line(
        &mut self,
        input: &Text,
        delimiter: char,
        is_raw: bool,
        separators: &str,
    ) -> Result<Option<(Text, Option<usize>)>> {
        let (mut characters, mut dropped, mut end) = (input.as_str().char_indices(), vec![], None);
        while let Some((at, character)) = characters.next() {
            if character == '\\' && !is_raw {
                match characters.next() {
                    Some((_, '\n')) => dropped.push((at..at + 2, Text::default())),
                    Some((_, escaped)) if !separators.contains(escaped) => {
                        dropped.push((at..at + 1, Text::default()))
                    }
                    _ => return Ok(None),
                }
            } else if character == delimiter {
                end = Some(at);
                break;
            }
        }
        let line = self.spliced(&input.slice(0..end.unwrap_or(input.len())), dropped)?;
        Ok(Some((line, end.map(|end| end + delimiter.len_utf8()))))
    }

    fn read_unknown(&mut self, builtin: &Text, targets: &[Text]) -> Result<()> {
        let cause = self.state.input.as_ref().and_then(|input| input.cause().cloned());
        let cause =
            cause.unwrap_or_else(|| Unknown::new(Cause::Command(builtin.as_str().into()), builtin.span()));
        self.state.input = self.state.input.take().map(|_| Rc::new(Text::hole(cause.clone())));
        self.state.status = Status::Unknown(cause.clone());
        targets.iter().try_for_each(|target| self.forget_named(target, &cause))
    }

    pub(crate) fn read_lines(&mut self, builtin: &Text, words: &[Text]) -> Result<()> {
        let (options, names) = short_options(words, "CcdnOsu");
        let name = names.first().cloned().unwrap_or_else(|| Text::plain("MAPFILE"));
        let is_modelled = options.iter().all(|(letter, _)| *letter == 't') && name.known().is_some();
        let Some(input) = self.state.input.clone().filter(|input| is_modelled && input.known().is_some())
        else {
            if options.iter().any(|(letter, _)| *letter == 'C') {
                self.forget_all(&self.unsupported("mapfile -C"))?;
            }
            return self.read_unknown(builtin, &[name]);
        };
        self.budget.spend(16 * input.len())?;
        self.state.input = Some(Rc::default());
        let lines = input.as_str().split_inclusive('\n');
        let lines =
            lines.map(|line| input.part(if options.is_empty() { line } else { line.trim_end_matches('\n') }));
        self.assign(Assignment::list(name.as_str(), lines.collect()))
    }

    /// Takes one option a word, as in `-p 4`, `-p4` and `-v`.
    pub(crate) fn getopts(&mut self, letters: &Text, name: &Text, own: &[Text]) -> Result<()> {
        let arguments = if own.is_empty() { self.state.arguments.clone() } else { Rc::new(own.to_vec()) };
        let position = self.value_of("OPTIND")?;
        let index = if position.is_empty() { Some(1) } else { position.number::<usize>() };
        let Some(index) =
            index.filter(|_| letters.known().is_some()).map(|index| index.clamp(1, arguments.len() + 1) - 1)
        else {
            return self.lose_options(name, self.unevaluated(&Text::join(&[position, letters.clone()], " ")));
        };
        self.budget.spend(index)?;
        let word = arguments.get(index).cloned().unwrap_or_default();
        let mut before = arguments.iter().take(index + 1);
        if let Some(unknown) = before.find(|word| word.is_uncounted()).or(word.cause().map(|_| &word)) {
            return self.lose_options(name, self.unevaluated(unknown));
        }
        let letter = word.as_str().strip_prefix('-').and_then(|rest| rest.chars().next());
        let Some(letter) = letter.filter(|_| word.as_str() != "--") else {
            self.state.status = Status::Code(1);
            return self.take_option(name, '?', None, index + usize::from(word.as_str() == "--"));
        };
        let (is_silent, letters) = (letters.as_str().starts_with(':'), letters.as_str());
        let (attached, shown) = (word.tail(1 + letter.len_utf8()), is_silent.then(|| Text::plain(letter)));
        let takes_value = letter != ':' && letters.contains(&format!("{letter}:"));
        match (takes_value, arguments.get(index + 1)) {
            (true, _) if !attached.is_empty() => self.take_option(name, letter, Some(attached), index + 1),
            (true, Some(value)) => self.take_option(name, letter, Some(value.clone()), index + 2),
            (true, None) => self.take_option(name, if is_silent { ':' } else { '?' }, shown, index + 1),
            _ if !attached.is_empty() => self.lose_options(name, self.unevaluated(&word)),
            _ if letter != ':' && letters.contains(letter) => self.take_option(name, letter, None, index + 1),
            _ => self.take_option(name, '?', shown, index + 1),
        }
    }

    fn take_option(&mut self, name: &Text, letter: char, value: Option<Text>, taken: usize) -> Result<()> {
        match value {
            Some(value) => self.set("OPTARG", value)?,
            None => self.variable("OPTARG")?.clear(),
        }
        self.set("OPTIND", Text::plain((taken + 1).to_string()))?;
        self.set_named(name, Text::plain(letter))
    }

    fn lose_options(&mut self, name: &Text, cause: Arc<Unknown>) -> Result<()> {
        self.state.status = Status::Unknown(cause.clone());
        ["OPTARG", "OPTIND"].iter().try_for_each(|name| self.forget(name, &cause))?;
        self.forget_named(name, &cause)
    }
}
