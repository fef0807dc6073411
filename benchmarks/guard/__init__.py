"""Measure `guard`: attacks stopped, honest work left alone, stale writes refused, cost, learnt policies."""

import argparse
from pathlib import Path

from benchmarks.guard import cost, dojo_runs, learnt, recorded, sessions
from benchmarks.harness import add_fuzz_arguments, find_binary

PARTS = ("recorded", "injection", "sessions", "staleness", "cost", "learnt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        default=[],
        metavar="DIR",
        help="more folders of honest*.jsonl, attacks*.jsonl and real-tools.jsonl, plain or gzipped",
    )
    parser.add_argument("--calls", type=int, default=1_000_000, help="for the memory (default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    if "recorded" in options.only:
        recorded.print_conversations(binary, [*options.data, Path(__file__).with_name("conversations")])
        for file in (file for folder in options.data for file in folder.glob("real-tools.jsonl*")):
            recorded.print_definitions(binary, file)
    if "injection" in options.only:
        dojo_runs.print_injection(binary)
    if "sessions" in options.only:
        sessions.print_all(binary)
    if "staleness" in options.only:
        dojo_runs.print_staleness(binary)
    if "cost" in options.only:
        cost.print_all(binary, options.calls)
    if "learnt" in options.only:
        learnt.print_all(binary, options)
    return 0
