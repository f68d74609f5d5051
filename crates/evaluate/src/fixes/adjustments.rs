//! The changes that can take memory off a GPU. All keep the model, the sequence and the global batch.

use pipeplan_cost::{Layout, Recompute, Workload};
use pipeplan_diagnostics::Value;
use pipeplan_job::{Change, Domain, Edit, Job, Key};

use super::limits::most_gpus;

/// Values of one degree that are tried, from the next one up.
const STEPS: usize = 3;
/// No degree is tried beyond this multiple of what it is.
const REACH: u32 = 64;

/// One setting's new value; a switch is 1.
pub(super) type Adjustment = (Key, u32);

/// For each setting that could help, its values from the mildest on.
pub(super) fn options(workload: &Workload, splits_layers: bool, is_plain: bool) -> Vec<Vec<Adjustment>> {
    let Workload { model, cluster, training, layout, .. } = workload;
    let off = |is_on: bool| Vec::from_iter((!is_on).then_some(1));
    let above = |now: u32, most: u32, whole: u32| -> Vec<u32> {
        let most = most.min(now.saturating_mul(REACH)).min(now.saturating_add(4096));
        (now..=most).skip(1).filter(|&degree| whole.is_multiple_of(degree)).take(STEPS).collect()
    };
    let doubled = |now: u32, times: usize| {
        (1..=times).filter_map(|power| now.checked_mul(1 << power)).collect::<Vec<_>>()
    };
    let mut ranks = above(layout.pp, model.layers, model.layers);
    ranks.extend(doubled(layout.pp, STEPS).into_iter().filter(|&pp| pp <= model.layers));
    ranks.sort_unstable();
    ranks.dedup();
    let samples = layout.micro_batch;
    let mut smaller: Vec<u32> = (2..=samples.min(REACH))
        .filter(|&parts| samples.is_multiple_of(parts))
        .take(STEPS)
        .map(|parts| samples / parts)
        .collect();
    smaller.extend((samples > 1 && !smaller.contains(&1)).then_some(1));
    let recomputes = match training.recompute {
        Recompute::None if training.selective_ops || !training.flash_attention => vec![1, 2],
        Recompute::Full => vec![],
        _ => vec![2],
    };
    let all = [
        (Key::ZeroStage, (training.zero_stage + 1..=3).collect()),
        (Key::SequenceParallel, off(training.sequence_parallel)),
        (Key::FlashAttention, off(training.flash_attention || model.relative_buckets > 0)),
        (Key::Recompute, recomputes),
        (Key::MicroBatch, smaller),
        (Key::Schedule, off(is_plain)),
        (Key::Tp, above(layout.tp, cluster.gpus_per_node, model.kv_heads)),
        (Key::Pp, ranks),
        (Key::Cp, doubled(layout.cp, STEPS).into_iter().filter(|&cp| model.seq / cp >= 4096).collect()),
        (Key::Ep, doubled(layout.ep, 6).into_iter().filter(|&ep| ep <= model.experts).collect()),
        (Key::OffloadOptimizer, off(training.offload_optimizer)),
        (Key::OffloadParams, off(training.offload_params)),
        (Key::Gpus, doubled(1, (most_gpus(gpus(layout)) / gpus(layout)).ilog2() as usize)),
    ];
    let adjustments =
        |(key, values): (Key, Vec<u32>)| values.into_iter().map(|value| (key, value)).collect::<Vec<_>>();
    let is_offered = |key: Key| splits_layers || ![Key::Tp, Key::Cp, Key::SequenceParallel].contains(&key);
    all.into_iter()
        .filter(|&(key, _)| is_offered(key))
        .map(adjustments)
        .filter(|option| !option.is_empty())
        .collect()
}

pub(super) fn gpus(layout: &Layout) -> u64 {
    [layout.dp, layout.tp, layout.pp, layout.cp]
        .into_iter()
        .fold(1, |all, degree| all.saturating_mul(degree.into()))
}

/// The workload after these adjustments, with dp and the micro-batch count making up for them. None if they cannot,
/// or if a pull would do nothing.
pub(super) fn adjusted(before: &Workload, adjustments: &[Adjustment]) -> Option<Workload> {
    let (mut after, mut total) = (before.clone(), gpus(&before.layout));
    let Workload { training, layout, .. } = &mut after;
    for &(key, value) in adjustments {
        match key {
            Key::ZeroStage => training.zero_stage = value,
            Key::SequenceParallel => training.sequence_parallel = true,
            Key::FlashAttention => training.flash_attention = true,
            Key::Recompute => {
                training.recompute = if value == 1 { Recompute::Selective } else { Recompute::Full }
            }
            Key::OffloadOptimizer => training.offload_optimizer = true,
            Key::OffloadParams => training.offload_params = true,
            Key::MicroBatch => layout.micro_batch = value,
            Key::Tp => layout.tp = value,
            Key::Pp => layout.pp = value,
            Key::Cp => layout.cp = value,
            Key::Ep => layout.ep = value,
            Key::Gpus => total = total.checked_mul(value.into())?,
            _ => {}
        }
    }
    let share =
        |whole: u64, part: u64| u32::try_from(whole / part).ok().filter(|_| whole.is_multiple_of(part));
    layout.dp = 1;
    layout.dp = share(total, gpus(layout))?;
    let per_microbatch = |layout: &Layout| u64::from(layout.dp) * u64::from(layout.micro_batch);
    let samples = per_microbatch(&before.layout).checked_mul(before.layout.microbatches.into())?;
    layout.microbatches = share(samples, per_microbatch(layout))?;
    share(total / u64::from(layout.pp), layout.ep.into())?;
    let helps = |&(key, _): &Adjustment| match key {
        Key::ZeroStage | Key::Pp if training.zero_stage > 1 => layout.pp == 1,
        Key::SequenceParallel => layout.tp > 1,
        Key::OffloadOptimizer => training.zero_stage >= 2,
        Key::OffloadParams => training.zero_stage == 3,
        _ => true,
    };
    adjustments.iter().all(helps).then_some(after)
}

/// The settings that turn a job into `after`.
pub(super) fn changes(job: &Job, adjustments: &[Adjustment], after: &Layout) -> Vec<Change> {
    let mut changes = Vec::new();
    for &(key, value) in adjustments {
        let value: Value = match key {
            Key::Gpus => continue,
            Key::Schedule => "1f1b".into(),
            Key::Recompute => if value == 1 { "selective" } else { "full" }.into(),
            _ if key.domain() == Domain::Switch => true.into(),
            _ => u64::from(value).into(),
        };
        changes.push(Change::set(key, value));
        if key == Key::Schedule && job.chunks.get() > Some(1) {
            changes.push(Change::set(Key::Chunks, 1_u64));
        }
        if matches!(key, Key::Schedule | Key::Pp) {
            let split = job.layers_per_stage.origin().filter(|origin| origin.is_given());
            changes.extend(split.map(|origin| Edit::drop(origin).into()));
        }
    }
    let mut following = vec![
        (Key::Gpus, gpus(after)),
        (Key::Dp, after.dp.into()),
        (Key::Microbatches, after.microbatches.into()),
    ];
    following.extend(
        (job.accum.get() == job.microbatches.get()).then_some((Key::Accum, after.microbatches.into())),
    );
    following.retain(|&(key, value)| job.field(key).is_mentioned() || (key == Key::Dp && value > 1));
    changes.extend(following.into_iter().map(|(key, value)| Change::set(key, value)));
    changes
}
