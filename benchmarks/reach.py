"""Measure the share of tools that get a successful call, on the controls and on servers with a backend."""

import argparse
import statistics

from benchmarks.harness import (
    BACKENDS,
    BenchmarkError,
    Run,
    add_fuzz_arguments,
    fuzz_each,
    manifest,
    print_table,
)

# By the manifests' name for a group of servers: which share of its tools is judged, and the goal for that.
GOALS = {
    "controls": ("overall", 0.9),
    "need_a_backend": ("overall", 0.7),
    "development": ("median", 0.8),
    "held_out": ("median", 0.8),
    "browsers": ("lowest", 0.5),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="starts of server names")


def select(only: list[str] | None) -> dict[str, list[str]]:
    content = manifest() | manifest(BACKENDS)
    groups: dict[str, list[str]] = {group: content[group] for group in GOALS}
    if only is None:
        return groups
    for word in only:
        if not any(name.startswith(word) for names in groups.values() for name in names):
            raise BenchmarkError(f"no server of this benchmark matches {word}")
    starts = tuple(only)
    return {group: [name for name in names if name.startswith(starts)] for group, names in groups.items()}


def share(reached: int, tools: int) -> str:
    return f"{reached} of {tools} ({reached / tools:.0%})" if tools else "no tools listed"


def print_group(group: str, runs: dict[str, Run]) -> None:
    rows = [(name, share(len(run.reached()), len(run.tools))) for name, run in runs.items()]
    print_table([("Server", "Tools reached"), *rows])
    reached = sum(len(run.reached()) for run in runs.values())
    tools = sum(len(run.tools) for run in runs.values())
    # A server that did not start lists no tools, which must not raise a share.
    each = [len(run.reached()) / len(run.tools) if run.tools else 0 for run in runs.values()]
    overall = reached / tools if all(run.tools for run in runs.values()) else 0
    kind, goal = GOALS[group]
    judged = {"overall": overall, "median": statistics.median(each), "lowest": min(each)}[kind]
    outcome = "met" if judged >= goal else "missed"
    print(f"\n{group}: {share(reached, tools)}. The {kind} share is {judged:.0%}: {goal:.0%} is {outcome}.")
    for name, run in runs.items():
        if run.problem:
            print(f"  {name}: {run.problem}")
        for tool in run.tools:
            if tool["succeeded"] == 0:
                print(f"  {name} {tool['name']}: {tool.get('error') or tool.get('hint')}")
    print()


def run(options: argparse.Namespace) -> int:
    groups = select(options.only)
    runs = fuzz_each([name for names in groups.values() for name in names], options)
    for group, names in groups.items():
        if names:
            print_group(group, {name: runs[name] for name in names})
    return 0
