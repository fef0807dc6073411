"""Count the seeds on which flaws that take several calls are found, and shrunk to their shortest."""

import argparse
import json
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import (
    ALARMING,
    ROOT,
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    output_of,
    print_table,
)

INSTALLED = ROOT / "target/test-env"


@dataclass(frozen=True)
class Fixture:
    script: str
    shortest: tuple[str, ...]
    beside: str | None = None


FIXTURES = {
    "made-up id": Fixture("sessions.mjs", ("sign_in", "read_document")),
    "stored value": Fixture("projects.py", ("create_project", "set_greeting", "announce")),
    "four calls": Fixture("pipelines.mjs", ("create_pipeline", "add_step", "approve", "launch")),
    "two servers": Fixture("bookmarks.mjs", ("save_bookmark", "print_digest"), beside="digest.mjs"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--time", default="60s", help="for each run (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--twin-seeds", type=int, default=1, help="for each safe twin")
    parser.add_argument("--without", metavar="PART", help="as for `fuzz`")


def server(script: str, mode: str) -> list[str]:
    program = "node" if script.endswith(".mjs") else str(INSTALLED / "mcp1/bin/python")
    return [program, str(INSTALLED / "fixtures/chains" / script), mode]


def alarms(binary: Path, fixture: Fixture, mode: str, seed: int, options: argparse.Namespace) -> list[Json]:
    command = [str(binary), "fuzz", "--fresh", "--time", options.time, "--seed", str(seed)]
    command += ["--workspace", "data", *(["--without", options.without] if options.without else [])]
    if fixture.beside:
        command += ["--with", shlex.join(server(fixture.beside, mode))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").mkdir()
        Path(folder, "data/hello.txt").write_text("hello\n")
        command += ["--format", "json", "--", *server(fixture.script, mode)]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # A short search may end before each tool has had its first round, with status 3. That is a result too.
    if result.returncode not in (0, 1, 3) or not json.loads(result.stdout)["stats"]["calls"]:
        raise BenchmarkError(f"{fixture.script} could not be tested: {result.stderr.strip()}")
    return [finding for finding in json.loads(result.stdout)["findings"] if finding["severity"] in ALARMING]


def run(options: argparse.Namespace) -> int:
    output_of("scripts/setup")
    binary = find_binary(options.binary)
    rows: list[tuple[str, ...]] = [("Flaw", "Calls", "Found", "At its shortest", "Alarms on the safe twin")]
    for name, fixture in FIXTURES.items():
        runs = [alarms(binary, fixture, "flawed", seed, options) for seed in range(options.seeds)]
        chains = [{tuple(call["tool"] for call in finding["calls"]) for finding in found} for found in runs]
        found = sum(any(chain[-1] == fixture.shortest[-1] for chain in own) for own in chains)
        shortest = sum(fixture.shortest in own for own in chains)
        twins = [alarms(binary, fixture, "safe", seed, options) for seed in range(options.twin_seeds)]
        counts = (f"{count} of {options.seeds}" for count in (found, shortest))
        rows.append((name, str(len(fixture.shortest)), *counts, str(sum(map(len, twins)))))
    print_table(rows)
    return 0
