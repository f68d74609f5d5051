"""The exceptions, which mirror the command line's exit statuses."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Result


class Error(Exception):
    """The base of pipeplan's exceptions."""


class InputError(Error, ValueError):
    """pipeplan cannot tell, or was called wrongly: exit status 2."""

    result: Result | None = None
    """What was established, with the open questions in `undecided`; None if the input could not be used."""


class JobError(Error):
    """The job would fail, hang or not fit: exit status 1. The message is the whole report."""

    result: Result
    """What the call would have returned with `raise_on_error=False`."""


class JobWarning(UserWarning):
    """The job starts, but not as written."""
