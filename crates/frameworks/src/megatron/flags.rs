//! The flags that the rules read: their types, their releases, and the settings of pipeplan's that they stand for.

use std::ops::Range;

use pipeplan_job::Key;

/// How `argparse` takes a flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Switch,
    /// An integer that no release runs with below 1.
    Count,
    Integer,
    Integers,
    Word,
    Words,
    Choice(&'static [&'static str]),
}

pub(super) struct Flag {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) own: Option<Key>,
    /// The series of Megatron Core that have it: 13 for 0.13.
    pub(super) releases: Range<u32>,
    /// Whether only Megatron-DeepSpeed has it.
    pub(super) fork: bool,
}

impl Flag {
    const fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, own: None, releases: 0..u32::MAX, fork: false }
    }

    const fn own(self, key: Key) -> Self {
        Self { own: Some(key), ..self }
    }

    const fn since(self, release: u32) -> Self {
        Self { releases: release..self.releases.end, ..self }
    }

    const fn until(self, release: u32) -> Self {
        Self { releases: self.releases.start..release, ..self }
    }

    const fn fork(self) -> Self {
        Self { fork: true, ..self }
    }
}

macro_rules! flags {
    ($($flag:ident $name:literal $kind:expr $(, $method:ident($($value:expr)?))*;)*) => {
        $(pub(super) const $flag: &Flag = {
            use Kind::*;
            &Flag::new($name, $kind)$(.$method($($value)?))*
        };)*

        pub(super) const ALL: &[&Flag] = &[$($flag),*];
    };
}

flags! {
    TP "--tensor-model-parallel-size" Count, own(Key::Tp);
    PP "--pipeline-model-parallel-size" Count, own(Key::Pp);
    CP "--context-parallel-size" Count, own(Key::Cp);
    EP "--expert-model-parallel-size" Count, own(Key::Ep);
    ETP "--expert-tensor-parallel-size" Count, own(Key::ExpertTp), since(10);
    WEIGHT_SHARDS "--tensor-parallel-num-weight-shards" Integer, since(19);
    EXPERT_WEIGHT_SHARDS "--expert-tensor-parallel-num-weight-shards" Integer, since(19);
    TP_PP_DP "--use-tp-pp-dp-mapping" Switch;
    OPTIMIZER_INSTANCES "--num-distributed-optimizer-instances" Count;
    SPLIT_RANK "--pipeline-model-parallel-split-rank" Integer, until(14);
    ENCODER_PP "--encoder-pipeline-model-parallel-size" Integer, since(9), until(14);
    ENCODER_TP "--encoder-tensor-model-parallel-size" Integer, since(9), until(14);

    MICRO_BATCH "--micro-batch-size" Integer, own(Key::MicroBatch);
    GLOBAL_BATCH "--global-batch-size" Integer, own(Key::GlobalBatch);
    DECREASE_BATCH "--decrease-batch-size-if-needed" Switch, since(9);
    EVAL_MICRO_BATCH "--eval-micro-batch-size" Count, since(18);
    EVAL_GLOBAL_BATCH "--eval-global-batch-size" Count, since(18);
    EVAL_ITERS "--eval-iters" Integer;
    STEP_SCHEDULE "--step-batch-size-schedule" Word, since(18);
    RAMPUP "--rampup-batch-size" Integers;
    TRAIN_ITERS "--train-iters" Integer;
    TRAIN_SAMPLES "--train-samples" Integer;
    SKIP_TRAIN "--skip-train" Switch;

    LAYERS "--num-layers" Count, own(Key::Layers);
    ENCODER_LAYERS "--encoder-num-layers" Count;
    DECODER_LAYERS "--decoder-num-layers" Count;
    CHUNK_LAYERS "--num-layers-per-virtual-pipeline-stage" Count;
    CHUNKS "--num-virtual-stages-per-pipeline-rank" Count, since(11);
    GROUP_SIZE "--microbatch-group-size-per-virtual-pipeline-stage" Count, own(Key::GroupSize), since(10);
    FIRST "--decoder-first-pipeline-num-layers" Integer, since(9);
    LAST "--decoder-last-pipeline-num-layers" Integer, since(9);
    EMBEDDING_SLOT "--account-for-embedding-in-pipeline-split" Switch, own(Key::EmbeddingSlots), since(11);
    LOSS_SLOT "--account-for-loss-in-pipeline-split" Switch, own(Key::EmbeddingSlots), since(11);
    STANDALONE_EMBEDDING "--standalone-embedding-stage" Switch, until(11);
    LAYOUT "--pipeline-model-parallel-layout" Word, since(13);
    MTP_LAYERS "--mtp-num-layers" Integer;
    HYBRID_PATTERN "--hybrid-layer-pattern" Word, since(17);
    HYBRID_OVERRIDE "--hybrid-override-pattern" Word;
    NO_P2P_OVERLAP "--no-overlap-p2p-communication" Switch;

    HIDDEN "--hidden-size" Count, own(Key::Hidden);
    FFN "--ffn-hidden-size" Count, own(Key::Ffn);
    HEADS "--num-attention-heads" Count, own(Key::Heads);
    HEAD_DIM "--kv-channels" Count, own(Key::HeadDim);
    GQA "--group-query-attention" Switch;
    QUERY_GROUPS "--num-query-groups" Count;
    SEQ "--seq-length" Count, own(Key::Seq);
    ENCODER_SEQ "--encoder-seq-length" Count;
    DECODER_SEQ "--decoder-seq-length" Count, own(Key::DecoderSeq);
    MAX_POSITIONS "--max-position-embeddings" Count;
    POSITION_TYPE "--position-embedding-type" Word;
    ROTARY "--use-rotary-position-embeddings" Switch;
    NO_POSITIONS "--no-position-embedding" Switch;
    VOCAB "--vocab-size" Integer;
    PADDED_VOCAB "--padded-vocab-size" Count;
    TOKENIZER "--tokenizer-type" Word;
    VOCAB_FILE "--vocab-file" Words;
    SWIGLU "--swiglu" Switch;
    QUICK_GEGLU "--quick-geglu" Switch;
    UNTIED "--untie-embeddings-and-output-weights" Switch;
    NO_BIAS "--disable-bias-linear" Switch;
    QKV_BIAS "--add-qkv-bias" Switch;
    QK_NORM "--qk-layernorm" Switch;
    ATTENTION_DROPOUT "--attention-dropout" Word;
    HIDDEN_DROPOUT "--hidden-dropout" Word;
    MLA "--multi-latent-attention" Switch;
    KV_LORA_RANK "--kv-lora-rank" Count;
    Q_LORA_RANK "--q-lora-rank" Count;
    QK_HEAD_DIM "--qk-head-dim" Count;
    ROPE_HEAD_DIM "--qk-pos-emb-head-dim" Integer;
    V_HEAD_DIM "--v-head-dim" Count;
    ATTENTION_VARIANT "--experimental-attention-variant" Word;
    LINEAR_KEY_HEADS "--linear-num-key-heads" Count;
    LINEAR_VALUE_HEADS "--linear-num-value-heads" Count;
    HYPER_CONNECTIONS "--enable-mhc-connections" Switch;

    EXPERTS "--num-experts" Integers, own(Key::Experts);
    TOPK "--moe-router-topk" Count, own(Key::Topk);
    EXPERT_FFN "--moe-ffn-hidden-size" Count, own(Key::ExpertFfn);
    SHARED_EXPERT_FFN "--moe-shared-expert-intermediate-size" Integer, own(Key::SharedExpertFfn);
    MOE_LAYERS "--moe-layer-freq" Word;
    ROUTER_GROUPS "--moe-router-num-groups" Integer;
    ROUTER_GROUP_TOPK "--moe-router-group-topk" Integer;
    DISPATCHER "--moe-token-dispatcher-type" Word;
    EP_OVERLAP "--overlap-moe-expert-parallel-comm" Switch;
    SHARED_EXPERT_OVERLAP "--moe-shared-expert-overlap" Switch;

    SEQUENCE_PARALLEL "--sequence-parallel" Switch, own(Key::SequenceParallel);
    CP_SIZES "--hierarchical-context-parallel-sizes" Integers;
    CP_COMM "--cp-comm-type" Words;
    HYBRID_CP "--hybrid-context-parallel" Switch;
    PER_TOKEN_LOSS "--calculate-per-token-loss" Switch;
    RECOMPUTE "--recompute-granularity" Choice(&["full", "selective"]);
    RECOMPUTE_SELECTIVE "--recompute-activations" Switch;
    RECOMPUTE_METHOD "--recompute-method" Choice(&["uniform", "block"]);
    RECOMPUTE_LAYERS "--recompute-num-layers" Integer;
    DISTRIBUTE_ACTIVATIONS "--distribute-saved-activations" Switch;
    CHECKPOINT_ACTIVATIONS "--checkpoint-activations" Switch;
    CHECKPOINT_METHOD "--activations-checkpoint-method" Word, until(1);
    CHECKPOINT_COUNT "--activations-checkpoint-num-layers" Integer, until(1);
    OFFLOAD_LAYERS "--cpu-offloading-num-layers" Integer;

    FP16 "--fp16" Switch;
    BF16 "--bf16" Switch;
    FP8 "--fp8-format" Word;
    FP8_PARAMS "--fp8-param-gather" Switch;
    BF16_GRADIENTS "--grad-reduce-in-bf16" Switch;
    BF16_ENDS "--first-last-layers-bf16" Switch;
    BF16_FIRST "--num-layers-at-start-in-bf16" Integer;
    BF16_LAST "--num-layers-at-end-in-bf16" Integer;
    FLASH "--use-flash-attn" Switch;
    ATTENTION_BACKEND "--attention-backend" Word;
    TRANSFORMER_IMPL "--transformer-impl" Word;
    FUSED_LOSS "--cross-entropy-loss-fusion" Switch;
    LOSS_IMPL "--cross-entropy-fusion-impl" Word, since(12);
    OPTIMIZER "--optimizer" Word;
    DISTRIBUTED_OPTIMIZER "--use-distributed-optimizer" Switch;
    OFFLOAD_OPTIMIZER "--optimizer-cpu-offload" Switch;
    OFFLOAD_FRACTION "--optimizer-offload-fraction" Word, own(Key::OffloadFraction);
    TORCH_FSDP "--use-torch-fsdp2" Switch;
    MEGATRON_FSDP "--use-megatron-fsdp" Switch;
    CUSTOM_FSDP "--use-custom-fsdp" Switch;
    SHARDING "--data-parallel-sharding-strategy" Word;
    NO_GRAD_FUSION "--no-gradient-accumulation-fusion" Switch;
    TP_OVERLAP "--tp-comm-overlap" Switch;
    GRAD_OVERLAP "--overlap-grad-reduce" Switch;
    GATHER_OVERLAP "--overlap-param-gather" Switch;
    STEP_OVERLAP "--overlap-param-gather-with-optimizer-step" Switch;
    FLUSH_OVERLAP "--overlap-p2p-communication-warmup-flush" Switch;
    DEFER_WGRAD "--defer-embedding-wgrad-compute" Switch;
    CHECKPOINT_FORMAT "--ckpt-format" Word;
    CHECKPOINT_ARGS "--use-checkpoint-args" Switch;
    LOAD "--load" Words;
    YAML "--yaml-cfg" Word;

    DEEPSPEED "--deepspeed" Switch, fork();
    NO_PIPELINE "--no-pipeline-parallel" Switch, fork();
    ZERO_STAGE "--zero-stage" Integer, fork();
    PARTITION_METHOD "--pp-partition-method" Word, fork();
    ULYSSES "--ds-sequence-parallel-size" Count, fork();
    FORK_EP "--moe-expert-parallel-size" Count, fork();
    FORK_TOPK "--topk" Count;
    EXPERT_INTERVAL "--expert-interval" Count, fork();
    KV_HEADS "--num-key-value-heads" Count;
    FORK_VOCAB "--pad-vocab-size-to" Count, fork();
    GLU "--glu-activation" Word, fork();
    CHECKPOINT_LAYERS "--checkpoint-num-layers" Integer, fork();
    FLASH_V1 "--use-flash-attn-v1" Switch, fork();
    FLASH_V2 "--use-flash-attn-v2" Switch, fork();
    FLASH_TRITON "--use-flash-attn-triton" Switch, fork();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::megatron::OPTIONS;

    /// The flags that only the rules read, and that move time or memory all the same.
    #[rustfmt::skip]
    const ONLY_CHECKED: &[&Flag] = &[
        WEIGHT_SHARDS, EXPERT_WEIGHT_SHARDS, OPTIMIZER_INSTANCES, SPLIT_RANK, ENCODER_PP, ENCODER_TP, SKIP_TRAIN,
        MTP_LAYERS, HYBRID_PATTERN, HYBRID_OVERRIDE, NO_P2P_OVERLAP, ATTENTION_VARIANT, HYPER_CONNECTIONS, DISPATCHER,
        SHARED_EXPERT_OVERLAP, CP_COMM, HYBRID_CP, DISTRIBUTE_ACTIVATIONS, OFFLOAD_LAYERS, BF16_ENDS, BF16_FIRST,
        BF16_LAST, OPTIMIZER, NO_GRAD_FUSION, GATHER_OVERLAP, STEP_OVERLAP, FLUSH_OVERLAP, DEFER_WGRAD,
    ];

    #[test]
    fn the_option_table_agrees_with_the_flags_that_are_read() {
        for flag in ALL {
            let row = OPTIONS.rows().find(|(name, _)| *name == flag.name);
            let (_, effect) = row.unwrap_or_else(|| panic!("the table lacks {}", flag.name));
            let is_left_out =
                !effect.contains("modelled") && (effect.contains("time") || effect.contains("memory"));
            assert_eq!(is_left_out, ONLY_CHECKED.iter().any(|only| only.name == flag.name), "{}", flag.name);
        }
        // A reader follows --deepspeed_config.
        for (name, _) in
            OPTIONS.rows().filter(|&(name, effect)| effect == "modelled" && name != "--deepspeed_config")
        {
            assert!(ALL.iter().any(|flag| flag.name == name), "nothing reads {name}");
        }
    }
}
