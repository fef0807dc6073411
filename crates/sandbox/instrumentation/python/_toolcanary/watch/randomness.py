"""Notes own code's use of the generator that is not fit for secrets."""

from .. import stack
from ..imports import when_imported
from ..wrapping import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DRAW_NOTHING = frozenset(["Random", "SystemRandom", "getstate", "seed", "setstate"])


def _watch(module: "Any", name: str) -> None:
    text = f"random.{name}"
    wrap(module, name, lambda call: stack.note_own_use("random", text, call.caller))


def _patch(module: "Any") -> None:
    for name in set(module.__all__) - _DRAW_NOTHING:
        _watch(module, name)


def install() -> None:
    """Watches the functions of the module, and no instance of `Random`."""
    when_imported("random", _patch)
