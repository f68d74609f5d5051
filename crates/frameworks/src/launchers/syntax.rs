//! A launcher's options as a table, and how argparse or getopt finds one by its name.

/// What follows an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Switch,
    /// A value only after `=`.
    Optional,
    Word,
    TwoWords,
    Integer,
    Number,
    OneOf(&'static str),
}

/// Options of one kind, separated by spaces. Commas join the names of one option; a single letter is a short one.
pub(super) type Table = &'static [(Kind, &'static str)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Parser {
    /// Python's. It takes no flag for a value.
    Argparse,
    /// The C library's, in a program whose plugins add options.
    Getopt,
    /// Long names after one dash or two, which differ from one make of the program to the next.
    Loose,
}

#[derive(Debug)]
pub(super) struct Syntax {
    pub(super) parser: Parser,
    pub(super) tables: &'static [Table],
    /// Whether each name with underscores is also there with dashes.
    pub(super) takes_dashes: bool,
    /// Whether the start of a name will do where no other name begins so.
    pub(super) takes_prefixes: bool,
}

/// An option by its first name.
pub(super) type Found = (&'static str, Kind);

impl Syntax {
    pub(super) const NONE: Self =
        Self { parser: Parser::Loose, tables: &[], takes_dashes: false, takes_prefixes: false };

    /// Every name, with its option.
    fn names(&self) -> impl Iterator<Item = (&'static str, Found)> {
        let rows = self.tables.iter().copied().flatten();
        let options =
            rows.flat_map(|&(kind, row)| row.split_ascii_whitespace().map(move |names| (kind, names)));
        options.flat_map(|(kind, names)| {
            let first = names.split(',').next().unwrap_or(names);
            names.split(',').map(move |name| (name, (first, kind)))
        })
    }

    pub(super) fn long_names(&self) -> impl Iterator<Item = &'static str> {
        self.names().map(|(name, _)| name).filter(|name| name.len() > 1)
    }

    pub(super) fn short(&self, letter: &str) -> Option<Found> {
        self.names().find(|(name, _)| *name == letter).map(|(_, found)| found)
    }

    /// The option that a name without its dashes stands for, or else every name that begins so.
    pub(super) fn long(&self, typed: &str) -> Result<Found, Vec<String>> {
        let mut longer = vec![];
        for (name, found) in self.names().filter(|(name, _)| name.len() > 1 || self.parser == Parser::Loose) {
            let dashed = (self.takes_dashes && name.contains('_')).then(|| name.replace('_', "-"));
            for name in [name].into_iter().chain(dashed.as_deref()) {
                if name == typed {
                    return Ok(found);
                }
                if self.takes_prefixes && name.starts_with(typed) {
                    longer.push((format!("--{name}"), found));
                }
            }
        }
        // For argparse, even two names of one option are too many.
        let is_one = |first: &Found| match self.parser {
            Parser::Argparse => longer.len() == 1,
            _ => longer.iter().all(|(_, other)| other == first),
        };
        match longer.first() {
            Some((_, first)) if is_one(first) => Ok(*first),
            _ => Err(longer.into_iter().map(|(name, _)| name).collect()),
        }
    }
}

impl Kind {
    /// What a value must be, if this one is not.
    pub(super) fn expected(self, value: &str) -> Option<String> {
        // Python reads `1_000` and ` 8`.
        let digits = value.trim().replace('_', "");
        match self {
            Self::Integer if digits.parse::<i128>().is_err() => Some("a whole number".to_owned()),
            Self::Number if digits.parse::<f64>().is_err() => Some("a number".to_owned()),
            Self::OneOf(choices) if !choices.split(' ').any(|choice| choice == value) => {
                Some(pipeplan_diagnostics::words::list(choices.split(' '), "or"))
            }
            _ => None,
        }
    }
}
