//! Every option of Megatron's parser, and the values that it takes.

use std::sync::LazyLock;

use pipeplan_diagnostics::Value;
use pipeplan_diagnostics::words::list;
use pipeplan_job::Version;
use rustc_hash::FxHashMap;

use super::pattern::expert_layers;
use crate::requirements::Releases;

pub(super) const TABLE: &str = include_str!("options.tsv");

/// One row of the table, which explains its columns.
#[derive(Clone, Copy, Default)]
pub(super) struct Opt {
    pub(super) name: &'static str,
    pub(super) aliases: &'static str,
    kind: &'static str,
    arity: &'static str,
    pub(super) choices: &'static str,
    default: &'static str,
    releases: &'static str,
    forks: &'static str,
    pub(super) successor: &'static str,
    pub(super) decides: &'static str,
}

static ROWS: LazyLock<FxHashMap<&str, Vec<Opt>>> = LazyLock::new(|| {
    let mut rows: FxHashMap<_, Vec<Opt>> = FxHashMap::default();
    for line in TABLE.lines().filter(|line| line.starts_with("--")) {
        let mut cells = line.split('\t');
        let [name, aliases, kind, arity, choices, default, releases, forks, successor, decides] =
            std::array::from_fn(|_| cells.next().unwrap_or_default());
        let row = Opt { name, aliases, kind, arity, choices, default, releases, forks, successor, decides };
        rows.entry(name).or_default().push(row);
    }
    rows
});

/// The rows of an option, the newest first.
pub(super) fn rows(name: &str) -> &'static [Opt] {
    ROWS.get(name).map_or(&[], Vec::as_slice)
}

/// An option as a series of Megatron Core has it, or as the forks do.
pub(super) fn find(name: &str, series: u32, fork: bool) -> Option<Opt> {
    rows(name).iter().copied().find(|row| if fork { !row.forks.is_empty() } else { row.is_in(series) })
}

/// The names of all options, in the table's order.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| line.starts_with("--")).filter_map(|line| line.split('\t').next())
}

impl Opt {
    pub(super) fn is_in(&self, series: u32) -> bool {
        !self.releases.is_empty()
            && Releases::parse(self.releases).is_some_and(|all| all.contains(Version(0, series, 0)))
    }

    pub(super) fn is_switch(&self) -> bool {
        self.kind == "switch"
    }

    pub(super) fn takes_several(&self) -> bool {
        !matches!(self.arity, "0" | "1" | "?")
    }

    pub(super) fn is_off_by_default(&self) -> bool {
        self.is_switch() || self.default.is_empty()
    }

    pub(super) fn default(&self) -> Option<Value> {
        match self.default {
            _ if self.is_switch() => Some(false.into()),
            "" => None,
            text => self.word(text).or(Some(text.into())),
        }
    }

    /// A list as the one word that the option takes for it, if it takes one.
    pub(super) fn joined(&self, value: &Value) -> Value {
        let Value::List(items) = value else { return value.clone() };
        let items = || Vec::from_iter(items.iter().map(Value::to_string)).join(",");
        match self.kind {
            _ if value.items().iter().any(|item| item.missing().is_some()) => value.clone(),
            "layers" => format!("[{}]", items()).into(),
            "tuple" => items().into(),
            _ => value.clone(),
        }
    }

    /// A value as a list of layers, where it is a pattern of them.
    pub(super) fn expanded(&self, value: &Value) -> Option<Value> {
        let layers = expert_layers(&value.to::<String>().filter(|_| self.kind == "layers")?)?;
        Some(layers.into_iter().map(u64::from).collect::<Vec<_>>().into())
    }

    /// The value of these words, or what the option takes instead. Choices are not tested.
    pub(super) fn parse(&self, words: &[String]) -> Result<Value, String> {
        let is_right_count = match self.arity {
            "?" => words.len() <= 1,
            "*" => true,
            "+" => !words.is_empty(),
            count => count.parse() == Ok(words.len()),
        };
        let values: Option<Vec<Value>> = words.iter().map(|word| self.word(word)).collect();
        match values.filter(|_| is_right_count) {
            Some(values) if values.is_empty() => {
                Ok(if self.takes_several() { Value::List(values) } else { true.into() })
            }
            Some(mut values) if values.len() == 1 => Ok(values.remove(0)),
            Some(values) => Ok(Value::List(values)),
            None => Err(self.expected()),
        }
    }

    pub(super) fn is_choice(&self, value: &Value) -> bool {
        self.choices.is_empty() || self.choices.split(' ').any(|choice| choice == value.to_string())
    }

    pub(super) fn expected(&self) -> String {
        let (one, several) = match self.kind {
            _ if !self.choices.is_empty() => return list(self.choices.split(' '), "or"),
            "switch" => ("no value", ""),
            "count" => ("one whole number above 0", ""),
            "int" => ("one whole number", "whole numbers"),
            "float" => ("one number", "numbers"),
            "layers" => ("a number or a list of layers", ""),
            "tuple" => ("whole numbers between commas", ""),
            _ => ("one word", "words"),
        };
        match self.arity {
            _ if !self.takes_several() => one.to_owned(),
            "*" | "+" => format!("one or more {several}"),
            count => format!("{count} {several}"),
        }
    }

    fn word(&self, word: &str) -> Option<Value> {
        let text = Value::from(word);
        let whole = |word: &str| {
            word.trim()
                .replace('_', "")
                .parse::<i128>()
                .ok()
                .map(|n| n.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        };
        match self.kind {
            "int" => whole(word).map(Value::Int),
            "count" => whole(word).filter(|&count| count > 0).map(Value::Int),
            "float" => word.trim().replace('_', "").parse().ok().map(Value::Float),
            "tuple" => {
                word.trim_matches(['(', ')']).split(',').all(|part| whole(part).is_some()).then_some(text)
            }
            // --moe-layer-freq has a rule of its own.
            "layers" if self.name != "--moe-layer-freq" => {
                whole(word).map(Value::Int).or(expert_layers(word).map(|_| text))
            }
            _ => Some(text),
        }
    }
}
