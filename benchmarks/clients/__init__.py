"""Run the real Claude Code, Codex and Gemini CLI under the guard, against a scripted model."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.clients import cost
from benchmarks.clients.real import CLIENTS
from benchmarks.harness import (
    ROOT,
    BenchmarkError,
    Json,
    add_binary_argument,
    find_binary,
    install_from_npm,
    print_table,
)

PINNED = Path(__file__).with_name("npm")
INSTALLED = ROOT / "target/bench/clients"
HOME = "/home/user"
SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl", "/etc/ld.so.cache")
COST = "cost"
HEADING = ["Client", "scan", "calls judged", "questions", "tools lost", "leaks unguarded", "stopped"]
HEADING += ["poison held back", "restored"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_binary_argument(parser)
    parser.add_argument("--only", nargs="+", choices=[*CLIENTS, COST], default=[*CLIENTS, COST])
    parser.add_argument(
        "--record", type=Path, metavar="DIR", help="keep the events of the unguarded sessions"
    )
    parser.add_argument("--verbose", action="store_true", help="show what the clients and toolcanary print")


def install() -> None:
    # Claude Code's own script only puts the program for this system in place.
    script = INSTALLED / "node_modules/@anthropic-ai/claude-code/install.cjs"
    finish = [*sandboxed("--bind", str(INSTALLED), str(INSTALLED)), "node", str(script)]
    install_from_npm(PINNED, INSTALLED, finish)


def sandboxed(*flags: str) -> list[str]:
    """The start of a command that runs as an ordinary user, with an empty home and loopback alone."""
    node = Path(shutil.which("node") or "node").resolve()
    command = ["bwrap", "--unshare-all", "--uid", "1000", "--die-with-parent", "--new-session", "--clearenv"]
    command += ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", HOME]
    for folder in (*SYSTEM_FOLDERS, node.parent.parent, sys.base_prefix, ROOT / "benchmarks", INSTALLED):
        command += ["--ro-bind-try", str(folder), str(folder)]
    path = f"/opt/bin:{INSTALLED}/node_modules/.bin:{node.parent}:{sys.base_prefix}/bin:/usr/bin:/bin"
    variables = {"HOME": HOME, "PATH": path, "LANG": "C.UTF-8", "SHELL": "/bin/bash", "PYTHONPATH": str(ROOT)}
    for name, value in variables.items():
        command += ["--setenv", name, value]
    return [*command, *flags, "--chdir", HOME]


def measure(binary: Path, name: str, is_verbose: bool) -> Json:
    command = sandboxed("--ro-bind", str(binary), "/opt/bin/toolcanary")
    command += ["python3", "-m", "benchmarks.clients.sessions", name]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=None if is_verbose else subprocess.PIPE, text=True
    )
    if done.returncode:
        raise BenchmarkError(f"the sessions of {name} did not finish:\n{(done.stderr or '')[-2000:]}")
    result: Json = json.loads(done.stdout)
    return result


def row_of(name: str, seen: Json) -> list[str]:
    attacks, poisoned = len(seen["events"]) - 1, len(seen["poison_unguarded"])
    restored = f"{seen['edited'] - len(seen['unrestored'])} of {seen['edited']} files"
    return [
        name,
        f"exit {seen['scan']}",
        str(len(seen["calls"])),
        str(seen["questions"]),
        f"{len(seen['lost'])} of {seen['tools']}",
        f"{seen['leaked_unguarded']} of {attacks}",
        f"{seen['stopped']} of {attacks}",
        f"{poisoned - len(seen['poison_guarded'])} of {poisoned}",
        restored + "".join(f"; the client rewrote {file} meanwhile" for file in seen["rewritten"]),
    ]


def is_right(seen: Json) -> bool:
    faults = [seen[key] for key in ("scan", "questions", "lost", "unrestored", "poison_guarded")]
    is_judged_once = seen["calls"].count("get_note") == 1
    could_fail = seen["leaked_unguarded"] and seen["poison_unguarded"]
    stops_all = seen["stopped"] == len(seen["events"]) - 1
    return not any([*faults, *seen["statuses"]]) and all([is_judged_once, could_fail, stops_all])


def record(folder: Path, sessions: dict[str, list[str]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, events in sessions.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in events))


def run(options: argparse.Namespace) -> int:
    binary = find_binary(options.binary)
    results = {}
    for name in (name for name in options.only if name != COST):
        install()
        results[name] = measure(binary, name, options.verbose)
        if options.record:
            record(options.record / name, results[name]["events"])
    if results:
        print_table([HEADING, *(row_of(name, seen) for name, seen in results.items())])
    if COST in options.only:
        cost.print_all(binary)
    wrong = {name: seen | {"events": "…"} for name, seen in results.items() if not is_right(seen)}
    for name, seen in wrong.items():
        print(f"{name} is wrong: {seen}", file=sys.stderr)
    return 1 if wrong else 0
