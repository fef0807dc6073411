"""Notes a new variable in the server's own environment that has a marker in its name."""

import os

from .. import audit, notes, stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_inherited = frozenset(os.environ)


def _on_putenv(_event: str, args: "tuple[Any, ...]", caller: "FrameType | None") -> None:
    name = os.fsdecode(args[0])
    if notes.MARK in name.lower() and name not in _inherited:
        notes.send("environment", name, stack.source_of(caller))


def install() -> None:
    """The variable stays: nothing here knows when a call ends, and setting it again is noted again."""
    audit.listen("os.putenv", _on_putenv)
