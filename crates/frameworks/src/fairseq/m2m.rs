//! M2M-100 12B, whose checkpoints are published in four layouts and named after them.

use pipeplan_diagnostics::{Entry, Role};
use pipeplan_job::{Key, Origin, Setting};

use super::partitions::{Partitions, join};

/// The modules and the device of the encoder's partitions, and of the decoder's.
pub(super) type Halves = [&'static [(i64, i64)]; 2];

/// The published layout for each GPU count.
pub(super) const LAYOUTS: [(u64, Halves); 4] = [
    (8, [&[(1, 0), (6, 4), (6, 5), (6, 1), (7, 0)], &[(1, 0), (6, 2), (6, 6), (6, 7), (6, 3), (1, 0)]]),
    (6, [&[(1, 0), (9, 1), (9, 2), (7, 0)], &[(3, 0), (7, 3), (7, 4), (8, 5), (1, 0)]]),
    (4, [&[(1, 0), (15, 1), (10, 0)], &[(3, 0), (11, 2), (11, 3), (1, 0)]]),
    (2, [&[(26, 0)], &[(3, 0), (22, 1), (1, 0)]]),
];

/// The rows of its embedding.
pub(super) const VOCAB: u64 = 128_112;

pub(super) const SIZES: [(Key, u64); 6] = [
    (Key::Layers, 48),
    (Key::DecoderLayers, 24),
    (Key::Hidden, 4096),
    (Key::Ffn, 16384),
    (Key::Heads, 16),
    (Key::Vocab, VOCAB),
];

/// The GPU count in a name like `12b_last_chk_4_gpus.pt`.
pub(super) fn recognise(path: &Entry) -> Option<Setting<u64>> {
    let text = path.value.to::<String>()?;
    let name = text.rsplit('/').next()?.strip_prefix("12b_")?;
    let gpus = name.strip_suffix("_gpus.pt")?.rsplit('_').next()?.parse().ok()?;
    halves(gpus).map(|_| Setting { value: gpus, origin: Origin::given(Role::Args, path) })
}

fn halves(gpus: u64) -> Option<Halves> {
    LAYOUTS.iter().find(|layout| layout.0 == gpus).map(|layout| layout.1)
}

/// The layout in which the checkpoint for this many GPUs was saved.
pub(super) fn whole(gpus: u64) -> Partitions {
    join(halves(gpus).into_iter().flatten().map(<[_]>::to_vec))
}
