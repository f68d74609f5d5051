//! The degrees of parallelism in `megatron_lm_config` and `parallelism_config`.

use super::options::{Backend, Options};
use crate::frameworks::deepspeed::config::literal;
use crate::numbers::{nearest_divisors, product};
use crate::rules::BAD_VALUE;
use crate::{
    Edit, Gap, Key, Known, MAX_COUNT, Namespace, Proposal, Reporter, Review, Rule, Setting, Severity, Version,
};

static MEGATRON_WORLD: Rule = Rule {
    id: "megatron-world",
    summary: "Under Accelerate's Megatron-LM backend, tp x pp divides the number of processes.",
    why: "Accelerate rounds dp down without a word, and leaves the refusal to Megatron.",
    example: "megatron_lm_tp_degree 2 and megatron_lm_pp_degree 2 fail on 6 processes.",
    upstream: "Accelerate: accelerator.py, _prepare_megatron_lm",
};

static ONE_MICROBATCH: Rule = Rule {
    id: "megatron-one-microbatch",
    summary: "A pipeline under Accelerate's Megatron-LM backend has more than one micro-batch.",
    why: "megatron_lm_num_micro_batches is 1 by default, and then only one stage works at a time.",
    example: "With megatron_lm_pp_degree 4, every GPU idles for three quarters of the step.",
    upstream: "Accelerate: utils/dataclasses.py, MegatronLMPlugin",
};

static CP_DEFAULT: Rule = Rule {
    id: "megatron-cp-default",
    summary: "From 1.13.0, Accelerate's Megatron-LM backend is given a context-parallel size.",
    why: "One that is left out becomes 2, and Accelerate's own formula for dp does not count it.",
    example: "Write `megatron_lm_context_parallel_size: 1` to train without context parallelism.",
    upstream: "Accelerate: utils/dataclasses.py, MegatronLMPlugin.__post_init__",
};

static POSITIVE: Rule = Rule {
    id: "pc-positive",
    summary: "Every size in parallelism_config is at least 1.",
    why: "Accelerate works out none of them: -1 does not stand for the remaining GPUs.",
    example: "`parallelism_config_dp_shard_size: -1` fails.",
    upstream: "Accelerate: parallelism_config.py, __post_init__",
};

static PRODUCT: Rule = Rule {
    id: "pc-product",
    summary: "The sizes in parallelism_config multiply to the number of processes.",
    why: "Accelerate does not fill a gap with replicas, unless all sizes are 1. It skips the check when sp_size is above 1.",
    example: "dp_shard_size 4 fails on 8 processes; dp_replicate_size 2 mends it.",
    upstream: "Accelerate: parallelism_config.py, _validate_accelerator",
};

static CP_SP: Rule = Rule {
    id: "pc-cp-sp",
    summary: "parallelism_config has context parallelism or sequence parallelism, not both.",
    why: "Both split the sequence, the first in PyTorch and the second in DeepSpeed.",
    example: "cp_size 2 with sp_size 2 fails.",
    upstream: "Accelerate: parallelism_config.py, __post_init__",
};

static CP_REPLICATE: Rule = Rule {
    id: "pc-cp-replicate",
    summary: "In parallelism_config, context parallelism with replicas also shards.",
    why: "It does not combine with plain data parallelism. Up to 1.14.0 the same holds for tensor parallelism.",
    example: "cp_size 2 with dp_replicate_size 4 fails; with dp_shard_size 4 it runs.",
    upstream: "Accelerate: parallelism_config.py, __post_init__",
};

static FSDP_UNSHARDED: Rule = Rule {
    id: "pc-fsdp-unsharded",
    summary: "With FSDP 2, parallelism_config has a shard size or a context size above 1.",
    why: "FSDP 2 shards over those two dimensions, and would have none. The check came after 1.14.0.",
    example: "`fsdp_version: 2` with only dp_replicate_size 8 fails.",
    upstream: "Accelerate: parallelism_config.py, _validate_accelerator",
};

static CLI: Rule = Rule {
    id: "pc-cli",
    summary: "--use_parallelism_config comes with --use_fsdp and FSDP 2.",
    why: "The launcher refuses the flag otherwise. A parallelism_config block in the YAML needs no flag.",
    example: "--use_parallelism_config --use_fsdp --fsdp_version 2 holds.",
    upstream: "Accelerate: commands/launch.py, _validate_launch_command",
};

pub(super) static RULES: [&Rule; 9] = [
    &MEGATRON_WORLD,
    &ONE_MICROBATCH,
    &CP_DEFAULT,
    &POSITIVE,
    &PRODUCT,
    &CP_SP,
    &CP_REPLICATE,
    &FSDP_UNSHARDED,
    &CLI,
];

/// A size that is 1 by default. `rule` reports one that is less.
fn size(
    review: &mut Review<'_>,
    options: Options<'_>,
    block: &str,
    name: &str,
    rule: &'static Rule,
) -> Known<u64> {
    let held = options.or(block, name, 1_u64)?;
    if let Some(size @ 1..=MAX_COUNT) = held.value.to::<u64>() {
        return Ok(held.with(size));
    }
    let message = format!("{name} must be a count of at least 1, not {}", literal(&held.value));
    review
        .report(rule, Severity::Error, message)
        .at(&held.origin, "")
        .fix([Edit::at(&held.origin, 1_u64)], "");
    Err(Gap::blocked())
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
        review.facts.fill(key, &count);
    }
    crate::rules::layout::check_accum(review);
    let switch = |name: &str| options.switch(&format!("megatron_lm_{name}")).filter(|on| on.value);
    switch("sequence_parallelism").inspect(|on| review.facts.fill(Key::SequenceParallel, &Ok(on.clone())));
    switch("use_distributed_optimizer").inspect(|on| review.facts.fill(Key::ZeroStage, &Ok(on.with(1_u64))));
    switch("recompute_activations")
        .inspect(|on| review.facts.fill(Key::Recompute, &Ok(on.with("selective"))));
    review.check(&MEGATRON_WORLD, |report| {
        let need = |key| report.facts.need::<u64>(key);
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
        let (pp, count) = (report.facts.need::<u64>(Key::Pp)?, report.facts.need::<u64>(Key::Microbatches)?);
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
        let finding =
            review.report(&CP_DEFAULT, Severity::Warning, format!("{CP} is left out, and so becomes 2"));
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
    let mut keys = review.job.document(Namespace::Yaml).into_iter().flat_map(|yaml| &yaml.entries);
    if flag.is_none() && !keys.any(|entry| entry.key.starts_with("parallelism_config.")) {
        return;
    }
    let is_second = options
        .get("fsdp_version")
        .is_ok_and(|version| version.is_some_and(|held| held.value.to() == Some(2_u64)));
    if let Some(flag) = flag.filter(|_| options.on_command("use_fsdp").is_none() || !is_second) {
        let needed = [
            Edit::set(flag.origin.namespace, "--use_fsdp", true),
            Edit::set(flag.origin.namespace, "--fsdp_version", 2_u64),
        ];
        review
            .report(&CLI, Severity::Error, "--use_parallelism_config needs --use_fsdp and --fsdp_version 2")
            .at(&flag.origin, "")
            .fix(needed, "")
            .fix([Edit::drop(&flag.origin)], "");
    }
    let read = ["dp_replicate", "dp_shard", "tp", "cp", "sp"]
        .map(|name| size(review, options, BLOCK, &format!("{BLOCK}_{name}_size"), &POSITIVE));
    let [Ok(replicate), Ok(shard), Ok(tp), Ok(cp), Ok(sp)] = &read else {
        return read.iter().filter_map(|size| size.as_ref().err()).for_each(|gap| review.skip(&PRODUCT, gap));
    };
    let before = review.findings.len();
    review.check(&PRODUCT, |report| check_product(report, [replicate, shard, tp, cp], sp));
    if cp.value > 1 && sp.value > 1 {
        let finding = review.report(
            &CP_SP,
            Severity::Error,
            "context parallelism and sequence parallelism exclude each other",
        );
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
            .report(
                &CP_REPLICATE,
                Severity::Error,
                format!("{split} cannot run with replicas that are not sharded"),
            )
            .at(&split.origin, "")
            .at(&replicate.origin, "plain data parallelism")
            .fix(into_shards, "");
    } else if is_second
        && options.release > Version(1, 14, 0)
        && options.backend() == Ok(Some(Backend::Fsdp))
        && shard.value == 1
        && cp.value == 1
    {
        let all = review.facts.get::<u64>(Key::Gpus).map_or(replicate.value, |gpus| gpus / tp.value);
        review
            .report(
                &FSDP_UNSHARDED,
                Severity::Error,
                "FSDP 2 has nothing to shard over: dp_shard_size and cp_size are both 1",
            )
            .at(&shard.origin, "")
            .at(&cp.origin, "")
            .fix([Edit::at(&replicate.origin, 1_u64), Edit::at(&shard.origin, all)], "");
    }
    if review.findings.len() > before {
        review.facts.derive(Key::Pp, 1_u64);
        return review.facts.fill::<u64>(Key::Dp, &Err(Gap::blocked()));
    }
    for (key, size) in
        [(Key::Tp, tp), (Key::Cp, cp), (Key::Cp, sp)].into_iter().filter(|(_, size)| size.value > 1)
    {
        review.facts.fill(key, &Ok(size.clone()));
    }
}

fn check_product(report: &mut Reporter<'_>, sizes: [&Setting<u64>; 4], sp: &Setting<u64>) -> Result<(), Gap> {
    let total = product(sizes.map(|size| size.value));
    if total == 1 || sp.value > 1 {
        return Ok(());
    }
    let gpus = report.facts.need::<u64>(Key::Gpus)?;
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
