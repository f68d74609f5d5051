//! Round positions along an axis.

/// The smallest of 1, 2 or 5 times a power of ten that is at least `least`.
pub(crate) fn round_step(least: f64) -> f64 {
    let decade = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|factor| factor * decade)
        .find(|&step| step >= least)
        .unwrap_or(10.0 * decade)
}

/// At most about `most` round values from `low` to `high`.
pub(crate) fn linear(low: f64, high: f64, most: f64) -> Vec<f64> {
    let step = round_step((high - low) / most.max(1.0));
    let first = (low / step - 1e-9).ceil();
    (0..=most as u32 + 1)
        .map(|i| (first + f64::from(i)) * step)
        .filter(|&tick| tick <= high + step * 1e-9)
        .collect()
}

/// Round values for a logarithmic axis from `low` to `high`, both positive.
pub(crate) fn logarithmic(low: f64, high: f64) -> Vec<f64> {
    let decades = high.log10() - low.log10();
    if decades < 0.8 {
        return linear(low, high, 7.0);
    }
    let factors: &[f64] = match decades {
        ..1.5 => &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
        ..3.5 => &[1.0, 2.0, 5.0],
        _ => &[1.0],
    };
    (low.log10().floor() as i32..=high.log10().ceil() as i32)
        .step_by((decades / 10.0).ceil() as usize)
        .flat_map(|exponent| factors.iter().map(move |factor| factor * 10_f64.powi(exponent)))
        .filter(|tick| (low..=high).contains(tick))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_inside_the_range() {
        assert_eq!(linear(0.0, 33.0, 8.0), [0.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0]);
        assert_eq!(linear(101.0, 108.0, 4.0), [102.0, 104.0, 106.0, 108.0]);
        assert_eq!(logarithmic(3.0, 120.0), [5.0, 10.0, 20.0, 50.0, 100.0]);
    }
}
