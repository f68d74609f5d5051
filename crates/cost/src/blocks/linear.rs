//! Matrix products, with their adapters, casts and quantised weights.

use super::tally::Tally;
use crate::device::Product;
use crate::set::Set;
use crate::work::Activity;
use crate::{Dtype, Fp8Recipe, LoraTarget};

/// Rows of a product's tile. Each expert's last tile is half empty on average.
const TILE_ROWS: f64 = 128.0;
/// Its columns, before Hopper and from it. A width that is no multiple of this leaves part of the last tile idle.
const TILE_COLUMNS: [f64; 2] = [128.0, 256.0];
/// The host's time for one adapter's kernels, in dense layers.
const ADAPTER_LAUNCHES: f64 = 0.15;

/// How tensor parallelism divides a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Split {
    Outputs,
    Inputs,
    Whole,
}

/// The projections of one input. They are timed as one product.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub(crate) inputs: f64,
    pub(crate) outputs: f64,
    pub(crate) split: Split,
    pub(crate) bias: bool,
    /// Whether each routed expert has one.
    pub(crate) routed: bool,
    /// The modules that the model's code has for it: the names under which LoRA adapts each, and its outputs.
    modules: [(Set<LoraTarget>, f64); 4],
}

impl Linear {
    /// One that is never adapted.
    pub(crate) fn new(inputs: f64, outputs: f64, split: Split) -> Linear {
        Self::of_modules(inputs, &[(Set::default(), outputs)], split)
    }

    pub(crate) fn named(target: LoraTarget, inputs: f64, outputs: f64, split: Split) -> Linear {
        Self::of_modules(inputs, &[(Set::of([target]), outputs)], split)
    }

    pub(crate) fn of_modules(inputs: f64, parts: &[(Set<LoraTarget>, f64)], split: Split) -> Linear {
        let modules = std::array::from_fn(|index| parts.get(index).copied().unwrap_or_default());
        let outputs = parts.iter().map(|&(_, outputs)| outputs).sum();
        Linear { inputs, outputs, split, bias: false, routed: false, modules }
    }

    pub(crate) fn with_bias(self, bias: bool) -> Linear {
        Linear { bias, ..self }
    }

    /// The same as one module, if the model's code has it so.
    pub(crate) fn fused_if(self, is_fused: bool) -> Linear {
        let targets = self.modules.iter().fold(Set::default(), |all, &(targets, _)| all | targets);
        if is_fused { Self::of_modules(self.inputs, &[(targets, self.outputs)], self.split) } else { self }
    }

    pub(crate) fn size(&self) -> f64 {
        self.inputs * self.outputs
    }

    /// The matrix and its bias.
    pub(crate) fn parameters(&self) -> f64 {
        self.size() + if self.bias && self.inputs > 0.0 { self.outputs } else { 0.0 }
    }

    /// The parameters of its adapters, for each unit of their rank.
    pub(crate) fn adapter_width(&self, targets: Set<LoraTarget>) -> f64 {
        let (count, outputs) = self.adapters(targets);
        count * self.inputs + outputs
    }

    /// How many of its modules are adapted, and their outputs.
    fn adapters(&self, targets: Set<LoraTarget>) -> (f64, f64) {
        let adapted = self
            .modules
            .iter()
            .filter(|(names, outputs)| names.meets(targets) && outputs * self.inputs > 0.0);
        adapted.fold((0.0, 0.0), |(count, sum), (_, outputs)| (count + 1.0, sum + outputs))
    }

    /// The part that one of `ways` GPUs holds.
    fn shard(mut self, ways: f64) -> Linear {
        match self.split {
            Split::Outputs => {
                self.outputs /= ways;
                self.modules.iter_mut().for_each(|(_, outputs)| *outputs /= ways);
            }
            Split::Inputs => self.inputs /= ways,
            Split::Whole => {}
        }
        self
    }
}

impl Tally<'_> {
    /// A layer's product over the micro-batch's tokens. Returns the seconds of its forward.
    pub(crate) fn linear(&mut self, linear: Linear) -> f64 {
        let rows = if linear.split == Split::Whole { self.tokens.outer } else { self.tokens.inner };
        self.linear_on(linear, rows)
    }

    /// The same over `rows` tokens, which a routed one spreads over the local experts.
    pub(crate) fn linear_on(&mut self, linear: Linear, rows: f64) -> f64 {
        if linear.size() == 0.0 {
            return 0.0;
        }
        let (shard, group) = (self.shard, usize::from(linear.routed));
        let (linear, copies) = match linear.routed {
            true => (linear.shard(shard.layout.expert_tp()), shard.local_experts()),
            false => (linear.shard(shard.tp.size), 1.0),
        };
        let own = copies * linear.parameters();
        let parameters = &mut self.cost.parameters;
        parameters.linear[group] += own;
        parameters.all[group] += own;
        if shard.is_frozen() {
            self.adapters(&linear, rows, copies);
        } else {
            parameters.trained[group] += own;
            // Under sequence parallelism the input is gathered again for the weight gradient.
            let input_rows =
                if linear.routed || linear.split == Split::Inputs { rows } else { self.tokens.outer };
            let operands = input_rows * linear.inputs + rows * linear.outputs;
            self.cost.for_weights += operands * shard.training.dtype.bytes();
        }
        self.prepare_operands(&linear, rows, copies);
        self.product(shard.training.dtype, &linear, rows, copies)
    }

    /// What a product keeps of its input, which has this many elements. Autocast copies a norm's output for each module.
    pub(crate) fn save_input(&mut self, linear: &Linear, elements: f64, follows_norm: bool) {
        let (shard, training) = (self.shard, self.shard.training);
        let bytes = if shard.is_frozen() {
            let (adapters, _) = linear.adapters(training.lora_targets);
            // PEFT casts the input to its fp32 adapters' type, and autocast casts it back.
            let each = if shard.has_wide_adapters() && !training.autocast { 4.0 } else { shard.element };
            match (training.lora_dropout, shard.has_wide_adapters()) {
                (true, _) => adapters * (each + 1.0),
                (false, true) => adapters * each,
                (false, false) => adapters.min(1.0) * each,
            }
        } else if follows_norm && shard.stream > shard.element {
            shard.element * linear.modules.iter().filter(|(_, outputs)| *outputs > 0.0).count() as f64
        } else {
            training.dtype.bytes()
        };
        self.save(elements * bytes);
    }

    /// The forward and both gradients of `copies` matrices that share `rows` tokens.
    pub(crate) fn product(&mut self, dtype: Dtype, linear: &Linear, rows: f64, copies: f64) -> f64 {
        let shard = self.shard;
        let padded = rows + if linear.routed { copies * TILE_ROWS / 2.0 } else { 0.0 };
        let kernels = if shard.training.grouped_gemm { 1.0 } else { copies };
        let (inputs, outputs, weights) =
            (rows * linear.inputs, rows * linear.outputs, copies * linear.size());
        let columns = TILE_COLUMNS[usize::from(shard.device.cluster.gpu.supports(Dtype::Fp8))];
        let tiled = |width: f64| (width / columns).ceil() * columns;
        let [tiled_inputs, tiled_outputs] = [linear.inputs, linear.outputs].map(tiled);
        let product = |depth: f64, read: f64, written: f64| {
            let (flops, bytes) =
                (2.0 * padded * tiled_inputs * tiled_outputs, read * dtype.bytes() + written);
            shard.device.matmul(Product { dtype, flops, depth, bytes, kernels, is_grouped: copies > 1.0 })
        };
        let forward = product(linear.inputs, inputs + weights, outputs * shard.element);
        self.spend(
            Activity::Matmul,
            forward,
            product(linear.outputs, outputs + weights, inputs * shard.element),
        );
        if !shard.is_frozen() {
            // The product adds to the gradient so far, which it reads and writes.
            let sum = 2.0 * weights * shard.gradient_element();
            self.cost.passes.weight[Activity::Matmul] += product(rows / copies, inputs + outputs, sum);
        }
        forward
    }

    /// Casts to fp8, and weights that are cast or dequantised each time they are used.
    fn prepare_operands(&mut self, linear: &Linear, rows: f64, copies: f64) {
        let (shard, weights) = (self.shard, copies * linear.size());
        if shard.training.dtype == Dtype::Fp8 {
            // With a scale for each row, each orientation needs a pass for its maxima and another for its cast.
            let passes = if shard.training.fp8_recipe == Fp8Recipe::Rowwise { 4.0 } else { 1.0 };
            let cast =
                |elements: f64| passes * shard.device.stream(shard.constants.fp8_cast_bytes * elements, 1.0);
            self.spend(Activity::MemoryBound, cast(rows * linear.inputs), cast(rows * linear.outputs));
        }
        if shard.is_quantised() {
            let restore = shard.device.stream(weights * shard.constants.dequantise_bytes, 2.0);
            self.spend(Activity::MemoryBound, restore, restore);
            self.work_on(linear.size() * shard.element);
        } else {
            self.cast_weights(weights);
        }
    }

    /// Autocast makes a 16-bit copy of fp32 weights, which the backward needs.
    pub(crate) fn cast_weights(&mut self, weights: f64) {
        if self.shard.stream > self.shard.element {
            self.save(weights * self.shard.element);
            self.stream(3.0 * weights, 1.0);
        }
    }

    /// LoRA's thin products are bound by reading and writing their operands.
    fn adapters(&mut self, linear: &Linear, rows: f64, copies: f64) {
        let (shard, group) = (self.shard, usize::from(linear.routed));
        let (count, outputs) = linear.adapters(shard.training.lora_targets);
        let parameters = copies * f64::from(shard.training.lora_rank) * (count * linear.inputs + outputs);
        self.cost.parameters.all[group] += parameters;
        self.cost.parameters.trained[group] += parameters;
        // Unfused, the output is written, scaled and added, and an fp32 adapter's input is cast there and back.
        let input_passes = if shard.has_wide_adapters() { 7.0 } else { 1.0 };
        let output_passes = if shard.is_eager { 6.0 } else { 3.0 };
        let elements = rows * (input_passes * count * linear.inputs + output_passes * outputs);
        self.stream(elements / shard.constants.thin, 3.0 * count);
        let operands = rows * (count * linear.inputs + outputs) * shard.element;
        self.cost.passes.weight[Activity::MemoryBound] +=
            shard.device.stream(operands / shard.constants.thin, 2.0 * count);
        self.cost.for_weights += operands;
        self.launch(ADAPTER_LAUNCHES * count);
    }
}
