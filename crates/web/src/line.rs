//! The command line's grammar, read from its own parser: the flags of each verb, and a line taken apart.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};

/// Flags that say where a result goes. The page has buttons for that.
const DELIVERY: [&str; 7] = ["help", "format", "output", "each", "fix", "diff", "apply"];

/// The flags that the page passes on, with their names.
fn flags(verb: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let named = verb.get_arguments().filter_map(|flag| Some((flag.get_long()?, flag)));
    named.filter(|(name, flag)| !DELIVERY.contains(name) && !flag.is_hide_set())
}

fn takes_job(verb: &Command) -> bool {
    verb.get_positionals().any(|words| words.get_id() == "files")
}

/// The verbs that take a job, as `Requests["verbs"]` in `app/engine/protocol.ts`.
pub(crate) fn verbs() -> Value {
    let mut command = pipeplan_cli::command();
    command.build();
    let describe = |verb: &Command| {
        let flags: Vec<_> = flags(verb).map(|(name, flag)| describe_flag(name, flag)).collect();
        json!({ "name": verb.get_name(), "about": verb.get_about().map(ToString::to_string), "flags": flags })
    };
    command.get_subcommands().filter(|verb| takes_job(verb)).map(describe).collect()
}

fn describe_flag(name: &str, flag: &Arg) -> Value {
    let value_name = flag.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
    let kind = match flag.get_action() {
        ArgAction::Append => "repeated",
        action if !action.takes_values() => "switch",
        _ if value_name == "BOOL" => "boolean",
        _ => "value",
    };
    let choices: Vec<_> = value_name.split('|').filter(|_| value_name.contains('|')).collect();
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let heading = flag.get_help_heading().unwrap_or("Options");
    json!({ "name": name, "help": help, "heading": heading, "kind": kind, "choices": choices })
}

/// The words of a line as it is copied from a terminal or a manual, without the program's name.
pub(crate) fn words(line: &str) -> Option<Vec<String>> {
    // Between words, shlex makes an empty word of a continued line.
    let words = shlex::split(&line.replace("\\\n", ""))?;
    Some(words.into_iter().skip_while(|word| word == "$" || word == "pipeplan").collect())
}

/// A `Command` of `app/engine/protocol.ts`; none unless these words are about a job.
pub(crate) fn split(words: &[String]) -> Option<Value> {
    let mut command = pipeplan_cli::command().no_binary_name(true);
    let matches = command.try_get_matches_from_mut(words).ok()?;
    let (name, given) = matches.subcommand()?;
    let verb = command.find_subcommand(name).filter(|verb| takes_job(verb))?;
    let value = |flag: &Arg| match flag.get_action().takes_values() {
        true => values(given, flag.get_id().as_str()).join("\n"),
        false => String::new(),
    };
    let flags: Map<_, _> = flags(verb)
        .filter(|(_, flag)| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine))
        .map(|(name, flag)| (name.to_owned(), value(flag).into()))
        .collect();
    Some(
        json!({ "verb": name, "inputs": values(given, "files"), "flags": flags, "args": values(given, "args") }),
    )
}

fn values(given: &ArgMatches, id: &str) -> Vec<String> {
    let raw = given.try_get_raw(id).ok().flatten().into_iter().flatten();
    raw.map(|value| value.to_string_lossy().into_owned()).collect()
}
