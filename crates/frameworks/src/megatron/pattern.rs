//! Megatron's small languages for layers: the layout string and the list of --moe-layer-freq.

use regex_lite::Regex;

/// The most characters that a layout has, and the most entries that a list has, written or expanded.
pub(super) const MOST_ITEMS: usize = 1 << 16;

/// The series from which a layout places the multi-token-prediction layers.
pub(super) const MTP_IN_LAYOUT: u32 = 14;

/// A pattern that expands to more than [`MOST_ITEMS`].
#[derive(Debug, PartialEq, Eq)]
pub(super) struct TooLong;

/// A layout without its commas and repetitions. As in Megatron, groups go first and do not nest.
pub(super) fn expand_layout(layout: &str) -> Result<String, TooLong> {
    static PASSES: std::sync::LazyLock<Vec<Regex>> = std::sync::LazyLock::new(|| {
        [r"\(([^)]+)\)\*(\d+)", r"(.)\*(\d+)"].into_iter().flat_map(Regex::new).collect()
    });
    let mut text = layout.replace(',', "");
    for pass in PASSES.iter() {
        let (mut expanded, mut copied) = (String::new(), 0);
        if text.len() > MOST_ITEMS {
            return Err(TooLong);
        }
        for found in pass.captures_iter(&text) {
            let times: usize = found[2].parse().map_err(|_| TooLong)?;
            if found[1].len().saturating_mul(times).saturating_add(expanded.len()) > MOST_ITEMS {
                return Err(TooLong);
            }
            let whole = found.get(0).map_or(0..0, |whole| whole.range());
            expanded += &text[copied..whole.start];
            expanded += &found[1].repeat(times);
            copied = whole.end;
        }
        text = expanded + &text[copied..];
    }
    Ok(text)
}

/// The layout of these stages, with the prediction layers on the last.
pub(super) fn write_layout(split: &[u64], mtp_layers: u64) -> String {
    let run = |letter: &str, times: u64| match times {
        ..=3 => letter.repeat(times as usize),
        _ => format!("{letter}*{times}"),
    };
    let Some((&last, others)) = split.split_last() else { return "EL".into() };
    let group = |equal: &[u64]| match equal.len() {
        1 => format!("{}|", run("t", equal[0])),
        times => format!("({}|)*{times}", run("t", equal[0])),
    };
    let others: String = others.chunk_by(|a, b| a == b).map(group).collect();
    format!("E{others}{}{}L", run("t", last), run("m", mtp_layers))
}

/// The layers that have experts, from a Python expression such as `[0]*3+[1]*58`.
pub(super) fn expert_layers(expression: &str) -> Option<Vec<bool>> {
    let mut rest = expression;
    match sum(&mut rest, 0)? {
        Term::List(layers) if rest.is_empty() && expression.len() <= MOST_ITEMS => Some(layers),
        _ => None,
    }
}

enum Term {
    Number(usize),
    List(Vec<bool>),
}

fn eat(rest: &mut &str, sign: char) -> bool {
    rest.strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn sum(rest: &mut &str, depth: usize) -> Option<Term> {
    let mut total = product(rest, depth)?;
    while eat(rest, '+') {
        total = match (total, product(rest, depth)?) {
            (Term::Number(a), Term::Number(b)) => Term::Number(a.checked_add(b)?),
            (Term::List(mut a), Term::List(b)) if a.len() + b.len() <= MOST_ITEMS => {
                a.extend(b);
                Term::List(a)
            }
            _ => return None,
        };
    }
    Some(total)
}

fn product(rest: &mut &str, depth: usize) -> Option<Term> {
    let mut total = atom(rest, depth)?;
    while eat(rest, '*') {
        total = match (total, atom(rest, depth)?) {
            (Term::Number(a), Term::Number(b)) => Term::Number(a.checked_mul(b)?),
            (Term::List(list), Term::Number(times)) | (Term::Number(times), Term::List(list))
                if list.len().saturating_mul(times) <= MOST_ITEMS =>
            {
                Term::List(list.repeat(times))
            }
            _ => return None,
        };
    }
    Some(total)
}

fn atom(rest: &mut &str, depth: usize) -> Option<Term> {
    const DEEPEST: usize = 32;
    if depth == DEEPEST {
        None
    } else if eat(rest, '(') {
        sum(rest, depth + 1).filter(|_| eat(rest, ')'))
    } else if eat(rest, '[') {
        let mut items = vec![];
        while !eat(rest, ']') {
            let Term::Number(item) = sum(rest, depth + 1)? else { return None };
            items.push(item != 0);
            if !eat(rest, ',') && !rest.starts_with(']') {
                return None;
            }
        }
        Some(Term::List(items))
    } else {
        let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        *rest = after;
        digits.parse().ok().map(Term::Number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_expand_as_in_megatron() {
        assert_eq!(expand_layout("E,(t*2|)*2t|*2L").unwrap(), "Ett|tt|t||L");
        assert_eq!(expand_layout("E((t)*2|)*2L").unwrap(), "E(t(t|))L");
        assert_eq!(expand_layout("Et*4000000000L"), Err(TooLong));
        assert_eq!(expand_layout("E(t*60000|)*60000L"), Err(TooLong));
        assert_eq!(expand_layout("Et*99999999999999999999999L"), Err(TooLong));
    }

    #[test]
    fn a_written_layout_reads_back() {
        for split in [&[1, 2, 2, 2, 0][..], &[0, 0, 12, 12, 5], &[4], &[5, 5, 5, 5]] {
            let text = expand_layout(&write_layout(split, 1)).unwrap();
            let read: Vec<u64> = text.split('|').map(|stage| stage.matches('t').count() as u64).collect();
            assert_eq!(read, split);
            assert!(text.starts_with('E') && text.ends_with("mL"));
        }
    }

    #[test]
    fn expert_lists_evaluate_as_in_python() {
        assert_eq!(expert_layers("([0]*2+[1,0,])*(1+1)").unwrap(), [false, false, true, false].repeat(2));
        for bad in ["[0]+1", "[1]*99999999999", "[1", "[0] * 2", "3", &"(".repeat(9999)] {
            assert_eq!(expert_layers(bad), None);
        }
    }
}
