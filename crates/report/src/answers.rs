//! Each result as a page shows it: a verdict, findings, a few figures and tables. The words are those of the text.

use anstream::adapter::strip_str;
use pipeplan_diagnostics::words::{count, figure, list, percent};
use pipeplan_diagnostics::{Label, Refusal, Severity};
use pipeplan_evaluate::{Verdict, in_gib, is_about_memory};
use pipeplan_job::Finding;
use pipeplan_render::answer::{self as shown, Answer, KeyFigure, Place, Tone};

use crate::table::Table;
use crate::text::findings::{clipped, wants};
use crate::text::{self, summary};
use crate::{Calibration, Check, Comparison, Measured, Optimization, Plan, Simulation};

/// The width of the labels in a report's lines of figures.
const LABEL_WIDTH: usize = 15;
/// A sweep has a ranking for each point, and a page shows the first ones.
const MOST_RANKINGS: usize = 64;

/// Why pipeplan cannot tell, as a page shows it.
pub fn refusal_answer(refusal: &Refusal) -> Answer {
    let finding = shown::Finding {
        severity: "error",
        message: clipped(&refusal.message),
        places: places(&refusal.labels),
        notes: refusal.help.clone(),
        ..Default::default()
    };
    Answer { findings: vec![finding], ..Answer::default() }
}

pub(crate) fn of_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Answer {
    let show = |finding: &Finding| shown::Finding {
        severity: match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            _ => "note",
        },
        rule: finding.rule,
        message: clipped(&finding.message),
        places: places(&finding.labels),
        notes: finding.notes.clone(),
        fixes: finding.fixes.iter().map(|fix| fix.message.clone()).collect(),
    };
    Answer { findings: findings.into_iter().map(show).collect(), ..Answer::default() }
}

fn places(labels: &[Label]) -> Vec<Place> {
    let place = |label: &Label| {
        let ((line, column), file) = (label.span.position(), label.span.source().name().to_owned());
        Place { file, line, column, source: label.quoted(), text: clipped(&label.text) }
    };
    labels.iter().map(place).collect()
}

fn verdict(tone: Tone, headline: &str, reason: &str) -> Option<shown::Verdict> {
    Some(shown::Verdict { tone, headline: headline.into(), reason: strip_str(reason.trim()).to_string() })
}

fn key_figure(name: &str, value: String, unit: impl Into<String>) -> KeyFigure {
    KeyFigure { name: name.into(), value, unit: unit.into() }
}

/// A report's lines of figures, each a label and its words, as a table; none if there are no lines.
fn lines(text: &str) -> Option<shown::Table> {
    let mut table = Table::new(["", ""]);
    for line in strip_str(text).to_string().lines().filter(|line| !line.is_empty()) {
        let (label, words) = line.split_at_checked(LABEL_WIDTH).unwrap_or(("", line));
        table.row([label.trim(), words.trim()]);
    }
    Some(table.shown()).filter(|table| !table.rows.is_empty())
}

fn job_verdict(check: &Check) -> Option<shown::Verdict> {
    let under = check.framework.as_ref().map(|framework| format!(" under {framework}")).unwrap_or_default();
    let with = |severity| check.findings.iter().filter(move |finding| finding.severity == severity);
    let warnings = with(Severity::Warning).count() as u64;
    let hangs = || {
        let unfinished = check.run.as_ref().filter(|run| run.summary.is_none());
        unfinished.is_some_and(|run| run.timeline().is_ok_and(|timeline| timeline.deadlock().is_some()))
    };
    let fits = if check.fits == Some(true) { " and fits" } else { "" };
    let (tone, headline) = match check.verdict {
        Verdict::Fails if with(Severity::Error).all(is_about_memory) => (Tone::Bad, "Does not fit".into()),
        Verdict::Fails if hangs() => (Tone::Bad, format!("Hangs{under}")),
        Verdict::Fails => (Tone::Bad, format!("Fails{under}")),
        Verdict::CannotTell => (Tone::Unsure, format!("Cannot tell{under}")),
        _ if warnings > 0 => (Tone::Unsure, format!("No error but {}{under}", count(warnings, "warning"))),
        _ if check.skipped.is_empty() => (Tone::Good, format!("Runs{fits}{under}")),
        _ if fits.is_empty() => (Tone::Good, format!("Passes the checks that ran{under}")),
        _ => (Tone::Good, format!("Fits, and passes the checks that ran{under}")),
    };
    let open = check.undecided.iter().map(summary::undecided);
    let counts = check.would_run_on.iter().map(|counts| counts.text());
    let job = summary::describe(check).replace('\n', "; ");
    verdict(tone, &headline, &open.chain(counts).chain([job]).collect::<Vec<_>>().join("\n"))
}

fn peak_memory(check: &Check) -> Option<KeyFigure> {
    let memory = check.memory.as_ref()?;
    let usable = format!("of {:.1} GiB", in_gib(memory.usable_bytes));
    Some(key_figure("peak memory", format!("{:.1}", in_gib(memory.peak_bytes)), usable))
}

pub(crate) fn check(check: &Check) -> Answer {
    let skipped = wants(&check.skipped)
        .map(|(want, rules)| format!("{:<LABEL_WIDTH$}{}: {want}\n", "skipped", list(rules, "and")));
    Answer {
        verdict: job_verdict(check),
        figures: peak_memory(check).into_iter().collect(),
        details: lines(
            &(text::prediction::memory(check)
                + &text::measurement::measurement(check)
                + &skipped.collect::<String>()),
        )
        .into_iter()
        .collect(),
        ..of_findings(&check.findings)
    }
}

pub(crate) fn simulation(simulation: &Simulation) -> Answer {
    let mut answer = check(&simulation.check);
    let Some(step) = &simulation.step else { return answer };
    let performance = step.performance.as_ref();
    let name = if simulation.measured.is_some() { "simulated step" } else { "step time" };
    let figures = [
        Some(key_figure(name, figure(step.step_time_ms), "ms")),
        step.spread
            .as_ref()
            .filter(|_| step.is_jittered())
            .map(|it| key_figure("median", figure(it.median_ms), "ms")),
        step.spread.as_ref().map(|it| key_figure("95th percentile", figure(it.p95_ms), "ms")),
        Some(key_figure("bubble", percent(step.bubble_ratio), "")),
        peak_memory(&simulation.check)
            .or_else(|| Some(key_figure("peak activations", figure(step.peak_activations), ""))),
        performance.map(|it| key_figure("throughput", format!("{:.0}", it.tokens_per_second), "tokens/s")),
        performance.map(|it| key_figure("MFU", percent(it.mfu), "")),
    ];
    answer.figures = figures.into_iter().flatten().collect();
    let details = [lines(&summary::figures(simulation, step, None)), Some(summary::rank_table(step).shown())];
    answer.details = details.into_iter().flatten().collect();
    if let Some(run) = &simulation.measured {
        add_measured(&mut answer, run);
        if simulation.check.valid {
            let words = strip_str(&text::measured::verdict(run)).to_string();
            let tone = if run.host_only || !run.fixes.is_empty() { Tone::Unsure } else { Tone::Good };
            answer.verdict = verdict(tone, "Measured", &words);
        }
    }
    answer
}

fn add_measured(answer: &mut Answer, run: &Measured) {
    answer.figures.insert(0, key_figure("measured step", figure(run.step_time_ms), "ms"));
    answer.tables.push(text::measured::causes(run).shown());
    answer.tables.extend((!run.fixes.is_empty()).then(|| text::measured::fixes(run).shown()));
    answer.details.push(text::measured::stages(run).shown());
}

pub(crate) fn comparison(comparison: &Comparison) -> Answer {
    use text::comparison::{heading, own_rows, table, verdict as fastest};
    let mut answer = of_findings(own_rows(comparison).flat_map(|row| &row.check.findings));
    let points = comparison.points.len();
    answer.verdict = match (comparison.verdict, comparison.rankings().next()) {
        (Verdict::Fails, _) => verdict(Tone::Bad, "None of them runs", ""),
        (Verdict::CannotTell, _) | (_, None) => verdict(Tone::Unsure, "Cannot tell which is fastest", ""),
        (_, Some((_, rows))) if points == 1 => {
            verdict(Tone::Good, "Fastest", &fastest(rows).unwrap_or_default())
        }
        _ => verdict(Tone::Good, "A sweep", &format!("over {}", count(points as u64, "point"))),
    };
    if points == 1 {
        answer.tables.extend(comparison.rankings().map(|(_, rows)| table(rows).shown()));
    } else {
        let mut winners = Table::new(["at", "fastest"]);
        for (point, rows) in comparison.rankings() {
            winners
                .row([heading(point, rows), fastest(rows).unwrap_or_else(|| "none is known to run".into())]);
        }
        let ranking = |(point, rows)| shown::Table { title: heading(point, rows), ..table(rows).shown() };
        answer.details.push(winners.shown());
        answer.details.extend(comparison.rankings().take(MOST_RANKINGS).map(ranking));
    }
    if let Some(run) = comparison.results.iter().find_map(|row| row.measured.as_ref()) {
        add_measured(&mut answer, run);
    }
    answer
}

pub(crate) fn optimization(result: &Optimization) -> Answer {
    let mut answer = simulation(&result.simulation);
    let Some(search) = &result.search else { return answer };
    if !result.frontier.is_empty() {
        let tables = vec![text::optimization::table(&result.frontier).shown()];
        return Answer { figures: vec![], tables, details: vec![], ..answer };
    }
    answer.tables.extend(lines(&text::optimization::verdict(search, result)));
    if let Some(verdict) = answer.verdict.as_mut().filter(|verdict| verdict.tone == Tone::Good) {
        verdict.headline = match search.gap {
            0.0 => "Optimal".into(),
            gap => format!("Within {} of the optimum", text::optimization::gap(gap)),
        };
    }
    answer
}

pub(crate) fn plan(plan: &Plan) -> Answer {
    if !plan.sizes.is_empty() {
        let tables = [Some(text::sizes::table(plan).shown()), lines(&text::sizes::remarks(plan))];
        return Answer { tables: tables.into_iter().flatten().collect(), ..Answer::default() };
    }
    let mut answer = of_findings(&plan.findings);
    let open = plan.undecided.iter().map(summary::undecided);
    let fastest = plan.candidates.first();
    let reason = open.chain(fastest.map(|it| it.outline())).collect::<Vec<_>>().join("\n");
    answer.verdict = match plan.verdict {
        Verdict::Runs => verdict(Tone::Good, "Fastest", &reason),
        Verdict::Fails => verdict(Tone::Bad, "No layout runs", &reason),
        Verdict::CannotTell => verdict(Tone::Unsure, "Cannot tell", &reason),
    };
    answer.tables.extend(fastest.map(|_| text::plan::table(plan).shown()));
    let remarks = fastest.map(|fastest| text::plan::remarks(plan, fastest)).unwrap_or_default();
    answer.tables.extend(lines(&(remarks + &text::prediction::unmodelled(&plan.unmodelled))));
    for (place, candidate) in (1..).zip(&plan.candidates) {
        let mut table = Table::new([""]);
        text::plan::settings(&candidate.words, plan).lines().for_each(|line| table.row([line.trim()]));
        answer
            .details
            .push(shown::Table { title: format!("{place}. {}", candidate.outline()), ..table.shown() });
    }
    answer.details.extend(lines(&text::plan::tally(plan)));
    answer
}

pub(crate) fn calibration(calibration: &Calibration) -> Answer {
    let tables =
        [Some(text::calibration::runs(calibration).shown()), lines(&text::calibration::figures(calibration))];
    Answer {
        verdict: verdict(Tone::Good, &text::calibration::heading(calibration), ""),
        tables: tables.into_iter().flatten().collect(),
        ..Answer::default()
    }
}
