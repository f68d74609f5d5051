//! A built-in schedule at a job's size, against its own limits and the framework's, and what to change if it fails.

use pipeplan_core::{Builtin, Chunks, Shape};
use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Refusal, Rule, Severity};
use pipeplan_job::numbers::{downwards, upwards};
use pipeplan_job::{Change, Edit, Finding, Job, Key, Order, Proposal, Setting, Version};

use super::name::{check_name, find_schedule};
use crate::rules::layout::with_microbatches;
use crate::rules::limit::{Limit, Size};
use crate::rules::shape::{check_stage_layers, with_degree};
use crate::{Framework, Review};

pub(crate) static TOO_FEW_MICROBATCHES: Rule = Rule::new("too-few-microbatches");
pub(crate) static SCHEDULE_SHAPE: Rule = Rule::new("schedule-shape");
static GROUP_SIZE: Rule = Rule::new("group-size");

/// A schedule under the rules that apply to it.
pub(super) struct Choice {
    builtin: &'static Builtin,
    name: Setting<String>,
    framework: Option<&'static Framework>,
    release: Version,
    chunks: Option<u64>,
    group_size: Option<u64>,
}

impl Choice {
    pub(super) fn of(review: &mut Review<'_>) -> Result<Result<Self, Missing>, Refusal> {
        let framework = review.docs.target.map(|target| target.framework);
        let chunks = review.job.chunks.get();
        let default = match framework.and_then(|framework| framework.schedules.first()) {
            _ if chunks > Some(1) => "interleaved",
            Some(named) => named.ours,
            None => "1f1b",
        };
        let name = match review.job.schedule.or(default.to_owned()) {
            Ok(name) => name,
            Err(missing) => return Ok(Err(missing)),
        };
        let unknown =
            [Key::Chunks, Key::GroupSize].into_iter().find_map(|key| review.job.count(key).or(1_u64).err());
        let found = match find_schedule(&name) {
            Err(refusal) if name.origin.role.is_own() => return Err(refusal),
            found => found.ok(),
        };
        review
            .job
            .schedule
            .set(&Ok(name.with(found.map_or(name.value.as_str(), |found| found.name).to_owned())));
        if let Some(framework) = framework {
            check_name(review, framework, &name, found);
        }
        let (Some(mut builtin), None) = (found, &unknown) else {
            return Ok(Err(unknown.unwrap_or_else(Missing::after_error)));
        };
        if let (Some(1), Some(plain)) =
            (chunks, framework.and_then(|framework| framework.unchunked(builtin.name)))
        {
            builtin = Builtin::find(plain).unwrap_or(builtin);
        }
        let group_size = review.job.group_size.get();
        Ok(Ok(Self { builtin, name, framework, release: review.release(), chunks, group_size }))
    }

    pub(super) fn check(mut self, review: &mut Review<'_>) -> Result<Order, Missing> {
        let pp = review.job.pp.need()?;
        check_stage_layers(review, pp.value.saturating_mul(self.chunk_count().min(self.stages_per_rank())));
        let microbatches = review.job.microbatches.need()?;
        self.check_group_size(review, pp.value, microbatches.value);
        let size = self.size(pp.value, microbatches.value);
        let mut limited = false;
        for limit in self.limits() {
            review.check(limit.rule, |report| {
                if let Some(needs) = (limit.unmet)(size) {
                    let job = report.job;
                    self.explain(report.error(self.complaint(&needs, &pp, &microbatches)), job, size);
                    limited = true;
                }
                Ok(())
            });
        }
        let broken = self.builtin.broken_limits(self.shape(size));
        for &limit in &broken {
            let rule = match limit {
                pipeplan_core::Limit::MicrobatchesPerRank(_) if limited => continue,
                pipeplan_core::Limit::MicrobatchesPerRank(_) => &TOO_FEW_MICROBATCHES,
                _ => &SCHEDULE_SHAPE,
            };
            let has = match (limit, review.job.chunks.need()) {
                (pipeplan_core::Limit::Chunks(_), Ok(chunks)) => chunks.to_string(),
                _ => format!("{microbatches} and {pp}"),
            };
            let message = format!("{} needs {limit}, but the job has {has}", self.name.value);
            let mut finding = Finding::new(rule, Severity::Error, message);
            self.explain(&mut finding, &review.job, size);
            review.findings.push(finding);
        }
        if broken.is_empty() {
            Ok(Order::Builtin(self.builtin, self.shape(size)))
        } else {
            Err(Missing::after_error())
        }
    }

    fn chunk_count(&self) -> u64 {
        self.chunks.unwrap_or(self.builtin.chunks.default_count().into())
    }

    /// A bidirectional schedule holds two copies of one set of pp stages.
    fn stages_per_rank(&self) -> u64 {
        if self.builtin.placement == pipeplan_core::Placement::Bidirectional { 1 } else { u64::MAX }
    }

    fn check_group_size(&mut self, review: &mut Review<'_>, pp: u64, microbatches: u64) {
        let Ok(given) = review.job.group_size.need() else { return };
        let own = self.framework.filter(|framework| !(framework.takes_group_size)(self.release));
        let reason = match own {
            _ if !self.builtin.grouped => format!("{} does not run in groups", self.builtin.name),
            Some(framework) => format!("{} chooses its own", framework.title),
            None => return,
        };
        self.group_size = None;
        let same = self.builtin.grouped && self.size(pp, microbatches).group_size == given.value;
        if !same && given.origin.is_given() && given.origin.role.is_own() {
            review.warning(&GROUP_SIZE, format!("{given} has no effect: {reason}")).at(&given.origin, "");
        }
    }

    fn size(&self, pp: u64, microbatches: u64) -> Size {
        let size = Size { pp, microbatches, chunks: self.chunk_count(), group_size: pp };
        let neutral = || Shape::new(narrow(pp), narrow(microbatches)).default_group_size().into();
        let default = || self.framework.map_or_else(neutral, |framework| (framework.group_size)(size));
        Size { group_size: self.group_size.unwrap_or_else(default), ..size }
    }

    fn shape(&self, size: Size) -> Shape {
        // PyTorch's own schedules have their rounds built in.
        let grouped = self.builtin.grouped
            && (self.group_size.is_some() || self.builtin.name != "interleaved-zero-bubble");
        Shape::new(narrow(size.pp), narrow(size.microbatches))
            .with_chunks(self.chunks.map(narrow))
            .with_group_size(grouped.then(|| narrow(size.group_size)))
    }

    fn limits(&self) -> impl Iterator<Item = &'static Limit> + use<> {
        let (name, release) = (self.builtin.name, self.release);
        let all = self.framework.map(|framework| framework.limits).unwrap_or_default();
        all.iter().filter(move |limit| limit.schedules.contains(&name) && limit.releases.contains(&release))
    }

    fn accepts(&self, size: Size) -> bool {
        self.limits().all(|limit| (limit.unmet)(size).is_none())
            && self.builtin.broken_limits(self.shape(size)).is_empty()
    }

    fn complaint(&self, needs: &str, pp: &Setting<u64>, microbatches: &Setting<u64>) -> String {
        let whose = self.framework.map(|framework| format!("{}'s ", framework.title)).unwrap_or_default();
        format!("{whose}{} needs {needs}, but the job has {microbatches} and {pp}", self.name.value)
    }

    /// Underlines the values that take part, and proposes the nearest sizes and the plain schedules.
    fn explain(&self, finding: &mut Finding, job: &Job, size: Size) {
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

/// A count past `u32` is past the limit on actions too.
pub(super) fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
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
