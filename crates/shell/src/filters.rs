//! Models of the filters with which scripts count and pick from lists of devices and hosts.

use crate::limits::Result;
use crate::pieces::unescape;
use crate::shell::Shell;
use crate::text::Text;

impl Shell<'_> {
    pub(crate) fn filter(&mut self, name: &str, arguments: &[Text]) -> Result<Option<Text>> {
        if !matches!(name, "wc" | "head" | "tail" | "tr" | "cut" | "awk" | "xargs") {
            return Ok(None);
        }
        let Some(words) = arguments.iter().map(Text::known).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let input = self.input(&[])?;
        self.budget.spend(input.len().saturating_mul(1 + words.concat().len() / 8))?;
        if self.state.input.is_some() && input.known().is_none() {
            return Ok(Some(input.map(str::to_owned)));
        }
        let printed = input.known().and_then(|input| apply(name, &detached(name, &words), input));
        Ok(printed.map(|printed| Text::computed(printed, self.budget.at)))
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
    let lines: Vec<&str> = input.lines().collect();
    let each = |change: &dyn Fn(&str) -> Option<String>| {
        lines.iter().map(|line| Some(change(line)? + "\n")).collect()
    };
    let count = |text: &str| text.parse::<usize>().ok().filter(|_| !text.starts_with('+'));
    let joined = |lines: &[&str]| lines.iter().flat_map(|line| [line, "\n"]).collect();
    match (name, words) {
        ("wc", ["-l"]) => Some(format!("{}\n", input.matches('\n').count())),
        ("wc", ["-w"]) => Some(format!("{}\n", input.split_whitespace().count())),
        ("xargs", []) => Some(input.split_whitespace().collect::<Vec<_>>().join(" ") + "\n"),
        ("head", ["-n", lines_kept]) => Some(joined(&lines[..count(lines_kept)?.min(lines.len())])),
        ("tail", ["-n", lines_kept]) => {
            Some(joined(&lines[lines.len().saturating_sub(count(lines_kept)?)..]))
        }
        ("tr", ["[:upper:]" | "A-Z", "[:lower:]" | "a-z"]) => Some(input.to_lowercase()),
        ("tr", ["[:lower:]" | "a-z", "[:upper:]" | "A-Z"]) => Some(input.to_uppercase()),
        ("tr", ["-d", set]) => Some(input.replace(single(set)?, "")),
        ("tr", [from, to]) => Some(input.replace(single(from)?, &single(to)?.to_string())),
        ("cut", ["-d", separator, "-f", field] | ["-f", field, "-d", separator]) => each(&|line| {
            let picked = line.split(single(separator)?).nth(count(field)?.checked_sub(1)?);
            Some(if line.contains(separator) { picked.unwrap_or_default() } else { line }.to_owned())
        }),
        ("awk", ["-F", separator, program]) => {
            each(&|line| awk(program, line.split(single(separator)?).collect()))
        }
        ("awk", [program]) => each(&|line| awk(program, line.split_whitespace().collect())),
        _ => None,
    }
}

fn single(set: &str) -> Option<char> {
    unescape(set).parse().ok()
}

fn awk(program: &str, fields: Vec<&str>) -> Option<String> {
    let fields = if fields == [""] { vec![] } else { fields };
    let field =
        match program.trim().strip_prefix('{')?.strip_suffix('}')?.trim().strip_prefix("print")?.trim() {
            "NF" => return Some(fields.len().to_string()),
            "$NF" => fields.last(),
            other => fields.get(other.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)?),
        };
    Some(field.copied().unwrap_or_default().to_owned())
}
