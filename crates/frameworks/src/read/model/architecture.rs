//! What each Hugging Face `model_type` fixes in its code, and so leaves out of its `config.json`.

/// An architecture whose layers the cost model describes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Architecture {
    pub(super) gated: bool,
    /// The default of `tie_word_embeddings`.
    pub(super) tied: bool,
    pub(super) bias: bool,
    pub(super) qkv_bias: bool,
    pub(super) qk_norm: bool,
    pub(super) learned_positions: bool,
    /// Rows of that table before the first position.
    pub(super) position_offset: u64,
    /// Whether `sliding_window` applies to every layer.
    pub(super) windowed: bool,
    /// Whether leaving out the feed-forward size means four times the hidden size.
    pub(super) classic_ffn: bool,
    /// Whether the key/value heads are needed, since their default is one model's count and not the heads'.
    pub(super) grouped: bool,
    /// Whether a head's size is needed, since its default is not the hidden size over the heads.
    pub(super) sized_heads: bool,
    /// The default of `multi_query`.
    pub(super) multi_query: bool,
    pub(super) experts: bool,
    pub(super) latent: bool,
    pub(super) encoder_decoder: bool,
}

const LLAMA: Architecture = Architecture {
    gated: true,
    tied: false,
    bias: false,
    qkv_bias: false,
    qk_norm: false,
    learned_positions: false,
    position_offset: 0,
    windowed: false,
    classic_ffn: false,
    grouped: false,
    sized_heads: false,
    multi_query: false,
    experts: false,
    latent: false,
    encoder_decoder: false,
};

const GPT: Architecture =
    Architecture { gated: false, tied: true, bias: true, qkv_bias: true, classic_ffn: true, ..LLAMA };

const GROUPED: Architecture = Architecture { grouped: true, ..LLAMA };
const GEMMA: Architecture = Architecture { tied: true, sized_heads: true, ..GROUPED };
const DEEPSEEK: Architecture = Architecture { experts: true, latent: true, ..LLAMA };

/// By `model_type`. Every layer is taken to have two norms, and a window that only some layers have is ignored.
pub(super) const KNOWN: &[(&str, Architecture)] = &[
    ("bloom", GPT),
    ("cohere", Architecture { tied: true, ..LLAMA }),
    ("deepseek_v2", DEEPSEEK),
    ("deepseek_v3", DEEPSEEK),
    ("falcon", Architecture { bias: false, qkv_bias: false, multi_query: true, ..GPT }),
    ("gemma", GEMMA),
    ("gemma2", GEMMA),
    ("gemma3_text", Architecture { qk_norm: true, ..GEMMA }),
    ("glm4_moe", Architecture { experts: true, ..GROUPED }),
    ("gpt2", Architecture { learned_positions: true, ..GPT }),
    ("gpt_bigcode", Architecture { learned_positions: true, multi_query: true, ..GPT }),
    ("gpt_neox", Architecture { tied: false, ..GPT }),
    ("gpt_oss", Architecture { bias: true, qkv_bias: true, sized_heads: true, experts: true, ..GROUPED }),
    ("gptj", Architecture { tied: false, qkv_bias: false, ..GPT }),
    ("granite", LLAMA),
    ("internlm2", LLAMA),
    ("kimi_k2", DEEPSEEK),
    ("llama", LLAMA),
    ("mistral", Architecture { windowed: true, ..GROUPED }),
    ("mixtral", Architecture { windowed: true, experts: true, ..GROUPED }),
    ("mt5", Architecture { encoder_decoder: true, ..LLAMA }),
    ("olmo", LLAMA),
    ("olmo2", Architecture { qk_norm: true, ..LLAMA }),
    ("olmoe", Architecture { qk_norm: true, experts: true, ..LLAMA }),
    ("opt", Architecture { learned_positions: true, position_offset: 2, classic_ffn: false, ..GPT }),
    ("phi", Architecture { tied: false, classic_ffn: false, ..GPT }),
    ("phi3", Architecture { windowed: true, ..LLAMA }),
    ("qwen2", Architecture { qkv_bias: true, ..GROUPED }),
    ("qwen2_moe", Architecture { qkv_bias: true, experts: true, ..GROUPED }),
    ("qwen3", Architecture { qk_norm: true, sized_heads: true, ..GROUPED }),
    ("qwen3_moe", Architecture { qk_norm: true, experts: true, ..GROUPED }),
    ("smollm3", Architecture { tied: true, ..GROUPED }),
    ("stablelm", GROUPED),
    ("starcoder2", Architecture { windowed: true, classic_ffn: false, grouped: true, ..GPT }),
    ("t5", Architecture { gated: false, tied: true, encoder_decoder: true, ..LLAMA }),
];
