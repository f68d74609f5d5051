//! One condition of a table, as it is written.

/// All of these have to hold, and each holds if one of its conditions does.
pub(super) type Clauses = Vec<Vec<Condition>>;

#[derive(Debug)]
pub(super) struct Condition {
    /// What is tested. Only a comparison has several factors.
    pub(super) left: Vec<Term>,
    pub(super) test: Test,
    /// The value that a fix gives the setting, where the test does not tell.
    pub(super) example: Option<&'static str>,
}

#[derive(Debug)]
pub(super) enum Test {
    /// Whether it is to be set.
    Set(bool),
    /// Whether it is to be set, with all of its values among these.
    Among(bool, Vec<&'static str>),
    /// Whether one of its values is to be among these.
    Has(bool, Vec<&'static str>),
    Compare(Relation, Vec<Term>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    Number(f64),
    Setting(&'static str),
    /// The number of a setting's values.
    Count(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relation {
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
    Divides,
}

impl Relation {
    pub(super) fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Equal => left == right,
            Self::Unequal => left != right,
            Self::Below => left < right,
            Self::AtMost => left <= right,
            Self::Above => left > right,
            Self::AtLeast => left >= right,
            Self::Divides => right % left == 0.0,
        }
    }
}

impl Term {
    fn parse(text: &'static str) -> Self {
        let name = || text.strip_prefix('#').map_or(Self::Setting(text), Self::Count);
        text.parse().map_or_else(|_| name(), Self::Number)
    }

    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Self::Number(_) => None,
            Self::Setting(name) | Self::Count(name) => Some(name),
        }
    }
}

impl Condition {
    fn parse(text: &'static str) -> Option<Self> {
        let words: Vec<&'static str> = text.split(' ').filter(|&word| word != "*").collect();
        let factors = 1 + text.split(' ').skip(1).step_by(2).take_while(|&word| word == "*").count();
        let (left, rest) = words.split_at_checked(factors)?;
        let (name, example) = left[0].strip_suffix(')').and_then(|both| both.split_once('(')).unzip();
        let name = name.unwrap_or(left[0]);
        let compare =
            |relation| Test::Compare(relation, rest[1..].iter().map(|&term| Term::parse(term)).collect());
        let test = match *rest {
            [] => Test::Set(!name.starts_with('!')),
            [sign @ ("=" | "!="), values] => Test::Among(sign == "=", values.split('/').collect()),
            [verb @ ("has" | "lacks"), values] => Test::Has(verb == "has", values.split('/').collect()),
            ["==", _, ..] => compare(Relation::Equal),
            ["<>", _, ..] => compare(Relation::Unequal),
            ["<", _, ..] => compare(Relation::Below),
            ["<=", _, ..] => compare(Relation::AtMost),
            [">", _, ..] => compare(Relation::Above),
            [">=", _, ..] => compare(Relation::AtLeast),
            ["divides", _, ..] => compare(Relation::Divides),
            _ => return None,
        };
        let terms = [name.trim_start_matches('!')].into_iter().chain(left[1..].iter().copied());
        Some(Self { left: terms.map(Term::parse).collect(), test, example })
    }

    /// The setting that it is about, unless it starts with a number.
    pub(super) fn name(&self) -> &'static str {
        self.left[0].name().unwrap_or_default()
    }

    /// Every setting that it reads.
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> {
        let right = match &self.test {
            Test::Compare(_, right) => &right[..],
            _ => &[],
        };
        self.left.iter().chain(right).filter_map(|term| term.name())
    }
}

pub(super) fn parse_clauses(text: &'static str) -> Option<Clauses> {
    let clause = |text: &'static str| text.split(" | ").map(Condition::parse).collect();
    text.split(", ").filter(|text| !text.is_empty()).map(clause).collect()
}
