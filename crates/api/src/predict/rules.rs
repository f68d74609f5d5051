//! The rules that need a GPU: memory on it and on its host, and the types that it has.

use pipeplan_core::Bytes;
use pipeplan_cost::{Cluster, Dtype, Fit, Gpu, Workload};
use pipeplan_job::words::list;
use pipeplan_job::{
    Change, Direction, Edit, Facts, Finding, Gap, Key, Namespace, Reporter, Review, Rule, Severity,
    Unmodelled, shell_word,
};

use super::Forecast;
use super::text::{gib, in_gib, parts};
use crate::text::percent;
use crate::{Question, Undecided};

pub(super) static OUT_OF_MEMORY: Rule = Rule {
    id: "out-of-memory",
    summary: "Every rank's peak fits in its GPU's memory, less headroom for the CUDA context and the allocator.",
    why: "The first step dies with `CUDA out of memory`. The peak is weights, gradients, optimizer state and buffers, \
          plus the activations and logits that the schedule's own order holds at once. A miss within the prediction's \
          mean error leaves the question open, with the warning memory-margin.",
    example: "Llama 2 7B needs 113 GiB for its state alone, and fails unsharded on a 40 GB A100; tp 4 with ZeRO-1 fits.",
    upstream: "",
};

static MEMORY_MARGIN: Rule = Rule {
    id: "memory-margin",
    summary: "The fullest rank leaves 8% of the usable memory free.",
    why: "Fragmentation varies from run to run, and the prediction has an error of its own. A job with less room may \
          run, or die hours in. So may one that is over by less than the prediction's mean error.",
    example: "With 76.2 GiB usable, peaks of 74 and 77 GiB are close calls; 65 GiB is not.",
    upstream: "",
};

static HOST_MEMORY: Rule = Rule {
    id: "host-memory",
    summary: "What ZeRO offloads fits in a node's host memory.",
    why: "The kernel kills a worker, often with no message but exit code -9.",
    example: "Flan-T5 XXL with both offloads takes 280 GiB on one node, and fails with --host-memory-gib 192.",
    upstream: "DeepSpeed: estimate_zero3_model_states_mem_needs in runtime/zero/stage3.py",
};

static GPU_DTYPE: Rule = Rule {
    id: "gpu-dtype",
    summary: "The GPU has matrix products in the job's precision.",
    why: "bf16 and TF32 need Ampere or later, and fp8 needs Hopper or later. On older GPUs the kernels refuse to start.",
    example: "fp8 fails on an A100, and bf16 on a V100.",
    upstream: "",
};

pub(crate) static RULES: [&Rule; 4] = [&OUT_OF_MEMORY, &MEMORY_MARGIN, &HOST_MEMORY, &GPU_DTYPE];

/// Whether less memory on the GPU would answer the finding.
pub(crate) fn is_about_room(finding: &Finding) -> bool {
    [OUT_OF_MEMORY.id, MEMORY_MARGIN.id].contains(&finding.rule)
}

/// Whether the rule belongs to the question that naming a GPU asks.
pub(crate) fn needs_gpu(rule: &str) -> bool {
    RULES.iter().any(|own| own.id == rule)
}

/// Whether the job fits, or why that is open. `None` where no GPU is named, so that nobody asked.
pub(crate) fn fits(
    review: &Review<'_>,
    forecast: Result<&Forecast, &Gap>,
) -> Result<Option<bool>, Undecided> {
    let forecast = match forecast {
        Ok(forecast) => forecast,
        Err(_) if !names_gpu(review) => return Ok(None),
        Err(_) if review.findings.iter().any(|found| found.rule == OUT_OF_MEMORY.id) => {
            return Ok(Some(false));
        }
        Err(gap) => return Err(Undecided::needing(Question::Fits, gap)),
    };
    let fit = forecast.prediction.fit;
    unmodelled_memory(&review.unmodelled, fit <= Fit::Close).map_or(Ok(()), Err)?;
    match fit {
        Fit::TooLarge => Ok(Some(false)),
        Fit::Borderline => {
            let reason = "the peak is above the usable memory, but by less than the prediction's error";
            Err(Undecided::new(Question::Fits, reason, None))
        }
        // A program has a micro-batch size of its own, and fitting at one sample says nothing about more.
        _ if forecast.assumed.contains(&Key::MicroBatch) && review.job.has_native() => {
            Err(Undecided::needing(Question::Fits, &Key::MicroBatch.gap()))
        }
        _ => Ok(Some(true)),
    }
}

/// The question that these settings leave open, if they could overturn a prediction that fits or does not.
pub(crate) fn unmodelled_memory(settings: &[Unmodelled], fits: bool) -> Option<Undecided> {
    let (direction, verb) = if fits { (Direction::Raises, "raise") } else { (Direction::Lowers, "lower") };
    let doubts = settings.iter().filter(|setting| setting.can_move_memory(direction));
    let names: Vec<&str> = doubts.map(|setting| setting.setting.as_str()).collect();
    let bare: Vec<&str> = names.iter().map(|name| name.trim_start_matches('-')).collect();
    let reason = format!("pipeplan does not model {}, which can {verb} the memory", list(&names, "and"));
    let bare = bare.join(",");
    let flag = format!("{} {} to judge without", Key::IgnoreSettings.flag(), shell_word(&bare.into()));
    (!names.is_empty()).then(|| Undecided::new(Question::Fits, reason, Some(flag)))
}

fn names_gpu(review: &Review<'_>) -> bool {
    [Key::Gpu, Key::GpuMemoryGib].into_iter().any(|key| review.facts.mentions(key))
}

pub(super) fn check(review: &mut Review<'_>, forecast: &Result<Forecast, Gap>) {
    check_dtype(review);
    let forecast = match forecast {
        Ok(forecast) => forecast,
        // A job that speaks of neither a model nor a GPU is a bare schedule.
        Err(_) if !names_gpu(review) && !review.facts.mentions(Key::Hidden) => return,
        Err(gap) => return review.skip(&OUT_OF_MEMORY, gap),
    };
    let (fit, fits) = (forecast.prediction.fit, fits(review, Ok(forecast)));
    review.check(&OUT_OF_MEMORY, |report| {
        if fits == Ok(Some(false)) {
            too_large(report, forecast);
        }
        Ok(())
    });
    if fit == Fit::Borderline || (fit == Fit::Close && fits.is_ok()) {
        review.check(&MEMORY_MARGIN, |report| {
            close(report, forecast);
            Ok(())
        });
    }
    check_host(review, forecast);
}

fn room_on(gpu: &Gpu, facts: &Facts) -> String {
    let name = facts.get(Key::Gpu).unwrap_or_else(|| "GPU".to_owned());
    format!("{:.1} of the {name}'s {} GiB are usable", in_gib(gpu.usable_bytes().0), gpu.memory_gib)
}

fn too_large(report: &mut Reporter<'_>, forecast: &Forecast) {
    let (gpu, (rank, footprint)) = (&forecast.workload.cluster.gpu, forecast.prediction.fullest());
    let (facts, usable) = (report.facts, gpu.usable_bytes());
    let finding = report.error(format!(
        "rank {rank} needs {} of memory, {} too much: {}",
        gib(footprint.total()),
        gib(footprint.total() - usable),
        room_on(gpu, facts)
    ));
    let is_state = footprint.activations + footprint.logits < footprint.total().scaled(0.5);
    let culprits = if is_state {
        [Key::Tp, Key::Pp, Key::ZeroStage]
    } else {
        [Key::MicroBatch, Key::Seq, Key::Recompute]
    };
    for origin in culprits.into_iter().filter_map(|key| facts.origin(key)) {
        finding.at(origin, "");
    }
    finding.note(format!("at its peak it holds {}", parts(&footprint.parts())));
    let ranks = &forecast.prediction.ranks;
    if ranks.len() > 1 {
        let over = ranks.iter().filter(|rank| rank.total() > usable).count();
        finding.note(match over {
            1 => "the other ranks fit".to_owned(),
            _ => format!("{over} of the {} ranks do not fit", ranks.len()),
        });
    }
}

fn close(report: &mut Reporter<'_>, forecast: &Forecast) {
    let (gpu, (rank, footprint)) = (&forecast.workload.cluster.gpu, forecast.prediction.fullest());
    let usable = gpu.usable_bytes();
    let peak = footprint.total();
    let margin = Bytes(usable.0.abs_diff(peak.0));
    let by = format!("{} ({})", gib(margin), percent(margin.0 as f64 / usable.0 as f64));
    let call = match peak > usable {
        true => format!("may not fit in memory, being over by {by}"),
        false => format!("fits in memory by only {by}"),
    };
    let room = room_on(gpu, report.facts);
    let finding = report.warning(format!("rank {rank} {call}: it needs {}, and {room}", gib(peak)));
    finding.note(format!("at its peak it holds {}", parts(&footprint.parts())));
    if peak > usable {
        let error = percent(Workload::memory_uncertainty());
        finding.note(format!("a close call: the miss is within the prediction's mean error of {error}"));
    }
}

fn check_host(review: &mut Review<'_>, forecast: &Forecast) {
    let needed = forecast.workload.offloaded_bytes();
    if needed.0 == 0 {
        return;
    }
    review.check(&HOST_MEMORY, |report| {
        let host = report.facts.need::<f64>(Key::HostMemoryGib)?;
        if in_gib(needed.0) > host.value {
            report
                .error(format!(
                    "offload takes {} of host memory on each node, but a node has {} GiB",
                    gib(needed),
                    host.value
                ))
                .at(&host.origin, "")
                .note("that includes DeepSpeed's safety factor of 1.5; more nodes share it evenly")
                .fix([Change::set(Key::OffloadParams, false)], "")
                .fix([Change::set(Key::OffloadOptimizer, false), Change::set(Key::OffloadParams, false)], "");
        }
        Ok(())
    });
}

fn check_dtype(review: &mut Review<'_>) {
    let Ok(Cluster { gpu, .. }) = Cluster::of(&review.facts) else { return };
    let name = review.facts.get(Key::Gpu).unwrap_or_else(|| "GPU".to_owned());
    // TF32 came with bf16. The Trainer refuses its flag on older GPUs, which ignore the environment's switches.
    if let Ok(tf32) = review.facts.need::<bool>(Key::Tf32)
        && tf32.value
        && tf32.origin.namespace != Namespace::Env
        && !gpu.supports(Dtype::Bf16)
    {
        let message = format!("the job asks for TF32, which the {name} does not have");
        review
            .report(&GPU_DTYPE, Severity::Error, message)
            .at(&tf32.origin, "")
            .fix([Edit::drop(&tf32.origin)], "");
    }
    let Ok(stated) = review.facts.need::<String>(Key::Dtype) else { return };
    review.check(&GPU_DTYPE, |report| {
        let needs = [("bf16", Dtype::Bf16), ("fp8", Dtype::Fp8)];
        if needs.iter().any(|&(word, dtype)| stated.value == word && !gpu.supports(dtype)) {
            let instead = if gpu.supports(Dtype::Bf16) { "bf16" } else { "fp16" };
            report
                .error(format!("the job trains in {}, which the {name} does not have", stated.value))
                .at(&stated.origin, "")
                .fix([Change::set(Key::Dtype, instead)], "");
        }
        Ok(())
    });
}
