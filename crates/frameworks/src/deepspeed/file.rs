//! Whether the file loads, which depends on who opens it.

use pipeplan_diagnostics::{Flaw, FlawKind, Missing, Rule};
use pipeplan_job::{Finding, Version};

use super::about::DEEPSPEED_JSON;
use super::config::Config;
use crate::Review;

static SYNTAX: Rule = Rule::new("deepspeed-syntax");
static HJSON_ONLY: Rule = Rule::new("hjson-only");
static DUPLICATE_KEY: Rule = Rule::new("duplicate-key");
static JSON_SYNTAX: Rule = Rule::new("json-syntax");
static JSON_DUPLICATE: Rule = Rule::new("json-duplicate");

const HJSON: Version = Version(0, 8, 1);

/// Who opens the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opener {
    DeepSpeed,
    Accelerate,
}

/// Reports what is wrong with the file's syntax, and gives what it says if that can be told.
pub(crate) fn open(review: &mut Review<'_>, opener: Opener) -> Result<Config, Missing> {
    let absent = || Missing::new("the DeepSpeed configuration", "its JSON file as an argument");
    let document = review.docs.document(DEEPSPEED_JSON).ok_or_else(absent)?;
    document.unseen.clone().map_or(Ok(()), Err)?;
    let config = Config::of(review.docs, document);
    review.checked += 1;
    for flaw in &document.flaws {
        report(review, flaw, opener, config.release);
    }
    let is_lost = document.is_unreadable();
    if is_lost { Err(Missing::after_error()) } else { Ok(config) }
}

fn report(review: &mut Review<'_>, flaw: &Flaw, opener: Opener, release: Version) {
    use pipeplan_diagnostics::Severity::{Error, Warning};
    let what = &flaw.what;
    let has = format!("the DeepSpeed configuration has {what}, which JSON does not allow");
    let twice = format!("`{what}` is set twice");
    let broken = format!("the DeepSpeed configuration does not parse: {what}");
    let (rule, severity, message, note) = match (flaw.kind, opener) {
        (FlawKind::NotJson, Opener::Accelerate) => (
            &JSON_SYNTAX,
            Error,
            has,
            "Accelerate and the Trainer read strict JSON; only DeepSpeed alone reads Hjson",
        ),
        (FlawKind::NotJson, _) if release < HJSON => {
            (&SYNTAX, Error, has, "DeepSpeed reads Hjson only from 0.8.1")
        }
        (FlawKind::NotJson, _) => (
            &HJSON_ONLY,
            Warning,
            has,
            "DeepSpeed takes it from 0.8.1; Accelerate and the Trainer would stop on it",
        ),
        (FlawKind::Duplicate, Opener::Accelerate) => {
            (&JSON_DUPLICATE, Warning, twice, "the last value counts, and the first is lost")
        }
        (FlawKind::Duplicate, _) => {
            (&DUPLICATE_KEY, Error, twice, "DeepSpeed refuses a repeated key; keep one")
        }
        (_, Opener::Accelerate) => (&JSON_SYNTAX, Error, broken, ""),
        _ => (&SYNTAX, Error, broken, ""),
    };
    let finding = point(review.report(rule, severity, message), flaw);
    finding.notes.extend((!note.is_empty()).then(|| note.to_owned()));
}

/// Gives a finding the places of a flaw.
pub(crate) fn point<'f>(finding: &'f mut Finding, flaw: &Flaw) -> &'f mut Finding {
    finding.labels.clone_from(&flaw.labels);
    if flaw.kind == FlawKind::Mended {
        finding.note("the other checks read the file as if this were mended");
    }
    finding
}
