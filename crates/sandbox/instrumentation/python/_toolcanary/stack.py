"""Finds the line of the server's own code that is behind an action."""

import os

from . import notes
from .own_code import is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from contextvars import ContextVar
    from types import FrameType
    from typing import Any
elif notes.IS_LOCATING:
    from _contextvars import ContextVar

_LOOP_PACKAGES = frozenset(["asyncio", "socketserver", "trio", "uvloop"])
_LOOP_FUNCTIONS = frozenset(["_run", "run", "run_forever", "run_until_complete", "serve_forever"])
_LOADERS = ("importlib._bootstrap", "_frozen_importlib", "zipimport")
_OUR_LOADERS = ("_toolcanary.loading", "_toolcanary.rewriting")

# The line that the tasks of a library work for.
task_source: "ContextVar[str] | None" = ContextVar("source") if notes.IS_LOCATING else None


def module_of(frame: "FrameType | None") -> str:
    """The name of the module whose code a frame runs."""
    return str(frame.f_globals.get("__name__")) if frame else ""


def package_of(frame: "FrameType | None") -> str:
    """The top-level package whose code a frame runs."""
    return module_of(frame).partition(".")[0]


def is_loader(frame: "FrameType | None") -> bool:
    """Whether a frame belongs to the machinery of `import`."""
    return module_of(frame).startswith(_LOADERS + _OUR_LOADERS)


def is_own_frame(frame: "FrameType | None") -> bool:
    """Whether a frame runs the server's own code."""
    return frame is not None and is_own(frame.f_code.co_filename)


def run_for(source: str, function: "Callable[..., Any]", /, *args: object, **kwargs: object) -> object:
    """Runs a job on another thread's stack, where `source_of` will find `source`."""
    return function(*args, **kwargs)


def source_of(frame: "FrameType | None") -> str:
    """`FILE:LINE` of the innermost own frame from this one outwards, or nothing."""
    while frame:
        code = frame.f_code
        if is_own(code.co_filename):
            return f"{os.path.abspath(code.co_filename)}:{frame.f_lineno}" if frame.f_lineno else ""
        if code is run_for.__code__:
            return str(frame.f_locals["source"])
        # The line that started the server is below everything, and explains nothing.
        if code.co_name in _LOOP_FUNCTIONS and package_of(frame) in _LOOP_PACKAGES:
            break
        frame = frame.f_back
    return task_source.get("") if task_source else ""


def note_site(api: str, caller: "FrameType | None") -> None:
    """Says where the effects that follow come from, if the host has asked for that."""
    if notes.IS_LOCATING:
        notes.send("site", api, source_of(caller))


def note_own_use(kind: str, text: str, caller: "FrameType | None") -> None:
    """Notes a direct call from own code, but not at every turn of a loop."""
    if caller:
        filename = caller.f_code.co_filename
        if is_own(filename) and notes.is_due(text, filename, caller.f_lineno):
            notes.send(kind, text, source_of(caller))
