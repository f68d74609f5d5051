//! Flags that are missing, removed, or of another release.

use super::ARGUMENTS;
use super::args::Args;
use super::flags::*;
use crate::words::list;
use crate::{Edit, GIVE_FLAGS, Gap, Key, Known, Lookup, Namespace, Origin, Refusal, Review, Severity};

rules! {
    REQUIRED_FLAG "required-flag" ARGUMENTS,
        "The arguments give the layers, the hidden size, the heads, the sequence length and the position count, each once."
        "Megatron has no defaults for them. Layers and sequence length each have a second spelling for encoders, \
         and it takes one of the two. With --use-checkpoint-args they come from the checkpoint."
        "--num-layers 32 holds; neither it nor --encoder-num-layers fails, and so do both.";
    REMOVED_FLAG "removed-flag" ARGUMENTS,
        "No --batch-size, --model-parallel-size, --warmup or --checkpoint-activations is given."
        "Megatron parses them only to refuse them. On --checkpoint-activations it quits with exit status 0, so the \
         job looks finished. Megatron-DeepSpeed and the v2 tags still take that one."
        "--batch-size 4 fails; --micro-batch-size 4 runs.";
    MODEL_DIFFERS "model-differs" "",
        "--model agrees with the model's flags among the arguments."
        "It only stands in for flags that are left out. pipeplan's own --layers, --hidden and the like override them."
        "--model llama3-70b beside --num-layers 32 is judged with 32 layers.";
    FLAG_SPELLING "flag-spelling" "Megatron-LM: megatron/training/arguments.py, parse_args",
        "No flag is a slip for one that sets the layout or the model."
        "The parser stops on a flag that it does not know, and takes neither underscores nor abbreviations. \
         This is a warning, since a fork may have such a flag."
        "--num_layers 32 is not --num-layers 32.";
    FLAG_RELEASE "flag-release" "Megatron-LM: megatron/training/arguments.py, parse_args",
        "The release has each flag that shapes the pipeline."
        "The parser stops on a flag that it does not know. This is an error when a release is named and a warning \
         otherwise. Flags that no release has are left alone, since forks add their own."
        "--pipeline-model-parallel-layout fails in 0.12 and runs from 0.13.";
}

const RENAMED: [(&str, &str); 3] = [
    ("--batch-size", MICRO_BATCH.name),
    ("--model-parallel-size", TP.name),
    ("--warmup", "--lr-warmup-fraction"),
];

pub(super) fn check(review: &mut Review<'_>, args: &Args) -> Result<(), Refusal> {
    if let Some(entry) = review.job.entry(Namespace::Args, YAML.name) {
        let refusal =
            Refusal::new("pipeplan does not read the file of --yaml-cfg, which replaces the arguments");
        return Err(refusal.at(&entry.span).help(format!("leave out the script and {GIVE_FLAGS}")));
    }
    check_required(review, args);
    check_removed(review, args);
    check_spelling(review);
    check_preset(review, args);
    if !args.fork {
        check_releases(review, args);
    }
    Ok(())
}

/// The program that a script starts, unless it is one of Megatron's own trainers.
pub(super) fn own_program(review: &Review<'_>) -> Option<String> {
    let path = review.job.entry(Namespace::Launcher, "program")?.value.to_string();
    let is_stock = path.rsplit('/').next().is_some_and(|name| name.starts_with("pretrain_"));
    (!is_stock).then_some(path)
}

/// Why a required flag that is left out may reach Megatron all the same.
fn elsewhere(review: &Review<'_>, args: &Args) -> Option<String> {
    if args.has(CHECKPOINT_ARGS) != Ok(false) {
        return Some("the checkpoint".into());
    }
    let not_given = review.job.document(Namespace::Args).and_then(|args| args.not_given.as_ref());
    not_given.map(|gap| gap.what.clone()).or_else(|| own_program(review))
}

/// The value of a flag without a default. Its absence is either reported or excused.
pub(super) fn required<T>(review: &Review<'_>, args: &Args, key: Key, found: Lookup<T>) -> Known<T> {
    let Lookup::Absent(origin) = &found else { return found.or_gap(Gap::blocked()) };
    Err(elsewhere(review, args).map_or(Gap::blocked(), |source| {
        Gap::new(format!("{}, which may come from {source}", origin.key), key.flag())
    }))
}

/// Reports a required flag that is left out.
pub(super) fn report_missing(
    review: &mut Review<'_>,
    args: &Args,
    rule: &'static crate::Rule,
    names: &[&str],
) {
    if !names.is_empty() && elsewhere(review, args).is_none() {
        let command = review.job.document(Namespace::Args).and_then(|args| args.span.clone());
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
    let written = |flag: &Flag| args.on(flag).ok().flatten().filter(|origin| !origin.namespace.is_own());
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
    let job = review.job;
    for (old, new) in RENAMED {
        let Some(entry) = job.entry(Namespace::Args, old) else { continue };
        let mut edits = vec![Edit::remove(Namespace::Args, old)];
        if job.entry(Namespace::Args, new).is_none() {
            edits.push(Edit::set(Namespace::Args, new, entry.value.clone()));
        }
        review
            .report(&REMOVED_FLAG, Severity::Error, format!("Megatron refuses {old}, which is now {new}"))
            .at(&Origin::given(Namespace::Args, entry), "")
            .fix(edits, "");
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
    let job = review.job;
    let Some((_, model)) = job.stated(Key::Model).or(job.stated(Key::ModelConfig)) else { return };
    let differs = |flag: &Flag| {
        let given =
            args.given::<u64>(flag).ok()?.filter(|given| given.origin.namespace == Namespace::Args)?;
        let implied = job.entry(Namespace::Implied, flag.own?.name())?.value.to::<u64>()?;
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

fn check_spelling(review: &mut Review<'_>) {
    let entries = review.job.document(Namespace::Args).into_iter().flat_map(|args| &args.entries);
    for entry in entries.filter(|entry| ALL.iter().all(|flag| flag.name != entry.key)) {
        let typed = entry.key.replace('_', "-");
        let is_near = |flag: &&&Flag| {
            flag.own.is_some()
                && typed.len().abs_diff(flag.name.len()) <= 1
                && strsim::osa_distance(&typed, flag.name) <= 1
        };
        let Some(meant) = ALL.iter().find(is_near) else { continue };
        review
            .report(
                &FLAG_SPELLING,
                Severity::Warning,
                format!("Megatron has no {}; did you mean {}?", entry.key, meant.name),
            )
            .at(&Origin::given(Namespace::Args, entry), "this verdict leaves it out")
            .fix([Edit::remove(Namespace::Args, &entry.key), meant.set(entry.value.clone())], "");
    }
}

fn check_releases(review: &mut Review<'_>, args: &Args) {
    let named = review.job.target.is_some_and(|target| target.version.is_some());
    let severity = if named { Severity::Error } else { Severity::Warning };
    let release = review.release();
    for flag in ALL.iter().filter(|flag| !flag.releases.contains(&args.release)) {
        let Some(entry) = review.job.entry(Namespace::Args, flag.name) else { continue };
        let history = match flag.releases.clone() {
            releases if args.release < releases.start => format!("it arrives in 0.{}", releases.start),
            releases if releases.end == 1 => {
                "only the v2 tags have it; check with --framework megatron@2.6".into()
            }
            releases => {
                format!(
                    "it is gone from 0.{}; check with --framework megatron@0.{}",
                    releases.end,
                    releases.end - 1
                )
            }
        };
        review
            .report(&FLAG_RELEASE, severity, format!("Megatron {release} has no {}", flag.name))
            .at(&Origin::given(Namespace::Args, entry), "")
            .note(history);
    }
    if let Some(entry) = review.job.entry(Namespace::Args, "--virtual-pipeline-model-parallel-size") {
        review
            .report(&FLAG_RELEASE, Severity::Warning, format!("only forks of Megatron have {}", entry.key))
            .at(&Origin::given(Namespace::Args, entry), "this verdict leaves it out")
            .fix([Edit::remove(Namespace::Args, &entry.key), CHUNKS.set(entry.value.clone())], "");
    }
}
