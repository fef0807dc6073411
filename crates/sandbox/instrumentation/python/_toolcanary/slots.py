"""The coverage map, which has one byte for each edge."""

import mmap
import os
import zlib

SLOTS = 1 << 16


class _Map(mmap.mmap):
    def __reduce__(self) -> tuple[type[bytearray], tuple[int]]:
        """Lets a function that is pickled by value run elsewhere, without coverage."""
        return bytearray, (SLOTS,)


def _open_map() -> mmap.mmap:
    descriptor = os.open(os.path.dirname(__file__) + "/../../../coverage", os.O_RDWR)
    try:
        return _Map(descriptor, SLOTS)
    finally:
        os.close(descriptor)


MAP = _open_map()


def first_slot(name: str) -> int:
    """Where the slots of a piece of code begin. Unlike `hash`, the same in every process."""
    return zlib.crc32(name.encode(errors="replace")) % SLOTS
