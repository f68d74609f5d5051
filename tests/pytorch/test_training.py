"""Exported schedules compute what a single process computes."""

from collections.abc import Callable
from pathlib import Path

import pytest

from command import report
from engine import Job, train, train_as_documented
from model import Outcome, Pace, train_in_one_process
from ranks import Ranks

MICROBATCHES = 6
UNEVEN_3 = "--forward 10,12,19 --backward 21,23,35 --weight 9,10,16 --comm 1"
UNEVEN_4 = "--forward 5,4,6,9 --backward 11,8,12,17 --weight 5,3,6,8 --comm 0.5"

# Ranks, stages, the command, and a piece of text that shows the export is of the kind meant.
EXPORTS = {
    "plain-gpipe": (2, 2, "simulate --schedule gpipe", "0F5,0B0"),
    "plain-1f1b": (3, 3, "simulate --schedule 1f1b", "2F0,2B0"),
    "looped": (2, 4, "simulate --schedule interleaved --chunks 2", "0F1,2F0"),
    "looped-bfs": (3, 6, "simulate --schedule looped-bfs --chunks 2", "0F5,3F0"),
    "split-backward-h1": (3, 3, "simulate --schedule zb-h1", "2W5"),
    "split-backward-h2": (3, 3, "simulate --schedule zb-h2", "2W5"),
    "looped-split": (2, 4, "simulate --schedule interleaved-zero-bubble --chunks 2", "3W5"),
    "v": (3, 6, "simulate --schedule zbv-zero-bubble", "2F0,3F0"),
    "overlapped-pairs": (2, 4, "simulate --schedule dualpipev", "OVERLAP_F_B"),
    "optimised": (3, 3, f"optimize {UNEVEN_3} --max-activations 4", "W"),
    "optimised-v": (2, 4, f"optimize {UNEVEN_4} --placement v --max-activations 2", "W"),
    "optimised-looped": (2, 4, f"optimize {UNEVEN_4} --placement looped --max-activations 3", "W"),
    "reordered": (3, 3, "optimize --microbatch-scale 3,1,0.5,2,1,0.5 --comm 0,2 --reorder", "W"),
}


def train_on(group: Ranks, schedule: Path, stages: int, microbatches: int) -> Outcome:
    parts = group.run(train, Job(schedule, microbatches, [Pace()] * stages))
    return Outcome(
        [loss for part in parts for loss in part.losses],
        {stage: values for part in parts for stage, values in part.gradients.items()},
    )


def assert_same(outcome: Outcome, expected: Outcome) -> None:
    assert outcome.losses == pytest.approx(expected.losses, rel=1e-5)
    assert outcome.gradients.keys() == expected.gradients.keys()
    for stage, values in expected.gradients.items():
        assert outcome.gradients[stage] == pytest.approx(values, rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("name", EXPORTS)
def test_export_trains_like_one_process(
    name: str, ranks: Callable[[int], Ranks], tmp_path: Path
) -> None:
    pp, stages, command, mark = EXPORTS[name]
    schedule = tmp_path / "schedule.csv"
    report(*command.split(), f"--pp={pp}", f"--microbatches={MICROBATCHES}", "-o", schedule)
    assert mark in schedule.read_text()
    outcome = train_on(ranks(pp), schedule, stages, MICROBATCHES)
    assert_same(outcome, train_in_one_process(stages, MICROBATCHES))


def test_the_manuals_example_trains(ranks: Callable[[int], Ranks], tmp_path: Path) -> None:
    page = Path(__file__).parents[2] / "docs" / "custom-schedules.md"
    (tmp_path / "load.py").write_text(page.read_text().split("```python\n")[1].split("```")[0])
    size = ["--pp=2", "--microbatches=4"]
    report("simulate", "--schedule=zbv-zero-bubble", *size, "-o", tmp_path / "schedule.csv")
    first, second = ranks(2).run(train_as_documented, "load.py", tmp_path)
    expected = train_in_one_process(4, 4)
    assert_same(Outcome(expected.losses, first | second), expected)


def lowered(first: int, second: int) -> str:
    """GPipe with its communication; rank 1 posts its receives in the order given."""
    return (
        "0F0,0SEND_F0,0F1,0SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1,"
        "0WAIT_SEND_F0,0WAIT_SEND_F1,0REDUCE_GRAD,0WAIT_REDUCE_GRAD\n"
        f"1RECV_F{first},1RECV_F{second},1F0,1F1,1B0,1SEND_B0,1B1,1SEND_B1,"
        "1WAIT_SEND_B0,1WAIT_SEND_B1,1REDUCE_GRAD,1WAIT_REDUCE_GRAD\n"
    )


def test_accepted_communication_trains_like_one_process(
    ranks: Callable[[int], Ranks], tmp_path: Path
) -> None:
    schedule = tmp_path / "schedule.csv"
    schedule.write_text(lowered(0, 1))
    assert report("check", schedule)["findings"] == []
    assert_same(train_on(ranks(2), schedule, 2, 2), train_in_one_process(2, 2))


def test_swapped_receives_load_in_pytorch_and_train_wrongly(
    ranks: Callable[[int], Ranks], tmp_path: Path
) -> None:
    schedule = tmp_path / "schedule.csv"
    schedule.write_text(lowered(1, 0))
    findings = report("check", schedule, status=1)["findings"]
    assert [finding["rule"] for finding in findings] == ["receive-order"]
    outcome = train_on(ranks(2), schedule, 2, 2)
    assert outcome.losses != pytest.approx(train_in_one_process(2, 2).losses, rel=1e-3)
