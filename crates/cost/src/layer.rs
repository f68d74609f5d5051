//! The time of one micro-batch in a layer, in the embedding and in the head.

use crate::device::{Group, exposed};
use crate::model::LayerKind;
use crate::shard::Shard;
use crate::weights::{Linear, Role, Split};
use crate::work::{Activity, Passes, Work};
use crate::{Dtype, Loss, Recompute};

/// An element-wise backward reads a gradient and a saved input where its forward read one input.
const STREAM_BACKWARD: f64 = 1.6;
/// Eager PyTorch makes a pass over memory for each arithmetic step of a norm, rotation or activation.
const EAGER_TRAFFIC: f64 = 3.0;
/// Fused attention's backward runs five products where its forward runs two.
const FLASH_BACKWARD: f64 = 2.5;

impl Shard<'_> {
    pub(crate) fn layer_passes(&self, kind: LayerKind) -> Passes {
        let attention = self.attention(kind);
        let mut passes = attention;
        let tokens = self.tokens(kind);
        for (linear, copies) in self.linears(kind) {
            let rows = match (linear.role, linear.split) {
                (Role::Expert, _) => tokens.routed,
                (Role::CrossKv, _) => self.tokens(LayerKind::Encoder).inner,
                (_, Split::Whole) => tokens.outer,
                _ => tokens.inner,
            };
            self.add_linear(&mut passes, self.training.dtype, linear, rows, copies);
            self.add_adapter(&mut passes, linear, rows);
        }
        self.add_element_wise(&mut passes, kind);
        self.add_launches(
            &mut passes,
            if kind == LayerKind::Experts { self.constants.host_experts } else { 1.0 },
        );
        let has_split_mlp = self.model.common_ffn(kind) > 0.0 || self.layout.ep == 1;
        self.add_tensor_parallel(
            &mut passes,
            tokens.inner,
            kind.attentions() + f64::from(u8::from(has_split_mlp)),
        );
        self.add_expert_parallel(&mut passes, tokens.routed);
        passes.redo = match self.training.recompute {
            Recompute::None => Work::default(),
            Recompute::Selective if self.training.selective_ops => {
                let mut redo = passes.forward * 0.5;
                (redo[Activity::Attention], redo[Activity::ContextParallel]) = (0.0, 0.0);
                redo[Activity::MemoryBound] = passes.forward[Activity::MemoryBound];
                redo
            }
            Recompute::Selective => attention.forward,
            Recompute::Full => passes.forward,
        };
        passes
    }

    pub(crate) fn embedding_passes(&self) -> Passes {
        let mut passes = Passes::default();
        let rows = self.tokens(self.model.layer_kinds()[0]).inner;
        let bytes = rows * self.hidden * self.element;
        self.add_table_projection(&mut passes, rows);
        passes.spend(
            Activity::MemoryBound,
            self.device.stream(4.0 * bytes, 4.0),
            self.device.stream(2.0 * bytes, 2.0),
        );
        passes.spend(Activity::TensorParallel, self.tp.all_reduce(bytes), 0.0);
        if !self.is_frozen() {
            // The gradient is written as a whole table, then added to the fp32 one.
            let table = self.local_table() * (2.0 * self.element + 8.0);
            passes.weight[Activity::MemoryBound] += self.device.stream(table, 3.0);
        }
        self.add_launches(&mut passes, 1.0);
        passes
    }

    pub(crate) fn head_passes(&self) -> Passes {
        let mut passes = Passes::default();
        let (rows, vocab) = (self.tokens(self.model.layer_kinds()[1]).inner, self.local_vocab());
        let inputs = self.model.table_width();
        let head = Linear { inputs, outputs: vocab, split: Split::Outputs, role: Role::Other };
        self.add_linear(&mut passes, self.training.dtype.wide(), head, rows, 1.0);
        self.add_table_projection(&mut passes, rows);
        // Bytes for each logit. Plain: a cast to fp32, then maximum, subtraction, exponential, sum and division.
        let (forward, backward) = match self.training.loss {
            Loss::InPlace => (6.0, 4.0),
            Loss::Compiled => (22.0, 10.0),
            Loss::Plain => (38.0, 14.0),
        };
        let loss = |bytes: f64| self.device.stream(bytes * rows * vocab, 6.0);
        passes.spend(Activity::MemoryBound, loss(forward), loss(backward));
        self.add_tensor_parallel(&mut passes, rows, 0.5);
        self.add_launches(&mut passes, 1.0);
        passes
    }

    fn add_table_projection(&self, passes: &mut Passes, rows: f64) {
        if let Some(projection) = self.model.table_projection() {
            self.add_linear(passes, self.training.dtype.wide(), projection, rows, 1.0);
        }
    }

    /// `rows` tokens in all, spread over `copies` matrices in one grouped product.
    fn add_linear(&self, passes: &mut Passes, dtype: Dtype, linear: Linear, rows: f64, copies: f64) {
        let flops = 2.0 * rows * linear.size();
        let (inputs, outputs, weights) =
            (rows * linear.inputs, rows * linear.outputs, copies * linear.size());
        let product = |depth: f64, read: f64, written: f64| {
            self.device.matmul(dtype, flops, depth, read * dtype.bytes() + written)
        };
        let forward = product(linear.inputs, inputs + weights, outputs * self.element);
        passes.spend(
            Activity::Matmul,
            forward,
            product(linear.outputs, outputs + weights, inputs * self.element),
        );
        if !self.is_frozen() {
            // The product adds to an fp32 gradient, which it reads and writes.
            passes.weight[Activity::Matmul] += product(rows / copies, inputs + outputs, weights * 8.0);
        }
        if dtype == Dtype::Fp8 {
            // Read in 16 bits, written in 8 once plain and once transposed.
            let cast = |elements: f64| self.device.stream(4.0 * elements, 1.0);
            passes.spend(Activity::MemoryBound, cast(inputs), cast(outputs));
        }
    }

    /// LoRA's thin products are bound by reading their operands.
    fn add_adapter(&self, passes: &mut Passes, linear: Linear, rows: f64) {
        if self.is_frozen() {
            let seconds =
                self.device.stream(rows * (linear.inputs + 3.0 * linear.outputs) * self.element, 3.0);
            passes.spend(Activity::MemoryBound, seconds, seconds);
            passes.weight[Activity::MemoryBound] += seconds;
        }
    }

    fn attention(&self, kind: LayerKind) -> Passes {
        let (model, dtype, rows) = (self.model, self.training.dtype.wide(), self.tokens(kind).inner);
        let widths = model.widths();
        let flops_per_key = 2.0 * rows * (widths.query + widths.output) / self.tp.size;
        let (forward, backward) = if self.training.flash_attention {
            let flops = flops_per_key * model.keys_attended(kind);
            let seconds =
                self.device.fused_attention(dtype, flops, model.seq_of(kind), model.head_dim.into());
            (seconds, FLASH_BACKWARD * seconds)
        } else {
            // Passes over the scores: two products and softmax, then dropout with its one-byte mask.
            let dropout = if model.dropout { 2.0 * self.element + 1.0 } else { 0.0 };
            let pass = |products: f64, passes: f64| {
                let bytes = self.scores(kind) * (passes * self.element + dropout);
                self.device.unfused_attention(
                    dtype,
                    products * flops_per_key * model.keys_scored(kind),
                    bytes,
                )
            };
            (pass(1.0, 4.0), pass(2.0, 7.0))
        };
        let mut passes = Passes::default();
        passes.spend(Activity::Attention, forward, backward);
        if self.layout.cp > 1 {
            // Keys and values travel round a ring beside the attention, and their gradients with them on the way back.
            let ring = self.device.ring(Group { size: self.layout.cp.into(), stride: self.tp.size });
            let bytes = ring.size * rows * (widths.key + widths.value) / self.tp.size * self.element;
            let shown = |bytes, beside| exposed(ring.gather(bytes), beside, self.constants.beside_matmul);
            passes.spend(Activity::ContextParallel, shown(bytes, forward), shown(2.0 * bytes, backward));
            self.add_collective_launches(&mut passes, 2.0, [ring.size - 1.0, ring.size]);
        }
        passes
    }

    fn add_element_wise(&self, passes: &mut Passes, kind: LayerKind) {
        let (model, tokens, widths) = (self.model, self.tokens(kind), self.model.widths());
        let blocks = kind.attentions() + 1.0;
        // Elements read and written for each token. A block has a norm (2) and a residual add (3, and a mask).
        let around = blocks * (5.0 + if model.dropout { 0.5 } else { 0.0 }) * self.hidden;
        let qk_passes = if model.qk_norm { 4.0 } else { 2.0 };
        let attention = kind.attentions() * (qk_passes * (widths.query + widths.key) + 2.0 * widths.output);
        let activation = model.mlp_branches() + 1.0;
        let inside = (attention + activation * model.common_ffn(kind)) / self.tp.size;
        // Routed tokens are gathered and scattered, and sorted twice more around an all-to-all.
        let moves = if self.layout.ep > 1 { 7.0 } else { 3.0 };
        let routed = moves * self.hidden + activation * f64::from(model.expert_ffn) / self.layout.expert_tp();
        let elements = tokens.outer * around + tokens.inner * inside + tokens.routed * routed;
        let kernels = 4.0 * blocks + if kind == LayerKind::Experts { 12.0 } else { 0.0 };
        let eager = if self.training.fused_kernels { 1.0 } else { EAGER_TRAFFIC };
        let forward = eager * self.device.stream(elements * self.element, kernels);
        passes.spend(Activity::MemoryBound, forward, STREAM_BACKWARD * forward);
    }

    /// Each block ends in an all-reduce; sequence parallelism splits that into a gather and a scatter.
    fn add_tensor_parallel(&self, passes: &mut Passes, rows: f64, blocks: f64) {
        if self.layout.tp == 1 {
            return;
        }
        let bytes = rows * self.hidden * self.element;
        let (gather, split) = (blocks * self.tp.gather(bytes), self.training.sequence_parallel);
        // Megatron always runs the input gradient's reduction beside the weight gradient's product.
        let (forward, backward_alone, backward_beside) = if split {
            (2.0 * gather, gather, 2.0 * gather)
        } else {
            (blocks * self.tp.all_reduce(bytes), 0.0, blocks * self.tp.all_reduce(bytes))
        };
        let products = passes.forward[Activity::Matmul];
        let beside = |seconds: f64| exposed(seconds, products, self.constants.beside_matmul);
        let alone = |seconds: f64| if self.training.overlap_tp && split { beside(seconds) } else { seconds };
        passes.spend(
            Activity::TensorParallel,
            alone(forward),
            alone(backward_alone) + beside(backward_beside),
        );
        let calls = if split { [2.0, 3.0] } else { [1.0, 1.0] };
        self.add_collective_launches(passes, self.tp.size, calls.map(|calls| blocks * calls));
    }

    /// Tokens go to their experts and come back, evenly spread.
    fn add_expert_parallel(&self, passes: &mut Passes, routed: f64) {
        if self.layout.ep == 1 || routed == 0.0 {
            return;
        }
        let (bytes, expert_tp) = (routed * self.hidden * self.element, self.layout.expert_tp());
        let group = Group { size: self.layout.ep.into(), stride: expert_tp };
        let exchange = 2.0 * self.device.all_to_all(group, bytes / expert_tp);
        passes.spend(Activity::ExpertParallel, exchange, exchange);
        let split = 2.0 * self.device.ring(Group { size: expert_tp, stride: 1.0 }).gather(bytes);
        passes.spend(Activity::TensorParallel, split, split);
        self.add_collective_launches(passes, group.size, [2.0, 2.0]);
    }

    fn add_launches(&self, passes: &mut Passes, layers: f64) {
        let forward = layers * self.constants.host_layer_us * 1e-6;
        passes.forward.host += forward;
        passes.input.host += forward * self.constants.host_backward;
    }

    fn add_collective_launches(&self, passes: &mut Passes, members: f64, [forward, backward]: [f64; 2]) {
        let each = members.log2() * self.constants.host_collective_us * 1e-6;
        passes.forward.host += forward * each;
        passes.input.host += backward * each;
    }
}
