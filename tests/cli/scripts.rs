//! Launch scripts: what is followed, what stays unknown, and what is refused.

use crate::support::{ROOT, errors, folder, json, json_in, run, run_in};

const TRAIN: &str = "pretrain_gpt.py --num-layers 24 --hidden-size 1024 --num-attention-heads 16 --seq-length 1024 \
                     --max-position-embeddings 1024 --micro-batch-size 1 --global-batch-size 48";
const PP: &str = "--pipeline-model-parallel-size";

#[test]
fn a_finding_points_at_the_flag_and_at_its_variable() {
    let report = json("check scenarios/megatron/uneven-layers.sh");
    assert_eq!(errors(&report), ["batch-divisible", "layers-pp"]);
    let labels = report["findings"][1]["labels"].as_array().unwrap();
    assert_eq!(labels.iter().map(|label| label["line"].as_u64().unwrap()).collect::<Vec<_>>(), [10, 6, 9, 5]);
    let annotations = run("check scenarios/megatron/uneven-layers.sh --format github").stdout;
    assert!(
        annotations.contains("::error file=scenarios/megatron/uneven-layers.sh,line=10,"),
        "{annotations}"
    );
}

#[test]
fn an_unknown_is_named_and_can_be_given() {
    let script = format!("N=$(nvidia-smi -L | wc -l)\ntorchrun --nproc_per_node $N {TRAIN} {PP} $1");
    let files = folder(&[("t.sh", &script)]);
    let text = run_in(files.path(), "check t.sh").stdout;
    assert!(text.contains("--gpus") && text.contains("`$1`"), "{text}");
    for given in ["--env N=8 -- 4", "--gpus 8 --pp 4"] {
        assert_eq!(json_in(files.path(), &format!("check t.sh {given}"))["layout"]["dp"], 2, "{given}");
    }
}

#[test]
fn one_job_of_a_sweep_can_be_picked() {
    let script = format!("for pp in 2 5; do torchrun --nproc_per_node 8 {TRAIN} {PP} $pp; done");
    let files = folder(&[("t.sh", &script)]);
    assert_eq!(json_in(files.path(), "check t.sh --launch 1")["findings"][0]["rule"], "script-launches");
    assert_eq!(errors(&json_in(files.path(), "check t.sh --launch 2")), ["world-divisible", "layers-pp"]);
}

#[test]
fn line_ends_and_encodings_hide_no_other_error() {
    let clean = std::fs::read_to_string(format!("{ROOT}/scenarios/megatron-deepspeed/zero3.sh")).unwrap();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), clean.replace("  ", "\t")];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let files = folder(&[]);
        std::fs::write(files.path().join("t.sh"), bytes).unwrap();
        let report = json_in(files.path(), "check t.sh --gpus 8");
        assert_eq!(
            (errors(&report).pop(), &report["layout"]["microbatches"]),
            (Some("pipe-zero"), &8.into())
        );
    }
}

#[test]
fn the_fork_takes_the_release_of_deepspeed() {
    let script = format!("deepspeed --num_gpus 8 {TRAIN} --deepspeed --deepspeed_config ds.json");
    let files = folder(&[
        ("t.sh", &script),
        (
            "ds.json",
            r#"{"train_batch_size": 48, "train_micro_batch_size_per_gpu": 1, "curriculum_learning": {}}"#,
        ),
    ]);
    assert_eq!(errors(&json_in(files.path(), "check t.sh")), ["removed-key"]);
    let older = json_in(files.path(), "check t.sh --framework megatron-deepspeed@0.14.5");
    assert_eq!((&older["valid"], &older["framework"]), (&true.into(), &"megatron-deepspeed@0.14.5".into()));
}

#[test]
fn what_is_not_understood_is_never_valid() {
    for (name, text, words) in [
        ("t.sh", "python examples/megatron_gpt_pretraining.py trainer.devices=8", "NeMo"),
        ("t.yaml", "trainer:\n  devices: 8\nmodel:\n  pipeline_model_parallel_size: 2\n", "NeMo"),
        ("t.sh", "colossalai run --nproc_per_node 8 train.py", "ColossalAI"),
        ("t.sh", "deepspeed --module openrlhf.cli.train_sft --micro_train_batch_size 2", "OpenRLHF"),
        ("t.sh", "python run.py --config-path conf --config-name train action=run", "FlagScale"),
        ("t.sh", "torchrun --nproc_per_node 8 mine.py --lr 1", "cannot tell which framework"),
        ("t.sh", "echo hello", "no training command"),
        ("t.sh", "source conf.sh\npython pretrain_gpt.py $MODEL_ARGS", "cannot tell"),
    ] {
        let outcome = run_in(folder(&[(name, text)]), &format!("check {name}"));
        let said = outcome.stdout.clone() + &outcome.stderr;
        assert!(outcome.status == 2 && said.contains(words) && said.contains(" --"), "{outcome:?}");
    }
}

#[test]
fn a_command_that_is_cut_short_is_named() {
    for cut in ["\n", " \\ \n", " \\\n# --fp16 \\\n"] {
        let files = folder(&[("t.sh", &format!("torchrun --nproc_per_node 8 {TRAIN}{cut}  {PP} 2"))]);
        let text = run_in(files.path(), "check t.sh").stdout;
        assert!(text.contains(&format!("error[script-cut-command]: the command ends before {PP}")), "{text}");
    }
}

#[test]
fn a_cut_is_shown_where_the_command_ends() {
    let ppo = "python3 -m verl.trainer.main_ppo a.b=1";
    for (script, line, cause) in [
        (format!("MORE=({PP} 2)\n\ntorchrun --nproc_per_node 8 {TRAIN}\n${{MORE[@]}}"), 3, "no backslash"),
        (format!("{ppo} \\  # or 2\n  actor_rollout_ref.rollout.n=2 actor_rollout_ref.a=1"), 1, "a comment"),
        (format!("{ppo}\n  model_engine=megatron \\\n  +data.files=/data/a.parquet"), 1, "no backslash"),
    ] {
        let text = run_in(folder(&[("t.sh", &script)]), "check t.sh").stdout;
        let (_, shown) = text.split_once("error[script-cut-command]").expect(&text);
        assert!(shown.contains(&format!("t.sh:{line}:")) && shown.contains(cause), "{text}");
        assert!(!text.contains("job 1 of 2"), "{text}");
    }
}

#[test]
fn counting_the_jobs_hosts_gives_its_nodes() {
    let gpus = |count: &str| {
        let script = format!(
            "#!/bin/bash\n#SBATCH --nodes=3\n#SBATCH --gpus-per-node=8\n{count}\n\
             python -m torch.distributed.run --nnodes $N --nproc_per_node 8 {TRAIN}"
        );
        json_in(folder(&[("t.sh", &script)]), "check t.sh")["layout"]["gpus"].as_u64()
    };
    let hosts = "scontrol show hostnames \"$SLURM_JOB_NODELIST\"";
    assert_eq!(gpus(&format!("N=`{hosts} | wc -l`")), Some(24));
    assert_eq!(gpus(&format!("N=$({hosts} | tail -n 2 | wc -l)")), None);
    assert_eq!(gpus(&format!("SLURM_JOB_NODELIST=a,b; N=$({hosts} | wc -l)")), None);
    assert_eq!(gpus("N=$(scontrol show hostnames $OTHERS | wc -l)"), None);
}

#[test]
fn line_ends_that_bash_cannot_read_are_named() {
    for (text, words) in
        [("#!/bin/bash\rpython t.py\r", "CR alone"), ("cat > c <<EOF\n{}\nEOF \n", "EOF alone")]
    {
        let outcome = run_in(folder(&[("t.sh", text)]), "check t.sh");
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn a_launcher_counts_behind_an_unknown_wrapper() {
    for (command, rule) in [
        (format!("profile -o out torchrun --nproc_per_node 6 {TRAIN} {PP} 4"), "world-divisible"),
        (
            format!("retry 3 python -m torch.distributed.run --nproc_per_node 6 {TRAIN} {PP} 4"),
            "world-divisible",
        ),
        (format!("ft_launcher --nproc_per_node 6 {TRAIN} {PP} 4"), "world-divisible"),
        ("retry deepspeed --num_gpus 7 t.py --deepspeed_config ds.json".into(), "batch-product"),
    ] {
        let files = folder(&[("t.sh", &command), ("ds.json", r#"{"train_batch_size": 256}"#)]);
        assert_eq!(errors(&json_in(files, "check t.sh")), [rule], "{command}");
    }
    let named = folder(&[("t.sh", &format!("trainer --strategy deepspeed {} {PP} 5", &TRAIN[16..]))]);
    assert_eq!(errors(&json_in(named, "check t.sh")), ["layers-pp"]);
}

#[test]
fn a_label_quotes_what_it_underlines() {
    let script = format!("TP=3\ntorchrun --nproc_per_node 3 {TRAIN} --tensor-model-parallel-size $TP");
    let report = json_in(folder(&[("t.sh", &script)]), "check t.sh");
    let labels = report["findings"][0]["labels"].as_array().unwrap();
    let quotes: Vec<_> = labels.iter().map(|label| label["source"].as_str().unwrap()).collect();
    assert_eq!(quotes, ["--tensor-model-parallel-size $TP", "3", "--num-attention-heads 16"]);
}

#[test]
fn a_job_too_large_for_any_vocabulary_fails_without_one() {
    let check = |hidden: u32| {
        let script = format!("torchrun --nproc_per_node 8 {TRAIN} --bf16 --hidden-size {hidden}");
        json_in(folder(&[("t.sh", &script)]), "check t.sh --gpu a100-40gb")
    };
    let (large, small) = (check(4096), check(1024));
    assert_eq!(errors(&large), ["out-of-memory"]);
    assert!(large["findings"][0]["notes"].to_string().contains("--vocab"), "{large}");
    assert_eq!((errors(&small), &small["skipped"][0]["flag"]), (vec![], &"--vocab".into()));
}

#[test]
fn two_common_flags_do_not_make_a_program_megatrons() {
    let script = "torchrun --nproc_per_node 8 benchmark.py --pp 3 --micro-batch-size 1 --seq-length 4096";
    assert_eq!(run_in(folder(&[("t.sh", script)]), "check t.sh").status, 2);
}

#[test]
fn slips_of_the_script_itself_are_named() {
    let run = "torchrun --nnodes 2 --nproc_per_node 4";
    for (head, flags, words) in [
        ("PP=2\r\n", "", "error[script-line-ends]"),
        ("PP=2\n", "--env PP=4", "the script assigns it"),
        ("", "--env PPP=4", "--env PPP changes nothing"),
        ("", "--model llama3-70b", "warning[model-differs]"),
    ] {
        let files = folder(&[("t.sh", &format!("{head}{run} {TRAIN} {PP} ${{PP:-1}}"))]);
        let text = run_in(files.path(), &format!("check t.sh {flags}")).stdout;
        assert!(text.contains(words), "{text}");
    }
    let files = folder(&[("t.sh", &format!("{run} {TRAIN} {PP} ${{PP:-1}}"))]);
    assert_eq!(json_in(files.path(), "check t.sh --env PP=2")["findings"], serde_json::json!([]));
}
