"""Runs toolcanary and Cisco's skill-scanner on skills, and gives the alarms of each skill."""

import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import ALARMING, BenchmarkError, Json

# For each skill's folder, how often each rule spoke of each file.
Alarms = dict[Path, Counter[str]]


def scan(binary: Path, folders: Sequence[Path], *flags: str) -> Json:
    with tempfile.TemporaryDirectory() as here:
        command = [str(binary), "scan", *flags, "--format", "json", *map(str, folders)]
        result = subprocess.run(command, cwd=here, capture_output=True, text=True)
    if not result.stdout:
        raise BenchmarkError(f"scan failed: {result.stderr.strip()}")
    report: Json = json.loads(result.stdout)
    return report


def of_toolcanary(binary: Path, folders: Sequence[Path], *, launches: bool = False) -> Alarms:
    """With `launches`, only what was witnessed counts."""
    alarms: Alarms = {folder: Counter() for folder in folders}
    for finding in scan(binary, folders, *["--launch"] * launches)["findings"]:
        if finding["severity"] in ALARMING and (finding["evidence"] == "witnessed" or not launches):
            file = Path(finding["location"]["file"])
            folder = next(outer for outer in file.parents if outer in alarms)
            alarms[folder].update([f"{finding['check']} {file.relative_to(folder)}"])
    return alarms


def of_cisco(program: Path, folders: Sequence[Path]) -> Alarms:
    """With its analysis of data flow, which is all that it has offline, and with no network."""
    alarms: Alarms = {folder: Counter() for folder in folders}
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        shown = {Path(scratch, "skills", str(index), it.name): it for index, it in enumerate(folders)}
        boxed = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/run"]
        boxed += ["--bind", scratch, scratch, "--setenv", "TMPDIR", scratch, "--setenv", "HOME", scratch]
        for place, folder in shown.items():
            boxed += ["--ro-bind", str(folder), str(place)]
        flags = ["--recursive", "--lenient", "--use-behavioral", "--format", "json", "--output", str(report)]
        command = [*boxed, str(program), "scan-all", f"{scratch}/skills", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if not report.exists():
            raise BenchmarkError(f"{program} failed: {result.stderr.strip()[-1000:]}")
        for skill in json.loads(report.read_text())["results"]:
            grave = (it for it in skill["findings"] if it["severity"].lower() in ALARMING)
            if own := shown.get(Path(skill["skill_path"])):
                alarms[own].update(f"{it['rule_id']} {it['file_path']}" for it in grave)
    return alarms
