use pipeplan_cost::{Activity, Dispatcher, Dtype, RankOrder, Recompute, Workload};

use crate::{assert_near, changed, predict, workload};

fn step(workload: &Workload) -> f64 {
    predict(workload).step_time.as_ms()
}

fn spent(workload: &Workload, wanted: Activity) -> f64 {
    let time = predict(workload).time;
    time.iter().find(|(activity, _)| *activity == wanted).map_or(0.0, |(_, time)| time.as_ms())
}

fn llama() -> Workload {
    changed(&workload("llama3-70b", "h100"), |docs| {
        (docs.layout.dp, docs.layout.tp, docs.layout.pp, docs.layout.microbatches) = (4, 8, 4, 32);
        (docs.training.sequence_parallel, docs.training.zero_stage) = (true, 1);
    })
}

#[test]
fn the_parts_make_the_step() {
    let prediction = predict(&llama());
    let step = prediction.step_time.as_ms();
    assert_near(prediction.time.iter().map(|(_, time)| time.as_ms()).sum(), step, 1e-4);
    assert_near(prediction.tokens_per_second, 4.0 * 32.0 * 8192.0 / step * 1e3, 1e-9);
    assert!((0.25..0.55).contains(&prediction.mfu), "{}", prediction.mfu);
}

#[test]
fn each_feature_moves_the_step_the_way_it_should() {
    let faster: [fn(&mut Workload); 5] = [
        |docs| docs.training.dtype = Dtype::Fp8,
        |docs| docs.training.overlap_dp = true,
        |docs| docs.training.overlap_tp = true,
        |docs| docs.training.cuda_graphs = true,
        |docs| docs.cluster.gpu.memory_gbs *= 2.0,
    ];
    let slower: [fn(&mut Workload); 7] = [
        |docs| docs.training.flash_attention = false,
        |docs| docs.training.fused_kernels = false,
        |docs| docs.training.recompute = Recompute::Selective,
        |docs| docs.training.offload_optimizer = true,
        |docs| docs.cluster.network_gbps = 25.0,
        |docs| docs.cluster.gpus_per_node = 4,
        |docs| docs.model.kv_heads = 64,
    ];
    let base = step(&llama());
    for (index, change) in faster.into_iter().enumerate() {
        assert!(step(&changed(&llama(), change)) < base, "faster {index}");
    }
    for (index, change) in slower.into_iter().enumerate() {
        assert!(step(&changed(&llama(), change)) > base, "slower {index}");
    }
}

#[test]
fn full_recomputation_costs_about_a_third() {
    let full = changed(&llama(), |docs| docs.training.recompute = Recompute::Full);
    assert_near(step(&full) / step(&llama()), 4.0 / 3.0, 0.05);
}

#[test]
fn deepep_and_a_wide_nvlink_domain_shorten_the_exchange() {
    let exchange = |gpu, dispatcher| {
        let mut docs = workload("qwen3-235b-a22b", gpu);
        (docs.layout.dp, docs.layout.ep, docs.training.moe_dispatcher) = (32, 32, dispatcher);
        spent(&docs, Activity::ExpertParallel)
    };
    let plain = exchange("b200", Dispatcher::AllToAll);
    assert!(exchange("b200", Dispatcher::DeepEp) < 0.7 * plain);
    assert!(exchange("gb200", Dispatcher::AllToAll) < 0.3 * plain);
}

#[test]
fn the_rank_order_decides_which_group_crosses_the_network() {
    let mut docs = workload("llama3-8b", "h100");
    (docs.layout.dp, docs.layout.pp, docs.layout.microbatches) = (8, 8, 16);
    let apart = changed(&docs, |docs| docs.layout.rank_order = RankOrder::TpPpDp);
    assert!(spent(&apart, Activity::DataParallel) > 4.0 * spent(&docs, Activity::DataParallel));
}

#[test]
fn experts_on_other_nodes_cost_more_to_reach() {
    let mut docs = workload("qwen3-30b-a3b", "h100");
    docs.layout.dp = 32;
    let exchange = |ep| spent(&changed(&docs, |docs| docs.layout.ep = ep), Activity::ExpertParallel);
    assert_eq!(exchange(1), 0.0);
    assert!(exchange(32) > 3.0 * exchange(8) && exchange(8) > 0.0);
}

#[test]
fn zero_3_gathers_for_every_micro_batch_and_zero_1_once() {
    let mut docs = workload("llama3-8b", "h100");
    docs.layout.dp = 16;
    let traffic = |stage, count| {
        let docs =
            changed(&docs, |docs| (docs.training.zero_stage, docs.layout.microbatches) = (stage, count));
        spent(&docs, Activity::DataParallel)
    };
    assert_near(traffic(1, 8), traffic(1, 1), 1e-6);
    assert_near(traffic(3, 8), 8.0 * traffic(3, 1), 1e-6);
}

#[test]
fn a_tiny_model_waits_for_its_host() {
    let tiny = changed(&workload("gpt2", "h100"), |docs| docs.model.seq = 128);
    assert_eq!(predict(&tiny).time[0].0, Activity::Launch);
    assert!(spent(&llama(), Activity::Launch) < 0.05 * step(&llama()));
}
