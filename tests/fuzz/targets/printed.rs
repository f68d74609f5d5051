//! The arguments that Merak prints into a log are judged or refused.
#![no_main]

use pipeplan_frameworks::{Inputs, apply_rules, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let log = tempfile::NamedTempFile::with_suffix(".txt").unwrap();
    std::fs::write(&log, bytes).unwrap();
    if let Ok(docs) = read(&Inputs::default().file(log.path())) {
        _ = apply_rules(&docs);
    }
});
