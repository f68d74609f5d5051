//! An optimisation as text, and its frontier as tables and a chart.

use pipeplan_diagnostics::words::{figure, percent};
use pipeplan_evaluate::in_gib;
use pipeplan_render::{Axis, Chart, Point, Series};

use crate::documents::search::STEP_TIME;
use crate::style::{BOLD, GOOD, printable};
use crate::table::Table;
use crate::{Baseline, FrontierPoint, Optimization, Relation, SearchFigures, View, text};

pub(crate) fn text(result: &Optimization) -> String {
    let Some(search) = &result.search else { return text::summary::simulation(&result.simulation) };
    let mut text = match result.frontier.as_slice() {
        [] => text::summary::simulation(&result.simulation) + &verdict(search, result),
        points => {
            let heading = text::summary::describe(&result.simulation.check);
            text::findings::findings(&result.simulation.check.findings)
                + &format!("{BOLD}{heading}{BOLD:#}\n\n{}", table(points).text())
                + &format!("\nplacement      {}\n", search.placement)
                + "to run one     give its limit alone, and -o schedule.csv\n"
        }
    };
    if result.simulation.step.as_ref().is_some_and(|step| step.performance.is_some()) {
        text += "left out       the search's times are the schedule's alone, without gradient reduction or optimizer\n";
    }
    if result.simulation.step.as_ref().is_some_and(|step| step.lengths.is_some()) && !result.order_is_given {
        text += "planned for    the mean micro-batch, since one schedule serves every step; so are the search's times\n";
    }
    if result.interrupted {
        text += "interrupted    this is the best so far\n";
    }
    text
}

fn objective(search: &SearchFigures) -> &'static str {
    if search.objective == STEP_TIME { "step time" } else { "longest span" }
}

/// A gap that is not zero never reads as zero.
pub(crate) fn gap(gap: f64) -> String {
    if gap > 0.0 && gap < 1e-4 { "0.01%".to_owned() } else { format!("{:.2}%", 100.0 * gap) }
}

pub(crate) fn verdict(
    search: &SearchFigures,
    &Optimization { limited_by_gpu, order_is_given, .. }: &Optimization,
) -> String {
    let mut text = format!(
        "\nsearched for   the least {} within {} activation{}{}, {} placement\nlower bound    {} ms",
        objective(search),
        figure(search.max_activations),
        if search.max_activations == 1.0 { "" } else { "s" },
        if limited_by_gpu { " (what the GPU has room for)" } else { "" },
        search.placement,
        figure(search.lower_bound_ms)
    );
    let among = if order_is_given { " for this order of the micro-batches" } else { "" };
    text += &match search.gap {
        0.0 => format!(": this schedule is {GOOD}optimal{GOOD:#}{among}\n"),
        more => format!(": this schedule is within {} of the optimum{among}\n", gap(more)),
    };
    text.extend(search.microbatch_order.as_ref().map(|order| {
        let order: Vec<String> = order.iter().map(usize::to_string).collect();
        format!("feed in order  {}; the schedule numbers them from 0 as they come\n", order.join(","))
    }));
    let current = search.current.as_ref().filter(|current| current.schedule != "1f1b");
    text.extend(current.map(|own| format!("against yours  {}: {}\n", printable(&own.schedule), gain(own))));
    text.extend(search.one_f_one_b.as_ref().map(|plain| format!("against 1f1b   {}\n", gain(plain))));
    text += &match &search.best_builtin {
        Some(best) => format!("best built-in  {}: {}\n", best.schedule, gain(best)),
        None => "best built-in  none has this placement and keeps to the limit\n".to_owned(),
    };
    text.extend(search.faster_placement.as_ref().map(|other| {
        let advice = match other.placement {
            "bidirectional" => "it holds two copies of the weights".to_owned(),
            same if same == search.placement => "it has another number of chunks".to_owned(),
            placement => format!("try --placement {placement}"),
        };
        format!(
            "faster still   {} takes {} ms within the limit; {advice}\n",
            other.schedule,
            figure(other.time_ms)
        )
    }));
    text
}

fn gain(baseline: &Baseline) -> String {
    let theirs =
        format!("{} ms at a peak of {}", figure(baseline.time_ms), figure(baseline.peak_activations));
    match baseline.gain {
        0.0 => format!("the same as its {theirs}"),
        gain => {
            format!("{} {} than its {theirs}", percent(gain.abs()), if gain > 0.0 { "less" } else { "more" })
        }
    }
}

pub(crate) fn table(points: &[FrontierPoint]) -> Table {
    let time = format!("{} (ms)", points.first().map_or("", |point| objective(&point.search)));
    let mut table = Table::new([
        "limit",
        "peak",
        "peak (GiB)",
        "fits",
        &time,
        "bubble",
        "bound (ms)",
        "gap",
        "gain on 1f1b",
        "best built-in",
        "gain on it",
    ]);
    for point in points {
        let search = &point.search;
        let gain =
            |baseline: &Option<Baseline>| baseline.as_ref().map(|it| percent(it.gain)).unwrap_or_default();
        table.row([
            figure(search.max_activations),
            figure(point.peak_activations),
            point.peak_memory_bytes.map(|bytes| format!("{:.1}", in_gib(bytes))).unwrap_or_default(),
            point.fits.map_or("", |fits| if fits { "yes" } else { "no" }).to_owned(),
            figure(search.objective_ms),
            percent(point.bubble_ratio),
            figure(search.lower_bound_ms),
            gap(search.gap),
            gain(&search.one_f_one_b),
            search.best_builtin.as_ref().map_or("", |best| &best.schedule).to_owned(),
            gain(&search.best_builtin),
        ]);
    }
    table.without_empty_columns()
}

/// Unrounded figures under the names of the JSON fields.
pub(crate) fn flat_table(points: &[FrontierPoint]) -> Table {
    let mut table = Table::new([
        "max_activations",
        "peak_activations",
        "step_time_ms",
        "longest_span_ms",
        "bubble_ratio",
        "lower_bound_ms",
        "gap",
        "peak_memory_bytes",
    ]);
    for point in points {
        let FrontierPoint { step_time_ms, longest_span_ms, bubble_ratio, peak_activations, .. } = *point;
        let SearchFigures { max_activations, lower_bound_ms, gap, .. } = point.search;
        let figures = [
            max_activations,
            peak_activations,
            step_time_ms,
            longest_span_ms,
            bubble_ratio,
            lower_bound_ms,
            gap,
        ];
        let bytes = point.peak_memory_bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
        table.row(figures.map(|figure| figure.to_string()).into_iter().chain([bytes]));
    }
    table.without_empty_columns()
}

pub(crate) fn chart(result: &Optimization, view: &View) -> Chart {
    let points = &result.frontier;
    let along = |value: fn(&FrontierPoint) -> f64| {
        points.iter().map(move |point| (point.search.max_activations, value(point)))
    };
    let (limit, time) =
        points.last().map_or((0.0, ""), |point| (point.search.max_activations, objective(&point.search)));
    let alternatives = result.alternatives.iter().filter(|alternative| match alternative.relation {
        Relation::Current => false,
        relation => {
            alternative.name == "1f1b" || (relation == Relation::SamePlacement && alternative.fits(limit))
        }
    });
    let alternatives = alternatives
        .map(|alternative| Point::new(alternative.peak, alternative.time.as_ms()).label(&alternative.name));
    let title = view.title.as_deref().map_or("Memory against time".to_owned(), printable);
    let x = Axis::linear("activations on a rank (micro-batches through 1/pp of the model)");
    Chart::new(title, x, Axis::linear(format!("{time} (ms)")))
        .series(Series::line("lower bound", along(|point| point.search.lower_bound_ms)))
        .series(Series::frontier("optimised", along(|point| point.search.objective_ms)))
        .series(Series::scatter("built in", alternatives))
}
