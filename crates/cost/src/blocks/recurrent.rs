//! Mixers that carry a state of fixed size along the sequence: Mamba-2 and Gated DeltaNet.

use super::linear::{Linear, Split};
use super::tally::Tally;
use crate::device::Group;
use crate::work::Activity;
use crate::{LoraTarget, Model, Set};

/// Taps of the short convolution over the projected inputs.
const TAPS: f64 = 4.0;
/// The host's time for one, in dense layers.
const LAUNCHES: f64 = 1.0;

/// Each head has a state of `state_size` x `state_head_dim`. The heads of a group share the vectors that write and read it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recurrent {
    input: Linear,
    output: Linear,
    /// Elements of a token that pass through the convolution.
    convolved: f64,
    state_size: f64,
    /// Tokens that the scan treats as one product.
    chunk: f64,
    is_delta: bool,
}

impl Recurrent {
    pub(crate) fn new(model: &Model, is_delta: bool) -> Recurrent {
        let (hidden, heads, state_size) =
            (f64::from(model.hidden), f64::from(model.state_heads), model.state_size.into());
        let values = heads * f64::from(model.state_head_dim);
        let convolved = values + 2.0 * f64::from(model.state_groups) * state_size;
        // Each head has a decay, and under the delta rule also a strength of writing.
        let (strengths, chunk) = if is_delta { (heads, 64.0) } else { (0.0, 128.0) };
        let modules = [convolved, values, heads, strengths].map(|width| (Set::of([LoraTarget::V]), width));
        Recurrent {
            input: Linear::of_modules(hidden, &modules, Split::Outputs).fused_if(!is_delta),
            output: Linear::named(LoraTarget::O, values, hidden, Split::Inputs),
            convolved,
            state_size,
            chunk,
            is_delta,
        }
    }

    pub(crate) fn linears(&self) -> [Linear; 2] {
        [self.input, self.output]
    }

    pub(crate) fn vectors(&self) -> f64 {
        TAPS * self.convolved + if self.is_delta { 0.0 } else { self.convolved + self.output.inputs }
    }

    /// The state is written and read, and under the delta rule read once more.
    pub(crate) fn mixing_flops(&self) -> f64 {
        2.0 * self.output.inputs * self.state_size * if self.is_delta { 3.0 } else { 2.0 }
    }

    pub(crate) fn add_to(&self, tally: &mut Tally<'_>) {
        let (shard, tokens) = (tally.shard, tally.tokens);
        tally.stream_norm();
        tally.save_input(&self.input, tokens.outer * shard.hidden, true);
        let products = tally.linear(self.input) + tally.linear(self.output);
        let rows = tokens.inner / shard.tp.size;
        let [projected, convolved, values] =
            [self.input.outputs, self.convolved, self.output.inputs].map(|width| rows * width);
        // Mamba's kernel convolves again in the backward. Both keep the scan's output and the gate for their norm.
        let scan_inputs = if self.is_delta { convolved + 3.0 * values } else { 0.0 };
        tally.save((projected + scan_inputs + 2.0 * values) * shard.element);
        tally.save_input(&self.output, values, false);
        // One state in fp32 for each chunk, which the backward makes again beside its gradient.
        let states = values * self.state_size / self.chunk * 4.0;
        tally.work_on((projected + convolved) * shard.element + 2.0 * states);
        let traffic = (3.0 * convolved + 6.0 * values + 2.0 * scan_inputs) * shard.element + 3.0 * states;
        let flops = rows * (self.mixing_flops() + 2.0 * self.chunk * self.output.inputs);
        let scan = shard.device.plain_products(shard.training.dtype.wide(), flops)
            + shard.device.stream(traffic / shard.constants.scan, 6.0);
        tally.spend(Activity::Attention, scan, 3.0 * scan);
        // Context-parallel ranks trade their tokens for whole sequences of some heads, and back.
        let group = Group { size: shard.layout.cp.into(), stride: shard.tp.size };
        let trade = [projected, values].map(|sent| shard.device.all_to_all(group, sent * shard.element));
        tally.spend(Activity::ContextParallel, trade[0] + trade[1], trade[0] + trade[1]);
        tally.tensor_parallel(products, 1.0);
        tally.launch(LAUNCHES);
        tally.residual();
    }
}
