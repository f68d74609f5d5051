//! A value as each language spells it. Where the right spelling depends on what surrounds it, all are listed.

use pipeplan_diagnostics::{Syntax, Value};

/// The spellings of a value in a file, the one most like `old` first.
pub(super) fn in_file(value: &Value, syntax: Syntax, old: &str) -> Vec<String> {
    let usual = usual(value, syntax);
    let like_old = match (value, syntax) {
        (Value::Text(text), _) if old.starts_with('\'') => Some(format!("'{text}'")),
        (Value::Text(text), Syntax::Yaml) if !old.starts_with('"') && is_plain(text) => Some(text.clone()),
        _ => None,
    };
    like_old.into_iter().chain([usual]).collect()
}

pub(super) fn usual(value: &Value, syntax: Syntax) -> String {
    match (value, syntax) {
        (Value::Bool(truth), Syntax::Python) => if *truth { "True" } else { "False" }.to_owned(),
        (Value::Null, Syntax::Python) => "None".to_owned(),
        (Value::Text(call), Syntax::Python) if call.ends_with("()") => call.clone(),
        (Value::List(items), _) => {
            format!("[{}]", items.iter().map(|item| usual(item, syntax)).collect::<Vec<_>>().join(", "))
        }
        _ => serde_json::to_string(value).unwrap_or_default(),
    }
}

/// The spellings of a value as words of a shell. They may stand in a string, which the shell may read a second time.
pub(super) fn in_shell(value: &Value, old: &str) -> Vec<String> {
    let word = |item: &Value| match (item.to_string().as_str(), old) {
        ("true", "False") => "True".to_owned(),
        ("false", "True") => "False".to_owned(),
        (word, _) => word.to_owned(),
    };
    let words: Vec<String> = value.items().iter().map(word).collect();
    let quoted = |quote: &str| {
        let quoted =
            |word: &String| if is_plain(word) { word.clone() } else { format!("{quote}{word}{quote}") };
        words.iter().map(quoted).collect::<Vec<_>>().join(" ")
    };
    let mut spellings = Vec::from(["'", "", "\"", "\\\""].map(quoted));
    spellings.dedup();
    spellings
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_:/+=".contains(c))
}
