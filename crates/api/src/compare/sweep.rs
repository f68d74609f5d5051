//! The rows of a comparison: every schedule at every point.

use std::sync::Arc;

use pipeplan_core::{Builtin, Chunks, MAX_STAGES};
use pipeplan_diagnostics::{Refusal, Role, Value};
use pipeplan_frameworks::{Documents, GivenOrder, apply_rules, find_schedule, spell_fully};
use pipeplan_job::numbers::product;
use pipeplan_job::{Change, Edit, Key, Order, Origin, Recompute, Searched, Setting};
use pipeplan_report::Point;

/// The most rows in one comparison.
const MAX_ROWS: u64 = 100_000;

/// The keys that tell the rows of one point apart.
const VARIANT_KEYS: [Key; 3] = [Key::Schedule, Key::Chunks, Key::GroupSize];

/// One schedule with the settings that belong to it.
pub(super) struct Variant {
    pub(super) name: String,
    changes: Vec<Change>,
    /// The user's own order, in place of a built-in one.
    given: Option<Arc<GivenOrder>>,
}

pub(super) struct Sweep {
    /// The job without what the variants set.
    base: Documents,
    pub(super) points: Vec<Point>,
    pub(super) variants: Vec<Variant>,
}

impl Sweep {
    pub(super) fn of(docs: &Documents) -> Result<Self, Refusal> {
        let swept = Key::ALL.iter().filter(|key| !VARIANT_KEYS.contains(key));
        let axes: Vec<(Key, &[Value])> = swept.filter_map(|&key| Some((key, docs.compared(key)?))).collect();
        let clear = |key: Key| [Role::Flags, Role::Scenario].map(|role| Edit::remove(role, key.name()));
        let mut base = docs.edited(VARIANT_KEYS.map(clear).as_flattened());
        let given = std::mem::take(&mut base.given);
        let first: Point = axes.iter().map(|(key, values)| (*key, values[0].clone())).collect();
        let sample = at(&base, &first);
        let job = apply_rules(&sample)?.job;
        let recomputes = job.recompute_ratio.is_mentioned()
            || job.recompute.get().is_some_and(|what| what != Recompute::None);
        let schedules = schedules(docs, recomputes)?;
        // Every row gets the same recomputation.
        if !job.recompute.is_mentioned() && !job.recompute_ratio.is_mentioned() {
            let own = given.iter().filter_map(|given| Some(given.schedule.as_ref()?.recompute()));
            let full =
                schedules.iter().map(|schedule| schedule.recompute).chain(own).any(|kind| kind.by_default());
            base = base.edited(full.then(|| Edit::flag(Key::Recompute, "full")).as_ref());
        }
        let sizes = axes
            .iter()
            .map(|(_, values)| values.len())
            .chain(VARIANT_KEYS[1..].iter().map(|&key| values(docs, key).len()));
        let searched = searched(docs);
        let rows =
            product(sizes.chain([schedules.len() + searched.len() + given.len()]).map(|size| size as u64));
        if rows > MAX_ROWS {
            return Err(Refusal::new(format!(
                "this comparison has {rows} rows, and the limit is {MAX_ROWS}"
            )));
        }
        let given_chunks = || Some(given.first()?.schedule.as_ref()?.chunks().into());
        let own_chunks = job.chunks.get().or_else(given_chunks).filter(|&chunks| chunks > 1);
        let built_in = schedules.iter().flat_map(|schedule| variants(docs, schedule, own_chunks));
        let own = |given: Arc<GivenOrder>| Variant {
            name: given.name.clone(),
            changes: vec![],
            given: Some(given),
        };
        let variants = given.into_iter().map(own).chain(built_in).chain(searched).collect();
        Ok(Self { base, points: combinations(&axes), variants })
    }

    pub(super) fn len(&self) -> usize {
        self.points.len() * self.variants.len()
    }

    pub(super) fn row(&self, index: usize) -> (&Point, &Variant) {
        (&self.points[index / self.variants.len()], &self.variants[index % self.variants.len()])
    }

    /// The job of one row. A framework's files get the schedule in their own words, so that its rules judge it.
    pub(super) fn docs(&self, point: &Point, variant: &Variant) -> Result<Documents, Refusal> {
        let mut docs = at(&self.base, point);
        docs.given.extend(variant.given.clone());
        let as_flag = |change: &Change| match change {
            Change::Set(key, value) => Some(Edit::flag(*key, value.clone())),
            _ => None,
        };
        let edits = match docs.has_native() {
            true => spell_fully(&apply_rules(&docs)?, &variant.changes),
            false => variant.changes.iter().filter_map(as_flag).collect(),
        };
        Ok(with_delays_by_stage(docs.edited(&edits)))
    }
}

/// A delay for each link between ranks serves every row, however many stages its schedule has.
fn with_delays_by_stage(docs: Documents) -> Documents {
    let by_stage = || {
        docs.stated(Key::Comm).filter(|(_, entry)| matches!(entry.value, Value::List(_)))?;
        let review = apply_rules(&docs).ok()?;
        let (placement, chunks) = match (&review.search, review.order) {
            (Some(search), _) => (search.placement, search.chunks),
            (_, Ok(Order::Builtin(builtin, shape))) => {
                (builtin.placement, shape.chunks.unwrap_or(builtin.chunks.default_count()))
            }
            (_, order) => {
                order.ok()?.schedule().map(|schedule| (schedule.placement(), schedule.chunks())).ok()?
            }
        };
        let links =
            review.job.comm.get().filter(|links| Some(links.len() as u64 + 1) == review.job.pp.get())?;
        Some(placement.delays(&links, chunks.min(MAX_STAGES / (links.len() as u32 + 1))))
            .filter(|delays| !delays.is_empty())
    };
    docs.edited(by_stage().map(|delays| Edit::flag(Key::Comm, delays)).as_ref())
}

fn at(docs: &Documents, point: &Point) -> Documents {
    docs.edited(&point.iter().map(|(key, value)| Edit::flag(*key, value.clone())).collect::<Vec<_>>())
}

fn combinations(axes: &[(Key, &[Value])]) -> Vec<Point> {
    axes.iter().fold(vec![vec![]], |points: Vec<Point>, (key, values)| {
        let extended = |point: &Point| {
            values
                .iter()
                .map(|value| [point.clone(), vec![(*key, value.clone())]].concat())
                .collect::<Vec<_>>()
        };
        points.iter().flat_map(extended).collect()
    })
}

/// The stated values of a key, or one `None`.
fn values(docs: &Documents, key: Key) -> Vec<Option<&Value>> {
    docs.stated(key).map_or(vec![None], |(_, entry)| entry.value.items().iter().map(Some).collect())
}

/// The schedules that are named, or else all that train: the framework's, or those that suit the recomputation.
fn schedules(docs: &Documents, recomputes: bool) -> Result<Vec<&'static Builtin>, Refusal> {
    if let Some((role, entry)) = docs.stated(Key::Schedule) {
        let find = |name: &Value| {
            find_schedule(&Setting { value: name.to_string(), origin: Origin::given(role, entry) })
        };
        let built_in = entry.value.items().iter().filter(|name| Searched::find(&name.to_string()).is_none());
        return built_in.map(find).collect();
    }
    let wanted = |builtin: &&Builtin| match docs.target {
        _ if builtin.name == "forward-only" => false,
        Some(target) => target.schedules().any(|own| own == builtin.name),
        None => recomputes || !builtin.recompute.by_default(),
    };
    Ok(Builtin::all().iter().filter(wanted).collect())
}

/// The searched schedules that are named, or else all of them unless a framework's own are compared.
fn searched(docs: &Documents) -> Vec<Variant> {
    let chosen: Vec<&Searched> = match docs.stated(Key::Schedule) {
        Some((_, entry)) => {
            entry.value.items().iter().filter_map(|name| Searched::find(&name.to_string())).collect()
        }
        None => Searched::all().iter().filter(|_| docs.target.is_none()).collect(),
    };
    let variant = |searched: &Searched| Variant {
        name: searched.name.to_owned(),
        changes: vec![
            Change::set(Key::Schedule, searched.name),
            Change::set(Key::Chunks, u64::from(searched.chunks)),
        ],
        given: None,
    };
    chosen.into_iter().map(variant).collect()
}

/// Chunks and group sizes apply to the schedules that have a choice of them.
fn variants(docs: &Documents, builtin: &Builtin, own_chunks: Option<u64>) -> Vec<Variant> {
    let default = Value::from(u64::from(builtin.chunks.default_count()));
    let chunks = match builtin.chunks {
        Chunks::Exactly(_) => vec![default],
        Chunks::Any(_) => {
            let default = own_chunks.map_or(default, Value::from);
            // With one chunk a framework runs its plain schedule, which has a row already.
            let has_plain = docs.target.and_then(|target| target.schedules().next()).is_some_and(|plain| {
                docs.stated(Key::Schedule)
                    .is_none_or(|(_, entry)| entry.value.items().contains(&plain.into()))
            });
            let stated =
                values(docs, Key::Chunks).into_iter().map(|chunks| chunks.unwrap_or(&default).clone());
            stated.filter(|chunks| !(has_plain && chunks.to() == Some(1_u64))).collect()
        }
    };
    let groups = if builtin.grouped { values(docs, Key::GroupSize) } else { vec![None] };
    let variant = |chunks: &Value, group: Option<&Value>| {
        let mut changes =
            vec![Change::set(Key::Schedule, builtin.name), Change::set(Key::Chunks, chunks.clone())];
        changes.extend(group.map(|group| Change::set(Key::GroupSize, group.clone())));
        Variant { name: builtin.name.to_owned(), changes, given: None }
    };
    chunks.iter().flat_map(|chunks| groups.iter().map(|&group| variant(chunks, group))).collect()
}
