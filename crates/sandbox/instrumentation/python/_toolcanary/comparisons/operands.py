"""Works out the value of an operand ahead of the server, where that can have no effect."""

import os

from .misses import List, Object

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any
else:
    import _ast as ast

_MOST_VALUES = 256
_LONGEST_VALUE = 200
_VIEWS: "tuple[type[Any], ...]" = (type({}.keys()), type({}.values()))
_COLLECTIONS: "tuple[type[Any], ...]" = (list, tuple, set, frozenset, dict, *_VIEWS)
_PURE_TYPES = (str, int)
_INDEXED = (dict, list, tuple, str, Object, List)
# By module, the functions that only take a text apart.
_PURE_FUNCTIONS = {
    "posixpath": ("basename", "normpath", "splitext"),
    "genericpath": ("splitext",),
    "urllib.parse": ("urlparse", "urlsplit"),
    "shlex": ("split",),
}


def _is_pure(function: "Any") -> bool:
    owner, name = getattr(function, "__self__", None), function.__name__
    return (
        any(function is kind for kind in _PURE_TYPES)
        or (type(owner) is str and "format" not in name)
        or (type(owner) in (dict, Object) and name in ("get", "keys", "values"))
        or name in _PURE_FUNCTIONS.get(function.__module__, ())
    )


def value_of(node: "ast.AST | None", frame: "FrameType", loops: "dict[str, ast.expr]") -> "Any":
    """Raises if it cannot be known. The variable of a comprehension stands for all that it goes through."""

    def value(inner: "ast.AST | None") -> "Any":
        return value_of(inner, frame, loops)

    if node is None or isinstance(node, ast.Constant):
        return node and node.value
    if isinstance(node, ast.Name):
        if node.id in loops:
            return value_of(loops[node.id], frame, {})
        scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
        return next(scope[node.id] for scope in scopes if node.id in scope)
    if isinstance(node, ast.Attribute):
        return getattr(value(node.value), node.attr)
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [value(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return [value(key) for key in node.keys]
    if isinstance(node, ast.Slice):
        return slice(value(node.lower), value(node.upper), value(node.step))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -int(value(node.operand))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return str.__add__(value(node.left), value(node.right))
    if isinstance(node, ast.Subscript) and type(owner := value(node.value)) in _INDEXED:
        return owner[value(node.slice)]
    if isinstance(node, ast.Call) and not node.keywords and _is_pure(function := value(node.func)):
        return function(*map(value, node.args))
    raise LookupError


def scalars(value: object) -> "Iterator[str]":
    """A text or a whole number, or those that a collection holds."""
    if value is os.environ:
        return
    items: Any = value if isinstance(value, _COLLECTIONS) else [value]
    for item, _ in zip(items, range(_MOST_VALUES), strict=False):
        if isinstance(item, str) and len(item) <= _LONGEST_VALUE and "\n" not in item:
            # This gives the value of an enum's member too.
            yield str.__str__(item)
        elif type(item) is int and item.bit_length() < 64:
            yield str(item)
