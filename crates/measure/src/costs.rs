//! A measured run's costs as pipeplan's own settings.

use pipeplan_core::{Kind, MeasuredRun, StageCosts, Time};
use pipeplan_diagnostics::Value;
use pipeplan_job::Key;

/// Rounded to the nanosecond, which is all that a trace has.
fn ms(time: Time) -> Value {
    ((time.as_ms() * 1e6).round() / 1e6).into()
}

/// The stage times and the delay, as the settings that state them.
pub fn cost_settings(run: &MeasuredRun) -> Vec<(Key, Value)> {
    let (schedule, stages) = (run.timeline.schedule(), &run.costs.stages);
    let by_stage =
        |time: fn(&StageCosts) -> Time| Value::List(stages.iter().map(|stage| ms(time(stage))).collect());
    let mut costs = vec![
        (Key::Slices, u64::from(schedule.stages()).into()),
        (Key::Forward, by_stage(|stage| stage.forward)),
    ];
    costs.extend(schedule.trains().then(|| (Key::Backward, by_stage(|stage| stage.backward))));
    costs.extend(schedule.uses(Kind::Weight).then(|| (Key::Weight, by_stage(|stage| stage.weight))));
    costs.extend(stages.first().map(|stage| (Key::Comm, ms(stage.comm))));
    let chunks = f64::from(schedule.stages()) / f64::from(schedule.ranks());
    costs.extend(
        stages.first().and_then(|stage| stage.overlap).map(|pair| (Key::Overlap, ms(pair.scaled(chunks)))),
    );
    costs
}
