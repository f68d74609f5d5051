//! The kinds of block, and those that a layer is made of.

use pipeplan_job::{FeedForward, Mixer};

use super::attention::{Attention, Reach};
use super::experts::Experts;
use super::linear::Linear;
use super::mlp::Mlp;
use super::recurrent::Recurrent;
use super::tally::Tally;
use crate::Model;
use crate::model::{Layer, Side};

/// What a layer adds to the residual stream, after a norm.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Block {
    Attention(Attention),
    Recurrent(Recurrent),
    Mlp(Mlp),
    Experts(Experts),
}

impl Block {
    pub(crate) fn linears(&self) -> Vec<Linear> {
        match self {
            Self::Attention(attention) => attention.linears().to_vec(),
            Self::Recurrent(recurrent) => recurrent.linears().to_vec(),
            Self::Mlp(mlp) => mlp.linears().to_vec(),
            Self::Experts(experts) => experts.linears().to_vec(),
        }
    }

    /// Parameters besides its matrices and the norms around it.
    pub(crate) fn vectors(&self) -> f64 {
        match self {
            Self::Attention(attention) => attention.vectors(),
            Self::Recurrent(recurrent) => recurrent.vectors(),
            Self::Mlp(_) | Self::Experts(_) => 0.0,
        }
    }

    /// FLOPs of one token's forward, besides its matrices.
    pub(crate) fn mixing_flops(&self) -> f64 {
        match self {
            Self::Attention(attention) => attention.mixing_flops(),
            Self::Recurrent(recurrent) => recurrent.mixing_flops(),
            Self::Mlp(_) | Self::Experts(_) => 0.0,
        }
    }

    /// Adds one micro-batch's time and bytes.
    pub(crate) fn add_to(&self, tally: &mut Tally<'_>) {
        tally.vectors(self.vectors());
        match self {
            Self::Attention(attention) => attention.add_to(tally),
            Self::Recurrent(recurrent) => recurrent.add_to(tally),
            Self::Mlp(mlp) => mlp.add_to(tally),
            Self::Experts(experts) => experts.add_to(tally),
        }
    }
}

impl Model {
    /// The blocks of a layer, in order.
    pub(crate) fn blocks(&self, layer: Layer) -> impl Iterator<Item = Block> {
        let hidden = f64::from(self.hidden);
        let attention =
            |reach| Block::Attention(Attention::new(self, reach, layer.borrows, self.seq_of(layer)));
        let mixer = match layer.mixer {
            Mixer::None => None,
            Mixer::Attention if layer.side == Side::Encoder => Some(attention(Reach::Whole)),
            Mixer::Attention => Some(attention(Reach::Causal)),
            Mixer::Window => Some(attention(Reach::Window)),
            Mixer::Mamba => Some(Block::Recurrent(Recurrent::new(self, false))),
            Mixer::DeltaNet => Some(Block::Recurrent(Recurrent::new(self, true))),
        };
        let ffn = if layer.borrows { self.kv_shared_ffn } else { self.ffn };
        let feed_forward = match layer.feed_forward {
            FeedForward::None => None,
            FeedForward::Dense => Some(Block::Mlp(Mlp::new(self, hidden, ffn.into()))),
            FeedForward::Experts => Some(Block::Experts(Experts::new(self))),
        };
        let cross = (layer.side == Side::Decoder).then(|| attention(Reach::Encoder));
        let own = self.layer_embedding_dim;
        let embedding = (own > 0).then(|| Block::Mlp(Mlp::for_embedding(hidden, own.into())));
        [mixer, cross, feed_forward, embedding].into_iter().flatten()
    }
}
