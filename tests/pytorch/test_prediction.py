"""The loop: profile a run, recover its stage times, predict another schedule, and run that."""

import tomllib
from collections.abc import Callable
from pathlib import Path

from command import call, report
from engine import Job, profile, step_time_ms
from model import Pace
from ranks import Ranks

MICROBATCHES = 4
SIZE = ["--pp=2", f"--microbatches={MICROBATCHES}"]
PACES = [Pace(120, 200, 90), Pace(100, 260, 140), Pace(140, 220, 100), Pace(220, 380, 160)]
TOLERANCE = 0.10
STEPS = 3


def assert_recovered(scenario: Path, paces: list[Pace], names: list[str]) -> None:
    costs = tomllib.loads(scenario.read_text())["costs"]
    for name in names:
        known = [getattr(pace, name) for pace in paces]
        # The first stage has no input gradient, so PyTorch leaves its whole backward to W.
        if name == "weight":
            known[0] = paces[0].backward
        worst = max(abs(found / true - 1) for found, true in zip(costs[name], known, strict=True))
        print(f"{name}: known {known} ms, recovered {costs[name]}, worst error {worst:.1%}")
        assert worst < TOLERANCE


def test_profile_predicts_other_schedules(ranks: Callable[[int], Ranks], tmp_path: Path) -> None:
    group, schedule, costs = ranks(2), tmp_path / "schedule.csv", tmp_path / "costs.toml"
    job = Job(schedule, MICROBATCHES, PACES)
    report("simulate", "--schedule=interleaved-zero-bubble", "--chunks=2", *SIZE, "-o", schedule)
    profiled = schedule.read_text()

    traces = group.run(profile, job, tmp_path, STEPS)
    measured = report("simulate", *traces, "--actions", "-o", costs)
    assert [",".join(rank["actions"]) for rank in measured["ranks"]] == profiled.splitlines()
    assert_recovered(costs, PACES, ["forward", "backward", "weight"])

    for command in ("simulate --schedule=looped-bfs", "optimize --placement=v --max-activations=2"):
        predicted = report(*command.split(), costs, "-o", schedule)["step_time_ms"]
        assert schedule.read_text() != profiled
        actual = max(group.run(step_time_ms, job, STEPS))
        error = predicted / actual - 1
        print(f"{command}: predicted {predicted:.0f} ms, ran {actual:.0f} ms, error {error:+.1%}")
        assert abs(error) < TOLERANCE


def test_gpipe_labels_give_stage_times(ranks: Callable[[int], Ranks], tmp_path: Path) -> None:
    # Three processes wait longer for a core, so their passes are longer too.
    paces = [Pace(400, 600), Pace(550, 450), Pace(700, 900)]
    traces = ranks(3).run(profile, Job("GPipe", 3, paces), tmp_path, 1, detailed=True)
    report("simulate", *traces, "-o", tmp_path / "costs.toml")
    assert_recovered(tmp_path / "costs.toml", paces, ["forward", "backward"])


def test_plain_1f1b_has_no_labels(ranks: Callable[[int], Ranks], tmp_path: Path) -> None:
    traces = ranks(2).run(profile, Job("1F1B", 2, [Pace()] * 2), tmp_path, 1)
    done = call("simulate", *traces)
    assert done.returncode == 2
    assert "Schedule1F1B" in done.stderr
