"""Notes own code's use of MD4, MD5 and SHA-1."""

from .. import notes, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WEAK = ("md4", "md5", "sha1")
_MOST_HASHERS = 256
# Hashers that own code made, by address, since they take neither attributes nor weak references.
_hashers: dict[int, str] = {}


def _note_data(algorithm: str, data: object, call: Call) -> bool:
    text = notes.marked_text(data)
    if text:
        notes.send("hash", f"{algorithm} {text[:200]}", stack.source_of(call.caller))
    return bool(text)


def _on_new(algorithm: str, data_position: int, call: Call) -> None:
    address = id(call.result)
    _hashers.pop(address, None)
    if algorithm in _WEAK and call.kwargs.get("usedforsecurity", True) and stack.is_own_frame(call.caller):
        if len(_hashers) >= _MOST_HASHERS:
            _hashers.clear()
        _hashers[address] = algorithm
        if not _note_data(algorithm, call.argument(data_position, "data", "string"), call):
            stack.note_own_use("hash", algorithm, call.caller)


def _on_new_by_name(call: Call) -> None:
    _on_new(call.argument(0, "name").lower().replace("-", ""), 1, call)


def _on_update(call: Call) -> None:
    hasher = call.args[0]
    algorithm = _hashers.get(id(hasher))
    # A hasher of another kind may have come to live at the same address.
    if algorithm and hasher.name == algorithm and stack.is_own_frame(call.caller):
        _note_data(algorithm, call.args[1], call)


def _patch_openssl(module: "Any") -> None:
    # These are the very objects that `hashlib` exports.
    wrap(module, "openssl_md5", after=lambda call: _on_new("md5", 0, call))
    wrap(module, "openssl_sha1", after=lambda call: _on_new("sha1", 0, call))
    wrap(module.HASH, "update", _on_update)


def install() -> None:
    """HMAC calls the same functions, but not from own code."""
    when_imported("hashlib", lambda module: wrap(module, "new", after=_on_new_by_name))
    when_imported("_hashlib", _patch_openssl)
