//! A measured run's stage times, and where its step differs from the expected one.

use pipeplan_job::words::count;

use super::{BOLD, figure, percent};
use crate::Measured;
use crate::table::Table;

pub(crate) fn measured(measured: &Measured) -> String {
    let steps = match measured.step_times_ms.len() as u64 {
        1 => "one step".to_owned(),
        steps => format!("the median of {}", count(steps, "step")),
    };
    let of = measured.schedule.map(|name| format!(" of {name}")).unwrap_or_default();
    let clock = if measured.on_device { "GPU" } else { "host" };
    let (step, bubble) = (figure(measured.step_time_ms), percent(measured.bubble_ratio));
    let heading =
        format!("{BOLD}measured       {step} ms{BOLD:#}, bubble {bubble}: {steps}{of}, timed on the {clock}");
    format!("\n{heading}\n\n{}\n{}{}", stages(measured).text(), causes(measured).text(), verdict(measured))
}

fn stages(measured: &Measured) -> Table {
    let mut table = Table::new(["stage", "rank", "forward (ms)", "backward (ms)", "of which weight"]);
    for (index, stage) in measured.stages.iter().enumerate() {
        let times = [Some(stage.forward_ms), stage.backward_ms, stage.weight_ms]
            .map(|ms| ms.map(figure).unwrap_or_default());
        table.row([index.to_string(), stage.rank.to_string()].into_iter().chain(times));
    }
    table.without_empty_columns()
}

fn causes(measured: &Measured) -> Table {
    let mut table = Table::new(["where the time goes", "ms", ""]);
    let basis = if measured.expected_from_job {
        "simulated with the job's costs"
    } else {
        "even stages, free communication"
    };
    table.row(["expected", &format!("{:.3}", measured.expected_ms), basis]);
    for cause in &measured.causes {
        table.row([cause.cause.replace('-', " "), format!("{:+.3}", cause.ms), cause.detail.clone()]);
    }
    table.row(["measured".to_owned(), format!("{:.3}", measured.step_time_ms)]);
    table
}

fn verdict(measured: &Measured) -> String {
    // A smaller cause is not worth anyone's search.
    const NOTICEABLE: f64 = 0.01;
    let largest = measured.causes.iter().max_by(|one, other| one.ms.abs().total_cmp(&other.ms.abs()));
    match largest.map(|cause| (cause, cause.ms / measured.step_time_ms)) {
        Some((cause, share)) if share.abs() >= NOTICEABLE => {
            let name = cause.cause.replace('-', " ");
            format!(
                "{BOLD}largest cause:{BOLD:#} {name}, {} of the step: {}\n",
                percent(share.abs()),
                cause.detail
            )
        }
        _ => format!("{BOLD}as expected:{BOLD:#} no cause reaches {} of the step\n", percent(NOTICEABLE)),
    }
}
