//! Features that exclude or need each other.

use std::ops::Range;

use pipeplan_diagnostics::{Role, Rule, Severity, Value};
use pipeplan_job::{Change, Edit, Generation, Key, Lookup, Preset};

use super::args::Args;
use super::demand::Condition::{self, *};
use super::demand::Demand;
use super::flags::*;
use crate::Review;

pub(super) static VPP_EXCLUSIVE: Rule = Rule::new("vpp-exclusive");
pub(super) static PP2_OVERLAP: Rule = Rule::new("vpp-pp2-needs-overlap");
pub(super) static UNEVEN_VPP_FLAG: Rule = Rule::new("uneven-vpp-flag");
pub(super) static UNEVEN_EXCLUSIVE: Rule = Rule::new("uneven-exclusive");
pub(super) static LAYOUT_EXCLUSIVE: Rule = Rule::new("layout-exclusive");
pub(super) static RECOMPUTE_FULL: Rule = Rule::new("recompute-full");
pub(super) static SELECTIVE: Rule = Rule::new("recompute-selective");
pub(super) static DISTRIBUTE: Rule = Rule::new("distribute-activations");
pub(super) static TP_OVERLAP_SP: Rule = Rule::new("tp-overlap-needs-sp");
pub(super) static GATHER: Rule = Rule::new("param-gather-overlap");
pub(super) static OPTIMIZER_STEP: Rule = Rule::new("optimizer-step-overlap");
pub(super) static WARMUP_FLUSH: Rule = Rule::new("warmup-flush-overlap");
pub(super) static EP_OVERLAP_NEEDS: Rule = Rule::new("ep-overlap");
pub(super) static FSDP2: Rule = Rule::new("fsdp2-limits");
pub(super) static OFFLOAD_PP: Rule = Rule::new("offload-no-pp");
pub(super) static DEFER_PP: Rule = Rule::new("defer-wgrad-needs-pp");
pub(super) static HYBRID_CP_PP: Rule = Rule::new("hybrid-cp-no-pp");
pub(super) static CONFLICT: Rule = Rule::new("megatron-flag-conflict");
pub(super) static CONNECTIONS: Rule = Rule::new("cuda-max-connections");

const fn demand(rule: &'static Rule, when: &'static [Condition], needs: &'static [Condition]) -> Demand {
    Demand { rule, when, needs, releases: 0..u32::MAX }
}

/// The series that refuse Transformer Engine's loss as unstable.
const NO_ENGINE_LOSS: Range<u32> = 19..21;

const NO_SLOTS: &[Condition] = &[Off(EMBEDDING_SLOT), Off(LOSS_SLOT)];
const SHARDED: Condition =
    Either(&Any(&[DISTRIBUTED_OPTIMIZER, MEGATRON_FSDP, CUSTOM_FSDP]), &Is(OPTIMIZER, &["dist_muon"]));

static DEMANDS: &[Demand] = &[
    demand(&VPP_EXCLUSIVE, &[On(LAYOUT)], &[Off(CHUNKS), Off(CHUNK_LAYERS)]),
    demand(&VPP_EXCLUSIVE, &[On(CHUNKS)], &[Off(CHUNK_LAYERS)]),
    demand(&VPP_EXCLUSIVE, &[On(HYBRID_PATTERN)], &[Off(CHUNKS), Off(CHUNK_LAYERS), Off(LAYOUT)]),
    demand(&UNEVEN_EXCLUSIVE, &[On(FIRST)], NO_SLOTS),
    demand(&UNEVEN_EXCLUSIVE, &[On(LAST), Off(FIRST)], NO_SLOTS),
    demand(&LAYOUT_EXCLUSIVE, &[On(LAYOUT)], &[Off(FIRST), Off(LAST), Off(EMBEDDING_SLOT), Off(LOSS_SLOT)]),
    demand(&LAYOUT_EXCLUSIVE, &[On(HYBRID_PATTERN)], NO_SLOTS),
    Demand {
        releases: 11..u32::MAX,
        ..demand(&UNEVEN_VPP_FLAG, &[On(CHUNK_LAYERS)], &[Off(FIRST), Off(LAST)])
    },
    demand(
        &RECOMPUTE_FULL,
        &[Is(RECOMPUTE, &["full"]), Off(RECOMPUTE_SELECTIVE)],
        &[Given(RECOMPUTE_METHOD, "uniform"), Given(RECOMPUTE_LAYERS, "1")],
    ),
    demand(&SELECTIVE, &[Recompute("selective")], &[Off(RECOMPUTE_METHOD), Off(RECOMPUTE_LAYERS)]),
    demand(
        &DISTRIBUTE,
        &[On(DISTRIBUTE_ACTIVATIONS)],
        &[Several(Key::Tp), Recompute("full"), Off(SEQUENCE_PARALLEL)],
    ),
    demand(&TP_OVERLAP_SP, &[On(TP_OVERLAP)], &[On(SEQUENCE_PARALLEL), Several(Key::Tp)]),
    demand(&GATHER, &[On(GATHER_OVERLAP)], &[SHARDED, On(GRAD_OVERLAP)]),
    demand(
        &OPTIMIZER_STEP,
        &[On(STEP_OVERLAP)],
        &[
            Several(Key::Chunks),
            On(DISTRIBUTED_OPTIMIZER),
            On(GATHER_OVERLAP),
            Is(CHECKPOINT_FORMAT, &["torch"]),
        ],
    ),
    demand(&WARMUP_FLUSH, &[On(FLUSH_OVERLAP)], &[Several(Key::Chunks), Off(NO_P2P_OVERLAP)]),
    demand(
        &EP_OVERLAP_NEEDS,
        &[On(EP_OVERLAP)],
        &[
            Several(Key::Ep),
            Either(&Several(Key::Chunks), &One(Key::Pp)),
            NoRecompute("full"),
            Any(&[BF16, FP16]),
            Is(DISPATCHER, &["alltoall", "flex"]),
            Off(SHARED_EXPERT_OVERLAP),
        ],
    ),
    demand(
        &FSDP2,
        &[On(TORCH_FSDP)],
        &[One(Key::Pp), One(Key::Ep), Off(DISTRIBUTED_OPTIMIZER), On(NO_GRAD_FUSION), On(UNTIED), Off(FP16)],
    ),
    demand(&OFFLOAD_PP, &[Positive(OFFLOAD_LAYERS)], &[One(Key::Pp), Recompute("none")]),
    demand(&DEFER_PP, &[On(DEFER_WGRAD)], &[Several(Key::Pp), Off(NO_GRAD_FUSION)]),
    demand(&HYBRID_CP_PP, &[On(HYBRID_CP)], &[One(Key::Pp), On(PER_TOKEN_LOSS), Off(MEGATRON_FSDP)]),
    demand(&CONFLICT, &[On(FP16)], &[Off(BF16)]),
    demand(&CONFLICT, &[Positive(TRAIN_ITERS), Off(SKIP_TRAIN)], &[Off(TRAIN_SAMPLES)]),
    demand(&CONFLICT, &[On(MLA)], &[Off(GQA)]),
    demand(&CONFLICT, &[On(HYPER_CONNECTIONS)], &[One(Key::Pp)]),
    demand(
        &CONFLICT,
        &[Is(CHECKPOINT_FORMAT, &["torch_dcp"])],
        &[One(Key::Tp), One(Key::Pp), On(TORCH_FSDP)],
    ),
    Demand { releases: NO_ENGINE_LOSS, ..demand(&CONFLICT, &[Is(LOSS_IMPL, &["te"])], &[Off(FUSED_LOSS)]) },
    Demand { releases: 4..16, ..demand(&CONFLICT, &[On(FP16)], &[One(Key::Ep)]) },
    Demand { releases: 7..8, ..demand(&CONFLICT, &[Several(Key::Ep)], &[One(Key::Cp)]) },
];

pub(super) fn check(review: &mut Review<'_>, args: &Args) {
    // The fork gives the number of recomputed layers a default, and does not compare it with the granularity.
    let applies =
        |demand: &&Demand| !args.fork || ![RECOMPUTE_FULL.id, SELECTIVE.id].contains(&demand.rule.id);
    for demand in DEMANDS.iter().filter(applies) {
        demand.check(review, args);
    }
    if args
        .given::<String>(HYBRID_PATTERN)
        .is_ok_and(|pattern| pattern.is_some_and(|text| text.value.contains('|')))
    {
        demand(&LAYOUT_EXCLUSIVE, &[On(HYBRID_PATTERN)], &[Off(FIRST), Off(LAST)]).check(review, args);
    }
    check_two_ranks(review, args);
    if let (Ok(Some(offloaded)), Ok(layers)) = (args.given::<u64>(OFFLOAD_LAYERS), review.job.layers.need())
        && offloaded.value >= layers.value
    {
        let finding =
            review.report(&OFFLOAD_PP, Severity::Error, format!("{offloaded} is not below {layers}"));
        finding
            .at(&offloaded.origin, "")
            .at(&layers.origin, "")
            .fix([OFFLOAD_LAYERS.set(layers.value - 1)], "");
    }
    if !args.fork && review.docs.document(Role::Env).is_some() {
        check_connections(review, args);
    }
}

fn check_two_ranks(review: &mut Review<'_>, args: &Args) {
    // Before 0.8, the limits of the schedule refuse two ranks.
    if review.job.chunks.get() <= Some(1_u64) || (args.release < 8 && !args.fork) {
        return;
    }
    review.check(&PP2_OVERLAP, |report| {
        let (pp, off) = (report.job.pp.need()?, args.any(&[NO_P2P_OVERLAP])?);
        if pp.value == 2 && (off.value || args.fork) {
            let cause = if args.fork {
                "in Megatron-DeepSpeed".into()
            } else {
                format!("with {}", NO_P2P_OVERLAP.name)
            };
            report
                .error(format!("interleaving {cause} needs at least 3 pipeline ranks, but the job has {pp}"))
                .at(&off.origin, "")
                .at(&pp.origin, "")
                .fix([NO_P2P_OVERLAP.remove()], "")
                .fix([Change::set(Key::Chunks, 1_u64)], "");
        }
        Ok(())
    });
}

fn check_connections(review: &mut Review<'_>, args: &Args) {
    const NAME: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    let (Ok(fsdp), Ok(false)) = (args.any(&[TORCH_FSDP, MEGATRON_FSDP, CUSTOM_FSDP]), args.has(EP_OVERLAP))
    else {
        return;
    };
    let preset = review.job.gpu.get().and_then(|name| Preset::gpu(&name).ok());
    let generation = review.job.gpu_generation.get().or(preset.and_then(|gpu| gpu.get(Key::GpuGeneration)));
    let mut degrees = [Key::Tp, Key::Cp].into_iter().filter_map(|key| review.job.count(key).need().ok());
    let split = degrees.find(|degree| degree.value > 1).filter(|_| generation != Some(Generation::Blackwell));
    match (review.read::<Value>(Role::Env, NAME), split) {
        (Lookup::Found(set), _) if fsdp.value && set.value.to_string() == "1" => {
            let message = format!("{} cannot go with {NAME}=1", fsdp.origin.key);
            let finding = review.report(&CONNECTIONS, Severity::Error, message);
            finding.at(&set.origin, "").at(&fsdp.origin, "").fix([Edit::drop(&set.origin)], "");
        }
        (Lookup::Found(set), Some(degree)) if !fsdp.value && set.value.to_string() != "1" => {
            let severity = if generation.is_some() { Severity::Error } else { Severity::Warning };
            let message = format!("before Blackwell, {degree} needs {NAME}=1, not {}", set.value);
            let finding = review.report(&CONNECTIONS, severity, message);
            finding.at(&set.origin, "").at(&degree.origin, "").fix([Edit::at(&set.origin, 1_u64)], "");
        }
        (Lookup::Absent(_), Some(degree)) if !fsdp.value => {
            let message =
                format!("before Blackwell, {degree} needs {NAME}=1, which the script does not export");
            review.report(&CONNECTIONS, Severity::Note, message).fix([Edit::set(Role::Env, NAME, 1_u64)], "");
        }
        _ => {}
    }
}
