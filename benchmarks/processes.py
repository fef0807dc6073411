"""What a running process holds, as /proc tells it."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path


def megabytes(pid: int, field: str) -> float:
    """A size from its status, such as VmHWM for the most that was ever resident. 0 once it has ended."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(f"{field}:")), 0)


def children(pid: int) -> list[int]:
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    return [int(word) for text in lists for word in text.split()]


def output_and_peak(command: Sequence[str], folder: Path) -> tuple[str, float]:
    """Runs it to its end. The peak is of its own memory, without its children's."""
    output, peak = folder / "output", 0.0
    with output.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, stdout=file, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        time.sleep(0.1)
    return output.read_text(), peak
