//! From layers to stages: the time and bytes of any slice of the model.

use pipeplan_core::{HeldBytes, StageCosts, Time};

use crate::blocks::{Cost, Logits, Tally};
use crate::constants::Constants;
use crate::footprint::{Moment, bytes};
use crate::partition::Slice;
use crate::shard::{Parameters, Shard};
use crate::work::{Activity, Passes, Work};
use crate::{Cluster, Recompute, Workload};

/// The costs of a workload's layers, embedding and head. Any stage is a sum of those.
#[derive(Clone, Debug)]
pub struct Estimator<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) shard: Shard<'a>,
    /// One of each kind in the model's stack.
    pub(crate) layers: Vec<Cost>,
    /// One multi-token layer, without its pass through the head.
    multi_token: Cost,
    embedding: Cost,
    pub(crate) head: Cost,
    pub(crate) logits: Logits,
    /// The head's weight gradient for one micro-batch, where that waits for the end of the step.
    pub(crate) deferred_seconds: f64,
    /// The same on the GPU of each pipeline rank, if those differ.
    by_rank: Vec<Estimator<'a>>,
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
    /// The parts of `transient`.
    pub(crate) peak: Moment,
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
    /// Works out one layer of each kind.
    pub fn new(workload: &'a Workload) -> Self {
        Self::with_constants(workload, workload.constants())
    }

    /// The same under other constants.
    pub fn with_constants(workload: &'a Workload, constants: &'a Constants) -> Self {
        let (cluster, on) = (&workload.cluster, |nodes| Self::on(workload, nodes, constants));
        let by_rank = if cluster.is_mixed() { cluster.by_rank.iter().map(on).collect() } else { vec![] };
        Self { by_rank, ..on(cluster) }
    }

    /// The costs on the GPU of a pipeline rank.
    pub fn of_rank(&self, rank: usize) -> &Self {
        self.by_rank.get(rank).unwrap_or(self)
    }

    fn on(workload: &'a Workload, cluster: &'a Cluster, constants: &'a Constants) -> Self {
        let (shard, model) = (Shard::new(workload, cluster, constants), &workload.model);
        let sharded = |mut cost: Cost| {
            shard.add_zero_traffic(&mut cost.passes, &cost.parameters);
            cost
        };
        let layer = |layer| {
            let tally = Tally::new(&shard, model.seq_of(layer));
            tally.layer(|tally| model.blocks(layer).for_each(|block| block.add_to(tally)))
        };
        let (mut head, logits) = shard.head();
        let deferred = shard.deferred_heads() / f64::from(workload.layout.microbatches.max(1));
        let deferred_seconds = head.passes.weight.seconds();
        head.passes.weight = head.passes.weight * (1.0 - deferred);
        Estimator {
            layers: model.stack.kinds().map(|kind| sharded(layer(kind))).collect(),
            multi_token: match model.mtp_layers {
                0 => Cost::default(),
                _ => sharded(layer(model.multi_token_layer()).plus(&shard.multi_token_join(), 1.0)),
            },
            embedding: sharded(shard.embedding()),
            head: sharded(head),
            logits,
            deferred_seconds,
            by_rank: vec![],
            workload,
            shard,
        }
    }

    /// The times and bytes of one micro-batch in a slice, without the delay to the next stage.
    pub fn stage(&self, slice: &Slice) -> StageCosts {
        self.estimate(slice, true).costs
    }

    pub(crate) fn estimate(&self, slice: &Slice, trains: bool) -> StageEstimate {
        let model = self.shard.model;
        let mut layers =
            self.layers_in(slice).fold(Cost::default(), |sum, (layer, count)| sum.plus(layer, count));
        if slice.head && model.mtp_shared && model.mtp_layers > 1 {
            layers.parameters =
                layers.parameters + self.multi_token.parameters * (1.0 - f64::from(model.mtp_layers));
        }
        let ends = match (slice.embedding, slice.head) {
            (true, true) => &self.embedding.plus(&self.head, 1.0),
            (true, false) => &self.embedding,
            (false, true) => &self.head,
            (false, false) => &Cost::default(),
        };
        let recomputes = trains && self.shard.training.recompute != Recompute::None;
        let recomputed = if recomputes { slice.recomputed.clamp(0.0, 1.0) } else { 0.0 };
        let (mut costs, work) = self.times(&layers.passes.plus(&ends.passes, 1.0), recomputed);
        let mut peak = Moment::default();
        if trains {
            (costs.held, peak) = self.held(slice, &layers, ends, recomputed);
        } else {
            let most = self.layers_in(slice).map(|(layer, _)| layer.needed).fold(ends.saved, f64::max);
            costs.held = HeldBytes { stored: bytes(most), ..HeldBytes::default() };
        }
        let stored_logits = if slice.head { self.logits.saved } else { 0.0 };
        StageEstimate { costs, work, parameters: layers.parameters + ends.parameters, stored_logits, peak }
    }

    /// Each kind of layer that a slice has, and how many. Multi-token layers go with the head.
    pub(crate) fn layers_in(&self, slice: &Slice) -> impl Iterator<Item = (&Cost, f64)> {
        let model = self.shard.model;
        let multi_token = (&self.multi_token, if slice.head { model.mtp_layers.into() } else { 0.0 });
        let layers = self.layers.iter().zip(model.stack.counts(&slice.layers));
        layers.chain([multi_token]).filter(|&(_, count)| count > 0.0)
    }

    fn times(&self, passes: &Passes, recomputed: f64) -> (StageCosts, [Work; 2]) {
        let pace = self.shard.device.stragglers(self.shard.layout);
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

    /// The one table that a rank saves by holding both a tied embedding and its head.
    pub(crate) fn shared_table(&self) -> Parameters {
        let tied = f64::from(u8::from(self.shard.model.tied_embeddings));
        self.shard.plain_parameters(tied * self.shard.local_table())
    }

    pub(crate) fn shared_table_size(&self) -> Parameters {
        self.shard.plain_parameters(self.shard.local_table())
    }
}

pub(crate) fn time(seconds: f64) -> Time {
    Time((seconds * 1e12) as u64)
}

pub(crate) fn seconds(time: Time) -> f64 {
    time.as_ms() / 1e3
}
