//! A transformer's architecture.

use std::ops::Range;

use pipeplan_job::{Facts, Gap, Key, Preset};

use crate::Error;
use crate::settings::{Settings, facts_of};

/// A decoder-only or encoder-decoder transformer, dense or with experts. A size of 0 means "has none".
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
    /// Leading layers that have no experts.
    pub dense_layers: u32,
    /// Every n-th layer has experts.
    pub moe_every: u32,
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
}

/// The kinds of layer. A model has at most two: see [`Model::layer_kinds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayerKind {
    Dense,
    Experts,
    Encoder,
    CrossDecoder,
}

impl Model {
    /// A preset, at its pre-training sequence length.
    pub fn preset(name: &str) -> Result<Model, Error> {
        Self::of(&facts_of(Preset::model(name)?))
    }

    /// The job's model. Keys that have a customary value may be left out.
    pub fn of(facts: &Facts) -> Result<Model, Error> {
        let shape = Self::shape(facts)?;
        let seq = Settings(facts).size(Key::Seq)?;
        Ok(Model { seq, decoder_seq: Settings(facts).size_or(Key::DecoderSeq, seq)?, ..shape })
    }

    /// All that the parameter count needs, on sequences of one token.
    pub(crate) fn shape(facts: &Facts) -> Result<Model, Error> {
        if !facts.mentions(Key::Hidden) {
            return Err(Gap::new("the model", Key::Model.flag()).into());
        }
        let read = Settings(facts);
        let gated_mlp = read.or(Key::GatedMlp, false)?;
        let (hidden, heads) = (read.size(Key::Hidden)?, read.size(Key::Heads)?);
        let experts = Some(read.size_or(Key::Experts, 0)?).filter(|&experts| experts > 1).unwrap_or(0);
        let (dense_layers, moe_every) = (read.size_or(Key::DenseLayers, 0)?, read.size_or(Key::MoeEvery, 1)?);
        let ffn = match (gated_mlp, experts > 0 && dense_layers == 0 && moe_every == 1) {
            (_, true) if facts.mentions(Key::ExpertFfn) => read.size(Key::ExpertFfn)?,
            (true, _) => read.size(Key::Ffn)?,
            // Only the classic MLP has a customary width.
            (false, _) => read.size_or(Key::Ffn, hidden.saturating_mul(4))?,
        };
        let head_dim = read.size_or(Key::HeadDim, (hidden / heads).max(1))?;
        let bias = read.or(Key::Bias, !gated_mlp)?;
        let model = Model {
            layers: read.size(Key::Layers)?,
            hidden,
            ffn,
            heads,
            kv_heads: read.size_or(Key::KvHeads, heads)?,
            head_dim,
            vocab: read.size(Key::Vocab)?,
            seq: 1,
            gated_mlp,
            tied_embeddings: read.or(Key::TiedEmbeddings, !gated_mlp)?,
            embedding_dim: Some(read.size_or(Key::EmbeddingDim, 0)?)
                .filter(|&dim| dim != hidden)
                .unwrap_or(0),
            positions: read.size_or(Key::Positions, 0)?,
            bias,
            qkv_bias: bias || read.or(Key::QkvBias, false)?,
            qk_norm: read.or(Key::QkNorm, false)?,
            dropout: read.or(Key::Dropout, !gated_mlp)?,
            window: read.size_or(Key::Window, 0)?,
            experts,
            topk: if experts > 0 { read.size(Key::Topk)? } else { 1 },
            expert_ffn: read.size_or(Key::ExpertFfn, ffn)?,
            shared_expert_ffn: read.size_or(Key::SharedExpertFfn, 0)?,
            dense_layers,
            moe_every,
            kv_lora_rank: read.size_or(Key::KvLoraRank, 0)?,
            q_lora_rank: read.size_or(Key::QLoraRank, 0)?,
            rope_head_dim: read.size_or(Key::RopeHeadDim, 0)?,
            v_head_dim: read.size_or(Key::VHeadDim, head_dim)?,
            decoder_layers: read.size_or(Key::DecoderLayers, 0)?,
            decoder_seq: 1,
            relative_buckets: read.size_or(Key::RelativeBuckets, 0)?,
        };
        model.check(read).map(|()| model)
    }

    fn check(&self, read: Settings<'_>) -> Result<(), Error> {
        let parts = [
            (Key::KvHeads, self.kv_heads, self.heads, "heads"),
            (Key::Topk, self.topk, self.experts.max(1), "experts"),
            (Key::RopeHeadDim, self.rope_head_dim, self.head_dim, "elements of a head"),
            (Key::DecoderLayers, self.decoder_layers, self.layers, "layers"),
        ];
        if let Some((key, _, whole, things)) = parts.into_iter().find(|(_, part, whole, _)| part > whole) {
            return Err(read.refuse(key, &format!("is more than the {whole} {things}")));
        }
        if self.experts > 0 && self.decoder_layers > 0 {
            return Err(read.refuse(Key::Experts, "cannot be modelled in an encoder-decoder model"));
        }
        Ok(())
    }

    pub(crate) fn layer_kinds(&self) -> [LayerKind; 2] {
        match (self.decoder_layers, self.experts) {
            (0, 0) => [LayerKind::Dense, LayerKind::Dense],
            (0, _) => [LayerKind::Dense, LayerKind::Experts],
            _ => [LayerKind::Encoder, LayerKind::CrossDecoder],
        }
    }

    /// How many of these layers are of each of the [`Model::layer_kinds`].
    pub(crate) fn count_kinds(&self, layers: &Range<u32>) -> [f64; 2] {
        let (first, every) = match self.experts {
            0 => (self.layers.saturating_sub(self.decoder_layers), 1),
            _ => (self.dense_layers, self.moe_every.max(1)),
        };
        let second = (layers.end.max(first) / every).saturating_sub(layers.start.max(first) / every);
        [layers.len() as f64 - f64::from(second), f64::from(second)]
    }

    /// Tokens of a sample that a layer of this kind works on.
    pub(crate) fn seq_of(&self, kind: LayerKind) -> f64 {
        f64::from(if kind == LayerKind::CrossDecoder { self.decoder_seq } else { self.seq })
    }
}
