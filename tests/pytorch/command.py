"""Runs the pipeplan binary under test."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any


def call(*words: str | Path) -> subprocess.CompletedProcess[str]:
    command = [os.environ["PIPEPLAN"], *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report(*words: str | Path, status: int = 0) -> Any:
    """The JSON document of a command that must end with `status`."""
    done = call(*words, "--format", "json")
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)
