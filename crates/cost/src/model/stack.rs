//! Which kind of layer stands where.

use std::ops::Range;
use std::sync::Arc;

use pipeplan_job::{FeedForward, Mixer};

/// The half of the model that a layer is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    /// The model has only a decoder.
    Only,
    Encoder,
    /// It also attends to the encoder's output.
    Decoder,
}

/// A kind of layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layer {
    pub(crate) mixer: Mixer,
    pub(crate) feed_forward: FeedForward,
    pub(crate) side: Side,
    /// Whether it takes its keys and values from an earlier layer.
    pub(crate) borrows: bool,
}

impl Layer {
    pub(crate) fn is_recurrent(self) -> bool {
        matches!(self.mixer, Mixer::Mamba | Mixer::DeltaNet)
    }
}

/// Each kind of layer, with how many of it stand before each place. Any range is then counted at once.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stack(Arc<[(Layer, Vec<u32>)]>);

impl Stack {
    pub(crate) fn new(layers: &[Layer]) -> Stack {
        let mut kinds: Vec<(Layer, Vec<u32>)> = Vec::new();
        for &kind in layers {
            if kinds.iter().all(|(known, _)| *known != kind) {
                let mut before = vec![0];
                for (index, &layer) in layers.iter().enumerate() {
                    before.push(before[index] + u32::from(layer == kind));
                }
                kinds.push((kind, before));
            }
        }
        Stack(kinds.into())
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = Layer> {
        self.0.iter().map(|&(kind, _)| kind)
    }

    /// How many of these layers are of each of the [`Stack::kinds`].
    pub(crate) fn counts(&self, layers: &Range<u32>) -> impl Iterator<Item = f64> + Clone {
        self.0.iter().map(|(_, before)| {
            let before = |place: u32| before[(place as usize).min(before.len() - 1)];
            f64::from(before(layers.end).saturating_sub(before(layers.start)))
        })
    }
}
