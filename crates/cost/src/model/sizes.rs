//! A model's sizes.

use pipeplan_job::{Activation, FeedForward, Mixer};

use super::stack::{Layer, Side, Stack};

/// A stack of layers between an embedding and a head. A size of 0 means "has none".
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Transformer layers, the encoder's and the decoder's together.
    pub layers: u32,
    /// Width of the residual stream.
    pub hidden: u32,
    /// Width of a dense MLP.
    pub ffn: u32,
    /// Query heads.
    pub heads: u32,
    /// Key and value heads.
    pub kv_heads: u32,
    /// Width of a query or key head.
    pub head_dim: u32,
    /// Vocabulary size, before padding.
    pub vocab: u32,
    /// Tokens in a sample.
    pub seq: u32,
    /// Whether an MLP has a gate (SwiGLU, GeGLU) and so three matrices.
    pub gated_mlp: bool,
    /// Whether the output head shares the embedding's weights.
    pub tied_embeddings: bool,
    /// Width of the embedding and the head, if they are projected to and from the residual stream.
    pub embedding_dim: u32,
    /// Rows of a learned position embedding.
    pub positions: u32,
    /// Whether every linear layer and norm has a bias.
    pub bias: bool,
    /// Whether the query, key and value projections have a bias.
    pub qkv_bias: bool,
    /// Whether queries and keys are normalised.
    pub qk_norm: bool,
    /// Whether training uses dropout, whose masks are stored.
    pub dropout: bool,
    /// Length of a sliding attention window.
    pub window: u32,
    /// Routed experts in an MoE layer.
    pub experts: u32,
    /// Experts that each token visits.
    pub topk: u32,
    /// Width of one routed expert.
    pub expert_ffn: u32,
    /// Width of all shared experts together.
    pub shared_expert_ffn: u32,
    /// Width of the space in which the routed experts work, if it is not the residual stream's.
    pub expert_latent: u32,
    /// Latent attention: width of the compressed keys and values.
    pub kv_lora_rank: u32,
    /// Latent attention: width of the compressed queries.
    pub q_lora_rank: u32,
    /// Latent attention: the part of `head_dim` that carries the position.
    pub rope_head_dim: u32,
    /// Width of a value head.
    pub v_head_dim: u32,
    /// How many of the layers are a decoder that attends to the others, as in T5.
    pub decoder_layers: u32,
    /// Tokens that this decoder sees.
    pub decoder_seq: u32,
    /// Buckets of T5's relative position bias.
    pub relative_buckets: u32,
    /// The MLP's activation.
    pub activation: Activation,
    /// Whether attention's probabilities have dropout.
    pub attention_dropout: bool,
    /// Whether a norm follows each block, besides the one before it.
    pub post_norms: bool,
    /// Whether the logits are capped by a tanh.
    pub logit_softcap: bool,
    /// Whether one module makes queries, keys and values, and so has one adapter.
    pub fused_qkv: bool,
    /// Whether one module makes both branches of a gated MLP.
    pub fused_gate: bool,
    /// Whether attention's output has a gate.
    pub attention_gate: bool,
    /// Width of a head in the layers without a window, if it differs.
    pub full_head_dim: u32,
    /// Key and value heads in those layers, if they differ.
    pub full_kv_heads: u32,
    /// Whether those layers use their keys as values.
    pub keys_as_values: bool,
    /// Width of the MLP in the layers that take their keys and values from an earlier one.
    pub kv_shared_ffn: u32,
    /// Width of the embedding that each layer has for itself.
    pub layer_embedding_dim: u32,
    /// Sparse attention: heads of the indexer.
    pub index_heads: u32,
    /// Sparse attention: width of such a head.
    pub index_head_dim: u32,
    /// Sparse attention: the keys that the indexer picks for a query.
    pub index_topk: u32,
    /// Heads of a Mamba or DeltaNet mixer.
    pub state_heads: u32,
    /// Width of such a head.
    pub state_head_dim: u32,
    /// Size of its state, for each element of that width.
    pub state_size: u32,
    /// Groups of such heads.
    pub state_groups: u32,
    /// Multi-token prediction layers.
    pub mtp_layers: u32,
    /// Whether they share one layer's weights.
    pub mtp_shared: bool,
    /// Parameters of the towers for images and sound.
    pub vision_parameters: f64,
    /// Layers of the vision tower.
    pub vision_layers: u32,
    /// Its width.
    pub vision_hidden: u32,
    /// Image patches in a sample.
    pub vision_tokens: u32,
    pub(crate) stack: Stack,
}

impl Model {
    pub(crate) fn multi_token_layer(&self) -> Layer {
        let feed_forward = if self.experts > 0 { FeedForward::Experts } else { FeedForward::Dense };
        Layer { mixer: Mixer::Attention, feed_forward, side: Side::Only, borrows: false }
    }

    /// Tokens of a sample that a layer of this kind works on.
    pub(crate) fn seq_of(&self, layer: Layer) -> f64 {
        f64::from(if layer.side == Side::Decoder { self.decoder_seq } else { self.seq })
    }

    /// Tokens of a sample that reach the head.
    pub(crate) fn output_seq(&self) -> f64 {
        f64::from(if self.decoder_layers > 0 { self.decoder_seq } else { self.seq })
    }

    /// Whether its layers are all of one kind.
    pub fn is_uniform(&self) -> bool {
        self.stack.kinds().count() == 1
    }

    /// Whether some layers carry a state along the sequence.
    pub(crate) fn is_recurrent(&self) -> bool {
        self.stack.kinds().any(Layer::is_recurrent)
    }

    /// Models of GPT's kind have LayerNorm, and the others RMSNorm.
    pub(crate) fn has_rms_norm(&self) -> bool {
        self.gated_mlp || self.relative_buckets > 0 || self.is_recurrent()
    }
}
