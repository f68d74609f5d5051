//! The GPU count under each launcher.

use pipeplan_shell::{Gpus, Launcher};

use crate::{arguments, launch, run};

fn gpus(text: &str) -> Option<u64> {
    let launch = launch(text);
    assert_eq!((launch.program.as_str(), arguments(&launch)), ("t.py", vec!["--x", "1"]), "{text}");
    if let Gpus::Known { count, .. } = launch.gpus { Some(count) } else { None }
}

#[test]
fn each_launcher_gives_its_count() {
    for (command, count) in [
        ("torchrun --nproc_per_node 8 --nnodes=4", Some(32)),
        ("torchrun --standalone --nproc-per-node=2", Some(2)),
        ("python3 -u -m torch.distributed.launch --nproc_per_node 4 --use_env", Some(4)),
        ("CUDA_VISIBLE_DEVICES=0,1,2 torchrun --nproc_per_node gpu", Some(3)),
        ("torchrun --nproc_per_node 8 --nnodes 1:4", None),
        ("deepspeed --num_gpus 4 --num_nodes 2", Some(8)),
        ("deepspeed --include a:0,1@b:0,1,2", Some(5)),
        ("deepspeed", None),
        ("accelerate launch --multi_gpu --num_processes 6", Some(6)),
        ("mpirun -np 16 -x PATH python", Some(16)),
        ("srun -N 2 --ntasks-per-node=8 python", Some(16)),
        ("nohup env A=1 numactl -l torchrun --nproc_per_node 2", Some(2)),
        ("uv run torchrun --nproc_per_node 2", Some(2)),
        ("singularity exec --nv image.sif torchrun --nproc_per_node 2", Some(2)),
        ("python", None),
    ] {
        assert_eq!(gpus(&format!("{command} t.py --x 1")), count, "{command}");
    }
}

#[test]
fn sbatch_lines_describe_the_allocation() {
    let head = "#!/bin/bash\n#SBATCH --nodes=4 --ntasks-per-node=8 # one a GPU\n#SBATCH --gres=gpu:8\n";
    assert_eq!(gpus(&format!("{head}srun python t.py --x 1")), Some(32));
    let inner =
        "export C='torchrun --nproc_per_node 8 --nnodes $SLURM_NNODES t.py --x 1'\nsrun bash -c \"$C\"";
    assert_eq!(gpus(&format!("{head}{inner}")), Some(32));
    assert_eq!(
        gpus(
            "sbatch <<EOF\n#!/bin/bash\n#SBATCH -N 2\n#SBATCH --ntasks-per-node 4\nsrun python t.py --x 1\nEOF"
        ),
        Some(8)
    );
}

#[test]
fn a_hostfile_and_other_scripts_are_followed() {
    let files = [
        ("hosts", "a slots=8\n# b slots=8\nc slots=4\n"),
        ("common.sh", "X=3"),
        ("inner.sh", "deepspeed --hostfile hosts t.py --x $1"),
    ];
    let evaluation = run("source $(dirname $0)/common.sh\nbash inner.sh $X", &files).unwrap();
    let launch = &evaluation.launches[0];
    assert_eq!((launch.launcher, arguments(launch)), (Launcher::DeepSpeed, vec!["--x", "3"]));
    assert!(matches!(launch.gpus, Gpus::Known { count: 12, .. }));
}
