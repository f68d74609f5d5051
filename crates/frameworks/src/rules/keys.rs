//! Findings about several keys of a configuration at once, such as those that a framework does not know.

use pipeplan_diagnostics::Value;
use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_job::{Edit, Finding, RawSetting};

/// The most keys that one finding names.
const MOST_NAMED: usize = 12;

/// Whether a dotted path has one part.
pub(crate) fn is_one_name(path: &str) -> bool {
    !path.replace("\\.", "").contains('.')
}

/// `a`, `b` and `c`, cut short if they are many.
pub(crate) fn names(keys: &[(&str, &RawSetting)]) -> String {
    let named = keys.iter().take(MOST_NAMED).map(|(name, _)| format!("`{}`", name.replace("\\.", ".")));
    let more = keys.len().checked_sub(MOST_NAMED).filter(|&more| more > 0);
    list(named.chain(more.map(|more| format!("{more} more"))), "and")
}

/// Underlines keys.
pub(crate) fn underline<'f>(
    finding: &'f mut Finding,
    keys: &[(&str, &RawSetting)],
    text: &str,
) -> &'f mut Finding {
    keys.iter().take(MOST_NAMED).fold(finding, |finding, (_, setting)| finding.at(&setting.origin, text))
}

/// The edits that remove keys.
pub(crate) fn removal(keys: &[(&str, &RawSetting)]) -> Vec<Edit> {
    keys.iter().take(MOST_NAMED).map(|(_, setting)| Edit::drop(&setting.origin)).collect()
}

/// The edits that give a key another name in its section. A section has too many parts for that.
fn renamed(setting: &RawSetting, from: &str, to: &str) -> Vec<Edit> {
    let origin = &setting.origin;
    match (&setting.value, origin.key.strip_suffix(from)) {
        (Value::Table | Value::Unknown(_), _) | (_, None) => vec![],
        (value, Some(section)) => {
            vec![Edit::set(origin.role, format!("{section}{to}"), value.clone()), Edit::drop(origin)]
        }
    }
}

/// The known key that `name` is a typo for, or the start of.
pub(crate) fn meant<'k>(name: &str, known: &[&'k str]) -> Option<&'k str> {
    let continues = || known.iter().copied().find(|key| name.len() >= 8 && key.starts_with(name));
    continues().or_else(|| nearest(name, known.iter().copied()))
}

/// Underlines stray keys, and proposes the keys that were meant or else their removal.
pub(crate) fn suggest(finding: &mut Finding, strays: &[(&str, &RawSetting)], known: &[&str]) {
    let mut edits = vec![];
    for (&(name, setting), removal) in strays.iter().zip(removal(strays)) {
        let Some(key) = meant(name, known) else {
            finding.at(&setting.origin, "unknown key");
            edits.push(removal);
            continue;
        };
        finding.at(&setting.origin, format!("did you mean `{key}`?"));
        edits.extend(renamed(setting, name, key));
    }
    finding.fix(edits, "");
}

/// Whether a list separated by blanks has a word.
pub(crate) fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
