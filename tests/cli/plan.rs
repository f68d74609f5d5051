//! `plan`: what it offers runs, as fast as it says.

use serde_json::Value;

use crate::support::{ROOT, errors, folder, json, json_in, run, run_in};

const SMALL: &str = "--model llama3-8b --gpu a100-40gb --gpus 16 --seq 4096";

fn candidates(plan: &Value) -> &[Value] {
    let candidates = plan["candidates"].as_array().unwrap();
    assert!(!candidates.is_empty(), "{plan:#}");
    candidates
}

fn words(list: &Value) -> String {
    shlex::try_join(list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())).unwrap()
}

fn assert_same(candidate: &Value, simulated: &Value) {
    assert_eq!((&simulated["valid"], &simulated["fits"]), (&true.into(), &true.into()), "{simulated:#}");
    assert_eq!(simulated["step_time_ms"], candidate["step_time_ms"], "{candidate:#}");
    assert_eq!(simulated["memory"]["peak_bytes"], candidate["peak_memory_bytes"], "{candidate:#}");
}

/// Plans, and feeds each candidate's arguments back.
fn plan_for_megatron(release: &str, cluster: &str, narrowed: &str) -> Value {
    let plan = json(&format!("plan --framework megatron{release} {cluster} {narrowed}"));
    for candidate in candidates(&plan) {
        let line =
            format!("simulate --framework megatron{release} {cluster} -- {}", words(&candidate["args"]));
        assert_same(candidate, &json(&line));
    }
    plan
}

#[test]
fn megatrons_arguments_are_complete() {
    plan_for_megatron("", SMALL, "--global-batch 64");
    plan_for_megatron(
        "",
        SMALL,
        "--global-batch 16 --pp 4 --recompute full --zero-stage 0 --overlap-dp=false",
    );
    plan_for_megatron(
        "",
        "--model gpt3-13b --gpu h100 --gpus 16",
        "--global-batch 32 --dtype fp8 --overlap-tp --chunks 1,2",
    );
    plan_for_megatron(
        "",
        "--model mixtral-8x7b --gpu h100 --gpus 32",
        "--global-batch 64 --cp 1 --chunks 1,2,4",
    );
    plan_for_megatron("@0.9", SMALL, "--global-batch 16 --pp 4,8");
}

#[test]
fn awkward_counts_work() {
    let cluster = "--model llama3-70b --layers 61 --gpu h100 --gpus 120 --seq 4096";
    let plan = plan_for_megatron("", cluster, "--global-batch 256 --cp 1 --chunks 1,2");
    let split = plan["candidates"][0]["layout"]["layers_per_stage"].as_array().unwrap();
    assert_eq!(split.iter().map(|held| held.as_u64().unwrap()).sum::<u64>(), 61);
    assert!(plan["rejected"].as_array().unwrap().iter().any(|broken| broken["rule"] == "batch-divisible"));
    // 15 ranks do not divide the micro-batches, so interleaving needs a group size of its own.
    plan_for_megatron("", cluster, "--global-batch 256 --cp 1 --chunks 2 --pp 15");
}

#[test]
fn other_frameworks_files_are_complete() {
    let small = "--model gpt3-2.7b --gpu a100-40gb --gpus 8";
    let frameworks = [
        ("torchtitan@0.2.2", "config", "train.toml", SMALL),
        ("deepspeed", "config", "ds_config.json", small),
        ("merak", "code", "train.py", small),
    ];
    for (framework, field, file, cluster) in frameworks {
        let plan = json(&format!(
            "plan --framework {framework} {cluster} --global-batch 32 --chunks 1,2 --candidates 8"
        ));
        for candidate in candidates(&plan) {
            let import = if framework == "merak" { "import Merak\n" } else { "" };
            let files = folder(&[(file, &format!("{import}{}", candidate[field].as_str().unwrap()))]);
            let args = if framework == "merak" { words(&candidate["args"]) } else { String::new() };
            let (release, flags) = (plan["framework"].as_str().unwrap(), words(&candidate["flags"]));
            let line = format!("simulate {file} --framework {release} {cluster} {flags} -- {args}");
            assert_same(candidate, &json_in(&files, &line));
        }
    }
}

#[test]
fn without_a_framework_the_arguments_are_pipeplans_flags() {
    for candidate in candidates(&json(&format!("plan {SMALL} --global-batch 16 --chunks 1,2 --cp 1"))) {
        assert_same(candidate, &json(&format!("simulate {SMALL} {}", words(&candidate["args"]))));
    }
}

#[test]
fn a_flag_pins_and_a_list_narrows() {
    let plan = json(&format!(
        "plan --framework megatron {SMALL} --global-batch 32 --tp 2,4 --micro-batch 2 --schedule 1f1b"
    ));
    let mut grids = Vec::new();
    for candidate in candidates(&plan) {
        let layout = &candidate["layout"];
        assert!(layout["tp"] == 2 || layout["tp"] == 4, "{layout}");
        assert_eq!((&layout["micro_batch"], &candidate["schedule"]), (&2.into(), &"1f1b".into()));
        grids.push(["dp", "tp", "pp", "cp"].map(|degree| layout[degree].as_u64()));
    }
    assert!((1..grids.len().min(5)).all(|index| !grids[..index].contains(&grids[index])), "{grids:?}");
    let times: Vec<f64> = candidates(&plan).iter().map(|it| it["step_time_ms"].as_f64().unwrap()).collect();
    assert!(times.is_sorted(), "{times:?}");
}

#[test]
fn every_layout_is_accounted_for() {
    let plan = json("plan --framework megatron --model gpt2 --gpu a100-40gb --gpus 8 --global-batch 512");
    let rejected = plan["rejected"].as_array().unwrap();
    assert!(rejected.iter().any(|broken| broken["rule"] == "heads-tp"), "{rejected:?}");
    let fates = rejected
        .iter()
        .map(|broken| &broken["layouts"])
        .chain(["too_large", "pruned", "fitting"].map(|fate| &plan[fate]));
    let fates: Vec<u64> = fates.map(|count| count.as_u64().unwrap()).collect();
    assert!(!fates.contains(&0), "{fates:?}");
    assert_eq!(plan["searched"], fates.iter().sum::<u64>());
}

#[test]
fn the_changes_to_a_script_give_the_gain() {
    let (script, plan) =
        ("scenarios/plan/train.sh", json("plan scenarios/plan/train.sh --gpu h100 --chunks 1,2"));
    let (best, current) = (&candidates(&plan)[0], json(&format!("simulate {script} --gpu h100")));
    assert_eq!(plan["current"]["step_time_ms"], current["step_time_ms"]);
    let gain = current["step_time_ms"].as_f64().unwrap() / best["step_time_ms"].as_f64().unwrap() - 1.0;
    assert!(gain > 0.2 && (best["gain"].as_f64().unwrap() - gain).abs() < 1e-6, "{gain}: {best:#}");
    assert_same(
        best,
        &json(&format!("simulate --framework megatron --gpu h100 --gpus 32 -- {}", words(&best["args"]))),
    );

    let changes = best["changes"].as_array().unwrap();
    let tp = changes.iter().find(|change| change["key"] == "--tensor-model-parallel-size").unwrap();
    let text = std::fs::read_to_string(format!("{ROOT}/{script}")).unwrap();
    assert_eq!(text.lines().nth(tp["line"].as_u64().unwrap() as usize - 1), Some("TP=8"));
    assert!(changes.iter().all(|change| change["key"] != "--global-batch-size"), "{changes:?}");
}

fn script_with(old: &str, new: &str) -> tempfile::TempDir {
    let text = std::fs::read_to_string(format!("{ROOT}/scenarios/plan/train.sh")).unwrap();
    folder(&[("train.sh", &text.replace(old, new))])
}

#[test]
fn a_script_that_fails_is_still_planned() {
    let files = script_with("PP=2", "PP=3");
    let outcome = run_in(&files, "plan train.sh --gpu h100 --chunks 1");
    assert!(outcome.status == 0 && outcome.stdout.contains("yours          fails ["), "{outcome:?}");
}

#[test]
fn an_error_that_no_layout_cures_is_reported_beside_the_plan() {
    let files = script_with("--bf16", "--bf16 --warmup 1");
    let plan = json_in(&files, "plan train.sh --gpu h100 --chunks 1");
    assert_eq!((errors(&plan), candidates(&plan).is_empty()), (vec!["removed-flag"], false));
}

#[test]
fn a_ramp_up_is_timed_at_its_end_and_limits_dp() {
    let files = script_with("--bf16", "--bf16 --train-samples 99999 --rampup-batch-size 4 4 9999");
    let plan = json_in(&files, "plan train.sh --framework megatron@0.16 --gpu h100 --chunks 1");
    for layout in candidates(&plan).iter().map(|candidate| &candidate["layout"]) {
        assert!(layout["global_batch"] == 256 && layout["dp"].as_u64() <= Some(4), "{layout}");
    }
}

#[test]
fn many_refusals_do_not_end_a_search_that_has_a_layout() {
    // With one micro-batch for each replica, every interleaved layout looks best and is refused. In this release
    // no simulation comes before the rules.
    let plan = json(
        "plan --framework megatron@0.9 --model gpt2 --layers 960 --gpu h100 --gpus 128 --global-batch 4 --pp 4,8,16,32,64",
    );
    assert_eq!(candidates(&plan)[0]["schedule"], "1f1b");
    let rejected = plan["rejected"].as_array().unwrap().iter();
    let reviewed = rejected.filter(|it| it["rule"] == "vpp-group-range" || it["rule"] == "not-expressible");
    assert!(reviewed.map(|it| it["layouts"].as_u64().unwrap()).sum::<u64>() > 512, "{}", plan["rejected"]);
}

#[test]
fn offload_is_offered_only_where_nothing_else_fits() {
    let best = |gpus: u64| {
        let job = "--framework megatron --model llama3-70b --gpu h100 --global-batch 32 --chunks 1 --cp 1";
        candidates(&json(&format!("plan {job} --gpus {gpus} --candidates 1")))[0].clone()
    };
    let (few, many) = (best(8), best(32));
    assert_eq!([&few["offload"], &many["offload"]], ["optimizer", "none"]);
    assert!(few["args"].to_string().contains("--optimizer-cpu-offload"), "{few}");
    assert!(few["host_memory_bytes"].as_u64() > Some(600 << 30) && many["host_memory_bytes"] == 0);
}

#[test]
fn when_nothing_fits_it_names_the_fewest_gpus() {
    let line = |gpus: u64| {
        format!(
            "plan --framework megatron --model llama3-70b --gpu h100 --gpus {gpus} --global-batch 48 --chunks 1 \
             --offload-optimizer=false"
        )
    };
    let plan = json(&line(8));
    assert_eq!((errors(&plan), &plan["candidates"]), (vec!["no-layout"], &Value::Array(vec![])));
    assert!(plan["nearest_miss"]["memory_margin_bytes"].as_i64().unwrap() < 0);
    let fewest = plan["fewest_gpus"].as_u64().unwrap();
    assert_eq!([fewest - 8, fewest].map(|gpus| run(&line(gpus)).status == 0), [false, true]);
}

#[test]
fn what_cannot_be_planned_says_why() {
    let cases = [
        ("--gpu h100 --gpus 8 --global-batch 8", 2, "--model"),
        ("--model gpt2 --gpus 8 --global-batch 8", 2, "--gpu"),
        ("--model gpt2 --gpu h100 --global-batch 8", 2, "give --gpus"),
        ("--model gpt2 --gpu h100 --gpus 8", 2, "give --global-batch"),
        ("--model gpt2 --gpu h100 --gpus 8 --global-batch 8 --forward 2", 2, "describes one layout"),
        ("--model gpt2 --gpu h100 --gpus 2000000 --global-batch 8", 2, "limit"),
        ("--model gpt2 --gpu h100 --gpus 8 --global-batch 8 --tp 5", 1, "leave no layout"),
        ("--model gpt2 --gpu h100 --gpus 8 --global-batch 8 --tp 8", 1, "heads-tp"),
        (
            "--model gpt2 --gpu h100 --gpus 4 --global-batch 8 --pp 2 --framework megatron --schedule gpipe",
            1,
            "schedule-name",
        ),
    ];
    for (flags, status, expected) in cases {
        let outcome = run(&format!("plan {flags}"));
        assert!(
            outcome.status == status && (outcome.stdout.clone() + &outcome.stderr).contains(expected),
            "{flags}: {outcome:?}"
        );
    }
}

#[test]
fn threads_change_nothing() {
    let on = |threads: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pipeplan"));
        let line = format!("plan --framework megatron {SMALL} --global-batch 32 --format json");
        let output = command.args(line.split(' ')).env("RAYON_NUM_THREADS", threads).output().unwrap();
        assert!(output.status.success());
        output.stdout
    };
    assert!(on("1") == on("5"));
}

#[test]
fn it_writes_a_chart_and_tables() {
    let files = folder(&[]);
    let line =
        format!("plan --framework megatron {SMALL} --global-batch 16 --chunks 1 -o p.svg -o p.csv -o p.md");
    assert_eq!(run_in(&files, &line).status, 0);
    for (name, expected) in [("p.svg", "frontier"), ("p.csv", "step_time_ms"), ("p.md", "| tokens/s |")] {
        assert!(std::fs::read_to_string(files.path().join(name)).unwrap().contains(expected), "{name}");
    }
}
