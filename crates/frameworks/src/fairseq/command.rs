//! What a fairseq command says of its pipeline.

use pipeplan_diagnostics::{GIVE_FLAGS, Missing, Refusal, Role, Value};
use pipeplan_job::{Edit, Key, Known, Origin, Proposal, Setting};

use super::about::OVERRIDES;
use super::m2m;
use super::partitions::{Partitions, join};
use crate::Review;
use crate::review::BAD_VALUE;

const MOST_PARTITIONS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Train,
    Validate,
    Generate,
    /// `interactive` and `eval-lm`, which infer as `generate` does, but set up processes as `train` does.
    Infer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    Encoder,
    Decoder,
}

/// One of the lists, which may be left out.
pub(super) struct List {
    pub(super) origin: Origin,
    pub(super) items: Result<Option<Vec<i64>>, Missing>,
}

/// The two lists that make one Pipe.
pub(super) struct Pipe {
    pub(super) part: Part,
    pub(super) balance: List,
    pub(super) devices: List,
}

pub(super) struct Command {
    pub(super) verb: Verb,
    /// Whether `--pipeline-model-parallel` is given.
    pub(super) piped: bool,
    pub(super) whole: Pipe,
    pub(super) halves: [Pipe; 2],
    /// What `--model-overrides` puts in place of the checkpoint's lists.
    pub(super) stored: Pipe,
    /// The checkpoint, if it is known.
    pub(super) path: String,
    /// The GPU count in the name of an M2M-100 12B checkpoint.
    pub(super) m2m: Option<Setting<u64>>,
    /// The GPUs that one node shows.
    pub(super) visible: Known<u64>,
}

impl Command {
    pub(super) fn read(review: &mut Review<'_>) -> Result<Self, Refusal> {
        let docs = review.docs;
        let has = |flag| docs.has(Role::Args, flag);
        let program = docs.entry(Role::Launcher, "program");
        let name = program.map(|program| program.value.to_string()).unwrap_or_default();
        let named = |part| name.rsplit('/').next().is_some_and(|name| name.contains(part));
        let verb = match () {
            () if named("hydra") => {
                let refusal = Refusal::new("pipeplan does not read fairseq's Hydra configurations");
                return Err(refusal
                    .at(program.and_then(|program| program.span.as_ref()))
                    .help(GIVE_FLAGS.to_owned()));
            }
            () if named("train") => Verb::Train,
            () if named("validate") => Verb::Validate,
            () if named("interactive") || named("eval") => Verb::Infer,
            () if named("generate") || has("--path") => Verb::Generate,
            () => Verb::Train,
        };
        let mut pipe = |part, role, start: &str| -> Result<Pipe, Refusal> {
            let [balance, devices] =
                ["balance", "devices"].map(|end| List::read(review, role, &format!("{start}{end}")));
            Ok(Pipe { part, balance: balance?, devices: devices? })
        };
        Ok(Self {
            verb,
            piped: has("--pipeline-model-parallel"),
            whole: pipe(Part::Whole, Role::Args, "--pipeline-")?,
            halves: [
                pipe(Part::Encoder, Role::Args, "--pipeline-encoder-")?,
                pipe(Part::Decoder, Role::Args, "--pipeline-decoder-")?,
            ],
            stored: pipe(Part::Whole, OVERRIDES, "pipeline_")?,
            path: docs.entry(Role::Args, "--path").and_then(|path| path.value.to()).unwrap_or_default(),
            m2m: docs.entry(Role::Args, "--path").filter(|_| verb != Verb::Train).and_then(m2m::recognise),
            visible: visible(review),
        })
    }

    pub(super) fn infers(&self) -> bool {
        matches!(self.verb, Verb::Generate | Verb::Infer)
    }

    /// The pipes that a batch passes through.
    pub(super) fn running(&self) -> &[Pipe] {
        if self.infers() { &self.halves } else { std::slice::from_ref(&self.whole) }
    }

    /// Every pipe that is built, in order: a checkpoint is first loaded into the layout that it stores.
    pub(super) fn built(&self) -> impl Iterator<Item = &Pipe> {
        (self.verb != Verb::Train).then_some(&self.stored).into_iter().chain(self.running())
    }

    /// The published layouts of M2M-100 12B that the visible GPUs allow, the checkpoint's own first.
    pub(super) fn published_layouts(&self) -> Vec<Proposal> {
        let Some(named) = &self.m2m else { return vec![] };
        let mut layouts = m2m::LAYOUTS.to_vec();
        layouts.retain(|layout| self.visible.as_ref().map_or(true, |visible| layout.0 <= visible.value));
        layouts.sort_by_key(|layout| layout.0 != named.value);
        let proposal = |(gpus, halves): (u64, m2m::Halves)| {
            let file = self.path.replace(&format!("{}_gpus.pt", named.value), &format!("{gpus}_gpus.pt"));
            let mut edits: Vec<_> =
                (gpus != named.value).then(|| Edit::at(&named.origin, file)).into_iter().collect();
            edits
                .extend(self.halves.iter().zip(halves).flat_map(|(pipe, partitions)| pipe.edits(partitions)));
            if !self.stored.balance.is_absent() {
                edits.extend(self.stored.edits(&m2m::whole(gpus)));
            }
            Proposal::new(edits, format!("as published for M2M-100 12B on {gpus} GPUs"))
        };
        layouts.into_iter().map(proposal).collect()
    }

    /// The partitions that a batch passes through.
    pub(super) fn partitions(&self) -> Result<Partitions, Missing> {
        joined(self.running())
    }
}

/// The partitions of several pipes as one. Two that meet on one device become one.
pub(super) fn joined(pipes: &[Pipe]) -> Result<Partitions, Missing> {
    let all: Result<Vec<_>, _> = pipes.iter().map(Pipe::partitions).collect();
    Ok(join(all?))
}

impl Pipe {
    /// Blocked where a list is missing or broken, since a rule reports that.
    pub(super) fn partitions(&self) -> Result<Partitions, Missing> {
        let (balance, devices) = (self.balance.need()?, self.devices.need()?);
        let sound = !balance.is_empty()
            && devices.len() >= balance.len()
            && balance.iter().all(|&modules| modules > 0);
        sound
            .then(|| balance.iter().copied().zip(devices.iter().copied()).collect())
            .ok_or_else(Missing::after_error)
    }

    /// The edits that give it these partitions.
    pub(super) fn edits(&self, partitions: &[(i64, i64)]) -> Vec<Edit> {
        let (balance, devices): (Vec<_>, Vec<_>) = partitions.iter().copied().unzip();
        let lists = [(&self.balance, balance), (&self.devices, devices)].into_iter();
        lists
            .filter(|(list, items)| list.given() != Some(items))
            .map(|(list, items)| list.edit(&items))
            .collect()
    }
}

impl List {
    fn read(review: &mut Review<'_>, role: Role, key: &str) -> Result<Self, Refusal> {
        let found = review.read::<Value>(role, key).optional();
        let origin = review
            .docs
            .entry(role, key)
            .map_or(Origin::default_of(role, key), |entry| Origin::given(role, entry));
        let Ok(Some(Setting { value, .. })) = found else {
            return Ok(Self { origin, items: found.map(|_| None) });
        };
        let is_split = role == Role::Args && matches!(value, Value::List(_));
        let items = numbers(&value).filter(|_| !is_split);
        if items.as_ref().is_some_and(|items| items.len() > MOST_PARTITIONS) {
            return Err(Refusal::new(format!("{key} has more than the limit of {MOST_PARTITIONS} entries"))
                .at(&origin.span));
        }
        if items.is_none() {
            let message = match value {
                _ if is_split => format!("{key} takes one word, so a list with spaces needs quotes"),
                Value::Bool(true) => format!("{key} has no value"),
                _ => format!("{key} must be a list of whole numbers such as [1,15,10], not `{value}`"),
            };
            review.error(&BAD_VALUE, message).at(&origin, "");
        }
        Ok(Self { origin, items: items.map(Some).ok_or_else(Missing::after_error) })
    }

    pub(super) fn given(&self) -> Option<&[i64]> {
        self.items.as_ref().ok()?.as_deref()
    }

    pub(super) fn is_absent(&self) -> bool {
        self.items == Ok(None)
    }

    pub(super) fn need(&self) -> Result<&[i64], Missing> {
        self.items.as_ref()?.as_deref().ok_or_else(Missing::after_error)
    }

    /// A flag takes a Python list, and an override the bare text.
    pub(super) fn edit(&self, items: &[i64]) -> Edit {
        let text = Value::from(items.to_vec()).to_string();
        Edit::at(&self.origin, if self.origin.role == OVERRIDES { text } else { format!("[{text}]") })
    }
}

/// `[1,15,10]`, `1, 15, 10` or `26`.
fn numbers(value: &Value) -> Option<Vec<i64>> {
    let text = value.to_string();
    let text = text.trim();
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let items = inner.trim().split_terminator(',').map(|item| item.trim().parse::<i32>().ok().map(i64::from));
    items.collect()
}

/// A launcher's process count says nothing of it, since a process drives a whole pipeline.
fn visible(review: &Review<'_>) -> Known<u64> {
    let docs = review.docs;
    let exported = |name, count: fn(&Value) -> Option<u64>| {
        let entry = docs.entry(Role::Env, name)?;
        Some(Setting { value: count(&entry.value)?, origin: Origin::given(Role::Env, entry) })
    };
    let listed = exported("CUDA_VISIBLE_DEVICES", |ids| {
        Some(ids.to::<String>()?.split(',').filter(|id| !id.trim().is_empty()).count() as u64)
    });
    let stated = [Key::GpusPerNode, Key::Gpus]
        .map(|key| docs.stated(key).and_then(|_| review.job.count(key).need().ok()));
    let counts = stated.into_iter().chain([listed, exported("SLURM_GPUS_ON_NODE", Value::to)]).flatten();
    counts
        .filter(|count| count.value > 0)
        .min_by_key(|count| count.value)
        .ok_or_else(|| Missing::new("the GPUs of a node", Key::Gpus.flag()))
}
