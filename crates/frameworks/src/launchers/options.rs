//! Reads a launcher's words by its table, up to the command that it starts.

use pipeplan_diagnostics::Role;
use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_job::Edit;
use pipeplan_shell::{Text, is_flag};

use super::setting::Setting;
use super::syntax::{Found, Kind, Parser, Syntax};

/// Words that the launcher refuses.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub(super) at: Setting,
    /// What follows the launcher's name in the message.
    pub(super) what: String,
    /// The key that was probably meant.
    pub(super) meant: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    /// Each under the first name that the table has for it.
    given: Vec<(&'static str, Setting)>,
    pub(super) faults: Vec<Fault>,
    /// A word that is not known and may hold more options.
    hidden: Option<Text>,
}

impl Options {
    /// The last value of an option. If it is absent and may be hidden, its value is unknown.
    pub(super) fn get(&self, name: &str) -> Option<Setting> {
        let hidden = || Some(Setting::option(format!("--{name}"), Text::default(), self.hidden.clone()?));
        self.written(name).cloned().or_else(hidden)
    }

    /// The last value of an option that is there to see.
    pub(super) fn written(&self, name: &str) -> Option<&Setting> {
        self.given.iter().rfind(|(given, _)| *given == name).map(|(_, setting)| setting)
    }

    /// The same, unless a condition that is not known decides whether it is given.
    pub(super) fn certain(&self, name: &str) -> Option<&Setting> {
        self.written(name).filter(|setting| setting.flag.doubt().is_none())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &(&'static str, Setting)> {
        self.given.iter()
    }

    /// Adds options that override these.
    pub(super) fn extend(&mut self, later: Self) {
        self.given.extend(later.given);
        self.faults.extend(later.faults);
        self.hidden = self.hidden.take().or(later.hidden);
    }
}

impl Fault {
    /// The edits that put the key that was meant in its place.
    pub(super) fn respelled(&self) -> Option<[Edit; 2]> {
        let (key, value) = (self.meant.as_ref()?, self.at.value.known()?);
        let set = match value {
            "" => Edit::set(Role::Launcher, key, true),
            value => Edit::set(Role::Launcher, key, value),
        };
        Some([set, self.at.remove()])
    }
}

pub(super) struct Reader<'a> {
    pub(super) syntax: &'a Syntax,
    /// What a fix puts before each flag, such as `#SBATCH `.
    pub(super) prefix: &'a str,
    pub(super) is_command: &'a dyn Fn(&str) -> bool,
    /// Whether the words still have their quotes, because no shell has read them.
    pub(super) has_quotes: bool,
}

impl Reader<'_> {
    /// The options, and the words after them.
    pub(super) fn read<'w>(&self, mut words: &'w [Text]) -> (Options, &'w [Text]) {
        let mut options = Options::default();
        while let [word, rest @ ..] = words {
            let is_unknown = word.is_hole() || (word.as_str().starts_with('-') && word.known().is_none());
            if is_flag(word.as_str()) {
                words = self.option(word, rest, &mut options);
            } else if word.as_str() == "--" {
                return (options, rest);
            } else if is_unknown && self.is_before_command(rest) {
                // Among the options of srun or mpirun, a variable that nobody gave counts as empty.
                if self.syntax.parser == Parser::Argparse || !word.is_not_given() {
                    options.hidden.get_or_insert_with(|| word.clone());
                }
                words = rest;
            } else {
                break;
            }
        }
        (options, words)
    }

    /// Whether an unknown word before `rest` stands for options, and not for the command.
    fn is_before_command(&self, rest: &[Text]) -> bool {
        let mut near = rest.iter().map(Text::as_str).take(24).take_while(|word| !word.starts_with("--micro"));
        let is_program = |word: &str| word.ends_with(".py") || word == "-m";
        match self.syntax.parser {
            Parser::Argparse => near.any(is_program),
            // In `srun $PYTHON train.py`, it is the command.
            _ => near
                .find(|word| is_program(word) || (self.is_command)(word))
                .is_none_or(|word| !is_program(word)),
        }
    }

    /// The flag in a word, the value that is joined to it, and its option or else the names that it may stand for.
    fn find(&self, word: &Text) -> (Text, Option<Text>, Result<Found, Vec<String>>) {
        let text = word.as_str();
        let (flag, value) = text.split_once('=').map_or((text, None), |(flag, value)| (flag, Some(value)));
        let (flag, value) = (word.part(flag), value.map(|value| word.part(value)));
        if text.starts_with("--") || self.syntax.parser == Parser::Loose {
            let found = self.syntax.long(flag.as_str().trim_start_matches('-'));
            return (flag, value, found);
        }
        // Short switches may be run together, and the last letter may have its value attached.
        for end in 2..=text.len() {
            match text.get(end - 1..end).and_then(|letter| self.syntax.short(letter)) {
                Some(found) if end == text.len() => return (word.clone(), None, Ok(found)),
                Some((_, Kind::Switch)) => {}
                Some(found) => {
                    let takes_equals = self.syntax.parser == Parser::Argparse;
                    let attached =
                        text[end..].strip_prefix('=').filter(|_| takes_equals).unwrap_or(&text[end..]);
                    return (word.part(&text[..end]), Some(word.part(attached)), Ok(found));
                }
                None => break,
            }
        }
        (flag, value, Err(vec![]))
    }

    fn option<'w>(&self, word: &Text, mut rest: &'w [Text], options: &mut Options) -> &'w [Text] {
        let (flag, joined, found) = self.find(word);
        let is_value = |next: &&Text| match (&found, next.as_str()) {
            (Ok((_, Kind::Switch | Kind::Optional)), _) => false,
            (Ok(_), _) if self.syntax.parser != Parser::Argparse => true,
            (_, next) if is_flag(next) && !next.contains(' ') => false,
            (Ok(_), next) => !next.ends_with(".py"),
            (Err(_), next) => !(self.is_command)(next),
        };
        let next = rest.first().filter(is_value).filter(|_| joined.is_none());
        if next.is_some() {
            rest = rest.get(1 + usize::from(matches!(found, Ok((_, Kind::TwoWords))))..).unwrap_or_default();
        }
        let value = joined.or(next.cloned()).map(|value| match self.has_quotes {
            true => value.part(value.as_str().trim_matches(['"', '\''])),
            false => value,
        });
        let key = format!("{}{}", self.prefix, flag.as_str());
        // An option that may be absent has no known value.
        let held = flag.doubt().map_or(value.clone().unwrap_or_default(), |_| flag.clone());
        let at = Setting::option(key, flag.clone(), held);
        let (typed, mut meant) = (flag.as_str(), None);
        let what = match found {
            Ok((name, kind)) => {
                options.given.push((name, at.clone()));
                match (kind, value) {
                    (Kind::Switch, Some(_)) => Some(format!("takes no value after {typed}")),
                    (Kind::Switch | Kind::Optional, _) => None,
                    (_, None) => Some(format!("needs a value after {typed}")),
                    (_, Some(value)) => value.known().and_then(|value| {
                        Some(format!("needs {} after {typed}, not `{value}`", kind.expected(value)?))
                    }),
                }
            }
            // The unknown word may have been the program, whose option this then is.
            Err(_) if flag.known().is_none() || options.hidden.is_some() => {
                options.hidden.get_or_insert(flag);
                return rest;
            }
            Err(_) if typed.contains(' ') => {
                Some(format!("gets `{typed}` as one word, because of its quotes"))
            }
            Err(longer) => {
                let near = self.meant(typed, &longer);
                meant = near.as_ref().map(|flag| format!("{}{flag}", self.prefix));
                match longer.len() {
                    0 if self.syntax.parser == Parser::Getopt && near.is_none() => None,
                    0 => Some(format!("has no option {typed}")),
                    _ => Some(format!("cannot tell whether {typed} is {}", list(longer, "or"))),
                }
            }
        };
        if let Some(what) = what.filter(|_| self.syntax.parser != Parser::Loose && flag.doubt().is_none()) {
            options.faults.push(Fault { at, what, meant });
        }
        rest
    }

    /// The flag that was probably meant.
    fn meant(&self, typed: &str, longer: &[String]) -> Option<String> {
        let name = typed.trim_start_matches('-');
        let only = || {
            longer
                .first()
                .filter(|first| longer.iter().all(|other| other.replace('-', "_") == first.replace('-', "_")))
        };
        let near = nearest(name, self.syntax.long_names());
        // A plugin's option may resemble one of the program's own, but is not a letter away from it.
        let is_close = |near: &&str| {
            self.syntax.parser != Parser::Getopt
                || !longer.is_empty()
                || (name.get(..1) == near.get(..1)
                    && strsim::damerau_levenshtein(&name.replace('_', "-"), near) < 2)
        };
        near.filter(is_close).map(|near| format!("--{near}")).or_else(|| only().cloned())
    }
}

/// Whether a value is a name such as `NODES` or `your_nodes`, which the user or a tool is still to replace.
pub(super) fn is_placeholder(value: &str) -> bool {
    value.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
        && value.contains(|c: char| c == '_' || c.is_ascii_uppercase())
}
