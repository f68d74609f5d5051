"""Fixes that are written into a file."""

from pathlib import Path

import pipeplan

SCENARIO = 'framework = "merak"\n[layout]\npp = 2\naccum = 2\n[schedule]\nname = "shifted_critical_path"\n'


def test_a_fix_is_written_only_when_asked(tmp_path: Path) -> None:
    path = tmp_path / "job.toml"
    path.write_text(SCENARIO)
    patch = pipeplan.fix(path).patch()
    assert "+accum = 4\n" in patch.diff()
    assert path.read_text() == SCENARIO
    patch.write()
    assert path.read_text() == SCENARIO.replace("accum = 2", "accum = 4")
    assert not pipeplan.fix(path).patch()
