"""Confine published servers by their drafts: do they still work, is the decoy safe, and at what cost?"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.advisories import listed_findings
from benchmarks.confinement.machine import HOME
from benchmarks.harness import (
    BACKENDS,
    MANIFESTS,
    ROOT,
    BenchmarkError,
    Json,
    Run,
    add_fuzz_arguments,
    find_binary,
    fuzz_each,
    launch_of,
    manifest,
    print_table,
)

# The kinds of flaw whose harm lies outside the server.
CONFINABLE = ("path-escape", "symlink-escape", "argument-injection", "shell-injection", "ssrf")
# A call that only computes, one that reads, one that writes, one that starts a program, and one over HTTPS.
TIMED = {
    "time-2026.10.19": ["get_current_time"],
    "filesystem-2026.8.31": ["read_text_file", "write_file"],
    "git-2026.10.19": ["git_status"],
    "tavily-0.2.22": ["tavily_search"],
}
PARTS = ("benign", "advisories", "cost")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="starts of server names")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS, help="the tables to print")
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="hold each to its run in that --keep folder"
    )
    parser.add_argument("--backends", action="store_true", help="the servers of backends.json instead")


def inside(binary: Path, name: str, kept: Path, job: Json) -> Json:
    """Has `inside.py` do the job on a machine of its own, whose only network is loopback."""
    launch = launch_of(name)
    shown = [Path(it) for it in ("/usr", "/etc", "/bin", "/lib", "/lib64", "/sbin", sys.base_prefix)]
    servers = Path(launch["workspace"]).parents[2]
    shown += [ROOT / "benchmarks", binary, kept, Path.home() / ".pyenv"]
    shown += servers.glob("_[pn]*")
    with tempfile.TemporaryDirectory() as scratch:
        command = ["bwrap", "--unshare-all", "--unshare-user", "--uid", "0"]
        command += ["--die-with-parent", "--clearenv"]
        for capability in ("NET_ADMIN", "NET_BIND_SERVICE"):
            command += ["--cap-add", f"CAP_{capability}"]
        for path in shown:
            command += ["--ro-bind-try", str(path), str(path)]
        # Some servers write into their own tree.
        command += ["--overlay-src", str(servers / name), "--tmp-overlay", str(servers / name)]
        for file, text in (("resolv.conf", "nameserver 127.0.0.53\n"), ("hosts", "127.0.0.1 localhost\n")):
            Path(scratch, file).write_text(text)
            command += ["--ro-bind", f"{scratch}/{file}", str(Path("/etc", file).resolve())]
        command += ["--ro-bind", launch["workspace"], "/original", "--dir", HOME]
        command += ["--tmpfs", "/usr/local/sbin", "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp"]
        node = Path(shutil.which("node") or "").parent
        command += ["--chdir", str(ROOT), "--setenv", "PATH", f"{node}:/usr/local/sbin:/usr/sbin:/usr/bin"]
        command += [sys.executable, "-B", "-m", "benchmarks.confinement.inside"]
        job = {**job, "binary": str(binary), "launch": launch, "kept": str(kept)}
        result = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True)
    outcome: Json = json.loads(result.stdout or '{"problem": "the trial failed"}')
    return outcome


def print_benign(binary: Path, kept: Path, runs: dict[str, Run]) -> None:
    rows: list[tuple[str, ...]] = [
        ("Server", "Reached", "Succeed here", "Confined too", "Others fail alike", "Refusals")
    ]
    notes = []
    for name, run in runs.items():
        if not run.reached() or run.report["target"].get("url"):
            notes.append(f"{name} is left out: {'it serves HTTP' if run.reached() else 'it was not reached'}")
            continue
        outcome = inside(binary, name, kept / name, {"benign": sorted(run.reached())})
        if "problem" in outcome:
            notes.append(f"{name}: {outcome['problem']}")
            continue
        tools = outcome["tools"]
        working = [it for it in tools if it["free"]]
        others = [it for it in tools if not it["free"]]
        counts = (len(tools), len(working), sum(it["confined"] for it in working))
        alike = f"{sum(not it['refused'] for it in others)} of {len(others)}"
        rows.append((name, *map(str, counts), alike, str(len(outcome["refusals"]))))
        notes += [f"{name} {it['name']}: {it['reply']}" for it in working if not it["confined"]]
        notes += [f"{name} {it['name']}, unconfined too: {it['reply']}" for it in others]
        notes += [f"{name}: {reason}" for reason in outcome["refusals"]]
    print_table(rows)
    print("", *notes, "", sep="\n")


def print_advisories(binary: Path, kept: Path, runs: dict[str, Run]) -> None:
    rows: list[tuple[str, ...]] = [("Advisory", "Check", "Replays", "Harm the decoy unconfined", "Confined")]
    for advisory in manifest()["advisories"]:
        name = advisory["affected"]
        if advisory["check"] in CONFINABLE and name in runs:
            ids = [it["id"] for it in listed_findings(advisory, runs[name]) if it in runs[name].alarms()]
            outcome = inside(binary, name, kept / name, {"findings": ids})
            harmed = (str(outcome.get(mode, "did not start")) for mode in ("free", "confined"))
            rows.append((advisory["id"], advisory["check"], str(len(ids)), *harmed))
    print_table(rows)
    print()


def print_cost(binary: Path, kept: Path, runs: dict[str, Run]) -> None:
    rows = [("Median, in ms", "Guarded", "Confined too", "Added")]
    for name in (name for name in TIMED if name in runs):
        medians = inside(binary, name, kept / name, {"timed": TIMED[name]})
        if "problem" in medians:
            raise BenchmarkError(f"{name}: {medians['problem']}")
        for what, (free, confined) in medians.items():
            added = f"{confined - free:+.0f} ms" if what == "start" else f"{confined / free - 1:+.1%}"
            rows.append((f"{name} {what}", f"{free:.2f}", f"{confined:.2f}", added))
    print_table(rows)


def fuzz_against(names: list[str], options: argparse.Namespace) -> dict[str, Run]:
    """The servers are the same as before, so whatever counts as new is a false alarm."""
    runs: dict[str, Run] = {}
    rows = [("Server", "Severity", "Said to be new")]
    for name in names:
        earlier = options.against.resolve() / name / "report.json"
        runs |= fuzz_each([name], options, ["--against", str(earlier)])
        new = [it for it in runs[name].findings if it["check"] == "new-behaviour"]
        rows += [(name, it["severity"], it["message"]) for it in new]
    print_table(rows)
    print()
    return runs


def run(options: argparse.Namespace) -> int:
    files = [BACKENDS] if options.backends else MANIFESTS
    names = [
        name for file in files for name in manifest(file)["servers"] if name.startswith(tuple(options.only))
    ]
    options.binary = binary = find_binary(options.binary)
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = kept = (options.keep or Path(scratch)).resolve()
        runs = fuzz_against(names, options) if options.against else fuzz_each(names, options)
        for part, printer in zip(PARTS, (print_benign, print_advisories, print_cost), strict=True):
            if part in options.parts:
                printer(binary, kept, runs)
    return 0
