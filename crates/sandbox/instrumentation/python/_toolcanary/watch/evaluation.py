"""Notes source with a marker in it that is compiled in order to be run."""

import sys

from .. import audit, notes, stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# These build source only from names that they have checked.
_GENERATORS = frozenset(["collections", "dataclasses"])


def _on_compile(_event: str, args: "tuple[Any, ...]", caller: "FrameType | None") -> None:
    # The event does not carry the flags, so a caller that names this one is taken to only parse.
    only_parses = caller is not None and "PyCF_ONLY_AST" in caller.f_code.co_names
    source = args[0]
    ast = sys.modules.get("ast")
    is_tree = ast is not None and isinstance(source, ast.AST)
    if (only_parses and not is_tree) or stack.is_loader(caller) or stack.module_of(caller) in _GENERATORS:
        return
    stack.note_site("compile", caller)
    if text := notes.marked_text(ast.unparse(source) if ast and is_tree else source):
        notes.send("eval", text, stack.source_of(caller))


def install() -> None:
    """`eval` and `exec` raise the same event as `compile` when they are given text."""
    audit.listen("compile", _on_compile)
