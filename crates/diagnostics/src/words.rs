//! Small pieces of English for messages.

use std::collections::BTreeSet;
use std::fmt::Display;

/// `a, b and c`, with `conjunction` before the last.
pub fn list(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

/// `1 stage`, `2 stages`, `3 micro-batches`.
pub fn count(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// The known word that `typed` is most likely a typo for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Nothing longer is a typo for a name, and the distance is quadratic.
    const LONGEST: usize = 100;
    if typed.len() > LONGEST {
        return None;
    }
    let fold = |word: &str| word.to_lowercase().replace('_', "-");
    let typed = fold(typed);
    let distances = known.into_iter().map(|word| (strsim::damerau_levenshtein(&typed, &fold(word)), word));
    let (distance, word) = distances.min_by_key(|&(distance, _)| distance)?;
    let letters = |word: &str| word.chars().collect::<BTreeSet<_>>();
    // As 1b1f is for 1f1b.
    let is_jumbled = distance == 2 && typed.len() == word.len() && letters(&typed) == letters(word);
    (is_jumbled || distance <= (typed.len().max(word.len()) / 3).max(1)).then_some(word)
}

/// The question that offers the [`nearest`] word.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|word| format!("did you mean `{word}`?"))
}

/// A figure with at most three decimals and no trailing zeros.
pub fn figure(value: f64) -> String {
    if value != 0.0 && value.abs() < 1e-3 {
        return format!("{value:.2e}");
    }
    format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// A ratio in percent.
pub fn percent(ratio: f64) -> String {
    format!("{:.1}%", 100.0 * ratio)
}
