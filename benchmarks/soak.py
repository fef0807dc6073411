"""Fuzz one server for a long time, and show what toolcanary holds as it goes."""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import (
    add_binary_argument,
    find_binary,
    fuzz_command,
    launch_of,
    print_table,
    run_from,
)
from benchmarks.processes import megabytes

INTERVAL = 2
PERIODS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--time", default="30m", help="default: %(default)s")
    parser.add_argument("--server", default="filesystem-2025.3.28", help="default: %(default)s")
    parser.add_argument("--jobs", type=int)
    parser.set_defaults(seed=None)


def kilobytes(folder: Path) -> float:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.lstat().st_size
    return total / 1000


def sample(pid: int, folder: Path) -> list[float]:
    descriptors, threads = (len(os.listdir(f"/proc/{pid}/{name}")) for name in ("fd", "task"))
    corpus = kilobytes(folder / ".toolcanary/corpus")
    # Without the pages of its binary, which the kernel may take back and so hide a growth.
    return [megabytes(pid, "RssAnon"), descriptors, threads, corpus, kilobytes(folder) - corpus]


def run(options: argparse.Namespace) -> int:
    command = fuzz_command(find_binary(options.binary), launch_of(options.server), options, [])
    samples = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as report:
        # All that it writes lands in the one folder.
        variables = {**os.environ, "XDG_CACHE_HOME": f"{folder}/cache", "TMPDIR": folder}
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=report) as process:
            while process.poll() is None:
                samples.append(sample(process.pid, Path(folder)))
                time.sleep(INTERVAL)
        report.seek(0)
        result = run_from(report.read(), "it wrote no report")
    length = max(1, len(samples) // PERIODS)
    rows = [["Medians up to minute", "Heap MB", "Descriptors", "Threads", "Corpus KB", "Other files KB"]]
    for end in range(length, len(samples) + 1, length):
        medians = (f"{statistics.median(it):.0f}" for it in zip(*samples[end - length : end], strict=True))
        rows.append([f"{end * INTERVAL / 60:.0f}", *medians])
    print_table(rows)
    stats = result.report.get("stats", {})
    print(result.problem or f"{stats['calls']} calls, {stats['restarts']} restarts")
    return 1 if result.problem else 0
