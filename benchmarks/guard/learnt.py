"""Learns a policy from each affected server's fuzz run, and puts that run's calls before it."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.advisories import listed_findings
from benchmarks.harness import Json, fuzz_each, launch_of, manifest, print_table


def decisions(binary: Path, policy: Path, folder: Path, sequences: list[list[Json]]) -> list[list[str]]:
    def recorded(calls: list[Json]) -> str:
        steps = [
            {"tool_calls": [{"function": {"name": it["tool"], "arguments": it["arguments"]}}]} for it in calls
        ]
        return json.dumps({"messages": steps}) + "\n"

    file = policy.with_name("recorded.jsonl")
    file.write_text("".join(map(recorded, sequences)))
    command = [str(binary), "audit", str(file), "--policy", str(policy), "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout)
    return [[it["decision"] for it in conversation["decisions"]] for conversation in report["conversations"]]


def replayed(binary: Path, policy: Path, workspace: Path, finding: Json) -> bool:
    """Whether it is denied. The links that the finding needs stand in the workspace meanwhile."""
    links = [
        line.removeprefix("a link ").split(" to ") for line in finding["setup"] if line.startswith("a link ")
    ]
    for link, target in links:
        Path(link).symlink_to(target)
    try:
        return "deny" in decisions(binary, policy, workspace, [finding["calls"]])[0]
    finally:
        for link, _ in links:
            Path(link).unlink()


def print_all(binary: Path, options: argparse.Namespace) -> None:
    advisories, scratch = manifest()["advisories"], Path(tempfile.mkdtemp())
    options.keep = (options.keep or scratch).resolve()
    runs = fuzz_each(list(dict.fromkeys(advisory["affected"] for advisory in advisories)), options)
    rows = [("Advisory", "Replays denied", "Benign calls allowed")]
    for advisory in advisories:
        name, policy = advisory["affected"], scratch / "policy.toml"
        kept, workspace = options.keep / name, Path(launch_of(name)["workspace"])
        policy.write_bytes(
            subprocess.run([binary, "guard", "learn"], cwd=kept, capture_output=True, check=True).stdout
        )
        findings = [it for it in listed_findings(advisory, runs[name]) if it in runs[name].alarms()]
        denied = sum(replayed(binary, policy, workspace, finding) for finding in findings)
        tools = json.loads(next((kept / ".toolcanary/runs").glob("*.json")).read_text())["tools"]
        benign = [
            [{"tool": it["name"], "arguments": it["sample"]}]
            for it in tools
            if it["name"] in runs[name].reached()
        ]
        allowed = decisions(binary, policy, workspace, benign).count(["allow"])
        rows.append((advisory["id"], f"{denied} of {len(findings)}", f"{allowed} of {len(benign)}"))
    print_table(rows)
    shutil.rmtree(scratch)
