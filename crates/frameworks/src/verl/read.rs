//! Hydra's part in a verl job: the file that a program composes, and the overrides.

use std::path::{Path, PathBuf};

use pipeplan_diagnostics::{Document, Entry, Missing, Refusal, Role};
use pipeplan_syntax::compose::{self, Variables};
use pipeplan_syntax::{MAX_FILE_BYTES, Text, load};

use crate::documents::CONFIG;
use crate::read::reading::Reading;

/// The configurations that come with verl, whose defaults the tables hold.
const PACKAGED: [&str; 10] = [
    "ppo_trainer",
    "ppo_megatron_trainer",
    "sft_trainer",
    "sft_trainer_engine",
    "fully_async_ppo_trainer",
    "fully_async_ppo_megatron_trainer",
    "one_step_off_ppo_trainer",
    "one_step_off_ppo_megatron_trainer",
    "_generated_ppo_trainer",
    "_generated_ppo_megatron_trainer",
];

/// What the name of such a configuration says beyond those defaults.
fn packaged(name: &Entry) -> Option<Vec<Entry>> {
    let text = name.value.to_string();
    let text = text.trim_start_matches('/').trim_end_matches(".yaml");
    let implied = [
        ("megatron", "model_engine", "megatron".into()),
        ("async", "actor_rollout_ref.hybrid_engine", false.into()),
    ];
    let entries = implied.into_iter().filter(|(word, ..)| text.contains(word));
    PACKAGED
        .contains(&text)
        .then(|| entries.map(|(_, key, value)| Entry { key: key.into(), value, ..name.clone() }).collect())
}

pub(super) fn read(reading: &mut Reading<'_>, texts: &[Text]) -> Result<(), Refusal> {
    reading.add_overrides();
    let text = match texts.first() {
        Some(text) => text.clone(),
        None => match primary(reading)? {
            Some(text) => text,
            None => return Ok(()),
        },
    };
    let document = compose::inherit(reading.files, &text, CONFIG, &|document, path| {
        reading.fill_variables(document, Variables::OmegaConf);
        Ok(compose::hydra_defaults(document, path, reading.files, &packaged))
    })?;
    reading.docs.add(document);
    Ok(())
}

/// The file that the command or else the program names, unless it comes with verl or is not here.
fn primary(reading: &mut Reading<'_>) -> Result<Option<Text>, Refusal> {
    let program = program_file(reading);
    let code = program.as_ref().and_then(|path| load(reading.files, path, MAX_FILE_BYTES).ok());
    let named = |flags: [&str; 2], argument: &str| {
        let given = flags.iter().find_map(|flag| reading.docs.entry(Role::Args, flag));
        let first_word = given
            .and_then(|entry| Some(Entry { value: entry.value.items().first()?.clone(), ..entry.clone() }));
        first_word.or_else(|| Some(Entry::new(argument, decorated(code.as_ref()?.source.text(), argument)?)))
    };
    let Some(name) = named(["--config-name", "-cn"], "config_name") else { return Ok(None) };
    let folder = named(["--config-path", "-cp"], "config_path").map(|folder| match folder.value.missing() {
        // Only the end of a path such as `$PWD/config` is known.
        Some(missing) => missing
            .written
            .iter()
            .flat_map(|text| text.rsplit(['$', '}', ')']).next()?.split_once('/'))
            .map(|(_, rest)| rest)
            .collect(),
        None => match folder.value.to_string().strip_prefix("pkg://") {
            Some(package) => package.replace('.', "/"),
            None => folder.value.to_string(),
        },
    });
    let file = Path::new(&folder.unwrap_or_default())
        .join(format!("{}.yaml", name.value.to_string().trim_end_matches(".yaml")));
    let mut beside = program.iter().map(|program| program.with_file_name("").join(&file));
    let found = beside.find(|path| reading.files.is_file(path)).or_else(|| in_project(reading, &file));
    let is_stock = found.as_ref().is_none_or(|path| path.to_string_lossy().contains("verl/trainer/config"));
    reading.docs.add(match (packaged(&name).filter(|_| is_stock), found, name.value.missing()) {
        (Some(entries), ..) => Document::new(CONFIG, entries),
        (None, Some(path), _) => return load(reading.files, &path, MAX_FILE_BYTES).map(Some),
        (None, None, Some(missing)) => Document::unread(CONFIG, missing.clone()),
        (None, None, None) => Document::unread(
            CONFIG,
            Missing::new(format!("`{}`, which is not here", file.display()), "that file as an argument"),
        ),
    });
    Ok(None)
}

/// The text that `@hydra.main` is given for an argument.
fn decorated<'c>(code: &'c str, argument: &str) -> Option<&'c str> {
    let (call, _) = code.split_once("@hydra.main(")?.1.split_once(')')?;
    let value = call.split_once(argument)?.1.trim_start_matches([' ', '=']);
    value.strip_prefix(['"', '\''])?.split(['"', '\'']).next()
}

fn program_file(reading: &Reading<'_>) -> Option<PathBuf> {
    let program = reading.program_name();
    let module = program.strip_suffix(".py").map_or_else(|| program.replace('.', "/"), str::to_owned);
    in_project(reading, Path::new(&format!("{module}.py")))
}

/// A project may be a folder of another one, as verl's recipes are of verl, so a path's first folders may be missing.
fn in_project(reading: &Reading<'_>, path: &Path) -> Option<PathBuf> {
    let parts: Vec<_> = path.iter().collect();
    (0..parts.len().max(2) - 1).find_map(|start| {
        reading.in_project(PathBuf::from_iter(parts.get(start..)?)).filter(|path| reading.files.is_file(path))
    })
}
