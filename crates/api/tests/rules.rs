//! Every rule has an example that breaks it and one that passes, in the `examples.toml` beside its `rules.toml`.
//!
//! ```toml
//! # Files that every example in this table can use.
//! files."eight.sh" = 'torchrun --nproc_per_node 8 pretrain_gpt.py "$@"'
//!
//! # The rules whose errors come without a fix. Every other error needs one with which the example runs.
//! without_fix = ["json-syntax"]
//!
//! # A command line. `<<this => that>>` is `this` in the breaking example, and `that` in the passing one.
//! heads-tp = "check --heads 12 --tp <<8 => 4>>"
//!
//! # Files of its own, with or without a command. The default command checks those files.
//! [batch-type]
//! "ds.json" = '{"train_batch_size": <<"8" => 8>>}'
//! command = "check ds.json --gpus 8"
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pipeplan_api::{self as api, Files, Inputs, Options, Refusal};
use serde::Deserialize;
use serde_json::{Value, json};

type Texts = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Table {
    #[serde(default)]
    files: Texts,
    #[serde(default)]
    without_fix: Vec<String>,
    #[serde(flatten)]
    examples: BTreeMap<String, Written>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Command(String),
    WithFiles(Texts),
}

struct Example {
    rule: String,
    command: String,
    files: Texts,
    needs_fix: bool,
}

fn tables(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.ends_with("examples.toml") { vec![path] } else { tables(&path) }).collect()
}

fn examples() -> Vec<Example> {
    let mut all = vec![];
    for path in tables(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")) {
        let table = toml::from_str(&std::fs::read_to_string(&path).unwrap());
        let Table { files: shared, without_fix, examples } =
            table.unwrap_or_else(|error| panic!("{path:?}: {error}"));
        for (rule, written) in examples {
            let mut own = match written {
                Written::Command(command) => Texts::from([("command".into(), command)]),
                Written::WithFiles(files) => files,
            };
            let command = own.remove("command");
            let command =
                command.unwrap_or_else(|| own.keys().fold("check".into(), |line, file| line + " " + file));
            let files = shared.clone().into_iter().chain(own).collect();
            all.push(Example { needs_fix: !without_fix.contains(&rule), rule, command, files });
        }
    }
    all
}

/// The text with one side of each `<<breaking => passing>>`.
fn choose(text: &str, is_breaking: bool) -> String {
    let Some((before, after)) = text.split_once("=>") else { return text.to_owned() };
    let ((start, breaking), (passing, rest)) =
        before.rsplit_once("<<").zip(after.split_once(">>")).expect(text);
    let side = if is_breaking { breaking } else { passing };
    format!("{start}{}{}", side.trim_matches(' '), choose(rest, is_breaking))
}

impl Example {
    /// The result document, from files in memory.
    fn run(&self, is_breaking: bool) -> Result<Value, Refusal> {
        let mut inputs = Inputs::default();
        let add =
            |files: Files, (name, text): (&String, &String)| files.with(name, choose(text, is_breaking));
        inputs.storage = self.files.iter().fold(Files::in_memory(), add);
        let mut words = shlex::split(&choose(&self.command, is_breaking)).expect(&self.command).into_iter();
        let verb = words.next().unwrap();
        while let Some(word) = words.next() {
            match word.strip_prefix("--") {
                None => inputs.files.push(word.into()),
                Some("") => inputs.args.extend(&mut words),
                Some("env") => {
                    let assignment = words.next().unwrap();
                    inputs
                        .env
                        .extend(assignment.split_once('=').map(|(name, value)| (name.into(), value.into())));
                }
                // A switch takes `true` or `false` here.
                Some(name) => inputs = inputs.set_named(&name.replace('-', "_"), words.next().unwrap())?,
            }
        }
        Ok(match verb.as_str() {
            "check" => json!(api::check(&inputs)?),
            "compare" => json!(api::compare(&inputs, &Options::default())?),
            "optimize" => json!(api::optimize(&inputs, &Options::default())?),
            "plan" => json!(api::plan(&inputs, &Options::default())?),
            other => panic!("an example has the verb `{other}`"),
        })
    }

    fn hold(&self, is_breaking: bool, explained: &BTreeSet<String>) -> Result<(), String> {
        let document = self.run(is_breaking).map_err(|refusal| format!("is refused: {refusal}"))?;
        let (found, skipped) =
            (listed(&document, &["findings", "rejected"]), listed(&document, &["skipped"]));
        let rule = |item: &&Value| item["rule"].as_str().unwrap().to_owned();
        let (own, others): (Vec<&Value>, Vec<&Value>) =
            found.iter().partition(|item| rule(item) == self.rule);
        let is_error = |item: &&Value| item["severity"] == "error";
        let has_fix = |error: &&Value| listed(error, &["fixes"]).iter().any(|fix| fix["valid"] == true);
        let fault = if !found.iter().chain(&skipped).all(|item| explained.contains(&rule(item))) {
            "names a rule that has no explanation"
        } else if own.is_empty() == is_breaking {
            if is_breaking { "does not break it" } else { "breaks it" }
        } else if others.iter().any(is_error) {
            "fails on another rule"
        } else if !is_breaking && skipped.iter().any(|item| rule(item) == self.rule) {
            "skips it"
        } else if self.needs_fix && own.iter().any(is_error) && !own.iter().any(has_fix) {
            "has no fix with which it runs"
        } else {
            return Ok(());
        };
        Err(format!("{fault}; it has {:?}", Vec::from_iter(found.iter().map(rule))))
    }
}

/// The items in the lists of these names, in a document and in each row of a comparison.
fn listed<'d>(document: &'d Value, lists: &[&str]) -> Vec<&'d Value> {
    let items = |name: &&str| document[name].as_array().into_iter().flatten();
    lists.iter().flat_map(items).chain(items(&"results").flat_map(|row| listed(row, lists))).collect()
}

fn explained() -> BTreeSet<String> {
    api::rules().ids().map(str::to_owned).collect()
}

#[test]
fn every_rule_has_examples() {
    let covered = examples().into_iter().map(|example| example.rule).collect();
    let lacking: Vec<_> = explained().difference(&covered).cloned().collect();
    assert!(
        lacking.is_empty(),
        "add {lacking:?} to the examples.toml beside their rules.toml; see {}",
        file!()
    );
}

#[test]
fn each_breaking_example_breaks_its_rule_and_each_passing_one_passes() {
    let (explained, mut faults) = (explained(), vec![]);
    for example in examples() {
        for (is_breaking, side) in [(true, "breaking"), (false, "passing")] {
            let fault = example.hold(is_breaking, &explained).err();
            faults.extend(fault.map(|fault| format!("{}: the {side} example {fault}", example.rule)));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
