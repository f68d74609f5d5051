//! A mixture of experts: the router, the exchange of tokens, and the routed and shared experts.

use super::linear::{Linear, Split};
use super::mlp::Mlp;
use super::tally::Tally;
use crate::device::Group;
use crate::work::Activity;
use crate::{Dispatcher, Model, Offloaded, Recomputed};

/// Under free routing, the rows beyond the mean that a GPU saves over all its layers, and that it gets in its worst
/// layer, each for one unit of [`Shard::unevenness`](crate::shard::Shard::unevenness).
const SAVED_EXCESS: f64 = 0.1;
const WORST_EXCESS: f64 = 0.3;
/// The host's time for each expert that has products of its own, in dense layers.
const EXPERT_LAUNCHES: f64 = 0.15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Experts {
    router: Linear,
    /// Into and out of a narrower space for the routed experts, in models that have one.
    latent: [Linear; 2],
    routed: Mlp,
    shared: Mlp,
    topk: f64,
}

impl Experts {
    pub(crate) fn new(model: &Model) -> Experts {
        let (hidden, latent) = (f64::from(model.hidden), f64::from(model.expert_latent));
        let mut routed = Mlp::new(model, if latent > 0.0 { latent } else { hidden }, model.expert_ffn.into());
        (routed.up.routed, routed.down.routed) = (true, true);
        Experts {
            router: Linear::new(hidden, model.experts.into(), Split::Whole),
            latent: [Linear::new(hidden, latent, Split::Whole), Linear::new(latent, hidden, Split::Whole)],
            routed,
            shared: Mlp::new(model, hidden, model.shared_expert_ffn.into()),
            topk: model.topk.into(),
        }
    }

    pub(crate) fn linears(&self) -> [Linear; 7] {
        let Experts { router, latent: [narrow, widen], routed, shared, .. } = *self;
        [router, narrow, widen, routed.up, routed.down, shared.up, shared.down]
    }

    pub(crate) fn add_to(&self, tally: &mut Tally<'_>) {
        let input = tally.tokens.outer * tally.shard.hidden * tally.shard.element;
        tally.offloadable(Offloaded::MlpNorm, Tally::stream_norm);
        tally.module(Recomputed::Layernorm, 0.0, |tally| tally.save(input));
        tally.module(Recomputed::Moe, 0.0, |tally| {
            self.add_routed(tally);
            if self.shared.down.inputs > 0.0 {
                tally.module(Recomputed::SharedExperts, 0.0, |tally| self.shared.add_dense(tally));
            }
        });
        tally.residual();
    }

    fn add_routed(&self, tally: &mut Tally<'_>) {
        let (shard, Mlp { up, down }) = (tally.shard, self.routed);
        let (training, expert_tp) = (shard.training, shard.layout.expert_tp());
        for linear in [self.router, self.latent[0], self.latent[1]] {
            tally.linear(linear);
        }
        // Each GPU routes its share of the tokens, and each visit counts as a row.
        let sent = tally.tokens.inner / shard.tp.size;
        let rows = training.expert_capacity.unwrap_or(1.0) * self.topk * sent * expert_tp;
        // All wait for the GPU with the busiest experts.
        let busiest = rows * shard.imbalance();
        tally.linear_on(up, busiest);
        tally.linear_on(down, busiest);
        let [held, worst] =
            [SAVED_EXCESS, WORST_EXCESS].map(|excess| rows * (1.0 + excess * shard.unevenness()));
        let (dispatched, width) = (held * up.inputs, held * down.inputs / expert_tp);
        tally.offloadable(Offloaded::ExpertFc1, |tally| tally.save_input(&up, dispatched, false));
        tally.offloadable(Offloaded::MoeAct, |tally| self.routed.add_activation(tally, width));
        tally.module(Recomputed::MoeAct, 0.0, |tally| {
            // Only the gated activations have a kernel that also applies the router's weights.
            if !shard.model.gated_mlp {
                tally.save(width * shard.element);
            }
            tally.save_input(&down, width, false);
        });
        // The router saves its scores in fp32. Eager code also saves the outputs that it weighs with them.
        tally.save(tally.tokens.outer * self.router.outputs * 8.0);
        if shard.is_eager {
            tally.save(dispatched * shard.element);
        }
        tally.keep_by_operator(dispatched);
        tally.work_on(worst / held * (2.0 * dispatched + width) * shard.element);
        self.add_exchange(tally, sent, busiest * up.inputs);
        // The host must learn each expert's count of tokens before it can go on, and the GPU runs dry meanwhile.
        if training.moe_dispatcher != Dispatcher::HybridEp && training.expert_capacity.is_none() {
            tally.spend(Activity::Launch, shard.constants.host_sync_us * 1e-6, 0.0);
        }
        let separate = if training.grouped_gemm { 0.0 } else { shard.local_experts() };
        tally.launch(shard.constants.host_experts + EXPERT_LAUNCHES * separate);
    }

    /// Each GPU's `tokens` go to their experts and come back. The busiest GPU receives `received` elements.
    fn add_exchange(&self, tally: &mut Tally<'_>, tokens: f64, received: f64) {
        let (shard, dispatcher) = (tally.shard, tally.shard.training.moe_dispatcher);
        let (expert_tp, token) = (shard.layout.expert_tp(), self.routed.up.inputs * shard.element);
        let group = Group { size: shard.layout.ep.into(), stride: expert_tp };
        // Tokens are sorted by expert and back, and twice more around a plain all-to-all. HybridEP sorts as it sends.
        let sorts = match dispatcher {
            Dispatcher::AllToAll if group.size > 1.0 => 7.0,
            Dispatcher::HybridEp if group.size > 1.0 => 1.0,
            _ => 3.0,
        };
        tally.stream(if shard.is_eager { 3.0 } else { 1.0 } * sorts * received, 12.0);
        let split =
            2.0 * shard.device.ring(Group { size: expert_tp, stride: 1.0 }).gather(received * shard.element);
        tally.spend(Activity::TensorParallel, split, split);
        if group.size == 1.0 {
            return;
        }
        let one_way = match dispatcher {
            Dispatcher::AllToAll => shard.device.all_to_all(group, received * shard.element / expert_tp),
            Dispatcher::AllGather => {
                tally.work_on(2.0 * group.size * expert_tp * tokens * token);
                shard.device.ring(group).gather(group.size * tokens * token)
            }
            Dispatcher::DeepEp | Dispatcher::HybridEp => {
                shard.device.dispatch(group, shard.imbalance() * tokens * token, self.topk)
            }
        };
        tally.spend(Activity::ExpertParallel, 2.0 * one_way, 2.0 * one_way);
        tally.launch_collectives(group.size, [2.0, 2.0]);
    }
}
