//! The executor against PyTorch's own generator and simulator, which `benches/pytorch.py` times.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pipeplan_core::Shape;
use serde_json::Value;

use crate::executor::{self, generate};
use crate::suite::{Suite, Target};

pub(crate) fn bench(suite: &mut Suite) {
    let shape = Shape::new(16, 256);
    let Some(ours) = executor::time(suite, "pytorch", "interleaved", shape) else { return };
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let venv = std::env::var_os("PIPEPLAN_TORCH_VENV").map_or(root.join("target/torch-venv"), PathBuf::from);
    if !venv.exists() {
        return eprintln!("PyTorch is left out: run tests/pytorch/run once, or set PIPEPLAN_TORCH_VENV\n");
    }
    let mut script = Command::new(venv.join("bin/python"));
    script.arg(root.join("benches/pytorch.py")).stderr(Stdio::inherit());
    script.args([format!("--pp={}", shape.ranks), format!("--microbatches={}", shape.microbatches)]);
    let theirs: Value = serde_json::from_slice(&script.output().unwrap().stdout).unwrap();
    assert_eq!(theirs["actions"], generate("interleaved", shape).action_count());
    let release = theirs["release"].as_str().unwrap();
    let what = format!("PyTorch {release}'s generator and simulator, `interleaved`, pp 16 x 256");
    suite.ratio(&what, theirs["seconds"].as_f64(), Some(ours), "x pipeplan's time", Target::AtLeast(1000.0));
}
