"""Notes what the server looks for in a stand-in's answer and does not find."""

from .. import notes
from ..slots import MAP, WATCH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_MOST_NOTES = 200
# The member by which the host knows that a number was expected.
_OF_NUMBERS = "toFixed"

_notes_left = 0


def _note(part: "Object | List", name: object) -> None:
    global _notes_left
    # A copy has no place.
    if MAP[WATCH] and _notes_left > 0 and (place := part.__dict__.get("place")):
        _notes_left -= 1
        notes.send("miss", f"{place}\n{0 if isinstance(name, slice) else name}", "")


def _lack(part: "Object | List", name: str) -> "Any":
    if not name.startswith("_"):
        _note(part, name)
    raise AttributeError(f"'{type(part).__name__}' object has no attribute '{name}'")


def _format(part: "Object | List", spec: str) -> str:
    if spec:
        _note(part, _OF_NUMBERS)
    return object.__format__(part, spec)


def _as_number(part: "Object | List", *_: object) -> "Any":
    _note(part, _OF_NUMBERS)
    raise TypeError(f"must be real number, not {type(part).__name__}")


class Object(dict[str, object]):
    """A JSON object that notes what it lacks."""

    __getattr__ = _lack
    __format__ = _format
    __float__ = __int__ = __round__ = __truediv__ = __sub__ = _as_number

    def __getitem__(self, key: "Any") -> object:
        if isinstance(key, slice) or not super().__contains__(key):
            _note(self, key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        if not super().__contains__(key):
            _note(self, key)
        return super().__contains__(key)

    def __iter__(self) -> "Iterator[str]":
        _note(self, "__iter__")
        return super().__iter__()

    def items(self) -> "Any":
        _note(self, "__values__")
        return super().items()

    def values(self) -> "Any":
        _note(self, "__values__")
        return super().values()

    def get(self, key: str, default: object = None) -> object:
        return super().__getitem__(key) if key in self else default


class List(list[object]):
    """A JSON array that notes when it is taken for an object."""

    __getattr__ = _lack
    __format__ = _format
    __float__ = __int__ = __round__ = __truediv__ = __sub__ = _as_number

    def __getitem__(self, index: "Any") -> "Any":
        if isinstance(index, str):
            _note(self, index)
        return super().__getitem__(index)


# Errors name them as they would the real ones.
Object.__name__, List.__name__ = "dict", "list"


def _tracked(value: object, place: str) -> object:
    part: Object | List
    if isinstance(value, dict):
        steps = {key: key.replace("~", "~0").replace("/", "~1") for key in value}
        part = Object({key: _tracked(value[key], f"{place}/{step}") for key, step in steps.items()})
    elif isinstance(value, list):
        part = List(_tracked(item, f"{place}/{index}") for index, item in enumerate(value))
    else:
        return value
    part.__dict__["place"] = place
    return part


def tracked(answer: object, length: int) -> object:
    """The same data, in containers that note each miss."""
    global _notes_left
    _notes_left = _MOST_NOTES
    return _tracked(answer, f"{length}\n")
