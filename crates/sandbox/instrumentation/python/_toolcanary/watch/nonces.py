"""Notes an encryption with a key and nonce that were used together before."""

from _weakref import ref

from .. import notes, stack
from ..imports import when_imported
from ..wrapping import Call, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_PAIRS = 1 << 14
# Hashes of pairs, oldest first. No key is kept.
_used: dict[int, None] = {}
# PyCryptodome's ciphers that have not yet shown whether they encrypt or decrypt.
_undecided: "dict[ref[Any], tuple[str, int]]" = {}


def _use(algorithm: str, pair: int, call: Call) -> None:
    if pair in _used:
        notes.send("nonce-reuse", algorithm, stack.source_of(call.caller))
    _used[pair] = None
    if len(_used) > _MOST_PAIRS:
        del _used[next(iter(_used))]


def _nonce_of(*holders: object) -> "bytes | None":
    for holder in holders:
        for name in ("nonce", "initialization_vector", "iv"):
            if (nonce := getattr(holder, name, None)) is not None:
                return bytes(nonce)
    return None


def _on_aead(call: Call) -> None:
    cipher = call.args[0]
    # The key cannot be read, but what it makes of a fixed text stands for the pair.
    sample = call.function(cipher, call.argument(1, "nonce"), bytes(16), None)
    _use(type(cipher).__name__, hash(sample), call)


def _patch_aeads(module: "Any") -> None:
    # The SIV modes are made to withstand reuse.
    for name in ("AESCCM", "AESGCM", "AESOCB3", "ChaCha20Poly1305"):
        wrap(getattr(module, name, None), "encrypt", after=_on_aead)


def _on_encryptor(call: Call) -> None:
    algorithm, mode = call.args[0].algorithm, call.args[0].mode
    if nonce := _nonce_of(mode, algorithm):
        name = f"{algorithm.name}-{mode.name}" if mode else algorithm.name
        _use(name, hash((bytes(algorithm.key), nonce)), call)


def _on_encrypt(call: Call) -> None:
    # Later calls go on with the same message.
    if first_use := _undecided.pop(ref(call.args[0]), None):
        _use(*first_use, call)


def _on_new_cipher(call: Call) -> None:
    cipher = call.result
    nonce = _nonce_of(cipher)
    # The library builds its modes and MACs from ciphers with fixed IVs.
    if nonce is None or stack.package_of(call.caller) in ("Crypto", "Cryptodome"):
        return
    name, mode = call.function.__module__.rpartition(".")[2], type(cipher).__name__
    if mode.endswith("Mode"):
        name += "-" + mode.removesuffix("Mode").upper()
    counter = repr((call.kwargs.get("initial_value"), call.kwargs.get("counter")))
    pair = hash((bytes(call.argument(0, "key")), nonce, counter))
    _undecided[ref(cipher, lambda gone, pop=_undecided.pop: pop(gone, None))] = (name, pair)  # type: ignore[misc]
    wrap(type(cipher), "encrypt", after=_on_encrypt)


def install() -> None:
    """Watches `cryptography` and PyCryptodome."""
    ciphers = "cryptography.hazmat.primitives.ciphers"
    when_imported(f"{ciphers}.aead", _patch_aeads)
    when_imported(f"{ciphers}.base", lambda module: wrap(module.Cipher, "encryptor", after=_on_encryptor))
    for package in ("Crypto", "Cryptodome"):
        for name in ("AES", "Blowfish", "ChaCha20", "ChaCha20_Poly1305", "DES", "DES3"):
            when_imported(
                f"{package}.Cipher.{name}", lambda module: wrap(module, "new", after=_on_new_cipher)
            )
