//! A cell that parses prints as text that parses to the same cell, and any rows of cells are judged or refused.
#![no_main]

use pipeplan_core::Cell;
use pipeplan_frameworks::{Inputs, apply_rules, read};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for cell in text.split([',', '\n']).filter_map(|cell| cell.parse::<Cell>().ok()) {
        assert_eq!(cell.to_string().parse::<Cell>().ok(), Some(cell));
    }
    if let Ok(docs) = read(&Inputs::default().schedule("fuzz", text.lines().map(|row| row.split(',')))) {
        _ = apply_rules(&docs);
    }
});
