//! Pruning loses nothing: on small spaces a plan is what trying every layout gives.

use pipeplan_api::{Inputs, Options, Plan, plan, plan_exhaustively};

const SPACES: [&str; 10] = [
    "framework=megatron model=llama3-8b gpu=a100-40gb gpus=8 global_batch=8 chunks=1,2,4 cp=1",
    "framework=megatron model=gpt2 gpu=a100-40gb gpus=8 global_batch=8 chunks=1,3 micro_batch=1,4",
    "framework=megatron model=mixtral-8x7b gpu=h100 gpus=16 global_batch=16 chunks=1,2 micro_batch=1 cp=1 tp=1,2",
    "framework=megatron@0.11 model=deepseek-v2-lite gpu=h100 gpus=8 global_batch=8 chunks=1,2 micro_batch=1 cp=1 tp=1",
    "framework=torchtitan model=llama3-8b gpu=a100-40gb gpus=8 global_batch=8 chunks=1,2 micro_batch=1 cp=1",
    "framework=torchtitan@0.4 model=mixtral-8x7b gpu=h100 gpus=16 global_batch=16 chunks=1,2 micro_batch=1 cp=1 tp=1 ep=1,4",
    "framework=deepspeed model=gpt3-2.7b gpu=a100-40gb gpus=8 global_batch=32",
    "framework=merak model=gpt3-2.7b gpu=a100-40gb gpus=4 global_batch=8",
    "model=gpt3-6.7b gpu=a100-40gb gpus=6 global_batch=12 chunks=1,2 micro_batch=1 cp=1 flash_attention=false",
    "model=mixtral-8x7b gpu=h100 gpus=16 global_batch=32 chunks=1,2 micro_batch=1 cp=1 tp=1 ep=1,4 pp=2,4",
];

fn both(space: &str) -> [Plan; 2] {
    let settings = space.split(' ').map(|setting| setting.split_once('=').unwrap());
    let inputs =
        settings.fold(Inputs::default(), |inputs, (name, value)| inputs.set_named(name, value).unwrap());
    [plan, plan_exhaustively].map(|verb| verb(&inputs, &Options::default()).unwrap())
}

#[test]
fn pruning_gives_the_same_candidates_as_trying_everything() {
    for space in SPACES {
        let [pruned, whole] = both(space);
        let listed = |plan: &Plan| {
            serde_json::to_string_pretty(&plan.candidates[..plan.candidates.len().min(5)]).unwrap()
        };
        assert!(!whole.candidates.is_empty(), "{space}: {:?}", whole.rejected);
        assert_eq!(listed(&pruned), listed(&whole), "{space}");
        assert_eq!((pruned.searched, whole.pruned), (whole.searched, 0), "{space}");
        for point in &whole.frontier {
            let is_near = |found: &pipeplan_api::Candidate| {
                found.step_time_ms <= 1.021 * point.step_time_ms
                    && found.peak_memory_bytes as f64 <= 1.021 * point.peak_memory_bytes as f64
            };
            assert!(pruned.frontier.iter().any(is_near), "{space}: {point:?}");
        }
    }
}

#[test]
fn the_nearest_miss_is_the_smallest_of_all() {
    let [pruned, whole] = both(
        "framework=megatron model=llama3-70b gpu=h100 gpus=8 global_batch=8 chunks=1,2 cp=1 offload_optimizer=false",
    );
    let peak = |plan: &Plan| plan.nearest_miss.as_ref().unwrap().peak_memory_bytes;
    assert_eq!((peak(&pruned), pruned.fewest_gpus), (peak(&whole), whole.fewest_gpus));
}
