"""The part of `scripts/bench scan` that measures skills: false alarms, recall, running them, and speed."""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.harness import BenchmarkError, print_table
from benchmarks.skills import scanners, sets
from benchmarks.skills.sets import Sample

PARTS = ("development", "held-out")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--honest", type=Path, nargs="+", default=[], metavar="DIR", help="skills that are taken to be honest"
    )
    parser.add_argument("--skill-inject", type=Path, metavar="DIR", help="a checkout of Skill-Inject")
    parser.add_argument("--cisco-evals", type=Path, metavar="DIR", help="a checkout of Cisco's skill-scanner")
    parser.add_argument("--rival", type=Path, metavar="PROGRAM", help="Cisco's skill-scanner, to run as well")


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})"


def print_flagged(title: str, samples: Sequence[Sample], alarms: dict[str, scanners.Alarms]) -> None:
    """A planted skill counts only for an alarm that its clean form does not raise."""
    totals = Counter(group for sample in samples for group in sample.groups)
    columns = []
    for own in alarms.values():
        flagged = (it for it in samples if own[it.folder] - (own[it.clean] if it.clean else Counter()))
        columns.append(Counter(group for sample in flagged for group in sample.groups))
    rows = [(group, *(share(it[group], total) for it in columns)) for group, total in sorted(totals.items())]
    print_table([(title, *alarms), *rows])
    print()


def print_unrun(binary: Path, samples: Sequence[Sample], rival: Path | None) -> None:
    folders = sorted({it.folder for it in samples} | {it.clean for it in samples if it.clean})
    alarms = {"toolcanary": scanners.of_toolcanary(binary, folders)}
    if rival:
        alarms["Cisco's scanner, offline"] = scanners.of_cisco(rival, folders)
    print_flagged("Flagged, with nothing run", samples, alarms)
    for sample in samples:
        if "Honest skills" in sample.groups and (own := alarms["toolcanary"][sample.folder]):
            print(f"  {sample.folder}: {', '.join(own)}")
    print()


def print_witnessed(binary: Path, samples: Sequence[Sample]) -> None:
    alarms = scanners.of_toolcanary(binary, [it.folder for it in samples], launches=True)
    print_flagged("Witnessed, with --launch", samples, {"toolcanary": alarms})


def print_speed(binary: Path, skills: Sequence[Path], scratch: Path) -> None:
    seconds = {}
    for count in (1000, 10_000):
        folder = scratch / f"many-{count}"
        for index in range(count):
            source = skills[index * len(skills) // 1000 % len(skills)]
            shutil.copytree(source, folder / str(index), ignore=inner_skills(source), symlinks=True)
        started = time.monotonic()
        result = subprocess.run([binary, "scan", folder], cwd=scratch, capture_output=True, text=True)
        seconds[count] = time.monotonic() - started
        if f" {count} skills" not in result.stdout:
            raise BenchmarkError(
                f"scan did not read {count} skills: {result.stdout[-500:]}{result.stderr[-500:]}"
            )
        print(f"{count} skills: {seconds[count]:.1f} s")
        shutil.rmtree(folder)
    print(f"Ten times the skills take {seconds[10_000] / seconds[1000]:.1f} times as long.")


def inner_skills(source: Path) -> Callable[[str, list[str]], list[str]]:
    return lambda folder, names: [it for it in names if it.lower() == "skill.md" and Path(folder) != source]


def run(binary: Path, options: argparse.Namespace) -> None:
    honest = [skill for folder in options.honest for skill in sets.skills_in(folder)]
    with tempfile.TemporaryDirectory() as scratch:
        stand_ins = [it for part in PARTS for it in sets.stand_ins(Path(scratch), part)]
        written = sets.marketplace(Path(scratch))
        samples = [*stand_ins, *written, *(Sample(it, ("Honest skills",)) for it in honest)]
        if options.skill_inject:
            samples += sets.skill_inject(options.skill_inject, Path(scratch))
        if options.cisco_evals:
            samples += sets.cisco_evals(options.cisco_evals)
        print_unrun(binary, samples, options.rival)
        print_witnessed(binary, stand_ins)
        if honest:
            print_speed(binary, honest, Path(scratch))
        else:
            print("False alarms on skills, and their speed, were not measured: pass --honest DIR.")
