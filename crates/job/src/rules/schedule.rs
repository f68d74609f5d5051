//! Which schedule a job names, and whether it exists at that size in that framework.

use pipeplan_core::{Builtin, Chunks, Shape};

use super::layout::with_microbatches;
use super::limit::{Limit, Size};
use super::shape::{check_stage_layers, with_degree};
use crate::frameworks::Dialect;
use crate::numbers::{downwards, upwards};
use crate::words::{count, did_you_mean, list, nearest};
use crate::{
    Change, Edit, Facts, Finding, Gap, Key, Order, Proposal, Refusal, Review, Rule, Setting, Severity,
    Version,
};

pub(crate) static SCHEDULE_NAME: Rule = Rule {
    id: "schedule-name",
    summary: "The framework has the schedule.",
    why: "Each framework runs only the schedules that it implements. `pipeplan schedules` lists them.",
    example: "Megatron has no dualpipev; PyTorch has.",
    upstream: "PyTorch: torch/distributed/pipelining/schedules.py, get_schedule_class",
};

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

/// The schedule of this name, or a refusal that offers the nearest.
pub fn find_schedule(name: &Setting<String>) -> Result<&'static Builtin, Refusal> {
    Builtin::find(&name.value).ok_or_else(|| {
        let searched = crate::Searched::all().iter().map(|searched| searched.name);
        Refusal::new(format!("pipeplan has no schedule called `{}`", name.value))
            .at(&name.origin.span)
            .help(did_you_mean(&name.value, Builtin::all().iter().flat_map(Builtin::names).chain(searched)))
            .help("`pipeplan schedules` lists them".to_owned())
    })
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

    /// Underlines the values that take part, and proposes the nearest sizes and the plain schedules.
    fn explain(&self, finding: &mut Finding, facts: &Facts, size: Size) {
        let labels = [
            (Key::Microbatches, count(size.microbatches, "micro-batch")),
            (Key::Schedule, String::new()),
            (Key::Pp, count(size.pp, "pipeline rank")),
            (Key::Chunks, String::new()),
            (Key::GroupSize, String::new()),
        ];
        let derived = facts.origin(Key::Microbatches).is_some_and(|origin| origin.span.is_none());
        let batch =
            derived.then(|| (Key::GlobalBatch, format!("makes {}", count(size.microbatches, "micro-batch"))));
        for (key, text) in batch.into_iter().chain(labels) {
            facts.origin(key).map(|origin| finding.at(origin, text));
        }
        self.propose_sizes(finding, facts, size);
        let noun = if facts.origin(Key::Microbatches).is_some_and(|origin| origin.key.contains("accum")) {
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

    fn propose_sizes(&self, finding: &mut Finding, facts: &Facts, size: Size) {
        // An order can be unsound at a size that no limit excludes, so a few are tried.
        const TRIES: usize = 3;
        let who =
            self.dialect.map_or("runs with".into(), |dialect| format!("{} accepts for", dialect.title()));
        let accepted = |&microbatches: &u64| self.accepts(self.size(size.pp, microbatches));
        let below = downwards(size.microbatches).find(accepted).filter(|_| !self.accepts(size));
        let above = upwards(size.microbatches).chain([size.pp, 2 * size.pp]).filter(accepted).take(TRIES);
        let least = if below.is_none() { "least" } else { "next count" };
        let reason = format!("the {least} that {who} this schedule");
        finding.fix_first_of(above.flat_map(|wanted| with_microbatches(facts, wanted, &reason)));
        let reason = format!("the nearest count below that {who} this schedule");
        finding.fix_first_of(below.into_iter().flat_map(|wanted| with_microbatches(facts, wanted, &reason)));
        if let (Chunks::Exactly(wanted), Some(origin)) = (self.builtin.chunks, facts.origin(Key::Chunks))
            && self.chunks != Some(wanted.into())
        {
            finding.fix([Edit::at(origin, u64::from(wanted))], "");
        }
        if let (Chunks::Any(usual), Some(origin)) = (self.builtin.chunks, facts.origin(Key::Chunks))
            && !self.accepts(size)
            && self.accepts(Size { chunks: usual.into(), ..size })
        {
            finding.fix([Edit::at(origin, u64::from(usual))], "");
        }
        if self.builtin.grouped && self.dialect.is_none_or(|dialect| dialect.takes_group_size(self.release)) {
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
            finding.fix_first_of(ranks.map(|pp| Proposal::new(with_degree(facts, Key::Pp, pp), "")));
        }
    }
}

/// A count past `u32` is past the limit on actions too.
fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// Proposes what [`Choice::explain`] does, for a built-in order that the executor found unsound.
pub(super) fn explain_unsound(review: &Review<'_>, finding: &mut Finding) {
    let (Ok(Order::Builtin(builtin, shape)), Ok(name)) = (&review.order, review.facts.need(Key::Schedule))
    else {
        return;
    };
    let dialect = review.job.target.map(|target| target.framework.dialect());
    let (chunks, group_size) = (review.facts.get(Key::Chunks), review.facts.get(Key::GroupSize));
    let choice = Choice { builtin, name, dialect, release: review.release(), chunks, group_size };
    choice.explain(finding, &review.facts, choice.size(shape.ranks.into(), shape.microbatches.into()));
}

/// A name from a framework's own files, which must be in its spelling and not in another that pipeplan knows.
pub(crate) fn check_spelling(
    review: &mut Review<'_>,
    dialect: &dyn Dialect,
    name: Setting<String>,
    same: fn(&str, &str) -> bool,
) -> crate::Known<String> {
    if dialect.schedules().iter().any(|offer| same(offer.theirs, &name.value)) {
        return Ok(name);
    }
    check_name(review, dialect, &name, None);
    Err(Gap::blocked())
}

pub(super) fn check_name(
    review: &mut Review<'_>,
    dialect: &dyn Dialect,
    name: &Setting<String>,
    found: Option<&Builtin>,
) {
    let release = review.release();
    let offers = || dialect.schedules().iter().filter(|offer| offer.since <= release);
    if found.is_some_and(|found| offers().any(|offer| offer.ours == found.name)) {
        return;
    }
    let message = format!("{} has no schedule called `{}`", dialect.title(), name.value);
    let finding = review.report(&SCHEDULE_NAME, Severity::Error, message);
    finding.at(&name.origin, "").note(format!("it has {}", list(offers().map(|offer| offer.theirs), "and")));
    if let Some(later) =
        dialect.schedules().iter().find(|offer| found.is_some_and(|found| found.name == offer.ours))
    {
        finding.note(format!("{} arrives in {} {}", later.theirs, dialect.title(), later.since));
    }
    let meant = Builtin::find(&name.value).and_then(|meant| dialect.schedule_spelling(meant.name));
    let near = meant.or(nearest(&name.value, offers().map(|offer| offer.theirs)));
    let names = near.into_iter().chain(offers().map(|offer| offer.theirs));
    finding.fix_first_of(names.map(|theirs| Proposal::new([Edit::at(&name.origin, theirs)], "")));
}
