//! The schedule's name, the number of stages, and the layers of each.

use pipeplan_core::{Builtin, MAX_STAGES};
use pipeplan_diagnostics::words::count;
use pipeplan_diagnostics::{Missing, Rule, Severity, Value};
use pipeplan_job::numbers::{downwards, product, upwards};
use pipeplan_job::{Change, Edit, Key, Origin, Proposal, Provenance, Setting};

use super::about::FRAMEWORK;
use super::config::{Config, stated};
use super::keys::{V0_1, V0_2, V0_4};
use super::model;
use super::split::{self, ENDS, MODULES, PER_STAGE, POINTS, SCHEDULE, cut_layers, listed_layers};
use super::stage_rules::{
    LESS_LAYERS, MULTI_STAGE, SINGLE_STAGE, SPLIT_EXCLUSIVE, SPLIT_LAYERS, STAGES_PP, V_TWO_STAGES,
};
use crate::Review;
use crate::rules::schedule::check_spelling;

/// A pipeline whose layers are to be split.
struct Pipeline<'j> {
    config: Config<'j>,
    pp: Setting<u64>,
    schedule: Setting<String>,
    builtin: &'static Builtin,
    /// The places that the embedding and the head take.
    ends: [Setting<u64>; 2],
}

/// Checks the schedule's name and the split, and leaves them and the chunk count in the facts.
pub(super) fn check(review: &mut Review<'_>, config: Config<'_>) {
    let pp = review.job.pp.get();
    if review.docs.has_native() && review.docs.stated(Key::Schedule).is_none() {
        let mut name = config.read::<String>(review, SCHEDULE).or("1F1B".into());
        // Beside a schedule file, the name only sets the stage count, and may be that of a base class.
        if let (Ok(name), Some(_)) = (&mut name, schedule_file(config)) {
            match name.value.to_lowercase().as_str() {
                "pipelineschedulemulti" => name.value = "LoopedBFS".into(),
                "pipelineschedulesingle" => name.value = "GPipe".into(),
                _ => {}
            }
        }
        // Before 0.4 the name is not looked at without a pipeline, and before 0.1 it had other spellings.
        if config.release >= V0_4 || (config.release >= V0_1 && pp != Some(1)) {
            name = name.and_then(|name| check_spelling(review, &FRAMEWORK, name, str::eq_ignore_ascii_case));
        }
        review.job.schedule.set(&if pp == Some(1) {
            Ok(Setting::derived("schedule", "1F1B".into()))
        } else {
            name
        });
    }
    let explicit = config.read::<Value>(review, MODULES).optional();
    let per_stage = config.count(review, PER_STAGE).optional();
    if let (Ok(Some(explicit)), Ok(Some(per_stage))) = (&explicit, &per_stage) {
        let severity = if config.release >= V0_4 { Severity::Error } else { Severity::Warning };
        let message = format!("{} and {per_stage} both set the split", explicit.origin.name());
        let finding = review.report(&SPLIT_EXCLUSIVE, severity, message);
        finding.at(&per_stage.origin, "").at(&explicit.origin, "");
        finding.note("0.4 refuses the pair; earlier releases use the list");
        finding.fix([Edit::drop(&per_stage.origin)], "").fix([Edit::drop(&explicit.origin)], "");
    }
    let split = || match pp {
        Some(1) => {
            review.job.layers.need().map(|layers| vec![layers.value]).map_err(|_| Missing::after_error())
        }
        _ => Pipeline::of(review, config)?.split(review, explicit?, per_stage?),
    };
    match { split }() {
        Ok(layers) => review.job.layers_per_stage.fill(&Ok(Setting::derived("layers per stage", layers))),
        Err(missing) if pp != Some(1) && review.docs.has_native() && !review.job.chunks.is_mentioned() => {
            review.skip(&STAGES_PP, &missing);
            review.job.chunks.set(&Err(missing));
        }
        Err(_) => {}
    }
    if let Some(file) = schedule_file(config).filter(|_| pp != Some(1)) {
        defer_to_file(review, config, &file);
    }
}

fn schedule_file(config: Config<'_>) -> Option<Setting<String>> {
    config.peek::<String>("pipeline_parallel_schedule_csv").filter(|path| !path.value.is_empty())
}

/// The file has the order, and must have the stages that torchtitan builds.
fn defer_to_file(review: &mut Review<'_>, config: Config<'_>, file: &Setting<String>) {
    if review.docs.given.is_empty() {
        let missing = Missing::new(
            format!("the schedule in `{}`, which is not here", file.value),
            "that file as an argument",
        );
        if review.docs.stated(Key::Schedule).is_none() {
            review.job.schedule.set(&Err(missing));
        }
    } else if let Some(value) = review.job.chunks.get() {
        let origin = Origin {
            key: "a chunk count of".into(),
            provenance: Provenance::Given,
            ..config.origin(SCHEDULE)
        };
        review.job.chunks.fill(&Ok(Setting { value, origin }));
    }
}

impl<'j> Pipeline<'j> {
    fn of(review: &mut Review<'_>, config: Config<'j>) -> Result<Self, Missing> {
        let pp = review.job.pp.need()?;
        let default = if review.job.chunks.get() > Some(1) { "Interleaved1F1B" } else { "1F1B" };
        let schedule = review.job.schedule.or(default.to_owned())?;
        let offered = |builtin: &&Builtin| FRAMEWORK.schedule_spelling(builtin.name).is_some();
        let Some(builtin) = Builtin::find(&schedule.value).filter(offered) else {
            // The name is judged with the schedule's limits, which a missing chunk count would stop.
            review.job.chunks.derive(1_u64);
            return Err(Missing::after_error());
        };
        let weight = split::end_weight(config);
        let [first, last] = ENDS.map(|name| config.count_or_zero(review, name).or(weight));
        Ok(Self { config, pp, schedule, builtin, ends: [first?, last?] })
    }

    fn is_single(&self) -> bool {
        split::default_chunks(self.builtin) == 1
    }

    fn places(&self, layers: u64) -> u64 {
        layers.saturating_add(self.ends[0].value + self.ends[1].value)
    }

    /// The rule that a stage count breaks, and what that rule wants.
    fn broken(&self, stages: u64, explicit: bool) -> Option<(&'static Rule, String)> {
        let (pp, name) = (self.pp.value, &self.schedule.value);
        let custom = schedule_file(self.config).is_some();
        let v = self.builtin.placement == pipeplan_core::Placement::V;
        match stages / pp {
            _ if !stages.is_multiple_of(pp) => {
                Some((&STAGES_PP, format!("which {} does not divide", self.pp)))
            }
            _ if custom && explicit => None,
            2.. if self.is_single() => {
                Some((&SINGLE_STAGE, format!("but {name} takes one on each of {pp} ranks")))
            }
            1 if !self.is_single() && !explicit => {
                Some((&MULTI_STAGE, format!("but {name} takes at least two on each of {pp} ranks")))
            }
            1 | 3.. if v => {
                Some((&V_TWO_STAGES, format!("but {name} takes exactly two on each of {pp} ranks")))
            }
            _ => None,
        }
    }

    /// The layers of each stage.
    fn split(
        &self,
        review: &mut Review<'_>,
        explicit: Option<Setting<Value>>,
        per_stage: Option<Setting<u64>>,
    ) -> Result<Vec<u64>, Missing> {
        let layers = model::size(&review.job, Key::Layers);
        let points = self.config.read::<Value>(review, POINTS).optional()?;
        let points = points.filter(|points| !points.value.to_string().is_empty());
        let listed = match (explicit, points) {
            (Some(parts), _) => Some(parts.with(listed_layers(&parts.value)?)),
            (None, Some(points)) => Some(points.with(cut_layers(&points.value, layers.clone()?.value)?)),
            (None, None) => None,
        };
        let stages = match (stated(review, Key::Chunks), &listed, per_stage) {
            (Some(chunks), ..) => {
                let stages = product([chunks.value, self.pp.value]);
                // The schedule's own limits cover the rest.
                if !self.is_single() && chunks.value == 1 {
                    self.check_count(review, stages, &chunks.origin, format!("{chunks} makes"), false)?;
                }
                stages
            }
            (None, Some(listed), _) => {
                let stages = listed.value.len() as u64;
                self.check_count(
                    review,
                    stages,
                    &listed.origin,
                    format!("{} makes", listed.origin.name()),
                    true,
                )?;
                stages
            }
            (None, None, Some(per_stage)) => self.count_stages(review, &per_stage, layers.clone()?.value)?,
            (None, None, None) => product([self.pp.value, split::default_chunks(self.builtin)]),
        };
        if review.docs.has_native() {
            review.job.chunks.derive(stages / self.pp.value);
        }
        let Some(listed) = listed else {
            let asked = review.docs.has_native() || review.job.layers.is_mentioned();
            let layers = layers.inspect_err(|missing| {
                if asked {
                    review.skip(&LESS_LAYERS, missing)
                }
            })?;
            return self.spread(review, &layers, stages);
        };
        let held = listed.value.iter().sum::<u64>();
        if let Some(layers) = layers.ok().filter(|layers| layers.value != held) {
            let message =
                format!("{} names {held} layers, but the model has {}", listed.origin.name(), layers.value);
            review.warning(&SPLIT_LAYERS, message).at(&listed.origin, "").at(&layers.origin, "");
        }
        Ok(listed.value)
    }

    fn count_stages(
        &self,
        review: &mut Review<'_>,
        per_stage: &Setting<u64>,
        layers: u64,
    ) -> Result<u64, Missing> {
        let places = self.places(layers);
        let stages = places.div_ceil(per_stage.value);
        let exact = |each: u64| self.config.release >= V0_2 || places.is_multiple_of(each);
        let sum = format!("({layers} layers + {} + {})", self.ends[0].value, self.ends[1].value);
        let checked = match exact(per_stage.value) {
            true => {
                let cause = format!("{per_stage} makes ceil({sum} / {}) =", per_stage.value);
                self.check_count(review, stages, &per_stage.origin, cause, false)
            }
            false => {
                let message = format!("{per_stage} does not divide {sum} = {places}");
                let finding = review.error(&STAGES_PP, message);
                finding.at(&per_stage.origin, "").note("from 0.2 the quotient is rounded up");
                Err(Missing::after_error())
            }
        };
        if let (Err(_), Some(finding)) = (&checked, review.findings.last_mut()) {
            let works = |&each: &u64| exact(each) && self.broken(places.div_ceil(each), false).is_none();
            let mut near: Vec<u64> = upwards(per_stage.value).find(works).into_iter().collect();
            near.extend(downwards(per_stage.value.min(places + 1)).find(works));
            near.sort_by_key(|each| each.abs_diff(per_stage.value));
            let nearest = near.into_iter().map(|each| {
                let reason = format!("for {}", count(places.div_ceil(each), "stage"));
                Proposal::new([Edit::at(&per_stage.origin, each)], reason)
            });
            finding.proposals.insert(0, nearest.collect());
            finding.fix([Edit::drop(&per_stage.origin)], "which leaves the count to the schedule");
        }
        checked.map(|()| stages)
    }

    fn check_count(
        &self,
        review: &mut Review<'_>,
        stages: u64,
        origin: &Origin,
        cause: String,
        explicit: bool,
    ) -> Result<(), Missing> {
        review.checked += 1;
        let Some((rule, wants)) = self.broken(stages, explicit) else { return Ok(()) };
        let finding = review.error(rule, format!("{cause} {}, {wants}", count(stages, "stage")));
        finding.at(origin, count(stages, "stage")).at(&self.pp.origin, count(self.pp.value, "rank"));
        if stages.is_multiple_of(self.pp.value) {
            let names =
                if stages == self.pp.value { ["1f1b", "gpipe"] } else { ["interleaved", "looped-bfs"] };
            finding.at(&self.schedule.origin, "").fix_first_of(
                names.map(|name| Proposal::new([Change::set(Key::Schedule, name)], "which keeps the stages")),
            );
        }
        if explicit {
            finding.fix([Edit::drop(origin)], "for torchtitan's own split");
        }
        Err(Missing::after_error())
    }

    /// torchtitan's own split: earlier stages take the remainder, and the two ends give up their places.
    fn spread(
        &self,
        review: &mut Review<'_>,
        layers: &Setting<u64>,
        stages: u64,
    ) -> Result<Vec<u64>, Missing> {
        let places = self.places(layers.value);
        let each = places / stages;
        review.checked += 1;
        let heavy: Vec<_> = self.ends.iter().filter(|end| end.value > each).collect();
        if each == 0 || !heavy.is_empty() {
            let message = match heavy.first().filter(|_| each > 0) {
                Some(end) => {
                    format!("{end} is more than the {} of one of {stages} stages", count(each, "place"))
                }
                None => format!(
                    "{} cannot fill {stages} stages, even with the two ends",
                    count(layers.value, "layer")
                ),
            };
            let finding = review.error(&LESS_LAYERS, message);
            for end in &heavy {
                finding.at(&end.origin, "");
            }
            finding
                .at(&self.pp.origin, format!("makes {stages} stages"))
                .at(&layers.origin, count(layers.value, "layer"));
            let lighter = downwards(each + 1)
                .take(4)
                .map(|most| Proposal::new(heavy.iter().map(|end| Edit::at(&end.origin, most)), ""));
            finding
                .fix_first_of(lighter)
                .fix([Change::set(Key::Schedule, "1f1b")], "which has one stage on each rank");
            let fewer = downwards(self.pp.value).filter(|pp| self.pp.value.is_multiple_of(*pp)).take(4);
            let proposals: Vec<_> =
                fewer.flat_map(|pp| model::with_degree(&review.job, Key::Pp, pp, "")).collect();
            review.findings.last_mut().map(|finding| finding.fix_first_of(proposals));
            return Err(Missing::after_error());
        }
        if stages > MAX_STAGES.into() {
            return Err(Missing::after_error());
        }
        Ok(split::even(self.config, layers.value, stages, [self.ends[0].value, self.ends[1].value]))
    }
}
