//! `${...}` that names a variable of the environment.

use pipeplan_diagnostics::{Document, Entry, Missing, Value};

use super::overrides::literal;

/// The ways to write a variable, each with a default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variables {
    /// OmegaConf's `${oc.env:NAME,default}`. Any other `${...}` names a key.
    OmegaConf,
    /// That, or `${NAME,default}`.
    Comma,
    /// `${NAME:default}`.
    Colon,
}

impl Variables {
    /// The name and the default in the text between the braces, if that is a variable.
    fn parse(self, inside: &str) -> Option<(&str, Option<&str>)> {
        let inside = match (self, inside.strip_prefix("oc.env:")) {
            (Self::OmegaConf, None) => return None,
            (_, rest) => rest.unwrap_or(inside),
        };
        let parts = inside.split_once(if self == Self::Colon { ':' } else { ',' });
        Some(parts.map_or((inside.trim(), None), |(name, default)| (name.trim(), Some(default.trim()))))
    }
}

/// Puts each variable's value in its place. One that is not set and has no default leaves the value unknown.
pub fn fill_variables(document: &mut Document, style: Variables, variable: &dyn Fn(&str) -> Option<Entry>) {
    for entry in &mut document.entries {
        let Value::Text(text) = &entry.value else { continue };
        let (mut filled, mut is_changed) = (Ok(String::new()), false);
        let mut rest = text.as_str();
        while let (Ok(done), Some(end)) = (&mut filled, rest.find('}')) {
            let start = rest[..end].rfind("${");
            let Some((start, (name, default))) =
                start.and_then(|at| Some((at, style.parse(&rest[at + 2..end])?)))
            else {
                done.push_str(&rest[..=end]);
                rest = &rest[end + 1..];
                continue;
            };
            done.push_str(&rest[..start]);
            (rest, is_changed) = (&rest[end + 1..], true);
            match (variable(name), default) {
                (Some(Entry { value: Value::Unknown(missing), .. }), _) => filled = Err(missing),
                (Some(set), _) => {
                    done.push_str(&set.value.to_string());
                    entry.assigned = set.assigned.or(set.span);
                }
                (None, Some(default)) => done.push_str(default),
                (None, None) => {
                    let what = format!("{}: ${name} is not set", entry.key);
                    filled = Err(Missing::new(what, format!("--env {name}=VALUE")).written_as(text));
                }
            }
        }
        if is_changed {
            entry.value = filled.map_or_else(Value::Unknown, |done| literal(&(done + rest)));
        }
    }
}
