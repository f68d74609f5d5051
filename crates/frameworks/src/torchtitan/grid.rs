//! The degrees of parallelism against the GPU count.

use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Key, Known, MAX_COUNT, Proposal, Setting};

use super::config::{Config, stated, supplied_by};
use super::keys::{V0_2, V0_2_1, V0_3};
use crate::rules::layout::{WORLD_PRODUCT, equation};
use crate::{Reporter, Review};

pub(super) const REPLICATE: &str = "data_parallel_replicate_degree";
pub(super) const SHARD: &str = "data_parallel_shard_degree";

pub(super) static EP_REGION: Rule = Rule::new("ep-region");
pub(super) static EXPERT_TP: Rule = Rule::new("expert-tensor-degree");

/// Checks the grid, and leaves the degrees in the facts. Returns the shard degree.
pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) -> Known<u64> {
    let named = [
        (Key::Cp, "context_parallel_degree"),
        (Key::Tp, "tensor_parallel_degree"),
        (Key::Pp, "pipeline_parallel_degree"),
        (Key::Ep, "expert_parallel_degree"),
    ];
    for (key, name) in named {
        let degree = config.count_as(review, key, name, 1);
        review.job.count_mut(key).set(&degree);
    }
    let (replicate, shard) = match stated(review, Key::Dp) {
        Some(dp) => (Ok(Setting::derived(REPLICATE, 1)), Ok(Some(dp))),
        None => (
            config.count(review, REPLICATE).or(1).map_err(supplied_by(Key::Dp)),
            config.open_count(review, SHARD).optional().map_err(supplied_by(Key::Dp)),
        ),
    };
    let fixed = || -> Result<Vec<Setting<u64>>, Missing> {
        let [cp, tp, pp] = [Key::Cp, Key::Tp, Key::Pp].map(|key| review.job.count(key).need());
        Ok([Some(replicate.clone()?), shard.clone()?, Some(cp?), Some(tp?), Some(pp?)]
            .into_iter()
            .flatten()
            .collect())
    };
    let fixed = fixed();
    let open = matches!(shard, Ok(None));
    review.check(&WORLD_PRODUCT, |report| check_world(report, config, &fixed.clone()?, open));
    let grid = fixed.map(|fixed| product(fixed.iter().map(|degree| degree.value)));
    let shard = match shard {
        Ok(Some(shard)) => Ok(shard),
        Err(missing) => Err(missing),
        Ok(None) => grid.and_then(|grid| match review.job.gpus.need()?.value {
            gpus if gpus.is_multiple_of(grid) => {
                Ok(Setting { value: gpus / grid, origin: config.origin(SHARD) })
            }
            _ => Err(Missing::after_error()),
        }),
    };
    if stated(review, Key::Dp).is_none() {
        let dp = replicate.and_then(|replicate| Ok(product([replicate.value, shard.clone()?.value])));
        review.job.dp.set(&dp.map(|dp| Setting::derived("dp", dp)));
    }
    shard
}

fn check_world(
    report: &mut Reporter<'_>,
    config: Config<'_>,
    degrees: &[Setting<u64>],
    open: bool,
) -> Result<(), Missing> {
    let gpus = report.job.gpus.need()?;
    let grid = product(degrees.iter().map(|degree| degree.value));
    if grid == gpus.value || (open && gpus.value.is_multiple_of(grid)) {
        return Ok(());
    }
    let factors: Vec<_> =
        degrees.iter().filter(|degree| degree.value > 1 || degree.origin.is_given()).collect();
    let (terms, available) = (equation(&factors), count(gpus.value, "GPU"));
    let finding = report.error(match open {
        true => format!("{terms} does not divide the job's {available}"),
        false => format!("{terms}, but the job has {available}"),
    });
    for factor in &factors {
        finding.at(&factor.origin, format!("a factor of {}", factor.value));
    }
    finding.at(&gpus.origin, format!("{} in all", gpus.value));
    finding.note("replicate x shard x cp x tp x pp must be the GPU count; ep reuses those GPUs");
    let keeps = format!("which keeps the {available}");
    if !open && degrees[1].origin == config.origin(SHARD) {
        finding.fix([config.edit(SHARD, -1_i64)], "which gives it the GPUs that remain");
    }
    let smaller = factors.iter().flat_map(|factor| {
        let others = grid / factor.value;
        let values = match gpus.value.is_multiple_of(others) {
            true if open => nearest_divisors(gpus.value / others, factor.value),
            true => vec![gpus.value / others],
            false => vec![],
        };
        values.into_iter().take(2).map(|value| Proposal::new([Edit::at(&factor.origin, value)], &keeps))
    });
    finding.fix_first_of(smaller);
    let counts = if open { nearest_multiples(gpus.value, grid) } else { vec![grid] };
    let counts = counts.into_iter().filter(|&gpus| gpus <= MAX_COUNT);
    finding.fix_first_of(
        counts.map(|gpus| Proposal::new([Change::set(Key::Gpus, gpus)], "which keeps the layout")),
    );
    Ok(())
}

pub(super) fn check_experts(review: &mut Review<'_>, config: Config<'_>, shard: &Known<u64>) {
    let Some(ep) = review.job.ep.need().ok().filter(|ep| ep.value > 1) else { return };
    let etp = config.count_as(review, Key::ExpertTp, "expert_tensor_parallel_degree", 1);
    review.job.expert_tp.fill(&etp);
    let mut sound = true;
    if config.release < V0_3 {
        review.check(&EXPERT_TP, |report| {
            let (etp, tp) = (etp.clone()?, report.job.tp.need()?);
            if etp.value != 1 && etp.value != tp.value {
                sound = false;
                report
                    .error(format!("{etp} is neither 1 nor {tp}"))
                    .at(&etp.origin, "")
                    .at(&tp.origin, "")
                    .fix([Edit::at(&etp.origin, 1_u64)], "")
                    .fix([Edit::at(&etp.origin, tp.value)], "");
            }
            Ok(())
        });
    }
    review.check(&EP_REGION, |report| {
        let (shard, etp) = (shard.clone()?, etp?);
        let (cp, tp) = (report.job.cp.need()?, report.job.tp.need()?);
        let borrowed = if etp.value == 1 { vec![&cp, &tp] } else { vec![&cp] };
        let covered = product(borrowed.iter().map(|degree| degree.value));
        let region = product([shard.value, covered]);
        let least = if (V0_2..V0_2_1).contains(&config.release) { covered } else { 1 };
        let mut factors: Vec<_> = borrowed.into_iter().filter(|degree| degree.value > 1).collect();
        let message = match () {
            () if !sound => return Err(Missing::after_error()),
            () if !region.is_multiple_of(ep.value) => {
                factors.insert(0, &shard);
                format!("{ep} does not divide {}", equation(&factors))
            }
            () if !ep.value.is_multiple_of(least) => {
                format!("in torchtitan {}, {ep} must be a multiple of {}", config.release, equation(&factors))
            }
            () => return Ok(()),
        };
        let finding = report.error(message);
        finding
            .at(&ep.origin, "")
            .note("experts are spread over the GPUs that shard one stage of one replica");
        for factor in factors {
            finding.at(&factor.origin, format!("a factor of {}", factor.value));
        }
        let values = nearest_divisors(region, ep.value).into_iter();
        finding.fix_first_of(values.map(|value| Proposal::new([Change::set(Key::Ep, value)], "")));
        if let Some(replicate) = config.peek::<u64>(REPLICATE).filter(|replicate| replicate.value > 1) {
            let edits =
                [config.edit(REPLICATE, 1_u64), config.edit(SHARD, product([shard.value, replicate.value]))];
            finding.fix(edits, "which shards over the replicas too");
        }
        Ok(())
    });
}
