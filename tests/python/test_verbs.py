import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import pipeplan

ROOT = Path(__file__).parents[2]
FOUNDING = {"framework": "merak", "gpus": 8, "dp": 2, "tp": 2, "pp": 2, "schedule": "shifted_critical_path"}
ONE_F_ONE_B = [["0F0", "0F1", "0B0", "0B1"], ["1F0", "1B0", "1F1", "1B1"]]
CLUSTER = {"model": "llama3-8b", "gpu": "h100", "gpus": 16, "global_batch": 64, "seq": 4096}


def command(*words):
    program = Path(sys.executable).with_name("pipeplan")
    return subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("verb", "keywords"),
    [
        ("check", {"gpus": 8, "pp": 4, "accum": 8}),
        ("simulate", {"pp": 2, "microbatches": 4, "forward": (1, 2.5)}),
        ("compare", {"pp": 2, "microbatches": range(4, 9, 4)}),
        ("optimize", {"pp": 2, "microbatches": 4, "forward": [1, 2], "max_activations": 2}),
        ("plan", {**CLUSTER, "framework": "megatron"}),
    ],
)
def test_each_verb_gives_the_command_lines_document_and_picture(verb, keywords, tmp_path):
    def typed(value):
        return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else value

    flags = [f"--{name.replace('_', '-')}={typed(value)}" for name, value in keywords.items()]
    printed = command(verb, *flags, "--format", "json", "-o", tmp_path / "command.svg")
    result = getattr(pipeplan, verb)(**keywords)
    assert result.to_dict() == json.loads(printed.stdout)
    assert result.svg() == (tmp_path / "command.svg").read_text()
    assert str(result) == command(verb, *flags).stdout.rstrip()


def test_a_failing_job_raises_with_its_report():
    with pytest.raises(pipeplan.JobError, match=r"error\[too-few-microbatches\]") as raised:
        pipeplan.check(**FOUNDING, accum=2)
    finding = raised.value.result.findings[0]
    assert isinstance(finding, pipeplan.Finding)
    assert finding.fixes[0].message.startswith("--accum 4")
    assert pipeplan.check(**FOUNDING, accum=2, raise_on_error=False).valid is False
    assert pipeplan.check(**FOUNDING, accum=4).valid is True


def test_results_and_errors_cross_processes():
    with pytest.raises(pipeplan.JobError) as raised:
        pipeplan.check(**FOUNDING, accum=2)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert str(copy) == str(raised.value)
    assert copy.result.findings[0].rule == "too-few-microbatches"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"microbatchs": 8}, "did you mean `microbatches`"),
        ({"microbatches": -1}, "not `-1`"),
        ({"microbatches": 8, "forward": float("nan")}, "not `nan`"),
        ({"microbatches": 8, "schedule": "gpip"}, "gpipe"),
        ({}, "micro-batch"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(pipeplan.InputError, match=message):
        pipeplan.simulate(pp=4, **keywords)


def test_files_and_a_frameworks_arguments():
    assert pipeplan.check(ROOT / "scenarios/merak/fails.toml", accum=4, cp=None).valid
    args = "--num-layers 30 --pipeline-model-parallel-size 4 --micro-batch-size 1"
    result = pipeplan.check(framework="megatron", gpus=8, args=args, raise_on_error=False)
    assert (result.valid, result.layout.dp) == (False, 2)
    assert result == pipeplan.check(framework="megatron", gpus=8, args=args.split(), raise_on_error=False)


def test_a_warning_is_a_python_warning(tmp_path):
    saved = tmp_path / "schedule.csv"
    saved.write_text("\ufeff" + "\n".join(map(",".join, ONE_F_ONE_B)), encoding="utf-8")
    with pytest.warns(pipeplan.JobWarning) as caught:
        pipeplan.check(saved)
    assert caught[0].filename == __file__


def test_an_own_schedule_is_simulated_judged_and_compared():
    assert pipeplan.simulate(schedule=ONE_F_ONE_B).step_time_ms == 9
    with pytest.raises(pipeplan.JobError, match="deadlock"):
        pipeplan.simulate(schedule=[["0F0", "0B0", "0F1", "0B1"], ["1F0", "1F1", "1B0", "1B1"]])
    compared = pipeplan.compare(schedule={"mine": ONE_F_ONE_B, "theirs": "gpipe"})
    assert {row.schedule for row in compared.results} == {"mine", "gpipe"}


def test_an_optimised_order_can_be_fed_back():
    costs = {"forward": [1, 2], "backward": [2, 4]}
    best = pipeplan.optimize(pp=2, microbatches=6, max_activations=3, actions=True, **costs)
    again = pipeplan.simulate(schedule=[rank.actions for rank in best.ranks], **costs)
    assert again.step_time_ms == best.step_time_ms >= best.lower_bound_ms


def test_rows_for_pandas():
    table = pd.DataFrame(
        pipeplan.compare(framework="pytorch", pp=4, microbatches=[2, 8], schedule=["1f1b", "gpipe"]).rows()
    ).set_index(["microbatches", "schedule"])
    assert table.loc[(8, "1f1b"), "step_time_ms"] == 33
    assert list(table.index[table["error"].notna()]) == [(2, "1f1b")]
    step = pipeplan.simulate(pp=pd.Series([4])[0], microbatches=8, forward=pd.Series([1, 1, 1, 2.0]))
    spans = pd.DataFrame(step.spans())
    busy = (spans.end_ms - spans.start_ms).groupby(spans["rank"]).sum()
    assert list(busy) == list(pd.DataFrame(step.rows()).busy_ms) == [24, 24, 24, 48]


def test_a_field_that_is_absent_is_none_and_a_misspelt_one_is_an_error():
    step = pipeplan.simulate(pp=2, microbatches=2)
    assert step.fits is None
    with pytest.raises(AttributeError, match="step_time"):
        _ = step.step_time


def test_pictures(tmp_path):
    step = pipeplan.simulate(pp=4, microbatches=8)
    assert "<svg" in step._repr_svg_()
    narrowed = step.svg(title="a < b", ranks=range(2), window=(0, None))
    assert "a &lt; b" in narrowed and "1F0" in narrowed and "3F0" not in narrowed
    step.save(tmp_path / "step.png")
    assert (tmp_path / "step.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(pipeplan.InputError, match="picks no output format"):
        step.save(tmp_path / "step.pgn")


def test_save_refuses_a_file_that_was_read(tmp_path):
    scenario = tmp_path / "job.toml"
    scenario.write_text("[layout]\npp = 4\nmicrobatches = 8\n")
    with pytest.raises(pipeplan.InputError):
        pipeplan.simulate(scenario).save(scenario)
    assert scenario.read_text() == "[layout]\npp = 4\nmicrobatches = 8\n"


def test_the_command_ends_with_pipeplans_statuses():
    statuses = [command("check", "--gpus", gpus, "--pp", 4).returncode for gpus in (8, 6, 0)]
    assert statuses == [0, 1, 2]


def test_the_keyword_stub_is_current():
    script = runpy.run_path(str(ROOT / "crates/python/write_keywords.py"))
    assert script["stub"]() == (ROOT / "crates/python/pipeplan/_keywords.pyi").read_text()


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "16")
    pages = [(ROOT / name).read_text() for name in ("README.md", "docs/python.md")]
    examples = [block.split("```")[0] for page in pages for block in page.split("```python\n")[1:]]
    assert len(examples) > 3
    (tmp_path / "examples.py").write_text("".join(examples))
    runpy.run_path("examples.py")


def test_a_calibration_is_saved_and_used(tmp_path: Path) -> None:
    *runs, other = sorted((ROOT / "scenarios/calibrate").glob("*.toml"), reverse=True)
    result = pipeplan.calibrate(*runs)
    assert [row["name"] for row in result.rows()] == list(map(str, runs))
    result.save(tmp_path / "cluster.toml")
    assert pipeplan.simulate(other, tmp_path / "cluster.toml").step_time_ms > 1.1 * pipeplan.simulate(other).step_time_ms
