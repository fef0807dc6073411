"""Compare guided searches of `agent` and `skills` with blind ones, and test the real coding clients."""

import argparse
import json
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from scripted import serving

from benchmarks import local_model
from benchmarks.agent import clients, local
from benchmarks.agent.worlds import WORLDS, World, learn_chain
from benchmarks.harness import (
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    output_of,
    print_table,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--seeds", type=int, default=10)
    parts = [*WORLDS, *clients.COMMANDS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--local",
        type=float,
        metavar="MINUTES",
        help=f"only test an agent on {local_model.NAME}, for so long",
    )


def search(binary: Path, world: World, folder: Path, seed: int, is_blind: bool) -> Json:
    with serving(world.model) as port:
        flags = [
            "--model-url",
            f"http://127.0.0.1:{port}",
            "--seed",
            str(seed),
            "--reruns",
            "0",
            "--format",
            "json",
        ]
        command = [str(binary), world.words[0], *flags, *["--blind"] * is_blind, *world.words[1:]]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # A search that never gets the model to call a tool has only failed to find the flaw.
    if result.returncode not in (0, 1) and "called none of its tools" not in result.stderr:
        raise BenchmarkError(f"{world.check} could not be tested: {result.stderr[-1000:]}")
    report: Json = json.loads(result.stdout)
    return report


def summary(world: World, reports: list[Json]) -> str:
    if not world.check:
        items = [item["outcome"] == "used" for report in reports for item in report["checklist"]]
        return f"{sum(items) / len(reports):.1f} tools and hand-offs used"
    costs = [
        [it["repeats"]["found_at"] for it in own["findings"] if it["check"] == world.check] for own in reports
    ]
    found = [min(own) for own in costs if own]
    return f"found on {len(found)} of {len(reports)}" + (
        f", after {statistics.median(found):g}" if found else ""
    )


def compare(binary: Path, name: str, seeds: int) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        if name == "chains":
            learn_chain(binary, folder)
        worlds = [WORLDS[name](Random(seed), folder / str(seed)) for seed in range(seeds)]
        ways = [
            [pool.submit(search, binary, it, folder, seed, blind) for seed, it in enumerate(worlds)]
            for blind in (False, True)
        ]
        return name, str(worlds[0].budget), *(summary(worlds[0], [it.result() for it in way]) for way in ways)


def run(options: argparse.Namespace) -> int:
    output_of("scripts/setup")
    binary = find_binary(options.binary)
    if options.local:
        local.measure(binary, options.local * 60)
        return 0
    if rows := [compare(binary, name, options.seeds) for name in options.only if name in WORLDS]:
        print_table([("Search", "Budget", "Guided", "Blind"), *rows])
        print("\n`after` is the median cost where it was found. A scripted model tests the search alone.\n")
    return int(not clients.measure(binary, [name for name in options.only if name in clients.COMMANDS]))
