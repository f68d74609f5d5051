//! Passwords, keys and tokens in users' files, which no output may repeat.

use std::collections::BTreeSet;
use std::ops::Range;

/// A name that has one of these words holds a secret.
const ALWAYS: [&str; 9] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "credential",
    "credentials",
    "webhook",
    "bearer",
];
/// So does one that ends in one of these, unless the word before is harmless.
const LAST: [&str; 8] = ["key", "token", "pass", "pwd", "pat", "auth", "dsn", "login"];
/// As in `eos_token`, `--input-key` and `--calculate-per-token`.
const HARMLESS: [&str; 36] = [
    "bos", "eos", "eod", "eot", "pad", "unk", "sep", "cls", "mask", "special", "start", "end", "stop", "per",
    "max", "next", "image", "video", "input", "output", "label", "prompt", "response", "answer", "text",
    "json", "metadata", "data", "dataset", "metric", "reward", "tool", "model", "config", "forward",
    "backward",
];
/// The services whose tokens show by their start.
const PREFIXES: [&str; 9] =
    ["hf_", "ghp_", "gho_", "github_pat_", "glpat-", "sk-", "xoxb-", "AKIA", "wandb_v1_"];
/// Such a token has a run of this many letters and digits.
const TOKEN_RUN: usize = 16;
/// A shorter value is hidden where its name stands beside it, and not wherever else its letters occur.
const SHORTEST_SOUGHT: usize = 8;
/// A file with more secrets than this is a list of them, and only its snippets are masked.
const MOST_SOUGHT: usize = 256;

/// Whether a variable, flag or key of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).filter(|word| !word.is_empty()).collect();
    let ends_so = match words.as_slice() {
        [.., before, last] => LAST.contains(last) && !HARMLESS.contains(before),
        // `pass` and `PWD` alone are Python's and the shell's.
        [only] => LAST.contains(only) && !["pass", "pwd"].contains(only),
        [] => false,
    };
    ends_so
        || words.iter().any(|word| ALWAYS.contains(word))
        || words.last().is_some_and(|last| {
            last.ends_with("apitoken") || last.ends_with("password") || *last == "hftoken"
        })
}

/// The text with an asterisk for each byte of a secret, so that offsets stay as they are.
pub(crate) fn masked(text: &str) -> String {
    let mut masked = text.to_owned();
    places(text).into_iter().for_each(|place| masked.replace_range(place.clone(), &"*".repeat(place.len())));
    masked
}

fn places(text: &str) -> Vec<Range<usize>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let (mut places, mut at) = (Vec::new(), 0);
    while let Some(start) = text[at..].find(is_name).map(|offset| at + offset) {
        let end = text[start..].find(|c| !is_name(c)).map_or(text.len(), |length| start + length);
        let word = &text[start..end];
        let place = match word {
            _ if is_token(word.trim_start_matches('-')) => Some(start..end),
            _ if text[end..].starts_with("://") => user_of_url(text, end + "://".len()),
            _ if word.len() >= 3 && is_secret_name(word) => value_after(text, word, end),
            _ => None,
        };
        at = place.as_ref().map_or(end, |place| place.end);
        places.extend(place);
    }
    places
}

fn is_token(word: &str) -> bool {
    let rest = PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
    rest.is_some_and(|rest| rest.split(['_', '-', '.']).any(|run| run.len() >= TOKEN_RUN))
}

/// The `user:password` before a host.
fn user_of_url(text: &str, start: usize) -> Option<Range<usize>> {
    let end = start + text[start..].find(|c: char| c.is_whitespace() || "/@".contains(c))?;
    text[end..].starts_with('@').then_some(start..end)
}

/// The value in `NAME=value`, `"name": "value"`, `${NAME:-value}`, `--name value` or `wandb login value`.
fn value_after(text: &str, name: &str, end: usize) -> Option<Range<usize>> {
    let rest = text[end..].trim_start_matches(['"', '\'', ']', ' ', '\t']);
    let takes_word =
        name.starts_with('-') || ["bearer", "login"].iter().any(|word| name.eq_ignore_ascii_case(word));
    let rest = match [":-", ":=", "=", ":"].iter().find_map(|sign| rest.strip_prefix(sign)) {
        Some(rest) => rest.trim_start_matches([' ', '\t']),
        None if takes_word => text[end..].trim_start_matches([' ', '\t', '\\', '\r', '\n']),
        None => return None,
    };
    let quote = rest.chars().next().filter(|c| "\"'".contains(*c));
    let rest = &rest[quote.map_or(0, char::len_utf8)..];
    let ends =
        |c: char| quote.map_or(c.is_whitespace() || ";,})\"'".contains(c), |quote| c == quote || c == '\n');
    let value = &rest[..rest.find(ends).unwrap_or(rest.len())];
    let start = text.len() - rest.len();
    is_literal(value).then(|| start..start + value.len())
}

/// Whether this is a value at all, and not a variable, the next flag or a switch's state.
fn is_literal(value: &str) -> bool {
    !value.starts_with('$')
        && !value.starts_with("--")
        && !["", "true", "false", "none", "null"].contains(&value.to_ascii_lowercase().as_str())
}

/// The secrets of one set of inputs. A snippet masks those that it can see; this finds them wherever else they turn up.
#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Adds those of a text.
    pub fn find_in(&mut self, text: &str) {
        places(text).into_iter().for_each(|place| self.add(&text[place]));
    }

    /// Adds a value if its name or its look says that it is one.
    pub fn note(&mut self, name: &str, value: &str) {
        if is_secret_name(name) && is_literal(value) {
            self.add(value);
        }
        self.find_in(value);
    }

    /// Adds those of another input.
    pub fn extend(&mut self, other: Secrets) {
        self.0.extend(other.0);
    }

    fn add(&mut self, value: &str) {
        if value.len() >= SHORTEST_SOUGHT && value.parse::<f64>().is_err() && self.0.len() < MOST_SOUGHT {
            let quoted = serde_json::Value::from(value).to_string();
            self.0.extend([value, &quoted[1..quoted.len() - 1]].map(str::to_owned));
        }
    }

    /// Plain text or JSON, with asterisks in their places.
    pub fn hide(&self, text: String) -> String {
        // Of two that start alike, the longer goes first.
        self.0
            .iter()
            .rev()
            .fold(text, |text, secret| text.replace(secret, &"*".repeat(secret.chars().count())))
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn values_of_secret_names_and_known_tokens_are_masked() {
        for (text, shown) in [
            ("export WANDB_API_KEY=abc; PP=4", "export WANDB_API_KEY=***; PP=4"),
            ("--hf-token 'a b' --pp 4", "--hf-token '***' --pp 4"),
            ("--hub_token=é", "--hub_token=**"),
            (r#"{"comet": {"api_key": "abc"}}"#, r#"{"comet": {"api_key": "***"}}"#),
            ("HF_TOKEN=${HF_TOKEN:-abc}", "HF_TOKEN=${HF_TOKEN:-***}"),
            ("wandb login abc", "wandb login ***"),
            ("T=hf_0123456789abcdefgh", "T=*********************"),
            ("https://me:abc@host/x", "https://******@host/x"),
            ("os.environ['HF_TOKEN'] = 'abc'", "os.environ['HF_TOKEN'] = '***'"),
        ] {
            assert_eq!(masked(text), shown);
        }
    }

    #[test]
    fn the_words_of_training_are_left_alone() {
        let text = "--train-tokens 100 --tokenizer-type X --num-key-value-heads 8 --input-key text eos_token: e \
                    --hf-token $T --use_auth_token --pp 2 hf_checkpoint_folder_name https://host/a@b";
        assert_eq!(masked(text), text);
    }
}
