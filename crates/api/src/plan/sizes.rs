//! `plan` with a list of GPU counts: how many are worth having?

use pipeplan_diagnostics::{Refusal, Value};
use pipeplan_frameworks::Documents;
use pipeplan_job::{Edit, Key};
use pipeplan_report::Size;

use crate::{Options, Plan, Verdict};

/// Each count is a whole search.
const MAX_SIZES: usize = 64;

/// The plan for the most GPUs that have a layout, with the best layout of every count.
pub(super) fn plan_each(
    docs: &Documents,
    counts: &[Value],
    options: &Options,
    rank: impl Fn(&Documents) -> Result<Plan, Refusal>,
) -> Result<Plan, Refusal> {
    let mut counts: Vec<u64> = counts.iter().filter_map(Value::to).collect();
    counts.sort_unstable();
    counts.dedup();
    if counts.len() > MAX_SIZES {
        return Err(Refusal::new(format!(
            "a plan takes at most {MAX_SIZES} GPU counts, not {}",
            counts.len()
        )));
    }
    let (mut sizes, mut plans) = (Vec::<Size>::new(), Vec::new());
    for gpus in counts {
        match rank(&docs.edited(&[Edit::flag(Key::Gpus, gpus)])) {
            Err(_) if options.is_cancelled() && !plans.is_empty() => break,
            plan => plans.push(plan?),
        }
        sizes.push(Size::of(gpus, &plans[plans.len() - 1], &sizes));
    }
    let merit = |plan: &Plan| (plan.verdict == Verdict::Runs, plan.verdict != Verdict::Fails);
    let plan = plans
        .into_iter()
        .max_by_key(merit)
        .ok_or_else(|| Refusal::new("there is no GPU count to plan for"))?;
    Ok(Plan { sizes, interrupted: options.is_cancelled(), ..plan })
}
