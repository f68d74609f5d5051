//! Settings that take one of a few words.

use pipeplan_diagnostics::{FromValue, Value};

/// An enum with a word for each variant.
pub(crate) trait Choice: Copy + 'static {
    /// The words, in the order of the variants.
    const WORDS: &'static [&'static str];
}

macro_rules! choices {
    ($($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident $word:literal,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$meaning])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word that a flag takes for it.
            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }

            /// The variant of this word.
            pub fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.word() == word)
            }
        }

        impl Choice for $name {
            const WORDS: &'static [&'static str] = &[$($word),*];
        }

        impl FromValue for $name {
            const EXPECTED: &'static str = concat!("one of", $(" ", $word),*);

            fn from_value(value: &Value) -> Option<Self> {
                Self::named(&value.to::<String>()?)
            }
        }

        impl From<$name> for Value {
            fn from(choice: $name) -> Self {
                choice.word().into()
            }
        }

        impl From<$name> for u32 {
            fn from(choice: $name) -> Self {
                choice as Self
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }
    )*};
}

choices! {
    /// The type of the matrix products.
    Dtype {
        /// Everything in 32 bits.
        Fp32 "fp32",
        /// Mixed precision with loss scaling.
        Fp16 "fp16",
        /// Mixed precision.
        Bf16 "bf16",
        /// bf16, with the layers' linear products in fp8.
        Fp8 "fp8",
    }

    /// What a recomputed layer drops in its forward and makes again for its backward.
    Recompute {
        /// Nothing.
        None "none",
        /// Attention's scores, or what `selective_ops` says.
        Selective "selective",
        /// All but its input.
        Full "full",
    }

    /// The groups from nearest to farthest. Context and expert parallelism come right after tp.
    RankOrder {
        /// Every framework's default: pipeline neighbours are the farthest apart.
        TpDpPp "tp-dp-pp",
        /// Data-parallel peers are the farthest apart.
        TpPpDp "tp-pp-dp",
    }

    /// How samples of different lengths become micro-batches.
    Packing {
        /// Each sample is padded to a whole sequence.
        Pad "pad",
        /// The samples of a micro-batch are padded to its longest.
        Longest "longest",
        /// The samples of a micro-batch are joined without padding.
        Unpadded "unpadded",
        /// Whole samples fill each sequence until the next does not fit, and the rest is padding.
        Pack "pack",
        /// All samples are joined, and cut into sequences.
        Concatenate "concatenate",
        /// A replica's samples are dealt over as many micro-batches as a budget of tokens calls for.
        Budget "budget",
    }

    /// Where the optimiser lays the stages.
    Placement {
        /// One on each rank.
        Linear "linear",
        /// Round the ranks, several times.
        Looped "looped",
        /// Down the ranks and back.
        V "v",
    }

    /// A family of GPUs whose kernels reach the same share of their peak.
    Generation {
        /// V100.
        Volta "volta",
        /// T4.
        Turing "turing",
        /// A100, RTX 3090.
        Ampere "ampere",
        /// L40S, L4, RTX 4090.
        Ada "ada",
        /// H100, H200.
        Hopper "hopper",
        /// B200, GB200.
        Blackwell "blackwell",
        /// B300, GB300.
        BlackwellUltra "blackwell-ultra",
        /// MI300X, MI325X.
        Cdna3 "cdna3",
        /// MI355X.
        Cdna4 "cdna4",
    }

    /// How a layer mixes the tokens of a sample.
    Mixer {
        /// Not at all.
        None "none",
        /// Attention to all earlier tokens.
        Attention "attention",
        /// Attention within the sliding window.
        Window "window",
        /// Mamba-2.
        Mamba "mamba",
        /// Gated DeltaNet.
        DeltaNet "deltanet",
    }

    /// What a layer does to each token alone.
    FeedForward {
        /// Nothing.
        None "none",
        /// One MLP.
        Dense "dense",
        /// A mixture of experts.
        Experts "experts",
    }

    /// An MLP's activation, by what eager code saves for it.
    Activation {
        /// One kernel that saves its input, as GELU and SiLU are.
        Gelu "gelu",
        /// One that saves its output.
        Relu "relu",
        /// GELU written out in elementary operations, as in GPT-2.
        GeluNew "gelu-new",
    }

    /// The kernel of fused attention.
    AttentionKernel {
        /// The first FlashAttention, or its port to Triton.
        Flash1 "flash1",
        /// FlashAttention-2, which PyTorch also ships.
        Flash2 "flash2",
        /// FlashAttention-3 or later.
        Flash3 "flash3",
        /// The vendor's.
        Cudnn "cudnn",
    }

    /// An optimizer, by the state that it keeps.
    Optimizer {
        /// Two moments.
        Adam "adam",
        /// Two moments of 16 bits.
        AdamBf16 "adam-bf16",
        /// Two moments of 8 bits.
        Adam8bit "adam-8bit",
        /// One momentum for the layers' matrices, and Adam for the rest.
        Muon "muon",
        /// One momentum, as Lion and RMSprop have too.
        Sgd "sgd",
        /// Next to nothing.
        Adafactor "adafactor",
    }

    /// Where the fp32 weights are.
    MasterWeights {
        /// The optimizer has a copy of the 16-bit weights.
        Optimizer "optimizer",
        /// The model's own weights are fp32, and are cast when they are used.
        Model "model",
        /// There are only the 16-bit weights.
        None "none",
    }

    /// How gradients are held and reduced.
    GradientStorage {
        /// In one buffer that is there throughout.
        Buffer "buffer",
        /// Made by the backward, and reduced through buckets of a fixed size.
        Buckets "buckets",
        /// One tensor beside each weight, under PyTorch's DDP or FSDP.
        Tensors "tensors",
    }

    /// What shares one scale in fp8.
    Fp8Recipe {
        /// A tensor.
        Tensorwise "tensorwise",
        /// A row.
        Rowwise "rowwise",
        /// A block of 128 elements.
        Blockwise "blockwise",
        /// A block of 32, which the hardware scales.
        Mxfp8 "mxfp8",
    }

    /// How tokens reach their experts.
    Dispatcher {
        /// A copy for each expert, in an all-to-all.
        AllToAll "alltoall",
        /// Every GPU gathers all tokens.
        AllGather "allgather",
        /// One copy for each node, and from there for each GPU.
        DeepEp "deepep",
        /// The same without the host, sorted on the way.
        HybridEp "hybridep",
    }

    /// A projection that can have an adapter.
    LoraTarget {
        /// The queries'.
        Q "q",
        /// The keys'.
        K "k",
        /// The values'.
        V "v",
        /// Attention's output.
        O "o",
        /// Those of the MLP.
        Mlp "mlp",
    }

    /// A module that selective recomputation can repeat.
    Recomputed {
        /// Attention between its projections.
        CoreAttn "core_attn",
        /// The experts' activation.
        MoeAct "moe_act",
        /// The norms before attention and the MLP.
        Layernorm "layernorm",
        /// Latent attention's expansions.
        MlaUpProj "mla_up_proj",
        /// A dense MLP.
        Mlp "mlp",
        /// The router and all experts.
        Moe "moe",
        /// The shared experts.
        SharedExperts "shared_experts",
    }

    /// A module whose saved input can wait on the host.
    Offloaded {
        /// The norm before attention.
        AttnNorm "attn_norm",
        /// The projection to queries, keys and values.
        QkvLinear "qkv_linear",
        /// Attention between its projections.
        CoreAttn "core_attn",
        /// The projection of its output.
        AttnProj "attn_proj",
        /// The norm before the MLP.
        MlpNorm "mlp_norm",
        /// The experts' first product.
        ExpertFc1 "expert_fc1",
        /// Their activation.
        MoeAct "moe_act",
    }
}

impl Dtype {
    /// The type of everything but the layers' linear products.
    #[must_use]
    pub fn wide(self) -> Self {
        if self == Self::Fp8 { Self::Bf16 } else { self }
    }

    /// The bytes of one number.
    pub fn bytes(self) -> f64 {
        match self {
            Self::Fp32 => 4.0,
            Self::Fp16 | Self::Bf16 => 2.0,
            Self::Fp8 => 1.0,
        }
    }
}

impl From<Placement> for pipeplan_core::Placement {
    fn from(placement: Placement) -> Self {
        match placement {
            Placement::Linear => Self::Linear,
            Placement::Looped => Self::Looped,
            Placement::V => Self::V,
        }
    }
}
