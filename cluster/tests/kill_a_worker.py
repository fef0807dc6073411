"""Run the driver against a scheduler and two workers, and kill one worker while it fuzzes.

usage: unshare --map-root-user --net python kill_a_worker.py DRIVER_ARGUMENT...

The driver's output and exit status are passed on.
"""

import contextlib
import fcntl
import socket
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

DRIVER = Path(__file__).parent.parent / "toolcanary_dask.py"
ADDRESS = "tcp://127.0.0.1:8786"
PATIENCE = 60
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def raise_loopback() -> None:
    # Other interfaces that a new namespace has are tunnels, and down.
    assert not any(it.isup for it in psutil.net_if_stats().values()), "this is not a new network namespace"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextlib.contextmanager
def python(*words: str) -> Iterator[psutil.Popen]:
    with psutil.Popen([sys.executable, *words]) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def is_fuzzing(worker: psutil.Popen) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(process.name() == "bwrap" for process in worker.children(recursive=True))
    return False


def first_to_fuzz(workers: list[psutil.Popen]) -> psutil.Popen:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        for worker in filter(is_fuzzing, workers):
            return worker
        time.sleep(0.02)
    raise AssertionError("no worker started a server")


def main() -> int:
    raise_loopback()
    local = ["--host", "127.0.0.1", "--no-dashboard"]
    worker = ["-m", "distributed.cli.dask_worker", ADDRESS, *local, "--nthreads", "1", "--no-nanny"]
    with (
        python("-m", "distributed.cli.dask_scheduler", *local),
        python(*worker, "--local-directory", "scratch") as first,
        python(*worker, "--local-directory", "scratch") as second,
        python(str(DRIVER), "--scheduler", ADDRESS, *sys.argv[1:]) as driver,
    ):
        first_to_fuzz([first, second]).kill()
        print("killed a worker in the middle of a server", file=sys.stderr)
        status: int = driver.wait(PATIENCE)
        return status


if __name__ == "__main__":
    sys.exit(main())
