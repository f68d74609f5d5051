//! Sizes in words.

use pipeplan_core::Bytes;
use pipeplan_diagnostics::words::list;

/// Bytes as GiB.
pub fn in_gib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

/// `12.5 GiB`.
pub fn gib(bytes: Bytes) -> String {
    let amount = in_gib(bytes.0);
    format!("{amount:.*} GiB", if amount < 1.0 { 2 } else { 1 })
}

/// `optimizer 75.3, gradients 25.1 and weights 12.6 GiB`: largest first, and none that rounds to 0.
pub fn parts(parts: &[(&str, Bytes)]) -> String {
    let mut parts: Vec<_> = parts.iter().map(|&(name, bytes)| (name, in_gib(bytes.0))).collect();
    parts.sort_by(|one, other| other.1.total_cmp(&one.1));
    let shown = parts.iter().enumerate().filter(|(place, (_, amount))| *place == 0 || *amount >= 0.05);
    list(shown.map(|(_, (name, amount))| format!("{name} {amount:.1}")), "and") + " GiB"
}
