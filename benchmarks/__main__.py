"""Measure toolcanary on published MCP servers."""

import argparse
import sys

from benchmarks import (
    advisories,
    agent,
    alarms,
    causes,
    chains,
    clients,
    confinement,
    conformance,
    coverage,
    guard,
    install,
    model,
    parsers,
    parts,
    reach,
    scan,
    soak,
    speed,
)
from benchmarks.harness import BenchmarkError

# Each module has add_arguments(parser), and run(options), which gives the exit status.
BENCHMARKS = {
    "advisories": advisories,
    "agent": agent,
    "alarms": alarms,
    "causes": causes,
    "chains": chains,
    "clients": clients,
    "confinement": confinement,
    "conformance": conformance,
    "coverage": coverage,
    "guard": guard,
    "install": install,
    "model": model,
    "parsers": parsers,
    "parts": parts,
    "reach": reach,
    "scan": scan,
    "soak": soak,
    "speed": speed,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    verbs = parser.add_subparsers(dest="benchmark", required=True)
    for name, module in BENCHMARKS.items():
        module.add_arguments(verbs.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args()
    try:
        return int(BENCHMARKS[options.benchmark].run(options))
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


sys.exit(main())
