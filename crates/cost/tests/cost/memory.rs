use pipeplan_cost::{
    Dtype, Estimator, Fit, GradientStorage, Optimizer, Partition, Recompute, Slice, Workload,
};

use crate::{assert_near, changed, predict, workload};

fn stored_by_a_layer(workload: &Workload) -> f64 {
    Estimator::new(workload).stage(&Slice::new(1..2, false, false)).held.stored.0 as f64
}

/// Table 2 of Korthikanti et al. 2022.
#[test]
fn a_gpt_layer_stores_what_the_paper_says() {
    let mut gpt = workload("gpt3-175b", "a100-80gb");
    (gpt.layout.tp, gpt.layout.micro_batch, gpt.training.flash_attention) = (8, 2, false);
    let (s, b, h, a, t) = (2048.0, 2.0, 12288.0, 96.0, 8.0);
    let rows = [
        (false, Recompute::None, 10.0 + 24.0 / t + 5.0 * a * s / (h * t)),
        (true, Recompute::None, 34.0 / t + 5.0 * a * s / (h * t)),
        (false, Recompute::Selective, 10.0 + 24.0 / t),
        (true, Recompute::Selective, 34.0 / t),
        (false, Recompute::Full, 2.0),
    ];
    for (sequence_parallel, recompute, factor) in rows {
        (gpt.training.sequence_parallel, gpt.training.recompute) = (sequence_parallel, recompute);
        assert_near(stored_by_a_layer(&gpt), s * b * h * factor, 1e-9);
    }
}

#[test]
fn layers_that_are_recomputed_together_save_one_input_and_are_rebuilt_at_once() {
    let plain = workload("llama3-8b", "h100");
    let held = |interval| {
        let docs = changed(&plain, |docs| {
            (docs.training.recompute, docs.training.recompute_interval) = (Recompute::Full, interval)
        });
        Estimator::new(&docs).stage(&Slice::new(0..8, false, false)).held
    };
    let (input, layer) = (2.0 * 8192.0 * 4096.0, stored_by_a_layer(&plain));
    for (interval, inputs, rebuilt) in [(1, 8.0, 1.0), (3, 3.0, 3.0), (8, 1.0, 8.0), (99, 1.0, 8.0)] {
        assert_near(held(interval).stored.0 as f64, inputs * input, 1e-6);
        assert_near((held(interval).transient - held(1).transient).0 as f64 + layer, rebuilt * layer, 1e-6);
    }
}

#[test]
fn each_zero_stage_shards_one_more_part() {
    let mut llama = workload("llama2-7b", "h100");
    (llama.layout.dp, llama.layout.microbatches) = (8, 2);
    llama.training.gradient_storage = Some(GradientStorage::Buckets);
    let all = llama.model.parameters() as f64;
    let bytes_each = [[2.0, 4.0, 12.0], [2.0, 4.0, 1.5], [2.0, 0.5, 1.5], [0.25, 0.5, 1.5]];
    for (stage, wanted) in (0..).zip(bytes_each) {
        let rank = predict(&changed(&llama, |docs| docs.training.zero_stage = stage)).ranks[0];
        for (part, each) in [rank.weights, rank.gradients, rank.optimizer].into_iter().zip(wanted) {
            assert_near(part.0 as f64, each * all, 1e-6);
        }
    }
}

/// The table of Megatron's distributed optimizer.
#[test]
fn narrow_gradients_and_fp8_copies_change_the_bytes_of_a_parameter() {
    let mut llama = workload("llama2-7b", "h100");
    // With few activations, the peak is in the optimizer's step.
    (llama.layout.dp, llama.model.seq) = (8, 16);
    let each = |change: fn(&mut Workload)| {
        let rank = predict(&changed(&llama, change)).ranks[0];
        (rank.weights + rank.gradients + rank.optimizer).0 as f64 / llama.model.parameters() as f64
    };
    assert_near(each(|docs| docs.training.fp32_gradients = false), 20.0, 1e-6);
    assert_near(
        each(|docs| (docs.training.fp32_gradients, docs.training.zero_stage) = (false, 1)),
        4.0 + 16.0 / 8.0,
        1e-6,
    );
    assert_near(each(|docs| docs.training.dtype = Dtype::Fp8), 18.0, 1e-6);
    assert_near(
        each(|docs| (docs.training.dtype, docs.training.fp8_params) = (Dtype::Fp8, false)),
        20.0,
        0.01,
    );
}

#[test]
fn each_optimizer_has_its_own_state() {
    let llama = changed(&workload("llama2-7b", "h100"), |docs| docs.layout.microbatches = 2);
    let each = |optimizer| {
        let rank = predict(&changed(&llama, |docs| docs.training.optimizer = optimizer)).ranks[0];
        rank.optimizer.0 as f64 / llama.model.parameters() as f64
    };
    // Each has 4 bytes of master weights. Muon leaves the embedding and the head to Adam.
    for (optimizer, bytes) in [
        (Optimizer::Adam, 12.0),
        (Optimizer::AdamBf16, 8.0),
        (Optimizer::Adam8bit, 6.0),
        (Optimizer::Sgd, 8.0),
        (Optimizer::Muon, 8.0 + 4.0 * 2.0 * 32000.0 * 4096.0 / 6.738e9),
        (Optimizer::Adafactor, 4.0),
    ] {
        assert_near(each(optimizer), bytes, 1e-3);
    }
}

#[test]
fn hybrid_sharding_holds_what_one_group_would() {
    let node =
        changed(&workload("llama2-7b", "h100"), |docs| (docs.layout.dp, docs.training.zero_stage) = (8, 3));
    let hybrid = changed(&node, |docs| (docs.layout.dp, docs.training.shard_size) = (32, Some(8)));
    assert_eq!(predict(&hybrid).ranks, predict(&node).ranks);
    assert!(predict(&hybrid).step_time > predict(&node).step_time);
}

#[test]
fn only_recomputation_by_operator_saves_memory_under_flash_attention() {
    let llama = workload("llama3-8b", "h100");
    let selective = changed(&llama, |docs| docs.training.recompute = Recompute::Selective);
    assert_eq!(stored_by_a_layer(&selective), stored_by_a_layer(&llama));
    let by_operator = changed(&selective, |docs| docs.training.selective_ops = true);
    assert_eq!(stored_by_a_layer(&by_operator), 2.0 * 8192.0 * (4.0 * 4096.0 + 1024.0 + 14336.0));
}

#[test]
fn the_ranks_hold_the_model_between_them() {
    let mut mixtral = workload("mixtral-8x7b", "h100");
    (mixtral.layout.pp, mixtral.layout.dp) = (4, 8);
    let weights =
        |docs: &Workload| predict(docs).ranks.iter().map(|rank| rank.weights.0 as f64).sum::<f64>() / 2.0;
    let (all, experts) = (mixtral.model.parameters() as f64, 32.0 * 8.0 * 3.0 * 4096.0 * 14336.0);
    assert_near(weights(&mixtral), all, 1e-6);
    assert_near(weights(&changed(&mixtral, |docs| docs.layout.ep = 8)), all - experts * 7.0 / 8.0, 1e-6);
}

#[test]
fn early_ranks_hold_more_micro_batches_and_the_last_holds_the_logits() {
    let mut llama = workload("llama3-8b", "h100");
    (llama.layout.pp, llama.layout.microbatches) = (4, 8);
    let ranks = predict(&llama).ranks;
    let one = 8.0 * stored_by_a_layer(&llama);
    assert_near((ranks[1].activations - ranks[2].activations).0 as f64, one, 1e-6);
    assert_eq!(ranks[0].logits.0, 0);
    assert!(ranks[3].logits.0 >= 2 * 8192 * 128_256);
}

#[test]
fn frozen_weights_have_no_gradients_or_moments() {
    let lora = changed(&workload("llama2-7b", "a100-40gb"), |docs| docs.training.lora_rank = 8);
    let rank = predict(&lora).ranks[0];
    assert!(rank.optimizer.0 * 50 < rank.weights.0 && rank.gradients < rank.optimizer, "{rank:?}");
}

#[test]
fn the_largest_micro_batch_and_the_fewest_gpus_are_at_the_edge() {
    let mut flan = workload("flan-t5-xxl", "a100-40gb");
    (flan.layout.dp, flan.training.zero_stage, flan.training.recompute) = (8, 3, Recompute::Full);
    let fits = |docs: &Workload| predict(docs).fit <= Fit::Close;
    let largest = flan.largest_micro_batch().unwrap();
    assert!(fits(&changed(&flan, |docs| docs.layout.micro_batch = largest)));
    assert!(!fits(&changed(&flan, |docs| docs.layout.micro_batch = largest + 1)));
    let fewest = flan.fewest_gpus(None).unwrap() as u32;
    assert!(fits(&changed(&flan, |docs| docs.layout.dp = fewest)));
    assert!(!fits(&changed(&flan, |docs| docs.layout.dp = fewest - 1)));
    assert_eq!(flan.fewest_gpus(Some(64)), Some(fewest.next_power_of_two().into()));
    assert_eq!(changed(&flan, |docs| docs.training.zero_stage = 0).fewest_gpus(None), None);
}

#[test]
fn spare_layers_avoid_the_ends() {
    assert_eq!(Partition::even_layers(10, 4, false), [2, 3, 3, 2]);
    assert_eq!(Partition::even_layers(22, 8, true), [2, 3, 3, 3, 3, 3, 3, 2]);
    assert_eq!(Partition::even_layers(5, 1, true), [5]);
}
