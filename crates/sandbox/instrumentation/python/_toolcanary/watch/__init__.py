"""One module for each kind of note."""

from .. import audit, imports, notes
from . import deserializing, environment, evaluation, hashing, nonces, queries, randomness, sql


def install() -> None:
    """Starts to send notes."""
    imports.install()
    for watcher in (deserializing, environment, evaluation, hashing, nonces, queries, randomness, sql):
        watcher.install()
    if notes.IS_LOCATING:
        from . import sites

        sites.install()
    audit.install()
