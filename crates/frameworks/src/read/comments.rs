//! pipeplan's own flags, kept in a `# pipeplan:` comment of a user's file.
//!
//! Only what describes the job may stand there. Whoever wrote the file must not be able to make pipeplan write one.

use std::path::PathBuf;

use pipeplan_diagnostics::words::did_you_mean;
use pipeplan_diagnostics::{Refusal, Value};
use pipeplan_job::{Domain, Key};
use pipeplan_syntax::{Files, MAX_FILE_BYTES, load};

use super::inputs::Inputs;

/// The flags that a comment takes besides the settings.
const OTHERS: [&str; 3] = ["--env", "--allow", "--deny"];

/// The inputs with the flags in the comments of these files. What the inputs give themselves wins.
pub(super) fn with_comments(inputs: &Inputs, files: &Files, paths: &[&PathBuf]) -> Result<Inputs, Refusal> {
    let mut kept = Inputs::default();
    let is_table = |path: &&&PathBuf| path.extension().is_some_and(|end| end == "csv" || end == "tsv");
    // A file that cannot be read is refused by its own reader.
    for text in paths.iter().filter(|path| !is_table(path)).flat_map(|path| load(files, path, MAX_FILE_BYTES))
    {
        let mut start = 0;
        for line in text.source.text().split_inclusive('\n') {
            let flags = line
                .trim()
                .strip_prefix('#')
                .and_then(|comment| comment.trim_start().strip_prefix("pipeplan:"));
            if let Some(Err(refusal)) = flags.map(|flags| read(flags, &mut kept)) {
                return Err(refusal.at(&text.source.span(start..start + line.trim_end().len())));
            }
            start += line.len();
        }
    }
    let mut all = inputs.clone();
    kept.env.retain(|(name, _)| inputs.env.iter().all(|(given, _)| given != name));
    all.settings.splice(..0, kept.settings);
    all.env.splice(..0, kept.env);
    all.levels.fall_back_on(kept.levels);
    if all.args.is_empty() {
        all.args = kept.args;
    }
    Ok(all)
}

fn read(flags: &str, inputs: &mut Inputs) -> Result<(), Refusal> {
    let words = shlex::split(flags).ok_or_else(|| Refusal::new("a quote in this comment is never closed"))?;
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if word == "--" {
            inputs.args = words.collect();
            break;
        }
        let (flag, joined) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value)));
        let key = Key::flags().find(|key| key.flag() == flag);
        if key.is_none() && !OTHERS.contains(&flag) {
            return Err(unknown(flag));
        }
        let is_switch = key.is_some_and(|key| key.domain() == Domain::Switch);
        let value = joined.or(is_switch.then_some("true")).map(str::to_owned).or_else(|| words.next());
        let value = value.ok_or_else(|| Refusal::new(format!("{flag} needs a value")))?;
        match (key, flag) {
            (Some(key), _) => {
                let value = Value::from(value);
                key.domain()
                    .parse(&value)
                    .map_err(|complaint| Refusal::new(format!("{flag} {complaint}")))?;
                inputs.settings.push((key, value));
            }
            (None, "--allow") => inputs.levels.allow.extend(value.split(',').map(str::to_owned)),
            (None, "--deny") => inputs.levels.deny.extend(value.split(',').map(str::to_owned)),
            (None, _) => {
                let (name, value) =
                    value.split_once('=').ok_or_else(|| Refusal::new("--env needs NAME=VALUE"))?;
                inputs.env.push((name.to_owned(), value.to_owned()));
            }
        }
    }
    Ok(())
}

fn unknown(word: &str) -> Refusal {
    let flags: Vec<String> = Key::flags().map(Key::flag).chain(OTHERS.map(String::from)).collect();
    let what = if word.starts_with('-') { word } else { "words that are no flags" };
    Refusal::new(format!("a `# pipeplan:` comment cannot have {what}"))
        .help(did_you_mean(word, flags.iter().map(String::as_str)))
        .help(
            "it takes the job's settings, --env, --allow, --deny, and the script's arguments after `--`"
                .to_owned(),
        )
}
