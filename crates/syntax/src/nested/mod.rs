//! JSON, Hjson and YAML, flattened into entries with dotted keys. A section is an entry too, and a dot inside one
//! key is written `\.`.

mod json;
mod tree;
mod yaml;

use std::sync::Arc;

use pipeplan_diagnostics::{Document, FlawKind, Refusal, Role, Source};

/// The most values in a file, with YAML's aliases expanded.
const MOST_VALUES: usize = 100_000;

/// Reads JSON or Hjson. A syntax error is among the document's flaws; only a file past a limit is refused.
pub fn json(source: &Arc<Source>, role: Role) -> Result<Document, Refusal> {
    let mut builder = tree::Builder::new(source, MOST_VALUES);
    let root = json::parse(&mut builder);
    builder.finish(role, root)
}

/// Reads YAML as PyYAML's `safe_load` does, with flaws and refusals as in [`json`].
pub fn yaml(source: &Arc<Source>, role: Role) -> Result<Document, Refusal> {
    let mut builder = tree::Builder::new(source, MOST_VALUES);
    let root = yaml::parse(&mut builder);
    builder.finish(role, root)
}

/// The same, where a section in a list has entries too, under its index: `stages.0.name`.
pub fn yaml_with_items(source: &Arc<Source>, role: Role) -> Result<Document, Refusal> {
    let mut builder = tree::Builder::new(source, MOST_VALUES);
    builder.opens_lists = true;
    let root = yaml::parse(&mut builder);
    builder.finish(role, root)
}

/// Refuses a syntax error, for a file that only pipeplan reads.
pub fn well_formed(document: Document) -> Result<Document, Refusal> {
    let broken = |kind| matches!(kind, FlawKind::Unreadable | FlawKind::Mended);
    let Some(flaw) = document.flaws.iter().find(|flaw| broken(flaw.kind)) else { return Ok(document) };
    let name = document.span.as_ref().map_or("the file", |span| span.source().name());
    let mut refusal = Refusal::new(format!("cannot read {name}: {}", flaw.what));
    refusal.labels.clone_from(&flaw.labels);
    Err(refusal)
}
