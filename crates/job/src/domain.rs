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
    /// A number from 0 to 1.
    Share,
    /// One or more numbers up to 1.
    Shares,
    /// True or false.
    Switch,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A name without commas.
    Name,
    /// Any text.
    Word,
}

impl Domain {
    /// Whether a list is one value, with an item for each stage.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Wholes | Self::Amounts | Self::AmountsOrZero | Self::Shares)
    }

    /// Whether a list means alternatives, which `compare` and `plan` try in turn.
    pub fn is_sweepable(self) -> bool {
        matches!(self, Self::Count | Self::Level(_) | Self::Choice(_) | Self::Name)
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
        let parsed: Result<Vec<Value>, String> =
            items.iter().map(|item| self.item(item).ok_or_else(|| self.complaint(item))).collect();
        let mut parsed = parsed?;
        Ok(if parsed.len() == 1 { parsed.remove(0) } else { Value::List(parsed) })
    }

    fn item(self, item: &Value) -> Option<Value> {
        let whole = |least, most| item.to::<u64>().filter(|n| (least..=most).contains(n)).map(Value::from);
        let number = |holds: fn(f64) -> bool| item.to::<f64>().filter(|n| holds(*n)).map(Value::from);
        match self {
            Self::Count => whole(1, MAX_COUNT),
            Self::Whole | Self::Wholes => whole(0, MAX_COUNT),
            Self::Level(most) => whole(0, most),
            Self::Amount | Self::Amounts => number(|n| n > 0.0),
            Self::AmountOrZero | Self::AmountsOrZero => number(|n| n >= 0.0),
            Self::Share | Self::Shares => number(|n| (0.0..=1.0).contains(&n)),
            Self::Switch => item.to::<bool>().map(Value::from),
            Self::Choice(words) => {
                let text = item.to::<String>()?;
                words.iter().find(|word| word.eq_ignore_ascii_case(&text)).map(|&word| word.into())
            }
            Self::Name | Self::Word => item.to::<String>().filter(|text| !text.is_empty()).map(Value::from),
        }
    }

    /// What one item has to be.
    pub fn expected(self) -> String {
        match self {
            Self::Count => format!("a whole number from 1 to {MAX_COUNT}"),
            Self::Whole | Self::Wholes => format!("a whole number from 0 to {MAX_COUNT}"),
            Self::Level(most) => format!("a whole number from 0 to {most}"),
            Self::Amount | Self::Amounts => "a finite number above 0".into(),
            Self::AmountOrZero | Self::AmountsOrZero => "a finite number, 0 or more".into(),
            Self::Share | Self::Shares => "a number from 0 to 1".into(),
            Self::Switch => "true or false".into(),
            Self::Choice(words) => list(words.iter(), "or"),
            Self::Name | Self::Word => "a name".into(),
        }
    }

    fn complaint(self, item: &Value) -> String {
        let text = item.to_string();
        let found = if text.is_empty() { "an empty value".into() } else { format!("`{text}`") };
        let near =
            if let Self::Choice(words) = self { did_you_mean(&text, words.iter().copied()) } else { None };
        let hint = near.map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("must be {}, not {found}{hint}", self.expected())
    }
}
