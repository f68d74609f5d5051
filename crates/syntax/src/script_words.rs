//! The words of a command in a script, as a document. What the script only works out when it runs is unknown.

use pipeplan_diagnostics::{Document, Entry, Missing, Role, Value};
use pipeplan_shell::{Flag, Text, Unknown};

use crate::ScriptFiles;
use crate::args::{self, Word};

/// What is missing of `what`, which depends on an unknown.
pub fn missing(what: &str, unknown: &Unknown) -> Missing {
    let supply = unknown.remedy().unwrap_or_else(|| format!("{what} a value that is written out"));
    Missing::new(format!("{what}: {unknown}"), supply).written_as("")
}

/// A word with each unknown part as the script spells it: `$DATA/train`.
fn as_written(word: &Text, files: &ScriptFiles) -> String {
    let mut text = word.as_str().to_owned();
    for (range, _) in Vec::from_iter(word.holes()).into_iter().rev() {
        if let Some(span) = files.span(word.slice(range.clone()).span()) {
            let spelled = &span.source().shown()[span.bytes()];
            // A variable that holds several words spells none of them alone.
            let is_whole = spelled.starts_with(['$', '`', '<']) && !spelled.contains(['@', '\n']);
            let name = format!("${{{}}}", text[range.clone()].trim_matches(['‹', '›']));
            text.replace_range(range, if is_whole { spelled } else { &name });
        }
    }
    text
}

/// A command's words as they come. One that is not known keeps its text as written.
pub fn words(arguments: &[Text], files: &ScriptFiles) -> Vec<Word> {
    let word = |text: &Text| Word {
        text: match text.doubt().or(text.unknown()) {
            Some(unknown) => Err(missing("an argument", unknown).written_as(as_written(text, files))),
            None => Ok(text.as_str().to_owned()),
        },
        span: files.span(text.span()),
        assigned: files.span(text.assigned()),
    };
    arguments.iter().map(word).collect()
}

/// A variable as an entry.
pub fn entry(name: &str, text: &Text, files: &ScriptFiles) -> Entry {
    let value =
        text.unknown().map_or_else(|| text.as_str().into(), |unknown| Value::Unknown(missing(name, unknown)));
    let mut entry = Entry::new(name, value);
    (entry.span, entry.assigned) = (files.span(text.span()), files.span(text.assigned()));
    entry
}

/// What an unknown word after a flag stands for.
#[derive(PartialEq, Eq)]
enum Meaning {
    Value,
    FurtherFlags,
    Either,
}

/// Goes by the last word of the variable's name, so `$EXTRA_ARGS` holds flags and `$TARGET_PP` does not. `$ARGS_LINE`
/// and any array may.
fn meaning(flag: &Flag, index: usize, files: &ScriptFiles) -> Meaning {
    let (word, name) = (&flag.values[index], flag.name.as_str());
    let variable = word.as_str().trim_matches(['‹', '›']).to_uppercase();
    let variable = variable.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let last = variable.rsplit('_').next().unwrap_or_default();
    let takes_several = ["path", "dir", "data", "rampup", "tokens"].iter().any(|part| name.contains(part));
    let names_flags = |part: &str| {
        ["ARGS", "ARGUMENTS", "OPTS", "OPTIONS", "FLAGS", "PARAMS"].iter().any(|end| part.ends_with(end))
    };
    let is_plural = names_flags(last);
    let is_array = || files.span(word.span()).is_some_and(|span| span.text().contains("[@]"));
    let is_singular = ["ARG", "OPT", "OPTION", "FLAG", "PARAM"].contains(&last) || variable.contains("EXTRA");
    match word.is_hole() {
        true if is_plural || name.is_empty() || (index > 0 && (is_singular || !takes_several)) => {
            Meaning::FurtherFlags
        }
        true if is_singular || variable.split('_').any(names_flags) || is_array() => Meaning::Either,
        _ => Meaning::Value,
    }
}

/// A command's flags as a document.
pub fn document(role: Role, flags: &[Flag], files: &ScriptFiles) -> Document {
    let (mut words, mut strays, mut further) = (vec![], vec![], vec![]);
    for flag in flags {
        let name = flag.name.as_str();
        let what = if name.is_empty() { "an argument" } else { name };
        let word = |text: &Text, unknown: Option<&Unknown>| Word {
            text: unknown.map_or_else(
                || Ok(text.as_str().to_owned()),
                |unknown| Err(missing(what, unknown).written_as(as_written(text, files))),
            ),
            span: files.span(text.span()),
            assigned: files.span(text.assigned()),
        };
        words.extend((!name.is_empty()).then(|| word(&flag.name, None)));
        if let Some(doubt) = flag.name.doubt() {
            let written =
                flag.values.iter().map(|value| as_written(value, files)).collect::<Vec<_>>().join(" ");
            let missing = Missing { may_be_absent: true, ..missing(what, doubt).written_as(written) };
            words.push(Word { text: Err(missing), ..word(&flag.name, None) });
            continue;
        }
        strays.extend(flag.name.unknown().map(|_| &flag.name));
        further.extend(flag.name.unknown().map(|_| as_written(&flag.name, files)));
        for (index, value) in flag.values.iter().enumerate() {
            let meaning = meaning(flag, index, files);
            words.extend((meaning != Meaning::FurtherFlags).then(|| word(value, value.unknown())));
            strays.extend((meaning != Meaning::Value).then_some(value));
            further.extend((meaning == Meaning::FurtherFlags).then(|| as_written(value, files)));
        }
    }
    let mut document = args::document(role, &words);
    document.further_words = further;
    let (not_given, computed): (Vec<_>, Vec<_>) = strays.into_iter().partition(|word| word.is_not_given());
    let first = |words: Vec<&Text>| Some(missing("further arguments", words.first()?.unknown()?));
    (document.unseen, document.not_given) = (first(computed), first(not_given));
    document
}
