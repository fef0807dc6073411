"""One module for each kind of note."""

import os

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
    if os.environ.get("TOOLCANARY_VARIABLES") == "1":
        from . import variables

        variables.install()
    audit.install()
