//! The sections of a TOML file, and the keys and words in those that describe the model and its recomputation.

use std::ops::Range;

use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_diagnostics::{Entry, Role, Rule, Severity};
use pipeplan_job::{Edit, Key, Origin, Setting, Version};

use super::about::TITAN_TOML;
use super::config::Config;
use super::keys::{FIRST, MOST_SHOWN, V0_1, V0_2, V0_2_1, V0_3, dotted, is_extended, release_is_named};
use super::training::{MODE, OPTION, RESHARD};
use crate::Review;
use crate::review::BAD_VALUE;

pub(super) static FLAVOR: Rule = Rule::new("torchtitan-flavor");

/// Section, releases and names. The names in the empty section are the sections.
#[rustfmt::skip]
static NAMES: &[(&str, Range<Version>, &[&str])] = &[
    ("", FIRST..V0_3, &[
        "job", "profiling", "metrics", "model", "optimizer", "lr_scheduler", "training", "parallelism", "checkpoint",
        "activation_checkpoint", "comm", "memory_estimation", "fault_tolerance", "experimental",
    ]),
    ("", FIRST..V0_2, &["float8", "mx"]),
    ("", V0_2..V0_3, &["compile", "quantize", "validation"]),
    ("", V0_2_1..V0_3, &["debug"]),
    ("model", FIRST..V0_3, &["name", "flavor", "tokenizer_path", "converters", "print_after_conversion"]),
    ("model", V0_2..V0_3, &["hf_assets_path"]),
    ("activation_checkpoint", FIRST..V0_3, &["mode", "selective_ac_option"]),
    ("activation_checkpoint", V0_2..V0_3, &[
        "per_op_sac_force_recompute_mm_shapes_by_fqns", "early_stop", "memory_budget", "visualize_memory_budget_pareto",
    ]),
    ("activation_checkpoint", V0_2_1..V0_3, &["preserve_rng_state", "determinism_check", "debug"]),
    ("compile", V0_2..V0_3, &["enable", "components", "backend"]),
];

#[rustfmt::skip]
static FLAVORS: &[(&str, &[&str])] = &[
    ("llama3", &["8B", "70B", "405B", "8B_flex", "8B_varlen"]),
    ("llama4", &["17bx16e", "17bx128e", "17bx16e_irope", "17bx128e_irope"]),
    ("qwen3", &["0.6B", "1.7B", "4B", "8B", "14B", "32B", "30B-A3B", "235B-A22B"]),
    ("deepseek_v3", &["16B", "236B", "671B"]),
    ("gpt_oss", &["20b", "120b"]),
];

/// The names in a section: those of `release`, or of any.
fn names(section: &str, release: Option<Version>) -> impl Iterator<Item = &'static str> {
    let has = move |releases: &Range<Version>| release.is_none_or(|release| releases.contains(&release));
    NAMES.iter().filter(move |row| row.0 == section && has(&row.1)).flat_map(|row| row.2.iter().copied())
}

pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    if config.release < V0_3 {
        check_keys(review);
        check_words(review, config);
        check_flavor(review, config);
    }
}

fn check_keys(review: &mut Review<'_>) {
    let (docs, release) = (review.docs, review.release());
    let (named, extended) = (release_is_named(docs).then_some(release), is_extended(docs));
    let documents = [TITAN_TOML, Role::Args].into_iter().filter_map(|role| docs.document(role));
    let written: Vec<(Role, &Entry, String)> = documents
        .flat_map(|held| held.entries.iter().map(|entry| (held.role, entry, dotted(held.role, entry).0)))
        .filter(|(role, _, key)| *role == TITAN_TOML || key.contains('.'))
        .collect();
    let mut reported = Vec::new();
    for (role, entry, key) in &written {
        let mut parts = key.split('.');
        let first = parts.next().unwrap_or_default();
        let (section, name) = match parts.next() {
            _ if !names("", named).any(|known| known == first) => ("", first),
            Some(name) if names(first, named).next().is_some() => (first, name),
            _ => continue,
        };
        if names(section, named).any(|known| known == name) || reported.contains(&(section, name)) {
            continue;
        }
        let place =
            |name: &str| if section.is_empty() { name.to_owned() } else { format!("{section}.{name}") };
        // Beside the name that it resembles, it is more likely a fork's own.
        let is_free = |near: &&str| !written.iter().any(|other| other.0 == *role && other.2 == place(near));
        let likely = nearest(name, names(section, Some(release))).filter(is_free);
        if likely.is_none() && (extended || release < V0_2) {
            continue;
        }
        let ignored = release < V0_2 && *role == TITAN_TOML;
        // A section of one's own often comes with a module that only the command line names.
        let certain = !extended && (likely.is_some() || (named.is_some() && !section.is_empty()));
        let kind = if section.is_empty() { "section" } else { "key" };
        let origin = Origin::given(*role, entry);
        let finding = super::keys::report_unknown(
            review,
            &format!("{kind} {}", place(name)),
            &origin,
            ignored,
            certain,
        );
        match likely {
            Some(meant) if section.is_empty() && *role == TITAN_TOML => {
                finding.note(format!("did you mean `[{meant}]`?"));
            }
            Some(meant) => {
                let dashes = if *role == Role::Args { "--" } else { "" };
                let key = format!("{dashes}{}", key.replacen(&place(name), &place(meant), 1));
                finding.fix([Edit::drop(&origin), Edit::set(*role, key, entry.value.clone())], "");
            }
            None => {}
        }
        reported.push((section, name));
        if reported.len() == MOST_SHOWN {
            break;
        }
    }
}

/// The parser lets any word in a file through, so these are the ones that the code refuses when it uses them.
fn check_words(review: &mut Review<'_>, config: Config<'_>) {
    let word = |name| config.peek::<String>(name);
    let modes = &["selective", "full", "none", "memory_budget"][..if config.release >= V0_2 { 4 } else { 3 }];
    let has_mode = |mode: &Setting<String>| mode.value == "memory_budget" && !release_is_named(review.docs);
    let mode = word(MODE).filter(|mode| !has_mode(mode));
    let is_selective = word(MODE).is_none_or(|mode| mode.value == "selective");
    let option = word(OPTION).filter(|option| is_selective && option.value.parse::<u64>().is_err());
    let is_sharded = review.job.zero_stage.get() > Some(0_u64) && config.release >= V0_1;
    let choices: [(_, &[&str], _); 3] = [
        (mode, modes, None),
        (option, &["op"], Some("a number of layers")),
        (word(RESHARD).filter(|_| is_sharded), &["default", "always", "never"], None),
    ];
    let severity = if is_extended(review.docs) { Severity::Warning } else { Severity::Error };
    for (written, words, other) in choices {
        let Some(Setting { value, origin }) = written.filter(|held| !words.contains(&held.value.as_str()))
        else {
            continue;
        };
        let allowed = list(words.iter().copied().chain(other), "or");
        let meant = nearest(&value, words.iter().copied()).unwrap_or(words[0]);
        review
            .report(&BAD_VALUE, severity, format!("{} must be {allowed}, not `{value}`", origin.name()))
            .at(&origin, "")
            .fix([Edit::at(&origin, meant)], "");
    }
}

fn check_flavor(review: &mut Review<'_>, config: Config<'_>) {
    let name = config.peek::<String>("model.name");
    let written = name.as_ref().map_or("llama3", |name| &name.value);
    let Some(&(model, flavors)) = FLAVORS.iter().find(|row| row.0.eq_ignore_ascii_case(written)) else {
        return;
    };
    let imports =
        config.peek::<String>("experimental.custom_import").is_some_and(|module| !module.value.is_empty());
    let is_open = imports || is_extended(review.docs);
    let flavor =
        config.peek::<String>("model.flavor").filter(|flavor| !flavor.value.starts_with("debugmodel"));
    for (kind, written, known) in
        [("model".into(), name, &[model][..]), (format!("{model} flavour"), flavor, flavors)]
    {
        let Some(Setting { value, origin }) = written.filter(|held| !known.contains(&held.value.as_str()))
        else {
            continue;
        };
        let message = format!("torchtitan has no {kind} called `{value}`");
        match known.iter().find(|known| known.eq_ignore_ascii_case(&value)) {
            Some(&meant) => {
                let finding = review.report(
                    &FLAVOR,
                    if is_open { Severity::Warning } else { Severity::Error },
                    message,
                );
                finding.at(&origin, "").note("letter case counts").fix([Edit::at(&origin, meant)], "");
            }
            // Whoever states the model's sizes knows that it is their own.
            None if is_open
                || [Key::Model, Key::ModelConfig].iter().any(|&key| review.docs.stated(key).is_some()) => {}
            None => {
                let note =
                    format!("it stops the run, unless your sources add it; 0.2.2 has {}", list(known, "and"));
                review.warning(&FLAVOR, message).at(&origin, "").note(note);
            }
        }
    }
}
