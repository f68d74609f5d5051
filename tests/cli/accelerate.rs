//! Accelerate's YAML with its JSON, its command line, and the Trainer over it.

use serde_json::Value;

use crate::deepspeed::{batches, fixes, found};
use crate::support::{ROOT, folder, json_in, transcript};

const WITH_FILE: &str =
    "distributed_type: DEEPSPEED\nnum_processes: 4\ndeepspeed_config:\n  deepspeed_config_file: ds.json\n";

/// A JSON with these members, in which `G`, `M` and `A` stand for the keys of the batch triple.
fn config(members: &str) -> String {
    let keys = [
        ("G:", "train_batch_size"),
        ("M:", "train_micro_batch_size_per_gpu"),
        ("A:", "gradient_accumulation_steps"),
    ];
    let members = keys
        .iter()
        .fold(members.to_owned(), |text, (short, key)| text.replace(short, &format!("\"{key}\":")));
    format!("{{\"zero_optimization\": {{\"stage\": 2}}, {members}}}")
}

fn with_file(yaml: &str, members: &str, flags: &str) -> Value {
    let scratch = folder(&[("a.yaml", &format!("{WITH_FILE}{yaml}")), ("ds.json", &config(members))]);
    json_in(scratch, &format!("check a.yaml --micro-batch 8 {flags}"))
}

fn launched(command: &str, members: &str) -> Value {
    json_in(
        folder(&[("run.sh", command), ("a.yaml", WITH_FILE), ("ds.json", &config(members))]),
        "check run.sh",
    )
}

/// The cells of a table's lines, with `;` for a line break.
fn table<const N: usize>(text: &str) -> impl Iterator<Item = [String; N]> {
    let cells = |line: &str| line.split('|').map(|cell| cell.trim().replace(';', "\n")).collect::<Vec<_>>();
    text.trim().lines().map(move |line| cells(line).try_into().unwrap())
}

#[test]
fn auto_is_filled_from_the_loader_and_the_command() {
    let autos = r#"G: "auto", M: "auto", A: "auto""#;
    assert_eq!(batches(&with_file("", autos, "")), [32, 8, 1].map(Some));
    assert_eq!(batches(&with_file("", autos, "-- --gradient_accumulation_steps 4")), [128, 8, 4].map(Some));
    assert_eq!(batches(&with_file("", r#"G: "auto", M: 2"#, "")), [8, 2, 1].map(Some));
    let unknown = json_in(folder(&[("a.yaml", WITH_FILE), ("ds.json", &config(autos))]), "check a.yaml");
    assert_eq!(unknown["skipped"][0]["flag"], "--micro-batch");
}

#[test]
fn a_yaml_and_its_json_are_judged_together() {
    for [yaml, members, flags, expected] in table(
        r#"
        | "steps_per_print": 1 | | micro-batch-missing
        | G: 64 | |
        | G: 64 | --framework accelerate@0.27.0 | micro-batch-missing
        | G: "auto" | | micro-batch-missing
        | G: 64, M: 8 | | accum-forced-1
        | G: 60, M: 8 | | batch-product
        | M: 2 | | micro-vs-loader!
        | M: "auto" | -- --gradient_accumulation_steps 4 | accum-overridden?
        | M: "auto", | | json-syntax
        | M: "auto", A: 1, A: 2 | | json-duplicate?
        mixed_precision: 'no' | M: "auto" | | yaml-json-conflict
        ;  zero_stage: 2 | M: "auto" | | yaml-json-conflict
        ;  zero3_init_flag: true | M: "auto" | | zero3-init-stage?
        | M: "auto", "bf16": {"enabled": true} | -- --mixed_precision fp16 | precision-conflict
        | M: "auto", "fp16": {"enabled": false} | -- --mixed_precision fp16 | precision-overridden?
        | M: "auto", "optimizer": {"type": "Adam", "params": {"betas": "auto"}} | | auto-unfillable optimizer-twice!
        | M: "auto", "bf16": {"loss_scale": 0} | | precision-unknown-key
        | M: "auto", "bf16": {"loss_scale": 0} | --framework deepspeed@0.16.9 | precision-unknown-key?
        "#,
    ) {
        assert_eq!(found(&with_file(&yaml, &members, &flags)), expected, "{yaml} {members} {flags}");
    }
    let bare = folder(&[("a.yaml", WITH_FILE), ("ds.json", r#"{"train_batch_size": 8}"#)]);
    assert_eq!(found(&json_in(bare, "check a.yaml")), "zero-section");
}

#[test]
fn a_yaml_alone_is_judged_by_its_backend() {
    for [kind, rest, flags, expected] in table(
        "
        DEEPSPEED | zero_stage: 2 | | accelerate-unknown-key
        DEEPSPEED | mixed_precision: no | | yaml-no
        DEEPSPEED | mixed_precision: no | --framework accelerate@0.33.0 |
        DEEPSPEED | mixed_precision: float16 | | bad-value
        DEEPSPEED | debug:\tfalse | | yaml-syntax
        DEEPSPEED | deepspeed_config:;  zero_stag: 1 | | nested-key-ignored?
        DEEPSPEED | deepspeed_config:;  zero_stage: 5 | | zero-stage-range
        DEEPSPEED | deepspeed_config:;  offload_optimizer_device: nvme | | nvme-path-dropped? nvme-stage?
        DEEPSPEED | | -- --multi_gpu --use_deepspeed | one-backend
        MULTI_GPU | deepspeed_config:;  zero_stage: 3 | | nested-key-ignored?
        MEGATRON_LM | megatron_lm_config:;  megatron_lm_tp_degree: 3 | --framework accelerate@1.12 | megatron-world
        MEGATRON_LM | megatron_lm_config:;  megatron_lm_pp_degree: 2 | | megatron-one-microbatch? megatron-cp-default?
        FSDP | parallelism_config:;  PC_dp_shard_size: -1 | | pc-positive
        FSDP | parallelism_config:;  PC_dp_shard_size: 4 | | pc-product
        FSDP | parallelism_config:;  PC_dp_shard_size: 4;  PC_tp_size: 2 | |
        FSDP | parallelism_config:;  PC_cp_size: 2;  PC_sp_size: 2 | | pc-cp-sp
        FSDP | parallelism_config:;  PC_cp_size: 2;  PC_dp_replicate_size: 4 | | pc-cp-replicate
        FSDP | fsdp_config:;  fsdp_version: 2;parallelism_config:;  PC_dp_replicate_size: 8 | | pc-fsdp-unsharded
        FSDP | parallelism_config: {} | --framework accelerate@1.9 | accelerate-unknown-key
        FSDP | | -- --use_parallelism_config | pc-cli
        ",
    ) {
        let yaml = format!("distributed_type: {kind}\nnum_processes: 8\n{}\n", rest.replace("PC_", "parallelism_config_"));
        let document = json_in(folder(&[("a.yaml", &yaml)]), &format!("check a.yaml {flags}"));
        assert_eq!(found(&document), expected, "{yaml}{flags}");
    }
    let uncounted = folder(&[("a.yaml", "distributed_type: FSDP\n")]);
    assert_eq!(found(&json_in(&uncounted, "check a.yaml")), "accelerate-missing-key");
    assert_eq!(found(&json_in(&uncounted, "check a.yaml -- --num_processes 2")), "");
}

#[test]
fn the_trainer_fills_auto_and_refuses_what_differs() {
    const OWN_FILE: &str =
        "torchrun --nproc_per_node 4 train.py --deepspeed ds.json --per_device_train_batch_size 2";
    for [flags, members, expected] in table(
        r#"
        | M: "auto", "optimizer": {"type": "AdamW", "params": {"betas": "auto"}} |
        | M: 4 | trainer-mismatch
        | M: 2, A: 4 | trainer-mismatch
        --gradient_accumulation_steps 4 | G: 32, M: 2, A: 4 |
        --gradient_accumulation_steps 4 | G: "auto", M: "auto" | accum-forced-1
        | M: 2, "bf16": {"enabled": true} | trainer-mismatch
        --bf16 True | M: 2, "bf16": {"enabled": true} |
        --learning_rate 1e-4 | M: 2, "optimizer": {"type": "AdamW", "params": {"lr": 0.0001}} |
        --learning_rate 2e-4 | M: 2, "optimizer": {"type": "AdamW", "params": {"lr": 0.0001}} | trainer-mismatch
        --config recipe.yaml | M: 2, A: 4 |
        "#,
    ) {
        assert_eq!(found(&launched(&format!("{OWN_FILE} {flags}"), &members)), expected, "{flags} {members}");
    }
    let filled = launched(
        &format!("{OWN_FILE} --gradient_accumulation_steps 3"),
        r#"G: "auto", M: "auto", A: "auto""#,
    );
    assert_eq!(batches(&filled), [24, 2, 3].map(Some));
}

#[test]
fn a_no_trainer_script_shares_the_flags_and_not_the_check() {
    let command =
        |program| format!("accelerate launch --config_file a.yaml {program} --per_device_train_batch_size 2");
    assert_eq!(found(&launched(&command("run_clm.py"), "M: 4")), "trainer-mismatch");
    assert_eq!(found(&launched(&command("run_clm_no_trainer.py"), "M: 4")), "micro-vs-loader!");
}

#[test]
fn a_fix_moves_what_only_the_yaml_said_into_the_json() {
    let document = with_file("mixed_precision: bf16", r#"M: "auto""#, "");
    assert_eq!(fixes(&document), [r#""enabled": true in "bf16" and remove mixed_precision"#]);
}

#[test]
fn findings_read_well() {
    let lines = [
        "check scenarios/accelerate/micro-batch/accelerate.yaml",
        "check scenarios/accelerate/lora/ignored.yaml --micro-batch 2",
        "check scenarios/accelerate/lora/loss-scale.yaml --micro-batch 2",
        "check scenarios/accelerate/trainer/train.sh",
    ];
    insta::assert_snapshot!(lines.map(|line| transcript(ROOT, line)).concat());
}

#[test]
fn the_trainers_defaults_count_against_the_optimizer_and_the_scheduler() {
    let adam = |params| format!(r#""optimizer": {{"type": "AdamW", "params": {{{params}}}}}"#);
    let warmup = r#""scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 500}}"#.to_owned();
    for (section, arguments, valid) in [
        (adam(r#""betas": [0.8, 0.999]"#), "", false),
        (adam(r#""weight_decay": 3e-7"#), "", false),
        (adam(r#""weight_decay": 3e-7"#), "--weight_decay 3e-7", true),
        (adam(r#""lr": 2e-5"#), "", true),
        (warmup.clone(), "", false),
        (warmup.clone(), "--warmup_steps 500", true),
        (warmup, "--warmup_ratio 0.03", true),
    ] {
        let command = format!("accelerate launch --config_file a.yaml t.py --do_eval {arguments}");
        let report = launched(&command, &format!(r#"M: "auto", {section}"#));
        let expected: &[&str] = if valid { &[] } else { &["trainer-mismatch"] };
        assert_eq!(crate::support::errors(&report), expected, "{section} {arguments}");
    }
}
