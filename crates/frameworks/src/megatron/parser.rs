//! What Megatron's parser makes of the arguments: their values, and the flags that it does not know.

use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_diagnostics::{Entry, Missing, Role, Rule, Severity, Value};
use pipeplan_job::{Edit, Key, Lookup, Origin, Setting, Version};
use rustc_hash::FxHashMap;

use super::options::{self, Opt};
use super::release::{is_fork, release, series};
use super::{about, checkout};
use crate::documents::Invocation;
use crate::requirements::Releases;
use crate::review::BAD_VALUE;
use crate::{Documents, Review};

static FLAG_RELEASE: Rule = Rule::new("flag-release");
static FLAG_SPELLING: Rule = Rule::new("flag-spelling");
static UNKNOWN_FLAG: Rule = Rule::new("unknown-flag");

/// Flags that forks have for one of Megatron's own.
const RESPELLED: [(&str, &str); 1] =
    [("--virtual-pipeline-model-parallel-size", "--num-virtual-stages-per-pipeline-rank")];

/// The program that a script starts, unless it is one of Megatron's own trainers.
pub(super) fn own_program(docs: &Documents) -> Option<String> {
    let path = docs.entry(Role::Launcher, "program")?.value.to_string();
    let is_stock = path.rsplit('/').next().is_some_and(|name| name.starts_with("pretrain_"));
    (!is_stock).then_some(path)
}

/// The value of each flag that is given, under all of its spellings. What the parser would refuse is reported.
pub(super) fn parse(review: &mut Review<'_>) -> FxHashMap<&'static str, Lookup<Value>> {
    let (docs, release, fork) = (review.docs, release(review), is_fork(review.docs));
    let entries: Vec<&Entry> = docs.document(Role::Args).into_iter().flat_map(|args| &args.entries).collect();
    let is_foreign = |entry: &&Entry| {
        !entry.key.is_empty()
            && options::find(&entry.key, release, fork).is_none()
            && !checkout::defines(docs, &entry.key)
    };
    let foreign: Vec<&Entry> = docs.settings(Role::Args).filter(is_foreign).collect();
    let severity = report_foreign(review, &foreign);
    let mut values = FxHashMap::default();
    for entry in entries {
        let any_release = || options::rows(&entry.key).first().copied();
        let Some(option) = options::find(&entry.key, release, fork).or_else(any_release) else { continue };
        let found = typed(review, option, entry, severity);
        values
            .extend(option.aliases.split_whitespace().chain([option.name]).map(|name| (name, found.clone())));
    }
    values
}

fn typed(review: &mut Review<'_>, option: Opt, entry: &Entry, if_no_choice: Severity) -> Lookup<Value> {
    let origin = Origin::given(Role::Args, entry);
    // A front end's key of unknown value may be one that leaves the flag out.
    if let Some(missing) = entry.value.missing().filter(|_| review.docs.invocation != Invocation::Directly) {
        return Lookup::Unknown(missing.clone());
    }
    let items = if entry.value == Value::Bool(true) { &[] } else { entry.value.items() };
    if let Value::Unknown(missing) = &entry.value
        && missing.may_be_absent
    {
        return Lookup::Unknown(missing.clone());
    }
    // A word that is not known may as well be further flags, so it spoils only a flag that it could be a value of.
    let words: Vec<String> = items.iter().map_while(|item| item.to()).collect();
    let is_open = option.takes_several() || (words.is_empty() && !option.is_switch());
    if let Some(unknown) = items.get(words.len()).filter(|_| is_open) {
        return Lookup::Found(Setting { value: unknown.clone(), origin });
    }
    // A front end may add choices, and Megatron Core's own classes list few.
    let is_choice = |item: &Value| {
        review.docs.invocation != Invocation::Directly
            || option.is_choice(item)
            || checkout::defines(review.docs, &item.to_string())
    };
    let (parsed, set) = (option.parse(&words), |value: Value| [Edit::at(&origin, value)]);
    let severity = match &parsed {
        Ok(value) if value.items().iter().all(is_choice) => {
            return Lookup::Found(Setting { value: value.clone(), origin });
        }
        // Evaluation programs satisfy the parser with -1, and then read the checkpoint's arguments.
        Err(_) if words == ["-1"] && !option.decides.is_empty() && own_program(review.docs).is_some() => {
            return Lookup::Unknown(Missing::new(
                "the model, which comes from the checkpoint",
                Key::Model.flag(),
            ));
        }
        Ok(_) => if_no_choice,
        Err(_) => Severity::Error,
    };
    let found =
        if words.is_empty() { "but has no value".into() } else { format!("not `{}`", words.join(" ")) };
    let finding =
        review.report(&BAD_VALUE, severity, format!("{} takes {}, {found}", entry.key, option.expected()));
    finding.at(&origin, "");
    if option.is_switch() {
        finding
            .fix(set(true.into()), "with no value, to turn it on")
            .fix([Edit::drop(&origin)], "to turn it off");
    } else if let [word] = &words[..] {
        let whole = word
            .parse::<f64>()
            .ok()
            .filter(|number| number.fract() == 0.0)
            .map(|number| Value::Int(number as i64));
        if let Some(meant) = nearest(word, option.choices.split_whitespace()).map(Value::from).or(whole) {
            finding.fix(set(meant), "");
        }
    } else if words.len() > 1 && origin.span.as_ref().is_some_and(|span| span.text().contains(['"', '\''])) {
        finding.note("quotes here are not enough: where an array holds the flag, expand it as \"${NAME[@]}\", not ${NAME[@]}");
    }
    match parsed {
        Ok(value) if severity != Severity::Error => Lookup::Found(Setting { value, origin }),
        _ => Lookup::Unknown(Missing::after_error()),
    }
}

/// Reports the flags that the release does not have. Returns how bad a word is that only a fork could take.
fn report_foreign(review: &mut Review<'_>, foreign: &[&Entry]) -> Severity {
    let (docs, release, fork) = (review.docs, release(review), is_fork(review.docs));
    let is_named = docs.target.is_some_and(|target| target.version.is_some());
    let is_upstream =
        checkout::is_whole(docs) || (is_named && !fork && docs.entry(Role::Launcher, "program").is_none());
    let names = || options::names().filter(|name| options::find(name, release, fork).is_some());
    let misspelt = |entry: &Entry| {
        let typed = entry.key.replace('_', "-").to_lowercase();
        let is_near =
            |name: &&str| typed.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(&typed, name) <= 1;
        let meant =
            options::names().filter(is_near).find(|name| options::find(name, release, fork).is_some());
        meant.filter(|_| options::rows(&entry.key).is_empty())
    };
    let series_of = |entry: &Entry| -> Vec<Version> {
        let has = |&series: &u32| !fork && options::find(&entry.key, series, false).is_some();
        (0..=series(about::FRAMEWORK.newest)).filter(has).map(|series| Version(0, series, 0)).collect()
    };
    let (added, known): (Vec<&Entry>, Vec<&Entry>) =
        foreign.iter().partition(|entry| misspelt(entry).is_none() && series_of(entry).is_empty());
    let may_be_forked = !is_upstream && (fork || !added.is_empty() || own_program(docs).is_some());
    let severity = if may_be_forked { Severity::Warning } else { Severity::Error };
    let title = if fork { "Megatron-DeepSpeed".into() } else { format!("Megatron {}", review.release()) };
    let respelled =
        |entry: &Entry| RESPELLED.iter().find(|(theirs, _)| *theirs == entry.key).map(|(_, ours)| *ours);
    let (mistaken, added): (Vec<&Entry>, Vec<&Entry>) =
        added.into_iter().partition(|entry| is_upstream || respelled(entry).is_some());
    for entry in known.into_iter().chain(mistaken) {
        let (origin, releases) = (Origin::given(Role::Args, entry), series_of(entry));
        let (rule, severity, meant) = match misspelt(entry) {
            Some(meant) => (&FLAG_SPELLING, severity, Some(meant)),
            None if releases.is_empty() => {
                (&UNKNOWN_FLAG, severity, respelled(entry).or_else(|| nearest(&entry.key, names())))
            }
            None => {
                let successor = options::rows(&entry.key)
                    .first()
                    .map(|row| row.successor)
                    .filter(|text| !text.is_empty());
                (
                    &FLAG_RELEASE,
                    if is_named && docs.stated(Key::Framework).is_some() {
                        Severity::Error
                    } else {
                        severity
                    },
                    successor,
                )
            }
        };
        let advice = match meant {
            Some(meant) if releases.is_empty() => format!("; did you mean {meant}?"),
            Some(meant) => format!("; {meant} replaces it"),
            None => String::new(),
        };
        let finding = review.report(rule, severity, format!("{title} has no {}{advice}", entry.key));
        finding.at(&origin, "");
        if !releases.is_empty() {
            finding
                .note(format!("it is a flag of {}", Releases::of(&releases)).replace("0.0", "the v2 tags"));
        }
        if let Some(meant) = meant {
            finding.fix(replacement(docs, entry, meant), "");
        }
        finding.fix([Edit::drop(&origin)], "");
    }
    if !added.is_empty() {
        let message = format!(
            "{title} has no {}, which pipeplan takes for a fork's and does not check",
            list(added.iter().map(|entry| &entry.key), "or")
        );
        review.report(&UNKNOWN_FLAG, Severity::Note, message);
    }
    severity
}

/// The edits that put another flag in an entry's place. It keeps the value, unless it comes with one.
pub(super) fn replacement(docs: &Documents, entry: &Entry, other: &str) -> Vec<Edit> {
    let (flag, value) =
        other.split_once(' ').map_or((other, entry.value.clone()), |(flag, value)| (flag, value.into()));
    let added = docs.entry(Role::Args, flag).is_none().then(|| Edit::set(Role::Args, flag, value));
    [Edit::remove(Role::Args, &entry.key)].into_iter().chain(added).collect()
}
