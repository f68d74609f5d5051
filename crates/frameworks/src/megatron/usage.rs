//! Flags that are missing, that Megatron parses only to refuse them, or that disagree with a preset.

use pipeplan_diagnostics::words::list;
use pipeplan_diagnostics::{GIVE_FLAGS, Missing, Refusal, Role, Rule, Severity};
use pipeplan_job::{Edit, Key, Known, Lookup, Origin};

use super::args::Args;
use super::flags::*;
use super::{options, parser};
use crate::Review;

static REQUIRED_FLAG: Rule = Rule::new("required-flag");
static REMOVED_FLAG: Rule = Rule::new("removed-flag");
static MODEL_DIFFERS: Rule = Rule::new("model-differs");

pub(super) fn check(review: &mut Review<'_>, args: &Args) -> Result<(), Refusal> {
    if let Some(entry) = review.docs.entry(Role::Args, YAML.name) {
        let refusal =
            Refusal::new("pipeplan does not read the file of --yaml-cfg, which replaces the arguments");
        return Err(refusal.at(&entry.span).help(format!("leave out the script and {GIVE_FLAGS}")));
    }
    check_required(review, args);
    check_removed(review, args);
    check_preset(review, args);
    Ok(())
}

/// Why a required flag that is left out may reach Megatron all the same.
fn elsewhere(review: &Review<'_>, args: &Args) -> Option<String> {
    if args.has(CHECKPOINT_ARGS) != Ok(false) {
        return Some("the checkpoint".into());
    }
    if args.is_translated {
        return Some("the model's configuration".into());
    }
    let not_given = review.docs.document(Role::Args).and_then(|args| args.not_given.as_ref());
    not_given.map(|missing| missing.what.clone()).or_else(|| args.program.clone())
}

/// The value of a flag without a default. Its absence is either reported or excused.
pub(super) fn required<T>(review: &Review<'_>, args: &Args, key: Key, found: Lookup<T>) -> Known<T> {
    let Lookup::Absent(origin) = &found else { return found.or_missing(Missing::after_error()) };
    Err(elsewhere(review, args).map_or(Missing::after_error(), |source| {
        Missing::new(format!("{}, which may come from {source}", origin.key), key.flag())
    }))
}

/// Reports a required flag that is left out.
pub(super) fn report_missing(review: &mut Review<'_>, args: &Args, rule: &'static Rule, names: &[&str]) {
    if !names.is_empty() && elsewhere(review, args).is_none() {
        let command = review.docs.document(Role::Args).and_then(|args| args.span.clone());
        let message = format!("Megatron has no default for {}", list(names, "or"));
        let finding = review.report(rule, Severity::Error, message);
        command.map(|span| finding.label(&span, "not among the arguments"));
    }
}

fn check_required(review: &mut Review<'_>, args: &Args) {
    let absent = |flags: &[&Flag]| flags.iter().all(|flag| args.has(flag) == Ok(false));
    let spellings: [&[&Flag]; 4] = [
        &[LAYERS, ENCODER_LAYERS, HYBRID_PATTERN, HYBRID_OVERRIDE],
        &[HIDDEN],
        &[HEADS],
        &[SEQ, ENCODER_SEQ],
    ];
    let mut missing: Vec<&str> =
        spellings.iter().filter(|flags| absent(flags)).map(|flags| flags[0].name).collect();
    let written = |flag: &Flag| args.on(flag).ok().flatten().filter(|origin| !origin.role.is_own());
    // A model that pipeplan's own settings describe has no such setting, and BigScience's fork needs none for rotary.
    if absent(&[MAX_POSITIONS]) && !args.fork && (written(HIDDEN).is_some() || absent(&[HIDDEN])) {
        missing.push(MAX_POSITIONS.name);
    }
    report_missing(review, args, &REQUIRED_FLAG, &missing);
    for (plain, encoder) in [(LAYERS, ENCODER_LAYERS), (SEQ, ENCODER_SEQ)] {
        if let (Some(first), Some(second)) = (written(plain), written(encoder)) {
            let message = format!("Megatron takes {} or {}, not both", plain.name, encoder.name);
            let finding = review.report(&REQUIRED_FLAG, Severity::Error, message);
            finding.at(&second, "").at(&first, "").fix([encoder.remove()], "").fix([plain.remove()], "");
        }
    }
}

fn check_removed(review: &mut Review<'_>, args: &Args) {
    let docs = review.docs;
    for entry in ["--batch-size", "--model-parallel-size", "--warmup"]
        .iter()
        .filter_map(|old| docs.entry(Role::Args, old))
    {
        let new = options::rows(&entry.key)[0].successor;
        review
            .report(
                &REMOVED_FLAG,
                Severity::Error,
                format!("Megatron refuses {}, which is now {new}", entry.key),
            )
            .at(&Origin::given(Role::Args, entry), "")
            .fix(parser::replacement(docs, entry, new), "");
    }
    if let (Ok(Some(origin)), false) = (args.on(CHECKPOINT_ACTIVATIONS), args.fork || args.release == 0) {
        let mut edits = vec![CHECKPOINT_ACTIVATIONS.remove()];
        edits.extend(super::spell::full_recompute());
        review
            .report(
                &REMOVED_FLAG,
                Severity::Error,
                format!("Megatron quits on {}, with exit status 0", origin.key),
            )
            .at(&origin, "")
            .note(
                "older code takes it: check with --framework megatron-deepspeed or --framework megatron@2.6",
            )
            .fix(edits, "which is the same recomputation");
    }
}

fn check_preset(review: &mut Review<'_>, args: &Args) {
    let docs = review.docs;
    let Some((_, model)) = docs.stated(Key::Model).or(docs.stated(Key::ModelConfig)) else { return };
    let differs = |flag: &Flag| {
        let given = args.given::<u64>(flag).ok()?.filter(|given| given.origin.role == Role::Args)?;
        let implied = docs.entry(Role::Implied, flag.own?.name())?.value.to::<u64>()?;
        (given.value != implied).then_some((given, implied))
    };
    let found: Vec<_> = [LAYERS, HIDDEN, FFN, HEADS, EXPERTS].into_iter().filter_map(differs).collect();
    if !found.is_empty() {
        let flags = list(found.iter().map(|(given, _)| given), "and");
        let message = format!("the verdict is on {flags}, not on the shape of {}", model.value);
        let finding = review.report(&MODEL_DIFFERS, Severity::Warning, message);
        for (given, implied) in &found {
            finding.at(&given.origin, format!("{} has {implied}", model.value));
        }
        finding.fix(found.iter().map(|(given, implied)| Edit::at(&given.origin, *implied)), "");
    }
}
