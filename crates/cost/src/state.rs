//! The bytes of weights, gradients and optimizer state, as each kind of stack holds them.

use crate::footprint::bytes;
use crate::shard::{Parameters, Shard, total};
use crate::{Dtype, Footprint, GradientStorage, MasterWeights, Optimizer};

/// Bytes of a quantised weight's share of its block's scale.
const SCALE_BYTES: f64 = 1.0 / 32.0;

impl Shard<'_> {
    /// The state while micro-batches run, with all the gradients that add up over them.
    pub(crate) fn state_bytes(&self, held: &Parameters) -> Footprint {
        let training = self.training;
        let each = self.weight_bytes(held, self.stored_element(), self.trained_element());
        let weights = match self.zero_stage == 3 || self.is_fsdp() {
            true if self.offloads_params() => 0.0,
            true => self.own(each),
            false => total(each),
        };
        // An fp8 weight and its transpose take the room of the 16-bit one, or stay beside it for a whole step.
        let has_casts = training.dtype == Dtype::Fp8 && !training.fp8_params && self.zero_stage < 3;
        let casts = if has_casts { 2.0 * total(held.linear) } else { 0.0 };
        let gradients = if self.defers_reduction() {
            self.wire_element() * total(held.trained)
        } else if self.zero_stage >= 2 {
            (1.0 - training.offloaded()) * self.gradient_element() * self.own(held.trained)
        } else {
            self.gradient_element() * total(held.trained)
        };
        let optimizer = (1.0 - training.offloaded()) * self.optimizer_bytes(held);
        let [weights, gradients, optimizer] = [weights + casts, gradients, optimizer].map(bytes);
        Footprint { weights, gradients, optimizer, ..Footprint::default() }
    }

    /// The state during the optimizer's step, when no activation is left.
    pub(crate) fn update_bytes(&self, held: &Parameters) -> Footprint {
        let (mut state, training) = (self.state_bytes(held), self.training);
        let updated = (1.0 - training.offloaded()) * self.updated(held.trained);
        if self.storage == GradientStorage::Tensors {
            if self.defers_reduction() {
                state.gradients = bytes(self.gradient_element() * updated);
            }
            // PyTorch's default Adam takes the root of all second moments at once.
            if !training.fused_optimizer.unwrap_or(false)
                && matches!(training.optimizer, Optimizer::Adam | Optimizer::AdamBf16)
            {
                state.optimizer += bytes(self.trained_element() * updated);
            }
        } else if self.gradient_element() < 4.0 && self.master_element() == 4.0 {
            state.gradients += bytes(4.0 * updated);
        }
        state
    }

    /// Moments and master weights of this GPU's share, wherever they are kept.
    pub(crate) fn optimizer_bytes(&self, held: &Parameters) -> f64 {
        // Moments have the type of what they update.
        let moment = if self.master_element() > 0.0 { 4.0 } else { self.trained_element() };
        let updated = self.updated(held.trained);
        let moments = match self.training.optimizer {
            Optimizer::Adam => 2.0 * moment * updated,
            Optimizer::AdamBf16 => 4.0 * updated,
            Optimizer::Adam8bit => 2.0 * updated,
            // One momentum for each matrix of a layer, and Adam for the rest.
            Optimizer::Muon => moment * (2.0 * updated - self.updated(held.linear).min(updated)),
            Optimizer::Sgd => moment * updated,
            Optimizer::Adafactor => 0.0,
        };
        moments + self.master_element() * updated
    }

    /// The bytes of these weights, of which those that are frozen and not quantised take `frozen` each.
    pub(crate) fn weight_bytes(&self, held: &Parameters, frozen: f64, trained: f64) -> [f64; 2] {
        let packed = if self.is_quantised() {
            f64::from(self.training.weight_bits) / 8.0 + SCALE_BYTES
        } else {
            frozen
        };
        [0, 1].map(|group| {
            let (all, learned) = (held.all[group], held.trained[group]);
            learned * trained + (all - learned) * frozen + held.linear[group] * (packed - frozen)
        })
    }

    /// Bytes of a gradient where it adds up.
    pub(crate) fn gradient_element(&self) -> f64 {
        match self.storage {
            GradientStorage::Tensors => self.trained_element(),
            // DeepSpeed's estimator counts ZeRO-3's in fp32, and its bf16 pipeline keeps them so.
            GradientStorage::Buckets
                if self.zero_stage == 3 || self.zero_stage > self.training.zero_stage =>
            {
                4.0
            }
            _ if self.training.fp32_gradients => 4.0,
            _ => self.element,
        }
    }

    /// Bytes of a gradient on the wire.
    pub(crate) fn wire_element(&self) -> f64 {
        match self.storage {
            GradientStorage::Tensors if !self.is_fsdp() => self.trained_element(),
            _ if self.training.fp32_gradients && self.training.dtype != Dtype::Fp16 => 4.0,
            _ => self.element,
        }
    }

    /// The parameters among these that this GPU updates.
    pub(crate) fn updated(&self, counts: [f64; 2]) -> f64 {
        if self.zero_stage > 0 { self.own(counts) } else { total(counts) }
    }

    pub(crate) fn offloads_params(&self) -> bool {
        self.training.offload_params && (self.zero_stage == 3 || self.is_fsdp())
    }

    /// Whether whole gradients add up over the micro-batches and are scattered once, though they could be sharded.
    pub(crate) fn defers_reduction(&self) -> bool {
        let usual = self.layout.pp > 1 && self.is_fsdp();
        self.zero_stage >= 2
            && self.microbatches() > 1.0
            && self.training.defer_gradient_reduction.unwrap_or(usual)
    }

    /// Whether gathered weights are freed after a layer's forward, and gathered again for its backward.
    pub(crate) fn reshards(&self) -> bool {
        self.zero_stage == 3 && self.training.reshard_after_forward.unwrap_or(self.layout.pp == 1)
    }

    /// Whether no gradient exists before the step's only backward makes it.
    pub(crate) fn starts_without_gradients(&self) -> bool {
        let is_lazy = match self.storage {
            GradientStorage::Buffer => false,
            GradientStorage::Buckets => self.zero_stage < 3,
            GradientStorage::Tensors => true,
        };
        is_lazy && self.layout.pp == 1 && self.microbatches() == 1.0
    }

    fn stored_element(&self) -> f64 {
        if self.master == MasterWeights::Model { 4.0 } else { self.stream }
    }

    /// PEFT keeps its adapters in fp32 whatever the model's type.
    fn trained_element(&self) -> f64 {
        if self.is_frozen() && self.master != MasterWeights::Optimizer { 4.0 } else { self.stored_element() }
    }

    /// A precision-aware optimizer keeps only the 16 bits that a bf16 weight lacks.
    fn master_element(&self) -> f64 {
        match self.master {
            MasterWeights::Optimizer if self.element < 4.0 && self.training.precision_aware_optimizer => 2.0,
            MasterWeights::Optimizer if self.element < 4.0 => 4.0,
            _ => 0.0,
        }
    }
}
