//! A script's values are those of bash, or the check says that it cannot tell.

use serde_json::Value;

use crate::support::{folder, run_in};

const LAUNCH: &str = "torchrun --nproc_per_node 8 pretrain_gpt.py";
const MODEL: &str = "--num-layers 8 --hidden-size 1024 --num-attention-heads 16 --seq-length 1024 \
                     --max-position-embeddings 1024 --micro-batch-size 1";

/// Checks `lines`, followed by a launch whose global batch is `$V`.
fn check(lines: &str, files: &[(&str, &str)], flags: &str) -> (i32, String) {
    let script = format!("{lines}\n{LAUNCH} {MODEL} --global-batch-size $V\n");
    let outcome =
        run_in(folder(&[&[("t.sh", script.as_str())], files].concat()), &format!("check t.sh {flags}"));
    (outcome.status, outcome.stdout + &outcome.stderr)
}

/// The global batch, or `None` with status 2.
fn batch(lines: &str, files: &[(&str, &str)]) -> Option<u64> {
    let (status, printed) = check(lines, files, "--format json");
    let batch = serde_json::from_str::<Value>(&printed).unwrap()["layout"]["global_batch"].as_u64();
    assert_eq!(status, if batch.is_some() { 0 } else { 2 }, "{lines}");
    batch
}

#[test]
fn a_sourced_file_that_exists_is_read_whatever_its_name() {
    for name in ["set_env.sh", "profile_7b.sh", "secondary.sh", "conda.sh", "activate", ".bashrc"] {
        assert_eq!(batch(&format!("V=16\nsource ./{name}"), &[(name, "export V=48")]), Some(48), "{name}");
    }
}

#[test]
fn code_that_cannot_be_read_makes_earlier_values_unknown() {
    for (code, reason) in [
        ("source site.sh", "`$V` may be set by `site.sh`, which is not here"),
        ("source set_env.sh", "`set_env.sh`"),
        ("source $1", "`$V` may be set by `‹argument1›`"),
        ("eval \"$(python sizes.py)\"", "`$V` may be set through `python`, which is not run"),
        ("export $(grep -v '^#' .env)", "`grep`"),
        ("eval 'if'", "not valid bash"),
    ] {
        let lines = format!("V=16\n{code}");
        assert_eq!(batch(&lines, &[]), None, "{code}");
        let (_, text) = check(&lines, &[], "");
        assert!(text.contains(reason), "{text}");
        assert_eq!(check(&lines, &[], "--env V=48").0, 0, "{code}");
        assert_eq!(batch(&format!("{code}\nV=16"), &[]), Some(16), "{code}");
        assert_eq!(batch(&format!("readonly V=16\n{code}"), &[]), Some(16), "{code}");
    }
}

#[test]
fn setting_up_tools_leaves_values_known() {
    let conda =
        ("conda.sh", "conda() { local code; code=$(\"$CONDA_EXE\" shell.posix \"$@\"); eval \"$code\"; }");
    for setup in [
        "source .venv/bin/activate",
        "source activate train",
        ". ~/.bashrc",
        "source $CONDA_ROOT/etc/profile.d/conda.sh; conda activate train",
        "source /nowhere/Ascend/ascend-toolkit/set_env.sh",
        "eval \"$(conda shell.bash hook)\"; module load cuda",
        "source conda.sh; conda activate train",
    ] {
        assert_eq!(batch(&format!("A=16\n{setup}\nV=$((A * ${{B:-3}}))"), &[conda]), Some(48), "{setup}");
    }
}

#[test]
fn flags_that_an_absent_file_may_hold_are_not_missed() {
    for lines in
        ["ARR+=(--micro-batch-size 1)\nRUN \"${ARR[@]}\"", "ARR+=\" --micro-batch-size 1\"\nRUN $ARR"]
    {
        let script = format!("source model.sh\n{}", lines.replace("RUN", LAUNCH));
        let outcome = run_in(folder(&[("t.sh", &script)]), "check t.sh");
        assert!(outcome.status == 2 && !outcome.stdout.contains("error["), "{outcome:?}");
        assert!((outcome.stdout + &outcome.stderr).contains("`$ARR` may be set by `model.sh`"));
    }
}

#[test]
fn an_unknown_value_is_no_error_whatever_holds_it() {
    let flag = "--pipeline-model-parallel-size";
    for (lines, words, name) in [
        ("", "FLAG $TARGET_PP", "`$TARGET_PP`"),
        ("", "FLAG $ARG_PP", "`$ARG_PP`"),
        ("", "FLAG $PP_OPT", "`$PP_OPT`"),
        ("MODEL_ARGS=(FLAG $(cat stages))", "\"${MODEL_ARGS[@]}\"", "`stages`"),
    ] {
        let script = format!("{lines}\n{LAUNCH} {MODEL} --global-batch-size 8 {words}").replace("FLAG", flag);
        let outcome = run_in(folder(&[("t.sh", &script)]), "check t.sh");
        let text = outcome.stdout + &outcome.stderr;
        assert!(outcome.status == 2 && text.contains(name) && !text.contains("error["), "{text}");
    }
    let script = format!("{LAUNCH} {MODEL} --global-batch-size 8 --optimizer $OPTIMIZER --bf16 $EXTRA_ARGS");
    assert!(!run_in(folder(&[("t.sh", &script)]), "check t.sh").stdout.contains("error["));
}

#[test]
fn what_is_not_modelled_spoils_only_what_depends_on_it() {
    for (lines, wanted) in [
        ("V=$(printf '%x' 72)", None),
        ("V=48; W=$(printf '%x' 72)", Some(48)),
        ("V=48; set -o posix", None),
        ("F=(data/*.bin); V=$((${#F[@]} * 8))", None),
        ("V=16; trap 'V=48' ERR; nvidia-smi", None),
        ("V=16; trap 'echo failed' ERR; nvidia-smi", Some(16)),
    ] {
        assert_eq!(batch(lines, &[]), wanted, "{lines}");
    }
}

#[test]
fn a_script_that_stops_before_its_job_does_not_run() {
    for lines in ["V=50\nif ((V % 8)); then exit 1; fi", "set -e\nV=48 i=0\n((i++))"] {
        let (status, text) = check(lines, &[], "");
        assert!(status == 2 && text.contains("the script exits here"), "{text}");
    }
    assert_eq!(batch("V=48 DATA=\n[ -z \"$DATA\" ] && { V=8; exit 1; }", &[]), Some(48));
}

#[test]
fn four_hundred_appends_are_no_endless_loop() {
    let lines = "for i in {1..400}; do BLEND=\"$BLEND 0.0025 $DATA/part_${i}_text_document\"; done; V=48";
    assert_eq!(batch(lines, &[]), Some(48));
}
