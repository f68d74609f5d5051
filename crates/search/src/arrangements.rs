//! Simple orders for micro-batches that differ in size.

/// Six orders, each a list of indexes into `sizes`: as given, ascending, descending, the largest in the middle,
/// the largest at both ends, and large and small by turns.
///
/// A pipeline fills and drains fastest with small micro-batches, and holds least if large ones are apart.
pub(crate) fn arrangements(sizes: &[f64]) -> [Vec<usize>; 6] {
    let given: Vec<usize> = (0..sizes.len()).collect();
    let mut ascending = given.clone();
    ascending.sort_by(|&one, &other| sizes[one].total_cmp(&sizes[other]));
    let descending: Vec<usize> = ascending.iter().rev().copied().collect();
    let ends_first = |order: &[usize]| {
        order.iter().step_by(2).chain(order.iter().skip(1).step_by(2).rev()).copied().collect()
    };
    let by_turns = ascending.iter().zip(&descending).flat_map(|(&small, &large)| [small, large]);
    let by_turns = by_turns.take(sizes.len()).collect();
    let [hill, valley] = [&ascending[..], &descending].map(ends_first);
    [given, ascending, descending, hill, valley, by_turns]
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_is_as_its_name_says() {
        let sizes = [3.0, 1.0, 5.0, 2.0, 4.0];
        let shown = super::arrangements(&sizes)
            .map(|order| order.iter().map(|&at| sizes[at].to_string()).collect::<String>());
        assert_eq!(shown, ["31524", "12345", "54321", "13542", "53124", "15243"]);
    }
}
