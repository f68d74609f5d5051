//! The partitions of a Pipe, each with its number of modules and its device.

use std::collections::BTreeSet;

/// The modules and the device of each partition.
pub(super) type Partitions = Vec<(i64, i64)>;

pub(super) fn join(pipes: impl IntoIterator<Item = Partitions>) -> Partitions {
    let mut whole = Partitions::new();
    for mut next in pipes {
        if let (Some(last), Some(first)) = (whole.last_mut(), next.first())
            && last.1 == first.1
        {
            last.0 += next.remove(0).0;
        }
        whole.extend(next);
    }
    whole
}

pub(super) fn distinct(partitions: &Partitions) -> BTreeSet<i64> {
    partitions.iter().map(|&(_, device)| device).collect()
}
