//! Groups the words of a command line into flags and their values.

use crate::text::Text;

/// A flag and the words up to the next one.
#[derive(Clone, Debug)]
pub struct Flag {
    /// The flag with its dashes. Empty for the words before the first flag.
    pub name: Text,
    /// Its values; `--flag=value` gives the first.
    pub values: Vec<Text>,
}

/// Whether a word is a flag. As for Python's argparse, a negative number is a value.
pub fn is_flag(word: &str) -> bool {
    let name = word.trim_start_matches('-');
    (1..=2).contains(&(word.len() - name.len())) && name.starts_with(|c: char| c.is_ascii_alphabetic())
}

/// Groups `words`, in order.
pub fn flags(words: &[Text]) -> Vec<Flag> {
    let mut flags: Vec<Flag> = vec![];
    for word in words {
        let (name, value) =
            word.as_str().split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        if is_flag(name) && !name.contains([' ', '\t', '\n']) {
            flags.push(Flag {
                name: word.part(name),
                values: value.map(|value| word.part(value)).into_iter().collect(),
            });
        } else if let Some(flag) = flags.last_mut() {
            flag.values.push(word.clone());
        } else {
            flags.push(Flag { name: Text::default(), values: vec![word.clone()] });
        }
    }
    flags
}

/// The options of a builtin or a small program, each with its value if its letter is in `with_value`, and the
/// words after them.
pub(crate) fn short_options<'w>(mut words: &'w [Text], with_value: &str) -> (Vec<(char, Text)>, &'w [Text]) {
    let mut options = vec![];
    while let Some(word) = words.first().filter(|word| word.len() > 1 && word.as_str().starts_with('-')) {
        words = &words[1..];
        if word.as_str() == "--" {
            break;
        }
        for (at, letter) in word.as_str().char_indices().skip(1) {
            if with_value.contains(letter) {
                let attached = Some(word.tail(at + 1)).filter(|value| !value.is_empty());
                options.push((
                    letter,
                    attached.or_else(|| words.split_off_first().cloned()).unwrap_or_default(),
                ));
                break;
            }
            options.push((letter, Text::default()));
        }
    }
    (options, words)
}

/// Whether a word is a long flag or an override such as `a.b=1`, which no program is named.
pub(crate) fn is_setting(word: &str) -> bool {
    let is_key = |key: &str| key.contains(['.', '+']) && !key.contains(['/', ' ']);
    word.starts_with("--") || word.split_once('=').is_some_and(|(key, _)| is_key(key))
}
