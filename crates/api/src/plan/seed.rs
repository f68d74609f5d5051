//! The documents of a job that has none yet, for a plan to write its layouts into.

use pipeplan_job::{Document, Entry, Framework, Job, Namespace, Value, Version};

/// The job with the framework's files, which state their defaults so that pasting them replaces an older layout.
pub(super) fn seeded(job: &Job) -> Job {
    let mut job = job.clone();
    let Some(target) = job.target.filter(|_| !job.has_native()) else { return job };
    let document = |namespace, entries: &[(&str, Value)]| {
        Document::new(namespace, entries.iter().map(|(key, value)| Entry::new(*key, value.clone())).collect())
    };
    let one = || Value::Int(1);
    match target.framework {
        Framework::Megatron => job.add(document(
            Namespace::Args,
            &[
                "--tensor-model-parallel-size",
                "--pipeline-model-parallel-size",
                "--micro-batch-size",
                "--global-batch-size",
            ]
            .map(|flag| (flag, one())),
        )),
        Framework::DeepSpeed => job.add(document(
            Namespace::Json,
            &[
                ("train_batch_size", one()),
                ("train_micro_batch_size_per_gpu", one()),
                ("gradient_accumulation_steps", one()),
                ("zero_optimization.stage", Value::Int(0)),
            ],
        )),
        Framework::Merak => {
            job.add(document(Namespace::Python, &[("pp", one()), ("tp", one()), ("dp", one())]));
            job.add(document(
                Namespace::Args,
                &[
                    ("--per_device_train_batch_size", one()),
                    ("--gradient_accumulation_steps", one()),
                    ("--train_schedule", "1f1b".into()),
                ],
            ));
        }
        Framework::Torchtitan => {
            let release = target.release();
            let mut entries = vec![
                ("parallelism.data_parallel_replicate_degree", one()),
                ("parallelism.data_parallel_shard_degree", Value::Int(-1)),
                ("parallelism.tensor_parallel_degree", one()),
                ("parallelism.context_parallel_degree", one()),
                ("parallelism.pipeline_parallel_degree", one()),
            ];
            if release >= Version(0, 4, 0) {
                entries.push(("training.num_tokens_per_microbatch_per_dp_rank", one()));
            } else if release >= Version(0, 1, 0) {
                entries.extend([("training.local_batch_size", one()), ("training.global_batch_size", one())]);
            }
            let namespace = if release < Version(0, 3, 0) { Namespace::Toml } else { Namespace::Python };
            job.add(document(namespace, &entries));
        }
        _ => {}
    }
    job
}
