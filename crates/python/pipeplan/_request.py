"""Keyword arguments in the shapes that the native module takes."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TypedDict

StrPath = str | PathLike[str]


class Request:
    """The inputs of a verb. A keyword whose value is None counts as not given."""

    def __init__(self, files: Iterable[StrPath], keywords: Mapping[str, Any]) -> None:
        given = {name: value for name, value in keywords.items() if value is not None}
        args = given.pop("args", ())
        names, self.schedules = _split_schedules(given.pop("schedule", ()))
        if names:
            given["schedule"] = names
        self.files = list(files)
        self.args = shlex.split(args) if isinstance(args, str) else [str(word) for word in args]
        self.env = [(name, str(value)) for name, value in given.pop("env", {}).items()]
        self.launch: int | None = given.pop("launch", None)
        self.allow, self.deny = _rules(given.pop("allow", ())), _rules(given.pop("deny", ()))
        self.actions = bool(given.pop("actions", False))
        self.settings = [(name, list(value) if _is_many(value) else value) for name, value in given.items()]


def _rules(given: str | Iterable[str]) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given)


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _split_schedules(given: Any) -> tuple[list[str], list[tuple[str, list[list[str]]]]]:
    """The built-in schedules' names, and the user's own orders with theirs."""
    if isinstance(given, Mapping):
        names = [entry for entry in given.values() if isinstance(entry, str)]
        return names, [(name, _cells(entry)) for name, entry in given.items() if not isinstance(entry, str)]
    entries = list(given) if _is_many(given) else [given]
    if entries and all(map(_is_many, entries)):
        return [], [("custom", _cells(entries))]
    return entries, []


def _cells(ranks: Iterable[Iterable[object]]) -> list[list[str]]:
    # PyTorch's own orders hold None for an idle slot, and print their actions in our notation.
    rows = (row.replace(",", " ").split() if isinstance(row, str) else row for row in ranks)
    return [["" if action is None else str(action) for action in row] for row in rows]


class View(TypedDict, total=False):
    """What a picture shows."""

    title: str
    window: tuple[float | None, float | None]
    """The start and end, in ms."""
    ranks: Iterable[int]
    critical_path: bool
    follow: int
    """A micro-batch to single out."""
    memory: bool
    width: int


class ViewRequest:
    """A `View` as the flags would give it."""

    def __init__(
        self,
        *,
        title: str | None = None,
        window: tuple[float | None, float | None] | None = None,
        ranks: Iterable[int] | None = None,
        critical_path: bool = False,
        follow: int | None = None,
        memory: bool = False,
        width: int | None = None,
    ) -> None:
        self.title, self.follow, self.width = title, follow, width
        self.critical_path, self.memory = critical_path, memory
        self.window = None if window is None else "..".join("" if ms is None else str(ms) for ms in window)
        self.ranks = None if ranks is None else ",".join(map(str, ranks))
