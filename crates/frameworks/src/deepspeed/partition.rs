//! How a `PipelineModule` cuts its layers into stages. Each function gives the `parts + 1` boundaries.

use pipeplan_job::Version;

/// Cuts by the number of layers.
pub(crate) fn uniform(layers: usize, parts: usize, release: Version) -> Vec<usize> {
    let (each, left) = (layers / parts, layers % parts);
    let start = |part: usize| match part {
        _ if part == parts => layers,
        // The last stage took the whole remainder.
        _ if release < Version(0, 10, 1) && each > 0 => part * each,
        _ => part * each + part.min(left),
    };
    (0..=parts).map(start).collect()
}

/// Cuts by the layers' weights.
pub(crate) fn balanced(weights: &[u64], parts: usize, release: Version) -> Vec<usize> {
    if weights.len() <= parts {
        return uniform(weights.len(), parts, release);
    }
    let running = weights.iter().scan(0.0, |sum, &weight| {
        *sum += weight as f64;
        Some(*sum)
    });
    let sums: Vec<f64> = std::iter::once(0.0).chain(running).collect();
    if release < Version(0, 12, 5) { by_bottleneck(&sums[1..], parts) } else { by_spread(&sums, parts) }
}

/// Seeks the least gap between the heaviest and the lightest stage. It keeps one split for each prefix and stage
/// count, so it is a heuristic, and ties go to the later cut.
fn by_spread(sums: &[f64], parts: usize) -> Vec<usize> {
    #[derive(Clone, Copy)]
    struct Split {
        heaviest: f64,
        lightest: f64,
        cut: usize,
    }
    let none = Split { heaviest: f64::INFINITY, lightest: f64::INFINITY, cut: 0 };
    let mut best = vec![vec![none; sums.len()]; parts + 1];
    best[0][0].heaviest = 0.0;
    for stages in 1..=parts {
        for end in stages..sums.len() {
            let extend = |cut: usize| {
                let (before, weight) = (best[stages - 1][cut], sums[end] - sums[cut]);
                Split { heaviest: before.heaviest.max(weight), lightest: before.lightest.min(weight), cut }
            };
            let spread = |split: &Split| split.heaviest - split.lightest;
            let chosen = (0..end).rev().map(extend).min_by(|a, b| spread(a).total_cmp(&spread(b)));
            best[stages][end] = chosen.unwrap_or(none);
        }
    }
    let mut bounds = vec![sums.len() - 1; parts + 1];
    for stages in (1..=parts).rev() {
        bounds[stages - 1] = best[stages][bounds[stages]].cut;
    }
    bounds
}

/// Bisects on the heaviest stage and fills greedily, which can leave the last stages empty.
fn by_bottleneck(sums: &[f64], parts: usize) -> Vec<usize> {
    const TOLERANCE: f64 = 1e-3;
    /// Ends the search where the sums are too large for the tolerance to show.
    const MOST_HALVINGS: usize = 128;
    let total = sums[sums.len() - 1];
    let (mut low, mut high) = (total / parts as f64, total);
    for _ in 0..MOST_HALVINGS {
        if high <= low + TOLERANCE {
            break;
        }
        let middle = low + (high - low) / 2.0;
        if fill(sums, parts, middle).1 { high = middle } else { low = middle + TOLERANCE }
    }
    fill(sums, parts, high).0
}

/// Fills each stage to just under `limit`, and says whether the rest fits in the last.
fn fill(sums: &[f64], parts: usize, limit: f64) -> (Vec<usize>, bool) {
    let (layers, total) = (sums.len(), sums[sums.len() - 1]);
    let mut bounds = vec![layers; parts + 1];
    bounds[0] = 0;
    let mut target = limit;
    for part in 1..parts {
        bounds[part] = sums.partition_point(|&sum| sum < target);
        if bounds[part] == layers {
            // Upstream leaves the stage's first layer out of this sum.
            let fits = total - sums[bounds[part - 1]] < limit;
            return (bounds, fits);
        }
        // For an empty first stage, Python's index -1 is the total.
        target = bounds[part].checked_sub(1).map_or(total, |last| sums[last]) + limit;
    }
    (bounds, target >= total)
}
