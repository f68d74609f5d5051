//! Weights, gradients and optimizer state under ZeRO and offload: their bytes, and the time to move and update them.

use crate::device::exposed;
use crate::footprint::bytes;
use crate::shard::{Parameters, Shard};
use crate::work::{Activity, Passes, Work};
use crate::{Dtype, Footprint};

/// Parameters that one node's CPUs update in a second with vectorised Adam. Assumed, not fitted.
const HOST_ADAM_RATE: f64 = 3e9;
/// Adam's two moments.
const MOMENT_BYTES: f64 = 8.0;

impl Shard<'_> {
    /// The state that stays on the GPU for the whole run.
    pub(crate) fn state_bytes(&self, held: &Parameters) -> Footprint {
        let (training, stage) = (self.training, self.zero_stage());
        let sharded_from =
            |least: u32, counts: [f64; 2]| if stage >= least { self.own(counts) } else { total(counts) };
        let resident = if self.offloads_params() { 0.0 } else { self.element * sharded_from(3, held.all) };
        // An fp8 weight and its transpose take the room of the 16-bit one, or stay beside it for a whole step.
        let has_casts = training.dtype == Dtype::Fp8 && !training.fp8_params && stage < 3;
        let casts = if has_casts { 2.0 * held.linear } else { 0.0 };
        let mixed = f64::from(u8::from(training.dtype != Dtype::Fp32));
        // The optimizer needs its own share in fp32. ZeRO-2 keeps a 16-bit shard as well.
        let is_narrow = stage == 2 || (stage < 2 && !training.fp32_gradients);
        let narrow = if is_narrow { 2.0 * mixed } else { 0.0 };
        let wide_from = if narrow > 0.0 { 1 } else { 2 };
        let gradients = narrow * sharded_from(2, held.trained) + 4.0 * sharded_from(wide_from, held.trained);
        // Below ZeRO-2, gradients add up on the GPU whatever is offloaded.
        let accumulator = if narrow > 0.0 { narrow } else { 4.0 };
        let pinned = if stage < 2 { accumulator * total(held.trained) } else { 0.0 };
        let on_gpu = 1.0 - training.offloaded();
        let gradients = pinned + on_gpu * (gradients - pinned);
        let optimizer = on_gpu * (MOMENT_BYTES + 4.0 * mixed) * sharded_from(1, held.trained);
        let [weights, gradients, optimizer] = [resident + casts, gradients, optimizer].map(bytes);
        Footprint { weights, gradients, optimizer, ..Footprint::default() }
    }

    /// Adds what ZeRO-2 and ZeRO-3 move for every micro-batch through these parameters.
    pub(crate) fn add_zero_traffic(&self, passes: &mut Passes, held: &Parameters) {
        if self.zero_stage() < 2 {
            return;
        }
        let gather = if self.zero_stage() == 3 { self.gather(held.all, self.element) } else { 0.0 };
        let scatter = self.gather(held.trained, self.element);
        let forward = passes.forward.seconds();
        let backward = (passes.input + passes.weight + passes.redo).seconds();
        let mut add = |activity, before: f64, after: f64| {
            passes.spend(
                activity,
                self.beside_pass(before, forward),
                self.beside_pass(before + after, backward),
            );
        };
        add(Activity::DataParallel, gather, scatter);
        let copy = |share: f64, counts| self.device.host_copy(share * self.element * self.own(counts));
        add(
            Activity::Offload,
            copy(self.offloads_params().into(), held.all),
            copy(self.training.offloaded(), held.trained),
        );
    }

    /// What a rank does once a step: reduce, update, gather. One micro-batch's passes can hide the collectives.
    pub(crate) fn step_tail(&self, held: &Parameters, forward: f64, backward: f64) -> Work {
        let gradient = self.gradient_bytes();
        let (reduce, gather) = match self.zero_stage() {
            0 => (self.gather(held.trained, 2.0 * gradient), 0.0),
            1 => (self.gather(held.trained, gradient), self.gather(held.trained, self.element)),
            2 => (0.0, self.gather(held.trained, self.element)),
            _ => (0.0, 0.0),
        };
        let mut tail = Work::default();
        tail[Activity::DataParallel] = self.beside_pass(reduce, backward) + self.beside_pass(gather, forward);
        let updated = if self.zero_stage() > 0 { self.own(held.trained) } else { total(held.trained) };
        let on_host = updated * self.training.offloaded();
        tail[Activity::Optimizer] = self.constants.host_step_ms * 1e-3
            + on_host * self.device.gpus_per_node() / HOST_ADAM_RATE
            + self.device.stream((updated - on_host) * self.constants.optimizer_bytes, 0.0);
        tail[Activity::Offload] = self.device.host_copy(2.0 * self.element * on_host);
        tail
    }

    /// Bytes of a gradient on the wire. Where bf16 ones add up in fp32, they travel so too.
    pub(crate) fn gradient_bytes(&self) -> f64 {
        let is_wide = self.training.fp32_gradients && self.training.dtype != Dtype::Fp16;
        if is_wide { 4.0 } else { self.element }
    }

    pub(crate) fn offloads_params(&self) -> bool {
        self.training.offload_params && self.zero_stage() == 3
    }

    fn beside_pass(&self, transfer: f64, pass: f64) -> f64 {
        if self.training.overlap_dp { exposed(transfer, pass, self.constants.beside_pass) } else { transfer }
    }

    fn gather(&self, counts: [f64; 2], each: f64) -> f64 {
        self.dp.iter().zip(counts).map(|(ring, count)| ring.gather(count * each)).sum()
    }

    /// This GPU's shard of these parameters.
    fn own(&self, counts: [f64; 2]) -> f64 {
        self.dp.iter().zip(counts).map(|(ring, count)| count / ring.size).sum()
    }
}

pub(crate) fn total(counts: [f64; 2]) -> f64 {
    counts[0] + counts[1]
}
