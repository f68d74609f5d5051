use std::path::Path;

use pipeplan_diagnostics::{Document, Entry, Refusal, Role, Value};

use super::*;
use crate::{Files, MAX_FILE_BYTES, args, load};

fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().fold(Files::in_memory(), |files, (name, text)| files.with(name, *text))
}

fn listed(texts: &[(&str, &str)]) -> Result<Document, Refusal> {
    let files = files(texts);
    let text = load(&files, Path::new(texts[0].0), MAX_FILE_BYTES)?;
    inherit(&files, &text, Role::Args, &|document, path| Ok(listed_bases(document, path, "extends")))
}

fn shown<'d>(entries: impl IntoIterator<Item = &'d Entry>) -> String {
    Vec::from_iter(entries.into_iter().map(|entry| format!("{}={}", entry.key, entry.value))).join(" ")
}

#[test]
fn a_file_wins_over_its_bases_and_keeps_their_places() {
    let merged = listed(&[
        ("run/a.yaml", "extends: [../b.yaml, ../c.yaml]\nx: {p: 1}\ny: null\nz: {_override_: true, r: 1}"),
        ("b.yaml", "x: {p: 2, q: 2, r: 2}\ny: {p: 2}\nz: {p: 2}"),
        ("c.yaml", "x: {q: 3}"),
    ])
    .unwrap();
    assert_eq!(shown(merged.settings()), "x.r=2 x.q=3 x.p=1 y=null z.r=1");
    assert_eq!(merged.get("x.q").unwrap().span.as_ref().unwrap().source().name(), "run/../c.yaml");
}

#[test]
fn a_missing_base_a_cycle_and_a_flood_of_bases_are_refused_by_name() {
    let message = |texts: &[(&str, &str)]| listed(texts).unwrap_err().message;
    assert_eq!(message(&[("a.yaml", "extends: b.yaml")]), "a.yaml inherits from b.yaml, which is not here");
    assert_eq!(
        message(&[("a.yaml", "extends: b.yaml"), ("b.yaml", "extends: a.yaml")]),
        "b.yaml inherits from a.yaml, which leads back to it"
    );
    let texts: Vec<_> =
        (0..40).map(|n| (format!("{n}.yaml"), format!("extends: [{0}.yaml, {0}.yaml]", n + 1))).collect();
    let mut texts: Vec<_> = texts.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    texts.push(("40.yaml", "a: 1"));
    assert!(message(&texts).ends_with("past the limit of 200 bases"));
}

#[test]
fn hydras_list_places_groups_and_the_file_itself() {
    let files = files(&[
        (
            "a.yaml",
            "defaults: [own, _self_, {opt@train.opt: sgd}, {override /engine: fast}]\ntrain: {opt: {lr: 1}}",
        ),
        ("opt/sgd.yaml", "lr: 2"),
    ]);
    let packaged = |name: &Entry| (name.value == "own".into()).then(|| vec![Entry::new("seed", 7_u64)]);
    let text = load(&files, Path::new("a.yaml"), MAX_FILE_BYTES).unwrap();
    let merged = inherit(&files, &text, Role::Args, &|document, path| {
        Ok(hydra_defaults(document, path, &files, &packaged))
    });
    assert_eq!(shown(merged.unwrap().settings()), "seed=7 train.opt.lr=2 engine=fast");
}

#[test]
fn overrides_have_hydras_types() {
    let words = [
        "--name",
        "x",
        "a.b=1",
        "++c=[1,'x,y']",
        "~d",
        "+e={f:True,g:1e-3}",
        "h='2'",
        "i=[0]*2+[1]",
        "./j=1",
    ];
    let entries = overrides(&args::command_line(&words.map(String::from)));
    assert_eq!(shown(&entries), "a.b=1 ++c=1,x,y d=null +e.f=true +e.g=0.001 h=2 i=[0]*2+[1]");
    assert_eq!([&entries[0].value, &entries[5].value], [&Value::Int(1), &"2".into()]);
}

#[test]
fn variables_take_their_values_or_their_defaults() {
    let variable = |name: &str| (name == "PP").then(|| Entry::new(name, "4"));
    let filled = |text: &str, style| {
        let mut document = Document::new(Role::Args, vec![Entry::new("key", text)]);
        fill_variables(&mut document, style, &variable);
        document.entries.remove(0).value
    };
    assert_eq!(filled("${PP:1}", Variables::Colon), Value::Int(4));
    assert_eq!(filled("${TP:null}", Variables::Colon), Value::Null);
    assert_eq!(filled("a-${TP,2}-${oc.env:PP}", Variables::Comma), "a-2-4".into());
    assert_eq!(filled("${a.b}/${oc.env:PP,1}", Variables::OmegaConf), "${a.b}/4".into());
    assert!(
        matches!(filled("${TP}", Variables::Colon), Value::Unknown(missing) if missing.supply == "--env TP=VALUE")
    );
}

#[test]
fn references_are_followed_within_limits() {
    let written = |key: &str| match key {
        "a.tp" => Some(Value::Int(2)),
        "a.near" => Some("${.tp}".into()),
        "loop" => Some("${key}".into()),
        doubling => doubling.strip_prefix('n')?.parse::<u32>().ok().map(|n| match n {
            0 => "x".into(),
            n => format!("${{n{0}}}${{n{0}}}", n - 1).into(),
        }),
    };
    let resolved = |text: &str| resolve("key", &text.into(), &written);
    assert_eq!(resolved("${mul:${a.near}, ${add:1,2}}"), Ok(Value::Int(6)));
    assert_eq!(resolved("tp${a.tp}-${oc.select:a.pp,1}"), Ok("tp2-1".into()));
    assert!(matches!(resolved("${eval:'1+1'}"), Ok(Value::Unknown(_))));
    assert_eq!(resolved("${loop}"), Err(Fault::Cycle));
    assert_eq!(resolved("${n40}"), Err(Fault::PastLimits));
}
