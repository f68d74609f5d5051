//! Applies the tables of requirements, and gives them the arguments and the figures that they name.

use pipeplan_diagnostics::{Missing, Role, Value};
use pipeplan_job::{Job, Key, Lookup, Origin, Preset, Setting, Version};

use super::args::Args;
use super::flags::*;
use super::layout::hybrid_segments;
use super::options::{self, Opt};
use crate::requirements::{Requirements, Settings};
use crate::{Documents, Review};

static TRAINING: Requirements = Requirements::new(include_str!("training.tsv"));
static CORE: Requirements = Requirements::new(include_str!("core.tsv"));

struct Arguments<'a> {
    args: &'a Args,
    /// Why the model's flags that are left out are not known, if the model comes from elsewhere.
    model_elsewhere: Option<Missing>,
    /// The names of the tables that are no flags.
    figures: [(&'static str, Lookup<Value>); 8],
}

/// `shards` is the most that any weights are cut into beyond tp.
pub(super) fn check(review: &mut Review<'_>, args: &Args, shards: Lookup<Value>, expert_dp: Lookup<Value>) {
    let job = &review.job;
    let derived = |name: &str, value: Option<Value>| match value {
        Some(value) => Lookup::Found(Setting::derived(name, value)),
        None => Lookup::Absent(Origin::derived(name)),
    };
    let pattern = args.either::<String>(HYBRID_PATTERN, HYBRID_OVERRIDE).optional().ok().flatten();
    let segments =
        pattern.map(|pattern| pattern.with(Value::from(hybrid_segments(&pattern.value).len() as u64)));
    // A program of the user's own may only evaluate or generate.
    let trains = args.has(SKIP_TRAIN) == Ok(false) && (args.program.is_none() || args.is_written(LR));
    let figures = [
        ("shards", shards),
        ("expert-dp", expert_dp),
        ("segments", segments.map_or(derived("segments", None), Lookup::Found)),
        ("trains", derived("training", Some(trains.into()))),
        ("own-loader", derived("a data loader of its own", Some(has_own_loader(review.docs).into()))),
        ("fork", derived("Megatron-DeepSpeed", Some(args.fork.into()))),
        ("dense-layers", derived("a dense layer", Some(super::experts::has_dense_layers(job).into()))),
        ("gpu-generation", derived("the GPU's generation", generation(job))),
    ];
    let has_preset = [Key::Model, Key::ModelConfig].iter().any(|&key| review.docs.stated(key).is_some());
    let is_elsewhere =
        args.is_written(CHECKPOINT_ARGS) || ((has_preset || args.is_translated) && !args.is_written(HIDDEN));
    let model_elsewhere = is_elsewhere.then(|| Missing::new("the model's own flags", "those flags"));
    let tables: &[&Requirements] = if args.is_translated { &[&CORE] } else { &[&TRAINING, &CORE] };
    review.require(tables, Version(0, args.release, 0), &Arguments { args, model_elsewhere, figures });
}

/// Whether the program is none of those that are known to build Megatron's blended data sets.
fn has_own_loader(docs: &Documents) -> bool {
    let program = docs.entry(Role::Launcher, "program").map(|program| program.value.to_string());
    let blending = ["gpt", "bert", "t5", "mamba", "hybrid"].map(|model| format!("pretrain_{model}.py"));
    program.is_some_and(|path| !blending.iter().any(|name| path.ends_with(name)))
}

fn generation(job: &Job) -> Option<Value> {
    let of = |name: &String| Preset::gpu(name).ok()?.get::<Value>(Key::GpuGeneration);
    // GPUs of several generations have none in common.
    let preset =
        || job.gpu.get()?.iter().map(of).reduce(|one, other| one.filter(|it| Some(it) == other.as_ref()))?;
    job.gpu_generation.get().map(Value::from).or_else(preset)
}

impl Settings for Arguments<'_> {
    fn get(&self, name: &str) -> Lookup<Value> {
        if let Some((_, figure)) = self.figures.iter().find(|(figure, _)| *figure == name) {
            return figure.clone();
        }
        let Some(newest) = options::rows(name).first() else { return Lookup::Absent(Origin::derived(name)) };
        match (self.args.as_given(name), &self.model_elsewhere) {
            (Lookup::Found(found), _) => Lookup::Found(Setting {
                value: newest.expanded(&found.value).unwrap_or(found.value),
                ..found
            }),
            (Lookup::Absent(_), Some(missing)) if newest.decides == "model" => {
                Lookup::Unknown(missing.clone())
            }
            (Lookup::Absent(origin), _) => match options::find(name, self.args.release, self.args.fork)
                .and_then(|option| option.default())
            {
                Some(value) => Lookup::Found(Setting { value, origin }),
                None => Lookup::Absent(origin),
            },
            (unknown, _) => unknown,
        }
    }

    fn is_off(&self, name: &str) -> bool {
        let rows = options::rows(name);
        let is_off_by_default = !rows.is_empty() && rows.iter().all(Opt::is_off_by_default);
        is_off_by_default
            && (self.model_elsewhere.is_none() || rows[0].decides != "model")
            && self.args.is_absent(name)
    }

    fn changes_result(&self, name: &str) -> bool {
        options::rows(name).first().is_some_and(|option| !option.decides.is_empty())
    }

    fn is_essential(&self, name: &str) -> bool {
        ["--train-iters", "--train-samples", "--lr", "--data-path", "--tokenizer-type"].contains(&name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_name_only_rules_and_settings_that_exist() {
        let figures = "shards expert-dp segments trains own-loader fork dense-layers gpu-generation layer-wise ordered-kernels";
        for (rules, names) in [&TRAINING, &CORE].map(Requirements::rules_and_names) {
            for rule in rules {
                assert!(
                    include_str!("rules.toml").contains(&format!("[{rule}]\n")),
                    "{rule} is not explained"
                );
            }
            for name in names {
                let is_known = match name.split_at(1) {
                    ("@", key) => Key::named(key).is_some(),
                    ("$", _) => true,
                    _ => !options::rows(name).is_empty() || figures.split(' ').any(|figure| figure == name),
                };
                assert!(is_known, "nothing gives {name}");
            }
        }
    }
}
