//! fairseq's train and generate commands.

use serde_json::{Value, json};

use crate::support::{errors, folder, json, json_in};

const TRAIN: &str =
    "fairseq-train data --arch transformer_iwslt_de_en_pipeline_parallel --pipeline-model-parallel";

/// Checks a command on a node with four GPUs. `--p-` is short for `--pipeline-`.
fn check(command: &str, flags: &str) -> Value {
    let script = format!("CUDA_VISIBLE_DEVICES=0,1,2,3 {}\n", command.replace("--p-", "--pipeline-"));
    json_in(folder(&[("go.sh", &script)]), &format!("check go.sh {flags}"))
}

fn warnings(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|found| found["severity"] == "warning")
        .map(|found| found["rule"].as_str().unwrap())
        .collect()
}

#[test]
fn only_the_main_branch_lets_a_world_of_one_pass() {
    let command =
        format!("{TRAIN} --p-chunks 2 --p-balance '[4] * 4' --p-devices 0,1,2,3 --distributed-world-size 1");
    assert_eq!(errors(&check(&command, "")), ["fairseq-world-divisible"]);
    assert_eq!(check(&command, "--framework fairseq@main")["valid"], true);
}

#[test]
fn slurm_starts_a_task_for_each_pipeline() {
    let check = |tasks: u32| {
        let lists =
            "--pipeline-chunks 2 --pipeline-balance 8,8 --pipeline-devices 0,1 --distributed-port 9000";
        let script = format!(
            "#!/bin/bash\n#SBATCH --nodes=2 --gres=gpu:4 --ntasks-per-node={tasks}\nsrun {TRAIN} {lists}\n"
        );
        json_in(folder(&[("go.sh", &script)]), "check go.sh")
    };
    assert_eq!(errors(&check(4)), ["slurm-tasks"]);
    assert_eq!(check(2)["layout"]["dp"], 4);
}

#[test]
fn the_data_folder_may_stand_among_the_flags() {
    let command = TRAIN.replace(" data", "") + " --p-chunks 2 data --p-balance 8,8 --p-devices 0,1";
    assert_eq!(check(&command, "")["layout"]["microbatches"], 2);
}

#[test]
fn a_small_batch_makes_fewer_pieces() {
    let report = check(&format!("{TRAIN} --p-balance 8,8 --p-devices 0,1 --p-chunks 4 --batch-size 6"), "");
    assert_eq!(
        (warnings(&report), &report["layout"]["microbatches"]),
        (vec!["chunks-over-batch"], &json!(3))
    );
}

#[test]
fn m2m_stumbles_three_times_from_0_12() {
    let fails =
        |release| json(&format!("check scenarios/fairseq/m2m-fails.sh --framework fairseq@{release}"));
    assert_eq!(warnings(&fails("0.12.2")), ["ddp-backend", "override-list", "fairseq-vocab"]);
    assert!(warnings(&fails("0.10.2")).is_empty());
}

#[test]
fn with_one_chunk_one_gpu_works_at_a_time() {
    for gpus in [2, 4, 6, 8] {
        let report = json(&format!("simulate scenarios/fairseq/m2m-fixed.sh -- {gpus}"));
        assert!(warnings(&report).is_empty(), "{report:#}");
        assert!((report["bubble_ratio"].as_f64().unwrap() - (1.0 - 1.0 / f64::from(gpus))).abs() < 1e-6);
    }
}

#[test]
fn a_revisited_device_alternates_between_its_partitions() {
    let report = json("simulate scenarios/fairseq/train.sh --actions");
    let order = "0F0 0F1 0F2 2F0 0F3 2F1 2F2 2F3 2B3 2B2 2B1 0B3 2B0 0B2 0B1 0B0";
    assert_eq!(report["ranks"][0]["actions"], json!(order.split(' ').collect::<Vec<_>>()));
    assert_eq!(report["layout"]["layers_per_stage"], json!([6, 6, 0]));
}
