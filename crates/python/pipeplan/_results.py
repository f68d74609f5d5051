"""What the verbs return: a document that can also be printed, drawn, saved and tabulated."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._documents import Candidate, Document, Finding, Step, Verdict
from ._errors import InputError
from ._request import StrPath, View, ViewRequest

if TYPE_CHECKING:
    from typing_extensions import Unpack

Row = dict[str, Any]


class Result(Document):
    """The result of a verb. It prints as the command line's report."""

    valid: bool | None

    def __init__(self, report: _native.Report) -> None:
        super().__init__(json.loads(report.json()))
        self._report = report

    def __repr__(self) -> str:
        return self._report.text()

    def __reduce__(self) -> tuple[Any, ...]:
        # The timeline stays in this process; the figures can go to another.
        document = next(base for base in type(self).__mro__ if not issubclass(base, Result))
        return document, (self._fields,)

    def rows(self) -> list[Row]:
        """Flat dictionaries for `pandas.DataFrame`."""
        return [_flat(row) for row in self._records()]

    def svg(self, **view: Unpack[View]) -> str:
        """The timeline or chart, as SVG."""
        return self._report.render(".svg", ViewRequest(**view)).decode()

    def save(self, path: StrPath, **view: Unpack[View]) -> None:
        """Writes a file in the format of its extension, as `-o` does."""
        self._report.save(path, ViewRequest(**view))

    def _records(self) -> list[Row]:
        return list(self._fields["findings"])

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg()
        except InputError:
            return None


class Check(Result, Verdict):
    """The result of `check`. Its rows are the findings."""

    def _repr_svg_(self) -> None:
        """A notebook shows a picture in place of the text, and here the text matters."""


class Fixed(Check):
    """The result of `fix`: the verdict on the edited files."""

    fixed: list[Finding]
    unfixed: str | None

    def patch(self) -> _native.Patch:
        """The edited files. It is empty if the job had no error, or if one stays."""
        return self._report.patch(0)


class Simulation(Result, Step):
    """The result of `simulate`. Its rows are the ranks."""

    def spans(self) -> list[Row]:
        """A row for each action, with its rank, stage, kind, micro-batch, start and end."""
        spans: list[Row] = json.loads(self._report.spans())
        return spans

    def _records(self) -> list[Row]:
        return [{"rank": rank, **figures} for rank, figures in enumerate(self._fields.get("ranks", []))]


class Comparison(Result):
    """The result of `compare`. Its rows are the schedules at each point, the fastest first."""

    results: list[Step]

    def _records(self) -> list[Row]:
        def error(row: Row) -> str | None:
            return next((found["message"] for found in row["findings"] if found["severity"] == "error"), None)

        return [{**row, "error": error(row)} for row in self._fields["results"]]


class Optimization(Simulation):
    """The result of `optimize`. Its rows are the ranks, or with several limits the frontier."""

    lower_bound_ms: float | None
    gap: float | None
    frontier: list[Document] | None

    def _records(self) -> list[Row]:
        return self._fields.get("frontier") or super()._records()


class Plan(Result):
    """The result of `plan`. Its rows are the candidates, the fastest first, or the best layout of each size."""

    searched: int
    candidates: list[Candidate]
    sizes: list[Document] | None
    fewest_gpus: int | None
    findings: list[Finding]

    def patch(self, number: int = 1) -> _native.Patch:
        """The job's files with the layout of this number, counting from 1."""
        return self._report.patch(number)

    def _records(self) -> list[Row]:
        if "sizes" in self._fields:
            return [{**size["best"], "scaling": size["scaling"]} for size in self._fields["sizes"] if size["best"]]
        return list(self._fields["candidates"])


class Calibration(Result):
    """The result of `calibrate`. Its rows are the runs, and `save("cluster.toml")` stores it."""

    gpu: str
    error: float
    runs: list[Document]
    factors: list[Document]
    next_run: Document | None

    def _records(self) -> list[Row]:
        return list(self._fields["runs"])


def _flat(record: Mapping[str, Any], prefix: str = "") -> Row:
    """A record's plain values. A layout's keep their names, and other parts' get a prefix."""
    row: Row = {}
    for name, value in record.items():
        if isinstance(value, dict):
            row |= _flat(value, prefix if name == "layout" else f"{prefix}{name}_")
        elif name not in _NOT_COLUMNS:
            row[prefix + name] = list(value) if isinstance(value, list) else value
    return row


_NOT_COLUMNS = frozenset({"format", "findings", "skipped", "undecided", "unmodelled", "ranks", "labels", "fixes"})
