use pipeplan_core::Time;

use super::*;
use crate::recording::{Interval, Lane};
use pipeplan_core::{Builtin, CostSpec, Rank, Shape};

const EPOCH: i128 = 1_790_000_000_000_000_000;

/// Uneven stages with a delay of 1.5 ms.
fn simulated(name: &str) -> (Costs, Timeline) {
    let schedule = Builtin::find(name).unwrap().generate(Shape::new(4, 8)).unwrap();
    let times = |base: f64| (0..schedule.stages()).map(|stage| base + f64::from(stage * 5 % 3)).collect();
    let mut spec = CostSpec::default();
    (spec.forward, spec.backward, spec.weight) = (times(10.0), times(21.0), times(8.0));
    let mut costs = spec.resolve(&schedule).unwrap();
    costs.stages.iter_mut().for_each(|stage| stage.comm = Time(1_500_000_000));
    let timeline = Executor::new().timeline(&schedule, &costs).unwrap();
    (costs, timeline)
}

/// What a profiler sees. On the host, a span starts as soon as the one before it ends.
fn record(timeline: &Timeline, on_device: bool) -> Recording {
    let instant = |time: Time| EPOCH + i128::from(time.0 / 1000);
    let row = |rank| {
        let mut free = Time::ZERO;
        let interval = |span: &pipeplan_core::Span| {
            let called = std::mem::replace(&mut free, span.end);
            Interval { start: instant(if on_device { span.start } else { called }), end: instant(span.end) }
        };
        let spans = timeline.spans(Rank(rank));
        Lane {
            source: format!("rank {rank}"),
            cells: spans.iter().map(|span| span.cell).collect(),
            steps: vec![spans.iter().map(interval).map(Span::from).collect()],
            ..Lane::default()
        }
    };
    let pipeline =
        Pipeline { name: String::new(), lanes: (0..timeline.schedule().ranks()).map(row).collect() };
    let clock = if on_device { Clock::Kernels } else { Clock::Host };
    Recording { pipelines: vec![pipeline], clock, late_ends: false, findings: vec![] }
}

fn spans(recording: &mut Recording, rank: usize) -> &mut Vec<Span> {
    &mut recording.pipelines[0].lanes[rank].steps[0]
}

fn passes(run: &MeasuredRun) -> &[MeasuredPass] {
    &run.steps[0].replicas[0]
}

fn times(costs: &Costs) -> Vec<[Time; 3]> {
    costs.stages.iter().map(|stage| [stage.forward, stage.backward, stage.comm]).collect()
}

fn ms(ms: i128) -> i128 {
    ms * 1_000_000
}

#[test]
fn a_simulated_run_gives_back_its_costs_and_its_timeline() {
    for name in ["gpipe", "1f1b", "interleaved", "looped-bfs", "zb-h1", "zbv-zero-bubble", "dualpipev"] {
        for on_device in [false, true] {
            let (costs, timeline) = simulated(name);
            let (run, _) = recover(record(&timeline, on_device)).unwrap();
            assert_eq!(times(&run.costs), times(&costs), "{name}, on the device: {on_device}");
            for rank in (0..4).map(Rank) {
                let starts = |timeline: &Timeline| {
                    timeline.spans(rank).iter().map(|span| span.start).collect::<Vec<_>>()
                };
                assert_eq!(starts(&run.timeline), starts(&timeline), "{name}");
            }
            assert_eq!(run.steps[0].time_ms, timeline.summary().step_time.as_ms(), "{name}");
            assert!(passes(&run).iter().all(|pass| pass.gap == 0.0 && pass.held_up == 0.0), "{name}");
            assert!(run.costs.stages[0].overlap.is_none(), "{name}");
        }
    }
}

#[test]
fn split_backwards_give_the_weight_part() {
    let (costs, timeline) = simulated("zbv-zero-bubble");
    let (run, _) = recover(record(&timeline, false)).unwrap();
    assert_eq!(run.costs.stages, costs.stages);
}

#[test]
fn pairs_that_beat_their_parts_give_an_overlap() {
    let (mut costs, timeline) = simulated("dualpipev");
    costs.stages.iter_mut().for_each(|stage| stage.overlap = Time::from_ms(24.0));
    let timeline = Executor::new().timeline(timeline.schedule(), &costs).unwrap();
    let (run, _) = recover(record(&timeline, false)).unwrap();
    assert_eq!(run.costs.stages[0].overlap, Time::from_ms(24.0));
}

#[test]
fn a_pause_on_the_host_is_a_gap_and_a_slow_action_is_not() {
    let (costs, timeline) = simulated("gpipe");
    for is_pause in [true, false] {
        let mut recording = record(&timeline, false);
        let span = spans(&mut recording, 0).last_mut().unwrap();
        if is_pause {
            span.start = span.end - i128::from(costs.stages[0].backward.0 / 1000) + ms(7);
        }
        span.end += ms(7);
        let (run, _) = recover(recording).unwrap();
        assert_eq!(times(&run.costs), times(&costs));
        assert_eq!(run.steps[0].time_ms, timeline.summary().step_time.as_ms() + 7.0);
        let MeasuredPass { gap, work, .. } = passes(&run)[15];
        assert_eq!([gap, work], if is_pause { [7.0, 21.0] } else { [0.0, 28.0] });
    }
}

#[test]
fn a_clock_that_contradicts_the_order_is_shifted() {
    let (costs, timeline) = simulated("zbv-zero-bubble");
    for skew in [-4000, 90] {
        let mut recording = record(&timeline, false);
        spans(&mut recording, 2)
            .iter_mut()
            .for_each(|span| (span.start, span.end) = (span.start + ms(skew), span.end + ms(skew)));
        let (run, findings) = recover(recording).unwrap();
        assert!(findings[0].message.ends_with(&format!("shifted by {} ms", skew.abs())), "{findings:?}");
        assert_eq!(times(&run.costs), times(&costs));
    }
}

#[test]
fn kernels_show_a_skew_shorter_than_a_pass() {
    let (costs, timeline) = simulated("1f1b");
    let mut recording = record(&timeline, true);
    spans(&mut recording, 3)
        .iter_mut()
        .for_each(|span| (span.start, span.end) = (span.start + ms(4), span.end + ms(4)));
    let (run, findings) = recover(recording).unwrap();
    assert!(findings[0].message.ends_with("shifted by 4 ms"), "{findings:?}");
    assert_eq!(times(&run.costs), times(&costs));
}

#[test]
fn a_kernel_ahead_of_the_input_does_not_lengthen_its_pass() {
    let (costs, timeline) = simulated("1f1b");
    let mut recording = record(&timeline, true);
    (0..4).for_each(|rank| spans(&mut recording, rank)[0].start = EPOCH);
    let (run, _) = recover(recording).unwrap();
    assert_eq!(times(&run.costs), times(&costs));
    assert_eq!(run.timeline.spans(Rank(3))[0].start, timeline.spans(Rank(3))[0].start);
    assert_eq!(passes(&run)[3 * 16].work, costs.stages[3].forward.as_ms());
}

#[test]
fn ranks_of_different_runs_are_refused() {
    let (_, timeline) = simulated("1f1b");
    let mut recording = record(&timeline, false);
    let slowed = |instant| EPOCH + 5 * (instant - EPOCH);
    spans(&mut recording, 3)
        .iter_mut()
        .for_each(|span| (span.start, span.end) = (slowed(span.start), slowed(span.end)));
    assert!(recover(recording).unwrap_err().message.starts_with("rank 2 and rank 3 are not neighbours"));
}
