"""The instrumentation that runs inside a Python server.

They are compiled at every start, and a module that they import hides a server's module of the
same name, so they import little.
"""

import os
import sys


def install() -> None:
    """Starts to send notes, and to record the coverage of the server's own code."""
    from . import watch

    watch.install()
    if os.environ.get("TOOLCANARY_NO_COVERAGE") == "1":
        return
    from . import comparisons

    comparisons.install()
    if sys.version_info >= (3, 12):
        from . import monitoring

        monitoring.install()
    else:
        from . import loading

        loading.install()
