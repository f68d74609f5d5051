//! Settings that are spelled in a framework's words read back as the same settings.

use pipeplan_job::{Change, Document, Entry, Job, Key, Namespace, Review, Target, Value};

/// A job on 16 GPUs with a model of 32 layers, whose files are empty.
fn blank(target: &str, files: &[Namespace]) -> Job {
    let mut job = Job::default();
    job.target = Some(Target::parse(target).unwrap());
    job.add(Document::new(Namespace::Flags, vec![Entry::new("gpus", 16_u64), Entry::new("layers", 32_u64)]));
    files.iter().for_each(|&namespace| job.add(Document::new(namespace, vec![])));
    job
}

/// Applies `pp=4 schedule=1f1b ...`, and asserts that the job then runs with just these values.
fn apply(job: &Job, settings: &str) -> Job {
    let setting = |word: &str| {
        let (name, text) = word.split_once('=').unwrap();
        let key = Key::named(name).unwrap();
        (key, key.domain().parse(&text.into()).unwrap())
    };
    let wanted: Vec<(Key, Value)> = settings.split_whitespace().map(setting).collect();
    let changes: Vec<_> = wanted.iter().map(|(key, value)| Change::set(*key, value.clone())).collect();
    let edits = Review::of(job).unwrap().spell(&changes);
    let context = format!(
        "{:?}, {settings}: {:?}",
        job.target,
        edits.iter().map(ToString::to_string).collect::<Vec<_>>()
    );
    assert!(edits.iter().all(|edit| !edit.namespace.is_own()), "{context}");
    let edited = job.edited(&edits);
    let review = Review::of(&edited).unwrap();
    assert!(review.passes(), "{context}: {:?}", review.findings);
    for (key, value) in wanted {
        let held = review.facts.get::<Value>(key).map(|held| held.to_string());
        assert_eq!(held, Some(value.to_string()), "{key:?} in {context}");
    }
    edited
}

/// Every layout is reached from a blank job, and from every other.
fn round_trips(blank: &Job, layouts: &[&str]) {
    for first in layouts {
        let job = apply(blank, first);
        layouts.iter().for_each(|second| drop(apply(&job, second)));
    }
}

#[test]
fn torchtitan_in_every_release() {
    let layouts = [
        "dp=16 tp=1 pp=1 micro_batch=2 microbatches=1 global_batch=128 zero_stage=3 recompute=full",
        "dp=8 tp=2 pp=1 micro_batch=8 microbatches=1 global_batch=64 zero_stage=0 recompute=none",
        "dp=8 tp=2 pp=1 micro_batch=1 microbatches=1 global_batch=8 zero_stage=2 seq=8192",
        "dp=2 tp=2 pp=4 micro_batch=1 microbatches=16 global_batch=64 zero_stage=1 schedule=1f1b chunks=1",
        "dp=4 tp=1 pp=4 micro_batch=2 microbatches=8 global_batch=64 schedule=interleaved chunks=3 recompute=selective",
        "dp=4 tp=1 pp=4 micro_batch=2 microbatches=8 global_batch=128 schedule=dualpipev chunks=2",
        "dp=4 tp=1 pp=4 micro_batch=1 microbatches=4 global_batch=16 schedule=gpipe layers_per_stage=9,9,9,5",
        "dp=4 tp=1 pp=4 micro_batch=1 microbatches=4 global_batch=16 schedule=1f1b layers_per_stage=4,12,5,11",
        "dp=8 tp=1 pp=2 micro_batch=1 microbatches=4 global_batch=32 schedule=looped-bfs chunks=8",
    ];
    for (release, file) in [
        ("0.1", Namespace::Toml),
        ("0.2.2", Namespace::Toml),
        ("0.3", Namespace::Python),
        ("0.4", Namespace::Python),
    ] {
        round_trips(&blank(&format!("torchtitan@{release}"), &[file]), &layouts);
    }
}

#[test]
fn merak() {
    let layouts = [
        "dp=16 tp=1 pp=1 micro_batch=2 microbatches=4 global_batch=128 schedule=1f1b zero_stage=1 dtype=fp16",
        "dp=2 tp=2 pp=4 micro_batch=1 microbatches=8 schedule=shifted-critical-path recompute=full dtype=bf16",
        "dp=2 tp=4 pp=2 micro_batch=8 global_batch=64 schedule=1f1b recompute=none zero_stage=0 overlap_tp=true",
    ];
    round_trips(&blank("merak", &[Namespace::Args, Namespace::Python]), &layouts);
}
