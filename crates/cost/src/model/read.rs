//! The model that a job describes.

use pipeplan_diagnostics::Missing;
use pipeplan_job::{Activation, FeedForward, Field, Job, Key, Mixer, Preset};

use super::sizes::Model;
use super::stack::{Layer, Side, Stack};
use crate::Error;
use crate::settings::{refuse, size, size_or};

const MAX_LAYERS: u32 = 1 << 16;

impl Model {
    /// A preset, at its pre-training sequence length.
    pub fn preset(name: &str) -> Result<Model, Error> {
        Self::of(&Preset::model(name)?.job())
    }

    /// The job's model. Keys that have a customary value may be left out.
    pub fn of(job: &Job) -> Result<Model, Error> {
        let (shape, seq) = (Self::shape(job)?, size(&job.seq)?);
        let (decoder_seq, vision_tokens) = (size_or(&job.decoder_seq, seq)?, size_or(&job.vision_tokens, 0)?);
        Ok(Model { seq, decoder_seq, vision_tokens, ..shape })
    }

    /// All that the parameter count needs, on sequences of one token.
    pub fn shape(job: &Job) -> Result<Model, Error> {
        if !job.hidden.is_mentioned() {
            return Err(Missing::new("the model", Key::Model.flag()).into());
        }
        let gated_mlp = job.gated_mlp.value_or(false)?;
        let (hidden, heads, layers) = (size(&job.hidden)?, size(&job.heads)?, size(&job.layers)?);
        let experts = Some(size_or(&job.experts, 0)?).filter(|&experts| experts > 1).unwrap_or(0);
        let stack = stack(job, layers, experts)?;
        let ffn = match (gated_mlp, stack.kinds().any(|layer| layer.feed_forward == FeedForward::Dense)) {
            (_, false) if job.expert_ffn.is_mentioned() => size(&job.expert_ffn)?,
            (true, _) => size(&job.ffn)?,
            // Only the classic MLP has a customary width.
            (false, _) => size_or(&job.ffn, hidden.saturating_mul(4))?,
        };
        let head_dim = size_or(&job.head_dim, (hidden / heads).max(1))?;
        let (bias, dropout) = (job.bias.value_or(!gated_mlp)?, job.dropout.value_or(!gated_mlp)?);
        let is_recurrent = stack.kinds().any(Layer::is_recurrent);
        let state = |field| if is_recurrent { size(field) } else { Ok(0) };
        let (optional, switch) = (|field| size_or(field, 0), |field: &Field<bool>| field.value_or(false));
        let model = Model {
            layers,
            hidden,
            ffn,
            heads,
            kv_heads: size_or(&job.kv_heads, heads)?,
            head_dim,
            vocab: size(&job.vocab)?,
            seq: 1,
            gated_mlp,
            tied_embeddings: job.tied_embeddings.value_or(!gated_mlp)?,
            embedding_dim: Some(optional(&job.embedding_dim)?).filter(|&dim| dim != hidden).unwrap_or(0),
            positions: optional(&job.positions)?,
            bias,
            qkv_bias: bias || switch(&job.qkv_bias)?,
            qk_norm: switch(&job.qk_norm)?,
            dropout,
            window: optional(&job.sliding_window)?,
            experts,
            topk: if experts > 0 { size(&job.topk)? } else { 1 },
            expert_ffn: size_or(&job.expert_ffn, ffn)?,
            shared_expert_ffn: optional(&job.shared_expert_ffn)?,
            expert_latent: optional(&job.expert_latent)?,
            kv_lora_rank: optional(&job.kv_lora_rank)?,
            q_lora_rank: optional(&job.q_lora_rank)?,
            rope_head_dim: optional(&job.rope_head_dim)?,
            v_head_dim: size_or(&job.v_head_dim, head_dim)?,
            decoder_layers: optional(&job.decoder_layers)?,
            decoder_seq: 1,
            relative_buckets: optional(&job.relative_buckets)?,
            activation: job.activation.value_or(Activation::Gelu)?,
            attention_dropout: job.attention_dropout.value_or(dropout)?,
            post_norms: switch(&job.post_norms)?,
            logit_softcap: switch(&job.logit_softcap)?,
            fused_qkv: switch(&job.fused_qkv)?,
            fused_gate: switch(&job.fused_gate)?,
            attention_gate: switch(&job.attention_gate)?,
            full_head_dim: optional(&job.full_head_dim)?,
            full_kv_heads: optional(&job.full_kv_heads)?,
            keys_as_values: switch(&job.keys_as_values)?,
            kv_shared_ffn: size_or(&job.kv_shared_ffn, ffn)?,
            layer_embedding_dim: optional(&job.layer_embedding_dim)?,
            index_heads: optional(&job.index_heads)?,
            index_head_dim: optional(&job.index_head_dim)?,
            index_topk: optional(&job.index_topk)?,
            state_heads: state(&job.state_heads)?,
            state_head_dim: state(&job.state_head_dim)?,
            state_size: state(&job.state_size)?,
            state_groups: state(&job.state_groups)?,
            mtp_layers: optional(&job.mtp_layers)?,
            mtp_shared: switch(&job.mtp_shared)?,
            vision_parameters: job.vision_parameters.value_or(0.0)?,
            vision_layers: optional(&job.vision_layers)?,
            vision_hidden: optional(&job.vision_hidden)?,
            vision_tokens: 0,
            stack,
        };
        model.check(job).map(|()| model)
    }

    fn check(&self, job: &Job) -> Result<(), Error> {
        let parts = [
            (&job.kv_heads, self.kv_heads, self.heads, "heads"),
            (&job.topk, self.topk, self.experts.max(1), "experts"),
            (&job.rope_head_dim, self.rope_head_dim, self.head_dim, "elements of a head"),
            (&job.decoder_layers, self.decoder_layers, self.layers, "layers"),
        ];
        if let Some((field, _, whole, things)) = parts.into_iter().find(|(_, part, whole, _)| part > whole) {
            return Err(refuse(field, &format!("is more than the {whole} {things}")));
        }
        if self.experts > 0 && self.decoder_layers > 0 {
            return Err(refuse(&job.experts, "cannot be modelled in an encoder-decoder model"));
        }
        Ok(())
    }
}

/// A list of kinds repeats. Without one, the periods and counts say which layer is what.
fn stack(job: &Job, layers: u32, experts: u32) -> Result<Stack, Error> {
    if layers > MAX_LAYERS {
        return Err(refuse(&job.layers, &format!("is above a prediction's limit of {MAX_LAYERS}")));
    }
    let (mixers, mlps) = (job.layer_mixers.value_or(vec![])?, job.layer_mlps.value_or(vec![])?);
    let (decoder, shared) = (size_or(&job.decoder_layers, 0)?, size_or(&job.kv_shared_layers, 0)?);
    let (window, full_every) = (size_or(&job.sliding_window, 0)?, size_or(&job.full_attention_every, 0)?);
    let (dense, moe_every) = (size_or(&job.dense_layers, 0)?, size_or(&job.moe_every, 1)?);
    let layer = |index: u32| {
        let is_windowed = window > 0 && !(index + 1).is_multiple_of(full_every);
        let has_experts = experts > 0 && index >= dense && (index + 1).is_multiple_of(moe_every);
        Layer {
            mixer: nth(&mixers, index).unwrap_or(if is_windowed { Mixer::Window } else { Mixer::Attention }),
            feed_forward: match nth(&mlps, index) {
                None if has_experts => FeedForward::Experts,
                Some(listed) if listed != FeedForward::Experts || experts > 0 => listed,
                _ => FeedForward::Dense,
            },
            side: match decoder {
                0 => Side::Only,
                _ if layers - index <= decoder => Side::Decoder,
                _ => Side::Encoder,
            },
            borrows: layers - index <= shared,
        }
    };
    Ok(Stack::new(&(0..layers).map(layer).collect::<Vec<_>>()))
}

fn nth<T: Copy>(repeating: &[T], index: u32) -> Option<T> {
    (index as usize).checked_rem(repeating.len()).map(|place| repeating[place])
}
