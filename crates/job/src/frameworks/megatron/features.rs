//! Features that exclude or need each other.

use std::ops::Range;

use super::args::Args;
use super::demand::Condition::{self, *};
use super::demand::Demand;
use super::flags::*;
use super::{ARGUMENTS, CONFIG, PARALLEL_CONFIG};
use crate::{Change, Edit, Key, Lookup, Namespace, Preset, Review, Rule, Severity};

rules! {
    VPP_EXCLUSIVE "vpp-exclusive" ARGUMENTS,
        "At most one of the layers per virtual stage, the virtual stages per rank and a layout is given."
        "Each of them fixes the number of chunks. So does --hybrid-layer-pattern, which excludes all three."
        "--num-virtual-stages-per-pipeline-rank 2 fails beside a layout, and runs alone.";
    PP2_OVERLAP "vpp-pp2-needs-overlap" ARGUMENTS,
        "Interleaving on 2 ranks keeps its point-to-point communication overlapped."
        "Both neighbours are then the same rank, and batched sends and receives would be mismatched. \
         Megatron-DeepSpeed always needs 3 ranks."
        "With pp 2 and 2 chunks, --no-overlap-p2p-communication fails; with pp 4 it runs.";
    UNEVEN_VPP_FLAG "uneven-vpp-flag" ARGUMENTS,
        "Uneven ends are interleaved by the number of chunks, not by the layers of a chunk."
        "Their chunks differ in size."
        "With --decoder-last-pipeline-num-layers, give --num-virtual-stages-per-pipeline-rank.";
    UNEVEN_EXCLUSIVE "uneven-exclusive" CONFIG,
        "Uneven ends come without the --account-for-... switches."
        "Both take layers from the same stages."
        "--decoder-first-pipeline-num-layers 7 fails with --account-for-embedding-in-pipeline-split.";
    LAYOUT_EXCLUSIVE "layout-exclusive" CONFIG,
        "A layout or a hybrid pattern comes without uneven ends and the --account-for-... switches."
        "It places every layer itself. A hybrid pattern without segments may have uneven ends."
        "'Ett|tt|tL' fails with --account-for-loss-in-pipeline-split, and runs alone.";
    RECOMPUTE_FULL "recompute-full" CONFIG,
        "Full recomputation has a method and a number of layers."
        "Neither has a default. The number is not compared with a stage's layers, whatever Megatron's message says."
        "--recompute-granularity full runs with --recompute-method uniform --recompute-num-layers 1.";
    SELECTIVE "recompute-selective" CONFIG,
        "Selective recomputation has neither a method nor a number of layers."
        "It applies to every layer. --recompute-activations is its other spelling, and wins over a granularity."
        "--recompute-activations fails with --recompute-method uniform.";
    DISTRIBUTE "distribute-activations" ARGUMENTS,
        "--distribute-saved-activations has tp above 1, full recomputation and no sequence parallelism."
        "It splits each recomputed layer's input over the tensor-parallel group, as sequence parallelism does."
        "It fails with --sequence-parallel, and runs without.";
    TP_OVERLAP_SP "tp-overlap-needs-sp" ARGUMENTS,
        "--tp-comm-overlap has sequence parallelism in effect."
        "Megatron turns sequence parallelism off when tp is 1."
        "With tp 1 it fails even with --sequence-parallel; with tp 2 it runs.";
    GATHER "param-gather-overlap" ARGUMENTS,
        "--overlap-param-gather has --overlap-grad-reduce and a sharded optimizer."
        "Only the distributed optimizer, Megatron FSDP and dist_muon gather parameters."
        "It runs with --use-distributed-optimizer --overlap-grad-reduce.";
    OPTIMIZER_STEP "optimizer-step-overlap" ARGUMENTS,
        "Gathering parameters during the optimizer step has interleaving, and the torch checkpoint format."
        "It gathers the first chunk while the others are updated. It also needs --overlap-param-gather and \
         the distributed optimizer."
        "It fails with one chunk and runs with two.";
    WARMUP_FLUSH "warmup-flush-overlap" PARALLEL_CONFIG,
        "--overlap-p2p-communication-warmup-flush has overlapped communication in effect."
        "Megatron turns the overlap off without interleaving."
        "It fails with one chunk and runs with two.";
    EP_OVERLAP_NEEDS "ep-overlap" CONFIG,
        "Overlapping expert communication has ep above 1, interleaving in a pipeline, 16 bits and no full recomputation."
        "It pairs one micro-batch's forward with another's backward. It also needs the alltoall or flex dispatcher, \
         and no overlap of the shared experts."
        "With pp 4 it fails with one chunk and runs with two.";
    FSDP2 "fsdp2-limits" ARGUMENTS,
        "PyTorch's FSDP2 has no pipeline and no expert parallelism."
        "It also needs untied embeddings and --no-gradient-accumulation-fusion, and excludes the distributed \
         optimizer and fp16."
        "--use-torch-fsdp2 fails with pp 2.";
    OFFLOAD_PP "offload-no-pp" CONFIG,
        "Offloading activations has no pipeline, no recomputation, and fewer layers than the model."
        "Megatron supports none of these together."
        "--cpu-offloading-num-layers 4 fails with pp 2 and runs with pp 1.";
    DEFER_PP "defer-wgrad-needs-pp" PARALLEL_CONFIG,
        "Deferring the embedding's weight gradient has a pipeline, and fused gradient accumulation."
        "The work is moved into the pipeline's flush."
        "--defer-embedding-wgrad-compute fails with pp 1 and runs with pp 2.";
    HYBRID_CP_PP "hybrid-cp-no-pp" ARGUMENTS,
        "Hybrid context parallelism has no pipeline."
        "It also needs --calculate-per-token-loss, and excludes Megatron FSDP."
        "--hybrid-context-parallel fails with pp 2.";
    CONFLICT "megatron-flag-conflict" ARGUMENTS,
        "Flags that exclude each other are not given together."
        "These are: --fp16 and --bf16; --train-iters and --train-samples; latent and grouped-query attention; \
         hyper-connections and a pipeline; the torch_dcp checkpoint format and tp or pp. Expert parallelism \
         excludes fp16 before 0.16, and context parallelism in 0.7. 0.19 and 0.20 refuse to fuse the loss \
         with --cross-entropy-fusion-impl te."
        "--fp16 --bf16 fails.";
    CONNECTIONS "cuda-max-connections" ARGUMENTS,
        "With tp or cp above 1, CUDA_DEVICE_MAX_CONNECTIONS is 1; with FSDP it is not."
        "Kernels have to start in the order of their calls. Blackwell GPUs, FSDP and overlapped expert communication \
         are exempt. A script that leaves the variable alone gets a note, since the cluster may set it."
        "With tp 8 on H100s, `export CUDA_DEVICE_MAX_CONNECTIONS=8` fails and 1 runs.";
}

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
    if let (Ok(Some(offloaded)), Ok(layers)) =
        (args.given::<u64>(OFFLOAD_LAYERS), review.facts.need::<u64>(Key::Layers))
        && offloaded.value >= layers.value
    {
        let finding =
            review.report(&OFFLOAD_PP, Severity::Error, format!("{offloaded} is not below {layers}"));
        finding
            .at(&offloaded.origin, "")
            .at(&layers.origin, "")
            .fix([OFFLOAD_LAYERS.set(layers.value - 1)], "");
    }
    if !args.fork && review.job.document(Namespace::Env).is_some() {
        check_connections(review, args);
    }
}

fn check_two_ranks(review: &mut Review<'_>, args: &Args) {
    // Before 0.8, the limits of the schedule refuse two ranks.
    if review.facts.get(Key::Chunks) <= Some(1_u64) || (args.release < 8 && !args.fork) {
        return;
    }
    review.check(&PP2_OVERLAP, |report| {
        let (pp, off) = (report.facts.need::<u64>(Key::Pp)?, args.any(&[NO_P2P_OVERLAP])?);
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
    let preset = review.facts.get::<String>(Key::Gpu).and_then(|name| Preset::gpu(&name).ok());
    let generation =
        review.facts.get::<String>(Key::GpuGeneration).or(preset.and_then(|gpu| gpu.get(Key::GpuGeneration)));
    let mut degrees = [Key::Tp, Key::Cp].into_iter().filter_map(|key| review.facts.need::<u64>(key).ok());
    let split =
        degrees.find(|degree| degree.value > 1).filter(|_| generation.as_deref() != Some("blackwell"));
    match (review.read::<crate::Value>(Namespace::Env, NAME), split) {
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
            review
                .report(&CONNECTIONS, Severity::Note, message)
                .fix([Edit::set(Namespace::Env, NAME, 1_u64)], "");
        }
        _ => {}
    }
}
