//! Middles of samples.

/// Of two middle values the lower, since disturbances only add time.
pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The same of any values, and 0 of none.
pub(crate) fn median_of(values: impl IntoIterator<Item = f64>) -> f64 {
    median(&mut Vec::from_iter(values)).unwrap_or(0.0)
}

/// The median as a reader would work it out: of two middle values their mean.
pub(crate) fn middle(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    (median_of(values.iter().copied()) - median_of(values.iter().map(|value| -value))) / 2.0
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

/// `value / base`, and 1 where the base is nothing.
pub(crate) fn ratio(value: f64, base: f64) -> f64 {
    if base > 0.0 { value / base } else { 1.0 }
}

/// The item with the largest key, and the key. Of equals, the first.
pub(crate) fn largest<T>(items: impl IntoIterator<Item = (T, f64)>) -> Option<(T, f64)> {
    items.into_iter().reduce(|best, next| if next.1 > best.1 { next } else { best })
}
