//! Traces of GPU jobs, in which kernels time the passes.

use serde_json::{Value, json};

use crate::support::{json_in, run_in};
use crate::traces::{ON_DEVICE, ON_HOST, Span, assert_known_times, causes, event, fix, labels, profile};

const COMPUTE: u32 = 7;

/// The events of a rank whose host runs far ahead. Each pass launches kernels, each on a stream.
fn launched(passes: impl IntoIterator<Item = (&'static str, Vec<(u32, Span)>)>) -> Vec<Value> {
    let mut events = Vec::new();
    for (index, (name, kernels)) in (0..).zip(passes) {
        events.push(event("user_annotation", (name, 2 * index, 2 * index + 1)));
        events.push(event("gpu_user_annotation", (name, 0, 500)));
        for (id, (stream, span)) in (10 * index..).zip(kernels) {
            let mut launch = event("cuda_runtime", ("cudaLaunchKernel", 2 * index, 2 * index));
            let mut kernel = event("kernel", span);
            launch["args"] = json!({"correlation": id});
            (kernel["args"], kernel["tid"]) = (json!({"correlation": id}), json!(stream));
            events.extend([kernel, launch]);
        }
    }
    events
}

/// A rank of [`ON_DEVICE`], with the kernels that `fill` puts between each pass's start and end.
fn rank(rank: usize, fill: impl Fn(u32, u32) -> Vec<(u32, Span)>) -> Vec<Value> {
    launched(
        ON_HOST[rank]
            .into_iter()
            .zip(ON_DEVICE[rank])
            .map(|((name, ..), (start, end))| (name, fill(start, end))),
    )
}

fn measured(fill: impl Fn(u32, u32) -> Vec<(u32, Span)>) -> Value {
    json_in(profile(&[rank(0, &fill), rank(1, &fill)]), "simulate .")["measured"].clone()
}

/// Kernels for the first and the last tenth of a pass, and maybe another on a stream of its own between them.
fn with_a_hole(between: Option<&'static str>) -> impl Fn(u32, u32) -> Vec<(u32, Span)> {
    move |start, end| {
        let (from, to) = (start + (end - start) / 10, end - (end - start) / 10);
        let ends = [(COMPUTE, ("gemm", start, from)), (COMPUTE, ("gemm", to, end))];
        ends.into_iter().chain(between.map(|name| (27, (name, from, to)))).collect()
    }
}

#[test]
fn kernels_on_the_compute_stream_time_a_gpu_run() {
    // A copy on a side stream runs ahead of its pass.
    let measured = measured(|start, end| {
        vec![(9, ("copy_in", 0, 1)), (8, ("ncclDevKernel", 0, 900)), (COMPUTE, ("gemm", start, end))]
    });
    assert_known_times(&measured);
    assert_eq!((&measured["on_device"], &measured["step_time_ms"]), (&json!(true), &json!(194.0)));
}

#[test]
fn a_gpu_that_starves_inside_its_passes_is_not_as_expected() {
    // A receive that was posted early spins all the time, and is not what the GPU waits for.
    let spinning = (8, ("ncclDevKernel_SendRecv", 0, 900));
    let measured = measured(|start, end| [with_a_hole(None)(start, end), vec![spinning]].concat());
    assert_known_times(&measured);
    assert_eq!(causes(&measured), json!({"stages": 5.0, "communication": 4.0, "idle-in-passes": 152.0}));
    assert_eq!(fix(&measured, "idle-in-passes")["gain_ms"], 152.0);
    let idle = measured["causes"].as_array().unwrap().iter().find(|cause| cause["cause"] == "idle-in-passes");
    assert_eq!(idle.unwrap()["detail"], "kernels fill 20.0% of the time inside passes");
}

#[test]
fn all_to_all_kernels_communicate_whatever_their_library() {
    for name in [
        "void deep_ep::internode::combine<false, 8>(int4*)",
        "void dpsk::ep::intranode::dispatch<8>()",
        "moeAllToAllKernel",
    ] {
        let measured = measured(with_a_hole(Some(name)));
        assert_known_times(&measured);
        assert_eq!(causes(&measured), json!({"stages": 5.0, "communication": 156.0}), "{name}");
    }
}

#[test]
fn a_slow_gpu_shows_although_its_peers_wait_for_it() {
    // Each pass computes for 10 ms, or 30 on the slow GPU, and all leave its collective together.
    let gpu = |work: u32| {
        let pass = |(name, start): (&'static str, u32)| {
            let kernels = [
                ("gemm", start, start + work - 1),
                ("ncclDevKernel_AllGather", start + work - 1, start + 31),
                ("gemm", start + 31, start + 32),
            ];
            (name, kernels.map(|kernel| (COMPUTE, kernel)).into())
        };
        launched([("PP:0F0", 0), ("PP:0B0", 32), ("PP:0F1", 64), ("PP:0B1", 96)].map(pass))
    };
    let measured = &json_in(profile(&[gpu(10), gpu(10), gpu(30)]), "simulate .")["measured"];
    assert_eq!(causes(measured), json!({"slow-rank": 80.0, "communication": 8.0}));
    let expected =
        json!({"cause": "slow-rank", "gain_ms": 80.0, "fix": "check or replace the GPU of rank 2"});
    assert_eq!(fix(measured, "slow-rank"), expected);
}

#[test]
fn a_gpu_job_without_kernels_is_said_to_be_timed_on_the_host() {
    let scratch = profile(&ON_HOST.map(|spans| labels(&spans)));
    assert_eq!(json_in(&scratch, "simulate .")["measured"]["host_only"], false);
    let path = scratch.path().join("rank1.json");
    let under_nccl =
        std::fs::read_to_string(&path).unwrap().replace(r#""rank":"#, r#""backend":"nccl","rank":"#);
    std::fs::write(path, under_nccl).unwrap();
    let document = json_in(&scratch, "simulate .");
    assert_eq!(
        (&document["measured"]["host_only"], &document["measured"]["fixes"]),
        (&json!(true), &json!([]))
    );
    let text = run_in(&scratch, "simulate .").stdout;
    assert!(text.contains("could be timed only on the host") && !text.contains("largest cause"), "{text}");
}

#[test]
fn one_rank_without_kernels_puts_all_on_the_host() {
    let mut first = labels(&ON_HOST[0]);
    let (mut launch, mut kernel) =
        (event("cuda_runtime", ("cudaLaunchKernel", 1, 1)), event("kernel", ("gemm", 700, 800)));
    (launch["args"], kernel["args"]) = (json!({"correlation": 1}), json!({"correlation": 1}));
    first.extend([launch, kernel]);
    let document = json_in(profile(&[first, labels(&ON_HOST[1])]), "simulate .");
    assert_known_times(&document["measured"]);
    assert!(document["findings"][0]["message"].as_str().unwrap().ends_with("rank1.json has kernels"));
}
