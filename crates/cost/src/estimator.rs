//! From layers to stages: the time and bytes of any slice of the model.

use std::ops::Range;

use pipeplan_core::{HeldBytes, StageCosts, Time};

use crate::activations::{HeadBytes, LayerBytes};
use crate::constants::Constants;
use crate::footprint::bytes;
use crate::shard::{Parameters, Shard};
use crate::state::total;
use crate::work::{Activity, Passes, Work};
use crate::{Recompute, Workload};

/// cuBLAS's and attention's workspaces.
const WORKSPACE_BYTES: f64 = 64.0 * 1024.0 * 1024.0;
/// DeepSpeed's default `reduce_bucket_size`, in elements.
const REDUCE_BUCKET: f64 = 5e8;

/// A slice of the model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slice {
    /// Its layers, counted from 0.
    pub layers: Range<u32>,
    /// Whether it starts with the embedding.
    pub embedding: bool,
    /// Whether it ends with the head and the loss.
    pub head: bool,
    /// The share of its layers that are recomputed in the way that [`Training::recompute`](crate::Training) says.
    pub recomputed: f64,
}

impl Slice {
    /// These layers, all recomputed if any are.
    pub fn new(layers: Range<u32>, embedding: bool, head: bool) -> Slice {
        Slice { layers, embedding, head, recomputed: 1.0 }
    }
}

/// A part that a model repeats or has once.
#[derive(Clone, Copy, Debug)]
struct Part {
    passes: Passes,
    parameters: Parameters,
}

/// The costs of a workload's layers, embedding and head. Any stage is a sum of those.
#[derive(Clone, Debug)]
pub struct Estimator<'a> {
    pub(crate) shard: Shard<'a>,
    layers: [(Part, LayerBytes); 2],
    embedding: Part,
    head: (Part, HeadBytes),
}

/// What a stage takes for one micro-batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StageEstimate {
    pub(crate) costs: StageCosts,
    /// Its forward, and its backward with recomputation.
    pub(crate) work: [Work; 2],
    pub(crate) parameters: Parameters,
    /// The logits in `stored`.
    pub(crate) stored_logits: f64,
    /// The logits and the buffers in `transient`.
    pub(crate) transient_parts: [f64; 2],
}

impl StageEstimate {
    /// Lengthens the forward and the input-gradient pass by these seconds. A recomputation sends nothing.
    pub(crate) fn add_sends(&mut self, forward: f64, backward: f64) {
        let before = self.work[0].seconds();
        self.costs.recompute *= before / (before + forward).max(f64::MIN_POSITIVE);
        self.costs.forward += time(forward);
        self.costs.backward += time(backward);
        self.work[0][Activity::PipelineParallel] += forward;
        self.work[1][Activity::PipelineParallel] += backward;
    }
}

impl<'a> Estimator<'a> {
    /// Works out one layer of each kind. Allocates nothing.
    pub fn new(workload: &'a Workload) -> Self {
        Self::with_constants(workload, Constants::fitted())
    }

    /// The same under other constants, for the `fit` example.
    #[doc(hidden)]
    pub fn with_constants(workload: &'a Workload, constants: &'a Constants) -> Self {
        let shard = Shard::new(workload, constants);
        let part = |mut passes: Passes, parameters: Parameters| {
            shard.add_zero_traffic(&mut passes, &parameters);
            Part { passes, parameters }
        };
        let layer =
            |kind| (part(shard.layer_passes(kind), shard.layer_parameters(kind)), shard.layer_bytes(kind));
        let [first_kind, second_kind] = workload.model.layer_kinds();
        let first = layer(first_kind);
        let end = shard.local_table() + workload.model.projection_parameters();
        let table = |rows: f64| shard.table_parameters(end + rows * shard.hidden);
        Estimator {
            layers: [first, if second_kind == first_kind { first } else { layer(second_kind) }],
            embedding: part(shard.embedding_passes(), table(workload.model.positions.into())),
            head: (part(shard.head_passes(), table(1.0)), shard.head_bytes()),
            shard,
        }
    }

    /// The times and bytes of one micro-batch in a slice, without the delay to the next stage.
    pub fn stage(&self, slice: &Slice) -> StageCosts {
        self.estimate(slice, true).costs
    }

    pub(crate) fn estimate(&self, slice: &Slice, trains: bool) -> StageEstimate {
        let counts = self.shard.model.count_kinds(&slice.layers);
        let ends = [(&self.embedding, slice.embedding), (&self.head.0, slice.head)];
        let layers = self.layers.iter().map(|(part, _)| part).zip(counts);
        let (mut passes, mut parameters) = (Passes::default(), Parameters::default());
        for (part, count) in layers.chain(ends.map(|(part, held)| (part, f64::from(u8::from(held))))) {
            if count > 0.0 {
                passes = passes.plus(&part.passes, count);
                parameters = parameters + part.parameters * count;
            }
        }
        let recomputes = trains && self.shard.training.recompute != Recompute::None;
        let recomputed = if recomputes { slice.recomputed.clamp(0.0, 1.0) } else { 0.0 };
        let (mut costs, work) = self.times(&passes, recomputed);
        let (held, transient_parts) = self.held(slice, counts, recomputed, trains);
        costs.held = held;
        let stored_logits = if slice.head { self.head.1.saved } else { 0.0 };
        StageEstimate { costs, work, parameters, stored_logits, transient_parts }
    }

    fn times(&self, passes: &Passes, recomputed: f64) -> (StageCosts, [Work; 2]) {
        let pace = self.shard.device.stragglers();
        let gradients = passes.input + passes.weight;
        let (forward, mut backward) = (passes.forward.launched() * pace, gradients.launched() * pace);
        let weight_share = passes.weight.seconds() / gradients.seconds().max(f64::MIN_POSITIVE);
        let mut costs = StageCosts::new(
            time(forward.seconds()),
            time(backward.seconds()),
            time(backward.seconds() * weight_share.min(1.0)),
        );
        costs.attention = [forward, backward].map(|work| time(work[Activity::Attention]));
        if recomputed > 0.0 {
            let redo =
                (gradients + passes.redo * recomputed).launched().seconds() * pace - backward.seconds();
            costs.recompute = (redo / forward.seconds().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
            backward[Activity::Recompute] = costs.recompute * forward.seconds();
        }
        // In an overlapped pair, each half's all-to-alls run beside the other half's kernels.
        let both = forward + backward;
        let exchange = both[Activity::ExpertParallel];
        if exchange > 0.0 {
            let compute = both.seconds() - exchange;
            costs.overlap = Some(time(
                compute + crate::device::exposed(exchange, compute, self.shard.constants.beside_pass),
            ));
        }
        (costs, [forward, backward])
    }

    fn held(&self, slice: &Slice, counts: [f64; 2], recomputed: f64, trains: bool) -> (HeldBytes, [f64; 2]) {
        let layers =
            || self.layers.iter().map(|(_, layer)| layer).zip(counts).filter(|&(_, count)| count > 0.0);
        let sum = |of: fn(&LayerBytes) -> f64| layers().map(|(layer, count)| count * of(layer)).sum::<f64>();
        let most = |of: fn(&LayerBytes) -> f64| layers().map(|(layer, _)| of(layer)).fold(0.0, f64::max);
        let head = if slice.head { self.head.1 } else { HeadBytes::default() };
        if !trains {
            let stored = bytes(most(|layer| layer.saved).max(head.saved));
            return (HeldBytes { stored, ..HeldBytes::default() }, [0.0; 2]);
        }
        // Layers that are rebuilt together keep only the first one's input.
        let redone = recomputed * counts.iter().sum::<f64>();
        let is_full = self.shard.training.recompute == Recompute::Full;
        let together = if is_full { redone.min(self.shard.training.recompute_interval.into()) } else { 1.0 };
        let kept = if together > 1.0 { (redone / together).ceil() / redone } else { 1.0 };
        let dropped = recomputed * (sum(|layer| layer.saved) - kept * sum(|layer| layer.checkpoint));
        let stored = sum(|layer| layer.saved) - dropped + head.saved;
        let first_rebuilt = if recomputed > 0.0 { most(|layer| layer.saved - layer.checkpoint) } else { 0.0 };
        let rebuilt = first_rebuilt + (together - 1.0).max(0.0) * most(|layer| layer.saved);
        // A table's gradient is whole in 16 bits for a moment. The embedding's comes when all else is freed.
        let table = |part: &Part, held: bool| {
            if held { self.shard.element * total(part.parameters.trained) } else { 0.0 }
        };
        let (head_table, embedding_table) =
            (table(&self.head.0, slice.head), table(&self.embedding, slice.embedding));
        let moments = [
            (rebuilt + most(|layer| layer.working) - head.saved, [0.0, 0.0]),
            (head.working + head_table, [head.working, head_table]),
            (embedding_table - stored, [0.0, embedding_table - stored]),
        ];
        let (transient, parts) =
            moments.into_iter().fold((0.0, [0.0; 2]), |a, b| if b.0 > a.0 { b } else { a });
        let held = HeldBytes {
            stored: bytes(stored),
            rebuilt: bytes(transient.max(dropped + most(|layer| layer.working))),
            transient: bytes(transient),
            until_weight: bytes(sum(|layer| layer.for_weights) + head.for_weights),
        };
        (held, parts)
    }

    /// The one table that a rank saves by holding both a tied embedding and its head.
    pub(crate) fn shared_table(&self) -> Parameters {
        let tied = f64::from(u8::from(self.shard.model.tied_embeddings));
        self.shard.table_parameters(tied * self.shard.local_table())
    }

    /// Bytes that a training rank keeps besides its state and its activations.
    pub(crate) fn buffers(&self) -> f64 {
        let shard = &self.shard;
        let largest = |of: fn(&Parameters, f64) -> f64| {
            let each =
                self.layers.iter().map(|(part, _)| of(&part.parameters, shard.local_experts().max(1.0)));
            each.fold(0.0, f64::max)
        };
        // One 16-bit weight gradient of each shape stays allocated; the experts have one shape between them.
        let gradients = largest(|layer, experts| layer.trained[0] + layer.trained[1] / experts);
        let zero = match shard.zero_stage() {
            0 | 1 => 0.0,
            2 => REDUCE_BUCKET.min(largest(|layer, _| total(layer.trained)) * f64::from(shard.model.layers)),
            // DeepSpeed's term for the largest module, and two layers gathered: the running one and the next.
            _ => {
                2.0 * shard.model.largest_module() as f64 / shard.tp.size
                    + 2.0 * largest(|layer, _| total(layer.all))
            }
        };
        WORKSPACE_BYTES + shard.element * (gradients + zero)
    }
}

pub(crate) fn time(seconds: f64) -> Time {
    Time((seconds * 1e12) as u64)
}

pub(crate) fn seconds(time: Time) -> f64 {
    time.as_ms() / 1e3
}
