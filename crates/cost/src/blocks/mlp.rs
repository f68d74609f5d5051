//! The feed-forward block.

use super::linear::{Linear, Split};
use super::tally::Tally;
use crate::set::Set;
use crate::{Activation, LoraTarget, Model, Offloaded, Recomputed};

/// The host's time for one, in dense layers.
const LAUNCHES: f64 = 0.4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mlp {
    pub(super) up: Linear,
    pub(super) down: Linear,
}

impl Mlp {
    /// One of the model's kind, from and to `outer` elements.
    pub(crate) fn new(model: &Model, outer: f64, width: f64) -> Mlp {
        let branch = (Set::of([LoraTarget::Mlp]), width);
        let up = Linear::of_modules(outer, &[branch; 2][..1 + usize::from(model.gated_mlp)], Split::Outputs);
        Mlp {
            up: up.fused_if(model.fused_gate).with_bias(model.bias),
            down: Linear::named(LoraTarget::Mlp, width, outer, Split::Inputs).with_bias(model.bias),
        }
    }

    /// The narrow one through which a layer takes in an embedding of its own.
    pub(crate) fn for_embedding(hidden: f64, width: f64) -> Mlp {
        Mlp {
            up: Linear::new(hidden, width, Split::Outputs),
            down: Linear::new(width, hidden, Split::Inputs),
        }
    }

    pub(crate) fn linears(&self) -> [Linear; 2] {
        [self.up, self.down]
    }

    pub(crate) fn add_to(&self, tally: &mut Tally<'_>) {
        tally.offloadable(Offloaded::MlpNorm, Tally::stream_norm);
        let input = tally.tokens.outer * self.up.inputs;
        tally.module(Recomputed::Layernorm, 0.0, |tally| tally.save_input(&self.up, input, true));
        tally.module(Recomputed::Mlp, 0.0, |tally| self.add_dense(tally));
        tally.residual();
    }

    /// Both products and the activation, on every token.
    pub(super) fn add_dense(&self, tally: &mut Tally<'_>) {
        let products = tally.linear(self.up) + tally.linear(self.down);
        let width = tally.tokens.inner * self.down.inputs / tally.shard.tp.size;
        self.add_activation(tally, width);
        tally.save_input(&self.down, width, false);
        tally.keep_by_operator(tally.tokens.outer * self.down.outputs);
        tally.tensor_parallel(products, 1.0);
        tally.launch(LAUNCHES);
    }

    /// The activation, which writes `elements`.
    pub(super) fn add_activation(&self, tally: &mut Tally<'_>, elements: f64) {
        let (shard, branches) = (tally.shard, self.up.outputs / self.down.inputs);
        let gate = branches - 1.0;
        // Tensors that it saves, and passes over them. An eager gate also saves its activation.
        let (saved, passes) = match (shard.is_eager, shard.model.activation) {
            (false, _) => (branches, branches + 1.0),
            // Its output is all that it needs, and the next product saves that.
            (true, Activation::Relu) if !shard.is_frozen() => (2.0 * gate, 2.0 + 3.0 * gate),
            (true, Activation::GeluNew) => (4.0 + 2.0 * gate, 18.0 + 3.0 * gate),
            (true, _) => (1.0 + 2.0 * gate, 2.0 + 3.0 * gate),
        };
        tally.save(saved * elements * shard.element);
        tally.stream(passes * elements, (passes / 2.5).round());
        tally.keep_by_operator(elements);
        // The gradient of its output takes the place of the output, if that was saved.
        tally.work_on((branches + f64::from(u8::from(shard.is_frozen()))) * elements * shard.element);
    }
}
