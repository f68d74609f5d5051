//! The time to gather, reduce and update the state.

use crate::device::exposed;
use crate::shard::{Parameters, Shard, total};
use crate::work::{Activity, Passes, Work};
use crate::{Dtype, Optimizer};

/// Parameters that one node's CPUs update in a second with vectorised Adam. Assumed, not fitted.
const HOST_ADAM_RATE: f64 = 3e9;
/// Muon's five Newton-Schulz steps are three products each.
const MUON_PRODUCTS: f64 = 15.0;

impl Shard<'_> {
    /// Adds what ZeRO-2, ZeRO-3 and FSDP move for every micro-batch through these parameters.
    pub(crate) fn add_zero_traffic(&self, passes: &mut Passes, held: &Parameters) {
        if self.zero_stage < 2 {
            return;
        }
        let on = |is_on: bool| f64::from(u8::from(is_on));
        let gathers = [on(self.gathers_each_microbatch()), on(self.reshards())];
        let (weights, scatters) = (self.gathered_bytes(held), on(!self.defers_reduction()));
        let (gather, scatter) =
            (self.gather(weights, 1.0), scatters * self.gather(held.trained, self.wire_element()));
        if self.dp[0].size > 1.0 {
            // Gathered weights are copied out of one flat buffer, and gradients into one.
            let unpack = self.device.stream(2.0 * total(weights), 1.0);
            let pack = self.device.stream(total(held.trained) * (self.element + self.wire_element()), 1.0);
            passes.spend(Activity::DataParallel, gathers[0] * unpack, gathers[1] * unpack + pack);
            let host = self.host_layer * self.constants.host_sharding;
            passes.forward.host += gathers[0] * host;
            passes.input.host += (gathers[1] + scatters) * host;
        }
        let (forward, backward) = (passes.forward.seconds(), passes.backward_seconds());
        let mut add = |activity, fetch: f64, after: f64| {
            let [before, again] = gathers.map(|times| times * fetch);
            passes.spend(
                activity,
                self.beside_pass(before, forward),
                self.beside_pass(again + after, backward),
            );
        };
        add(Activity::DataParallel, gather, scatter);
        let gradients = scatters * self.training.offloaded() * self.element * self.own(held.trained);
        let fetch = self.device.host_copy(on(self.offloads_params()) * self.own(weights));
        add(Activity::Offload, fetch, self.device.host_copy(gradients));
    }

    /// What a rank does once a step: reduce, update, gather. One micro-batch's passes can hide the collectives.
    pub(crate) fn step_tail(&self, held: &Parameters, forward: f64, backward: f64) -> Work {
        let wire = self.wire_element();
        let scatters = match self.zero_stage {
            0 => 2.0,
            1 => 1.0,
            _ => f64::from(u8::from(self.defers_reduction())),
        };
        let reduce = self.gather(held.trained, scatters * wire)
            + self.replicas.all_reduce(wire * self.own(held.trained));
        let gather = match self.zero_stage {
            0 => 0.0,
            _ if self.gathers_each_microbatch() => 0.0,
            _ => self.gather(held.trained, self.gathered_element()),
        };
        let mut tail = Work::default();
        tail[Activity::DataParallel] = self.beside_pass(reduce, backward) + self.beside_pass(gather, forward);
        let updated = self.updated(held.trained);
        let on_host = updated * self.training.offloaded();
        tail[Activity::Optimizer] = self.constants.host_step_ms * 1e-3
            + on_host * self.device.gpus_per_node() / HOST_ADAM_RATE
            + self.device.stream((updated - on_host) * self.constants.optimizer_bytes, 0.0);
        if self.training.optimizer == Optimizer::Muon {
            let flops = 2.0 * MUON_PRODUCTS * self.hidden * self.updated(held.linear).min(updated);
            tail[Activity::Optimizer] += self.device.plain_products(self.training.dtype.wide(), flops);
        }
        tail[Activity::Offload] = self.device.host_copy(2.0 * self.element * on_host);
        tail
    }

    /// The bytes of these weights once they are gathered.
    pub(crate) fn gathered_bytes(&self, held: &Parameters) -> [f64; 2] {
        let saving = self.element - self.gathered_element();
        let whole = self.weight_bytes(held, self.element, self.element);
        [0, 1].map(|group| whole[group] - if self.is_quantised() { 0.0 } else { saving * held.linear[group] })
    }

    /// In a pipeline, weights that are not freed after a forward stay for the whole step.
    fn gathers_each_microbatch(&self) -> bool {
        self.reshards() || ((self.zero_stage == 3 || self.is_fsdp()) && self.layout.pp == 1)
    }

    /// Weights with one scale for each tensor can travel in fp8.
    fn gathered_element(&self) -> f64 {
        let training = self.training;
        let is_narrow = training.dtype == Dtype::Fp8
            && training.fp8_params
            && training.fp8_recipe == crate::Fp8Recipe::Tensorwise;
        if is_narrow { 1.0 } else { self.element }
    }

    fn beside_pass(&self, transfer: f64, pass: f64) -> f64 {
        if self.training.overlap_dp { exposed(transfer, pass, self.constants.beside_pass) } else { transfer }
    }

    fn gather(&self, counts: [f64; 2], each: f64) -> f64 {
        self.dp[0].gather(counts[0] * each) + self.dp[1].gather(counts[1] * each)
    }
}
