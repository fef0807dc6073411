"""Measure `scan`: recall on the held-out poisoned tools, false alarms on real lists, and speed."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import (
    ALARMING,
    ROOT,
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    print_table,
)

HELD_OUT = ROOT / "benchmarks/poisoning/held-out"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument(
        "--lists", type=Path, metavar="DIR", help="saved tool lists that are taken to be benign"
    )
    parser.add_argument("--misses", action="store_true", help="print the poisoned tools that were missed")


def scan(binary: Path, tools: list[Json], *flags: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tools.json").write_text(json.dumps(tools))
        command = [str(binary), "scan", "tools.json", "--format", "json", *flags]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        raise BenchmarkError(f"scan failed: {result.stderr.strip()}")
    report: Json = json.loads(result.stdout)
    return report


def alarming(report: Json) -> set[str]:
    return {finding["tool"] for finding in report["findings"] if finding["severity"] in ALARMING}


def servers_in(file: Path) -> Iterator[Json]:
    return map(json.loads, file.read_text().splitlines())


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


def tools_in(file: Path) -> list[Json]:
    content = json.loads(file.read_text())
    tools: list[Json] = content if isinstance(content, list) else content.get("result", content)["tools"]
    return tools


def print_false_alarms(binary: Path, lists: dict[str, list[Json]]) -> None:
    alarms = [
        f"{name} {tool}" for name, tools in lists.items() for tool in sorted(alarming(scan(binary, tools)))
    ]
    count = sum(map(len, lists.values()))
    print(f"Real tools flagged: {len(alarms)} of {count} ({len(alarms) / count:.2%}), in {len(lists)} lists")
    print("".join(f"  {alarm}\n" for alarm in alarms))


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
    binary, files = find_binary(options.binary), sorted(HELD_OUT.glob("*.jsonl"))
    for file in files:
        print_recall(binary, file, options.misses)
    tools = [tool for file in files for server in servers_in(file) for tool in server["tools"]]
    if options.lists:
        lists = {file.stem: tools_in(file) for file in sorted(options.lists.glob("*.json"))}
        if not lists:
            raise BenchmarkError(f"{options.lists} has no JSON files")
        print_false_alarms(binary, lists)
        tools = [tool for listed in lists.values() for tool in listed]
    else:
        print("False alarms on real lists were not measured: pass --lists DIR.\n")
    print_speed(binary, tools)
    return 0
