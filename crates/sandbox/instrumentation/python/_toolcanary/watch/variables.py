"""Notes each variable that is read. A star stands for all of them at once."""

import os
import sys

from .. import notes, stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

# `getenv`, `get` and `copy` only pass a read on.
_GO_BETWEENS = frozenset(["os", "collections.abc", "_collections_abc", __name__])
# The names that a copy of the whole environment has yet to read, the next one last.
_uncopied: list[object] = []


def _note(name: str) -> None:
    frame: FrameType | None = sys._getframe(1)
    while frame and stack.module_of(frame) in _GO_BETWEENS:
        frame = frame.f_back
    is_own = stack.is_own_frame(frame)
    if frame and (is_own or name != "*") and notes.is_due(name, frame.f_code.co_filename, frame.f_lineno):
        notes.send("variable", name, (stack.source_of(frame) or "?") if is_own else "")


def install() -> None:
    """Wraps the methods that every read of `os.environ` ends in."""
    kind: Any = type(os.environ)
    get, iterate = kind.__getitem__, kind.__iter__

    def noting_get(self: object, name: object) -> object:
        if _uncopied[-1:] == [name]:
            del _uncopied[-1:]
        elif isinstance(name, str):
            _note(name)
        return get(self, name)

    def noting_iterate(self: object) -> "Iterator[object]":
        _note("*")
        names = list(iterate(self))
        _uncopied[:] = names[::-1]
        return iter(names)

    kind.__getitem__, kind.__iter__ = noting_get, noting_iterate
