"""Measure `guard`: injected goals stopped, stale writes refused, its cost, and learnt policies."""

import argparse

from benchmarks.guard import cost, dojo_runs, learnt
from benchmarks.harness import add_fuzz_arguments, find_binary

PARTS = ("injection", "staleness", "cost", "learnt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--calls", type=int, default=1_000_000, help="for the memory (default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    if "injection" in options.only:
        dojo_runs.print_injection(binary)
    if "staleness" in options.only:
        dojo_runs.print_staleness(binary)
    if "cost" in options.only:
        cost.print_all(binary, options.calls)
    if "learnt" in options.only:
        learnt.print_all(binary, options)
    return 0
