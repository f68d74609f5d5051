//! A measured run's costs as pipeplan's own settings.

use pipeplan_core::{Kind, MeasuredRun, StageCosts, Time};
use pipeplan_job::{Document, Entry, Job, Key, Namespace, Value};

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

/// Makes the measured costs the job's, unless it has its own to hold the run against.
pub(crate) fn imply(job: &mut Job, run: &MeasuredRun) {
    if [Key::Forward, Key::Backward, Key::Gpu].into_iter().all(|key| job.stated(key).is_none()) {
        let entries = cost_settings(run).into_iter().map(|(key, value)| Entry::new(key.name(), value));
        job.add(Document::new(Namespace::Implied, entries.collect()));
    }
}
