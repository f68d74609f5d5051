//! Which values each of pipeplan's own settings takes.

use pipeplan_diagnostics::Value;
use pipeplan_diagnostics::words::{did_you_mean, list};

/// The largest count that a setting takes.
pub const MAX_COUNT: u64 = u32::MAX as u64;

/// The values of a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// A whole number from 1.
    Count,
    /// A whole number from 0.
    Whole,
    /// A list of whole numbers from 0.
    Wholes,
    /// A whole number from 0 to this.
    Level(u64),
    /// A number above 0.
    Amount,
    /// One or more numbers above 0.
    Amounts,
    /// A number from 0.
    AmountOrZero,
    /// One or more numbers from 0.
    AmountsOrZero,
    /// The same, with one for each place in the pipeline. `compare` also takes alternatives.
    Delays,
    /// A number above 0, which may end in K, M, B or T.
    Magnitude,
    /// A number from 0 to 1.
    Share,
    /// One or more numbers up to 1.
    Shares,
    /// True or false.
    Switch,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A list of these words.
    Choices(&'static [&'static str]),
    /// A name without commas.
    Name,
    /// One name, or one for each place in the pipeline. `compare` also takes alternatives.
    Names,
    /// Any text.
    Word,
}

impl Domain {
    /// Whether a list is one value, such as one with an item for each stage.
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::Wholes
                | Self::Amounts
                | Self::AmountsOrZero
                | Self::Delays
                | Self::Names
                | Self::Shares
                | Self::Choices(_)
        )
    }

    /// Whether `compare` takes a list without repeats as alternatives, though other verbs take it as one value.
    /// Items that are joined by `/`, or nested, are one value in every verb.
    pub fn is_by_place(self) -> bool {
        matches!(self, Self::Delays | Self::Names)
    }

    /// Whether a list means alternatives, which `compare` and `plan` try in turn.
    pub fn is_sweepable(self) -> bool {
        matches!(
            self,
            Self::Count | Self::Level(_) | Self::Amount | Self::Share | Self::Choice(_) | Self::Name
        )
    }

    /// The value with its proper type, or a sentence that ends "`--flag` ...".
    pub fn parse(self, value: &Value) -> Result<Value, String> {
        let takes_several = self.is_list() || self.is_sweepable();
        let items = match value {
            Value::Text(text) if takes_several => {
                let inner = text.trim().trim_start_matches('[').trim_end_matches(']');
                inner.split(',').map(|item| item.trim().into()).collect()
            }
            Value::List(items) if takes_several && !items.is_empty() => items.clone(),
            single => vec![single.clone()],
        };
        let single = |item: &Value| self.item(item).ok_or_else(|| self.complaint(item));
        let parse = |item: &Value| match item {
            Value::Text(text) if self.is_by_place() && text.contains('/') => text
                .split('/')
                .map(|part| single(&part.trim().into()))
                .collect::<Result<_, _>>()
                .map(Value::List),
            Value::List(parts) if self.is_by_place() && !parts.is_empty() => {
                parts.iter().map(single).collect::<Result<_, _>>().map(Value::List)
            }
            _ => single(item),
        };
        let mut parsed: Vec<Value> = items.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(if matches!(&parsed[..], [only] if !matches!(only, Value::List(_))) {
            parsed.remove(0)
        } else {
            Value::List(parsed)
        })
    }

    fn item(self, item: &Value) -> Option<Value> {
        let whole = |least, most| item.to::<u64>().filter(|n| (least..=most).contains(n)).map(Value::from);
        let number = |holds: fn(f64) -> bool| item.to::<f64>().filter(|n| holds(*n)).map(Value::from);
        match self {
            Self::Count => whole(1, MAX_COUNT),
            Self::Whole | Self::Wholes => whole(0, MAX_COUNT),
            Self::Level(most) => whole(0, most),
            Self::Amount | Self::Amounts => number(|n| n > 0.0),
            Self::AmountOrZero | Self::AmountsOrZero | Self::Delays => number(|n| n >= 0.0),
            Self::Share | Self::Shares => number(|n| (0.0..=1.0).contains(&n)),
            Self::Magnitude => {
                let text = item.to_string().to_uppercase();
                let units = [('K', 1e3), ('M', 1e6), ('B', 1e9), ('G', 1e9), ('T', 1e12)];
                let scaled =
                    units.into_iter().find_map(|(unit, size)| Some((text.strip_suffix(unit)?, size)));
                let (digits, size) = scaled.unwrap_or((&text, 1.0));
                Some(digits.trim().parse::<f64>().ok()? * size)
                    .filter(|n| (1.0..1e30).contains(n))
                    .map(Value::from)
            }
            Self::Switch => item.to::<bool>().map(Value::from),
            Self::Choice(words) | Self::Choices(words) => {
                let text = item.to::<String>()?;
                words.iter().find(|word| word.eq_ignore_ascii_case(&text)).map(|&word| word.into())
            }
            Self::Name | Self::Names | Self::Word => {
                item.to::<String>().filter(|text| !text.is_empty()).map(Value::from)
            }
        }
    }

    /// What one item has to be.
    pub fn expected(self) -> String {
        match self {
            Self::Count => format!("a whole number from 1 to {MAX_COUNT}"),
            Self::Whole | Self::Wholes => format!("a whole number from 0 to {MAX_COUNT}"),
            Self::Level(most) => format!("a whole number from 0 to {most}"),
            Self::Amount | Self::Amounts => "a finite number above 0".into(),
            Self::AmountOrZero | Self::AmountsOrZero | Self::Delays => "a finite number, 0 or more".into(),
            Self::Share | Self::Shares => "a number from 0 to 1".into(),
            Self::Magnitude => "a count such as 5e9, 300B or 2T".into(),
            Self::Switch => "true or false".into(),
            Self::Choice(words) | Self::Choices(words) => list(words.iter(), "or"),
            Self::Name | Self::Names | Self::Word => "a name".into(),
        }
    }

    fn complaint(self, item: &Value) -> String {
        let text = item.to_string();
        let found = if text.is_empty() { "an empty value".into() } else { format!("`{text}`") };
        let near = if let Self::Choice(words) | Self::Choices(words) = self {
            did_you_mean(&text, words.iter().copied())
        } else {
            None
        };
        let hint = near.map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("must be {}, not {found}{hint}", self.expected())
    }
}
