"""Hands the interpreter's audit events to those who listen for them."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, TypeAlias

    Listener: TypeAlias = Callable[[str, tuple[Any, ...], FrameType | None], None]

_listeners: "dict[str, Listener]" = {}


def listen(event: str, listener: "Listener") -> None:
    """Has `listener` called with the event's name, its arguments and the frame that raised it."""
    _listeners[event] = listener


def install() -> None:
    """Adds one hook for all listeners, since each hook is called for every event."""
    # The hook uses no globals or builtins, which are torn down before the last `__del__`.
    listeners, getframe, any_fault = _listeners, sys._getframe, Exception

    def hook(event: str, args: "tuple[Any, ...]") -> None:
        if event in listeners:
            try:
                listeners[event](event, args, getframe().f_back)
            except any_fault:  # It would abort what the server is doing.
                return

    sys.addaudithook(hook)
