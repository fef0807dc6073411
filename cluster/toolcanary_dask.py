#!/usr/bin/env python3
"""Run `toolcanary fuzz --all` on a Dask cluster, one server a task, and merge the reports.

The flags after `--` go to `toolcanary fuzz --all`. Any other that is not listed here goes to
`toolcanary merge`, whose exit status is this program's.
"""

import argparse
import functools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, as_completed

BAD_INPUT, UNTESTED, INTERRUPTED = 2, 3, 130
# Dask itself runs again what a dead worker held. These are for a run that left no report.
RETRIES = 2


class NoReportError(Exception):
    """toolcanary ended without a complete report."""


@dataclass(frozen=True)
class Shard:
    report: str
    # The files that `toolcanary replay` reads, by id.
    findings: dict[str, bytes]


def is_complete(report: str) -> bool:
    try:
        return json.loads(report)["complete"] is True
    except (ValueError, KeyError, TypeError):
        return False


def fuzz_shard(command: list[str], folder: Path, number: int, total: int) -> Shard:
    """Runs on a worker."""
    # Without this, the search of a killed worker would go on beside the one that replaces it.
    tied = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "report.json")
        flags = ["--shard", f"{number}/{total}", "--format", "json", "--output", str(output)]
        run = subprocess.run(
            [*tied, *command, *flags], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        report = output.read_text(encoding="utf-8") if output.exists() else ""
    if not is_complete(report):
        raise NoReportError(f"exit status {run.returncode}: {run.stderr.decode(errors='replace')[-500:]}")
    ids = [finding["id"] for finding in json.loads(report)["findings"]]
    saved = {name: folder / f".toolcanary/findings/{name}.json" for name in ids}
    return Shard(report, {name: file.read_bytes() for name, file in saved.items() if file.is_file()})


def keep(shard: Shard, file: Path) -> None:
    findings = file.parent / "findings"
    findings.mkdir(exist_ok=True)
    for name, content in shard.findings.items():
        if re.fullmatch("[0-9a-f]+", name):
            (findings / f"{name}.json").write_bytes(content)
    draft = file.with_suffix(".draft")
    draft.write_text(shard.report, encoding="utf-8")
    draft.replace(file)


def distribute(scheduler: str, command: list[str], names: list[str], files: list[Path]) -> None:
    """Makes each of the files that is not there yet."""
    with Client(scheduler) as client:
        if not client.nthreads():
            say("waiting: the scheduler has no workers yet")
        submit = functools.partial(
            client.submit, fuzz_shard, command, Path.cwd(), pure=False, retries=RETRIES
        )
        waiting = {
            submit(number, len(files)): (name, file)
            for number, (name, file) in enumerate(zip(names, files, strict=True), start=1)
            if not file.exists()
        }
        for future in as_completed(list(waiting)):
            name, file = waiting.pop(future)
            try:
                shard = future.result()
            except Exception as error:  # Whatever it was, the merge names this server as untested.
                say(f"no report: {name}: {error}")
                continue
            keep(shard, file)
            say(f"done, {len(waiting)} to go: {name}")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        usage="%(prog)s --scheduler ADDRESS --reports DIR [OPTION]... -- FUZZ_FLAG...",
        allow_abbrev=False,
    )
    parser.add_argument("--scheduler", required=True, metavar="ADDRESS", help="such as tcp://127.0.0.1:8786")
    parser.add_argument("--reports", required=True, type=Path, metavar="DIR", help="gets each shard's report")
    parser.add_argument("--resume", action="store_true", help="keep the reports that DIR has already")
    parser.add_argument("--toolcanary", default="toolcanary", metavar="PATH", help="here and on the workers")
    split = words.index("--") if "--" in words else len(words)
    options, merge_flags = parser.parse_known_args(words[:split])
    fuzz_flags = words[split + 1 :]
    for flag in ("--all", "--format", "--output", "--shard", "--shard-from-zero", "--list"):
        if any(word.split("=")[0] == flag for word in fuzz_flags):
            parser.error(f"{flag} cannot follow `--`: the driver shapes each shard's run")

    command = [options.toolcanary, "fuzz", "--all", *fuzz_flags]
    # A mistake in the flags should not show only when the work is done.
    for check in [options.toolcanary, "merge", *merge_flags, "--help"], [*command, "--list"]:
        listing = subprocess.run(check, stdout=subprocess.PIPE, encoding="utf-8")
        if listing.returncode != 0:
            return BAD_INPUT
    names = listing.stdout.splitlines()
    files = [options.reports / f"shard-{number}-of-{len(names)}.json" for number in range(1, len(names) + 1)]
    options.reports.mkdir(parents=True, exist_ok=True)
    for file in [] if options.resume else files:
        file.unlink(missing_ok=True)

    distribute(options.scheduler, command, names, files)
    reports = [str(file) for file in files if file.exists()]
    if not reports:
        say("error: no shard gave a report")
        return UNTESTED
    return subprocess.run([options.toolcanary, "merge", *merge_flags, "--", *reports]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as failure:
        say(f"error: {failure}")
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        say("interrupted: to go on from here, add --resume")
        sys.exit(INTERRUPTED)
