//! One job gives one answer, whether it is written as flags, as a scenario or in its framework's own words.

use std::ops::Range;

use fastrand::Rng;
use pipeplan_job::{Key, Table};
use serde_json::{Value, json};

use crate::support::{folder, json_in};

const SEEDS: Range<u64> = 0..40;

/// A job in pipeplan's settings. Those that are left out have the framework's default.
struct Job {
    random: Rng,
    settings: Vec<(Key, Value)>,
}

impl Job {
    /// A job with its model, its GPU and its micro-batch size.
    fn new(seed: u64, frameworks: &[&str], models: &[&str]) -> Job {
        let mut job = Job { random: Rng::with_seed(seed), settings: vec![] };
        job.pick(Key::Framework, frameworks);
        job.pick(Key::Model, models);
        job.pick(Key::Gpu, &["h100", "b200"]);
        job.pick(Key::Seq, &[1024, 4096]);
        job.pick(Key::MicroBatch, &[1, 2]);
        job
    }

    fn set(&mut self, key: Key, value: impl Into<Value>) {
        self.settings.push((key, value.into()));
    }

    fn pick<T: Copy + Into<Value>>(&mut self, key: Key, values: &[T]) -> T {
        let value = *self.random.choice(values).unwrap();
        self.set(key, value);
        value
    }

    /// Turns a switch on, or leaves it out.
    fn maybe(&mut self, key: Key) -> bool {
        let is_on = self.random.bool();
        self.settings.extend(is_on.then_some((key, true.into())));
        is_on
    }

    fn get(&self, key: Key) -> String {
        let (_, value) = self.settings.iter().find(|(held, _)| *held == key).unwrap();
        value.to_string().replace(['"', '[', ']'], "")
    }

    /// Sets the GPU count and the global batch for this grid, and gives the batch.
    fn spread(&mut self, dp: u32, gpus_each: u32, microbatches: u32) -> u32 {
        let batch = dp * microbatches * self.get(Key::MicroBatch).parse::<u32>().unwrap();
        self.set(Key::Gpus, dp * gpus_each);
        self.set(Key::GlobalBatch, batch);
        batch
    }

    fn flags(&self, keys: impl IntoIterator<Item = Key>) -> String {
        keys.into_iter().map(|key| format!("{}={} ", key.flag(), self.get(key))).collect()
    }

    fn scenario(&self) -> String {
        let line = |(key, value): &(Key, Value)| match key.table() {
            Table::Top => format!("{} = {value}\n", key.scenario_name()),
            table => format!("{}.{} = {value}\n", table.name(), key.scenario_name()),
        };
        self.settings.iter().map(line).collect()
    }

    /// Compares the flags, the scenario and `native`. That may name `files`, and gets the flags for `outside`.
    fn assert_one_answer(&self, native: &str, files: &[(&str, &str)], outside: &[Key]) {
        let scenario = self.scenario();
        let files = folder(&[files, &[("job.toml", &scenario)]].concat());
        let answer = |words: &str| {
            let report = json_in(&files, &format!("simulate {words}"));
            assert!(report["memory"]["peak_bytes"].is_number(), "{words}: {}", report["findings"]);
            ["valid", "fits", "step_time_ms", "memory", "ranks"].map(|field| report[field].clone())
        };
        let flags = self.flags(self.settings.iter().map(|(key, _)| *key));
        let outside =
            self.flags([Key::Framework, Key::Model, Key::Gpu, Key::Gpus].iter().chain(outside).copied());
        let expected = answer(&flags);
        assert_eq!(answer("job.toml"), expected, "{scenario}");
        assert_eq!(answer(&format!("{outside} {native}")), expected, "{flags}\n{native}");
    }
}

#[test]
fn megatrons_arguments_agree() {
    for seed in SEEDS {
        let models = ["llama3-8b", "gpt3-6.7b", "mixtral-8x7b"];
        let mut job = Job::new(seed, &["megatron", "megatron@0.16"], &models);
        let (tp, pp) = (job.pick(Key::Tp, &[1, 2, 4]), job.pick(Key::Pp, &[1, 1, 2, 4]));
        let cp = job.pick(Key::Cp, &[1, 2]);
        let batch = job.spread(4, tp * pp * cp, 8);
        let mut words = vec![format!(
            "-- --tensor-model-parallel-size {tp} --pipeline-model-parallel-size {pp} --context-parallel-size {cp} \
             --micro-batch-size {} --global-batch-size {batch} --seq-length {}",
            job.get(Key::MicroBatch),
            job.get(Key::Seq)
        )];
        let chunks = if pp > 1 && job.random.bool() { job.pick(Key::Chunks, &[2]) } else { 1 };
        words.extend((chunks > 1).then(|| format!("--num-virtual-stages-per-pipeline-rank {chunks}")));
        let has_experts = job.get(Key::Model).contains("mixtral");
        if has_experts {
            words.push(format!("--expert-model-parallel-size {}", job.pick(Key::Ep, &[1, 2, 4])));
        }
        let dtype = job.pick(Key::Dtype, &["fp32", "fp16", "bf16", "fp8"]);
        words.extend(["fp16", "bf16"].contains(&dtype).then(|| format!("--{dtype}")));
        words.extend((dtype == "fp8").then(|| "--bf16 --fp8-format hybrid".into()));
        let full = "--recompute-granularity full --recompute-method";
        match job.pick(Key::Recompute, &["none", "selective", "full", "full"]) {
            "selective" => words.push("--recompute-activations".into()),
            "full" if job.random.bool() => {
                let layers = job.pick(Key::RecomputeInterval, &[1, 3, 4]);
                words.push(format!("{full} uniform --recompute-num-layers {layers}"));
            }
            "full" => {
                let stages = pp * chunks;
                job.set(Key::RecomputeRatio, vec![0.5; stages as usize]);
                words.push(format!("{full} block --recompute-num-layers {}", 16 / stages));
            }
            _ => {}
        }
        let stage = job.pick(Key::ZeroStage, if pp == 1 { &[0, 1, 2, 3] } else { &[0, 1] });
        let fsdp = "--use-megatron-fsdp --ckpt-format fsdp_dtensor --data-parallel-sharding-strategy";
        match stage {
            0 => {}
            1 if job.maybe(Key::OffloadOptimizer) => words.push(format!(
                "--use-distributed-optimizer --use-precision-aware-optimizer --optimizer-cpu-offload \
                 --optimizer-offload-fraction {}",
                job.pick(Key::OffloadFraction, &[0.25, 1.0])
            )),
            1 => words.push("--use-distributed-optimizer".into()),
            2 => words.push(format!("{fsdp} optim_grads")),
            _ => words.push(format!("{fsdp} optim_grads_params")),
        }
        let switches = [
            (Key::SequenceParallel, "--sequence-parallel"),
            (Key::OverlapDp, "--overlap-grad-reduce"),
            (Key::CompiledLoss, "--cross-entropy-loss-fusion"),
            (Key::Fp8Params, "--fp8-param-gather"),
        ];
        for (key, flag) in switches {
            let is_needed = key == Key::SequenceParallel && has_experts;
            if is_needed {
                job.set(key, true);
            }
            let is_allowed = key != Key::Fp8Params || (dtype == "fp8" && stage > 0);
            words.extend((is_needed || (is_allowed && job.maybe(key))).then(|| flag.into()));
        }
        job.assert_one_answer(&words.join(" "), &[], &[]);
    }
}

#[test]
fn deepspeeds_configuration_agrees() {
    for seed in SEEDS {
        let mut job = Job::new(seed, &["deepspeed"], &["llama2-7b", "gpt2-xl"]);
        let pp = job.pick(Key::Pp, &[1, 1, 4]);
        let batch = job.spread(4, pp, 8);
        let dtype = job.pick(Key::Dtype, &["fp32", "fp16", "bf16"]);
        let stage = job.pick(Key::ZeroStage, &[0, 1]);
        let offloads = stage > 0 && job.maybe(Key::OffloadOptimizer);
        let mut interval = 0;
        if job.pick(Key::Recompute, &["none", "full"]) == "full" {
            interval = job.pick(Key::RecomputeInterval, &[1, 2]);
        }
        let config = json!({
            "train_batch_size": batch,
            "train_micro_batch_size_per_gpu": job.get(Key::MicroBatch).parse::<u32>().unwrap(),
            "fp16": {"enabled": dtype == "fp16"},
            "bf16": {"enabled": dtype == "bf16"},
            "zero_optimization": {"stage": stage, "offload_optimizer": {"device": if offloads { "cpu" } else { "none" }}},
            "pipeline": {"activation_checkpoint_interval": interval},
        });
        job.assert_one_answer("ds.json", &[("ds.json", &config.to_string())], &[Key::Pp, Key::Seq]);
    }
}

#[test]
fn the_trainers_arguments_agree() {
    for seed in SEEDS {
        let mut job = Job::new(seed, &["accelerate"], &["llama2-7b", "qwen2.5-1.5b"]);
        job.set(Key::Pp, 1);
        job.spread(8, 1, 4);
        let mut words = vec![format!(
            "torchrun --nproc_per_node 8 train.py --per_device_train_batch_size {} --gradient_accumulation_steps 4 \
             --model_max_length {}",
            job.get(Key::MicroBatch),
            job.get(Key::Seq)
        )];
        let dtype = job.pick(Key::Dtype, &["fp32", "fp16", "bf16"]);
        words.extend((dtype != "fp32").then(|| format!("--{dtype}")));
        words.extend(job.maybe(Key::Tf32).then(|| "--tf32 True".into()));
        let recomputes = job.pick(Key::Recompute, &["none", "full"]) == "full";
        words.extend(recomputes.then(|| "--activation_checkpointing".into()));
        let stage = job.pick(Key::ZeroStage, &[0, 2, 3]);
        if job.pick(Key::GradientStorage, &["buckets", "tensors"]) == "buckets" {
            words.push("--deepspeed ds.json".into());
        } else {
            words.push(format!("--fsdp {}", ["no_shard", "", "shard_grad_op", "full_shard"][stage]));
        }
        let rank = job.pick(Key::LoraRank, &[0, 16]);
        words.extend((rank > 0).then(|| format!("--use_peft --lora_r {rank}")));
        let config = json!({
            "train_micro_batch_size_per_gpu": "auto",
            "gradient_accumulation_steps": "auto",
            "fp16": {"enabled": "auto"},
            "bf16": {"enabled": "auto"},
            "zero_optimization": {"stage": stage},
        });
        job.assert_one_answer(
            "train.sh",
            &[("train.sh", &words.join(" ")), ("ds.json", &config.to_string())],
            &[],
        );
    }
}

#[test]
fn torchtitans_configuration_agrees() {
    for seed in SEEDS {
        let mut job = Job::new(seed, &["torchtitan@0.2.2"], &["llama3-8b"]);
        let (tp, pp) = (job.pick(Key::Tp, &[1, 2]), job.pick(Key::Pp, &[1, 2, 4]));
        let microbatches = if pp > 1 { 8 } else { 1 };
        let batch = job.spread(4, tp * pp, microbatches);
        let (is_sharded, mode) =
            (job.random.bool() || tp * pp > 1, job.pick(Key::Recompute, &["none", "selective", "full"]));
        job.set(Key::ZeroStage, [0, if pp > 1 { 1 + seed % 2 } else { 3 }][usize::from(is_sharded)]);
        let (replicas, shards) = if is_sharded { (1, 4) } else { (4, 1) };
        let config = format!(
            "[model]\nname = 'llama3'\nflavor = '8B'\n\
             [training]\nseq_len = {}\nlocal_batch_size = {}\n\
             [parallelism]\ndata_parallel_replicate_degree = {replicas}\ndata_parallel_shard_degree = {shards}\n\
             tensor_parallel_degree = {tp}\npipeline_parallel_degree = {pp}\npipeline_parallel_microbatch_size = {}\n\
             [activation_checkpoint]\nmode = '{mode}'\nselective_ac_option = 'op'\n[compile]\nenable = {}\n",
            job.get(Key::Seq),
            batch / 4,
            job.get(Key::MicroBatch),
            job.maybe(Key::FusedKernels),
        );
        job.assert_one_answer("titan.toml", &[("titan.toml", &config)], &[]);
    }
}
