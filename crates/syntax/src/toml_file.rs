//! Flattens a TOML file into entries with dotted keys.

use std::sync::Arc;

use pipeplan_diagnostics::{Entry, Refusal, Source, Value};
use toml::de::{DeTable, DeValue};

/// The entries in the order written; a table is an entry too.
pub fn entries(source: &Arc<Source>) -> Result<Vec<Entry>, Refusal> {
    let table = DeTable::parse(source.text()).map_err(|error| {
        let span = error.span().map(|bytes| source.span(bytes));
        let line = span.as_ref().and_then(|span| {
            let start = source.text().get(..span.bytes().start)?.rfind('\n').map_or(0, |end| end + 1);
            source.text()[start..].lines().next()
        });
        let leftover = crate::text::pasted(line.unwrap_or_default()).next();
        Refusal::new(format!("{} is not valid TOML: {}", source.name(), error.message()))
            .at(&span)
            .help(leftover.map(|(_, name)| format!("this line has {name}, the likely cause")))
    })?;
    let mut entries = Vec::new();
    flatten(source, "", table.get_ref(), &mut entries);
    entries.sort_by_key(|entry| entry.span.as_ref().map(|span| span.bytes().start));
    Ok(entries)
}

fn flatten(source: &Arc<Source>, prefix: &str, table: &DeTable<'_>, entries: &mut Vec<Entry>) {
    for (name, held) in table {
        let key = format!("{prefix}{}", name.get_ref());
        let end = match held.get_ref() {
            DeValue::Table(inner) => {
                flatten(source, &format!("{key}."), inner, entries);
                name.span().end
            }
            _ => held.span().end,
        };
        entries.push(Entry::new(key, value(held.get_ref())).at(source.span(name.span().start..end)));
    }
}

fn value(held: &DeValue<'_>) -> Value {
    match held {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.as_str().into(), Value::Int),
        DeValue::Float(number) => {
            number.as_str().parse().map_or_else(|_| number.as_str().into(), Value::Float)
        }
        DeValue::Boolean(truth) => Value::Bool(*truth),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => Value::List(items.iter().map(|item| value(item.get_ref())).collect()),
        DeValue::Table(_) => Value::Table,
    }
}
