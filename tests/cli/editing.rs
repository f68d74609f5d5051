//! `check --fix`, `check --diff` and `plan --apply`: what they write into the user's files, and when they write nothing.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::manual::copy_of_examples;
use crate::support::{folder, json_in, run_in};

const LAUNCH: &str = "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 24 --hidden-size 1536 \
    --num-attention-heads 12 --seq-length 2048 --max-position-embeddings 2048 --bf16 --micro-batch-size 1";

fn text(folder: impl AsRef<Path>, name: &str) -> String {
    fs::read_to_string(folder.as_ref().join(name)).unwrap()
}

/// What `check --fix` leaves of a file, with the exit status and the report.
fn fixed(name: &str, before: &str, flags: &str) -> (String, i32, String) {
    let scratch = folder(&[(name, before)]);
    let outcome = run_in(&scratch, &format!("check {name} --fix {flags}"));
    (text(&scratch, name), outcome.status, outcome.stdout + &outcome.stderr)
}

#[test]
fn every_kind_of_file_is_fixed_where_the_value_is_set() {
    for (command, file, old, new) in [
        ("megatron/layout.sh", "", r#""Et|(tt|)*29|L""#, r#""Et|(tt|)*30L""#),
        ("deepspeed/batch.json --gpus 48", "", "512", "576"),
        ("deepspeed/pipeline.sh", "", "${ZERO_STAGE:-2}", "${ZERO_STAGE:-1}"),
        ("merak/fails.toml", "", "accum = 2", "accum = 4"),
        ("merak/launch.sh", "", "${ACCUM:-2}", "${ACCUM:-4}"),
        ("torchtitan/stages.toml --gpus 16", "", "per_stage = 8", "per_stage = 9"),
        ("launchers/eight-torchruns.slurm", "", "--ntasks-per-node=8", "--ntasks-per-node=1"),
        (
            "torchtitan/recipes.py --gpus 64 -- --config dual",
            "",
            "    return config\n",
            "    config.parallelism.num_pp_microbatches = 8\n    \
             config.training.num_tokens_per_microbatch_per_dp_rank = 8192\n    return config\n",
        ),
        (
            "accelerate/micro-batch/accelerate.yaml",
            "accelerate/micro-batch/ds_config.json",
            "  }\n}",
            "  },\n  \"train_micro_batch_size_per_gpu\": \"auto\"\n}",
        ),
    ] {
        let scratch = copy_of_examples();
        let examples = scratch.path().join("scenarios");
        let file = if file.is_empty() { command.split(' ').next().unwrap() } else { file };
        let before = text(&examples, file);
        assert_eq!(run_in(&examples, &format!("check --fix {command}")).status, 0, "{command}");
        assert_eq!(text(&examples, file), before.replace(old, new), "{command}");
        assert_eq!(run_in(&examples, &format!("check {command}")).status, 0, "{command}");
    }
}

#[test]
fn a_variable_is_edited_unless_something_else_uses_it() {
    let alone = format!("B=100  # samples\n{LAUNCH} --global-batch-size \"$B\"\n");
    assert_eq!(fixed("train.sh", &alone, "").0, alone.replace("B=100", "B=96"));
    for other_use in
        ["--save out/$B --save-interval 9", "; rm -r old/$B", "> $B.log", "; python report.py $B"]
    {
        let shared = format!("B=100\n{LAUNCH} --global-batch-size \"$B\" {other_use}\n");
        assert_eq!(fixed("train.sh", &shared, "").0, shared.replace("\"$B\"", "\"96\""));
    }
    let gpus = format!("N=8\n{} --tensor-model-parallel-size $N\n", LAUNCH.replace("node 8", "node $N"));
    assert_eq!(fixed("train.sh", &gpus, "").0, gpus.replace("size $N", "size 4"));
}

#[test]
fn a_sourced_file_is_edited_only_inside_the_project() {
    let script = format!("source ../env.sh\n{LAUNCH} --global-batch-size $B\n");
    let scratch = folder(&[("env.sh", "B=100\n")]);
    let project = scratch.path().join("project");
    fs::create_dir(&project).unwrap();
    fs::write(project.join("train.sh"), &script).unwrap();
    assert_eq!(run_in(&project, "check train.sh --fix").status, 0);
    assert_eq!(
        (text(&scratch, "env.sh"), text(&project, "train.sh")),
        ("B=100\n".into(), script.replace("$B", "96"))
    );
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    let before = "\u{feff}framework = \"merak\"\r\n[layout]\r\npp = 2\r\naccum = 2 # few\r\n\
                  [schedule]\r\nname = \"shifted_critical_path\"";
    assert_eq!(fixed("job.toml", before, "").0, before.replace("accum = 2", "accum = 4"));
}

#[test]
fn nothing_is_written_unless_every_error_goes() {
    let batch = format!("{LAUNCH} --global-batch-size 100\n");
    for (before, flags, reason) in [
        (batch.replace("100", "$1"), "-- 100", "comes from the script's arguments"),
        (batch.replace('\n', "\r\n"), "", "[script-line-ends] has no fix"),
        (format!("{LAUNCH}\n"), "--global-batch 100", "is not set in a file"),
    ] {
        let (after, status, report) = fixed("train.sh", &before, flags);
        assert_eq!((after, status), (before, 1));
        assert!(report.contains("nothing is changed") && report.contains(reason), "{report}");
    }
}

#[test]
fn several_errors_are_fixed_in_turn() {
    let before = format!("{LAUNCH} --global-batch-size 100 --normalization rmsnorm\n");
    let scratch = folder(&[("train.sh", &before)]);
    let report = json_in(&scratch, "check train.sh --fix");
    assert_eq!((report["fixed"].as_array().unwrap().len(), &report["valid"]), (2, &json!(true)));
    assert_eq!(text(&scratch, "train.sh"), before.replace("100", "96").replace("rmsnorm", "RMSNorm"));
}

#[test]
fn a_diff_is_only_printed() {
    let before = format!("B=100\n{LAUNCH} --global-batch-size $B\n");
    let scratch = folder(&[("train.sh", &before)]);
    let outcome = run_in(&scratch, "check train.sh --diff");
    let patch = format!("--- a/train.sh\n+++ b/train.sh\n@@ -1,2 +1,2 @@\n-B=100\n+B=96\n {}", &before[6..]);
    assert_eq!((outcome.status, outcome.stdout), (1, patch));
    assert_eq!(text(&scratch, "train.sh"), before);
}

#[test]
fn a_diff_shows_no_secret() {
    let before = format!("export WANDB_API_KEY=0123456789abcdef\n\nB=100\n{LAUNCH} --global-batch-size $B\n");
    let patch = run_in(folder(&[("train.sh", &before)]), "check train.sh --diff").stdout;
    assert!(patch.contains("+B=96") && !patch.contains("0123456789abcdef"), "{patch}");
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let before = format!("{LAUNCH} --global-batch-size 100\n");
    for (mode, status, after) in [(0o750, 0, before.replace("100", "96")), (0o444, 2, before.clone())] {
        let scratch = folder(&[("real.sh", &before)]);
        let (real, link) = (scratch.path().join("real.sh"), scratch.path().join("link.sh"));
        fs::set_permissions(&real, fs::Permissions::from_mode(mode)).unwrap();
        symlink("real.sh", &link).unwrap();
        assert_eq!(run_in(&scratch, "check link.sh --fix").status, status);
        assert_eq!((text(&scratch, "real.sh"), link.is_symlink()), (after, true));
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn an_applied_plan_is_the_job_that_was_promised() {
    for job in ["scenarios/plan/train.sh --gpu h100", "scenarios/torchtitan/stages.toml --gpu h100 --gpus 16"]
    {
        let scratch = copy_of_examples();
        let plan = json_in(&scratch, &format!("plan {job} --tp 2,4 --apply 2"));
        let (promised, step) = (&plan["candidates"][1], json_in(&scratch, &format!("simulate {job}")));
        for field in ["layout", "step_time_ms"] {
            assert_eq!(step[field], promised[field], "{job}");
        }
    }
}

#[test]
fn an_applied_plan_exports_what_it_needs() {
    let scratch = copy_of_examples();
    run_in(&scratch, "plan scenarios/plan/train.sh --gpu h100 --tp 2 --apply 1");
    let script = text(&scratch, "scenarios/plan/train.sh");
    assert!(script.contains("\nTP=2\n") && script.contains("CUDA_DEVICE_MAX_CONNECTIONS=1"), "{script}");
}
