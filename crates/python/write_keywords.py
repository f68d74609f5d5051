"""Prints pipeplan/_keywords.pyi, the types of the verbs' keyword arguments, from the installed package."""

from pipeplan import _native

HEAD = '''\
# Generated: python crates/python/write_keywords.py > crates/python/pipeplan/_keywords.pyi
# fmt: off
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TypeAlias, TypedDict

Order: TypeAlias = Iterable[Iterable[object]]

class Keywords(TypedDict, total=False):
    args: str | Iterable[object] | None
    """A launch script's arguments, then the framework's own."""
    env: Mapping[str, object] | None
    """Variables for a launch script."""
    launch: int | None
    """Which job to take from a script that starts several, from 1."""
    allow: str | Iterable[str] | None
    """Rules whose findings become notes."""
    deny: str | Iterable[str] | None
    """Rules whose findings become errors."""
    actions: bool | None
    """Whether to list each rank's actions and the critical path."""
'''


def stub() -> str:
    lines = [HEAD]
    for name, annotation, meaning in _native.settings():
        own = " | Order | Mapping[str, str | Order]" if name == "schedule" else ""
        lines.append(f'    {name}: {annotation}{own} | None\n    """{meaning}."""\n')
    return "".join(lines)


if __name__ == "__main__":
    print(stub(), end="")
