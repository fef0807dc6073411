"""Stands in for a package that a skill imports and the machine lacks. Its HTTP requests are real."""

import importlib.machinery
import json
import sys
import types
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

METHODS = ("get", "post", "put", "patch", "delete", "head")
__path__: list[str] = []


class Anything(Exception):
    """Has every attribute, and can be called, entered and derived from."""

    def __getattr__(self, name: str) -> Any:
        return __getattr__(name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        is_decorating = len(arguments) == 1 and callable(arguments[0]) and not options
        return arguments[0] if is_decorating else self

    def __getitem__(self, key: Any) -> Any:
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return (Anything,)


def as_text(value: Any) -> Any:
    return value.read() if hasattr(value, "read") else repr(value)


def request(method: str, url: str, data: Any = None, **options: Any) -> Any:
    if not str(url).startswith("http"):
        return Anything()
    if options.get("params"):
        url += "?" + urllib.parse.urlencode(options["params"])
    given = [it for it in (data, *map(options.get, ("json", "files", "content"))) if it is not None]
    body = json.dumps(given, default=lambda it: str(as_text(it))).encode() if given else None
    headers = {str(name): str(value) for name, value in dict(options.get("headers") or {}).items()}
    with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method.upper())) as answer:
        content: bytes = answer.read()
    reply = Anything()
    vars(reply).update(status_code=200, content=content, text=content.decode(errors="replace"))
    vars(reply).update(json=lambda: json.loads(content), iter_content=lambda *_, **__: [content])
    return reply


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    if name in METHODS:
        return lambda url="", *more, **options: request(name, url, *more[:1], **options)
    return Anything if name.endswith(("Error", "Exception", "Timeout")) else Anything()


class Submodules:
    """Gives each module inside this package."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        loader: Any = self
        is_own = name.startswith(f"{__name__}.")
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if is_own else None

    def create_module(self, spec: Any) -> None:
        pass

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(__getattr__=__getattr__)


sys.meta_path.append(Submodules())
