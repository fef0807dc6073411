"""Tells the server's own files from its dependencies."""

import os
import sys

_FOREIGN_FOLDERS = frozenset(["site-packages", "dist-packages", "node_modules"])

with open(os.path.dirname(__file__) + "/../../own-code", "rb") as _list:
    _ROOTS = frozenset(os.fsdecode(_list.read()).split("\0")) - {""}

_real_paths = {"/": "/"}
_verdicts: dict[str, bool] = {}


def _real_path(path: str) -> str:
    """Like `realpath`, but looks at each folder only once: the sandbox makes that slow."""
    real = _real_paths.get(path)
    if real is None:
        parent, name = os.path.split(path)
        real = os.path.join(_real_path(parent), name) if name else "/"
        if os.path.islink(real):
            real = os.path.realpath(real)
        _real_paths[path] = real
    return real


_INSTALLATIONS = {_real_path(os.path.abspath(prefix)) for prefix in (sys.prefix, sys.base_prefix)}


def _is_below_root(path: str) -> bool:
    while path not in _ROOTS:
        parent, name = os.path.split(path)
        if not name or name in _FOREIGN_FOLDERS or path in _INSTALLATIONS:
            return False
        path = parent
    return True


def is_own(filename: str) -> bool:
    """Whether the source file of this name is part of the server's own code."""
    verdict = _verdicts.get(filename)
    if verdict is None:
        verdict = False
        if not filename.startswith("<"):
            path = os.path.abspath(filename)
            folder, name = os.path.split(path)
            # Only a command is likely to be a link itself.
            is_command = [name] == [os.path.basename(word) for word in sys.argv[:1]]
            real = _real_path(path) if is_command else os.path.join(_real_path(folder), name)
            verdict = _is_below_root(real)
        _verdicts[filename] = verdict
    return verdict
