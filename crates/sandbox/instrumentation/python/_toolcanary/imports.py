"""Runs a patch on a module once the server has imported it."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    Patch: TypeAlias = Callable[[Any], None]

_patches: "dict[str, Patch]" = {}


def _apply(name: str) -> None:
    try:
        _patches[name](sys.modules[name])
    except Exception:  # A version that we do not know runs unwatched.
        return


def when_imported(name: str, patch: "Patch") -> None:
    """Has `patch` called with the module, before whoever imports it can take anything from it."""
    _patches[name] = patch
    if name in sys.modules:
        _apply(name)


def install() -> None:
    """Listens to what `python -v` would print.

    A finder or loader of ours would show in `sys.meta_path`, in specs and in tracebacks, and
    would shift the stack level of warnings.
    """
    machinery: Any = sys.modules["_frozen_importlib"]
    log, patches = machinery._verbose_message, _patches

    def on_message(message: str, *args: "Any", verbosity: int = 1) -> None:
        if message == "import {!r} # {!r}" and args[0] in patches:
            _apply(args[0])
        log(message, *args, verbosity=verbosity)

    machinery._verbose_message = on_message
