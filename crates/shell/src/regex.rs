//! Translates shell patterns and POSIX regular expressions. `None` stands for one that has no exact translation.

use regex_lite::escape;

fn literal(character: char) -> String {
    escape(character.encode_utf8(&mut [0; 4]))
}

/// A shell pattern, in which a backslash makes the next character plain. `star` is what `*` becomes.
pub(crate) fn from_glob(glob: &str, star: &str) -> Option<String> {
    let (mut expression, mut characters) = (String::new(), glob.chars());
    while let Some(first) = characters.next() {
        let rest = characters.as_str();
        match first {
            '@' | '!' | '?' | '+' | '*' if rest.starts_with('(') => return None,
            '*' => expression += star,
            '?' => expression += ".",
            '\\' => expression += &literal(characters.next()?),
            '[' if rest.contains(']') => {
                let (set, after) = bracket(rest, true)?;
                expression += &set;
                characters = after.chars();
            }
            other => expression += &literal(other),
        }
    }
    Some(expression)
}

/// An extended expression, or a basic one, in which a backslash makes some operators special and not plain.
pub(crate) fn from_posix(pattern: &str, extended: bool) -> Option<String> {
    let (mut expression, mut characters) = (String::new(), pattern.chars());
    let mut can_repeat = false;
    while let Some(first) = characters.next() {
        let is_escaped = first == '\\';
        let character = if is_escaped { characters.next()? } else { first };
        let rest = characters.as_str();
        let is_special = match character {
            '(' | ')' | '{' | '}' | '+' | '?' | '|' => is_escaped != extended,
            // In a basic expression these anchor only at the ends, so `${name}` in a template is plain text.
            '$' if !extended => {
                !is_escaped && (rest.is_empty() || rest.starts_with("\\)") || rest.starts_with("\\|"))
            }
            '^' if !extended => !is_escaped && !can_repeat,
            '.' | '*' | '[' | '^' | '$' => !is_escaped,
            _ => false,
        };
        match character {
            '*' | '+' | '?' | '{' if is_special && !can_repeat => return None,
            '[' if is_special => {
                let (set, after) = bracket(rest, false)?;
                expression += &set;
                characters = after.chars();
            }
            _ if is_special => expression.push(character),
            's' | 'S' | 'w' | 'W' | 'b' if is_escaped => expression.extend(['\\', character]),
            _ if is_escaped && (character.is_alphanumeric() || "<>`'".contains(character)) => return None,
            _ => expression += &literal(character),
        }
        can_repeat = !(is_special && "(|^*+?}".contains(character));
    }
    Some(expression)
}

/// A bracket expression whose `[` is taken, and the text after it.
fn bracket(text: &str, in_glob: bool) -> Option<(String, &str)> {
    let members = text.strip_prefix(|c| c == '^' || (in_glob && c == '!'));
    let mut set = String::from(if members.is_some() { "[^" } else { "[" });
    let (mut characters, empty) = (members.unwrap_or(text).chars(), set.len());
    loop {
        let (first, rest) = (characters.next()?, characters.as_str());
        match first {
            ']' if set.len() > empty => return Some((set + "]", rest)),
            '[' if rest.starts_with(':') => {
                let (class, after) = rest.split_once(":]")?;
                set += &format!("[{class}:]");
                characters = after.chars();
            }
            '[' if rest.starts_with(['.', '=']) => return None,
            '\\' => set += &literal(characters.next().filter(|_| in_glob)?),
            '-' if set.len() > empty && !rest.starts_with(']') => set.push('-'),
            other => set += &literal(other),
        }
    }
}

/// POSIX takes the longest of several alternatives, and the matcher the first. They agree if the match must reach
/// the end, or if the alternatives are plain words of which none starts another.
pub(crate) fn finds_longest(expression: &str) -> bool {
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || " _-\\".contains(c));
    let last = expression.rsplit(')').next().unwrap_or_default();
    (last.ends_with('$') && !last.ends_with("\\$") && !last.contains('|') && expression.starts_with('^'))
        || expression.split(['(', ')']).filter(|group| group.contains('|')).all(|group| {
            let words = group.split('|').filter(|word| !matches!(*word, "^" | "$"));
            let mut words: Vec<_> = words.map(|word| word.trim_matches(['^', '$'])).collect();
            words.sort_unstable();
            words.iter().all(|word| !word.is_empty() && is_plain(word))
                && words.windows(2).all(|pair| !pair[1].starts_with(pair[0]))
        })
}
