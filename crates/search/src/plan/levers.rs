//! Settings beside the degrees that trade time for memory, and the values that a search gives them.

use pipeplan_cost::{Dtype, Recompute, Recomputed, Set, Workload};
use pipeplan_job::Key;

/// The settings that a plan changes only where nothing fits without them.
pub const OFFLOADS: [Key; 2] = [Key::OffloadOptimizer, Key::OffloadParams];

/// The workload, and what these settings can make of it.
pub(super) fn variants(plain: Workload, levers: &[Key]) -> Vec<Workload> {
    let mut all = vec![plain];
    for lever in levers {
        let change = match lever {
            Key::RecomputeModules => recomputing_modules,
            Key::ShardSize => sharded_in_node,
            Key::OffloadOptimizer => offloading_optimizer,
            Key::OffloadParams => offloading_all,
            _ => continue,
        };
        for index in 0..all.len() {
            all.extend(change(&all[index]).filter(|new| all.iter().all(|old| old.training != new.training)));
        }
    }
    all
}

fn changed(workload: &Workload, change: impl FnOnce(&mut Workload)) -> Workload {
    let mut workload = workload.clone();
    change(&mut workload);
    workload
}

/// A dense model recomputes its MLP. One with experts recomputes what is cheap: norms, activations and expansions.
fn recomputing_modules(workload: &Workload) -> Option<Workload> {
    let Workload { model, training, .. } = workload;
    // Scales that are kept from step to step would be updated twice.
    let is_cheap = model.experts > 0 && training.dtype != Dtype::Fp8;
    let modules = [
        (Recomputed::CoreAttn, !training.flash_attention),
        (Recomputed::Mlp, model.experts == 0),
        (Recomputed::Layernorm, is_cheap),
        (Recomputed::MoeAct, is_cheap && training.grouped_gemm),
        (Recomputed::MlaUpProj, model.kv_lora_rank > 0),
    ];
    let is_new = training.recompute == Recompute::None && modules[1..].iter().any(|&(_, is_in)| is_in);
    let modules = Set::of(modules.into_iter().filter_map(|(module, is_in)| is_in.then_some(module)));
    is_new.then(|| {
        changed(workload, |it| {
            (it.training.recompute, it.training.recompute_modules) = (Recompute::Selective, modules)
        })
    })
}

/// Hybrid sharding: each node has a whole copy of the state, so that gathers stay on its fast links.
fn sharded_in_node(workload: &Workload) -> Option<Workload> {
    let Workload { cluster, training, layout, .. } = workload;
    let (size, peers) = (cluster.gpus_per_node / layout.tp, layout.dp.saturating_mul(layout.cp));
    let is_even = size > 1 && peers > size && peers.is_multiple_of(size) && size.is_multiple_of(layout.cp);
    (is_even && training.zero_stage >= 2 && layout.pp == 1 && layout.ep == 1)
        .then(|| changed(workload, |it| it.training.shard_size = Some(size)))
}

/// Engines offload the optimizer that they shard, though a GPU may have no peer to share it with.
fn offloading_optimizer(workload: &Workload) -> Option<Workload> {
    let Workload { training, layout, .. } = workload;
    let is_sharded = training.zero_stage > 0 || (layout.dp == 1 && layout.cp == 1);
    (is_sharded && !training.offload_optimizer).then(|| {
        changed(workload, |it| {
            (it.training.offload_optimizer, it.training.zero_stage) = (true, training.zero_stage.max(1))
        })
    })
}

/// The weights go to the host only together with the optimizer.
fn offloading_all(workload: &Workload) -> Option<Workload> {
    let training = &workload.training;
    (training.zero_stage == 3 && !training.offload_params).then(|| {
        changed(workload, |it| (it.training.offload_optimizer, it.training.offload_params) = (true, true))
    })
}
