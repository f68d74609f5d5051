//! Annotations as a log in SARIF 2.1.0, which code scanning services read.

use std::path::Path;

use pipeplan_diagnostics::Severity;
use serde_json::{Value, json};

use super::annotations::{Annotation, Annotations, CANNOT_TELL, Place};
use crate::RuleBook;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// One log with one run, which describes the rules that it has results of.
pub fn sarif(Annotations(annotations): &Annotations, book: &RuleBook) -> String {
    let mut rules: Vec<&str> = annotations.iter().map(|annotation| annotation.rule).collect();
    rules.sort_unstable();
    rules.dedup();
    let result = |Annotation { rule, severity, message, places }: &Annotation| {
        let level = match severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            _ => "note",
        };
        let mut places = places.iter().enumerate().map(location);
        json!({
            "ruleId": rule,
            "ruleIndex": rules.partition_point(|earlier| earlier < rule),
            "level": level,
            "message": { "text": as_text(message) },
            "locations": Vec::from_iter(places.next()),
            "relatedLocations": Vec::from_iter(places),
        })
    };
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "pipeplan",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|id| rule(id, book))),
            } },
            "columnKind": "unicodeCodePoints",
            "results": Vec::from_iter(annotations.iter().map(result)),
        }],
    });
    format!("{log:#}\n")
}

fn rule(id: &str, book: &RuleBook) -> Value {
    let open = ("pipeplan can tell whether the job runs.", "The message names what would settle it.");
    match book.summary_and_reason(id).or((id == CANNOT_TELL).then_some(open)) {
        Some((summary, why)) => json!({
            "id": id,
            "shortDescription": { "text": summary },
            "fullDescription": { "text": why },
            "help": { "text": why },
        }),
        None => json!({ "id": id }),
    }
}

fn location((id, Place { file, region, text }): (usize, &Place)) -> Value {
    let region = match region {
        Some([(line, column), (end_line, end_column)]) => {
            json!({ "startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column })
        }
        None => json!({ "startLine": 1 }),
    };
    let mut location = json!({ "id": id, "physicalLocation": { "artifactLocation": { "uri": uri(file) }, "region": region } });
    if !text.is_empty() {
        location["message"] = json!({ "text": as_text(text) });
    }
    location
}

/// A message may hold links, as `[text](target)`, which a user's values must not make.
fn as_text(message: &str) -> String {
    message.replace("](", "\\](")
}

fn uri(file: &Path) -> String {
    let escaped = |&byte: &u8| match byte {
        _ if std::path::is_separator(byte.into()) => "/".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let path: String = file.as_os_str().as_encoded_bytes().iter().map(escaped).collect();
    if file.is_absolute() { format!("file:///{}", path.trim_start_matches('/')) } else { path }
}
