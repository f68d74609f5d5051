//! A measured run's stage times, and where its step differs from the expected one.

use pipeplan_diagnostics::words::{count, figure, percent};
use pipeplan_measure::Remedy;

use crate::Measured;
use crate::style::{BOLD, printable};
use crate::table::Table;

pub(crate) fn measured(measured: &Measured) -> String {
    let steps = match measured.step_times_ms.len() as u64 {
        1 => "one step".to_owned(),
        steps => format!("the median of {}", count(steps, "step")),
    };
    let of = measured.schedule.map(|name| format!(" of {name}")).unwrap_or_default();
    let on =
        if measured.replicas > 1 { format!(" on {} replicas", measured.replicas) } else { String::new() };
    let clock = if measured.on_device { "GPU" } else { "host" };
    let (step, bubble) = (figure(measured.step_time_ms), percent(measured.bubble_ratio));
    let heading = format!(
        "{BOLD}measured       {step} ms{BOLD:#}, bubble {bubble}: {steps}{of}{on}, timed on the {clock}"
    );
    let tables = [stages(measured), causes(measured)].map(|table| table.text()).join("\n");
    let fixes =
        if measured.fixes.is_empty() { String::new() } else { format!("\n{}", fixes(measured).text()) };
    format!("\n{heading}\n\n{tables}{}{fixes}", verdict(measured))
}

pub(crate) fn stages(measured: &Measured) -> Table {
    let mut table = Table::new(["stage", "rank", "forward (ms)", "backward (ms)", "of which weight"]);
    for (index, stage) in measured.stages.iter().enumerate() {
        let times = [Some(stage.forward_ms), stage.backward_ms, stage.weight_ms]
            .map(|ms| ms.map(figure).unwrap_or_default());
        table.row([index.to_string(), stage.rank.to_string()].into_iter().chain(times));
    }
    table.without_empty_columns()
}

pub(crate) fn causes(measured: &Measured) -> Table {
    let mut table = Table::new(["where the time goes", "ms", ""]);
    let basis = if measured.expected_from_job {
        "simulated with the job's costs"
    } else {
        "even stages, free communication"
    };
    table.row(["expected", &format!("{:.3}", measured.expected_ms), basis]);
    for cause in &measured.causes {
        table.row([in_words(cause.cause), format!("{:+.3}", cause.ms), cause.detail.clone()]);
    }
    table.row(["measured".to_owned(), format!("{:.3}", measured.step_time_ms)]);
    table
}

pub(crate) fn verdict(measured: &Measured) -> String {
    let largest = measured.causes.iter().max_by(|one, other| one.ms.abs().total_cmp(&other.ms.abs()));
    match largest.map(|cause| (cause, cause.ms.abs() / measured.step_time_ms)) {
        _ if measured.host_only => {
            format!(
                "{BOLD}cannot tell:{BOLD:#} these are the times at which the host launched the work, not the GPUs' times\n"
            )
        }
        Some((cause, share)) if share >= Remedy::NOTICEABLE => {
            let (name, detail) = (in_words(cause.cause), printable(&cause.detail));
            format!("{BOLD}largest cause:{BOLD:#} {name}, {} of the step: {detail}\n", percent(share))
        }
        _ => format!(
            "{BOLD}as expected:{BOLD:#} no cause reaches {} of the step\n",
            percent(Remedy::NOTICEABLE)
        ),
    }
}

pub(crate) fn fixes(measured: &Measured) -> Table {
    let mut table = Table::new(["fixing only", "gains (ms)", "of the step", "how"]);
    for fix in &measured.fixes {
        let share = percent(fix.gain_ms / measured.step_time_ms);
        table.row([in_words(fix.cause), format!("{:.3}", fix.gain_ms), share, fix.fix.clone()]);
    }
    table
}

fn in_words(cause: &str) -> String {
    cause.replace('-', " ").replace("microbatches", "micro-batches")
}
