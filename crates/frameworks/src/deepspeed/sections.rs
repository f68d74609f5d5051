//! Keys that DeepSpeed does not know: refused in the typed sections, ignored elsewhere, or withdrawn.

use pipeplan_diagnostics::{Rule, Severity, Value};
use pipeplan_job::{Edit, RawSetting, Version};

use super::about::{TYPED_PRECISION, TYPED_ZERO, WHOLE_SIZES};
use super::config::{Config, ZERO, is_auto};
use super::keys::{self, Fields, Kind};
use crate::Review;
use crate::review::BAD_VALUE;
use crate::rules::keys::{among, meant, names, removal, suggest, underline};

static UNKNOWN_TOP_KEY: Rule = Rule::new("unknown-top-key");
static REMOVED_KEY: Rule = Rule::new("removed-key");
static ZERO_UNKNOWN_KEY: Rule = Rule::new("zero-unknown-key");
static PRECISION_UNKNOWN_KEY: Rule = Rule::new("precision-unknown-key");
pub(crate) static INT_FRACTION: Rule = Rule::new("int-fraction");

pub(super) fn check(review: &mut Review<'_>, config: &Config) {
    removed(review, config);
    let zero = |name, fields| Typed { name, fields, rule: &ZERO_UNKNOWN_KEY, since: TYPED_ZERO };
    let precision =
        |name, fields| Typed { name, fields, rule: &PRECISION_UNKNOWN_KEY, since: TYPED_PRECISION };
    for section in [
        zero(ZERO, keys::ZERO),
        zero("zero_optimization.offload_optimizer", keys::OFFLOAD_OPTIMIZER),
        zero("zero_optimization.offload_param", keys::OFFLOAD_PARAM),
        precision("fp16", keys::FP16),
        precision(config.bf16_section(), keys::BF16),
    ] {
        section.check(review, config);
    }
    for (section, known) in [
        ("", keys::TOP),
        ("aio", keys::AIO),
        ("pipeline", keys::PIPELINE),
        ("quantize_training", keys::QUANTIZE),
    ] {
        ignored(review, config, section, known);
    }
}

fn removed(review: &mut Review<'_>, config: &Config) {
    let advice = super::about::name_the_release(review.docs);
    let refused = keys::REMOVED.into_iter().filter(|&(_, since)| config.release >= since);
    for (key, since) in refused.flat_map(|(keys, since)| keys.split(' ').map(move |key| (key, since))) {
        let Some(setting) = config.written(key) else { continue };
        let message =
            format!("`{key}` was withdrawn, and DeepSpeed refuses it from {since}, whatever its value");
        let finding = review.error(&REMOVED_KEY, message);
        finding.at(&setting.origin, "withdrawn").fix([Edit::drop(&setting.origin)], "");
        if key == "quantize_training" {
            finding.note(super::quantize::BY_RELEASE);
        }
        finding.note(&advice);
    }
}

fn ignored(review: &mut Review<'_>, config: &Config, section: &str, known: &'static str) {
    let mut strays = config.members(section);
    // JSON has no comments, and such keys stand in for them.
    strays.retain(|(name, _)| !among(known, name) && !name.starts_with(['_', '#', '/', '$']));
    if !strays.is_empty() {
        let place = if section.is_empty() { String::new() } else { format!(" in {section}") };
        let message = format!("DeepSpeed ignores {}{place}", names(&strays));
        let finding = review.warning(&UNKNOWN_TOP_KEY, message);
        suggest(finding, &strays, &known.split(' ').collect::<Vec<_>>());
    }
}

/// A section that pydantic validates.
struct Typed {
    name: &'static str,
    fields: &'static Fields,
    rule: &'static Rule,
    /// The first release that does.
    since: Version,
}

impl Typed {
    fn check(&self, review: &mut Review<'_>, config: &Config) {
        let is_typed = config.release >= self.since;
        let may_be_null = self.name != ZERO && self.name != "fp16";
        if let Some(setting) =
            config.written(self.name).filter(|setting| setting.value != Value::Null || !may_be_null)
        {
            let is_old_switch = self.name == ZERO && matches!(setting.value, Value::Bool(_));
            let is_dropped = self.name.contains('.') && is_auto(setting);
            if !matches!(setting.value, Value::Table | Value::Unknown(_)) && !is_old_switch && !is_dropped {
                bad_value(review, setting, "a section in braces");
            }
        }
        let mut strays = vec![];
        for (name, setting) in config.members(self.name).into_iter().filter(|(_, setting)| !is_auto(setting))
        {
            match keys::each(self.fields).find(|field| field.0 == name) {
                Some((_, _, since)) if is_typed && config.release < since => {
                    let message =
                        format!("`{name}` came with DeepSpeed {since}, and {} refuses it", config.release);
                    let finding = review.error(self.rule, message);
                    finding.at(&setting.origin, "too new").fix([Edit::drop(&setting.origin)], "");
                }
                Some((_, kind, _)) if is_typed => check_value(review, config, (name, setting), kind),
                Some(_) => {}
                None => strays.push((name, setting)),
            }
        }
        if !strays.is_empty() {
            self.report(review, config, &strays);
        }
    }

    fn report(&self, review: &mut Review<'_>, config: &Config, strays: &[(&str, &RawSetting)]) {
        let known: Vec<&str> = keys::each(self.fields).map(|field| field.0).collect();
        let is_elsewhere = |name: &str| {
            let sections = [keys::ZERO, keys::OFFLOAD_OPTIMIZER, keys::OFFLOAD_PARAM, keys::FP16];
            among(keys::TOP, name) || sections.into_iter().flat_map(keys::each).any(|field| field.0 == name)
        };
        let is_sure = config.pinned
            || self.since == TYPED_PRECISION
            || strays.iter().take(20).any(|(name, _)| is_elsewhere(name) || meant(name, &known).is_some());
        let (section, since, release, named) = (self.name, self.since, config.release, names(strays));
        let (severity, verb, note) = match (release >= since, is_sure) {
            (false, _) => (Severity::Warning, "ignores", format!("from {since} it refuses the file")),
            (true, true) => {
                (Severity::Error, "refuses", format!("releases before {since} ignore an unknown key here"))
            }
            (true, false) => {
                (Severity::Warning, "refuses", "a later release or a fork may know more keys".into())
            }
        };
        let finding =
            review.report(self.rule, severity, format!("DeepSpeed {release} {verb} {named} in {section}"));
        finding.note(note);
        if strays.iter().all(|(name, _)| is_elsewhere(name)) {
            let is_bf16 = section.starts_with("bf");
            let text = if is_bf16 { "bf16 has no such key" } else { "belongs in another section" };
            underline(finding, strays, text).fix(removal(strays), "");
        } else {
            suggest(finding, strays, &known);
        }
    }
}

fn check_value(review: &mut Review<'_>, config: &Config, (name, setting): (&str, &RawSetting), kind: Kind) {
    let is_strict = config.release >= WHOLE_SIZES;
    let number = match &setting.value {
        Value::Bool(truth) => Some(f64::from(*truth)),
        // pydantic takes digits in quotes as a whole number, but no exponent.
        Value::Text(text) if kind != Kind::Share && text.contains(['e', 'E']) => None,
        value => value.to::<f64>(),
    };
    let least = if name == "reduce_bucket_size" && config.release >= Version(0, 20, 0) { 1.0 } else { 0.0 };
    let expected = match (kind, number) {
        _ if matches!(setting.value, Value::Unknown(_)) => return,
        _ if setting.value == Value::Null && (!is_strict || among(keys::OPTIONAL, name)) => return,
        (Kind::Switch, _) if setting.value.truth().is_none() => "true or false".into(),
        (Kind::Share, _) if !number.is_some_and(|share| (0.0..=1.0).contains(&share)) => {
            "a number from 0 to 1".into()
        }
        (Kind::Size, _) if number.is_none_or(|size| size < least) => {
            format!("a whole number, {least} or more")
        }
        (Kind::Path, _) if !matches!(setting.value, Value::Text(_)) => "a path in quotes".into(),
        (Kind::Whole, None) => "a whole number".into(),
        (Kind::Size | Kind::Whole, Some(size)) if size.fract() != 0.0 && is_strict => {
            let since = if kind == Kind::Size { WHOLE_SIZES } else { TYPED_PRECISION };
            review
                .error(&INT_FRACTION, format!("{setting} is not a whole number"))
                .at(&setting.origin, "has a fraction")
                .note(format!("DeepSpeed refuses a fraction here from {since}"))
                .fix([Edit::at(&setting.origin, (size as u64).max(1))], "");
            return;
        }
        _ if setting.value == Value::Null => "set or left out".into(),
        _ => return,
    };
    bad_value(review, setting, &expected);
}

pub(super) fn bad_value(review: &mut Review<'_>, setting: &RawSetting, expected: &str) {
    let message = format!("{} must be {expected}, not {}", setting.origin.name(), setting.value.literal());
    let unquoted = setting.value.to::<f64>().and_then(|number| Value::from(number).to::<u64>());
    review
        .error(&BAD_VALUE, message)
        .at(&setting.origin, "")
        .fix(unquoted.map(|number| Edit::at(&setting.origin, number)), "without quotes")
        .fix([Edit::drop(&setting.origin)], "for the default");
}
