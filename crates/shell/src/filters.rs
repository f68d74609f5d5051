//! Models of the filters with which scripts count and pick from lists of devices and hosts.

use std::rc::Rc;

use crate::limits::Result;
use crate::shell::Shell;
use crate::text::Text;

impl Shell<'_> {
    pub(crate) fn filter(&mut self, name: &str, arguments: &[Text]) -> Result<Option<Text>> {
        let words = arguments.iter().map(Text::known).collect::<Option<Vec<_>>>();
        let (Some(words), "wc" | "head" | "tail" | "tr" | "cut" | "awk" | "xargs") = (words, name) else {
            return Ok(None);
        };
        let reads = |words: &[&str]| apply(name, &detached(name, words), "").is_some();
        let (words, paths) = match (words.as_slice(), arguments.last()) {
            (words, _) if reads(words) => (words, vec![]),
            ([words @ .., _], Some(path)) if reads(words) && !matches!(name, "wc" | "tr") => {
                (words, vec![path])
            }
            _ => return Ok(None),
        };
        let input = self.input(&paths)?;
        if name == "head" && paths.is_empty() {
            // It reads ahead by an amount of its own.
            self.state.input =
                self.state.input.take().map(|_| Rc::new(Text::hole(self.output_unknown(name))));
        }
        self.budget.spend(input.len().saturating_mul(2 + words.concat().len() / 4))?;
        Ok(Some(match input.known().map(|input| apply(name, &detached(name, words), input)) {
            Some(Some(printed)) => Text::computed(printed, self.budget.at),
            Some(None) => Text::hole(self.output_unknown(name)),
            None if name == "wc" => Text::unknown_word(self.unevaluated(&input)).followed_by("\n"),
            None => Text::hole(self.unevaluated(&input)),
        }))
    }
}

/// Writes `-d,` as `-d ,` and `-1` as `-n 1`.
fn detached<'a>(name: &str, words: &[&'a str]) -> Vec<&'a str> {
    let parts = |word: &'a str| match word.as_bytes() {
        _ if name == "tr" => vec![word],
        [b'-', b'0'..=b'9', ..] => vec!["-n", &word[1..]],
        [b'-', b'd' | b'f' | b'n' | b'F', _, ..] => vec![&word[..2], &word[2..]],
        _ => vec![word],
    };
    words.iter().copied().flat_map(parts).collect()
}

fn apply(name: &str, words: &[&str], input: &str) -> Option<String> {
    let lines: Vec<&str> = input.split_inclusive('\n').collect();
    let each = |change: &dyn Fn(&str) -> String| {
        Some(lines.iter().map(|line| change(line.trim_end_matches('\n')) + "\n").collect())
    };
    let count = |text: &str| text.parse::<usize>().ok().filter(|_| !text.starts_with('+'));
    match (name, words) {
        ("wc", ["-l"]) => Some(format!("{}\n", input.matches('\n').count())),
        ("wc", ["-w"]) => Some(format!("{}\n", input.split_ascii_whitespace().count())),
        ("xargs", [])
            if !input.contains(['"', '\'', '\\'])
                && !input.trim_start().starts_with("-e")
                && !input.trim_start().starts_with("-n") =>
        {
            Some(input.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        }
        ("head", ["-n", kept]) => Some(lines[..count(kept)?.min(lines.len())].concat()),
        ("tail", ["-n", kept]) => Some(lines[lines.len().saturating_sub(count(kept)?)..].concat()),
        ("tr", ["[:upper:]" | "A-Z", "[:lower:]" | "a-z"]) => Some(input.to_ascii_lowercase()),
        ("tr", ["[:lower:]" | "a-z", "[:upper:]" | "A-Z"]) => Some(input.to_ascii_uppercase()),
        ("tr", ["-d", set]) => Some(input.replace(single(set)?, "")),
        ("tr", [from, to]) => Some(input.replace(single(from)?, &single(to)?.to_string())),
        ("cut", ["-d", separator, "-f", field] | ["-f", field, "-d", separator]) => {
            let separator = separator.parse::<char>().ok().filter(|separator| *separator != '\n')?;
            let index = count(field)?.checked_sub(1)?;
            each(&|line| {
                if line.contains(separator) { line.split(separator).nth(index).unwrap_or("") } else { line }
                    .to_owned()
            })
        }
        ("awk", [program] | ["-F", " ", program]) => {
            let print = awk(program)?;
            each(&|line| print(line.split([' ', '\t']).filter(|field| !field.is_empty()).collect()))
        }
        ("awk", ["-F", separator, program]) => {
            let (separator, print) =
                (single(separator).filter(|separator| *separator != 't')?, awk(program)?);
            each(&|line| print(if line.is_empty() { vec![] } else { line.split(separator).collect() }))
        }
        _ => None,
    }
}

fn single(set: &str) -> Option<char> {
    match set {
        "\\n" => Some('\n'),
        "\\t" => Some('\t'),
        _ => set.parse().ok().filter(char::is_ascii),
    }
}

/// `{print $2}`, `{print $NF}` or `{print NF}`, as a function of a line's fields.
fn awk(program: &str) -> Option<impl Fn(Vec<&str>) -> String> {
    let printed = program.trim().strip_prefix('{')?.strip_suffix('}')?.trim().strip_prefix("print")?.trim();
    let index = match printed {
        "NF" | "$NF" => None,
        other => Some(other.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)?),
    };
    let counts = printed == "NF";
    Some(move |fields: Vec<&str>| match counts {
        true => fields.len().to_string(),
        false => index.map_or(fields.last(), |index| fields.get(index)).copied().unwrap_or("").to_owned(),
    })
}
