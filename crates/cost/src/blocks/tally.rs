//! Adds up the time and bytes of one micro-batch, operation by operation.

use crate::device::exposed;
use crate::shard::{Parameters, Shard, Tokens};
use crate::work::{Activity, Passes};
use crate::{Offloaded, Recompute, Recomputed};

/// An element-wise backward reads a gradient and a saved input where its forward read one input.
const STREAM_BACKWARD: f64 = 1.6;
/// Passes over its input that an eager RMSNorm makes in its six kernels, most of them in fp32.
const EAGER_NORM_PASSES: f64 = 18.0;
/// The share of the products' time that recomputation by operator repeats: keys, attention's output and one branch.
const REPEATED_PRODUCTS: f64 = 0.4;

/// What one micro-batch takes in a part of the model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub(crate) passes: Passes,
    pub(crate) parameters: Parameters,
    /// All that the backward needs from the forward.
    pub(crate) needed: f64,
    /// What of that waits on the GPU.
    pub(crate) saved: f64,
    /// The same if the part is recomputed.
    pub(crate) kept: f64,
    /// What waits on the host.
    pub(crate) offloaded: f64,
    /// Kept from the input-gradient pass for the weight-gradient pass.
    pub(crate) for_weights: f64,
    /// Gradients and buffers that exist only during the backward.
    pub(crate) working: f64,
}

impl Cost {
    /// This and `count` of the other, one after another.
    pub(crate) fn plus(&self, other: &Cost, count: f64) -> Cost {
        Cost {
            passes: self.passes.plus(&other.passes, count),
            parameters: self.parameters + other.parameters * count,
            needed: self.needed + count * other.needed,
            saved: self.saved + count * other.saved,
            kept: self.kept + count * other.kept,
            offloaded: self.offloaded + count * other.offloaded,
            for_weights: self.for_weights + count * other.for_weights,
            working: self.working.max(other.working),
        }
    }
}

pub(crate) struct Tally<'s> {
    pub(crate) shard: &'s Shard<'s>,
    pub(crate) tokens: Tokens,
    pub(crate) cost: Cost,
    /// Whether a recomputation repeats the operations that are being added, so that they keep nothing.
    is_redone: bool,
    /// Whether what they save goes to the host.
    is_offloaded: bool,
}

impl<'s> Tally<'s> {
    /// For a part that is never recomputed, on samples of `seq` tokens.
    pub(crate) fn new(shard: &'s Shard<'s>, seq: f64) -> Self {
        Tally {
            shard,
            tokens: shard.tokens(seq),
            cost: Cost::default(),
            is_redone: false,
            is_offloaded: false,
        }
    }

    /// A layer, whose blocks `add` adds.
    pub(crate) fn layer(mut self, add: impl FnOnce(&mut Self)) -> Cost {
        let (shard, training) = (self.shard, self.shard.training);
        self.is_redone = training.recompute == Recompute::Full || self.is_by_operator();
        if self.is_redone {
            let is_split = training.distribute_saved_activations && !training.sequence_parallel;
            self.cost.kept = self.stream_bytes() / if is_split { shard.tp.size } else { 1.0 };
        }
        add(&mut self);
        if self.is_by_operator() {
            let redo = &mut self.cost.passes.redo;
            (redo[Activity::Attention], redo[Activity::ContextParallel]) = (0.0, 0.0);
            redo[Activity::ExpertParallel] = 0.0;
            redo[Activity::Matmul] *= REPEATED_PRODUCTS;
            redo[Activity::TensorParallel] *= 0.5;
        }
        let mut cost = self.cost;
        cost.kept = cost.kept.min(cost.saved);
        let share = training.offload_activations;
        cost.offloaded += share * cost.kept;
        (cost.saved, cost.kept) = ((1.0 - share) * cost.saved, (1.0 - share) * cost.kept);
        if cost.offloaded > 0.0 {
            let copy = shard.device.host_copy(cost.offloaded);
            let shown = |beside: f64| exposed(copy, beside, shard.constants.beside_pass);
            let (forward, backward) = (cost.passes.forward.seconds(), cost.passes.backward_seconds());
            cost.passes.spend(Activity::Offload, shown(forward), shown(backward));
        }
        cost
    }

    /// Adds a module that selective recomputation may name. It then keeps only `input` bytes.
    pub(crate) fn module(&mut self, module: Recomputed, input: f64, add: impl FnOnce(&mut Self)) {
        let (training, before) = (self.shard.training, self.is_redone);
        if !before && training.recompute == Recompute::Selective && training.recompute_modules.has(module) {
            self.cost.kept += input;
            self.is_redone = true;
        }
        add(self);
        self.is_redone = before;
    }

    /// Adds operations whose saved tensors may be named for offload.
    pub(crate) fn offloadable(&mut self, name: Offloaded, add: impl FnOnce(&mut Self)) {
        self.is_offloaded = self.shard.training.offload_modules.has(name);
        add(self);
        self.is_offloaded = false;
    }

    pub(crate) fn save(&mut self, bytes: f64) {
        self.cost.needed += bytes;
        match (self.is_redone, self.is_offloaded) {
            (true, _) => self.cost.saved += bytes,
            (false, true) => self.cost.offloaded += bytes,
            (false, false) => {
                self.cost.saved += bytes;
                self.cost.kept += bytes;
            }
        }
    }

    /// Outputs that recomputation by operator keeps: attention's, and every second product's.
    pub(crate) fn keep_by_operator(&mut self, elements: f64) {
        if self.is_by_operator() {
            self.cost.kept += elements * self.shard.element;
        }
    }

    /// The backward holds these bytes at one moment, beside the gradients of the residual stream.
    pub(crate) fn work_on(&mut self, bytes: f64) {
        let stream = 2.0 * self.tokens.inner * self.shard.hidden * self.shard.element;
        self.cost.working = self.cost.working.max(stream + bytes);
    }

    pub(crate) fn spend(&mut self, activity: Activity, forward: f64, backward: f64) {
        self.cost.passes.spend(activity, forward, backward);
        if self.is_redone {
            self.cost.passes.redo[activity] += forward;
        }
    }

    /// Element-wise kernels whose forward reads and writes this many elements.
    pub(crate) fn stream(&mut self, elements: f64, kernels: f64) {
        let forward = self.shard.device.stream(elements * self.shard.element, kernels);
        self.spend(Activity::MemoryBound, forward, STREAM_BACKWARD * forward);
    }

    /// The host's time to launch this share of a dense layer.
    pub(crate) fn launch(&mut self, layers: f64) {
        let forward = layers * self.shard.host_layer;
        self.host(forward, forward * self.shard.constants.host_backward);
    }

    /// The host's time for this many collectives in the forward and in the backward.
    pub(crate) fn launch_collectives(&mut self, members: f64, [forward, backward]: [f64; 2]) {
        let each = members.log2() * self.shard.host_collective;
        self.host(forward * each, backward * each);
    }

    /// Parameters that no adapter and no quantisation touches.
    pub(crate) fn vectors(&mut self, count: f64) {
        self.cost.parameters = self.cost.parameters + self.shard.plain_parameters(count);
    }

    /// A norm over these many elements, which are `bytes` wide. It saves its input; an eager one does so in fp32, and
    /// an eager RMSNorm also saves what it multiplies its weight with.
    pub(crate) fn norm(&mut self, elements: f64, bytes: f64) {
        let shard = self.shard;
        if shard.is_eager && shard.model.has_rms_norm() {
            self.save(elements * (4.0 + if shard.is_frozen() { 0.0 } else { bytes }));
            self.stream(EAGER_NORM_PASSES * elements, 6.0);
        } else {
            self.save(elements * if shard.is_eager && shard.training.autocast { 4.0 } else { bytes });
            self.stream(2.0 * elements, 1.0);
        }
    }

    /// The norm before a block.
    pub(crate) fn stream_norm(&mut self) {
        self.vectors(self.shard.model.norm_parameters());
        self.norm(self.tokens.outer * self.shard.hidden, self.shard.stream);
    }

    /// What follows a block: a second norm in some models, dropout, and the sum into the residual stream.
    pub(crate) fn residual(&mut self) {
        let (model, elements) = (self.shard.model, self.tokens.outer * self.shard.hidden);
        if model.post_norms {
            self.vectors(model.norm_parameters());
            self.norm(elements, self.shard.element);
        }
        if model.dropout {
            self.save(elements);
        }
        let mask = if model.dropout { 0.5 } else { 0.0 };
        self.stream((3.0 * self.shard.stream / self.shard.element + mask) * elements, 2.0);
    }

    /// A block ends in an all-reduce; sequence parallelism splits that into a gather and a scatter.
    /// `products` are the seconds of the block's forward products, which may hide them.
    pub(crate) fn tensor_parallel(&mut self, products: f64, share: f64) {
        let shard = self.shard;
        if shard.layout.tp == 1 {
            return;
        }
        let bytes = self.tokens.inner * shard.hidden * shard.element;
        let (gather, split) = (share * shard.tp.gather(bytes), shard.training.sequence_parallel);
        // The input gradient's reduction runs beside the weight gradient's product.
        let (forward, backward_alone, backward_beside) = if split {
            (2.0 * gather, gather, 2.0 * gather)
        } else {
            (share * shard.tp.all_reduce(bytes), 0.0, share * shard.tp.all_reduce(bytes))
        };
        let beside = |seconds: f64| exposed(seconds, products, shard.constants.beside_matmul);
        let alone = |seconds: f64| if shard.training.overlap_tp && split { beside(seconds) } else { seconds };
        self.spend(Activity::TensorParallel, alone(forward), alone(backward_alone) + beside(backward_beside));
        let calls = if split { [2.0, 3.0] } else { [1.0, 1.0] };
        self.launch_collectives(shard.tp.size, calls.map(|calls| share * calls));
    }

    /// The residual stream at one point.
    pub(crate) fn stream_bytes(&self) -> f64 {
        self.tokens.outer * self.shard.hidden * self.shard.stream
    }

    fn host(&mut self, forward: f64, backward: f64) {
        let passes = &mut self.cost.passes;
        passes.forward.host += forward;
        passes.input.host += backward;
        if self.is_redone {
            passes.redo.host += forward;
        }
    }

    fn is_by_operator(&self) -> bool {
        self.shard.training.recompute == Recompute::Selective && self.shard.training.selective_ops
    }
}
