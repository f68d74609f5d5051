//! Megatron's options and the tables of its checks: against its own verdicts, in scripts, and in plans and fixes.

use std::io::{BufRead, BufReader};

use pipeplan_frameworks::{Inputs, apply_rules, read};
use pipeplan_job::Key;
use serde_json::{Value, json};

use crate::support::{errors, folder, json, json_in};

const MODEL: &str = "--num-layers 16 --hidden-size 2048 --num-attention-heads 16 --seq-length 2048 \
                     --max-position-embeddings 2048 --vocab-size 32000 --swiglu --disable-bias-linear --micro-batch-size 1 --bf16";

fn script(before: &str, args: &str) -> String {
    format!("{before}\ntorchrun --nproc_per_node 8 pretrain_gpt.py {MODEL} {args}\n")
}

fn of_script(line: &str, before: &str, args: &str) -> Value {
    json_in(folder(&[("train.sh", &script(before, args))]), line)
}

fn of_args(framework: &str, args: &str) -> Value {
    json(&format!("check --framework {framework} --gpus 8 -- {MODEL} {args}"))
}

fn finding<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let found = report["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {}", report["findings"]))
}

fn fixes(finding: &Value) -> Vec<&str> {
    let messages = finding["fixes"].as_array().unwrap().iter().map(|fix| fix["message"].as_str().unwrap());
    messages.map(|message| message.split(" (bubble").next().unwrap()).collect()
}

/// Each line of the recording has a release, a GPU count, what Megatron's own code did, and the arguments.
#[test]
fn verdicts_are_those_of_megatrons_own_code() {
    let recording = flate2::read::GzDecoder::new(&include_bytes!("../fixtures/megatron-verdicts.tsv.gz")[..]);
    let lines: Vec<String> = BufReader::new(recording).lines().map(Result::unwrap).collect();
    assert!(lines.len() > 1000);
    let mut wrong = vec![];
    for line in lines {
        let [release, gpus, verdict, args] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let mut inputs = Inputs::default();
        inputs.settings =
            vec![(Key::Framework, format!("megatron@{release}").into()), (Key::Gpus, gpus.into())];
        inputs.args = shlex::split(args).unwrap();
        let docs = read(&inputs).unwrap();
        let review = apply_rules(&docs).unwrap();
        if review.passes() != (verdict == "starts") {
            let errors = review.findings.iter().filter(|finding| finding.is_error());
            let errors: Vec<_> = errors.map(|error| (error.rule, &error.message)).collect();
            wrong.push(format!("{line}\t{errors:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn messages_and_fixes_follow_from_the_conditions() {
    for (args, message, fix) in [
        (
            "--use-megatron-fsdp",
            "--use-megatron-fsdp needs --ckpt-format fsdp_dtensor",
            "--ckpt-format fsdp_dtensor",
        ),
        (
            "--ckpt-format fsdp_dtensor",
            "--ckpt-format fsdp_dtensor needs --use-megatron-fsdp",
            "add --use-megatron-fsdp",
        ),
        (
            "--recompute-activations --recompute-num-layers 2",
            "--recompute-activations cannot go with --recompute-num-layers 2",
            "remove --recompute-num-layers",
        ),
        (
            "--save out --save-interval 100 --save-retain-interval 130",
            "--save out needs --save-interval 100 to divide --save-retain-interval 130",
            "--save-interval 130",
        ),
        (
            "--optimizer-cpu-offload",
            "--optimizer-cpu-offload needs --use-precision-aware-optimizer",
            "add --use-precision-aware-optimizer and add --use-distributed-optimizer",
        ),
        ("--rotary-base 1e6", "--rotary-base takes one whole number, not `1e6`", "--rotary-base 1000000"),
        (
            "--normalization rmsnorm",
            "--normalization takes LayerNorm or RMSNorm, not `rmsnorm`",
            "--normalization RMSNorm",
        ),
    ] {
        let error = &of_args("megatron", args)["findings"][0];
        assert_eq!((error["message"].as_str().unwrap(), fixes(error)[0]), (message, fix));
    }
}

#[test]
fn no_fix_passes_by_abridging_the_line() {
    let report = of_args("megatron", "--lr 1e-4 --train-iters 1000 --lr-decay-style WSD");
    assert_eq!(
        fixes(finding(&report, "lr-schedule")),
        ["remove --lr-decay-style, which changes what is trained"]
    );
}

#[test]
fn an_unknown_flag_is_an_error_only_where_the_program_is_megatrons() {
    let own = "--use-my-kernel";
    assert_eq!(errors(&of_args("megatron@0.20", own)), ["unknown-flag"]);
    assert_eq!(finding(&of_args("megatron", own), "unknown-flag")["severity"], "note");
    assert_eq!(finding(&of_script("check train.sh", "", own), "unknown-flag")["severity"], "note");

    let in_checkout = |parser: &str, program: &str| {
        let script = script("", own);
        let files = [
            ("examples/train.sh", &*script),
            ("pretrain_gpt.py", program),
            ("megatron/training/arguments.py", parser),
        ];
        json_in(folder(&files), "check examples/train.sh")
    };
    assert_eq!(errors(&in_checkout("", "pretrain(provider)")), ["unknown-flag"]);
    assert_eq!(
        in_checkout("group.add_argument('--use-my-kernel')", "pretrain(provider)")["findings"],
        json!([])
    );
    assert_eq!(in_checkout("", "pretrain(provider, extra_args_provider=add_mine)")["valid"], true);
}

#[test]
fn a_withdrawn_flag_names_its_successor_and_the_releases_that_run_the_job() {
    let report = of_script("check train.sh", "", "--use-custom-fsdp --use-distributed-optimizer");
    let error = finding(&report, "flag-release");
    assert_eq!(error["severity"], "error");
    assert_eq!(
        fixes(error)[0],
        "add --use-megatron-fsdp, --ckpt-format fsdp_dtensor and remove --use-custom-fsdp"
    );
    assert!(error["notes"].to_string().contains("--framework megatron@0.13"), "{error}");
    // Beside a flag that Megatron never had, it may be a fork's of any age.
    assert_eq!(of_script("check train.sh", "", "--use-custom-fsdp --use-my-kernel")["valid"], true);
}

#[test]
fn the_old_switch_for_rotary_positions_serves_prediction_layers_until_0_17() {
    let args = "--mtp-num-layers 1 --use-rotary-position-embeddings";
    assert_eq!(of_args("megatron@0.16", args)["valid"], true);
    assert_eq!(errors(&of_args("megatron@0.17", args)), ["mtp-flags"]);
    assert_eq!(errors(&of_args("megatron@0.16", "--mtp-num-layers 1")), ["mtp-flags"]);
}

#[test]
fn a_checkout_tells_its_release() {
    let script = script("", "--moe-extended-tp");
    let files = [
        ("train.sh", &*script),
        ("pretrain_gpt.py", ""),
        ("megatron/training/arguments.py", ""),
        ("megatron/core/package_info.py", "MAJOR = 0\nMINOR = 12\nPATCH = 1\n"),
    ];
    let report = json_in(folder(&files), "check train.sh");
    assert_eq!((&report["framework"], &report["valid"]), (&json!("megatron@0.12.1"), &json!(true)));
}

#[test]
fn both_ends_of_two_interleaved_ranks_become_a_layout() {
    let ends = "--pipeline-model-parallel-size 2 --num-virtual-stages-per-pipeline-rank 2 --global-batch-size 16 \
                --decoder-first-pipeline-num-layers 10 --decoder-last-pipeline-num-layers 6";
    let report = of_args("megatron", ends);
    assert!(
        fixes(finding(&report, "uneven-two-ranks"))[0]
            .starts_with("--pipeline-model-parallel-layout 'Et*5|ttt|t*5|tttL'")
    );
}

#[test]
fn a_variable_that_a_script_leaves_alone_gets_a_note() {
    let offload = "--fine-grained-activation-offloading --offload-modules core_attn";
    for (export, severity) in [("", "note"), ("export NVTE_CPU_OFFLOAD_V1=0", "error")] {
        let report = of_script("check train.sh", export, offload);
        let found = finding(&report, "activation-offload");
        assert_eq!((&found["severity"], fixes(found)[0]), (&json!(severity), "NVTE_CPU_OFFLOAD_V1=1"));
    }
}

#[test]
fn a_plan_keeps_together_what_goes_together() {
    let plan = |flags: &str, before: &str, args: &str| {
        let plan = of_script(
            &format!("plan train.sh --gpu h100 {flags}"),
            before,
            &format!("--global-batch-size 64 {args}"),
        );
        plan["candidates"][0].clone()
    };
    let has = |candidate: &Value, word: &str| candidate["args"].as_array().unwrap().contains(&json!(word));

    let split = plan(
        "--tp 2",
        "export CUDA_DEVICE_MAX_CONNECTIONS=8",
        "--use-megatron-fsdp --ckpt-format fsdp_dtensor",
    );
    assert!(!has(&split, "--use-megatron-fsdp") && !has(&split, "fsdp_dtensor"), "{split}");
    assert_eq!(split["env"], json!({"CUDA_DEVICE_MAX_CONNECTIONS": "1"}));

    let unsharded =
        plan("--zero-stage 0", "", "--use-distributed-optimizer --fp8-format hybrid --fp8-param-gather");
    assert!(has(&unsharded, "--fp8-format") && !has(&unsharded, "--fp8-param-gather"), "{unsharded}");

    let overlap = "--num-experts 8 --expert-model-parallel-size 2 --moe-token-dispatcher-type alltoall \
                   --overlap-moe-expert-parallel-comm --delay-wgrad-compute";
    let plain = plan("--pp 2 --schedule 1f1b", "", overlap);
    assert!(has(&plain, "--num-experts") && !has(&plain, "--delay-wgrad-compute"), "{plain}");

    let fresh =
        json("plan --framework megatron --model llama3-8b --gpu h100 --gpus 8 --global-batch 64 --tp 2");
    assert_eq!(fresh["candidates"][0]["env"], json!({"CUDA_DEVICE_MAX_CONNECTIONS": "1"}));
}

#[test]
fn a_step_schedule_is_planned_at_its_last_batch_and_runs_at_every_one() {
    let plan = of_script("plan train.sh --gpu h100", "", "--step-batch-size-schedule '0:8 1B:256'");
    for candidate in plan["candidates"].as_array().unwrap() {
        let layout = &candidate["layout"];
        assert_eq!(layout["global_batch"], 256);
        assert_eq!(8 % (layout["dp"].as_u64().unwrap() * layout["micro_batch"].as_u64().unwrap()), 0);
        let args = candidate["args"].as_array().unwrap();
        assert!(
            args.contains(&json!("0:8 1B:256")) && !args.contains(&json!("--global-batch-size")),
            "{candidate}"
        );
    }
}

#[test]
fn flags_in_branches_that_exclude_each_other_do_not_conflict() {
    let script = "if [ $1 = a ]; then o=--fp16; elif [ $1 = b ]; then o=' --bf16'; fi\n\
        torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 2 --hidden-size 64 --num-attention-heads 4 \
        --seq-length 8 --max-position-embeddings 8 --micro-batch-size 1 $o\n";
    let files = crate::support::folder(&[("t.sh", script)]);
    let valid = |line| crate::support::json_in(&files, line)["valid"].as_bool();
    assert_eq!([valid("check t.sh"), valid("check t.sh -- b")], [None, Some(true)]);
}
