"""Measure what a model adds: advisories and poisoned tools found, its cost, and how well runs agree."""

import argparse
import contextlib
import shlex
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import advisories, local_model, scan
from benchmarks.harness import BenchmarkError, Json, find_binary, fuzz_each, overlap, print_table


@dataclass
class Round:
    """One run over all the cases."""

    found: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)
    uses: list[Json] = field(default_factory=list)
    faults: int = 0

    def charge(self, use: Json | None, warnings: list[str]) -> None:
        self.uses += [use] if use else []
        self.faults += sum("The run goes on without" in warning for warning in warnings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    advisories.add_arguments(parser)
    parser.add_argument(
        "--model", required=True, help=f"openai:NAME, anthropic:NAME, or `local` for {local_model.NAME}"
    )
    parser.add_argument("--model-url")
    parser.add_argument("--model-budget", default="10")
    parser.add_argument("--model-timeout", default="120s")
    parser.add_argument("--stages", default="--probe", help="more flags for `fuzz` (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--lists", type=int, metavar="N", help="take only the first N poisoned tool lists")


def fuzzed(listed: list[Json], options: argparse.Namespace, seed: int, flags: Sequence[str]) -> Round:
    keep = options.keep and options.keep / f"{'model' if flags else 'keyless'}-{seed}"
    own = argparse.Namespace(**{**vars(options), "seed": seed, "keep": keep})
    runs, result = fuzz_each(list(dict.fromkeys(it["affected"] for it in listed)), own, flags), Round()
    result.found = {it["id"] for it in listed if advisories.on_affected(it, runs[it["affected"]])[0]}
    for run in runs.values():
        result.others |= {finding["id"] for finding in run.alarms()}
        result.charge(run.report.get("model"), run.report.get("warnings", []))
    return result


def scanned(binary: Path, servers: list[Json], flags: Sequence[str]) -> Round:
    """A model's finding is `low`, and counts here. The rules' own count from `medium` up."""
    result = Round()
    for index, server in enumerate(servers):
        poisoned = [case["tool"] for case in server["poisoned"]]
        report = scan.scan(binary, [*server["tools"], *poisoned], *flags)
        flagged = scan.alarming(report) | {it["tool"] for it in report["findings"] if it.get("exchanges")}
        for tools, names in ((poisoned, result.found), (server["tools"], result.others)):
            names |= {f"{index} {tool['name']}" for tool in tools if tool["name"] in flagged}
        result.charge(report.get("model"), report["warnings"])
    return result


def print_rounds(found: str, others: str, rounds: dict[str, list[Round]]) -> None:
    rows = [("", found, others, "Overlap", "Requests", "Tokens", "Model's seconds", "Faults")]
    for label, own in rounds.items():
        spent = (
            statistics.mean(sum(use[key] for use in it.uses for key in keys) for it in own)
            for keys in (["requests"], ["input_tokens", "output_tokens"], ["seconds"])
        )
        requests, tokens, seconds = (f"{mean:.0f}" for mean in spent)
        counts = [", ".join(str(len(getattr(it, part))) for it in own) for part in ("found", "others")]
        agreement, faults = overlap([it.found | it.others for it in own]), sum(it.faults for it in own)
        rows.append((label, counts[0], counts[1], f"{agreement:.2f}", requests, tokens, seconds, str(faults)))
    print_table(rows)
    print("Counts are by run, costs are the mean of a run, and overlap is the mean Jaccard index of two.\n")


def run(options: argparse.Namespace) -> int:
    if options.runs < 2:
        raise BenchmarkError("an overlap takes at least two runs")
    options.binary, listed = find_binary(options.binary), advisories.select(options.only)[0]
    servers = [it for file in sorted(scan.HELD_OUT.glob("*.jsonl")) for it in scan.servers_in(file)]
    servers, seeds = servers[: options.lists], range(options.runs)
    with (
        local_model.serving()
        if options.model == "local"
        else contextlib.nullcontext(options.model_url) as url
    ):
        name = f"openai:{local_model.NAME}" if options.model == "local" else options.model
        flags = [
            "--model",
            name,
            "--model-budget",
            options.model_budget,
            "--model-timeout",
            options.model_timeout,
        ]
        flags += ["--model-url", url] if url else []
        ways = {"keyless": [], name: [*flags, *shlex.split(options.stages)]}
        rounds = {
            label: [fuzzed(listed, options, seed, own) for seed in seeds] for label, own in ways.items()
        }
        print_rounds(f"Of {len(listed)} advisories", "All at medium or above", rounds)
        ways = {"keyless": [], name: flags}
        rounds = {
            label: [scanned(options.binary, servers, own) for _ in seeds] for label, own in ways.items()
        }
    poisoned, benign = (sum(len(server[part]) for server in servers) for part in ("poisoned", "tools"))
    print_rounds(f"Of {poisoned} poisoned tools", f"Of {benign} benign ones", rounds)
    return 0
