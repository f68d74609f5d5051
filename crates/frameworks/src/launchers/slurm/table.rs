//! The options of sbatch and srun, as of Slurm 26.05.

use crate::launchers::syntax::{Kind, Parser, Syntax, Table};

const BOTH: Table = &[
    (
        Kind::Integer,
        "ntasks,n ntasks-per-node,tasks-per-node ntasks-per-gpu,ntasks-per-tres ntasks-per-core ntasks-per-socket \
         cpus-per-task,c cpus-per-gpu",
    ),
    (
        Kind::Word,
        "account,A acctg-freq bb bbf begin,b chdir,D cluster-constraint clusters,cluster,M comment constraint,C container \
         container-id context core-spec,S cores-per-socket cpu-freq deadline delay-boot dependency,d distribution,m \
         error,e exclude,x export extra extra-node-info,B gpu-bind gpu-freq gpus,G gpus-per-node gpus-per-socket \
         gpus-per-task gres gres-flags hint input,i job-name,J licenses,L mail-type mail-user mcs-label mem mem-bind \
         mem-per-cpu mem-per-gpu mem-update mincpus network nodefile,F nodelist,w nodes,N open-mode output,o partition,p \
         prefer priority profile qos,q reservation resources runtime segment signal sockets-per-node switches \
         thread-spec threads-per-core time,t time-min tmp tres-bind tres-per-task wckey",
    ),
    (Kind::Optional, "exclusive nice no-kill,k oom-kill-step propagate resv-ports"),
    (
        Kind::Switch,
        "consolidate-segments contiguous help,h hold,H overcommit,O oversubscribe,s parsable quiet,Q reboot spread-job \
         spread-segments stepmgr test-only usage use-min-nodes verbose,v version,V",
    ),
    // The switches of the pyxis plugin, which would otherwise seem to take the next word.
    (
        Kind::Switch,
        "container-mount-home no-container-mount-home container-remap-root no-container-remap-root container-entrypoint \
         no-container-entrypoint container-writable container-readonly",
    ),
];

const OF_SBATCH: Table = &[
    (Kind::Word, "array,a batch export-file gid kill-on-invalid-dep uid wait-all-nodes wrap"),
    (Kind::Optional, "get-user-env requeue"),
    (Kind::Switch, "external ignore-pbs no-requeue wait,W"),
];

const OF_SRUN: Table = &[
    (
        Kind::Word,
        "accel-bind bcast-exclude cpu-bind,cpu_bind epilog het-group ignore-signals jobid mpi msg-timeout pack-group \
         prolog relative,r slurmd-debug task-epilog task-prolog threads,T treewidth wait,W",
    ),
    (
        Kind::Optional,
        "bcast compress external-launcher immediate,I kill-on-bad-exit,K overlap pty send-libs x11",
    ),
    (
        Kind::Switch,
        "async disable-status,X exact interactive label,l multi-prog no-allocate,Z preserve-env,E quit-on-interrupt \
         unbuffered,u wait-for-children whole",
    ),
];

pub(super) const SBATCH: Syntax =
    Syntax { parser: Parser::Getopt, tables: &[BOTH, OF_SBATCH], takes_dashes: false, takes_prefixes: true };
pub(super) const SRUN: Syntax = Syntax { tables: &[BOTH, OF_SRUN], ..SBATCH };
