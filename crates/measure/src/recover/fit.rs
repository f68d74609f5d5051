//! The stage times and the delay between ranks that explain the recorded spans.
//!
//! A span on the host lasts from the call until the pass ends, so one that had to wait is longer than its work by
//! the wait. The wait ends one delay after the sender's span. Under the right delay, the passes that waited come out
//! as long as those that did not.

use std::collections::BTreeMap;

use pipeplan_core::{Cell, Costs, Kind, Schedule, Stage, StageCosts, Time};

use super::step::{Pass, Step};
use crate::statistics::{median, median_of};

/// The most delays that are tried.
const CANDIDATES: usize = 48;

/// A nanosecond: a trace shows nothing shorter, and a cost has to be positive.
const SHORTEST_MS: f64 = 1e-6;

/// Pairs count as overlapped only if they take less than this share of their parts' time.
const OVERLAPPED: f64 = 0.95;

/// The passes outside pairs, by the work that they do.
type Groups<'a> = BTreeMap<(Stage, Kind), Vec<&'a Pass>>;

pub(super) fn costs(schedule: &Schedule, steps: &[Step], on_device: bool) -> Costs {
    let (mut groups, mut pairs) = (Groups::new(), Vec::new());
    for pass in steps.iter().flat_map(|step| &step.passes) {
        match pass.cell {
            Cell::Single(action) => groups.entry((action.stage, action.kind)).or_default().push(pass),
            Cell::Pair(..) => pairs.push(pass),
        }
    }
    let comm = if on_device {
        median_of(steps.iter().flat_map(|step| &step.passes).filter_map(Pass::seen_delay))
    } else {
        delay_inside_spans(&groups)
    };
    let holds_wait =
        |pass: &Pass| !on_device || pass.start < pass.sent && matches!(pass.cell, Cell::Single(_));
    let work = |pass: &Pass| pass.end - if holds_wait(pass) { pass.begin(comm) } else { pass.start };
    let mut samples: BTreeMap<_, Vec<f64>> =
        groups.iter().map(|(&key, passes)| (key, passes.iter().map(|pass| work(pass)).collect())).collect();
    // Work that never runs alone gets its usual share of a pair.
    for (pass, action) in pairs.iter().flat_map(|pass| pass.cell.actions().map(move |action| (pass, action)))
    {
        let runs_alone = |kind| groups.contains_key(&(action.stage, kind));
        if !(runs_alone(action.kind) || action.kind == Kind::Backward && runs_alone(Kind::Input)) {
            let weight = |kind| if kind == Kind::Backward { 2.0 } else { 1.0 };
            let whole: f64 = pass.cell.actions().map(|part| weight(part.kind)).sum();
            samples
                .entry((action.stage, action.kind))
                .or_default()
                .push(work(pass) * weight(action.kind) / whole);
        }
    }
    let stages = (0..schedule.stages()).map(|stage| stage_costs(Stage(stage), &mut samples));
    let mut stages: Vec<StageCosts> = stages.collect();
    // A pair that waited has done its first part meanwhile.
    pairs.retain(|pass| on_device || pass.begin(comm) == pass.start);
    let overlap = overlap(&pairs, &stages);
    stages.iter_mut().for_each(|stage| (stage.comm, stage.overlap) = (rounded(comm), overlap));
    Costs::new(stages)
}

/// Each time as the median replica has it.
pub(super) fn usual_costs(replicas: &[&Costs]) -> Costs {
    let stage = |index: usize| {
        let all = || replicas.iter().map(|costs| &costs.stages[index]);
        let usual = |of: fn(&StageCosts) -> Time| rounded(median_of(all().map(|stage| of(stage).as_ms())));
        let mut stage =
            StageCosts::new(usual(|it| it.forward), usual(|it| it.backward), usual(|it| it.weight));
        stage.comm = usual(|it| it.comm);
        stage.overlap =
            all().all(|it| it.overlap.is_some()).then(|| usual(|it| it.overlap.unwrap_or_default()));
        stage
    };
    Costs::new((0..replicas[0].stages.len()).map(stage).collect())
}

fn stage_costs(stage: Stage, samples: &mut BTreeMap<(Stage, Kind), Vec<f64>>) -> StageCosts {
    let mut usual = |kind| {
        let times = samples.get_mut(&(stage, kind))?;
        Some((rounded(median(times)?.max(SHORTEST_MS)), times.len()))
    };
    let forward = usual(Kind::Forward).map_or(Time::ZERO, |(forward, _)| forward);
    let (whole, again) =
        (usual(Kind::Backward), usual(Kind::Recompute).map_or(Time::ZERO, |(again, _)| again));
    let Some(((input, splits), (weight, _))) = usual(Kind::Input).zip(usual(Kind::Weight)) else {
        let backward = whole.map_or(forward + forward, |(backward, _)| backward);
        return StageCosts::new(forward, backward + again, Time(backward.0 / 2));
    };
    // A split backward costs a little more than a whole one, so the commoner form counts.
    let backward =
        whole.filter(|&(_, count)| count > splits).map_or(input + weight, |(backward, _)| backward);
    let weight = rounded(weight.as_ms() * backward.as_ms() / (input + weight).as_ms());
    StageCosts::new(forward, backward + again, weight.min(backward))
}

fn overlap(pairs: &[&Pass], stages: &[StageCosts]) -> Option<Time> {
    let parts = |pass: &Pass| {
        let times = pass.cell.actions().map(|part| match (part.kind, &stages[part.stage.index()]) {
            (Kind::Backward, stage) => stage.backward,
            (Kind::Input, stage) => stage.backward - stage.weight,
            (Kind::Weight, stage) => stage.weight,
            (_, stage) => stage.forward,
        });
        times.sum::<Time>().as_ms()
    };
    let mut shares: Vec<f64> = pairs.iter().map(|pass| (pass.end - pass.start) / parts(pass)).collect();
    median(&mut shares).filter(|&share| share < OVERLAPPED)?;
    let mut times: Vec<f64> = pairs.iter().map(|pass| pass.end - pass.start).collect();
    median(&mut times).map(|ms| rounded(ms.max(SHORTEST_MS)))
}

/// The least delay under which like passes differ least in length.
fn delay_inside_spans(groups: &Groups<'_>) -> f64 {
    let (mut candidates, mut longest) = (Vec::new(), f64::INFINITY);
    for passes in groups.values() {
        let shortest = passes.iter().map(|pass| pass.end - pass.start).fold(f64::INFINITY, f64::min);
        let waited = passes.iter().filter(|pass| (pass.start..pass.end).contains(&pass.sent));
        candidates.extend(waited.map(|pass| rounded(pass.end - shortest - pass.sent).as_ms()));
        // No pass ends before its input has arrived.
        let mut slack: Vec<f64> =
            passes.iter().map(|pass| pass.end - pass.sent).filter(|&ms| ms >= 0.0).collect();
        longest = longest.min(median(&mut slack).unwrap_or(longest));
    }
    candidates.retain(|&delay| delay <= longest + SHORTEST_MS);
    candidates.sort_by(f64::total_cmp);
    candidates.dedup();
    let mut lengths = Vec::new();
    let mut spread = |delay: f64| {
        let of_group = |passes: &Vec<&Pass>| {
            lengths.clear();
            lengths.extend(passes.iter().map(|pass| pass.end - pass.begin(delay)));
            let usual = median(&mut lengths).unwrap_or(0.0);
            lengths.iter().map(|length| (length - usual).abs()).sum::<f64>()
        };
        rounded(groups.values().map(of_group).sum())
    };
    let tried = candidates.iter().copied().step_by(candidates.len().div_ceil(CANDIDATES).max(1));
    [0.0].into_iter().chain(tried).min_by_key(|&delay| spread(delay)).unwrap_or(0.0)
}

/// In whole nanoseconds.
fn rounded(ms: f64) -> Time {
    time((ms / SHORTEST_MS).round() * SHORTEST_MS)
}

/// The nearest time that exists.
pub(super) fn time(ms: f64) -> Time {
    Time::from_ms(ms.max(0.0)).unwrap_or(Time(u64::MAX))
}
