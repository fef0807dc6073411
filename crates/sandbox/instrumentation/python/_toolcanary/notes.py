"""Tells the tracer what shows only inside the server, by asking for a path that does not exist."""

import os
from time import monotonic

from .slots import MAP, first_slot

MARK = "cnry"
IS_LOCATING = os.environ.get("TOOLCANARY_LOCATE") == "1"

_MOST_BYTES = 4000
_QUIET_SECONDS = 0.005
# Taken now, since the server may replace it.
_access = os.access
_recent: dict[tuple[str, str, int], tuple[int, float]] = {}


def _escape(character: str) -> str:
    if " " <= character <= "~":
        return "\\" + character if character in '"\\' else character
    # A lone surrogate, which a JSON parser may refuse, becomes a question mark.
    units = character.encode("utf-16-be", "replace").hex(" ", 2)
    return "".join("\\u" + unit for unit in units.split())


def _quote(text: str) -> str:
    if text.isascii() and text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(map(_escape, text)) + '"'


def send(kind: str, text: str, source: str) -> None:
    """Sends a note, with as much of the text around its first marker as fits."""
    length = _MOST_BYTES
    while length:
        start = max(0, min(text.find(MARK) - length // 2, len(text) - length))
        part = text[start : start + length]
        path = f'/.toolcanary/note/{{"kind":"{kind}","text":{_quote(part)},"source":{_quote(source)}}}'
        if len(path) <= _MOST_BYTES:
            _access(path, 0)
            return
        length = len(part) * 3 // 4


def is_due(text: str, filename: str, line: int) -> bool:
    """Spares a hot loop from sending the same note at every turn.

    Two calls of a tool can be closer together than any useful pause. But the host clears the
    coverage map after each, so a clear slot shows that a new call has begun.
    """
    key = (text, filename, line)
    slot, quiet_until = _recent.get(key) or (first_slot(repr(key)), 0.0)
    now = monotonic()
    if MAP[slot] and now < quiet_until:
        return False
    MAP[slot] = 1
    _recent[key] = (slot, now + _QUIET_SECONDS)
    return True


def marked_text(data: object) -> "str | None":
    """The text of a string or of bytes, if there is a marker in it."""
    if isinstance(data, str):
        return data if MARK in data else None
    if isinstance(data, memoryview):
        data = data.tobytes()
    if isinstance(data, bytes | bytearray) and MARK.encode() in data:
        return data.decode(errors="replace")
    return None
