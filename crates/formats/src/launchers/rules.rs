//! The rules that several launchers share.

use pipeplan_job::Rule;

pub(super) static OPTION: Rule = Rule {
    id: "launcher-option",
    summary: "A launcher knows each of its options, and each has a value of the right kind.",
    why: "The launcher stops before it starts any process. torchrun, deepspeed and Slurm also take the start of a name, if \
          no other name begins so. Slurm's plugins add options, so only a near miss of one of its own is an error.",
    example: "`torchrun --nproc_per_nodes 8` and `deepspeed --nproc_per_node 8` fail.",
    upstream: "PyTorch: distributed/run.py; DeepSpeed: launcher/runner.py; Accelerate: commands/launch.py; Slurm: slurm_opt.c",
};

pub(super) static EXCLUSIVE: Rule = Rule {
    id: "launcher-exclusive-options",
    summary: "A launcher is given no two options that exclude each other.",
    why: "The launcher stops before it starts any process.",
    example: "`deepspeed --include localhost:0,1 --num_gpus 2` fails, and either option alone runs.",
    upstream: "PyTorch: distributed/run.py; DeepSpeed: launcher/runner.py; Slurm: slurm_opt.c",
};

pub(super) static ALLOCATION: Rule = Rule {
    id: "script-allocation",
    summary: "A launcher starts no more processes than it has GPUs, on no more nodes than the job has.",
    why: "A process without a GPU dies on an invalid device ordinal, and a missing node leaves the others waiting. If \
          you override the #SBATCH lines when you submit, say so with --env SLURM_NNODES=N or SLURM_GPUS_ON_NODE=N.",
    example: "With #SBATCH --gres=gpu:4, --nproc_per_node 8 fails and 4 runs.",
    upstream: "",
};

pub(super) static ONCE_PER_NODE: Rule = Rule {
    id: "launcher-once-per-node",
    summary: "A launcher that starts a node's processes runs once on each node of the job.",
    why: "Each copy numbers its GPUs from 0, so two on a node share them and NCCL stops. Slurm runs a batch script on \
          the first node alone, so without srun the launcher waits for nodes that never come.",
    example: "`srun torchrun` fails with --ntasks-per-node=8, and runs with 1.",
    upstream: "",
};

pub(super) static NODE_RANK: Rule = Rule {
    id: "launcher-node-rank",
    summary: "With a static rendezvous, the nodes have the ranks 0, 1, 2 and so on, one each.",
    why: "The job waits until it times out. The default rank is 0, and so is $SLURM_NODEID where the batch script \
          expands it before srun starts. The c10d rendezvous numbers the nodes itself.",
    example: "`srun torchrun --node_rank $SLURM_NODEID` hangs; inside `srun bash -c '...'` it runs.",
    upstream: "PyTorch: elastic/rendezvous/static_tcp_rendezvous.py",
};

pub(super) static RENDEZVOUS: Rule = Rule {
    id: "launcher-rendezvous",
    summary: "The nodes of a job meet at an address that all of them reach.",
    why: "With localhost, which is the default, or with --standalone, each node waits for the others on itself.",
    example: "`torchrun --standalone --nnodes 2` hangs.",
    upstream: "PyTorch: distributed/run.py",
};

pub(super) static UNUSED_NODES: Rule = Rule {
    id: "launcher-unused-nodes",
    summary: "One job spans all the nodes that Slurm gives it.",
    why: "The other nodes idle, or each runs a copy of the job on its own GPUs. The GPU count is that of one job.",
    example: "`srun --nodes 2 deepspeed train.py` without a hostfile starts two jobs of one node.",
    upstream: "",
};

pub(super) static SHARED: [&Rule; 7] =
    [&OPTION, &EXCLUSIVE, &ALLOCATION, &ONCE_PER_NODE, &NODE_RANK, &RENDEZVOUS, &UNUSED_NODES];
