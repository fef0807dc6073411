"""Starts the instrumentation, then gives way to any other `sitecustomize`.

Every Python in the sandbox loads this file, so even Python 2 must be able to parse it.
"""

import os
import sys

_folder = os.path.dirname(__file__)

try:
    if sys.hexversion >= 0x030A0000 and sys.implementation.name == "cpython":
        import _toolcanary

        _toolcanary.install()
except Exception:  # The server runs without coverage.
    pass

if _folder in sys.path:
    sys.path[:] = [entry for entry in sys.path if entry != _folder]
    # Python 2 empties a module as soon as nothing refers to it.
    _this_module = sys.modules.pop(__name__)
    # If there is no other, `site` takes the ImportError to mean just that.
    __import__(__name__)
