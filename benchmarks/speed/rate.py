"""Calls a second on each control. The contenders take turns, so that noise falls on all alike."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Json, launch_of, manifest, output_of, print_table
from benchmarks.speed import rival
from benchmarks.speed.timing import Timing, of_fuzz

Round = dict[str, Timing]


def of_bare_client(bare: Path, launch: Json, log: Path) -> Timing:
    variables = [f"{name}={value}" for name, value in launch["env"].items()]
    result = output_of(str(bare), str(log), launch["workspace"], *variables, "--", *launch["command"])
    return Timing(**json.loads(result))


def one_round(binary: Path, bare: Path, name: str, time: str) -> Round:
    launch = launch_of(name)
    with tempfile.NamedTemporaryFile() as log:
        timings = {"one": of_fuzz(binary, launch, time, 1, ["--log-calls", log.name])}
        timings["bare"] = of_bare_client(bare, launch, Path(log.name))
    timings["two"] = of_fuzz(binary, launch, time, 2)
    if name.startswith(rival.SAFE_TARGETS):
        timings["rival"] = rival.measure(launch, min(timings["one"].seconds, 20))
    print(name, *(f"{who} {it.rate:.0f}/s" for who, it in timings.items()), file=sys.stderr)
    return timings


def row(name: str, rounds: list[Round]) -> list[str]:
    def rate(who: str, base: str | None = None) -> str:
        if who not in rounds[0]:
            return "-"
        text = f"{statistics.median(it[who].rate for it in rounds):.0f}"
        if base:
            text += f" ({statistics.median(it[who].rate / it[base].rate for it in rounds):.2f})"
        return text

    def memory(who: str) -> str:
        return f"{max(it[who].megabytes for it in rounds):.0f}" if who in rounds[0] else "-"

    rates = [rate("bare"), rate("one", "bare"), rate("rival", "bare"), rate("two", "one")]
    return [name, *rates, memory("one"), memory("rival")]


def measure(binary: Path, bare: Path, options: argparse.Namespace) -> None:
    rates = ["Bare client", "One worker (of bare)", "mcp-fuzzer (of bare)", "Two workers (of one)"]
    rows = [["Calls a second", *rates, "Our MB", "mcp-fuzzer's MB"]]
    for name in manifest()["controls"]:
        if name.startswith(tuple(options.servers or [""])):
            rows.append(
                row(name, [one_round(binary, bare, name, options.time) for _ in range(options.rounds)])
            )
    print_table(rows)
    print()
