//! The costs of a job's stages.

use pipeplan_core::{Costs, Schedule};
use pipeplan_job::{Key, Refusal, Review};

pub(crate) fn of(review: &mut Review<'_>, schedule: &Schedule) -> Result<Costs, Refusal> {
    if let Some(predicted) = crate::predict::costs(review, schedule)? {
        return Ok(predicted);
    }
    let facts = &review.facts;
    if let Some((_, entry)) =
        review.job.stated(Key::Recompute).filter(|(_, entry)| entry.value == "selective".into())
    {
        let refusal =
            Refusal::new("selective recomputation redoes attention only, so its time depends on the model");
        return Err(refusal
            .at(&entry.span)
            .help("give --model and --gpu, or a share with --recompute-ratio".to_owned()));
    }
    let mut spec = facts.cost_spec();
    spec.recompute = facts.recompute_shares(schedule).map_err(|error| facts.refuse_costs(&error))?;
    spec.resolve(schedule).map_err(|error| facts.refuse_costs(&error))
}
