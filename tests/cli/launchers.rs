//! Launchers: how many processes start, and what stops them before any runs.

use serde_json::Value;

use crate::support::{errors, folder, json_in, run_in, transcript};

const FILES: [(&str, &str); 8] = [
    ("ds.json", r#"{"train_micro_batch_size_per_gpu": 1, "bf16": {"enabled": true}}"#),
    ("hosts", "# two racks\na slots=8 # first\n\nb\tslots=8\r\n"),
    ("uneven", "a slots=8\rb slots=4"),
    ("twice", "a slots=8\na slots=8\n"),
    ("colons", "a:8\n"),
    ("empty", "# none\n"),
    ("two.yaml", "distributed_type: MULTI_GPU\nnum_machines: 2\nnum_processes: 16\nrdzv_backend: c10d\n"),
    ("ids.yaml", "distributed_type: MULTI_GPU\nnum_processes: 4\ngpu_ids: 0,1\n"),
];

/// A script in which `T` is the training program, and each option before ` | ` is an #SBATCH line.
fn script(case: &str) -> String {
    let (options, command) = case.split_once(" | ").unwrap_or(("", case));
    let header: String = options.split_whitespace().map(|option| format!("#SBATCH {option}\n")).collect();
    let command = command.replace("C10D", "--rdzv_backend c10d --rdzv_endpoint h:1");
    format!("#!/bin/bash\n{header}{}\n", command.replace(" T", " train.py --deepspeed_config ds.json"))
}

fn check(text: &str, flags: &str) -> Value {
    json_in(folder(&[&FILES[..], &[("t.sh", text)]].concat()), format!("check t.sh {flags}").trim())
}

/// The findings of a case, then its GPU count unless it fails, then the first fix of the first finding.
fn outcome(case: &str) -> String {
    let report = check(&script(case), "");
    let findings =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut words: Vec<_> = findings.clone().map(|finding| text(&finding["rule"])).collect();
    words.extend((report["valid"] != false).then(|| report["layout"]["gpus"].to_string()));
    let fix = findings.take(1).find_map(|finding| finding["fixes"].get(0));
    words.extend(fix.map(|fix| format!("=> {}", text(&fix["message"]))));
    words.join(" ")
}

/// Each line is a case, and after ` -> ` its outcome.
fn hold(cases: &str) {
    let cases = cases.lines().filter_map(|line| line.trim().split_once(" -> "));
    let wrong = |(case, wanted): (&str, &str)| {
        let got = outcome(&case.replace("\\n", "\n"));
        (got != wanted).then(|| format!("{case}\n  wanted {wanted}\n  got    {got}"))
    };
    let wrong: Vec<_> = cases.filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn torchrun_reads_its_options_as_argparse_does() {
    hold(
        "torchrun --nproc_per_node 8 --nnodes=4 T -> 32
         torchrun --standalone --nproc-per-node=2 -t3 T -> 2
         torchrun --nproc_per 8 --nnode 2:2 T -> 16
         torchrun T -> 1
         PET_NNODES=2 PET_NPROC_PER_NODE=4 torchrun T -> 8
         CUDA_VISIBLE_DEVICES=0,1,2 torchrun --nproc_per_node gpu T -> 3
         torchrun --nproc_per_node auto T -> null
         torchrun --nproc_per_node 8 --nnodes 1:4 T -> null
         torchrun $(options) --nproc_per_node 8 T -> null
         torchrun $MORE --nproc_per_node 8 T -> null
         python3 -u -m torch.distributed.launch --nproc_per_node 4 --use_env T -> 4
         $PYTHON -m torch.distributed.run --nproc_per_node 4 T -> 4
         $LAUNCHER --nproc_per_node 4 --its-own 1 T -> 4
         torchrun --nproc_per_node 2 --no_python python T -> 2
         torchrun --nproc_per_nodes 8 T -> launcher-option => --nproc_per_node 8 and remove --nproc_per_nodes
         torchrun --nproc 8 T -> launcher-option => --nproc_per_node 8 and remove --nproc
         torchrun --nproc_per_node 8 --use_env T -> launcher-option
         torchrun --num_gpus 8 T -> launcher-option
         torchrun --nproc_per_node 0 T -> launcher-option
         torchrun --nnodes 4:2 T -> launcher-option
         torchrun --master_port high T -> launcher-option
         R=; torchrun --node_rank $R --nproc_per_node 8 T -> launcher-option
         A='--nproc_per_node 8'; torchrun \"$A\" T -> launcher-option
         python -m torch.distributed.launch --no_python python T -> launcher-option => add --use_env
         torchrun -m --no_python T -> launcher-exclusive-options => remove --no_python",
    );
}

#[test]
fn nodes_meet_and_have_a_rank_each() {
    hold(
        "torchrun --nnodes 2 --node_rank 1 --master_addr h T -> 2
         torchrun --nnodes 2 --node_rank $1 --master_addr h T -> 2
         torchrun --nnodes 2 --node_rank 2 C10D T -> 2
         torchrun --nnodes 2 --node_rank 2 --master_addr h T -> launcher-node-rank => --node_rank 1, on the last node
         torchrun --nnodes 2 --master_addr localhost T -> launcher-rendezvous 2
         torchrun --nnodes 2 --standalone T -> launcher-rendezvous => remove --standalone
         torchrun --nnodes 2 --rdzv_endpoint h T -> launcher-rendezvous => --rdzv_endpoint h:29500
         torchrun --rdzv_backend c10 T -> launcher-rendezvous => --rdzv_backend c10d
         for r in 1 2; do torchrun --nnodes 2 --node_rank $r T; done -> launcher-node-rank
         torchrun --nnodes 2 --node_rank 2 T -> launcher-node-rank => --node_rank 1, on the last node
         -N2 | srun torchrun --nnodes 2 C10D T -> 2
         -N2 | srun bash -c 'torchrun --nnodes 2 --node_rank $SLURM_NODEID --master_addr h T' -> 2
         -N2 | srun bash -c \"torchrun --nnodes 2 --node_rank \\$SLURM_PROCID --master_addr $H T\" -> 2
         -N2 | srun torchrun --nnodes 2 --rdzv_endpoint h:1 T -> launcher-node-rank => --rdzv_backend c10d, which numbers the nodes itself
         -N2 | srun torchrun --nnodes 2 --node_rank $SLURM_NODEID --master_addr $H T -> launcher-node-rank
         -N2 | srun torchrun --nnodes 2 --node_rank=$RANK --master_addr $H T -> launcher-node-rank
         -N2 | srun torchrun --nnodes 2 --rdzv_backend c10d T -> launcher-rendezvous
         -N4 | srun bash -c 'torchrun --nnodes 2 --node_rank $SLURM_NODEID --master_addr h T' -> launcher-node-rank => --nnodes 4
         -N4 | srun torchrun --nnodes 2 C10D T -> launcher-unused-nodes 2 => --nnodes 4
         -N3 | srun torchrun --nnodes 1:4 C10D T -> 3
         -N2 | torchrun --nproc_per_node 4 T -> launcher-unused-nodes 4",
    );
}

#[test]
fn a_launcher_runs_once_on_each_node() {
    hold(
        "-N2 --ntasks-per-node=8 | srun torchrun --nnodes 2 --nproc_per_node 8 C10D T -> launcher-once-per-node => #SBATCH --ntasks-per-node 1
         -N2 --ntasks-per-node=8 | srun torchrun --nnodes 2 --nproc_per_node $SLURM_NTASKS_PER_NODE C10D T -> launcher-once-per-node => #SBATCH --ntasks-per-node 1 and --nproc_per_node 8
         -N2 -n16 | srun torchrun --nnodes 2 C10D T -> launcher-once-per-node => #SBATCH -n 2
         -N2 --ntasks-per-node=8 | srun --ntasks-per-node=1 torchrun --nnodes 2 C10D T -> launcher-once-per-node => #SBATCH --ntasks-per-node 1
         -N2 --ntasks-per-node=8 | srun -n2 torchrun --nnodes 2 C10D T -> 2
         -N2 --ntasks-per-node=8 | unset SLURM_NTASKS; srun --ntasks-per-node=1 torchrun --nnodes 2 C10D T -> 2
         -N2 --ntasks-per-node=2 --gpus-per-task=4 | srun torchrun --nnodes 4 --nproc_per_node 4 C10D T -> 16
         -N2 --ntasks-per-node=8 | srun bash -c '[ $SLURM_LOCALID = 0 ] && torchrun --nnodes 2 C10D T' -> 2
         -N1 --ntasks-per-node=8 | torchrun --nproc_per_node 8 T -> 8
         -N2 | torchrun --nnodes 2 C10D T -> launcher-once-per-node
         -N2 | srun -n1 torchrun --nnodes 2 C10D T -> launcher-once-per-node => srun -n 2
         -N2 | for r in 0 1; do srun -N1 torchrun --nnodes 2 --node_rank $r --master_addr h T & done -> 2
         -N2 | ssh b torchrun --nnodes 2 C10D T & torchrun --nnodes 2 C10D T -> 2
         -N1 --array=0-1 | torchrun --nnodes 2 --node_rank $SLURM_ARRAY_TASK_ID --master_addr h T -> 2
         -N2 | srun deepspeed --hostfile hosts T -> launcher-once-per-node
         -N2 | srun bash -c 'deepspeed --hostfile hosts --no_ssh --node_rank $SLURM_NODEID --master_addr h T' -> 16
         srun -N2 --gres=gpu:4 deepspeed T -> launcher-unused-nodes 4",
    );
}

#[test]
fn every_process_has_a_gpu() {
    hold(
        "CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node 4 T -> script-allocation => --nproc_per_node 2
         CUDA_VISIBLE_DEVICES=0,1,2,3 torchrun --nproc_per_node 4 T -> 4
         export CUDA_VISIBLE_DEVICES=0; ssh b torchrun --nproc_per_node 4 T -> 4
         --gres=gpu:a100:4 | torchrun --nproc_per_node 8 T -> script-allocation => #SBATCH --gres gpu:a100:8
         --gres=gpu:4 --exclusive | torchrun --nproc_per_node 8 T -> 8
         --gres=gpu:4 | torchrun --nproc_per_node $SLURM_GPUS_ON_NODE T -> 4
         --gpus=4 | torchrun --nproc_per_node 8 T -> script-allocation => #SBATCH --gpus 8
         -N2 --gpus=8 | srun torchrun --nnodes 2 --nproc_per_node 8 C10D T -> script-allocation => #SBATCH --gpus 16
         -N1 --gpus-per-task=1 | srun torchrun --nproc_per_node 8 T -> script-allocation => #SBATCH --gpus-per-task 8
         -N1 --gres=gpu:8 | export CUDA_VISIBLE_DEVICES=0; srun torchrun --nproc_per_node 8 T -> 8
         -N1 | srun torchrun --nnodes 2 C10D T -> script-allocation => #SBATCH -N 2
         -N2 --ntasks-per-node=8 --gres=gpu:4 | srun python T -> script-allocation => #SBATCH --gres gpu:8
         -N2 --gres=gpu:4 --ntasks-per-gpu=2 | srun python T -> script-allocation
         -N2 --gres=gpu:4 | deepspeed --hostfile hosts T -> script-allocation => #SBATCH --gres gpu:8
         -N1 | deepspeed --hostfile hosts T -> script-allocation => #SBATCH -N 2
         -N2 --gres=gpu:4 | mpirun -np 16 python T -> script-allocation => #SBATCH --gres gpu:8
         mpirun -np 16 --allow-run-as-root -mca btl self -x PATH python T -> 16
         -N2 | mpirun -npernode 4 python T -> 8",
    );
}

#[test]
fn slurm_counts_its_tasks() {
    hold(
        "-N2 --ntasks-per-node=8 | srun python T -> 16
         -N2 --gpus-per-node=a100:8 --ntasks-per-gpu=1 | srun python T -> 16
         -N2 --ntasks-per-node=4 --gpus-per-task=1 | srun -l --kill-on-bad-exit --mpi pmix python T -> 8
         -N2 --gres=gpu:8 | srun python T -> 2
         -N2 --gres=gpu:8 | srun --ntasks-per-node 8 $PYTHON T -> 16
         -N2 --ntasks-per-node=1 | srun --ntasks-per-node=4 python T -> 2
         -N2 --ntasks-per-node=4 | srun -N1 python T -> 4
         --nodes=2#two --job-name=$USER | srun --container-image x.sqsh --container-writable python T -> 2
         --ntasks=6 | srun python T -> 6
         --nodes=2-4 --ntasks-per-node=8 | srun python T -> null
         --nodes=<N> --ntasks-per-node=8 | srun python T -> null
         --nodes=NODES --ntasks-per-node=your_count | srun python T -> null
         #SBATCH <MORE OPTIONS> -N 2\\nsrun python T -> 2
         --ntasks-per-node=8 | srun python T -> null
         srun python T -> null
         srun -N 2 --ntasks-per-node=8 python T -> 16
         sbatch -N 3 <<EOF\\n#!/bin/bash\\n#SBATCH -N 2 --ntasks-per-node 4\\nsrun python T\\nEOF -> 12
         sbatch -N 2 --ntasks-per-node 4 --wrap 'srun python T' -> 8
         --nodes=$N | srun python T -> launcher-option
         --gres=gpu:${G} | srun python T -> launcher-option
         --nodes=two | srun python T -> launcher-option
         -N2 --ntasks_per_node=8 | srun python T -> launcher-option => #SBATCH --ntasks-per-node 8 and remove #SBATCH --ntasks_per_node
         --node=2 | srun python T -> launcher-option => #SBATCH --nodes 2 and remove #SBATCH --node
         -N1 --job-name=a b | srun python T -> launcher-option
         -N2 --ntasks-per-gpu=1 --ntasks-per-node=8 | srun python T -> launcher-exclusive-options => remove #SBATCH --ntasks-per-node
         -N2 --ntasks-per-node=4 --ntasks=16 | srun python T -> slurm-request => remove #SBATCH --ntasks
         -N2 --gpus=8 --gpus-per-node=8 | srun python T -> slurm-request => remove #SBATCH --gpus
         -N2 --gres=gpu:4 --ntasks-per-gpu=1 | srun --ntasks-per-node=1 python T -> launcher-exclusive-options => remove srun --ntasks-per-node
         -N2 --gpus=4 | srun --gres=gpu:4 python T -> slurm-request => #SBATCH --gpus 8
         #SBATCH --nodes='2' -J 'a # b' --plugin='x.sh'\\nsrun python T -> 2
         -N2 | srun -N3 python T -> slurm-request => #SBATCH -N 3
         -N1 --gres=gpu:2 | srun --gres=gpu:4 python T -> slurm-request => #SBATCH --gres gpu:4
         set -e\\n#SBATCH --nodes=2\\nsrun --ntasks-per-node=4 python T -> sbatch-directive 4",
    );
    assert_eq!(
        errors(&check(script("-N1 | srun python T").trim_start_matches("#!/bin/bash\n"), "")),
        ["sbatch-directive"]
    );
}

#[test]
fn the_user_can_say_what_sbatch_overrides() {
    let text = script("-N1 --gres=gpu:4 | srun torchrun --nnodes 4 --nproc_per_node 8 C10D T");
    assert_eq!(errors(&check(&text, "")), ["script-allocation"; 2]);
    let report = check(&text, "--env SLURM_NNODES=4 --env SLURM_GPUS_ON_NODE=8");
    assert_eq!((&report["findings"], &report["layout"]["gpus"]), (&serde_json::json!([]), &32.into()));
}

#[test]
fn deepspeed_chooses_among_its_hosts() {
    hold(
        "deepspeed --num_gpus 4 T -> 4
         uv pip install deepspeed --upgrade x.py; docker build -t deepspeed -f x .; deepspeed T -> null
         CUDA_VISIBLE_DEVICES=2,3 deepspeed T -> 2
         CUDA_VISIBLE_DEVICES=0,1 deepspeed --include localhost:4,5,5,6 T -> 3
         CUDA_VISIBLE_DEVICES=2,3 deepspeed --num_gpus 2 T -> deepspeed-ignored-option 2 => remove --num_gpus
         deepspeed -H hosts T -> 16
         deepspeed -H uneven T -> 12
         deepspeed -H hosts --num_nodes 1 T -> 8
         deepspeed -H hosts --num_nodes 4 --num_gpus 4 T -> deepspeed-ignored-option 8 => --num_nodes 2
         deepspeed -H hosts --include a@b:0,1 T -> 10
         deepspeed -H hosts --exclude b:0,1 T -> 14
         deepspeed -H hosts --exclude b T -> 8
         deepspeed -H absent T -> null
         deepspeed -H absent --include a:0,1@b:0,1,2 T -> 5
         deepspeed -H absent --num_nodes 2 --num_gpus 4 T -> 8
         echo 'c slots=2' > made; deepspeed -H made T -> 2
         deepspeed --num_nodes 2 --num_gpus 4 T -> deepspeed-hostfile
         deepspeed -H twice T -> deepspeed-hostfile
         deepspeed -H colons T -> deepspeed-hostfile
         deepspeed -H empty T -> deepspeed-hostfile
         deepspeed -H hosts --include c T -> deepspeed-filter
         deepspeed -H hosts --include a:8 T -> deepspeed-filter
         deepspeed -H hosts --exclude a@b T -> deepspeed-filter
         deepspeed --include localhost:0-3 T -> deepspeed-filter
         deepspeed --include 0,1 T -> deepspeed-filter => --include 'localhost:0,1'
         deepspeed --include localhost:0,1 --num_gpus 2 T -> launcher-exclusive-options => remove --num_gpus
         deepspeed -H hosts -i a -e b T -> launcher-exclusive-options => remove -e
         deepspeed -H hosts --launcher OpenMPI --num_gpus 4 T -> launcher-exclusive-options => remove --num_gpus
         deepspeed -H hosts --launcher ssh T -> launcher-option => remove --launcher
         deepspeed --num-gpus 4 T -> launcher-option => --num_gpus 4 and remove --num-gpus
         deepspeed -H hosts --no_ssh T -> launcher-node-rank",
    );
}

#[test]
fn accelerate_divides_its_processes_among_machines() {
    let cases = "A --multi_gpu --num-processes 6 P -> 6
         A --multi_gpu --num_proc 6 P -> launcher-option
         A --multi_gpu --num_processes 2 --fp16 P -> launcher-option => --mixed_precision fp16 and remove --fp16
         CUDA_VISIBLE_DEVICES=0,1 A --multi_gpu --num_processes 8 P -> script-allocation => --num_processes 2
         CUDA_VISIBLE_DEVICES=0 A --gpu_ids 0,1 --num_processes 2 P -> 2
         A --config_file ids.yaml P -> script-allocation => num_processes: 2
         A --config_file two.yaml --main_process_ip h P -> 16
         A --config_file two.yaml P -> launcher-rendezvous
         A --config_file two.yaml --main_process_ip h --num_processes 9 P -> accelerate-machines 8 => --num_processes 8, for 4 on each machine
         A --config_file two.yaml --main_process_ip h --num_processes 1 P -> accelerate-machines => --num_processes 2, for 1 on each machine
         A --config_file two.yaml --main_process_ip h --machine_rank 2 P -> accelerate-machines => --machine_rank 1, on the last machine
         -N2 --gres=gpu:8 | srun bash -c 'A --config_file two.yaml --main_process_ip h --machine_rank $SLURM_NODEID P' -> 16
         -N2 | srun A --config_file two.yaml --main_process_ip h P -> launcher-node-rank => --rdzv_backend c10d, which numbers the nodes itself
         -N2 | A --config_file two.yaml --main_process_ip h P -> launcher-once-per-node";
    hold(
        &cases
            .replace("A --", "accelerate launch --")
            .replace(" P", " train.py --per_device_train_batch_size 1 --bf16"),
    );
}

#[test]
fn a_launcher_fails_whatever_its_program_is() {
    let status = |case| run_in(folder(&[("t.sh", &script(case))]), "check t.sh").status;
    assert_eq!(status("-N1 -n8 | srun torchrun --nproc_per_node 8 mine.py"), 1);
    assert_eq!(status("-N1 | srun torchrun --nproc_per_node 8 mine.py"), 2);
    assert_eq!(status("-N1 -n32 --gres=gpu:4 | srun python tokenize.py"), 2);
}

#[test]
fn a_fix_must_suit_the_batch_too() {
    let text = script("CUDA_VISIBLE_DEVICES=0,1,2 torchrun --nproc_per_node 4 T");
    let files =
        folder(&[("t.sh", &text), ("ds.json", r#"{"train_batch_size": 4, "bf16": {"enabled": true}}"#)]);
    let report = json_in(files, "check t.sh");
    assert_eq!(
        (errors(&report), &report["findings"][0]["fixes"]),
        (vec!["script-allocation"], &serde_json::json!([]))
    );
}

#[test]
fn messages_point_at_the_users_lines() {
    let cases = [
        "--nodes=2 --ntasks-per-node=8 | srun torchrun --nnodes 2 --nproc_per_node 8 C10D T",
        "--nodes=2 | srun torchrun --nnodes 2 --node_rank $SLURM_NODEID --master_addr h T",
        "--nodes=2 | srun torchrun --nnodes 2 T",
        "--nodes=$N | srun python T",
        "--gres=gpu:4 | N=8\ndeepspeed --num_gpus $N T",
        "deepspeed --hostfile twice T",
    ];
    let shown = |case| transcript(folder(&[&FILES[..], &[("t.sh", &script(case))]].concat()), "check t.sh");
    insta::assert_snapshot!(cases.map(shown).concat());
}
