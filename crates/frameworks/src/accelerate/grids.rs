//! The degrees of parallelism in `megatron_lm_config` and `parallelism_config`.

use pipeplan_diagnostics::{Missing, Rule};
use pipeplan_job::numbers::{nearest_divisors, product};
use pipeplan_job::{Edit, Key, Known, MAX_COUNT, Proposal, Recompute, Setting, Version};

use super::about::ACCELERATE_YAML;
use super::options::{Backend, Options};
use crate::review::BAD_VALUE;
use crate::{Reporter, Review};

static MEGATRON_WORLD: Rule = Rule::new("megatron-world");
static ONE_MICROBATCH: Rule = Rule::new("megatron-one-microbatch");
static CP_DEFAULT: Rule = Rule::new("megatron-cp-default");
static POSITIVE: Rule = Rule::new("pc-positive");
static PRODUCT: Rule = Rule::new("pc-product");
static CP_SP: Rule = Rule::new("pc-cp-sp");
static CP_REPLICATE: Rule = Rule::new("pc-cp-replicate");
static FSDP_UNSHARDED: Rule = Rule::new("pc-fsdp-unsharded");
static CLI: Rule = Rule::new("pc-cli");

/// A size that is 1 by default. `rule` reports one that is less.
fn size(
    review: &mut Review<'_>,
    options: Options<'_>,
    block: &str,
    name: &str,
    rule: &'static Rule,
) -> Known<u64> {
    let setting = options.or(block, name, 1_u64)?;
    if let Some(size @ 1..=MAX_COUNT) = setting.value.to::<u64>() {
        return Ok(setting.with(size));
    }
    let message = format!("{name} must be a count of at least 1, not {}", setting.value.literal());
    review.error(rule, message).at(&setting.origin, "").fix([Edit::at(&setting.origin, 1_u64)], "");
    Err(Missing::after_error())
}

fn equation(sizes: &[&Setting<u64>]) -> String {
    let short = |size: &&Setting<u64>| {
        let name = size.origin.key.rsplit('.').next().unwrap_or_default();
        format!("{} {}", name.replace("parallelism_config_", ""), size.value)
    };
    let terms: Vec<String> = sizes.iter().map(short).collect();
    format!("{} = {}", terms.join(" x "), product(sizes.iter().map(|size| size.value)))
}

pub(super) fn megatron(review: &mut Review<'_>, options: Options<'_>) {
    const BLOCK: &str = "megatron_lm_config";
    let counts = [
        (Key::Tp, "tp_degree"),
        (Key::Pp, "pp_degree"),
        (Key::Ep, "expert_model_parallel_size"),
        (Key::Microbatches, "num_micro_batches"),
    ];
    for (key, name) in counts {
        let count = size(review, options, BLOCK, &format!("megatron_lm_{name}"), &BAD_VALUE);
        review.job.count_mut(key).fill(&count);
    }
    crate::rules::layout::check_accum(review);
    let switch = |name: &str| options.switch(&format!("megatron_lm_{name}")).filter(|on| on.value);
    switch("sequence_parallelism").inspect(|on| review.job.sequence_parallel.fill(&Ok(on.clone())));
    switch("use_distributed_optimizer").inspect(|on| review.job.zero_stage.fill(&Ok(on.with(1_u64))));
    switch("recompute_activations")
        .inspect(|on| review.job.recompute.fill(&Ok(on.with(Recompute::Selective))));
    review.check(&MEGATRON_WORLD, |report| {
        let need = |key| report.job.count(key).need();
        let (gpus, tp, pp) = (need(Key::Gpus)?, need(Key::Tp)?, need(Key::Pp)?);
        if !gpus.value.is_multiple_of(product([tp.value, pp.value])) {
            let finding = report.error(format!(
                "{} does not divide the {} processes",
                equation(&[&tp, &pp]),
                gpus.value
            ));
            finding.at(&gpus.origin, "").at(&tp.origin, "").at(&pp.origin, "");
            for (degree, other) in [(&pp, &tp), (&tp, &pp)]
                .into_iter()
                .filter(|(_, other)| gpus.value.is_multiple_of(other.value))
            {
                let sizes = nearest_divisors(gpus.value / other.value, degree.value).into_iter();
                finding.fix_first_of(sizes.map(|size| {
                    Proposal::new([Edit::at(&degree.origin, size)], "which keeps the processes")
                }));
            }
        }
        Ok(())
    });
    review.check(&ONE_MICROBATCH, |report| {
        let (pp, count) = (report.job.pp.need()?, report.job.microbatches.need()?);
        if pp.value > 1 && count.value == 1 {
            report
                .warning(format!("with one micro-batch, only one of the {} stages works at a time", pp.value))
                .at(&pp.origin, "")
                .at(&count.origin, "")
                .fix([Edit::at(&count.origin, 4 * pp.value)], "which multiplies the global batch too");
        }
        Ok(())
    });
    const CP: &str = "megatron_lm_context_parallel_size";
    if options.release >= Version(1, 13, 0) && options.get(CP) == Ok(None) {
        let finding = review.warning(&CP_DEFAULT, format!("{CP} is left out, and so becomes 2"));
        options
            .in_yaml(BLOCK)
            .inspect(|block| _ = finding.at(&block.origin, "no context-parallel size here"));
        finding
            .note("Accelerate's own formula for dp leaves it out")
            .fix([options.edit(BLOCK, CP, 1_u64)], "");
    }
}

/// Checks `parallelism_config`, if it is in use, and records its degrees.
pub(super) fn parallelism(review: &mut Review<'_>, options: Options<'_>) {
    const BLOCK: &str = "parallelism_config";
    let flag = options.on_command("use_parallelism_config");
    let mut keys = review.docs.entries(ACCELERATE_YAML).iter();
    if flag.is_none() && !keys.any(|entry| entry.key.starts_with("parallelism_config.")) {
        return;
    }
    let is_second = options
        .get("fsdp_version")
        .is_ok_and(|version| version.is_some_and(|setting| setting.value.to() == Some(2_u64)));
    if let Some(flag) = flag.filter(|_| options.on_command("use_fsdp").is_none() || !is_second) {
        let needed = [
            Edit::set(flag.origin.role, "--use_fsdp", true),
            Edit::set(flag.origin.role, "--fsdp_version", 2_u64),
        ];
        review
            .error(&CLI, "--use_parallelism_config needs --use_fsdp and --fsdp_version 2")
            .at(&flag.origin, "")
            .fix(needed, "")
            .fix([Edit::drop(&flag.origin)], "");
    }
    let read = ["dp_replicate", "dp_shard", "tp", "cp", "sp"]
        .map(|name| size(review, options, BLOCK, &format!("{BLOCK}_{name}_size"), &POSITIVE));
    let [Ok(replicate), Ok(shard), Ok(tp), Ok(cp), Ok(sp)] = &read else {
        return read
            .iter()
            .filter_map(|size| size.as_ref().err())
            .for_each(|missing| review.skip(&PRODUCT, missing));
    };
    if replicate.value > 1 {
        review.job.shard_size.fill(&Ok(shard.with(shard.value.saturating_mul(cp.value))));
    }
    let before = review.findings.len();
    review.check(&PRODUCT, |report| check_product(report, [replicate, shard, tp, cp], sp));
    if cp.value > 1 && sp.value > 1 {
        let finding = review.error(&CP_SP, "context parallelism and sequence parallelism exclude each other");
        finding
            .at(&cp.origin, "")
            .at(&sp.origin, "")
            .fix([Edit::at(&sp.origin, 1_u64)], "")
            .fix([Edit::at(&cp.origin, 1_u64)], "");
    }
    let into_shards = [Edit::at(&replicate.origin, 1_u64), Edit::at(&shard.origin, replicate.value)];
    let split = [Some(cp), (options.release <= Version(1, 14, 0)).then_some(tp)]
        .into_iter()
        .flatten()
        .find(|size| size.value > 1);
    if let Some(split) = split.filter(|_| replicate.value > 1 && shard.value == 1) {
        review
            .error(&CP_REPLICATE, format!("{split} cannot run with replicas that are not sharded"))
            .at(&split.origin, "")
            .at(&replicate.origin, "plain data parallelism")
            .fix(into_shards, "");
    } else if is_second
        && options.release > Version(1, 14, 0)
        && options.backend() == Ok(Some(Backend::Fsdp))
        && shard.value == 1
        && cp.value == 1
    {
        let all = review.job.gpus.get().map_or(replicate.value, |gpus| gpus / tp.value);
        review
            .error(&FSDP_UNSHARDED, "FSDP 2 has nothing to shard over: dp_shard_size and cp_size are both 1")
            .at(&shard.origin, "")
            .at(&cp.origin, "")
            .fix([Edit::at(&replicate.origin, 1_u64), Edit::at(&shard.origin, all)], "");
    }
    if review.findings.len() > before {
        review.job.pp.derive(1_u64);
        return review.job.dp.fill(&Err(Missing::after_error()));
    }
    for (key, size) in
        [(Key::Tp, tp), (Key::Cp, cp), (Key::Cp, sp)].into_iter().filter(|(_, size)| size.value > 1)
    {
        review.job.count_mut(key).fill(&Ok(size.clone()));
    }
}

fn check_product(
    report: &mut Reporter<'_>,
    sizes: [&Setting<u64>; 4],
    sp: &Setting<u64>,
) -> Result<(), Missing> {
    let total = product(sizes.map(|size| size.value));
    if total == 1 || sp.value > 1 {
        return Ok(());
    }
    let gpus = report.job.gpus.need()?;
    if total != gpus.value {
        let finding = report.error(format!("{}, but {} processes start", equation(&sizes), gpus.value));
        finding
            .at(&gpus.origin, format!("{} in all", gpus.value))
            .note("Accelerate does not fill the gap with replicas");
        for size in sizes {
            let others = total / size.value;
            if size.value > 1 {
                finding.at(&size.origin, format!("a factor of {}", size.value));
            }
            finding.fix(
                gpus.value.is_multiple_of(others).then(|| Edit::at(&size.origin, gpus.value / others)),
                "which keeps the processes",
            );
        }
    }
    Ok(())
}
