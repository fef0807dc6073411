"""The coverage map, which has one byte for each edge.

After those comes the watch, in which the host names the texts whose comparisons it wants.
"""

import mmap
import os
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SLOTS = 1 << 16
# This byte is 0 while the watch is off, and otherwise differs from one call to the next.
WATCH = SLOTS
_SIZE = SLOTS + 4096


class _Map(mmap.mmap):
    # Called at the start of an own function while the watch is on.
    follow: "Callable[[], None]"

    def __reduce__(self) -> tuple[type[bytearray], tuple[int]]:
        """Lets a function that is pickled by value run elsewhere, without coverage."""
        return bytearray, (_SIZE,)


def _open_map() -> _Map:
    descriptor = os.open(os.path.dirname(__file__) + "/../../../coverage", os.O_RDWR)
    try:
        return _Map(descriptor, _SIZE)
    finally:
        os.close(descriptor)


MAP = _open_map()


def first_slot(name: str) -> int:
    """Where the slots of a piece of code begin. Unlike `hash`, the same in every process."""
    return zlib.crc32(name.encode(errors="replace")) % SLOTS
