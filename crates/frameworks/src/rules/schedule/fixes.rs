//! What to change when a schedule has no order at the job's size.

use pipeplan_core::Chunks;
use pipeplan_diagnostics::words::count;
use pipeplan_job::numbers::{downwards, upwards};
use pipeplan_job::{Change, Edit, Finding, Job, Key, Order, Proposal};

use super::Choice;
use crate::Review;
use crate::rules::layout::with_microbatches;
use crate::rules::limit::Size;
use crate::rules::shape::with_degree;

impl Choice {
    /// Underlines the values that take part, and proposes the nearest sizes and the plain schedules.
    pub(super) fn explain(&self, finding: &mut Finding, job: &Job, size: Size) {
        let labels = [
            (Key::Microbatches, count(size.microbatches, "micro-batch")),
            (Key::Schedule, String::new()),
            (Key::Pp, count(size.pp, "pipeline rank")),
            (Key::Chunks, String::new()),
            (Key::GroupSize, String::new()),
        ];
        let derived = job.microbatches.origin().is_some_and(|origin| origin.span.is_none());
        let batch =
            derived.then(|| (Key::GlobalBatch, format!("makes {}", count(size.microbatches, "micro-batch"))));
        for (key, text) in batch.into_iter().chain(labels) {
            job.field(key).origin().map(|origin| finding.at(origin, text));
        }
        self.propose_sizes(finding, job, size);
        let noun = if job.microbatches.origin().is_some_and(|origin| origin.key.contains("accum")) {
            format!("accumulation {}", size.microbatches)
        } else {
            count(size.microbatches, "micro-batch")
        };
        let plain = if self.chunks > Some(1) {
            ["interleaved", "1f1b", "gpipe"].as_slice()
        } else {
            &["1f1b", "gpipe"]
        };
        finding.fix_first_of(plain.iter().filter(|&&name| name != self.builtin.name).map(|&name| {
            let mut changes = vec![Change::set(Key::Schedule, name)];
            changes.extend(
                (name != "interleaved" && self.chunks > Some(1)).then(|| Change::set(Key::Chunks, 1_u64)),
            );
            Proposal::new(changes, format!("which runs with {noun}"))
        }));
    }

    fn propose_sizes(&self, finding: &mut Finding, job: &Job, size: Size) {
        // An order can be unsound at a size that no limit excludes, so a few are tried.
        const TRIES: usize = 3;
        let who =
            self.framework.map_or("runs with".into(), |framework| format!("{} accepts for", framework.title));
        let accepted = |&microbatches: &u64| self.accepts(self.size(size.pp, microbatches));
        let below = downwards(size.microbatches).find(accepted).filter(|_| !self.accepts(size));
        let above = upwards(size.microbatches).chain([size.pp, 2 * size.pp]).filter(accepted).take(TRIES);
        let least = if below.is_none() { "least" } else { "next count" };
        let reason = format!("the {least} that {who} this schedule");
        finding.fix_first_of(above.flat_map(|wanted| with_microbatches(job, wanted, &reason)));
        let reason = format!("the nearest count below that {who} this schedule");
        finding.fix_first_of(below.into_iter().flat_map(|wanted| with_microbatches(job, wanted, &reason)));
        if let (Chunks::Exactly(wanted), Some(origin)) = (self.builtin.chunks, job.chunks.origin())
            && self.chunks != Some(wanted.into())
        {
            finding.fix([Edit::at(origin, u64::from(wanted))], "");
        }
        if let (Chunks::Any(usual), Some(origin)) = (self.builtin.chunks, job.chunks.origin())
            && !self.accepts(size)
            && self.accepts(Size { chunks: usual.into(), ..size })
        {
            finding.fix([Edit::at(origin, u64::from(usual))], "");
        }
        if self.builtin.grouped
            && self.framework.is_none_or(|framework| (framework.takes_group_size)(self.release))
        {
            let groups = upwards(size.pp - 1)
                .filter(|&group_size| self.accepts(Size { group_size, ..size }))
                .take(TRIES);
            finding.fix_first_of(
                groups.map(|group| {
                    Proposal::new([Change::set(Key::GroupSize, group)], "which keeps the batch")
                }),
            );
        }
        if !upwards(size.microbatches).any(|microbatches| accepted(&microbatches)) {
            let ranks = [size.pp + 1, size.pp - 1, size.pp * 2].into_iter().filter(|&pp| pp > 0);
            finding.fix_first_of(ranks.map(|pp| Proposal::new(with_degree(job, Key::Pp, pp), "")));
        }
    }
}

/// Proposes what [`Choice::explain`] does, for a built-in order that the executor found unsound.
pub(crate) fn explain_unsound(review: &Review<'_>, finding: &mut Finding) {
    let (Ok(Order::Builtin(builtin, shape)), Ok(name)) = (&review.order, review.job.schedule.need()) else {
        return;
    };
    let framework = review.docs.target.map(|target| target.framework);
    let (chunks, group_size) = (review.job.chunks.get(), review.job.group_size.get());
    let choice = Choice { builtin, name, framework, release: review.release(), chunks, group_size };
    choice.explain(finding, &review.job, choice.size(shape.ranks.into(), shape.microbatches.into()));
}
