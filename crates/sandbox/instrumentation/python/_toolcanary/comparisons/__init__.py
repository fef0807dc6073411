"""Notes what a call's arguments are compared with, while the host asks for that.

Only such a call is traced, line by line in the server's own code. So other calls, and the start,
pay nothing for it.
"""

import sys

from .. import notes
from ..imports import when_imported
from ..own_code import is_own
from ..slots import MAP, WATCH
from ..wrapping import Call, wrap
from .misses import tracked
from .operands import scalars, value_of
from .sites import sites_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .sites import Site

# Bounds on what one call costs.
_MOST_EVENTS = 50_000
_MOST_NOTES = 64
_NOTE_LENGTH = 1000
# A shorter text is part of another by chance.
_SHORTEST_PART = 3


class _Watch:
    """What the host wants to know of one call."""

    def __init__(self, serial: int) -> None:
        self.serial = serial
        self.events_left = _MOST_EVENTS if serial else 0
        self._texts = [text for text in MAP[WATCH + 1 :].decode(errors="replace").split("\0") if text]
        self._sent: set[str] = set()

    def _is_about(self, seen: str) -> bool:
        """Whether it is an argument, a part of one, or has one in it."""
        for text in self._texts:
            part, whole = sorted((text, seen.lower()), key=len)
            if part == whole or (len(part) >= _SHORTEST_PART and part in whole):
                return True
        return False

    def note(self, kind: str, subject: object, others: object) -> None:
        """Sends what `subject` is compared with, if it comes from an argument."""
        for seen in filter(self._is_about, scalars(subject)):
            head = f"{kind}\n{seen}"
            texts = [head]
            for other in scalars(others):
                if len(texts[-1]) > _NOTE_LENGTH:
                    texts.append(head)
                texts[-1] += "\n" + other
            for text in texts:
                if text != head:
                    self.send("comparison", text)

    def send(self, kind: str, text: str) -> None:
        """Sends a note, unless it has been sent for this call, or very many have."""
        if text not in self._sent and len(self._sent) < _MOST_NOTES:
            self._sent.add(text)
            notes.send(kind, text, "")


_watch = _Watch(0)


def _examine(site: "Site", frame: "FrameType") -> None:
    kind, first, second, loops = site
    try:
        subject, other = value_of(first, frame, loops), value_of(second, frame, loops)
        if kind == "member":
            # `a in b` is about a part of `b` where that is a text.
            kind, subject, other = (
                ("part", other, subject) if type(other) is str else ("equal", subject, other)
            )
        elif kind == "equal":
            _watch.note(kind, other, subject)
        elif kind in ("pattern", "match"):
            other = getattr(other, "pattern", other)
            kind, other = "pattern", f"^{other}" if kind == "match" and type(other) is str else other
        _watch.note(kind, subject, other)
    except Exception:  # An operand is not set yet, or cannot be had without an effect.
        return


def _note_error(error: BaseException) -> None:
    """An error that is caught may never reach a reply."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration | StopAsyncIteration):
        try:
            _watch.send("caught", f"{type(error).__name__}: {error}")
        except Exception:  # It cannot be put in words.
            return


def _trace(frame: "FrameType", event: str, argument: "Any") -> "Any":
    _watch.events_left -= 1
    if _watch.events_left < 0 or not MAP[WATCH]:
        sys.settrace(None)
        return None
    filename = frame.f_code.co_filename
    if not is_own(filename):
        return None
    if event == "line":
        for site in sites_in(filename).get(frame.f_lineno, ()):
            _examine(site, frame)
    elif event == "exception":
        _note_error(argument[1])
    return _trace


def _follow() -> None:
    """Traces this thread from here on, and the own functions that it is in."""
    global _watch
    if _watch.serial != MAP[WATCH]:
        _watch = _Watch(MAP[WATCH])
    if _watch.events_left <= 0 or sys.gettrace() is not None:
        return
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_own(frame.f_code.co_filename):
            frame.f_trace = _trace
        frame = frame.f_back
    sys.settrace(_trace)


def _on_decoded(call: Call) -> None:
    if MAP[WATCH]:
        length = len(call.argument(1, "s"))
        if MAP.find(b"\0json:%d\0" % length, WATCH) >= 0:
            call.result = tracked(call.result, length)


def install() -> None:
    """Lets the coverage code start the tracing."""
    MAP.follow = _follow
    when_imported("json.decoder", lambda module: wrap(module.JSONDecoder, "decode", after=_on_decoded))
