"""Run the client scenarios of the official MCP conformance suite."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.harness import (
    ROOT,
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    install_from_npm,
    output_of,
    print_table,
)

REVISIONS = ("2025-11-25", "2026-07-28")
# The suite's tag for the scenarios that belong to no revision.
EXTENSION = "extension"
OAUTH_REVISIONS = ("2025-03-26", "2025-06-18", *REVISIONS, EXTENSION)
OAUTH_CLIENT = ROOT / "benchmarks/conformance_oauth.py"
PINNED = ROOT / "benchmarks/conformance-suite"
INSTALLED = ROOT / "target/test-env/conformance-suite"
PACKAGE = "node_modules/@modelcontextprotocol/conformance"
NODE_MAJOR = 22
SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/etc")


@dataclass(frozen=True)
class Outcome:
    passed: bool
    checks: list[Json]
    log: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--only", nargs="+", metavar="SCENARIO")
    parser.add_argument("--node", type=Path, metavar="PATH", help=f"Node.js {NODE_MAJOR} or later")


def is_recent(node: Path) -> bool:
    return node.is_file() and int(output_of(str(node), "-p", "parseInt(process.versions.node)")) >= NODE_MAJOR


def find_node(given: Path | None) -> Path:
    prefix = ROOT / "target/test-env/conda/conformance-node"
    candidates = [given.resolve()] if given else [Path(shutil.which("node") or ""), prefix / "bin/node"]
    for node in candidates:
        if is_recent(node):
            return node.resolve()
    if given or not shutil.which("micromamba"):
        raise BenchmarkError(f"the suite needs Node.js {NODE_MAJOR} or later: name one with --node")
    place = ("--root-prefix", str(prefix.parent / "root"), "--prefix", str(prefix))
    source = ("--override-channels", "--channel", "conda-forge", f"nodejs={NODE_MAJOR}")
    output_of("micromamba", "create", "--quiet", "--yes", *place, *source)
    return prefix / "bin/node"


@cache
def build_client() -> Path:
    example = ("--package", "toolcanary-protocol", "--example", "conformance")
    output_of("cargo", "build", "--quiet", "--locked", *example)
    metadata = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version", "1"))
    return Path(metadata["target_directory"], "debug/examples/conformance")


def run_suite(node: Path, client: Path, results: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """The suite listens on every interface, so it runs where loopback is the only one."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
    command += [
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--tmpfs",
        "/tmp",
        "--tmpfs",
        "/home",
        "--setenv",
        "HOME",
        "/home",
    ]
    command += ["--ro-bind", str(OAUTH_CLIENT), "/user.py"]
    for folder in (*SYSTEM_FOLDERS, str(node), str(node.parent.parent / "lib")):
        command += ["--ro-bind-try", folder, folder]
    command += ["--ro-bind", str(INSTALLED), "/suite", "--ro-bind", str(client), "/client"]
    command += ["--bind", results, "/results", "--chdir", "/results"]
    command += [str(node), f"/suite/{PACKAGE}/dist/index.js", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def list_scenarios(node: Path, client: Path) -> list[tuple[str, str]]:
    """Each revision with each scenario that the suite has for it."""
    with tempfile.TemporaryDirectory() as results:
        listing = run_suite(node, client, results, "list", "--client").stdout
    listed = re.findall(r"^\s*- (\S+) \[(.*)\]$", listing, re.MULTILINE)
    if not listed:
        raise BenchmarkError(f"the suite listed no scenarios:\n{listing}")
    pairs = [(revision, name) for revision in OAUTH_REVISIONS for name, tags in listed if revision in tags]
    return [(revision, name) for revision, name in pairs if revision in REVISIONS or is_oauth(name)]


def is_oauth(scenario: str) -> bool:
    return scenario.startswith("auth/")


def run_scenario(node: Path, client: Path, revision: str, name: str) -> Outcome:
    command = "/usr/bin/python3 /user.py /client" if is_oauth(name) else "/client"
    arguments = ["--command", command, "--scenario", name, "-o", "/results"]
    if revision != EXTENSION:
        arguments += ["--spec-version", revision]
    with tempfile.TemporaryDirectory() as results:
        result = run_suite(node, client, results, "client", *arguments)
        files = Path(results).rglob("checks.json")
        checks = [check for file in files for check in json.loads(file.read_text())]
    # The suite also exits with 0 from a scenario that it skips.
    passed = result.returncode == 0 and any(check["status"] == "SUCCESS" for check in checks)
    return Outcome(passed, checks, result.stdout)


def run(options: argparse.Namespace) -> int:
    node = find_node(options.node)
    install_from_npm(PINNED, INSTALLED)
    binary = find_binary(options.binary)
    scenarios = list_scenarios(node, binary)
    if unknown := set(options.only or ()) - {name for _, name in scenarios}:
        raise BenchmarkError(f"no scenario to run is named {', '.join(sorted(unknown))}")

    rows = [["Revision", "Scenario", "Result", "Checks passed", "Failed", "Warnings", "Skipped"]]
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for revision, name in scenarios:
        if options.only and name not in options.only:
            continue
        outcome = run_scenario(node, binary if is_oauth(name) else build_client(), revision, name)
        if not outcome.passed:
            print(outcome.log, file=sys.stderr)
        verdicts[f"{revision}, OAuth" if is_oauth(name) else revision].append(outcome.passed)
        counts = Counter(check["status"] for check in outcome.checks)
        cells = [str(counts[status]) for status in ("SUCCESS", "FAILURE", "WARNING", "SKIPPED")]
        rows.append([revision, name, "pass" if outcome.passed else "FAIL", *cells])
    print_table(rows)

    print(f"\nSuite {json.loads((INSTALLED / PACKAGE / 'package.json').read_text())['version']}")
    for group, passes in sorted(verdicts.items()):
        print(f"{group}: {sum(passes)} of {len(passes)} pass")
    return 0 if all(all(passes) for passes in verdicts.values()) else 1
