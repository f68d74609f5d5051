//! The nearest numbers that would work, for fixes.

/// How far [`upwards`] and [`downwards`] look.
const REACH: u64 = 4096;

/// The counts above `from`, nearest first.
pub fn upwards(from: u64) -> impl Iterator<Item = u64> {
    from.saturating_add(1)..=from.saturating_add(REACH)
}

/// The counts below `from`, nearest first, down to 1.
pub fn downwards(from: u64) -> impl Iterator<Item = u64> {
    (from.saturating_sub(REACH).max(1)..from).rev()
}

/// The positive multiples of `step` on either side of `near`, the nearer first.
pub fn nearest_multiples(near: u64, step: u64) -> Vec<u64> {
    let below = near.checked_div(step).unwrap_or(0) * step;
    let mut both: Vec<u64> =
        [below, below.saturating_add(step)].into_iter().filter(|&n| n > 0 && n != near).collect();
    both.sort_by_key(|n| n.abs_diff(near));
    both
}

/// The divisors of `number`, ascending. Past 2^32, only those with a cofactor or a value under 2^16.
pub fn divisors(number: u64) -> Vec<u64> {
    let small = (1..=number.isqrt().min(1 << 16)).filter(|d| number.is_multiple_of(*d));
    let mut all: Vec<u64> = small.flat_map(|d| [d, number / d]).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// The divisors of `number` other than `near`, the nearest to it first, at most a handful.
pub fn nearest_divisors(number: u64, near: u64) -> Vec<u64> {
    let mut all = divisors(number);
    all.retain(|&d| d != near);
    all.sort_by_key(|d| d.abs_diff(near));
    all.truncate(8);
    all
}

/// The product, held at `u64::MAX`, which no count is a multiple of.
pub fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}
