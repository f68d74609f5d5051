//! The schedule's name, the number of stages, and the layers of each.

use pipeplan_core::{Builtin, MAX_STAGES};

use super::config::{Config, stated};
use super::keys::{V0_1, V0_2, V0_4};
use super::split::{self, ENDS, MODULES, PER_STAGE, POINTS, cut_layers, listed_layers};
use super::{Dialect, Torchtitan, model};
use crate::numbers::{downwards, product, upwards};
use crate::rules::schedule::check_spelling;
use crate::words::count;
use crate::{Change, Edit, Gap, Key, Proposal, Review, Rule, Setting, Severity, Value};

pub(super) const SCHEDULE: &str = "pipeline_parallel_schedule";
const UPSTREAM: &str = "torchtitan 0.4.0: distributed/pipeline_parallel.py";

static STAGES_PP: Rule = Rule {
    id: "stages-pp",
    summary: "torchtitan's stage count is a multiple of pp.",
    why: "Each rank holds equally many stages. With a number of layers for each stage, there are ceil((layers + a + b) / \
          that number) stages, where a and b are the places of the embedding and the head. 0.1 allows no remainder.",
    example: "32 layers at 8 a stage make ceil(34 / 8) = 5 stages, which fails on 4 ranks; 9 a stage makes 4.",
    upstream: UPSTREAM,
};

static SINGLE_STAGE: Rule = Rule {
    id: "single-stage",
    summary: "GPipe and 1F1B have one stage on each rank.",
    why: "PyTorch's single-stage schedules take one stage object.",
    example: "8 stages on 4 ranks fail with 1F1B and run with Interleaved1F1B.",
    upstream: UPSTREAM,
};

static MULTI_STAGE: Rule = Rule {
    id: "multi-stage",
    summary: "The looped schedules have at least two stages on each rank.",
    why: "torchtitan refuses a number of layers for each stage that leaves them one.",
    example: "4 stages on 4 ranks fail with Interleaved1F1B and run with 1F1B.",
    upstream: UPSTREAM,
};

static V_TWO_STAGES: Rule = Rule {
    id: "v-two-stages",
    summary: "ZBVZeroBubble and DualPipeV have exactly two stages on each rank.",
    why: "Rank r holds stages r and 2 x pp - 1 - r, the two legs of the V.",
    example: "12 stages on 4 ranks fail with DualPipeV, and 8 run.",
    upstream: UPSTREAM,
};

static LESS_LAYERS: Rule = Rule {
    id: "less-layers",
    summary: "Every stage has a place, and the embedding and the head take no more places than a stage has.",
    why: "The layers and the two ends are spread over the stages, and then the first and the last stage give up the \
          places of the ends. The layer count need not be a multiple of pp.",
    example: "32 layers on 16 stages have 2 places each, so pipeline_parallel_last_stage_less_layers 3 fails.",
    upstream: UPSTREAM,
};

static SPLIT_EXCLUSIVE: Rule = Rule {
    id: "split-exclusive",
    summary: "An explicit list of modules for each stage excludes a number of layers for each stage.",
    why: "Both set the split. 0.4 refuses the pair; earlier releases check the number and then use the list.",
    example: "Keep pipeline_parallel_module_fqns_per_model_part or pipeline_parallel_layers_per_stage.",
    upstream: "torchtitan 0.4.0: config/parallelism.py",
};

static SPLIT_LAYERS: Rule = Rule {
    id: "split-layers",
    summary: "An explicit split names each layer of the model once.",
    why: "torchtitan keeps the modules that are named and drops the rest without a word, so another model is trained.",
    example: "A split that names layers.0 to layers.29 of 32 trains 30 layers.",
    upstream: UPSTREAM,
};

pub(super) static RULES: [&Rule; 7] =
    [&STAGES_PP, &SINGLE_STAGE, &MULTI_STAGE, &V_TWO_STAGES, &LESS_LAYERS, &SPLIT_EXCLUSIVE, &SPLIT_LAYERS];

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
    let pp = review.facts.get::<u64>(Key::Pp);
    if review.job.has_native() && review.job.stated(Key::Schedule).is_none() {
        let mut name = config.read::<String>(review, SCHEDULE).or("1F1B".into());
        // Before 0.4 the name is not looked at without a pipeline, and before 0.1 it had other spellings.
        if config.release >= V0_4 || (config.release >= V0_1 && pp != Some(1)) {
            name = name.and_then(|name| check_spelling(review, &Torchtitan, name, str::eq_ignore_ascii_case));
        }
        review.facts.set(
            Key::Schedule,
            &if pp == Some(1) { Ok(Setting::derived("schedule", "1F1B".into())) } else { name },
        );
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
            review.facts.need::<u64>(Key::Layers).map(|layers| vec![layers.value]).map_err(|_| Gap::blocked())
        }
        _ => Pipeline::of(review, config)?.split(review, explicit?, per_stage?),
    };
    match { split }() {
        Ok(layers) => {
            review.facts.fill(Key::LayersPerStage, &Ok(Setting::derived("layers per stage", layers)))
        }
        Err(gap) if pp != Some(1) && review.job.has_native() && !review.facts.mentions(Key::Chunks) => {
            review.skip(&STAGES_PP, &gap);
            review.facts.set::<u64>(Key::Chunks, &Err(gap));
        }
        Err(_) => {}
    }
}

impl<'j> Pipeline<'j> {
    fn of(review: &mut Review<'_>, config: Config<'j>) -> Result<Self, Gap> {
        let pp = review.facts.need(Key::Pp)?;
        let default = if review.facts.get::<u64>(Key::Chunks) > Some(1) { "Interleaved1F1B" } else { "1F1B" };
        let schedule = review.facts.or(Key::Schedule, default.to_owned())?;
        let offered = |builtin: &&Builtin| Torchtitan.schedule_spelling(builtin.name).is_some();
        let Some(builtin) = Builtin::find(&schedule.value).filter(offered) else {
            // The name is judged with the schedule's limits, which a missing chunk count would stop.
            review.facts.derive(Key::Chunks, 1_u64);
            return Err(Gap::blocked());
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
        let custom = !self
            .config
            .peek::<String>("pipeline_parallel_schedule_csv")
            .is_none_or(|csv| csv.value.is_empty());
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
    ) -> Result<Vec<u64>, Gap> {
        let layers = model::size(&review.facts, Key::Layers);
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
        if review.job.has_native() {
            review.facts.derive(Key::Chunks, stages / self.pp.value);
        }
        let Some(listed) = listed else {
            let asked = review.job.has_native() || review.facts.mentions(Key::Layers);
            let layers = layers.inspect_err(|gap| {
                if asked {
                    review.skip(&LESS_LAYERS, gap)
                }
            })?;
            return self.spread(review, &layers, stages);
        };
        let held = listed.value.iter().sum::<u64>();
        if let Some(layers) = layers.ok().filter(|layers| layers.value != held) {
            let message =
                format!("{} names {held} layers, but the model has {}", listed.origin.name(), layers.value);
            review
                .report(&SPLIT_LAYERS, Severity::Warning, message)
                .at(&listed.origin, "")
                .at(&layers.origin, "");
        }
        Ok(listed.value)
    }

    fn count_stages(
        &self,
        review: &mut Review<'_>,
        per_stage: &Setting<u64>,
        layers: u64,
    ) -> Result<u64, Gap> {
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
                let finding = review.report(&STAGES_PP, Severity::Error, message);
                finding.at(&per_stage.origin, "").note("from 0.2 the quotient is rounded up");
                Err(Gap::blocked())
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
        origin: &crate::Origin,
        cause: String,
        explicit: bool,
    ) -> Result<(), Gap> {
        review.checked += 1;
        let Some((rule, wants)) = self.broken(stages, explicit) else { return Ok(()) };
        let finding =
            review.report(rule, Severity::Error, format!("{cause} {}, {wants}", count(stages, "stage")));
        finding.at(origin, count(stages, "stage")).at(&self.pp.origin, count(self.pp.value, "rank"));
        if rule.id != STAGES_PP.id {
            let names =
                if stages == self.pp.value { ["1f1b", "gpipe"] } else { ["interleaved", "looped-bfs"] };
            finding.at(&self.schedule.origin, "").fix_first_of(
                names.map(|name| Proposal::new([Change::set(Key::Schedule, name)], "which keeps the stages")),
            );
        }
        if explicit {
            finding.fix([Edit::drop(origin)], "for torchtitan's own split");
        }
        Err(Gap::blocked())
    }

    /// torchtitan's own split: earlier stages take the remainder, and the two ends give up their places.
    fn spread(&self, review: &mut Review<'_>, layers: &Setting<u64>, stages: u64) -> Result<Vec<u64>, Gap> {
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
            let finding = review.report(&LESS_LAYERS, Severity::Error, message);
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
                fewer.flat_map(|pp| model::with_degree(&review.facts, Key::Pp, pp, "")).collect();
            review.findings.last_mut().map(|finding| finding.fix_first_of(proposals));
            return Err(Gap::blocked());
        }
        if stages > MAX_STAGES.into() {
            return Err(Gap::blocked());
        }
        Ok(split::even(self.config, layers.value, stages, [self.ends[0].value, self.ends[1].value]))
    }
}
