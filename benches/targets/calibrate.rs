//! A calibration on ten runs of a large model.

use crate::process;
use crate::suite::{Suite, Target};

/// GPUs, tp, pp, the sequence length, and a made-up step time in ms.
const RUNS: [[u32; 5]; 10] = [
    [256, 4, 8, 8192, 46_000],
    [256, 8, 4, 8192, 47_000],
    [256, 8, 8, 8192, 50_000],
    [128, 4, 8, 8192, 87_000],
    [128, 8, 4, 4096, 45_000],
    [512, 4, 8, 8192, 25_000],
    [512, 8, 8, 4096, 13_500],
    [256, 4, 16, 4096, 24_500],
    [64, 8, 4, 8192, 181_000],
    [1024, 4, 8, 8192, 14_500],
];

pub(crate) fn bench(suite: &mut Suite) {
    let (folder, mut line) = (tempfile::tempdir().unwrap(), "calibrate".to_owned());
    for (index, [gpus, tp, pp, seq, ms]) in RUNS.into_iter().enumerate() {
        let scenario = format!(
            "model = {{ preset = 'llama3-70b', seq = {seq} }}\ncluster.gpu = 'h100'\nmeasured.step_time_ms = {ms}\n\
             layout = {{ gpus = {gpus}, tp = {tp}, pp = {pp}, micro_batch = 1, global_batch = 1024 }}\ntraining.zero_stage = 1\n"
        );
        let path = folder.path().join(format!("{index}.toml"));
        std::fs::write(&path, scenario).unwrap();
        line += &format!(" {}", path.display());
    }
    let time = suite.time("calibrate", "ten", || process::run(&line, None));
    suite.figure("`calibrate` on ten runs of `llama3-70b`", time, time, " s", Target::AtMost(1.0));
}
