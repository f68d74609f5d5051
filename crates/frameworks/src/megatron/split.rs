//! Lists of layers by stage: which flags can express one, and balanced ones to propose.

use pipeplan_diagnostics::Missing;
use pipeplan_job::numbers::nearest_divisors;
use pipeplan_job::{Change, Finding, Job, Key, Known, Proposal};

use super::flags::{CHUNKS, EMBEDDING_SLOT, FIRST, LAYOUT};
use crate::rules::shape::with_degree;

/// The most stages whose layers are listed.
pub(super) const MOST_STAGES: u64 = 1 << 16;

/// The number of stages, if their layers can be listed.
pub(super) fn stage_count(pp: u64, chunks: u64) -> Result<usize, Missing> {
    match pp.saturating_mul(chunks) {
        stages @ 1..=MOST_STAGES => Ok(stages as usize),
        _ => Err(Missing::new(format!("a pipeline of at most {MOST_STAGES} stages"), Key::Pp.flag())),
    }
}

/// The chunks of a rank, and the transformer layers of each stage.
pub(super) struct Stages {
    pub(super) chunks: Known<u64>,
    pub(super) split: Result<Vec<u64>, Missing>,
}

impl Stages {
    pub(super) fn unknown(missing: Missing) -> Self {
        Self { chunks: Err(missing.clone()), split: Err(missing) }
    }
}

/// The flags that express a split.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Form {
    Even,
    /// The first and the last stage each may have one layer less.
    Slots {
        embedding: bool,
        loss: bool,
    },
    /// The layers of the first and the last rank, over all of its chunks.
    Ends {
        first: u64,
        last: u64,
    },
    Layout,
}

/// The plainest form of a split that a release has.
pub(super) fn form(split: &[u64], pp: u64, release: u32) -> Option<Form> {
    let ([first, inner @ .., last], Ok(pp @ 2..)) = (split, usize::try_from(pp)) else {
        return Some(if split.windows(2).all(|pair| pair[0] == pair[1]) { Form::Even } else { Form::Layout });
    };
    let (most, chunks) = (*split.iter().max()?, (split.len() / pp) as u64);
    let has = |flag: &super::flags::Flag| flag.is_in(release);
    let rank_is_level = |(stage, layers): (usize, &u64)| match stage % pp {
        0 => layers == first,
        rank if rank == pp - 1 => layers == last,
        _ => *layers == split[1],
    };
    if split.iter().all(|&layers| layers == most) {
        Some(Form::Even)
    } else if *first.min(last) > 0
        && split.iter().enumerate().all(rank_is_level)
        // On two ranks, Megatron divides by the number of middle ranks as it interleaves.
        && (if pp == 2 { chunks == 1 } else { split[1] > 0 })
        && has(if chunks > 1 { CHUNKS } else { FIRST })
    {
        Some(Form::Ends { first: first * chunks, last: last * chunks })
    } else if inner.iter().all(|&layers| layers == most) && first.min(last) + 1 == most && has(EMBEDDING_SLOT)
    {
        Some(Form::Slots { embedding: *first < most, loss: *last < most })
    } else {
        has(LAYOUT).then_some(Form::Layout)
    }
}

/// As even as it goes, with the extra layers on inner stages.
fn spread(layers: u64, stages: u64) -> Vec<u64> {
    let extra = layers % stages;
    let start = u64::from(extra + 1 < stages);
    (0..stages).map(|stage| layers / stages + u64::from((start..start + extra).contains(&stage))).collect()
}

/// Equal inner ranks of `middle` layers a chunk, with the rest on the two end ranks.
fn with_ends(layers: u64, pp: u64, chunks: u64, middle: u64) -> Option<Vec<u64>> {
    let rest = (layers / chunks).checked_sub(middle.saturating_mul(pp.checked_sub(2)?))?;
    let of_rank = |rank| match rank {
        0 => rest - rest / 2,
        _ if rank == pp - 1 => rest / 2,
        _ => middle,
    };
    (layers.is_multiple_of(chunks) && rest >= 2)
        .then(|| (0..pp * chunks).map(|stage| of_rank(stage % pp)).collect())
}

/// Proposes an uneven split of the same pipeline, then a pipeline size that splits evenly.
pub(super) fn propose(finding: &mut Finding, job: &Job, layers: u64, pp: u64, chunks: u64) {
    if let Ok(stages) = stage_count(pp, chunks).map(|stages| stages as u64) {
        let middles = [layers.div_ceil(stages), layers / stages];
        let mut splits: Vec<Vec<u64>> =
            middles.into_iter().filter_map(|middle| with_ends(layers, pp, chunks, middle)).collect();
        splits.push(spread(layers, stages));
        // The heaviest stage sets the pace.
        splits.sort_by_key(|split| split.iter().max().copied());
        finding.fix_first_of(splits.into_iter().filter(|_| layers + 2 >= stages).map(proposal));
    }
    if chunks > 1 && !layers.is_multiple_of(chunks) && pp <= MOST_STAGES.min(layers) {
        finding.fix_first_of([proposal(spread(layers, pp))]);
    }
    if layers.is_multiple_of(chunks) {
        finding.fix_first_of(nearest_divisors(layers / chunks, pp).into_iter().map(|pp| {
            let mut changes = with_degree(job, Key::Pp, pp);
            changes.push(Change::set(Key::Chunks, chunks));
            Proposal::new(changes, format!("for {} layers a stage", layers / chunks / pp))
        }));
    }
}

pub(super) fn proposal(split: Vec<u64>) -> Proposal {
    const MOST_LISTED: usize = 16;
    let sizes: Vec<String> = split.iter().map(u64::to_string).collect();
    let reason = match split.len() {
        ..=MOST_LISTED => format!("for stages of {} layers", sizes.join("+")),
        stages => format!("for {stages} stages of up to {} layers", split.iter().max().unwrap_or(&0)),
    };
    Proposal::new([Change::set(Key::LayersPerStage, split)], reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_takes_the_plainest_form_of_its_release() {
        assert_eq!(form(&[8, 8, 8, 8], 2, 4), Some(Form::Even));
        assert_eq!(form(&[7, 8, 8, 7], 4, 9), Some(Form::Ends { first: 7, last: 7 }));
        assert_eq!(form(&[7, 8, 8, 7], 4, 8), None);
        assert_eq!(form(&[7, 8, 8, 7], 2, 11), Some(Form::Slots { embedding: true, loss: true }));
        assert_eq!(form(&[3, 4, 2, 3, 4, 2], 3, 11), Some(Form::Ends { first: 6, last: 4 }));
        assert_eq!(form(&[7, 9, 8, 7], 4, 13), Some(Form::Layout));
        assert_eq!(form(&[7, 9, 8, 7], 4, 12), None);
    }

    #[test]
    fn proposed_splits_hold_every_layer() {
        for (layers, pp, chunks) in
            (1..70).flat_map(|l| (1..9).flat_map(move |p| (1..4).map(move |v| (l, p, v))))
        {
            let ends = with_ends(layers, pp, chunks, layers / (pp * chunks));
            for split in ends.into_iter().chain([spread(layers, pp * chunks)]) {
                assert_eq!((split.iter().sum::<u64>(), split.len() as u64), (layers, pp * chunks));
            }
        }
    }
}
