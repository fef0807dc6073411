"""Give recall and time to finding with each part of the search turned off, and the overlap between seeds."""

import argparse
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.advisories import on_affected
from benchmarks.harness import (
    Json,
    add_binary_argument,
    find_binary,
    fuzz,
    fuzz_command,
    launch_of,
    manifest,
    overlap,
    print_table,
    run_from,
)

WHOLE = "everything on"
PARTS = ("coverage", "sequences", "stand-ins")
SEEN = re.compile(r"seen at \S+ s: (\S+) in (\S+)")

# For each advisory, the seconds that each seed took, which are infinite for a miss.
Times = dict[str, list[float]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--time", default="60s", help="for each run, at most (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--only", choices=("recall", "overlap"))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the overlap's runs in a folder here")
    parser.add_argument("--reuse", action="store_true", help="take the runs that --keep has")


def affected() -> dict[str, list[Json]]:
    servers: dict[str, list[Json]] = {}
    for advisory in manifest()["advisories"]:
        servers.setdefault(advisory["affected"], []).append(advisory)
    return servers


def seconds_to_find(command: list[str], advisories: list[Json]) -> dict[str, float]:
    """From the start of the process, with an empty cache. The run is ended once all have been seen."""
    seen: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as report:
        started, variables = time.monotonic(), {**os.environ, "XDG_CACHE_HOME": f"{folder}/cache"}
        with subprocess.Popen(
            command, cwd=folder, env=variables, stdout=report, stderr=subprocess.PIPE, text=True
        ) as process:
            for check, tool in (it for line in process.stderr or () for it in SEEN.findall(line)):
                for advisory in advisories:
                    if (
                        check == advisory["check"]
                        and tool in advisory["tools"]
                        and advisory["id"] not in seen
                    ):
                        seen[advisory["id"]] = time.monotonic() - started
                        if len(seen) == len(advisories):
                            process.send_signal(signal.SIGINT)
        report.seek(0)
        run = run_from(report.read(), "it wrote no report")
    return {
        it["id"]: seen.get(it["id"], math.inf) if on_affected(it, run)[0] else math.inf for it in advisories
    }


def race(binary: Path, limit: str, seeds: Iterable[int], flags: Sequence[str]) -> Times:
    times: Times = {}
    for seed in seeds:
        for name, advisories in affected().items():
            options = argparse.Namespace(time=limit, seed=seed, jobs=None)
            found = seconds_to_find(fuzz_command(binary, launch_of(name), options, flags), advisories)
            print(name, f"seed {seed}", *flags, *(f"{it:.1f} s" for it in found.values()), file=sys.stderr)
            for advisory, seconds in found.items():
                times.setdefault(advisory, []).append(seconds)
    return times


def print_times(columns: dict[str, Times]) -> None:
    def cell(times: list[float]) -> str:
        median = statistics.median(times)
        found = f"{sum(map(math.isfinite, times))}/{len(times)}"
        return f"{found}, {median:.1f} s" if math.isfinite(median) else found

    rows = [[advisory, *(cell(it[advisory]) for it in columns.values())] for advisory in columns[WHOLE]]
    totals = (cell([seconds for own in it.values() for seconds in own]) for it in columns.values())
    print_table([["Found, and median time", *columns], *rows, ["All", *totals]])
    print()


def print_overlap(binary: Path, options: argparse.Namespace) -> None:
    rows = [("Witnessed findings", "By seed", "Jaccard")]
    pooled: list[set[str]] = [set() for _ in range(options.seeds)]

    def add_row(name: str, sets: list[set[str]]) -> None:
        rows.append((name, ", ".join(str(len(it)) for it in sets), f"{overlap(sets):.2f}"))

    for name in affected():
        sets = []
        for seed, whole in enumerate(pooled):
            keep = options.keep and options.keep / str(seed)
            run = fuzz(
                binary, name, argparse.Namespace(**vars(options) | {"seed": seed, "jobs": None, "keep": keep})
            )
            sets.append({f"{name} {it['id']}" for it in run.findings if it["evidence"] == "witnessed"})
            whole |= sets[-1]
        add_row(name, sets)
    add_row("All", pooled)
    print_table(rows)


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    if options.only != "overlap":
        settings = {WHOLE: [], **{f"no {part}": ["--without", part] for part in PARTS}}
        columns: dict[str, Times] = {name: {} for name in settings}
        # They take turns, so that noise falls on all alike.
        for seed in range(options.seeds):
            for name, flags in settings.items():
                for advisory, seconds in race(binary, options.time, [seed], flags).items():
                    columns[name].setdefault(advisory, []).extend(seconds)
        print_times(columns)
    if options.only != "recall":
        print_overlap(binary, options)
    return 0
