//! Scales and random variation.

use pipeplan_core::{Builtin, CostSpec, Executor, Jitter, LANES, Replay, Schedule, Sends, Shape};

fn generate(name: &str, ranks: u32, microbatches: u32) -> Schedule {
    Builtin::find(name).unwrap().generate(Shape::new(ranks, microbatches)).unwrap()
}

fn scaled(microbatch_scale: &[f64], rank_scale: &[f64]) -> CostSpec {
    let mut spec = CostSpec::default();
    (spec.microbatch_scale, spec.rank_scale) = (microbatch_scale.to_vec(), rank_scale.to_vec());
    spec
}

#[test]
fn a_large_microbatch_takes_longer_and_holds_more() {
    let schedule = generate("1f1b", 2, 2);
    let costs = scaled(&[1.0, 3.0], &[1.0, 2.0]).resolve(&schedule).unwrap();
    let summary = Executor::new().summary(&schedule, &costs).unwrap();
    // Rank 1 starts at 1 and works for 6 + 18; the last backward of rank 0 takes 6.
    assert_eq!(summary.step_time.as_ms(), 31.0);
    assert_eq!(summary.ranks.iter().map(|rank| rank.peak_activations).collect::<Vec<_>>(), [4.0, 3.0]);
}

#[test]
fn scales_that_do_not_suit_are_refused() {
    for (spec, message) in [
        (scaled(&[1.0], &[]), "microbatch_scale has 1 entry, but it needs 3, one for each micro-batch"),
        (scaled(&[], &[1.0; 3]), "rank_scale has 3 entries, but it needs 2, one for each pipeline rank"),
        (
            scaled(&[1.0, 0.0, 1.0], &[]),
            "microbatch_scale is 0.0, but it must be between a millionth and a million",
        ),
        (
            scaled(&[], &[1.0, f64::NAN]),
            "rank_scale is NaN, but it must be between a millionth and a million",
        ),
        (scaled(&[1e6; 3], &[1e6; 2]), "the actions of one step add up to more than 213 days"),
    ] {
        let error = spec.resolve(&generate("1f1b", 2, 3)).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

/// The times of a step that is one action of 1 ms.
fn factors(share: f64, seed: u64) -> Vec<f64> {
    let schedule = generate("forward-only", 1, 1);
    let (replay, jitter) =
        (Replay::new(&schedule, Sends::Buffered).unwrap(), Jitter::new(share, seed).unwrap());
    let mut batch = replay.batch(&[&CostSpec::default().resolve(&schedule).unwrap(); LANES]).unwrap();
    let draw = |draw| {
        batch.run_with(&jitter, draw);
        std::array::from_fn::<_, LANES, _>(|lane| batch.step_time(lane).as_ms())
    };
    (0..5000).flat_map(draw).collect()
}

#[test]
fn jitter_has_a_mean_of_one_and_the_stated_deviation() {
    for share in [0.0, 0.05, 0.3] {
        let factors = factors(share, 1);
        let mean = |of: fn(f64) -> f64| factors.iter().copied().map(of).sum::<f64>() / factors.len() as f64;
        assert!((mean(|factor| factor) - 1.0).abs() <= 0.02 * share);
        assert!((mean(|factor| (factor - 1.0).powi(2)).sqrt() - share).abs() <= 0.02 * share);
    }
}

#[test]
fn the_seed_decides_the_draws() {
    assert_eq!(factors(0.1, 1), factors(0.1, 1));
    let shared = factors(0.1, 1).into_iter().zip(factors(0.1, 2)).filter(|(one, other)| one == other);
    assert!(shared.count() < 100);
}
