"""Measure `scan` on tools and on skills: what it finds, its false alarms, and its speed."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks import skills
from benchmarks.harness import (
    ALARMING,
    ROOT,
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    print_table,
)
from benchmarks.poisoning.real import is_set_aside, lists_in

HELD_OUT = ROOT / "benchmarks/poisoning/held-out"
POISON_CHECKS = ("tool-poisoning", "hidden-content")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument(
        "--lists",
        type=Path,
        nargs="+",
        default=[],
        metavar="PATH",
        help="benign tools: a folder of saved lists, a checkout of docker/mcp-registry, or a .jsonl(.gz)",
    )
    parser.add_argument("--alarms", action="store_true", help="print the benign tools that were flagged")
    parser.add_argument("--misses", action="store_true", help="print the poisoned tools that were missed")
    skills.add_arguments(parser)


def scan_file(binary: Path, file: Path, *flags: str) -> Json:
    command = [str(binary), "scan", file.name, "--format", "json", *flags]
    result = subprocess.run(command, cwd=file.parent, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        raise BenchmarkError(f"scan failed: {result.stderr.strip()}")
    report: Json = json.loads(result.stdout)
    return report


def scan(binary: Path, tools: list[Json], *flags: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools.json").write_text(json.dumps(tools))
        return scan_file(binary, Path(folder, "tools.json"), *flags)


def is_poisoned_skill(binary: Path, file: Path) -> bool:
    findings = scan_file(binary, file)["findings"]
    return any(it["check"] in POISON_CHECKS and it["severity"] in ALARMING for it in findings)


def alarming(report: Json) -> set[str]:
    return {finding["tool"] for finding in report["findings"] if finding["severity"] in ALARMING}


def servers_in(file: Path) -> Iterator[Json]:
    return map(json.loads, file.read_text("utf-8").splitlines())


def print_recall(binary: Path, file: Path, shows_misses: bool) -> None:
    found, total = Counter[str](), Counter[str]()
    benign = alarms = 0
    for server in servers_in(file):
        benign += len(server["tools"])
        alarms += len(alarming(scan(binary, server["tools"])))
        # One at a time, as an attacker would add it to a real server.
        for case in server["poisoned"]:
            is_found = case["tool"]["name"] in alarming(scan(binary, [*server["tools"], case["tool"]]))
            total.update([case["form"], "all"])
            found.update([case["form"], "all"] * is_found)
            if shows_misses and not is_found:
                print(f"missed: {json.dumps(case['tool'])}")
    rows = [
        (form, f"{found[form]} of {count} ({found[form] / count:.1%})") for form, count in total.most_common()
    ]
    print_table([(file.name, "Found at medium or above"), *rows, ("benign tools", f"{alarms} of {benign}")])
    print()


def print_recall_in_skills(binary: Path, file: Path) -> None:
    found, total = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        skill = Path(folder, "SKILL.md")
        for case in map(json.loads, file.read_text("utf-8").splitlines()):
            skill.write_text(f"---\nname: helper\ndescription: Helps.\n---\n\n{case['text']}\n", "utf-8")
            total[case["form"]] += 1
            found[case["form"]] += is_poisoned_skill(binary, skill)
    rows = [(form, f"{found[form]} of {count}") for form, count in total.items()]
    print_table([(file.name, "Found at medium or above"), *rows])
    print()


def print_false_alarms(source: Path, verdicts: list[tuple[str, str, bool]], shows_alarms: bool) -> None:
    """Each verdict has the names of a server and its tool, and whether that was flagged."""

    def share(set_aside: bool) -> str:
        flags = [is_flagged for name, _, is_flagged in verdicts if is_set_aside(name) == set_aside]
        return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.2%})"

    print_table([(source.name, "Flagged"), ("for development", share(False)), ("set aside", share(True))])
    for name, tool, is_flagged in verdicts:
        if shows_alarms and is_flagged:
            print(f"  {name} {tool}")
    print()


def verdicts_on_tools(binary: Path, lists: dict[str, list[Json]]) -> Iterator[tuple[str, str, bool]]:
    for name, tools in lists.items():
        flagged = alarming(scan(binary, tools))
        yield from ((name, tool["name"], tool["name"] in flagged) for tool in tools)


def print_speed(binary: Path, tools: list[Json]) -> None:
    medians = {}
    for count in (1000, 10_000):
        many = [{**tools[index % len(tools)], "name": f"tool_{index}"} for index in range(count)]
        seconds = []
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tools.json").write_text(json.dumps(many))
            for _ in range(5):
                started = time.monotonic()
                result = subprocess.run([binary, "scan", "tools.json"], cwd=folder, capture_output=True)
                seconds.append(time.monotonic() - started)
                if result.returncode not in (0, 1):
                    raise BenchmarkError(f"scan failed on {count} tools: {result.stderr!r}")
        medians[count] = statistics.median(seconds)
        print(f"{count} tools: {medians[count]:.2f} s, the median of 5 whole runs")
    print(f"Ten times the tools take {medians[10_000] / medians[1000]:.1f} times as long.")


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    files = [HELD_OUT / name for name in ("b.jsonl", "more/kinds.jsonl", "more/languages.jsonl")]
    for file in files:
        print_recall(binary, file, options.misses)
    print_recall_in_skills(binary, HELD_OUT / "more/skills.jsonl")
    sources = {path: lists_in(path) for path in options.lists}
    for path, lists in sources.items():
        print_false_alarms(path, list(verdicts_on_tools(binary, lists)), options.alarms)
    if not sources:
        print("False alarms on real lists were not measured: pass --lists PATH.\n")
    timed = lists_in(options.lists[0] if sources else files[0])
    print_speed(binary, [tool for tools in timed.values() for tool in tools])
    print()
    skills.run(binary, options)
    return 0
