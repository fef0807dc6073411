"""Our own memory on the largest real server, and time and memory at ten times its tools."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import launch_of, print_table
from benchmarks.speed.timing import of_fuzz

LARGEST = "praisonai-4.6.33"
TOOLS = 86
CALLS_A_TOOL = 100


def measure(binary: Path, time: str) -> None:
    print(f"{LARGEST}: at most {of_fuzz(binary, launch_of(LARGEST), time, None).megabytes:.0f} MB\n")
    rows = [["Tools", "Reached", "Calls", "Seconds", "MB"]]
    with tempfile.TemporaryDirectory() as folder:
        server = shutil.copy(Path(__file__).with_name("many_tools.py"), folder)
        for tools in (TOOLS, TOOLS * 10):
            launch = {"command": [sys.executable, server, str(tools)], "env": {}, "workspace": folder}
            timing = of_fuzz(binary, launch, "1h", 1, ["--calls", str(tools * CALLS_A_TOOL)])
            counts = map(str, (tools, timing.reached, timing.calls))
            rows.append([*counts, f"{timing.seconds:.1f}", f"{timing.megabytes:.0f}"])
    print_table(rows)
