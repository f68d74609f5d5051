//! The Transformers Trainer, which fills `"auto"` from its own arguments and refuses any other value that differs.

use pipeplan_diagnostics::{FromValue, Missing, Role, Rule, Severity, Value};
use pipeplan_job::numbers::product;
use pipeplan_job::{Edit, Key, Known, Origin, Provenance, RawSetting, Setting};

use super::command::{overrider, trainers_flag};
use super::options::or_unknown;
use crate::deepspeed::about::DEEPSPEED_JSON;
use crate::deepspeed::config::{ACCUM, AUTO, Config, GLOBAL, MICRO, is_auto};
use crate::deepspeed::layout::dp_for_auto;
use crate::{Review, program};

static MISMATCH: Rule = Rule::new("trainer-mismatch");

/// Keys that it fills and Accelerate does not.
pub(super) const ALSO_FILLS: &str = "optimizer.params.betas optimizer.params.eps amp.enabled amp.opt_level";

const PER_DEVICE: &str = "per_device_train_batch_size";

/// One of the Trainer's arguments, or its default.
fn argument<T: FromValue>(review: &mut Review<'_>, name: &str, default: T) -> Known<T> {
    let key = review.docs.flag(Role::Args, name).map_or(format!("--{name}"), |entry| entry.key.clone());
    let setting = review.read(Role::Args, &key).or(default)?;
    match overrider(review.docs, name).filter(|_| !setting.origin.is_given()) {
        Some(other) => Err(Missing::new(format!("{key}, which {other} may set"), format!("{key} after --"))),
        None => Ok(setting),
    }
}

fn overridden(review: &mut Review<'_>, own: Key, name: &str, default: u64) -> Known<u64> {
    match review.docs.stated(own) {
        Some(_) => review.job.count(own).need(),
        None => argument(review, name, default).map_err(|missing| match missing.is_after_error() {
            true => missing,
            // Like a value that a script works out, it leaves open whether the batches add up.
            false => missing.supplied_by(own.flag()).written_as(format!("--{name}")),
        }),
    }
}

/// The arguments that bear on DeepSpeed.
pub(super) struct Trainer {
    /// The flag that gave it away.
    shown_by: Origin,
    pub(super) micro: Known<u64>,
    pub(super) accum: Known<u64>,
    fp16: Known<bool>,
    bf16: Known<bool>,
}

impl Trainer {
    pub(super) fn of(review: &mut Review<'_>) -> Option<Self> {
        let shown_by = Setting::given(Role::Args, trainers_flag(review.docs)?).origin;
        let off = |flag| Setting { value: false, origin: Origin::default_of(Role::Args, flag) };
        let mut precision = |name: &str| {
            let eval = argument(review, &format!("{name}_full_eval"), false).ok().filter(|eval| eval.value);
            eval.map_or_else(|| argument(review, name, false), Ok)
        };
        let (fp16, bf16) = match (precision("fp16"), precision("bf16")) {
            // The Trainer refuses both together, so one that is on settles the other.
            (Ok(on), Err(_)) if on.value => (Ok(on), Ok(off("--bf16"))),
            (Err(_), Ok(on)) if on.value => (Ok(off("--fp16")), Ok(on)),
            both => both,
        };
        let micro = overridden(review, Key::MicroBatch, PER_DEVICE, 8);
        Some(Self { shown_by, micro, accum: overridden(review, Key::Accum, ACCUM, 1), fp16, bf16 })
    }

    /// The 16-bit type that its flags ask for.
    pub(super) fn mixed_precision(&self) -> Option<Setting<String>> {
        let asked = |switch: &Known<bool>, name: &str| {
            switch.as_ref().ok().filter(|on| on.value).map(|on| on.with(name.into()))
        };
        asked(&self.fp16, "fp16").or_else(|| asked(&self.bf16, "bf16"))
    }

    /// Why it is not known whether they ask for one.
    pub(super) fn precision_gap(&self) -> Option<Missing> {
        let missing = self.bf16.as_ref().and(self.fp16.as_ref()).err()?;
        Some(if missing.is_after_error() {
            missing.clone()
        } else {
            Missing::new(&missing.what, Key::Dtype.flag())
        })
    }

    /// Fills in `"auto"`, and reports every other value that is not the Trainer's.
    pub(super) fn process(&self, review: &mut Review<'_>, config: &mut Config) {
        let global = dp_for_auto(&review.job).and_then(|dp| {
            let factors = [self.micro.as_ref()?.value, self.accum.as_ref()?.value, dp.value];
            Ok(Setting::derived(GLOBAL, product(factors)))
        });
        let finds_batch = argument(review, "auto_find_batch_size", false).is_ok_and(|on| on.value);
        let mut number = |name, default: f64| untyped(&argument(review, name, default));
        let rate = number("learning_rate", 5e-5);
        let betas = number("adam_beta1", 0.9).and_then(|first| {
            let second = number("adam_beta2", 0.999)?;
            let origin = if first.origin.is_given() { first.origin.clone() } else { second.origin.clone() };
            Ok(Setting { value: Value::List(vec![first.value, second.value]), origin })
        });
        let pairs = [
            (MICRO, untyped(&self.micro)),
            (ACCUM, untyped(&self.accum)),
            (GLOBAL, untyped(&global)),
            ("gradient_clipping", number("max_grad_norm", 1.0)),
            ("fp16.enabled", untyped(&self.fp16)),
            ("bf16.enabled", untyped(&self.bf16)),
            ("optimizer.params.lr", rate.clone()),
            ("optimizer.params.betas", betas),
            ("optimizer.params.eps", number("adam_epsilon", 1e-8)),
            ("optimizer.params.weight_decay", number("weight_decay", 0.0)),
            ("scheduler.params.warmup_max_lr", rate),
        ];
        // With a ratio, the warm-up follows from the data.
        let has_ratio = !number("warmup_ratio", 0.0).is_ok_and(|ratio| ratio.value.to::<u64>() == Some(0));
        let is_count =
            |steps: &RawSetting| steps.value.to::<u64>().is_some_and(|steps| steps > 0 || !has_ratio);
        let warmup = number("warmup_steps", 0.0).ok().filter(is_count);
        for (key, own) in
            pairs.into_iter().chain(warmup.map(|steps| ("scheduler.params.warmup_num_steps", Ok(steps))))
        {
            match config.get(key) {
                Some(written) if is_auto(written) => config.set(key, or_unknown(own, key)),
                Some(_) if !(finds_batch && [MICRO, GLOBAL].contains(&key)) => {
                    self.compare(review, config, key, own)
                }
                _ => {}
            }
        }
    }

    fn compare(&self, review: &mut Review<'_>, config: &Config, key: &str, own: Known<Value>) {
        let (written, own) = match config.known(key).and_then(|written| Ok((written, own?))) {
            Ok((Some(written), own)) => (written, own),
            Ok((None, _)) => return,
            Err(missing) => return review.skip(&MISMATCH, &missing),
        };
        review.checked += 1;
        let comparable = |value: &Value| match value {
            Value::Bool(truth) => Some(vec![f64::from(*truth)]),
            Value::Text(_) if written.origin.role == DEEPSPEED_JSON => None,
            other => other.to::<Vec<f64>>(),
        };
        // A precision that the launcher or a flag switched on is the one that the Trainer is given.
        let is_passed_on = key.ends_with(".enabled") && written.origin.key != key;
        if comparable(&written.value) == comparable(&own.value) || is_passed_on {
            return;
        }
        let is_default = own.origin.provenance == Provenance::Default;
        // TRL's trainers, among others, have a default learning rate of their own.
        let severity = if is_default && key.ends_with("lr") { Severity::Warning } else { Severity::Error };
        let theirs = match (key, is_default) {
            (GLOBAL, _) => format!("the Trainer's arguments make {}", own.value),
            (_, true) => format!("the Trainer's {} defaults to {}", own.origin.name(), own.value.literal()),
            (_, false) => format!("the Trainer has {own}"),
        };
        let ours = if written.origin.is_given() { "is" } else { "is left out and so becomes" };
        let finding = review.report(
            &MISMATCH,
            severity,
            format!("DeepSpeed's {key} {ours} {}, but {theirs}", written.value.literal()),
        );
        finding.at(&written.origin, "DeepSpeed's value").at(&own.origin, "the Trainer's");
        if key == GLOBAL {
            for factor in [&self.micro, &self.accum].into_iter().flatten() {
                finding.at(&factor.origin, format!("a factor of {}", factor.value));
            }
        }
        finding.note(format!(
            "this assumes the Transformers Trainer, since the command has {}",
            self.shown_by.name()
        ));
        let follow = match written.origin.role {
            DEEPSPEED_JSON => Edit::at(&written.origin, AUTO),
            _ => Edit::at(&written.origin, own.value.to::<u64>().map_or(own.value.clone(), Value::from)),
        };
        finding.fix([follow], "to follow the Trainer");
        finding.fix(
            (key != GLOBAL).then(|| Edit::at(&own.origin, written.value.clone())),
            "to follow DeepSpeed",
        );
    }
}

fn untyped<T: Clone + Into<Value>>(known: &Known<T>) -> Result<RawSetting, Missing> {
    known.as_ref().map(|setting| setting.with(setting.value.clone().into())).map_err(Missing::from)
}

/// Records what the program's flags tell the cost model.
pub(super) fn fill_costs(review: &mut Review<'_>) {
    program::fill(review);
    let is_open = trainers_flag(review.docs).is_some() && !review.job.recompute.is_mentioned();
    if let Some(other) = overrider(review.docs, "activation_checkpointing").filter(|_| is_open) {
        let missing =
            Missing::new(format!("activation checkpointing, which {other} may set"), Key::Recompute.flag());
        review.job.recompute.fill(&Err(missing));
    }
}
