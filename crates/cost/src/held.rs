//! The bytes that a stage holds for one micro-batch, and the moment of its backward at which they peak.

use pipeplan_core::HeldBytes;

use crate::blocks::Cost;
use crate::footprint::{Moment, bytes};
use crate::shard::{Parameters, total};
use crate::{Dtype, Estimator, GradientStorage, Recompute, Slice};

const MIB: f64 = 1024.0 * 1024.0;
/// cuBLAS's workspaces, one for the forward's thread and one for the backward's.
const WORKSPACE_BYTES: f64 = 64.0 * MIB;
/// The workspace of each stream on which fused products run, before Hopper and from it.
const STREAM_WORKSPACE_BYTES: [f64; 2] = [4.0 * MIB, 32.0 * MIB];
/// The streams over which a grouped product is spread.
const GROUPED_STREAMS: f64 = 4.0;
/// DeepSpeed's default `reduce_bucket_size`, in elements.
const REDUCE_BUCKET: f64 = 5e8;

impl Estimator<'_> {
    /// `layers` is the sum of the slice's layers, and `ends` that of its embedding and head.
    pub(crate) fn held(
        &self,
        slice: &Slice,
        layers: &Cost,
        ends: &Cost,
        recomputed: f64,
    ) -> (HeldBytes, Moment) {
        let (shard, count) = (&self.shard, slice.layers.len() as f64);
        let most =
            |of: &dyn Fn(&Cost) -> f64| self.layers_in(slice).map(|(layer, _)| of(layer)).fold(0.0, f64::max);
        // Layers that are rebuilt together keep only the first one's input.
        let (redone, is_full) = (recomputed * count, shard.training.recompute == Recompute::Full);
        let together =
            if is_full { redone.min(shard.training.recompute_interval.into()).max(1.0) } else { 1.0 };
        let kept = if together > 1.0 { (redone / together).ceil() / redone } else { 1.0 };
        let dropped = recomputed * (layers.saved - kept * layers.kept);
        let stored = layers.saved - dropped + ends.saved;
        let waiting = |layer: &Cost| if recomputed > 0.0 { layer.kept } else { layer.saved };
        // What was offloaded comes back one layer ahead.
        let running =
            most(&|layer| together * layer.needed - waiting(layer) + layer.offloaded + layer.working);
        let alone = most(&|layer| together * layer.needed + layer.working);

        let on = |is_on: bool| f64::from(u8::from(is_on));
        let (head, logits) =
            if slice.head { (&self.head, self.logits) } else { (&Cost::default(), Default::default()) };
        let is_fresh = shard.starts_without_gradients() && slice.embedding && slice.head;
        let fresh =
            |held: &Parameters| if is_fresh { shard.state_bytes(held).gradients.0 as f64 } else { 0.0 };
        // A table's gradient is whole for a moment, before it is added to the one so far or becomes that.
        let table = on(!shard.is_frozen()) * shard.local_table() * shard.stream;
        let is_autograd = shard.storage == GradientStorage::Tensors;
        let is_tied = is_autograd && shard.model.tied_embeddings && slice.embedding && slice.head;
        // The head's waits for the embedding's if the two are tied, or if FSDP reduces them together.
        let waits = on(slice.head && (is_tied || shard.is_fsdp())) * table;
        let (head_gradient, embedding_gradient) = match shard.model.tied_embeddings {
            true => (0.0, fresh(&self.shared_table())),
            false => (fresh(&head.parameters), fresh(&self.shared_table_size())),
        };
        let all = fresh(&(layers.parameters + ends.parameters + self.shared_table() * -1.0));
        let in_layer = most(&|layer| self.layer_buffers(&layer.parameters));
        let at_end = match (shard.is_fsdp(), is_tied) {
            (true, _) => (waits + table) * (1.0 + shard.wire_element() / shard.element),
            (false, true) => (3.0 - on(is_fresh)) * table,
            (false, false) => on(!is_fresh) * table,
        };
        // Autocast keeps its copies of trained weights until the forward ends, though the layers are recomputed.
        let casts = on(shard.stream > shard.element && !shard.is_frozen()) * recomputed * shard.element;
        // FSDP's first version frees a frozen layer from a hook, which keeps the layer's input and its gradient.
        let has_hooks = shard.is_fsdp() && shard.is_frozen() && shard.training.fsdp_version == 1;
        let hooked = on(has_hooks) * 2.0 * count * shard.boundary_bytes();
        let without_head =
            Moment { activations: logits.saved - head.saved, logits: -logits.saved, ..Moment::default() };
        let without_any = Moment { activations: logits.saved - stored, ..without_head };
        let moments = [
            Moment {
                logits: logits.working - logits.plain,
                buffers: casts * total(layers.parameters.linear),
                ..Moment::default()
            },
            Moment {
                activations: head.working,
                logits: logits.working,
                buffers: on(slice.head && !is_autograd) * table,
                gradients: 0.0,
            },
            Moment {
                activations: head.working,
                logits: logits.plain - logits.saved,
                buffers: on(slice.head) * table,
                gradients: 0.0,
            },
            Moment {
                activations: without_head.activations + running,
                gradients: head_gradient,
                buffers: waits + in_layer,
                ..without_head
            },
            Moment {
                activations: without_any.activations + alone + hooked,
                gradients: all - embedding_gradient,
                buffers: waits + in_layer,
                ..without_any
            },
            Moment { gradients: all, buffers: on(slice.embedding) * at_end, ..without_any },
        ];
        let peak =
            moments.into_iter().fold(Moment::default(), |a, b| if b.total() > a.total() { b } else { a });
        let held = HeldBytes {
            stored: bytes(stored),
            rebuilt: bytes(peak.total().max(dropped + layers.working)),
            transient: bytes(peak.total()),
            until_weight: bytes(layers.for_weights + ends.for_weights),
        };
        (held, peak)
    }

    /// While a layer's backward runs, FSDP holds the next layer's weights, and this one's whole gradients and their copy.
    fn layer_buffers(&self, layer: &Parameters) -> f64 {
        let shard = &self.shard;
        let next =
            if shard.reshards() && !shard.is_frozen() { total(shard.gathered_bytes(layer)) } else { 0.0 };
        match shard.is_fsdp() {
            true => next + total(layer.trained) * (shard.element + shard.wire_element()),
            false => 0.0,
        }
    }

    /// Bytes that a rank with these parameters keeps throughout, and those that it adds while micro-batches run.
    pub(crate) fn buffers(&self, held: &Parameters, tables: f64) -> [f64; 2] {
        let shard = &self.shard;
        let largest = |of: &dyn Fn(&Parameters) -> f64| {
            self.layers.iter().map(|layer| of(&layer.parameters)).fold(0.0, f64::max)
        };
        let layer = largest(&|layer| total(shard.gathered_bytes(layer)));
        let is_grouped = shard.training.grouped_gemm && shard.local_experts() > 0.0;
        let streams = if shard.is_eager { 0.0 } else { 1.0 + if is_grouped { GROUPED_STREAMS } else { 0.0 } };
        let is_new = shard.device.cluster.gpu.supports(Dtype::Fp8);
        let workspaces = WORKSPACE_BYTES + streams * STREAM_WORKSPACE_BYTES[usize::from(is_new)];
        let gradients = match shard.storage {
            // One 16-bit weight gradient of each shape stays allocated; the experts have one shape between them.
            GradientStorage::Buffer => {
                shard.element
                    * largest(&|layer| layer.trained[0] + layer.trained[1] / shard.local_experts().max(1.0))
            }
            GradientStorage::Buckets if shard.zero_stage >= 2 => {
                let buckets = if shard.training.overlap_dp && shard.zero_stage == 2 { 2.0 } else { 1.0 };
                buckets * shard.element * REDUCE_BUCKET.min(total(held.trained))
            }
            // DistributedDataParallel copies every gradient into a bucket.
            GradientStorage::Tensors
                if shard.zero_stage < 2 && shard.layout.pp == 1 && shard.dp[0].size > 1.0 =>
            {
                shard.gradient_element() * total(held.trained)
            }
            _ => 0.0,
        };
        let gathered = match (shard.reshards(), shard.is_fsdp()) {
            (true, true) => layer + tables * shard.local_table() * shard.element,
            // DeepSpeed's term for the largest module, and two layers: the running one and the next.
            (true, false) => {
                2.0 * layer + 2.0 * shard.element * shard.model.largest_module() as f64 / shard.tp.size
            }
            (false, is_fsdp) if is_fsdp || shard.zero_stage == 3 => total(shard.gathered_bytes(held)),
            (false, _) => 0.0,
        };
        [workspaces + gradients, gathered]
    }
}
