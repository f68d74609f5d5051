//! What is too large is refused before anything is allocated for it.

use pipeplan_core::{
    Action, Builtin, CostError, CostSpec, Executor, Kind, MAX_ACTIONS, MAX_STAGES, MicroBatch, Schedule,
    Sends, Shape, ShapeError, SizeError, Stage,
};

#[test]
fn the_limit_on_actions_is_exact() {
    let builtin = Builtin::find("1f1b").unwrap();
    let most = (MAX_ACTIONS / 200) as u32;
    assert_eq!(builtin.check(Shape::new(100, most)), Ok(()));
    let error = SizeError::TooManyActions { actions: MAX_ACTIONS + 200, limit: MAX_ACTIONS };
    assert_eq!(builtin.generate(Shape::new(100, most + 1)), Err(error.into()));
}

#[test]
fn no_huge_size_overflows_or_allocates() {
    const HUGE: u32 = u32::MAX - 1;
    for builtin in Builtin::all() {
        let deep = Shape::new(2, 4).with_chunks(HUGE);
        for shape in [Shape::new(2, HUGE), Shape::new(MAX_STAGES / 2, HUGE), Shape::new(HUGE, HUGE), deep] {
            let error = builtin.generate(shape).unwrap_err();
            assert!(
                matches!(error, ShapeError::Size(_) | ShapeError::Limits(_)),
                "{}: {error}",
                builtin.name
            );
        }
    }
}

#[test]
fn a_short_list_with_huge_ids_is_refused() {
    let forward = |stage, microbatch| [[Action::new(Stage(stage), Kind::Forward, MicroBatch(microbatch))]];
    assert!(matches!(Schedule::new(forward(u32::MAX, 0), 1), Err(SizeError::TooManyStages(_))));
    assert!(matches!(Schedule::new(forward(0, 0), u32::MAX), Err(SizeError::TooManyActions { .. })));
    let stray = Schedule::new(forward(0, u32::MAX), 1).unwrap();
    let message = Executor::new().check(&stray, Sends::Buffered).unwrap_err().to_string();
    assert_eq!(message, "0F4294967295 names micro-batch 4294967295, but the last one is 0; 0F0 is missing");
}

#[test]
fn times_that_would_overflow_the_clock_are_refused() {
    let schedule = Builtin::find("1f1b").unwrap().generate(Shape::new(4, 8)).unwrap();
    let mut spec = CostSpec::default();
    spec.forward = vec![1e8];
    let summary = Executor::new().summary(&schedule, &spec.resolve(&schedule).unwrap()).unwrap();
    assert_eq!(summary.step_time.as_ms(), 33e8);
    spec.forward = vec![1e9];
    assert_eq!(spec.resolve(&schedule), Err(CostError::Overflow));
}
