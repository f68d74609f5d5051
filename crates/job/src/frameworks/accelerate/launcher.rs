//! What `accelerate launch` makes of its YAML and its command line, before any worker starts.

use super::keys::{NESTED_KEY_IGNORED, UNKNOWN_KEY, blocks, top_level};
use super::options::{Backend, Options};
use crate::frameworks::deepspeed::config::{Held, literal};
use crate::frameworks::deepspeed::file::point;
use crate::frameworks::deepspeed::keys::among;
use crate::rules::BAD_VALUE;
use crate::words::{list, nearest};
use crate::{Document, Edit, FlawKind, Gap, Key, Namespace, Review, Rule, Severity, Value, Version};

static YAML_SYNTAX: Rule = Rule {
    id: "yaml-syntax",
    summary: "The Accelerate configuration parses as YAML 1.1, and sets each key once.",
    why: "PyYAML takes no tab between tokens and no second document. Of a repeated key it keeps the last without a word.",
    example: "A block that is indented with a tab fails.",
    upstream: "Accelerate: commands/config/config_args.py, load_config_from_file",
};

static MISSING_KEY: Rule = Rule {
    id: "accelerate-missing-key",
    summary: "The Accelerate configuration has distributed_type, and it or the command has num_processes.",
    why: "The launcher has no default for either, but type NO runs one process. num_processes counts all machines, and \
          before 0.34.0 it must be in the file.",
    example: "`distributed_type: DEEPSPEED` alone fails.",
    upstream: "Accelerate: commands/config/config_args.py, process_config; commands/launch.py",
};

static YAML_NO: Rule = Rule {
    id: "yaml-no",
    summary: "`mixed_precision: 'no'` has its quotes.",
    why: "Without them YAML 1.1 reads a truth value, on which the launcher crashes from 0.34.0.",
    example: "`mixed_precision: no` fails in 1.16.0 and runs in 0.27.0.",
    upstream: "Accelerate: utils/launch.py, prepare_deepspeed_cmd_env",
};

static ONE_BACKEND: Rule = Rule {
    id: "one-backend",
    summary: "The launcher's command names one backend, and --multi_gpu has at least 2 processes.",
    why: "--cpu, --multi_gpu, --tpu, --use_deepspeed and --use_fsdp exclude each other.",
    example: "--multi_gpu --use_deepspeed fails; --use_deepspeed alone uses every process.",
    upstream: "Accelerate: commands/launch.py, _validate_launch_command",
};

pub(super) static RULES: [&Rule; 6] =
    [&YAML_SYNTAX, &UNKNOWN_KEY, &MISSING_KEY, &NESTED_KEY_IGNORED, &YAML_NO, &ONE_BACKEND];

const BOOLEAN_NO_CRASHES: Version = Version(0, 34, 0);

const TYPES: &str = "NO MULTI_CPU MULTI_GPU MULTI_NPU MULTI_MLU MULTI_SDAA MULTI_MUSA MULTI_XPU MULTI_HPU MULTI_NEURON \
    DEEPSPEED FSDP TP XLA TPU MPS MEGATRON_LM";

pub(super) fn check(review: &mut Review<'_>, options: Options<'_>) {
    command(review, options);
    let Some(yaml) = review.job.document(Namespace::Yaml) else { return };
    if let Some(gap) = &yaml.unseen {
        return review.skip(&UNKNOWN_KEY, gap);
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
    if yaml.flaws.iter().all(|flaw| flaw.kind != FlawKind::Unreadable) {
        top_level(review, options, yaml);
        required(review, options, yaml);
        values(review, options);
        blocks(review, options, yaml);
    }
}

fn command(review: &mut Review<'_>, options: Options<'_>) {
    let flags = ["multi_gpu", "cpu", "tpu", "use_deepspeed", "use_fsdp"];
    let given: Vec<Held> = flags.into_iter().filter_map(|name| options.on_command(name)).collect();
    let Some(first) = given.first() else { return };
    let is_one = |held: &Held| held.value.to::<i64>().is_some_and(|processes| processes < 2);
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
        || review.job.stated(Key::Gpus).is_some()
        || (has_other && options.release >= Version(0, 34, 0));
    let likely = if options.in_yaml("deepspeed_config").is_some() { "DEEPSPEED" } else { "MULTI_GPU" };
    let machines = options.in_yaml("num_machines").and_then(|held| held.value.to::<u64>()).unwrap_or(1);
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
        let finding = review.report(
            &MISSING_KEY,
            Severity::Error,
            format!("the Accelerate configuration has no {key}"),
        );
        finding.fix([Edit::set(Namespace::Yaml, key, value)], reason);
        if let Some(start) = &yaml.span {
            finding.label(start, format!("no {key} in this file"));
        }
    }
}

fn values(review: &mut Review<'_>, options: Options<'_>) {
    let precision = options.get("mixed_precision").ok().flatten();
    if let Some(held) = precision.as_ref().filter(|held| held.value == Value::Bool(false))
        && options.release >= BOOLEAN_NO_CRASHES
    {
        review
            .report(
                &YAML_NO,
                Severity::Error,
                "mixed_precision is the truth value false, on which the launcher crashes",
            )
            .at(&held.origin, "YAML 1.1 reads this as false")
            .note(format!("releases before {BOOLEAN_NO_CRASHES} take it"))
            .fix([Edit::at(&held.origin, "no")], "in quotes")
            .fix([Edit::drop(&held.origin)], "");
    }
    let precision = precision.map(|held| held.with(held.value.to_string().to_lowercase().into()));
    for (held, choices) in [(precision, "no fp16 bf16 fp8"), (options.in_yaml("distributed_type"), TYPES)] {
        let Some(held) = held.filter(|held| !matches!(held.value, Value::Unknown(_))) else { continue };
        let word = held.value.to_string();
        if !among(choices, &word) && word != "false" {
            let meant = nearest(&word, choices.split(' ')).filter(|_| word != "fp32");
            review
                .report(
                    &BAD_VALUE,
                    Severity::Error,
                    format!("Accelerate has no {} {}", held.origin.name(), literal(&held.value)),
                )
                .at(&held.origin, "")
                .note(format!("it has {}", list(choices.split(' '), "and")))
                .fix([Edit::at(&held.origin, meant.unwrap_or("no"))], "");
        }
    }
}

/// Records the number of processes as the GPU count.
pub(super) fn processes(review: &mut Review<'_>, options: Options<'_>) {
    let count = match options.get("num_processes") {
        _ if options.backend() == Ok(Some(Backend::Single)) => Ok(crate::Setting::derived("one process", 1)),
        Ok(Some(held)) => match held.value.to::<u64>().filter(|count| (1..=crate::MAX_COUNT).contains(count))
        {
            Some(count) => Ok(held.with(count)),
            None => {
                let message = format!(
                    "{} must be a count of processes, not {}",
                    held.origin.name(),
                    literal(&held.value)
                );
                review.report(&BAD_VALUE, Severity::Error, message).at(&held.origin, "");
                Err(Gap::blocked())
            }
        },
        Ok(None) | Err(_) => return,
    };
    // Another launcher's own count stands.
    if options.on_command("num_processes").is_some() || !review.facts.mentions(Key::Gpus) {
        review.facts.fill(Key::Gpus, &count);
    }
    let machines =
        options.get("num_machines").ok().flatten().and_then(|held| Some(held.with(held.value.to::<u64>()?)));
    if let (Some(machines), Ok(count)) = (machines, count)
        && machines.value > 1
        && count.value.is_multiple_of(machines.value)
    {
        review.facts.fill(Key::GpusPerNode, &Ok(machines.with(count.value / machines.value)));
    }
}
