//! Stages placed on ranks: the executor's costs.

use pipeplan_core::{Bytes, Costs, HeldBytes, Rank, Stage, Time};

use crate::estimator::{StageEstimate, time};
use crate::footprint::bytes;
use crate::shard::{Parameters, total};
use crate::work::{Activity, Work};
use crate::{Estimator, Footprint, Partition, Slice};

/// How many of the latest distinct stages a stage is compared with.
const REMEMBERED: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct RankEstimate {
    pub(crate) stages: Vec<Stage>,
    /// Bytes held throughout.
    pub(crate) fixed: Footprint,
    /// Bytes held during the optimizer's step.
    pub(crate) update: Footprint,
    /// The work that follows its last action.
    pub(crate) tail: Work,
}

/// A partitioned workload, ready for the executor.
#[derive(Clone, Debug)]
pub struct Pipeline<'a> {
    pub(crate) estimator: &'a Estimator<'a>,
    pub(crate) stages: Vec<StageEstimate>,
    pub(crate) ranks: Vec<RankEstimate>,
    /// Copies of the model, which share the micro-batches: 2 in a bidirectional pipeline.
    pub(crate) copies: f64,
    pub(crate) trains: bool,
}

impl Estimator<'_> {
    /// The costs of each stage and each rank.
    pub fn pipeline(&self, partition: &Partition) -> Pipeline<'_> {
        let Partition { slices, stages_by_rank, trains } = partition;
        let home = homes(partition);
        let mut stages = match self.workload.cluster.is_mixed() {
            true => self.stages_on_mixed_gpus(partition, &home),
            false => self.stages_on_like_gpus(partition),
        };
        self.add_transfers(&mut stages, &home, slices.len() > stages_by_rank.len());
        let copies = (stages_by_rank.iter().map(Vec::len).sum::<usize>() / slices.len().max(1)).max(1) as f64;
        let mut pipeline = Pipeline { estimator: self, stages, ranks: Vec::new(), copies, trains: *trains };
        pipeline.ranks =
            stages_by_rank.iter().enumerate().map(|(rank, held)| pipeline.rank(rank, held)).collect();
        pipeline
    }

    /// Most stages repeat an earlier one, and a plan asks for millions.
    fn stages_on_like_gpus(&self, Partition { slices, trains, .. }: &Partition) -> Vec<StageEstimate> {
        let (mut stages, mut distinct) = (Vec::with_capacity(slices.len()), Vec::new());
        for (index, slice) in slices.iter().enumerate() {
            let mut recent = distinct.iter().rev().take(REMEMBERED);
            match recent.find(|&&seen| self.costs_the_same(slice, &slices[seen])) {
                Some(&seen) => stages.push(stages[seen]),
                None => {
                    distinct.push(index);
                    stages.push(self.estimate(slice, *trains));
                }
            }
        }
        stages
    }

    /// A stage that two ranks hold, as in a bidirectional pipeline, has one cost: that on the slower GPU.
    fn stages_on_mixed_gpus(&self, partition: &Partition, home: &[usize]) -> Vec<StageEstimate> {
        let (mut slowest, peak) = (home.to_vec(), |rank| self.workload.cluster.of_rank(rank).gpu.tflops);
        for (rank, held) in partition.stages_by_rank.iter().enumerate() {
            for stage in held {
                if peak(rank) < peak(slowest[stage.index()]) {
                    slowest[stage.index()] = rank;
                }
            }
        }
        let estimate = |(slice, rank)| self.of_rank(rank).estimate(slice, partition.trains);
        partition.slices.iter().zip(slowest).map(estimate).collect()
    }

    /// Charges each boundary between ranks: a part to the sender's pass, and the rest as a delay.
    fn add_transfers(&self, stages: &mut [StageEstimate], home: &[usize], is_looped: bool) {
        let (constants, is_mixed) = (self.shard.constants, self.workload.cluster.is_mixed());
        let sender = if is_looped { constants.sender_looped } else { constants.sender };
        let delays = [false, true].map(|crosses| self.delay(crosses));
        for (index, pair) in home.windows(2).enumerate().filter(|(_, pair)| pair[0] != pair[1]) {
            let crosses = self.crosses_nodes(pair[0], pair[1]);
            let delay = match is_mixed {
                true => pair.iter().map(|&rank| self.of_rank(rank).delay(crosses)).fold(0.0, f64::max),
                false => delays[usize::from(crosses)],
            };
            stages[index].costs.comm = time((1.0 - sender) * delay);
            stages[index].add_sends(sender * delay, 0.0);
            stages[index + 1].add_sends(0.0, sender * delay);
        }
    }

    fn costs_the_same(&self, one: &Slice, other: &Slice) -> bool {
        let outline = |slice: &Slice| (slice.layers.len(), slice.embedding, slice.head, slice.recomputed);
        let stack = &self.shard.model.stack;
        outline(one) == outline(other) && stack.counts(&one.layers).eq(stack.counts(&other.layers))
    }

    /// Whether any GPU of one pipeline rank is on another node than its peer in the other.
    fn crosses_nodes(&self, one: usize, other: usize) -> bool {
        let cluster = &self.workload.cluster;
        if !cluster.by_rank.is_empty() && cluster.of_rank(one) != cluster.of_rank(other) {
            return true;
        }
        let (width, node) = (self.shard.layout.pipeline_stride(), self.of_rank(one).shard.device.domain());
        let (first, last) = (one.min(other) as f64 * width, (one.max(other) + 1) as f64 * width - 1.0);
        // Where pipelines lie side by side and do not tile a node, some straddle two.
        let (whole, gpus) = (width * f64::from(self.shard.layout.pp), self.shard.layout.gpus());
        (first / node).floor() != (last / node).floor()
            || (whole < node && gpus > node && node % whole != 0.0)
    }

    /// Each GPU sends its share of the tensor; without sequence parallelism the receivers then gather it.
    fn delay(&self, crosses_nodes: bool) -> f64 {
        let (shard, whole) = (&self.shard, self.shard.boundary_bytes());
        let gather = if shard.training.sequence_parallel { 0.0 } else { shard.tp.gather(whole) };
        shard.device.transfer(whole / shard.tp.size, crosses_nodes) + gather
    }
}

/// The first rank that holds each stage.
fn homes(partition: &Partition) -> Vec<usize> {
    let mut home = vec![0; partition.slices.len()];
    for (rank, held) in partition.stages_by_rank.iter().enumerate().rev() {
        held.iter().for_each(|stage| home[stage.index()] = rank);
    }
    home
}

impl Pipeline<'_> {
    /// What the executor needs.
    pub fn costs(&self) -> Costs {
        Costs::new(self.stages.iter().map(|stage| stage.costs).collect())
    }

    /// The bytes that each rank holds throughout, whatever the schedule.
    pub fn fixed_bytes(&self) -> impl Iterator<Item = Bytes> {
        self.ranks.iter().map(|rank| rank.fixed.total())
    }

    /// What one micro-batch holds in each of a rank's stages.
    pub fn held_on(&self, rank: Rank) -> impl DoubleEndedIterator<Item = HeldBytes> {
        self.ranks[rank.index()].stages.iter().map(|stage| self.stages[stage.index()].costs.held)
    }

    /// The work of each rank after its last action: reducing its gradients, and the update.
    pub fn after_last_action(&self) -> Vec<Time> {
        self.ranks.iter().map(|rank| time(rank.tail.seconds())).collect()
    }

    /// Micro-batches through one copy of a stage in one run of the schedule.
    pub(crate) fn runs_of_a_stage(&self) -> f64 {
        (f64::from(self.estimator.shard.layout.microbatches) / self.copies).floor()
    }

    pub(crate) fn on(&self, rank: &RankEstimate) -> impl Iterator<Item = &StageEstimate> + Clone {
        rank.stages.iter().map(|stage| &self.stages[stage.index()])
    }

    fn rank(&self, index: usize, held: &[Stage]) -> RankEstimate {
        let estimator = self.estimator.of_rank(index);
        let shard = &estimator.shard;
        let stages = || held.iter().map(|stage| &self.stages[stage.index()]);
        let ends =
            [0, self.stages.len().saturating_sub(1)].map(|end| held.iter().any(|stage| stage.index() == end));
        let mut parameters = stages().fold(Parameters::default(), |sum, stage| sum + stage.parameters);
        let is_shared = ends == [true, true] && self.copies == 1.0;
        if is_shared {
            parameters = parameters + estimator.shared_table() * -1.0;
        }
        // Multi-token layers embed the next tokens, so the last rank needs the embedding too.
        let model = shard.model;
        let embeds_again = ends == [false, true] && model.mtp_layers > 0 && !model.tied_embeddings;
        if embeds_again {
            parameters = parameters + estimator.shared_table_size();
        }
        let mut fixed = shard.state_bytes(&parameters);
        if !self.trains {
            let fixed = Footprint { weights: fixed.weights, ..Footprint::default() };
            return RankEstimate { stages: held.to_vec(), fixed, update: fixed, tail: Work::default() };
        }
        let tables = [ends[0], ends[1] && !(is_shared && model.tied_embeddings), embeds_again];
        let [lasting, gathered] =
            estimator.buffers(&parameters, tables.into_iter().filter(|&has| has).count() as f64);
        let update = Footprint { buffers: bytes(lasting), ..shard.update_bytes(&parameters) };
        let deferred = if ends[1] { shard.deferred_heads() } else { 0.0 };
        (fixed.buffers, fixed.logits) =
            (bytes(lasting + gathered), bytes(deferred * estimator.head.for_weights));
        if shard.starts_without_gradients() && self.stages.len() == 1 {
            fixed.gradients = Bytes(0);
        }
        let [forward, backward] =
            [0, 1].map(|pass| stages().map(|stage| stage.work[pass].seconds()).sum::<f64>());
        let mut tail = shard.step_tail(&parameters, forward, backward);
        tail[Activity::Matmul] = deferred * estimator.deferred_seconds;
        // Two ranks that hold the same weights swap their gradients: a tied table, or a mirrored stage.
        let twinned = match (self.copies > 1.0, ends[0] != ends[1]) {
            (true, _) => total(parameters.trained),
            (false, true) => total(estimator.shared_table().trained),
            (false, false) => 0.0,
        };
        if twinned > 0.0 {
            let crosses = estimator.crosses_nodes(0, shard.layout.pp.saturating_sub(1) as usize);
            let swap = shard.device.transfer(twinned * shard.wire_element(), crosses);
            tail[Activity::DataParallel] += swap;
        }
        RankEstimate { stages: held.to_vec(), fixed, update, tail }
    }
}
