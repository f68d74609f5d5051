//! The lines that any PyTorch job can have: the GPU's name, and running out of memory.

use pipeplan_job::{Key, Preset};

use super::format::{GIB, Line, LogFormat, MIB, Notes, leading};
use super::run::PeakKind;

/// The name under which the message of running out is noted. Its value is the GPU's capacity in bytes, or 0.
pub(crate) const OUT_OF_MEMORY: &str = "out of memory";

pub(crate) static FORMAT: LogFormat = LogFormat {
    lines: &[
        ("out of memory. Tried to allocate", out_of_memory),
        // `nvidia-smi -L`
        ("GPU 0: ", |line, notes| note_gpu(line, notes, " (")),
        (" capacity: ", |line, notes| note_gpu(line, notes, " with ")),
    ],
    ..LogFormat::PLAIN
};

/// The words of a device's name that no preset has.
const NOT_IN_PRESETS: [&str; 9] =
    ["nvidia", "tesla", "geforce", "amd", "instinct", "oam", "sxm", "hbm", "graphics"];

fn note_gpu(line: &Line<'_>, notes: &mut Notes, end: &str) {
    let name = line.rest.split(end).next().unwrap_or_default().to_lowercase();
    let words =
        name.split([' ', '-']).filter(|word| !NOT_IN_PRESETS.iter().any(|other| word.starts_with(other)));
    if let Ok(preset) = Preset::gpu(&words.collect::<String>()) {
        notes.note(line, Key::Gpu.name(), &preset.name);
    }
}

fn out_of_memory(line: &Line<'_>, notes: &mut Notes) {
    let following = |label| size(line.rest.split_once(label)?.1);
    let preceding = |label| {
        let before = line.rest.split_once(label)?.0;
        size(before.rsplit_once(';')?.1)
    };
    // PyTorch 2.1 misspelt "capacity", and earlier releases put the words after the figure.
    let capacity =
        following("total capacity of").or(following("total capacty of")).or(preceding("total capacity;"));
    let allocated = following("Of the allocated memory").or(preceding("already allocated"));
    notes.memory(allocated.zip(size(line.rest)).map(|(held, asked)| held + asked), PeakKind::AtFailure);
    notes.note(line, OUT_OF_MEMORY, capacity.unwrap_or_default() as u64);
}

/// The bytes of `2.50 GiB`.
fn size(text: &str) -> Option<f64> {
    let unit = text.split_whitespace().nth(1)?;
    let units = [("GiB", GIB), ("MiB", MIB), ("KiB", 1024.0), ("bytes", 1.0)];
    Some(leading::<f64>(text)? * units.iter().find(|(name, _)| unit.starts_with(name))?.1)
}
