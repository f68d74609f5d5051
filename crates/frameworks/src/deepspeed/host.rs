//! DeepSpeed under a trainer that has settled the layout by its own flags, as Megatron-DeepSpeed does.

use pipeplan_diagnostics::Rule;
use pipeplan_job::{Edit, Key, Origin};

use super::file::{self, Opener};
use super::{batch, engine, pipeline};
use crate::Review;

pub(super) static BATCH_DIFFERS: Rule = Rule::new("deepspeed-batch-differs");

/// What builds the model and starts the engine.
pub(crate) struct Host {
    pub(crate) title: &'static str,
    /// The setting that makes the model a `PipelineModule`, if it is one.
    pub(crate) pipeline: Option<Origin>,
    /// The edit that makes it a plain module.
    pub(crate) without_pipeline: Option<Edit>,
}

/// Checks the job's DeepSpeed configuration against the facts' dp and batch sizes, and fills in ZeRO and precision.
pub(crate) fn review_under(review: &mut Review<'_>, host: Host) {
    let mut config = match file::open(review, Opener::DeepSpeed) {
        Ok(config) => config,
        Err(missing) => {
            review.skip(&batch::PRODUCT, &missing);
            return pipeline::check_zero(review, &host, super::about::FRAMEWORK.newest);
        }
    };
    let triple = batch::check(review, &config);
    for (key, written) in [(Key::GlobalBatch, triple.global), (Key::MicroBatch, triple.micro)] {
        let (Ok(flag), Ok(written)) = (review.job.count(key).need(), written) else { continue };
        review.check(&BATCH_DIFFERS, |report| {
            if flag.value != written.value && flag.origin.is_given() && !flag.origin.role.is_own() {
                report
                    .warning(format!("DeepSpeed runs with {written}, but {} with {flag}", host.title))
                    .at(&written.origin, "")
                    .at(&flag.origin, "")
                    .fix(written.origin.is_given().then(|| Edit::at(&written.origin, flag.value)), "");
            }
            Ok(())
        });
    }
    engine(review, &mut config, &host, false);
}
