"""The verbs.

A job that would fail raises `JobError`, unless `raise_on_error` is false. What pipeplan cannot
judge always raises `InputError`.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._errors import InputError, JobError, JobWarning
from ._request import Request, StrPath
from ._results import Calibration, Check, Comparison, Fixed, Optimization, Plan, Result, Simulation

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keywords import Keywords

R = TypeVar("R", bound=Result)


def check(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Check:
    """Says whether a job runs, and if not, why and what would."""
    return _call("check", Check, files, keywords, raise_on_error)


def fix(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Fixed:
    """Fixes a job's errors in a copy of its files. Nothing is written until `.patch().write()`."""
    return _call("fix", Fixed, files, keywords, raise_on_error)


def simulate(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Simulation:
    """Checks a job and simulates one step of it."""
    return _call("simulate", Simulation, files, keywords, raise_on_error)


def compare(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Comparison:
    """Ranks schedules at every combination of the settings that are lists."""
    return _call("compare", Comparison, files, keywords, raise_on_error)


def optimize(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Optimization:
    """Finds the fastest schedule for these stage times and this much memory."""
    return _call("optimize", Optimization, files, keywords, raise_on_error)


def plan(*files: StrPath, raise_on_error: bool = True, **keywords: Unpack[Keywords]) -> Plan:
    """Searches the layouts of a model on a cluster for the fastest that fit."""
    return _call("plan", Plan, files, keywords, raise_on_error)


def calibrate(*runs: StrPath, **keywords: Unpack[Keywords]) -> Calibration:
    """Learns how a cluster differs from the defaults. Each file or folder is one run on it."""
    return _call("calibrate", Calibration, runs, keywords, raise_on_error=True)


def _call(
    verb: str, kind: type[R], files: Iterable[StrPath], keywords: Mapping[str, Any], raise_on_error: bool
) -> R:
    result = kind(_native.call(verb, Request(files, keywords)))
    if result.valid is None:
        undecided = InputError(str(result))
        undecided.result = result
        raise undecided
    if not raise_on_error:
        return result
    if not result.valid:
        error = JobError(str(result))
        error.result = result
        raise error
    for finding in result.get("findings", []):
        if finding.severity == "warning":
            warnings.warn(f"[{finding.rule}] {finding.message}", JobWarning, stacklevel=3)
    return result
