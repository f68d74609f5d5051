//! Whether the file loads, which depends on who opens it.

use super::config::Config;
use crate::{Finding, Flaw, FlawKind, Gap, Namespace, Review, Rule, Severity, Version};

static SYNTAX: Rule = Rule {
    id: "deepspeed-syntax",
    summary: "The DeepSpeed configuration parses.",
    why: "Up to 0.8.0 it must be strict JSON. Later releases read Hjson, which allows comments, trailing commas, \
          bare keys and leaving out both outer braces, but not leaving out one.",
    example: "`\"train_batch_size\": 8 }` lacks its opening brace.",
    upstream: "DeepSpeed: deepspeed/runtime/config.py, DeepSpeedConfig.__init__",
};

static HJSON_ONLY: Rule = Rule {
    id: "hjson-only",
    summary: "The DeepSpeed configuration is JSON, and not only Hjson.",
    why: "DeepSpeed reads Hjson from 0.8.1, but Accelerate and the Trainer open the file themselves, as strict JSON.",
    example: "A `// comment` passes under the deepspeed launcher alone.",
    upstream: "DeepSpeed: deepspeed/runtime/config.py, DeepSpeedConfig.__init__",
};

static DUPLICATE_KEY: Rule = Rule {
    id: "duplicate-key",
    summary: "No key occurs twice in one section of the DeepSpeed configuration.",
    why: "DeepSpeed refuses such a file when it opens it itself.",
    example: "`{\"stage\": 1, \"stage\": 2}` fails.",
    upstream: "DeepSpeed: deepspeed/runtime/config_utils.py, dict_raise_error_on_duplicate_keys",
};

static JSON_SYNTAX: Rule = Rule {
    id: "json-syntax",
    summary: "A DeepSpeed configuration for Accelerate or the Trainer is strict JSON.",
    why: "They open it with Python's json module, so the comments and trailing commas that DeepSpeed takes are fatal.",
    example: "`{\"zero_optimization\": {\"stage\": 2},}` fails on its last comma.",
    upstream: "Accelerate: utils/deepspeed.py, HfDeepSpeedConfig",
};

static JSON_DUPLICATE: Rule = Rule {
    id: "json-duplicate",
    summary: "No key occurs twice in a DeepSpeed configuration for Accelerate or the Trainer.",
    why: "Python's json module keeps the last value without a word, where DeepSpeed alone would refuse the file.",
    example: "Of two `zero_optimization` sections, the first is lost.",
    upstream: "Accelerate: utils/deepspeed.py, HfDeepSpeedConfig",
};

pub(super) static RULES: [&Rule; 3] = [&SYNTAX, &HJSON_ONLY, &DUPLICATE_KEY];
pub(crate) static ACCELERATE_RULES: [&Rule; 2] = [&JSON_SYNTAX, &JSON_DUPLICATE];

const HJSON: Version = Version(0, 8, 1);

/// Who opens the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opener {
    DeepSpeed,
    Accelerate,
}

/// Reports what is wrong with the file's syntax, and gives what it says if that can be told.
pub(crate) fn open(review: &mut Review<'_>, opener: Opener) -> Result<Config, Gap> {
    let absent = || Gap::new("the DeepSpeed configuration", "its JSON file as an argument");
    let document = review.job.document(Namespace::Json).ok_or_else(absent)?;
    document.unseen.clone().map_or(Ok(()), Err)?;
    let config = Config::of(review.job, document);
    review.checked += 1;
    for flaw in &document.flaws {
        report(review, flaw, opener, config.release);
    }
    let is_lost = document.flaws.iter().any(|flaw| flaw.kind == FlawKind::Unreadable);
    if is_lost { Err(Gap::blocked()) } else { Ok(config) }
}

fn report(review: &mut Review<'_>, flaw: &Flaw, opener: Opener, release: Version) {
    use Severity::{Error, Warning};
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
