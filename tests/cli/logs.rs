//! Training logs as inputs, and `[measured]`.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{LLAMA_ARGS, errors, folder, json_in, run_in};

const MEGATRON: &str = include_str!("../../scenarios/logs/train.log");
const STEADY_MS: f64 = 11208.7;

const OUT_OF_MEMORY: &str = "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 3 has a total \
    capacity of 79.11 GiB of which 1.2 GiB is free. Of the allocated memory 75.50 GiB is allocated by PyTorch, and 1 MiB is reserved.\n";

fn checked(log: impl AsRef<[u8]>, flags: &str) -> Value {
    let scratch = folder(&[]);
    std::fs::write(scratch.path().join("slurm-1.out"), log).unwrap();
    json_in(&scratch, &format!("check slurm-1.out {flags}"))
}

fn layout(document: &Value) -> Value {
    ["gpus", "dp", "tp", "pp", "micro_batch", "global_batch"]
        .iter()
        .map(|&key| document["layout"][key].clone())
        .collect()
}

/// The example's lines from the first rank, and those from the last.
fn nodes() -> (String, String) {
    MEGATRON.split_inclusive('\n').partition(|line| !line.starts_with("15:"))
}

#[test]
fn an_argument_dump_is_the_job_that_its_flags_give() {
    let logged = json_in(folder(&[("train.log", MEGATRON)]), "simulate train.log --gpu h100");
    assert_eq!(layout(&logged), json!([16, 2, 2, 4, 1, 128]));
    let peak = (32118.6 * f64::from(1 << 20)) as u64;
    assert_eq!(
        logged["measured"],
        json!({ "step_time_ms": STEADY_MS, "reports": 5, "peak_memory_bytes": peak, "memory_kind": "allocated", "out_of_memory": false })
    );
    let flags = "--num-layers 32 --seq-length 8192 --max-position-embeddings 8192 --micro-batch-size 1 --global-batch-size 128 --bf16 \
        --tensor-model-parallel-size 2 --pipeline-model-parallel-size 4 --sequence-parallel --use-distributed-optimizer \
        --overlap-grad-reduce --overlap-param-gather --disable-bias-linear --untie-embeddings-and-output-weights \
        --attention-dropout 0 --hidden-dropout 0 --position-embedding-type rope --normalization RMSNorm \
        --transformer-impl transformer_engine";
    let line = format!(
        "simulate --framework {} --gpu h100 --gpus 16 -- {LLAMA_ARGS} {flags}",
        logged["framework"].as_str().unwrap()
    );
    let typed = json_in(folder(&[]), &line);
    assert_eq!(
        (&logged["step_time_ms"], &logged["memory"]["peak_bytes"]),
        (&typed["step_time_ms"], &typed["memory"]["peak_bytes"])
    );
    assert_eq!(logged["valid"], true);
}

#[test]
fn prefixes_colours_zipping_and_a_cut_off_end_change_nothing() {
    let clean = checked(MEGATRON, "");
    let dressed = MEGATRON
        .replace(" 0: ", "node-1: [default0]:\x1b[32m")
        .replace("(ms): ", "(ms): \x1b[1;31m")
        .replace('\n', "\x1b[0m\r\n");
    let cut = format!("{MEGATRON}15:  iteration       70/    1000 | elapsed time per iteration (ms): 11");
    let mut zipped = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
    zipped.write_all(MEGATRON.as_bytes()).unwrap();
    let wide = ["\u{feff}", MEGATRON].concat().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let noisy = [b"\xff\x00\xfe\n 10%|\r 20%|\r", &*vec![b'x'; 200_000], b"\n", MEGATRON.as_bytes()].concat();
    for log in [dressed.into_bytes(), cut.into_bytes(), zipped.finish().unwrap(), wide, noisy] {
        assert_eq!(checked(log, ""), clean);
    }
}

#[test]
fn a_log_without_a_steady_step_says_why() {
    let reason = |log: &str| {
        let document = checked(log, "");
        assert_eq!(document["valid"], Value::Null);
        document["undecided"][0]["reason"].as_str().unwrap().to_owned()
    };
    assert!(reason(&nodes().0).contains("only the last node's log has them"));
    assert!(reason(&MEGATRON.replace("iterations:   0", "iterations:  10")).contains("overflowed"));
    assert!(
        reason(MEGATRON.split(" 0: [Rank 0]").next().unwrap()).contains("has not settled after 1 timed step")
    );
    assert_eq!(checked(nodes().0, "--measured-step-time-ms 9000")["measured"]["step_time_ms"], 9000.0);
    assert!(
        checked("epoch 1, loss 2.5\n", "")["refusal"]["message"]
            .as_str()
            .unwrap()
            .contains("no training step")
    );
}

#[test]
fn the_logs_of_several_nodes_are_one_run() {
    let (first, last) = nodes();
    let other = MEGATRON.replace(".. 16\n", ".. 32\n");
    let scratch = folder(&[("0.log", &first), ("1.log", &last), ("1.err", ""), ("other.log", &other)]);
    assert_eq!(json_in(&scratch, "check 1.log 1.err 0.log"), checked(MEGATRON, ""));
    assert!(
        run_in(&scratch, "check 0.log other.log").stderr.contains("two runs, which differ in world_size")
    );
}

#[test]
fn of_a_restarted_job_the_last_run_that_measured_anything_counts() {
    let faster = MEGATRON.replace("(ms): 1", "(ms): ").replace(".. 16\n", ".. 32\n");
    let document = checked(format!("{MEGATRON}{faster}{}", nodes().0), "");
    assert_eq!(
        (&document["layout"]["gpus"], &document["measured"]["step_time_ms"]),
        (&json!(32), &json!(1208.7))
    );
}

#[test]
fn a_log_measures_a_script_only_if_that_is_its_job() {
    let script = format!(
        "#!/bin/bash\ntorchrun --nnodes $NODES --nproc_per_node 8 pretrain_gpt.py {LLAMA_ARGS} --num-layers 32 --seq-length 8192 \
         --max-position-embeddings 8192 --micro-batch-size 1 --global-batch-size 128 --tensor-model-parallel-size 2 --pipeline-model-parallel-size 4\n"
    );
    let edited = script.replace("parallel-size 4", "parallel-size 8");
    let scratch = folder(&[("train.log", MEGATRON), ("same.sh", &script), ("edited.sh", &edited)]);
    let same = json_in(&scratch, "check same.sh train.log");
    assert_eq!((&same["measured"]["step_time_ms"], &same["layout"]["gpus"]), (&json!(STEADY_MS), &json!(16)));
    for line in [
        "check edited.sh train.log",
        "check train.log --pp 8",
        "check train.log -- --pipeline-model-parallel-size 8",
    ] {
        let other = json_in(&scratch, line);
        assert_eq!((&other["measured"], &other["layout"]["pp"]), (&Value::Null, &json!(8)), "{line}");
        assert!(other["findings"].to_string().contains("had pp 4 (here 8)"), "{line}");
    }
}

#[test]
fn running_out_of_memory_is_a_measurement() {
    let log = nodes().0 + OUT_OF_MEMORY;
    let failed = checked(&log, "--gpu h100");
    assert_eq!((errors(&failed), &failed["fits"]), (vec!["ran-out-of-memory"], &json!(false)));
    assert_eq!(failed["measured"]["peak_memory_bytes"], 155_u64 << 29);
    assert_eq!(checked(&log, "--gpu h200")["fits"], true);
    let old = "RuntimeError: CUDA out of memory. Tried to allocate 512.00 MiB (GPU 0; 31.75 GiB total capacity; 29.50 GiB already allocated; 3 MiB free)";
    assert_eq!(checked(old, "")["measured"]["peak_memory_bytes"], 30_u64 << 30);
}

#[test]
fn a_log_is_never_edited_and_its_secrets_never_shown() {
    let token = "hf_aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF";
    let secrets = format!(
        " 0:   wandb_api_key ......... s3cr3tvalue99\n 0:   tokenizer_model ....... https://me:{token}@hub/x\n 0:   swiglu"
    );
    let log = MEGATRON
        .replace(" 0:   swiglu", &secrets)
        .replace(" 0:   pipeline_model", &format!("HF_TOKEN={token}  pipeline_model"));
    let scratch = folder(&[("train.log", &log)]);
    for verb in
        ["check --fix --pp 3", "plan --tp 2 --pp 4 --chunks 1 --apply 1", "check --format json --tp 3"]
    {
        let outcome = run_in(&scratch, &format!("{verb} train.log --gpu h100"));
        assert!(
            ![token, "s3cr3t"]
                .iter()
                .any(|secret| (outcome.stdout.clone() + &outcome.stderr).contains(secret)),
            "{verb}"
        );
        assert_eq!(std::fs::read_to_string(scratch.path().join("train.log")).unwrap(), log, "{verb}");
    }
}

#[test]
fn torchtitan_is_timed_by_its_tokens() {
    let steps: String = [(1, "90"), (10, "4,096"), (20, "4,096"), (30, "4,100")]
        .iter()
        .flat_map(|(step, tps)| [0, 7].map(|rank| format!("[rank{rank}]:INFO - \x1b[31mstep: {step:2}  \x1b[32mloss: 8.1  memory: 4{rank}.00GiB(50%)  \x1b[34mtps: {tps}  mfu: 3%\n")))
        .collect();
    let starts = [
        (
            "2-D device mesh with ['pp', 'dp_shard'], [4, 2]",
            "local batch size 16, global batch size 64, gradient accumulation steps 2, sequence length 1024",
        ),
        (
            "device mesh with parallelism: pp=4, dp_replicate=1, dp_shard=2, cp=1, tp=1, ep=1",
            "16384 tokens per DP rank, 65536 tokens per train step, gradient accumulation steps 2, maximum context length 1024, total steps 9",
        ),
    ];
    for (mesh, batch) in starts {
        let log = format!(
            "INFO - Building {mesh}\nINFO - Building llama3 8B\nINFO - CUDA capacity: NVIDIA A100-SXM4-80GB with 79.15GiB memory\n\
             INFO - Using pipeline schedule Interleaved1F1B with 8 microbatches and 16 stages.\nINFO - Trainer is initialized with {batch}\n\
             {steps}INFO - validate step: 40  loss: 1  memory: 70.00GiB(1%)  tps: 99,000\n"
        );
        let document = checked(log, "");
        assert_eq!(
            (layout(&document), &document["layout"]["chunks"]),
            (json!([8, 2, 1, 4, 2, 64]), &json!(4))
        );
        let measured = &document["measured"];
        assert_eq!(
            (&measured["step_time_ms"], &measured["peak_memory_bytes"]),
            (&json!(2000.0), &json!(47_u64 << 30))
        );
        assert_eq!(document["fits"], true);
    }
}

#[test]
fn deepspeed_gives_its_topology_and_its_steps() {
    let steps: String = [9.0, 2.5, 2.5, 2.5]
        .iter()
        .zip(1..)
        .map(|(time, step)| format!("steps: {step} loss: 2.1 iter time (s): {time} samples/sec: 25.6\n"))
        .collect();
    let log = "Using topology: {ProcessCoord(pipe=0, data=0): 0, ProcessCoord(pipe=3, data=1): 7}\n\
        [INFO] [engine.py:99:__init__] CONFIG: micro_batches=8 micro_batch_size=4\n";
    let document = checked(format!("{log}{steps}"), "");
    assert_eq!(
        (layout(&document), &document["measured"]["step_time_ms"]),
        (json!([8, 2, 1, 4, 4, 64]), &json!(2500.0))
    );

    let plain: String = (1..4).map(|step| format!("global_step={step}0, RunningAvgSamplesPerSec=9, CurrSamplesPerSec=16.0, MaxMemAllocated=2.5GB\n")).collect();
    assert_eq!(
        checked(&plain, "--gpus 8 --micro-batch 1 --global-batch 64")["measured"]["step_time_ms"],
        4000.0
    );
    assert!(checked(&plain, "--gpus 8")["undecided"].to_string().contains("--global-batch"));
}

#[test]
fn nemo_gives_its_configuration_and_a_running_mean() {
    let config = "    ************** Experiment configuration ***********\n[NeMo I] \n    exp_manager:\n        buffer_size: 3\n    model:\n      \
        micro_batch_size: 2\n      global_batch_size: 64\n      tensor_model_parallel_size: 2\n      pipeline_model_parallel_size: 2\n      \
        virtual_pipeline_model_parallel_size: 4\n      num_layers: 16\n      hidden_size: 1024\n      num_attention_heads: 16\n      \
        encoder_seq_length: 2048\n[NeMo I] done\n      micro_batch_size: 9\nAll distributed processes registered. Starting with 16 processes\n";
    let bar = |(step, time): (usize, &f64)| {
        format!("\rEpoch 0: 5%| 1/20 [global_step={step}.000, train_step_timing in s={time:.2}]").repeat(2)
    };
    let bars: Vec<String> = [9.0, 5.0, 4.8, 2.0, 2.0].iter().enumerate().map(bar).collect();
    let document = checked(config.to_owned() + &bars.concat(), "");
    assert_eq!((layout(&document), &document["layout"]["chunks"]), (json!([16, 4, 2, 2, 2, 64]), &json!(4)));
    assert_eq!(document["measured"]["step_time_ms"], 2000.0);
    assert_eq!(checked(config.to_owned() + &bars[..3].concat(), "")["measured"], Value::Null);

    let printed: String = (0..4).map(|step| format!("Training epoch 0, iteration {step}/99 | global_batch_size: 32 | train_step_timing in s: 1.5 | x\n")).collect();
    let groups = "Rank 0 has tensor model parallel group: [0, 1]\nRank 0 has pipeline model parallel group: [0, 4]\n\
        All distributed processes registered. Starting with 8 processes\n";
    let document = checked(format!("{groups}{printed}"), "--micro-batch 1");
    assert_eq!(
        (layout(&document), &document["measured"]["step_time_ms"]),
        (json!([8, 2, 2, 2, 1, 32]), &json!(1500.0))
    );
}

#[test]
fn a_scenario_states_a_measurement_beside_its_prediction() {
    let scratch = folder(&[("run.toml", "[measured]\nstep_time_ms = 500\npeak_memory_gib = 2\n")]);
    let line = "simulate run.toml --model gpt3-125m --gpu h100 --gpus 1 --micro-batch 1 --global-batch 8";
    let document = json_in(&scratch, line);
    assert_eq!(document["measured"]["peak_memory_bytes"], 2_u64 << 30);
    let below = 100.0 * (1.0 - document["step_time_ms"].as_f64().unwrap() / 500.0);
    assert!(run_in(&scratch, line).stdout.contains(&format!("ms is {below:.1}% below that")));
}

#[test]
fn megatron_bridge_gives_its_summary_and_decimal_gigabytes() {
    let summary = "=====================\nConfiguration Summary (Non-Default Values vs Megatron Core)\n=====================\n\n\
        [model] Non-default values (vs Mcore TransformerConfig):\n  bf16: True  (Mcore default: False)\n  hidden_size: 4096  (Mcore default: 0)\n  \
        num_attention_heads: 32  (Mcore default: 0)\n  num_layers: 32  (Mcore default: 0)\n  \
        pipeline_model_parallel_size: 4  (Mcore default: 1)\n\n[train]:\n  global_batch_size: 128\n  micro_batch_size: 2\n\n\
        [dataset]:\n  seq_length: 8192\n\n=====================\n  micro_batch_size: 7\n\
        [Rank 0] (after 2 iterations) memory (GB) | mem-allocated-gigabytes: 20.5 | mem-max-allocated-gigabytes: 41.5 | x\n";
    let document = checked(format!("{summary}{}", nodes().1), "--gpus 16");
    assert_eq!(layout(&document), json!([16, 4, 1, 4, 2, 128]));
    let measured = &document["measured"];
    assert_eq!(
        (&measured["step_time_ms"], &measured["peak_memory_bytes"]),
        (&json!(STEADY_MS), &json!(41_500_000_000_u64))
    );
}
