"""What the benchmarks share: the manifest, installing a server, and one run of `toolcanary fuzz`."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SERVERS = ROOT / "benchmarks/servers"

ALARMING = ("medium", "high", "critical")

Json = dict[str, Any]


class BenchmarkError(Exception):
    """The benchmark could not be run as asked."""


@dataclass(frozen=True)
class Run:
    """One server's report. `problem` says why there is none, or why it is incomplete."""

    findings: list[Json]
    tools: list[Json]
    problem: str | None = None
    report: Json = field(default_factory=dict)

    def alarms(self) -> list[Json]:
        return [finding for finding in self.findings if finding["severity"] in ALARMING]

    def reached(self) -> set[str]:
        return {tool["name"] for tool in self.tools if tool["succeeded"] > 0}


def manifest() -> Json:
    content: Json = json.loads((SERVERS / "servers.json").read_text())
    return content


def add_binary_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, metavar="PATH", help="default: build the release binary")


def add_fuzz_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--time", default="60s", help="for each server (default: %(default)s)")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each run in a folder here")
    parser.add_argument(
        "--reuse", action="store_true", help="take the runs that --keep has, and make the rest"
    )


def output_of(*command: str) -> str:
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise BenchmarkError(f"`{' '.join(command)}` exited with status {result.returncode}")
    return result.stdout


def environment(name: str, requirements: str) -> str:
    """The Python of a virtual environment that has those requirements."""
    folder = ROOT / "target/bench" / name
    python, installed = str(folder / "bin/python"), folder / "installed"
    if not installed.exists():
        output_of(sys.executable, "-m", "venv", str(folder))
        output_of(python, "-m", "pip", "install", "-q", "--only-binary", ":all:", "-r", requirements)
        installed.touch()
    return python


def find_binary(given: Path | None, example: str | None = None) -> Path:
    if given is None:
        output_of("cargo", "build", "--release", "--locked", *(["--example", example] if example else []))
        metadata = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version", "1"))
        name = f"examples/{example}" if example else "toolcanary"
        return Path(metadata["target_directory"], "release", name)
    if not given.is_file():
        raise BenchmarkError(f"{given} is not a file")
    return given.resolve()


def variable_flags(launch: Json) -> list[str]:
    return [word for name, value in launch["env"].items() for word in ("--env", f"{name}={value}")]


def fuzz_command(binary: Path, launch: Json, options: argparse.Namespace, flags: Sequence[str]) -> list[str]:
    command = [str(binary), "fuzz", "--fresh", "--time", options.time, "--workspace", launch["workspace"]]
    for flag, value in (("--seed", options.seed), ("--jobs", options.jobs)):
        if value is not None:
            command += [flag, str(value)]
    return [*command, *flags, *variable_flags(launch), "--format", "json", "--", *launch["command"]]


def launch_of(name: str) -> Json:
    launch: Json = json.loads(output_of(sys.executable, str(SERVERS / "install"), name))[name]
    return launch


def fuzz(binary: Path, name: str, options: argparse.Namespace, flags: Sequence[str] = ()) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep / name if options.keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        saved, log = folder / "report.json", folder / "log.txt"
        if not (options.reuse and saved.exists()):
            command = fuzz_command(binary, launch_of(name), options, flags)
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            log.write_text(f"exit status {result.returncode}: {result.stderr}")
            saved.write_text(result.stdout)
        text, ending = saved.read_text(), " ".join(log.read_text().split())
    return run_from(text, ending)


def run_from(text: str, ending: str) -> Run:
    """`text` is a report, or else `ending` says what became of it."""
    try:
        report = json.loads(text)
    except ValueError:
        return Run([], [], ending[-300:])
    problem = report.get("error") or (None if report["complete"] else ending[-300:])
    return Run(report["findings"], report["tools"], problem, report)


def fuzz_each(names: Sequence[str], options: argparse.Namespace, flags: Sequence[str] = ()) -> dict[str, Run]:
    """Fuzz the servers one at a time, so that each has the whole machine."""
    binary = find_binary(options.binary)
    runs = {}
    for index, name in enumerate(names, 1):
        started = time.monotonic()
        run = runs[name] = fuzz(binary, name, options, flags)
        summary = f"{len(run.reached())} of {len(run.tools)} tools reached, {len(run.findings)} findings"
        seconds = time.monotonic() - started
        print(f"[{index}/{len(names)}] {name}: {run.problem or summary} ({seconds:.0f} s)", file=sys.stderr)
    return runs


def overlap(sets: Sequence[set[str]]) -> float:
    """The mean Jaccard index of each two."""
    return statistics.mean(
        len(a & b) / len(a | b) if a | b else 1 for a, b in itertools.combinations(sets, 2)
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
