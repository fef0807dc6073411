"""Fuzz every server, replay each finding at medium or above, and print it to be read."""

import argparse
import json
import subprocess

from benchmarks.harness import (
    BenchmarkError,
    add_fuzz_arguments,
    find_binary,
    fuzz_each,
    launch_of,
    manifest,
    variable_flags,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)


def run(options: argparse.Namespace) -> int:
    if not options.keep:
        raise BenchmarkError("replays need the saved findings: pass --keep DIR")
    binary, count, repeated = find_binary(options.binary), 0, 0
    for name, result in fuzz_each(list(manifest()["servers"]), options).items():
        variables = variable_flags(launch_of(name))
        for alarm in result.alarms():
            command = [str(binary), "replay", alarm["id"], *variables]
            shows = subprocess.run(command, cwd=options.keep / name, capture_output=True).returncode == 1
            count, repeated = count + 1, repeated + shows
            place = f"{alarm['check']} {alarm['tool']} {alarm['argument']}"
            print(f"{name}: {alarm['severity']} {place}: {'repeats' if shows else 'DOES NOT REPEAT'}")
            lines = [f"{call['tool']} {json.dumps(call['arguments'])}" for call in alarm["calls"]]
            print("".join(f"    {line[:300]}\n" for line in lines + alarm["effects"]), end="", flush=True)
    print(f"\n{repeated} of {count} findings at medium or above repeat.")
    return 0
