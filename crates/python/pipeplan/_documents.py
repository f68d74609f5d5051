"""The JSON documents, with their fields as attributes."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Literal


class Document(Mapping[str, Any]):
    """A read-only JSON object: `document.valid` or `document["valid"]`.

    A declared attribute that the document lacks is None.
    """

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        return _wrap(self._fields[name], _PARTS.get(name, Document))

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            if name in self._fields:
                return self[name]
            if any(name in inspect.get_annotations(base) for base in type(self).__mro__):
                return None
        raise AttributeError(f"{type(self).__name__} has no field {name!r}", name=name, obj=self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields!r})"

    def to_dict(self) -> dict[str, Any]:
        """The document as plain dictionaries and lists, as `--format json` prints it."""
        return copy.deepcopy(dict(self._fields))


class Fix(Document):
    """A change that was applied and checked again."""

    message: str
    edits: list[Document]
    text_edits: list[Document] | None
    obstacle: str | None
    valid: bool
    bubble_ratio: float | None


class Finding(Document):
    """One thing that is wrong with a job, or worth knowing."""

    rule: str
    severity: Literal["error", "warning", "note"]
    message: str
    labels: list[Document]
    notes: list[str]
    fixes: list[Fix]


class Skipped(Document):
    """A check that lacked a value."""

    rule: str
    needs: str
    flag: str


class Undecided(Document):
    """A question that stays open."""

    question: Literal["runs", "fits", "time"]
    reason: str
    flag: str | None


class Unmodelled(Document):
    """A setting that moves time or memory and that a prediction leaves out."""

    setting: str
    affects: Document


class Layout(Document):
    """Degrees of parallelism and batch sizes, given or derived."""

    gpus: int | None
    dp: int | None
    tp: int | None
    pp: int | None
    cp: int | None
    ep: int | None
    microbatches: int | None
    accum: int | None
    micro_batch: int | None
    global_batch: int | None
    chunks: int | None
    layers_per_stage: list[int] | None


class Verdict(Document):
    """Whether a job runs."""

    valid: bool | None
    fits: bool | None
    parameters: int | None
    peak_memory_range_bytes: list[int] | None
    undecided: list[Undecided]
    unmodelled: list[Unmodelled]
    framework: str | None
    schedule: str | None
    findings: list[Finding]
    skipped: list[Skipped]
    layout: Layout


class Rank(Document):
    """The figures of one rank."""

    busy_ms: float
    idle_ms: float
    warmup_idle_ms: float
    steady_idle_ms: float
    cooldown_idle_ms: float
    peak_activations: float
    peak_memory_bytes: int | None
    actions: list[str] | None


class Spread(Document):
    """The step time over many steps."""

    p5_ms: float
    median_ms: float
    p95_ms: float
    p99_ms: float
    max_ms: float
    mean_ms: float
    steps: int
    replicas: int


class Step(Verdict):
    """A verdict with the figures of one step, which are None if the job has no order that runs."""

    step_time_ms: float | None
    step_time_range_ms: list[float] | None
    bubble_ratio: float | None
    idle_over_busy: float | None
    longest_span_ms: float | None
    peak_activations: float | None
    ranks: list[Rank] | None
    critical_path: list[str] | None
    spread: Spread | None
    lengths: Document | None
    gains: Document | None


class Candidate(Document):
    """A layout that the framework accepts and memory allows."""

    layout: Layout
    schedule: str
    step_time_ms: float
    tokens_per_second: float
    mfu: float
    bubble_ratio: float
    peak_memory_bytes: int
    memory_margin_bytes: int
    days: float | None
    gpu_hours: float | None
    gain: float | None
    args: list[str]
    config: str | None
    code: str | None
    text_edits: list[Document] | None
    obstacle: str | None


_PARTS: dict[str, type[Document]] = {
    "best": Candidate,
    "candidates": Candidate,
    "findings": Finding,
    "fixed": Finding,
    "fixes": Fix,
    "layout": Layout,
    "ranks": Rank,
    "results": Step,
    "skipped": Skipped,
    "spread": Spread,
    "undecided": Undecided,
    "unmodelled": Unmodelled,
}


def _wrap(value: Any, kind: type[Document]) -> Any:
    if isinstance(value, list):
        return [_wrap(item, kind) for item in value]
    return kind(value) if isinstance(value, dict) else value
