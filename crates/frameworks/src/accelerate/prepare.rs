//! `prepare()` with DeepSpeed: the last `"auto"` values are filled in, and DeepSpeed's own rules apply to the result.

use pipeplan_diagnostics::{Missing, Role, Rule, Severity, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Edit, Finding, Key, Known, Provenance, Setting, Version};

use super::command::{recipe, trainers_file};
use super::options::{Options, or_unknown};
use super::plugin;
use super::trainer::{self, Trainer};
use crate::Review;
use crate::deepspeed::Host;
use crate::deepspeed::about::{DEEPSPEED_JSON, WHOLE_SIZES};
use crate::deepspeed::batch::{self, Triple};
use crate::deepspeed::config::{ACCUM, AUTO, Config, GLOBAL, MICRO, is_auto, json};
use crate::deepspeed::file::{self, Opener};
use crate::deepspeed::initialize::initialize;
use crate::deepspeed::layout::dp_for_auto;
use crate::deepspeed::sections::INT_FRACTION;
use crate::rules::keys::{among, names, removal, underline};

static MICRO_BATCH_MISSING: Rule = Rule::new("micro-batch-missing");
static ACCUM_FORCED: Rule = Rule::new("accum-forced-1");
static MICRO_VS_LOADER: Rule = Rule::new("micro-vs-loader");
static AUTO_UNFILLABLE: Rule = Rule::new("auto-unfillable");
static OPTIMIZER_TWICE: Rule = Rule::new("optimizer-twice");

const PREFETCH: &str = "zero_optimization.stage3_prefetch_bucket_size";

/// The keys that are filled from the model, the optimizer and the scheduler, or with a constant.
const FROM_SCRIPT: &str = "train_batch_size gradient_clipping zero_optimization.reduce_bucket_size \
    zero_optimization.stage3_prefetch_bucket_size zero_optimization.stage3_param_persistence_threshold \
    optimizer.params.lr optimizer.params.weight_decay scheduler.params.warmup_min_lr scheduler.params.warmup_max_lr \
    scheduler.params.warmup_num_steps scheduler.params.total_num_steps";

/// Judges a job whose workers start DeepSpeed. It `is_launched` if the launcher itself chose that backend.
pub(super) fn review(
    review: &mut Review<'_>,
    options: Options<'_>,
    trainer: Option<&Trainer>,
    is_launched: bool,
) {
    let docs = review.docs;
    let mut config = match docs.document(DEEPSPEED_JSON).map(|_| file::open(review, Opener::Accelerate)) {
        Some(Ok(config)) => {
            plugin::check_file(review, options, &config, is_launched);
            config
        }
        Some(Err(missing)) => return batch::skip(review, &missing),
        None => plugin::made_up(options),
    };
    config.override_with(docs, Key::GlobalBatch, GLOBAL);
    // The Trainer works on a file of its own before the plugin does, and on the launcher's after.
    let (first, last) = if trainers_file(docs).is_some() { (trainer, None) } else { (None, trainer) };
    first.into_iter().for_each(|trainer| trainer.process(review, &mut config));
    if trainer.is_none() {
        [Key::Microbatches, Key::Accum].into_iter().for_each(|own| config.override_with(docs, own, ACCUM));
    }
    plugin::fill(review, options, &mut config);
    let own = trainer.and_then(Trainer::mixed_precision);
    match own.clone().map_or_else(|| options.mixed_precision(), |own| Ok(Some(own))) {
        // The Trainer fills in what neither it nor the launcher asks for, and its arguments may not be known.
        Ok(None) if last.is_some() => {}
        Ok(asked) => plugin::set_precision(review, &mut config, asked.as_ref(), own.is_some()),
        Err(missing) => review.job.dtype.fill(&Err(missing)),
    }
    last.into_iter().for_each(|trainer| trainer.process(review, &mut config));
    fill_batch(review, options, &mut config, trainer.is_some());
    check_autos(review, options, &config, trainer.is_some());
    check_batch(review, options, &config, trainer.is_some()).record(&mut review.job);
    initialize(
        review,
        &mut config,
        &Host { title: "Accelerate", pipeline: None, without_pipeline: None, to_cpu_adam: None },
        true,
    );
    plugin::check_init(review, options);
}

/// The batch size of the script's data loader.
pub(super) fn loader(review: &Review<'_>, options: Options<'_>) -> Known<u64> {
    if review.docs.stated(Key::MicroBatch).is_some() {
        return review.job.micro_batch.need();
    }
    let missing = || Missing::new("the data loader's batch size", Key::MicroBatch.flag());
    let setting = options.of_program("per_device_train_batch_size").ok_or_else(missing)?;
    setting.value.to().map(|size| setting.with(size)).ok_or_else(missing)
}

fn fill_batch(review: &mut Review<'_>, options: Options<'_>, config: &mut Config, is_trainer: bool) {
    if let Some(auto) = config.get(ACCUM).filter(|setting| is_auto(setting)) {
        let number = |setting: &Setting<Value>| {
            setting.with(setting.value.to::<i64>().map_or(setting.value.clone(), Value::from))
        };
        let mut one = auto.with(1_u64.into());
        one.origin.provenance = Provenance::Default;
        config.set(ACCUM, options.of_program(ACCUM).as_ref().map_or(one, number));
    }
    let loader = loader(review, options);
    match config.get(MICRO) {
        Some(setting) if is_auto(setting) => {
            config.set(MICRO, or_unknown(loader.map(|size| size.with(size.value.into())), MICRO))
        }
        Some(setting) if !is_trainer => {
            if let Some(loader) = loader
                .ok()
                .filter(|loader| setting.value.to::<u64>().is_some_and(|size| size != loader.value))
            {
                review
                    .note(
                        &MICRO_VS_LOADER,
                        format!(
                            "DeepSpeed counts by {setting}, but the data loader has batches of {}",
                            loader.value
                        ),
                    )
                    .at(&setting.origin, "never compared with the loader")
                    .at(&loader.origin, "")
                    .fix([Edit::at(&setting.origin, AUTO)], "to follow the loader");
            }
        }
        _ => {}
    }
    if !is_trainer {
        plugin::check_accum(review, options, config);
    }
    if config.get(GLOBAL).is_some_and(is_auto) && config.get(MICRO).is_some() {
        let factor = |key| {
            config
                .known(key)?
                .and_then(|setting| setting.value.to::<u64>())
                .filter(|&n| n > 0)
                .ok_or_else(Missing::after_error)
        };
        let global = factor(MICRO)
            .and_then(|micro| Ok(product([micro, factor(ACCUM)?, dp_for_auto(&review.job)?.value])));
        config.set(GLOBAL, or_unknown(global.map(|global| Setting::derived(GLOBAL, global.into())), GLOBAL));
    }
}

fn check_batch(review: &mut Review<'_>, options: Options<'_>, config: &Config, is_trainer: bool) -> Triple {
    let release = options.release;
    let has_global = config.get(GLOBAL).is_some_and(|setting| !is_auto(setting));
    let needs_key = (Version(0, 20, 0)..Version(1, 0, 0)).contains(&release);
    if config.get(MICRO).is_none() && (needs_key || !has_global) {
        let fate = match needs_key {
            true if release < Version(0, 26, 0) => "stops on a KeyError",
            false if config.get(GLOBAL).is_some() => "cannot fill in train_batch_size",
            true => "multiplies None by a number",
            false => "hands DeepSpeed a configuration without any batch size, which it refuses",
        };
        let message = format!("the DeepSpeed configuration has no {MICRO}, so Accelerate {release} {fate}");
        let finding = config.lacks(review.error(&MICRO_BATCH_MISSING, message), MICRO);
        finding.note("Accelerate takes the data loader's batch size only where this key says \"auto\"");
        finding.note(match has_global {
            true => "from 1.0.0, train_batch_size alone is enough",
            false => "upgrading does not help: 0.26.0 to 0.34.2 stop on a TypeError, and later releases refuse it too",
        });
        if config.get("zero_optimization.offload_optimizer.nvme_path").is_some() {
            finding.note("the NVMe offload is not the cause");
        }
        finding.fix(
            [json(MICRO, AUTO)],
            if is_trainer { "to follow the Trainer" } else { "to follow the data loader" },
        );
        return Triple::as_written(config, &Missing::after_error());
    }
    // The Trainer stops first, and a global batch that it filled in says nothing new.
    let is_filled = config.get(GLOBAL).is_some_and(|setting| setting.origin.role == Role::Implied);
    if is_filled && review.findings.iter().any(Finding::is_error) {
        return Triple::as_written(config, &Missing::after_error());
    }
    let before = review.findings.len();
    let triple = batch::check(review, config);
    let is_forced = config
        .get(ACCUM)
        .is_some_and(|setting| !setting.origin.is_given() && setting.origin.role == DEEPSPEED_JSON);
    let number = |key| config.get(key).and_then(|setting| setting.value.to::<u64>());
    let step = number(MICRO).zip(review.job.dp.get()).map(|(micro, dp)| product([micro, dp]));
    let needed = number(GLOBAL)
        .zip(step)
        .filter(|(global, step)| global.is_multiple_of(*step))
        .and_then(|(global, step)| global.checked_div(step));
    if let Some(needed) = needed.filter(|&accum| is_forced && accum > 1) {
        for finding in &mut review.findings[before..] {
            finding.rule = ACCUM_FORCED.id;
            finding.note(format!(
                "Accelerate makes a missing or \"auto\" {ACCUM} 1, before DeepSpeed could work out {needed}"
            ));
        }
    }
    triple
}

fn check_autos(review: &mut Review<'_>, options: Options<'_>, config: &Config, is_trainer: bool) {
    let docs = review.docs;
    let may_be_trainer = is_trainer || recipe(docs).is_some() || options.backend() == Ok(None);
    let mut left = config.autos();
    left.retain(|(key, _)| {
        !(among(FROM_SCRIPT, key)
            || key.ends_with("16.enabled")
            || (may_be_trainer && among(trainer::ALSO_FILLS, key)))
    });
    if !left.is_empty() {
        let (severity, who) = if may_be_trainer {
            (Severity::Warning, "neither the Trainer nor Accelerate fills")
        } else {
            (Severity::Error, "Accelerate cannot fill")
        };
        let finding =
            review.report(&AUTO_UNFILLABLE, severity, format!("{who} in \"auto\" for {}", names(&left)));
        underline(finding, &left, "needs a value").fix(removal(&left), "for the default");
        if left.iter().all(|(key, _)| among(trainer::ALSO_FILLS, key)) {
            finding.note(
                "the Transformers Trainer does fill this in; if the job uses it, check the launch script",
            );
        }
    }
    let prefetch = config.get(PREFETCH).filter(|setting| is_auto(setting) && !may_be_trainer);
    if let Some(setting) = prefetch.filter(|_| options.release < Version(0, 31, 0)) {
        review
            .warning(
                &INT_FRACTION,
                format!("Accelerate {} fills this in as 0.9 x hidden^2, without rounding", options.release),
            )
            .at(&setting.origin, "")
            .note(format!(
                "DeepSpeed refuses a fraction from {WHOLE_SIZES}; Accelerate rounds it from 0.31.0"
            ))
            .fix([Edit::drop(&setting.origin)], "for the default");
    }
    let sections = [("optimizer", "DummyOptim"), ("scheduler", "DummyScheduler")];
    let defined: Vec<_> =
        sections.into_iter().filter_map(|(key, dummy)| Some((dummy, config.get(key)?))).collect();
    if !defined.is_empty() && !may_be_trainer {
        let message = format!(
            "the script must pass {} to prepare(), since the JSON defines the real one",
            names(&defined)
        );
        underline(review.note(&OPTIMIZER_TWICE, message), &defined, "");
    }
}
