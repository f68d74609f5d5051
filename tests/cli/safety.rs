//! No input is overwritten, no secret is repeated, and no argument is lost.

use std::path::Path;

use crate::support::{LLAMA_ARGS, ROOT, folder, json_in, run_in};

#[test]
fn no_file_that_was_read_is_overwritten() {
    let read = |path: &str| std::fs::read(Path::new(ROOT).join(path)).unwrap();
    let files = folder(&[
        ("t.sh", "deepspeed --num_gpus 8 train.py --deepspeed_config ds.json"),
        ("ds.json", r#"{"train_batch_size": 8}"#),
    ]);
    std::fs::write(files.path().join("config.json"), read("scenarios/predict/config.json")).unwrap();
    std::fs::create_dir(files.path().join("traces")).unwrap();
    let mut trace = String::new();
    for entry in Path::new(ROOT).join("scenarios/traces").read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if name.contains(".json") {
            trace = format!("traces/{}", name.trim_end_matches(".gz"));
            std::fs::copy(entry.path(), files.path().join(&trace)).unwrap();
        }
    }
    for (command, input) in [
        ("check t.sh", "ds.json"),
        ("check t.sh", "./traces/../ds.json"),
        ("check --model config.json --pp 2 --microbatches 2", "config.json"),
        ("compare --model . --pp 2 --microbatches 2", "config.json"),
        ("simulate traces", &trace),
    ] {
        let before = std::fs::read(files.path().join(input)).unwrap();
        let outcome = run_in(&files, &format!("{command} -o {input}"));
        assert!(outcome.status == 2 && outcome.stderr.contains("would overwrite an input"), "{outcome:?}");
        assert_eq!(std::fs::read(files.path().join(input)).unwrap(), before);
    }
}

/// A limit on the size of files kills the process in the middle of its write.
#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_write_leaves_the_folder_as_it_was() {
    let files = folder(&[("t.svg", "old")]);
    let script = "ulimit -c 0; ulimit -f 1; exec \"$0\" simulate --pp 4 --microbatches 8 -o t.svg";
    let mut shell = std::process::Command::new("sh");
    let status = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_pipeplan")])
        .current_dir(&files)
        .output()
        .unwrap()
        .status;
    assert_eq!(status.code(), None);
    assert_eq!(files.path().read_dir().unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(files.path().join("t.svg")).unwrap(), "old");
}

const SECRETS: [&str; 5] =
    ["s3cr3t-between", "s3cr3t-beside", "s3cr3t-flag", "s3cr3t-indirect", "s3cr3t-url"];

fn script(pp: u32) -> String {
    format!(
        "PP={pp}; export HF_TOKEN=s3cr3t-beside; T=s3cr3t-indirect\n\
         export WANDB_API_KEY=s3cr3t-between PRIVATE=unrelated\n\
         torchrun --nproc_per_node 8 pretrain_gpt.py --pipeline-model-parallel-size $PP --hf-token s3cr3t-flag --wandb-key $T \\\n\
         --save https://me:s3cr3t-url@host/x --data-path $DATA/train {LLAMA_ARGS} --num-layers 32 --global-batch-size 16 --mock-data $MORE_ARGS\n"
    )
}

#[test]
fn no_output_of_any_format_carries_a_secret() {
    let files = folder(&[
        ("bad.sh", &script(5)),
        ("good.sh", &script(4)),
        ("broken.sh", &(script(4) + "if ( API_KEY=s3cr3t-flag")),
    ]);
    for job in [
        "check bad.sh",
        "simulate bad.sh",
        "compare bad.sh",
        "plan good.sh --gpu h100 --tp 2",
        "check broken.sh",
    ] {
        for format in ["text", "json", "github"] {
            let outcome = run_in(&files, &format!("{job} --format {format} -o out.json"));
            let all = outcome.stdout
                + &outcome.stderr
                + &std::fs::read_to_string(files.path().join("out.json")).unwrap();
            assert!(
                SECRETS.iter().all(|secret| !all.contains(secret)) && !all.contains("unrelated"),
                "{job}: {all}"
            );
        }
    }
    assert!(run_in(&files, "check bad.sh").stdout.contains("PP=5; export HF_TOKEN=****"));
}

#[test]
fn a_plan_keeps_every_argument() {
    let plan = json_in(folder(&[("t.sh", &script(4))]), "plan t.sh --gpu h100 --tp 2");
    let words: Vec<&str> =
        plan["candidates"][0]["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    for kept in ["--data-path $DATA/train", "--hf-token $HF_TOKEN", "--mock-data", "$MORE_ARGS"] {
        assert!(words.join(" ").contains(kept), "{kept} in {words:?}");
    }
}
