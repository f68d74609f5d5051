//! Chooses a job's schedule, and checks that it exists at that size in that framework.

mod fixes;
mod name;

use pipeplan_core::{Builtin, Shape};

pub(super) use self::fixes::explain_unsound;
use self::name::SCHEDULE_NAME;
pub(super) use self::name::check_name;
pub(crate) use self::name::check_spelling;
pub use self::name::find_schedule;
use super::limit::{Limit, Size};
use super::shape::check_stage_layers;
use crate::frameworks::Dialect;
use crate::{Finding, Gap, Key, Order, Refusal, Review, Rule, Setting, Severity, Version};

pub(crate) static TOO_FEW_MICROBATCHES: Rule = Rule {
    id: "too-few-microbatches",
    summary: "A schedule has every micro-batch that its order names, and as many as its framework demands.",
    why: "Merak's shifted critical path names micro-batch 2 whatever the count, so accumulation 1 or 2 dies on a bare \
          assertion. With 3 the order is sound, but Merak's engine has demanded 4 since after 2022, and at least pp for \
          all of its schedules but 1F1B. DualPipe and DualPipeV have no order below 2 x pp.",
    example: "With pp 2, shifted_critical_path fails with accumulation 2 and runs with 4.",
    upstream: "Merak: the pipeline engine's constructor, and the _valid_micro_batch assertion",
};

pub(crate) static SCHEDULE_SHAPE: Rule = Rule {
    id: "schedule-shape",
    summary: "The schedule has an order for this number of ranks, chunks and micro-batches.",
    why: "Some schedules fix the number of stages on a rank. DualPipe feeds both ends of the pipeline, \
          so its ranks and its micro-batches come in pairs.",
    example: "zbv-zero-bubble fails with 3 chunks and runs with 2; dualpipe fails on 3 ranks and runs on 4.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py; DeepSeek: dualpipe/dualpipe.py",
};

static GROUP_SIZE: Rule = Rule {
    id: "group-size",
    summary: "A group size is set only where the schedule and the framework have one.",
    why: "Only interleaved schedules run in groups. Megatron takes the size from 0.10, and uses pp otherwise; \
          PyTorch always computes its own.",
    example: "--group-size 8 changes interleaved under Megatron, and nothing in 1f1b.",
    upstream: "",
};

pub(super) static RULES: [&Rule; 4] = [&SCHEDULE_NAME, &TOO_FEW_MICROBATCHES, &SCHEDULE_SHAPE, &GROUP_SIZE];

/// A schedule under the rules that apply to it.
struct Choice {
    builtin: &'static Builtin,
    name: Setting<String>,
    dialect: Option<&'static dyn Dialect>,
    release: Version,
    chunks: Option<u64>,
    group_size: Option<u64>,
}

/// Sets `review.order`, unless the job's files spell one out.
pub(crate) fn choose(review: &mut Review<'_>) -> Result<(), Refusal> {
    if let Some(order) = super::given::choose(review)? {
        review.order = order;
        return Ok(());
    }
    if super::search::choose(review)? || review.order.is_ok() {
        return Ok(());
    }
    review.order = match Choice::of(review)? {
        Ok(choice) => choice.check(review),
        Err(gap) => Err(gap),
    };
    if let Err(gap) = review.order.clone() {
        review.skip(&TOO_FEW_MICROBATCHES, &gap);
    }
    Ok(())
}

impl Choice {
    fn of(review: &mut Review<'_>) -> Result<Result<Self, Gap>, Refusal> {
        let dialect = review.job.target.map(|target| target.framework.dialect());
        let chunks = review.facts.get::<u64>(Key::Chunks);
        let default = match dialect.and_then(|dialect| dialect.schedules().first()) {
            _ if chunks > Some(1) => "interleaved",
            Some(offer) => offer.ours,
            None => "1f1b",
        };
        let name = match review.facts.or(Key::Schedule, default.to_owned()) {
            Ok(name) => name,
            Err(gap) => return Ok(Err(gap)),
        };
        let unknown =
            [Key::Chunks, Key::GroupSize].into_iter().find_map(|key| review.facts.or(key, 1_u64).err());
        let found = match find_schedule(&name) {
            Err(refusal) if name.origin.namespace.is_own() => return Err(refusal),
            found => found.ok(),
        };
        review
            .facts
            .set(Key::Schedule, &Ok(name.with(found.map_or(name.value.as_str(), |found| found.name))));
        if let Some(dialect) = dialect {
            check_name(review, dialect, &name, found);
        }
        let (Some(mut builtin), None) = (found, &unknown) else {
            return Ok(Err(unknown.unwrap_or_else(Gap::blocked)));
        };
        if let (Some(1), Some(plain)) = (chunks, dialect.and_then(|dialect| dialect.unchunked(builtin.name)))
        {
            builtin = Builtin::find(plain).unwrap_or(builtin);
        }
        let group_size = review.facts.get(Key::GroupSize);
        Ok(Ok(Self { builtin, name, dialect, release: review.release(), chunks, group_size }))
    }

    fn check(mut self, review: &mut Review<'_>) -> Result<Order, Gap> {
        let pp = review.facts.need::<u64>(Key::Pp)?;
        check_stage_layers(review, pp.value.saturating_mul(self.chunk_count().min(self.stages_per_rank())));
        let microbatches = review.facts.need::<u64>(Key::Microbatches)?;
        self.check_group_size(review, pp.value, microbatches.value);
        let size = self.size(pp.value, microbatches.value);
        let mut limited = false;
        for limit in self.limits() {
            review.check(limit.rule, |report| {
                if let Some(needs) = (limit.unmet)(size) {
                    let facts = report.facts;
                    self.explain(report.error(self.complaint(&needs, &pp, &microbatches)), facts, size);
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
            let has = match (limit, review.facts.need::<u64>(Key::Chunks)) {
                (pipeplan_core::Limit::Chunks(_), Ok(chunks)) => chunks.to_string(),
                _ => format!("{microbatches} and {pp}"),
            };
            let message = format!("{} needs {limit}, but the job has {has}", self.name.value);
            let mut finding = Finding::new(rule, Severity::Error, message);
            self.explain(&mut finding, &review.facts, size);
            review.findings.push(finding);
        }
        if broken.is_empty() {
            Ok(Order::Builtin(self.builtin, self.shape(size)))
        } else {
            Err(Gap::blocked())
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
        let Ok(given) = review.facts.need::<u64>(Key::GroupSize) else { return };
        let own = self.dialect.filter(|dialect| !dialect.takes_group_size(self.release));
        let reason = match own {
            _ if !self.builtin.grouped => format!("{} does not run in groups", self.builtin.name),
            Some(dialect) => format!("{} chooses its own", dialect.title()),
            None => return,
        };
        self.group_size = None;
        let same = self.builtin.grouped && self.size(pp, microbatches).group_size == given.value;
        if !same && given.origin.is_given() && given.origin.namespace.is_own() {
            review
                .report(&GROUP_SIZE, Severity::Warning, format!("{given} has no effect: {reason}"))
                .at(&given.origin, "");
        }
    }

    fn size(&self, pp: u64, microbatches: u64) -> Size {
        let size = Size { pp, microbatches, chunks: self.chunk_count(), group_size: pp };
        let neutral = || Shape::new(narrow(pp), narrow(microbatches)).default_group_size().into();
        let default = || self.dialect.map_or_else(neutral, |dialect| dialect.group_size(size));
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
        let all = self.dialect.map(|dialect| dialect.limits()).unwrap_or_default();
        all.iter().filter(move |limit| limit.schedules.contains(&name) && limit.releases.contains(&release))
    }

    fn accepts(&self, size: Size) -> bool {
        self.limits().all(|limit| (limit.unmet)(size).is_none())
            && self.builtin.broken_limits(self.shape(size)).is_empty()
    }

    fn complaint(&self, needs: &str, pp: &Setting<u64>, microbatches: &Setting<u64>) -> String {
        let whose = self.dialect.map(|dialect| format!("{}'s ", dialect.title())).unwrap_or_default();
        format!("{whose}{} needs {needs}, but the job has {microbatches} and {pp}", self.name.value)
    }
}

/// A count past `u32` is past the limit on actions too.
fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
