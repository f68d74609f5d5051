//! OmegaConf's `${a.b}`, which stands for the value of another key, and the resolvers that programs commonly add.

use pipeplan_diagnostics::{Missing, Value};

use super::overrides::{literal, parts};

const DEEPEST: usize = 64;
/// Each reference costs one step, and so does each hundred bytes that it gives.
const MOST_STEPS: usize = 2_000;

/// Why a value cannot be worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It leads back to its own key.
    Cycle,
    /// It nests too deep, or its text grows too long.
    PastLimits,
}

/// The value of a key, with what its references stand for. `written` gives any key's value as it is written.
/// A reference to a key that is nowhere, and a resolver that is not known, leave the value unknown.
pub fn resolve(key: &str, value: &Value, written: &dyn Fn(&str) -> Option<Value>) -> Result<Value, Fault> {
    Resolver { written, open: vec![key.to_owned()], steps: 0, depth: 0 }.value(value)
}

struct Resolver<'r> {
    written: &'r dyn Fn(&str) -> Option<Value>,
    /// The keys that are being worked out, the innermost last.
    open: Vec<String>,
    steps: usize,
    depth: usize,
}

impl Resolver<'_> {
    fn value(&mut self, value: &Value) -> Result<Value, Fault> {
        let text = match value {
            Value::List(items) => {
                return items.iter().map(|item| self.value(item)).collect::<Result<_, _>>().map(Value::List);
            }
            Value::Text(text) if text == "???" => {
                return Ok(self.unknown("it is left for the command to give"));
            }
            Value::Text(text) => text,
            other => return Ok(other.clone()),
        };
        let (mut done, mut rest) = (String::new(), text.as_str());
        while let Some((start, end)) = first_reference(rest) {
            self.depth += 1;
            self.spend(1)?;
            let found = self.reference(&rest[start + 2..end])?;
            self.depth -= 1;
            let shown = found.to_string();
            self.spend(shown.len() / 100)?;
            if matches!(found, Value::Unknown(_)) || end + 1 - start == text.len() {
                return Ok(found);
            }
            done = done + &rest[..start] + &shown;
            rest = &rest[end + 1..];
        }
        Ok(Value::Text(done + rest))
    }

    fn spend(&mut self, steps: usize) -> Result<(), Fault> {
        self.steps += steps;
        if self.steps > MOST_STEPS || self.depth > DEEPEST { Err(Fault::PastLimits) } else { Ok(()) }
    }

    fn reference(&mut self, inside: &str) -> Result<Value, Fault> {
        let Some((resolver, arguments)) = inside.split_once(':').filter(|(name, _)| !name.contains('$'))
        else {
            let name = self.value(&inside.trim().into())?.to_string();
            return Ok(self.key(&name)?.unwrap_or_else(|| self.unknown(&format!("no file here has {name}"))));
        };
        let arguments: Vec<Value> =
            parts(arguments).into_iter().map(|part| self.value(&literal(part))).collect::<Result<_, _>>()?;
        if let Some(unknown) = arguments.iter().find(|argument| matches!(argument, Value::Unknown(_))) {
            return Ok(unknown.clone());
        }
        let numbers: Option<Vec<f64>> = arguments.iter().map(Value::to).collect();
        let number = match (resolver.trim(), &arguments[..], numbers.as_deref()) {
            ("oc.select", [name, default @ ..], _) => {
                return Ok(self.key(&name.to_string())?.or(default.first().cloned()).unwrap_or(Value::Null));
            }
            ("oc.decode", [text], _) => return Ok(literal(&text.to_string())),
            ("add" | "sum", _, Some([a, b])) => a + b,
            ("mul" | "multiply", _, Some([a, b])) => a * b,
            ("div", _, Some([a, b])) => a / b,
            ("max", _, Some([a, b])) => a.max(*b),
            ("min", _, Some([a, b])) => a.min(*b),
            _ => return Ok(self.unknown(&format!("the program works out `${{{resolver}:...}}`"))),
        };
        Ok(Value::Float(number).to().map_or(Value::Float(number), Value::Int))
    }

    /// Each leading dot goes up one section from the key that has the reference.
    fn key(&mut self, name: &str) -> Result<Option<Value>, Fault> {
        let plain = name.trim_start_matches('.');
        let holder: Vec<&str> = self.open.last().map_or("", String::as_str).split('.').collect();
        let kept = if plain == name { 0 } else { holder.len().saturating_sub(name.len() - plain.len()) };
        let key = [&holder[..kept], &[plain]].concat().join(".");
        if self.open.contains(&key) {
            return Err(Fault::Cycle);
        }
        let Some(written) = (self.written)(&key) else { return Ok(None) };
        self.open.push(key);
        let value = self.value(&written)?;
        self.open.pop();
        Ok(Some(value))
    }

    fn unknown(&self, why: &str) -> Value {
        let key = &self.open[0];
        Value::Unknown(Missing::new(format!("{key}: {why}"), format!("{key}=VALUE after --")).written_as(""))
    }
}

/// Where the first `${` is, and the brace that closes it.
fn first_reference(text: &str) -> Option<(usize, usize)> {
    let (start, _) = text.match_indices("${").find(|&(at, _)| !text[..at].ends_with('\\'))?;
    let mut depth = 0;
    let length = text[start..].find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '}' && depth == 0
    })?;
    Some((start, start + length))
}
