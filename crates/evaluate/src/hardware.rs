//! The rules that need a GPU: memory on it and on its host, and the types that it has.

use pipeplan_core::Bytes;
use pipeplan_cost::{Cluster, Dtype, Fit};
use pipeplan_diagnostics::words::{list, percent};
use pipeplan_diagnostics::{Missing, Role, Rule, Severity, Topic};
use pipeplan_frameworks::{Reporter, Review};
use pipeplan_job::{Change, Direction, Edit, Finding, Job, Key, Packing, Unmodelled, shell_word};

use crate::{Forecast, Question, Undecided, gib, in_gib, logged, parts};

static OUT_OF_MEMORY: Rule = Rule::new("out-of-memory").about(Topic::GpuMemory);
static MEMORY_MARGIN: Rule = Rule::new("memory-margin").about(Topic::GpuMemory);
static HOST_MEMORY: Rule = Rule::new("host-memory").about(Topic::Hardware);
static GPU_DTYPE: Rule = Rule::new("gpu-dtype").about(Topic::Hardware);

/// Whether less memory on the GPU would answer the finding.
pub fn is_about_memory(finding: &Finding) -> bool {
    finding.topic == Topic::GpuMemory
}

/// Whether the job fits, or why that is open. `None` where no GPU is named, so that nobody asked.
pub fn fits(review: &Review<'_>, forecast: Result<&Forecast, &Missing>) -> Result<Option<bool>, Undecided> {
    let forecast = match forecast {
        _ if logged::ran_out(review).is_some() => return Ok(Some(false)),
        Ok(forecast) => forecast,
        Err(_) if !names_gpu(review) => return Ok(None),
        Err(_) if review.findings.iter().any(|found| is_about_memory(found) && found.is_error()) => {
            return Ok(Some(false));
        }
        Err(missing) => return Err(Undecided::needing(Question::Fits, missing)),
    };
    let fit = forecast.prediction.fit;
    if !logged::ran_here(review) {
        unmodelled_memory(&review.unmodelled, fit <= Fit::Close).map_or(Ok(()), Err)?;
    }
    match fit {
        Fit::TooLarge if logged::ran_within(review, forecast.workload.cluster.gpu.usable_bytes()) => {
            let reason =
                "the predicted peak is above the usable memory, but the logged run trained within it";
            Err(Undecided::new(Question::Fits, reason, None))
        }
        Fit::TooLarge if review.job.engine.may_load_narrow && forecast.workload.may_fit_in_16_bits() => {
            let reason = "it does not fit with fp32 weights, but may if the program loads them in 16 bits";
            let flag = "--master-weights model for fp32, or none for 16 bits";
            Err(Undecided::new(Question::Fits, reason, Some(flag.to_owned())))
        }
        Fit::TooLarge => Ok(Some(false)),
        Fit::Borderline => {
            let reason = "the peak is above the usable memory, but the low end of its range is not";
            Err(Undecided::new(Question::Fits, reason, None))
        }
        // A program has a micro-batch size of its own, and fitting at one sample says nothing about more.
        _ if forecast.assumed.contains(&Key::MicroBatch) && review.docs.has_native() => {
            Err(Undecided::needing(Question::Fits, &Key::MicroBatch.missing()))
        }
        _ => Ok(Some(true)),
    }
}

/// The question that these settings leave open, if they could overturn a prediction that fits or does not.
pub fn unmodelled_memory(settings: &[Unmodelled], fits: bool) -> Option<Undecided> {
    let (direction, verb) = if fits { (Direction::Raises, "raise") } else { (Direction::Lowers, "lower") };
    let doubts = settings.iter().filter(|setting| setting.can_move_memory(direction));
    let names: Vec<&str> = doubts.clone().map(|setting| setting.setting.as_str()).collect();
    let reason = format!("pipeplan does not model {}, which can {verb} the memory", list(&names, "and"));
    let others = doubts.clone().filter(|setting| setting.settled_by.is_none());
    let bare = Vec::from_iter(others.map(|setting| setting.setting.trim_start_matches('-'))).join(",");
    let ignoring =
        format!("{} {} to judge without", Key::IgnoreSettings.flag(), shell_word(&bare.as_str().into()));
    let settling =
        doubts.filter_map(|setting| setting.settled_by).map(|key| format!("{} (0 for none)", key.flag()));
    let flag = list(settling.chain((!bare.is_empty()).then_some(ignoring)), "and");
    (!names.is_empty()).then(|| Undecided::new(Question::Fits, reason, Some(flag)))
}

fn names_gpu(review: &Review<'_>) -> bool {
    [Key::Gpu, Key::GpuMemoryGib].into_iter().any(|key| review.job.field(key).is_mentioned())
}

pub(super) fn check(review: &mut Review<'_>, forecast: &Result<Forecast, Missing>) {
    check_dtype(review);
    logged::check(review);
    let forecast = match forecast {
        Ok(forecast) => forecast,
        // A job that speaks of neither a model nor a GPU is a bare schedule.
        Err(_) if !names_gpu(review) && !review.job.hidden.is_mentioned() => return,
        Err(missing) => return review.skip(&OUT_OF_MEMORY, missing),
    };
    let (fit, fits) = (forecast.prediction.fit, fits(review, Ok(forecast)));
    review.check(&OUT_OF_MEMORY, |report| {
        if fits == Ok(Some(false)) && fit > Fit::Close {
            too_large(report, forecast);
        }
        Ok(())
    });
    if fits != Ok(Some(false)) && (fit == Fit::Borderline || (fit == Fit::Close && fits.is_ok())) {
        review.check(&MEMORY_MARGIN, |report| {
            close(report, forecast);
            Ok(())
        });
    }
    check_host(review, forecast);
}

fn gpu_name(job: &Job, rank: usize) -> String {
    let names = job.gpu.get().unwrap_or_default();
    names.get(rank).or(names.first()).map_or("GPU", String::as_str).to_owned()
}

fn usable_of(forecast: &Forecast, job: &Job) -> String {
    let (gpu, name) = (forecast.fullest_gpu(), gpu_name(job, forecast.prediction.fullest().0.index()));
    format!("{:.1} of the {name}'s {} GiB are usable", in_gib(gpu.usable_bytes().0), gpu.memory_gib)
}

fn too_large(report: &mut Reporter<'_>, forecast: &Forecast) {
    let (gpu, (rank, footprint)) = (forecast.fullest_gpu(), forecast.prediction.fullest());
    let (job, usable) = (report.job, gpu.usable_bytes());
    let finding = report.error(format!(
        "rank {rank} needs {} of memory, {} too much: {}",
        gib(footprint.total()),
        gib(footprint.total() - usable),
        usable_of(forecast, job)
    ));
    let varying = footprint.activations + footprint.logits;
    let is_state = varying < footprint.total().scaled(0.5);
    let culprits = if is_state {
        [Key::Tp, Key::Pp, Key::ZeroStage]
    } else {
        [Key::MicroBatch, Key::Seq, Key::Recompute]
    };
    for origin in culprits.into_iter().filter_map(|key| job.field(key).origin()) {
        finding.at(origin, "");
    }
    finding.note(format!("at its peak it holds {}", parts(&footprint.parts())));
    let follows_samples = [Packing::Longest, Packing::Unpadded].contains(&job.packing_in_use());
    if follows_samples && !job.seq_lengths.is_mentioned() && footprint.total() - varying <= usable {
        let seq = forecast.workload.model.seq;
        finding.note(format!(
            "that is with every sample at the full {seq} tokens; --seq-lengths takes your real lengths"
        ));
    }
    let ranks = &forecast.prediction.ranks;
    if ranks.len() > 1 {
        let over =
            ranks.iter().zip(forecast.usable_bytes()).filter(|(rank, usable)| rank.total() > *usable).count();
        finding.note(match over {
            1 => "the other ranks fit".to_owned(),
            _ => format!("{over} of the {} ranks do not fit", ranks.len()),
        });
    }
}

fn close(report: &mut Reporter<'_>, forecast: &Forecast) {
    let (gpu, (rank, footprint)) = (forecast.fullest_gpu(), forecast.prediction.fullest());
    let usable = gpu.usable_bytes();
    let peak = footprint.total();
    let margin = Bytes(usable.0.abs_diff(peak.0));
    let by = format!("{} ({})", gib(margin), percent(margin.0 as f64 / usable.0 as f64));
    let call = match peak > usable {
        true => format!("may not fit in memory, being over by {by}"),
        false => format!("fits in memory by only {by}"),
    };
    let limit = usable_of(forecast, report.job);
    let finding = report.warning(format!("rank {rank} {call}: it needs {}, and {limit}", gib(peak)));
    finding.note(format!("at its peak it holds {}", parts(&footprint.parts())));
    let [low, high] = forecast.peak_range().map(in_gib);
    finding.note(format!(
        "a close call: four in five real runs of this kind would peak at {low:.1} to {high:.1} GiB"
    ));
}

fn check_host(review: &mut Review<'_>, forecast: &Forecast) {
    let needed = forecast.workload.offloaded_bytes();
    if needed.0 == 0 {
        return;
    }
    review.check(&HOST_MEMORY, |report| {
        let host = report.job.host_memory_gib.need()?;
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
    let Ok(cluster) = Cluster::of(&review.job) else { return };
    // A GPU that has fp8 has bf16 too, so the one with the fewest types decides.
    let types =
        |&rank: &usize| [Dtype::Bf16, Dtype::Fp8].map(|dtype| cluster.of_rank(rank).gpu.supports(dtype));
    let oldest = (0..cluster.by_rank.len()).min_by_key(types).unwrap_or(0);
    let (gpu, name) = (&cluster.of_rank(oldest).gpu, gpu_name(&review.job, oldest));
    // TF32 came with bf16. The Trainer refuses its flag on older GPUs, which ignore the environment's switches.
    if let Ok(tf32) = review.job.tf32.need()
        && tf32.value
        && tf32.origin.role != Role::Env
        && !gpu.supports(Dtype::Bf16)
    {
        let message = format!("the job asks for TF32, which the {name} does not have");
        review
            .report(&GPU_DTYPE, Severity::Error, message)
            .at(&tf32.origin, "")
            .fix([Edit::drop(&tf32.origin)], "");
    }
    let Ok(stated) = review.job.dtype.need() else { return };
    review.check(&GPU_DTYPE, |report| {
        if !gpu.supports(stated.value) {
            let instead = if gpu.supports(Dtype::Bf16) { Dtype::Bf16 } else { Dtype::Fp16 };
            report
                .error(format!("the job trains in {}, which the {name} does not have", stated.value))
                .at(&stated.origin, "")
                .fix([Change::set(Key::Dtype, instead)], "");
        }
        Ok(())
    });
}
