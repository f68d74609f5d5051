//! A model of `sed 's/KEY/value/'`, with which scripts fill in configuration templates.

use crate::limits::Result;
use crate::regex::{finds_longest, from_posix};
use crate::shell::Shell;
use crate::status::Status;
use crate::text::Text;

struct Substitution {
    expression: String,
    replacement: Text,
    everywhere: bool,
}

impl Shell<'_> {
    pub(crate) fn sed(&mut self, arguments: &[Text]) -> Result<Option<Text>> {
        let (mut programs, mut paths) = (vec![], vec![]);
        let (mut in_place, mut extended, mut understood) = (false, false, true);
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-e" => programs.extend(words.next()),
                "-E" | "-r" => extended = true,
                option if option.starts_with("-i") || option == "--in-place" => in_place = true,
                option if option.len() > 1 && option.starts_with('-') => {
                    (understood, in_place) = (false, in_place || option.contains('i'));
                }
                _ => paths.push(word),
            }
        }
        if programs.is_empty() && !paths.is_empty() {
            programs.push(paths.remove(0));
        }
        let program = Text::join(&programs.into_iter().cloned().collect::<Vec<_>>(), "\n");
        let substitutions = substitutions(&program, extended).filter(|_| understood);
        let groups = if in_place { paths.chunks(1).collect() } else { vec![&paths[..]] };
        for group in groups {
            let mut text = self.input(group)?;
            match &substitutions {
                Some(substitutions) => {
                    for substitution in substitutions {
                        text = self.substituted(&text, substitution)?;
                    }
                }
                None => {
                    self.state.status = Status::Unknown(self.unevaluated(&program));
                    text = Text::hole(self.unevaluated(&program));
                }
            }
            match group {
                [path] if in_place => self.write(path, text, false)?,
                _ => return Ok(Some(text)),
            }
        }
        Ok(Some(Text::default()))
    }

    fn substituted(&mut self, text: &Text, substitution: &Substitution) -> Result<Text> {
        let regex = match self.compile(&substitution.expression, text)? {
            Ok(_) if text.is_hole() => return Ok(text.clone()),
            Ok(regex) => regex,
            Err(cause) => return Ok(Text::hole(cause)),
        };
        let mut edited = Text::default();
        for line in text.as_str().split_inclusive('\n') {
            let count = if substitution.everywhere { usize::MAX } else { 1 };
            let found = regex.find_iter(line.trim_end_matches('\n')).take(count);
            let edits = found.map(|found| (found.range(), substitution.replacement.clone()));
            let line = self.spliced(&text.part(line), edits)?;
            self.budget.append(&mut edited, &line)?;
        }
        Ok(edited)
    }
}

/// `None` if the program does anything but replace matches with fixed text.
fn substitutions(program: &Text, extended: bool) -> Option<Vec<Substitution>> {
    let mut substitutions = vec![];
    let mut rest = program.as_str().trim_start();
    while !rest.is_empty() {
        let delimiter = rest.strip_prefix('s')?.chars().next().filter(char::is_ascii_punctuation)?;
        let (pattern, after) = split_unescaped(&rest[2..], delimiter)?;
        let (replacement, after) = split_unescaped(after, delimiter)?;
        let flags = after.split([';', '\n']).next()?;
        let parts: Vec<_> = replacement.split('\\').map(|part| program.part(part)).collect();
        let is_fixed = parts[1..].iter().all(|part| part.as_str().starts_with([delimiter, '"', '.']));
        if !is_fixed || replacement.contains(['&', '\n']) || !matches!(flags.trim(), "" | "g") {
            return None;
        }
        let plain = program
            .part(pattern)
            .known()
            .filter(|pattern| !pattern.is_empty())?
            .replace(&format!("\\{delimiter}"), &delimiter.to_string());
        let expression = from_posix(&plain, extended).filter(|expression| finds_longest(expression))?;
        substitutions.push(Substitution {
            expression,
            replacement: Text::join(&parts, ""),
            everywhere: flags.contains('g'),
        });
        rest = after[flags.len()..].trim_start_matches([';', '\n', ' ']);
    }
    Some(substitutions)
}

fn split_unescaped(text: &str, delimiter: char) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices(delimiter).find(|(at, _)| !text[..*at].ends_with('\\'))?;
    Some((&text[..at], &text[at + 1..]))
}
