//! Simple orders for micro-batches that differ in size.

/// A rule for ordering micro-batches. A pipeline fills and drains fastest with small ones, and holds least if
/// large ones are apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`words` describes each")]
pub enum Arrangement {
    SmallestFirst,
    LargestFirst,
    LargestInTheMiddle,
    LargestAtTheEnds,
    ByTurns,
}

impl Arrangement {
    /// Every rule.
    pub const ALL: [Self; 5] = [
        Self::SmallestFirst,
        Self::LargestFirst,
        Self::LargestInTheMiddle,
        Self::LargestAtTheEnds,
        Self::ByTurns,
    ];

    /// The rule in a few words.
    pub fn words(self) -> &'static str {
        match self {
            Self::SmallestFirst => "the smallest first",
            Self::LargestFirst => "the largest first",
            Self::LargestInTheMiddle => "the largest in the middle",
            Self::LargestAtTheEnds => "the largest at both ends",
            Self::ByTurns => "small and large by turns",
        }
    }

    /// The indexes into `sizes`, in this order.
    pub fn of(self, sizes: &[f64]) -> Vec<usize> {
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        order.sort_by(|&one, &other| sizes[one].total_cmp(&sizes[other]));
        if matches!(self, Self::LargestFirst | Self::LargestAtTheEnds) {
            order.reverse();
        }
        let sorted = order.iter().copied();
        match self {
            Self::SmallestFirst | Self::LargestFirst => order,
            Self::LargestInTheMiddle | Self::LargestAtTheEnds => {
                sorted.clone().step_by(2).chain(sorted.skip(1).step_by(2).rev()).collect()
            }
            Self::ByTurns => {
                sorted.clone().zip(sorted.rev()).flat_map(<[usize; 2]>::from).take(sizes.len()).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Arrangement;

    #[test]
    fn each_is_as_its_name_says() {
        let sizes = [3.0, 1.0, 5.0, 2.0, 4.0];
        let shown = Arrangement::ALL
            .map(|rule| rule.of(&sizes).iter().map(|&at| sizes[at].to_string()).collect::<String>());
        assert_eq!(shown, ["12345", "54321", "13542", "53124", "15243"]);
    }
}
