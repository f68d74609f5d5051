//! The costs of a job's stages.

use pipeplan_core::{CostSpec, Costs, Schedule};
use pipeplan_diagnostics::Refusal;
use pipeplan_diagnostics::words::list;
use pipeplan_frameworks::Review;
use pipeplan_job::{Job, Key};

/// A picosecond, which even a stage without layers takes.
const LEAST_MS: f64 = 1e-9;

pub(crate) fn of(review: &mut Review<'_>, schedule: &Schedule) -> Result<Costs, Refusal> {
    refuse_idle_settings(&review.job)?;
    if let Some(predicted) = crate::forecast::costs(review, schedule)? {
        return Ok(predicted);
    }
    let job = &review.job;
    if let Some((_, entry)) =
        review.docs.stated(Key::Recompute).filter(|(_, entry)| entry.value == "selective".into())
    {
        let refusal =
            Refusal::new("selective recomputation redoes attention only, so its time depends on the model");
        return Err(refusal
            .at(&entry.span)
            .help("give --model and --gpu, or a share with --recompute-ratio".to_owned()));
    }
    let mut spec = job.cost_spec();
    spec.recompute = job.recompute_shares(schedule).map_err(|error| job.refuse_costs(&error))?;
    let resolve = |spec: &CostSpec| spec.resolve(schedule).map_err(|error| job.refuse_costs(&error));
    // Even stages come first, so that a refusal shows the times as they were stated.
    let even = resolve(&spec)?;
    let lists = [&spec.forward, &spec.backward, &spec.weight, &spec.overlap];
    let Some(shares) = shares(review, schedule).filter(|_| lists.iter().all(|times| times.len() <= 1)) else {
        return Ok(even);
    };
    if spec.forward.is_empty() {
        spec.forward = vec![1.0];
    }
    for times in [&mut spec.forward, &mut spec.backward, &mut spec.weight, &mut spec.overlap] {
        if let [time] = times[..] {
            *times = shares.iter().map(|share| (time * share).max(time.min(LEAST_MS))).collect();
        }
    }
    resolve(&spec)
}

/// A setting that only says how another one works would silently do nothing without it.
fn refuse_idle_settings(job: &Job) -> Result<(), Refusal> {
    let needs: [(Key, &[Key]); 2] =
        [(Key::Samples, &[Key::Jitter, Key::SeqLengths]), (Key::Reorder, &[Key::MicrobatchScale])];
    let is_on =
        |key: Key| job.field(key).value().is_ok_and(|value| value.is_some_and(|value| value != false.into()));
    let idle = needs.into_iter().find(|(key, needs)| is_on(*key) && !needs.iter().copied().any(is_on));
    idle.map_or(Ok(()), |(key, needs)| {
        let needs = list(needs.iter().map(|key| key.flag()), "or");
        Err(Refusal::new(format!("{} does nothing without {needs}", key.flag())))
    })
}

/// Each stage's layers in units of 1/pp of the model, if the stages differ.
fn shares(review: &Review<'_>, schedule: &Schedule) -> Option<Vec<f64>> {
    let mut layers =
        review.job.layers_per_stage.get()?.into_iter().map(|held| held as f64).collect::<Vec<_>>();
    if review.job.embedding_slots.get() == Some(true) {
        *layers.first_mut()? += 1.0;
        *layers.last_mut()? += 1.0;
    }
    let is_uneven =
        layers.len() == schedule.stages() as usize && layers.iter().any(|&held| held != layers[0]);
    let unit = layers.iter().sum::<f64>() / f64::from(schedule.ranks());
    is_uneven.then(|| layers.iter().map(|held| held / unit).collect())
}
