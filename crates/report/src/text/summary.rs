//! The verdict of `check` and the summary of `simulate`.

use pipeplan_core::{Time, Timeline};
use pipeplan_diagnostics::words::{count, figure, list, percent};
use pipeplan_diagnostics::{Severity, Value};
use pipeplan_evaluate::{Question, Undecided, in_gib};
use pipeplan_job::Finding;

use super::measurement::measurement;
use super::{prediction as predicted, variation};
use crate::style::{ASIDE, BAD, BOLD, GOOD, printable};
use crate::table::Table;
use crate::text::findings::{findings, wants};
use crate::{Check, Fixed, Layout, Simulation, Step, pictures};

/// Larger steps get no timeline or critical path in the terminal, which would run them a second time.
const MOST_ACTIONS_SHOWN: u64 = 300_000;

pub(crate) fn check(check: &Check) -> String {
    let mut text = findings(&check.findings);
    for (want, rules) in wants(&check.skipped) {
        text += &format!("{ASIDE}skipped:{ASIDE:#} {}: {}\n", rules.join(", "), printable(&want));
    }
    text + &predicted::memory(check) + &measurement(check) + &verdict(check)
}

/// The errors with the fix that each got, and then the verdict on the edited files.
pub(crate) fn fixed(result: &Fixed) -> String {
    let edited = match result.fixed.len() {
        0 => String::new(),
        1 => format!("{BOLD}with this fix:{BOLD:#}\n"),
        several => format!("{BOLD}with these {several} fixes:{BOLD:#}\n"),
    };
    let unfixed =
        result.unfixed.as_ref().map(|why| format!("{BOLD}nothing is changed:{BOLD:#} {}\n", printable(why)));
    findings(&result.fixed) + &edited + &check(&result.check) + &unfixed.unwrap_or_default()
}

fn verdict(check: &Check) -> String {
    let open: String =
        check.undecided.iter().map(|open| format!("  {}\n", printable(&undecided(open)))).collect();
    let counts =
        check.would_run_on.as_ref().map(|counts| format!("  {}\n", counts.text())).unwrap_or_default();
    let errors: Vec<_> = check.findings.iter().filter(|finding| finding.is_error()).collect();
    let under = check.framework.as_ref().map(|framework| format!(" under {framework}")).unwrap_or_default();
    let warnings = check.findings.iter().filter(|finding| finding.severity == Severity::Warning).count();
    let is_allowed =
        |finding: &&Finding| finding.usual_severity.is_some_and(|usual| usual < finding.severity);
    let allowed = check.findings.iter().filter(is_allowed).count();
    match errors.first() {
        Some(first) => {
            let errors = count(errors.len() as u64, "error");
            format!("{BAD}fails{BAD:#}{under}: {errors}; `pipeplan explain {}` says more\n", first.rule)
        }
        None if !open.is_empty() => {
            let known = Some(describe(check)).filter(|known| !known.is_empty());
            let known = known.map(|known| format!("no error so far: {known}\n")).unwrap_or_default();
            format!("{known}{ASIDE}cannot tell{ASIDE:#}{under}:\n{open}{counts}")
        }
        // A warning may be of something that stops the job, such as a misspelt flag.
        None if warnings + allowed > 0 => {
            let kinds = [(warnings, "warning"), (allowed, "allowed finding")].into_iter();
            let found =
                Vec::from_iter(kinds.filter(|kind| kind.0 > 0).map(|(n, kind)| count(n as u64, kind)));
            format!("no error but {}{under}: {}\n", found.join(" and "), describe(check))
        }
        None if check.skipped.is_empty() => format!("{GOOD}runs{GOOD:#}{under}: {}\n", describe(check)),
        None => format!("{GOOD}no error{GOOD:#}{under} in the checks that ran: {}\n", describe(check)),
    }
}

/// `whether it fits is unknown, as it needs the vocabulary size; give --vocab`.
pub(crate) fn undecided(open: &Undecided) -> String {
    let question = match open.question {
        Question::Runs => "whether it starts",
        Question::Fits => "whether it fits",
        Question::Time => "how long a step takes",
    };
    let settle = open.flag.as_ref().map(|flag| format!("; give {flag}")).unwrap_or_default();
    format!("{question} is unknown, as {}{settle}", open.reason)
}

/// `1f1b, 8 GPUs = dp 2 x pp 4, global batch 64 = 4 samples x 8 micro-batches x dp 2`, as far as it is known.
pub(crate) fn describe(check: &Check) -> String {
    let Layout { gpus, dp, tp, pp, cp, ep, microbatches, accum, micro_batch, global_batch, chunks, .. } =
        check.layout;
    let named = |name: &str, value: Option<u64>| value.map(|value| format!("{name} {value}"));
    let several = |value: Option<u64>| value.filter(|&value| value > 1);
    let counted = |value: Option<u64>, noun| value.map(|value| count(value, noun));
    let equation = |total: Option<String>, factors: Vec<Option<String>>| {
        let factors = factors.into_iter().flatten().collect::<Vec<_>>().join(" x ");
        total
            .into_iter()
            .chain((!factors.is_empty()).then_some(factors))
            .reduce(|total, factors| format!("{total} = {factors}"))
    };
    let degrees = vec![named("dp", dp), named("tp", several(tp)), named("pp", pp), named("cp", several(cp))];
    let pass =
        [micro_batch, microbatches, dp].into_iter().try_fold(1_u64, |pass, factor| pass.checked_mul(factor?));
    let repeated = pass.zip(global_batch).is_some_and(|(pass, global)| pass < global);
    let uneven =
        check.run.as_ref().filter(|run| run.schedule.placement() == pipeplan_core::Placement::Custom);
    let repeats = named("accumulation", several(accum).filter(|_| accum != microbatches || repeated));
    let batch = match (global_batch, micro_batch) {
        // Packed by tokens, the last micro-batch need not be full.
        (Some(global), Some(most)) if pass > Some(global) => {
            counted(microbatches, "micro-batch").map(|each| {
                format!("global batch {global}, in {each} of up to {} on each replica", count(most, "sample"))
            })
        }
        (Some(_), Some(_)) if microbatches.is_some() => {
            let factors = vec![
                counted(micro_batch, "sample"),
                counted(microbatches, "micro-batch"),
                repeats,
                named("dp", dp),
            ];
            equation(named("global batch", global_batch), factors)
        }
        _ => equation(None, vec![counted(microbatches, "micro-batch"), repeats]),
    };
    let schedule =
        check.schedule.as_deref().filter(|_| pp > Some(1) || check.framework.is_none()).map(printable);
    let parts = [
        schedule,
        equation(counted(gpus, "GPU"), degrees),
        named("ep", several(ep)),
        counted(uneven.map(|run| run.schedule.stages().into()), "stage")
            .or(counted(several(chunks), "chunk")),
        batch,
    ];
    let layers =
        check.layout.layers_per_stage.as_ref().filter(|layers| layers.len() > 1 && layers.len() <= 32);
    let layers = layers.map(|layers| format!("\nlayers by stage: {}", Value::from(layers.clone())));
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + &layers.unwrap_or_default()
}

pub(crate) fn simulation(simulation: &Simulation) -> String {
    let check = &simulation.check;
    let run = check.run.as_ref().filter(|run| run.schedule.action_count() <= MOST_ACTIONS_SHOWN);
    let timeline = run.and_then(|run| run.timeline().ok());
    let picture = timeline.as_ref().map(pictures::terminal).unwrap_or_default();
    let Some(step) = simulation.step.as_ref() else {
        // Without the times that were asked for, a picture is of use only to show where a schedule stalls.
        let stalled = if check.failure().is_some() { picture.as_str() } else { "" };
        return findings(&check.findings) + stalled + &measurement(check) + &verdict(check);
    };
    let picture = match run.and_then(|run| run.measured.as_ref()).filter(|_| simulation.measured.is_some()) {
        Some(measured) => pictures::terminal_beside(measured, timeline.as_ref()),
        None => picture,
    };
    let mut text = findings(&check.findings) + &format!("{BOLD}{}{BOLD:#}\n\n{picture}", describe(check));
    text += &format!("{}\n{}", rank_table(step).text(), figures(simulation, step, timeline.as_ref()));
    text.extend(simulation.measured.as_ref().map(super::measured::measured));
    text + &if check.valid { String::new() } else { verdict(check) }
}

/// The lines from `step time` on, each a label and its words.
pub(crate) fn figures(simulation: &Simulation, step: &Step, timeline: Option<&Timeline>) -> String {
    let check = &simulation.check;
    let measured = simulation
        .measured
        .as_ref()
        .map(|run| format!(" simulated, {} ms measured", figure(run.step_time_ms)));
    let beside = measured.or(step.is_jittered().then(|| " without jitter".to_owned()));
    let mut text = format!(
        "{BOLD}step time      {} ms{}{BOLD:#}\n",
        figure(step.step_time_ms),
        beside.unwrap_or_default()
    );
    text.extend(step.spread.as_ref().map(variation::spread));
    text.extend(step.lengths.as_ref().map(variation::lengths));
    text.extend(step.gains.as_ref().map(variation::gains));
    let (mut whole, mut pipeline_ms) = ("the step", step.step_time_ms);
    if let (Some(performance), Some(range)) = (&step.performance, step.step_time_range_ms) {
        text += &predicted::performance(performance, step.step_time_ms, range, check.layout.gpus);
        (whole, pipeline_ms) = ("the schedule", performance.pipeline_time_ms);
    }
    text += &predicted::memory(check);
    text += &measurement(check);
    text += &format!(
        "bubble         {} of {whole}, {} of the busy time\n",
        percent(step.bubble_ratio),
        percent(step.idle_over_busy)
    );
    if step.longest_span_ms < pipeline_ms {
        text += &format!(
            "longest span   {} ms, the step time where steps overlap\n",
            figure(step.longest_span_ms)
        );
    }
    text.extend(timeline.map(critical_path));
    for (rank, figures) in step.ranks.iter().enumerate() {
        text.extend(figures.actions.as_ref().map(|actions| format!("rank {rank}: {}\n", actions.join(" "))));
    }
    text.extend(step.critical_path.as_ref().map(|path| format!("critical: {}\n", path.join(" "))));
    let unchecked = check.skipped.iter().map(|skipped| format!("{} (needs {})", skipped.rule, skipped.flag));
    // A bare schedule has no ranks or batches to add up, so nobody misses those checks.
    let Layout { gpus, dp, micro_batch, global_batch, .. } = check.layout;
    let is_bare = check.framework.is_none()
        && check.memory.is_none()
        && [gpus, dp, micro_batch, global_batch] == [None; 4];
    if !check.skipped.is_empty() && !is_bare {
        text += &format!("skipped        {}\n", printable(&list(unchecked, "and")));
    }
    text
}

fn critical_path(timeline: &Timeline) -> String {
    let path = timeline.critical_path();
    let mut shares = vec![Time::ZERO; timeline.summary().ranks.len()];
    for (at, span) in path.iter().filter_map(|&at| Some((at, timeline.span(at)?))) {
        shares[at.rank.index()] = shares[at.rank.index()] + (span.end - span.start);
    }
    let (rank, time) = shares.into_iter().enumerate().max_by_key(|&(_, time)| time).unwrap_or_default();
    format!(
        "critical path  {}, with {} ms on rank {rank}\n",
        count(path.len() as u64, "action"),
        figure(time.as_ms())
    )
}

pub(crate) fn rank_table(step: &Step) -> Table {
    let mut table = Table::new([
        "rank",
        "busy (ms)",
        "idle (ms)",
        "warm-up",
        "steady",
        "cool-down",
        "peak activations",
        "peak (GiB)",
    ]);
    for (index, rank) in step.ranks.iter().enumerate() {
        let figures = [
            rank.busy_ms,
            rank.idle_ms,
            rank.warmup_idle_ms,
            rank.steady_idle_ms,
            rank.cooldown_idle_ms,
            rank.peak_activations,
        ];
        let memory = rank.peak_memory_bytes.map(|bytes| format!("{:.1}", in_gib(bytes)));
        table.row([index.to_string()].into_iter().chain(figures.map(figure)).chain(memory));
    }
    table.without_empty_columns()
}
