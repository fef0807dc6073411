"""Compare the search with and without coverage and comparisons: on gated fixtures, and on real servers."""

import argparse
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import (
    ROOT,
    Run,
    add_binary_argument,
    find_binary,
    fuzz,
    output_of,
    print_table,
    run_from,
)

INSTALLED = ROOT / "target/test-env"
# Each of their tools has one shell injection, behind a value that only the code knows.
FIXTURES = {"gates.mjs": "node", "gates.py": str(INSTALLED / "mcp1/bin/python")}
SETTINGS: dict[str, Sequence[str]] = {"With": (), "Without": ("--without", "coverage")}
# Servers whose tools take operations, names or formats as plain texts.
SERVERS = ("flyto-2.26.2", "excel-0.1.8", "kubernetes-3.3.0", "codeindex-2.14.0", "mobile-0.0.48")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--calls", default="3000", help="for each run (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=3, help="for each fixture (default: %(default)s)")
    parser.add_argument("--servers", nargs="*", default=SERVERS, metavar="NAME")


def on_fixture(binary: Path, script: str, flags: Sequence[str]) -> Run:
    server = [FIXTURES[script], str(INSTALLED / "fixtures/search" / script), "flawed"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary), "fuzz", "--jobs", "1", *flags, "--format", "json", "--", *server]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return run_from(result.stdout, result.stderr)


def flaws_found(runs: list[Run]) -> str:
    found = sum(len({it["tool"] for it in run.alarms() if it["check"] == "shell-injection"}) for run in runs)
    return f"{found} of {sum(len(run.tools) for run in runs)}"


def run(options: argparse.Namespace) -> int:
    output_of("scripts/setup")
    binary = find_binary(options.binary)
    settings = [[*flags, "--calls", options.calls] for flags in SETTINGS.values()]
    rows = [["Flaws found", *SETTINGS]]
    for script in FIXTURES:
        seeded = [[[*flags, "--seed", str(seed)] for seed in range(options.seeds)] for flags in settings]
        rows.append(
            [script, *(flaws_found([on_fixture(binary, script, it) for it in own]) for own in seeded)]
        )
    print_table(rows)
    rows = [["Tools reached; places with a flaw", *SETTINGS]]
    once = argparse.Namespace(time=None, seed=None, jobs=1, keep=None, reuse=False)
    for name in options.servers:
        runs = [fuzz(binary, name, once, flags) for flags in settings]
        flaws = [sum(it["severity"] != "info" for it in run.findings) for run in runs]
        rows.append([name, *(f"{len(it.reached())}; {count}" for it, count in zip(runs, flaws, strict=True))])
    print()
    print_table(rows)
    return 0
