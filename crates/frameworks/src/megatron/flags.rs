//! The flags that code reads or writes, each with the setting of pipeplan's that it stands for.

use pipeplan_diagnostics::{Role, Value};
use pipeplan_job::{Edit, Key};

use super::options;

pub(super) struct Flag {
    pub(super) name: &'static str,
    pub(super) own: Option<Key>,
}

impl Flag {
    /// Whether a series of Megatron Core has it.
    pub(super) fn is_in(&self, series: u32) -> bool {
        options::find(self.name, series, false).is_some()
    }

    pub(super) fn set(&self, value: impl Into<Value>) -> Edit {
        Edit::set(Role::Args, self.name, value)
    }

    pub(super) fn remove(&self) -> Edit {
        Edit::remove(Role::Args, self.name)
    }
}

macro_rules! flags {
    ($($flag:ident $name:literal $($key:ident)?;)*) => {
        $(pub(super) const $flag: &Flag = &Flag { name: $name, own: flags!(own $($key)?) };)*

        pub(super) const ALL: &[&Flag] = &[$($flag),*];
    };
    (own) => { None };
    (own $key:ident) => { Some(Key::$key) };
}

flags! {
    TP "--tensor-model-parallel-size" Tp;
    PP "--pipeline-model-parallel-size" Pp;
    CP "--context-parallel-size" Cp;
    EP "--expert-model-parallel-size" Ep;
    ETP "--expert-tensor-parallel-size" ExpertTp;
    WEIGHT_SHARDS "--tensor-parallel-num-weight-shards";
    EXPERT_WEIGHT_SHARDS "--expert-tensor-parallel-num-weight-shards";
    TP_PP_DP "--use-tp-pp-dp-mapping";
    SPLIT_RANK "--pipeline-model-parallel-split-rank";
    ENCODER_PP "--encoder-pipeline-model-parallel-size";
    ENCODER_TP "--encoder-tensor-model-parallel-size";

    MICRO_BATCH "--micro-batch-size" MicroBatch;
    GLOBAL_BATCH "--global-batch-size" GlobalBatch;
    DECREASE_BATCH "--decrease-batch-size-if-needed";
    EVAL_MICRO_BATCH "--eval-micro-batch-size";
    EVAL_GLOBAL_BATCH "--eval-global-batch-size";
    EVAL_ITERS "--eval-iters";
    STEP_SCHEDULE "--step-batch-size-schedule";
    RAMPUP "--rampup-batch-size";
    TRAIN_ITERS "--train-iters";
    TRAIN_SAMPLES "--train-samples";
    LR "--lr";
    SKIP_TRAIN "--skip-train";

    LAYERS "--num-layers" Layers;
    ENCODER_LAYERS "--encoder-num-layers";
    DECODER_LAYERS "--decoder-num-layers";
    CHUNK_LAYERS "--num-layers-per-virtual-pipeline-stage";
    CHUNKS "--num-virtual-stages-per-pipeline-rank";
    GROUP_SIZE "--microbatch-group-size-per-virtual-pipeline-stage" GroupSize;
    FIRST "--decoder-first-pipeline-num-layers";
    LAST "--decoder-last-pipeline-num-layers";
    EMBEDDING_SLOT "--account-for-embedding-in-pipeline-split" EmbeddingSlots;
    LOSS_SLOT "--account-for-loss-in-pipeline-split" EmbeddingSlots;
    STANDALONE_EMBEDDING "--standalone-embedding-stage";
    LAYOUT "--pipeline-model-parallel-layout";
    MTP_LAYERS "--mtp-num-layers";
    HYBRID_PATTERN "--hybrid-layer-pattern";
    HYBRID_OVERRIDE "--hybrid-override-pattern";

    HIDDEN "--hidden-size" Hidden;
    FFN "--ffn-hidden-size" Ffn;
    HEADS "--num-attention-heads" Heads;
    HEAD_DIM "--kv-channels" HeadDim;
    GQA "--group-query-attention";
    QUERY_GROUPS "--num-query-groups";
    SEQ "--seq-length" Seq;
    ENCODER_SEQ "--encoder-seq-length";
    DECODER_SEQ "--decoder-seq-length" DecoderSeq;
    MAX_POSITIONS "--max-position-embeddings";
    POSITION_TYPE "--position-embedding-type";
    ROTARY "--use-rotary-position-embeddings";
    NO_POSITIONS "--no-position-embedding";
    VOCAB "--vocab-size";
    PADDED_VOCAB "--padded-vocab-size";
    TOKENIZER "--tokenizer-type";
    VOCAB_FILE "--vocab-file";
    SWIGLU "--swiglu";
    QUICK_GEGLU "--quick-geglu";
    UNTIED "--untie-embeddings-and-output-weights";
    NO_BIAS "--disable-bias-linear";
    QKV_BIAS "--add-qkv-bias";
    QK_NORM "--qk-layernorm";
    ATTENTION_DROPOUT "--attention-dropout";
    HIDDEN_DROPOUT "--hidden-dropout";
    MLA "--multi-latent-attention";
    KV_LORA_RANK "--kv-lora-rank";
    Q_LORA_RANK "--q-lora-rank";
    QK_HEAD_DIM "--qk-head-dim";
    ROPE_HEAD_DIM "--qk-pos-emb-head-dim";
    V_HEAD_DIM "--v-head-dim";

    EXPERTS "--num-experts" Experts;
    TOPK "--moe-router-topk" Topk;
    EXPERT_FFN "--moe-ffn-hidden-size" ExpertFfn;
    SHARED_EXPERT_FFN "--moe-shared-expert-intermediate-size" SharedExpertFfn;
    MOE_LAYERS "--moe-layer-freq";
    DISPATCHER "--moe-token-dispatcher-type";
    EP_OVERLAP "--overlap-moe-expert-parallel-comm";

    SEQUENCE_PARALLEL "--sequence-parallel" SequenceParallel;
    RECOMPUTE "--recompute-granularity";
    RECOMPUTE_SELECTIVE "--recompute-activations";
    RECOMPUTE_METHOD "--recompute-method";
    RECOMPUTE_LAYERS "--recompute-num-layers";
    CHECKPOINT_ACTIVATIONS "--checkpoint-activations";
    CHECKPOINT_METHOD "--activations-checkpoint-method";
    CHECKPOINT_COUNT "--activations-checkpoint-num-layers";

    FP16 "--fp16";
    BF16 "--bf16";
    FP8 "--fp8-format";
    FP8_PARAMS "--fp8-param-gather";
    FP32_GRADIENTS "--accumulate-allreduce-grads-in-fp32";
    BF16_GRADIENTS "--grad-reduce-in-bf16";
    FLASH "--use-flash-attn";
    ATTENTION_BACKEND "--attention-backend";
    TRANSFORMER_IMPL "--transformer-impl";
    FUSED_LOSS "--cross-entropy-loss-fusion";
    LOSS_IMPL "--cross-entropy-fusion-impl";
    DISTRIBUTED_OPTIMIZER "--use-distributed-optimizer";
    OFFLOAD_OPTIMIZER "--optimizer-cpu-offload";
    OFFLOAD_FRACTION "--optimizer-offload-fraction" OffloadFraction;
    TORCH_FSDP "--use-torch-fsdp2";
    MEGATRON_FSDP "--use-megatron-fsdp";
    CUSTOM_FSDP "--use-custom-fsdp";
    SHARDING "--data-parallel-sharding-strategy";
    TP_OVERLAP "--tp-comm-overlap";
    GRAD_OVERLAP "--overlap-grad-reduce";
    GATHER_OVERLAP "--overlap-param-gather";
    CHECKPOINT_ARGS "--use-checkpoint-args";
    LOAD "--load";
    YAML "--yaml-cfg";

    DEEPSPEED "--deepspeed";
    NO_PIPELINE "--no-pipeline-parallel";
    CPU_OPTIMIZER "--cpu-optimizer";
    CPU_TORCH_ADAM "--cpu_torch_adam";
    ZERO_STAGE "--zero-stage";
    PARTITION_METHOD "--pp-partition-method";
    ULYSSES "--ds-sequence-parallel-size";
    FORK_EP "--moe-expert-parallel-size";
    FORK_TOPK "--topk";
    EXPERT_INTERVAL "--expert-interval";
    KV_HEADS "--num-key-value-heads";
    FORK_VOCAB "--pad-vocab-size-to";
    GLU "--glu-activation";
    CHECKPOINT_LAYERS "--checkpoint-num-layers";
    FLASH_V1 "--use-flash-attn-v1";
    FLASH_V2 "--use-flash-attn-v2";
    FLASH_TRITON "--use-flash-attn-triton";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_an_option_and_every_modelled_option_is_read() {
        for flag in ALL {
            assert!(!options::rows(flag.name).is_empty(), "the table lacks {}", flag.name);
        }
        let modelled = options::TABLE.lines().filter(|line| line.ends_with("\tmodelled"));
        // A reader follows --deepspeed_config.
        for name in
            modelled.filter_map(|line| line.split('\t').next()).filter(|&name| name != "--deepspeed_config")
        {
            let option = options::rows(name)[0];
            let mut names = option.aliases.split(' ').chain([name]);
            let is_cost = |name| include_str!("costs.rs").contains(&format!("\"{name}\""));
            let is_read = |name| is_cost(name) || ALL.iter().any(|flag| flag.name == name);
            assert!(names.any(is_read), "nothing reads {name}");
        }
    }
}
