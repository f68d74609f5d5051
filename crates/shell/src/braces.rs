//! `{a,b}` and `{1..4}`.

use crate::limits::Result;
use crate::pieces::{Kind, Quoting, pieces};
use crate::shell::Shell;
use crate::text::Text;

type Choices = Box<dyn Iterator<Item = Text>>;

impl Shell<'_> {
    pub(crate) fn expand_braces(&mut self, word: &Text) -> Result<Vec<Text>> {
        self.budget.spend(word.weight() + word.len())?;
        let Some((head, choices, tail)) = first_braces(word) else { return Ok(vec![word.clone()]) };
        let mut words = vec![];
        for choice in choices {
            let chosen = Text::join(&[head.clone(), choice, tail.clone()], "");
            self.budget.spend(64)?;
            words.extend(self.nested(|shell| shell.expand_braces(&chosen))?);
        }
        Ok(words)
    }
}

/// Cuts a word at the leftmost pair of unquoted braces that holds a list or a range.
fn first_braces(word: &Text) -> Option<(Text, Choices, Text)> {
    let text = word.as_str();
    text.contains('{').then_some(())?;
    let literals = pieces(text, Quoting::None).filter(|piece| piece.kind == Kind::Literal);
    // The places of each open brace and its commas.
    let (mut open, mut first) = (Vec::<Vec<usize>>::new(), None::<Vec<usize>>);
    for at in literals.flat_map(|piece| piece.inner) {
        match (text.as_bytes()[at], open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(cuts)) => cuts.push(at),
            (b'}', Some(_)) => {
                let cuts = [open.pop()?, vec![at]].concat();
                let expands =
                    cuts.len() > 2 || (at - cuts[0] < 64 && range(&word.slice(cuts[0] + 1..at)).is_some());
                if expands && first.as_ref().is_none_or(|first| cuts[0] < first[0]) {
                    first = Some(cuts);
                }
            }
            _ => {}
        }
    }
    let cuts = first?;
    let items: Vec<_> = cuts.windows(2).map(|pair| word.slice(pair[0] + 1..pair[1])).collect();
    let choices = if let [only] = &items[..] { range(only)? } else { Box::new(items.into_iter()) };
    Some((word.slice(0..cuts[0]), choices, word.tail(cuts.last()? + 1)))
}

fn range(inner: &Text) -> Option<Choices> {
    let parts: Vec<&str> = inner.as_str().split("..").collect();
    let (ends, step) = match parts[..] {
        [first, last] => ([first, last], 1),
        [first, last, step] => {
            ([first, last], usize::try_from(step.parse::<i64>().ok()?.unsigned_abs()).ok()?.max(1))
        }
        _ => return None,
    };
    let letter =
        |end: &str| end.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|letter| letter as i64);
    let letters = letter(ends[0]).zip(letter(ends[1]));
    let (first, last) = letters.or_else(|| ends[0].parse().ok().zip(ends[1].parse().ok()))?;
    let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    let width = if ends.into_iter().any(is_padded) { ends[0].len().max(ends[1].len()) } else { 0 };
    let span = inner.span();
    let show = move |number: i64| {
        Text::computed(
            if letters.is_some() {
                format!("\\{}", number as u8 as char)
            } else {
                format!("{number:0width$}")
            },
            span,
        )
    };
    Some(match first <= last {
        true => Box::new((first..=last).step_by(step).map(show)),
        false => Box::new((last..=first).rev().step_by(step).map(show)),
    })
}
