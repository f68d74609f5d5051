//! A transformer's architecture.

use std::ops::Range;

use pipeplan_diagnostics::Missing;
use pipeplan_job::{Job, Key, Preset};

use crate::Error;
use crate::settings::{refuse, size, size_or};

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
        Self::of(&Preset::model(name)?.job())
    }

    /// The job's model. Keys that have a customary value may be left out.
    pub fn of(job: &Job) -> Result<Model, Error> {
        let shape = Self::shape(job)?;
        let seq = size(&job.seq)?;
        Ok(Model { seq, decoder_seq: size_or(&job.decoder_seq, seq)?, ..shape })
    }

    /// All that the parameter count needs, on sequences of one token.
    pub(crate) fn shape(job: &Job) -> Result<Model, Error> {
        if !job.hidden.is_mentioned() {
            return Err(Missing::new("the model", Key::Model.flag()).into());
        }
        let gated_mlp = job.gated_mlp.value_or(false)?;
        let (hidden, heads) = (size(&job.hidden)?, size(&job.heads)?);
        let experts = Some(size_or(&job.experts, 0)?).filter(|&experts| experts > 1).unwrap_or(0);
        let (dense_layers, moe_every) = (size_or(&job.dense_layers, 0)?, size_or(&job.moe_every, 1)?);
        let ffn = match (gated_mlp, experts > 0 && dense_layers == 0 && moe_every == 1) {
            (_, true) if job.expert_ffn.is_mentioned() => size(&job.expert_ffn)?,
            (true, _) => size(&job.ffn)?,
            // Only the classic MLP has a customary width.
            (false, _) => size_or(&job.ffn, hidden.saturating_mul(4))?,
        };
        let head_dim = size_or(&job.head_dim, (hidden / heads).max(1))?;
        let bias = job.bias.value_or(!gated_mlp)?;
        let model = Model {
            layers: size(&job.layers)?,
            hidden,
            ffn,
            heads,
            kv_heads: size_or(&job.kv_heads, heads)?,
            head_dim,
            vocab: size(&job.vocab)?,
            seq: 1,
            gated_mlp,
            tied_embeddings: job.tied_embeddings.value_or(!gated_mlp)?,
            embedding_dim: Some(size_or(&job.embedding_dim, 0)?).filter(|&dim| dim != hidden).unwrap_or(0),
            positions: size_or(&job.positions, 0)?,
            bias,
            qkv_bias: bias || job.qkv_bias.value_or(false)?,
            qk_norm: job.qk_norm.value_or(false)?,
            dropout: job.dropout.value_or(!gated_mlp)?,
            window: size_or(&job.sliding_window, 0)?,
            experts,
            topk: if experts > 0 { size(&job.topk)? } else { 1 },
            expert_ffn: size_or(&job.expert_ffn, ffn)?,
            shared_expert_ffn: size_or(&job.shared_expert_ffn, 0)?,
            dense_layers,
            moe_every,
            kv_lora_rank: size_or(&job.kv_lora_rank, 0)?,
            q_lora_rank: size_or(&job.q_lora_rank, 0)?,
            rope_head_dim: size_or(&job.rope_head_dim, 0)?,
            v_head_dim: size_or(&job.v_head_dim, head_dim)?,
            decoder_layers: size_or(&job.decoder_layers, 0)?,
            decoder_seq: 1,
            relative_buckets: size_or(&job.relative_buckets, 0)?,
        };
        model.check(job).map(|()| model)
    }

    fn check(&self, job: &Job) -> Result<(), Error> {
        let parts = [
            (Key::KvHeads, self.kv_heads, self.heads, "heads"),
            (Key::Topk, self.topk, self.experts.max(1), "experts"),
            (Key::RopeHeadDim, self.rope_head_dim, self.head_dim, "elements of a head"),
            (Key::DecoderLayers, self.decoder_layers, self.layers, "layers"),
        ];
        if let Some((key, _, whole, things)) = parts.into_iter().find(|(_, part, whole, _)| part > whole) {
            return Err(refuse(job.count(key), &format!("is more than the {whole} {things}")));
        }
        if self.experts > 0 && self.decoder_layers > 0 {
            return Err(refuse(&job.experts, "cannot be modelled in an encoder-decoder model"));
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
