//! Settings that are spelled in a framework's words read back as the same settings.

use pipeplan_diagnostics::Value;
use pipeplan_frameworks::{Documents, Inputs, apply_rules, or_blank, read, spell};
use pipeplan_job::{Change, Key};

/// A job on 16 GPUs with a model of 32 layers, whose files are blank.
fn blank(target: &str) -> Documents {
    let inputs =
        Inputs::default().set(Key::Framework, target).set(Key::Gpus, 16_u64).set(Key::Layers, 32_u64);
    or_blank(&read(&inputs).unwrap())
}

/// Applies `pp=4 schedule=1f1b ...`, and asserts that the job then runs with just these values.
fn apply(docs: &Documents, settings: &str) -> Documents {
    let setting = |word: &str| {
        let (name, text) = word.split_once('=').unwrap();
        let key = Key::named(name).unwrap();
        (key, key.domain().parse(&text.into()).unwrap())
    };
    let wanted: Vec<(Key, Value)> = settings.split_whitespace().map(setting).collect();
    let changes: Vec<_> = wanted.iter().map(|(key, value)| Change::set(*key, value.clone())).collect();
    let edits = spell(&apply_rules(docs).unwrap(), &changes);
    let context = format!(
        "{:?}, {settings}: {:?}",
        docs.target,
        edits.iter().map(ToString::to_string).collect::<Vec<_>>()
    );
    assert!(edits.iter().all(|edit| !edit.role.is_own()), "{context}");
    let edited = docs.edited(&edits);
    let review = apply_rules(&edited).unwrap();
    assert!(review.passes(), "{context}: {:?}", review.findings);
    for (key, value) in wanted {
        let held = review.job.field(key).value().ok().flatten().map(|held| held.to_string());
        assert_eq!(held, Some(value.to_string()), "{key:?} in {context}");
    }
    edited
}

/// Every layout is reached from a blank job, and from every other.
fn round_trips(blank: &Documents, layouts: &[&str]) {
    for first in layouts {
        let docs = apply(blank, first);
        layouts.iter().for_each(|second| drop(apply(&docs, second)));
    }
}

#[test]
fn torchtitan_in_every_release() {
    let layouts = [
        "dp=16 tp=1 pp=1 micro_batch=2 microbatches=1 global_batch=128 zero_stage=3 recompute=full",
        "dp=8 tp=2 pp=1 micro_batch=8 microbatches=1 global_batch=64 zero_stage=3 recompute=none",
        "dp=8 tp=2 pp=1 micro_batch=1 microbatches=1 global_batch=8 zero_stage=2 seq=8192",
        "dp=2 tp=2 pp=4 micro_batch=1 microbatches=16 global_batch=64 zero_stage=2 schedule=1f1b chunks=1",
        "dp=4 tp=1 pp=4 micro_batch=2 microbatches=8 global_batch=64 schedule=interleaved chunks=3 recompute=selective",
        "dp=4 tp=1 pp=4 micro_batch=2 microbatches=8 global_batch=128 schedule=dualpipev chunks=2",
        "dp=4 tp=1 pp=4 micro_batch=1 microbatches=4 global_batch=16 schedule=gpipe layers_per_stage=9,9,9,5",
        "dp=4 tp=1 pp=4 micro_batch=1 microbatches=4 global_batch=16 schedule=1f1b layers_per_stage=4,12,5,11",
        "dp=8 tp=1 pp=2 micro_batch=1 microbatches=4 global_batch=32 schedule=looped-bfs chunks=8",
    ];
    for release in ["0.1", "0.2.2", "0.3", "0.4"] {
        let blank = blank(&format!("torchtitan@{release}"));
        round_trips(&blank, &layouts);
        // Up to 0.2.2, DDP goes with no other degree.
        apply(&blank, "dp=16 tp=1 pp=1 micro_batch=4 microbatches=1 global_batch=64 zero_stage=0");
    }
}

#[test]
fn merak() {
    let layouts = [
        "dp=16 tp=1 pp=1 micro_batch=2 microbatches=4 global_batch=128 schedule=1f1b zero_stage=1 dtype=fp16",
        "dp=2 tp=2 pp=4 micro_batch=1 microbatches=8 schedule=shifted-critical-path recompute=full dtype=bf16",
        "dp=2 tp=4 pp=2 micro_batch=8 global_batch=64 schedule=1f1b recompute=none zero_stage=0 overlap_tp=true",
    ];
    round_trips(&blank("merak"), &layouts);
}
