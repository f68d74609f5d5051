//! The arguments that a checkpoint stores, and `--model-overrides`, which patches them.

use pipeplan_diagnostics::words::{count, list, nearest};
use pipeplan_diagnostics::{Role, Rule, Severity, Value};
use pipeplan_job::{Edit, Finding, Origin, Proposal, Setting};

use super::about::{CHECKPOINT_FILES, OVERRIDES, V0_12};
use super::command::{Command, Verb};
use super::m2m;
use crate::Review;

const FLAG: &str = "--model-overrides";
const BY_NAME: &str = "only the checkpoint's name shows this; fairseq 0.10.2 does not have the problem";

/// The first two are those of 0.10.
const BACKENDS: [&str; 6] = ["c10d", "no_c10d", "pytorch_ddp", "legacy_ddp", "slowmo", "fully_sharded"];

static MODEL_OVERRIDES: Rule = Rule::new("model-overrides");
static DDP_BACKEND: Rule = Rule::new("ddp-backend");
static OVERRIDE_LIST: Rule = Rule::new("override-list");
static CHECKPOINT_LAYOUT: Rule = Rule::new("checkpoint-layout");
static VOCAB: Rule = Rule::new("fairseq-vocab");

pub(super) fn check(review: &mut Review<'_>, command: &Command) {
    check_backend(review, Role::Args, "--ddp-backend");
    if command.verb == Verb::Train {
        if let Some(origin) = review.docs.setting(Role::Args, FLAG).map(|setting| setting.origin) {
            let finding = review.error(&MODEL_OVERRIDES, format!("fairseq-train has no flag {FLAG}"));
            finding
                .at(&origin, "")
                .note("in training, each of its members is a flag")
                .fix([Edit::drop(&origin)], "");
        }
        return;
    }
    review.report_flaws(&MODEL_OVERRIDES, OVERRIDES);
    if review.release() >= V0_12 {
        check_backend(review, OVERRIDES, "ddp_backend");
        check_lists(review, command);
    }
    let Some(named) = &command.m2m else { return };
    check_layout(review, command, named);
    if review.release() >= V0_12 {
        check_stored(review, command, named);
        check_vocab(review, named);
    }
}

fn check_backend(review: &mut Review<'_>, role: Role, key: &str) {
    let Ok(Some(backend)) = review.read::<String>(role, key).optional() else { return };
    let release = review.release();
    let known = &BACKENDS[..if release < V0_12 { 2 } else { BACKENDS.len() }];
    review.check(&DDP_BACKEND, |report| {
        if !known.contains(&backend.value.as_str()) {
            let near = nearest(&backend.value, known.iter().copied()).unwrap_or(BACKENDS[0]);
            report
                .error(format!("fairseq {release} has no {backend}"))
                .at(&backend.origin, "")
                .note(format!("it has {}", list(known, "and")))
                .fix([Edit::at(&backend.origin, near)], "");
        }
        Ok(())
    });
}

fn check_lists(review: &mut Review<'_>, command: &Command) {
    let docs = review.docs;
    let is_list =
        |key: &str| docs.entry(OVERRIDES, key).is_some_and(|entry| matches!(entry.value, Value::List(_)));
    let lists: Vec<_> = [&command.stored.balance, &command.stored.devices]
        .into_iter()
        .filter(|held| is_list(&held.origin.key))
        .collect();
    if !lists.is_empty() {
        let message = format!(
            "{FLAG} must give {} as text, not as a list",
            list(lists.iter().map(|held| &held.origin.key), "and")
        );
        let finding = review.error(&OVERRIDE_LIST, message);
        lists.iter().for_each(|held| _ = finding.at(&held.origin, "a list"));
        finding.note("fairseq 0.10.2 takes a list");
        finding.fix(lists.iter().filter_map(|held| Some(held.edit(held.given()?))), "");
    }
}

fn check_layout(review: &mut Review<'_>, command: &Command, named: &Setting<u64>) {
    let saved = m2m::whole(named.value);
    review.check(&CHECKPOINT_LAYOUT, |report| {
        let balance = command.stored.balance.need()?;
        if !balance.iter().eq(saved.iter().map(|part| &part.0)) {
            let partitions = count(balance.len() as u64, "partition");
            report
                .warning(format!(
                    "pipeline_balance is not that of the {}-GPU checkpoint, so weights will be missing",
                    named.value
                ))
                .at(&command.stored.balance.origin, partitions)
                .at(&named.origin, format!("saved in {} partitions", saved.len()))
                .note("only the checkpoint's name shows this; a weight's name holds its partition")
                .fix_first_of(
                    [Proposal::new(command.stored.edits(&saved), format!("in {FLAG}"))]
                        .into_iter()
                        .chain(command.published_layouts()),
                );
        }
        Ok(())
    });
}

/// What the M2M-100 12B checkpoints store, unless it is overridden.
fn check_stored(review: &mut Review<'_>, command: &Command, named: &Setting<u64>) {
    let backend = matches!(review.read::<Value>(OVERRIDES, "ddp_backend").optional(), Ok(None));
    let (balance, devices): (Vec<_>, Vec<_>) = m2m::whole(named.value).into_iter().unzip();
    let lists = [(&command.stored.balance, balance), (&command.stored.devices, devices)];
    let lists: Vec<_> =
        lists.iter().filter(|(held, _)| held.is_absent()).map(|(held, saved)| held.edit(saved)).collect();
    let backend: Vec<_> =
        backend.then(|| Edit::set(OVERRIDES, "ddp_backend", BACKENDS[0])).into_iter().collect();
    let paste = (!review.docs.has(Role::Args, FLAG)).then(|| {
        let members: Vec<_> = backend.iter().chain(&lists).map(Edit::to_string).collect();
        format!("the whole flag is {FLAG} '{{{}}}'", members.join(", "))
    });
    let release = review.release();
    let stored = format!("{} as lists", list(lists.iter().map(|edit| &edit.key), "and"));
    for (rule, what, edits, paste) in [
        (&DDP_BACKEND, "ddp_backend `simple`".to_owned(), backend, None),
        (&OVERRIDE_LIST, stored, lists, paste),
    ] {
        if !edits.is_empty() {
            let mut finding = Finding::new(
                rule,
                Severity::Warning,
                format!("M2M-100 12B stores {what}, which fairseq {release} refuses"),
            );
            finding.at(&named.origin, "").note(BY_NAME).fix(edits, format!("in {FLAG}"));
            finding.notes.extend(paste);
            review.findings.push(finding);
        }
    }
}

fn check_vocab(review: &mut Review<'_>, named: &Setting<u64>) {
    let docs = review.docs;
    let flag = |name| docs.entry(Role::Args, name);
    let (Some(pairs), Some(_), None) =
        (flag("--lang-pairs"), flag("--fixed-dictionary"), flag("--langs").or(flag("--lang-dict")))
    else {
        return;
    };
    let (origin, path) = (Origin::given(Role::Args, pairs), pairs.value.to_string());
    // The count is for the file that was read, and says nothing of one that a fix names.
    let counted = docs.entry(CHECKPOINT_FILES, &path).map(|missing| missing.value.items());
    let large = path.strip_suffix("language_pairs.txt");
    let (severity, added, note) = match counted {
        Some([]) => return,
        Some(missing) => {
            let names = list(missing.iter().take(30), "and");
            (
                Severity::Error,
                missing.len() as u64,
                format!("the dictionary has no token for {names}; fairseq 0.10.2 adds none"),
            )
        }
        None if large.is_some() => {
            (Severity::Warning, 27, "only the files' names show this; fairseq 0.10.2 adds none".to_owned())
        }
        None => return,
    };
    let message = format!(
        "--lang-pairs adds {} to the dictionary, which makes {} rows",
        count(added, "language token"),
        m2m::VOCAB + added
    );
    let finding = review.report(&VOCAB, severity, message);
    finding.at(&origin, "").at(&named.origin, format!("has {} rows", m2m::VOCAB)).note(note);
    finding.fix(
        [Edit::at(&origin, format!("{}language_pairs_small_models.txt", large.unwrap_or_default()))],
        "",
    );
}
