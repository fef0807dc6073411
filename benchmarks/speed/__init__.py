"""Compare the rate of `fuzz` with a bare client's and mcp-fuzzer's, and see how it scales with the tools."""

import argparse
from pathlib import Path

from benchmarks import parts
from benchmarks.harness import add_binary_argument, find_binary
from benchmarks.speed import rate, scale

SECTIONS = ("rate", "finding", "scale")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--bare", type=Path, metavar="PATH", help="default: build the bare client")
    parser.add_argument("--time", default="60s", help="for each run (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="to take medians of (default: %(default)s)")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--servers", nargs="+", metavar="NAME", help="starts of the controls' names")


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    if "rate" in options.only:
        rate.measure(binary, find_binary(options.bare, "bare_client"), options)
    if "finding" in options.only:
        parts.print_times({parts.WHOLE: parts.race(binary, options.time, range(options.rounds), [])})
    if "scale" in options.only:
        scale.measure(binary, options.time)
    return 0
