//! The batch triple: global batch = micro-batch size x accumulation x dp, with what is left out filled in.

use pipeplan_diagnostics::words::{count, list};
use pipeplan_diagnostics::{Missing, Role, Rule, Severity, Value};
use pipeplan_job::numbers::{divisors, nearest_divisors, nearest_multiples, product};
use pipeplan_job::{Change, Edit, Finding, Job, Key, Known, Origin, Proposal, RawSetting, Setting};

use super::about::DEEPSPEED_JSON;
use super::config::{ACCUM, Config, GLOBAL, MICRO, is_auto, json};
use crate::Review;
use crate::rules::keys::{names, underline};

static MISSING: Rule = Rule::new("batch-missing");
static TYPE: Rule = Rule::new("batch-type");
static POSITIVE: Rule = Rule::new("deepspeed-batch-positive");
pub(crate) static PRODUCT: Rule = Rule::new("batch-product");

/// The three numbers as written. One that is left out is `None`.
struct Given {
    global: Option<Setting<u64>>,
    micro: Option<Setting<u64>>,
    accum: Option<Setting<u64>>,
}

/// The three numbers as DeepSpeed uses them.
pub(crate) struct Triple {
    pub(crate) global: Known<u64>,
    pub(crate) micro: Known<u64>,
    pub(crate) accum: Known<u64>,
}

impl Triple {
    pub(crate) fn record(&self, job: &mut Job) {
        job.global_batch.set(&self.global);
        job.micro_batch.set(&self.micro);
        job.microbatches.set(&self.accum);
        job.accum.set(&self.accum);
    }

    /// What is written, where the rest cannot be worked out.
    pub(crate) fn as_written(config: &Config, missing: &Missing) -> Self {
        let read = |key| {
            let setting = config.known(key)?.ok_or(missing)?;
            setting.value.to().map(|number| setting.with(number)).ok_or_else(Missing::after_error)
        };
        let accum = match config.get(GLOBAL).and(config.get(MICRO)).or(config.get(ACCUM)) {
            _ if missing.is_after_error() => Err(Missing::after_error()),
            None => Ok(one_step()),
            _ => read(ACCUM),
        };
        Self { global: read(GLOBAL), micro: read(MICRO), accum }
    }
}

fn one_step() -> Setting<u64> {
    Setting { value: 1, origin: Origin::default_of(DEEPSPEED_JSON, ACCUM) }
}

pub(crate) fn check(review: &mut Review<'_>, config: &Config) -> Triple {
    let outcome = read(review, config).and_then(|given| resolve(review, &given));
    outcome.unwrap_or_else(|missing| {
        review.skip(&PRODUCT, &missing);
        Triple::as_written(config, &missing)
    })
}

/// Lists the triple as skipped for want of the configuration, and with it whatever needs the micro-batches.
pub(crate) fn skip(review: &mut Review<'_>, missing: &Missing) {
    review.skip(&PRODUCT, missing);
    if !review.job.accum.is_mentioned() {
        review.job.microbatches.fill(&Err(missing.clone()));
    }
}

fn whole(setting: &RawSetting) -> Option<i64> {
    setting.value.to().filter(|_| !matches!(setting.value, Value::Text(_)))
}

fn read(review: &mut Review<'_>, config: &Config) -> Result<Given, Missing> {
    if config.truthy("elasticity.enabled")?.is_some() {
        return Err(Missing::new(
            "the batch sizes that elasticity picks",
            "a configuration without elasticity",
        ));
    }
    let before = review.findings.len();
    if config.get(GLOBAL).or(config.get(MICRO)).is_none() {
        let finding = review.error(&MISSING, format!("neither {GLOBAL} nor {MICRO} is set"));
        config
            .lacks(finding, "batch size")
            .fix([json(MICRO, 1_u64)], "or the batch size of your data loader");
    }
    let written = [GLOBAL, MICRO, ACCUM].into_iter().filter_map(|key| Some((key, config.known(key).ok()??)));
    let (autos, others): (Vec<_>, Vec<_>) = written.partition(|(_, setting)| is_auto(setting));
    if !autos.is_empty() {
        let message = format!("DeepSpeed on its own stops on \"auto\" in {}", names(&autos));
        underline(review.error(&TYPE, message), &autos, "needs a number")
            .note("only Accelerate and the Trainer fill in \"auto\"")
            .note("if the job uses one of them, check its launch script, or add --framework accelerate");
    }
    for (_, setting) in others {
        let (name, origin) = (setting.origin.name(), &setting.origin);
        match whole(setting) {
            Some(1..) => {}
            Some(number) => {
                review
                    .error(&POSITIVE, format!("{name} is {number}, and must be at least 1"))
                    .at(origin, "")
                    .fix([Edit::drop(origin)], "so that DeepSpeed works it out")
                    .fix([Edit::at(origin, 1_u64)], "");
            }
            None => {
                let message = format!("{name} must be a whole number, not {}", setting.value.literal());
                let unquoted = setting.value.to::<u64>().map(|number| Edit::at(origin, number));
                review.error(&TYPE, message).at(origin, "").fix(unquoted, "without quotes");
            }
        }
    }
    if review.findings.len() > before {
        return Err(Missing::after_error());
    }
    let number = |key| {
        Ok::<_, Missing>(config.known(key)?.and_then(|setting| Some(setting.with(setting.value.to()?))))
    };
    Ok(Given { micro: number(MICRO)?, accum: number(ACCUM)?, global: number(GLOBAL)? })
}

fn resolve(review: &mut Review<'_>, given: &Given) -> Result<Triple, Missing> {
    let value = |setting: &Option<Setting<u64>>| setting.as_ref().map(|setting| setting.value);
    let step = product([value(&given.micro), value(&given.accum)].into_iter().flatten());
    let dp = match (super::layout::dp(&review.job), &given.global) {
        (Ok(dp), _) => dp.value,
        // No GPU count mends this.
        (Err(_), Some(global)) if !global.value.is_multiple_of(step) => 1,
        (Err(missing), _) => return Err(missing),
    };
    let global = value(&given.global).unwrap_or(product([step, dp]));
    let rest = global / step / dp;
    let micro = given.micro.clone().unwrap_or_else(|| Setting::derived(MICRO, rest));
    let accum =
        given.accum.clone().unwrap_or_else(|| match given.micro.as_ref().and(given.global.as_ref()) {
            Some(_) => Setting::derived(ACCUM, rest),
            None => one_step(),
        });
    let global = given.global.clone().unwrap_or_else(|| Setting::derived(GLOBAL, global));
    review.checked += 1;
    if product([micro.value, accum.value, dp]) == global.value {
        return Ok(Triple { global: Ok(global), micro: Ok(micro), accum: Ok(accum) });
    }
    let broken = Broken { given, global: &global, micro: &micro, accum: &accum, step, dp };
    let mut finding = broken.describe(&review.job);
    broken.propose(&mut finding, &review.job);
    review.findings.push(finding);
    Err(Missing::after_error())
}

/// A triple whose product is wrong.
struct Broken<'b> {
    given: &'b Given,
    global: &'b Setting<u64>,
    micro: &'b Setting<u64>,
    accum: &'b Setting<u64>,
    /// The product of the factors that are written.
    step: u64,
    dp: u64,
}

impl Broken<'_> {
    fn describe(&self, job: &Job) -> Finding {
        let Self { given, global, micro, accum, step, dp } = *self;
        let written = || [&given.micro, &given.accum].into_iter().flatten();
        let replicas = job.dp.get().map(|dp| count(dp, "data-parallel rank"));
        let terms: Vec<String> = written().map(ToString::to_string).chain(replicas.clone()).collect();
        let total = if terms.len() > 1 { format!(" = {}", product([step, dp])) } else { String::new() };
        let (rule, relation) = match (micro.value.min(accum.value), written().count()) {
            (0, _) => (&POSITIVE, "is less than"),
            (_, 2) if replicas.is_some() => (&PRODUCT, "differs from"),
            _ => (&PRODUCT, "is not a multiple of"),
        };
        let message = format!("{global} {relation} {}{total}", terms.join(" x "));
        let mut finding = Finding::new(rule, Severity::Error, message);
        finding.at(&global.origin, format!("{} in all", global.value));
        for factor in written() {
            finding.at(&factor.origin, format!("a factor of {}", factor.value));
        }
        if replicas.is_none() {
            return finding;
        }
        if let Ok(gpus) = job.gpus.need() {
            finding.at(&gpus.origin, count(gpus.value, "GPU"));
            if gpus.value != dp {
                finding.note(format!(
                    "each copy of the model takes {} of the {} GPUs",
                    gpus.value / dp,
                    gpus.value
                ));
            }
        }
        if let Some(filled) = [micro, accum].into_iter().find(|factor| factor.origin.role == Role::Implied) {
            let made = product([micro.value, accum.value, dp]);
            finding.note(format!(
                "DeepSpeed rounds {} down to {}, which makes {made}",
                filled.origin.name(),
                filled.value
            ));
        }
        if global.value.is_multiple_of(step) {
            let most = global.value / step;
            let sizes = if written().count() == 2 { vec![most] } else { divisors(most) };
            if sizes.len() <= 12 {
                finding.note(format!("these numbers run with a data-parallel size of {}", list(sizes, "or")));
            }
        }
        finding
    }

    fn propose(&self, finding: &mut Finding, job: &Job) {
        let Self { given, global, micro, accum, step, dp } = *self;
        // A factor that is left out follows the others.
        let edit = |setting: &Option<Setting<u64>>, value: u64| {
            setting
                .as_ref()
                .filter(|written| written.value != value)
                .map(|written| Edit::at(&written.origin, value))
        };
        if global.value.is_multiple_of(dp) {
            let each = global.value / dp;
            let mut sizes = nearest_divisors(each, micro.value);
            // A larger micro-batch may not fit in memory.
            sizes.sort_by_key(|&size| size > micro.value);
            let same =
                [Some(micro.value), each.is_multiple_of(accum.value).then(|| each / accum.value.max(1))];
            let same = same.into_iter().flatten().filter(|&size| each.is_multiple_of(size));
            let keep = |size: u64| {
                let edits = [edit(&given.micro, size), edit(&given.accum, each / size)];
                Proposal::new(edits.into_iter().flatten(), "which keeps the global batch")
            };
            finding.fix_first_of(same.chain(sizes).map(keep));
        }
        let exact = given.micro.is_some() && given.accum.is_some();
        let unit = product([step, dp]);
        for batch in if exact { vec![unit] } else { nearest_multiples(global.value, unit) } {
            finding.fix(edit(&given.global, batch), "");
        }
        let gpus = job.gpus.need().ok().filter(|gpus| gpus.origin.role != Role::Implied);
        if let Some(gpus) = gpus.filter(|_| global.value.is_multiple_of(step)) {
            let most = global.value / step;
            let sizes = if exact { vec![most] } else { nearest_divisors(most, dp) };
            finding.fix_first_of(sizes.into_iter().map(|size| {
                let change = Change::set(Key::Gpus, product([gpus.value / dp, size]));
                Proposal::new([change], "which keeps the batch sizes")
            }));
        }
    }
}
