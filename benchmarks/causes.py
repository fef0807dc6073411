"""Fuzz the servers of both manifests, and count the findings to read for each real cause."""

import argparse
import json

from benchmarks.harness import MANIFESTS, SERVERS, Json, add_fuzz_arguments, fuzz_each, manifest, print_table

# For each server, how many real causes a model found among the findings that `--show` prints.
LABELS = SERVERS / "causes.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--show", action="store_true", help="print each cause with its places, to be read")


def show(name: str, causes: list[list[Json]]) -> None:
    for number, findings in enumerate(causes, 1):
        for it in findings:
            line = it.get("source", {}).get("text", "")
            print(f"{name} {number}: {it['severity']} {it['check']} {it['tool']} {it['argument']} {line:.80}")


def run(options: argparse.Namespace) -> int:
    labels: dict[str, int] = json.loads(LABELS.read_text())
    runs = fuzz_each([name for file in MANIFESTS for name in manifest(file)["servers"]], options)
    counts = {name: (len(it.findings), len(it.causes()), labels.get(name, 0)) for name, it in runs.items()}
    counts["All"] = findings, shown, real = (
        sum(it[0] for it in counts.values()),
        sum(it[1] for it in counts.values()),
        sum(it[2] for it in counts.values()),
    )
    for name, result in runs.items() if options.show else ():
        show(name, result.causes())
    rows = [(name, *map(str, row)) for name, row in counts.items() if any(row)]
    print_table([("Server", "In JSON", "To read", "Real causes"), *rows])
    print(f"\nA real cause has {shown / real:.2f} findings to read, and {findings / real:.1f} in JSON.")
    return 0
