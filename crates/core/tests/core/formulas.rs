//! The closed formulas of the schedules' papers, as oracles.

use pipeplan_core::{
    Builtin, Chunks, CostSpec, Costs, Executor, Rank, Schedule, Shape, StageCosts, Summary, Time,
    tapered_recompute_shares,
};

/// A size, and one stage's times for `F`, `I`, `W` and an overlapped pair.
#[derive(Clone, Copy, Debug)]
struct Point {
    p: i64,
    m: i64,
    v: i64,
    g: i64,
    f: i64,
    i: i64,
    w: i64,
    fb: i64,
}

const TIMES: [[i64; 4]; 7] =
    [[1, 1, 1, 3], [5, 5, 2, 12], [5, 5, 5, 11], [7, 5, 3, 15], [4, 9, 2, 13], [6, 4, 4, 12], [2, 3, 8, 13]];

/// Runs the schedule at every size that it has, with each of [`TIMES`], under Megatron's or PyTorch's grouping.
fn runs(name: &str) -> impl Iterator<Item = (Point, Summary)> {
    let builtin = Builtin::find(name).unwrap();
    let sizes =
        [1, 2, 3, 4, 6, 9].into_iter().flat_map(|p| [1, 2, 3, 5, 8, 12, 18, 27].map(|m| Shape::new(p, m)));
    let shapes = sizes.flat_map(|shape| [1, 2, 3].map(|chunks| shape.with_chunks(chunks)));
    let shapes = shapes.filter(|shape| builtin.check(*shape).is_ok());
    let shapes = shapes.filter(|shape| !builtin.grouped || shape.microbatches % shape.round_size() == 0);
    shapes.flat_map(|shape| {
        let schedule = builtin.generate(shape.with_group_size(shape.round_size())).unwrap();
        let [p, m, v, g] =
            [shape.ranks, shape.microbatches, shape.chunks.unwrap(), shape.round_size()].map(i64::from);
        TIMES.map(|[f, i, w, fb]| {
            let mut stage = StageCosts::new(Time(f as u64), Time((i + w) as u64), Time(w as u64));
            stage.overlap = Some(Time(fb as u64));
            let costs = Costs::new(vec![stage; schedule.stages() as usize]);
            (Point { p, m, v, g, f, i, w, fb }, Executor::new().summary(&schedule, &costs).unwrap())
        })
    })
}

/// A formula gives `None` where it does not hold.
type Formula = fn(Point) -> Option<i64>;

fn hold(formulas: &[(&str, Formula)], measure: fn(&Summary) -> Time) {
    for (name, formula) in formulas {
        let mut checked = 0;
        for (point, summary) in runs(name) {
            let Some(expected) = formula(point) else { continue };
            let least_busy = summary.ranks.iter().map(|rank| rank.busy).min().unwrap();
            assert_eq!((measure(&summary) - least_busy).0 as i64, expected, "{name} at {point:?}");
            checked += 1;
        }
        assert!(checked >= 20, "{name} was checked at only {checked} points");
    }
}

fn light_weight(Point { f, i, w, .. }: Point) -> bool {
    w <= f.min(i)
}

fn balanced(Point { p, m, f, i, w, .. }: Point) -> bool {
    f == i && i == w && m >= 2 * p - 1
}

/// DeepSeek's bubble on this many ranks up to the fold. Where `F` = `I` it is their (FB + B - 3W).
fn dual_bubble(ranks: i64, Point { f, i, w, fb, .. }: Point) -> Option<i64> {
    (w <= i && i <= f).then_some((ranks - 1) * (fb + f - 2 * w))
}

#[test]
fn bubbles() {
    let plain: Formula =
        |Point { p, m, v, f, i, w, .. }| Some((p - 1 + (v - 1) * (p - m).max(0)) * (f + i + w));
    let filled: Formula = |x| (light_weight(x) && x.m >= x.p).then_some((x.p - 1) * (x.f + x.i - x.w));
    let formulas: [(_, Formula); 11] = [
        ("forward-only", |x| Some((x.p - 1) * x.f)),
        ("gpipe", plain),
        ("1f1b", plain),
        ("looped-bfs", plain),
        ("interleaved", plain),
        ("zb-h1", filled),
        ("interleaved-zero-bubble", filled),
        ("zb-h2", |x| {
            (light_weight(x) && x.m >= 2 * x.p).then_some((x.p - 1) * x.f.max(x.f + x.i - 2 * x.w))
        }),
        ("zbv-zero-bubble", |x| balanced(x).then_some((x.p - 1) * x.f)),
        ("dualpipev", |x| dual_bubble(x.p, x)),
        ("dualpipe", |x| dual_bubble(x.p / 2, x)),
    ];
    hold(&formulas, |summary| summary.step_time);
}

#[test]
fn bubbles_where_steps_overlap() {
    let formulas: [(_, Formula); 2] = [
        ("zb-h2", |x| (light_weight(x) && x.m >= 2 * x.p).then_some((x.p - 1) * (x.f + x.i - 2 * x.w))),
        ("zbv-zero-bubble", |x| balanced(x).then_some(0)),
    ];
    hold(&formulas, Summary::longest_span);
}

#[test]
fn peaks_of_each_rank() {
    /// The activations of single stages that rank `r` holds.
    type Peak = fn(Point, i64) -> i64;
    let formulas: [(_, Peak); 10] = [
        ("gpipe", |x, _| x.m),
        ("1f1b", |x, r| x.m.min(x.p - r)),
        ("looped-bfs", |x, _| x.m * x.v),
        ("interleaved", |x, r| (x.m * x.v).min((x.v - 1) * x.g + 2 * (x.p - 1 - r) + 1)),
        ("interleaved-overlap", |x, r| (x.m * x.v).min((x.v - 1) * x.g + 2 * (x.p - 1 - r) + 2)),
        ("interleaved-zero-bubble", |x, _| (x.m * x.v).min((x.v - 1) * x.g + x.p)),
        ("zb-h1", |x, _| x.m.min(x.p)),
        ("zb-h2", |x, _| x.m.min(2 * x.p - 1)),
        ("dualpipev", |x, _| 2 * x.p + 1),
        ("dualpipe", |x, _| x.p + 1),
    ];
    for (name, formula) in formulas {
        for (point, summary) in runs(name) {
            // DualPipe's two chunks are two copies of whole stages.
            let stages_per_slice = if name == "dualpipe" { 1.0 } else { point.v as f64 };
            for (rank, figures) in (0..).zip(&summary.ranks) {
                let held = (figures.peak_activations * stages_per_slice).round() as i64;
                assert_eq!(held, formula(point, rank), "{name}, rank {rank} at {point:?}");
            }
        }
    }
    for (point, summary) in runs("zbv-zero-bubble") {
        assert_eq!(summary.peak_activations(), point.m.min(point.p) as f64, "{point:?}");
    }
}

#[test]
fn peaks_where_the_input_gradient_frees_everything() {
    let mut spec = CostSpec::default();
    spec.weight_memory = Some(0.0);
    for (name, peaks) in [("zb-h1", [5.0, 4.0, 3.0, 2.0, 1.0]), ("zb-h2", [9.0, 7.0, 5.0, 3.0, 1.0])] {
        let summary = simulate(name, Shape::new(5, 12), &spec);
        assert_eq!(
            summary.ranks.iter().map(|rank| rank.peak_activations).collect::<Vec<_>>(),
            peaks,
            "{name}"
        );
    }
}

fn simulate(name: &str, shape: Shape, spec: &CostSpec) -> Summary {
    let schedule = Builtin::find(name).unwrap().generate(shape).unwrap();
    Executor::new().summary(&schedule, &spec.resolve(&schedule).unwrap()).unwrap()
}

#[test]
fn meraks_step_times() {
    let mut spec = CostSpec::default();
    spec.recompute = vec![1.0];
    for (p, m) in (2..=12).flat_map(|p| [4, 5, 9, 16, 33].map(|m| (p, m))) {
        for (name, bubble) in [
            ("1f1b", 4 * (p - 1)),
            ("early-recompute", 3 * (p - 1)),
            ("last-no-recompute", 3 * (p - 1) - 2),
            ("shifted-critical-path", 3 * (p - 2)),
        ] {
            let step = simulate(name, Shape::new(p, m), &spec).step_time;
            assert_eq!(step.as_ms(), f64::from(4 * m + bubble), "{name} at pp {p} x {m}");
        }
    }
}

#[test]
fn meraks_stage_aware_shares() {
    let shares = |name, ratio: &[f64]| {
        let schedule = Builtin::find(name).unwrap().generate(Shape::new(5, 8)).unwrap();
        let shares = tapered_recompute_shares(ratio, &schedule).unwrap();
        shares.iter().map(|share| (share * 100.0).round() as u32).collect::<Vec<_>>()
    };
    assert_eq!(shares("early-recompute", &[0.7]), [70, 60, 40, 0, 0]);
    assert_eq!(shares("shifted-critical-path", &[0.7]), [70, 60, 40, 40, 0]);
    assert_eq!(shares("early-recompute", &[0.9, 0.5]), [90, 50, 50, 50, 50]);
}

#[test]
fn every_schedule_runs_at_every_size_that_it_takes() {
    let mut executor = Executor::new();
    for builtin in Builtin::all() {
        let most_chunks = if let Chunks::Any(_) = builtin.chunks { 3 } else { 2 };
        let sizes = (1..=7).flat_map(|ranks| (1..=23).map(move |count| Shape::new(ranks, count)));
        for shape in sizes.flat_map(|shape| (1..=most_chunks).map(move |chunks| shape.with_chunks(chunks))) {
            let Ok(schedule) = builtin.generate(shape) else { continue };
            let verdict = executor.summary(&schedule, &CostSpec::default().resolve(&schedule).unwrap());
            // Merak's own order names micro-batch 2 whether or not it exists.
            let sound = builtin.name != "shifted-critical-path" || shape.microbatches > 2;
            assert_eq!(verdict.is_ok(), sound, "{} at {shape:?}: {verdict:?}", builtin.name);
        }
    }
}

/// A generator marks its rounds, which lets the peak skip most of them. A list of cells has no marks.
#[test]
fn a_generated_order_has_the_peaks_of_its_cells() {
    let mut spec = CostSpec::default();
    spec.weight_memory = Some(0.25);
    for builtin in Builtin::all() {
        for shape in [(2, 4), (4, 3), (4, 8), (6, 25), (6, 26)].map(|(ranks, count)| Shape::new(ranks, count))
        {
            let Ok(generated) = builtin.generate(shape) else { continue };
            let rows = (0..shape.ranks).map(|rank| generated.cells(Rank(rank)));
            let listed = Schedule::new(rows, shape.microbatches).unwrap();
            let [one, other] = [&generated, &listed].map(|schedule| {
                let summary = Executor::new().summary(schedule, &spec.resolve(schedule).unwrap()).unwrap();
                summary.ranks.iter().map(|rank| rank.peak_activations).collect::<Vec<_>>()
            });
            assert_eq!(one, other, "{} at {shape:?}", builtin.name);
        }
    }
}

/// Long rows are padded, and large schedules read ahead.
#[test]
fn long_steps_keep_to_the_formulas() {
    for (name, m, actions, step) in
        [("1f1b", 16_384, 2, 3 * 16_384 + 45), ("zb-h1", 6_001, 3, 3 * 6_001 + 15)]
    {
        let schedule = Builtin::find(name).unwrap().generate(Shape::new(16, m)).unwrap();
        assert_eq!(schedule.action_count(), u64::from(16 * m * actions));
        assert_eq!(Schedule::new((0..16).map(|rank| schedule.cells(Rank(rank))), m).unwrap(), schedule);
        let summary = simulate(name, Shape::new(16, m), &CostSpec::default());
        assert_eq!(
            (summary.step_time.as_ms(), summary.peak_activations()),
            (f64::from(step), 16.0),
            "{name}"
        );
    }
}
