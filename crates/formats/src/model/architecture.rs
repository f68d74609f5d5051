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
    /// Whether `sliding_window` applies to every layer.
    pub(super) windowed: bool,
    /// Whether leaving out the feed-forward size means four times the hidden size.
    pub(super) classic_ffn: bool,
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
    windowed: false,
    classic_ffn: false,
    experts: false,
    latent: false,
    encoder_decoder: false,
};

const GPT: Architecture =
    Architecture { gated: false, tied: true, bias: true, qkv_bias: true, classic_ffn: true, ..LLAMA };

/// By `model_type`.
pub(super) const KNOWN: &[(&str, Architecture)] = &[
    ("bloom", GPT),
    ("deepseek_v2", Architecture { experts: true, latent: true, ..LLAMA }),
    ("deepseek_v3", Architecture { experts: true, latent: true, ..LLAMA }),
    ("gemma", Architecture { tied: true, ..LLAMA }),
    ("glm4_moe", Architecture { experts: true, ..LLAMA }),
    ("gpt2", Architecture { learned_positions: true, ..GPT }),
    ("gpt_bigcode", Architecture { learned_positions: true, ..GPT }),
    ("gpt_neox", Architecture { tied: false, ..GPT }),
    ("granite", LLAMA),
    ("internlm2", LLAMA),
    ("kimi_k2", Architecture { experts: true, latent: true, ..LLAMA }),
    ("llama", LLAMA),
    ("mistral", Architecture { windowed: true, ..LLAMA }),
    ("mixtral", Architecture { windowed: true, experts: true, ..LLAMA }),
    ("mt5", Architecture { encoder_decoder: true, ..LLAMA }),
    ("olmo", LLAMA),
    ("olmo2", Architecture { qk_norm: true, ..LLAMA }),
    ("olmoe", Architecture { qk_norm: true, experts: true, ..LLAMA }),
    ("opt", Architecture { learned_positions: true, classic_ffn: false, ..GPT }),
    ("phi3", Architecture { windowed: true, ..LLAMA }),
    ("qwen2", Architecture { qkv_bias: true, ..LLAMA }),
    ("qwen2_moe", Architecture { qkv_bias: true, experts: true, ..LLAMA }),
    ("qwen3", Architecture { qk_norm: true, ..LLAMA }),
    ("qwen3_moe", Architecture { qk_norm: true, experts: true, ..LLAMA }),
    ("smollm3", Architecture { tied: true, ..LLAMA }),
    ("starcoder2", Architecture { windowed: true, classic_ffn: false, ..GPT }),
    ("t5", Architecture { gated: false, tied: true, encoder_decoder: true, ..LLAMA }),
];
