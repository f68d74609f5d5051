//! Models of the small programs with which scripts compute values. Any use that is not modelled has an unknown result.

use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;

use crate::disk::file_name;
use crate::limits::Result;
use crate::options::short_options;
use crate::shell::Shell;
use crate::status::{Status, Truth};
use crate::text::Text;
use crate::unknown::{Cause, Unknown};

impl Shell<'_> {
    /// What the program prints, if it is one that is modelled and used in a way that is.
    pub(crate) fn tool(&mut self, name: &str, arguments: &[Text]) -> Result<Option<Text>> {
        let line = |text: Text| Some(text.followed_by("\n"));
        let (options, operands) = short_options(arguments, "");
        let takes = |letters: &str| options.iter().all(|(letter, _)| letters.contains(*letter));
        Ok(match (name, operands) {
            ("echo", _) => Some(self.echo(arguments)?),
            ("printf", _) => self.printf(arguments)?,
            ("pwd", _) => line(Text::clone(&self.state.directory)),
            ("realpath", [path]) if takes("emsLP") => line(self.absolute(path)),
            ("readlink", [path]) if takes("efm") && !options.is_empty() => line(self.absolute(path)),
            ("dirname", [path]) if takes("") => line(directory_name(path)),
            ("basename", [path, suffix @ ..]) if takes("") && suffix.len() < 2 => {
                base_name(path, suffix.first()).and_then(line)
            }
            ("which", [program]) if self.state.output.is_some() && program.as_str().starts_with("python") => {
                self.state.status = Status::Unknown(self.output_unknown(name));
                line(Text::clone(program))
            }
            ("nproc" | "mktemp", _) => line(Text::unknown_word(self.output_unknown(name))),
            ("hostname", []) if takes("fs") => line(Text::unknown_word(self.output_unknown(name))),
            ("date", [format]) if format.as_str().starts_with('+') && format.is_one_word() => {
                line(Text::unknown_word(self.output_unknown(name)))
            }
            ("expr", _) => self.expr(arguments)?.and_then(line),
            ("bc", []) if takes("q") => self.bc()?.and_then(line),
            ("seq", _) => self.seq(arguments)?,
            ("envsubst", []) if takes("") => self.envsubst()?,
            ("sed", _) => self.sed(arguments)?,
            ("xargs", [_, ..]) => self.xargs(arguments)?,
            _ => match self.file_tool(name, arguments)? {
                None => self.filter(name, arguments)?,
                printed => printed,
            },
        })
    }

    pub(crate) fn output_unknown(&self, program: &str) -> Arc<Unknown> {
        Unknown::new(Cause::Command(program.to_owned()), self.budget.at)
    }

    /// The named files one after the other, or standard input, which is used up.
    pub(crate) fn input(&mut self, paths: &[&Text]) -> Result<Text> {
        let (mut input, standard) = (Text::default(), Text::plain("-"));
        for path in paths.iter().copied().chain(paths.is_empty().then_some(&standard)) {
            let content = match path.as_str() {
                "-" => self.content(&Text::plain("/dev/stdin"))?,
                _ => self.content(path)?,
            };
            if matches!(path.as_str(), "-" | "/dev/stdin") && self.state.input.is_some() {
                self.state.input = Some(Rc::default());
            }
            if let Some(cause) = content.cause().filter(|_| content.is_hole()) {
                self.state.status = Status::Unknown(cause.clone());
            }
            self.budget.append(&mut input, &content)?;
        }
        Ok(input)
    }

    fn expr(&mut self, words: &[Text]) -> Result<Option<Text>> {
        let is_token = |word: &Text| word.number::<i64>().is_some() || word.len() == 1 || word.is_hole();
        let result = self.integer_formula(&Text::join(words, " "))?.filter(|_| words.iter().all(is_token));
        if let Some(result) = &result {
            self.state.status = Truth::of(&[result], || result.as_str() != "0").into();
        }
        Ok(result)
    }

    fn bc(&mut self) -> Result<Option<Text>> {
        let input = self.content(&Text::plain("/dev/stdin"))?;
        let line = input.as_str().strip_suffix('\n').filter(|line| !line.contains("--"));
        let Some(result) = line.map(|line| self.integer_formula(&input.part(line))).transpose()?.flatten()
        else {
            return Ok(None);
        };
        self.input(&[]).map(|_| Some(result))
    }

    /// The part of `expr` and `bc` that agrees with shell arithmetic.
    fn integer_formula(&mut self, formula: &Text) -> Result<Option<Text>> {
        static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
            let term = r"[ (]*-?(0|[1-9][0-9]*)[ )]*";
            Regex::new(&format!("^{term}([-+*/%]{term})*$")).expect("a valid pattern")
        });
        if let Some(cause) = formula.cause() {
            return Ok(Some(Text::unknown_word(cause.clone())));
        }
        let digits = formula.as_str().bytes().filter(u8::is_ascii_digit).count();
        if formula.len() > 256 || digits > 18 || !FORMULA.is_match(formula.as_str()) {
            return Ok(None);
        }
        let number = self.calculate(formula)?;
        Ok(self.fault.take().is_none().then(|| Text::of_number(number, self.budget.at)))
    }

    fn seq(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (separator, arguments) = match arguments {
            [option, separator, rest @ ..] if option.as_str() == "-s" => (separator.clone(), rest),
            [option, rest @ ..] if option.as_str().starts_with("-s") => (option.tail(2), rest),
            _ => (Text::plain("\n"), arguments),
        };
        let numbers: Option<Vec<i64>> = arguments.iter().map(Text::number).collect();
        let (first, step, last, separator) = match (numbers.as_deref(), separator.known()) {
            (Some(&[last]), Some(separator)) => (1, 1, last, separator),
            (Some(&[first, last]), Some(separator)) => (first, 1, last, separator),
            (Some(&[first, step, last]), Some(separator)) if step != 0 => (first, step, last, separator),
            _ => return Ok(None),
        };
        let mut printed = String::new();
        let numbers = std::iter::successors(Some(first), |number| number.checked_add(step));
        for number in numbers.take_while(|number| if step > 0 { *number <= last } else { *number >= last }) {
            printed += &format!("{}{number}", if printed.is_empty() { "" } else { separator });
            self.budget.fits(printed.len())?;
        }
        self.budget.spend(8 * printed.len())?;
        let end = if printed.is_empty() { "" } else { "\n" };
        Ok(Some(Text::computed(printed + end, self.budget.at)))
    }

    /// It knows `$NAME` and `${NAME}`, and sees only exported variables.
    fn envsubst(&mut self) -> Result<Option<Text>> {
        static REFERENCE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}").expect("a valid pattern"));
        let template = self.input(&[])?;
        self.budget.spend(16 * template.len())?;
        let mut edits = vec![];
        for found in REFERENCE.find_iter(template.as_str()) {
            let name = found.as_str().trim_matches(['$', '{', '}']);
            let is_hidden = self
                .state
                .variables
                .get(name)
                .is_some_and(|variable| !variable.exported && !variable.inherited);
            let value = if is_hidden { Text::default() } else { self.value_of(name)? };
            self.budget.spend(value.weight())?;
            edits.push((found.range(), value.used_at(template.slice(found.range()).span())));
        }
        self.spliced(&template, edits).map(Some)
    }

    /// Runs the command with unknown words where the input would go.
    fn xargs(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (options, command) = short_options(arguments, "adEILnPs");
        let marker = options.iter().find(|(letter, _)| *letter == 'I').map(|(_, marker)| marker.as_str());
        let (cause, mut words) = (self.output_unknown("xargs"), vec![]);
        for word in command {
            let places = marker.into_iter().flat_map(|marker| word.as_str().match_indices(marker));
            words.push(self.spliced(
                word,
                places.map(|(at, found)| (at..at + found.len(), Text::hole(cause.clone()))),
            )?);
        }
        words.extend(marker.is_none().then(|| Text::unknown_words(cause.clone())));
        self.nested(|shell| shell.subshell(|shell| shell.external(&words)))?;
        self.state.status = Status::Unknown(cause.clone());
        Ok(Some(Text::hole(cause)))
    }
}

fn directory_name(path: &Text) -> Text {
    match path.as_str().trim_end_matches('/').rsplit_once('/') {
        Some((directory, name)) if path.part(name).known().is_some() => {
            let directory = directory.trim_end_matches('/');
            path.part(directory).followed_by(if directory.is_empty() { "/" } else { "" })
        }
        _ => path.map(|path| if path.starts_with('/') { "/" } else { "." }.to_owned()),
    }
}

fn base_name(path: &Text, suffix: Option<&Text>) -> Option<Text> {
    let name = Some(file_name(path.as_str())).filter(|name| !name.is_empty())?;
    let suffix = suffix.map_or(Some(""), Text::known)?;
    Some(path.part(name.strip_suffix(suffix).filter(|stem| !stem.is_empty()).unwrap_or(name)))
}
