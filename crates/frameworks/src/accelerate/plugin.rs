//! The DeepSpeed plugin: the configuration that it makes up or opens, and the launcher's options beside it.

use pipeplan_diagnostics::{Role, Rule, Severity, Value};
use pipeplan_job::{Edit, Origin, Proposal, RawSetting, Setting, Version};

use super::about::ACCELERATE_YAML;
use super::command::{trainers_file, trainers_flag};
use super::options::{Options, or_unknown};
use crate::Review;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::deepspeed::config::{
    ACCUM, AUTO, Config, GLOBAL, MICRO, OPTIMIZER_DEVICE, PARAM_DEVICE, STAGE, ZERO, is_auto, json,
};
use crate::rules::keys::{names, removal, underline};

static YAML_JSON_CONFLICT: Rule = Rule::new("yaml-json-conflict");
static ZERO_SECTION: Rule = Rule::new("zero-section");
static NVME_PATH_DROPPED: Rule = Rule::new("nvme-path-dropped");
static ZERO3_INIT_STAGE: Rule = Rule::new("zero3-init-stage");
static ACCUM_OVERRIDDEN: Rule = Rule::new("accum-overridden");
static PRECISION_CONFLICT: Rule = Rule::new("precision-conflict");
static PRECISION_OVERRIDDEN: Rule = Rule::new("precision-overridden");

pub(super) const BLOCK: &str = "deepspeed_config";

/// The launcher's options that stand for keys of the JSON, with their defaults.
const OPTIONS: [(&str, &str, &str); 6] = [
    (ACCUM, ACCUM, AUTO),
    ("gradient_clipping", "gradient_clipping", AUTO),
    ("zero_stage", STAGE, "2"),
    ("offload_optimizer_device", OPTIMIZER_DEVICE, "none"),
    ("offload_param_device", PARAM_DEVICE, "none"),
    ("zero3_save_16bit_model", "zero_optimization.stage3_gather_16bit_weights_on_model_save", "false"),
];

const PATHS: [(&str, &str, &str); 2] = [
    ("offload_optimizer_nvme_path", "zero_optimization.offload_optimizer.nvme_path", OPTIMIZER_DEVICE),
    ("offload_param_nvme_path", "zero_optimization.offload_param.nvme_path", PARAM_DEVICE),
];

/// The configuration of a job without a JSON, before it is filled in.
pub(super) fn made_up(options: Options<'_>) -> Config {
    let mut config = Config::new(options.docs);
    let keys = OPTIONS.iter().chain(&PATHS).map(|(_, key, _)| *key).chain([GLOBAL, MICRO]);
    keys.for_each(|key| config.set(key, Setting::derived(key, AUTO.into())));
    config
}

/// Checks a JSON against the YAML beside it.
pub(super) fn check_file(review: &mut Review<'_>, options: Options<'_>, config: &Config, is_launched: bool) {
    if !config.has_section(ZERO) {
        let finding = review.error(
            &ZERO_SECTION,
            format!("Accelerate needs a {ZERO} section in the DeepSpeed configuration"),
        );
        config.lacks(finding, ZERO).fix([json(STAGE, 0_u64)], "to train without ZeRO");
    }
    let mut both: Vec<(&str, RawSetting)> = vec![];
    for name in OPTIONS.iter().chain(&PATHS).map(|(name, ..)| *name).chain(["mixed_precision"]) {
        let entry = options.docs.entry(ACCELERATE_YAML, &format!("{BLOCK}.{name}"));
        both.extend(entry.map(|entry| (name, Setting::given(ACCELERATE_YAML, entry))));
    }
    let top = options.in_yaml("mixed_precision").filter(|_| options.on_command("mixed_precision").is_none());
    both.extend(top.map(|setting| ("mixed_precision", setting)));
    let both: Vec<(&str, &RawSetting)> = both.iter().map(|(name, setting)| (*name, setting)).collect();
    if both.is_empty() || !is_launched || options.release < Version(0, 16, 0) {
        return;
    }
    let message =
        format!("beside a DeepSpeed JSON, Accelerate refuses {} in its own configuration", names(&both));
    let finding = underline(review.error(&YAML_JSON_CONFLICT, message), &both, "belongs in the JSON");
    let file = trainers_file(options.docs).map(|entry| Origin::given(Role::Args, entry));
    if let Some(file) = file.or(options.nested("deepspeed_config_file").map(|setting| setting.origin)) {
        finding.at(&file, "the JSON");
    }
    // What only the YAML said moves into the JSON.
    let moved = both.iter().filter_map(|(name, setting)| {
        let word = setting.value.to_string();
        let (key, value) = match OPTIONS.iter().chain(&PATHS).find(|option| option.0 == *name) {
            Some((_, key, default)) if word != *default => ((*key).to_owned(), setting.value.clone()),
            None if word == "bf16" || word == "fp16" => (format!("{word}.enabled"), true.into()),
            _ => return None,
        };
        let is_open =
            config.get(&key).is_none_or(|written| is_auto(written) && trainers_flag(options.docs).is_none());
        is_open.then(|| json(&key, value))
    });
    finding
        .note("equal values do not help, but the same options are allowed on the launcher's command line")
        .fix_first_of([Proposal::new(moved.chain(removal(&both)), ""), Proposal::new(removal(&both), "")]);
}

/// Fills in `"auto"` from the launcher's options.
pub(super) fn fill(review: &mut Review<'_>, options: Options<'_>, config: &mut Config) {
    if config.written(ACCUM).is_none() {
        config.set(ACCUM, Setting { value: 1_u64.into(), origin: Origin::default_of(DEEPSPEED_JSON, ACCUM) });
    }
    for (name, key, default) in OPTIONS {
        if config.get(key).is_some_and(is_auto) {
            let mut option = or_unknown(options.or(BLOCK, name, default), key);
            // The options travel to the workers as text in lower case.
            let text = || Value::from(option.value.to_string().to_lowercase());
            if !matches!(option.value, Value::Unknown(_)) {
                option.value = option.value.to::<i64>().map_or_else(text, Value::from);
            }
            if !option.origin.is_given() && options.docs.document(DEEPSPEED_JSON).is_some() {
                option.origin = config.get(key).map_or(option.origin, |auto| auto.origin.clone());
            }
            config.set(key, option);
        }
    }
    for (name, key, device) in PATHS {
        let Some(auto) = config.get(key).filter(|setting| is_auto(setting)) else { continue };
        let none = auto.with("none".into());
        if let Some(device) = config.get(device).filter(|setting| setting.value.is("nvme")) {
            let finding = review.warning(
                &NVME_PATH_DROPPED,
                format!(
                    "{name} never reaches the workers, so DeepSpeed swaps into a directory called `none`"
                ),
            );
            if let Ok(Some(path)) = options.get(name) {
                finding.at(&path.origin, "dropped by the launcher");
            }
            finding
                .at(&device.origin, "")
                .note(format!("write the path as {key} in a JSON that deepspeed_config_file names"));
        }
        config.set(key, none);
    }
}

/// Reports an accumulation count that the JSON overrides.
pub(super) fn check_accum(review: &mut Review<'_>, options: Options<'_>, config: &Config) {
    let asked = options.on_command(ACCUM).or_else(|| options.of_program(ACCUM));
    let (Some(asked), Some(used)) = (asked, config.get(ACCUM)) else { return };
    if asked.value.to::<u64>().zip(used.value.to::<u64>()).is_some_and(|(asked, used)| asked != used) {
        let finding = review
            .warning(&ACCUM_OVERRIDDEN, format!("{asked} is ignored: DeepSpeed accumulates {}", used.value));
        finding.at(&asked.origin, "ignored").at(&used.origin, "this counts");
        if !used.origin.is_given() {
            finding.note(format!("Accelerate sets a missing {ACCUM} to 1"));
        }
        let follow = if used.origin.role == DEEPSPEED_JSON {
            AUTO.into()
        } else {
            asked.value.to::<u64>().map_or(Value::Null, Value::from)
        };
        finding.fix([Edit::at(&used.origin, follow)], "to follow the command");
    }
}

/// Switches on the precision that is asked for, where the JSON leaves that open. The Trainer has its own check.
pub(super) fn set_precision(
    review: &mut Review<'_>,
    config: &mut Config,
    asked: Option<&Setting<String>>,
    is_trainers: bool,
) {
    let named = asked.filter(|asked| ["fp16", "bf16", "fp8"].contains(&asked.value.as_str()));
    if let Some(asked) = named {
        let (wanted, other) = if asked.value == "fp16" { ("fp16", "bf16") } else { ("bf16", "fp16") };
        let key = format!("{wanted}.enabled");
        let set_to =
            |key: &str, truth| config.get(key).filter(|setting| setting.value.truth() == Some(truth));
        let (rival, off) = (set_to(&format!("{other}.enabled"), true), set_to(&key, false));
        let (rule, severity, setting, message) = match (rival, off) {
            (Some(setting), _) => (
                &PRECISION_CONFLICT,
                Severity::Error,
                Some(setting),
                format!("{asked} conflicts with {other} in the DeepSpeed configuration"),
            ),
            (None, setting) => (
                &PRECISION_OVERRIDDEN,
                Severity::Warning,
                setting,
                format!("{asked} is ignored: the DeepSpeed configuration disables {wanted}"),
            ),
        };
        if let Some(setting) = setting.filter(|setting| !is_trainers && setting.origin.role == DEEPSPEED_JSON)
        {
            review
                .report(rule, severity, message)
                .at(&asked.origin, "")
                .at(&setting.origin, "")
                .fix([Edit::at(&setting.origin, AUTO)], format!("to train in {wanted}"))
                .fix([Edit::drop(&asked.origin)], "to follow the JSON");
        } else if rival.is_none() && (!config.has_section(wanted) || config.get(&key).is_some_and(is_auto)) {
            config.set(&key, asked.with(true.into()));
        }
    }
    for key in ["fp16.enabled", "bf16.enabled"] {
        if config.get(key).is_some_and(is_auto) {
            config.remove(key);
        }
    }
}

/// Records whether the model is sharded while it is built.
pub(super) fn check_init(review: &mut Review<'_>, options: Options<'_>) {
    let (Some(init), Ok(stage)) = (options.switch("zero3_init_flag"), review.job.zero_stage.need()) else {
        return;
    };
    if stage.value == 3 {
        review.job.zero_init.fill(&Ok(init));
    } else if init.value {
        review
            .warning(
                &ZERO3_INIT_STAGE,
                format!("zero3_init_flag is turned off at ZeRO stage {}", stage.value),
            )
            .at(&init.origin, "has no effect")
            .at(&stage.origin, "")
            .fix([Edit::drop(&init.origin)], "");
    }
}
