//! Megatron's arguments after `--`.

use serde_json::{Value, json};

use crate::support::{errors, json, run};

const BASE: &str = "--num-layers 24 --hidden-size 1024 --num-attention-heads 16 --seq-length 2048 \
                    --max-position-embeddings 2048 --micro-batch-size 1 --global-batch-size 64 --bf16";

/// Expands the short names of the degrees.
fn line(own: &str, args: &str) -> String {
    let long = [
        ("--tp ", "--tensor-model-parallel-size "),
        ("--pp ", "--pipeline-model-parallel-size "),
        ("--cp ", "--context-parallel-size "),
        ("--ep ", "--expert-model-parallel-size "),
        ("--v ", "--num-virtual-stages-per-pipeline-rank "),
        ("--c ", "--num-layers-per-virtual-pipeline-stage "),
        ("--first ", "--decoder-first-pipeline-num-layers "),
        ("--last ", "--decoder-last-pipeline-num-layers "),
        ("--layout ", "--pipeline-model-parallel-layout "),
    ];
    let args = long.iter().fold(args.to_owned(), |args, (short, long)| args.replace(short, long));
    format!("check --gpus 16 --framework {own} -- {BASE} {args}")
}

fn check(own: &str, args: &str) -> Value {
    json(&line(own, args))
}

/// The arguments after a fix's edits.
fn fixed(line: &str, fix: &Value) -> String {
    let mut words = shlex::split(line).unwrap();
    for edit in fix["edits"].as_array().unwrap() {
        assert_eq!(edit["namespace"], "args", "{fix}");
        let key = edit["key"].as_str().unwrap();
        while let Some(at) = words.iter().position(|word| word == key) {
            let values = words[at + 1..].iter().take_while(|word| !word.starts_with("--")).count();
            words.drain(at..=at + values);
        }
        let values = match &edit["value"] {
            Value::Null => continue,
            Value::Bool(_) => vec![],
            Value::Array(items) => items.iter().map(Value::to_string).collect(),
            Value::String(text) => vec![text.clone()],
            number => vec![number.to_string()],
        };
        words.extend([key.to_owned()].into_iter().chain(values));
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap()
}

#[test]
fn each_fault_has_its_rule_and_a_fix_that_runs_as_typed() {
    for (rule, args) in [
        ("world-divisible", "--tp 2 --pp 3"),
        ("weight-shards", "--tp 4 --tensor-parallel-num-weight-shards 6"),
        ("optimizer-instances", "--use-distributed-optimizer --num-distributed-optimizer-instances 3"),
        ("batch-positive", "--micro-batch-size 0"),
        ("batch-divisible", "--micro-batch-size 3"),
        ("eval-batch-divisible", "--eval-global-batch-size 20"),
        ("eval-vpp-microbatches", "--pp 4 --v 2 --eval-global-batch-size 8"),
        ("step-exclusive", "--step-batch-size-schedule '0:16 1B:32'"),
        ("layers-pp", "--pp 16"),
        ("layers-vpp", "--pp 4 --v 4"),
        ("layers-vpp", "--pp 4 --c 4"),
        ("vpp-exclusive", "--pp 4 --v 2 --c 3"),
        ("vpp-needs-pp", "--v 2"),
        ("vpp-pp2-needs-overlap", "--pp 2 --v 2 --no-overlap-p2p-communication"),
        ("vpp-group-remainder", "--pp 4 --v 2 --global-batch-size 40"),
        ("uneven-positive", "--pp 4 --last 0"),
        ("uneven-leftover", "--pp 4 --first 14 --last 14"),
        ("uneven-middle", "--pp 4 --first 5"),
        ("uneven-vpp", "--pp 4 --first 3 --v 2"),
        ("uneven-vpp-flag", "--pp 4 --first 3 --c 1"),
        ("layout-syntax", "--pp 2 --layout 'Et*12 | t*12l'"),
        ("layout-stages", "--pp 2 --layout 'Et*8|t*8|t*8L'"),
        ("layout-ends", "--pp 2 --layout 't*12|t*12L'"),
        ("layout-layers", "--pp 2 --layout 'Et*12|t*11L'"),
        ("layout-mtp", "--pp 2 --layout 'Et*12|t*12L' --mtp-num-layers 1 --position-embedding-type rope"),
        ("hidden-heads", "--num-attention-heads 24"),
        ("heads-tp", "--tp 8 --num-attention-heads 4"),
        ("heads-groups", "--group-query-attention --num-query-groups 3"),
        ("ffn-tp", "--tp 4 --ffn-hidden-size 4098"),
        ("megatron-seq-cp", "--cp 4 --seq-length 2044"),
        ("megatron-seq-sp", "--tp 4 --sequence-parallel --seq-length 2046"),
        ("seq-max-position", "--seq-length 4096"),
        ("cp-hierarchy", "--cp 8 --hierarchical-context-parallel-sizes 2 2"),
        (
            "bf16-layers",
            "--pp 8 --fp8-format hybrid --fp8-recipe tensorwise --first-last-layers-bf16 --num-layers-at-end-in-bf16 4",
        ),
        ("expert-world-divisible", "--pp 4 --ep 8 --num-experts 8"),
        ("ep-needs-experts", "--ep 2"),
        ("experts-ep", "--ep 4 --num-experts 6"),
        ("moe-tp-needs-sp", "--tp 2 --num-experts 4 --disable-bias-linear"),
        ("moe-bias-etp", "--tp 2 --num-experts 4 --sequence-parallel"),
        ("moe-layer-pattern", "--num-experts 4 --moe-layer-freq '[0]*3+[1]*20'"),
        ("router-groups", "--num-experts 8 --moe-router-group-topk 2"),
        ("recompute-full", "--recompute-granularity full"),
        ("recompute-selective", "--recompute-activations --recompute-method block"),
        ("tp-overlap-needs-sp", "--tp-comm-overlap"),
        ("param-gather-overlap", "--overlap-param-gather"),
        ("ep-overlap", "--pp 4 --v 2 --ep 2 --num-experts 4 --overlap-moe-expert-parallel-comm"),
        (
            "fsdp2-limits",
            "--pp 2 --use-torch-fsdp2 --no-gradient-accumulation-fusion --untie-embeddings-and-output-weights",
        ),
        ("offload-no-pp", "--pp 2 --cpu-offloading-num-layers 2"),
        ("megatron-flag-conflict", "--fp16"),
        ("removed-flag", "--checkpoint-activations"),
        ("bad-value", "--sequence-parallel True"),
    ] {
        let line = line("megatron", args);
        let report = json(&line);
        assert_eq!(errors(&report), [rule], "{args}");
        let fix = &report["findings"][0]["fixes"][0];
        assert!(fix.is_object(), "no fix for {args}");
        assert_eq!(json(&fixed(&line, fix))["valid"], true, "{args}: {fix}");
    }
}

#[test]
fn the_verdict_follows_the_release() {
    let moe = "--num-experts 16 --disable-bias-linear";
    for (rule, fails, runs, args) in [
        ("vpp-needs-pp", "0.7", "0.8", "--pp 2 --c 2".to_owned()),
        ("world-divisible", "0.9", "0.8", "--pp 8 --tp 4".into()),
        ("expert-world-divisible", "0.9", "0.10", format!("--cp 4 --ep 8 {moe}")),
        ("groups-tp", "0.15", "0.16", "--tp 4 --group-query-attention --num-query-groups 2".into()),
        ("moe-bias-etp", "0.15", "0.12", "--tp 2 --sequence-parallel --num-experts 4".into()),
        ("flag-release", "0.12", "0.13", "--pp 2 --layout 'Et*12|t*12L'".into()),
        ("flag-release", "0.11", "0.10", "--pp 4 --standalone-embedding-stage".into()),
        ("rampup-divisible", "0.17", "0.18", "--rampup-batch-size 16 8 1000".into()),
        ("removed-flag", "0.4", "2.6", "--checkpoint-activations".into()),
    ] {
        assert_eq!(errors(&check(&format!("megatron@{fails}"), &args)), [rule], "{args}");
        assert_eq!(check(&format!("megatron@{runs}"), &args)["valid"], true, "{args}");
    }
}

#[test]
fn layers_lie_where_megatron_puts_them() {
    let slots = "--account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split";
    for (framework, args, split) in [
        ("megatron", "--pp 2 --c 4".to_owned(), json!([4, 4, 4, 4, 4, 4])),
        ("megatron", "--pp 4 --v 2 --first 4 --last 4".into(), json!([2, 4, 4, 2, 2, 4, 4, 2])),
        ("megatron", format!("--pp 2 --v 2 --num-layers 30 {slots}"), json!([7, 8, 8, 7])),
        ("megatron", "--pp 4 --layout 'E|(t*12|)*2,L'".into(), json!([0, 12, 12, 0])),
        ("megatron", "--pp 2 --hybrid-layer-pattern 'M*M|M-/M'".into(), json!([3, 2])),
        ("megatron@0.10", "--pp 4 --standalone-embedding-stage".into(), json!([0, 8, 8, 8])),
        (
            "megatron",
            "--pp 4 --num-layers 22 --deepspeed --pp-partition-method 'type:transformer|embedding'".into(),
            json!([5, 6, 6, 5]),
        ),
    ] {
        assert_eq!(check(framework, &args)["layout"]["layers_per_stage"], split, "{args}");
    }
}

#[test]
fn own_flags_override_the_arguments() {
    let layout = |own: &str| check(&format!("megatron {own}"), "--pp 4 --v 2")["layout"].clone();
    assert_eq!(layout("--pp 2")["dp"], 8);
    assert_eq!(layout("--chunks 3")["layers_per_stage"], json!(vec![2; 12]));
    assert_eq!(layout("--schedule 1f1b")["chunks"], 1);
    assert_eq!(layout("--microbatches 8")["global_batch"], 32);
}

#[test]
fn a_ramp_is_checked_at_every_size_and_laid_out_at_its_first() {
    let ramp = |args: &str| {
        check("megatron@0.16", &format!("--pp 4 --train-samples 9999 --rampup-batch-size {args}"))
    };
    assert_eq!(ramp("16 8 1000")["layout"]["microbatches"], 4);
    assert_eq!(errors(&ramp("16 8 1000 --v 2")), ["vpp-group-remainder"]);
    assert_eq!(errors(&ramp("16 2 1000")), ["rampup-divisible"]);
    assert_eq!(ramp("16 2 1000 --load checkpoints")["findings"][0]["severity"], "warning");
}

#[test]
fn arguments_predict_as_the_preset_does() {
    let script = json("simulate scenarios/megatron/llama3-70b.slurm --gpu h100");
    let flags = json(
        "simulate --framework megatron --model llama3-70b --seq 8192 --gpu h100 --gpus 128 --tp 8 --pp 4 --chunks 5 \
         --micro-batch 1 --global-batch 128 --sequence-parallel --zero-stage 1 --overlap-dp --fused-loss=false",
    );
    assert!(script["ranks"][0]["peak_memory_bytes"].is_number());
    assert_eq!((&script["step_time_ms"], &script["ranks"]), (&flags["step_time_ms"], &flags["ranks"]));
}

#[test]
fn flags_alone_get_the_rules_of_the_layers() {
    let flags = "check --framework megatron --model llama3-70b --gpus 48 --tp 8 --pp 6 --microbatches 12";
    assert_eq!(errors(&json(flags)), ["layers-pp"]);
    assert_eq!(json(&format!("{flags} --layers-per-stage 12,14,14,14,14,12"))["valid"], true);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    for (args, words) in [
        ("--layout 'Et*4000000000L'", "65536 characters"),
        ("--layout 'E(t*60000|)*60000L'", "65536 characters"),
        ("--num-layers 99999999999", "counts to"),
    ] {
        let outcome = run(&line("megatron", args));
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn the_bf16_pipeline_of_the_fork_shards_its_optimizer() {
    let peak = |args: &str| {
        let line = line("megatron --gpu h100 --vocab 32000", &format!("--pp 2 --deepspeed {args}"));
        json(&line.replacen("check", "simulate", 1))["ranks"][0]["peak_memory_bytes"].as_u64().unwrap()
    };
    assert_eq!(peak("--zero-stage 0"), peak("--zero-stage 1"));
    let plain = "--pp 1 --no-pipeline-parallel --zero-stage";
    assert!(peak(&format!("{plain} 0")) > peak(&format!("{plain} 1")));
}

#[test]
fn a_misspelt_degree_is_pointed_out() {
    for flag in ["--tensor_model_parallel_size", "--tensor-model-paralel-size"] {
        let finding = &check("megatron", &format!("{flag} 2"))["findings"][0];
        assert_eq!(
            finding["fixes"][0]["message"],
            format!("--tensor-model-parallel-size 2 and remove {flag}")
        );
    }
}
