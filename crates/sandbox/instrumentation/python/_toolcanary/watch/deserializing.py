"""Notes the use of loaders that let their data run code."""

from .. import audit, notes, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_CALLING_TAG = "tag:yaml.org,2002:python/object/apply:"


def _note(loader: str, data: object, caller: "FrameType | None") -> None:
    # Worker processes get their arguments as pickles that the server made itself.
    if stack.is_loader(caller) or stack.package_of(caller) == "multiprocessing":
        return
    stack.note_site(loader, caller)
    if type(data).__name__ in ("BytesIO", "StringIO"):
        data = data.getvalue()  # type: ignore[attr-defined]
    if not isinstance(data, str | bytes | bytearray | memoryview):
        stack.note_own_use("deserialize", loader, caller)
    elif notes.marked_text(data):
        notes.send("deserialize", loader, stack.source_of(caller))


def _on_marshal(event: str, args: "tuple[Any, ...]", caller: "FrameType | None") -> None:
    _note(event, args[0] if args else None, caller)


def _patch_pickle(module: "Any") -> None:
    def on_unpickler(call: Call) -> None:
        # A subclass is the documented way to restrict what is loaded.
        if type(call.args[0]) is module.Unpickler:
            _note("pickle.Unpickler.load", None, call.caller)

    wrap(module, "loads", lambda call: _note("pickle.loads", call.argument(0), call.caller))
    wrap(module, "load", lambda call: _note("pickle.load", call.argument(0, "file"), call.caller))
    wrap(module.Unpickler, "load", on_unpickler)


def _on_yaml(call: Call) -> None:
    if _CALLING_TAG in call.argument(1, "Loader").yaml_multi_constructors:
        name, caller = call.function.__name__, call.caller
        if caller and stack.module_of(caller) == "yaml":
            name, caller = caller.f_code.co_name, caller.f_back
        _note(f"yaml.{name}", call.argument(0, "stream"), caller)


def _patch_yaml(module: "Any") -> None:
    # The other ways to load, such as `unsafe_load`, call these.
    wrap(module, "load", _on_yaml)
    wrap(module, "load_all", _on_yaml)


def install() -> None:
    """Watches pickle, marshal and PyYAML."""
    audit.listen("marshal.load", _on_marshal)
    audit.listen("marshal.loads", _on_marshal)
    when_imported("_pickle", _patch_pickle)
    when_imported("yaml", _patch_yaml)
