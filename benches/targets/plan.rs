//! Whole plans, against the process that simulates one very long step.

use crate::process::{run, yardstick};
use crate::suite::{Suite, Target};

/// Name, what it is, flags, GPUs and global batch.
const PLANS: [(&str, &str, &str, u32, u32); 3] = [
    ("llama", "Llama 3 70B on H100s", "--model llama3-70b --gpu h100 --seq 8192", 256, 1024),
    ("gpt3", "GPT-3 175B on A100s", "--model gpt3-175b --gpu a100-80gb --seq 2048", 512, 1536),
    ("deepseek", "DeepSeek-V3 on H100s", "--model deepseek-v3 --gpu h100 --seq 4096", 2048, 15360),
];

pub(crate) fn bench(suite: &mut Suite) {
    let unit = suite.time("plan", "yardstick", yardstick);
    let line = "plan --model qwen3-30b-a3b --gpu h100 --seq 4096 --gpus 64 --global-batch 512";
    let experts = suite.time("plan", "qwen3", || run(line, None));
    suite.ratio(
        "`plan`, Qwen3 30B-A3B on H100s, 64 GPUs",
        experts,
        unit,
        "x `simulate`",
        Target::AtMost(30.0),
    );
    for (name, what, flags, gpus, batch) in PLANS {
        // Ten times the GPUs take ten times the batch.
        for scale in if name == "deepseek" { &[1][..] } else { &[1, 10] } {
            let (gpus, batch, mut peak_bytes) = (gpus * scale, batch * scale, None);
            let line = format!("plan --framework megatron {flags} --gpus {gpus} --global-batch {batch}");
            let time = suite.time("plan", &format!("{name}-{gpus}"), || {
                peak_bytes = peak_bytes.max(Some(run(&line, None).peak_bytes));
            });
            let target = if *scale == 1 && name != "deepseek" { Target::AtMost(100.0) } else { Target::None };
            suite.ratio(&format!("`plan`, {what}, {gpus} GPUs"), time, unit, "x `simulate`", target);
            let mib = peak_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
            suite.figure("Its peak resident memory", time, mib, " MiB", Target::AtMost(1024.0));
        }
    }
}
