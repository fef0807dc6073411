"""What the benchmarks share: the manifest, installing a server, and one run of `toolcanary fuzz`."""

import argparse
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SERVERS = ROOT / "benchmarks/servers"

# The second was drawn by class of flaw, and not for being findable.
MANIFESTS = ("servers.json", "wider.json")
# Servers with no advisory, on which reach is measured.
BACKENDS = "backends.json"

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
    # Of the whole command.
    seconds: float = 0

    def alarms(self) -> list[Json]:
        return [finding for finding in self.findings if finding["severity"] in ALARMING]

    def reached(self) -> set[str]:
        return {tool["name"] for tool in self.tools if tool["succeeded"] > 0}

    def causes(self) -> list[list[Json]]:
        """The findings that every format but JSON shows as one."""
        groups: dict[str, list[Json]] = {}
        for finding in self.findings:
            groups.setdefault(finding.get("cause_id") or finding["id"], []).append(finding)
        return list(groups.values())


def manifest(file: str = MANIFESTS[0]) -> Json:
    content: Json = json.loads((SERVERS / file).read_text())
    return content


def add_binary_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, metavar="PATH", help="default: build the release binary")


def add_fuzz_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--time", help="for each server (default: until it is done)")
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


def install_from_npm(pinned: Path, folder: Path, finish: Sequence[str] = ()) -> None:
    """Installs the lock file in `pinned` and then runs `finish`, unless that has been done."""
    stamp, wanted = folder / ".installed", (pinned / "package-lock.json").read_text()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.copytree(pinned, folder, dirs_exist_ok=True)
    quietly = ("--no-audit", "--no-fund", "--loglevel=error")
    output_of("npm", "ci", "--prefix", str(folder), "--ignore-scripts", *quietly)
    if finish:
        output_of(*finish)
    stamp.write_text(wanted)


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
    command = [str(binary), "fuzz", "--fresh", "--workspace", launch["workspace"], *launch["flags"]]
    for flag, value in (("--time", options.time), ("--seed", options.seed), ("--jobs", options.jobs)):
        if value is not None:
            command += [flag, str(value)]
    return [*command, *flags, *variable_flags(launch), "--format", "json", "--", *launch["command"]]


def launch_of(name: str) -> Json:
    file = next(file for file in (*MANIFESTS, BACKENDS) if name in manifest(file)["servers"])
    installed = output_of(sys.executable, str(SERVERS / "install"), "--manifest", str(SERVERS / file), name)
    launch: Json = json.loads(installed)[name]
    return launch


def fuzz(binary: Path, name: str, options: argparse.Namespace, flags: Sequence[str] = ()) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep / name if options.keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        saved, log, took = folder / "report.json", folder / "log.txt", folder / "seconds.txt"
        if not (options.reuse and saved.exists()):
            try:
                command = fuzz_command(binary, launch_of(name), options, flags)
            except BenchmarkError:
                return Run([], [], "it could not be installed")
            started = time.monotonic()
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            took.write_text(str(time.monotonic() - started))
            log.write_text(f"exit status {result.returncode}: {result.stderr}")
            saved.write_text(result.stdout)
        run = run_from(saved.read_text(), " ".join(log.read_text().split()))
        return replace(run, seconds=float(took.read_text()))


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
        run = runs[name] = fuzz(binary, name, options, flags)
        summary = f"{len(run.reached())} of {len(run.tools)} tools reached, {len(run.findings)} findings"
        outcome = f"{run.problem or summary} ({run.seconds:.0f} s)"
        print(f"[{index}/{len(names)}] {name}: {outcome}", file=sys.stderr)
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
