//! Models of the small programs with which scripts compute values and write files.

use crate::files::file_name;
use crate::limits::Result;
use crate::pieces::{Quoting, unescape};
use crate::shell::Shell;
use crate::state::Truth;
use crate::text::Text;

/// The text as one word of bash.
pub(crate) fn quoted(text: &Text) -> Text {
    let parts: Vec<_> = text.as_str().split('\'').map(|part| text.part(part)).collect();
    Text::join(&[Text::plain("'"), Text::join(&parts, r"'\''"), Text::plain("'")], "")
}

fn operands(arguments: &[Text]) -> Vec<&Text> {
    arguments.iter().filter(|word| !word.as_str().starts_with('-')).collect()
}

impl Shell<'_> {
    /// What the program prints, if it is one that is modelled and used in a way that is.
    pub(crate) fn tool(&mut self, name: &str, arguments: &[Text]) -> Result<Option<Text>> {
        let line = |text: Text| Some(text.followed_by("\n"));
        let has = |option: &str| arguments.iter().any(|word| word.as_str() == option);
        Ok(match (name, operands(arguments).as_slice()) {
            ("echo", _) => Some(self.echo(arguments)?),
            ("printf", _) => self.printf(arguments)?,
            ("pwd", _) => line(Text::clone(&self.state.directory)),
            ("realpath", [path]) => line(self.absolute(path)),
            ("readlink", [path]) if arguments.len() > 1 => line(self.absolute(path)),
            ("dirname", [path]) => line(directory_name(path)),
            ("basename", [path, suffix @ ..]) => {
                let name = file_name(path.as_str());
                line(
                    path.part(suffix.first().and_then(|end| name.strip_suffix(end.as_str())).unwrap_or(name)),
                )
            }
            ("which", [program]) if self.state.output.is_some() && program.as_str().starts_with("python") => {
                line(Text::clone(program))
            }
            ("expr", _) => line(self.integer_formula(&Text::join(arguments, " "))?),
            ("bc", _) if arguments.is_empty() => {
                let input = self.input(&[])?;
                line(self.integer_formula(&input)?)
            }
            ("seq", _) => self.seq(arguments)?,
            ("cat", paths) => Some(self.input(paths)?),
            ("tee", paths) => {
                let input = self.input(&[])?;
                paths.iter().try_for_each(|path| self.write(path, input.clone(), has("-a")))?;
                Some(input)
            }
            ("cp" | "mv", [from, to]) => {
                let content = self.content(from)?;
                let inside = Text::join(&[Text::clone(to), from.part(file_name(from.as_str()))], "/");
                self.write(&inside, content.clone(), false)?;
                self.write(to, content, false)?;
                Some(Text::default())
            }
            ("envsubst", []) => {
                let template = self.input(&[])?;
                let is_plain = !template.as_str().contains("$(") && !template.as_str().contains('`');
                is_plain.then(|| self.expand_quoted(&template, Quoting::Heredoc)).transpose()?
            }
            ("sed", _) => self.sed(arguments)?,
            _ => self.filter(name, arguments)?,
        })
    }

    /// The named files one after the other, or standard input.
    pub(crate) fn input(&mut self, paths: &[&Text]) -> Result<Text> {
        let mut input = Text::default();
        for path in paths {
            let content = self.content(path)?;
            self.budget.append(&mut input, &content)?;
        }
        if paths.is_empty() {
            let terminal = Text::hole(self.unevaluated(&Text::plain("standard input")));
            self.budget.append(&mut input, self.state.input.as_deref().unwrap_or(&terminal))?;
        }
        Ok(input)
    }

    fn echo(&mut self, arguments: &[Text]) -> Result<Text> {
        let options =
            arguments.iter().take_while(|word| matches!(word.as_str(), "-n" | "-e" | "-ne" | "-en"));
        let has = |letter| options.clone().any(|option| option.as_str().contains(letter));
        let text = Text::join(&arguments[options.clone().count()..], " ");
        let text = if has('e') { self.unescaped(&text)? } else { text };
        Ok(text.followed_by(if has('n') { "" } else { "\n" }))
    }

    fn unescaped(&mut self, text: &Text) -> Result<Text> {
        let mut done = 0;
        let escapes = text.as_str().match_indices('\\').filter_map(|(at, _)| {
            let escape = text.as_str().get(at..at + 2).filter(|_| at >= done)?;
            done = at + 2;
            Some((at..done, Text::plain(unescape(escape))))
        });
        self.spliced(text, escapes)
    }

    fn printf(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (variable, format, mut values) = match arguments {
            [option, name, format, values @ ..] if option.as_str() == "-v" => (Some(name), format, values),
            [option, format, values @ ..] if option.as_str() == "--" => (None, format, values),
            [format, values @ ..] => (None, format, values),
            [] => return Ok(None),
        };
        let format = self.unescaped(format)?;
        let mut printed = Text::default();
        loop {
            let (left, mut done, mut fields) = (values.len(), 0, vec![]);
            for (at, _) in format.as_str().match_indices('%') {
                let rest = &format.as_str()[at + 1..];
                let Some(end) =
                    rest.find(|c: char| c.is_ascii_alphabetic() || c == '%').filter(|_| at >= done)
                else {
                    continue;
                };
                done = at + end + 2;
                let value = if &rest[..=end] == "%" { None } else { values.split_off_first() };
                let value = value.cloned().unwrap_or_default();
                fields.push((
                    at..done,
                    match &rest[..=end] {
                        "%" => Text::plain("%"),
                        "s" | "d" | "i" => value,
                        "q" => quoted(&value),
                        _ => Text::hole(self.unevaluated(&format.slice(at..done))),
                    },
                ));
            }
            let round = self.spliced(&format, fields)?;
            self.budget.append(&mut printed, &round)?;
            if values.is_empty() || values.len() == left {
                break;
            }
        }
        match variable {
            Some(name) => self.set(name.as_str(), printed).map(|()| Some(Text::default())),
            None => Ok(Some(printed)),
        }
    }

    /// The part of `expr` and `bc` that agrees with shell arithmetic.
    fn integer_formula(&mut self, formula: &Text) -> Result<Text> {
        let digits = formula.as_str().split(|c: char| !c.is_ascii_digit());
        let agrees = formula.as_str().chars().all(|c| c.is_ascii_digit() || " \n+-*/%()".contains(c))
            && digits.clone().all(|number| number.len() < 2 || !number.starts_with('0'))
            && digits.map(str::len).sum::<usize>() < 19;
        if !agrees {
            self.state.status = Truth::Unknown(self.unevaluated(formula));
            return Ok(Text::hole(self.unevaluated(formula)));
        }
        self.arithmetic_text(formula, self.budget.at)
    }

    fn seq(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (separator, arguments) = match arguments {
            [option, separator, rest @ ..] if option.as_str() == "-s" => (separator.as_str(), rest),
            [option, rest @ ..] if option.as_str().starts_with("-s") => (&option.as_str()[2..], rest),
            _ => ("\n", arguments),
        };
        let numbers: Option<Vec<i64>> = arguments.iter().map(Text::number).collect();
        let (first, step, last) = match numbers.as_deref() {
            Some(&[last]) => (1, 1, last),
            Some(&[first, last]) => (first, 1, last),
            Some(&[first, step, last]) if step != 0 => (first, step, last),
            _ => return Ok(None),
        };
        let mut printed = String::new();
        let numbers = std::iter::successors(Some(first), |number| number.checked_add(step));
        for number in numbers.take_while(|number| if step > 0 { *number <= last } else { *number >= last }) {
            printed += &format!("{}{number}", if printed.is_empty() { "" } else { separator });
            self.budget.fits(printed.len())?;
        }
        self.budget.spend(4 * printed.len())?;
        Ok(Some(Text::computed(printed + "\n", self.budget.at)))
    }
}

fn directory_name(path: &Text) -> Text {
    match path.as_str().trim_end_matches('/').rsplit_once('/') {
        Some((directory, name)) if path.part(name).known().is_some() => {
            path.part(directory).followed_by(if directory.is_empty() { "/" } else { "" })
        }
        _ => path.map(|path| if path == "/" { "/" } else { "." }.to_owned()),
    }
}
