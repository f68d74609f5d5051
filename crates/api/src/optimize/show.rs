//! An optimisation as text, and its frontier as tables and a chart.

use pipeplan_render::{Axis, Chart, Point, Series};

use super::{Baseline, FrontierPoint, Optimization, Role, STEP_TIME, SearchFigures};
use crate::View;
use crate::table::Table;
use crate::text::{self, BOLD, GOOD, figure, percent, printable};

pub(super) fn text(result: &Optimization) -> String {
    let Some(search) = &result.search else { return text::simulation(&result.simulation) };
    let mut text = match result.frontier.as_slice() {
        [] => text::simulation(&result.simulation) + &verdict(search),
        points => {
            let heading =
                format!("{}, {} placement", text::describe(&result.simulation.check), search.placement);
            text::findings(&result.simulation.check.findings)
                + &format!("{BOLD}{heading}{BOLD:#}\n\n{}", table(points).text())
                + "\nFor a schedule to run, give one limit and -o schedule.csv.\n"
        }
    };
    if result.interrupted {
        text += "interrupted    this is the best so far\n";
    }
    text
}

fn objective(search: &SearchFigures) -> &'static str {
    if search.objective == STEP_TIME { "step time" } else { "longest span" }
}

/// A gap that is not zero never reads as zero.
fn gap(gap: f64) -> String {
    if gap > 0.0 && gap < 1e-4 { "0.01%".to_owned() } else { format!("{:.2}%", 100.0 * gap) }
}

fn verdict(search: &SearchFigures) -> String {
    let mut text = format!(
        "\nsearched for   the least {} within {} activations, {} placement\nlower bound    {} ms",
        objective(search),
        figure(search.max_activations),
        search.placement,
        figure(search.lower_bound_ms)
    );
    text += &match search.gap {
        0.0 => format!(": this schedule is {GOOD}optimal{GOOD:#}\n"),
        more => format!(": this schedule is within {} of the optimum\n", gap(more)),
    };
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

pub(super) fn table(points: &[FrontierPoint]) -> Table {
    let time = format!("{} (ms)", points.first().map_or("", |point| objective(&point.search)));
    let mut table = Table::new([
        "limit",
        "peak",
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
            figure(point.time_ms()),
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
pub(super) fn flat_table(points: &[FrontierPoint]) -> Table {
    let columns: [(&str, fn(&FrontierPoint) -> f64); 7] = [
        ("max_activations", |point| point.search.max_activations),
        ("peak_activations", |point| point.peak_activations),
        ("step_time_ms", |point| point.step_time_ms),
        ("longest_span_ms", |point| point.longest_span_ms),
        ("bubble_ratio", |point| point.bubble_ratio),
        ("lower_bound_ms", |point| point.search.lower_bound_ms),
        ("gap", |point| point.search.gap),
    ];
    let mut table = Table::new(columns.map(|(name, _)| name));
    for point in points {
        table.row(columns.map(|(_, value)| value(point).to_string()));
    }
    table
}

pub(super) fn chart(result: &Optimization, view: &View) -> Chart {
    let points = &result.frontier;
    let along = |value: fn(&FrontierPoint) -> f64| {
        points.iter().map(move |point| (point.search.max_activations, value(point)))
    };
    let (limit, time) =
        result.search.as_ref().map_or((0.0, ""), |search| (search.max_activations, objective(search)));
    let rivals = result.rivals.iter().filter(|rival| match rival.role {
        Role::Current => false,
        role => rival.name == "1f1b" || (role == Role::SamePlacement && rival.fits(limit)),
    });
    let rivals = rivals.map(|rival| Point::new(rival.peak, rival.time.as_ms()).label(&rival.name));
    let title = view.title.as_deref().map_or("Memory against time".to_owned(), printable);
    let x = Axis::linear("activations on a rank (micro-batches through 1/pp of the model)");
    Chart::new(title, x, Axis::linear(format!("{time} (ms)")))
        .series(Series::line("lower bound", along(|point| point.search.lower_bound_ms)))
        .series(Series::frontier("optimised", along(FrontierPoint::time_ms)))
        .series(Series::scatter("built in", rivals))
}
