"""Measure the share of tools that get a successful call, on the controls and on servers with a backend."""

import argparse

from benchmarks.harness import BenchmarkError, Run, add_fuzz_arguments, fuzz_each, manifest, print_table

# By the manifest's name for a group of servers.
GOALS = {"controls": 0.9, "need_a_backend": 0.7}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="starts of server names")


def select(only: list[str] | None) -> dict[str, list[str]]:
    content = manifest()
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
    # A server that did not start lists no tools, which must not raise the share.
    is_met = all(run.tools for run in runs.values()) and reached / tools >= GOALS[group]
    outcome = "met" if is_met else "missed"
    print(f"\n{group}: {share(reached, tools)}. The goal of {GOALS[group]:.0%} is {outcome}.")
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
