//! Values as readers find them, before a rule gives them a type.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Missing;

/// The value of one key.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `null` or `None`.
    Null,
    /// A truth value; `true` also stands for a flag without a value.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number.
    Float(f64),
    /// Text, which is what every command-line value starts as.
    Text(String),
    /// Several values.
    List(Vec<Value>),
    /// A section; its members are the entries whose keys continue this one after a dot.
    Table,
    /// Present, but only known when the job runs.
    Unknown(Missing),
}

impl Value {
    /// The items of a list, or the value itself.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// As Hydra reads it after `key=`.
    pub fn as_override(&self) -> String {
        match self {
            Self::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Self::as_override)).join(","))
            }
            Self::Text(text) if !text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) => {
                format!("'{text}'")
            }
            plain => plain.to_string(),
        }
    }

    /// The value as a `T`, if it is one.
    pub fn to<T: FromValue>(&self) -> Option<T> {
        T::from_value(self)
    }

    /// Why it, or one of its items, is not known.
    pub fn missing(&self) -> Option<&Missing> {
        self.items()
            .iter()
            .find_map(|item| if let Self::Unknown(missing) = item { Some(missing) } else { None })
    }

    /// Whether it is this text.
    pub fn is(&self, word: &str) -> bool {
        matches!(self, Self::Text(text) if text == word)
    }

    /// A truth value in any of the words that pydantic takes, which include `on`, `off`, 0 and 1.
    pub fn truth(&self) -> Option<bool> {
        match self.to_string().to_lowercase().as_str() {
            "on" => Some(true),
            "off" => Some(false),
            word => Value::from(word).to(),
        }
    }

    /// As JSON writes it, so that text shows its quotes. A long one is cut short.
    pub fn literal(&self) -> String {
        const LONGEST: usize = 80;
        let text = match self {
            Self::Float(number) if !number.is_finite() => number.to_string(),
            _ => serde_json::to_string(self).unwrap_or_default(),
        };
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

/// As on pipeplan's command line: bare text, and lists joined by commas.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) if *value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => {
                write!(f, "{value:e}")
            }
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => f.write_str(value),
            Self::List(items) => {
                f.write_str(&items.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Table => f.write_str("{...}"),
            Self::Unknown(_) => f.write_str("?"),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool(value) => value.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::Text(value) => value.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Table => serializer.collect_map(std::iter::empty::<(&str, ())>()),
            Self::Null | Self::Unknown(_) => serializer.serialize_none(),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Int(i64::try_from(value).unwrap_or(i64::MAX))
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::Text(value)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// A type that rules read values as. Text converts as Python's `int` and `float` would convert it.
pub trait FromValue: Sized {
    /// What a message says was expected.
    const EXPECTED: &'static str;

    /// The conversion.
    fn from_value(value: &Value) -> Option<Self>;
}

impl FromValue for Value {
    const EXPECTED: &'static str = "a value";

    fn from_value(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

impl FromValue for i64 {
    const EXPECTED: &'static str = "a whole number";

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Int(number) => Some(*number),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => Some(*number as i64),
            Value::Text(text) => text.trim().replace('_', "").parse().ok(),
            _ => None,
        }
    }
}

impl FromValue for u64 {
    const EXPECTED: &'static str = "a whole number, 0 or more";

    fn from_value(value: &Value) -> Option<Self> {
        value.to::<i64>()?.try_into().ok()
    }
}

impl FromValue for f64 {
    const EXPECTED: &'static str = "a number";

    fn from_value(value: &Value) -> Option<Self> {
        let number = match value {
            Value::Int(number) => *number as f64,
            Value::Float(number) => *number,
            Value::Text(text) => text.trim().replace('_', "").parse().ok()?,
            _ => return None,
        };
        number.is_finite().then_some(number)
    }
}

impl FromValue for bool {
    const EXPECTED: &'static str = "true or false";

    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(truth) => Some(*truth),
            Value::Text(text) => match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Some(true),
                "false" | "f" | "no" | "n" | "0" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }
}

impl FromValue for String {
    const EXPECTED: &'static str = "one word";

    fn from_value(value: &Value) -> Option<Self> {
        matches!(value, Value::Text(_) | Value::Int(_) | Value::Float(_)).then(|| value.to_string())
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn from_value(value: &Value) -> Option<Self> {
        value.items().iter().map(T::from_value).collect()
    }
}
