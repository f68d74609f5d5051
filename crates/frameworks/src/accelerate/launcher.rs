//! What `accelerate launch` makes of its YAML and its command line, before any worker starts.

use pipeplan_diagnostics::words::{list, nearest};
use pipeplan_diagnostics::{Document, FlawKind, Missing, Rule, Severity, Value};
use pipeplan_job::{Edit, Key, Known, MAX_COUNT, RawSetting, Setting, Version};

use super::about::ACCELERATE_YAML;
use super::keys::{UNKNOWN_KEY, blocks, top_level};
use super::options::{Backend, Options};
use crate::Review;
use crate::deepspeed::file::point;
use crate::review::BAD_VALUE;
use crate::rules::keys::among;

static YAML_SYNTAX: Rule = Rule::new("yaml-syntax");
static MISSING_KEY: Rule = Rule::new("accelerate-missing-key");
static YAML_NO: Rule = Rule::new("yaml-no");
static ONE_BACKEND: Rule = Rule::new("one-backend");
static MACHINES: Rule = Rule::new("accelerate-machines");

const BOOLEAN_NO_CRASHES: Version = Version(0, 34, 0);

const TYPES: &str = "NO MULTI_CPU MULTI_GPU MULTI_NPU MULTI_MLU MULTI_SDAA MULTI_MUSA MULTI_XPU MULTI_HPU MULTI_NEURON \
    DEEPSPEED FSDP TP XLA TPU MPS MEGATRON_LM";

pub(super) fn check(review: &mut Review<'_>, options: Options<'_>) {
    command(review, options);
    let Some(yaml) = review.docs.document(ACCELERATE_YAML) else { return };
    if let Some(missing) = &yaml.unseen {
        return review.skip(&UNKNOWN_KEY, missing);
    }
    review.checked += 1;
    for flaw in &yaml.flaws {
        let (severity, message) = match flaw.kind {
            FlawKind::Duplicate => {
                (Severity::Warning, format!("`{}` is set twice, and the last value counts", flaw.what))
            }
            _ => (Severity::Error, format!("the Accelerate configuration does not parse: {}", flaw.what)),
        };
        point(review.report(&YAML_SYNTAX, severity, message), flaw);
    }
    if !yaml.is_unreadable() {
        top_level(review, options, yaml);
        required(review, options, yaml);
        values(review, options);
        blocks(review, options, yaml);
    }
}

fn command(review: &mut Review<'_>, options: Options<'_>) {
    let flags = ["multi_gpu", "cpu", "tpu", "use_deepspeed", "use_fsdp"];
    let given: Vec<RawSetting> = flags.into_iter().filter_map(|name| options.on_command(name)).collect();
    let Some(first) = given.first() else { return };
    let is_one = |setting: &RawSetting| setting.value.to::<i64>().is_some_and(|processes| processes < 2);
    let single = options.on_command("multi_gpu").and(options.on_command("num_processes")).filter(is_one);
    review.check(&ONE_BACKEND, |report| {
        let message = match &single {
            _ if given.len() > 1 => {
                format!("{} exclude each other", list(given.iter().map(|flag| flag.origin.name()), "and"))
            }
            Some(processes) => {
                format!("{} needs at least 2 processes, but has {processes}", first.origin.name())
            }
            None => return Ok(()),
        };
        let finding = given
            .iter()
            .chain(&single)
            .fold(report.error(message), |finding, flag| finding.at(&flag.origin, ""));
        finding.fix([Edit::drop(&first.origin)], "");
        Ok(())
    });
}

fn required(review: &mut Review<'_>, options: Options<'_>, yaml: &Document) {
    let kind = options.in_yaml("distributed_type");
    let has_other = options.on_command("num_processes").is_some()
        || kind.as_ref().is_some_and(|kind| kind.value.to_string() == "NO");
    let has_count = options.in_yaml("num_processes").is_some()
        || review.docs.stated(Key::Gpus).is_some()
        || (has_other && options.release >= Version(0, 34, 0));
    let likely = if options.in_yaml("deepspeed_config").is_some() { "DEEPSPEED" } else { "MULTI_GPU" };
    let machines = options.in_yaml("num_machines").and_then(|setting| setting.value.to::<u64>()).unwrap_or(1);
    let needed = [
        (kind.is_some(), "distributed_type", Value::from(likely), ""),
        (
            has_count,
            "num_processes",
            machines.saturating_mul(8).into(),
            "or however many GPUs all machines have",
        ),
    ];
    for (_, key, value, reason) in needed.into_iter().filter(|(is_there, ..)| !is_there) {
        let finding = review.error(&MISSING_KEY, format!("the Accelerate configuration has no {key}"));
        finding.fix([Edit::set(ACCELERATE_YAML, key, value)], reason);
        if let Some(start) = &yaml.span {
            finding.label(start, format!("no {key} in this file"));
        }
    }
}

fn values(review: &mut Review<'_>, options: Options<'_>) {
    let precision = options.get("mixed_precision").ok().flatten();
    if let Some(setting) = precision.as_ref().filter(|setting| setting.value == Value::Bool(false))
        && options.release >= BOOLEAN_NO_CRASHES
    {
        review
            .error(&YAML_NO, "mixed_precision is the truth value false, on which the launcher crashes")
            .at(&setting.origin, "YAML 1.1 reads this as false")
            .note(format!("releases before {BOOLEAN_NO_CRASHES} take it"))
            .fix([Edit::at(&setting.origin, "no")], "in quotes")
            .fix([Edit::drop(&setting.origin)], "");
    }
    let precision = precision.map(|setting| setting.with(setting.value.to_string().to_lowercase().into()));
    for (setting, choices) in [(precision, "no fp16 bf16 fp8"), (options.in_yaml("distributed_type"), TYPES)]
    {
        let Some(setting) = setting.filter(|setting| !matches!(setting.value, Value::Unknown(_))) else {
            continue;
        };
        let word = setting.value.to_string();
        if !among(choices, &word) && word != "false" {
            let meant = nearest(&word, choices.split(' ')).filter(|_| word != "fp32");
            review
                .error(
                    &BAD_VALUE,
                    format!("Accelerate has no {} {}", setting.origin.name(), setting.value.literal()),
                )
                .at(&setting.origin, "")
                .note(format!("it has {}", list(choices.split(' '), "and")))
                .fix([Edit::at(&setting.origin, meant.unwrap_or("no"))], "");
        }
    }
}

/// Records the number of processes as the GPU count.
pub(super) fn processes(review: &mut Review<'_>, options: Options<'_>) {
    let count = match options.get("num_processes") {
        _ if options.backend() == Ok(Some(Backend::Single)) => Ok(Setting::derived("one process", 1)),
        Ok(Some(setting)) => {
            match setting.value.to::<u64>().filter(|count| (1..=MAX_COUNT).contains(count)) {
                Some(count) => Ok(setting.with(count)),
                None => {
                    let message = format!(
                        "{} must be a count of processes, not {}",
                        setting.origin.name(),
                        setting.value.literal()
                    );
                    review.error(&BAD_VALUE, message).at(&setting.origin, "");
                    Err(Missing::after_error())
                }
            }
        }
        Ok(None) | Err(_) => return,
    };
    let machines = number(options, "num_machines").filter(|machines| machines.value > 1);
    let count = match (&machines, count) {
        (Some(machines), Ok(count)) if options.backend() != Ok(Some(Backend::Single)) => {
            check_rank(review, options, machines);
            spread(review, count, machines)
        }
        (_, count) => count,
    };
    // Another launcher's own count stands.
    if options.on_command("num_processes").is_some() || !review.job.gpus.is_mentioned() {
        review.job.gpus.fill(&count);
    }
    if let (Some(machines), Ok(count)) = (machines, count)
        && count.value.is_multiple_of(machines.value)
    {
        review.job.gpus_per_node.fill(&Ok(machines.with(count.value / machines.value)));
    }
}

fn number(options: Options<'_>, name: &str) -> Option<Setting<u64>> {
    let setting = options.get(name).ok()??;
    Some(setting.with(setting.value.to()?))
}

/// The processes that start when each machine gets as many.
fn spread(review: &mut Review<'_>, count: Setting<u64>, machines: &Setting<u64>) -> Known<u64> {
    let each = count.value / machines.value;
    let started = each * machines.value;
    let (severity, message) = match each {
        0 => (
            Severity::Error,
            format!("{count} counts all machines, which leaves each of {} no process", machines.value),
        ),
        _ if started < count.value => (
            Severity::Warning,
            format!("{count} starts only {started} processes, {each} on each of {} machines", machines.value),
        ),
        _ => return Ok(count),
    };
    review.report(&MACHINES, severity, message).at(&count.origin, "").at(&machines.origin, "").fix(
        [Edit::at(&count.origin, started.max(machines.value))],
        format!("for {} on each machine", each.max(1)),
    );
    if each == 0 { Err(Missing::after_error()) } else { Ok(count.with(started)) }
}

fn check_rank(review: &mut Review<'_>, options: Options<'_>, machines: &Setting<u64>) {
    // The other backends number the machines themselves, and the command's default overrides the file's.
    let is_static = options.on_command("rdzv_backend").is_none_or(|backend| backend.value.is("static"));
    if let Some(rank) =
        number(options, "machine_rank").filter(|rank| is_static && rank.value >= machines.value)
    {
        let last = machines.value - 1;
        review
            .error(
                &MACHINES,
                format!("{rank} is not among the ranks of {} machines, 0 to {last}", machines.value),
            )
            .at(&rank.origin, "")
            .at(&machines.origin, "")
            .fix([Edit::at(&rank.origin, last)], "on the last machine");
    }
}
