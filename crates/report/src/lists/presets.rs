//! `models` and `gpus`: the presets.

use pipeplan_cost::{Cluster, Model};
use pipeplan_diagnostics::Refusal;
use pipeplan_evaluate::in_gib;
use pipeplan_job::{FORMAT, Key, Preset};
use serde::Serialize;
use serde_json::{Map, json};

use crate::table::Table;
use crate::{Export, Report, View};

/// The presets that `--model` takes.
#[derive(Clone, Debug, Serialize)]
pub struct ModelList {
    format: u32,
    models: Vec<Entry>,
}

/// The presets that `--gpu` takes.
#[derive(Clone, Debug, Serialize)]
pub struct GpuList {
    format: u32,
    gpus: Vec<Entry>,
}

/// A preset's name, figures and scenario keys, and its row of the table.
#[derive(Clone, Debug, Serialize)]
struct Entry {
    #[serde(flatten)]
    fields: Map<String, serde_json::Value>,
    #[serde(skip)]
    row: Vec<(&'static str, String)>,
}

impl Entry {
    /// `shown` are the table's columns of figures and then of settings.
    fn new(
        preset: &Preset,
        figures: &[(&str, u64)],
        shown: Vec<(&'static str, String)>,
        keys: &[(&'static str, Key)],
    ) -> Self {
        let texts =
            [("name", &preset.name), ("about", &preset.about)].map(|(name, text)| (name, json!(text)));
        let figures = figures.iter().map(|&(name, figure)| (name, json!(figure)));
        let settings = preset.settings.iter().map(|(key, value)| (key.name(), json!(value)));
        let assumed: Vec<_> = preset.assumed.iter().map(|key| key.name()).collect();
        let assumed = (!assumed.is_empty()).then(|| ("assumed", json!(assumed)));
        let fields = texts
            .into_iter()
            .chain(figures)
            .chain(settings)
            .chain(assumed)
            .map(|(name, value)| (name.to_owned(), value));
        let keys = keys.iter().map(|&(header, key)| (header, preset.get(key).unwrap_or_default()));
        let row = [("name", preset.name.clone())]
            .into_iter()
            .chain(shown)
            .chain(keys)
            .chain([("about", preset.about.clone())]);
        Self { fields: fields.collect(), row: row.collect() }
    }
}

/// Lists every model preset with its shape and its parameter count.
pub fn models() -> Result<ModelList, Refusal> {
    let keys = [
        ("layers", Key::Layers),
        ("hidden", Key::Hidden),
        ("heads", Key::Heads),
        ("experts", Key::Experts),
        ("vocab", Key::Vocab),
        ("seq", Key::Seq),
    ];
    let entry = |preset: &Preset| {
        let model = Model::preset(&preset.name)?;
        let (all, active) = (model.parameters(), model.active_parameters());
        let billions = |count: u64| format!("{:.2}", count as f64 / 1e9);
        let shown = vec![
            ("params (B)", billions(all)),
            ("active (B)", if active < all { billions(active) } else { String::new() }),
        ];
        Ok(Entry::new(preset, &[("parameters", all), ("active_parameters", active)], shown, &keys))
    };
    Ok(ModelList {
        format: FORMAT,
        models: Preset::models().iter().map(entry).collect::<Result<_, Refusal>>()?,
    })
}

/// Lists every GPU preset with its data sheet.
pub fn gpus() -> Result<GpuList, Refusal> {
    let keys = [
        ("memory (GiB)", Key::GpuMemoryGib),
        ("TFLOP/s", Key::GpuTflops),
        ("in fp8", Key::GpuFp8Tflops),
        ("memory (GB/s)", Key::GpuMemoryGbs),
        ("link (GB/s)", Key::LinkGbs),
        ("network (Gb/s)", Key::NetworkGbps),
        ("node", Key::GpusPerNode),
    ];
    let entry = |preset: &Preset| {
        let usable = Cluster::preset(&preset.name)?.gpu.usable_bytes().0;
        let shown = vec![("usable (GiB)", format!("{:.1}", in_gib(usable)))];
        let mut entry = Entry::new(preset, &[("usable_bytes", usable)], shown, &keys);
        let assumed = keys.iter().filter(|(_, key)| preset.assumed.contains(key));
        let assumed: Vec<_> = assumed.map(|(header, _)| header.trim_end_matches(" (Gb/s)")).collect();
        entry.row.push(("assumed", assumed.join(", ")));
        Ok(entry)
    };
    Ok(GpuList { format: FORMAT, gpus: Preset::gpus().iter().map(entry).collect::<Result<_, Refusal>>()? })
}

fn table(entries: &[Entry]) -> Table {
    let mut table =
        Table::new(entries.iter().take(1).flat_map(|entry| &entry.row).map(|(header, _)| *header));
    entries.iter().for_each(|entry| table.row(entry.row.iter().map(|(_, cell)| cell)));
    table
}

fn export(entries: &[Entry], export: Export) -> Result<Option<Vec<u8>>, Refusal> {
    match export {
        Export::Markdown => Ok(Some(table(entries).markdown().into_bytes())),
        Export::Csv => table(entries).csv().map(Some),
        _ => Err(export.refuse("a list of presets")),
    }
}

impl Report for ModelList {
    fn full_text(&self) -> String {
        table(&self.models).text()
            + "\n--model also takes the path of a Hugging Face config.json. Flags such as --seq override a preset.\n"
    }

    fn export(&self, format: Export, _: &View) -> Result<Option<Vec<u8>>, Refusal> {
        export(&self.models, format)
    }
}

impl Report for GpuList {
    fn full_text(&self) -> String {
        table(&self.gpus).text()
            + "\nLinks and networks are for one GPU, one way. Flags such as --network-gbps, or a scenario's [cluster] table,\noverride a preset.\n"
    }

    fn export(&self, format: Export, _: &View) -> Result<Option<Vec<u8>>, Refusal> {
        export(&self.gpus, format)
    }
}
